//! Folds requests into what one transaction has to write. It does no I/O.

use std::collections::BTreeMap;
use std::mem::take;

use bytes::Bytes;

use crate::store::cluster::{ClusterRequest, Destination, Exchange, Fetch, Survey};
use crate::store::{Commit, CommitId, Entry, EntryId, Request};

/// Most staged entries are soon added or abandoned, so up to this many bytes of them wait in memory.
pub const STAGED_MAX: usize = 4 << 20;
/// What an entry takes beside its head and body.
const OVERHEAD: usize = 128;

#[derive(Default)]
pub struct Batch {
    pub commits: Vec<CommitId>,
    pub added: BTreeMap<EntryId, Added>,
    pub removed: Vec<EntryId>,
    pub spilled: Vec<Entry>,
    /// Of those that an earlier batch has spilled.
    pub abandoned: Vec<EntryId>,
    pub unshared: Vec<EntryId>,
    pub exchange: Option<Box<Exchange>>,
    pub fetches: Vec<Fetch>,
    pub surveys: Vec<Survey>,
    /// With the body if it is in memory. If not, the database has it before this batch, or never.
    pub reads: Vec<(EntryId, Option<Bytes>)>,
}

#[derive(Default)]
pub struct Added {
    /// `None` if it is in the database already, spilled or parked.
    pub entry: Option<Entry>,
    /// With its place among all that have been directed. `None` for the life's shelf.
    pub destination: Option<(u64, Destination)>,
}

impl Batch {
    pub fn needs_transaction(&self) -> bool {
        self.exchange.is_some()
            || !(self.commits.is_empty()
                && self.spilled.is_empty()
                && self.abandoned.is_empty()
                && self.unshared.is_empty())
    }
}

#[derive(Default)]
pub struct Batcher {
    batch: Batch,
    staged: BTreeMap<EntryId, Entry>,
    staged_size: usize,
    /// For the next commit.
    directed: Vec<(EntryId, Destination)>,
    directed_count: u64,
}

impl Batcher {
    pub fn push(&mut self, request: Request) {
        match request {
            Request::Stage(entry) => {
                self.unstage(entry.id);
                self.staged_size += size(&entry);
                self.staged.insert(entry.id, entry);
            }
            Request::Abandon(id) => {
                if self.unstage(id).is_none() {
                    self.batch.abandoned.push(id);
                }
            }
            Request::Commit(commit) => self.commit(commit),
            Request::Read(id) => {
                let added = || self.batch.added.get(&id)?.entry.as_ref();
                let body = (self.staged.get(&id).or_else(added)).map(|entry| entry.body.clone());
                self.batch.reads.push((id, body));
            }
            Request::Cluster(request) => match request {
                ClusterRequest::Direct(id, destination) => self.directed.push((id, destination)),
                ClusterRequest::Unshare(id) => self.batch.unshared.push(id),
                ClusterRequest::Exchange(exchange) => self.batch.exchange = Some(exchange),
                ClusterRequest::Fetch(fetch) => self.batch.fetches.push(fetch),
                ClusterRequest::Survey(survey) => self.batch.surveys.push(survey),
            },
        }
    }

    pub fn finish(&mut self) -> Batch {
        while self.staged_size > STAGED_MAX
            && let Some((_, oldest)) = self.staged.pop_first()
        {
            self.staged_size -= size(&oldest);
            self.batch.spilled.push(oldest);
        }
        take(&mut self.batch)
    }

    fn commit(&mut self, Commit { id, add, remove }: Commit) {
        self.batch.commits.push(id);
        for id in add {
            self.add(id, None);
        }
        for (id, destination) in take(&mut self.directed) {
            self.directed_count += 1;
            self.add(id, Some((self.directed_count, destination)));
        }
        for id in remove {
            let added = self.batch.added.remove(&id);
            if added.is_none_or(|added| added.entry.is_none()) {
                self.batch.removed.push(id);
            }
        }
    }

    fn add(&mut self, id: EntryId, destination: Option<(u64, Destination)>) {
        let staged = self.unstage(id);
        let added = self.batch.added.entry(id).or_default();
        added.entry = staged.or(added.entry.take());
        added.destination = destination;
    }

    fn unstage(&mut self, id: EntryId) -> Option<Entry> {
        let entry = self.staged.remove(&id)?;
        self.staged_size -= size(&entry);
        Some(entry)
    }
}

pub fn size(entry: &Entry) -> usize {
    OVERHEAD + entry.head.len() + entry.body.len()
}
