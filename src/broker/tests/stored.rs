//! `fixtures/store-v1` is a data directory in the first format, which every release must open.
//! If a test here fails, mend the code. `WRITE_STORE=DIR` makes the first test write a fixture,
//! which is for a format that has not been released.

use std::fs;

use mqgate_codecs::Chars;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::jms::{GROUP_ID, UNIT_OF_ORDER, UNIT_OF_WORK, Value, Xid};
use mqgate_codecs::mq::*;
use mqgate_codecs::openwire::{self, Destination, DestinationKind, primitive};
use tempfile::TempDir;

use super::administration::{define_recorded, stored_object};
use super::receipts::receipt_for;
use super::rig::*;
use super::topics::durable;
use crate::broker::records::Head;
use crate::broker::{
    Access, Get, Inhibited, Matching, Publish, Refusal, Scope, Settlement, TopicName,
};
use crate::broker::{ChannelKey, Mark};
use crate::message::{
    Address, Body, Content, DeadLetter, Envelope, JmsContent, Message, OpenWireContent,
    Publication, Reporter, Timestamp, parse_id,
};
use crate::store::file::{FileJournal, Options};
use crate::store::{Commit, CommitId, Completion, Entry, Journal, Request};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/store-v1");

/// No two fields are alike, so that swapping any shows.
fn mq_message() -> Message {
    let envelope = Envelope {
        hops: 0,
        message_id: Id::new(b"mq"),
        correlation_id: Id::new(b"correlation"),
        kind: MessageType::REPLY,
        feedback: Feedback(65_537),
        priority: 7,
        persistent: true,
        expires_at: Some(NOON + 2 * RECEIPT_TIMEOUT),
        reply_to: Address {
            queue: REPLIES.into(),
            manager: "QM1".into(),
        },
        reports: ReportOptions::EXPIRATION,
        grouping: Grouping {
            group_id: Id::new(b"group"),
            sequence: 3,
            offset: 5,
            flags: MessageFlags::IN_GROUP,
            original_length: 11,
        },
        identity: Identity {
            user: Chars::new("app"),
            accounting_token: mqgate_codecs::Octets::new(b"token"),
            data: Chars::new("identity"),
        },
        origin: NOON.origin(ApplicationType::JAVA, Chars::new("program")),
        origin_data: Chars::new("data"),
        dead_letter: None,
        deliver_at: Some(Timestamp(1)),
        destination: None,
        publication: Some(Box::new(Publication {
            topic: "topic".into(),
            is_retained: true,
            user_data: "user data".into(),
        })),
    };
    let coding = Coding {
        encoding: Encoding::LITTLE_ENDIAN,
        ccsid: Ccsid(819),
        format: Format::STRING,
    };
    Message {
        envelope,
        content: Content::Mq {
            coding,
            data: b"caf\xe9".as_slice().into(),
        },
    }
}

fn named(name: &str, message: Message) -> Message {
    message.with(|e| (e.message_id, e.reply_to.manager) = (Id::new(name.as_bytes()), "QM1".into()))
}

fn local_messages() -> Vec<Message> {
    let values = vec![
        Value::Null,
        Value::Boolean(true),
        Value::Byte(-1),
        Value::Short(2),
        Value::Int(3),
        Value::Long(4),
        Value::Float(0.5),
        Value::Double(0.25),
        Value::Char('é'),
        Value::String("text".into()),
        Value::Bytes(vec![0, 255]),
    ];
    let bodies = [
        Body::Empty,
        Body::Text("text".into()),
        Body::Bytes("bytes".into()),
        Body::Object("object".into()),
        Body::Map(vec![("key".into(), Value::Int(1))]),
        Body::Stream(values),
    ];
    let jms = bodies
        .into_iter()
        .zip([UNIT_OF_WORK, GROUP_ID].into_iter().cycle())
        .map(|(body, key)| {
            let content = JmsContent {
                message_id: Some("foreign".into()),
                correlation_id: Some("correlation".into()),
                jms_type: Some("type".into()),
                timestamp: Some(NOON),
                properties: vec![(key.into(), "key".into())],
                ..JmsContent::new(body)
            };
            named("jms", Message::from_jms(Envelope::default(), content))
        });
    [mq_message()]
        .into_iter()
        .chain(jms)
        .chain([openwire_message()])
        .collect()
}

