//! What an operator can see of the broker.

use super::queue::Queue;
use super::{Broker, HandleId, Refusal};
use crate::store::Space;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueStatus {
    pub name: String,
    /// Counts uncommitted puts and unsettled gets too.
    pub depth: u32,
    pub depth_max: u32,
    pub input_handles: u32,
    pub output_handles: u32,
}

impl From<&Queue> for QueueStatus {
    fn from(queue: &Queue) -> Self {
        Self {
            name: queue.name.clone(),
            depth: queue.depth,
            depth_max: queue.definition.depth_max,
            input_handles: queue.input_handles,
            output_handles: queue.output_handles,
        }
    }
}

impl Broker {
    /// By name.
    pub fn queue_statuses(&self) -> Vec<QueueStatus> {
        let mut statuses: Vec<_> = self.queues.values().map(QueueStatus::from).collect();
        statuses.sort_by(|a, b| a.name.cmp(&b.name));
        statuses
    }

    pub fn queue_status(&self, handle: HandleId) -> Result<QueueStatus, Refusal> {
        Ok(self.handle_and_queue(handle)?.1.into())
    }

    /// Messages that a peer has confirmed, and whose COD waits for a receipt.
    pub fn awaited_receipts(&self) -> usize {
        self.receipts.count()
    }

    pub fn can_store(&self) -> bool {
        self.space == Space::Available
    }
}
