//! `mqgate mqsc`, and what its definitions do across restarts.

use std::fs::{self, File};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::gateway::{Gateway, JSON, await_that, stdout_of};

impl Gateway {
    fn mqsc(&self, script: &str) -> Vec<Value> {
        let (_, answer) = self.post("mqsc", json!({ "script": script }));
        answer["results"].as_array().unwrap().clone()
    }

    fn apply(&self, script: &str) {
        self.mqsc(script)
            .iter()
            .for_each(|result| assert_eq!(result["ok"], true, "{result}"));
    }

    fn shown(&self, what: &str) -> Value {
        self.mqsc(&format!("DISPLAY {what}")).remove(0)["objects"].take()
    }

    fn crash(&mut self) {
        self.stop(Signal::KILL);
        self.start_again();
    }
}

const EVERY_TYPE: &str = "
    DEFINE QLOCAL(X.LOCAL) DESCR('it''s é') MAXDEPTH(7) MAXMSGL(99) DEFPSIST(YES) DEFPRTY(3) MSGDLVSQ(FIFO) +
        GET(DISABLED) NOSHARE DEFSOPT(EXCL) BOTHRESH(2) BOQNAME(Q) PROPCTL(ALL)
    DEFINE QLOCAL(X.XMIT) LIKE(X.LOCAL) USAGE(XMITQ)
    DEFINE QALIAS(X.ALIAS) TARGET(X.TOPIC) TARGTYPE(TOPIC) PUT(DISABLED)
    DEFINE QREMOTE(X.REMOTE) RNAME(R) RQMNAME(QM2) XMITQ(X.XMIT)
    DEFINE QMODEL(X.MODEL) DEFTYPE(PERMDYN) MAXDEPTH(3)
    DEFINE QLOCAL(X.PLAIN)
    DEFINE TOPIC(X.TOPIC) TOPICSTR('x/y') PUB(DISABLED) DURSUB(NO) DEFPRTY(2)
    DEFINE CHANNEL(X.SVRCONN) CHLTYPE(SVRCONN) MCAUSER('app') SHARECNV(1) HBINT(5) SSLCAUTH(OPTIONAL)
    ALTER QMGR DESCR(CHANGED) MAXMSGL(65536) MAXHANDS(9) DEFXMITQ(X.XMIT)";

#[test]
fn a_command_defines_what_the_same_line_of_a_script_does_and_it_outlives_a_crash() {
    let template = "ALTER QLOCAL(SYSTEM.DEFAULT.LOCAL.QUEUE) MAXDEPTH(77)\n";
    let all = |gateway: &Gateway| {
        ["QUEUE(*)", "TOPIC(*)", "CHANNEL(*)", "QMGR"].map(|what| gateway.shown(what))
    };
    let expected = all(&Gateway::with_mqsc(&format!("{template}{EVERY_TYPE}")));
    let mut gateway = Gateway::with_mqsc(template);
    gateway.apply(EVERY_TYPE);
    assert_eq!(
        gateway.shown("QL(X.PLAIN) MAXDEPTH"),
        json!([{ "QUEUE": "X.PLAIN", "TYPE": "QLOCAL", "MAXDEPTH": 77 }])
    );
    assert_eq!(all(&gateway), expected);
    gateway.crash();
    assert_eq!(all(&gateway), expected);

    gateway.apply(
        "DELETE QL(X.LOCAL); DELETE QA(X.ALIAS); DELETE QUEUE(X.REMOTE); DELETE QM(X.MODEL)
        DELETE TOPIC(X.TOPIC); DELETE CHANNEL(X.SVRCONN); DELETE QL(X.XMIT); DELETE QL(X.PLAIN)",
    );
    for _ in 0..2 {
        assert!(
            ["QUEUE", "TOPIC", "CHANNEL"]
                .iter()
                .all(|kind| gateway.shown(&format!("{kind}(X.*)")) == json!([]))
        );
        gateway.crash();
    }
}

