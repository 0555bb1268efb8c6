//! What is hard to bring about from outside: MQ content, a full disk and the passing of time.
//! Messages here are not persistent, so no journal has to run.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::response::IntoResponse;
use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::{Coding, Descriptor, Format};
use serde_json::json;
use tokio::time::Instant;

use super::guard::Call;
use super::*;
use crate::broker::definitions::{Definitions, SYSTEM_DEAD_LETTER_QUEUE as QUEUE};
use crate::broker::{Access, Limits, Recovery, Scope};
use crate::engine::{self, Client};
use crate::message::{
    Address, Body, DeadLetter, Envelope, JmsContent, Message, MqView, Properties,
};
use crate::store::{Completion, Space, StoreId};

fn admin_with(mut message: Message) -> Arc<Admin> {
    let recovery = Recovery::new(
        &Definitions::new("QM1"),
        &BTreeMap::new(),
        Limits::default(),
    );
    let engine = Engine::new(
        recovery.finish(StoreId(1), engine::now()).unwrap(),
        Default::default(),
    );
    let mut client = Client::new(&engine);
    let handle = client.open(QUEUE, Access::OUTPUT).unwrap();
    message.envelope.persistent = false;
    client.put(handle, message, Scope::Alone).unwrap();
    Arc::new(Admin {
        commands: Arc::new(Commands {
            engine: engine.clone(),
            routes: Default::default(),
            channels: crate::bridges::channel::Channels::new(
                &engine,
                [].into(),
                &Default::default(),
            ),
            baseline: Default::default(),
        }),
        gate: Gate::new(
            &Default::default(),
            &Default::default(),
            [127, 0, 0, 1].into(),
        ),
        engine,
        holds: Holds::default(),
        testkit: None,
        is_on_loopback: true,
    })
}

async fn hold(admin: &Arc<Admin>) -> serde_json::Value {
    let call = serde_json::from_value(json!({ "queue": QUEUE, "hold": true })).unwrap();
    let (admin, user) = (admin.clone(), "app".to_owned());
    let Json(answer) = messages::get(Caller { admin, user }, Call(call))
        .await
        .unwrap();
    serde_json::to_value(answer.message).unwrap()
}

fn mq(format: Format, data: &'static [u8]) -> Message {
    let descriptor = Descriptor {
        coding: Coding::utf8(format),
        ..Descriptor::default()
    };
    Message::from_mq(&descriptor, data.into(), engine::now())
}

#[tokio::test]
async fn a_message_that_cannot_be_converted_is_shown_as_bytes() {
    for format in [Format::STRING, Format::RFH2, Format::DEAD_LETTER] {
        let shown = hold(&admin_with(mq(format, b"\xff\x00A"))).await;
        assert_eq!([&shown["body_type"], &shown["bytes"]], ["bytes", "/wBB"]);
        assert!(shown["conversion_error"].is_string());
    }
}

#[tokio::test]
async fn a_map_is_shown_with_its_types() {
    let content = JmsContent::new(Body::Map(vec![("n".into(), Value::Short(3))]));
    let shown = hold(&admin_with(Message::from_jms(Envelope::default(), content))).await;
    assert_eq!(shown["body_type"], "map");
    assert_eq!(
        shown["items"],
        json!([{ "name": "n", "type": "short", "value": "3" }])
    );
}

#[tokio::test]
async fn a_dead_letter_header_that_a_client_wrote_is_shown_as_the_reason() {
    let mut letter = mq(Format::STRING, b"poison");
    letter.envelope.dead_letter = Some(Box::new(DeadLetter {
        reason: Reason::BACKOUT_THRESHOLD_REACHED,
        destination: Address::local("Q"),
        origin: Default::default(),
    }));
    let now = engine::now();
    let view = MqView {
        now,
        queue: QUEUE,
        backout_count: 0,
        properties: Properties::All,
    };
    let (descriptor, data) = letter.to_mq(view);
    let shown = hold(&admin_with(Message::from_mq(&descriptor, data, now))).await;
    assert_eq!(shown["dead_letter"]["reason"], 2362);
    assert_eq!(shown["text"], "poison");
}

#[tokio::test]
async fn a_message_that_is_never_settled_returns_to_its_queue() {
    let admin = admin_with(mq(Format::STRING, b"a"));
    let start = Instant::now();
    assert_eq!(hold(&admin).await["text"], "a");
    admin.holds.release_due_by(start + Duration::from_secs(29));
    assert!(hold(&admin).await.is_null());
    admin
        .holds
        .release_due_by(Instant::now() + Duration::from_secs(30));
    assert_eq!(hold(&admin).await["text"], "a");
}

#[tokio::test]
async fn the_gateway_is_not_ready_while_its_disk_is_full() {
    let admin = admin_with(mq(Format::STRING, b""));
    for (space, status) in [(Space::Full, 503), (Space::Available, 200)] {
        admin
            .engine
            .with(|broker| broker.handle_completion(Completion::Space(space)))
            .unwrap();
        assert_eq!(
            ready(State(admin.clone())).await.into_response().status(),
            status
        );
    }
}
