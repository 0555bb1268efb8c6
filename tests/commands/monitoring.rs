//! Metrics as Prometheus's own parser reads them, the log's formats, and trace context over HTTP.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::gateway::{Gateway, JSON, await_that, error_of, mqgate, stdout_of};
use crate::logins::HASH;
use crate::mqtt_peer::Peer;

const PARSER: &str = "
import json, sys
from prometheus_client.parser import text_string_to_metric_families as parse
print(json.dumps([[sample.name, sample.labels, sample.value, family.type]
    for family in parse(sys.stdin.read()) for sample in family.samples]))";
const PARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

/// By name and labels, as in `queue_depth queue=Q`. The labels are in alphabetical order.
fn scrape(gateway: &Gateway, headers: &[&str]) -> BTreeMap<String, f64> {
    let (status, text) = gateway.http("GET /metrics", headers, "");
    assert_eq!(status, 200, "{text}");
    let mut python = Command::new(std::env::var("PYTHON").unwrap_or("/usr/bin/python3".into()));
    python
        .args(["-X", "utf8", "-c", PARSER])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut parser = python.spawn().unwrap();
    parser
        .stdin
        .take()
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
    let samples: Vec<(String, BTreeMap<String, String>, f64, String)> =
        serde_json::from_str(&stdout_of(parser.wait_with_output().unwrap())).unwrap();
    let mut all = BTreeMap::new();
    for (name, labels, value, kind) in samples {
        assert!(
            ["gauge", "counter", "histogram"].contains(&&*kind),
            "{name}"
        );
        let mut key = name.strip_prefix("mqgate_").unwrap().to_owned();
        key.extend(labels.iter().map(|(name, text)| format!(" {name}={text}")));
        assert_eq!(
            all.insert(key, value),
            None,
            "{name} {labels:?} comes twice"
        );
    }
    all
}

fn assert_has(metrics: &BTreeMap<String, f64>, expected: &[(&str, u32)]) {
    for (key, value) in expected {
        assert_eq!(
            metrics.get(*key),
            Some(&f64::from(*value)),
            "{key} in {metrics:#?}"
        );
    }
}

#[test]
fn metrics_follow_queues_units_dead_letters_and_syncs() {
    let gateway = Gateway::with_files(
        "DEFINE QLOCAL('a/b%') MAXDEPTH(9)",
        "queues.WORK.unit_of_work = true",
    );
    let before = scrape(&gateway, &[]);
    gateway.run("put Q first");
    gateway.run("put Q second --coa --reply-to NOWHERE");
    let part = json!([
        { "name": "JMS_BEA_UnitOfWork", "value": "w" },
        { "name": "JMS_BEA_UnitOfWorkSequenceNumber", "value": "2", "type": "int" },
    ]);
    assert_eq!(
        gateway
            .post("put", json!({ "queue": "WORK", "properties": part }))
            .0,
        200
    );
    gateway.run("get Q");
    gateway.post("clock", json!({ "advance_ms": 3_600_000 }));
    let after = scrape(&gateway, &[]);
    assert_has(
        &after,
        &[
            ("ready", 1),
            ("queue_depth queue=Q", 1),
            ("queue_arrived_total queue=Q", 2),
            ("queue_removed_total queue=Q", 1),
            ("queue_max_depth queue=a/b%", 9),
            ("queue_oldest_age_seconds queue=a/b%", 0),
            ("dead_letters", 1),
            ("blocked_units queue=WORK state=incomplete", 1),
        ],
    );
    let status = gateway.queue("Q")["oldest_age_seconds"].as_f64().unwrap();
    for age in [after["queue_oldest_age_seconds queue=Q"], status] {
        assert!((3600.0..7200.0).contains(&age), "{age}");
    }
    assert!(gateway.queue("a/b%")["oldest_age_seconds"].is_null());
    let gain = |name: &str| after[name] - before[name];
    assert!(gain("sync_duration_seconds_count") >= 4.0 && gain("sync_duration_seconds_sum") > 0.0);
    assert_eq!(
        after["sync_duration_seconds_bucket le=+Inf"],
        after["sync_duration_seconds_count"]
    );
}

