//! The broker core: queues, transactions, ordering and reports.
//!
//! A synchronous state machine with no clock, socket or file, so a list of inputs replays any
//! failure. A driver repeats three steps: [`Broker::advance`] to the present, any calls, and
//! [`Broker::take_effects`].
//!
//! Nothing persistent is answered or becomes visible before its journal record is synced. A call
//! that has to wait for that returns [`Progress::Pending`], and [`Event::Done`] follows.

mod administration;
mod affinity;
mod applications;
mod bodies;
mod budgets;
mod channels;
pub mod cluster;
mod commands;
mod conversations;
pub mod definitions;
mod delays;
mod emptying;
mod evictions;
mod expiry;
mod faults;
mod feeds;
pub mod generic_names;
mod get;
mod history;
mod history_records;
mod history_search;
mod id_stems;
pub mod inspection;
mod lanes;
mod ledger;
mod lifecycle;
mod loans;
mod matching;
mod object;
mod put;
mod queue;
mod receipts;
mod records;
mod recovery;
mod redefinition;
mod redelivery;
mod refusal;
mod repeats;
mod replay;
mod reports;
mod resolve;
pub mod rights;
mod roles;
mod search;
mod session;
mod settle;
mod slot;
mod status;
mod subscription_index;
mod subscriptions;
#[cfg(test)]
mod tests;
mod topic_filter;
mod topics;
mod unit_status;
mod units;
mod work;
mod xa;

#[cfg_attr(not(fuzzing), cfg(test), cfg(in_repository))]
#[path = "../../fuzz/targets/broker.rs"]
pub(crate) mod fuzz;

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use mqgate_codecs::mq::Id;

use crate::message::{Reporter, Timestamp};
use crate::store::{Completion, EntryId, Request, Space, StoreId};
use bodies::{Bodies, Resume};
use definitions::{AliasDefinition, ManagerDefinition, ModelDefinition, QueueDefinition};
use expiry::Expiry;
use ledger::Ledger;
use queue::{Queue, QueueId};
use receipts::Receipts;
use redelivery::Backouts;
use session::{Handle, Session};
use work::Unsynced;

pub use administration::ObjectRecord;
pub use affinity::Affinity;
pub use applications::Application;
pub use budgets::{Budgets, Charge};
pub use channels::{ChannelKey, Checkpoint};
pub use conversations::{ASKER_PREFIX, Asker, Question, Quote, replies_queue};
pub use faults::{CallOn, Fault, FaultCall, FaultEffect};
pub use feeds::Feed;
pub use get::{Delivery, Filter, Get, GetMode, Unit};
pub use history_records::{Record, Step, Subject};
pub use history_search::{Confirmations, Story, Waiting};
pub use lifecycle::Inhibited;
pub use matching::{Matching, Whole};
pub use object::{Family, Object};
pub use put::Accepted;
pub use queue::Place;
pub use receipts::{Receipt, Route, RouteOrder};
pub use recovery::{Recovery, StoreFailure};
pub use refusal::Refusal;
pub use repeats::Mark;
pub use resolve::Guarded;
pub use rights::{ObjectKind, Rights};
pub use roles::Role;
pub use session::{Access, HandleId, Input, SessionId};
pub use settle::Settlement;
pub use status::{Lifetime, QueueStatus};
pub use subscriptions::{Subscribe, SubscriptionRecord, Wants};
pub use topic_filter::{TopicFilter, Wildcards};
pub use topics::{Publish, TopicName};
pub use unit_status::{Obstacle, UnitStatus};
pub use units::BadPart;
pub use work::Scope;
pub use xa::{Vote, XaRefusal};

pub struct Broker {
    manager: ManagerDefinition,
    guard: rights::Guard,
    store: StoreId,
    now: Timestamp,
    queues: HashMap<QueueId, Queue>,
    queue_ids: HashMap<String, QueueId>,
    aliases: BTreeMap<String, AliasDefinition>,
    models: BTreeMap<String, ModelDefinition>,
    /// The entries that record what applications have inhibited, by the object's name.
    inhibitions: HashMap<String, (EntryId, Inhibited)>,
    client_channels: BTreeMap<String, definitions::ChannelDefinition>,
    recorded: administration::Recorded,
    /// By message on the command queue.
    commanders: HashMap<EntryId, String>,
    topics: topics::Topics,
    subscriptions: subscription_index::Subscriptions,
    branches: xa::Branches,
    channels: channels::Channels,
    delays: delays::Delays,
    sessions: HashMap<SessionId, Session>,
    handles: HashMap<HandleId, Handle>,
    /// The last number given to a queue, session or handle.
    serial: u64,
    /// The message id made for the put in hand, until a message is stored with it.
    unused_id: Option<Id>,
    ledger: Ledger,
    /// Empty. It serves a call outside a transaction, and keeps a transaction's place during one.
    spare_work: Option<Box<work::Work>>,
    unsynced: VecDeque<Unsynced>,
    space: Space,
    meters: budgets::Meters,
    bodies: Bodies,
    backouts: Backouts,
    loans: loans::Loans,
    id_stems: id_stems::IdStems,
    expiry: Expiry,
    evictions: evictions::Evictions,
    repeats: repeats::Repeats,
    receipts: Receipts,
    conversations: conversations::Conversations,
    history: history::History,
    faults: faults::Faults,
    cluster: Option<Box<cluster::Cluster>>,
    /// Gets to try, and queues whose waiting gets are to be tried.
    runnable: VecDeque<HandleId>,
    stirred: Vec<QueueId>,
    events: Vec<(SessionId, Event)>,
}

