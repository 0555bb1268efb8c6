//! Where messages are: a bounded number in memory, and the rest on disk until they are needed.
//!
//! The oldest leave memory first, so that live traffic displaces another queue's backlog. But those
//! that are not stored keep up to half of their room: they are the next to be got, and a steady backlog
//! just over the limit would otherwise pass through the disk whole.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};

use super::evictions::Eviction;
use super::ledger::Ledger;
use super::{HandleId, Limits, Receipt, SessionId, StoreFailure};
use crate::message::Message;
use crate::store::EntryId;

/// What goes on once a message has been read from disk, or has turned out to be gone.
pub(super) enum Resume {
    Get(HandleId),
    Eviction(Eviction),
    Receipt(SessionId, Box<Receipt>),
}

pub(super) struct Bodies {
    pub limits: Limits,
    /// Copies of what the journal has.
    cached: Pool,
    /// Non-persistent messages that exist nowhere else.
    unstored: Pool,
    /// More of those, which were the oldest when room ran short.
    spared: Pool,
    /// Non-persistent messages that the journal has as staged entries.
    overflowed: HashSet<EntryId>,
    loads: HashMap<EntryId, Load>,
}

#[derive(Default)]
struct Load {
    resumes: Vec<Resume>,
    has_ended: bool,
}

impl Bodies {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            cached: Pool::default(),
            unstored: Pool::default(),
            spared: Pool::default(),
            overflowed: HashSet::default(),
            loads: HashMap::default(),
        }
    }

    /// Keeps a new message. One that `is_stored` must have been staged.
    pub fn insert(&mut self, id: EntryId, message: Arc<Message>, is_stored: bool) {
        if is_stored {
            self.cached.insert(id, message);
        } else {
            self.unstored.insert(id, message);
        }
    }

    pub fn get(&self, id: EntryId) -> Option<&Arc<Message>> {
        let pools = [&self.cached, &self.unstored, &self.spared];
        pools.into_iter().find_map(|it| it.messages.get(&id))
    }

    /// Whether this message, if non-persistent, would need the disk.
    pub fn would_overflow(&self, message: &Message) -> bool {
        self.unstored.bytes + Pool::footprint(message) > self.room_for_unstored()
    }

    fn room_for_unstored(&self) -> usize {
        self.limits.non_persistent.saturating_sub(self.spared.bytes)
    }

    pub fn load(&mut self, ledger: &mut Ledger, id: EntryId, resume: Option<Resume>) {
        let load = self.loads.entry(id);
        if matches!(load, Entry::Vacant(_)) {
            ledger.read(id);
        }
        load.or_default().resumes.extend(resume);
    }

    pub fn loaded(
        &mut self,
        id: EntryId,
        stored: Option<Bytes>,
    ) -> Result<Vec<Resume>, StoreFailure> {
        let Some(load) = self.loads.remove(&id) else {
            return Ok(Vec::new());
        };
        if !load.has_ended {
            self.cache(id, &stored.ok_or(StoreFailure::Missing(id.0))?)?;
        }
        Ok(load.resumes)
    }

    pub fn cache(&mut self, id: EntryId, stored: &Bytes) -> Result<(), StoreFailure> {
        let message = Message::from_stored(stored)
            .map_err(|error| StoreFailure::Unreadable(id.0, error.to_string()))?;
        self.cached.insert(id, Arc::new(message));
        Ok(())
    }

    /// Call it as soon as an entry's end is submitted, since a read may find it gone from then on.
    pub fn forget(&mut self, ledger: &mut Ledger, id: EntryId) {
        self.cached.remove(id);
        self.unstored.remove(id);
        self.spared.remove(id);
        if !self.overflowed.is_empty() && self.overflowed.remove(&id) {
            ledger.abandon(id);
        }
        if let Some(load) = self.loads.get_mut(&id) {
            load.has_ended = true;
        }
    }

    /// Only here do messages leave memory, so one that has just been read can always be used.
    pub fn trim(&mut self, ledger: &mut Ledger) {
        while self.cached.take_oldest_over(self.limits.cache).is_some() {}
        while let Some((id, message)) = self.unstored.take_oldest_over(self.room_for_unstored()) {
            if self.spared.bytes + Pool::footprint(&message) <= self.limits.non_persistent / 2 {
                self.spared.insert(id, message);
            } else {
                ledger.stage(id, Bytes::new(), message.to_stored());
                self.overflowed.insert(id);
            }
        }
    }
}

#[derive(Default)]
struct Pool {
    messages: HashMap<EntryId, Arc<Message>>,
    /// Oldest first. It may also name messages that have gone.
    arrivals: VecDeque<EntryId>,
    bytes: usize,
}

impl Pool {
    fn footprint(message: &Message) -> usize {
        size_of::<Message>() + 128 + message.size()
    }

    fn insert(&mut self, id: EntryId, message: Arc<Message>) {
        if self.arrivals.len() > 2 * self.messages.len() + 64 {
            self.arrivals.retain(|id| self.messages.contains_key(id));
        }
        self.bytes += Self::footprint(&message);
        if let Some(old) = self.messages.insert(id, message) {
            self.bytes -= Self::footprint(&old);
        }
        self.arrivals.push_back(id);
    }

    fn remove(&mut self, id: EntryId) -> Option<Arc<Message>> {
        if self.messages.is_empty() {
            return None;
        }
        if self.arrivals.front() == Some(&id) {
            self.arrivals.pop_front();
        }
        self.messages
            .remove(&id)
            .inspect(|message| self.bytes -= Self::footprint(message))
    }

    fn take_oldest_over(&mut self, budget: usize) -> Option<(EntryId, Arc<Message>)> {
        while self.bytes > budget {
            let id = self.arrivals.pop_front()?;
            if let Some(message) = self.remove(id) {
                return Some((id, message));
            }
        }
        None
    }
}
