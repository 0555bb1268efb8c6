//! Builds a broker from its definitions and the live entries of its journal.

use std::borrow::BorrowMut;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;

use tracing::warn;

use super::bodies::Bodies;
use super::channels::{ChannelKey, ChannelRecord};
use super::definitions::{Definitions, QueueDefinition, SYSTEM_DEAD_LETTER_QUEUE};
use super::evictions::Cause;
use super::inspection::SET_ASIDE;
use super::queue::{Place, QueueId};
use super::receipts::Wait;
use super::records::{Head, PreparedRecord, Summary};
use super::subscriptions::DURABLE_QUEUE_PREFIX;
use super::topics::Topics;
use super::work::Work;
use super::xa::PreparedBranch;
use super::{Broker, Inhibited, Limits, ObjectRecord, Route};
use crate::message::{Message, Timestamp};
use crate::store::cluster::Joined;
use crate::store::{EntryId, SALVAGE_ADVICE, Space, StoreId};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreFailure {
    #[error("{0}")]
    Journal(String),
    #[error("the journal has lost entry {0:016x}; {SALVAGE_ADVICE}")]
    Missing(u64),
    #[error("journal entry {0:016x} cannot be read: {1}")]
    Unreadable(u64, String),
}

impl StoreFailure {
    /// Whether reading the journal again would only repeat it.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::Unreadable(..))
    }

    pub(super) fn unreadable(id: EntryId, error: impl std::fmt::Display) -> Self {
        Self::Unreadable(
            id.0,
            format!("{error}; a later version of mqgate may have written it"),
        )
    }
}

/// Of a new broker, or onto a running one that takes over another's entries.
pub struct Recovery<B = Broker> {
    broker: B,
    peers: BTreeSet<Arc<str>>,
    /// These need entries that may come after them.
    strays: BTreeMap<String, Vec<(EntryId, Summary)>>,
    inhibitions: Vec<(EntryId, String, Inhibited)>,
    prepared: Vec<(EntryId, PreparedRecord)>,
    recent_history: BTreeMap<EntryId, Vec<u8>>,
    channels: Vec<(EntryId, ChannelKey, ChannelRecord)>,
    backouts: Vec<(String, EntryId, Option<Timestamp>)>,
    begun_units: Vec<(EntryId, String, String)>,
    /// Parts that do not fit their units, as when a queue has only now begun to put them together.
    misfits: Vec<(QueueId, Place)>,
    /// Dynamic queues that have a definition too, with their models and owners.
    defined_dynamic: Vec<(EntryId, String, String, Option<String>)>,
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
            aliases: definitions.aliases.clone(),
            models: definitions.models.clone(),
            inhibitions: HashMap::default(),
            client_channels: definitions.channels.clone(),
            recorded: BTreeMap::new(),
            commanders: HashMap::default(),
            topics: Topics::new(definitions.topics.clone()),
            subscriptions: Default::default(),
            branches: Default::default(),
            channels: Default::default(),
            delays: Default::default(),
            sessions: HashMap::default(),
            handles: HashMap::default(),
            serial: 0,
            unused_id: None,
            ledger: Default::default(),
            unsynced: VecDeque::new(),
            space: Space::Available,
            spare_work: Default::default(),
            meters: Default::default(),
            bodies: Bodies::new(limits),
            backouts: HashMap::default(),
            loans: HashMap::default(),
            id_stems: Default::default(),
            expiry: Default::default(),
            evictions: Default::default(),
            repeats: Default::default(),
            receipts: Default::default(),
            conversations: Default::default(),
            history: Default::default(),
            faults: Vec::new(),
            cluster: None,
            runnable: VecDeque::new(),
            stirred: Vec::new(),
            events: Vec::new(),
        };
        for (name, definition) in &definitions.queues {
            broker.add_queue(name, definition.clone(), routes.get(name).cloned());
        }
        for (name, route) in routes {
            broker.add_feed(name, route);
        }
        Self::onto(broker)
    }

    /// What was defined at run time. It takes effect only as part of the definitions, so if it
    /// changes those, the recovery must begin again.
    pub fn objects(&self) -> Vec<ObjectRecord> {
        self.broker.object_records()
    }

    /// The broker may serve clients once a first [`Broker::flush`] is done.
    pub fn finish(mut self, store: StoreId, now: Timestamp) -> Result<Broker, StoreFailure> {
        (self.broker.store, self.broker.now) = (store, now);
        self.broker.ledger.start(now);
        self.complete()
    }

    /// In place of restoring entries. The broker may serve clients once it [has settled](Broker::has_settled).
    pub fn join(mut self, joined: Joined, now: Timestamp) -> Result<Broker, StoreFailure> {
        self.broker.ledger.join(&joined);
        let mut broker = self.finish(joined.store, now)?;
        broker.join(joined)?;
        Ok(broker)
    }
}

