//! An orderly stop: it lets no work begin, and waits for what is under way.

use tokio::sync::watch;

use super::Engine;
use crate::broker::Refusal;

/// Work that a stop waits for, until this is dropped.
#[must_use]
pub struct Underway(watch::Receiver<bool>);

impl Underway {
    /// For work that has no end of its own, such as a connection.
    pub async fn stop_is_asked(&self) {
        _ = self.0.clone().wait_for(|is_asked| *is_asked).await;
    }

    pub async fn unless_stopped<T>(
        &self,
        wait: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        tokio::select! {
            outcome = wait => outcome,
            () = self.stop_is_asked() => Err(Refusal::Stopping),
        }
    }
}

impl Engine {
    /// Nothing once a stop has been asked for.
    pub fn begin_work(&self) -> Option<Underway> {
        (!self.is_stopping()).then(|| Underway(self.0.stop.subscribe()))
    }

    pub fn is_stopping(&self) -> bool {
        *self.0.stop.borrow()
    }

    /// Returns when no work is under way. [`Self::run`] must go on meanwhile.
    pub async fn quiesce(&self) {
        self.0.stop.send_replace(true);
        self.0.stop.closed().await;
    }
}
