//! Branches of distributed transactions, by X/Open's XA.
//!
//! Preparing a branch stores its puts, hidden, and the list of its gets. From then on it belongs
//! to no session, and only its transaction manager ends it, however long that takes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mqgate_codecs::jms::Xid;
use mqgate_codecs::mq::XaCode;

use super::history_records::{Record, of_stored_messages};
use super::lanes::Holder;
use super::queue::{Place, QueueId};
use super::records::{Head, PreparedRecord};
use super::work::Work;
use super::{Broker, Mark, Progress, SessionId};
use crate::message::Message;
use crate::store::EntryId;

const BRANCHES_MAX: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum XaRefusal {
    #[error("no such branch is known")]
    Unknown,
    #[error("the branch exists already")]
    Duplicate,
    #[error("the call does not fit the state of the branch or the session")]
    OutOfOrder,
    #[error("the session is in a local transaction")]
    LocalWork,
    #[error("the branch has failed, and is rolled back")]
    RolledBack,
    #[error("{BRANCHES_MAX} branches are open already")]
    TooMany,
    #[error("a fault was set for this call")]
    Unavailable,
}

impl XaRefusal {
    /// X/Open's number for it.
    pub fn code(self) -> XaCode {
        match self {
            Self::Unknown => XaCode::UNKNOWN_BRANCH,
            Self::Duplicate => XaCode::DUPLICATE_BRANCH,
            Self::OutOfOrder => XaCode::PROTOCOL_ERROR,
            Self::LocalWork => XaCode::OUTSIDE_WORK,
            Self::RolledBack => XaCode::ROLLED_BACK,
            Self::TooMany => XaCode::MANAGER_ERROR,
            Self::Unavailable => XaCode::MANAGER_FAILED,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vote {
    Prepared(Progress),
    /// It did nothing, and is forgotten.
    ReadOnly,
}

pub(super) enum Branch {
    Open(OpenBranch),
    Prepared(PreparedBranch),
}

#[derive(Default)]
pub(super) struct OpenBranch {
    pub work: Box<Work>,
    pub holder: Holder,
    /// Losing any of them before the branch is prepared fails it.
    participants: Vec<SessionId>,
    /// How many sessions are between a start and an end.
    active: usize,
    has_failed: bool,
}

/// All of its messages are taken on their queues, whether they are coming or going.
pub(super) struct PreparedBranch {
    pub entry: EntryId,
    pub puts: Vec<(QueueId, Place)>,
    pub gets: Vec<(QueueId, Place)>,
    pub retained: Vec<Arc<Message>>,
    pub history: Vec<Record>,
}

pub(super) type Branches = BTreeMap<Xid, Branch>;

impl Broker {
    pub(super) fn branch_work(&self, xid: &Xid) -> Option<&Work> {
        match self.branches.get(xid)? {
            Branch::Open(branch) => Some(&branch.work),
            Branch::Prepared(_) => None,
        }
    }

    /// Work that comes after its branch has timed out must not commit apart from it.
    pub fn xa_coordinate(&mut self, id: SessionId, is_coordinated: bool) {
        if let Some(session) = self.sessions.get_mut(&id) {
            session.is_coordinated = is_coordinated;
        }
    }

    pub fn xa_active_branch(&self, id: SessionId) -> Option<&Xid> {
        self.sessions.get(&id)?.branch.as_ref()
    }

    /// From here to [`Self::xa_end`], the session's transaction is the branch.
    pub fn xa_start(&mut self, id: SessionId, xid: &Xid, joins: bool) -> Result<(), XaRefusal> {
        let holder = Holder(self.next_serial());
        let is_elsewhere = !self.branches.contains_key(xid) && self.is_shared_branch(xid);
        let session = self
            .sessions
            .get_mut(&id)
            .filter(|session| session.branch.is_none())
            .ok_or(XaRefusal::OutOfOrder)?;
        if !session.transaction.is_empty() {
            return Err(XaRefusal::LocalWork);
        } else if joins && is_elsewhere {
            return Err(XaRefusal::OutOfOrder);
        } else if !joins && (is_elsewhere || self.branches.contains_key(xid)) {
            return Err(XaRefusal::Duplicate);
        } else if !joins && self.branches.len() >= BRANCHES_MAX {
            return Err(XaRefusal::TooMany);
        } else if !joins {
            let branch = OpenBranch {
                holder,
                ..OpenBranch::default()
            };
            self.branches.insert(xid.clone(), Branch::Open(branch));
        }
        let branch = open_branch(&mut self.branches, xid)?;
        if branch.has_failed {
            return Err(XaRefusal::RolledBack);
        } else if !branch.participants.contains(&id) {
            branch.participants.push(id);
        }
        branch.active += 1;
        session.branch = Some(xid.clone());
        Ok(())
    }

    /// Also serves to suspend. A branch that is suspended can be ended as it is.
    pub fn xa_end(&mut self, id: SessionId, xid: &Xid, has_failed: bool) -> Result<(), XaRefusal> {
        let branch = open_branch(&mut self.branches, xid)?;
        if self
            .sessions
            .get_mut(&id)
            .and_then(|session| session.branch.take_if(|own| own == xid))
            .is_some()
        {
            branch.active -= 1;
        } else if !branch.participants.contains(&id) {
            return Err(XaRefusal::OutOfOrder);
        }
        branch.has_failed |= has_failed;
        Ok(())
    }

    pub fn xa_prepare(&mut self, session: SessionId, xid: &Xid) -> Result<Vote, XaRefusal> {
        let work = self.take_ended(xid)?;
        if work.is_empty() {
            return Ok(Vote::ReadOnly);
        }
        let mut stored = Work::default();
        self.share_branch(&mut stored, xid, work.sends);
        let mut puts = Vec::new();
        for (queue, place, slot) in work.puts {
            stored.added.extend(slot.persistent.then_some(place.id));
            self.queues
                .entry(queue)
                .and_modify(|queue| queue.admit_taken(place, slot));
            puts.push((queue, place));
        }
        let persistent = |messages: &[(QueueId, Place)]| {
            let kept = messages
                .iter()
                .filter(|(queue, place)| self.is_persistent(*queue, *place));
            kept.filter_map(|(queue, place)| {
                Some((self.queues.get(queue)?.name.clone(), place.id.0))
            })
            .collect()
        };
        let retained = work
            .retained
            .iter()
            .filter(|message| message.envelope.persistent)
            .map(|message| message.to_stored())
            .collect();
        let [stored_puts, stored_gets]: [Vec<_>; 2] =
            [persistent(&puts), persistent(&work.removals)];
        let entries = stored_puts
            .iter()
            .chain(&stored_gets)
            .map(|(_, entry)| *entry);
        let record = PreparedRecord {
            xid: xid.clone(),
            history: of_stored_messages(&work.history, entries),
            puts: stored_puts,
            gets: stored_gets,
            retained,
        };
        let entry = self.ledger.stage_head(&Head::Prepared(record));
        stored.added.push(entry);
        let branch = PreparedBranch {
            entry,
            puts,
            gets: work.removals,
            retained: work.retained,
            history: work.history,
        };
        self.branches.insert(xid.clone(), Branch::Prepared(branch));
        Ok(Vote::Prepared(self.submit(stored, Some(session))))
    }

    pub fn xa_commit(
        &mut self,
        session: SessionId,
        xid: &Xid,
        is_one_phase: bool,
    ) -> Result<Progress, XaRefusal> {
        if is_one_phase {
            let work = self.take_ended(xid)?;
            return Ok(self.submit(work, Some(session)));
        }
        self.xa_commit_prepared(session, xid, None)
    }

    /// The mark is stored with the commit, for a transport that repeats whole branches.
    pub fn xa_commit_prepared(
        &mut self,
        session: SessionId,
        xid: &Xid,
        mark: Option<Mark>,
    ) -> Result<Progress, XaRefusal> {
        if let Some(progress) = self.pass_verdict(session, xid, true, mark) {
            return Ok(progress);
        }
        let mut work = self.end_prepared(xid, true)?;
        work.mark(mark);
        Ok(self.submit(work, Some(session)))
    }

    /// For one from the journal. In a cluster its XID may be in use here, by a client's repeat.
    pub(super) fn admit_branch(&mut self, xid: Xid, mut branch: PreparedBranch) {
        match self.branches.get_mut(&xid) {
            Some(Branch::Prepared(twin)) => {
                if twin.entry > branch.entry {
                    std::mem::swap(twin, &mut branch);
                }
                self.drop_twin(&xid);
            }
            Some(Branch::Open(twin)) => {
                let work = std::mem::take(&mut *twin.work);
                for session in self.sessions.values_mut() {
                    session.branch.take_if(|own| *own == xid);
                }
                _ = self.undo(work, None);
            }
            None => {}
        }
        self.branches.insert(xid, Branch::Prepared(branch));
    }

    /// The work that carries out a verdict.
    pub(super) fn end_prepared(&mut self, xid: &Xid, commits: bool) -> Result<Work, XaRefusal> {
        let PreparedBranch {
            entry,
            puts,
            mut gets,
            retained,
            history,
        } = self.take_prepared(xid)?;
        let mut work = Work {
            removed: vec![entry],
            ..Work::default()
        };
        self.unshare_branch(&mut work, (xid, entry), commits);
        if commits {
            (work.releases, work.removals) = (puts, gets);
            (work.retained, work.history) = (retained, history);
            return Ok(work);
        }
        self.topics.end_pending(&retained);
        self.trace_rollback(history);
        gets.retain(|(_, place)| !self.repay(*place));
        gets.iter()
            .for_each(|got| self.count_backout(&mut work, *got, None));
        // Not before the sync: a crash would bring the branch back, with messages that are gone.
        (work.releases, work.removals) = (gets, puts);
        Ok(work)
    }

    pub fn xa_rollback(&mut self, session: SessionId, xid: &Xid) -> Result<Progress, XaRefusal> {
        if let Some(Branch::Prepared(_)) = self.branches.get(xid) {
            let work = self.end_prepared(xid, false)?;
            return Ok(self.submit(work, Some(session)));
        } else if let Some(progress) = self.pass_verdict(session, xid, false, None) {
            return Ok(progress);
        }
        match self.take_ended(xid) {
            Ok(work) => Ok(self.undo(work, Some(session))),
            Err(XaRefusal::RolledBack) => Ok(Progress::Done),
            Err(refusal) => Err(refusal),
        }
    }

    /// The prepared branches. Flush before acting on them.
    pub fn xa_recover(&self) -> Vec<Xid> {
        let prepared = self
            .branches
            .iter()
            .filter(|(_, branch)| matches!(branch, Branch::Prepared(_)));
        let all: BTreeSet<_> = (prepared.map(|(xid, _)| xid))
            .chain(self.shared_branches())
            .collect();
        all.into_iter().cloned().collect()
    }

    /// The broker never decides a branch by itself, so it has nothing to forget.
    pub fn xa_forget(&self, xid: &Xid) -> XaRefusal {
        if self.branches.contains_key(xid) {
            XaRefusal::OutOfOrder
        } else {
            XaRefusal::Unknown
        }
    }

    /// Fails the unprepared branches that a session has worked in.
    pub(super) fn leave_branches(&mut self, session: SessionId) {
        let is_own = |branch: &Branch| matches!(branch, Branch::Open(open) if open.participants.contains(&session));
        let own: Vec<_> = self
            .branches
            .iter()
            .filter(|(_, branch)| is_own(branch))
            .map(|(xid, _)| xid.clone())
            .collect();
        for xid in own {
            _ = self.xa_end(session, &xid, true);
            // If another session is still at work in it, that one's end or loss does this.
            _ = self.take_ended(&xid);
        }
    }

    /// Whether the branch holds puts or gets, and has not been committed or rolled back.
    pub fn xa_has_work(&self, xid: &Xid) -> bool {
        self.branches.get(xid).is_some_and(|branch| match branch {
            Branch::Open(open) => !open.work.is_empty(),
            Branch::Prepared(_) => true,
        })
    }

    /// Forgets an open branch and gives its work, or rolls it back if it has failed.
    fn take_ended(&mut self, xid: &Xid) -> Result<Work, XaRefusal> {
        let branch = open_branch(&mut self.branches, xid)?;
        if branch.active > 0 {
            return Err(XaRefusal::OutOfOrder);
        }
        let OpenBranch {
            work, has_failed, ..
        } = std::mem::take(branch);
        self.branches.remove(xid);
        if has_failed {
            _ = self.undo(*work, None);
            return Err(XaRefusal::RolledBack);
        }
        Ok(*work)
    }

    fn take_prepared(&mut self, xid: &Xid) -> Result<PreparedBranch, XaRefusal> {
        match self.branches.remove_entry(xid).ok_or(XaRefusal::Unknown)? {
            (_, Branch::Prepared(branch)) => Ok(branch),
            (xid, open) => {
                self.branches.insert(xid, open);
                Err(XaRefusal::OutOfOrder)
            }
        }
    }
}

pub(super) fn open_branch<'a>(
    branches: &'a mut Branches,
    xid: &Xid,
) -> Result<&'a mut OpenBranch, XaRefusal> {
    match branches.get_mut(xid).ok_or(XaRefusal::Unknown)? {
        Branch::Open(branch) => Ok(branch),
        Branch::Prepared(_) => Err(XaRefusal::OutOfOrder),
    }
}
