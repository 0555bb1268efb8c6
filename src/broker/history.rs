//! Keeps the history of traced messages in the journal, within an age and a size.
//!
//! It never makes a commit of its own: records ride in the commit that they belong to, or in the
//! next. So a crash can lose only those that changed nothing on disk. The newest records are small
//! entries, and are in memory too. They are merged into pages, which stay on disk until a search
//! reads them.

use std::collections::BTreeMap;

use bytes::Bytes;
use foldhash::HashMap;

use super::definitions::HistoryLimits;
use super::history_records::Record;
use super::ledger::Ledger;
use super::records::Head;
use super::{Broker, Event, Progress, SessionId};
use crate::message::Timestamp;
use crate::store::EntryId;

const PAGE_BYTES: usize = 64 * 1024;
/// A page leaves whole, so it holds at most this fraction of either limit.
const PAGES_MIN: u32 = 8;

#[derive(Default)]
pub(super) struct History {
    pages: BTreeMap<EntryId, Page>,
    page_bytes: usize,
    /// Encoded records that are in no page yet, and the time of the first.
    recent: Vec<u8>,
    recent_since: Option<Timestamp>,
    /// How much of `recent` the journal has, and in which entries.
    written: usize,
    pieces: Vec<EntryId>,
    /// For the next commit.
    to_add: Vec<EntryId>,
    to_remove: Vec<EntryId>,
    readers: HashMap<SessionId, Reader>,
    /// How often each message that is still on its way out has been forwarded.
    pub forwards: HashMap<EntryId, u8>,
}

struct Page {
    /// No record in it is later.
    until: Timestamp,
    length: usize,
}

struct Reader {
    /// The page that it reads or has read. None once it has reached the recent records.
    page: Option<EntryId>,
    encoded: Option<Bytes>,
}

impl History {
    pub fn restore_page(&mut self, id: EntryId, until: Timestamp, length: usize) {
        self.page_bytes += length;
        self.pages.insert(id, Page { until, length });
    }

    /// They must come in the order of their ids.
    pub fn restore_piece(&mut self, id: EntryId, encoded: &[u8]) {
        let first = Record::decode_all(encoded).next().map(|record| record.at);
        self.recent_since = self.recent_since.or(first);
        self.recent.extend_from_slice(encoded);
        self.written = self.recent.len();
        self.pieces.push(id);
    }

    /// Takes over the records of another member's piece, which ends with the next commit.
    pub fn inherit(&mut self, id: EntryId, encoded: &[u8]) {
        let first = Record::decode_all(encoded).next().map(|record| record.at);
        self.recent_since = self.recent_since.or(first);
        self.recent.extend_from_slice(encoded);
        self.to_remove.push(id);
    }

    fn trim(&mut self, ledger: &mut Ledger, limits: HistoryLimits, now: Timestamp) {
        let is_ripe = |since: Timestamp| since + limits.age / PAGES_MIN <= now;
        let page_bytes = PAGE_BYTES.min(limits.bytes / PAGES_MIN as usize);
        if !self.recent.is_empty()
            && (self.recent.len() >= page_bytes || self.recent_since.is_some_and(is_ripe))
        {
            self.seal(ledger, now);
        }
        while let Some(oldest) = self.pages.first_entry()
            && (self.page_bytes + self.recent.len() > limits.bytes
                || oldest.get().until + limits.age <= now)
        {
            let (id, page) = oldest.remove_entry();
            self.page_bytes -= page.length;
            if self.to_add.first() == Some(&id) {
                ledger.abandon(self.to_add.remove(0));
            } else {
                self.to_remove.push(id);
            }
        }
    }

    fn seal(&mut self, ledger: &mut Ledger, now: Timestamp) {
        let (id, body) = (ledger.next_id(), std::mem::take(&mut self.recent));
        let latest = Record::decode_all(&body).map(|record| record.at).max();
        let (until, length) = (latest.unwrap_or(now), body.len());
        let head = Head::HistoryPage { until, length };
        ledger.stage(id, head.encode(), body.into());
        self.restore_page(id, until, length);
        self.to_add.push(id);
        self.to_remove.append(&mut self.pieces);
        (self.written, self.recent_since) = (0, None);
    }

    pub fn forget_reader(&mut self, session: SessionId) {
        self.readers.remove(&session);
    }
}

impl Broker {
    /// For what has happened, whatever becomes of any transaction.
    pub(super) fn remember(&mut self, record: &Record) {
        if self.manager.history.bytes == 0 {
            return;
        }
        let history = &mut self.history;
        history.recent_since.get_or_insert(self.now);
        record.encode(&mut history.recent);
        if record.step.ends_stay() {
            history.forwards.remove(&EntryId(record.entry));
        }
        history.trim(&mut self.ledger, self.manager.history, self.now);
    }

    /// Makes a commit, with all the history that the journal does not have yet.
    pub(super) fn commit_with_history(&mut self, mut add: Vec<EntryId>, mut remove: Vec<EntryId>) {
        let history = &mut self.history;
        history.trim(&mut self.ledger, self.manager.history, self.now);
        let unwritten = history.recent.get(history.written..).unwrap_or_default();
        if !unwritten.is_empty() {
            let piece = self.ledger.stage_head(&Head::RecentHistory(unwritten));
            history.written = history.recent.len();
            history.pieces.push(piece);
            add.push(piece);
        }
        add.append(&mut history.to_add);
        remove.append(&mut history.to_remove);
        self.ledger.commit(add, remove);
    }

    /// For a clean stop, after which no further commit comes.
    pub fn save_history(&mut self) {
        let history = &self.history;
        if history.written < history.recent.len() || !history.to_add.is_empty() {
            self.commit_with_history(Vec::new(), Vec::new());
        }
    }

    /// Fetches the session's next part of the history, oldest first, for [`Self::take_history`].
    pub fn read_history(&mut self, session: SessionId) -> Progress {
        if let Some(progress) = self.read_histories(session) {
            return progress;
        }
        let history = &mut self.history;
        let last = history.readers.get(&session).and_then(|reader| reader.page);
        let first = last.map_or(EntryId(0), |last| EntryId(last.0 + 1));
        let page = history.pages.range(first..).next().map(|(id, _)| *id);
        let encoded = page.is_none().then(|| history.recent.clone().into());
        history.readers.insert(session, Reader { page, encoded });
        page.map_or(Progress::Done, |page| {
            self.ledger.read(page);
            Progress::Pending
        })
    }

    /// The records that were fetched, and whether more follow. The last of them may not be durable
    /// yet: flush before showing them.
    pub fn take_history(&mut self, session: SessionId) -> (Vec<Record>, bool) {
        if let Some(taken) = self.take_histories(session) {
            return taken;
        }
        let Some(reader) = self.history.readers.get_mut(&session) else {
            return (Vec::new(), false);
        };
        let (encoded, age) = (reader.encoded.take(), self.manager.history.age);
        let encoded = encoded.unwrap_or_default();
        let records = Record::decode_all(&encoded).filter(|record| record.at + age > self.now);
        (records.collect(), reader.page.is_some())
    }

    /// A page that has been dropped in the meantime counts as empty.
    pub(super) fn history_loaded(&mut self, id: EntryId, stored: Option<&Bytes>) {
        self.histories_loaded(id, stored);
        for (session, reader) in &mut self.history.readers {
            if reader.page == Some(id) && reader.encoded.is_none() {
                reader.encoded = Some(stored.cloned().unwrap_or_default());
                self.events.push((*session, Event::Done));
            }
        }
    }
}
