//! Changes that happen together or not at all: a transaction, or one call and its reports.
//!
//! A piece of work is one journal commit. Its puts become visible, and its removals final, only
//! when that commit is synced. Work with nothing persistent in it takes effect at once.

use foldhash::HashMap;

use super::queue::{Place, QueueId, Slot};
use super::records::Head;
use super::{Broker, Event, Progress, Refusal, SessionId};
use crate::store::{CommitId, EntryId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Takes effect at the session's commit.
    Transaction,
    Alone,
}

#[derive(Default)]
pub(super) struct Work {
    pub puts: Vec<(QueueId, Place, Slot)>,
    /// Taken messages that end.
    pub removals: Vec<(QueueId, Place)>,
    /// Journal entries other than those of the messages above.
    pub added: Vec<EntryId>,
    pub removed: Vec<EntryId>,
    /// The application's own puts and gets, which are limited.
    calls: u32,
}

pub(super) struct Unsynced {
    commit: CommitId,
    work: Work,
    session: Option<SessionId>,
}

/// For each message that has been rolled back: how often, and the entry that records it.
pub(super) type Backouts = HashMap<EntryId, (u32, Option<EntryId>)>;

impl Broker {
    pub fn commit(&mut self, session: SessionId) -> Result<Progress, Refusal> {
        let work = self.take_transaction(session)?;
        Ok(self.submit(work, Some(session)))
    }

    /// Messages that were got are available again at once. Only their counts wait for the disk.
    pub fn rollback(&mut self, session: SessionId) -> Result<Progress, Refusal> {
        let undone = self.take_transaction(session)?;
        for (queue, place, slot) in undone.puts {
            self.queues
                .entry(queue)
                .and_modify(|queue| queue.depth -= 1);
            self.bodies.forget(&mut self.ledger, place.id);
            if slot.persistent {
                self.ledger.abandon(place.id);
            }
        }
        let mut work = Work::default();
        for (queue, place) in undone.removals {
            self.count_backout(&mut work, queue, place);
            self.release(queue, place);
        }
        Ok(self.submit(work, Some(session)))
    }

    /// Completes when all that any session has handed to the journal is on disk.
    pub fn flush(&mut self, session: SessionId) -> Progress {
        self.ledger.commit(Vec::new(), Vec::new());
        self.await_sync(Work::default(), Some(session))
    }

    /// Runs one call of an application's, in its transaction or as work of its own. `call` must
    /// change nothing if it refuses.
    pub(super) fn perform(
        &mut self,
        session: SessionId,
        scope: Scope,
        call: impl FnOnce(&mut Self, &mut Work) -> Result<(), Refusal>,
    ) -> Result<Progress, Refusal> {
        if scope == Scope::Alone {
            let mut work = Work::default();
            call(self, &mut work)?;
            return Ok(self.submit(work, Some(session)));
        }
        let mut work = self.take_transaction(session)?;
        let limit = self.manager.uncommitted_max;
        let result = if work.calls < limit {
            call(self, &mut work)
        } else {
            Err(Refusal::TransactionFull(limit))
        };
        work.calls += u32::from(result.is_ok());
        self.sessions
            .entry(session)
            .and_modify(|session| session.transaction = work);
        result.map(|()| Progress::Done)
    }

    fn take_transaction(&mut self, session: SessionId) -> Result<Work, Refusal> {
        let session = self
            .sessions
            .get_mut(&session)
            .ok_or(Refusal::UnknownSession)?;
        Ok(std::mem::take(&mut session.transaction))
    }

    fn is_persistent(&self, queue: QueueId, place: Place) -> bool {
        self.queues
            .get(&queue)
            .and_then(|queue| queue.taken(place))
            .is_some_and(|slot| slot.persistent)
    }

    fn count_backout(&mut self, work: &mut Work, queue: QueueId, place: Place) {
        let is_persistent = self.is_persistent(queue, place);
        let (count, record) = self.backouts.entry(place.id).or_default();
        *count = count.saturating_add(1);
        if is_persistent {
            let entry = self.ledger.stage_head(&Head::BackoutCount {
                message: place.id.0,
                count: *count,
            });
            work.added.push(entry);
            work.removed.extend(record.replace(entry));
        }
    }

    pub(super) fn submit(&mut self, mut work: Work, session: Option<SessionId>) -> Progress {
        let (mut add, mut remove) = (
            std::mem::take(&mut work.added),
            std::mem::take(&mut work.removed),
        );
        add.extend(
            work.puts
                .iter()
                .filter(|(_, _, slot)| slot.persistent)
                .map(|(_, place, _)| place.id),
        );
        for &(queue, place) in &work.removals {
            remove.extend(self.is_persistent(queue, place).then_some(place.id));
            remove.extend(
                self.backouts
                    .remove(&place.id)
                    .and_then(|(_, record)| record),
            );
            self.bodies.forget(&mut self.ledger, place.id);
            self.queues
                .entry(queue)
                .and_modify(|queue| queue.mark_ending(place));
        }
        if !add.is_empty() || !remove.is_empty() {
            self.ledger.commit(add, remove);
            return self.await_sync(work, session);
        }
        let earlier = session
            .and_then(|session| self.sessions.get(&session))
            .map(|session| session.last_commit);
        if earlier.is_some_and(|commit| !self.ledger.is_synced(commit)) {
            return self.await_sync(work, session);
        }
        self.apply(work);
        Progress::Done
    }

    pub(super) fn await_sync(&mut self, work: Work, session: Option<SessionId>) -> Progress {
        let commit = self.ledger.last_commit();
        if let Some(session) = session.and_then(|session| self.sessions.get_mut(&session)) {
            session.last_commit = commit;
        }
        self.unsynced.push_back(Unsynced {
            commit,
            work,
            session,
        });
        Progress::Pending
    }

    pub(super) fn handle_synced(&mut self, commit: CommitId) {
        self.ledger.mark_synced(commit);
        while self
            .unsynced
            .front()
            .is_some_and(|first| first.commit <= commit)
            && let Some(Unsynced { work, session, .. }) = self.unsynced.pop_front()
        {
            self.apply(work);
            self.events
                .extend(session.map(|session| (session, Event::Done)));
        }
    }

    fn apply(&mut self, work: Work) {
        for (queue, place) in work.removals {
            if let Some(slot) = self
                .queues
                .get_mut(&queue)
                .and_then(|queue| queue.remove(place))
            {
                self.expiry.cancel(queue, place, &slot);
                // It may have blocked others with its key.
                self.stir(queue);
            }
        }
        for (queue, place, slot) in work.puts {
            self.admit(queue, place, slot);
        }
    }

    pub(super) fn admit(&mut self, id: QueueId, place: Place, slot: Slot) {
        let Some(queue) = self.queues.get_mut(&id) else {
            return;
        };
        self.expiry.schedule(id, place, &slot);
        queue.admit(place, slot);
        self.stir(id);
    }

    pub(super) fn release(&mut self, id: QueueId, place: Place) {
        let Some(queue) = self.queues.get_mut(&id) else {
            return;
        };
        if let Some(slot) = queue.taken(place) {
            // Its time may have come, and been passed over, while it was taken.
            self.expiry.schedule(id, place, slot);
        }
        queue.release(place);
        self.stir(id);
    }

    fn stir(&mut self, queue: QueueId) {
        if self.stirred.last() != Some(&queue) {
            self.stirred.push(queue);
        }
    }
}
