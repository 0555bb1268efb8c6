//! Flags, variables and the TOML file.

use super::*;

#[test]
fn without_a_file_it_is_qm1_in_dev_mode_on_loopback() {
    let checked = check(&[], &[], &[]);
    let manager = checked.named("manager", "QM1");
    assert_eq!(manager["data_dir"], "mqgate-data");
    assert_eq!(manager["dead_letter_queue"], "DEV.DEAD.LETTER.QUEUE");
    assert_eq!(
        checked.fields("listener", "address"),
        ["127.0.0.1:1414", "127.0.0.1:61616", "127.0.0.1:9157"]
    );
    assert_eq!(
        checked.fields("queue", "name").join(" "),
        "DEV.DEAD.LETTER.QUEUE DEV.QUEUE.1 DEV.QUEUE.2 DEV.QUEUE.3 SYSTEM.DEAD.LETTER.QUEUE"
    );
    assert_eq!(
        checked.fields("channel", "name"),
        ["DEV.ADMIN.SVRCONN", "DEV.APP.SVRCONN", "SYSTEM.DEF.SVRCONN"]
    );
    assert_eq!(checked.stderr, "");
}

#[test]
fn flags_override_variables_which_override_the_file() {
    let file = b"name = 'FILE'\ndata_dir = 'data'\nmqsc = ['q.mqsc']\n\
        [listen]\nmq = '127.0.0.1:1'\n[queues.A]\nmax_message_length = '1 KiB'";
    let files = [
        ("etc/a.toml", &file[..]),
        ("etc/q.mqsc", b"DEF QL(A) MAXDEPTH(7)"),
    ];
    let config = ("MQGATE_CONFIG", "etc/a.toml");

    let from_file = check(&files, &[], &[config]);
    assert_eq!(from_file.named("manager", "FILE")["data_dir"], "etc/data");
    assert_eq!(from_file.fields("listener", "address"), ["127.0.0.1:1"]);

    let variables = [
        config,
        ("MQGATE_NAME", "VARIABLE"),
        ("MQGATE_DATA_DIR", "elsewhere"),
    ];
    let flags = [
        "--name=FLAG",
        "--listen-mq=localhost:0",
        "--queue=A",
        "--queue=b,C",
    ];
    let layered = check(&files, &flags, &variables);
    assert_eq!(layered.named("manager", "FLAG")["data_dir"], "elsewhere");
    assert_eq!(layered.fields("listener", "address"), ["127.0.0.1:0"]);
    assert_eq!(
        layered.fields("queue", "name"),
        ["A", "C", "SYSTEM.DEAD.LETTER.QUEUE", "b"]
    );
    assert_eq!(layered.named("queue", "A")["max_depth"], 7);
    assert_eq!(layered.named("queue", "A")["max_message_length"], 1024);
}

#[test]
fn a_listener_off_loopback_needs_explicit_consent() {
    let refused = check(&[], &["--listen-http=0.0.0.0:9157"], &[]);
    assert!(!refused.is_valid);
    assert!(
        refused
            .stderr
            .contains("--listen-http: 0.0.0.0:9157 is not on loopback")
    );
    let allowed = toml("allow_anonymous = true\nlisten.mq = '[::]:1414'");
    assert_eq!(allowed.fields("listener", "address"), ["[::]:1414"]);
}

#[test]
fn every_mistake_in_users_and_tls_is_reported_at_its_line() {
    assert_diagnostics(
        toml,
        "[users.a]
         password_hash = 'hunter2'        <- error: argon2
         [users.b]
         password_file = 'absent'         <- error: cannot read
         group = 'mqm'                    <- error: did you mean groups?
         [tls]                            <- error: no unencrypted private key
         certificate = 'a.toml'
         key = 'a.toml'",
    );
    assert_diagnostics(
        toml,
        "[tls]                            <- error: needs password_file or password_env
         pkcs12 = 'a.toml'
         key = 'a.toml'                   <- error: holds the certificate and the key",
    );
    assert!(
        !toml("users.a.password_hash = 'hunter2'")
            .stderr
            .contains("hunter2")
    );
}

