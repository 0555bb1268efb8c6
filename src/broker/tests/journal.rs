//! A journal in memory that completes nothing until it is told to, and fails the test when the
//! broker breaks its contract.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use bytes::Bytes;

use crate::store::{Commit, CommitId, Completion, Entry, EntryId, Request};

#[derive(Default)]
pub struct Journal {
    /// As of the last request.
    pub staged: BTreeMap<EntryId, Entry>,
    pub live: BTreeMap<EntryId, Entry>,
    /// As of the last sync.
    pub durable: BTreeMap<EntryId, Entry>,
    pub unsynced: VecDeque<(Commit, Vec<Entry>)>,
    pub reads: VecDeque<EntryId>,
    /// Since the last crash.
    pub read_count: usize,
    /// With one, all goes there, and completes as reads do.
    #[cfg(test)]
    pub database: Option<super::stored_cluster::Database>,
    last_commit: CommitId,
    used: BTreeSet<EntryId>,
}

impl Journal {
    pub fn submit(&mut self, request: Request) {
        #[cfg(test)]
        if let Some(database) = &mut self.database {
            return database.submit(request);
        }
        match request {
            Request::Stage(entry) => {
                assert!(self.used.insert(entry.id), "{:?} is used twice", entry.id);
                self.staged.insert(entry.id, entry);
            }
            Request::Abandon(id) => _ = self.staged.remove(&id).expect("abandoned but not staged"),
            Request::Cluster(request) => panic!("{request:?} outside a cluster"),
            Request::Read(id) => {
                assert!(self.body(id).is_some(), "{id:?} is read but is not there");
                self.reads.push_back(id);
                self.read_count += 1;
            }
            Request::Commit(commit) => {
                self.last_commit.0 += 1;
                assert_eq!(commit.id, self.last_commit);
                let added = commit
                    .add
                    .iter()
                    .map(|id| self.staged.remove(id).expect("added but not staged"));
                let added: Vec<_> = added.collect();
                for id in &commit.remove {
                    self.live.remove(id).expect("removed but not live");
                }
                self.live
                    .extend(added.iter().map(|entry| (entry.id, entry.clone())));
                self.unsynced.push_back((commit, added));
            }
        }
    }

    pub fn sync_one(&mut self) -> Option<Completion> {
        let (commit, added) = self.unsynced.pop_front()?;
        self.durable
            .extend(added.into_iter().map(|entry| (entry.id, entry)));
        for id in &commit.remove {
            self.durable.remove(id);
        }
        Some(Completion::Synced(commit.id))
    }

    pub fn read_one(&mut self) -> Option<Completion> {
        #[cfg(test)]
        if let Some(database) = &mut self.database {
            return database.next();
        }
        let id = self.reads.pop_front()?;
        Some(Completion::Read(id, self.body(id)))
    }

    pub fn crash(&mut self) {
        *self = Self {
            live: self.durable.clone(),
            durable: std::mem::take(&mut self.durable),
            used: std::mem::take(&mut self.used),
            ..Self::default()
        };
    }

    fn body(&self, id: EntryId) -> Option<Bytes> {
        let entry = self.staged.get(&id).or(self.live.get(&id))?;
        Some(entry.body.clone())
    }
}