/// The bounds that definitions do not set.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Bytes in memory of messages that are also on disk.
    pub cache: usize,
    /// Bytes in memory of non-persistent messages. Past it, they overflow to disk.
    pub non_persistent: usize,
    /// Bytes handed to the journal and not known to be written. Past it, every put waits.
    pub unwritten: u64,
    /// Past it, the waits that are nearest their timeout end.
    pub awaited_receipts: usize,
    /// Bytes in memory of the reply addresses of one peer, in each direction.
    pub conversations: usize,
    /// Bytes of retained publications, which are all in memory.
    pub retained: usize,
}

impl Default for Limits {
    fn default() -> Self {
        const MIB: usize = 1024 * 1024;
        Self {
            cache: 16 * MIB,
            non_persistent: 24 * MIB,
            unwritten: 8 * MIB as u64,
            awaited_receipts: 1_000_000,
            conversations: 64 * MIB,
            retained: 64 * MIB,
        }
    }
}

#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// Exactly one [`Event::Done`] follows. Those of puts, settlements, commits and rollbacks come
    /// in the order of the session's calls.
    Pending,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Done,
    /// The one answer to a get. It is empty if there was no message.
    Got(HandleId, Result<Vec<Delivery>, Refusal>),
}

#[derive(Debug, Default)]
pub struct Effects {
    pub requests: Vec<Request>,
    /// Something waits for the commits so far, so they must not be held back.
    pub is_awaited: bool,
    pub events: Vec<(SessionId, Event)>,
}

impl Broker {
    pub fn manager(&self) -> &ManagerDefinition {
        &self.manager
    }

    pub fn store(&self) -> StoreId {
        self.store
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn advance(&mut self, now: Timestamp) {
        self.now = now;
    }

    /// When the driver must take effects again, even if nothing else happens.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        [
            self.expiry.next_deadline(),
            self.evictions.next_deadline(),
            self.delays.next_deadline(),
            self.receipts.next_deadline(),
            (self.conversations.next_deadline()).filter(|_| self.has_bridges()),
            self.cluster.as_ref().and_then(|it| it.next_deadline()),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// An error means that the store cannot be trusted, and the process must stop.
    pub fn handle_completion(&mut self, completion: Completion) -> Result<(), StoreFailure> {
        match completion {
            Completion::Synced(commit) => self.handle_synced(commit),
            Completion::Space(space) => self.space = space,
            Completion::Cluster(news) => self.handle_cluster(news)?,
            Completion::Failed(cause) => return Err(StoreFailure::Journal(cause)),
            Completion::Read(id, stored) => {
                self.history_loaded(id, stored.as_ref());
                for resume in self.bodies.loaded(id, stored)? {
                    match resume {
                        Resume::Get(handle) => self.runnable.push_back(handle),
                        Resume::Eviction(eviction) => self.finish_eviction(eviction),
                        Resume::Receipt(session, receipt) => self.resume_receipt(session, *receipt),
                    }
                }
            }
        }
        Ok(())
    }

    /// Runs what the time and the calls since the last run have made due.
    pub fn take_effects(&mut self) -> Effects {
        self.end_overdue_waits();
        if self.has_bridges() {
            self.end_overdue_conversations();
        }
        let now = self.now;
        self.wake_lingering_if(|_, until| until <= now);
        self.end_delays();
        self.expire();
        self.start_evictions();
        self.serve_gets();
        while self.evictions.can_go_on() {
            self.start_evictions();
            self.serve_gets();
        }
        self.exchange_if_due();
        self.bodies.trim(&mut self.ledger);
        Effects {
            requests: self.ledger.take_requests(),
            is_awaited: std::mem::take(&mut self.ledger.is_awaited),
            events: std::mem::take(&mut self.events),
        }
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn add_queue(
        &mut self,
        name: &str,
        definition: QueueDefinition,
        route: Option<Route>,
    ) -> QueueId {
        let id = QueueId(self.next_serial());
        let charge = self.meters.index.charge(0);
        (self.queues).insert(id, Queue::new(name, definition, route, charge));
        self.queue_ids.insert(name.to_owned(), id);
        id
    }

    fn reporter(&self) -> Reporter<'_> {
        Reporter {
            manager: &self.manager.name,
            now: self.now,
        }
    }
}
