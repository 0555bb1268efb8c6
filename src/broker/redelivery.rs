//! Messages that come back from a consumer: their counts, the redelivery delay and its limit.

use std::time::Duration;

use foldhash::HashMap;

use super::Broker;
use super::evictions::Cause;
use super::queue::{Place, QueueId};
use super::records::Head;
use super::session::Held;
use super::work::Work;
use crate::message::Timestamp;
use crate::store::EntryId;

/// For each message that has been rolled back: how often, and the entry that records it.
pub(super) type Backouts = HashMap<EntryId, (u32, Option<EntryId>)>;

impl Broker {
    pub(super) fn backout_count(&self, message: EntryId) -> u32 {
        self.backouts.get(&message).map_or(0, |(count, _)| *count)
    }

    /// For a message that is about to be released. The queue's delay overrides the consumer's.
    pub(super) fn count_backout(
        &mut self,
        work: &mut Work,
        (id, place): (QueueId, Place),
        delay: Option<Duration>,
    ) {
        let count = self.backout_count(place.id).saturating_add(1);
        let Some(queue) = self.queues.get_mut(&id) else {
            return;
        };
        queue.hold(place, None);
        let delay = queue.definition.rules.redelivery_delay.or(delay);
        let delay = delay.filter(|_| !queue.is_exhausted(place, count));
        let until = delay.map(|delay| self.now + delay);
        self.delays.note(place.id, until, self.now);
        self.backouts.entry(place.id).or_default().0 = count;
        self.confirm_count(place.id);
        self.store_backout(work, (id, place), count, until);
    }

    /// Replaces the count that the journal has for a taken message.
    pub(super) fn store_backout(
        &mut self,
        work: &mut Work,
        (id, place): (QueueId, Place),
        count: u32,
        until: Option<Timestamp>,
    ) {
        let Some(queue) = self
            .queues
            .get(&id)
            .filter(|_| self.is_persistent(id, place))
        else {
            return;
        };
        let entry = (count > 0).then(|| {
            self.ledger.stage_head(&Head::BackoutCount {
                queue: &queue.name,
                message: place.id.0,
                count,
                until,
            })
        });
        let (_, record) = self.backouts.entry(place.id).or_default();
        work.added.extend(entry);
        work.removed.extend(std::mem::replace(record, entry));
    }

    /// Puts a taken message back in its place, unless it has to wait or has had its last chance.
    pub(super) fn release(&mut self, id: QueueId, place: Place) {
        self.lower_count(id, place);
        let count = self.backout_count(place.id);
        let Some(queue) = self.queues.get_mut(&id) else {
            return;
        };
        if self.delays.start(id, place) {
            queue.hide(place);
        } else if queue.is_exhausted(place, count) && !queue.doom_unit(place, Cause::Redelivered) {
            queue.hide(place);
            self.evictions.add(id, place, Cause::Redelivered);
        } else {
            if let Some(slot) = queue.taken(place) {
                // Its time may have come, and been passed over, while it was taken.
                self.expiry.schedule(id, place, slot);
            }
            queue.release(place);
        }
        self.stir(id);
    }

    pub(super) fn release_held(&mut self, held: &Held) {
        held.places
            .iter()
            .for_each(|place| self.release(held.queue, *place));
    }

    /// Applies the delay and the limit again after a restart.
    pub(super) fn restore_backout(
        &mut self,
        queue: &str,
        message: EntryId,
        until: Option<Timestamp>,
    ) {
        let taken = self.queue_ids.get(queue).and_then(|id| {
            let queue = self.queues.get_mut(id)?;
            let place = queue.find(message)?;
            queue.take(place).then_some((*id, place))
        });
        if let Some((id, place)) = taken {
            self.delays.note(message, until, self.now);
            self.release(id, place);
        }
    }
}
