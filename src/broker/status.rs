//! What an operator can see of the broker.

use std::time::Duration;

use super::queue::{Queue, QueueKind};
use super::{Broker, HandleId, Place, Refusal};
use crate::message::{Address, Timestamp};
use crate::store::Space;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueStatus {
    pub name: String,
    pub lifetime: Lifetime,
    /// Made for one use, under a name that will not come again: from a model, as a temporary queue,
    /// or for a subscription that is not durable.
    pub is_dynamic: bool,
    /// Counts uncommitted puts and unsettled gets too.
    pub depth: u32,
    /// With about as many as lie on the other members of a cluster.
    pub whole_depth: u32,
    pub depth_max: u32,
    pub input_handles: u32,
    pub output_handles: u32,
    pub totals: Totals,
    /// In whole seconds, of the committed message that has been due for longest.
    pub oldest_age: Option<Duration>,
}

/// Committed messages, since the start. Those that were recovered have arrived.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub arrived: u64,
    /// For any cause.
    pub removed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Defined,
    /// Made at run time, until it is deleted.
    Permanent,
    Temporary,
}

impl QueueStatus {
    fn of(queue: &Queue, now: Timestamp) -> Self {
        Self {
            name: queue.name.clone(),
            lifetime: match queue.kind {
                QueueKind::Defined => Lifetime::Defined,
                QueueKind::Temporary { .. } => Lifetime::Temporary,
                QueueKind::Permanent { .. } | QueueKind::Managed { .. } => Lifetime::Permanent,
            },
            is_dynamic: match queue.kind {
                QueueKind::Permanent { .. } => queue.owner.is_some(),
                _ => queue.is_volatile(),
            },
            depth: queue.depth,
            whole_depth: queue.whole_depth(),
            depth_max: queue.definition.depth_max,
            input_handles: queue.input_handles,
            output_handles: queue.output_handles,
            totals: queue.totals,
            oldest_age: queue.ages.greatest(now),
        }
    }
}

impl Broker {
    /// By name.
    pub fn queue_statuses(&self) -> Vec<QueueStatus> {
        let mut statuses: Vec<_> = self
            .queues
            .values()
            .filter(|queue| !queue.is_deleted && queue.owning_life.is_none())
            .map(|queue| QueueStatus::of(queue, self.now))
            .collect();
        statuses.sort_by(|a, b| a.name.cmp(&b.name));
        statuses
    }

    pub fn queue_status(&self, handle: HandleId) -> Result<QueueStatus, Refusal> {
        Ok(QueueStatus::of(self.handle_and_queue(handle)?.1, self.now))
    }

    pub fn is_queued(&self, handle: HandleId, place: Place) -> bool {
        (self.handle_and_queue(handle)).is_ok_and(|(_, queue)| queue.slot(place).is_some())
    }

    pub fn named_queue_status(&self, name: &str) -> Option<QueueStatus> {
        Some(QueueStatus::of(self.named_queue(name)?.1, self.now))
    }

    /// Of the local queue that the dead-letter queue's name leads to.
    pub fn dead_letter_status(&self) -> Option<QueueStatus> {
        let address = Address::local(self.manager.dead_letter_queue.as_deref()?);
        let resolved = self.resolve(&address).ok()?;
        let queue = self.queues.get(&resolved.target.queue()?)?;
        (resolved.destination.is_none()).then(|| QueueStatus::of(queue, self.now))
    }

    /// Messages that a peer has confirmed, and whose COD waits for a receipt.
    pub fn awaited_receipts(&self) -> usize {
        self.receipts.count()
    }

    pub fn check_store(&self) -> Result<(), Refusal> {
        match self.space {
            Space::Reserved | Space::Full => Err(Refusal::DiskFull),
            Space::Available if self.is_cut_off() => Err(Refusal::CutOff),
            Space::Available => Ok(()),
        }
    }
}
