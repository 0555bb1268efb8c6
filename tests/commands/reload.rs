//! SIGHUP, with the real binary.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::gateway::{Gateway, await_that, serve, stdout_of};

const HEAD: &str = "dev = true\nmqsc = ['objects.mqsc']\n";

fn rewrite(gateway: &Gateway, script: &str, toml: &str) {
    let directory = gateway.directory.path();
    fs::write(
        directory.join("objects.mqsc"),
        format!("DEFINE QLOCAL(Q)\n{script}"),
    )
    .unwrap();
    fs::write(directory.join("mqgate.toml"), format!("{HEAD}{toml}")).unwrap();
}

/// Gives what the reload has logged.
fn reload(gateway: &Gateway, script: &str, toml: &str) -> String {
    rewrite(gateway, script, toml);
    let log = gateway.hang_up();
    assert!(log.contains("INFO reloaded"), "{log}");
    log
}

fn mqsc(gateway: &Gateway, script: &str) -> String {
    let mut command = gateway.command("mqsc");
    let mut process = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    process
        .stdin
        .take()
        .unwrap()
        .write_all(script.as_bytes())
        .unwrap();
    stdout_of(process.wait_with_output().unwrap())
}

fn status(gateway: &Gateway, part: &str) -> Vec<Value> {
    gateway.json("status")[0][part].as_array().unwrap().clone()
}

#[test]
fn definitions_are_those_that_a_restart_gives_and_messages_stay() {
    let mut gateway = Gateway::with_mqsc(
        "DEFINE QLOCAL(GONE)\nDEFINE QALIAS(A) TARGET(Q)\nDEFINE TOPIC(T) TOPICSTR('a')",
    );
    gateway.run("put REPLIES kept");
    mqsc(
        &gateway,
        "ALTER QLOCAL(Q) MAXDEPTH(7) DESCR('live')\nDEFINE QLOCAL(LIVE) MAXDEPTH(8)",
    );
    let script = "ALTER QLOCAL(Q) MAXDEPTH(9)\nDEFINE QLOCAL(NEW)\nDEFINE QALIAS(A) TARGET(NEW)\n\
        DEFINE TOPIC(T) TOPICSTR('b')\nDEFINE CHANNEL(C) CHLTYPE(SVRCONN)\nDEFINE CHANNEL(R) CHLTYPE(RCVR)";
    let log = reload(&gateway, script, "");
    assert!(
        log.contains("no longer defined") && log.contains("REPLIES"),
        "{log}"
    );
    gateway.run("put A moved");
    assert_eq!(gateway.texts("get NEW"), ["moved"]);

    let everything =
        "DISPLAY QUEUE(*) ALL\nDISPLAY TOPIC(*) ALL\nDISPLAY CHANNEL(*) ALL\nDISPLAY QMGR ALL";
    let shown = mqsc(&gateway, everything);
    for expected in [
        "MAXDEPTH(9)",
        "DESCR(live)",
        "MAXDEPTH(8)",
        "TOPICSTR(b)",
        "CHANNEL(R)",
    ] {
        assert!(shown.contains(expected), "{expected}: {shown}");
    }
    assert!(!shown.contains("GONE"));
    gateway.stop(Signal::TERM);
    gateway.start_again();
    assert_eq!(mqsc(&gateway, everything), shown);
    assert_eq!(gateway.texts("get REPLIES"), ["kept"]);
}

#[test]
fn bad_files_change_nothing_and_fixed_settings_are_named() {
    let gateway = Gateway::start();
    rewrite(
        &gateway,
        "DEFINE QLOCAL(NEW)\nDEFINE QLOCAL(B) MAXDEPHT(1)",
        "[peers.a]\nurl = 'amqp://u:hunter2@h:x'",
    );
    let log = gateway.hang_up();
    for expected in [
        "objects.mqsc:3: ",
        "did you mean MAXDEPTH",
        "mqgate.toml:4: ",
        "not reloaded",
        "mistakes=2",
    ] {
        assert!(log.contains(expected), "{expected}: {log}");
    }
    assert!(!log.contains("hunter2"));
    assert!(gateway.refusal("put NEW x").contains("2085"));

    rewrite(&gateway, "", "");
    fs::write(gateway.directory.path().join("objects.mqsc"), "").unwrap();
    assert!(gateway.hang_up().contains("is empty, as a pipe"));
    gateway.run("put REPLIES x");

    let log = reload(
        &gateway,
        "DEFINE QLOCAL(NEW)",
        "name = 'OTHER'\ndata_dir = 'elsewhere'",
    );
    assert!(
        log.contains("until the next start: name, data_dir"),
        "{log}"
    );
    assert!(mqsc(&gateway, "DISPLAY QMGR").contains("QMNAME(QM1)"));
    gateway.run("put NEW x");
}

