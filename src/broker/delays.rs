//! Delivery delay. Until its time, a message is on its queue but taken.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Broker;
use super::queue::{Place, QueueId};
use crate::message::Timestamp;
use crate::store::EntryId;

#[derive(Default)]
pub(super) struct Delays {
    times: HashMap<EntryId, Timestamp>,
    /// Of those whose put is committed.
    due: BTreeMap<(Timestamp, EntryId), (QueueId, Place)>,
}

impl Delays {
    pub fn note(&mut self, id: EntryId, time: Option<Timestamp>, now: Timestamp) {
        self.times
            .extend(time.filter(|time| *time > now).map(|time| (id, time)));
    }

    /// For a message that is about to become visible. True if it has to wait.
    pub fn start(&mut self, queue: QueueId, place: Place) -> bool {
        let time = self.times.get(&place.id);
        self.due
            .extend(time.map(|time| ((*time, place.id), (queue, place))));
        time.is_some()
    }

    pub fn places_on(&self, queue: QueueId) -> Vec<Place> {
        let own = self.due.values().filter(|(own, _)| *own == queue);
        own.map(|(_, place)| *place).collect()
    }

    pub fn is_running(&self, id: EntryId) -> bool {
        (self.times.get(&id)).is_some_and(|time| self.due.contains_key(&(*time, id)))
    }

    pub fn time_of(&self, id: EntryId) -> Option<Timestamp> {
        self.times.get(&id).copied()
    }

    /// For a message that something else now keeps hidden.
    pub fn suspend(&mut self, id: EntryId) {
        if let Some(time) = self.times.get(&id) {
            self.due.remove(&(*time, id));
        }
    }

    pub fn cancel(&mut self, id: EntryId) {
        if !self.times.is_empty() {
            self.suspend(id);
            self.times.remove(&id);
        }
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.due.first_key_value().map(|((time, _), _)| *time)
    }
}

impl Broker {
    pub(super) fn end_delays(&mut self) {
        while self
            .delays
            .next_deadline()
            .is_some_and(|time| time <= self.now)
            && let Some((_, (queue, place))) = self.delays.due.pop_first()
        {
            self.delays.cancel(place.id);
            self.release(queue, place);
        }
    }
}
