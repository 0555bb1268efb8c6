//! `mqgate test`, `mqgate reset`, and the HTTP API's calls for tests.

use std::path::Path;
use std::process::Output;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::gateway::{Gateway, error_of, mqgate, stdout_of};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PASSING: &str =
    "DEFINE QLOCAL(Q)\n--- steps\nput Q text=\"größe\"\nget Q hex=6772c3b6c39f65\n";

fn test(files: &[(&str, &[u8])], arguments: &[&str]) -> (TempDir, Output) {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let mut command = mqgate(&["test"]);
    command
        .args(arguments)
        .current_dir(&folder)
        .env("TMPDIR", folder.path());
    // Scenarios mean the same on every machine.
    command
        .env("MQ_APP_PASSWORD", "secret")
        .env("MQ_DEV", "false");
    let output = command.output().unwrap();
    (folder, output)
}

/// The code blocks of one language in a page of the documentation.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(Path::new(ROOT).join("docs").join(page)).unwrap();
    let start = format!("```{language}\n");
    let blocks = text.split(&start).skip(1);
    blocks
        .map(|rest| rest.split_once("```").unwrap().0.to_owned())
        .collect()
}

#[test]
fn the_specification_holds() {
    let (folder, output) = test(&[], &[&format!("{ROOT}/fixtures/scenarios")]);
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{printed}");
    assert!(
        printed
            .lines()
            .filter(|line| line.starts_with("ok "))
            .count()
            >= 30
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_documented_scenarios_do_what_the_page_says() {
    let [passing, failing] = &blocks("scenarios.md", "scenario")[..] else {
        panic!("the page has other examples now");
    };
    let files = [
        ("cod.scenario", passing.as_bytes()),
        ("wrong.scenario", failing.as_bytes()),
    ];
    let [shown] = &blocks("scenarios.md", "console")[..] else {
        panic!("the page has other examples now");
    };
    let (command, shown) = shown.split_once('\n').unwrap();
    let (_, output) = test(&files, &Vec::from_iter(command.split(' ').skip(3)));
    assert_eq!(String::from_utf8_lossy(&output.stdout), shown);
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn the_exit_status_and_the_junit_report_tell_a_failure_from_a_bad_file() {
    let files: [(_, &[u8]); 4] = [
        ("a.scenario", PASSING.as_bytes()),
        (
            "b<&\">.scenario",
            b"--- steps\nput DEV.QUEUE.1 text=\"]]><x>\x01\"\nget DEV.QUEUE.1 text=y",
        ),
        ("c.scenario", b"--- steps\n\nputt Q"),
        (
            "d.scenario",
            b"--- config\npeers.hub.url = 'mqtt://127.0.0.1:1'\n--- steps\nhub: put t",
        ),
    ];
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let peer = format!("--peer=hub=mqtt://{closed}");
    for (status, line) in [json!(null), json!(3), json!(3), json!(null)]
        .into_iter()
        .enumerate()
    {
        let mut arguments = vec![files[status].0, "--json"];
        arguments.extend((status == 3).then_some(&*peer));
        let (_, output) = test(&files, &arguments);
        let case: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(
            (output.status.code(), &case["line"]),
            (Some(status as i32), &line),
            "{case}"
        );
    }

    let (folder, output) = test(&files[..3], &[".", "--junit", "reports/it.xml"]);
    assert_eq!(output.status.code(), Some(2));
    let xml = std::fs::read_to_string(folder.path().join("reports/it.xml")).unwrap();
    let document = roxmltree::Document::parse(&xml).unwrap();
    let named = |tag| {
        document
            .descendants()
            .find(|node| node.has_tag_name(tag))
            .unwrap()
    };
    let totals =
        ["tests", "failures", "errors"].map(|key| named("testsuite").attribute(key).unwrap());
    assert_eq!(totals, ["3", "1", "1"]);
    assert_eq!(
        named("failure").parent().unwrap().attribute("name"),
        Some("./b<&\">.scenario")
    );
    assert!(
        named("failure")
            .text()
            .unwrap()
            .contains(r#"arrived: text="]]><x>\u0001""#)
    );
    assert!(named("error").text().unwrap().contains("c.scenario:3:1"));

    for arguments in [&["missing.scenario"][..], &["a.scenario", &peer]] {
        assert_eq!(test(&files, arguments).1.status.code(), Some(2));
    }
}

#[test]
fn a_scenario_means_the_same_however_it_is_saved() {
    let crlf = PASSING.replace('\n', "\r\n");
    let utf_16: Vec<_> = format!("\u{feff}{crlf}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let latin: Vec<_> = crlf.chars().map(|letter| letter as u8).collect();
    let marked = format!("\u{feff}{}", PASSING.trim_end());
    let files = [
        ("a.scenario", &*utf_16),
        ("b.scenario", &latin),
        ("c.SCENARIO", marked.as_bytes()),
    ];
    assert!(stdout_of(test(&files, &["."]).1).ends_with("Passed: 3 of 3.\n"));
}

#[test]
fn a_served_scenario_answers_from_its_files() {
    let folder = TempDir::new().unwrap();
    let scenario = "DEFINE QLOCAL(Q)\n--- config\n[[stubs]]\nqueue = 'Q'\n\
        reply = [{ file = 'price.txt', ccsid = 500 }, { binary_file = 'price.txt' }]";
    std::fs::write(folder.path().join("it.scenario"), scenario).unwrap();
    std::fs::write(folder.path().join("price.txt"), "\u{feff}12\r\n").unwrap();
    let script = "$0 put Q ask --reply-to DEV.QUEUE.1 >&2 && $0 get DEV.QUEUE.1 --count 2 --wait 1min --json";
    let mut command = mqgate(&["serve", "--scenario"]);
    command.arg(folder.path().join("it.scenario"));
    command.args(["--", "/bin/sh", "-c", script, env!("CARGO_BIN_EXE_mqgate")]);
    let printed = stdout_of(command.output().unwrap());
    let replies: Vec<Value> = printed
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        [&replies[0]["text"], &replies[1]["bytes"]],
        ["12\n", "77u/MTINCg=="]
    );
}

#[test]
fn a_reset_empties_every_queue_and_restores_the_configured_stubs() {
    let stub = "[[stubs]]\nqueue = 'Q'\ntext = 'ask'\ntimes = 1\nreply = { text = 'configured' }";
    let mut gateway =
        Gateway::with_files("", &format!("queues.LATER.time_to_deliver = '1h'\n{stub}"));
    let added =
        json!({"queue": "Q", "contains": "ask", "reply": {"text": "added", "property": {"n": 7}}});
    assert_eq!(gateway.post("stubs", added), (200, json!({})));
    let ask = |gateway: &Gateway| {
        gateway.run("put Q ask --reply-to REPLIES");
        gateway.texts("get REPLIES --wait 1min").remove(0)
    };
    assert_eq!([ask(&gateway), ask(&gateway)], ["configured", "added"]);

    gateway.run("put LATER hidden");
    gateway.run("put DEV.QUEUE.1 unread --cod --reply-to REPLIES");
    assert_eq!(gateway.run("reset"), "Removed: 2.\n");
    assert_eq!(ask(&gateway), "configured");
    gateway.run("put Q ask --reply-to REPLIES");
    let (_, held) = gateway.post("get", json!({"queue": "Q", "hold": true}));
    assert_eq!(held["message"]["text"], "ask");
    let output = gateway.command("reset").output().unwrap();
    assert!(
        !output.status.success()
            && String::from_utf8_lossy(&output.stderr).ends_with("holds them: 1\n")
    );

    gateway.stop(rustix::process::Signal::KILL);
    gateway.start_again();
    let depths = ["LATER", "DEV.QUEUE.1"].map(|name| gateway.queue(name)["depth"].clone());
    assert_eq!(depths, [0, 0]);
}

#[test]
fn a_bad_stub_or_fault_is_refused_with_its_cause() {
    let gateway = Gateway::start();
    for (call, body, expected) in [
        (
            "faults",
            json!({"call": "put", "on_cal": 3, "reason": 2053}),
            (400, "did you mean on_call?"),
        ),
        (
            "faults",
            json!({"call": "put", "queue": "NONE", "reason": 2053}),
            (404, "NONE"),
        ),
        ("faults", json!({"call": null}), (400, "null")),
        ("stubs", json!({"queue": "NONE"}), (404, "NONE")),
        (
            "stubs",
            json!({"queue": "Q", "reply": {"file": "mqgate.toml"}}),
            (400, "reads no files"),
        ),
        ("clock", json!({"advance_ms": u64::MAX}), (400, "100 years")),
    ] {
        let (status, answer) = gateway.post(call, body);
        assert!(
            status == expected.0 && answer["error"].as_str().unwrap().contains(expected.1),
            "{answer}"
        );
    }
}

#[test]
fn stubs_faults_resets_and_the_clock_are_refused_outside_dev_mode() {
    let mut gateway = Gateway::start();
    gateway.run("put Q kept --expiry 1h");
    gateway.stop(rustix::process::Signal::TERM);
    let file = gateway.directory.path().join("mqgate.toml");
    std::fs::write(gateway.directory.path().join("password"), "secret").unwrap();
    let production =
        "mqsc = ['objects.mqsc']\nusers.root = { password_file = 'password', groups = ['mqm'] }\n";
    for table in [
        "[[faults]]\ncall = 'put'\nreason = 2053",
        "[[stubs]]\nqueue = 'Q'",
    ] {
        std::fs::write(&file, format!("{production}{table}")).unwrap();
        let refusal = error_of(
            gateway
                .command("serve --config mqgate.toml")
                .output()
                .unwrap(),
        );
        assert!(refusal.contains("only with dev = true"), "{refusal}");
    }

    std::fs::write(&file, production).unwrap();
    gateway.start_again();
    let headers = [
        crate::gateway::JSON,
        "Authorization: Basic cm9vdDpzZWNyZXQ=",
    ];
    let post = |call, body: Value| {
        gateway.http(&format!("POST /api/v1/{call}"), &headers, &body.to_string())
    };
    for (call, body) in [
        ("faults", json!({"call": "put", "reason": 2053})),
        ("stubs", json!({"queue": "Q"})),
        ("clock", json!({"advance_ms": 7_200_000})),
        ("reset", json!({})),
    ] {
        let (status, answer) = post(call, body);
        assert!(
            status == 403 && answer.contains("need dev mode"),
            "{answer}"
        );
    }
    assert!(post("get", json!({"queue": "Q"})).1.contains("kept"));
}
