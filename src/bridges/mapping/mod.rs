//! A message as peers see it, whichever their protocol.
//!
//! Headers that begin with `mq_` are the gateway's. Their names are public and can never change.

mod body;
mod descriptor;
pub mod escape;
#[cfg(test)]
pub mod tests;

use std::fmt::Display;
use std::time::Duration;

use bytes::Bytes;
use mqgate_codecs::Chars;
use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::{ApplicationType, Id, MessageType, Reason};

use crate::config;
use crate::message::{
    ConversionError, DeliveryId, Envelope, JmsContent, Message, PRIORITY_MAX, Report, Timestamp,
    parse_id,
};

pub const DELIVERY_ID: &str = "mq_delivery_id";
pub const MESSAGE_ID: &str = "mq_message_id";
pub const JMS_TYPE: &str = "mq_jms_type";
pub const PERSISTENT: &str = "mq_persistent";
pub const PRIORITY: &str = "mq_priority";
pub const TIMESTAMP: &str = "mq_timestamp";
const MESSAGE_TYPE: &str = "mq_message_type";
const RECEIPT_TO: &str = "mq_receipt_to";

/// What a message from a peer names as the program that put it.
const APPLICATION_NAME: &str = "mqgate bridge";

/// Each protocol moves the headers that it has fields for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parcel {
    pub correlation_id: Option<String>,
    /// What is left of it.
    pub lifetime: Option<Duration>,
    /// Under their names on the wire.
    pub headers: Vec<(String, Value)>,
    pub content_type: Option<String>,
    /// Whether the body is marked as UTF-8.
    pub is_text: bool,
    pub body: Bytes,
    /// What was wrong with it on the wire. It can then only be dead-lettered.
    pub flaw: Option<Unfit>,
}

/// Why a message can never cross a route.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unfit {
    pub reason: Reason,
    pub cause: String,
}

impl Unfit {
    pub fn new(reason: Reason, cause: impl Display) -> Self {
        Self {
            reason,
            cause: cause.to_string(),
        }
    }

    pub fn address(cause: impl Display) -> Self {
        Self::new(Reason::TOPIC_STRING_ERROR, cause)
    }

    pub fn header(cause: impl Display) -> Self {
        Self::new(Reason::HEADER_ERROR, cause)
    }
}

impl From<ConversionError> for Unfit {
    fn from(error: ConversionError) -> Self {
        Self::new(error.reason(), error)
    }
}

impl Parcel {
    /// `receipt_to` is named only if the message asks for a COD.
    pub fn pack(
        message: &Message,
        id: DeliveryId,
        body: config::Body,
        receipt_to: Option<&str>,
        now: Timestamp,
    ) -> Result<Self, Unfit> {
        let content = message.to_jms()?;
        let envelope = &message.envelope;
        let escaped = |(name, value): &(String, Value)| (escape::name(name), value.clone());
        let mut parcel = Self {
            correlation_id: content.correlation_id.clone(),
            lifetime: envelope.expires_at.map(|end| now.until(end)),
            headers: content.properties.iter().map(escaped).collect(),
            ..Self::default()
        };
        parcel.add_text(DELIVERY_ID, Some(&id.to_string()));
        parcel.add_text(MESSAGE_ID, content.message_id.as_deref());
        parcel.add_text(JMS_TYPE, content.jms_type.as_deref());
        let receipt_to = receipt_to.filter(|_| message.asks_for(Report::Delivery));
        parcel.add_text(RECEIPT_TO, receipt_to);
        let timestamp = content.timestamp.and_then(|time| time.0.try_into().ok());
        parcel.add(TIMESTAMP, timestamp.map(Value::Long));
        descriptor::pack(envelope, &content, &mut parcel);
        body::pack(&content, body, &mut parcel)?;
        Ok(parcel)
    }

    /// The message is persistent whatever its sender chose: the peer forgets it once it is
    /// acknowledged, and most senders choose nothing.
    pub fn unpack(&self, body: config::Body, now: Timestamp) -> Result<Message, Unfit> {
        match &self.flaw {
            Some(flaw) => Err(flaw.clone()),
            None => Ok(self.message(body::unpack(self, body)?, now)),
        }
    }

    /// With the body's bytes as they came, for the dead-letter queue.
    pub fn unpack_raw(&self, now: Timestamp) -> Message {
        self.message(body::unpack_bytes(self), now)
    }

    /// The message that this one is a receipt for or a reply to. A report is neither.
    pub fn answers(&self) -> Option<Id> {
        let is_report = self.number(MESSAGE_TYPE) == Some(MessageType::REPORT.0);
        parse_id(self.correlation_id.as_deref()?).filter(|_| !is_report)
    }

    pub fn delivery_id(&self) -> Option<DeliveryId> {
        self.header(DELIVERY_ID)?.as_str()?.parse().ok()
    }

    pub fn header(&self, name: &str) -> Option<&Value> {
        let (_, value) = self.headers.iter().find(|(known, _)| known == name)?;
        Some(value)
    }

    pub fn number<T: TryFrom<i64>>(&self, name: &str) -> Option<T> {
        self.header(name)?.to_i64()?.try_into().ok()
    }

    pub fn add(&mut self, name: &str, value: Option<Value>) {
        self.headers
            .extend(value.map(|value| (name.to_owned(), value)));
    }

    pub fn add_text(&mut self, name: &str, text: Option<&str>) {
        self.add(name, text.filter(|text| !text.is_empty()).map(Value::from));
    }

    pub fn take(&mut self, name: &str) -> Option<Value> {
        let position = self.headers.iter().position(|(known, _)| known == name)?;
        Some(self.headers.remove(position).1)
    }

    fn message(&self, body: JmsContent, now: Timestamp) -> Message {
        let property =
            |(name, value): &(String, Value)| Some((escape::property_name(name)?, value.clone()));
        let content = JmsContent {
            message_id: self.header(MESSAGE_ID).map(Value::to_text),
            correlation_id: self.correlation_id.clone(),
            jms_type: self.header(JMS_TYPE).map(Value::to_text),
            timestamp: Some(self.number(TIMESTAMP).map_or(now, Timestamp)),
            properties: self.headers.iter().filter_map(property).collect(),
            ..body
        };
        let defaults = Envelope::default();
        let priority = self.number(PRIORITY).unwrap_or(defaults.priority);
        let envelope = Envelope {
            priority: priority.clamp(0, PRIORITY_MAX.into()),
            expires_at: self.lifetime.map(|lifetime| now + lifetime),
            origin: now.origin(ApplicationType::QUEUE_MANAGER, Chars::new(APPLICATION_NAME)),
            ..defaults
        };
        Message::from_jms(envelope, content)
    }
}
