//! Reads captured traffic and single messages, and says what is in them. It streams, and holds
//! only what is unfinished.

mod capture;
mod connections;
mod flows;
mod hex_dump;
mod message;
mod packet;
mod pcf;
mod single;
mod streams;
mod tcp;
#[cfg(test)]
pub mod tests;
pub mod tracker;

use std::fmt;
use std::io::{self, Cursor, Read};
use std::net::SocketAddr;
use std::time::Duration;

use mqgate_codecs::describe::Record;

use self::capture::Container;
pub use self::message::describe_header;

/// MQ's longest message, with room for what surrounds it.
pub const FRAME_LENGTH_MAX: usize = 101 << 20;

/// A call, a reply, or a message on its own.
pub struct Event {
    pub kind: String,
    pub origin: Option<Origin>,
    pub fields: Record,
}

/// Where in a capture an event was completed.
pub struct Origin {
    pub place: Place,
    pub protocol: &'static str,
    /// From 1, in the order of their first events.
    pub connection: u64,
    pub is_first: bool,
    pub client: SocketAddr,
    pub server: SocketAddr,
    pub is_from_client: bool,
}

/// A byte of the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// From 1. Zero outside any packet.
    pub packet: u64,
    pub offset: u64,
    /// Since 1970.
    pub time: Duration,
}

impl Place {
    fn at(offset: u64) -> Self {
        Self {
            offset,
            ..Self::default()
        }
    }

    fn ahead(mut self, bytes: usize) -> Self {
        self.offset += bytes as u64;
        self
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.packet {
            0 => write!(out, "offset {}", self.offset),
            packet => write!(out, "packet {packet}, offset {}", self.offset),
        }
    }
}

pub trait Sink {
    fn event(&mut self, event: Event);
    /// Something is missing, or cannot be shown.
    fn warning(&mut self, text: String);
    /// Something is wrong with the input.
    fn damage(&mut self, text: String);
    /// Asked after each packet.
    fn wants_more(&mut self, reached: Place) -> bool;
}

pub fn decode(mut input: impl Read, sink: &mut dyn Sink) -> io::Result<()> {
    let mut start = Vec::new();
    input.by_ref().take(4).read_to_end(&mut start)?;
    let container = Container::of(&start);
    let input = Cursor::new(start).chain(input);
    let Some(container) = container else {
        return single::decode(input, sink);
    };
    let mut connections = connections::Connections::default();
    let read = capture::read(container, input, |frame| {
        connections.accept(frame, sink);
        sink.wants_more(frame.place)
    });
    connections.finish(sink);
    if let Err((place, cause)) = read {
        sink.damage(format!("{place}: {cause}"));
    }
    Ok(())
}
