//! A message as peers see it, whichever their protocol. Headers that begin with `mq_` are the
//! gateway's.

mod body;
mod descriptor;
pub mod escape;
pub mod header;
pub mod ids;
pub mod structured;
#[cfg(test)]
pub mod tests;
pub mod types;

use std::fmt::Display;
use std::time::Duration;

use bytes::Bytes;
use mqgate_codecs::Chars;
use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::{ApplicationType, MessageType, Reason};

use crate::config;
use crate::message::{
    Content, ConversionError, DeliveryId, Envelope, JmsContent, Message, PRIORITY_MAX, Report,
    Timestamp,
};

/// What a message from a peer names as the program that put it.
const APPLICATION_NAME: &str = "mqgate bridge";
/// A message that has crossed more routes to peers is taken to be circling.
const HOPS_MAX: u8 = 8;

/// Each protocol moves the headers that it has fields for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parcel {
    pub correlation_id: Option<String>,
    /// The correlation id as MQTT has it, which need not be text.
    pub correlation_data: Option<Bytes>,
    /// A queue or topic on the peer.
    pub reply_to: Option<String>,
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

    pub fn unmatched() -> Self {
        Self::new(
            Reason::MSG_NOT_MATCHED,
            "the route's selector does not match it",
        )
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
            lifetime: envelope.expires_at.map(|end| now.until(end)),
            headers: content.properties.iter().map(escaped).collect(),
            ..Self::default()
        };
        parcel.correlate(content.correlation_id.as_deref());
        parcel.add_text(header::DELIVERY_ID, Some(&id.to_string()));
        parcel.add(header::HOPS, Some(Value::Int(i32::from(envelope.hops) + 1)));
        parcel.add_text(header::MESSAGE_ID, content.message_id.as_deref());
        parcel.add_text(header::JMS_TYPE, content.jms_type.as_deref());
        parcel.add_text(header::TOPIC, message.topic());
        let receipt_to = receipt_to.filter(|_| message.asks_for(Report::Delivery));
        parcel.add_text(header::RECEIPT_TO, receipt_to);
        let time = |time: Option<Timestamp>| time?.0.try_into().ok().map(Value::Long);
        parcel.add(header::TIMESTAMP, time(content.timestamp));
        parcel.add(header::EXPIRES_AT, time(envelope.expires_at));
        let is_plain = message.is_plain_mq().then_some(Value::Boolean(true));
        parcel.add(header::PLAIN, is_plain);
        descriptor::pack(envelope, &content, &mut parcel);
        body::pack(&content, body, &mut parcel)?;
        parcel.add_text(header::CHECKSUM, Some(&parcel.checksum()));
        Ok(parcel)
    }

    pub fn correlate(&mut self, id: Option<&str>) {
        self.take(header::CORRELATION_ID);
        self.correlation_id = id.map(ids::stand_in);
        self.add_text(header::CORRELATION_ID, id.filter(|id| !ids::is_short(id)));
    }

    pub fn crc(&self) -> u32 {
        crc32fast::hash(&self.body)
    }

    fn checksum(&self) -> String {
        format!("{:08x}", self.crc())
    }

    /// Applications copy headers to the messages that they derive. The gateway's would describe
    /// another message then, and its delivery id would make this one a repeat.
    pub fn drop_stale_headers(&mut self) {
        let checksum = self.header(header::CHECKSUM).map(Value::to_text);
        if checksum.is_some_and(|checksum| checksum != self.checksum()) {
            self.drop_own_headers();
        }
    }

    pub fn drop_own_headers(&mut self) {
        self.headers
            .retain(|(name, _)| escape::property_name(name).is_some());
    }

    /// Its id at the gateway that sent it, if one did. Stale headers must have been dropped.
    pub fn origin(&self) -> Option<DeliveryId> {
        self.header(header::CHECKSUM).and(self.delivery_id())
    }

    /// The message has no reply address yet.
    pub fn unpack(&self, body: config::Body, now: Timestamp) -> Result<Message, Unfit> {
        self.flaw.clone().map_or(Ok(()), Err)?;
        let hops = self.number::<u64>(header::HOPS).unwrap_or(0);
        let hops = u8::try_from(hops).ok().filter(|hops| *hops <= HOPS_MAX);
        let hops = hops.ok_or_else(|| {
            let cause = format!("it has crossed over {HOPS_MAX} routes, so they form a loop");
            Unfit::new(Reason::MAX_ACTIVITIES, cause)
        })?;
        let content = self.content(body::unpack(self, body)?, now);
        let was_plain = self.flag(header::PLAIN) == Some(true) && content.fits_descriptor();
        let plain = match was_plain || matches!(body, config::Body::Mqstr(_)) {
            true => body::plain(&content, body)?,
            false => None,
        };
        let mut message = self.message(content, now);
        descriptor::unpack(self, &mut message.envelope)?;
        message.envelope.hops = hops;
        message.content = plain.unwrap_or(message.content);
        Ok(message)
    }

    /// As IBM's JMS client does, it gives no RFH2 to a requester that sent none.
    pub fn unpack_reply(&self, was_asked_plainly: bool, now: Timestamp) -> Result<Message, Unfit> {
        let mut message = self.unpack(config::Body::Auto, now)?;
        if let Content::Jms(content) = &message.content
            && was_asked_plainly
            && self.origin().is_none()
            && let Some(plain) = body::plain(content, config::Body::Auto)?
        {
            message.content = plain;
        }
        Ok(message)
    }

    /// The routing key or topic that a template gives for it.
    pub fn address(&self, template: &str) -> Result<String, Unfit> {
        let property = |name: &str| self.header(&escape::name(name)).map(Value::to_text);
        config::template::fill(template, property).map_err(Unfit::address)
    }

    /// With the body's bytes as they came, for the dead-letter queue.
    pub fn unpack_raw(&self, now: Timestamp) -> Message {
        let mut message = self.message(self.content(body::unpack_bytes(self), now), now);
        // As much of it as can be read.
        _ = descriptor::unpack(self, &mut message.envelope);
        message
    }

    pub fn is_report(&self) -> bool {
        self.number(header::MESSAGE_TYPE) == Some(MessageType::REPORT.0)
    }

    /// The id of the message that this one may be a reply to. A report is none.
    pub fn answers(&self) -> Option<&str> {
        self.true_correlation_id().filter(|_| !self.is_report())
    }

    /// The field may hold only a stand-in.
    pub fn true_correlation_id(&self) -> Option<&str> {
        let id = self.text(header::CORRELATION_ID);
        id.or(self.correlation_id.as_deref())
            .filter(|id| !id.is_empty())
    }

    pub fn delivery_id(&self) -> Option<DeliveryId> {
        self.text(header::DELIVERY_ID)?.parse().ok()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.header(name)?.as_str()
    }

    fn flag(&self, name: &str) -> Option<bool> {
        self.header(name)?.to_text().parse().ok()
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

    fn content(&self, body: JmsContent, now: Timestamp) -> JmsContent {
        let property =
            |(name, value): &(String, Value)| Some((escape::property_name(name)?, value.clone()));
        let timestamp = self.number(header::TIMESTAMP).map(Timestamp);
        JmsContent {
            message_id: self.header(header::MESSAGE_ID).map(Value::to_text),
            correlation_id: self.true_correlation_id().map(str::to_owned),
            jms_type: self.header(header::JMS_TYPE).map(Value::to_text),
            timestamp: timestamp.or(self.origin().is_none().then_some(now)),
            properties: self.headers.iter().filter_map(property).collect(),
            ..body
        }
    }

    /// It is persistent unless `mq_persistent` says otherwise: the peer forgets it once it is
    /// acknowledged, and most senders choose nothing.
    fn message(&self, content: JmsContent, now: Timestamp) -> Message {
        let defaults = Envelope::default();
        let priority = self.number(header::PRIORITY).unwrap_or(defaults.priority);
        let (origin, priority_max) = match self.origin() {
            Some(_) => (descriptor::stamped(content.timestamp), i32::MAX),
            None => (
                now.origin(ApplicationType::QUEUE_MANAGER, Chars::new(APPLICATION_NAME)),
                PRIORITY_MAX.into(),
            ),
        };
        // RabbitMQ does not count a life down, and MQTT rounds it up.
        let ends = [
            self.lifetime.map(|lifetime| now + lifetime),
            self.number(header::EXPIRES_AT).map(Timestamp),
        ];
        let envelope = Envelope {
            priority: priority.clamp(0, priority_max),
            persistent: self.flag(header::PERSISTENT).unwrap_or(true),
            expires_at: ends.into_iter().flatten().min(),
            origin,
            ..defaults
        };
        Message::from_jms(envelope, content)
    }
}
