//! A message: a typed envelope, which the broker acts on, and content, which it only carries.
//!
//! Content leaves on its own protocol as the bytes that arrived. Any other protocol gets it
//! through one typed model, [`JmsContent`]. The journal stores these types by field position, so a
//! change to any of them is a new stored format: see `stored.rs`.

mod dead_letter;
mod delivery_id;
mod destination;
mod jms;
pub mod long_id;
mod mq;
mod mq_jms;
mod openwire;
mod property_name;
mod report;
mod segments;
mod selection;
mod stored;
#[cfg(test)]
mod tests;
mod timestamp;
mod transmission;
mod units;

use bytes::Bytes;
use mqgate_codecs::Chars;

use mqgate_codecs::mq::{
    Coding, Feedback, Format, Grouping, Id, Identity, MessageType, Origin, Reason, ReportOptions,
};
use serde::{Deserialize, Serialize};

pub use delivery_id::DeliveryId;
pub use destination::{queue_address, queue_name, topic_string};
pub use jms::{Body, ConversionError, JmsContent, id_from_text, id_to_text, parse_id};
pub use mq::{MqView, Properties};
pub use openwire::{OpenWireContent, OpenWireView, Sender};
pub use report::{Report, Reporter};
pub use stored::append_stored;
pub use timestamp::Timestamp;
pub use units::{Part, Units};

/// The largest message that any definition may allow.
pub const MESSAGE_LENGTH_MAX: u32 = 100 * 1024 * 1024;
pub const PRIORITY_MAX: u8 = 9;
/// What JMS gives a message whose sender names no priority.
const PRIORITY_JMS_DEFAULT: i32 = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub envelope: Envelope,
    pub content: Content,
}

/// MQ's descriptor says the most of any protocol's, so the envelope uses its terms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Envelope {
    /// The broker makes one if this is none.
    pub message_id: Id,
    pub correlation_id: Id,
    pub kind: MessageType,
    pub feedback: Feedback,
    /// Above [`PRIORITY_MAX`] it is kept, and queued as that.
    pub priority: i32,
    pub persistent: bool,
    pub expires_at: Option<Timestamp>,
    /// No consumer sees it before then.
    pub deliver_at: Option<Timestamp>,
    pub reply_to: Address,
    pub reports: ReportOptions,
    pub grouping: Grouping,
    pub identity: Identity,
    pub origin: Origin,
    pub origin_data: Chars<4>,
    /// Set while the message is on the dead-letter queue. Its content stays as it was.
    pub dead_letter: Option<Box<DeadLetter>>,
    /// Set while it is on a transmission queue.
    pub destination: Option<Box<Address>>,
    /// Set on a subscription's copy.
    pub publication: Option<Box<Publication>>,
    /// How many routes to peers it has crossed, for finding loops.
    pub hops: u8,
}

/// A persistent datagram, as JMS sends by default.
impl Default for Envelope {
    fn default() -> Self {
        Self {
            message_id: Id::NONE,
            correlation_id: Id::NONE,
            kind: MessageType::DATAGRAM,
            feedback: Feedback::NONE,
            priority: PRIORITY_JMS_DEFAULT,
            persistent: true,
            expires_at: None,
            reply_to: Address::default(),
            reports: ReportOptions::empty(),
            grouping: Grouping::default(),
            identity: Identity::default(),
            origin: Origin::default(),
            origin_data: Chars::BLANK,
            dead_letter: None,
            deliver_at: None,
            destination: None,
            publication: None,
            hops: 0,
        }
    }
}

/// A queue at a queue manager. An empty manager is this one; an empty queue is no address.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub queue: String,
    pub manager: String,
}

impl Address {
    pub fn local(queue: &str) -> Self {
        Self {
            queue: queue.to_owned(),
            manager: String::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeadLetter {
    pub reason: Reason,
    pub destination: Address,
    /// Who set it aside, and when.
    pub origin: Origin,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Publication {
    pub topic: String,
    /// Whether it was published before the subscription asked for it.
    pub is_retained: bool,
    /// The subscription's.
    pub user_data: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    /// As an MQ client put it: any MQ headers, then the application's data.
    Mq {
        coding: Coding,
        data: Bytes,
    },
    Jms(JmsContent),
    OpenWire(OpenWireContent),
}

impl Message {
    /// What counts against a maximum message length.
    pub fn length(&self) -> usize {
        match &self.content {
            Content::Mq { data, .. } => data.len(),
            Content::Jms(content) => content.length(),
            Content::OpenWire(content) => content.length(),
        }
    }

    /// About what its content takes in memory.
    pub fn size(&self) -> usize {
        match &self.content {
            Content::Mq { data, .. } => data.len(),
            Content::Jms(content) => content.size(),
            Content::OpenWire(content) => content.size(),
        }
    }

    /// Whether an MQ client put it without an RFH2.
    pub fn is_plain_mq(&self) -> bool {
        matches!(&self.content, Content::Mq { coding, .. } if coding.format.normalised() != Format::RFH2)
    }

    pub fn topic(&self) -> Option<&str> {
        Some(&self.envelope.publication.as_ref()?.topic)
    }

    /// Whether it is wrapped for another destination than the queue it is on. Such a message has
    /// neither arrived nor been delivered.
    pub fn is_in_transit(&self) -> bool {
        let wrapped = |format: Format| {
            matches!(
                format.normalised(),
                Format::DEAD_LETTER | Format::TRANSMISSION
            )
        };
        self.envelope.dead_letter.is_some()
            || self.envelope.destination.is_some()
            || matches!(&self.content, Content::Mq { coding, .. } if wrapped(coding.format))
    }
}
