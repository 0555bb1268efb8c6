//! The configuration as a user meets it: files in a folder, and `mqgate check`.

#![cfg(test)]

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

struct Checked {
    is_valid: bool,
    items: Vec<Value>,
    stderr: String,
}

impl Checked {
    fn all(&self, kind: &str) -> Vec<&Value> {
        assert!(self.is_valid, "{}", self.stderr);
        self.items
            .iter()
            .filter(|item| item["kind"] == kind)
            .collect()
    }

    fn fields(&self, kind: &str, field: &str) -> Vec<&str> {
        let items = self.all(kind).into_iter();
        items.map(|item| item[field].as_str().unwrap()).collect()
    }

    fn named(&self, kind: &str, name: &str) -> &Value {
        self.all(kind)
            .into_iter()
            .find(|item| item["name"] == name)
            .unwrap()
    }

    /// The line number and message of each diagnostic of one level.
    fn diagnostics(&self, level: &str) -> Vec<(usize, &str)> {
        let located = self.stderr.split("\n\n").filter_map(|block| {
            let mut lines = block.strip_prefix(level)?.lines();
            let message = lines.next()?;
            Some((lines.next()?.rsplit(':').nth(1)?.parse().unwrap(), message))
        });
        located.collect()
    }
}

fn check(files: &[(&str, &[u8])], arguments: &[&str], variables: &[(&str, &str)]) -> Checked {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let output = Command::new(env!("CARGO_BIN_EXE_mqgate"))
        .current_dir(&folder)
        .env_clear()
        .envs(variables.iter().copied())
        .args(["check", "--json"])
        .args(arguments)
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{stderr}");
    let stdout = String::from_utf8(output.stdout).unwrap();
    Checked {
        is_valid: output.status.success(),
        items: stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
        stderr,
    }
}

fn toml(text: impl AsRef<[u8]>) -> Checked {
    check(&[("a.toml", text.as_ref())], &["--config", "a.toml"], &[])
}

fn mqsc(text: impl AsRef<[u8]>) -> Checked {
    check(&[("a.mqsc", text.as_ref())], &["--mqsc", "a.mqsc"], &[])
}

/// A line marked `<- error: TEXT` or `<- warning: TEXT` must get that diagnostic, and no other may.
fn assert_diagnostics(check: fn(String) -> Checked, marked: &str) {
    let lines = marked
        .lines()
        .map(|line| line.split_once("<- ").unwrap_or((line, "")));
    let (text, marks): (Vec<_>, Vec<_>) = lines.unzip();
    let checked = check(text.join("\n"));
    for level in ["error: ", "warning: "] {
        let expected = (1..)
            .zip(&marks)
            .filter_map(|(line, mark)| Some((line, mark.strip_prefix(level)?)));
        let expected: Vec<_> = expected.collect();
        let found = checked.diagnostics(level);
        let agree = found
            .iter()
            .zip(&expected)
            .all(|(found, expected)| found.0 == expected.0 && found.1.contains(expected.1));
        assert!(
            agree && found.len() == expected.len(),
            "expected {expected:#?}\n{}",
            checked.stderr
        );
    }
    assert_eq!(checked.is_valid, !marked.contains("<- error"));
}

