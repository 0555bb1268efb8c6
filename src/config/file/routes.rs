//! Routes: each is checked alone, then against those before it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::local_ends::{self, LocalEnd};
use super::loops::looping_queue;
use super::peers::{self, Peers};
use super::table::{Entry, Table};
use crate::broker::definitions::Definitions;
use crate::config::catalog::defined;
use crate::config::diagnostics::{Report, quoted};
use crate::config::model::RECEIPT_TIMEOUT_DEFAULT;
use crate::config::source::Place;
use crate::config::template;
use crate::config::{
    AmqpSource, AmqpTarget, Cod, InboundRoute, Local, MqttSource, MqttTarget, Order, OutboundRoute,
    Peer, Poison, Unroutable, topics, values,
};

const OUTBOUND_KEYS: [&str; 6] = [
    "order",
    "coa",
    "cod",
    "receipt_timeout",
    "unroutable",
    "poison",
];
const ORDERS: &[(&str, Order)] = &[
    ("key", Order::Key),
    ("strict", Order::Strict),
    ("pipelined", Order::Pipelined),
];
const CODS: &[(&str, Cod)] = &[("receipt", Cod::Receipt), ("handoff", Cod::Handoff)];
const UNROUTABLES: &[(&str, Unroutable)] = &[
    ("hold", Unroutable::Hold),
    ("dead-letter", Unroutable::DeadLetter),
    ("drop", Unroutable::Drop),
];
const POISONS: &[(&str, Poison)] = &[("dead-letter", Poison::DeadLetter), ("hold", Poison::Hold)];

pub(super) fn read(
    root: &mut Table<'_>,
    mut peers: Peers,
    definitions: &Definitions,
    report: &mut Report,
) -> Vec<Peer> {
    let mut reader = RouteReader {
        definitions,
        report,
        drained: BTreeMap::new(),
    };
    for entry in root.entry("routes").into_iter().flat_map(Entry::elements) {
        if let Some(route) = entry.table(reader.report) {
            reader.route(route, &mut peers);
        }
    }
    let peers: Vec<_> = peers.into_values().flatten().collect();
    if let Some((name, place)) = looping_queue(&peers).and_then(|queue| reader.drained.get(queue)) {
        let mistake = format!("the routes form a loop: what leaves {name} returns to it");
        reader.report.error(place, mistake);
    }
    peers
}

struct RouteReader<'a> {
    definitions: &'a Definitions,
    report: &'a mut Report,
    /// The queues that have an outbound route, and what and where it names.
    drained: BTreeMap<String, (String, Place)>,
}

