//! Routes between local queues and other brokers.
//!
//! The rules of a route are written once, in `outbound` and `inbound`, and a message is mapped
//! once, in `mapping`. `amqp` and `mqtt` hold only what differs between the protocols.
//!
//! Every route has its own task and connection, so a full queue or a bad message holds up no other.

mod amqp;
mod answers;
mod askers;
pub mod channel;
mod dial;
mod inbound;
mod intake;
mod invitations;
mod link;
mod links;
mod mapping;
mod mqtt;
mod outbound;
pub mod preview;
mod probe;
mod publisher;
mod segments;
mod status;
#[cfg(test)]
mod tests;
mod visitor;

#[cfg_attr(not(fuzzing), cfg(test), cfg(in_repository))]
#[path = "../../fuzz/targets/peers.rs"]
pub(crate) mod fuzz;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::broker::{Feed, Route, RouteOrder, replies_queue};
use crate::config::{Cod, Endpoint, Order, OutboundRoute, Peer, PeerOf, Unroutable};
use publisher::Publisher;

pub use links::Links;
pub use mapping::{Parcel, header};
pub use probe::{Finding, Verdict, probe};
pub use status::{Direction, RouteStatus, State, Status};
pub use visitor::Visitor;

/// The last parts of the gateway's own addresses on a peer.
const RECEIPTS: &str = "receipts";
const REPLIES: &str = "replies";

/// What the broker must know of the outbound routes, by the name of their queues.
pub fn routes(peers: &[Peer]) -> BTreeMap<String, Route> {
    let of_peer = |peer: &Peer| match peer {
        Peer::Amqp(peer) => routes_of::<amqp::Sender, _>(peer),
        Peer::Mqtt(peer) => routes_of::<mqtt::Sender, _>(peer),
    };
    peers.iter().flat_map(of_peer).collect()
}

/// The configured routes, and one for the answers to what comes from the peer.
fn outbound_routes<P: Publisher, Source>(
    peer: &PeerOf<P::Target, Source>,
) -> Vec<OutboundRoute<P::Target>> {
    let answers = (!peer.inbound.is_empty()).then(|| OutboundRoute {
        // A requester that has gone must not hold up the others.
        unroutable: Unroutable::DeadLetter,
        ..OutboundRoute::new(replies_queue(&peer.name), P::reply_target())
    });
    peer.outbound.iter().cloned().chain(answers).collect()
}

/// Those of the gateway's own addresses that the peer's routes need.
fn inbox_names<P: Publisher, Source>(peer: &PeerOf<P::Target, Source>) -> Vec<&'static str> {
    let routes = || peer.outbound.iter();
    let receipts = routes()
        .any(|route| route.cod == Cod::Receipt)
        .then_some(RECEIPTS);
    let replies = routes()
        .any(|route| P::has_headers(&route.target))
        .then_some(REPLIES);
    receipts.into_iter().chain(replies).collect()
}

fn routes_of<P: Publisher, Source>(peer: &PeerOf<P::Target, Source>) -> Vec<(String, Route)> {
    let name: Arc<str> = peer.name.as_str().into();
    let routes = outbound_routes::<P, _>(peer).into_iter().map(|route| {
        let feed = match route.topic {
            Some(filter) => Some(Feed::Topic {
                filter,
                selector: route.filter.selector,
            }),
            None => (route.queue == replies_queue(&name)).then_some(Feed::Replies),
        };
        let known = Route {
            feed,
            peer: Arc::clone(&name),
            order: match route.order {
                Order::Key => RouteOrder::Key,
                Order::Strict | Order::Pipelined => RouteOrder::Arrival,
            },
            receipt_timeout: (route.cod == Cod::Receipt).then_some(route.receipt_timeout),
        };
        (route.queue, known)
    });
    routes.collect()
}

/// Where a peer is, and who this gateway is to it.
#[derive(Clone, Debug, PartialEq)]
struct Remote {
    endpoint: Endpoint,
    peer: Arc<str>,
    manager: String,
    store: u64,
}

impl Remote {
    /// For commands that do not open the store. Zeros stand for its identity.
    fn unopened(peer: &Peer, manager: &str) -> Self {
        Self {
            endpoint: peer.endpoint().clone(),
            peer: peer.name().into(),
            manager: manager.to_owned(),
            store: 0,
        }
    }

    /// A name on the peer that lasts as long as the store. No other gateway has it, nor another
    /// peer of this gateway that is the same broker.
    fn own_name(&self, separator: &str, last: &str) -> String {
        let store = format!("{:016x}", self.store);
        ["mqgate", &self.manager, &store, &self.peer, last].join(separator)
    }
}
