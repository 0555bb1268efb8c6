//! Changes that happen together or not at all: a transaction, or one call and its reports.
//!
//! A piece of work is one journal commit. Its puts become visible, and its removals final, only
//! when that commit is synced. Work with nothing persistent in it takes effect at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cluster::Barrier;
use super::history_records::Record;
use super::queue::{Place, QueueId, Slot};
use super::repeats::MarkKey;
use super::xa::open_branch;
use super::{Broker, Progress, Refusal, SessionId};
use crate::message::Message;
use crate::store::{CommitId, EntryId};

const SPARE_CAPACITY_MAX: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Takes effect at the session's commit.
    Transaction,
    Alone,
}

#[derive(Default)]
pub(super) struct Work {
    pub puts: Vec<(QueueId, Place, Slot)>,
    /// Staged messages that go to a cluster's inbox.
    pub sends: Vec<EntryId>,
    /// Taken messages that end.
    pub removals: Vec<(QueueId, Place)>,
    /// Taken messages that become visible.
    pub releases: Vec<(QueueId, Place)>,
    /// Publications that become their topics' retained ones.
    pub retained: Vec<Arc<Message>>,
    /// Journal entries other than those of the messages above.
    pub added: Vec<EntryId>,
    pub removed: Vec<EntryId>,
    /// What the history is to say if it commits.
    pub history: Vec<Record>,
    /// Of the puts that must not be repeated, with their windows.
    pub marks: BTreeMap<MarkKey, u32>,
    /// Whether every member of a cluster is to know those.
    pub shares_marks: bool,
    /// The application's own puts and gets, which are limited.
    pub calls: u32,
}

impl Work {
    /// Whether an application has done nothing in it.
    pub fn is_empty(&self) -> bool {
        self.calls == 0
    }
}

pub(super) struct Unsynced {
    commit: CommitId,
    work: Work,
    session: Option<SessionId>,
    barrier: Option<Barrier>,
}

impl Broker {
    pub fn commit(&mut self, session: SessionId) -> Result<Progress, Refusal> {
        let work = self.take_local_transaction(session)?;
        Ok(self.submit(work, Some(session)))
    }

    pub fn rollback(&mut self, session: SessionId) -> Result<Progress, Refusal> {
        let work = self.take_local_transaction(session)?;
        Ok(self.undo(work, Some(session)))
    }

    /// How many puts and gets the session's transaction holds.
    pub fn uncommitted_calls(&mut self, session: SessionId) -> u32 {
        self.transaction(session).map_or(0, |work| work.calls)
    }

    /// Messages that were got are available again at once. Only their counts wait for the disk.
    pub(super) fn undo(&mut self, undone: Work, session: Option<SessionId>) -> Progress {
        self.trace_rollback(undone.history);
        self.topics.end_pending(&undone.retained);
        for (queue, place, slot) in undone.puts {
            self.queues
                .entry(queue)
                .and_modify(|queue| queue.cancel(place, &slot));
            self.stir(queue);
            self.delays.cancel(place.id);
            self.commanders.remove(&place.id);
            self.bodies.forget(&mut self.ledger, place.id);
            if slot.persistent {
                self.ledger.abandon(place.id);
            }
        }
        undone.sends.iter().for_each(|id| self.ledger.abandon(*id));
        let mut work = Work::default();
        #[cfg(test)]
        self.send_cods_if_planted(&mut work, &undone.removals);
        for (queue, place) in undone.removals {
            if self.repay(place) {
                continue;
            }
            self.count_backout(&mut work, (queue, place), None);
            self.release(queue, place);
        }
        self.submit(work, session)
    }