impl RouteReader<'_> {
    fn route(&mut self, mut route: Table<'_>, peers: &mut Peers) {
        let [from, to] =
            ["from", "to"].map(|key| route.require_entry(key, self.report)?.table(self.report));
        match (from, to) {
            (Some(from), Some(to)) if from.has("peer") != to.has("peer") => {
                if to.has("peer") {
                    self.outbound(&mut route, from, to, peers);
                } else {
                    self.inbound(&mut route, from, to, peers);
                }
            }
            (Some(_), Some(_)) => self.report.error(
                &route.place,
                "a route joins a local queue and a peer: exactly one of from and to has the key peer",
            ),
            _ => {}
        }
        // These are valid keys even where an earlier mistake kept them from being read.
        for key in OUTBOUND_KEYS
            .into_iter()
            .chain(["declare", "envelope"])
            .chain(local_ends::KEYS)
        {
            route.entry(key);
        }
        route.finish(self.report);
    }

    fn outbound(
        &mut self,
        route: &mut Table<'_>,
        from: Table<'_>,
        mut to: Table<'_>,
        peers: &mut Peers,
    ) {
        let from_place = from.place.clone();
        let end = local_ends::read(route, from, true, self.definitions, self.report);
        if let Some(Local::Queue(queue)) = &end.local {
            let mistake = format!("queue {queue} already has an outbound route");
            self.claim(queue, queue, &from_place, &mistake);
        }
        let dead_letter_queue = &self.definitions.manager.dead_letter_queue;
        let unroutable = route.read("unroutable", self.report, |text| {
            match values::choice(text, UNROUTABLES)? {
                Unroutable::DeadLetter if dead_letter_queue.is_none() => {
                    Err("there is no dead-letter queue: DEADQ is blank".to_owned())
                }
                choice => Ok(choice),
            }
        });
        let timeout = route.read("receipt_timeout", self.report, values::duration);
        let settings = OutboundSettings {
            end,
            from_place,
            order: self.choice(route, "order", ORDERS),
            cod: self.choice(route, "cod", CODS),
            receipt_timeout: timeout.map_or(RECEIPT_TIMEOUT_DEFAULT, |timeout| timeout.value),
            unroutable: unroutable.map(|choice| choice.value).unwrap_or_default(),
            poison: self.choice(route, "poison", POISONS),
        };
        let peer = self.peer(&mut to, peers);
        let is_bare = peers::is_bare_to(peer.as_deref(), route, self.report);
        match peer {
            Some(Peer::Amqp(peer)) => {
                let target = self.amqp_target(route, &mut to);
                let names = target.as_ref().map(|it| [&*it.exchange, &*it.routing_key]);
                let queue = names.and_then(|names| self.queue_of(&settings, &peer.name, &names));
                peer.outbound.extend(settings.route(queue, target));
            }
            Some(Peer::Mqtt(peer)) => {
                let topic = self.mqtt_topic(route, &mut to, |text| {
                    template::varies(text).and_then(|_| topics::topic(text))
                });
                let queue = topic
                    .as_ref()
                    .and_then(|topic| self.queue_of(&settings, &peer.name, &[topic]));
                let target = topic.map(|topic| MqttTarget { topic, is_bare });
                peer.outbound.extend(settings.route(queue, target));
            }
            None => return,
        }
        to.finish(self.report);
    }

    /// The queue that an outbound route reads.
    fn queue_of(
        &mut self,
        settings: &OutboundSettings,
        peer: &str,
        target: &[&str],
    ) -> Option<String> {
        match settings.end.local.as_ref()? {
            Local::Queue(queue) => Some(queue.clone()),
            Local::Topic(topic) => {
                let queue = local_ends::topic_queue(topic, peer, target);
                let mistake = "an earlier route has the same from and to";
                self.claim(&queue, topic, &settings.from_place, mistake);
                Some(queue)
            }
        }
    }

    /// `name` is what the route calls its start.
    fn claim(&mut self, queue: &str, name: &str, place: &Place, if_taken: &str) {
        let claim = (name.to_owned(), place.clone());
        if self.definitions.manager.dead_letter_queue.as_deref() == Some(queue) {
            let message = "the dead-letter queue cannot have an outbound route: \
                what the peer refuses would return to it";
            self.report.error(place, message);
        } else if self.drained.insert(queue.to_owned(), claim).is_some() {
            self.report.error(place, if_taken);
        }
    }

    fn inbound(
        &mut self,
        route: &mut Table<'_>,
        mut from: Table<'_>,
        to: Table<'_>,
        peers: &mut Peers,
    ) {
        for key in OUTBOUND_KEYS {
            route.refuse(
                key,
                self.report,
                format!("{key} applies only to a route to a peer"),
            );
        }
        let end = local_ends::read(route, to, false, self.definitions, self.report);
        let peer = self.peer(&mut from, peers);
        let is_bare = peers::is_bare_from(peer.as_deref(), route, self.report);
        match peer {
            Some(Peer::Amqp(peer)) => {
                let source = self.amqp_source(route, &mut from, &peer.inbound);
                peer.inbound.extend(end.route_from(source));
            }
            Some(Peer::Mqtt(peer)) => {
                let filter = self.mqtt_topic(route, &mut from, |text| {
                    disjoint_filter(text, &peer.inbound)
                });
                let source = filter.map(|filter| MqttSource { filter, is_bare });
                peer.inbound.extend(end.route_from(source));
            }
            None => return,
        }
        from.finish(self.report);
    }

    fn choice<T: Copy + Default>(
        &mut self,
        route: &mut Table<'_>,
        key: &'static str,
        choices: &[(&str, T)],
    ) -> T {
        let choice = route.read(key, self.report, |text| values::choice(text, choices));
        choice.map(|choice| choice.value).unwrap_or_default()
    }

    fn peer<'p>(&mut self, end: &mut Table<'_>, peers: &'p mut Peers) -> Option<&'p mut Peer> {
        let name = end.require("peer", self.report, |name| {
            defined("peer", name, peers).map(|_| name.to_owned())
        })?;
        peers.get_mut(&name.value)?.as_mut()
    }

    /// Reports keys that belong to another kind of peer or direction; true if there were any.
    fn misplaced(&mut self, end: &mut Table<'_>, keys: &[&'static str], advice: &str) -> bool {
        for key in keys {
            end.refuse(
                key,
                self.report,
                format!("{key} does not apply here: {advice}"),
            );
        }
        keys.iter().any(|key| end.has(key))
    }

    fn amqp_target(&mut self, route: &mut Table<'_>, to: &mut Table<'_>) -> Option<AmqpTarget> {
        let declare = route.switch("declare", self.report);
        let [exchange, routing_key] = ["exchange", "routing_key"].map(|key| match to.entry(key) {
            Some(entry) => Some(entry.read(self.report, short_string)?.value),
            None => Some(String::new()),
        });
        let advice = "a route to an AMQP peer names a routing_key, an exchange or both";
        if self.misplaced(to, &["queue", "topic"], advice) {
            return None;
        }
        let (exchange, routing_key) = (exchange?, routing_key?);
        if exchange.is_empty() && routing_key.is_empty() {
            self.report.error(&to.place, advice);
            return None;
        }
        let mistake = match template::varies(&routing_key) {
            Ok(true) if declare && exchange.is_empty() => {
                Some("declare needs a routing_key that names one queue".to_owned())
            }
            outcome => outcome.err(),
        };
        if let Some(mistake) = mistake {
            self.report.error(&to.place, mistake);
            return None;
        }
        Some(AmqpTarget {
            exchange,
            routing_key,
            declare,
        })
    }

    fn amqp_source(
        &mut self,
        route: &mut Table<'_>,
        from: &mut Table<'_>,
        earlier: &[InboundRoute<AmqpSource>],
    ) -> Option<AmqpSource> {
        let declare = route.switch("declare", self.report);
        let advice = "a route from an AMQP peer names a queue";
        if self.misplaced(from, &["topic", "exchange", "routing_key"], advice) {
            from.entry("queue");
            return None;
        }
        let queue = from.require("queue", self.report, |name| {
            if name.is_empty() {
                Err(advice.to_owned())
            } else if earlier.iter().any(|route| route.source.queue == name) {
                Err(format!(
                    "an earlier route reads {}: each would get only some messages",
                    quoted(name)
                ))
            } else {
                short_string(name)
            }
        });
        Some(AmqpSource {
            queue: queue?.value,
            declare,
        })
    }

    fn mqtt_topic(
        &mut self,
        route: &mut Table<'_>,
        end: &mut Table<'_>,
        parse: impl FnOnce(&str) -> Result<String, String>,
    ) -> Option<String> {
        if route.switch("declare", self.report) {
            route.refuse(
                "declare",
                self.report,
                "an MQTT peer has nothing to declare",
            );
        }
        let advice = "a route with an MQTT peer names a topic";
        if self.misplaced(end, &["queue", "exchange", "routing_key"], advice) && !end.has("topic") {
            return None;
        }
        Some(end.require("topic", self.report, parse)?.value)
    }
}

