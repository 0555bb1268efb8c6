//! IBM's REST calls, in the forms that its documentation gives.

use std::io::Read;

use serde_json::{Value, json};

use crate::gateway::{Gateway, JSON, await_that};

const TOKEN: &str = "ibm-mq-rest-csrf-token: ";
const TEXT: &str = "Content-Type: text/plain;charset=utf-8";
const MQSC: &str = "POST /ibmmq/rest/v2/admin/action/qmgr/QM1/mqsc";

fn message(method: &str, version: &str, query: &str) -> String {
    format!("{method} /ibmmq/rest/{version}/messaging/qmgr/QM1/queue/Q/message{query}")
}

fn command(gateway: &Gateway, request: Value) -> Value {
    let (status, answer) = gateway.http(MQSC, &[TOKEN, JSON], &request.to_string());
    assert_eq!(status, 200, "{answer}");
    serde_json::from_str(&answer).unwrap()
}

fn whole(mut stream: impl Read) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn a_command_runs_as_text_or_as_json() {
    let gateway = Gateway::start();
    let text = |text: &str| {
        command(
            &gateway,
            json!({ "type": "runCommand", "parameters": { "command": text } }),
        )
    };
    assert_eq!(
        text("DEFINE QLOCAL('a/b') MAXDEPTH(5)")["overallCompletionCode"],
        0
    );
    assert_eq!(
        text("DISPLAY QLOCAL('a/b') MAXDEPTH"),
        json!({
            "commandResponse": [{ "completionCode": 0, "reasonCode": 0, "text": ["QUEUE(a/b) TYPE(QLOCAL) MAXDEPTH(5)"] }],
            "overallCompletionCode": 0, "overallReasonCode": 0,
        })
    );
    let failed = text("CLEAR QLOCAL(NONE)");
    assert_eq!(
        [
            &failed["overallReasonCode"],
            &failed["commandResponse"][0]["reasonCode"]
        ],
        [3008, 2085]
    );
    assert_eq!(
        text("DELETE QLOCAL(Q); DELETE QLOCAL(REPLIES)")["overallCompletionCode"],
        2
    );

    let description = "a') PUT(DISABLED)\n";
    let parameters = json!({ "replace": "yes", "share": "no", "defpsist": "yes", "maxdepth": 9, "descr": description });
    let define = json!({ "type": "runCommandJSON", "command": "define", "qualifier": "qlocal", "name": "a/b", "parameters": parameters });
    assert_eq!(command(&gateway, define)["overallCompletionCode"], 0);
    let put = "POST /ibmmq/rest/v2/messaging/qmgr/QM1/queue/a%2Fb/message";
    assert_eq!(gateway.http(put, &[TOKEN, TEXT], "").0, 201);
    let display = json!({
        "type": "runCommandJSON", "command": "display", "qualifier": "queue", "name": "*",
        "parameters": { "where": "curdepth GT 0" }, "responseParameters": ["share", "put", "descr", "maxdepth"],
    });
    assert_eq!(
        command(&gateway, display)["commandResponse"],
        json!([{ "completionCode": 0, "reasonCode": 0, "parameters": {
            "queue": "a/b", "type": "QLOCAL", "curdepth": 1, "share": "NO", "put": "ENABLED", "descr": description, "maxdepth": 9,
        }}])
    );
}

