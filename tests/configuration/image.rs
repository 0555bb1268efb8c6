//! The settings of IBM's developer image.

use crate::{Checked, check};

fn has_dev_objects(checked: &Checked) -> bool {
    let mut names = checked
        .items
        .iter()
        .filter_map(|item| item["name"].as_str());
    assert!(checked.is_valid, "{}", checked.stderr);
    names.any(|name| name.starts_with("DEV."))
}

#[test]
fn the_images_name_holds_in_dev_mode_where_nothing_else_gives_one() {
    let variables = [("MQ_QMGR_NAME", "IMAGE"), ("LICENSE", "accept")];
    for (toml, flag, expected) in [
        ("dev = true", "--queue=Q", "IMAGE"),
        ("dev = true", "--name=FLAG", "FLAG"),
        ("dev = true\nname = 'FILE'", "--queue=Q", "FILE"),
        ("dev = false", "--queue=Q", "QM1"),
    ] {
        let files = [("a.toml", toml.as_bytes())];
        let checked = check(&files, &["--config=a.toml", flag], &variables);
        assert_eq!(checked.items[0]["name"], expected, "{toml}");
    }
}

#[test]
fn mq_dev_false_omits_the_dev_objects() {
    assert!(has_dev_objects(&check(&[], &[], &[("MQ_DEV", "true")])));
    let strict = [("a.toml", &b"dev = true\nstrict_rights = true"[..])];
    let variables = [("MQ_DEV", "false"), ("MQ_APP_PASSWORD", "passw0rd")];
    for arguments in [&[][..], &["--config=a.toml"]] {
        assert!(!has_dev_objects(&check(&strict, arguments, &variables)));
    }
}

#[test]
fn a_bad_value_names_its_variable() {
    for variable in ["MQ_DEV", "MQ_QMGR_NAME"] {
        let checked = check(&[], &[], &[(variable, "not this")]);
        assert!(!checked.is_valid && checked.stderr.contains(variable));
    }
}

#[test]
fn a_directory_gives_its_scripts_in_the_order_of_their_names() {
    let files: [(&str, &[u8]); 5] = [
        ("mqm/20-more.MQSC", b"ALTER QLOCAL(Q) MAXDEPTH(20)"),
        ("mqm/10-first.mqsc", b"DEFINE QLOCAL(Q) MAXDEPTH(10)"),
        ("mqm/._10-first.mqsc", b"\0\x05\x16"),
        ("mqm/10-dev.mqsc.tpl", b"{{ .ChckClnt }}"),
        ("mqm/qm.ini", b"Log:"),
    ];
    let checked = check(&files, &["--mqsc=mqm"], &[]);
    assert_eq!(checked.named("queue", "Q")["max_depth"], 20);
    assert!(checked.stderr.contains("qm.ini\" is skipped"));
}