impl<B: BorrowMut<Broker>> Recovery<B> {
    pub(super) fn onto(broker: B) -> Self {
        Self {
            broker,
            peers: BTreeSet::new(),
            strays: BTreeMap::new(),
            inhibitions: Vec::new(),
            prepared: Vec::new(),
            recent_history: BTreeMap::new(),
            channels: Vec::new(),
            backouts: Vec::new(),
            begun_units: Vec::new(),
            misfits: Vec::new(),
            defined_dynamic: Vec::new(),
            failure: None,
        }
    }

    pub(super) fn broker(&mut self) -> &mut Broker {
        self.broker.borrow_mut()
    }

    /// Entries may come in any order.
    pub fn restore(&mut self, id: EntryId, head: &[u8]) {
        if let Err(error) = self.try_restore(id, head) {
            self.failure
                .get_or_insert(StoreFailure::unreadable(id, error));
        }
    }

    fn try_restore(&mut self, id: EntryId, head: &[u8]) -> Result<(), Box<dyn std::error::Error>> {
        let broker = self.broker.borrow_mut();
        match Head::decode(head)? {
            Head::IdLimit(limit) => broker.ledger.restore_id_limit(id, limit),
            Head::Message {
                queue: SET_ASIDE,
                summary,
            } => {
                let queue = broker.manager.dead_letter_queue.as_deref();
                let strays = self
                    .strays
                    .entry(queue.unwrap_or(SYSTEM_DEAD_LETTER_QUEUE).to_owned());
                strays.or_default().push((id, summary));
            }
            Head::Message { queue, summary } => match broker.queue_ids.get(queue).copied() {
                Some(queue) => self
                    .misfits
                    .extend(broker.restore_message(queue, id, summary)),
                None => self
                    .strays
                    .entry(queue.to_owned())
                    .or_default()
                    .push((id, summary)),
            },
            Head::BackoutCount {
                queue,
                message,
                count,
                until,
            } => {
                broker.backouts.insert(EntryId(message), (count, Some(id)));
                self.backouts
                    .push((queue.to_owned(), EntryId(message), until));
            }
            Head::BegunUnit { queue, name } => {
                self.begun_units
                    .push((id, queue.to_owned(), name.to_owned()))
            }
            Head::IdStem(stem) => broker.id_stems.insert(id, stem),
            Head::Mark(key) => broker.repeats.insert(key, id, true),
            Head::AwaitedReceipt {
                peer,
                message,
                message_id,
                deadline,
            } => {
                let peer = self.peers.get(peer).cloned().unwrap_or_else(|| peer.into());
                self.peers.insert(Arc::clone(&peer));
                broker.receipts.wait(
                    (peer, message_id, EntryId(message)),
                    Wait {
                        entry: id,
                        deadline,
                        persistent: true,
                    },
                );
            }
            Head::Object(record) => {
                broker
                    .recorded
                    .insert((record.family, record.name.clone()), (id, record));
            }
            Head::DynamicQueue { name, model, owner } if broker.queue_ids.contains_key(name) => {
                let owner = owner.map(str::to_owned);
                (self.defined_dynamic).push((id, name.to_owned(), model.to_owned(), owner))
            }
            Head::DynamicQueue { name, model, owner } => {
                broker.restore_dynamic_queue(id, name, model, owner)
            }
            Head::Inhibited { name, inhibited } => {
                self.inhibitions.push((id, name.to_owned(), inhibited))
            }
            Head::Subscription(record) => broker.restore_subscription(id, record, None)?,
            Head::Retained(stored) => broker
                .topics
                .retain(Arc::new(Message::from_stored(stored)?), Some(id)),
            Head::Conversation(one) => broker.conversations.insert(id, one),
            Head::Prepared(record) => self.prepared.push((id, record)),
            Head::HistoryPage { until, length } => broker.history.restore_page(id, until, length),
            Head::RecentHistory(encoded) => _ = self.recent_history.insert(id, encoded.to_vec()),
            Head::Channel(key, record) => self.channels.push((id, key, record)),
            Head::Transient { .. }
            | Head::TemporaryQueue(_)
            | Head::Announcement(..)
            | Head::Listener(_)
            | Head::Branch(..)
            | Head::SharedMark(_)
            | Head::Verdict(..) => return Err("it belongs to a cluster".into()),
        }
        Ok(())
    }

