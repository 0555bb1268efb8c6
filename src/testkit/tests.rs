use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use bytes::BytesMut;
use mqgate_codecs::mq::Reason;
use mqgate_codecs::openwire::reply;
use serde_json::{Value, json};

use super::{Gateway, Scenario, Verdict};
use crate::config::ScenarioFile;
use crate::config::fields::{self, Field};
use crate::message::Timestamp;

fn scenario(text: &str) -> Result<Scenario, String> {
    let file = ScenarioFile::from_text("it", text).and_then(Scenario::check);
    file.map_err(|mistakes| mistakes.to_string())
}

fn post(gateway: &Gateway, call: &str, body: Value) -> Value {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let url = format!("http://{}/api/v1/{call}", gateway.http_address());
    let mut answer = agent.post(url).send_json(body).unwrap();
    answer.body_mut().read_json().unwrap()
}

fn has_message(gateway: &Gateway) -> bool {
    post(gateway, "browse", json!({"queue": "Q"}))["messages"] != json!([])
}

#[tokio::test]
async fn gateways_in_one_process_have_their_own_clocks_and_queues() {
    let [one, other] = [(); 2].map(|()| Gateway::start("DEFINE QLOCAL(Q)").unwrap());
    for gateway in [&one, &other] {
        post(
            gateway,
            "put",
            json!({"queue": "Q", "expiry_ms": 3_600_000}),
        );
    }
    one.advance_clock(Duration::from_secs(3600)).unwrap();
    assert_eq!([&one, &other].map(has_message), [false, true]);

    // A new message's life is counted from the moved clock.
    post(&one, "put", json!({"queue": "Q", "expiry_ms": 600_000}));
    other.reset().unwrap();
    assert_eq!([&one, &other].map(has_message), [true, false]);
    assert!(one.advance_clock(Duration::MAX).is_err());
}

#[test]
fn the_openwire_address_leads_to_that_listener() {
    let gateway = Gateway::start("").unwrap();
    let mut offer = BytesMut::new();
    reply::wire_format(&mut offer, Duration::ZERO, false);
    let mut client = TcpStream::connect(gateway.openwire_address()).unwrap();
    client.write_all(&offer).unwrap();
    let mut greeting = [0; 13];
    client.read_exact(&mut greeting).unwrap();
    assert!(greeting.ends_with(b"ActiveMQ"));
}

#[test]
fn a_gateway_with_bad_definitions_says_where() {
    let error = Gateway::start("DEFINE QLOCAL(A)\nDEFINE QLOCAL(B) MAXDEPHT(1)")
        .err()
        .unwrap();
    assert!(format!("{error:?}").contains("definitions:2:18"), "{error}");
}

#[test]
fn every_kind_of_step_can_fail() {
    for (steps, expected) in [
        (
            "put Q text=a\nget Q text=b",
            "expected text=b, and found text=a",
        ),
        (
            "put Q text=a\nget Q text!=a",
            "expected anything but text=a",
        ),
        (
            "put Q property.n=1\nget Q property.n:int=1",
            "and found property.n=1",
        ),
        (
            "put Q property.n:int=1\nget Q property.n!=1",
            "and found property.n:int=1",
        ),
        ("put Q hex=61\nget Q text!=a", "and found hex=61"),
        ("get NONE reason=2085 text!=a", "no message came"),
        ("put Q\nget Q property.n=1", "and found no such field"),
        ("put Q\nget Q jms_type->kind", "no such field"),
        (
            "put Q expiry=1h\nget Q expiry=1min",
            "expected expiry=1m, and found expiry=",
        ),
        (
            "put Q message_id->id\nget Q correlation_id=$id",
            "and found correlation_id=\"\"",
        ),
        (
            "put Q\nget Q none",
            "expected no message (2033), and got a message",
        ),
        ("get Q wait=1ms", "expected a message, and got no message"),
        (
            "put Q reason=2053",
            "expected reason 2053 Q_FULL, and got success",
        ),
        ("put NONE", "got reason 2085 UNKNOWN_OBJECT_NAME"),
        ("connect channel=NONE", "got reason 2540"),
        ("put Q\ndepth Q 2", "expected a depth of 2, and found 1"),
        ("put Q persistent=false crash", "without waiting for a sync"),
    ] {
        let verdict = scenario(&format!("DEFINE QLOCAL(Q)\n--- steps\n{steps}"))
            .unwrap()
            .run();
        let Verdict::Failed(unmet, _) = verdict else {
            panic!("{steps}: {verdict:?}");
        };
        assert!(unmet.message.contains(expected), "{steps}: {unmet}");
        assert_eq!(unmet.excerpt.unwrap().line, 2 + steps.lines().count());
    }
}

