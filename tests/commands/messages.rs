//! `put`, `get` and `browse`.

use std::fs::{self, File};
use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use crate::gateway::{Gateway, await_that, stdout_of};

#[test]
fn a_coa_follows_the_put_and_a_cod_the_get() {
    let gateway = Gateway::start();
    let id = gateway.run("put DEV.QUEUE.1 hello --coa --cod --reply-to DEV.QUEUE.2");
    let id = id.trim();
    assert_eq!(gateway.texts("browse DEV.QUEUE.1"), ["hello"]);
    assert_eq!(gateway.queue("DEV.QUEUE.2")["depth"], 1);

    let got = gateway.run("get DEV.QUEUE.1");
    assert!(
        got.starts_with(&format!("Message {id}")) && got.ends_with(" hello\n"),
        "{got}"
    );
    let reports = gateway.run("get DEV.QUEUE.2 --all");
    let reports = Vec::from_iter(reports.lines().map(|line| line.rsplit_once(' ').unwrap().0));
    assert_eq!(
        reports,
        [
            format!("COA for {id}  arrived"),
            format!("COD for {id}  consumed")
        ]
    );
}

#[test]
fn every_flag_of_put_reaches_the_message() {
    let gateway = Gateway::start();
    let put = gateway.json(
        "put Q grüße --priority 9 --expiry 1h --non-persistent --correlation-id order-17 \
         --reply-to REPLIES --property a=b=c --property n:long=9007199254740993",
    );
    let mut message = gateway.json("get Q").remove(0);
    let fields = message.as_object_mut().unwrap();
    let [put_at, expires_at] = ["put_at", "expires_at"].map(|name| {
        fields
            .remove(name)
            .unwrap()
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
    });
    assert_eq!(expires_at.duration_since(put_at).as_secs(), 3600);
    let expected = json!({
        "message_id": put[0]["message_id"], "correlation_id": "order-17", "priority": 9,
        "persistent": false, "backout_count": 0, "reply_to": "REPLIES",
        "properties": [
            { "name": "a", "type": "string", "value": "b=c" },
            { "name": "n", "type": "long", "value": "9007199254740993" },
        ],
        "body_type": "text", "text": "grüße",
    });
    assert_eq!(message, expected);
}

#[test]
fn a_body_from_a_file_or_standard_input_is_unchanged() {
    let gateway = Gateway::start();
    let path = gateway.directory.path().join("body");
    fs::write(&path, b"\xff\x00A").unwrap();
    gateway.run("put Q --file body");
    fs::write(&path, "a\r\nb\n").unwrap();
    stdout_of(
        gateway
            .command("put Q")
            .stdin(File::open(&path).unwrap())
            .output()
            .unwrap(),
    );
    gateway.run("put Q A --bytes");
    assert!(gateway.run("browse Q --count 1").contains("ff 00 41"));
    let got = gateway.json("get Q --count 3");
    assert_eq!(
        [&got[0]["bytes"], &got[1]["text"], &got[2]["bytes"]],
        ["/wBB", "a\r\nb\n", "QQ=="]
    );
}

#[test]
fn messages_of_the_greatest_length_pass_and_longer_ones_are_refused() {
    let gateway = Gateway::with_mqsc("ALTER QMGR MAXMSGL(100000)");
    let path = gateway.directory.path().join("body");
    for byte in [b'"', 1, 0xff] {
        fs::write(&path, vec![byte; 100_000]).unwrap();
        gateway.run("put Q --file body");
    }
    for length in [100_001, 3_000_000] {
        fs::write(&path, vec![b'x'; length]).unwrap();
        let error = gateway.refusal("put Q --file body");
        assert!(error.contains("2031 MSG_TOO_BIG_FOR_Q_MGR"), "{error}");
    }
    assert_eq!(gateway.json("get Q --all").len(), 3);
}

#[test]
fn messages_are_chosen_by_id() {
    let gateway = Gateway::start();
    let ids = ["a --correlation-id x", "b --correlation-id y", "c"]
        .map(|rest| gateway.run(&format!("put Q {rest}")));
    assert_eq!(gateway.texts("browse Q --correlation-id y"), ["b"]);
    assert_eq!(
        gateway.texts(&format!("get Q --message-id {}", ids[2].trim())),
        ["c"]
    );
    assert_eq!(gateway.texts("get Q --all --correlation-id y"), ["b"]);
    assert_eq!(gateway.texts("get Q --all"), ["a"]);
}

#[test]
fn a_get_waits_for_a_later_put() {
    let gateway = Gateway::start();
    let waiting = gateway
        .command("get Q --wait 1h")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    await_that(|| gateway.queue("Q")["input_handles"] == 1);
    gateway.run("put Q late");
    assert!(stdout_of(waiting.wait_with_output().unwrap()).ends_with(" late\n"));
}