    /// Restores what needed the other entries.
    pub(super) fn complete(mut self) -> Result<B, StoreFailure> {
        self.failure.map_or(Ok(()), Err)?;
        let (broker, mut misfits) = (self.broker.borrow_mut(), self.misfits);
        for (id, encoded) in self.recent_history {
            broker.history.restore_piece(id, &encoded);
        }
        for (id, name, model, owner) in self.defined_dynamic {
            broker.restore_dynamic_queue(id, &name, &model, owner.as_deref());
        }

        let mut orphans = Vec::new();
        for (name, messages) in self.strays {
            let queue = broker.queue_for_stored(&name).unwrap_or_else(|| {
                let queue = broker.add_queue(&name, QueueDefinition::default(), None);
                orphans.push(queue);
                queue
            });
            for (id, summary) in messages {
                misfits.extend(broker.restore_message(queue, id, summary));
            }
        }
        for (id, name, inhibited) in self.inhibitions {
            broker.restore_inhibition(id, name, inhibited);
        }
        for (id, record) in self.prepared {
            broker.restore_branch(id, record)?;
        }
        for (id, key, record) in self.channels {
            broker.restore_channel(id, key, record)?;
        }
        let mut work = Work::default();
        for (id, queue, name) in self.begun_units {
            work.removed
                .extend((!broker.restore_begun_unit(id, &queue, name)).then_some(id));
        }
        for (id, place) in misfits {
            if broker
                .queues
                .get_mut(&id)
                .is_some_and(|queue| queue.take(place))
            {
                broker.evictions.add(id, place, Cause::Incomplete);
            }
        }
        for (queue, message, until) in self.backouts {
            broker.restore_backout(&queue, message, until);
        }
        // So that their units are watched.
        broker.stirred.extend(broker.queues.keys());
        // The queues of subscriptions that were removed while they were still open.
        orphans
            .into_iter()
            .for_each(|queue| broker.delete(&mut work, queue));
        _ = broker.submit(work, None);
        Ok(self.broker)
    }
}

impl Broker {
    /// `None` for the queue of a subscription that has ended.
    pub(super) fn queue_for_stored(&mut self, name: &str) -> Option<QueueId> {
        let known = self.queue_ids.get(name).copied();
        if known.is_some() || name.starts_with(DURABLE_QUEUE_PREFIX) {
            return known;
        }
        warn!(queue = ?name, "a queue is no longer defined but has messages, so it stays, with default attributes");
        Some(self.add_queue(name, QueueDefinition::default(), None))
    }

    /// Gives the message's place, and whether it is a part that its unit cannot take.
    pub(super) fn admit_stored(
        &mut self,
        queue_id: QueueId,
        id: EntryId,
        mut summary: Summary,
    ) -> Option<(Place, bool)> {
        let queue = self.queues.get_mut(&queue_id)?;
        let length = summary.length as usize;
        let misfit = summary.units.work.take_if(|part| {
            queue.definition.rules.unit_of_work && queue.lanes.check_part(part, length).is_err()
        });
        let (place, slot) = queue.reserve(id, &summary, true);
        self.delays.note(id, summary.deliver_at, self.now);
        self.admit(queue_id, place, slot);
        Some((place, misfit.is_some()))
    }

    /// Gives the message's place if it is a misfit.
    fn restore_message(
        &mut self,
        queue: QueueId,
        id: EntryId,
        summary: Summary,
    ) -> Option<(QueueId, Place)> {
        let awaited = summary.reports_delivery.then_some(summary.message_id);
        let (place, is_misfit) = self.admit_stored(queue, id, summary)?;
        // Nothing records whether it had been published when the last run ended.
        if let Some((route, message_id)) = self.queues.get(&queue)?.route.as_ref().zip(awaited) {
            self.receipts.offer(route, message_id, queue, place, None);
        }
        // Every queue is stirred at the end.
        self.stirred.clear();
        is_misfit.then_some((queue, place))
    }

    /// Takes a message that awaits a verdict on its get or its put.
    pub(super) fn take_restored(
        &mut self,
        queue: &str,
        number: u64,
        was_got: bool,
    ) -> Result<(QueueId, Place), StoreFailure> {
        let taken = self.queue_ids.get(queue).and_then(|id| {
            let queue = self.queues.get_mut(id)?;
            let place = queue.find(EntryId(number))?;
            queue.take(place);
            if was_got {
                queue.hand_out(place, None);
            }
            Some((*id, place))
        });
        self.delays.suspend(EntryId(number));
        taken.ok_or(StoreFailure::Missing(number))
    }

    fn restore_branch(
        &mut self,
        entry: EntryId,
        record: PreparedRecord,
    ) -> Result<(), StoreFailure> {
        let mut take = |messages: &[(String, u64)], was_got| {
            let taken = messages
                .iter()
                .map(|(name, number)| self.take_restored(name, *number, was_got));
            taken.collect::<Result<_, _>>()
        };
        let (puts, gets) = (take(&record.puts, false)?, take(&record.gets, true)?);
        let retained = record
            .retained
            .iter()
            .map(|stored| Message::from_stored(stored).map(Arc::new))
            .collect::<Result<_, _>>();
        let retained: Vec<_> =
            retained.map_err(|error| StoreFailure::Unreadable(entry.0, error.to_string()))?;
        self.topics.add_pending(&retained);
        warn!(xid = ?record.xid, "an XA transaction is prepared, and waits for its transaction manager");
        let branch = PreparedBranch {
            entry,
            puts,
            gets,
            retained,
            history: record.history,
        };
        self.admit_branch(record.xid, branch);
        Ok(())
    }
}
