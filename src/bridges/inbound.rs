//! A route from a peer to a local queue, or the stream of a peer's receipts or replies.
//!
//! What has arrived is stored in one transaction, and acknowledged in order only after its commit.
//! A queue that has no room slows the peer: its messages stay unacknowledged, never rejected.

use std::collections::VecDeque;

use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::watch;
use tokio::time::sleep;

use super::Remote;
use super::intake::{Destination, Intake};
use super::link::{Fault, Link, PATIENCE, within};
use super::mapping::Parcel;
use super::status::Monitor;
use crate::engine::{Client, Engine};

/// Unacknowledged messages that the peer may send.
pub const WINDOW: u16 = 64;
/// How often a queue that has no room is tried again.
const RETRY: Duration = Duration::from_millis(50);

/// A connection that receives from one source.
pub trait Subscriber: Sized + Send + 'static {
    type Source: Clone + PartialEq + Send + Sync + 'static;
    type Tag: Send;

    /// One of the gateway's own addresses, as consumers are told it, and the source that reads it.
    fn own_source(remote: &Remote, purpose: &str) -> (String, Self::Source);

    /// The queue or filter.
    fn name(source: &Self::Source) -> &str;

    /// Once this returns, the peer keeps what is sent to the source.
    fn connect(
        remote: &Remote,
        source: &Self::Source,
        window: u16,
    ) -> impl Future<Output = Result<Self, Fault>> + Send;

    /// Loses nothing if it is cancelled.
    fn next(&mut self) -> impl Future<Output = Result<(Parcel, Self::Tag), Fault>> + Send;

    /// The tags are those of the oldest unacknowledged messages, in order.
    fn acknowledge(
        &mut self,
        tags: Vec<Self::Tag>,
    ) -> impl Future<Output = Result<(), Fault>> + Send;
}

/// Those of the gateway's own addresses tell when they are listening.
pub enum Purpose {
    Messages(Destination),
    Receipts(watch::Sender<bool>),
    Replies(watch::Sender<bool>),
}

pub struct Inbound<S: Subscriber> {
    engine: Engine,
    remote: Remote,
    source: S::Source,
    purpose: Purpose,
    /// How many messages are still to be taken one at a time. An unreadable message breaks the
    /// connection before those ahead of it are acknowledged, so with a full window they would be
    /// stored again at every attempt.
    singles: usize,
}

impl<S: Subscriber> Link for Inbound<S> {
    type Connection = S;

    async fn connect(&mut self) -> Result<S, Fault> {
        let window = if self.singles > 0 { 1 } else { WINDOW };
        let outcome = S::connect(&self.remote, &self.source, window).await;
        outcome.inspect_err(|fault| self.note(fault))
    }

    async fn run(&mut self, mut subscriber: S, monitor: &Monitor) -> Result<(), Fault> {
        self.announce(true);
        let outcome = self.receive(&mut subscriber, monitor).await;
        self.announce(false);
        outcome.inspect_err(|fault| self.note(fault))
    }
}

impl<S: Subscriber> Inbound<S> {
    pub fn new(engine: &Engine, remote: &Remote, source: S::Source, purpose: Purpose) -> Self {
        Self {
            engine: engine.clone(),
            remote: remote.clone(),
            source,
            purpose,
            singles: 0,
        }
    }

    fn announce(&self, is_listening: bool) {
        if let Purpose::Receipts(listening) | Purpose::Replies(listening) = &self.purpose {
            listening.send_replace(is_listening);
        }
    }

    fn note(&mut self, fault: &Fault) {
        if matches!(fault, Fault::Unreadable(_)) {
            self.singles = WINDOW.into();
        }
    }

    async fn receive(&mut self, subscriber: &mut S, monitor: &Monitor) -> Result<(), Fault> {
        let mut client = Client::new(&self.engine);
        let mut destination = match &self.purpose {
            Purpose::Messages(to) => Some((to, to.open(&mut client)?)),
            Purpose::Receipts(_) | Purpose::Replies(_) => None,
        };
        let mut waiting = VecDeque::new();
        loop {
            if waiting.is_empty() {
                waiting.push_back(subscriber.next().await?);
            }
            // One past the window, so that a fault is seen even while a full window is held.
            while waiting.len() <= WINDOW.into()
                && let Some(next) = subscriber.next().now_or_never()
            {
                waiting.push_back(next?);
            }

            // What is not acknowledged stays with the peer.
            let Some(work) = self.engine.begin_work() else {
                return std::future::pending().await;
            };
            let mut count = 0;
            let outcome = waiting.iter().try_for_each(|(parcel, _)| {
                let mut intake = Intake::new(&mut client, &self.remote.peer)?;
                match (destination, &self.purpose) {
                    (Some((to, handle)), _) => intake.message(to, handle, parcel)?,
                    (None, Purpose::Replies(_)) => intake.reply(parcel)?,
                    (None, _) => intake.receipt(parcel),
                }
                count += 1;
                Ok::<_, String>(())
            });
            if let (0, Err(cause)) = (count, outcome) {
                drop(work);
                monitor.holding(&cause);
                sleep(RETRY).await;
                // An administrator's forced change leaves the handle unusable.
                if let Some((to, handle)) = &mut destination {
                    client.with(|broker, _| broker.close(*handle));
                    *handle = to.open(&mut client)?;
                }
                continue;
            }

            client.commit().await?;
            monitor.running();
            monitor.forwarded(count);
            let tags = waiting.drain(..count).map(|(_, tag)| tag).collect();
            within(PATIENCE, subscriber.acknowledge(tags)).await?;
            if self.singles > 0 {
                self.singles = self.singles.saturating_sub(count);
                if self.singles == 0 {
                    return Ok(());
                }
            }
        }
    }
}