#[test]
fn without_a_file_it_is_qm1_in_dev_mode_on_loopback() {
    let checked = check(&[], &[], &[]);
    let manager = checked.named("manager", "QM1");
    assert_eq!(manager["data_dir"], "mqgate-data");
    assert_eq!(manager["dead_letter_queue"], "DEV.DEAD.LETTER.QUEUE");
    assert_eq!(
        checked.fields("listener", "address"),
        ["127.0.0.1:1414", "127.0.0.1:9157"]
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
fn every_mqsc_attribute_reaches_its_definition() {
    let checked = mqsc(
        "DEF QL(Q) DESCR('d') MAXDEPTH(1) MAXMSGL(2) DEFPRTY(3) DEFPSIST(YES) MSGDLVSQ(FIFO) +
           PUT(DISABLED) GET(DISABLED) NOSHARE DEFSOPT(EXCL) BOTHRESH(4) BOQNAME(B) PROPCTL(ALL)
         DEF CHL(C) CHLTYPE(SVRCONN) DESCR(e) MAXMSGL(5) HBINT(6) SHARECNV(7) TRPTYPE(TCP)
         ALTER QMGR DESCR(f) DEADQ(' ') MAXMSGL(32768) MAXUMSGS(8) MAXHANDS(9)",
    );
    let queue = json!({
        "kind": "queue", "name": "Q", "description": "d", "max_depth": 1, "max_message_length": 2,
        "default_priority": 3, "default_persistent": true, "sequence": "fifo", "shareable": false,
        "put_enabled": false, "get_enabled": false, "default_exclusive": true,
        "backout_threshold": 4, "backout_queue": "B", "trace": false, "property_control": "all",
    });
    let channel = json!({
        "kind": "channel", "name": "C", "description": "E", "max_message_length": 5,
        "heartbeat_seconds": 6, "shared_conversations": 7,
    });
    let manager = json!({
        "kind": "manager", "name": "QM1", "description": "F", "dev": true, "max_handles": 9,
        "data_dir": "mqgate-data", "dead_letter_queue": null, "max_message_length": 32768,
        "max_uncommitted": 8, "history_age_seconds": 1_209_600, "history_size": 67_108_864,
    });
    assert_eq!(checked.named("queue", "Q"), &queue);
    assert_eq!(checked.named("channel", "C"), &channel);
    assert_eq!(checked.named("manager", "QM1"), &manager);
    assert_eq!(checked.stderr, "");
}

#[test]
fn unnamed_attributes_come_from_like_the_object_itself_or_the_template() {
    let checked = mqsc(
        "ALTER QL(SYSTEM.DEFAULT.LOCAL.QUEUE) MAXDEPTH(10)
         DEF QL(NEW)
         DEF QL(KEPT) MAXDEPTH(20)
         DEF QL(KEPT) DEFPRTY(1)
         ALTER QL(KEPT) DEFPRTY(2)
         DEF QL(COPY) LIKE(KEPT)
         DEF QL(RESET) MAXDEPTH(30)
         DEF QL(RESET) REPLACE
         DELETE QL(KEPT)",
    );
    for (name, depth) in [("NEW", 10), ("KEPT", 20), ("COPY", 20), ("RESET", 10)] {
        assert_eq!(checked.named("queue", name)["max_depth"], depth, "{name}");
    }
}

#[test]
fn every_mqsc_mistake_is_reported_at_its_line() {
    assert_diagnostics(
        mqsc,
        "DEFINE QLOCAL(A) +
           MAXDEPHT(5) +                          <- error: did you mean MAXDEPTH?
           DEFPRTY(10)                            <- error: from 0 to 9
         DEFIEN QLOCAL(B)                         <- error: did you mean DEFINE?
         DEFINE QLOCL(B)                          <- error: did you mean QLOCAL?
         DEFINE QLOCAL('a-b')                     <- error: not a valid name
         DEFINE QLOCAL(C) DESCR('open)            <- error: never closed
         DEFINE QLOCAL(D) LIKE(NOTHING)           <- error: is not defined
         DEFINE QLOCAL(E) DESCR(two words)        <- error: takes one value
         ALTER QLOCAL(MISSING)                    <- error: is not defined
         ALTER QMGR DEADQ(dev.queue.9)            <- error: did you mean DEV.QUEUE
         DEFINE CHANNEL(C)                        <- error: needs a type
         DEFINE CHL(C) CHLTYPE(SVRCON)            <- error: did you mean SVRCONN?
         DEF CHL(A23456789012345678901) CHLTYPE(SVRCONN) <- error: 1 to 20",
    );
}

#[test]
fn security_that_cannot_be_enforced_is_refused() {
    assert_diagnostics(
        mqsc,
        "DEF CHL(A) CHLTYPE(SVRCONN) SSLCIPH(' ') MCAUSER('') SCYEXIT(' ')
         ALTER QMGR CHLAUTH(DISABLED) CONNAUTH(' ')
         DEF CHL(A) CHLTYPE(SVRCONN) RCVEXIT(' ', 'x')  <- error: cannot enforce RCVEXIT
         DEF CHL(A) CHLTYPE(SVRCONN) MAXINST(0)         <- error: cannot enforce MAXINST
         STOP CHANNEL(A)                                <- error: cannot enforce STOP CHANNEL
         ALTER QMGR SSLCRLNL(LIST)                      <- error: cannot enforce SSLCRLNL
         DEF TOPIC(T) TOPICSTR(T) WILDCARD(BLOCK)       <- error: cannot enforce WILDCARD
         SET POLICY(Q)                                  <- error: cannot enforce SET POLICY
         DEF CHL(A) CHLTYPE(SVRCONN) SSLCIPH(TLS_RSA_WITH_AES_128_CBC_SHA256) <- error: not offered
         DEF AUTHINFO(L) AUTHTYPE(IDPWLDAP)
         ALTER QMGR CONNAUTH(L)                         <- error: only with AUTHTYPE(IDPWOS)",
    );
}

#[test]
fn a_rule_or_record_that_would_not_do_what_it_says_is_a_mistake() {
    assert_diagnostics(
        mqsc,
        "SET CHLAUTH(A) TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(CHANNEL)
         SET CHLAUTH(A) TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)  <- error: exists already
         SET CHLAUTH(A) TYPE(ADDRESSMAP) ADDRESS('::1') ACTION(REMOVE)   <- error: no such rule
         SET CHLAUTH(A) TYPE(ADDRESSMAP) ADDRESS('db1') MCAUSER(A)       <- error: host names
         SET CHLAUTH(A) TYPE(ADDRESSMAP) ADDRESS('*') CLNTUSER(B)        <- error: does not go with
         SET CHLAUTH(A) TYPE(USERMAP) MCAUSER(A)                         <- error: needs CLNTUSER
         SET CHLAUTH(A) TYPE(USERMAP) CLNTUSER(A)                        <- error: needs MCAUSER
         SET CHLAUTH(A) TYPE(SSLPEERMAP) SSLPEER('app') MCAUSER(A)       <- error: distinguished name
         SET CHLAUTH(A) TYPE(BLOCKADDR) ADDRLIST('::1')                  <- error: every channel
         SET CHLAUTH(A) TYPE(BLOCKUSER)                                  <- error: needs USERLIST
         SET AUTHREC OBJTYPE(QMGR) AUTHADD(CONNECT)                      <- error: PRINCIPAL or GROUP
         SET AUTHREC OBJTYPE(QUEUE) GROUP(G) AUTHADD(PUT)                <- error: needs PROFILE
         SET AUTHREC OBJTYPE(QUEUE) GROUP(G) PROFILE('A**')              <- error: whole qualifier
         SET AUTHREC OBJTYPE(QMGR) GROUP(G) AUTHADD(INQ, CONECT)         <- error: mean CONNECT?
         DEF CHL(A) CHLTYPE(SVRCONN) SSLCIPH(ANY)                        <- warning: no [tls]
         ALTER QMGR CONNAUTH(X)                                          <- error: is not defined",
    );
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
        "[tls]                            <- error: password_file is missing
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
    let http = with_user("http");
    assert!(!http.is_valid && http.stderr.contains("HTTP has no logins"));
}

#[test]
fn aliases_models_and_topics_get_their_attributes() {
    let script = tempfile::NamedTempFile::new().unwrap();
    let text = "DEF QA(A) TARGQ(T) TARGTYPE(TOPIC) PUT(DISABLED)
        DEF QM(M) DEFTYPE(PERMDYN) MAXDEPTH(5)
        DEF QM(N) LIKE(M) DEFPRTY(2)
        DEF TOPIC(T) TOPICSTR('a/b') PUB(DISABLED) SUB(DISABLED) DURSUB(NO) DEFPRTY(3)
        ALTER TOPIC(T) SUB(ASPARENT) DEFPSIST(YES)";
    fs::write(&script, text).unwrap();
    let flags = mqgate::config::Flags {
        mqsc: vec![script.path().into()],
        ..Default::default()
    };
    let defined = mqgate::config::load(&flags).unwrap().0.definitions;
    let (alias, model, topic) = (
        &defined.aliases["A"],
        &defined.models["N"],
        &defined.topics["T"],
    );
    assert_eq!(
        (&*alias.target, alias.target_is_topic, alias.put_enabled),
        ("T", true, false)
    );
    assert_eq!(
        (
            model.permanent,
            model.queue.depth_max,
            model.queue.default_priority
        ),
        (true, 5, 2)
    );
    assert_eq!((&*topic.string, topic.default_priority), ("a/b", Some(3)));
    assert_eq!(
        [
            topic.publish_enabled,
            topic.subscribe_enabled,
            topic.durable_allowed,
            topic.default_persistent
        ],
        [Some(false), None, Some(false), Some(true)]
    );
    assert_eq!(defined.topics["DEV.BASE.TOPIC"].string, "dev/");
    assert!(!defined.models["DEV.APP.MODEL.QUEUE"].permanent);
}

#[test]
fn aliases_models_and_topics_are_checked() {
    assert_diagnostics(
        mqsc,
        "DEF QA(A) TARGET(LATER) TARGTYPE(TOPIC)
         DEF QM(M) DEFTYPE(PERMDYN) MAXDEPTH(5)
         DEF TOPIC(T) TOPICSTR('a/b') PUB(ASPARENT) DURSUB(NO)
         DEF QL(A)                        <- error: the alias \"A\" has this name
         DEF QA(M)                        <- error: the model \"M\" has this name
         DEF QM(DEV.QUEUE.1)              <- error: has this name
         DEF QM(N) DEFTYPE(SHAREDYN)      <- error: TEMPDYN, PERMDYN
         DEF TOPIC(U) TOPICSTR('a/b')     <- error: has this TOPICSTR
         DEF TOPIC(V)                     <- error: needs a TOPICSTR
         ALTER TOPIC(T) SUB(NO)           <- error: or ASPARENT",
    );
}

#[test]
fn a_report_with_no_way_home_is_a_warning() {
    assert_diagnostics(
        mqsc,
        "DEF QL(LINK) USAGE(XMITQ)
         DEF QL(QM3) USAGE(XMITQ)
         DEF QR(A) RNAME(A) RQMNAME(QM2) XMITQ(LINK)  <- warning: for \"QM2\" have no way home
         DEF QR(B) RNAME(B) RQMNAME(QM3)
         DEF QR(C) RNAME(C) RQMNAME(QM4) XMITQ(LINK)
         DEF QR(QM4) RQMNAME(QM4) XMITQ(LINK)
         DEF QR(D) RNAME(D) RQMNAME(QM5)              <- warning: leads nowhere
         DEF QR(ANSWERS) RNAME(REPLIES) RQMNAME(QM1)
         DEF CHL(IN) CHLTYPE(RCVR) MCAUSER('bob')     <- warning: \"bob\" lacks the right put, passid
         DEF QL(REPLIES)                              <- warning: \"ann\" lacks the right passid
         SET AUTHREC PROFILE(REPLIES) OBJTYPE(QUEUE) PRINCIPAL('ann') AUTHADD(PUT, GET)
         SET AUTHREC PROFILE(REPLIES) OBJTYPE(QUEUE) PRINCIPAL('bob') AUTHADD(PUT, GET, PASSID)",
    );
}

#[test]
fn what_has_no_effect_is_a_warning() {
    assert_diagnostics(
        mqsc,
        "DEF QL(A) USAGE(NORMAL) TRIGGER MONQ(HIGH)  <- warning: no effect here: TRIGGER, MONQ
         CLEAR QLOCAL(A)                             <- warning: would destroy
         DEF SUB(B) TOPICSTR(A)                      <- warning: not supported
         DEF CHL(C) CHLTYPE(RQSTR)                   <- warning: not supported
         DEF LISTENER(L) TRPTYPE(TCP) PORT(1414)
         REFRESH SECURITY(*) TYPE(CONNAUTH)",
    );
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
         openwire = '127.0.0.1:61616'     <- warning: not opened
         allow_anonymous = true           <- error: top of the file
         [queues.ORDERS.OUT.EU]           <- error: [queues.\"ORDERS.OUT.EU\"]
         [queues.A]
         max_dept = 5                     <- error: did you mean max_depth?
         max_message_length = '1 GiB'     <- error: 104857600
         unit_of_work = true              <- error: not supported
         [peers.a]
         url = 'amqps://127.0.0.1'        <- error: TLS
         [peers.b]                        <- error: url is missing
         [[faults]]                       <- error: not supported
         [cluster]                        <- error: not supported",
    );
    assert_diagnostics(
        toml,
        "dev = true\nname = QM1 <- error: quoted\ndev = false <- error: duplicate",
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
         { from = { peer = 'hub', topic = 'v' }, to.topic = 'C' },           <- error: not supported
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
fn the_manuals_example_gives_the_routes_it_describes() {
    let manual = include_str!("../docs/configuration.md");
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
        "unroutable": "dead-letter", "body": "auto",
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

#[test]
fn a_message_channel_that_cannot_work_as_written_is_pointed_out() {
    assert_diagnostics(
        mqsc,
        "DEF QL(X) USAGE(XMITQ)
         DEF QL(NORMAL)
         DEF CHL(A) CHLTYPE(SDR) XMITQ(X) CONNAME('a.example(1415), ::1') BATCHSZ(9) SHORTTMR(0)
         START CHANNEL(A)
         START CHANNEL(Z)                                        <- warning: no sender or receiver
         DEF CHL(A) CHLTYPE(RCVR)                                <- error: another type
         DEF CHL(A) CHLTYPE(SVRCONN)                             <- error: another type
         DEF CHL(B) CHLTYPE(SDR) XMITQ(X)                        <- warning: no CONNAME
         DEF CHL(C) CHLTYPE(SDR) XMITQ(NORMAL) CONNAME(H)        <- warning: USAGE(XMITQ)
         DEF CHL(D) CHLTYPE(SDR) LIKE(A) SSLCIPH(ANY)            <- warning: partner_ca
         DEF CHL(E) CHLTYPE(SDR) LIKE(A) CONNAME('h:1414')       <- error: host(port)
         DEF CHL(F) CHLTYPE(SDR) LIKE(A) MRRTY(1)                <- error: not an attribute
         DEF CHL(G) CHLTYPE(RCVR) MCAUSER(U) PUTAUT(CTX)         <- error: cannot enforce
         DEF CHL(H) CHLTYPE(RCVR) MCAUSER(U) MSGEXIT(X)          <- error: cannot enforce
         SET CHLAUTH(H) TYPE(QMGRMAP) USERSRC(NOACCESS)          <- error: needs QMNAME",
    );
    assert_diagnostics(
        mqsc,
        "SET AUTHREC OBJTYPE(QMGR) PRINCIPAL(U) AUTHADD(CONNECT)
         DEF CHL(A) CHLTYPE(RCVR)  <- warning: its partners have every right",
    );
}

#[test]
fn published_scripts_load_or_are_refused_at_a_line_that_deserves_it() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/samples/mqsc");
    let Ok(entries) = fs::read_dir(&folder) else {
        // Written directly, since the harness hides `eprintln!` in a passing test.
        return writeln!(io::stderr(), "left out: {} is absent", folder.display()).unwrap();
    };
    let mut count = 0;
    for entry in entries.map(Result::unwrap) {
        if !entry.file_name().to_string_lossy().contains(".mqsc") {
            continue;
        }
        count += 1;
        let script = fs::read_to_string(entry.path()).unwrap();
        // Three are templates, with a blank to fill in.
        let script = script
            .replace("{{ .ChckClnt }}", "REQUIRED")
            .replace("<RCVR.QMGR.IP>", "127.0.0.1");
        let checked = mqsc(&script);
        let errors = checked.diagnostics("error: ");
        assert_eq!(checked.is_valid, errors.is_empty(), "{}", checked.stderr);
        for (number, message) in errors {
            let line = script.lines().nth(number - 1).unwrap().to_uppercase();
            assert!(line.starts_with("# "), "{line}: {message}");
        }
    }
    assert!(count > 0, "no scripts in {}", folder.display());
}