/// What an outbound route says, whatever its peer's protocol.
struct OutboundSettings {
    end: LocalEnd,
    from_place: Place,
    order: Order,
    cod: Cod,
    receipt_timeout: Duration,
    unroutable: Unroutable,
    poison: Poison,
}

impl OutboundSettings {
    fn route<Target>(
        self,
        queue: Option<String>,
        target: Option<Target>,
    ) -> Option<OutboundRoute<Target>> {
        Some(OutboundRoute {
            queue: queue?,
            topic: match self.end.local? {
                Local::Topic(topic) => Some(topic),
                Local::Queue(_) => None,
            },
            filter: self.end.filter,
            target: target?,
            order: self.order,
            cod: self.cod,
            receipt_timeout: self.receipt_timeout,
            unroutable: self.unroutable,
            poison: self.poison,
            body: self.end.body,
        })
    }
}

fn short_string(text: &str) -> Result<String, String> {
    if text.len() > usize::from(u8::MAX) || text.contains('\0') {
        return Err("an AMQP name has at most 255 bytes and no NUL".to_owned());
    }
    Ok(text.to_owned())
}

fn disjoint_filter(text: &str, earlier: &[InboundRoute<MqttSource>]) -> Result<String, String> {
    let filter = topics::filter(text)?;
    let mut earlier = earlier.iter().map(|route| &route.source.filter);
    match earlier.find(|other| topics::overlap(other, &filter)) {
        Some(other) => Err(format!(
            "this filter overlaps {} of an earlier route, so a message could arrive twice",
            quoted(other)
        )),
        None => Ok(filter),
    }
}
