use std::borrow::Cow;

use mqgate_codecs::jms::{PROPERTIES_MAX, Selector, Value};
use mqgate_codecs::mq::ReportOptions;
use mqgate_codecs::openwire::{self as wire, Destination, DestinationKind, MessageId, primitive};

use super::*;

const LONG_ID: &str = "ID:host-41234-1798191904567-1:1:2:3:4";

fn sent(properties: &[(&str, Value)]) -> wire::Message<'static> {
    let id = MessageId {
        text: Some(LONG_ID.into()),
        ..MessageId::default()
    };
    let properties = Vec::from_iter(
        properties
            .iter()
            .map(|(name, value)| ((*name).to_owned(), value.clone())),
    );
    wire::Message {
        body: wire::Body::of_text("hello").into(),
        properties: primitive::write_map(&properties).into(),
        ..wire::Message::new(
            id,
            Cow::Owned(Destination::new(DestinationKind::Queue, "Q")),
        )
    }
}

fn stored(sent: &wire::Message) -> Message {
    let message = Message::from_openwire(sent, &mut Sender::default(), NOON).unwrap();
    Message::from_stored(&message.to_stored()).unwrap()
}

fn dispatched(message: &Message, takes_raw: bool) -> Result<wire::Message<'_>, ConversionError> {
    message.to_openwire(OpenWireView {
        id: MessageId::default(),
        takes_senders_id: false,
        destination: sent(&[]).destination,
        manager: "QM1",
        spell: &|_| None,
        takes_raw,
    })
}

#[test]
fn content_leaves_on_openwire_as_it_arrived_even_if_its_body_is_malformed() {
    let mut sent = sent(&[("AMQ_SCHEDULED_DELAY", Value::Long(5)), ("k", "v".into())]);
    sent.body.is_compressed = true;
    let message = stored(&sent);
    assert_eq!(message.envelope.deliver_at, Some(Timestamp(NOON.0 + 5)));
    sent.arrival = NOON.0.cast_signed() + 5;
    assert_eq!(dispatched(&message, false).unwrap(), sent);
    assert!(matches!(message.to_jms(), Err(ConversionError::Body(_))));
    let for_mq = through_mq(&message, Properties::All).to_jms().unwrap();
    assert_eq!(
        for_mq.body,
        Body::Bytes(sent.body.content.unwrap().to_bytes())
    );
    assert_eq!(for_mq.properties, [("k".to_owned(), "v".into())]);
}

#[test]
fn a_compressed_body_counts_as_inflated_also_when_it_is_read_from_a_store() {
    let thousand_zeros = hex::decode("789c63601805a360140c77000003e80001").unwrap();
    let mut sent = sent(&[]);
    sent.body = wire::Body::new(wire::BodyKind::Object, vec![0; 1000]).into();
    let plain = stored(&sent);
    sent.body.content = Some(thousand_zeros.into());
    sent.body.is_compressed = true;
    let send = |max| Message::from_openwire(&sent, Sender::default().limited_to(max), NOON);
    for message in [&*send(1000).unwrap(), &stored(&sent)] {
        assert_eq!(message.length(), plain.length());
        assert!(message.size() < 100);
    }
    assert!(send(999).unwrap_err().to_string().contains("inflates"));
}

#[test]
fn properties_that_a_conversion_could_not_keep_are_refused() {
    let send = |count| {
        let sent = sent(&vec![("p", Value::Null); count]);
        Message::from_openwire(&sent, &mut Sender::default(), NOON)
    };
    let kept = send(PROPERTIES_MAX).unwrap().to_jms().unwrap().properties;
    assert_eq!(kept.len(), PROPERTIES_MAX);
    assert!(send(PROPERTIES_MAX + 1).is_err());
}

#[test]
fn mq_data_that_cannot_be_converted_is_refused_or_given_raw() {
    let message = mq_text(&["<usr><a></usr>"], "x");
    assert!(dispatched(&message, false).is_err());
    let body = dispatched(&message, true).unwrap().body;
    assert_eq!(
        (body.kind, body.content.unwrap().len()),
        (wire::BodyKind::Bytes, message.length())
    );
}

#[test]
fn a_report_property_takes_only_its_own_options() {
    let asks = |value| {
        Message::from_openwire(
            &sent(&[("JMS_IBM_Report_COA", value)]),
            &mut Sender::default(),
            NOON,
        )
    };
    assert_eq!(
        asks(Value::Int(0x300)).unwrap().envelope.reports,
        ReportOptions::COA_WITH_DATA
    );
    for wrong in [Value::Int(0x800), Value::Int(-1), Value::Boolean(true)] {
        assert!(asks(wrong).is_err());
    }
}

#[test]
fn a_selector_may_name_a_long_id_in_either_form() {
    let message = stored(&sent(&[]));
    let mut reply = mq_text(&[], "reply");
    reply.envelope.correlation_id = message.envelope.message_id;
    let other = LONG_ID.replace(":4", ":5");
    for (id, expected) in [
        (LONG_ID, true),
        (&id_to_text(&message.envelope.message_id), true),
        (&other, false),
    ] {
        let selector = |header| Selector::parse(&format!("{header} = '{id}'")).unwrap();
        assert_eq!(
            message.matches(&selector("JMSMessageID"), 0),
            expected,
            "{id}"
        );
        assert_eq!(
            reply.matches(&selector("JMSCorrelationID"), 0),
            expected,
            "{id}"
        );
    }
}

#[test]
fn foreign_ids_pass_through_mq_only_while_the_descriptor_keeps_them() {
    let original = stored(&wire::Message {
        correlation_id: Some(LONG_ID.into()),
        ..sent(&[])
    });
    let ids = |message: &Message| {
        let content = message.to_jms().unwrap();
        [content.message_id.unwrap(), content.correlation_id.unwrap()]
    };
    let mut forwarded = through_mq(&original, Properties::All);
    assert_eq!(ids(&forwarded), [LONG_ID; 2]);
    let new = [Id::new(b"new"), Id::new(b"other")];
    [
        forwarded.envelope.message_id,
        forwarded.envelope.correlation_id,
    ] = new;
    assert_eq!(ids(&forwarded), new.each_ref().map(id_to_text));
}