const LONG_ID: &str = "ID:host-1-2-3:4:5:6:7";

fn openwire_message() -> Message {
    let content = OpenWireContent {
        message_id: LONG_ID.into(),
        correlation_id: Some("correlation".into()),
        jms_type: Some("type".into()),
        timestamp: 1,
        group_id: Some("group".into()),
        group_sequence: 2,
        reply_to: Some(Destination::new(DestinationKind::TemporaryTopic, "replies")),
        sender: 3,
        properties: primitive::write_map(&[("key".into(), Value::Int(4))]).into(),
        body: openwire::Body::of_text("text"),
        inflated_length: 0,
    };
    named(
        "openwire",
        Message {
            envelope: Envelope::default(),
            content: Content::OpenWire(content),
        },
    )
}

pub fn xid() -> Xid {
    Xid {
        format: 1,
        global: vec![2],
        branch: vec![3],
    }
}

const BATCHES: &str = "BATCHES";

pub fn define_batches(setup: &mut Setup) {
    let queue = setup.definitions.queues.entry(BATCHES.to_owned());
    queue.or_default().rules.unit_of_work = true;
}

/// A broker with every kind of entry.
fn filled_rig() -> Rig {
    // So little that some history is in pages.
    let mut rig = Rig::with(|setup| {
        setup.definitions.manager.history.bytes = 4000;
        define_batches(setup);
    });
    rig.step(|broker| broker.remember_id(&crate::message::id_from_text(LONG_ID), LONG_ID));
    let user = rig.user(BATCHES);
    for (body, sequence) in [("consumed", 1), ("rest", 2)] {
        let part = named(body, text(body)).part_of("batch", sequence, sequence == 2);
        let mark = Mark::new("source", sequence as u64, 10);
        rig.step(|broker| broker.put_once(user.handle, part, Scope::Alone, mark))
            .unwrap();
    }
    rig.finish();
    for settlement in [
        Settlement::Consumed(Scope::Alone),
        Settlement::Returned {
            delay: Some(5000 * SECOND),
        },
    ] {
        let part = rig.take(user).unwrap();
        _ = rig.settle(user, &part, settlement);
    }
    _ = rig
        .step(|broker| {
            broker.commit_channel(user.session, &ChannelKey::of("TO.QM2"), |state| {
                state.agreed.sequence = 7
            })
        })
        .unwrap();
    local_messages()
        .into_iter()
        .for_each(|message| _ = rig.send(Q, message));
    let user = rig.user(Q);
    for _ in 0..2 {
        let first = rig.take(user).unwrap();
        _ = rig.settle(user, &first, Settlement::Consumed(Scope::Transaction));
        _ = rig.rollback(user);
    }
    rig.send(OUT, named("dead", text("dead")));
    rig.drain(OUT, Settlement::Undeliverable(Reason::NOT_CONVERTED));
    rig.send(OUT, named("confirmed", tracked("confirmed")));
    rig.drain(OUT, Settlement::Confirmed);
    for name in ["first", "second"] {
        let mut message = named(name, tracked(name));
        if let Content::Jms(content) = &mut message.content {
            content
                .properties
                .push((UNIT_OF_ORDER.into(), "unit".into()));
        }
        rig.send(OUT, message);
    }

    let (session, broker) = (user.session, &mut rig.broker);
    let (dynamic, _) = broker
        .open_model(session, "SYSTEM.JMS.TEMPQ.MODEL", "DYNAMIC", Access::OUTPUT)
        .unwrap();
    broker
        .subscribe(
            session,
            &durable("subscription", "news/#", "JMSPriority = 4"),
        )
        .unwrap();
    let topic = broker
        .open_topic(
            session,
            &TopicName {
                string: "news/a".into(),
                ..TopicName::default()
            },
        )
        .unwrap();
    broker
        .publish(
            topic,
            text("retained"),
            Publish {
                retain: true,
                skip_own: false,
                mark: None,
            },
            Scope::Alone,
        )
        .unwrap();
    broker.xa_start(session, &xid(), false).unwrap();
    broker
        .put(
            dynamic,
            text("prepared").asking(ReportOptions::EXCEPTION),
            Scope::Transaction,
        )
        .unwrap();
    broker.xa_end(session, &xid(), false).unwrap();
    broker.xa_prepare(session, &xid()).unwrap();
    _ = broker
        .inhibit(
            dynamic,
            Inhibited {
                put: true,
                get: false,
            },
        )
        .unwrap();
    rig.step(|_| ());
    rig.finish();
    define_recorded(&mut rig, stored_object());
    rig
}

