//! Messages that a client has been sent, and has yet to settle.
//!
//! HTTP cannot tell whether an answer was read. So a held message stays on its queue, and returns
//! to its place unless the client says in time that it has it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use mqgate_codecs::mq::Reason;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use super::Failure;
use super::connections::CONNECTIONS_MAX;
use crate::broker::{Delivery, Refusal, Scope, Settlement};
use crate::engine::{Client, Underway};

const HOLD_TIME_MAX: Duration = Duration::from_secs(30);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// Gets that wait or hold. They leave connections free for the puts they wait for.
const GETS_MAX: usize = CONNECTIONS_MAX / 2;

/// Dropping it releases the message.
pub(super) struct Taken {
    pub client: Client,
    pub delivery: Delivery,
    pub _turn: OwnedSemaphorePermit,
    pub _work: Underway,
}

impl Taken {
    /// Returns when the removal and its COD are durable.
    pub async fn consume(mut self) -> Result<(), Refusal> {
        self.client
            .settle(&self.delivery, Settlement::Consumed(Scope::Alone))?;
        self.client.commit().await
    }
}

pub(super) struct Holds {
    held: Mutex<HashMap<String, (Instant, Taken)>>,
    turns: Arc<Semaphore>,
}

impl Default for Holds {
    fn default() -> Self {
        Self {
            held: Mutex::default(),
            turns: Arc::new(Semaphore::new(GETS_MAX)),
        }
    }
}

impl Holds {
    pub fn take_turn(&self) -> Result<OwnedSemaphorePermit, Failure> {
        self.turns.clone().try_acquire_owned().map_err(|_| {
            Failure::new(
                StatusCode::SERVICE_UNAVAILABLE,
                Reason::MAX_CONNS_LIMIT_REACHED,
                format!("{GETS_MAX} gets are already waiting or holding a message"),
            )
        })
    }

    /// The id is random, so that one from an earlier hold or run settles nothing.
    pub fn insert(&self, taken: Taken) -> String {
        let id = format!("{:032x}", fastrand::u128(..));
        let deadline = Instant::now() + HOLD_TIME_MAX;
        self.held.lock().insert(id.clone(), (deadline, taken));
        id
    }

    /// Only the user who took it finds it.
    pub fn remove(&self, id: &str, user: &str) -> Result<Taken, Failure> {
        let mut held = self.held.lock();
        let is_own = held.get(id).is_some_and(|(_, taken)| {
            (taken.client).with(|broker, session| broker.user_of(session) == Some(user))
        });
        let (_, taken) = is_own.then(|| held.remove(id)).flatten().ok_or_else(|| {
            let words = format!(
                "the message is not held: it was settled, or returned to its queue after {HOLD_TIME_MAX:?}"
            );
            Failure::new(StatusCode::CONFLICT, Reason::BACKED_OUT, words)
        })?;
        Ok(taken)
    }

    pub async fn release_overdue(&self) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            self.release_due_by(Instant::now());
        }
    }

    pub fn release_due_by(&self, now: Instant) {
        self.held.lock().retain(|_, (deadline, _)| *deadline > now);
    }
}
