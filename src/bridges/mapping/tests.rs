use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::mq::{Coding, Encoding, Format, ReportOptions};

use super::*;
use crate::config::Body as Setting;
use crate::message::{Address, Body, Content, id_to_text};

pub const NOW: Timestamp = Timestamp(1_798_191_904_567);
const ID: DeliveryId = DeliveryId {
    store: 0xAB,
    number: 7,
};

pub fn pack(message: &Message) -> Parcel {
    Parcel::pack(message, ID, Setting::Auto, Some("receipts"), NOW).unwrap()
}

pub fn with_property(name: &str, value: Value) -> Parcel {
    let mut content = JmsContent::new(Body::Text("x".into()));
    content.properties.push((name.to_owned(), value));
    pack(&Message::from_jms(Envelope::default(), content))
}

/// Sends seeded random messages through `cross`, which stands for a peer.
pub fn assert_round_trips(cross: impl Fn(Parcel) -> Parcel) {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..3_000 {
        let sent = random_message(&mut random);
        let received = cross(pack(&sent)).unpack(Setting::Auto, NOW).unwrap();
        let visible = |message: &Message| {
            let mut content = message.to_jms().unwrap();
            content.properties.sort_by(|a, b| a.0.cmp(&b.0));
            let envelope = &message.envelope;
            let ids = (envelope.message_id, envelope.correlation_id);
            (content, ids, envelope.priority, envelope.expires_at)
        };
        assert_eq!(visible(&received), visible(&sent));
    }
}

fn random_text(random: &mut fastrand::Rng) -> String {
    let pieces = [
        "mq_", "app_", "types", "CC", "B", "%", "0A", "\n", "\0", "\u{85}", "\u{FFFF}", "é", "😀",
        "\"", " ",
    ];
    (0..random.usize(..4))
        .map(|_| pieces[random.usize(..pieces.len())])
        .collect()
}

fn random_message(random: &mut fastrand::Rng) -> Message {
    let bytes = |random: &mut fastrand::Rng| {
        let length = random.usize(..30);
        (0..length).map(|_| random.u8(..)).collect::<Vec<_>>()
    };
    let mut content = JmsContent::new(match random.bool() {
        true => Body::Text(random_text(random).into()),
        false => Body::Bytes(bytes(random).into()),
    });
    content.message_id = Some(id_to_text(&Id::new(&bytes(random))));
    content.correlation_id = random.bool().then(|| format!("é\n{}", random.u64(..)));
    content.jms_type = random.bool().then(|| format!("%41\t{}", random.u8(..)));
    content.timestamp = Some(Timestamp(random.u64(..NOW.0)));
    for _ in 0..random.usize(..8) {
        let name = random_text(random);
        let value = match random.u8(..10) {
            0 => Value::Null,
            1 => Value::Boolean(random.bool()),
            2 => Value::Byte(random.i8(..)),
            3 => Value::Short(random.i16(..)),
            4 => Value::Int(random.i32(..)),
            5 => Value::Long(random.i64(..)),
            6 => Value::Float(random.f32() * 10f32.powi(random.i32(-30..30))),
            7 => Value::Double(random.f64() * -10f64.powi(random.i32(-300..300))),
            8 => Value::Bytes(bytes(random)),
            _ => Value::String(random_text(random)),
        };
        if content.property(&name).is_none() {
            content.properties.push((name, value));
        }
    }
    let lifetime = Duration::from_secs(random.u64(1..100_000));
    let envelope = Envelope {
        priority: random.i32(0..=9),
        expires_at: random.bool().then_some(NOW + lifetime),
        ..Envelope::default()
    };
    Message::from_jms(envelope, content)
}

fn mq_message(ccsid: i32, format: Format, data: &'static [u8]) -> Message {
    let coding = Coding {
        encoding: Encoding::BIG_ENDIAN,
        ccsid: Ccsid(ccsid),
        format,
    };
    Message {
        envelope: Envelope::default(),
        content: Content::Mq {
            coding,
            data: data.into(),
        },
    }
}

fn names(parcel: &Parcel) -> Vec<&str> {
    parcel.headers.iter().map(|(name, _)| &**name).collect()
}

fn arriving(content_type: Option<&str>, body: &'static [u8]) -> Parcel {
    Parcel {
        content_type: content_type.map(str::to_owned),
        body: body.into(),
        ..Parcel::default()
    }
}

fn body_of(message: Message) -> Body {
    message.to_jms().unwrap().body
}

#[test]
fn fields_at_their_defaults_make_no_headers() {
    let parcel = pack(&mq_message(1208, Format::STRING, b"x"));
    assert_eq!(names(&parcel), [DELIVERY_ID, MESSAGE_ID, PRIORITY]);
    assert_eq!(parcel.delivery_id(), Some(ID));
}

