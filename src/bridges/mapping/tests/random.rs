//! Seeded random messages, with every field that MQ and JMS have.

use std::time::Duration;

use fastrand::Rng;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::jms::{GROUP_ID, GROUP_SEQUENCE, Value};
use mqgate_codecs::mq::*;
use mqgate_codecs::{Chars, Octets};

use super::{NOW, Parcel, Setting, pack};
use crate::message::{Body, Content, Envelope, JmsContent, Message, Timestamp, id_to_text};

/// `cross` stands for a peer.
pub fn assert_round_trips(cross: impl Fn(Parcel) -> Parcel) {
    let random = &mut Rng::with_seed(2);
    for _ in 0..2_000 {
        let sent = message(random);
        let received = cross(pack(&sent)).unpack(Setting::Auto, NOW).unwrap();
        assert_eq!(received.is_plain_mq(), sent.is_plain_mq());
        let visible = |message: &Message| {
            let mut content = message.to_jms().unwrap();
            content.properties.sort_by(|a, b| a.0.cmp(&b.0));
            // As text, in which NaN equals itself.
            format!("{content:?}")
        };
        assert_eq!(visible(&received), visible(&sent));
        let mut expected = sent.envelope;
        (expected.hops, expected.identity.user) = (1, Chars::BLANK);
        assert_eq!(received.envelope, expected);
    }
}

fn text(random: &mut Rng) -> String {
    let pieces = [
        "mq_", "app_", "types", "CC", "B", "%", "0A", "\n", "\0", "\u{85}", "\u{FFFF}", "é", "😀",
        "\"", " ",
    ];
    let count = random.usize(..4);
    (0..count).filter_map(|_| random.choice(pieces)).collect()
}

fn long_text(random: &mut Rng) -> String {
    format!("x{}", text(random).repeat(random.usize(..60)))
}

fn bytes(random: &mut Rng) -> Vec<u8> {
    let length = random.usize(..40);
    (0..length).map(|_| random.u8(..)).collect()
}

fn chars<const N: usize>(random: &mut Rng) -> Chars<N> {
    Chars::new(&String::from_iter(
        bytes(random).into_iter().map(char::from),
    ))
}

fn value(random: &mut Rng) -> Value {
    match random.u8(..12) {
        0 => Value::Null,
        1 => Value::Boolean(random.bool()),
        2 => Value::Byte(random.i8(..)),
        3 => Value::Short(random.i16(..)),
        4 => Value::Int(random.i32(..)),
        5 => Value::Long(random.i64(..)),
        6 => Value::Float(f32::from_bits(random.u32(..))),
        7 => Value::Double(f64::from_bits(random.u64(..))),
        8 => Value::Double(random.choice([f64::NAN, -f64::INFINITY, -0.0]).unwrap()),
        9 => Value::Char(text(random).chars().next().unwrap_or('c')),
        10 => Value::Bytes(bytes(random)),
        _ => Value::String(text(random)),
    }
}

fn pairs(random: &mut Rng) -> Vec<(String, Value)> {
    let mut pairs: Vec<(String, Value)> = Vec::new();
    for _ in 0..random.usize(..8) {
        let name = text(random);
        if pairs.iter().all(|(known, _)| *known != name) {
            pairs.push((name, value(random)));
        }
    }
    pairs
}

fn envelope(random: &mut Rng) -> Envelope {
    let lifetime = Duration::from_millis(random.u64(1..100_000_000));
    let mut origin = NOW.origin(ApplicationType(random.i32(-1..40)), chars(random));
    if random.bool() {
        (origin.date, origin.time) = (chars(random), chars(random));
    }
    Envelope {
        message_id: Id::new(&bytes(random)),
        kind: MessageType(random.choice([1, 2, 4, 8, 70_000]).unwrap()),
        feedback: Feedback(random.choice([0, 260, 70_000]).unwrap()),
        priority: random.i32(0..=12),
        persistent: random.bool(),
        expires_at: random.bool().then_some(NOW + lifetime),
        reports: ReportOptions::from_bits_retain(random.u32(..)),
        identity: Identity {
            user: chars(random),
            accounting_token: Octets::new(&bytes(random)),
            data: chars(random),
        },
        origin,
        origin_data: chars(random),
        ..Envelope::default()
    }
}

fn message(random: &mut Rng) -> Message {
    let mut envelope = envelope(random);
    if random.bool() {
        return Message::from_jms(envelope.clone(), jms(random, &envelope));
    }
    envelope.correlation_id = Id::new(&bytes(random));
    if random.bool() {
        let flags = MessageFlags::from_bits_retain(random.u32(..32));
        envelope.grouping = Grouping {
            group_id: Id::new(&bytes(random)),
            sequence: random.i32(1..4),
            offset: i32::from(flags.contains(MessageFlags::SEGMENT) && random.bool()),
            flags,
            original_length: random.i32(-1..2),
        };
    }
    let coding = Coding {
        encoding: Encoding(random.choice([273, 546, 785]).unwrap()),
        ccsid: Ccsid(random.choice([37, 819, 1208]).unwrap()),
        format: Format::new(random.choice(["", "PAYROLL"]).unwrap()),
    };
    let (coding, data) = match random.bool() {
        true => (coding, bytes(random).into()),
        false => (Coding::utf8(Format::STRING), text(random).into()),
    };
    let content = Content::Mq { coding, data };
    Message { envelope, content }
}

fn jms(random: &mut Rng, envelope: &Envelope) -> JmsContent {
    let mut content = JmsContent::new(match random.u8(..6) {
        0 => Body::Empty,
        1 => Body::Text(text(random).into()),
        2 => Body::Bytes(bytes(random).into()),
        3 => Body::Object(bytes(random).into()),
        4 => Body::Map(pairs(random)),
        _ => Body::Stream(pairs(random).into_iter().map(|pair| pair.1).collect()),
    });
    content.message_id = Some(id_to_text(&envelope.message_id));
    content.correlation_id = random.bool().then(|| long_text(random));
    content.jms_type = random.bool().then(|| long_text(random));
    content.timestamp = Some(Timestamp(random.u64(..NOW.0)));
    content.properties = pairs(random);
    if random.bool() {
        content.properties.extend([
            (GROUP_ID.into(), Value::String(long_text(random))),
            (GROUP_SEQUENCE.into(), Value::Int(random.i32(1..4))),
        ]);
    }
    content
}