    /// For calls whose client wants no answer. Their commits may wait for another's sync, unless that
    /// would hold up a message: a report, or the next of a unit.
    pub fn unawaited<T>(&mut self, calls: impl FnOnce(&mut Self) -> T) -> T {
        let (was_awaited, earlier) = (self.ledger.is_awaited, self.unsynced.len());
        let result = calls(self);
        let is_keyed = |(queue, place): &(QueueId, Place)| {
            let slot = self.queues.get(queue).and_then(|queue| queue.taken(*place));
            slot.is_some_and(Slot::is_keyed)
        };
        let holds_up = |Unsynced { work, .. }: &Unsynced| {
            !work.puts.is_empty() || !work.releases.is_empty() || work.removals.iter().any(is_keyed)
        };
        self.ledger.is_awaited = was_awaited || self.unsynced.iter().skip(earlier).any(holds_up);
        result
    }

    /// Completes when all that any session has handed to the journal is on disk.
    pub fn flush(&mut self, session: SessionId) -> Progress {
        self.commit_with_history(Vec::new(), Vec::new());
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
        let mut work = self.spare_work.take().unwrap_or_default();
        let progress = if scope == Scope::Alone {
            call(self, &mut work)?;
            self.submit_from(&mut work, Some(session))
        } else {
            std::mem::swap(self.transaction(session)?, &mut work);
            let limit = self.manager.uncommitted_max;
            let result = if work.calls < limit {
                call(self, &mut work)
            } else {
                Err(Refusal::TransactionFull(limit))
            };
            work.calls += u32::from(result.is_ok());
            std::mem::swap(self.transaction(session)?, &mut work);
            result.map(|()| Progress::Done)?
        };
        if work.puts.capacity() + work.removals.capacity() <= SPARE_CAPACITY_MAX {
            self.spare_work = Some(work);
        }
        Ok(progress)
    }

    /// The session's own, or the branch that stands in for it.
    fn transaction(&mut self, session: SessionId) -> Result<&mut Box<Work>, Refusal> {
        let Some(session) = self.sessions.get_mut(&session) else {
            return Err(Refusal::UnknownSession);
        };
        let branch = session
            .branch
            .as_ref()
            .and_then(|xid| open_branch(&mut self.branches, xid).ok());
        match branch {
            Some(branch) => Ok(&mut branch.work),
            None if session.is_coordinated => Err(Refusal::OutsideBranch),
            None => Ok(&mut session.transaction),
        }
    }

    pub fn check_transaction(&mut self, session: SessionId) -> Result<(), Refusal> {
        self.transaction(session).map(drop)
    }

    pub(super) fn take_local_transaction(&mut self, session: SessionId) -> Result<Work, Refusal> {
        let session = self
            .sessions
            .get_mut(&session)
            .ok_or(Refusal::UnknownSession)?;
        if session.branch.is_some() {
            Err(Refusal::InGlobalTransaction)
        } else {
            Ok(std::mem::take(&mut *session.transaction))
        }
    }

    pub(super) fn is_persistent(&self, queue: QueueId, place: Place) -> bool {
        self.queues
            .get(&queue)
            .and_then(|queue| queue.taken(place))
            .is_some_and(|slot| slot.persistent)
    }

    pub(super) fn submit(&mut self, mut work: Work, session: Option<SessionId>) -> Progress {
        self.submit_from(&mut work, session)
    }

    /// Empties the work. Its lists keep their room if it takes effect at once.
    fn submit_from(&mut self, work: &mut Work, session: Option<SessionId>) -> Progress {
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
        add.append(&mut work.sends);
        let mut has_seats = false;
        for &(queue, place) in &work.removals {
            self.confirm_count(place.id);
            self.loans.remove(&place.id);
            if let Some(slot) = (self.queues.get_mut(&queue)).and_then(|it| it.mark_ending(place)) {
                has_seats |= slot.seat.is_some();
                if slot.persistent {
                    remove.push(place.id);
                }
            }
            if let Some((_, Some(record))) = self.backouts.remove(&place.id) {
                remove.push(record);
            }
            self.bodies.forget(&mut self.ledger, place.id);
        }
        if has_seats {
            self.record_parts(&work.removals, &mut add, &mut remove);
        }
        for message in &work.retained {
            self.record_retained(message, &mut add, &mut remove);
        }
        self.record_marks(work, &mut add, &mut remove);
        self.trace_commit(std::mem::take(&mut work.history));
        // A member that is cut off may have been replaced, and must acknowledge nothing.
        if !add.is_empty() || !remove.is_empty() || (session.is_some() && self.is_cut_off()) {
            self.commit_with_history(add, remove);
            let progress = self.await_sync(std::mem::take(work), session);
            if self.ledger.awaits_members() {
                self.bar_last_call(Barrier::Members);
            }
            return progress;
        }
        let earlier = session
            .and_then(|session| self.sessions.get(&session))
            .map(|session| session.last_commit);
        if earlier.is_some_and(|commit| !self.ledger.is_synced(commit)) {
            return self.await_sync(std::mem::take(work), session);
        }
        self.apply(work);
        Progress::Done
    }

