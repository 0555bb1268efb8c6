//! `mqgate map`, which needs no gateway.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

const ROUTES: &str = r#"
queues = { ORDERS = {}, PRICES = {}, LEDGER = {} }
peers = { rabbit.url = "amqp://127.0.0.1", hub.url = "mqtt://127.0.0.1" }
routes = [
  { from.queue = "ORDERS", to = { peer = "rabbit", routing_key = "orders.{region}" } },
  { from.queue = "PRICES", to = { peer = "hub", topic = "prices" }, selector = "n > 0" },
  { from = { peer = "rabbit", queue = "ledger" }, to.queue = "LEDGER", body = "mqstr", ccsid = 37 },
]"#;

fn map(arguments: &[&str], message: impl AsRef<[u8]>) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mqgate.toml"), ROUTES).unwrap();
    fs::write(folder.path().join("message.json"), message).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_mqgate"))
        .current_dir(&folder)
        .env_clear()
        .args(["map", "--config=mqgate.toml"])
        .args(arguments)
        .arg("message.json")
        .output()
        .unwrap();
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
        Some(1) => Err(String::from_utf8(output.stderr).unwrap()),
        other => panic!("exit status {other:?}"),
    }
}

fn order() -> String {
    let property = |name, kind, value| json!({ "name": name, "type": kind, "value": value });
    let properties = [
        property("region", "string", "EU"),
        property("n", "int", "7"),
        property("CC", "string", "me"),
    ];
    json!({ "text": "hi", "jms_type": "order", "reply_to": "R", "properties": properties })
        .to_string()
}

/// Each as `fate name-before name-after`.
fn fates(route: &str) -> Vec<String> {
    let printed = map(&[route, "--json"], order()).unwrap();
    let fate = |line| {
        let change: Value = serde_json::from_str(line).unwrap();
        let words = [
            &change["fate"],
            &change["from"]["name"],
            &change["to"]["name"],
        ];
        words.map(|word| word.as_str().unwrap_or("-")).join(" ")
    };
    printed.lines().map(fate).collect()
}

#[test]
fn each_field_is_shown_with_its_fate_on_each_protocol() {
    for (route, own) in [
        (
            "ORDERS",
            [
                "kept n n",
                "renamed JMSType type",
                "converted JMSReplyTo reply_to",
            ],
        ),
        (
            "prices",
            [
                "converted n n",
                "renamed JMSType mq_jms_type",
                "added - mq_types",
            ],
        ),
    ] {
        let fates = fates(route);
        let common = [
            "kept body body",
            "renamed CC mq_app_CC",
            "added - mq_delivery_id",
        ];
        for fate in own.into_iter().chain(common) {
            assert!(fates.iter().any(|it| it == fate), "{fate} in {fates:#?}");
        }
    }
}

#[test]
fn the_manuals_example_is_what_a_route_from_a_peer_shows() {
    let manual = include_str!("../../docs/mapping.md");
    let example = manual
        .split("$ echo '")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let (message, rest) = example.split_once('\'').unwrap();
    let timeless = |text: &str| {
        let lines = text.lines().filter(|line| !line.contains("JMSTimestamp"));
        lines.map(str::to_owned).collect::<Vec<_>>()
    };
    let utf16: Vec<_> = (format!("\u{feff}{message}\r\n").encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect();
    for saved in [message.as_bytes(), &utf16] {
        let printed = map(&["LEDGER"], saved).unwrap();
        assert_eq!(
            timeless(&printed),
            timeless(rest.split_once('\n').unwrap().1)
        );
    }
}

#[test]
fn a_message_that_would_not_cross_and_a_wrong_argument_are_explained() {
    for (route, message, words) in [
        ("ORDERS", r#"{"text": ""}"#, "2425"),
        ("PRICES", r#"{"text": ""}"#, "2363"),
        ("LEDGER", r#"{"text": "5 €"}"#, "has no character '€'"),
        ("LEDGER", r#"{"txet": ""}"#, "txet"),
        ("LEDGER", "plain text", "not a JSON object"),
        ("ORDERS", "{}", "no text"),
        ("NONE", "{}", "3: LEDGER <- rabbit ledger"),
    ] {
        let error = map(&[route], message).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}
