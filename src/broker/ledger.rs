//! The broker's side of the journal: it numbers entries and commits, and collects requests.

use std::collections::VecDeque;

use bytes::Bytes;
use foldhash::HashMap;

use super::cluster::Sharing;
use super::records::Head;
use crate::message::{Message, Timestamp};
use crate::store::cluster::{ClusterRequest, Destination, Joined, STRIPES};
use crate::store::{Commit, CommitId, Entry, EntryId, Request};

/// Ids are reserved on disk this many at a time, and again when half are left. Non-persistent
/// messages use ids too, and leave no other trace that a restart could count on from.
pub(super) const ID_BLOCK: u64 = 1 << 32;
/// Ids also keep ahead of the clock, so that a store restored from a backup does not repeat them.
const IDS_PER_MILLISECOND: u64 = 1 << 18;

/// Members take turns at runs of this many ids, so that entries keep theirs when they change hands.
const STRIPE_WIDTH: u64 = 1 << 16;

#[derive(Default)]
pub(super) struct Ledger {
    /// Set in a cluster.
    stripe: Option<u64>,
    /// Entries that are not to lie with this member once they are added.
    directed: HashMap<EntryId, Destination>,
    shared: HashMap<EntryId, Sharing>,
    /// Since each was last asked.
    has_sent: bool,
    awaits_members: bool,
    requests: Vec<Request>,
    pub is_awaited: bool,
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

    pub fn join(&mut self, joined: &Joined) {
        (self.stripe, self.id_limit) = (Some(joined.stripe), joined.id_limit);
    }

    pub fn id_limit(&self) -> u64 {
        self.id_limit
    }

    /// Later ids are higher than this one of another member's.
    pub fn pass(&mut self, id: EntryId) {
        self.next_id = self.next_id.max(id.0.saturating_add(1));
    }

    pub fn next_id(&mut self) -> EntryId {
        self.next_block(1)
    }

    /// The first of `size` ids, at a multiple of `size`, which is a power of two.
    pub fn next_block(&mut self, size: u64) -> EntryId {
        if self.id_limit.saturating_sub(self.next_id) < ID_BLOCK / 2 {
            self.reserve_ids();
        }
        let mut first = self.next_id.next_multiple_of(size);
        if let Some(stripe) = self.stripe {
            let ahead = (stripe + STRIPES - first / STRIPE_WIDTH % STRIPES) % STRIPES;
            first = first.max((first / STRIPE_WIDTH + ahead) * STRIPE_WIDTH);
        }
        self.next_id = first + size;
        EntryId(first)
    }

    fn reserve_ids(&mut self) {
        self.id_limit = self.next_id.saturating_add(ID_BLOCK);
        // A member's exchanges carry its limit.
        if self.stripe.is_some() {
            return;
        }
        let entry = self.stage_head(&Head::IdLimit(self.id_limit));
        let replaced = self.id_limit_entry.replace(entry);
        self.commit(vec![entry], replaced.into_iter().collect());
    }

    pub fn stage(&mut self, id: EntryId, head: Bytes, body: Bytes) {
        self.staged += (head.len() + body.len()) as u64;
        self.requests.push(Request::Stage(Entry { id, head, body }));
    }

    pub fn stage_message(&mut self, id: EntryId, head: &Head, message: &Message) {
        let (head, body) = message.to_stored_behind(head);
        self.stage(id, head, body);
    }

    /// Stages a new entry that has no body.
    pub fn stage_head(&mut self, head: &Head) -> EntryId {
        let id = self.next_id();
        self.stage(id, head.encode(), Bytes::new());
        if let Some(sharing) = self.stripe.and_then(|_| head.sharing()) {
            self.note_shared(id, sharing);
            self.direct(id, Destination::Shared);
        }
        id
    }

    /// Gives where the entry was to go before.
    pub fn direct(&mut self, id: EntryId, destination: Destination) -> Option<Destination> {
        self.directed.insert(id, destination)
    }

    /// False if it was known.
    pub fn note_shared(&mut self, id: EntryId, sharing: Sharing) -> bool {
        self.shared.insert(id, sharing).is_none()
    }

    pub fn forget_shared(&mut self, id: EntryId) {
        self.shared.remove(&id);
    }

    pub fn request(&mut self, request: ClusterRequest) {
        self.requests.push(Request::Cluster(request));
    }

    pub fn take_has_sent(&mut self) -> bool {
        std::mem::take(&mut self.has_sent)
    }

    /// Whether the last commit changes something that every member must know of.
    pub fn awaits_members(&self) -> bool {
        self.awaits_members
    }

    /// Makes the requests that go before a commit in a cluster.
    fn route(&mut self, add: &[EntryId], remove: &mut Vec<EntryId>) {
        let is_awaited = |id| self.shared.get(id) == Some(&Sharing::Awaited);
        self.awaits_members = add.iter().chain(&*remove).any(is_awaited);
        for id in add {
            if let Some(destination) = self.directed.remove(id) {
                self.has_sent |= matches!(destination, Destination::Inbox { .. });
                self.request(ClusterRequest::Direct(*id, destination));
            }
        }
        remove.retain(|id| {
            let is_shared = self.shared.remove(id).is_some();
            (self.requests)
                .extend(is_shared.then_some(Request::Cluster(ClusterRequest::Unshare(*id))));
            !is_shared
        });
    }

    pub fn abandon(&mut self, id: EntryId) {
        self.directed.remove(&id);
        self.forget_shared(id);
        self.requests.push(Request::Abandon(id));
    }

    pub fn read(&mut self, id: EntryId) {
        self.requests.push(Request::Read(id));
    }

    pub fn commit(&mut self, add: Vec<EntryId>, mut remove: Vec<EntryId>) {
        if self.stripe.is_some() {
            self.route(&add, &mut remove);
        }
        self.last_commit.0 += 1;
        self.is_awaited = true;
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
