//! What a route to a peer needs of each protocol.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::Remote;
use super::link::{Fault, PATIENCE};
use super::mapping::{Parcel, Unfit};
use super::status::Monitor;
use crate::config::OutboundRoute;

/// The watchdog allows for a line as slow as this.
const BYTES_PER_SECOND_MIN: usize = 8 * 1024;
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// A connection that sends to one target.
pub trait Publisher: Sized + Send + 'static {
    type Target: Clone + PartialEq + Send + Sync + 'static;
    type Packet: Send;
    /// What encoding must know of the connection, which may be busy sending meanwhile.
    type Terms: Copy + Send + Sync;

    fn connect(
        remote: &Remote,
        route: &OutboundRoute<Self::Target>,
    ) -> impl Future<Output = Result<Self, Fault>> + Send;

    /// The routing key or topic, which may name properties.
    fn address(target: &Self::Target) -> &str;

    /// For answers, each of which names its own queue or topic.
    fn reply_target() -> Self::Target;

    /// False if only the body is sent.
    fn has_headers(_target: &Self::Target) -> bool {
        true
    }

    fn terms(&self) -> Self::Terms;

    /// Refuses whatever would break the connection.
    fn encode(terms: Self::Terms, address: String, parcel: Parcel) -> Result<Self::Packet, Unfit>;

    /// Sends in order, and fills in each packet's answer once it is certain.
    fn publish(
        &mut self,
        packets: Vec<Self::Packet>,
        answers: &mut [Option<Answer>],
    ) -> impl Future<Output = Result<(), Fault>> + Send;

    /// Completes when an idle connection fails.
    fn failure(&mut self) -> impl Future<Output = Fault> + Send;

    /// Tells whether the peer has said that it reads nothing for now.
    fn blocked_probe(&self) -> Box<dyn Fn() -> bool + Send> {
        Box::new(|| false)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Accepted,
    /// The peer has no queue or subscriber for it.
    Unroutable,
    /// The peer does not take it now.
    Refused(String),
}

/// Gives up on a silent peer, but not on one that has asked for a pause: each new connection would
/// only hand it another copy.
pub async fn publish_watched<P: Publisher>(
    publisher: &mut P,
    packets: Vec<P::Packet>,
    bytes: usize,
    monitor: &Monitor,
) -> (Vec<Option<Answer>>, Result<(), Fault>) {
    let patience = PATIENCE + Duration::from_secs((bytes / BYTES_PER_SECOND_MIN) as u64);
    let (mut answers, is_blocked) = (vec![None; packets.len()], publisher.blocked_probe());
    let outcome = {
        let mut publishing = pin!(publisher.publish(packets, &mut answers));
        let mut since = Instant::now();
        loop {
            match timeout(WATCH_INTERVAL, &mut publishing).await {
                Ok(outcome) => break outcome,
                Err(_) if is_blocked() => {
                    monitor.holding("the peer is short of memory or disk, and blocks publishers");
                    since = Instant::now();
                }
                Err(_) if since.elapsed() > patience => break Err(Fault::stalled()),
                Err(_) => {}
            }
        }
    };
    (answers, outcome)
}