    pub(super) fn await_sync(&mut self, work: Work, session: Option<SessionId>) -> Progress {
        let commit = self.ledger.last_commit();
        self.ledger.is_awaited = true;
        if let Some(session) = session.and_then(|session| self.sessions.get_mut(&session)) {
            session.last_commit = commit;
        }
        self.unsynced.push_back(Unsynced {
            commit,
            work,
            session,
            barrier: None,
        });
        Progress::Pending
    }

    /// For a call that has just begun to wait for its sync.
    pub(super) fn bar_last_call(&mut self, barrier: Barrier) {
        if let Some(last) = self.unsynced.back_mut() {
            last.barrier = Some(barrier);
        }
    }

    /// For another member's publication that has replaced those on their way to the journal.
    pub(super) fn drop_unsynced_retained(&mut self, like: &Message) {
        for Unsynced { work, .. } in &mut self.unsynced {
            let replaced = work
                .retained
                .extract_if(.., |it| it.topic() == like.topic());
            self.topics.end_pending(&Vec::from_iter(replaced));
        }
    }

    pub(super) fn handle_synced(&mut self, commit: CommitId) {
        self.ledger.mark_synced(commit);
        while self
            .unsynced
            .front()
            .is_some_and(|first| first.commit <= commit)
            && let Some(Unsynced {
                mut work,
                session,
                barrier,
                ..
            }) = self.unsynced.pop_front()
        {
            self.apply(&mut work);
            session.inspect(|session| self.end_call(*session, barrier));
        }
        self.lift_barriers();
        self.deliver_synced(commit);
    }

    pub(super) fn remove_taken(&mut self, queue: QueueId, place: Place) {
        if let Some(slot) = (self.queues.get_mut(&queue)).and_then(|queue| queue.remove(place)) {
            self.expiry.cancel(queue, place, &slot);
            self.delays.cancel(place.id);
            self.commanders.remove(&place.id);
            self.unshelve(queue, place);
            // It may have blocked others with its key.
            self.stir(queue);
        }
    }

    fn apply(&mut self, work: &mut Work) {
        for (queue, place) in work.removals.drain(..) {
            self.remove_taken(queue, place);
        }
        for (queue, place, slot) in work.puts.drain(..) {
            self.admit(queue, place, slot);
            self.review_if_sought(queue);
        }
        for (queue, place) in work.releases.drain(..) {
            self.release(queue, place);
        }
        if !work.retained.is_empty() {
            self.topics.end_pending(&work.retained);
            for message in work.retained.drain(..) {
                self.topics.retain(message, None);
            }
        }
    }

    pub(super) fn admit(&mut self, id: QueueId, place: Place, slot: Slot) {
        let Some(queue) = self.queues.get_mut(&id) else {
            return;
        };
        self.expiry.schedule(id, place, &slot);
        if self.delays.start(id, place) {
            return queue.admit_taken(place, slot);
        }
        queue.admit(place, slot);
        self.stir(id);
    }

    pub(super) fn stir(&mut self, queue: QueueId) {
        if self.stirred.last() != Some(&queue) {
            self.stirred.push(queue);
        }
    }
}