#[test]
fn at_a_start_the_files_win_only_where_they_speak() {
    let mut gateway = Gateway::with_files(
        "DEFINE QLOCAL(NAMED) MAXDEPTH(5000)\nDEFINE QLOCAL(REPLACED) REPLACE",
        "[queues.TOML]\nmax_depth = 3",
    );
    for queue in ["NAMED", "REPLACED", "TOML"] {
        gateway.apply(&format!("ALTER QLOCAL({queue}) MAXDEPTH(10) BOTHRESH(4)"));
    }
    gateway.apply("ALTER QLOCAL(Q) MSGDLVSQ(FIFO); DELETE QLOCAL(REPLIES); DEFINE QLOCAL(RETYPED)");
    gateway.run("put Q first --priority 1");
    gateway.run("put Q second --priority 9");
    let script = gateway.directory.path().join("objects.mqsc");
    fs::write(
        &script,
        fs::read_to_string(&script).unwrap() + "\nDEFINE QALIAS(RETYPED)",
    )
    .unwrap();
    gateway.crash();
    for (queue, depth, threshold) in [
        ("NAMED", 5000, 4),
        ("REPLACED", 5000, 0),
        ("TOML", 3, 4),
        ("REPLIES", 5000, 0),
    ] {
        let shown = &gateway.shown(&format!("QLOCAL({queue})"))[0];
        assert_eq!(
            [&shown["MAXDEPTH"], &shown["BOTHRESH"]],
            [depth, threshold],
            "{queue}"
        );
    }
    assert_eq!(gateway.shown("QUEUE(RETYPED)")[0]["TYPE"], "QALIAS");
    assert_eq!(gateway.texts("browse Q"), ["first", "second"]);
}

#[test]
fn what_the_files_gave_goes_with_them_though_the_object_was_altered() {
    let mut gateway = Gateway::with_mqsc(
        "DEFINE CHANNEL(KEPT) CHLTYPE(SVRCONN) MCAUSER('mqm')
        DEFINE CHANNEL(GONE) CHLTYPE(SVRCONN)\nALTER QMGR MAXHANDS(9)",
    );
    gateway.apply(
        "ALTER CHANNEL(KEPT) CHLTYPE(SVRCONN) HBINT(7); ALTER CHANNEL(GONE) CHLTYPE(SVRCONN) HBINT(7)
        ALTER QMGR DEADQ(REPLIES) DESCR(CHANGED); ALTER QLOCAL(Q) MAXDEPTH(7)",
    );
    gateway.run("put Q kept");
    let script = gateway.directory.path().join("objects.mqsc");
    fs::write(script, "DEFINE CHANNEL(KEPT) CHLTYPE(SVRCONN)").unwrap();
    gateway.crash();
    assert_eq!(
        gateway.shown("CHANNEL(KEPT) MCAUSER HBINT"),
        json!([{ "CHANNEL": "KEPT", "CHLTYPE": "SVRCONN", "MCAUSER": "", "HBINT": 7 }])
    );
    assert_eq!(gateway.shown("CHANNEL(GONE)"), json!([]));
    assert_eq!(
        gateway.shown("QMGR DEADQ DESCR MAXHANDS"),
        json!([{ "QMNAME": "QM1", "DEADQ": "DEV.DEAD.LETTER.QUEUE", "DESCR": "CHANGED", "MAXHANDS": 256 }])
    );
    assert_eq!(gateway.texts("browse Q"), ["kept"]);
}

#[test]
fn a_command_is_bounded_and_so_is_its_answer() {
    let gateway = Gateway::start();
    for (count, words) in [
        (200, "A4\\\" is not an attribute of QLOCAL\","),
        (300, "at most 256 parameters"),
        (9000, "at most 32768 bytes"),
    ] {
        let parameters: String = (0..count).map(|number| format!(" +\nA{number}")).collect();
        let result = gateway.mqsc(&format!("DEFINE QLOCAL(N){parameters}"))[0].to_string();
        assert!(result.contains(words) && result.len() < 500, "{result}");
    }
}