#[test]
fn only_a_message_that_asks_for_a_cod_invites_a_receipt() {
    let mut message = mq_message(1208, Format::STRING, b"x");
    message.envelope.reply_to = Address::local("REPORTS");
    message.envelope.reports = ReportOptions::COA;
    assert_eq!(pack(&message).header(RECEIPT_TO), None);
    message.envelope.reports = ReportOptions::COD;
    let parcel = pack(&message);
    assert_eq!(parcel.header(RECEIPT_TO), Some(&"receipts".into()));
    assert_eq!(parcel.header("mq_report"), Some(&Value::Int(0x800)));
    assert_eq!(parcel.header("mq_reply_queue"), Some(&"REPORTS".into()));
}

#[test]
fn a_property_cannot_pose_as_a_header_of_the_gateway_or_the_broker() {
    for (property, header) in [
        ("mq_receipt_to", "mq_app_mq_receipt_to"),
        ("CC", "mq_app_CC"),
        ("a\n%", "mq_app_a%0A%25"),
        ("100%25", "100%25"),
    ] {
        assert_eq!(names(&with_property(property, Value::Null))[0], header);
    }
}

#[test]
fn text_leaves_as_utf_8() {
    let parcel = pack(&mq_message(819, Format::STRING, b"gr\xFC\xDF"));
    assert_eq!((parcel.is_text, parcel.body), (true, "grüß".into()));
}

#[test]
fn text_that_is_not_in_its_character_set_is_unfit() {
    let message = mq_message(1208, Format::STRING, b"\xFF");
    let unfit = Parcel::pack(&message, ID, Setting::Auto, None, NOW).unwrap_err();
    assert_eq!(unfit.reason, Reason::NOT_CONVERTED);
}

#[test]
fn a_packed_record_leaves_untouched_with_its_coding_in_headers() {
    let record = b"\xC1\xC2\x00\x00\x25\x14\x91\x9F";
    for (format, setting) in [
        (Format::NONE, Setting::Auto),
        (Format::STRING, Setting::Bytes),
    ] {
        let message = mq_message(500, format, record);
        let parcel = Parcel::pack(&message, ID, setting, None, NOW).unwrap();
        assert_eq!((parcel.is_text, &parcel.body[..]), (false, &record[..]));
        assert_eq!(parcel.number("mq_ccsid"), Some(500));
        assert_eq!(parcel.number("mq_encoding"), Some(273));
    }
}

#[test]
fn maps_and_streams_leave_as_json() {
    let json = |body| {
        pack(&Message::from_jms(
            Envelope::default(),
            JmsContent::new(body),
        ))
        .body
    };
    let map = vec![
        ("z\"".to_owned(), Value::Float(0.1)),
        ("a".to_owned(), Value::Long(i64::MAX)),
    ];
    assert_eq!(
        json(Body::Map(map)),
        r#"{"z\"":0.1,"a":9223372036854775807}"#
    );
    let stream = vec![
        Value::Null,
        Value::Double(f64::NAN),
        Value::Bytes(vec![0xFE]),
        Value::Char('\n'),
    ];
    assert_eq!(json(Body::Stream(stream)), r#"[null,"NaN","FE","\n"]"#);
}

#[test]
fn the_content_type_decides_between_text_and_bytes() {
    let text = |text: &'static str| Body::Text(text.into());
    for (content_type, body, expected) in [
        (Some("application/vnd.a+JSON"), &b"{}"[..], text("{}")),
        (
            Some("text/csv; charset=\"ISO-8859-1\""),
            b"\xFC\x80",
            text("ü\u{80}"),
        ),
        (Some("text/plain;charset=windows-1252"), b"\x80", text("€")),
        (Some("text/xml; charset=utf-16"), b"\xFF\xFEa\0", text("a")),
        (Some("image/png"), b"a", Body::Bytes("a".into())),
        (None, b"a", Body::Bytes("a".into())),
    ] {
        let message = arriving(content_type, body).unpack(Setting::Auto, NOW);
        assert_eq!(body_of(message.unwrap()), expected, "{content_type:?}");
    }
}

#[test]
fn arriving_text_that_is_malformed_keeps_its_bytes_for_the_dead_letter() {
    let parcel = arriving(None, b"\xFF");
    let unfit = parcel.unpack(Setting::Text, NOW).unwrap_err();
    assert_eq!(unfit.reason, Reason::NOT_CONVERTED);
    assert_eq!(body_of(parcel.unpack_raw(NOW)), Body::Bytes(parcel.body));
}

#[test]
fn a_report_that_passes_through_a_peer_is_no_receipt() {
    let id = Id::new(b"original");
    let mut message = mq_message(1208, Format::STRING, b"");
    message.envelope.correlation_id = id;
    assert_eq!(pack(&message).answers(), Some(id));
    message.envelope.kind = MessageType::REPORT;
    assert_eq!(pack(&message).answers(), None);
}
