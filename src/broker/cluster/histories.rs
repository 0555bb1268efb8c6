//! Reads the histories of all members as one, in the order of their clocks.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;

use crate::broker::history_records::{Record, Step};
use crate::broker::records::Head;
use crate::broker::{Broker, Event, Progress, SessionId};
use crate::message::Timestamp;
use crate::store::EntryId;
use crate::store::cluster::{ClusterRequest, Shelf, Survey};

pub(super) struct Reader {
    survey: u64,
    /// One for each life that has a history.
    strands: Vec<Strand>,
    awaited: Option<EntryId>,
}

#[derive(Default)]
struct Strand {
    loaded: VecDeque<Record>,
    pages: VecDeque<EntryId>,
    /// They follow the pages.
    recent: Vec<u8>,
}

impl Strand {
    /// The page without which it cannot say what its next record is.
    fn needs(&self) -> Option<EntryId> {
        self.pages
            .front()
            .copied()
            .filter(|_| self.loaded.is_empty())
    }

    fn load(&mut self, page: &[u8]) {
        let recent = self
            .pages
            .is_empty()
            .then(|| std::mem::take(&mut self.recent));
        let mut records = Vec::from_iter(Record::decode_all(page));
        records.extend(Record::decode_all(&recent.unwrap_or_default()));
        // Those of a member that was taken over stand among its heir's.
        records.sort_by_key(|record| record.at);
        self.loaded.extend(records);
    }
}

/// Within one millisecond, a message is put before anything else happens to it.
fn turn_of(record: &Record) -> (Timestamp, bool) {
    let is_early = matches!(
        record.step,
        Step::Put { .. } | Step::Arrived | Step::Queued { .. }
    );
    (record.at, !is_early || record.subject.report.is_some())
}

impl Broker {
    /// As [`Self::read_history`]. `None` outside a cluster.
    pub(in crate::broker) fn read_histories(&mut self, session: SessionId) -> Option<Progress> {
        let readers = &mut self.cluster.as_mut()?.readers;
        if let Some(reader) = readers.get_mut(&session) {
            reader.awaited = reader.strands.iter().find_map(Strand::needs);
            reader.awaited.inspect(|page| self.ledger.read(*page));
            return Some(reader.awaited.map_or(Progress::Done, |_| Progress::Pending));
        }
        let (survey, strands, awaited) = (self.ledger.next_id().0, Vec::new(), None);
        readers.insert(
            session,
            Reader {
                survey,
                strands,
                awaited,
            },
        );
        let (until, length) = (self.now, 0);
        let heads = [
            Head::HistoryPage { until, length },
            Head::RecentHistory(&[]),
        ];
        let kinds = heads
            .iter()
            .filter_map(|head| head.encode().first().copied());
        self.save_history();
        self.ledger.request(ClusterRequest::Survey(Survey {
            number: survey,
            kinds: kinds.collect(),
        }));
        Some(Progress::Pending)
    }

    pub(super) fn end_survey(&mut self, number: u64, mut heads: Vec<(Shelf, EntryId, Bytes)>) {
        let mut readers = self.cluster.iter_mut().flat_map(|it| &mut it.readers);
        let Some((session, reader)) = readers.find(|(_, reader)| reader.survey == number) else {
            return;
        };
        let mut strands = BTreeMap::<_, Strand>::new();
        heads.sort_by_key(|(_, id, _)| *id);
        for (shelf, id, head) in heads {
            let strand = strands.entry(shelf).or_default();
            match Head::decode(&head) {
                Ok(Head::RecentHistory(encoded)) => strand.recent.extend(encoded),
                _ => strand.pages.push_back(id),
            }
        }
        reader.strands = strands.into_values().collect();
        reader
            .strands
            .iter_mut()
            .for_each(|strand| strand.load(&[]));
        self.events.push((*session, Event::Done));
    }

    /// A page that has been dropped in the meantime counts as empty.
    pub(in crate::broker) fn histories_loaded(&mut self, id: EntryId, stored: Option<&Bytes>) {
        for (session, reader) in self.cluster.iter_mut().flat_map(|it| &mut it.readers) {
            if reader.awaited.take_if(|page| *page == id).is_some()
                && let Some(strand) = reader.strands.iter_mut().find(|it| it.needs() == Some(id))
            {
                strand.pages.pop_front();
                strand.load(stored.map_or(&[], |stored| stored));
                self.events.push((*session, Event::Done));
            }
        }
    }

    /// As [`Self::take_history`].
    pub(in crate::broker) fn take_histories(
        &mut self,
        session: SessionId,
    ) -> Option<(Vec<Record>, bool)> {
        let strands = &mut self.cluster.as_mut()?.readers.get_mut(&session)?.strands;
        let mut records = Vec::new();
        while strands.iter().all(|strand| strand.needs().is_none()) {
            let waiting = strands
                .iter_mut()
                .filter(|strand| !strand.loaded.is_empty());
            let first = waiting.min_by_key(|strand| strand.loaded.front().map(turn_of));
            let Some(record) = first.and_then(|strand| strand.loaded.pop_front()) else {
                self.forget_histories(session);
                return Some((records, false));
            };
            records.extend(Some(record).filter(|it| it.at + self.manager.history.age > self.now));
        }
        Some((records, true))
    }

    pub(in crate::broker) fn forget_histories(&mut self, session: SessionId) {
        (self.cluster.iter_mut()).for_each(|cluster| _ = cluster.readers.remove(&session));
    }
}
