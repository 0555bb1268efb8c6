//! An orderly stop: it lets no work begin, and waits for what is under way.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Poll, Waker};

use tokio::sync::watch;
use tokio::task::unconstrained;

use super::Engine;
use crate::broker::Refusal;

/// Work that a stop waits for, until this is dropped.
#[must_use]
pub struct Underway(watch::Receiver<bool>);

impl Underway {
    /// For work that has no end of its own, such as a connection. That polls it several times for each
    /// message, so the wait and its lock are left alone until something has changed.
    pub async fn stop_is_asked(&self) {
        let mut own = self.0.clone();
        let mut wait = pin!(unconstrained(own.wait_for(|is_asked| *is_asked)));
        let mut known: Option<Waker> = None;
        poll_fn(|context| {
            let is_known = (known.as_ref()).is_some_and(|it| it.will_wake(context.waker()));
            if is_known && matches!(self.0.has_changed(), Ok(false)) {
                return Poll::Pending;
            }
            known = Some(context.waker().clone());
            wait.as_mut().poll(context).map(drop)
        })
        .await;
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
