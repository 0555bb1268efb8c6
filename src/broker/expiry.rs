//! Discards messages when their time is up, before any get can see them.

use std::collections::{BTreeSet, VecDeque};

use super::bodies::Resume;
use super::queue::{Place, QueueId, Slot};
use super::work::Work;
use super::{Broker, Step};
use crate::message::{Report, Timestamp};

/// A whole backlog can expire at once, and must not all be read into memory.
const LOADS_MAX: usize = 16;

#[derive(Default)]
pub(super) struct Expiry {
    due: BTreeSet<(Timestamp, QueueId, Place)>,
    /// Expired and hidden, but not yet read.
    unread: VecDeque<(QueueId, Place)>,
    loads: usize,
}

impl Expiry {
    pub fn schedule(&mut self, queue: QueueId, place: Place, slot: &Slot) {
        self.due
            .extend(slot.expires_at().map(|time| (time, queue, place)));
    }

    pub fn cancel(&mut self, queue: QueueId, place: Place, slot: &Slot) {
        if let Some(time) = slot.expires_at() {
            self.due.remove(&(time, queue, place));
        }
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.due.first().map(|(time, ..)| *time)
    }
}

impl Broker {
    pub(super) fn expire(&mut self) {
        let mut work = Work::default();
        while self
            .expiry
            .next_deadline()
            .is_some_and(|time| time <= self.now)
            && let Some((_, id, place)) = self.expiry.due.pop_first()
        {
            let Some(queue) = self.queues.get_mut(&id) else {
                continue;
            };
            // On a route it may be listed for a receipt, under an id that only the message has.
            let is_routed = queue.route.is_some();
            match queue.take(place) {
                Some(slot) if slot.is_traced || is_routed => {
                    self.expiry.unread.push_back((id, place))
                }
                Some(_) => work.removals.push((id, place)),
                None => {}
            }
        }
        _ = self.submit(work, None);

        while self.expiry.loads < LOADS_MAX
            && let Some((queue, place)) = self.expiry.unread.pop_front()
        {
            self.expiry.loads += 1;
            if self.bodies.get(place.id).is_some() || self.is_ending(queue, place) {
                self.report_expired(queue, place);
            } else {
                self.bodies.load(
                    &mut self.ledger,
                    place.id,
                    Some(Resume::Expiry(queue, place)),
                );
            }
        }
    }

    /// Whether a receipt has claimed a message while it waited here.
    fn is_ending(&self, queue: QueueId, place: Place) -> bool {
        self.queues
            .get(&queue)
            .and_then(|queue| queue.taken(place))
            .is_none_or(|slot| slot.is_ending)
    }

    pub(super) fn report_expired(&mut self, queue: QueueId, place: Place) {
        self.expiry.loads -= 1;
        // A receipt may have ended it in the meantime.
        let Some(message) = self.bodies.get(place.id).cloned() else {
            return;
        };
        if let Some(route) = self
            .queues
            .get(&queue)
            .and_then(|queue| queue.route.as_ref())
        {
            self.receipts
                .withdraw(route, message.envelope.message_id, place.id);
        }
        let mut work = Work::default();
        work.removals.push((queue, place));
        work.history
            .extend(self.record_on((queue, place.id), &message, |_| Step::Expired));
        self.report(&mut work, &message, Report::Expiration);
        _ = self.submit(work, None);
    }
}
