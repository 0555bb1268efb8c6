//! What the tests of both journals share.

pub mod contract;

use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use bytes::Bytes;

pub(super) use self::contract::journal_tests;
use super::cluster::ClusterCompletion;
use super::{Commit, CommitId, Completion, Entry, EntryId, Journal, Request, StoreId};

/// Only so that a hang fails.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Where a journal keeps its entries from one run to the next.
pub trait Store {
    type Journal: Journal;

    fn create() -> Self;
    fn open(&self) -> Running<Self::Journal>;
}

pub struct Running<J> {
    pub journal: J,
    pub store_id: StoreId,
    /// Those that it found at its start.
    pub heads: BTreeMap<EntryId, Bytes>,
    pub completions: Receiver<Vec<Completion>>,
    waiting: VecDeque<Completion>,
    /// How many [`Self::next`] has passed over.
    pub nudges: usize,
}

impl<J: Journal> Running<J> {
    pub fn new(
        journal: J,
        store_id: StoreId,
        heads: BTreeMap<EntryId, Bytes>,
        completions: Receiver<Vec<Completion>>,
    ) -> Self {
        Self {
            journal,
            store_id,
            heads,
            completions,
            waiting: VecDeque::new(),
            nudges: 0,
        }
    }

    pub fn next(&mut self) -> Completion {
        loop {
            match self.waiting.pop_front() {
                Some(Completion::Cluster(ClusterCompletion::Nudged)) => self.nudges += 1,
                Some(completion) => return completion,
                None => self.waiting = self.completions.recv_timeout(PATIENCE).unwrap().into(),
            }
        }
    }

    pub fn commit(&mut self, requests: Vec<Request>) {
        let Some(Request::Commit(Commit { id, .. })) = requests.last().cloned() else {
            panic!("the last request must be a commit");
        };
        self.journal.submit(requests);
        assert_eq!(self.next(), Completion::Synced(id));
    }

    pub fn read(&mut self, id: EntryId) -> Option<Bytes> {
        self.journal.submit(vec![Request::Read(id)]);
        match self.next() {
            Completion::Read(read, body) if read == id => body,
            other => panic!("not the answer to a read: {other:?}"),
        }
    }

    pub fn recovered(&mut self) -> Contents {
        let heads = self.heads.clone().into_iter();
        heads
            .map(|(id, head)| (id, (head, self.read(id).unwrap())))
            .collect()
    }
}

/// Heads and bodies by id.
pub type Contents = BTreeMap<EntryId, (Bytes, Bytes)>;

/// Ids are large and sparse, as the broker's are.
pub fn id(number: u64) -> EntryId {
    EntryId((1 << 61) + number * 7)
}

pub fn noise(seed: u64, len: usize) -> Bytes {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes.into()
}

pub fn entry(number: u64, body_len: usize) -> Entry {
    Entry {
        id: id(number),
        head: format!("head {number}").into(),
        body: noise(number, body_len),
    }
}

pub fn commit(
    number: u64,
    add: impl IntoIterator<Item = u64>,
    remove: impl IntoIterator<Item = u64>,
) -> Request {
    Request::Commit(Commit {
        id: CommitId(number),
        add: add.into_iter().map(id).collect(),
        remove: remove.into_iter().map(id).collect(),
    })
}

/// Stages an entry and adds it in a commit of the same number.
pub fn put(number: u64, body_len: usize) -> Vec<Request> {
    vec![
        Request::Stage(entry(number, body_len)),
        commit(number, [number], []),
    ]
}

pub fn contents(numbers: impl IntoIterator<Item = u64>, body_len: usize) -> Contents {
    let entries = numbers.into_iter().map(|number| entry(number, body_len));
    entries.map(|e| (e.id, (e.head, e.body))).collect()
}
