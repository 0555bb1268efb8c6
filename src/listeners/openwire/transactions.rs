//! Transactions, and how local ones end. `branches.rs` has what only XA needs.
//!
//! A client names no session when it begins one, so a transaction is tied to a broker session by
//! its first send or acknowledgement.

use mqgate_codecs::openwire::reply::Exception;
use mqgate_codecs::openwire::{Header, Member, TransactionId, TransactionStep};

use super::branches::Moot;
use super::connection::{Answer, Connection};
use super::directory::Notice;
use super::failure::{Failure, check_count};
use super::sessions::CONNECTION_SESSION;
use crate::broker::{Broker, CallOn, FaultCall, Mark, Progress, SessionId, XaRefusal};

const TRANSACTIONS_MAX: usize = 10_000;

#[derive(Default)]
pub(super) struct Transaction {
    pub session: Option<SessionId>,
    /// Whether that session is the transaction's alone.
    is_borrowed: bool,
    /// By consumer and dispatch.
    pub received: Vec<(Member, i64)>,
    /// Why it cannot commit.
    pub flaw: Option<String>,
    /// A local one's first command, if it may have begun on a connection that has failed.
    doubtful_since: Option<Header>,
    /// It was started again after it had received.
    pub is_resumed: bool,
    pub mark: Option<Mark>,
    pub moot: Option<Moot>,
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
        }
        match (&id, step) {
            (TransactionId::Xa(xid), TransactionStep::Begin) => {
                self.begin_branch(broker, header, &id, xid)
            }
            (TransactionId::Xa(xid), _) => self.answer_step(broker, (header, step), &id, xid),
            (_, TransactionStep::Begin) => {
                let doubtful_since = self.client.may_be_repeating().then_some(header);
                self.transactions.entry(id).or_insert_with(|| Transaction {
                    doubtful_since,
                    ..Transaction::default()
                });
                Ok(Answer::Done)
            }
            (_, TransactionStep::CommitOnePhase) => {
                if self.may_lack_acknowledgements(&id, header) {
                    self.spoil(&id, "a failover may have lost what it acknowledged");
                }
                self.end_local(broker, &id, true)
            }
            (_, TransactionStep::Rollback) => self.end_local(broker, &id, false),
            _ => Err(Failure::new(
                Exception::IllegalState,
                "a local transaction has no such step",
            )),
        }
    }

    fn may_lack_acknowledgements(&self, id: &TransactionId, commit: Header) -> bool {
        let (Some(replay), Some(transaction)) = (&self.client.replay, self.transactions.get(id))
        else {
            return false;
        };
        let has_gap = |begin| replay.has_gap(begin, commit);
        // A client begins one only to send or receive, and keeps its consumers open until the end.
        let may_receive = |own| {
            let mut consumers = self.consumers.iter().filter(|(_, it)| it.browse.is_none());
            consumers.any(|(id, it)| it.session == own || id.session == CONNECTION_SESSION)
        };
        transaction.doubtful_since.is_some_and(has_gap)
            && (transaction.is_borrowed || transaction.session.is_none_or(may_receive))
    }

    /// The session in which the transaction's work is done. `None` if that is moot.
    pub fn session_for(
        &mut self,
        broker: &mut Broker,
        id: &TransactionId,
        number: i64,
    ) -> Result<Option<SessionId>, Failure> {
        let transaction = self.transactions.get(id).ok_or_else(|| unknown(id))?;
        if transaction.session.is_some() || transaction.moot.is_some() {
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

    pub fn untie(&mut self, broker: &mut Broker, id: &TransactionId) {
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
        let transaction = self.transactions.remove(id).unwrap_or_default();
        for (member, dispatch) in transaction.received {
            let Some(consumer) = self.consumers.get_mut(&member) else {
                continue;
            };
            if is_committed {
                consumer.window.remove(dispatch);
                self.hungry.insert(member);
            } else if let Some(entry) = consumer.window.get_mut(dispatch) {
                entry.is_in_transaction = false;
                if let Err(confusion) = consumer.leftovers.note_rollback(transaction.is_resumed) {
                    _ = self.inbox.send(Notice::Confused(confusion));
                }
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
            match &id {
                TransactionId::Local(_) => _ = self.end_local(broker, &id, false),
                TransactionId::Xa(xid) => self.abandon_branch(broker, &id, xid),
            }
        }
    }
}
