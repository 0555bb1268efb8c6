//! The HTTP listener, as programs and browsers meet it.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::gateway::{Gateway, JSON, await_that};

#[test]
fn probes_answer_under_any_host_name() {
    let gateway = Gateway::start();
    assert_eq!(
        gateway.http("GET /live", &["Host: pod.example"], ""),
        (200, "live\n".into())
    );
    assert_eq!(
        gateway.http("GET /ready", &["Host: pod.example"], ""),
        (200, "ready\n".into())
    );
}

#[test]
fn a_web_page_cannot_use_the_api() {
    let gateway = Gateway::start();
    let put = |headers: &[&str]| {
        gateway
            .http("POST /api/v1/put", headers, r#"{"queue":"Q"}"#)
            .0
    };
    assert_eq!(put(&[JSON, "Origin: https://page.example"]), 403);
    assert_eq!(
        put(&[JSON, "Host: page.example", "Origin: http://page.example"]),
        403
    );
    assert_eq!(put(&["Content-Type: text/plain; application/json"]), 415);
    assert_eq!(put(&[]), 415);
    assert_eq!(
        gateway
            .http("GET /api/v1/status", &["Host: page.example"], "")
            .0,
        403
    );
    assert_eq!(gateway.http("GET /api/v1/get", &[], "").0, 405);
    assert_eq!(gateway.queue("Q")["depth"], 0);
    assert_eq!(put(&["Content-Type: application/json; charset=utf-8"]), 200);
}

#[test]
fn an_error_has_a_status_a_reason_and_words() {
    let gateway = Gateway::with_mqsc("DEFINE QLOCAL(FULL) MAXDEPTH(0)");
    let full = json!({
        "error": "queue \"FULL\" is at its maximum depth of 0 messages",
        "reason": 2053, "reason_name": "Q_FULL",
    });
    assert_eq!(gateway.post("put", json!({ "queue": "FULL" })), (503, full));
    for (call, request, status, reason) in [
        ("put", json!({ "queue": "NONE" }), 404, 2085),
        ("put", json!({ "queue": "Q", "txet": "" }), 400, 2046),
        ("put", json!({ "queue": "Q", "bytes": "*" }), 400, 2110),
        (
            "put",
            json!({ "queue": "Q", "text": "", "bytes": "" }),
            400,
            2110,
        ),
        (
            "put",
            json!({ "queue": "Q", "reports": ["cod"] }),
            400,
            2027,
        ),
        ("put", json!({ "queue": "Q", "expiry_ms": 0 }), 400, 2013),
        ("get", json!({ "queue": "Q", "wait_ms": 60_001 }), 400, 2090),
        ("browse", json!({ "queue": "Q", "cursor": "x" }), 400, 2046),
        ("browse", json!({ "queue": "Q", "count": 1001 }), 400, 2046),
        ("purge", json!({}), 404, 2298),
    ] {
        let (actual, error) = gateway.post(call, request.clone());
        assert_eq!(
            (actual, &error["reason"]),
            (status, &json!(reason)),
            "{request}: {error}"
        );
    }
}

#[test]
fn a_plain_get_consumes_its_message() {
    let gateway = Gateway::with_mqsc("DEFINE QLOCAL('../a%2F')");
    let queue = json!({ "queue": "../a%2F" });
    let (_, put) = gateway.post("put", queue.clone());
    assert_eq!(
        gateway.post("get", queue.clone()).1["message"]["message_id"],
        put["message_id"]
    );
    assert_eq!(
        gateway.post("get", queue),
        (200, json!({ "message": null }))
    );
}

#[test]
fn a_client_that_leaves_during_its_wait_takes_nothing() {
    let gateway = Gateway::start();
    let waiting = gateway.send(
        "POST /api/v1/get",
        &[JSON],
        r#"{"queue":"Q","wait_ms":60000}"#,
    );
    await_that(|| gateway.queue("Q")["input_handles"] == 1);
    drop(waiting);
    gateway.run("put Q kept");
    assert_eq!(gateway.texts("get Q"), ["kept"]);
}

#[test]
fn a_held_message_is_hidden_and_leaves_only_when_it_is_consumed() {
    let mut gateway = Gateway::start();
    let hold = |gateway: &Gateway| {
        gateway.post("get", json!({ "queue": "Q", "hold": true })).1["hold_id"].clone()
    };
    let settle = |gateway: &Gateway, id: &Value, outcome| {
        gateway
            .post("settle", json!({ "hold_id": id, "outcome": outcome }))
            .0
    };
    gateway.run("put Q held --cod --reply-to REPLIES");

    let released = hold(&gateway);
    assert_eq!(hold(&gateway), Value::Null);
    assert_eq!(settle(&gateway, &released, "released"), 200);
    let interrupted = hold(&gateway);
    assert!(gateway.stop(Signal::TERM).success());
    gateway.start_again();

    let consumed = hold(&gateway);
    assert_eq!(settle(&gateway, &interrupted, "consumed"), 409);
    assert_eq!(gateway.queue("REPLIES")["depth"], 0);
    assert_eq!(settle(&gateway, &consumed, "consumed"), 200);
    assert_eq!(settle(&gateway, &consumed, "consumed"), 409);
    assert_eq!(
        [
            &gateway.queue("Q")["depth"],
            &gateway.queue("REPLIES")["depth"]
        ],
        [0, 1]
    );
}

#[test]
fn waiting_gets_cannot_crowd_out_a_put() {
    let gateway = Gateway::start();
    let request = r#"{"queue":"Q","wait_ms":60000}"#;
    let _waiting =
        Vec::from_iter((0..128).map(|_| gateway.send("POST /api/v1/get", &[JSON], request)));
    await_that(|| gateway.queue("Q")["input_handles"] == 128);
    assert_eq!(gateway.http("POST /api/v1/get", &[JSON], request).0, 503);
    gateway.run("put Q awaited");
    await_that(|| gateway.queue("Q")["depth"] == 0);
}

#[test]
fn a_browse_goes_on_from_its_cursor() {
    let gateway = Gateway::start();
    for (text, priority) in [("c", 0), ("a", 9), ("b", 9)] {
        gateway.post(
            "put",
            json!({ "queue": "Q", "text": text, "priority": priority }),
        );
    }
    let mut cursor = Value::Null;
    for text in [json!("a"), json!("b"), json!("c"), Value::Null] {
        let (_, page) = gateway.post(
            "browse",
            json!({ "queue": "Q", "count": 1, "cursor": cursor }),
        );
        assert_eq!(page["messages"][0]["text"], text);
        cursor = page["cursor"].clone();
    }
    assert_eq!(cursor, Value::Null);
}
