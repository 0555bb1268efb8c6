//! What an operator can see of message channels, and do to them.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;
use tracing::info;

use super::Channels;
use super::monitor::{Activity, Phase};
use crate::broker::definitions::ChannelEnd;
use crate::broker::{Broker, ChannelKey, Checkpoint, Progress, Refusal, SessionId};
use crate::engine::Client;

/// For a batch under way to end. After that it is left in doubt.
const QUIESCE_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Start,
    Stop {
        waits_for_batch: bool,
    },
    /// The number of the next message.
    Reset(u32),
    Resolve {
        has_arrived: bool,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("no sender or receiver channel is named {0:?}")]
    Unknown(String),
    #[error("the channel has a batch in doubt; settle it with RESOLVE CHANNEL first")]
    InDoubt,
    #[error("the channel has no batch in doubt")]
    NotInDoubt,
    #[error("the channel is running, and settles its own batches; stop it first")]
    Running,
    #[error("SEQNUM must be from 1 to the channel's SEQWRAP, {0}")]
    SequenceOutOfRange(u32),
    #[error("no partner has connected to the channel yet; reset it at the sender")]
    NoPartner,
    #[error("another member of the cluster runs the channels")]
    Standby,
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// Of a sender, or of a receiver and one of its partners.
#[derive(Clone, Debug)]
pub struct ChannelStatus {
    pub name: String,
    pub end: ChannelEnd,
    pub queue: Option<String>,
    pub activity: Activity,
    pub agreed: Checkpoint,
    /// The batch's end, and the number of its messages.
    pub in_doubt: Option<(Checkpoint, usize)>,
}

impl Channels {
    /// A sender that is no longer defined is listed as long as it has a batch in doubt.
    pub fn statuses(&self) -> Vec<ChannelStatus> {
        self.engine.with(|broker| {
            let in_doubt = broker
                .channel_keys()
                .filter(|key| broker.in_doubt(key).is_some())
                .map(|key| &key.channel);
            let definitions = self.definitions();
            let names: BTreeSet<_> = definitions.keys().chain(in_doubt).collect();
            let keys = names
                .into_iter()
                .flat_map(|name| self.instances(broker, name));
            keys.map(|key| self.status(broker, key)).collect()
        })
    }

    fn instances(&self, broker: &Broker, name: &str) -> BTreeSet<ChannelKey> {
        let monitors = self.monitors.lock();
        let known = broker.channel_keys().chain(monitors.keys());
        let partners = known
            .filter(|key| key.channel == name && !key.partner.is_empty() && self.is_receiver(name));
        Some(partners.cloned().collect::<BTreeSet<_>>())
            .filter(|keys| !keys.is_empty())
            .unwrap_or_else(|| [ChannelKey::of(name)].into())
    }

    fn status(&self, broker: &Broker, key: ChannelKey) -> ChannelStatus {
        let definitions = self.definitions();
        let definition = definitions.get(&key.channel);
        let mut activity = self.monitor(&key).activity.lock().clone();
        if broker
            .channel_state(&ChannelKey::of(&key.channel))
            .is_stopped
        {
            activity.phase = Phase::Stopped;
        }
        if !key.partner.is_empty() {
            activity.partner.clone_from(&key.partner);
        }
        ChannelStatus {
            end: definition.map_or(ChannelEnd::Sender, |channel| channel.end),
            queue: definition.and_then(|channel| channel.queue.clone()),
            activity,
            agreed: broker.channel_state(&key).agreed,
            in_doubt: broker
                .in_doubt(&key)
                .map(|(batch, count)| (batch.end, count)),
            name: key.channel,
        }
    }

    /// Returns when the order's effect is durable.
    pub async fn control(&self, name: &str, order: Order) -> Result<(), ControlError> {
        let mut client = Client::new(&self.engine);
        let own = ChannelKey::of(name);
        let is_resolvable = matches!(order, Order::Resolve { .. })
            && client.with(|broker, _| broker.in_doubt(&own).is_some());
        if !self.definitions().contains_key(name) && !is_resolvable {
            return Err(ControlError::Unknown(name.to_owned()));
        } else if !client.with(|broker, _| broker.has_bridges()) {
            return Err(ControlError::Standby);
        }
        let monitors = |client: &Client| -> Vec<_> {
            client.with(|broker, _| {
                self.instances(broker, name)
                    .iter()
                    .map(|key| self.monitor(key))
                    .collect()
            })
        };
        let earlier = monitors(&client);
        let waits = matches!(
            order,
            Order::Stop {
                waits_for_batch: true
            } | Order::Reset(_)
        );
        let batches = earlier
            .iter()
            .filter(|_| waits)
            .map(|monitor| monitor.batch.lock());
        let between_batches = timeout(QUIESCE_TIME, join_all(batches)).await;

        // Nothing is awaited from here to the interruption, so no instance sees half a change.
        let monitors = monitors(&client);
        let is_running = monitors
            .iter()
            .any(|monitor| monitor.activity.lock().phase == Phase::Running);
        let keys = client.with(|broker, _| self.check(broker, &own, order, is_running))?;
        for key in &keys {
            client.change(|broker, session| apply(broker, session, key, order))?;
        }
        if order != Order::Start || !is_running {
            monitors.iter().for_each(|monitor| monitor.interrupt());
        }
        drop(between_batches);
        info!(channel = name, ?order, "an operator's order is carried out");
        Ok(client.synced().await?)
    }

    /// Gives the states that the order changes.
    fn check(
        &self,
        broker: &Broker,
        own: &ChannelKey,
        order: Order,
        is_running: bool,
    ) -> Result<BTreeSet<ChannelKey>, ControlError> {
        let is_in_doubt = broker.in_doubt(own).is_some();
        let wrap = self
            .definitions()
            .get(&own.channel)
            .map_or(0, |channel| channel.sequence_wrap);
        let instances = self.instances(broker, &own.channel);
        match order {
            Order::Reset(next) if !(1..=wrap).contains(&next) => {
                Err(ControlError::SequenceOutOfRange(wrap))
            }
            Order::Reset(_) if is_in_doubt => Err(ControlError::InDoubt),
            Order::Reset(_) if self.is_receiver(&own.channel) && instances.contains(own) => {
                Err(ControlError::NoPartner)
            }
            Order::Reset(_) => Ok(instances),
            Order::Resolve { .. } if !is_in_doubt => Err(ControlError::NotInDoubt),
            Order::Resolve { .. } if is_running => Err(ControlError::Running),
            Order::Start | Order::Stop { .. } | Order::Resolve { .. } => Ok([own.clone()].into()),
        }
    }
}

fn apply(
    broker: &mut Broker,
    session: SessionId,
    key: &ChannelKey,
    order: Order,
) -> Result<Progress, Refusal> {
    match order {
        Order::Start | Order::Stop { .. } => broker.commit_channel(session, key, |state| {
            state.is_stopped = order != Order::Start
        }),
        Order::Reset(next) => broker.commit_channel(session, key, |state| {
            state.agreed = Checkpoint {
                sequence: next - 1,
                batch: 0,
            };
            state.is_reset = key.partner.is_empty();
        }),
        Order::Resolve { has_arrived } => Ok(broker.resolve_batch(session, key, has_arrived)),
    }
}
