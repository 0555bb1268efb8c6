//! What the broker's journal entries say. They are outcomes, not commands, so replaying them needs
//! none of the logic that wrote them.

use bytes::Bytes;
use mqgate_codecs::jms::Xid;
use mqgate_codecs::mq::{Feedback, Grouping, Id, MessageType};
use serde::{Deserialize, Serialize};

use super::channels::{ChannelKey, ChannelRecord};
use super::cluster::{Listener, ParkedSend, TemporaryQueue};
use super::conversations::Conversation;
use super::history_records::{Record, is_always_traced};
use super::repeats::{Mark, MarkKey};
use super::{Inhibited, StoreFailure, SubscriptionRecord};
use crate::message::{Message, PRIORITY_MAX, Report, Timestamp, Units, append_stored};
use crate::store::EntryId;

/// Stored by position, in postcard's encoding. Never change a variant: add one at the end.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Head<'a> {
    /// No entry id from this one up has been used.
    IdLimit(u64),
    /// The entry's body is the message.
    Message {
        queue: &'a str,
        summary: Summary,
    },
    /// Entries do not change, so a message's count is one of its own, replaced at each rollback.
    BackoutCount {
        queue: &'a str,
        message: u64,
        count: u32,
        /// The end of its redelivery delay.
        until: Option<Timestamp>,
    },
    /// A peer has confirmed the message, and its consumer's receipt is awaited. The entry's body is
    /// as much of the message as its COD needs.
    AwaitedReceipt {
        peer: &'a str,
        message: u64,
        message_id: Id,
        deadline: Timestamp,
    },
    /// A permanent queue that was made from a model.
    DynamicQueue {
        name: &'a str,
        model: &'a str,
        owner: Option<&'a str>,
    },
    Inhibited {
        name: &'a str,
        inhibited: Inhibited,
    },
    /// A durable one.
    Subscription(SubscriptionRecord),
    /// A topic's retained publication, as a stored message.
    Retained(&'a [u8]),
    Prepared(PreparedRecord),
    /// The entry's body is a run of history records, none of them later than `until`.
    HistoryPage {
        until: Timestamp,
        length: usize,
    },
    /// A run of history records that are in no page yet.
    RecentHistory(&'a [u8]),
    Channel(ChannelKey, ChannelRecord),
    /// A unit of work that was whole, and whose first parts have been consumed.
    BegunUnit {
        queue: &'a str,
        name: &'a str,
    },
    /// Of a put that must not be repeated.
    Mark(MarkKey),
    Conversation(Box<Conversation>),
    /// The start of a sender's long message ids.
    IdStem(&'a str),
    /// One that was defined or altered at run time.
    Object(super::ObjectRecord),
    /// The rest are only written in a cluster. This is a message for another member's temporary queue.
    Transient {
        queue: &'a str,
        summary: Summary,
    },
    TemporaryQueue(TemporaryQueue),
    Listener(Listener),
    /// A prepared XA branch, as every member knows it.
    Branch(Xid, Vec<ParkedSend>),
    /// Whether a branch that lies on another member is to commit, and the mark of that commit.
    Verdict(Xid, bool, Option<Mark>),
    /// With the life that it ends with.
    Announcement(u64, &'a [u8]),
    /// Of a two-phase commit, which a client may repeat through any member.
    SharedMark(MarkKey),
}

/// An XA branch that awaits its verdict. Its messages are live entries, named with their queues.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct PreparedRecord {
    pub xid: Xid,
    pub puts: Vec<(String, u64)>,
    pub gets: Vec<(String, u64)>,
    pub retained: Vec<Bytes>,
    /// What the history is to say if it commits.
    pub history: Vec<Record>,
}

/// All that the broker knows of a message without reading it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Summary {
    pub message_id: Id,
    /// The id was made for this very put, so no earlier message had it.
    pub has_own_id: bool,
    pub correlation_id: Id,
    pub priority: u8,
    pub length: u32,
    pub expires_at: Option<Timestamp>,
    pub deliver_at: Option<Timestamp>,
    pub put_at: Timestamp,
    pub units: Units,
    /// With the feedback of a report.
    pub grouping: Option<(Grouping, Feedback)>,
    pub reports_delivery: bool,
    pub is_traced: bool,
}

impl Summary {
    pub fn of(message: &Message, has_own_id: bool, units: Units, put_at: Timestamp) -> Self {
        let envelope = &message.envelope;
        let feedback = if envelope.kind == MessageType::REPORT {
            envelope.feedback
        } else {
            Feedback::NONE
        };
        Self {
            message_id: envelope.message_id,
            has_own_id,
            correlation_id: envelope.correlation_id,
            priority: envelope.priority.clamp(0, PRIORITY_MAX.into()) as u8,
            length: message.length().try_into().unwrap_or(u32::MAX),
            expires_at: envelope.expires_at,
            deliver_at: envelope.deliver_at,
            put_at,
            units,
            grouping: (envelope.grouping != Grouping::default())
                .then_some((envelope.grouping, feedback)),
            reports_delivery: message.asks_for(Report::Delivery),
            is_traced: is_always_traced(message),
        }
    }
}

impl<'a> Head<'a> {
    pub fn encode(&self) -> Bytes {
        let mut stored = Vec::with_capacity(128);
        append_stored(self, &mut stored);
        stored.into()
    }

    pub fn read(id: EntryId, stored: &'a [u8]) -> Result<Self, StoreFailure> {
        Self::decode(stored).map_err(|error| StoreFailure::unreadable(id, error))
    }

    pub fn decode(stored: &'a [u8]) -> Result<Self, postcard::Error> {
        postcard::from_bytes(stored)
    }
}
