//! Local and XA transactions.
//!
//! A client names no session when it begins one, so a transaction is tied to a broker session by
//! its first send or acknowledgement.

use mqgate_codecs::jms::Xid;
use mqgate_codecs::mq::XaCode;
use mqgate_codecs::openwire::reply::Exception;
use mqgate_codecs::openwire::{Header, Member, TransactionId, TransactionStep};

use super::connection::{Answer, Connection};
use super::failure::{Failure, check_count};
use super::sessions::CONNECTION_SESSION;
use crate::broker::{Broker, CallOn, FaultCall, Mark, Progress, SessionId, Vote, XaRefusal};

const TRANSACTIONS_MAX: usize = 10_000;
/// How many of a connection's latest two-phase commits are known again if it repeats them.
const REPEAT_WINDOW: u32 = 1024;

#[derive(Default)]
pub(super) struct Transaction {
    session: Option<SessionId>,
    /// Whether that session is the transaction's alone.
    is_borrowed: bool,
    /// By consumer and dispatch.
    pub received: Vec<(Member, i64)>,
    /// Why it cannot commit.
    flaw: Option<String>,
    /// Its first command, if it may have begun on a connection that has failed.
    doubtful_since: Option<Header>,
    mark: Option<Mark>,
    repeats: Option<Repeat>,
}

/// After a failover, a client repeats a whole branch until its commit has been answered.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Repeat {
    OfPrepared,
    OfCommitted,
}

fn unknown(id: &TransactionId) -> Failure {
    match id {
        TransactionId::Local(_) => Failure::new(
            Exception::TransactionRolledBack,
            "the transaction is not open",
        ),
        TransactionId::Xa(_) => XaRefusal::Unknown.into(),
    }
}

impl Connection {
    pub fn transact(
        &mut self,
        broker: &mut Broker,
        header: Header,
        step: TransactionStep,
        id: TransactionId,
    ) -> Result<Answer, Failure> {
        if step == TransactionStep::Begin && !self.transactions.contains_key(&id) {
            check_count(self.transactions.len(), TRANSACTIONS_MAX, "transactions")?;
            let mut transaction = match &id {
                TransactionId::Local(_) => Transaction::default(),
                TransactionId::Xa(xid) => self.begin_branch(broker, header, xid)?,
            };
            transaction.doubtful_since = self.client.may_be_repeating().then_some(header);
            self.transactions.insert(id, transaction);
            return Ok(Answer::Done);
        }
        let ends_work = match id {
            TransactionId::Local(_) => TransactionStep::CommitOnePhase,
            TransactionId::Xa(_) => TransactionStep::End,
        };
        if step == ends_work && self.may_lack_acknowledgements(&id, header) {
            self.spoil(&id, "a failover may have lost what it acknowledged");
        }
        match (&id, step) {
            (_, TransactionStep::Begin) => Ok(Answer::Done),
            (TransactionId::Xa(xid), _) => {
                self.step_branch(broker, step, &id, xid).inspect_err(|_| {
                    // "Unknown" may mean that its commit is under way, and must not be said before that is durable.
                    self.output.wait_for(broker.flush(self.sessions.control), 0);
                })
            }
            (_, TransactionStep::CommitOnePhase) => self.end_local(broker, &id, true),
            (_, TransactionStep::Rollback) => self.end_local(broker, &id, false),
            _ => Err(Failure::new(
                Exception::IllegalState,
                "a local transaction has no such step",
            )),
        }
    }

    fn may_lack_acknowledgements(&self, id: &TransactionId, end: Header) -> bool {
        let (Some(replay), Some(transaction)) = (&self.client.replay, self.transactions.get(id))
        else {
            return false;
        };
        if !(transaction.doubtful_since).is_some_and(|begin| replay.has_gap(begin, end)) {
            return false;
        }
        let mut consumers = (self.consumers.iter()).filter(|(_, it)| it.browse.is_none());
        match (id, transaction.session) {
            // A client begins one only to send or receive.
            (TransactionId::Local(_), None) => true,
            (TransactionId::Local(_), Some(own)) if !transaction.is_borrowed => {
                consumers.any(|(id, it)| it.session == own || id.session == CONNECTION_SESSION)
            }
            _ => consumers.next().is_some(),
        }
    }