#[test]
fn this_version_writes_what_the_fixture_holds() {
    let entries = |rig: Rig| {
        let is_limit = |entry: &Entry| matches!(Head::decode(&entry.head), Ok(Head::IdLimit(_)));
        Vec::from_iter(
            rig.journal
                .durable
                .into_values()
                .filter(|entry| !is_limit(entry)),
        )
    };
    if let Some(directory) = std::env::var_os("WRITE_STORE") {
        let options = Options {
            segment_size: 8192,
            ..Options::default()
        };
        let mut journal =
            FileJournal::open(directory.as_ref(), options, |_, _| {}, |_| {}).unwrap();
        let durable = filled_rig().journal.durable;
        let commit = Commit {
            id: CommitId(1),
            add: durable.keys().copied().collect(),
            remove: Vec::new(),
        };
        journal.submit(
            durable
                .into_values()
                .map(Request::Stage)
                .chain([Request::Commit(commit)])
                .collect(),
        );
    }
    assert_eq!(entries(filled_rig()), entries(rig_from_fixture()));
}

#[test]
fn the_first_format_keeps_its_queues_subscriptions_and_branches() {
    assert_queues_subscriptions_and_branches(&mut rig_from_fixture());
}

pub fn assert_queues_subscriptions_and_branches(rig: &mut Rig) {
    assert_eq!(
        rig.try_send("DYNAMIC", text("more")),
        Err(Refusal::PutInhibited("DYNAMIC".into()))
    );
    assert_eq!(rig.texts("DYNAMIC"), NOTHING);
    let session = rig.broker.connect();
    _ = rig
        .step(|broker| broker.xa_commit(session, &xid(), false))
        .unwrap();
    rig.finish();
    assert_eq!(rig.texts("DYNAMIC"), ["prepared"]);
    for name in ["subscription", "another"] {
        let subscribed = rig
            .step(|broker| broker.subscribe(session, &durable(name, "news/#", "JMSPriority = 4")))
            .unwrap();
        rig.finish();
        assert_eq!(rig.texts(&subscribed.record.queue), ["retained"]);
    }
}

#[test]
fn the_first_format_keeps_its_history() {
    let mut rig = rig_from_fixture();
    let has = |is_kind: fn(Head) -> bool| {
        let mut entries = rig.journal.durable.values();
        entries.any(|entry| is_kind(Head::decode(&entry.head).unwrap()))
    };
    assert!(has(|head| matches!(head, Head::HistoryPage { .. })));
    assert!(has(|head| matches!(head, Head::RecentHistory(_))));
    assert_history(&mut rig);
}

pub fn assert_history(rig: &mut Rig) {
    assert_eq!(
        rig.story(Id::new(b"mq")),
        "Put, Arrived, Delivered, RolledBack, Delivered, RolledBack"
    );
    assert_eq!(
        rig.story(Id::new(b"confirmed")),
        "Put, Queued, Forwarded, Confirmed, COA Made, COA Arrived"
    );
}

#[test]
fn the_first_format_keeps_its_units_marks_and_channels() {
    assert_units_marks_and_channels(&mut rig_from_fixture());
}

pub fn assert_units_marks_and_channels(rig: &mut Rig) {
    assert_eq!(
        rig.broker
            .channel_state(&ChannelKey::of("TO.QM2"))
            .agreed
            .sequence,
        7
    );
    let user = rig.user(BATCHES);
    let repeat = rig.step(|broker| {
        broker.put_once(
            user.handle,
            text("again"),
            Scope::Alone,
            Mark::new("source", 1, 10),
        )
    });
    assert!(repeat.unwrap().is_repeat);
    assert_eq!(rig.texts(BATCHES), NOTHING);
    rig.pass(5000 * SECOND);
    assert_eq!(rig.consume(BATCHES), ["rest"]);
}

