//! The TCP connections of a capture, within bounds on their number and their memory.

use std::collections::HashMap;
use std::net::SocketAddr;

use super::capture::Frame;
use super::packet::{Packet, UnknownLink};
use super::streams::{Finding, Streams};
use super::tcp::{Deliver, Order};
use super::tracker::Side;
use super::{Event, Origin, Sink};

/// Ended ones count, since they must still be known when their packets are repeated.
const CONNECTIONS_MAX: usize = 16_384;
const HELD_BYTES_MAX: usize = 256 << 20;

#[derive(Default)]
pub(super) struct Connections {
    /// By their ends, the lower first.
    open: HashMap<[SocketAddr; 2], Box<Connection>>,
    held: usize,
    numbered: u64,
    has_unknown_link: bool,
}

struct Connection {
    orders: [Order; 2],
    has_ended: [bool; 2],
    last_packet: u64,
    label: Label,
    streams: Streams,
}

struct Label {
    ends: [SocketAddr; 2],
    client: Side,
    number: Option<u64>,
}

impl Connections {
    pub fn accept(&mut self, frame: &Frame, sink: &mut dyn Sink) {
        match Packet::of(frame) {
            Ok(Some(packet)) => self.accept_packet(&packet, sink),
            Err(UnknownLink) if !self.has_unknown_link => {
                self.has_unknown_link = true;
                let link = frame.link;
                sink.damage(format!(
                    "{}: links of type {link:?} are not supported",
                    frame.place
                ));
            }
            _ => {}
        }
    }

    fn accept_packet(&mut self, packet: &Packet, sink: &mut dyn Sink) {
        let Packet { tcp, place, .. } = packet;
        let side = Side::from(packet.source > packet.destination);
        let mut ends = [packet.source, packet.destination];
        ends.sort();
        let sequence = tcp.sequence_number().wrapping_add(tcp.syn().into());
        let is_reused = |old: &Connection| !old.orders[side].starts_at(sequence);
        if tcp.syn() && !tcp.ack() && self.open.get(&ends).is_some_and(|old| is_reused(old)) {
            self.close(&ends, sink);
        }
        let connection = self.open.entry(ends).or_insert_with(|| {
            let client = match tcp.syn() {
                true => side ^ Side::from(tcp.ack()),
                false => Side::from(ends[1].port() > ends[0].port()),
            };
            Box::new(Connection::new(ends, client))
        });
        self.held -= connection.held();
        connection.last_packet = place.packet;
        let numbered = &mut self.numbered;
        if tcp.ack() {
            connection.step(1 - side, numbered, sink, |order, to| {
                order.confirm(tcp.acknowledgment_number(), to);
            });
        }
        // The sequence number of a reset can be anything.
        if !tcp.rst() {
            connection.step(side, numbered, sink, |order, to| {
                order.accept(sequence, tcp.payload(), packet.cut, *place, to);
            });
        }
        connection.has_ended[side] |= tcp.fin();
        if connection.has_ended == [true; 2] && connection.orders.iter().all(|it| it.held() == 0) {
            connection.flush(numbered, sink);
        }
        self.held += connection.held();
        self.keep_bounds(sink);
    }

    /// Each round frees half, so that the cost for a packet stays constant.
    fn keep_bounds(&mut self, sink: &mut dyn Sink) {
        let is_crowded = self.open.len() > CONNECTIONS_MAX;
        if !is_crowded && self.held <= HELD_BYTES_MAX {
            return;
        }
        for ends in self.oldest_first() {
            if self.open.len() <= CONNECTIONS_MAX / 2 && self.held <= HELD_BYTES_MAX / 2 {
                break;
            }
            if is_crowded || self.open.get(&ends).is_some_and(|it| it.held() > 0) {
                self.close(&ends, sink);
            }
        }
    }

    fn oldest_first(&self) -> Vec<[SocketAddr; 2]> {
        let mut all = Vec::from_iter(self.open.iter().map(|(ends, it)| (it.last_packet, *ends)));
        all.sort_unstable();
        all.into_iter().map(|(_, ends)| ends).collect()
    }

    fn close(&mut self, ends: &[SocketAddr; 2], sink: &mut dyn Sink) {
        if let Some(mut connection) = self.open.remove(ends) {
            self.held -= connection.held();
            connection.flush(&mut self.numbered, sink);
        }
    }

    pub fn finish(mut self, sink: &mut dyn Sink) {
        for ends in self.oldest_first() {
            self.close(&ends, sink);
        }
        if self.numbered == 0 {
            sink.warning("the capture holds no MQ or OpenWire traffic".to_owned());
        }
    }
}

impl Connection {
    fn new(ends: [SocketAddr; 2], client: Side) -> Self {
        Self {
            orders: Default::default(),
            has_ended: [false; 2],
            last_packet: 0,
            label: Label {
                ends,
                client,
                number: None,
            },
            streams: Streams::default(),
        }
    }

    fn held(&self) -> usize {
        self.streams.held() + self.orders.iter().map(Order::held).sum::<usize>()
    }

    fn step(
        &mut self,
        side: Side,
        numbered: &mut u64,
        sink: &mut dyn Sink,
        step: impl FnOnce(&mut Order, &mut Deliver),
    ) {
        step(&mut self.orders[side], &mut |piece, place| {
            let report = &mut |finding| self.label.report(side, finding, numbered, sink);
            self.streams.accept(side, piece, place, report);
        });
    }

    fn flush(&mut self, numbered: &mut u64, sink: &mut dyn Sink) {
        for side in 0..2 {
            self.step(side, numbered, sink, Order::flush);
            let report = &mut |finding| self.label.report(side, finding, numbered, sink);
            self.streams.end(side, report);
        }
    }
}

impl Label {
    fn report(&mut self, side: Side, finding: Finding, numbered: &mut u64, sink: &mut dyn Sink) {
        let (from, to) = (self.ends[side], self.ends[1 - side]);
        match finding {
            Finding::Warning(place, text) => {
                sink.warning(format!("{place}: {from} > {to}: {text}"))
            }
            Finding::Damage(place, text) => sink.damage(format!("{place}: {from} > {to}: {text}")),
            Finding::Client(client) => self.client = client,
            Finding::Flow(place, protocol, kind, fields) => {
                let is_first = self.number.is_none();
                *numbered += u64::from(is_first);
                let origin = Some(Origin {
                    place,
                    protocol,
                    connection: *self.number.get_or_insert(*numbered),
                    is_first,
                    client: self.ends[self.client],
                    server: self.ends[1 - self.client],
                    is_from_client: side == self.client,
                });
                sink.event(Event {
                    kind,
                    origin,
                    fields,
                });
            }
        }
    }
}