    pub fn recover(&mut self, broker: &mut Broker) -> Answer {
        self.output.wait_for(broker.flush(self.sessions.control), 0);
        Answer::Branches(broker.xa_recover())
    }

    /// The session in which the transaction's work is done. `None` if that is done already.
    pub fn session_for(
        &mut self,
        broker: &mut Broker,
        id: &TransactionId,
        number: i64,
    ) -> Result<Option<SessionId>, Failure> {
        let transaction = self.transactions.get(id).ok_or_else(|| unknown(id))?;
        if transaction.session.is_some() || transaction.repeats.is_some() {
            return Ok(transaction.session);
        }
        // Units of order belong to the JMS session, so that one is used unless it serves several.
        let own = self
            .sessions
            .find_or_start(broker, number, &self.client.user)?;
        let is_borrowed = number == CONNECTION_SESSION || !self.sessions.engage(own, id);
        let session = if is_borrowed {
            self.sessions.borrow(broker, &self.client.user)?
        } else {
            own
        };
        if let Some(transaction) = self.transactions.get_mut(id) {
            (transaction.session, transaction.is_borrowed) = (Some(session), is_borrowed);
        }
        if let TransactionId::Xa(xid) = id {
            broker
                .xa_start(session, xid, true)
                .inspect_err(|_| self.untie(broker, id))?;
        }
        Ok(Some(session))
    }

    pub fn spoil(&mut self, id: &TransactionId, flaw: &str) {
        if let Some(transaction) = self.transactions.get_mut(id) {
            transaction.flaw.get_or_insert_with(|| flaw.to_owned());
        }
    }

    fn untie(&mut self, broker: &mut Broker, id: &TransactionId) {
        let Some(transaction) = self.transactions.get_mut(id) else {
            return;
        };
        match transaction.session.take() {
            Some(session) if transaction.is_borrowed => self.sessions.give_back(broker, session),
            Some(session) => self.sessions.disengage(session),
            None => {}
        }
    }

    /// Forgets a transaction that the broker has ended.
    pub fn conclude(&mut self, broker: &mut Broker, id: &TransactionId, is_committed: bool) {
        self.untie(broker, id);
        for (member, dispatch) in self.transactions.remove(id).unwrap_or_default().received {
            let Some(consumer) = self.consumers.get_mut(&member) else {
                continue;
            };
            if is_committed {
                consumer.window.remove(dispatch);
                self.hungry.insert(member);
            } else if let Some(entry) = consumer.window.get_mut(dispatch) {
                entry.is_in_transaction = false;
            }
        }
    }

    fn end_local(
        &mut self,
        broker: &mut Broker,
        id: &TransactionId,
        wants_commit: bool,
    ) -> Result<Answer, Failure> {
        let Some(transaction) = self.transactions.get_mut(id) else {
            return if wants_commit {
                Err(unknown(id))
            } else {
                Ok(Answer::Done)
            };
        };
        let mut flaw = transaction.flaw.take().filter(|_| wants_commit);
        let on = transaction
            .session
            .map_or(CallOn::Manager, CallOn::Transaction);
        if wants_commit && let Err(refusal) = self.output.meet_fault(broker, FaultCall::Commit, on)
        {
            flaw = Some(Failure::from(refusal).text);
        }
        let commits = wants_commit && flaw.is_none();
        let progress = match transaction.session {
            Some(session) if commits => broker.commit(session)?,
            Some(session) => broker.rollback(session)?,
            None => Progress::Done,
        };
        self.output.wait_for(progress, 0);
        self.conclude(broker, id, commits);
        flaw.map_or(Ok(Answer::Done), |flaw| {
            Err(Failure::new(
                Exception::TransactionRolledBack,
                format!("the transaction is rolled back: {flaw}"),
            ))
        })
    }

