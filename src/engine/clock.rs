//! The time that messages live by. Timeouts of sockets and of waiting gets are in real time instead.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::message::Timestamp;

/// A century, which keeps dates far inside what a descriptor can hold.
const LEAD_MAX_MS: u64 = 100 * 365 * 24 * 60 * 60 * 1000;

/// The system's time, and how far a test has moved one gateway ahead of it.
#[derive(Clone, Default)]
pub struct Clock(Arc<AtomicU64>);

#[derive(Debug, thiserror::Error)]
#[error("the clock cannot be more than 100 years ahead")]
pub struct TooFarAhead;

/// For what is not about one gateway's messages.
pub fn now() -> Timestamp {
    Timestamp(0)
        + SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        Timestamp(now().0 + self.0.load(Ordering::Relaxed))
    }

    pub fn advance(&self, by: Duration) -> Result<(), TooFarAhead> {
        let by = u64::try_from(by.as_millis()).map_err(|_| TooFarAhead)?;
        let ahead = |lead: u64| lead.checked_add(by).filter(|lead| *lead <= LEAD_MAX_MS);
        let moved = self
            .0
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, ahead);
        moved.map(|_| ()).map_err(|_| TooFarAhead)
    }
}
