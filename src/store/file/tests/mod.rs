//! Tests of the file journal, and what they share.

mod backups;
mod crashes;
mod damage;
mod rig;
mod running;
mod salvages;
mod sim;
mod space;
mod traffic;

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::store::{Commit, CommitId, Entry, EntryId, Request};

/// Heads and bodies by id.
type Contents = BTreeMap<EntryId, (Bytes, Bytes)>;

/// Ids are large and sparse, as the broker's are.
fn id(number: u64) -> EntryId {
    EntryId((1 << 61) + number * 7)
}

fn noise(seed: u64, len: usize) -> Bytes {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes.into()
}

fn entry(number: u64, body_len: usize) -> Entry {
    Entry {
        id: id(number),
        head: format!("head {number}").into(),
        body: noise(number, body_len),
    }
}

fn commit(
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
fn put(number: u64, body_len: usize) -> Vec<Request> {
    vec![
        Request::Stage(entry(number, body_len)),
        commit(number, [number], []),
    ]
}

fn contents(numbers: impl IntoIterator<Item = u64>, body_len: usize) -> Contents {
    let entries = numbers.into_iter().map(|number| entry(number, body_len));
    entries.map(|e| (e.id, (e.head, e.body))).collect()
}
