//! `mqgate serve -- COMMAND`, and free ports.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::gateway::{mqgate, stdout_of};

/// The folder is both the working directory and the place for temporary files.
fn serve(folder: &TempDir, arguments: &[&str]) -> Command {
    let mut command = mqgate(&["serve"]);
    command.args(arguments).current_dir(folder);
    command
        .env("TMPDIR", folder.path())
        .env("PATH", "/usr/bin:/bin");
    command.env("BIN", env!("CARGO_BIN_EXE_mqgate"));
    command
}

fn is_empty(folder: &TempDir) -> bool {
    folder.path().read_dir().unwrap().next().is_none()
}

#[test]
fn the_command_finds_the_gateway_and_nothing_is_left() {
    let folder = TempDir::new().unwrap();
    let script = r#"ls | grep -c ^mqgate-; "$BIN" put ORDERS.IN hello >&2; "$BIN" get ORDERS.IN --json
        echo "$MQGATE_NAME"; echo "DEV.APP.SVRCONN/TCP/$MQGATE_MQ_HOST($MQGATE_MQ_PORT)"; echo "$MQSERVER""#;
    let mut command = serve(&folder, &["--queue=ORDERS.IN", "--", "sh", "-c", script]);
    let printed = stdout_of(command.env("MQ_QMGR_NAME", "QM7").output().unwrap());
    let [directories, message, name, address, server] = Vec::from_iter(printed.lines())[..] else {
        panic!("{printed}");
    };
    let message: Value = serde_json::from_str(message).unwrap();
    assert_eq!((directories, name, address), ("1", "QM7", server));
    assert_eq!(message["text"], "hello");
    assert!(server.contains("127.0.0.1(") && !server.contains("(1414)"));
    assert!(is_empty(&folder));
}

#[test]
fn the_exit_status_is_the_one_that_a_shell_would_give() {
    let folder = TempDir::new().unwrap();
    for (command, expected) in [
        (&["sh", "-c", "exit 42"][..], 42),
        (&["sh", "-c", "kill -9 $$"], 137),
        (&["no-such-program"], 127),
        (&["/dev/null"], 126),
    ] {
        let output = serve(&folder, &["--"]).args(command).output().unwrap();
        assert_eq!(output.status.code(), Some(expected), "{output:?}");
        assert!(is_empty(&folder));
    }
}

#[test]
fn a_signal_reaches_the_command_which_keeps_its_gateway_to_the_end() {
    let script = r#"trap '"$BIN" put DEV.QUEUE.1 last >&2 && exit 7' TERM HUP
        echo started; for second in $(seq 6000); do sleep 0.01; done"#;
    for signal in [Signal::TERM, Signal::HUP] {
        let folder = TempDir::new().unwrap();
        let mut command = serve(&folder, &["--", "sh", "-c", script]);
        command.stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "started");
        kill_process(Pid::from_child(&process), signal).unwrap();
        assert_eq!(process.wait().unwrap().code(), Some(7));
        assert!(is_empty(&folder));
    }
}

#[test]
fn only_the_flag_keeps_the_data() {
    let folder = TempDir::new().unwrap();
    let toml = "dev = true\ndata_dir = 'real'\nlisten.http = '127.0.0.1:0'";
    std::fs::write(folder.path().join("a.toml"), toml).unwrap();
    let run = |flag, verb| {
        let arguments = ["--config=a.toml", flag, "--", "sh", "-c", verb];
        serve(&folder, &arguments)
            .output()
            .unwrap()
            .status
            .success()
    };
    for (flag, is_kept) in [("--name=QM1", false), ("--data-dir=kept", true)] {
        assert!(run(flag, r#""$BIN" put DEV.QUEUE.1 one"#));
        assert_eq!(run(flag, r#""$BIN" get DEV.QUEUE.1"#), is_kept);
    }
    assert!(!folder.path().join("real").exists());
}

#[test]
fn the_command_is_not_run_if_the_gateway_cannot_start() {
    let folder = TempDir::new().unwrap();
    let occupant = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let flag = format!("--listen-mq={}", occupant.local_addr().unwrap());
    let output = serve(&folder, &[&flag, "--", "touch", "ran"]).output();
    assert_eq!(output.unwrap().status.code(), Some(1));
    assert!(is_empty(&folder));
}

#[test]
fn free_ports_are_reported_once_they_serve_and_the_log_can_be_json() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("a.toml"), "listen.http = 'localhost:0'").unwrap();
    let mut command = serve(&folder, &["--config=a.toml"]);
    command.env("MQ_LOGGING_CONSOLE_FORMAT", "json");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = command.spawn().unwrap();
    let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
    let url =
        lines.find_map(|line| Some(line.ok()?.strip_prefix("MQGATE_URL=")?.replace('\'', "")));
    let status = mqgate(&["status", "--url", &url.unwrap()]).output();
    kill_process(Pid::from_child(&process), Signal::TERM).unwrap();
    let log = String::from_utf8(process.wait_with_output().unwrap().stderr).unwrap();
    assert!(stdout_of(status.unwrap()).starts_with("QM1 "));
    let last: Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    assert_eq!(last["message"], "stopped");
}
