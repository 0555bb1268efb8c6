//! What message channels remember: the last batch that both ends agree on, and a sender's batch in
//! doubt. Each change shares one journal commit with the messages that it is about.
//!
//! A batch in doubt belongs to no session. Its messages stay taken, so nothing gets or expires
//! them until it is known whether the partner has them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::history_records::{Record, Step, next_stop};
use super::queue::{Place, Queue, QueueId};
use super::records::Head;
use super::work::Work;
use super::{Broker, Delivery, Progress, Refusal, SessionId, StoreFailure};
use crate::store::EntryId;

/// Partners choose their own names, so their number needs a bound.
const CHANNELS_MAX: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ChannelKey {
    pub channel: String,
    /// A receiver keeps a state for each queue manager that sends to it. Otherwise empty.
    pub partner: String,
}

impl ChannelKey {
    pub fn of(channel: &str) -> Self {
        Self {
            channel: channel.to_owned(),
            partner: String::new(),
        }
    }
}

/// The end of a batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Of its last message.
    pub sequence: u32,
    /// No other batch of the sender's has it. Zero before the first batch, and after a reset.
    pub batch: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChannelState {
    pub agreed: Checkpoint,
    /// An operator has reset a sender, and its partner has yet to hear of it.
    pub is_reset: bool,
    /// By an operator.
    pub is_stopped: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InDoubt {
    pub end: Checkpoint,
    pub queue: String,
    /// The entries of its persistent messages.
    pub(super) stored: Vec<u64>,
    /// What the history is to say if the partner has them.
    history: Vec<Record>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ChannelRecord {
    state: ChannelState,
    pub in_doubt: Option<InDoubt>,
}

#[derive(Default)]
pub(super) struct Channel {
    record: ChannelRecord,
    entry: Option<EntryId>,
    /// The messages in doubt.
    taken: Vec<(QueueId, Place)>,
}

pub(super) type Channels = BTreeMap<ChannelKey, Channel>;

impl Broker {
    /// It may be ahead of the disk: flush before telling a partner.
    pub fn channel_state(&self, key: &ChannelKey) -> ChannelState {
        self.channels
            .get(key)
            .map(|channel| channel.record.state)
            .unwrap_or_default()
    }

    pub fn channel_keys(&self) -> impl Iterator<Item = &ChannelKey> {
        self.channels.keys()
    }

    /// With the number of its messages.
    pub fn in_doubt(&self, key: &ChannelKey) -> Option<(&InDoubt, usize)> {
        let channel = self.channels.get(key)?;
        Some((channel.record.in_doubt.as_ref()?, channel.taken.len()))
    }

    /// Commits the session's transaction and the change as one.
    pub fn commit_channel(
        &mut self,
        session: SessionId,
        key: &ChannelKey,
        change: impl FnOnce(&mut ChannelState),
    ) -> Result<Progress, Refusal> {
        if self.channels.len() >= CHANNELS_MAX && !self.channels.contains_key(key) {
            return Err(Refusal::TooManyObjects(CHANNELS_MAX));
        }
        let work = self.take_local_transaction(session)?;
        change(&mut self.channels.entry(key.clone()).or_default().record.state);
        Ok(self.store_channel(session, key, work))
    }

    /// Puts messages that the session holds in doubt, and gives the batch's end. The partner may be
    /// asked to commit them only once this is synced.
    pub fn prepare_batch(
        &mut self,
        session: SessionId,
        key: &ChannelKey,
        messages: &[Delivery],
        sequence: u32,
    ) -> Result<(Checkpoint, Progress), Refusal> {
        if let Some((earlier, _)) = self.in_doubt(key) {
            return Err(Refusal::InUse(earlier.queue.clone()));
        }
        let holder = self
            .sessions
            .get_mut(&session)
            .ok_or(Refusal::UnknownSession)?;
        if !messages
            .iter()
            .all(|message| holder.held.contains_key(&message.place.id))
        {
            return Err(Refusal::UnknownHandle);
        }
        let held = messages
            .iter()
            .filter_map(|message| holder.held.remove(&message.place.id));
        let taken: Vec<_> = held
            .flat_map(|held| {
                held.places
                    .into_iter()
                    .map(move |place| (held.queue, place))
            })
            .collect();
        let queue = taken.first().and_then(|(queue, _)| self.queues.get(queue));
        let stored = taken
            .iter()
            .filter(|(queue, place)| self.is_persistent(*queue, *place));
        let history =
            taken
                .iter()
                .zip(messages)
                .filter_map(|((queue, place), Delivery { message, .. })| {
                    let step = |queue: &Queue| Step::Confirmed {
                        to: next_stop(queue, message),
                    };
                    self.record_on((*queue, place.id), message, step)
                });
        let in_doubt = InDoubt {
            history: history.collect(),
            queue: queue.map(|queue| queue.name.clone()).unwrap_or_default(),
            stored: stored.map(|(_, place)| place.id.0).collect(),
            end: Checkpoint {
                sequence,
                batch: self.ledger.next_id().0,
            },
        };
        let end = in_doubt.end;
        let channel = self.channels.entry(key.clone()).or_default();
        (channel.record.in_doubt, channel.taken) = (Some(in_doubt), taken);
        Ok((end, self.store_channel(session, key, Work::default())))
    }

    /// Ends the batch in doubt, if there is one. Its messages go if the partner has them. If not,
    /// they return to their places once this is synced.
    pub fn resolve_batch(
        &mut self,
        session: SessionId,
        key: &ChannelKey,
        has_arrived: bool,
    ) -> Progress {
        let Some(channel) = self.channels.get_mut(key) else {
            return Progress::Done;
        };
        let Some(in_doubt) = channel.record.in_doubt.take() else {
            return Progress::Done;
        };
        let (taken, mut work) = (std::mem::take(&mut channel.taken), Work::default());
        if has_arrived {
            (channel.record.state.agreed, work.removals) = (in_doubt.end, taken);
            work.history = in_doubt.history;
        } else {
            work.releases = taken;
        }
        self.store_channel(session, key, work)
    }

    fn store_channel(&mut self, session: SessionId, key: &ChannelKey, mut work: Work) -> Progress {
        let channel = self.channels.entry(key.clone()).or_default();
        let entry = self
            .ledger
            .stage_head(&Head::Channel(key.clone(), channel.record.clone()));
        work.added.push(entry);
        work.removed.extend(channel.entry.replace(entry));
        self.submit(work, Some(session))
    }

    pub(super) fn restore_channel(
        &mut self,
        entry: EntryId,
        key: ChannelKey,
        record: ChannelRecord,
    ) -> Result<(), StoreFailure> {
        let mut taken = Vec::new();
        if let Some(InDoubt { queue, stored, .. }) = &record.in_doubt {
            for number in stored {
                taken.push(self.take_restored(queue, *number, true)?);
            }
        }
        self.channels.insert(
            key,
            Channel {
                record,
                entry: Some(entry),
                taken,
            },
        );
        Ok(())
    }
}
