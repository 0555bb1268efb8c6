//! A real broker on a journal in memory, and what must hold once its clients have gone.

#[cfg(fuzzing)]
#[path = "../../src/broker/tests/journal.rs"]
mod journal;

use std::collections::BTreeMap;

use tokio::sync::mpsc;

#[cfg(not(fuzzing))]
use super::tests::journal;
use super::*;
use crate::config::Config;
use crate::engine::{Clock, Engine};
use crate::fuzz::{messages, reach};
use crate::message::Address;
use crate::store::{Entry, Journal, Request};

impl Journal for journal::Journal {
    fn submit(&mut self, requests: Vec<Request>) {
        requests.into_iter().for_each(|it| self.submit(it));
    }
}

pub struct Rig {
    pub engine: Engine,
    journal: journal::Journal,
}

impl Rig {
    /// Without memory, every message comes from the journal.
    pub fn recover(
        config: &Config,
        entries: BTreeMap<EntryId, Entry>,
        has_memory: bool,
    ) -> Result<Self, StoreFailure> {
        let mut limits = Limits::default();
        if !has_memory {
            (limits.cache, limits.non_persistent) = (0, 0);
        }
        let read = |definitions: &definitions::Definitions| {
            let mut recovery = Recovery::new(definitions, &BTreeMap::new(), limits);
            (entries.values()).for_each(|entry| recovery.restore(entry.id, &entry.head));
            recovery
        };
        let mut recovery = read(&config.definitions);
        if !recovery.objects().is_empty() {
            let mut all = config.definitions.clone();
            config.baseline.restore(&mut all, &recovery.objects());
            recovery = read(&all);
        }
        let clock = Clock::default();
        let engine = Engine::new(recovery.finish(StoreId(7), clock.now())?, clock);
        let mut journal = journal::Journal::default();
        (journal.live, journal.durable) = (entries.clone(), entries);
        let mut rig = Self { engine, journal };
        rig.finish()?;
        Ok(rig)
    }

    /// Completes one read or sync. False if there is none.
    pub fn complete_one(&mut self) -> Result<bool, StoreFailure> {
        self.engine.submit(&mut self.journal);
        let Some(completion) = self.journal.read_one().or_else(|| self.journal.sync_one()) else {
            return Ok(false);
        };
        (self.engine).with(|broker| broker.handle_completion(completion).map(|()| true))
    }

    fn finish(&mut self) -> Result<(), StoreFailure> {
        self.engine.with(|_| ());
        while self.complete_one()? {}
        Ok(())
    }

    /// Takes the first messages of every queue, and converts them.
    pub fn consume(&mut self) -> Result<(), StoreFailure> {
        let (mailbox, mut events) = mpsc::unbounded_channel();
        let (engine, session) = (self.engine.clone(), self.engine.connect(mailbox));
        let queues = engine.with(|broker| broker.queue_statuses());
        for queue in queues.iter().filter(|queue| queue.depth > 0) {
            let address = Address::local(&queue.name);
            let Ok(handle) = engine.with(|it| it.open(session, &address, Access::INPUT)) else {
                continue;
            };
            for _ in 0..queue.depth.min(4) {
                _ = engine.with(|broker| broker.get(handle, Get::one(GetMode::Take)));
                self.finish()?;
                while let Ok((_, event)) = events.try_recv() {
                    let Event::Got(_, Ok(deliveries)) = event else {
                        continue;
                    };
                    for delivery in deliveries {
                        reach("message");
                        messages::convert(&delivery.message);
                        let consumed = Settlement::Consumed(Scope::Alone);
                        _ = engine.with(|broker| broker.settle(session, &delivery, consumed));
                    }
                }
            }
        }
        engine.disconnect(session);
        self.finish()
    }

    /// Nothing is still held for a client, and what was stored can be recovered.
    pub fn assert_deserted(mut self, config: &Config) {
        self.finish().unwrap();
        self.engine.with(|broker| {
            assert!(broker.sessions.is_empty(), "a session is left");
            assert!(broker.handles.is_empty(), "a handle is left");
            for queue in broker.queue_statuses() {
                assert_ne!(queue.lifetime, Lifetime::Temporary, "{queue:?}");
                assert_eq!(queue.input_handles + queue.output_handles, 0, "{queue:?}");
            }
        });
        let stored = self.journal.durable.clone();
        Self::recover(config, stored, true).unwrap();

        let session = self.engine.connect(mpsc::unbounded_channel().0);
        for branch in self.engine.with(|broker| broker.xa_recover()) {
            _ = (self.engine).with(|broker| broker.xa_rollback(session, &branch).unwrap());
        }
        self.finish().unwrap();
        assert!(self.engine.with(|it| it.loans.is_empty()), "a loan is left");
        let (_, held, _) = self.engine.with(|broker| broker.empty_all(session));
        assert_eq!(held, 0, "messages are in nobody's hands, and cannot be had");
        self.finish().unwrap();
    }
}
