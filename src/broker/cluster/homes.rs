//! The shelves that this member is the home of, and the messages on each.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use foldhash::HashMap;

use crate::broker::queue::{Place, QueueId};
use crate::message::Timestamp;
use crate::store::EntryId;
use crate::store::cluster::Shelf;

/// An empty shelf is kept for this long, so that a busy unit stays where it is.
const IDLE_LIFE: Duration = Duration::from_secs(10);

pub(super) struct Home {
    /// Unknown for one that was inherited empty.
    pub queue: Option<QueueId>,
    pub messages: BTreeSet<(QueueId, Place)>,
    /// Whether it is among the idle ones.
    is_in_line: bool,
    used_at: Timestamp,
}

#[derive(Default)]
pub(super) struct Homes {
    all: HashMap<Shelf, Home>,
    by_message: HashMap<EntryId, Shelf>,
    counts: HashMap<QueueId, usize>,
    /// Shelves that have been empty, and when to look at each again.
    idle: VecDeque<(Timestamp, Shelf)>,
    /// A queue's depth elsewhere has been raised for a send, ahead of the others' word.
    pub has_counted: bool,
}

impl Homes {
    pub fn has(&self, shelf: Shelf) -> bool {
        self.all.contains_key(&shelf)
    }

    pub fn is_home_of(&self, queue: QueueId) -> bool {
        self.counts.contains_key(&queue)
    }

    pub fn is_shelved(&self, message: EntryId) -> bool {
        self.by_message.contains_key(&message)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Shelf, &Home)> {
        self.all.iter()
    }

    pub fn take_has_counted(&mut self) -> bool {
        std::mem::take(&mut self.has_counted)
    }

    /// True if the queue had none before.
    pub fn add(&mut self, shelf: Shelf, message: Option<(QueueId, Place)>, now: Timestamp) -> bool {
        let home = self.all.entry(shelf).or_insert_with(|| {
            self.idle.push_back((now + IDLE_LIFE, shelf));
            Home {
                queue: None,
                messages: BTreeSet::new(),
                is_in_line: true,
                used_at: now,
            }
        });
        let Some((queue, place)) = message else {
            return false;
        };
        home.messages.insert((queue, place));
        self.by_message.insert(place.id, shelf);
        home.queue.is_none() && {
            home.queue = Some(queue);
            let count = self.counts.entry(queue).or_default();
            *count += 1;
            *count == 1
        }
    }

    /// For a message that has left its queue.
    pub fn forget(&mut self, queue: QueueId, place: Place, now: Timestamp) {
        if let Some(shelf) = self.by_message.remove(&place.id)
            && let Some(home) = self.all.get_mut(&shelf)
        {
            home.messages.remove(&(queue, place));
            home.used_at = now;
            if home.messages.is_empty() && !std::mem::replace(&mut home.is_in_line, true) {
                self.idle.push_back((now + IDLE_LIFE, shelf));
            }
        }
    }

    pub fn remove(&mut self, shelf: Shelf) -> Option<Home> {
        let home = self.all.remove(&shelf)?;
        if let Some(queue) = home.queue
            && let Some(count) = self.counts.get_mut(&queue)
        {
            *count -= 1;
            if *count == 0 {
                self.counts.remove(&queue);
            }
        }
        Some(home)
    }

    /// Removes those that have been empty for long enough.
    pub fn take_idle(&mut self, now: Timestamp) -> Vec<Shelf> {
        let mut idle = Vec::new();
        while let Some(&(time, shelf)) = self.idle.front()
            && time <= now
        {
            self.idle.pop_front();
            match self.all.get_mut(&shelf) {
                Some(home) if !home.messages.is_empty() => home.is_in_line = false,
                Some(home) if home.used_at + IDLE_LIFE > now => {
                    self.idle.push_back((now + IDLE_LIFE, shelf))
                }
                _ => idle.extend(self.remove(shelf).map(|_| shelf)),
            }
        }
        idle
    }
}
