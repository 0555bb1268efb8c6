//! Lists the fields of a message.

use mqgate_codecs::length_field;
use mqgate_codecs::mq::{Chain, DeadLetterHeader, Format, Id};

use super::Field;
use crate::message::{
    Body, Content, Message, MqView, Properties, Timestamp, id_from_text, id_to_text,
};

/// As an MQ client would get it, looking through a dead-letter header. A text body comes both as
/// text and as bytes.
pub fn observe(message: &Message, backout_count: u32, now: Timestamp) -> Vec<Field> {
    let view = MqView {
        now,
        queue: "",
        backout_count,
        properties: Properties::All,
    };
    let (descriptor, data) = message.to_mq(view);
    let (mut chain, _) = Chain::parse_sound_part(descriptor.coding, data);
    let mut dead_letter = Vec::new();
    if let Some(first) = chain
        .headers
        .first()
        .filter(|first| first.is(Format::DEAD_LETTER))
        && let Ok(header) = first.read::<DeadLetterHeader>()
    {
        dead_letter.push(Field::DeadLetterReason(header.reason));
        dead_letter.push(Field::DeadLetterQueue(header.queue.name()));
        chain.headers.remove(0);
    }
    let (coding, data) = chain.join();
    let envelope = &message.envelope;
    let inner = Message {
        envelope: envelope.clone(),
        content: Content::Mq { coding, data },
    };
    let jms = inner.to_jms().ok().filter(|_| !inner.is_plain_mq());
    if jms.is_some() {
        let count = chain
            .headers
            .iter()
            .take_while(|header| header.is(Format::RFH2))
            .count();
        chain.headers.drain(..count);
    }
    let (coding, data) = chain.join();

    let mut fields = Vec::new();
    let is_text = coding.format.normalised() == Format::STRING || data.is_empty();
    let text = is_text.then(|| coding.ccsid.decode(&data, coding.encoding.order()).ok());
    fields.extend(text.flatten().map(|text| Field::Text(text.into_owned())));
    let correlation = jms.as_ref().and_then(|jms| jms.correlation_id.clone());
    let correlation = correlation.filter(|text| id_from_text(text) == envelope.correlation_id);
    let grouping = envelope.grouping;
    fields.extend([
        Field::Bytes(data.clone()),
        Field::Length(length_field(data.len())),
        Field::Format(coding.format.normalised()),
        Field::Ccsid(coding.ccsid),
        Field::Encoding(coding.encoding),
        Field::Type(envelope.kind),
        Field::Feedback(envelope.feedback),
        Field::Report(envelope.reports),
        Field::MessageId(readable(&envelope.message_id)),
        Field::CorrelationId(correlation.unwrap_or_else(|| readable(&envelope.correlation_id))),
        Field::ReplyTo(envelope.reply_to.queue.clone()),
        Field::ReplyManager(envelope.reply_to.manager.clone()),
        Field::Priority(envelope.priority),
        Field::Persistent(envelope.persistent),
        Field::Expiry(envelope.expires_at.map(|end| now.until(end))),
        Field::GroupId(readable(&grouping.group_id)),
        Field::Sequence(grouping.sequence),
        Field::Offset(grouping.offset),
        Field::Flags(grouping.flags),
        Field::OriginalLength(grouping.original_length),
        Field::BackoutCount(descriptor.backout_count),
        Field::User(envelope.identity.user.name()),
    ]);
    if let Some(jms) = jms {
        fields.push(Field::BodyType(match jms.body {
            Body::Empty => "none",
            Body::Text(_) => "text",
            Body::Bytes(_) => "bytes",
            Body::Object(_) => "object",
            Body::Map(_) => "map",
            Body::Stream(_) => "stream",
        }));
        fields.extend(jms.jms_type.map(Field::JmsType));
        let properties = jms.properties.into_iter();
        fields.extend(properties.map(|(name, value)| Field::Property(name, value)));
    }
    fields.append(&mut dead_letter);
    fields
}

/// As text if it was made from text.
fn readable(id: &Id) -> String {
    let text = str::from_utf8(&id.0).map(|text| text.trim_end_matches('\0'));
    let text = text
        .ok()
        .filter(|text| !text.contains(char::is_control) && id_from_text(text) == *id);
    text.map_or_else(|| id_to_text(id), str::to_owned)
}
