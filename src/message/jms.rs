//! The typed model that every protocol converts to and from.

use std::borrow::Cow;

use bytes::Bytes;
use mqgate_codecs::DecodeError;
use mqgate_codecs::ccsid::TextError;
use mqgate_codecs::jms::{GROUP_ID, GROUP_SEQUENCE, Value};
use mqgate_codecs::mq::{Coding, Format, Id, MessageFlags, Reason};
use serde::{Deserialize, Serialize};

use super::{Content, Envelope, Message, Timestamp, long_id, mq_jms};

/// What a JMS client would see of a message, beside its envelope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JmsContent {
    /// As its sender knows it. The envelope holds the 24-byte form that gets match.
    pub message_id: Option<String>,
    /// Likewise.
    pub correlation_id: Option<String>,
    pub jms_type: Option<String>,
    pub timestamp: Option<Timestamp>,
    /// In place of a reply queue. It comes only from content that is stored in another form.
    #[serde(skip)]
    pub reply_topic: Option<String>,
    /// The application's, with `JMSXGroupID`, `JMSXGroupSeq` and `JMS_BEA_*` under those names.
    pub properties: Vec<(String, Value)>,
    /// How the bytes of the body are coded.
    pub coding: Coding,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Body {
    Empty,
    /// In the content's CCSID: see [`JmsContent::text`].
    Text(Bytes),
    Bytes(Bytes),
    /// A serialised Java object, which is never opened.
    Object(Bytes),
    Map(Vec<(String, Value)>),
    Stream(Vec<Value>),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConversionError {
    #[error("a header is malformed: {0}")]
    Header(#[from] DecodeError),
    #[error("the body is malformed: {0}")]
    Body(DecodeError),
    #[error("the body is not text: {0}")]
    Text(#[from] TextError),
}

impl ConversionError {
    /// What its dead letter says.
    pub fn reason(&self) -> Reason {
        match self {
            Self::Header(_) => Reason::RFH_ERROR,
            Self::Text(TextError::Unsupported(_)) => Reason::SOURCE_CCSID_ERROR,
            Self::Text(_) => Reason::NOT_CONVERTED,
            Self::Body(_) => Reason::FORMAT_ERROR,
        }
    }
}

impl JmsContent {
    /// Without headers or properties. A text body must be UTF-8.
    pub fn new(body: Body) -> Self {
        Self {
            message_id: None,
            correlation_id: None,
            jms_type: None,
            timestamp: None,
            reply_topic: None,
            properties: Vec::new(),
            coding: Coding::utf8(match body {
                Body::Text(_) | Body::Map(_) | Body::Stream(_) => Format::STRING,
                Body::Empty | Body::Bytes(_) | Body::Object(_) => Format::NONE,
            }),
            body,
        }
    }

    pub fn property(&self, name: &str) -> Option<&Value> {
        self.properties
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, value)| value)
    }

    /// Decodes the bytes of this content's body.
    pub fn text<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, str>, ConversionError> {
        Ok(self
            .coding
            .ccsid
            .decode(bytes, self.coding.encoding.order())?)
    }

    /// Sets the ids and the group that the content implies.
    pub fn describe(&self, envelope: &mut Envelope) {
        if let Some(id) = self.message_id.as_deref().and_then(parse_id) {
            envelope.message_id = id;
        }
        if let Some(text) = &self.correlation_id {
            envelope.correlation_id = id_from_text(text);
        }
        if let Some(group) = self.property(GROUP_ID) {
            let sequence = self.property(GROUP_SEQUENCE).and_then(Value::to_i64);
            envelope.grouping.group_id = id_from_text(&group.to_text());
            envelope.grouping.sequence = sequence
                .and_then(|number| number.try_into().ok())
                .unwrap_or(1);
            envelope.grouping.flags |= MessageFlags::IN_GROUP;
        }
    }

    /// Whether a descriptor can say all of it but the body.
    pub fn fits_descriptor(&self) -> bool {
        let is_group = |(name, _): &(String, Value)| name == GROUP_ID || name == GROUP_SEQUENCE;
        self.jms_type.is_none() && self.properties.iter().all(is_group)
    }

    pub(super) fn size(&self) -> usize {
        let items = match &self.body {
            Body::Map(entries) => size_of_val(&entries[..]),
            Body::Stream(items) => size_of_val(&items[..]),
            _ => 0,
        };
        self.length() + size_of_val(&self.properties[..]) + items
    }

    pub(super) fn length(&self) -> usize {
        // No value is free, or a batch that is bounded by length could hold any number of them.
        let value = |value: &Value| match value {
            Value::String(text) => text.len().max(1),
            Value::Bytes(bytes) => bytes.len().max(1),
            _ => size_of::<i64>(),
        };
        let pairs = |pairs: &[(String, Value)]| {
            pairs
                .iter()
                .map(|(name, item)| name.len() + value(item))
                .sum::<usize>()
        };
        let headers = [&self.message_id, &self.correlation_id, &self.jms_type];
        let body = match &self.body {
            Body::Empty => 0,
            Body::Text(bytes) | Body::Bytes(bytes) | Body::Object(bytes) => bytes.len(),
            Body::Map(entries) => pairs(entries),
            Body::Stream(items) => items.iter().map(value).sum(),
        };
        headers
            .into_iter()
            .flatten()
            .map(String::len)
            .sum::<usize>()
            + pairs(&self.properties)
            + body
    }
}

impl Message {
    /// Sets the envelope's ids and group from the content, as IBM's client does from the same text.
    pub fn from_jms(mut envelope: Envelope, content: JmsContent) -> Self {
        content.describe(&mut envelope);
        Self {
            envelope,
            content: Content::Jms(content),
        }
    }

    /// What the content leaves unsaid is filled in from the envelope, so `message_id` is always set.
    pub fn to_jms(&self) -> Result<JmsContent, ConversionError> {
        let mut content = match &self.content {
            Content::Mq { coding, data } => mq_jms::read(&self.envelope, *coding, data)?,
            Content::Jms(content) => content.clone(),
            Content::OpenWire(content) => content.to_jms()?,
        };
        let Envelope {
            message_id,
            correlation_id,
            origin,
            grouping,
            ..
        } = &self.envelope;
        content
            .message_id
            .get_or_insert_with(|| id_to_text(message_id));
        content.correlation_id = content
            .correlation_id
            .or_else(|| correlation_id.some().as_ref().map(id_to_text));
        content.timestamp = content.timestamp.or_else(|| Timestamp::of_origin(origin));
        if grouping.flags.contains(MessageFlags::IN_GROUP) && content.property(GROUP_ID).is_none() {
            content
                .properties
                .retain(|(name, _)| name != GROUP_SEQUENCE);
            content.properties.push((
                GROUP_ID.into(),
                Value::String(id_to_text(&grouping.group_id)),
            ));
            content
                .properties
                .push((GROUP_SEQUENCE.into(), Value::Int(grouping.sequence)));
        }
        Ok(content)
    }
}

/// As JMS shows an id: `ID:` and 48 hex digits.
pub fn id_to_text(id: &Id) -> String {
    format!("ID:{}", hex::encode(id.0))
}

/// The id that a message id of MQ's or of ActiveMQ's stands for.
pub fn parse_id(text: &str) -> Option<Id> {
    parse_hex_id(text).or_else(|| long_id::fold(text))
}

/// The reverse of [`id_to_text`].
pub(super) fn parse_hex_id(text: &str) -> Option<Id> {
    let mut id = Id::NONE;
    hex::decode_to_slice(text.strip_prefix("ID:")?, &mut id.0).ok()?;
    Some(id)
}

/// The id that stands for any text: the one it spells, or else its first 24 bytes.
pub fn id_from_text(text: &str) -> Id {
    parse_id(text).unwrap_or_else(|| Id::new(text.as_bytes()))
}
