//! XA branches, which several connections can share, and which a client repeats after a failover.

use mqgate_codecs::jms::Xid;
use mqgate_codecs::mq::XaCode;
use mqgate_codecs::openwire::{Header, TransactionId, TransactionStep};

use super::connection::{Answer, Connection};
use super::failure::Failure;
use crate::broker::{Broker, FaultCall, Progress, Vote, XaRefusal};

/// How many of a connection's latest two-phase commits are known again if it repeats them.
const REPEAT_WINDOW: u32 = 1024;

/// Why a branch's work is passed over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moot {
    /// A client repeats a branch until it has heard of its end.
    Prepared,
    Committed,
    /// Earlier work in it may be lost, so it can only roll back.
    Failed,
}

impl Connection {
    /// Joining and resuming look the same as beginning.
    pub fn begin_branch(
        &mut self,
        broker: &mut Broker,
        header: Header,
        id: &TransactionId,
        xid: &Xid,
    ) -> Result<Answer, Failure> {
        // A repeated command keeps its number, which tells it from a new use of the same XID.
        let number = u64::from(crc32fast::hash(format!("{xid:?}").as_bytes())) << 32
            | u64::from(header.id.cast_unsigned());
        let mark = self.client.mark(&self.client.id, number, REPEAT_WINDOW);
        if !self.transactions.contains_key(id) {
            let moot = match mark {
                Some(mark) if broker.has_mark(mark) => Some(Moot::Committed),
                _ => self.enter_branch(broker, xid)?,
            };
            self.server.directory.lock().join_branch(xid, &self.inbox);
            self.transactions.entry(id.clone()).or_default().moot = moot;
        }
        let transaction = self.transactions.entry(id.clone()).or_default();
        transaction.is_resumed = !transaction.received.is_empty();
        // Only the last beginning is repeated.
        transaction.mark = mark;
        Ok(Answer::Done)
    }

    fn enter_branch(&self, broker: &mut Broker, xid: &Xid) -> Result<Option<Moot>, XaRefusal> {
        let control = self.sessions.control;
        let may_lack_work =
            self.client.may_be_repeating() || self.server.directory.lock().is_abandoned(xid);
        let started = match broker.xa_start(control, xid, false) {
            Err(XaRefusal::Duplicate) => broker.xa_start(control, xid, true),
            started => started,
        };
        match started.and_then(|()| broker.xa_end(control, xid, may_lack_work)) {
            Ok(()) => Ok(may_lack_work.then_some(Moot::Failed)),
            Err(XaRefusal::RolledBack) => Ok(Some(Moot::Failed)),
            Err(XaRefusal::OutOfOrder) if self.client.replay.is_some() => Ok(Some(Moot::Prepared)),
            Err(XaRefusal::OutOfOrder) => Err(XaRefusal::Duplicate),
            Err(refusal) => Err(refusal),
        }
    }

    pub fn answer_step(
        &mut self,
        broker: &mut Broker,
        (header, step): (Header, TransactionStep),
        id: &TransactionId,
        xid: &Xid,
    ) -> Result<Answer, Failure> {
        self.step_branch(broker, step, id, xid).or_else(|refusal| {
            // "Unknown" may mean that its commit is under way, and must not be said before that is durable.
            self.output.wait_for(broker.flush(self.sessions.control), 0);
            match &mut self.client.replay {
                Some(replay) if step == TransactionStep::Prepare => {
                    replay.withhold(header, refusal).map(|()| Answer::Later)
                }
                _ => Err(refusal),
            }
        })
    }

    pub fn recover(&mut self, broker: &mut Broker) -> Answer {
        self.output.wait_for(broker.flush(self.sessions.control), 0);
        Answer::Branches(broker.xa_recover())
    }