#[test]
fn messages_stay_until_they_are_cleared_or_purged() {
    let mut gateway = Gateway::start();
    gateway.apply("DEFINE QLOCAL(NEW) MAXDEPTH(1)");
    gateway.run("put NEW kept");
    assert!(gateway.refusal("put NEW more").contains("2053"));
    gateway.apply("DEFINE QLOCAL(NEW) REPLACE");
    gateway.run("put NEW more");
    gateway.crash();
    assert_eq!(gateway.texts("browse NEW"), ["kept", "more"]);
    assert_eq!(gateway.mqsc("DELETE QLOCAL(NEW)")[0]["reason"], 2055);
    gateway.run("put Q cleared");
    gateway.apply("CLEAR QLOCAL(Q); DELETE QLOCAL(NEW) PURGE; DELETE QLOCAL(NEW) IGNSTATE(YES)");
    gateway.crash();
    assert_eq!(gateway.queue("Q")["depth"], 0);
    assert!(gateway.refusal("browse NEW").contains("2085"));
}

#[test]
fn a_command_that_cannot_run_says_why_and_changes_nothing() {
    let gateway = Gateway::with_mqsc("DEFINE CHANNEL(IN) CHLTYPE(RCVR)");
    gateway.run("put Q kept");
    let _waiting = gateway.send(
        "POST /api/v1/get",
        &[JSON],
        r#"{"queue":"REPLIES","wait_ms":60000}"#,
    );
    await_that(|| gateway.queue("REPLIES")["input_handles"] == 1);
    let all = || ["QUEUE(*)", "TOPIC(*)", "CHANNEL(*)", "QMGR"].map(|what| gateway.shown(what));
    let before = all();
    for (command, reason, words) in [
        ("DEFINE QLOCAL(Q)", 4001, "add REPLACE"),
        ("DEFINE QALIAS(Q) REPLACE", 4002, "is a QLOCAL"),
        ("DEFINE QLOCAL('a b')", 4005, "not a valid name"),
        ("DEFINE QLOCAL(N) MAXDEPT(1)", 4005, "did you mean MAXDEPTH"),
        (
            "DEFINE QLOCAL(N) LIKE(NONE)",
            4005,
            "\"NONE\" is not defined",
        ),
        (
            "DEFINE QALIAS(N) LIKE(SYSTEM.DEFAULT.REMOTE.QUEUE)",
            4005,
            "another type",
        ),
        (
            "ALTER QLOCAL(Q) BOTHRESH(1) MAXDEPTH(-1)",
            4005,
            "not a whole number",
        ),
        ("ALTER QLOCAL(NONE)", 2085, "not defined"),
        (
            "ALTER QLOCAL(Q) MSGDLVSQ(FIFO)",
            3008,
            "only while it is empty",
        ),
        ("ALTER QLOCAL(REPLIES) USAGE(XMITQ)", 4004, "add FORCE"),
        (
            "ALTER QLOCAL(SYSTEM.DEFAULT.LOCAL.QUEUE)",
            3008,
            "start-up script",
        ),
        ("CLEAR QLOCAL(REPLIES)", 4004, "is open"),
        ("DELETE QLOCAL(REPLIES) PURGE", 4004, "is open"),
        ("DELETE QALIAS(Q)", 4002, "is a QLOCAL"),
        ("DELETE QLOCAL(DEV.DEAD.LETTER.QUEUE)", 3008, "DEADQ"),
        (
            "DELETE QLOCAL(SYSTEM.ADMIN.COMMAND.QUEUE)",
            3008,
            "needs it",
        ),
        (
            "DEFINE TOPIC(TWIN) TOPICSTR('dev/')",
            4005,
            "has this TOPICSTR already",
        ),
        (
            "ALTER TOPIC(DEV.BASE.TOPIC) TOPICSTR('other')",
            3008,
            "keeps its TOPICSTR",
        ),
        ("ALTER QMGR DEADQ(NONE)", 2085, "not defined"),
        ("ALTER QMGR CHLAUTH(DISABLED)", 3008, "start-up script"),
        (
            "DEFINE CHANNEL(N) CHLTYPE(SVRCONN) SCYEXIT(X)",
            4005,
            "weaken security",
        ),
        (
            "DEFINE CHANNEL(IN) CHLTYPE(SVRCONN) REPLACE",
            3008,
            "start-up script",
        ),
        ("DEFINE CHANNEL(OUT) CHLTYPE(SDR)", 3008, "start-up script"),
        (
            "STOP CHANNEL(DEV.APP.SVRCONN)",
            3008,
            "senders and receivers",
        ),
        (
            "SET AUTHREC OBJTYPE(QMGR) PRINCIPAL(A) AUTHADD(ALL)",
            3008,
            "start-up script",
        ),
        ("DISPLAY CONN(*)", 3008, "not supported"),
        (
            "DISPLAY QLOCAL(Q) WHERE(CURDEPTH ABOVE 0)",
            3097,
            "one of LT",
        ),
        ("DEFIN QLOCAL(N)", 3008, "did you mean DEFINE"),
    ] {
        let result = gateway.mqsc(command).remove(0);
        assert!(
            result["reason"] == reason && result["message"].as_str().unwrap().contains(words),
            "{command}: {result}"
        );
    }
    assert_eq!(all(), before);
}

