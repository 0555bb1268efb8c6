//! Hides messages when their time is up, before any get can see them.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::Broker;
use super::definitions::ExpirationPolicy;
use super::evictions::Cause;
use super::queue::{Place, QueueId, Slot};
use super::work::Work;
use crate::dense_map::DenseMap;
use crate::message::Timestamp;

#[derive(Default)]
pub(super) struct Expiry {
    due: DenseMap<(Timestamp, QueueId, Place), ()>,
    /// When each queue next has a unit of work to give up.
    units_due: BTreeSet<(Timestamp, QueueId)>,
    unit_times: HashMap<QueueId, Timestamp>,
}

impl Expiry {
    fn first_due(&self) -> Option<(Timestamp, QueueId, Place)> {
        self.due.first_key()
    }

    pub fn schedule(&mut self, queue: QueueId, place: Place, slot: &Slot) {
        if let Some(time) = slot.expires_at() {
            self.due.insert((time, queue, place), ());
        }
    }

    pub fn cancel(&mut self, queue: QueueId, place: Place, slot: &Slot) {
        if let Some(time) = slot.expires_at() {
            self.due.remove(&(time, queue, place));
        }
    }

    pub fn watch_units(&mut self, queue: QueueId, time: Option<Timestamp>) {
        if let Some(old) = self.unit_times.remove(&queue) {
            self.units_due.remove(&(old, queue));
        }
        self.unit_times.extend(time.map(|time| (queue, time)));
        self.units_due.extend(time.map(|time| (time, queue)));
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        let message = self.first_due().map(|(time, ..)| time);
        let unit = self.units_due.first().map(|(time, _)| *time);
        message.into_iter().chain(unit).min()
    }
}

impl Broker {
    pub(super) fn expire(&mut self) {
        if self
            .expiry
            .next_deadline()
            .is_none_or(|time| time > self.now)
        {
            return;
        }
        while let Some(&(time, queue)) = self.expiry.units_due.first()
            && time <= self.now
        {
            self.give_up_units(queue);
        }
        let mut work = Work::default();
        while let Some((time, id, place)) = self.expiry.first_due()
            && time <= self.now
        {
            self.expiry.due.remove(&(time, id, place));
            let Some(queue) = self.queues.get_mut(&id) else {
                continue;
            };
            // On a route it may be listed for a receipt, under an id that only the message has.
            let is_needed = queue.route.is_some()
                || queue.definition.rules.expiration_policy != ExpirationPolicy::Discard;
            if !queue.take(place) {
                continue;
            }
            if is_needed || queue.taken(place).is_some_and(|slot| slot.is_traced) {
                self.evictions.add(id, place, Cause::Expired);
            } else {
                work.removals.push((id, place));
            }
        }
        if !work.removals.is_empty() {
            _ = self.submit(work, None);
        }
    }
}
