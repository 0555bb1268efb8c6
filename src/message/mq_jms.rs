//! Converts between MQ message data and the JMS model, as IBM's client maps them.

use bytes::Bytes;
use mqgate_codecs::DecodeError;
use mqgate_codecs::jms::{GROUP_ID, GROUP_SEQUENCE, Value};
use mqgate_codecs::mq::markup::Element;
use mqgate_codecs::mq::{Chain, Coding, Folder, Format, Rfh2};

use super::jms::parse_hex_id;
use super::{
    Body, ConversionError, Envelope, JmsContent, Timestamp, id_to_text, long_id, parse_id,
    property_name,
};

/// The folder for what MQ has no field for. Clients pass over it.
pub(super) const OWN_FOLDER: &str = "mqgate";
const TOPIC_SCHEME: &str = "topic://";

/// Takes the leading RFH2 headers off. Any other header belongs to the application's data.
pub(super) fn split_folders(
    coding: Coding,
    data: &Bytes,
) -> Result<(Vec<Folder>, Chain), DecodeError> {
    let mut chain = Chain::parse(coding, data.clone())?;
    let count = chain
        .headers
        .iter()
        .take_while(|header| header.is(Format::RFH2))
        .count();
    let mut folders = Vec::new();
    for header in chain.headers.drain(..count) {
        folders.append(&mut Rfh2::parse(&header)?.folders);
    }
    Ok((folders, chain))
}

pub(super) fn read(
    envelope: &Envelope,
    coding: Coding,
    data: &Bytes,
) -> Result<JmsContent, ConversionError> {
    let (folders, rest) = split_folders(coding, data)?;
    let (coding, data) = rest.join();
    let mut content = JmsContent {
        coding,
        ..JmsContent::new(Body::Empty)
    };
    let (mut domain, allowance) = (None, Folder::allowance());
    for folder in folders.iter().filter(|folder| is_property_folder(folder)) {
        let folder = folder.parse_within(&allowance)?;
        let text = |name| folder.child_value(name).map(Value::to_text);
        let number = |name| folder.child_value(name).and_then(Value::to_i64);
        match folder.name.as_str() {
            "mcd" => (domain, content.jms_type) = (text("Msd"), text("Type")),
            "jms" => {
                content.correlation_id = text("Cid");
                content.reply_topic = text("Rto").and_then(|uri| {
                    let topic = uri.strip_prefix(TOPIC_SCHEME)?;
                    Some(
                        topic
                            .split_once('?')
                            .map_or(topic, |(name, _)| name)
                            .to_owned(),
                    )
                });
                content.timestamp = number("Tms")
                    .and_then(|time| time.try_into().ok())
                    .map(Timestamp);
                let sequence = number("Seq").and_then(|number| number.try_into().ok());
                content
                    .properties
                    .extend(text("Gid").map(|group| (GROUP_ID.into(), Value::String(group))));
                content
                    .properties
                    .extend(sequence.map(|number| (GROUP_SEQUENCE.into(), Value::Int(number))));
            }
            // An application that forwards the message keeps this folder, and may change the ids.
            OWN_FOLDER => {
                content.message_id =
                    text("Mid").filter(|_| text("For") == Some(id_to_text(&envelope.message_id)));
                let long =
                    text("Cid").filter(|id| long_id::fold(id) == Some(envelope.correlation_id));
                content.correlation_id = content.correlation_id.take().or(long);
            }
            "mqext" | "mqps" => {}
            "usr" | "mq_usr" => flatten("", folder.children(), &mut content.properties),
            name => flatten(
                &format!("{name}."),
                folder.children(),
                &mut content.properties,
            ),
        }
    }
    let parse_body =
        |data: &[u8]| Ok::<_, ConversionError>(Element::parse("JMS body", &content.text(data)?)?);
    let value = |element: &Element| element.value().cloned().unwrap_or(Value::Null);
    content.body = match domain.as_deref() {
        Some("jms_none") if data.is_empty() => Body::Empty,
        Some("jms_text") => Body::Text(data),
        Some("jms_bytes") => Body::Bytes(data),
        Some("jms_object") => Body::Object(data),
        Some("jms_stream") => {
            Body::Stream(parse_body(&data)?.children().iter().map(value).collect())
        }
        Some("jms_map") => {
            // In the older style, the key is the tag.
            let key = |entry: &Element| entry.attribute("name").unwrap_or(&entry.name).to_owned();
            Body::Map(
                parse_body(&data)?
                    .children()
                    .iter()
                    .map(|entry| (key(entry), value(entry)))
                    .collect(),
            )
        }
        _ if coding.format.normalised() == Format::STRING => Body::Text(data),
        _ => Body::Bytes(data),
    };
    Ok(content)
}

