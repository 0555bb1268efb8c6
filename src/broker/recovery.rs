//! Builds a broker from its definitions and the live entries of its journal.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use tracing::warn;

use super::bodies::Bodies;
use super::definitions::{Definitions, QueueDefinition};
use super::receipts::Wait;
use super::records::{Head, Summary};
use super::{Broker, Limits, Route};
use crate::message::Timestamp;
use crate::store::{EntryId, Space, StoreId};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreFailure {
    #[error("{0}")]
    Journal(String),
    #[error("the journal has lost entry {0:016x}")]
    Missing(u64),
    #[error("journal entry {0:016x} cannot be read: {1}")]
    Unreadable(u64, String),
}

pub struct Recovery {
    broker: Broker,
    peers: BTreeSet<Arc<str>>,
    failure: Option<StoreFailure>,
}

impl Recovery {
    /// `routes` is by the name of the queue that each leaves from.
    pub fn new(
        definitions: &Definitions,
        routes: &BTreeMap<String, Route>,
        limits: Limits,
    ) -> Self {
        let mut broker = Broker {
            manager: definitions.manager.clone(),
            guard: super::rights::Guard::new(definitions),
            store: StoreId(0),
            now: Timestamp(0),
            queues: HashMap::default(),
            queue_ids: HashMap::default(),
            sessions: HashMap::default(),
            handles: HashMap::default(),
            serial: 0,
            ledger: Default::default(),
            unsynced: VecDeque::new(),
            space: Space::Available,
            bodies: Bodies::new(limits),
            backouts: HashMap::default(),
            expiry: Default::default(),
            receipts: Default::default(),
            runnable: VecDeque::new(),
            stirred: Vec::new(),
            events: Vec::new(),
        };
        for (name, definition) in &definitions.queues {
            broker.add_queue(name, definition.clone(), routes.get(name).cloned());
        }
        Self {
            broker,
            peers: BTreeSet::new(),
            failure: None,
        }
    }

    /// Entries may come in any order.
    pub fn restore(&mut self, id: EntryId, head: &[u8]) {
        match Head::decode(head) {
            Ok(Head::IdLimit(limit)) => self.broker.ledger.restore_id_limit(id, limit),
            Ok(Head::Message { queue, summary }) => self.restore_message(id, queue, &summary),
            Ok(Head::BackoutCount { message, count }) => {
                self.broker
                    .backouts
                    .insert(EntryId(message), (count, Some(id)));
            }
            Ok(Head::AwaitedReceipt {
                peer,
                message,
                message_id,
                deadline,
            }) => {
                let peer = self.peers.get(peer).cloned().unwrap_or_else(|| peer.into());
                self.peers.insert(Arc::clone(&peer));
                self.broker.receipts.wait(
                    (peer, message_id, EntryId(message)),
                    Wait {
                        entry: id,
                        deadline,
                        persistent: true,
                    },
                );
            }
            Err(error) => {
                let cause = format!("{error}; a later version of mqgate may have written it");
                self.failure
                    .get_or_insert(StoreFailure::Unreadable(id.0, cause));
            }
        }
    }

    fn restore_message(&mut self, id: EntryId, name: &str, summary: &Summary) {
        let broker = &mut self.broker;
        let queue_id = broker.queue_ids.get(name).copied().unwrap_or_else(|| {
            warn!(queue = ?name, "a queue is no longer defined but has messages, so it stays, with default attributes");
            broker.add_queue(name, QueueDefinition::default(), None)
        });
        let Some(queue) = broker.queues.get_mut(&queue_id) else {
            return;
        };
        let (place, slot) = queue.reserve(id, summary, true);
        // Nothing records whether it had been published when the last run ended.
        if let Some(route) = queue.route.as_ref().filter(|_| summary.reports_delivery) {
            broker
                .receipts
                .offer(route, summary.message_id, queue_id, place, None);
        }
        broker.admit(queue_id, place, slot);
        broker.stirred.clear();
    }

    /// The broker may serve clients once a first [`Broker::flush`] is done.
    pub fn finish(mut self, store: StoreId, now: Timestamp) -> Result<Broker, StoreFailure> {
        self.failure.map_or(Ok(()), Err)?;
        self.broker.store = store;
        self.broker.now = now;
        self.broker.ledger.start(now);
        Ok(self.broker)
    }
}
