//! An estimate of the memory that a queue's messages take, without their content.

use super::{Queue, Slot};

/// Its slot here or in a transaction, and its place in the journal's index.
const MESSAGE: usize = 128;
/// Its place in its lane, and what says where it stands in its group.
const IN_LANE: usize = 96;
/// A lane, or a key that orders nothing.
const KEY: usize = 384;
/// An entry in an index by id, or in the schedule of expiries.
const LISTING: usize = 48;

impl Queue {
    /// The message's slot has left the queue.
    pub(super) fn discharge(&mut self, slot: &Slot) {
        self.expiring = (self.expiring).saturating_sub(slot.expires_at().is_some().into());
        self.update_charge();
    }

    pub(super) fn update_charge(&mut self) {
        let indexed: usize = self.indexes.iter().flatten().map(|it| it.len()).sum();
        self.charge.set(
            self.depth as usize * MESSAGE
                + self.in_lanes.len() * IN_LANE
                + (self.lanes.count() + self.idle_keys.len()) * KEY
                + (indexed + self.expiring) * LISTING,
        );
    }
}
