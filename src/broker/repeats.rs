//! Drops what a transport sends twice. The mark of a message is stored in the same commit as the
//! message, and outlasts it for a bounded number of later ones.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::records::Head;
use super::work::Work;
use super::{Accepted, Broker, HandleId, Refusal, Scope};
use crate::message::Message;
use crate::store::EntryId;

/// Of all sources together. The oldest go first.
const MARKS_MAX: usize = 100_000;

/// A hash of the source, and the number that it gave the message.
pub(super) type MarkKey = (u64, u64);

/// What a message and its repeats have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    key: MarkKey,
    window: u32,
}

impl Mark {
    /// `window` is how many marks of this source are kept.
    pub fn new(source: impl AsRef<[u8]>, number: u64, window: u32) -> Self {
        let hash = digest(&SHA256, source.as_ref());
        let source = hash.as_ref().first_chunk().copied().unwrap_or_default();
        Self {
            key: (u64::from_be_bytes(source), number),
            window,
        }
    }
}

#[derive(Default)]
pub(super) struct Repeats {
    seen: BTreeSet<MarkKey>,
    /// With the number, and whether the entry is in the journal.
    by_source: BTreeMap<(u64, EntryId), (u64, bool)>,
    by_age: BTreeMap<EntryId, u64>,
    counts: HashMap<u64, u32>,
    /// Forgotten entries wait for a commit that is made anyway.
    stale: Vec<EntryId>,
}

impl Repeats {
    pub fn has(&self, key: MarkKey) -> bool {
        self.seen.contains(&key)
    }

    pub fn insert(&mut self, (source, number): MarkKey, entry: EntryId, is_stored: bool) {
        self.seen.insert((source, number));
        self.by_source.insert((source, entry), (number, is_stored));
        self.by_age.insert(entry, source);
        *self.counts.entry(source).or_default() += 1;
    }

    /// For an entry that another member has ended.
    pub fn end(&mut self, entry: EntryId) {
        if let Some(&source) = self.by_age.get(&entry) {
            self.forget(source, entry);
        }
        self.stale.retain(|stale| *stale != entry);
    }

    fn trim(&mut self, source: u64, window: u32) {
        while self
            .counts
            .get(&source)
            .is_some_and(|count| *count > window)
            && let Some((&(_, oldest), _)) = self.by_source.range((source, EntryId(0))..).next()
        {
            self.forget(source, oldest);
        }
        while self.by_age.len() > MARKS_MAX
            && let Some((&oldest, &source)) = self.by_age.first_key_value()
        {
            self.forget(source, oldest);
        }
    }

    fn forget(&mut self, source: u64, entry: EntryId) {
        self.by_age.remove(&entry);
        if let Some((number, is_stored)) = self.by_source.remove(&(source, entry)) {
            self.seen.remove(&(source, number));
            self.stale.extend(is_stored.then_some(entry));
        }
        match self.counts.get_mut(&source) {
            Some(count) if *count > 1 => *count -= 1,
            _ => _ = self.counts.remove(&source),
        }
    }
}

impl Broker {
    pub fn has_mark(&self, mark: Mark) -> bool {
        self.repeats.seen.contains(&mark.key)
    }

    /// As [`Self::put`], unless the mark has been committed before or is in the same transaction.
    /// The answer to a repeat waits until the first is durable. An XA branch keeps no marks.
    pub fn put_once(
        &mut self,
        id: HandleId,
        message: impl Into<Arc<Message>>,
        scope: Scope,
        mark: Mark,
    ) -> Result<Accepted, Refusal> {
        let message = message.into();
        let session = self.handles.get(&id).ok_or(Refusal::UnknownHandle)?.session;
        let last_commit = self.ledger.last_commit();
        let holder = (self.sessions.get_mut(&session)).ok_or(Refusal::UnknownSession)?;
        let is_in_transaction =
            scope != Scope::Alone && holder.transaction.marks.contains_key(&mark.key);
        if !is_in_transaction && !self.repeats.seen.contains(&mark.key) {
            return self.put_marked(id, message, scope, Some(mark));
        }
        holder.last_commit = last_commit;
        Ok(Accepted {
            message_id: message.envelope.message_id,
            progress: self.perform(session, scope, |_, _| Ok(()))?,
            is_repeat: true,
        })
    }

    /// Marks are stored only beside something else, so that they never cost a sync.
    pub(super) fn record_marks(
        &mut self,
        work: &mut Work,
        add: &mut Vec<EntryId>,
        remove: &mut Vec<EntryId>,
    ) {
        let is_stored = !add.is_empty() || !remove.is_empty();
        if is_stored {
            remove.append(&mut self.repeats.stale);
        }
        let is_shared = std::mem::take(&mut work.shares_marks);
        while let Some((key, window)) = work.marks.pop_first() {
            if self.repeats.seen.contains(&key) {
                continue;
            }
            let entry = if is_stored && is_shared {
                self.ledger.stage_head(&Head::SharedMark(key))
            } else if is_stored {
                self.ledger.stage_head(&Head::Mark(key))
            } else {
                self.ledger.next_id()
            };
            add.extend(is_stored.then_some(entry));
            self.repeats.insert(key, entry, is_stored);
            self.repeats.trim(key.0, window);
        }
    }
}

impl Work {
    pub fn mark(&mut self, mark: Option<Mark>) {
        self.marks.extend(mark.map(|mark| (mark.key, mark.window)));
    }
}