#[test]
fn passwords_rights_and_rules_apply_to_the_next_request() {
    let gateway = Gateway::start();
    let password = gateway.directory.path().join("password");
    let put = |password: &str| {
        let mut command = gateway.command("put Q x --user app");
        command
            .env("MQGATE_PASSWORD", password)
            .output()
            .unwrap()
            .status
            .success()
    };
    let user = "[users.app]\npassword_file = 'password'";
    let script = "ALTER AUTHINFO(DEV.AUTHINFO) FAILDLAY(0)\n\
        SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('app') AUTHADD(CONNECT)\n";
    let may_put =
        format!("{script}SET AUTHREC OBJTYPE(QUEUE) PROFILE(Q) PRINCIPAL('app') AUTHADD(PUT)\n");
    let blocked = format!("{may_put}SET CHLAUTH('*') TYPE(BLOCKADDR) ADDRLIST('127.*')");
    for (saved, script, expected) in [
        ("first", &*may_put, [true, false]),
        ("second", &may_put, [false, true]),
        ("second", script, [false, false]),
        ("second", &blocked, [false, false]),
    ] {
        fs::write(&password, saved).unwrap();
        reload(&gateway, script, user);
        assert_eq!([put("first"), put("second")], expected, "{script}");
    }
}

#[test]
fn only_the_routes_that_change_connect_again() {
    let [steady, changing] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let route = |queue: &str, peer: &TcpListener, topic: &str| {
        let address = peer.local_addr().unwrap();
        format!(
            "[peers.{queue}]\nurl = 'mqtt://{address}'\nversion = '3.1.1'\n[[routes]]\nfrom.queue = '{queue}'\n\
             to = {{ peer = '{queue}', topic = '{topic}' }}\nenvelope = 'none'\ncoa = 'puback'\ncod = 'handoff'\n"
        )
    };
    let (script, kept) = ("DEFINE QLOCAL(REPLIES)", route("REPLIES", &steady, "r"));
    let gateway = Gateway::with_files("", &kept);
    gateway.run("put Q waiting");
    for (topic, ended) in [(Some("a"), 0), (Some("a"), 0), (Some("b"), 1), (None, 1)] {
        let other = topic.map(|topic| route("Q", &changing, topic));
        let log = reload(
            &gateway,
            script,
            &format!("{kept}{}", other.unwrap_or_default()),
        );
        assert_eq!(
            log.matches("a route is changed or removed peer=\"Q\"")
                .count(),
            ended,
            "{log}"
        );
        assert!(!log.contains("removed peer=\"REPLIES\""), "{log}");
        assert_eq!(
            status(&gateway, "routes").len(),
            1 + usize::from(topic.is_some())
        );
    }
    assert_eq!(gateway.texts("get Q"), ["waiting"]);
    let with_login = kept.replace(
        "url = 'mqtt://",
        "password_file = 'password'\nurl = 'mqtt://app@",
    );
    for (password, connects) in [("first", true), ("first", false), ("second", true)] {
        fs::write(gateway.directory.path().join("password"), password).unwrap();
        let log = reload(&gateway, script, &with_login);
        assert_eq!(log.contains("a route is changed"), connects, "{log}");
    }
    reload(&gateway, "", "");
    assert!(gateway.refusal("put REPLIES x").contains("2085"));
}

#[test]
fn a_channel_that_is_added_and_changed_under_load_delivers_each_message_once_and_in_order() {
    let far = Gateway::with_files("", "name = 'FAR'");
    let near = Gateway::start();
    let port = far
        .log()
        .split_once("protocol=\"mq\" address=127.0.0.1:")
        .unwrap()
        .1
        .split_whitespace()
        .next()
        .unwrap()
        .to_owned();
    let queues = "DEFINE QLOCAL(FAR) USAGE(XMITQ)\nDEFINE QREMOTE(THERE) RNAME(Q) RQMNAME(FAR)";
    reload(&near, queues, "");
    let mut sent = Vec::new();
    for round in 1..=4 {
        let batch = Vec::from_iter((0..50).map(|number| format!("{round}.{number}")));
        for text in &batch {
            let (code, _) = near.post("put", serde_json::json!({ "queue": "THERE", "text": text }));
            assert_eq!(code, 200);
        }
        sent.extend(batch);
        reload(
            &far,
            &format!("DEFINE CHANNEL(C) CHLTYPE(RCVR) BATCHSZ({round})"),
            "name = 'FAR'",
        );
        let sender = format!(
            "DEFINE CHANNEL(C) CHLTYPE(SDR) CONNAME('127.0.0.1({port})') XMITQ(FAR) BATCHSZ({round})"
        );
        reload(&near, &format!("{queues}\n{sender}"), "");
    }
    await_that(|| near.queue("FAR")["depth"] == 0);
    assert_eq!(far.texts("browse Q"), sent);
    reload(&near, queues, "");
    assert!(status(&near, "channels").is_empty());
}

#[test]
fn a_hangup_during_the_start_ends_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let (file, log) = (
        directory.path().join("mqgate.toml"),
        directory.path().join("log"),
    );
    // The gateway stays in its start for as long as the pipe is open.
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&file)
            .status()
            .unwrap()
            .success()
    );
    let mut command = serve(directory.path(), "127.0.0.1:0");
    let mut process = command
        .stdout(Stdio::null())
        .stderr(fs::File::create(&log).unwrap())
        .spawn()
        .unwrap();
    let mut pipe = fs::File::options().write(true).open(&file).unwrap();
    kill_process(Pid::from_child(&process), Signal::HUP).unwrap();
    fs::remove_file(&file).unwrap();
    fs::write(&file, "dev = true").unwrap();
    pipe.write_all(b"dev = true").unwrap();
    drop(pipe);
    await_that(|| fs::read_to_string(&log).unwrap().contains("INFO reloaded"));
    kill_process(Pid::from_child(&process), Signal::TERM).unwrap();
    assert!(process.wait().unwrap().success());
}
