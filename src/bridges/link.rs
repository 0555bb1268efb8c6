//! Keeps a route connected. After any fault the connection is thrown away and a new one is made:
//! the client libraries' own reconnects lose or reorder messages.

use std::fmt::Display;
use std::pin::pin;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::dial::CONNECT_PATIENCE;
use super::status::Monitor;
use crate::broker::{Broker, Refusal};
use crate::config::HOSTS_MAX;
use crate::engine::Engine;

/// For a peer to answer. A live peer that takes longer is treated as gone.
pub const PATIENCE: Duration = Duration::from_secs(30);
pub const HEARTBEAT: Duration = Duration::from_secs(15);
/// RabbitMQ gives up on a silent connection within three heartbeats.
pub const HANDOVER_PATIENCE: Duration = Duration::from_secs(50);
/// For all hosts to be tried, a handover, and what is then declared.
const SETUP_PATIENCE: Duration = CONNECT_PATIENCE
    .saturating_mul(HOSTS_MAX as u32)
    .saturating_add(HANDOVER_PATIENCE)
    .saturating_add(PATIENCE);
const DELAY_MIN: Duration = Duration::from_millis(50);
const DELAY_MAX: Duration = Duration::from_secs(3);
const RECOVERY_CHECK: Duration = Duration::from_secs(1);

/// Why a connection cannot be used any more.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// It says nothing about any message.
    #[error("{0}")]
    Link(String),
    /// The peer objects to something in a message that it was sent.
    #[error("{0}")]
    Objection(String),
    /// The client library cannot parse what the peer sent.
    #[error("the peer sent something that cannot be read: {0}")]
    Unreadable(String),
}

impl Fault {
    pub fn link(cause: impl Display) -> Self {
        Self::Link(cause.to_string())
    }

    pub fn stalled() -> Self {
        Self::link("the peer does not answer")
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::link(error)
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::link(refusal)
    }
}

/// One route's use of one connection after another.
pub trait Link: Send {
    type Connection: Send;

    fn connect(&mut self) -> impl Future<Output = Result<Self::Connection, Fault>> + Send;

    /// Returns `Ok` to ask for a new connection.
    fn run(
        &mut self,
        connection: Self::Connection,
        monitor: &Monitor,
    ) -> impl Future<Output = Result<(), Fault>> + Send;
}

pub async fn keep_connected(mut link: impl Link, monitor: Monitor, engine: Engine) {
    monitor.stand_by(true);
    engine.until(Broker::has_bridges).await;
    monitor.stand_by(false);
    let mut backoff = Backoff::default();
    let mut was_unreadable = false;
    loop {
        let forwarded = monitor.forwarded_so_far();
        let Err(fault) = use_connection(&mut link, &monitor, &mut backoff).await else {
            continue;
        };
        // A link that is short-lived but gets messages across is not one to keep away from.
        if monitor.forwarded_so_far() > forwarded {
            (backoff, was_unreadable) = (Backoff::default(), false);
        }
        let is_unreadable = matches!(fault, Fault::Unreadable(_));
        if is_unreadable && was_unreadable {
            monitor.stuck(&format!(
                "{fault}. It does so again and again: remove its first waiting message"
            ));
        } else {
            monitor.disconnected(&fault.to_string());
        }
        was_unreadable = is_unreadable;
        sleep(backoff.next_delay()).await;
    }
}

async fn use_connection(
    link: &mut impl Link,
    monitor: &Monitor,
    backoff: &mut Backoff,
) -> Result<(), Fault> {
    let connection = within(SETUP_PATIENCE, link.connect()).await?;
    monitor.running();
    let mut running = pin!(link.run(connection, monitor));
    loop {
        match timeout(RECOVERY_CHECK, &mut running).await {
            Ok(outcome) => return outcome,
            Err(_) if monitor.check_recovery() => *backoff = Backoff::default(),
            Err(_) => {}
        }
    }
}

pub async fn within<T>(
    patience: Duration,
    step: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    timeout(patience, step)
        .await
        .map_err(|_| Fault::stalled())?
}

/// Delays that double up to a limit. They are jittered, so that gateways do not return in step.
#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    pub fn next_delay(&mut self) -> Duration {
        self.0 = (self.0 * 2).clamp(DELAY_MIN, DELAY_MAX);
        self.0.mul_f32(1.0 - fastrand::f32() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_to_their_limit_and_are_never_in_step() {
        fastrand::seed(1);
        let mut backoff = Backoff::default();
        let delays = Vec::from_iter((0..1000).map(|_| backoff.next_delay()));
        assert!(delays[0] <= DELAY_MIN);
        let late = &delays[10..];
        let range = DELAY_MAX / 2..=DELAY_MAX;
        assert!(late.iter().all(|delay| range.contains(delay)));
        assert!(late.windows(2).all(|pair| pair[0] != pair[1]));
    }
}
