//! `trace` and `dlq`.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::gateway::Gateway;

/// Such as `put, arrived, COA made`.
fn story(gateway: &Gateway, id: &str) -> String {
    let name = |event: &Value| {
        let words = ["report", "event"].map(|field| event[field].as_str());
        Vec::from_iter(words.into_iter().flatten()).join(" ")
    };
    Vec::from_iter(gateway.json(&format!("trace {id}")).iter().map(name)).join(", ")
}

fn put(gateway: &Gateway, arguments: &str) -> String {
    gateway.run(&format!("put {arguments}")).trim().to_owned()
}

fn restart_with(gateway: &mut Gateway, definitions: &str) {
    gateway.stop(Signal::TERM);
    let script = format!("DEFINE QLOCAL(Q)\n{definitions}");
    std::fs::write(gateway.directory.path().join("objects.mqsc"), script).unwrap();
    gateway.start_again();
}

#[test]
fn a_trace_takes_any_form_of_id_and_survives_a_kill() {
    let mut gateway = Gateway::start();
    let id = put(
        &gateway,
        "Q a --coa --cod --reply-to REPLIES --correlation-id order-17",
    );
    let unconfirmed = gateway.json("trace --unconfirmed");
    assert_eq!(
        (
            unconfirmed.len(),
            &unconfirmed[0]["message_id"],
            &unconfirmed[0]["missing"]
        ),
        (1, &json!(id), &json!(["COD"]))
    );
    assert!(
        gateway
            .run(&format!("trace {id}"))
            .contains("waits on Q for a consumer")
    );
    gateway.run("get Q");
    gateway.stop(Signal::KILL);
    gateway.start_again();
    let bare = id[3..].to_uppercase();
    for form in [&id, &bare, "order-17", "ID:6f726465722d3137"] {
        assert_eq!(
            story(&gateway, form),
            "put, arrived, COA made, COA arrived, consumed, COD made, COD arrived, COA waiting, COD waiting"
        );
    }
    assert_eq!(gateway.run("trace --unconfirmed"), "");
    assert!(
        gateway
            .refusal("trace order-18")
            .contains("the history has nothing on \"order-18\"")
    );
}

#[test]
fn a_clean_stop_keeps_the_history_of_what_never_reached_the_disk() {
    let mut gateway = Gateway::with_files("", "[queues.Q]\ntrace = true");
    let id = put(&gateway, "Q a --non-persistent");
    gateway.run("get Q");
    assert!(gateway.stop(Signal::TERM).success());
    gateway.start_again();
    assert_eq!(story(&gateway, &id), "put, arrived, consumed");
    let untraced = put(&gateway, "REPLIES a");
    assert!(
        gateway
            .refusal(&format!("trace {untraced}"))
            .contains("trace = true")
    );
}

#[test]
fn a_size_of_zero_turns_the_history_off() {
    let gateway = Gateway::with_files("", "history_size = 0\nhistory_age = '1h'");
    let id = put(&gateway, "Q a --cod --reply-to REPLIES");
    assert!(
        gateway
            .refusal(&format!("trace {id}"))
            .contains("has nothing")
    );
}

#[test]
fn a_replay_moves_all_that_it_selects_or_nothing() {
    let mut gateway = Gateway::with_mqsc("DEFINE QLOCAL(OFF) PUT(DISABLED)");
    let ids = ["GONE", "GONE", "OFF", "LATER"]
        .map(|replies| put(&gateway, &format!("Q a --coa --reply-to {replies}")));
    put(&gateway, "DEV.DEAD.LETTER.QUEUE headless");
    let letters = gateway.json("dlq list");
    let reasons = Value::from_iter(
        letters
            .iter()
            .map(|one| one["dead_letter"]["reason"].clone()),
    );
    assert_eq!(reasons, json!([2085, 2085, 2051, 2085, null]));
    let listing = gateway.run("dlq list");
    for words in [
        &format!("COA for {}", ids[2]),
        "2051 PUT_INHIBITED",
        "OFF at QM1",
        "Set PUT(ENABLED), then replay.",
        "no dead-letter header",
    ] {
        assert!(listing.contains(words), "{listing}");
    }

    restart_with(&mut gateway, "DEFINE QLOCAL(GONE)\nDEFINE QLOCAL(OFF)");
    let before = gateway.json("browse DEV.DEAD.LETTER.QUEUE");
    let error = gateway.refusal("dlq replay --reason 2085");
    assert!(
        error.contains("nothing is replayed") && error.contains("\"LATER\" is not defined"),
        "{error}"
    );
    assert_eq!(gateway.json("browse DEV.DEAD.LETTER.QUEUE"), before);
    assert_eq!(gateway.queue("GONE")["depth"], 0);
    assert_eq!(gateway.json("trace --unconfirmed").len(), 4);

    assert_eq!(
        gateway.run(&format!("dlq replay --id {}", ids[1])),
        "Replayed: 1.\n"
    );
    assert_eq!(gateway.run("dlq replay --queue GONE"), "Replayed: 1.\n");
    assert_eq!(gateway.run("dlq replay --reason 2051"), "Replayed: 1.\n");
    assert!(
        gateway
            .refusal("dlq replay --reason 2051")
            .contains("no dead letter matches")
    );
    let home = Value::from_iter(
        gateway
            .json("browse GONE")
            .iter()
            .map(|one| one["correlation_id"].clone()),
    );
    assert_eq!(home, json!([ids[1], ids[0]]));
    assert_eq!(
        story(&gateway, &ids[0]),
        "put, arrived, COA made, COA dead-lettered, COA replayed, COA arrived, waiting, COA waiting"
    );

    restart_with(&mut gateway, "DEFINE QLOCAL(LATER)");
    assert_eq!(
        gateway.json("dlq replay --all"),
        [json!({"replayed": 1, "without_header": 1})]
    );
    assert_eq!(gateway.run("trace --unconfirmed"), "");
}

#[test]
fn a_replay_needs_a_selection() {
    let gateway = Gateway::start();
    assert!(gateway.refusal("dlq replay").contains("--all"));
    assert_eq!(gateway.post("dlq/replay", json!({})).0, 400);
    assert_eq!(
        gateway
            .post("dlq/replay", json!({"all": true, "reason": 2053}))
            .0,
        400
    );
}