#[test]
fn a_get_that_is_killed_while_it_waits_takes_nothing() {
    let gateway = Gateway::start();
    let mut waiting = gateway.command("get Q --wait 1h").spawn().unwrap();
    await_that(|| gateway.queue("Q")["input_handles"] == 1);
    waiting.kill().unwrap();
    waiting.wait().unwrap();
    await_that(|| gateway.queue("Q")["input_handles"] == 0);
    gateway.run("put Q kept");
    assert_eq!(gateway.texts("get Q"), ["kept"]);
}

#[test]
fn messages_that_a_pipe_never_reads_stay_on_the_queue() {
    let gateway = Gateway::start();
    for text in ["a", "b", "c"] {
        gateway.run(&format!("put Q {text} --cod --reply-to REPLIES"));
    }
    let mut get = gateway
        .command("get Q --all --json")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut pipe = get.stdout.take().unwrap();
    let mut buffer = [0; 4096];
    let length = pipe.read(&mut buffer).unwrap();
    assert!(buffer[..length].ends_with(b"\"text\":\"a\"}\n"));
    // The next message is in the pipe when its reader leaves.
    await_that(|| rustix::io::ioctl_fionread(&pipe).unwrap() > 0);
    drop(pipe);
    assert!(get.wait().unwrap().success());
    assert_eq!(gateway.texts("browse Q"), ["b", "c"]);
    assert_eq!(gateway.queue("REPLIES")["depth"], 1);
}

#[test]
fn a_reader_that_waits_for_the_command_to_end_is_served() {
    let gateway = Gateway::start();
    gateway.run("put Q patient");
    let mut get = gateway
        .command("get Q")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    get.wait().unwrap();
    assert!(stdout_of(get.wait_with_output().unwrap()).ends_with(" patient\n"));
    assert_eq!(gateway.queue("Q")["depth"], 0);
}

#[test]
fn a_senders_text_cannot_drive_the_terminal() {
    let gateway = Gateway::start();
    let nasty = "\u{1b}[2J\u{9b}\u{202e}\rx\nCOD";
    let properties = [json!({ "name": nasty, "value": nasty })];
    gateway.post(
        "put",
        json!({ "queue": "Q", "text": nasty, "correlation_id": nasty, "properties": properties }),
    );
    for shown in [gateway.run("browse Q"), gateway.run("browse Q --json")] {
        assert!(
            shown.is_ascii() && !shown.contains(['\u{1b}', '\r']),
            "{shown:?}"
        );
        assert!(!shown.contains("\nCOD"), "{shown:?}");
    }
    assert_eq!(gateway.texts("get Q"), [nasty]);
}

#[test]
fn a_dead_letter_shows_its_reason() {
    let gateway = Gateway::start();
    let id = gateway.run("put Q hello --coa --reply-to NOWHERE");
    let shown = gateway.run("browse DEV.DEAD.LETTER.QUEUE");
    assert!(
        shown.starts_with(&format!("COA for {}", id.trim())),
        "{shown}"
    );
    assert!(
        shown.contains("2085 UNKNOWN_OBJECT_NAME, bound for NOWHERE at QM1"),
        "{shown}"
    );
}

#[test]
fn refusals_name_their_cause() {
    let gateway = Gateway::with_mqsc("DEFINE QLOCAL(FULL) MAXDEPTH(0)");
    for (line, words) in [
        (
            "put NONE x",
            "queue \"NONE\" is not defined (reason 2085 UNKNOWN_OBJECT_NAME)",
        ),
        (
            "put FULL x",
            "maximum depth of 0 messages (reason 2053 Q_FULL)",
        ),
        ("put Q x --coa", "--reply-to"),
        ("put Q x --priority 10", "2050 PRIORITY_ERROR"),
        ("put Q x --property n:int=one", "\"one\" is not of type int"),
        ("put Q x --property n:date=1", "not one of string,"),
        ("put Q x --property n=1 --property n=2", "given twice"),
        ("put Q x --reply-to a*b", "the reply queue"),
        ("put Q --file missing", "cannot read \"missing\""),
        ("get Q", "2033 NO_MSG_AVAILABLE"),
        ("get Q --wait 10ms", "2033 NO_MSG_AVAILABLE"),
        ("get Q --wait 5", "with a unit"),
        ("get Q --message-id 17", "48 hex digits"),
    ] {
        let error = gateway.refusal(line);
        assert!(error.contains(words), "{line}: {error}");
    }
    assert_eq!(gateway.run("get Q --all"), "");
}
