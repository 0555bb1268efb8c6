use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::mq::{Coding, Encoding, Format, Id, ReportOptions};

use super::header::*;
use super::*;
use crate::config::Body as Setting;
use crate::message::{Address, Body, id_to_text};

mod random;

pub use random::assert_round_trips;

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
    assert_eq!(
        names(&parcel),
        [DELIVERY_ID, HOPS, MESSAGE_ID, PLAIN, PRIORITY, CHECKSUM]
    );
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
    assert_eq!(pack(&message).answers(), Some(&*id_to_text(&id)));
    message.envelope.kind = MessageType::REPORT;
    assert_eq!(pack(&message).answers(), None);
}

fn with_headers(headers: &[(&str, Value)], body: &'static [u8]) -> Parcel {
    let mut parcel = arriving(None, body);
    for (name, value) in headers {
        parcel.add(name, Some(value.clone()));
    }
    parcel
}

#[test]
fn a_route_can_give_plain_mqstr_and_never_a_question_mark() {
    let ebcdic = Setting::Mqstr(Ccsid(37));
    let parcel = with_headers(&[("region", "EU".into())], b"0001ABC");
    let expected = mq_message(37, Format::STRING, b"\xF0\xF0\xF0\xF1\xC1\xC2\xC3");
    assert_eq!(
        parcel.unpack(ebcdic, NOW).unwrap().content,
        expected.content
    );
    let unfit = arriving(None, "5 €".as_bytes())
        .unpack(ebcdic, NOW)
        .unwrap_err();
    assert_eq!(
        unfit,
        Unfit::new(Reason::NOT_CONVERTED, "CCSID 37 has no character '€'")
    );
}

#[test]
fn a_peer_can_name_neither_a_user_nor_a_reply_queue_nor_a_header_that_does() {
    let forged = [(USER, "mqm".into()), (REPLY_QUEUE, "PAYMENTS".into())];
    let envelope = with_headers(&forged, b"")
        .unpack(Setting::Auto, NOW)
        .unwrap()
        .envelope;
    assert_eq!(envelope.identity.user.name(), "");
    assert_eq!(envelope.reply_to, Address::default());

    let view = crate::message::MqView {
        now: NOW,
        queue: "Q",
        backout_count: 0,
        properties: crate::message::Properties::All,
    };
    let jms = Message::from_jms(Envelope::default(), JmsContent::new(Body::Empty));
    for format in ["MQHRF2", "MQXMIT", "MQDEAD", "MQHRF2\0"] {
        let mut parcel = with_headers(&[(FORMAT, format.into()), (PLAIN, "true".into())], b"");
        parcel.body = jms.to_mq(view).1;
        let (descriptor, data) = parcel.unpack(Setting::Auto, NOW).unwrap().to_mq(view);
        assert_eq!(
            (descriptor.coding.format, data),
            (Format::NONE, parcel.body)
        );
    }
}

#[test]
fn a_sender_asks_for_reports_by_name() {
    let asked = |words: &str| {
        let message = with_headers(&[(REPORT, words.into())], b"").unpack(Setting::Auto, NOW);
        message
            .map(|it| it.envelope.reports)
            .map_err(|it| it.reason)
    };
    let both = ReportOptions::COA | ReportOptions::COD_WITH_DATA;
    assert_eq!(asked("COA, cod_with_data"), Ok(both));
    assert_eq!(asked("6400"), Ok(both));
    assert_eq!(asked("coa,cdo"), Err(Reason::REPORT_OPTIONS_ERROR));
}

#[test]
fn json_without_types_becomes_a_map_of_the_widest_ones() {
    let map = |body| with_headers(&[(BODY, "map".into())], body).unpack(Setting::Auto, NOW);
    let expected = [
        ("z", Value::Long(1)),
        ("a", Value::Double(0.5)),
        ("t", Value::Boolean(true)),
        ("s", "1".into()),
        ("n", Value::Null),
    ];
    assert_eq!(
        body_of(map(br#"{"z": 1, "a": 5e-1, "t": true, "s": "1", "n": null}"#).unwrap()),
        Body::Map(expected.map(|(key, value)| (key.into(), value)).into())
    );
    for bad in [&b"{\"a\":[1]}"[..], b"[]", b"{} x"] {
        assert_eq!(map(bad).unwrap_err().reason, Reason::JMS_FORMAT_ERROR);
    }
}

#[test]
fn json_with_too_many_values_or_levels_is_refused() {
    let count = mqgate_codecs::jms::ITEMS_MAX;
    for (kind, body, words) in [
        ("stream", format!("[{}0]", "0,".repeat(count)), "values"),
        (
            "map",
            format!("{{{}\"\":0}}", "\"\":0,".repeat(count)),
            "values",
        ),
        (
            "stream",
            "[".repeat(100_000) + &"]".repeat(100_000),
            "nested",
        ),
    ] {
        let mut parcel = with_headers(&[(BODY, kind.into())], b"");
        parcel.body = body.into();
        let unfit = parcel.unpack(Setting::Auto, NOW).unwrap_err();
        assert!(unfit.cause.contains(words), "{unfit:?}");
    }
    let types = format!("{{{}", "\"a\":\"int\",".repeat(count));
    let unfit = types::read(&mut vec![("mq_types".into(), Value::String(types))]).unwrap_err();
    assert!(unfit.cause.contains("values"), "{unfit:?}");
}

#[test]
fn headers_that_were_copied_to_another_body_are_not_believed() {
    let mut parcel = with_property("mq_mine", Value::Int(1));
    parcel.drop_stale_headers();
    assert_eq!(parcel.origin(), Some(ID));
    parcel.body = "derived".into();
    parcel.drop_stale_headers();
    assert_eq!(names(&parcel), ["mq_app_mq_mine"]);
}

#[test]
fn a_message_that_circles_is_stopped() {
    let first = mq_message(1208, Format::STRING, b"x");
    let cross = |message: &Message| pack(message).unpack(Setting::Auto, NOW);
    let rounds = std::iter::successors(Some(first), |message| cross(message).ok());
    let last = rounds.take(100).last().unwrap();
    assert_eq!(last.envelope.hops, 8);
    assert_eq!(cross(&last).unwrap_err().reason, Reason::MAX_ACTIVITIES);
}

#[test]
fn time_on_the_peer_counts_against_a_life() {
    let mut message = mq_message(1208, Format::STRING, b"x");
    message.envelope.expires_at = Some(NOW + Duration::from_secs(5));
    let later = NOW + Duration::from_secs(2);
    let parcel = Parcel::pack(&message, ID, Setting::Auto, None, later).unwrap();
    assert_eq!(parcel.lifetime, Some(Duration::from_secs(3)));
    let arrived = parcel.unpack(Setting::Auto, later + Duration::from_secs(1));
    assert_eq!(
        arrived.unwrap().envelope.expires_at,
        message.envelope.expires_at
    );
}
