//! Routes between local queues and other brokers.
//!
//! The rules of a route are written once, in `outbound` and `inbound`, and a message is mapped
//! once, in `mapping`. `amqp` and `mqtt` hold only what differs between the protocols.
//!
//! Every route has its own task and connection, so a full queue or a bad message holds up no other.

mod amqp;
pub mod channel;
mod dial;
mod inbound;
mod link;
mod mapping;
mod mqtt;
mod outbound;
mod probe;
mod status;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::broker::{Route, RouteOrder};
use crate::config::{Cod, Endpoint, Order, Peer, PeerOf};
use crate::engine::Engine;
use inbound::{Inbound, Purpose, Subscriber};
use link::keep_connected;
use outbound::{Outbound, Publisher, ReceiptAddress};

pub use probe::{Finding, Verdict, probe};
pub use status::{Direction, RouteStatus, State, Status};

/// What the broker must know of the outbound routes, by the name of their queues.
pub fn routes(peers: &[Peer]) -> BTreeMap<String, Route> {
    let of_peer = |peer: &Peer| match peer {
        Peer::Amqp(peer) => routes_of(peer),
        Peer::Mqtt(peer) => routes_of(peer),
    };
    peers.iter().flat_map(of_peer).collect()
}

fn routes_of<Target, Source>(peer: &PeerOf<Target, Source>) -> Vec<(String, Route)> {
    let name: Arc<str> = peer.name.as_str().into();
    let routes = peer.outbound.iter().map(|route| {
        let known = Route {
            peer: Arc::clone(&name),
            order: match route.order {
                Order::Key => RouteOrder::Key,
                Order::Strict | Order::Pipelined => RouteOrder::Arrival,
            },
            receipt_timeout: (route.cod == Cod::Receipt).then_some(route.receipt_timeout),
        };
        (route.queue.clone(), known)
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
        let (name, source) = S::receipt_source(&remote);
        let (listening, is_listening) = watch::channel(false);
        let receipts = ReceiptAddress { name, is_listening };

        for route in &peer.outbound {
            let receipts = (route.cod == Cod::Receipt).then(|| receipts.clone());
            let outbound = Outbound::<P>::new(self.engine, &remote, route, receipts);
            let monitor = self
                .status
                .add(&peer.name, Direction::Outbound, Some(&route.queue));
            self.tasks.spawn(keep_connected(outbound, monitor));
        }
        for route in &peer.inbound {
            let purpose = Purpose::Messages {
                queue: route.queue.clone(),
                body: route.body,
            };
            let inbound = Inbound::<S>::new(self.engine, &remote, route.source.clone(), purpose);
            let monitor = self
                .status
                .add(&peer.name, Direction::Inbound, Some(&route.queue));
            self.tasks.spawn(keep_connected(inbound, monitor));
        }
        if peer.outbound.iter().any(|route| route.cod == Cod::Receipt) {
            let purpose = Purpose::Receipts { listening };
            let inbound = Inbound::<S>::new(self.engine, &remote, source, purpose);
            let monitor = self.status.add(&peer.name, Direction::Receipts, None);
            self.tasks.spawn(keep_connected(inbound, monitor));
        }
    }
}
