//! A route from a peer to a local queue, or the stream of a peer's receipts.
//!
//! What has arrived is stored in one transaction, and acknowledged in order only after its commit.
//! A queue that has no room slows the peer: its messages stay unacknowledged, never rejected.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::warn;

use super::Remote;
use super::link::{Fault, Link, PATIENCE, within};
use super::mapping::{Parcel, Unfit};
use super::status::Monitor;
use crate::broker::{Access, HandleId, Receipt, Scope};
use crate::config::Body;
use crate::engine::{self, Client, Engine};
use crate::message::Message;

/// Unacknowledged messages that the peer may send.
pub const WINDOW: u16 = 64;
/// How often a queue that has no room is tried again.
const RETRY: Duration = Duration::from_millis(50);

/// A connection that receives from one source.
pub trait Subscriber: Sized + Send + 'static {
    type Source: Clone + Send + Sync;
    type Tag: Send;

    /// The address that consumers are told, and the source that reads it.
    fn receipt_source(remote: &Remote) -> (String, Self::Source);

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

pub enum Purpose {
    Messages { queue: String, body: Body },
    Receipts { listening: watch::Sender<bool> },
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
        if let Purpose::Receipts { listening } = &self.purpose {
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
        let destination = match &self.purpose {
            Purpose::Messages { queue, body } => Some((client.open(queue, Access::OUTPUT)?, *body)),
            Purpose::Receipts { .. } => None,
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

            let mut count = 0;
            let outcome = waiting.iter().try_for_each(|(parcel, _)| {
                match destination {
                    Some((handle, body)) => self.store(&mut client, handle, body, parcel)?,
                    None => self.take_receipt(&mut client, parcel),
                }
                count += 1;
                Ok::<_, String>(())
            });
            if let (0, Err(cause)) = (count, outcome) {
                monitor.holding(&cause);
                sleep(RETRY).await;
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

    /// Fails, having done nothing, if the message has to wait.
    fn store(
        &self,
        client: &mut Client,
        handle: HandleId,
        body: Body,
        parcel: &Parcel,
    ) -> Result<(), String> {
        let now = engine::now();
        let put = |message: Message| match client.put(handle, message, Scope::Transaction) {
            Err(refusal) if !refusal.is_temporary() => Err(Unfit::new(refusal.reason(), refusal)),
            outcome => Ok(outcome),
        };
        match parcel.unpack(body, now).and_then(put) {
            Ok(outcome) => _ = outcome.map_err(|refusal| refusal.to_string())?,
            Err(Unfit { reason, cause }) => {
                client
                    .put_dead_letter(handle, &parcel.unpack_raw(now), reason, Scope::Transaction)
                    .map_err(|refusal| {
                        format!("{cause}; a message cannot be dead-lettered: {refusal}")
                    })?;
                warn!(
                    peer = &*self.remote.peer,
                    ?cause,
                    "a message cannot be taken in"
                );
            }
        }
        // A reply proves delivery too. Any delivery id in it may be its own.
        if let Some(message_id) = parcel.answers() {
            client.receipt(Receipt {
                peer: Arc::clone(&self.remote.peer),
                message_id,
                delivery_id: None,
            });
        }
        Ok(())
    }

    fn take_receipt(&self, client: &mut Client, parcel: &Parcel) {
        let peer = Arc::clone(&self.remote.peer);
        match parcel.answers() {
            Some(message_id) => client.receipt(Receipt {
                peer,
                message_id,
                delivery_id: parcel.delivery_id(),
            }),
            None => warn!(
                peer = &*peer,
                correlation_id = ?parcel.correlation_id,
                "a receipt is ignored: its correlation id is not a message id"
            ),
        }
    }
}
