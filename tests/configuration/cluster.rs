//! `[cluster]`, and the settings of distributed queues and topics.

use super::*;

fn cluster(lines: &str) -> Checked {
    toml(format!("[cluster]\nmember = 'a'\n{lines}"))
}

#[test]
fn a_url_names_hosts_as_libpq_does_and_its_password_is_never_shown() {
    for (url, shown) in [
        ("'postgres://app@db'", "postgres://db:5432/app"),
        (
            "' PostgreSQL://app:hunter2%2F@one:1,[::1],two/q%20m?sslmode=disable&target_session_attrs=read-write'",
            "postgres://one:1,[::1]:5432,two:5432/q m",
        ),
        (
            "['postgres://app:hunter2@one/qm', 'postgres://app:hunter2@two:2/qm']",
            "postgres://one:5432,two:2/qm",
        ),
    ] {
        let checked = cluster(&format!("url = {url}"));
        let expected = json!({
            "kind": "cluster", "member": "a", "lease": "6s", "url": shown, "user": "app", "tls": false,
        });
        assert_eq!(checked.all("cluster"), [&expected]);
    }
    for (lines, expected) in [
        (
            "url = 'mysql://app:hunter2@db'",
            "must begin with postgres://",
        ),
        (
            "url = 'host=db password=hunter2'",
            "must begin with postgres://",
        ),
        ("url = 'postgres://db/qm'", "must name the user"),
        ("url = 'postgres://app:hunter2/x@db'", "%2F"),
        ("url = 'postgres://app:hunter2?x@db'", "%3F"),
        ("url = 'postgres://app:hunter2@/qm'", "names no host"),
        ("url = 'postgres://app:hunter2@db:99999'", "invalid port"),
        ("url = 'postgres://app@db?password=hunter2'", "only options"),
        ("url = 'postgres://app@db?sslmode=prefer'", "never optional"),
        ("url = 'postgres://app@db?sslmode=require'", "needs tls.ca"),
        (
            "url = 'postgres://app@db?sslmode=disable'\ntls.ca = 'x'",
            "has sslmode=disable",
        ),
        (
            "url = ['postgres://app@one/a', 'postgres://app@two/b']",
            "only in host and port",
        ),
        ("url = []", "no URL"),
        (
            "url = 'postgres://app:hunter2@db'\npassword_env = 'PASSWORD'",
            "has a password already",
        ),
        (
            "url = 'postgres://app@db'\nlease = '10ms'",
            "from 1s to 10min",
        ),
    ] {
        let Checked {
            is_valid, stderr, ..
        } = cluster(lines);
        assert!(!is_valid && stderr.contains(expected), "{lines}: {stderr}");
        assert!(!stderr.contains("hunter2"), "{stderr}");
    }
}

#[test]
fn members_can_share_one_file_and_take_their_names_from_a_variable() {
    let member = |written: &str, variables| {
        let file = format!("[cluster]\nurl_file = 'url'\n{written}");
        let files = [
            ("a.toml", file.as_bytes()),
            ("url", b"postgres://app@db\r\n"),
        ];
        check(&files, &["--config=a.toml"], variables)
    };
    for written in ["", "member = 'a'"] {
        let checked = member(written, &[("MQGATE_MEMBER", "pod-1")]);
        assert_eq!(checked.fields("cluster", "member"), ["pod-1"]);
    }
    assert!(member("", &[]).stderr.contains("MQGATE_MEMBER"));
    assert!(
        member("member = 'a b'", &[])
            .stderr
            .contains("not a valid name")
    );
}

#[test]
fn descriptors_distribute_queues_and_topics_and_the_file_can_alter_them() {
    let module = "<weblogic-jms>
        <queue name='Plain'/>
        <uniform-distributed-queue name='Usual'/>
        <uniform-distributed-queue name='Undone'><forward-delay>-1</forward-delay></uniform-distributed-queue>
        <connection-factory name='Spreading'><load-balancing-params>
          <load-balancing-enabled>true</load-balancing-enabled>
          <server-affinity-enabled>false</server-affinity-enabled>
        </load-balancing-params></connection-factory>
        <uniform-distributed-queue name='Tuned'>
          <load-balancing-policy>Random</load-balancing-policy><forward-delay>90</forward-delay>
          <unit-of-order-routing>PathService</unit-of-order-routing>
          <reset-delivery-count-on-forward>false</reset-delivery-count-on-forward>
        </uniform-distributed-queue>
        <uniform-distributed-topic name='Copied'/>
        <uniform-distributed-topic name='Split'>
          <forwarding-policy>Partitioned</forwarding-policy>
        </uniform-distributed-topic>
        </weblogic-jms>";
    let file = "weblogic = 'a.xml'
        queues.Tuned.prefer_local = true
        queues.Undone.distributed = false
        queues.New.distributed = true
        queues.Eager = { distributed = true, forward_delay = '0s', prefer_consumers = false }
        queues.Still = { distributed = true, forward_delay = 'never', balance = 'random' }
        topics.Split = {}
        topics.'prices/eu'.partitioned = true";
    let files = [("a.toml", file.as_bytes()), ("a.xml", module.as_bytes())];
    let checked = check(&files, &["--config=a.toml"], &[]);
    assert_eq!(checked.stderr, "");
    let spread = |balance, delay: Option<&str>, local, consumers| json!({ "balance": balance, "forward_delay": delay, "prefer_local": local, "prefer_consumers": consumers });
    for (queue, expected) in [
        ("Plain", Value::Null),
        ("Undone", Value::Null),
        ("Usual", spread("round-robin", None, false, true)),
        ("Tuned", spread("random", Some("1m 30s"), true, true)),
        ("New", spread("round-robin", Some("5s"), false, true)),
        ("Eager", spread("round-robin", Some("0s"), false, false)),
        ("Still", spread("random", None, false, true)),
    ] {
        assert_eq!(
            checked.named("queue", queue)["rules"]["distribution"],
            expected,
            "{queue}"
        );
    }
    for (topic, expected) in [("Copied", false), ("Split", true), ("prices/eu", true)] {
        assert_eq!(
            checked.named("topic", topic)["rules"]["partitioned"],
            expected
        );
    }
    assert_diagnostics(
        toml,
        "dev = true
         [queues.A]
         distributed = true
         balance = 'fair'          <- error: round-robin, random
         forward_delay = -1        <- error: or write \"never\"
         [topics.'dev/']           <- error: DEV.BASE.TOPIC
         [topics.A.B]              <- error: needs quotes
         [topics.C]
         partitoned = true         <- error: did you mean partitioned?",
    );
}