#[test]
fn a_message_comes_back_with_its_headers() {
    let gateway = Gateway::start();
    let headers = [
        "ibm-mq-md-correlationid: order 17",
        "ibm-mq-md-persistence: persistent",
        "ibm-mq-md-priority: 7",
        "ibm-mq-md-replyto: REPLIES@QM1",
        "ibm-mq-md-expiry: unlimited",
        "ibm-mq-usr: n;-7;integer",
        r#"ibm-mq-usr: note;"a;\"b\",c";string"#,
    ];
    gateway.run("put Q other");
    let put = whole(gateway.send(
        &message("POST", "v3", ""),
        &[&[TOKEN, TEXT], &headers[..]].concat(),
        "grüß",
    ));
    assert!(put.starts_with("HTTP/1.1 201"), "{put}");
    let id = put
        .lines()
        .find(|line| line.starts_with("ibm-mq-md-messageid: ID:"))
        .unwrap();
    assert_eq!(
        gateway.json("browse Q")[0]["properties"][1]["value"],
        r#"a;"b",c"#
    );

    let hex = id.rsplit(':').next().unwrap();
    assert_eq!(
        gateway.http(&message("GET", "v2", &format!("?messageId={hex}")), &[], ""),
        (200, "grüß".into())
    );
    let take = message("DELETE", "v3", "?correlationId=order%2017");
    let got = whole(gateway.send(&take, &[TOKEN], ""));
    assert!(
        headers
            .iter()
            .chain([&id, &"grüß"])
            .all(|wanted| got.lines().any(|line| line == *wanted)),
        "{got}"
    );
    assert_eq!(gateway.http(&take, &[TOKEN], ""), (204, String::new()));
    assert_eq!(gateway.texts("browse Q"), ["other"]);
}

#[test]
fn a_get_waits_and_leaves_what_is_not_text() {
    let gateway = Gateway::start();
    let waiting = gateway.send(&message("DELETE", "v1", "?wait=60000"), &[TOKEN], "");
    await_that(|| gateway.queue("Q")["input_handles"] == 1);
    gateway.http(&message("POST", "v1", ""), &[TOKEN, TEXT], "awaited");
    let got = whole(waiting);
    assert!(
        got.contains("persistence: nonPersistent") && got.ends_with("awaited"),
        "{got}"
    );
    gateway.run("put Q binary --bytes");
    assert_eq!(
        gateway.http(&message("DELETE", "v2", ""), &[TOKEN], "").0,
        500
    );
    assert_eq!(gateway.json("browse Q")[0]["backout_count"], 0);
}

#[test]
fn a_bad_request_is_refused_in_ibms_form() {
    let gateway = Gateway::start();
    let put = message("POST", "v3", "");
    for (route, headers, status, reason) in [
        (put.clone(), vec![TEXT], 403, 2035),
        (MQSC.to_owned(), vec![JSON], 403, 2035),
        (message("DELETE", "v2", ""), vec![], 403, 2035),
        (
            put.clone(),
            vec![TOKEN, TEXT, "Origin: https://page.example"],
            403,
            2035,
        ),
        (put.replace("QM1", "QM2"), vec![TOKEN, TEXT], 404, 2058),
        (put.replace("/Q/", "/NONE/"), vec![TOKEN, TEXT], 404, 2085),
        (message("POST", "v9", ""), vec![TOKEN, TEXT], 404, 2298),
        (
            put.clone(),
            vec![TOKEN, "Content-Type: image/png"],
            415,
            2110,
        ),
        (
            put.clone(),
            vec![TOKEN, TEXT, "ibm-mq-md-expiry: 0"],
            400,
            2013,
        ),
        (
            put.clone(),
            vec![TOKEN, TEXT, "ibm-mq-md-priority: 10"],
            400,
            2050,
        ),
        (
            put.clone(),
            vec![TOKEN, TEXT, "ibm-mq-usr: n;x;long"],
            400,
            2046,
        ),
        (
            message("DELETE", "v2", "?messageId=12"),
            vec![TOKEN],
            400,
            2026,
        ),
        (message("DELETE", "v2", "?wiat=1"), vec![TOKEN], 400, 2046),
        (MQSC.to_owned(), vec![TOKEN, JSON], 400, 2046),
    ] {
        let (actual, error) = gateway.http(&route, &headers, "");
        let error: Value = serde_json::from_str(&error).unwrap();
        assert_eq!(
            (actual, &error["error"][0]["reasonCode"]),
            (status, &json!(reason)),
            "{route} {headers:?}"
        );
    }
    assert_eq!(gateway.queue("Q")["depth"], 0);
}
