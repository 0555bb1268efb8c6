//! Makes a message from fields.

use bytes::Bytes;
use mqgate_codecs::mq::markup::Element;
use mqgate_codecs::mq::{Chain, Coding, Folder, Format, Rfh2};

use super::Field;
use crate::config::object_name;
use crate::message::{Content, Envelope, Message, Timestamp, id_from_text, id_to_text};

/// A later field overrides an earlier one. The message is in JMS's form only if a field needs that.
pub fn build(fields: &[Field], now: Timestamp) -> Result<Message, String> {
    let mut envelope = Envelope::default();
    let mut coding = Coding::utf8(Format::NONE);
    let (mut body, mut format, mut body_type, mut jms_type) = (None, None, None, None);
    let (mut correlation, mut properties) = (None, Vec::new());
    for field in fields {
        match field {
            Field::Text(_) | Field::Bytes(_) if body.is_some() => {
                return Err("a message has one of text, hex, file and binary_file".to_owned());
            }
            Field::Text(_) | Field::Bytes(_) => body = Some(field),
            Field::Format(name) => format = Some(*name),
            Field::Ccsid(ccsid) => coding.ccsid = *ccsid,
            Field::Encoding(encoding) => coding.encoding = *encoding,
            Field::BodyType(kind) => body_type = Some(*kind),
            Field::JmsType(text) => jms_type = Some(text.clone()),
            Field::Type(kind) => envelope.kind = *kind,
            Field::Feedback(feedback) => envelope.feedback = *feedback,
            Field::Report(options) => envelope.reports = *options,
            Field::MessageId(id) => envelope.message_id = id_from_text(id),
            Field::CorrelationId(id) => {
                envelope.correlation_id = id_from_text(id);
                correlation = Some(id.clone()).filter(|id| !id.is_empty());
            }
            Field::ReplyTo(name) if name.is_empty() => envelope.reply_to.queue.clear(),
            Field::ReplyTo(name) => envelope.reply_to.queue = object_name(name)?,
            Field::ReplyManager(name) => envelope.reply_to.manager.clone_from(name),
            Field::Priority(priority) => envelope.priority = *priority,
            Field::Persistent(switch) => envelope.persistent = *switch,
            Field::Expiry(life) => envelope.expires_at = life.map(|life| now + life),
            Field::GroupId(id) => envelope.grouping.group_id = id_from_text(id),
            Field::Sequence(number) => envelope.grouping.sequence = *number,
            Field::Offset(number) => envelope.grouping.offset = *number,
            Field::Flags(flags) => envelope.grouping.flags = *flags,
            Field::Property(name, value) => properties.push((name.clone(), value.clone())),
            _ => {
                return Err(format!(
                    "{} can be expected, and not set",
                    field.spelling().0
                ));
            }
        }
    }
    let is_text = match body_type {
        Some(kind) => matches!(kind, "text" | "map" | "stream"),
        None => matches!(body, Some(Field::Text(_))),
    };
    coding.format = format.unwrap_or(if is_text {
        Format::STRING
    } else {
        Format::NONE
    });
    let data = match body {
        Some(Field::Text(text)) => {
            let bytes = coding.ccsid.encode(text, coding.encoding.order());
            Bytes::copy_from_slice(&bytes.map_err(|cause| cause.to_string())?)
        }
        Some(Field::Bytes(bytes)) => bytes.clone(),
        _ => Bytes::new(),
    };

    // A descriptor has room for the whole of a short correlation id.
    let is_long = |id: &String| {
        id.len() > envelope.correlation_id.0.len() && *id != id_to_text(&envelope.correlation_id)
    };
    let is_jms = body_type.is_some()
        || jms_type.is_some()
        || !properties.is_empty()
        || correlation.as_ref().is_some_and(is_long);
    let (coding, data) = with_body_type(body_type, coding, data);
    let plain = Message {
        envelope,
        content: Content::Mq { coding, data },
    };
    if !is_jms {
        return Ok(plain);
    }
    let mut content = plain.to_jms().map_err(|cause| cause.to_string())?;
    (content.message_id, content.correlation_id) = (None, correlation);
    (content.jms_type, content.timestamp) = (jms_type, Some(now));
    content
        .properties
        .retain(|(name, _)| properties.iter().all(|(own, _)| own != name));
    content.properties.append(&mut properties);
    let mut message = Message::from_jms(plain.envelope.clone(), content);
    if !plain.envelope.grouping.group_id.is_none() {
        message.envelope.grouping = plain.envelope.grouping;
    }
    Ok(message)
}

/// A map or stream is written as the markup that IBM's client sends, and read back from that.
fn with_body_type(kind: Option<&str>, body_coding: Coding, body: Bytes) -> (Coding, Bytes) {
    let header = kind.map(|kind| {
        let domain = Element::leaf("Msd", format!("jms_{kind}").as_str().into());
        let folders = vec![Folder::from(&Element::group("mcd", vec![domain]))];
        Rfh2 { folders }.to_header()
    });
    Chain {
        headers: header.into_iter().collect(),
        body_coding,
        body,
    }
    .join()
}
