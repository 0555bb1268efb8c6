//! Peers, and the loops that routes through them can form.

use std::collections::BTreeMap;

use super::table::{Entry, Table};
use crate::config::diagnostics::Report;
use crate::config::{Endpoint, Peer, PeerOf, Protocol, topics, values};

/// A peer whose own settings are wrong is `None`, so that its routes do not call it undefined.
pub(super) type Peers = BTreeMap<String, Option<Peer>>;

pub(super) fn read(root: &mut Table<'_>, report: &mut Report) -> Peers {
    let tables = root.entry("peers").and_then(|entry| entry.table(report));
    let entries = tables.iter().flat_map(Table::entries);
    entries
        .map(|entry| (entry.key.to_owned(), peer(&entry, report)))
        .collect()
}

fn peer(entry: &Entry<'_>, report: &mut Report) -> Option<Peer> {
    fn unrouted<T, S>(name: String, endpoint: Endpoint) -> PeerOf<T, S> {
        PeerOf {
            name,
            endpoint,
            outbound: Vec::new(),
            inbound: Vec::new(),
        }
    }
    let name = report.accept(&entry.key_place, values::peer_name(entry.key));
    let mut table = entry.table(report)?;
    let endpoint = table.require("url", report, str::parse::<Endpoint>);
    table.finish(report);
    let (name, endpoint) = (name?.value, endpoint?.value);
    Some(match endpoint.protocol {
        Protocol::Amqp => Peer::Amqp(unrouted(name, endpoint)),
        Protocol::Mqtt => Peer::Mqtt(unrouted(name, endpoint)),
    })
}

/// A queue whose messages plainly come back to it. The bindings of a named exchange are the
/// peer's own, so a loop through one cannot be seen from here.
pub(super) fn looping_queue(peers: &Peers) -> Option<&str> {
    let mut hops: Vec<(&str, &str)> = Vec::new();
    for peer in peers.values().flatten() {
        match peer {
            Peer::Amqp(peer) => hops.extend(hops_through(peer, |target, source| {
                target.exchange.is_empty() && target.routing_key == source.queue
            })),
            Peer::Mqtt(peer) => hops.extend(hops_through(peer, |target, source| {
                topics::overlap(&target.topic, &source.filter)
            })),
        }
    }
    // A queue has one outbound route and a peer's sources are disjoint, so each has one next queue.
    let next: BTreeMap<_, _> = hops.into_iter().collect();
    next.keys().copied().find(|start| {
        std::iter::successors(next.get(start), |queue| next.get(*queue))
            .take(next.len())
            .any(|queue| queue == start)
    })
}

fn hops_through<Target, Source>(
    peer: &PeerOf<Target, Source>,
    reaches: impl Fn(&Target, &Source) -> bool,
) -> impl Iterator<Item = (&str, &str)> {
    peer.outbound.iter().filter_map(move |out| {
        let back = peer
            .inbound
            .iter()
            .find(|back| reaches(&out.target, &back.source))?;
        Some((out.queue.as_str(), back.queue.as_str()))
    })
}