#[test]
fn a_mistake_in_a_file_is_named_at_its_line() {
    let peer = "[peers.hub]\nurl = 'mqtt://127.0.0.1:1'\n--- steps";
    for (text, expected) in [
        ("--- stpes", "is not --- mqsc"),
        ("dev = false", "always runs in dev mode"),
        (
            "[[faults]]\ncut = 'after'\ncall = 'putt'",
            "not one of connect, open, put",
        ),
        (
            "faults = [{ call = 'put', cut = 'after', reason = 2053 }]",
            "one of reason, delay and cut",
        ),
        ("[[stubs]]\nqueue = 'NONE'", "is not defined"),
        (
            "[[stubs]]\nqueue = 'Q'\nreply = { text = '€', ccsid = 37 }",
            "no character '€'",
        ),
        (
            "[[stubs]]\nqueue = 'Q'\nreply = { file = 'no-such-file' }",
            "cannot read",
        ),
        ("--- steps\nputt Q", "did you mean put?"),
        ("--- steps\nput", "put needs a queue"),
        ("--- steps\nput Q txet=a", "did you mean text?"),
        ("--- steps\nput Q text=\"a", "not closed"),
        ("--- steps\nput Q text=“a”", "typographic"),
        ("--- steps\nput Q text= priority=4", "needs quotes"),
        ("--- steps\nput Q text=a hex=00", "one of text, hex"),
        ("--- steps\nput Q backout_count=1", "not set"),
        ("--- steps\nput Q report=coa,dod", "not a known option"),
        (
            "--- steps\nput Q message_id->id\nget Q message_id=$idd",
            "did you mean id?",
        ),
        ("--- steps\nget Q none text=a", "receives no message"),
        ("--- steps\nget Q selector=\"a =\"", "of the selector"),
        (
            "--- steps\nworker: put Q\nwroker: commit",
            "did you mean worker?",
        ),
        ("--- steps\nworker: put Q\nrollback", "no earlier step uses"),
        ("--- steps\nadvance 5", "with a unit"),
        (&format!("{peer}\nhub: commit"), "only put and get"),
        (
            &format!("{peer}\nhub: put t report=coa"),
            "does not take \"report\"",
        ),
    ] {
        let error = scenario(&format!("DEFINE QLOCAL(Q)\n--- config\n{text}"))
            .err()
            .unwrap();
        let place = format!("it:{}:", 2 + text.lines().count());
        assert!(
            error.contains(expected) && error.contains(&place),
            "{text}: {error}"
        );
    }
    assert!(
        scenario("DEFINE QLOCAL(Q)")
            .err()
            .unwrap()
            .contains("no steps")
    );
}

#[test]
fn steps_may_be_written_loosely() {
    let text = "  DEFINE QLOCAL(Q)\n  * MQSC's own comment\n  ---- Steps ----\n\
        \tPUT Q\u{a0}Text = 'a \"b\" \\n' report=MQRO_NONE \\ \n  message_id -> $id # why\n\
        advance 1 min\nget Q text=\"a \\\"b\\u0022 \\\\n\" message_id=$id";
    let verdict = scenario(text).unwrap().run();
    assert!(matches!(verdict, Verdict::Passed), "{verdict:?}");
}

#[test]
fn no_text_makes_the_reader_panic() {
    let pieces = [
        "put ",
        "get ",
        "Q ",
        "a:",
        "text",
        "property.",
        "=",
        "!=",
        "->",
        "$",
        "\"",
        "'",
        "\\",
        "\\u",
        "d800",
        "é",
        "\u{a0}",
        " ",
        "\n",
        "#",
        "none ",
        "--- config\n",
        "advance ",
        "depth ",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let steps: String = (0..40)
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        if let Err(error) = scenario(&format!("--- steps\n{steps}")) {
            assert!(error.contains("it:"), "{error}");
        }
    }
}

#[test]
fn a_field_is_read_back_from_its_spelling() {
    let mut given: Vec<_> = [
        ("text", "größe\n\"1\""),
        ("ccsid", "500"),
        ("jms_type", "order"),
        ("report", "coa_with_full_data,cod,pass_msg_id"),
        ("correlation_id", "a correlation id of more than 24 bytes"),
        ("property.a:b:string", "c"),
        ("property.big:long", "5000000000"),
        ("expiry", "90s"),
    ]
    .map(|(key, text)| Field::parse(key, text, None).unwrap())
    .into();
    given.push(Field::Feedback(mqgate_codecs::mq::Feedback(
        Reason::Q_FULL.0,
    )));
    let found = fields::observe(
        &fields::build(&given, Timestamp(1)).unwrap(),
        0,
        Timestamp(1),
    );
    assert_eq!(given.iter().find(|field| !found.contains(field)), None);
    for field in found {
        let (key, text) = field.spelling();
        assert_eq!(Field::parse(&key, &text, None), Ok(field));
    }
}
