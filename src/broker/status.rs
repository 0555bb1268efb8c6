//! What an operator can see of the broker.

use super::queue::{Queue, QueueKind};
use super::{Broker, HandleId, Place, Refusal};
use crate::store::Space;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueStatus {
    pub name: String,
    pub lifetime: Lifetime,
    /// Counts uncommitted puts and unsettled gets too.
    pub depth: u32,
    /// With about as many as lie on the other members of a cluster.
    pub whole_depth: u32,
    pub depth_max: u32,
    pub input_handles: u32,
    pub output_handles: u32,
    pub totals: Totals,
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

impl From<&Queue> for QueueStatus {
    fn from(queue: &Queue) -> Self {
        Self {
            name: queue.name.clone(),
            lifetime: match queue.kind {
                QueueKind::Defined => Lifetime::Defined,
                QueueKind::Temporary { .. } => Lifetime::Temporary,
                QueueKind::Permanent { .. } | QueueKind::Managed { .. } => Lifetime::Permanent,
            },
            depth: queue.depth,
            whole_depth: queue.whole_depth(),
            depth_max: queue.definition.depth_max,
            input_handles: queue.input_handles,
            output_handles: queue.output_handles,
            totals: queue.totals,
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
            .map(QueueStatus::from)
            .collect();
        statuses.sort_by(|a, b| a.name.cmp(&b.name));
        statuses
    }

    pub fn queue_status(&self, handle: HandleId) -> Result<QueueStatus, Refusal> {
        Ok(self.handle_and_queue(handle)?.1.into())
    }

    pub fn is_queued(&self, handle: HandleId, place: Place) -> bool {
        (self.handle_and_queue(handle)).is_ok_and(|(_, queue)| queue.slot(place).is_some())
    }

    pub fn named_queue_status(&self, name: &str) -> Option<QueueStatus> {
        self.named_queue(name).map(|(_, queue)| queue.into())
    }

    /// Messages that a peer has confirmed, and whose COD waits for a receipt.
    pub fn awaited_receipts(&self) -> usize {
        self.receipts.count()
    }

    pub fn can_store(&self) -> bool {
        self.check_store().is_ok()
    }

    pub fn check_store(&self) -> Result<(), Refusal> {
        match self.space {
            Space::Full => Err(Refusal::DiskFull),
            Space::Available if self.is_cut_off() => Err(Refusal::CutOff),
            Space::Available => Ok(()),
        }
    }
}