    /// Ends the connection's part in a branch, for now.
    pub fn leave_branch(
        &mut self,
        broker: &mut Broker,
        id: &TransactionId,
        xid: &Xid,
    ) -> Result<(), XaRefusal> {
        let Some(transaction) = self.transactions.get(id) else {
            return Ok(());
        };
        let has_failed = transaction.flaw.is_some() && transaction.moot.is_none();
        let ended = match transaction
            .session
            .or(has_failed.then_some(self.sessions.control))
        {
            Some(session) => broker.xa_end(session, xid, has_failed),
            None => Ok(()),
        };
        self.untie(broker, id);
        ended
    }

    fn step_branch(
        &mut self,
        broker: &mut Broker,
        step: TransactionStep,
        id: &TransactionId,
        xid: &Xid,
    ) -> Result<Answer, Failure> {
        use TransactionStep::*;
        self.leave_branch(broker, id, xid)?;
        let control = self.sessions.control;
        if matches!(step, Prepare | CommitOnePhase | CommitTwoPhase) {
            let call = if step == Prepare {
                FaultCall::Prepare
            } else {
                FaultCall::Commit
            };
            (self.output).sabotage_with(|it| it.meet_in_branch(broker, call, control, xid))?;
        }
        let own = self.transactions.get(id);
        let (mark, moot) = own.map_or((None, None), |own| (own.mark, own.moot));
        let (mut answer, mut is_committed) = (Answer::Done, step != Rollback);
        let ended = match step {
            // It may be the repeat of one that its transaction manager has long forgotten.
            End if moot == Some(Moot::Failed) => {
                self.abandon_branch(broker, id, xid);
                return Ok(Answer::Done);
            }
            Begin | End => return Ok(Answer::Done),
            Forget => return Err(broker.xa_forget(xid).into()),
            Prepare if matches!(moot, Some(Moot::Prepared | Moot::Committed)) => {
                self.output.wait_for(broker.flush(control), 0);
                return Ok(Answer::Integer(XaCode::OK.0));
            }
            Prepare => match broker.xa_prepare(control, xid) {
                Ok(Vote::Prepared(progress)) => {
                    self.output.wait_for(progress, 0);
                    return Ok(Answer::Integer(XaCode::OK.0));
                }
                Ok(Vote::ReadOnly) => {
                    answer = Answer::Integer(XaCode::READ_ONLY.0);
                    Ok(Progress::Done)
                }
                Err(refusal) => Err(refusal),
            },
            CommitTwoPhase if moot == Some(Moot::Committed) => Ok(broker.flush(control)),
            CommitOnePhase => broker.xa_commit(control, xid, true),
            CommitTwoPhase => broker.xa_commit_prepared(control, xid, mark),
            Rollback => broker.xa_rollback(control, xid),
        };
        let is_abandoned = || self.server.directory.lock().is_abandoned(xid);
        let ended = match ended {
            Err(XaRefusal::Unknown) if step == Rollback && is_abandoned() => Ok(Progress::Done),
            Err(XaRefusal::Unknown) if step != CommitTwoPhase && is_abandoned() => {
                Err(XaRefusal::RolledBack)
            }
            ended => ended,
        };
        match ended {
            Ok(progress) => self.output.wait_for(progress, 0),
            Err(XaRefusal::RolledBack | XaRefusal::Unknown) => is_committed = false,
            Err(refusal) => return Err(refusal.into()),
        }
        self.conclude(broker, id, is_committed);
        self.server
            .directory
            .lock()
            .end_branch(xid, is_committed, &self.inbox);
        ended.map(|_| answer).map_err(Failure::from)
    }

    pub fn abandon_branch(&mut self, broker: &mut Broker, id: &TransactionId, xid: &Xid) {
        _ = self.leave_branch(broker, id, xid);
        self.server.directory.lock().leave_branch(xid, &self.inbox);
        // It fails for a prepared branch, which only its transaction manager may end.
        if broker.xa_end(self.sessions.control, xid, true).is_ok() {
            _ = self.step_branch(broker, TransactionStep::Rollback, id, xid);
            self.server.directory.lock().note_abandoned(xid);
        }
        self.conclude(broker, id, false);
    }
}
