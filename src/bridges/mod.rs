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
mod mapping;
mod mqtt;
mod outbound;
pub mod preview;
mod probe;
mod segments;
mod status;
mod visitor;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::broker::{Feed, Route, RouteOrder, replies_queue};
use crate::config::{Cod, Endpoint, Order, OutboundRoute, Peer, PeerOf, Unroutable};
use crate::engine::Engine;
use inbound::{Inbound, Purpose, Subscriber};
use intake::Destination;
use invitations::{Inbox, Inboxes};
use link::keep_connected;
use outbound::{Outbound, Publisher};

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

/// Starts every route. The tasks never end, and may be cancelled at any point.
pub fn spawn(peers: &[Peer], engine: &Engine, tasks: &mut JoinSet<()>) -> Status {
    let mut bridges = Bridges {
        engine,
        tasks,
        status: Status::default(),
    };
    for peer in peers {
        match peer {
            Peer::Amqp(peer) => bridges.spawn::<amqp::Sender, amqp::Receiver>(peer),
            Peer::Mqtt(peer) => bridges.spawn::<mqtt::Sender, mqtt::Receiver>(peer),
        }
    }
    bridges.status
}

/// Where a peer is, and who this gateway is to it.
#[derive(Clone, Debug)]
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

struct Bridges<'a> {
    engine: &'a Engine,
    tasks: &'a mut JoinSet<()>,
    status: Status,
}

impl Bridges<'_> {
    fn spawn<P: Publisher, S: Subscriber>(&mut self, peer: &PeerOf<P::Target, S::Source>) {
        let remote = self.engine.with(|broker| Remote {
            endpoint: peer.endpoint.clone(),
            peer: peer.name.as_str().into(),
            manager: broker.manager().name.clone(),
            store: broker.store().0,
        });
        let (mut inboxes, mut listeners) = (Inboxes::default(), Vec::new());
        for last in inbox_names::<P, _>(peer) {
            let (name, source) = S::own_source(&remote, last);
            let (listening, is_listening) = watch::channel(false);
            let (inbox, purpose, direction) = match last {
                RECEIPTS => (
                    &mut inboxes.receipts,
                    Purpose::Receipts(listening),
                    Direction::Receipts,
                ),
                _ => (
                    &mut inboxes.replies,
                    Purpose::Replies(listening),
                    Direction::Replies,
                ),
            };
            *inbox = Some(Inbox { name, is_listening });
            listeners.push((
                Inbound::<S>::new(self.engine, &remote, source, purpose),
                direction,
            ));
        }

        for route in &outbound_routes::<P, _>(peer) {
            let inboxes = inboxes.for_route::<P>(route);
            let outbound = Outbound::<P>::new(self.engine, &remote, route, inboxes);
            let monitor = self
                .status
                .add(&peer.name, Direction::Outbound, Some(&route.queue));
            self.tasks.spawn(keep_connected(outbound, monitor));
        }
        for route in &peer.inbound {
            let purpose = Purpose::Messages(Destination::of(route, S::name(&route.source)));
            let inbound = Inbound::<S>::new(self.engine, &remote, route.source.clone(), purpose);
            let monitor = self
                .status
                .add(&peer.name, Direction::Inbound, Some(route.local.name()));
            self.tasks.spawn(keep_connected(inbound, monitor));
        }
        for (listener, direction) in listeners {
            let monitor = self.status.add(&peer.name, direction, None);
            self.tasks.spawn(keep_connected(listener, monitor));
        }
    }
}
