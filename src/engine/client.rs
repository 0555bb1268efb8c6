//! One broker session for a task that does one thing at a time.

use std::collections::VecDeque;
use std::time::Duration;

use mqgate_codecs::mq::Id;
use tokio::sync::mpsc;

use super::{Engine, Events};
use crate::broker::{
    Access, Broker, Delivery, Event, Get, HandleId, Progress, Record, Refusal, Scope, SessionId,
    Settlement,
};
use crate::message::{Address, Message, Timestamp};
use crate::naps;

/// Changes are handed to the broker at once and share syncs. None is known to be durable until
/// [`Client::commit`] has returned. Dropping the client rolls back and releases what it holds, so
/// a task may be cancelled at any point.
pub struct Client {
    engine: Engine,
    session: SessionId,
    events: Events,
    /// Calls whose [`Event::Done`] has not come.
    pending: usize,
    answers: VecDeque<Result<Vec<Delivery>, Refusal>>,
}

impl Client {
    pub fn new(engine: &Engine) -> Self {
        let (mailbox, events) = mpsc::unbounded_channel();
        let session = engine.connect(mailbox);
        Self {
            engine: engine.clone(),
            session,
            events,
            pending: 0,
            answers: VecDeque::new(),
        }
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn now(&self) -> Timestamp {
        self.engine.now()
    }

    /// Makes calls that have no method here. One that gives a [`Progress`] needs [`Self::change`].
    pub fn with<T>(&self, calls: impl FnOnce(&mut Broker, SessionId) -> T) -> T {
        // A peer or an HTTP client is likely to wait for this task.
        naps::ban_for_a_while();
        self.engine.with(|broker| calls(broker, self.session))
    }

    /// Makes a call whose end [`Self::synced`] waits for.
    pub fn change(
        &mut self,
        call: impl FnOnce(&mut Broker, SessionId) -> Result<Progress, Refusal>,
    ) -> Result<(), Refusal> {
        self.with(call).map(|progress| self.track(progress))
    }

    /// Returns when every earlier call is durable, leaving the transaction as it is.
    pub async fn synced(&mut self) -> Result<(), Refusal> {
        self.finish(Progress::Done).await
    }

    pub fn open(&mut self, queue: &str, access: Access) -> Result<HandleId, Refusal> {
        self.engine
            .with(|broker| broker.open(self.session, &Address::local(queue), access))
    }

    /// Gives the message's id.
    pub fn put(&mut self, handle: HandleId, message: Message, scope: Scope) -> Result<Id, Refusal> {
        let accepted = self
            .engine
            .with(|broker| broker.put(handle, message, scope))?;
        self.track(accepted.progress);
        Ok(accepted.message_id)
    }

    pub fn settle(&mut self, delivery: &Delivery, settlement: Settlement) -> Result<(), Refusal> {
        self.engine
            .with(|broker| broker.settle(self.session, delivery, settlement))
            .map(|progress| self.track(progress))
    }

    /// In the transaction. A refusal undoes all of that.
    pub fn replay(&mut self, delivery: &Delivery) -> Result<(), Refusal> {
        self.engine
            .with(|broker| broker.replay(self.session, delivery))
    }

    /// Shows the whole history, oldest first. Flush before telling anyone of it.
    pub async fn read_history(&mut self, mut consider: impl FnMut(Record)) -> Result<(), Refusal> {
        loop {
            let progress = self.engine.with(|broker| broker.read_history(self.session));
            self.finish(progress).await?;
            let (records, has_more) = self.engine.with(|broker| broker.take_history(self.session));
            records.into_iter().for_each(&mut consider);
            if !has_more {
                return Ok(());
            }
        }
    }

    /// A get that waits does so for `patience`, or for ever. If this future is dropped, the client
    /// must be dropped too.
    pub async fn get(
        &mut self,
        handle: HandleId,
        get: Get,
        patience: Option<Duration>,
    ) -> Result<Vec<Delivery>, Refusal> {
        self.with(|broker, _| broker.get(handle, get))?;
        if let Some(patience) = patience {
            match tokio::time::timeout(patience, self.answer()).await {
                Ok(answer) => return answer,
                Err(_) => self.engine.with(|broker| broker.stop_waiting(handle)),
            }
        }
        self.answer().await
    }

    /// Commits the transaction, and returns when that and every earlier call is durable.
    pub async fn commit(&mut self) -> Result<(), Refusal> {
        let progress = self.with(|broker, session| broker.commit(session))?;
        self.finish(progress).await
    }

    /// Returns when all that any session has handed to the journal is durable.
    pub async fn flush(&mut self) -> Result<(), Refusal> {
        let progress = self.engine.with(|broker| broker.flush(self.session));
        self.finish(progress).await
    }

    fn track(&mut self, progress: Progress) {
        self.pending += usize::from(progress == Progress::Pending);
    }

    async fn finish(&mut self, progress: Progress) -> Result<(), Refusal> {
        self.track(progress);
        while self.pending > 0 {
            self.receive().await?;
        }
        Ok(())
    }

    async fn answer(&mut self) -> Result<Vec<Delivery>, Refusal> {
        loop {
            match self.answers.pop_front() {
                Some(answer) => return answer,
                None => self.receive().await?,
            }
        }
    }

    async fn receive(&mut self) -> Result<(), Refusal> {
        match self.events.recv().await.ok_or(Refusal::UnknownSession)? {
            (_, Event::Done) => self.pending = self.pending.saturating_sub(1),
            (_, Event::Got(_, answer)) => self.answers.push_back(answer),
        }
        Ok(())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.engine.disconnect(self.session);
    }
}
