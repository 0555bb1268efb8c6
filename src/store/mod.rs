//! The journal: a durable set of immutable entries, changed by atomic commits.
//!
//! This file and `cluster` are the whole interface, and are free of I/O so that the broker can name
//! their types.
//! The journal does not know what an entry means. Requests are submitted now and complete later,
//! so a slow disk stalls no connection.

pub mod cluster;
pub mod file;
pub mod postgres;
#[cfg(test)]
mod tests;

use bytes::Bytes;

use cluster::{ClusterCompletion, ClusterRequest};

/// Ends the message of every error that comes from damage.
pub const SALVAGE_ADVICE: &str =
    "`mqgate store verify` shows what is affected, and `mqgate store salvage` saves the rest";

/// Names an entry. The broker chooses it and never uses it twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryId(pub u64);

/// Numbers the commits of one run, ascending from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommitId(pub u64);

/// Made at random with a store, and kept for its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StoreId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub id: EntryId,
    /// What the broker needs to rebuild its index. Recovery returns it.
    pub head: Bytes,
    /// The rest, which stays on disk until it is read.
    pub body: Bytes,
}

/// One atomic change: after a crash, all of it has happened or none of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Commit {
    pub id: CommitId,
    /// Staged entries that become live.
    pub add: Vec<EntryId>,
    /// Live entries that end, including any added by an earlier commit that is not yet synced.
    pub remove: Vec<EntryId>,
}

/// Requests take effect in the order in which they are submitted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Writes an entry that can be read at once, but is gone after a restart unless a commit adds
    /// it. Transactions larger than memory and the overflow of non-persistent messages use this.
    Stage(Entry),
    /// Frees a staged entry that no commit will add.
    Abandon(EntryId),
    /// Answered by [`Completion::Synced`]. An empty one is a barrier: it completes once everything
    /// before it is written.
    Commit(Commit),
    /// Fetches the body of a staged or live entry. Answered by [`Completion::Read`].
    Read(EntryId),
    /// Only for a journal that has been joined.
    Cluster(ClusterRequest),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Completion {
    /// This commit and all before it are on stable storage.
    Synced(CommitId),
    /// `None` if the entry ended before it could be read.
    Read(EntryId, Option<Bytes>),
    /// The disk has filled up, or has room again. While it is full the broker takes no new
    /// messages, and the journal's reserve keeps consumers working.
    Space(Space),
    /// A sync failed or stored data is damaged. Nothing completes after this: stop the process.
    Failed(String),
    Cluster(ClusterCompletion),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Available,
    /// What is left of the budget is for the puts that consumers need to go on.
    Reserved,
    Full,
}

/// A running journal. Its completions go to the function it was started with. Dropping it finishes
/// the submitted requests and releases the store.
pub trait Journal: Send {
    /// Never blocks. Requests submitted together share a sync.
    fn submit(&mut self, requests: Vec<Request>);
}

impl Request {
    pub fn staged_bytes(&self) -> usize {
        match self {
            Self::Stage(entry) => entry.head.len() + entry.body.len(),
            _ => 0,
        }
    }
}
