//! Sender and receiver channels: store-and-forward between gateways, once and in order.
//!
//! A sender stores a batch as in doubt before it sends it. The receiver commits the messages and
//! the batch's name as one, and then answers. Each connection begins by comparing names, which
//! settles a batch whose answer was lost. `docs/channels.md` lists the flows.

mod control;
mod dial;
mod fault;
mod monitor;
mod receiver;
mod sender;
mod socket;
mod terms;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::{AbortHandle, JoinSet};
use tracing::{Instrument, info_span};

use crate::broker::ChannelKey;
use crate::broker::definitions::{ChannelEnd, MessageChannel};
use crate::current::Current;
use crate::engine::Engine;
use crate::security::Policy;
use monitor::Monitor;

pub use control::{ChannelStatus, Order};
pub use monitor::Phase;

/// Past it, what is known of receivers that have ended is forgotten.
const MONITORS_MAX: usize = 10_000;

/// All message channels of a gateway.
pub struct Channels {
    engine: Engine,
    definitions: Current<BTreeMap<String, MessageChannel>>,
    policy: Current<Policy>,
    senders: Mutex<BTreeMap<String, AbortHandle>>,
    monitors: Mutex<BTreeMap<ChannelKey, Arc<Monitor>>>,
}

impl Channels {
    pub fn new(
        engine: &Engine,
        definitions: BTreeMap<String, MessageChannel>,
        policy: &Policy,
    ) -> Arc<Self> {
        Arc::new(Self {
            engine: engine.clone(),
            definitions: Current::new(definitions),
            policy: Current::new(policy.clone()),
            senders: Mutex::default(),
            monitors: Mutex::default(),
        })
    }

    pub fn definitions(&self) -> Arc<BTreeMap<String, MessageChannel>> {
        self.definitions.get()
    }

    /// Ends the channels that are changed or removed, as a lost connection would. The others use
    /// the new policy when they next connect. [`Self::spawn_senders`] must follow.
    pub fn reload(&self, definitions: &BTreeMap<String, MessageChannel>, policy: &Policy) {
        let old = self.definitions();
        let is_outdated = |name: &String| old.get(name) != definitions.get(name);
        self.senders
            .lock()
            .retain(|name, sender| is_outdated(name).then(|| sender.abort()).is_none());
        for (key, monitor) in self.monitors.lock().iter() {
            if is_outdated(&key.channel) {
                monitor.interrupt();
            }
        }
        self.definitions.set(definitions.clone());
        self.policy.set(policy.clone());
    }

    /// Those that have no task yet. The tasks never end, and may be cancelled at any point.
    pub fn spawn_senders(self: &Arc<Self>, tasks: &mut JoinSet<()>) {
        let mut senders = self.senders.lock();
        for (name, definition) in self.definitions().iter() {
            if definition.end == ChannelEnd::Sender && !senders.contains_key(name) {
                let sender = sender::Sender::new(Arc::clone(self), name, definition.clone());
                let span = info_span!("sender", channel = name);
                senders.insert(
                    name.clone(),
                    tasks.spawn(sender.supervise().instrument(span)),
                );
            }
        }
    }

    pub fn is_receiver(&self, name: &str) -> bool {
        self.definitions()
            .get(name)
            .is_some_and(|channel| channel.end == ChannelEnd::Receiver)
    }

    fn monitor(&self, key: &ChannelKey) -> Arc<Monitor> {
        let mut monitors = self.monitors.lock();
        if monitors.len() >= MONITORS_MAX {
            monitors.retain(|_, monitor| Arc::strong_count(monitor) > 1);
        }
        Arc::clone(monitors.entry(key.clone()).or_default())
    }
}
