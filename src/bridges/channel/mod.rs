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
use tokio::task::JoinSet;
use tracing::{Instrument, info_span};

use crate::broker::ChannelKey;
use crate::broker::definitions::{ChannelEnd, MessageChannel};
use crate::engine::Engine;
use crate::security::{Connector, Policy};
use monitor::Monitor;

pub use control::{ChannelStatus, Order};

/// Past it, what is known of receivers that have ended is forgotten.
const MONITORS_MAX: usize = 10_000;

/// All message channels of a gateway.
pub struct Channels {
    engine: Engine,
    definitions: BTreeMap<String, MessageChannel>,
    connector: Option<Connector>,
    allows_foreign_partners: bool,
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
            definitions,
            connector: policy.connector.clone(),
            allows_foreign_partners: policy.allow_foreign_partners,
            monitors: Mutex::default(),
        })
    }

    pub fn definitions(&self) -> &BTreeMap<String, MessageChannel> {
        &self.definitions
    }

    /// The tasks never end, and may be cancelled at any point.
    pub fn spawn_senders(self: &Arc<Self>, tasks: &mut JoinSet<()>) {
        for (name, definition) in &self.definitions {
            if definition.end == ChannelEnd::Sender {
                let sender = sender::Sender::new(Arc::clone(self), name, definition.clone());
                tasks.spawn(
                    sender
                        .supervise()
                        .instrument(info_span!("sender", channel = name)),
                );
            }
        }
    }

    pub fn is_receiver(&self, name: &str) -> bool {
        self.definitions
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
