//! Finds routes that bring every message back to where it left.
//!
//! A loop that depends on the message, or on a peer's own bindings, cannot be seen from here. The
//! hop count stops those.

use std::collections::{BTreeMap, BTreeSet};

use crate::broker::{TopicFilter, Wildcards};
use crate::config::{Local, OutboundRoute, Peer, PeerOf, topics};

/// Where an outbound route starts, and a local end that its messages come back to.
struct Hop<'a> {
    queue: &'a str,
    topic: Option<&'a str>,
    back: &'a Local,
}

/// The queue of an outbound route that is part of a loop.
pub(super) fn looping_queue(peers: &[Peer]) -> Option<&str> {
    let mut hops = Vec::new();
    for peer in peers {
        match peer {
            Peer::Amqp(peer) => hops.extend(hops_through(peer, |target, source| {
                target.exchange.is_empty() && target.routing_key == source.queue
            })),
            // A property is like a level that only a wildcard matches.
            Peer::Mqtt(peer) => hops.extend(hops_through(peer, |target, source| {
                topics::overlap(&target.topic, &source.filter)
            })),
        }
    }
    let mut next = BTreeMap::<_, Vec<_>>::new();
    for hop in &hops {
        let onward = hops.iter().filter(|onward| onward.starts_at(hop.back));
        next.entry(hop.queue)
            .or_default()
            .extend(onward.map(|onward| onward.queue));
    }
    next.keys().copied().find(|start| {
        let (mut seen, mut ahead) = (BTreeSet::new(), vec![*start]);
        while let Some(queue) = ahead.pop() {
            let onward = next.get(queue).into_iter().flatten().copied();
            ahead.extend(onward.filter(|queue| seen.insert(*queue)));
        }
        seen.contains(start)
    })
}

impl Hop<'_> {
    fn starts_at(&self, end: &Local) -> bool {
        match (end, self.topic) {
            (Local::Queue(queue), _) => queue == self.queue,
            (Local::Topic(topic), Some(filter)) => {
                let (text, wildcards) = (filter.to_owned(), Wildcards::Levels);
                TopicFilter { text, wildcards }.covers(topic)
            }
            (Local::Topic(_), None) => false,
        }
    }
}

fn hops_through<Target, Source>(
    peer: &PeerOf<Target, Source>,
    reaches: impl Fn(&Target, &Source) -> bool,
) -> impl Iterator<Item = Hop<'_>> {
    let takes_all = |out: &&OutboundRoute<Target>| out.filter.selector.is_none();
    peer.outbound
        .iter()
        .filter(takes_all)
        .filter_map(move |out| {
            let mut inbound = peer.inbound.iter();
            let back = inbound.find(|back| reaches(&out.target, &back.source))?;
            back.filter.selector.is_none().then_some(Hop {
                queue: &out.queue,
                topic: out.topic.as_deref(),
                back: &back.local,
            })
        })
}
