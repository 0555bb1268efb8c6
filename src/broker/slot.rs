//! What a queue's index knows of one message.

use std::hash::BuildHasher;

use mqgate_codecs::mq::{Feedback, Grouping, Id, MessageFlags};

use super::lanes::Seat;
use super::queue::Second;
use super::records::Summary;
use crate::message::Timestamp;

/// There may be millions, so it is small.
pub(super) struct Slot {
    /// A match is confirmed against the message itself.
    digests: [Digest; 2],
    pub length: u32,
    pub persistent: bool,
    pub has_own_id: bool,
    /// So is every message that asks for an expiration report.
    pub is_traced: bool,
    /// Its removal has been submitted, so the journal may no longer have it.
    pub is_ending: bool,
    /// The largest value for never, which takes half the room of an `Option`.
    expires_at: Timestamp,
    /// Its put, or the end of its delivery delay.
    pub due_since: Second,
    pub seat: Option<Seat>,
    /// The message's own. The largest value for none.
    pub redelivery_limit: u32,
    /// Of a message that is in a group or is a segment.
    grouping: Option<Box<Packed>>,
}

const _: () = assert!(size_of::<Slot>() <= 48);

/// What tells whether a group is whole, in the 40 bytes that an allocator's 48 can hold.
struct Packed {
    group_id: Id,
    sequence: i32,
    offset: i32,
    original_length: i32,
    /// The higher flags, and the high half of the feedback, play no part in that.
    flags: u16,
    feedback: u16,
}

impl Packed {
    fn boxed((grouping, feedback): (Grouping, Feedback)) -> Box<Self> {
        Box::new(Self {
            group_id: grouping.group_id,
            sequence: grouping.sequence,
            offset: grouping.offset,
            original_length: grouping.original_length,
            flags: grouping.flags.bits() as u16,
            feedback: feedback.0 as u16,
        })
    }
}

const NEVER: Timestamp = Timestamp(u64::MAX);

impl Slot {
    pub fn new(summary: &Summary, persistent: bool) -> Self {
        Self {
            digests: [digest(&summary.message_id), digest(&summary.correlation_id)],
            length: summary.length,
            persistent,
            is_traced: summary.is_traced,
            is_ending: false,
            has_own_id: summary.has_own_id,
            expires_at: summary.expires_at.unwrap_or(NEVER),
            grouping: summary.grouping.map(Packed::boxed),
            due_since: summary
                .put_at
                .max(summary.deliver_at.unwrap_or(summary.put_at))
                .into(),
            seat: None,
            redelivery_limit: summary.units.redelivery_limit.unwrap_or(u32::MAX),
        }
    }

    /// A part expires with its unit. Without a group of its own, it is in its unit's.
    pub fn make_part(&mut self, grouping: Grouping) {
        self.expires_at = NEVER;
        if self.grouping().group_id.is_none() {
            self.grouping = Some(Packed::boxed((grouping, Feedback::NONE)));
        }
    }

    /// Whether it is in a unit or a group.
    pub fn is_keyed(&self) -> bool {
        self.seat.is_some() || self.is_grouped()
    }

    pub fn is_grouped(&self) -> bool {
        self.grouping.is_some()
    }

    pub fn grouping(&self) -> Grouping {
        self.grouping
            .as_ref()
            .map_or_else(Grouping::default, |packed| Grouping {
                group_id: packed.group_id,
                sequence: packed.sequence,
                offset: packed.offset,
                flags: MessageFlags::from_bits_retain(packed.flags.into()),
                original_length: packed.original_length,
            })
    }

    /// Reports about one group's messages share its id, and are told apart by this.
    pub fn feedback(&self) -> u16 {
        self.grouping.as_ref().map_or(0, |packed| packed.feedback)
    }

    /// Its key in each of the queue's indexes.
    pub fn keys(&self) -> [Option<Digest>; 3] {
        let [message, correlation] = self.digests.map(Some);
        [
            message,
            correlation,
            self.grouping
                .as_ref()
                .map(|packed| digest(&packed.group_id)),
        ]
    }

    pub fn expires_at(&self) -> Option<Timestamp> {
        Some(self.expires_at).filter(|time| *time != NEVER)
    }
}

pub(super) type Digest = u32;

pub(super) fn digest(id: &Id) -> Digest {
    foldhash::quality::FixedState::default().hash_one(id) as Digest
}
