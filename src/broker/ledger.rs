//! The broker's side of the journal: it numbers entries and commits, and collects requests.

use std::collections::VecDeque;

use bytes::Bytes;

use super::records::Head;
use crate::message::Timestamp;
use crate::store::{Commit, CommitId, Entry, EntryId, Request};

/// Ids are reserved on disk this many at a time, and again when half are left. Non-persistent
/// messages use ids too, and leave no other trace that a restart could count on from.
pub(super) const ID_BLOCK: u64 = 1 << 32;
/// Ids also keep ahead of the clock, so that a store restored from a backup does not repeat them.
const IDS_PER_MILLISECOND: u64 = 1 << 18;

#[derive(Default)]
pub(super) struct Ledger {
    requests: Vec<Request>,
    next_id: u64,
    id_limit: u64,
    id_limit_entry: Option<EntryId>,
    last_commit: CommitId,
    synced: CommitId,
    /// Bytes staged in this run: in all, by the time of each unsynced commit, and known written.
    staged: u64,
    staged_by: VecDeque<(CommitId, u64)>,
    written: u64,
}

impl Ledger {
    pub fn restore_id_limit(&mut self, entry: EntryId, limit: u64) {
        (self.id_limit_entry, self.id_limit) = (Some(entry), limit);
    }

    /// No id may leave the process until the commit that this makes is synced.
    pub fn start(&mut self, now: Timestamp) {
        self.next_id = self.id_limit.max(now.0.saturating_mul(IDS_PER_MILLISECOND));
        self.reserve_ids();
    }

    pub fn next_id(&mut self) -> EntryId {
        if self.id_limit.saturating_sub(self.next_id) < ID_BLOCK / 2 {
            self.reserve_ids();
        }
        self.next_id += 1;
        EntryId(self.next_id - 1)
    }

    /// The first of `size` ids, at a multiple of `size`.
    pub fn next_block(&mut self, size: u64) -> EntryId {
        let first = self.next_id().0.next_multiple_of(size);
        self.next_id = first + size;
        EntryId(first)
    }

    fn reserve_ids(&mut self) {
        self.id_limit = self.next_id.saturating_add(ID_BLOCK);
        let entry = self.stage_head(&Head::IdLimit(self.id_limit));
        let replaced = self.id_limit_entry.replace(entry);
        self.commit(vec![entry], replaced.into_iter().collect());
    }

    pub fn stage(&mut self, id: EntryId, head: Bytes, body: Bytes) {
        self.staged += (head.len() + body.len()) as u64;
        self.requests.push(Request::Stage(Entry { id, head, body }));
    }

    /// Stages a new entry that has no body.
    pub fn stage_head(&mut self, head: &Head) -> EntryId {
        let id = self.next_id();
        self.stage(id, head.encode(), Bytes::new());
        id
    }

    pub fn abandon(&mut self, id: EntryId) {
        self.requests.push(Request::Abandon(id));
    }

    pub fn read(&mut self, id: EntryId) {
        self.requests.push(Request::Read(id));
    }

    pub fn commit(&mut self, add: Vec<EntryId>, remove: Vec<EntryId>) {
        self.last_commit.0 += 1;
        self.staged_by.push_back((self.last_commit, self.staged));
        self.requests.push(Request::Commit(Commit {
            id: self.last_commit,
            add,
            remove,
        }));
    }

    pub fn last_commit(&self) -> CommitId {
        self.last_commit
    }

    pub fn is_synced(&self, commit: CommitId) -> bool {
        commit <= self.synced
    }

    pub fn mark_synced(&mut self, commit: CommitId) {
        self.synced = commit;
        while let Some(&(id, staged)) = self.staged_by.front()
            && id <= commit
        {
            self.written = staged;
            self.staged_by.pop_front();
        }
    }

    pub fn unwritten(&self) -> u64 {
        self.staged - self.written
    }

    pub fn take_requests(&mut self) -> Vec<Request> {
        std::mem::take(&mut self.requests)
    }
}