    /// Joining and resuming look the same as beginning.
    fn begin_branch(
        &mut self,
        broker: &mut Broker,
        header: Header,
        xid: &Xid,
    ) -> Result<Transaction, Failure> {
        // A repeated command keeps its number, which tells it from a new use of the same XID.
        let number = u64::from(crc32fast::hash(format!("{xid:?}").as_bytes())) << 32
            | u64::from(header.id.cast_unsigned());
        let mark = self.client.mark(&self.client.id, number, REPEAT_WINDOW);
        let control = self.sessions.control;
        let repeats = if mark.is_some_and(|mark| broker.has_mark(mark)) {
            Some(Repeat::OfCommitted)
        } else {
            let started = match broker.xa_start(control, xid, false) {
                Err(XaRefusal::Duplicate) => broker.xa_start(control, xid, true),
                started => started,
            };
            match started.and_then(|()| broker.xa_end(control, xid, false)) {
                Ok(()) => None,
                Err(XaRefusal::OutOfOrder) if self.client.replay.is_some() => {
                    Some(Repeat::OfPrepared)
                }
                Err(XaRefusal::OutOfOrder) => return Err(XaRefusal::Duplicate.into()),
                Err(refusal) => return Err(refusal.into()),
            }
        };
        self.server.directory.lock().join_branch(xid, &self.inbox);
        Ok(Transaction {
            mark,
            repeats,
            ..Transaction::default()
        })
    }

    /// Ends the connection's part in a branch, for now.
    fn leave_branch(
        &mut self,
        broker: &mut Broker,
        id: &TransactionId,
        xid: &Xid,
    ) -> Result<(), XaRefusal> {
        let Some(transaction) = self.transactions.get(id) else {
            return Ok(());
        };
        let has_failed = transaction.flaw.is_some() && transaction.repeats.is_none();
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
        let (mark, repeats) = own.map_or((None, None), |own| (own.mark, own.repeats));
        // The client has heard this connection's vote, so it has repeated all.
        if step == CommitTwoPhase
            && own.is_some_and(|own| own.repeats.is_none())
            && let Some(replay) = &mut self.client.replay
        {
            replay.end();
        }
        let (mut answer, mut is_committed) = (Answer::Done, step != Rollback);
        let ended = match step {
            Begin | End => return Ok(Answer::Done),
            Forget => return Err(broker.xa_forget(xid).into()),
            Prepare if repeats.is_some() => {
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
            CommitTwoPhase if repeats == Some(Repeat::OfCommitted) => Ok(broker.flush(control)),
            CommitOnePhase => broker.xa_commit(control, xid, true),
            CommitTwoPhase => broker.xa_commit_prepared(control, xid, mark),
            Rollback => broker.xa_rollback(control, xid),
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

    /// For a JMS session that closes. A branch outlasts it.
    pub fn leave_transaction(&mut self, broker: &mut Broker, session: SessionId) {
        match &self.sessions.engagement(session) {
            Some(id @ TransactionId::Xa(xid)) => _ = self.leave_branch(broker, id, xid),
            Some(id) => _ = self.end_local(broker, id, false),
            None => {}
        }
    }

    /// Rolls back all that is not prepared.
    pub fn abandon_transactions(&mut self, broker: &mut Broker) {
        for id in self.transactions.keys().cloned().collect::<Vec<_>>() {
            let TransactionId::Xa(xid) = &id else {
                _ = self.end_local(broker, &id, false);
                continue;
            };
            _ = self.leave_branch(broker, &id, xid);
            self.server.directory.lock().leave_branch(xid, &self.inbox);
            // It fails for a prepared branch, which only its transaction manager may end.
            if broker.xa_end(self.sessions.control, xid, true).is_ok() {
                _ = self.step_branch(broker, TransactionStep::Rollback, &id, xid);
            }
            self.conclude(broker, &id, false);
        }
    }
}