#[test]
fn a_display_picks_objects_by_name_type_and_filter() {
    let gateway =
        Gateway::with_mqsc("DEFINE QALIAS(QA) TARGET(Q)\nDEFINE QLOCAL(Q2) DESCR('second')");
    gateway.run("put Q one");
    for (what, names) in [
        ("QUEUE(Q*)", "Q Q2 QA"),
        ("QUEUE(Q*) TYPE(QALIAS)", "QA"),
        ("QLOCAL(Q*)", "Q Q2"),
        ("QSTATUS(Q*) TYPE(QUEUE) CURDEPTH", "Q Q2"),
        ("QLOCAL(*) WHERE(CURDEPTH GT 0)", "Q"),
        ("QLOCAL(Q*) WHERE(CURDEPTH LE 0)", "Q2"),
        ("QLOCAL(Q*) WHERE(MAXDEPTH GE 600)", "Q Q2"),
        ("QUEUE(*) WHERE(DESCR LK 'sec*')", "Q2"),
    ] {
        let shown = gateway.shown(what);
        let found = shown
            .as_array()
            .unwrap()
            .iter()
            .map(|object| object["QUEUE"].as_str().unwrap());
        assert_eq!(Vec::from_iter(found).join(" "), names, "{what}");
    }
    let status =
        json!({ "QUEUE": "Q", "TYPE": "QUEUE", "CURDEPTH": 1, "IPPROCS": 0, "OPPROCS": 0 });
    assert_eq!(gateway.shown("QSTATUS(Q)")[0], status);
}

#[test]
fn a_command_that_no_user_put_is_set_aside_and_holds_up_no_other() {
    let gateway = Gateway::start();
    let commands = "SYSTEM.ADMIN.COMMAND.QUEUE";
    let report = format!("put Q reported --coa --reply-to {commands}");
    gateway.run(&report);
    let letter = gateway
        .json("get DEV.DEAD.LETTER.QUEUE --wait 60s")
        .remove(0);
    assert_eq!(letter["dead_letter"]["reason"], 2035);

    gateway.apply("ALTER QMGR DEADQ(' ')");
    gateway.run(&report);
    let id = gateway.run(&format!("put {commands} text --reply-to REPLIES"));
    let reply = gateway.json("get REPLIES --wait 60s").remove(0);
    assert_eq!(reply["correlation_id"], id.trim());
    assert_eq!(gateway.queue(commands)["depth"], 1);
}

#[test]
fn a_script_on_standard_input_is_read_as_windows_saves_it() {
    let gateway = Gateway::start();
    let script = "\u{feff}* a comment\r\ndef ql(in) +\r\n descr('é') trigger\r\nSTART LISTENER(L)\r\ndis ql(in) descr share\r\nend\r\n";
    let path = gateway.directory.path().join("script");
    fs::write(
        &path,
        Vec::from_iter(script.encode_utf16().flat_map(u16::to_le_bytes)),
    )
    .unwrap();
    let output = gateway
        .command("mqsc")
        .stdin(File::open(path).unwrap())
        .output()
        .unwrap();
    assert_eq!(
        stdout_of(output),
        "The queue is created. Warning: no effect here: TRIGGER.\nSTART LISTENER has no effect here.\n\
         QUEUE(IN) TYPE(QLOCAL)\n   DESCR(é)\n   SHARE\n"
    );
}