#[test]
fn routes_show_their_state_and_lag() {
    let (peer, gateway) = Peer::start();
    gateway.run("put Q waiting");
    gateway.post("clock", json!({ "advance_ms": 60_000 }));
    let mut link = peer.inbound().granted();
    link.deliver("in", None, &[]);
    await_that(|| {
        scrape(&gateway, &[])["route_forwarded_total direction=inbound peer=hub queue=IN"] == 1.0
    });
    let metrics = scrape(&gateway, &[]);
    assert_has(
        &metrics,
        &[
            (
                "route_state direction=inbound peer=hub queue=IN state=running",
                1,
            ),
            (
                "route_state direction=outbound peer=hub queue=Q state=running",
                0,
            ),
            (
                "route_state direction=outbound peer=hub queue=Q state=connecting",
                1,
            ),
            ("route_lag_messages direction=outbound peer=hub queue=Q", 1),
        ],
    );
    assert!(metrics["route_lag_seconds direction=outbound peer=hub queue=Q"] >= 60.0);
}

#[test]
fn routes_with_the_same_labels_are_one_series_and_the_manual_lists_every_metric() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let route = |topic| {
        format!("{{ from = {{ peer = 'hub', topic = '{topic}' }}, to = {{ queue = 'Q' }} }}")
    };
    let (address, a, b) = (silent.local_addr().unwrap(), route("a"), route("b"));
    let gateway = Gateway::with_files(
        "DEFINE CHANNEL(FROM.PARIS) CHLTYPE(RCVR)",
        &format!("peers.hub.url = 'mqtt://{address}'\nroutes = [{a}, {b}]"),
    );
    assert_has(
        &scrape(&gateway, &[]),
        &[
            (
                "route_state direction=inbound peer=hub queue=Q state=connecting",
                2,
            ),
            ("channel_running channel=FROM.PARIS", 0),
        ],
    );
    let manual = std::fs::read_to_string("docs/monitoring.md").unwrap();
    let (_, text) = gateway.http("GET /metrics", &[], "");
    for line in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")) {
        let name = line.split(' ').next().unwrap();
        assert!(manual.contains(&format!("| `{name}` |")), "{name}");
    }
}

#[test]
fn a_scrape_needs_a_login_and_shows_what_its_user_may_see() {
    let gateway = Gateway::with_files(
        "SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('app') AUTHADD(CONNECT)
         SET AUTHREC OBJTYPE(QUEUE) PROFILE(Q) PRINCIPAL('app') AUTHADD(INQ)",
        &format!(
            "users.app.password_hash = '{HASH}'\nusers.v = {{ password_hash = '{HASH}', role = 'viewer' }}"
        ),
    );
    assert_eq!(gateway.http("GET /metrics", &[], "").0, 401);
    for (user, sees_all) in [("v", true), ("app", false)] {
        let login = BASE64_STANDARD.encode(format!("{user}:correct horse"));
        let metrics = scrape(&gateway, &[&format!("Authorization: Basic {login}")]);
        assert_has(&metrics, &[("queue_depth queue=Q", 0)]);
        for key in [
            "queue_depth queue=REPLIES",
            "dead_letters",
            "sync_wait_seconds",
        ] {
            assert_eq!(metrics.contains_key(key), sees_all, "{user}: {key}");
        }
    }
}

fn levels_and_messages(log: &str) -> Vec<(String, String)> {
    let read = |line| {
        let line: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("{log}"));
        let text = |name| line[name].as_str().unwrap().to_owned();
        (text("level"), text("message"))
    };
    log.lines().map(read).collect()
}