#[test]
fn logins_open_the_mq_port_to_the_network_but_not_http() {
    let with_user = |listen: &str| {
        let file = format!("users.app.password_file = 'secret'\nlisten.{listen} = '0.0.0.0:1'");
        check(
            &[("a.toml", file.as_bytes()), ("secret", b"hunter2")],
            &["--config=a.toml"],
            &[],
        )
    };
    assert_eq!(with_user("mq").fields("listener", "address"), ["0.0.0.0:1"]);
    assert!(with_user("http").is_valid);
    let http = toml("listen.http = '0.0.0.0:1'");
    assert!(!http.is_valid && http.stderr.contains("no user has a password"));
}

#[test]
fn every_toml_mistake_is_reported_at_its_line() {
    assert_diagnostics(
        toml,
        "nmae = 'QM2'                     <- error: did you mean name?
         dev = 'yes'                      <- error: true or false
         mqsc = ['absent.mqsc']           <- error: cannot read
         strict_rights = true             <- error: only with dev
         [listen]
         mq = '0.0.0.0:1414'              <- error: allow_anonymous
         http = '127.0.0.1:1414'          <- error: cannot share port
         openwire = '0.0.0.0:61616'       <- error: allow_anonymous
         allow_anonymous = true           <- error: top of the file
         [queues.ORDERS.OUT.EU]           <- error: [queues.\"ORDERS.OUT.EU\"]
         [queues.A]
         max_dept = 5                     <- error: did you mean max_depth?
         max_message_length = '1 GiB'     <- error: to 100 MiB
         forward_delay = '1s'             <- error: only with distributed
         error_queue = 'NONE'             <- error: is not defined
         incomplete_work_expiration = '1h'  <- error: only with unit_of_work
         expiration_policy = 'keep'       <- error: discard, log, redirect
         [peers.b]                        <- error: url is missing
         [[faults]]                       <- error: only with dev = true
         [cluster]                        <- error: url is missing
         member = 'a'",
    );
    assert_diagnostics(
        toml,
        "dev = true\nname = QM1 <- error: quoted\ndev = false <- error: duplicate",
    );
}

#[test]
fn broken_toml_hides_no_mistake_of_the_other_files() {
    let files: [(&str, &[u8]); 4] = [
        (
            "a.toml",
            b"mqsc = 'b.mqsc'\nweblogic = 'd.xml'\nname = QM2\n[peers.a]\nurl = 'amqp://",
        ),
        ("b.mqsc", b"DEFINE QLOCAL(A)\nDEFINE QLOCAL(B) MAXDEPHT(1)"),
        ("c.mqsc", b"ALTER QLOCAL(A) MAXDEPTH(x)"),
        ("d.xml", b"<weblogic-jms"),
    ];
    let checked = check(&files, &["--config", "a.toml", "--mqsc", "c.mqsc"], &[]);
    for expected in [
        "a.toml:3:",
        "a.toml:5:",
        "b.mqsc:2:",
        "c.mqsc:1:",
        "d.xml:1:",
        "has 5 mistakes",
    ] {
        assert!(checked.stderr.contains(expected), "{}", checked.stderr);
    }
}

#[test]
fn every_peer_mistake_is_reported_at_its_line() {
    assert_diagnostics(
        toml,
        "queues = { A = {}, B = {}, C = {}, D = {} }
         routes = [
         { from.queue = 'A', to = { peer = 'old', topic = 'a' }, coa = 'puback' },   <- error: choose envelope
         { from.queue = 'B', to = { peer = 'old', topic = 'b' }, envelope = 'json' }, <- error: puback
         { from.queue = 'C', to = { peer = 'new', topic = 'c' }, envelope = 'json' }, <- error: 3.1.1
         { from.queue = 'D', to = { peer = 'new', topic = 'd' }, poison = 'drop' },  <- error: hold
         { from = { peer = 'old', topic = 'e' }, to.queue = 'A', envelope = 'xml' }, <- error: json
         ]
         [peers]
         old = { url = 'mqtt://127.0.0.1', version = '3.1.1' }
         new = { url = ['mqtt://127.0.0.1', 'mqtt://[::1]:1884'], version = 5 }
         a = { url = 'amqps://127.0.0.1' }                              <- error: tls.ca
         b = { url = 'amqp://127.0.0.1', tls.ca = 'ca.pem' }            <- error: amqps
         c = { url = 'mqtts://127.0.0.1', tls.ca = 'absent.pem' }       <- error: cannot read
         d = { url = [] }                                               <- error: 1 to 9
         e = { url = ['amqp://127.0.0.1', 'amqp://127.0.0.2/other'] }   <- error: only in host
         f = { url = 'amqp://one,two' }                                 <- error: list of URLs
         g = { url = 'amqp://127.0.0.1', password_env = 'PASSWORD' }     <- error: name the user
         h = { url = 'amqp://a:b@127.0.0.1', password_env = 'PASSWORD' } <- error: already
         i = { url = 'amqp://127.0.0.1', version = '3.1.1' }            <- error: only an MQTT
         j = { url = 'mqtt://127.0.0.1', version = '3' }                <- error: 3.1.1",
    );
}

#[test]
fn every_route_mistake_is_reported_at_its_line() {
    assert_diagnostics(
        toml,
        "queues = { A = {}, B = {}, C = {}, D = {}, E = {}, F = {}, G = {}, H = {} }
         peers = { rabbit.url = 'amqp://127.0.0.1', hub.url = 'mqtt://127.0.0.1' }
         routes = [
         { from.queue = 'A', to = { peer = 'rabbit', routing_key = 'a' } },  <- error: loop
         { from = { peer = 'rabbit', queue = 'a' }, to.queue = 'B' },
         { from.queue = 'B', to = { peer = 'hub', topic = 't/1' } },
         { from = { peer = 'hub', topic = 't/+' }, to.queue = 'A' },
         { from = { peer = 'hub', topic = '+/2' }, to.queue = 'C' },         <- error: overlaps
         { from = { peer = 'hub', topic = 'u/#/v' }, to.queue = 'C' },       <- error: last level
         { from = { peer = 'hub', topic = 'v' }, to.topic = 'C/#' },         <- error: no + or #
         { from = { peer = 'hub', topic = 'w' }, to.queue = 'c' },           <- error: mean C?
         { from = { peer = 'rabbit', queue = 'a' }, to.queue = 'C' },        <- error: earlier route
         { from = { peer = 'rabit', queue = 'b' }, to.queue = 'C' },         <- error: mean rabbit?
         { from = { peer = 'rabbit', queue = 'c' }, to.queue = 'C', cod = 'x' }, <- error: only
         { from.queue = 'C', to = { peer = 'hub', topic = 'x/+' } },         <- error: is a filter
         { from.queue = 'C', to = { peer = 'hub', topic = 'x' } },           <- error: already
         { from.queue = 'D', to = { peer = 'hub', exchange = 'x' } },        <- error: names a topic
         { from.queue = 'E', to = { peer = 'rabbit' } },                     <- error: routing_key
         { from.queue = 'F', to = { peer = 'rabbit', exchange = \"\\u0000\" } }, <- error: NUL
         { from.queue = 'G', to = { peer = 'hub', topic = 'x' }, declare = true }, <- error: declare
         { from.queue = 'H', to = { peer = 'hub', topic = 'x' }, order = 'any' }, <- error: strict
         { from.queue = 'SYSTEM.DEAD.LETTER.QUEUE', to.peer = 'hub', to.topic = 'x' }, <- error: dead
         { from.queue = 'A', to.queue = 'B' },                               <- error: exactly one
         { from.queue = 'A' },                                               <- error: to is missing
         ]",
    );
}

#[test]
fn every_mistake_in_a_routes_local_end_is_reported_at_its_line() {
    assert_diagnostics(
        toml,
        "queues = { A = {}, B = {}, C = {} }
         peers.hub.url = 'mqtt://127.0.0.1'
         routes = [
         { from.topic = 'p/#', to = { peer = 'hub', topic = 'a' } },         <- error: leaves p/# returns
         { from = { peer = 'hub', topic = 'a' }, to.topic = 'p/eu' },
         { from.topic = 'q', to = { peer = 'hub', topic = 'b' }, selector = 'n = 1' },
         { from = { peer = 'hub', topic = 'b' }, to.topic = 'q' },
         { from.topic = 'q', to = { peer = 'hub', topic = 'b' }, selector = 'n = 2' }, <- error: same from and to
         { from = { topic = 'r', queue = 'A' }, to = { peer = 'hub', topic = 'c' } }, <- error: not both
         { from.topic = '', to = { peer = 'hub', topic = 'c' } },            <- error: 1 to 10240
         { from.queue = 'A', to = { peer = 'hub', topic = 'c' }, selector = 'n =' }, <- error: selector
         { from.queue = 'B', to = { peer = 'hub', topic = 'c' }, unmatched = 'drop' }, <- error: needs a selector
         { from.queue = 'C', to = { peer = 'hub', topic = 'c' }, body = 'mqstr' }, <- error: from a peer
         { from = { peer = 'hub', topic = 'd' }, to.queue = 'A', ccsid = 37 }, <- error: needs body
         { from = { peer = 'hub', topic = 'e' }, to.queue = 'A', body = 'mqstr', ccsid = 9 }, <- error: supported
         ]",
    );
}

#[test]
fn the_manuals_example_gives_the_routes_it_describes() {
    let manual = include_str!("../../docs/configuration.md");
    let example = |fence: &str| {
        manual
            .split(fence)
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap()
    };
    let files = [
        ("a.toml", example("```toml").as_bytes()),
        ("objects.mqsc", example("```mqsc").as_bytes()),
    ];
    let checked = check(&files, &["--config=a.toml"], &[]);
    let inbound = json!({
        "kind": "route", "from": { "peer": "hub", "topic": "tills/+" },
        "to": { "queue": "RECEIPTS" }, "declare": false, "body": "text",
    });
    let outbound = json!({
        "kind": "route", "from": { "queue": "ORDERS.OUT" },
        "to": { "peer": "rabbit", "exchange": "", "routing_key": "orders" },
        "order": "key", "cod": "receipt", "receipt_timeout": "2days", "declare": true,
        "unroutable": "dead-letter", "poison": "dead-letter", "body": "auto",
    });
    assert_eq!(checked.all("route"), [&inbound, &outbound]);
    assert_eq!(
        checked.fields("peer", "url"),
        ["mqtt://127.0.0.1:1883", "amqp://127.0.0.1:5672"]
    );
    assert_eq!(checked.stderr, "");
}

#[test]
fn a_password_is_never_printed() {
    for line in [
        "url = 'amqp://app:hunter2@127.0.0.1'",
        "url = 'amqps://app:hunter2@127.0.0.1'",
        "url = 'amqp://app:1/hunter2@127.0.0.1'",
        "url = 'amqp://app:a@b#hunter2@127.0.0.1'",
        "url = 'amqp://app:hunter2'",
        "url = 'app:hunter2@127.0.0.1'",
        "url = 'mqtt://127.0.0.1?password=hunter2'",
        "url = amqp://app:hunter2@127.0.0.1",
        "url = \"amqp://app:é\\qhunter2@127.0.0.1",
        "uri = 'amqp://app:hunter2@127.0.0.1'",
        "password = 'hunter2'",
        "[listen]\nmq = 'amqp://app:hunter2@127.0.0.1'",
    ] {
        let checked = toml(format!("[peers.rabbit]\n{line}"));
        let printed = format!("{:?}{}", checked.items, checked.stderr);
        assert!(
            printed.len() > 2 && !printed.contains("hunter2"),
            "{printed}"
        );
    }
    for script in [
        "DEF CHL(A) CHLTYPE(SDR) PASSWORD('hunter2')",
        "ALTER QMGR KEYRPWD('a+\nhunter2') X",
    ] {
        let stderr = mqsc(script).stderr;
        assert!(
            stderr.contains("***") && !stderr.contains("hunter2"),
            "{stderr}"
        );
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "* é\nDEFINE QLOCAL(A) +\n  DESCR('café')\n";
    let windows = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    for bytes in [
        text.into(),
        text.replace('\n', "\r").into(),
        format!("{windows}\u{1a}").into(),
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows
            .chars()
            .map(|letter| letter as u8)
            .collect::<Vec<_>>(),
    ] {
        assert_eq!(mqsc(bytes).named("queue", "A")["description"], "café");
    }
    let file: Vec<_> = "\u{feff}name = 'B'\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(toml(file).fields("manager", "name"), ["B"]);
}

#[test]
fn damage_that_an_editor_does_not_show_is_named() {
    assert_diagnostics(
        toml,
        "name =\u{a0}'A' <- error: no-break\ndata_dir = “a” <- error: typographic",
    );
    assert_diagnostics(mqsc, "DEF\u{200b} QL(A) <- error: invisible");
    assert!(toml("\n").stderr.contains("\"a.toml\" is empty"));
}