/// A property in a group is named by its path.
fn flatten(prefix: &str, elements: &[Element], properties: &mut Vec<(String, Value)>) {
    for element in elements {
        let path = format!("{prefix}{}", element.name);
        match element.value() {
            Some(value) => properties.push((property_name::from_mq(&path).into(), value.clone())),
            None => flatten(&format!("{path}."), element.children(), properties),
        }
    }
}

/// The message as a JMS client would have put it on `queue`.
pub(super) fn write(envelope: &Envelope, content: &JmsContent, queue: &str) -> Chain {
    let item = |value: &Value| Element::leaf("elt", value.clone());
    let entry = |(key, value): &(String, Value)| Element {
        attributes: vec![("name".into(), key.clone())],
        ..item(value)
    };
    let (body_coding, body) = match &content.body {
        Body::Empty => (content.coding, Bytes::new()),
        Body::Text(bytes) | Body::Bytes(bytes) | Body::Object(bytes) => {
            (content.coding, bytes.clone())
        }
        Body::Map(entries) => (
            Coding::utf8(Format::STRING),
            Element::text_of_group("map", entries.iter().map(entry)).into(),
        ),
        Body::Stream(items) => (
            Coding::utf8(Format::STRING),
            Element::text_of_group("stream", items.iter().map(item)).into(),
        ),
    };

    let fields = |name, fields: &[(&str, Option<String>)]| {
        let present = fields
            .iter()
            .filter_map(|(name, text)| Some(Element::leaf(name, Value::String(text.clone()?))));
        Element::group(name, present.collect())
    };
    // An id in MQ's own form is whole in the descriptor.
    let foreign = |id: &Option<String>| id.clone().filter(|id| parse_hex_id(id).is_none());
    let (message_id, mut correlation_id) = (
        foreign(&content.message_id),
        foreign(&content.correlation_id),
    );
    // MQ applications know this one only folded, as they do the message id that it answers.
    let long_correlation_id = correlation_id.take_if(|id| long_id::fold(id).is_some());
    // A subscription puts its own in the descriptor.
    let meant = content.correlation_id.as_deref().and_then(parse_id);
    if let Some(id) = meant.filter(|id| *id != envelope.correlation_id) {
        correlation_id = Some(id_to_text(&id));
    }
    let destination = match &envelope.publication {
        Some(publication) => format!("{TOPIC_SCHEME}{}", publication.topic),
        None => format!("queue:///{queue}"),
    };
    let milliseconds = |time: Option<Timestamp>| time.map(|time| time.0.to_string());
    let jms = [
        ("Dst", Some(destination)),
        (
            "Rto",
            content
                .reply_topic
                .as_ref()
                .map(|topic| format!("{TOPIC_SCHEME}{topic}")),
        ),
        ("Tms", milliseconds(content.timestamp)),
        ("Exp", milliseconds(envelope.expires_at)),
        ("Cid", correlation_id),
        (
            "Dlv",
            Some(if envelope.persistent { "2" } else { "1" }.to_owned()),
        ),
        ("Gid", content.property(GROUP_ID).map(Value::to_text)),
        (
            "Seq",
            content
                .property(GROUP_SEQUENCE)
                .map(|_| envelope.grouping.sequence.to_string()),
        ),
    ];
    let own = content
        .properties
        .iter()
        .filter(|(name, _)| name != GROUP_ID && name != GROUP_SEQUENCE);
    let folders = [
        fields(
            "mcd",
            &[
                ("Msd", Some(domain(&content.body).to_owned())),
                ("Type", content.jms_type.clone()),
            ],
        ),
        fields("jms", &jms),
        Element::group(
            "usr",
            own.map(|(name, value)| Element::leaf(&property_name::to_mq(name), value.clone()))
                .collect(),
        ),
        fields(
            OWN_FOLDER,
            &[
                (
                    "For",
                    message_id
                        .as_ref()
                        .map(|_| id_to_text(&envelope.message_id)),
                ),
                ("Mid", message_id),
                ("Cid", long_correlation_id),
            ],
        ),
    ];
    let folders = folders
        .iter()
        .filter(|folder| !folder.children().is_empty())
        .map(Folder::from)
        .collect();
    Chain {
        headers: vec![Rfh2 { folders }.to_header()],
        body_coding,
        body,
    }
}

/// What `mcd.Msd` calls this kind of body.
pub(super) fn domain(body: &Body) -> &'static str {
    match body {
        Body::Empty => "jms_none",
        Body::Text(_) => "jms_text",
        Body::Bytes(_) => "jms_bytes",
        Body::Object(_) => "jms_object",
        Body::Map(_) => "jms_map",
        Body::Stream(_) => "jms_stream",
    }
}

pub(super) fn is_property_folder(folder: &Folder) -> bool {
    folder.holds_properties() || folder.name() == OWN_FOLDER
}