/// Opening a store writes to it.
pub fn copy_of_fixture() -> TempDir {
    let copy = TempDir::new().unwrap();
    for file in fs::read_dir(FIXTURE).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    copy
}

pub fn rig_from_fixture() -> Rig {
    let copy = copy_of_fixture();
    let (completed, completions) = std::sync::mpsc::channel();
    let mut entries = Vec::new();
    let mut journal = FileJournal::open(
        copy.path(),
        Options::default(),
        |id, head| {
            entries.push(Entry {
                id,
                head: head.to_vec().into(),
                body: Default::default(),
            })
        },
        move |batch| _ = completed.send(batch),
    )
    .unwrap();
    let mut bodies = completions
        .iter()
        .flatten()
        .filter_map(|completion| match completion {
            Completion::Read(_, body) => Some(body.unwrap()),
            Completion::Failed(cause) => panic!("{cause}"),
            _ => None,
        });
    let mut rig = Rig::with(define_batches);
    rig.journal = Default::default();
    for entry in entries {
        journal.submit(vec![Request::Read(entry.id)]);
        let body = bodies.next().unwrap();
        rig.journal
            .durable
            .insert(entry.id, Entry { body, ..entry });
    }
    rig.crash();
    rig
}

#[test]
fn the_first_format_keeps_every_field_of_its_messages() {
    assert_every_field(&mut rig_from_fixture());
}

pub fn assert_every_field(rig: &mut Rig) {
    let local = rig.visible(Q);
    assert_eq!(
        Vec::from_iter(local.iter().map(|one| (*one.message).clone())),
        local_messages()
    );
    assert_eq!(
        Vec::from_iter(local.iter().map(|one| one.backout_count)),
        [2, 0, 0, 0, 0, 0, 0, 0]
    );
    let spelt = rig.broker.spell_id(&parse_id(LONG_ID).unwrap());
    assert_eq!(spelt.as_deref(), Some(LONG_ID));

    let letter = DeadLetter {
        reason: Reason::NOT_CONVERTED,
        destination: Address {
            queue: OUT.into(),
            manager: "QM1".into(),
        },
        origin: Reporter {
            manager: "QM1",
            now: NOON,
        }
        .origin(),
    };
    let expected = named("dead", text("dead")).with(|e| e.dead_letter = Some(Box::new(letter)));
    assert_eq!(*rig.visible(DEAD)[0].message, expected);
    assert!(rig.broker.new_id().0[16..] > local[0].id.number.to_be_bytes()[..]);
}

#[test]
fn the_first_format_keeps_its_ids_keys_receipts_and_deadlines() {
    let mut rig = rig_from_fixture();
    let user = rig.user(Q);
    let matching = Matching {
        message_id: Some(Id::new(b"mq")),
        correlation_id: Some(Id::new(b"correlation")),
        ..Matching::default()
    };
    assert_eq!(
        rig.get(
            user,
            Get {
                matching,
                ..waiting_get()
            }
        )
        .unwrap()
        .len(),
        1
    );
    let bridge = rig.user(OUT);
    assert_eq!(texts(&rig.take_all(bridge)), ["first"]);
    rig.crash();

    assert_eq!(rig.broker.next_deadline(), Some(NOON + RECEIPT_TIMEOUT));
    assert_receipts_and_expiry(&mut rig);
}

pub fn assert_receipts_and_expiry(rig: &mut Rig) {
    for name in ["confirmed", "first"] {
        let session = rig.broker.connect();
        _ = rig
            .broker
            .receipt(session, receipt_for(Id::new(name.as_bytes())));
        rig.finish();
    }
    let bridge = rig.user(OUT);
    let first = rig.take(bridge).unwrap();
    _ = rig.settle(bridge, &first, Settlement::Confirmed);
    rig.finish();
    assert_eq!(
        rig.reports(),
        ["COA confirmed", "COD confirmed", "COA first", "COD first"]
    );
    assert_eq!(rig.texts(OUT), ["second"]);
    rig.consume(REPLIES);
    rig.pass(2 * RECEIPT_TIMEOUT);
    rig.finish();
    assert_eq!(
        rig.visible(REPLIES)[0].message.envelope.feedback,
        Feedback::EXPIRATION
    );
}
