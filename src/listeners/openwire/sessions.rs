//! The broker sessions of one connection, and the handles that they send by.
//!
//! A broker session is used again, and ended only with the socket: the answers to its pending calls
//! must still come, and its end would fail the XA branches that it has worked in.

use foldhash::HashMap;
use mqgate_codecs::openwire::{Destination, TransactionId};

use super::failure::{Failure, check_count};
use crate::broker::{Broker, HandleId, Refusal, SessionId};
use crate::engine::{Engine, Mailbox};

/// The session of a client's own consumers, such as those that feed an application server's pool.
pub(super) const CONNECTION_SESSION: i64 = -1;
const SESSIONS_MAX: usize = 10_000;
/// One command can start both a session and a transaction.
const SPARES_MIN: usize = 2;
/// For each session. An anonymous producer may send anywhere.
const HANDLES_MAX: usize = 32;

pub(super) struct Sessions {
    /// For what belongs to the connection as a whole.
    pub control: SessionId,
    by_number: HashMap<i64, SessionId>,
    spare: Vec<SessionId>,
    all: Vec<SessionId>,
    handles: HashMap<SessionId, HashMap<Destination, HandleId>>,
    /// The transactions that JMS sessions are in.
    engagements: HashMap<SessionId, TransactionId>,
    mailbox: Mailbox,
}

impl Sessions {
    pub fn new(engine: &Engine, mailbox: Mailbox) -> Self {
        let control = engine.connect(mailbox.clone());
        Self {
            control,
            by_number: HashMap::default(),
            spare: Vec::new(),
            all: vec![control],
            handles: HashMap::default(),
            engagements: HashMap::default(),
            mailbox,
        }
    }

    /// Sessions cannot be made during a step of the engine, so a step ends when this is false.
    pub fn is_stocked(&self) -> bool {
        self.spare.len() >= SPARES_MIN
    }

    pub fn restock(&mut self, engine: &Engine) {
        while !self.is_stocked() {
            let session = engine.connect(self.mailbox.clone());
            self.spare.push(session);
            self.all.push(session);
        }
    }

    pub fn borrow(&mut self, broker: &mut Broker, user: &str) -> Result<SessionId, Failure> {
        check_count(self.all.len() - self.spare.len(), SESSIONS_MAX, "sessions")?;
        let session = self.spare.pop().ok_or(Refusal::UnknownSession)?;
        broker.set_user(session, user);
        broker.join_connection(self.control, session);
        Ok(session)
    }

    pub fn give_back(&mut self, broker: &mut Broker, session: SessionId) {
        self.close_handles(broker, session);
        self.spare.push(session);
    }

    pub fn find(&self, number: i64) -> Option<SessionId> {
        self.by_number.get(&number).copied()
    }

    pub fn find_or_start(
        &mut self,
        broker: &mut Broker,
        number: i64,
        user: &str,
    ) -> Result<SessionId, Failure> {
        if let Some(session) = self.find(number) {
            return Ok(session);
        }
        let session = self.borrow(broker, user)?;
        self.by_number.insert(number, session);
        Ok(session)
    }

    pub fn numbers(&self) -> Vec<i64> {
        self.by_number.keys().copied().collect()
    }

    pub fn end(&mut self, broker: &mut Broker, number: i64) {
        if let Some(session) = self.by_number.remove(&number) {
            self.give_back(broker, session);
        }
    }

    /// False if the session is in another transaction.
    pub fn engage(&mut self, session: SessionId, id: &TransactionId) -> bool {
        self.engagements
            .entry(session)
            .or_insert_with(|| id.clone())
            == id
    }

    pub fn disengage(&mut self, session: SessionId) {
        self.engagements.remove(&session);
    }

    pub fn engagement(&self, session: SessionId) -> Option<TransactionId> {
        self.engagements.get(&session).cloned()
    }

    pub fn handle(&self, session: SessionId, destination: &Destination) -> Option<HandleId> {
        self.handles.get(&session)?.get(destination).copied()
    }

    pub fn keep_handle(
        &mut self,
        broker: &mut Broker,
        session: SessionId,
        destination: &Destination,
        handle: HandleId,
    ) {
        if self
            .handles
            .get(&session)
            .is_some_and(|kept| kept.len() >= HANDLES_MAX)
        {
            self.close_handles(broker, session);
        }
        self.handles
            .entry(session)
            .or_default()
            .insert(destination.clone(), handle);
    }

    pub fn close_handles(&mut self, broker: &mut Broker, session: SessionId) {
        let kept = self.handles.remove(&session).unwrap_or_default();
        kept.into_values().for_each(|handle| broker.close(handle));
    }

    pub fn disconnect_all(&mut self, engine: &Engine) {
        self.all
            .drain(..)
            .for_each(|session| engine.disconnect(session));
    }
}
