//! Scripts that others have written: dumps, and published samples.

use super::*;

const DUMP: &str = include_str!("dump.mqsc");

/// Each sample's mistake or placeholder, with its line and what makes it load. The rest load as they are.
const REFUSED: &[(&str, usize, &str, &str)] = &[
    ("ansible-sender.mqsc", 22, "<RCVR.QMGR.IP>", "127.0.0.1"),
    ("container-dev.mqsc.tpl", 41, "{{ .ChckClnt }}", "REQUIRED"),
    (
        "dev-patterns-amqp.mqsc.tpl",
        24,
        "{{ .ChckClnt }}",
        "REQUIRED",
    ),
    ("refarch-brown.mqsc", 18, "# Define", "* Define"),
];

#[test]
fn a_dump_loads_and_lists_only_what_somebody_chose() {
    let files = [("a.mqsc", DUMP.as_bytes()), ("a.toml", b"mqsc = 'a.mqsc'")];
    for checked in [mqsc(DUMP), check(&files, &["--config", "a.toml"], &[])] {
        let queue = checked.named("queue", "ORDERS");
        assert_eq!(queue["description"], "The bank's orders; all + any");
        assert_eq!(queue["max_depth"], 70000);
        // It stands for the root, so a right on it would cover every topic.
        assert!(!(checked.fields("topic", "name")).contains(&"SYSTEM.BROKER.DEFAULT.STREAM"));
        let warnings = Vec::from_iter(checked.diagnostics("warning: ").into_iter().map(|it| it.1));
        let expected = [
            "no effect here: CCSID, CERTLABL, SSLKEYR",
            "no effect here: INITQ, TRIGGER",
            "some or all of this SYSTEM object has no effect here; also on lines ",
            "skipped: DEFINE PROCESS has no effect here",
            "skipped: only [listen] and the flags open ports",
        ];
        assert_eq!(warnings.len(), expected.len(), "{}", checked.stderr);
        for (found, expected) in warnings.iter().zip(expected) {
            assert!(found.starts_with(expected), "{found}");
        }
    }
}

#[test]
fn a_warning_that_a_thousand_queues_share_is_given_once() {
    let queues = (0..1000).map(|number| format!("DEFINE QLOCAL(Q{number}) MONQ(HIGH)\n"));
    let checked = mqsc(queues.collect::<String>());
    let folded = "no effect here: MONQ; also on lines 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 and 989 more";
    assert_eq!(checked.diagnostics("warning: "), [(1, folded)]);
}

#[test]
fn each_published_script_loads_or_is_refused_at_its_mistake_alone() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/samples/mqsc");
    let Ok(entries) = fs::read_dir(&folder) else {
        // Written directly, since the harness hides `eprintln!` in a passing test.
        return writeln!(io::stderr(), "left out: {} is absent", folder.display()).unwrap();
    };
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names = Vec::from_iter(names.filter(|name| name.contains(".mqsc")));
    assert!(
        REFUSED
            .iter()
            .all(|(name, ..)| names.iter().any(|it| it == name))
    );
    for name in names {
        let mut script = fs::read_to_string(folder.join(&name)).unwrap();
        if let Some((_, line, mistake, repair)) = REFUSED.iter().find(|row| row.0 == name) {
            let checked = mqsc(&script);
            let lines = Vec::from_iter(checked.diagnostics("error: ").iter().map(|it| it.0));
            assert_eq!(lines, [*line], "{name}: {}", checked.stderr);
            assert!(script.lines().nth(line - 1).unwrap().contains(mistake));
            script = script.replace(mistake, repair);
        }
        let files = [
            ("a.mqsc", script.as_bytes()),
            ("a.toml", b"mqsc = 'a.mqsc'"),
        ];
        for checked in [mqsc(&script), check(&files, &["--config", "a.toml"], &[])] {
            assert!(checked.is_valid, "{name}: {}", checked.stderr);
        }
    }
}
