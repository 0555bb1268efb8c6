//! The operator's budgets, and the account of the memory that grows with input.
//!
//! Memory has two shares. If they were one, a long message's own frame could be why it is refused,
//! and a backlog could keep a socket from being read that also carries acknowledgements.
//!
//! The last of the index's share, and of the disk, is kept for the puts of consumers. One that must
//! reply before it commits could otherwise never make room.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Broker, Refusal, SessionId};
use crate::store::Space;

/// One part in so many is for frames that are being read.
const FRAMES_SHARE: usize = 4;
/// One part in so many is for the puts of consumers.
const CONSUMERS_SHARE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budgets {
    pub memory: Option<usize>,
    /// Of the data directory. The journal keeps to it.
    pub disk: Option<u64>,
    /// Sockets of all applications and partners. The listeners keep to it.
    pub connections: usize,
}

impl Default for Budgets {
    fn default() -> Self {
        Self {
            memory: None,
            disk: None,
            connections: 8192,
        }
    }
}

/// The sum of its charges.
#[derive(Default)]
pub(super) struct Meter(Arc<AtomicUsize>);

/// Counts until it is dropped.
pub struct Charge {
    meter: Arc<AtomicUsize>,
    amount: usize,
}

#[derive(Default)]
pub(super) struct Meters {
    pub index: Meter,
    frames: Meter,
    connections: Meter,
}

impl Meter {
    pub fn charge(&self, amount: usize) -> Charge {
        self.0.fetch_add(amount, Relaxed);
        let meter = Arc::clone(&self.0);
        Charge { meter, amount }
    }

    fn total(&self) -> usize {
        self.0.load(Relaxed)
    }
}

impl Charge {
    pub fn set(&mut self, amount: usize) {
        // The sum wraps too, so this also subtracts.
        (self.meter).fetch_add(amount.wrapping_sub(self.amount), Relaxed);
        self.amount = amount;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

impl Broker {
    /// Whether a small persistent message could be put.
    pub fn check_room(&self) -> Result<(), Refusal> {
        self.check_store().and(self.check_memory(None))
    }

    /// Whether the index has room. It counts a message from its put, committed or not.
    pub(super) fn check_memory(&self, sender: Option<SessionId>) -> Result<(), Refusal> {
        let Some(budget) = self.manager.budgets.memory else {
            return Ok(());
        };
        let left = (budget - budget / FRAMES_SHARE).saturating_sub(self.meters.index.total());
        let fits = left > budget / CONSUMERS_SHARE || (left > 0 && self.is_consuming(sender));
        fits.then_some(()).ok_or(Refusal::MemoryFull)
    }

    pub(super) fn is_disk_full_for(&self, sender: Option<SessionId>) -> bool {
        match self.space {
            Space::Available => false,
            Space::Reserved => !self.is_consuming(sender),
            Space::Full => true,
        }
    }

    /// Whether it has taken a message that is still on its queue.
    fn is_consuming(&self, session: Option<SessionId>) -> bool {
        let Some(session) = session.and_then(|id| self.sessions.get(&id)) else {
            return false;
        };
        let branch = session
            .branch
            .as_ref()
            .and_then(|xid| self.branch_work(xid));
        !session.held.is_empty() || !branch.unwrap_or(&session.transaction).removals.is_empty()
    }

    /// Nothing while other frames leave no room. Alone, a frame of any length has room.
    pub fn admit_frame(&self, length: usize) -> Option<Charge> {
        let (frames, budget) = (&self.meters.frames, self.manager.budgets.memory);
        let fits = budget.is_none_or(|budget| frames.total() + length <= budget / FRAMES_SHARE);
        (fits || frames.total() == 0).then(|| frames.charge(length))
    }

    /// `most` is what the system allows. An error gives the limit that is reached.
    pub fn admit_connection(&self, most: usize) -> Result<Charge, usize> {
        let (open, limit) = (&self.meters.connections, self.manager.budgets.connections);
        let limit = limit.min(most);
        (open.total() < limit).then(|| open.charge(1)).ok_or(limit)
    }
}