#[test]
fn a_json_log_has_only_objects_even_for_warnings_and_mistakes_in_the_files() {
    let folder = tempfile::tempdir().unwrap();
    let serve = |toml: &str, flags: &[&str], variable: (&str, &str)| {
        std::fs::write(folder.path().join("a.toml"), toml).unwrap();
        let mut command = mqgate(&["serve", "--config=a.toml", "--listen-http=127.0.0.1:0"]);
        command.args(flags).args(["--", "/bin/sh", "-c", ":"]);
        command
            .envs([variable])
            .current_dir(&folder)
            .output()
            .unwrap()
    };
    std::fs::write(folder.path().join("a.mqsc"), "DEFINE PROCESS(P)").unwrap();
    let served = serve(
        "mqsc = ['a.mqsc']",
        &["--log-format=json"],
        ("MQGATE_LOG_FORMAT", "text"),
    );
    let lines = levels_and_messages(str::from_utf8(&served.stderr).unwrap());
    assert!(
        lines[0].0 == "WARN" && lines[0].1.contains("PROCESS"),
        "{lines:?}"
    );
    assert!(
        lines.contains(&("INFO".into(), "ready".into())),
        "{lines:?}"
    );

    let wrong = "peers.a.url = 'ampq://app:s3cret@127.0.0.1'";
    let log = error_of(serve(wrong, &[], ("MQGATE_LOG_FORMAT", "json")));
    assert_eq!(levels_and_messages(&log)[0].0, "ERROR");
    assert!(log.contains("a.toml") && !log.contains("s3cret"), "{log}");

    let served = serve(
        "",
        &["--log-format=text"],
        ("MQ_LOGGING_CONSOLE_FORMAT", "json"),
    );
    let log = String::from_utf8(served.stderr).unwrap();
    assert!(
        log.contains(" INFO ready") && !log.contains('\u{1b}'),
        "{log}"
    );
}

/// Puts with the headers and properties, gets, and gives the answer's trace headers.
fn trace_after(gateway: &Gateway, headers: &[&str], properties: Value) -> Vec<String> {
    let put = json!({ "queue": "Q", "properties": properties }).to_string();
    assert_eq!(
        gateway
            .http("POST /api/v1/put", &[headers, &[JSON]].concat(), &put)
            .0,
        200
    );
    let mut answer = String::new();
    let mut stream = gateway.send("POST /api/v1/get", &[JSON], r#"{"queue": "Q"}"#);
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.contains("message_id"), "{answer}");
    let traces = answer.lines().filter(|line| line.starts_with("trace"));
    traces.map(str::to_owned).collect()
}

#[test]
fn only_a_well_formed_context_crosses_http_and_a_messages_own_comes_first() {
    let gateway = Gateway::start();
    let after = |headers: &[&str]| trace_after(&gateway, headers, json!([]));
    let parent = &*format!("traceparent: {PARENT}");
    let pieces = [
        &*format!("TraceParent: {PARENT}"),
        "tracestate: a=1",
        "tracestate: b=2",
    ];
    assert_eq!(after(&pieces), [parent, "tracestate: a=1,b=2"]);
    let later = &*format!("traceparent: 01{}-more", &PARENT[2..]);
    assert_eq!(after(&[later]), [later]);
    for malformed in [
        parent.to_uppercase(),
        format!("{parent}-more"),
        format!("{parent}\r\n{parent}"),
        parent.replace(" 00-", " ff-"),
        parent.replace("00f067aa0ba902b7", "0000000000000000"),
        "traceparent: é".to_owned(),
    ] {
        assert_eq!(
            after(&[&malformed, "tracestate: a=1"]),
            [""; 0],
            "{malformed}"
        );
    }
    let own = PARENT.replace("-01", "-00");
    for state in ["a=1\r\nx: y".to_owned(), "a".repeat(100_000)] {
        let properties = json!([{ "name": "traceparent", "value": own }, { "name": "tracestate", "value": state }]);
        assert_eq!(
            trace_after(&gateway, &pieces, properties),
            [format!("traceparent: {own}")]
        );
    }
}
