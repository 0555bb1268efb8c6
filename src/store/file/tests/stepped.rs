//! The journal for the broker's simulation, which says when each of its threads takes a step.

use std::collections::VecDeque;

use super::rig::Rig;
use super::*;
use crate::store::file::error::Result;
use crate::store::file::index::Source;
use crate::store::file::log::Next;
use crate::store::file::reader::Reader;
use crate::store::{Completion, StoreId};

/// Once the process has died on its disk, it must be dropped.
pub struct Stepped {
    rig: Rig,
    disk: Sim,
    reads: VecDeque<(EntryId, Source)>,
    last_reported: u64,
}

fn unless_dead<T>(disk: &Sim, outcome: Result<T>) -> Option<T> {
    let died = |error| assert!(disk.state().dead, "the journal has failed: {error}");
    outcome.map_err(died).ok()
}

impl Stepped {
    /// Gives the live entries too. `None` if the process dies during the recovery.
    pub fn open(disk: &Sim, segment_size: u32) -> Option<(Self, Vec<Entry>)> {
        let mut rig = unless_dead(disk, Rig::open_with(disk, segment_size, 0))?;
        let entries = std::mem::take(&mut rig.recovered).into_iter();
        let entries = entries.map(|(id, (head, body))| Entry { id, head, body });
        let journal = Self {
            rig,
            disk: disk.clone(),
            reads: VecDeque::new(),
            last_reported: 0,
        };
        Some((journal, entries.collect()))
    }

    pub fn store_id(&self) -> StoreId {
        self.rig.log.chain.control().store
    }

    pub fn submit(&mut self, requests: Vec<Request>) {
        self.reads.extend(self.rig.submit(requests));
    }

    /// One batch, and its share of compaction. True if there is more to do at once.
    pub fn write(&mut self) -> bool {
        unless_dead(&self.disk, self.rig.turn()) == Some(Next::Now)
    }

    /// False if none was wanted.
    pub fn make_spare(&mut self) -> bool {
        unless_dead(&self.disk, self.rig.make_spare()) == Some(true)
    }

    pub fn tick(&mut self) {
        unless_dead(&self.disk, self.rig.log.tick());
    }

    /// The writer's oldest answer that is still on its way.
    pub fn next_sync(&mut self) -> Option<Completion> {
        (self.last_reported < self.rig.synced).then(|| {
            self.last_reported += 1;
            Completion::Synced(CommitId(self.last_reported))
        })
    }

    pub fn next_read(&mut self) -> Option<Completion> {
        let (id, source) = self.reads.pop_front()?;
        let body = Reader::new(&self.disk.dir()).body(id, source).unwrap();
        Some(Completion::Read(id, body))
    }

    pub fn is_next_read_from_a_file(&self) -> bool {
        matches!(self.reads.front(), Some((_, Source::Disk(_))))
    }

    pub fn retired_segments(&self) -> usize {
        self.rig.log.chain.control().first as usize - 1
    }

    /// Of live and staged entries.
    pub fn needed_bytes(&self) -> u64 {
        self.rig.log.chain.index.lock().needed_bytes()
    }
}
