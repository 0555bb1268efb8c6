//! What is hard to bring about from outside: MQ content, a full disk and the passing of time.
//! Messages here are not persistent, so no journal has to run.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::{Coding, Descriptor, Format};
use serde_json::json;
use tokio::time::Instant;

use super::guard::Call;
use super::*;
use crate::broker::definitions::SYSTEM_DEAD_LETTER_QUEUE as QUEUE;
use crate::broker::{Access, Scope};
use crate::engine::{self, Client};
use crate::message::{
    Address, Body, DeadLetter, Envelope, JmsContent, Message, MqView, Properties,
};
use crate::security::{Identity, Policy, Tls};
use crate::store::{Completion, Space};

fn admin_with(mut message: Message) -> Arc<Admin> {
    let engine = Engine::without_journal();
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
    let (_, Json(answer)) = messages::get(Caller { admin, user }, Call(call))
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
async fn a_damaged_header_is_inspected_as_the_body() {
    let admin = admin_with(mq(Format::RFH2, b"\xff\x00A"));
    let call = serde_json::from_value(json!({ "queue": QUEUE })).unwrap();
    let user = "app".to_owned();
    let Json(mut answer) = inspect::inspect(Caller { admin, user }, Call(call))
        .await
        .unwrap();
    let shown = answer.messages.remove(0);
    assert_eq!((shown.headers.len(), &*shown.start), (1, "/wBB"));
    assert!(shown.damage.unwrap().contains("the input ends here"));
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

#[test]
fn the_description_has_every_route_and_no_other() {
    // A router tells its paths only in this way.
    let routes = format!("{:?}", router(&admin_with(mq(Format::STRING, b""))));
    let is_route = |word: &&str| word.starts_with('/') && !word.contains("__private__");
    let served = BTreeSet::from_iter(routes.split('"').filter(is_route));
    let keys =
        (console::OPENAPI.lines()).filter_map(|line| line.strip_prefix("  ")?.strip_suffix(':'));
    assert_eq!(served, keys.filter(is_route).collect());
    assert!(served.contains(api::STATUS));
}

#[tokio::test]
async fn with_a_certificate_other_machines_may_only_probe_in_clear() {
    let directory = tempfile::tempdir().unwrap();
    let made = std::process::Command::new("openssl")
        .args("req -x509 -newkey ed25519 -nodes -subj /CN=a -keyout key -out crt".split(' '))
        .current_dir(&directory)
        .output();
    assert!(made.unwrap().status.success());
    let [chain, key] =
        ["crt", "key"].map(|name| std::fs::read_to_string(directory.path().join(name)).unwrap());
    let policy = Policy {
        tls: Some(Tls::new(Identity::from_pem(&chain, &key).unwrap(), None).unwrap()),
        ..Policy::default()
    };
    let admin = admin_with(mq(Format::STRING, b""));
    let status_of = async |path: &str, client: &str, is_encrypted: bool| {
        let mut request = hyper::Request::get(path)
            .header("host", "localhost")
            .extension(client.parse::<IpAddr>().unwrap());
        if is_encrypted {
            request = request.extension(encryption::Encrypted);
        }
        let service = TowerToHyperService::new(router(&admin));
        let answer = service.call(request.body(axum::body::Body::empty()).unwrap());
        answer.await.unwrap().status()
    };
    assert_eq!(status_of(api::STATUS, "192.0.2.1", false).await, 200);
    admin.gate.reload(&policy, &Default::default());
    for path in [api::STATUS, "/"] {
        assert_eq!(status_of(path, "192.0.2.1", false).await, 403);
        assert_eq!(status_of(path, "192.0.2.1", true).await, 200);
        assert_eq!(status_of(path, "::ffff:127.0.0.1", false).await, 200);
    }
    assert_eq!(status_of("/ready", "192.0.2.1", false).await, 200);
}
