//! The OpenWire listener from the first byte on.

#[path = "openwire_seeds.rs"]
pub mod seeds;

use std::sync::Arc;

use bytes::BytesMut;
use futures_util::FutureExt;
use mqgate_codecs::openwire::observe::Observer;
use tokio::time::Instant;

use super::socket::converse;
use super::{Server, Settings};
use crate::current::Current;
use crate::engine::Engine;
use crate::fuzz::connections::{self, ADDRESS, CONFIG, Client, Listener};
use crate::fuzz::{Target, find, reach};
use crate::security::{Gate, Remote};

const BODIES: [&str; 4] = ["text body", "compressed body", "primitive map", "stream"];

const ACK_OF_SENDERS_ID: &str = "ack of a sender's id";
const ACK_OF_OWN_ID: &str = "ack of the gateway's id";

pub const TARGET: Target = Target {
    name: "openwire_connection",
    seeds: seeds::conversations,
    body: |input| connections::play::<OpenWireClient>(input, listen),
    landmarks: &[
        "login",
        "send",
        ACK_OF_SENDERS_ID,
        ACK_OF_OWN_ID,
        "commit",
        "rollback",
        "prepare",
    ],
};

/// A message's id is a name, three numbers and the number of the dispatch. This is the gateway's name.
pub const ID_START: &[u8] = b"ID:mqgate";
const ID_LENGTH: usize = 32;

fn listen(engine: &Engine, gate: Gate) -> Listener {
    let server = Arc::new(Server {
        engine: engine.clone(),
        settings: Current::new(Settings {
            creates_queues: true,
            jndi: CONFIG.jndi.clone(),
        }),
        gate,
        directory: Default::default(),
    });
    let accept = move |pipe| {
        let (server, remote) = (Arc::clone(&server), Remote::new(ADDRESS, None));
        let serving = converse(tokio::io::split(pipe), server, remote, None, Instant::now());
        serving.map(drop).boxed_local()
    };
    Listener {
        accept: Box::new(accept),
        background: None,
    }
}

#[derive(Default)]
struct OpenWireClient {
    observer: Observer,
    has_greeted: bool,
    /// With the landmark of acknowledging each.
    dispatched: Vec<([u8; ID_LENGTH], &'static str)>,
    /// The landmark of each request, by its id.
    asked: Vec<Option<&'static str>>,
}

pub fn frame(content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32).to_be_bytes(), content].concat()
}

/// The name in the first producer id, and all that follows it.
fn producer(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    const START: &[u8] = &[1, 123, 1];
    let (length, rest) = bytes[find(bytes, START)? + START.len()..].split_first_chunk()?;
    rest.split_at_checked(u16::from_be_bytes(*length).into())
}

/// An acknowledgement has one only if it names a real dispatch.
fn landmark(content: &[u8], of_ack: Option<&'static str>) -> Option<&'static str> {
    use mqgate_codecs::openwire::{Command, Request, TransactionStep::*};
    let request = Request::parse(content, true, &mut Default::default());
    Some(match request.ok()?.command {
        Command::Connection(_) => "login",
        Command::Send(..) => "send",
        Command::Ack(_) => of_ack?,
        Command::Transaction(CommitOnePhase | CommitTwoPhase, _) => "commit",
        Command::Transaction(Rollback, _) => "rollback",
        Command::Transaction(Prepare, _) => "prepare",
        _ => return None,
    })
}

impl Client for OpenWireClient {
    fn login(way: u8) -> Vec<Vec<u8>> {
        seeds::login(way)
    }

    /// No search would guess a message's id, so an id's last byte names an earlier dispatch.
    fn frame(&mut self, content: &[u8]) -> Vec<u8> {
        let (mut content, mut start, mut of_ack) = (content.to_vec(), 0, None);
        if !std::mem::replace(&mut self.has_greeted, true) {
            self.observer.read(0, &content);
            return frame(&content);
        }
        while let Some(found) = find(&content[start..], ID_START) {
            start += found + ID_START.len();
            if let Some(id) = content[start..].first_chunk_mut::<ID_LENGTH>()
                && let Some((real, landmark)) = self.dispatched.get(usize::from(id[ID_LENGTH - 1]))
            {
                (*id, of_ack) = (*real, Some(*landmark));
            }
        }
        if let Some(id) = content.get_mut(1..5) {
            id.copy_from_slice(&(self.asked.len() as u32).to_be_bytes());
        }
        self.asked.push(landmark(&content, of_ack));
        frame(&content)
    }

    fn hear(&mut self, output: &mut BytesMut) {
        while let Some(length) = output
            .first_chunk()
            .map(|it| u32::from_be_bytes(*it) as usize)
            && output.len() >= 4 + length
        {
            let frame = output.split_to(4 + length).split_off(4);
            let is_followed = self.observer.obstacle().is_none();
            let command = self.observer.read(1, &frame);
            // A body is passed on as it came, sound or not.
            if let (true, Err(error)) = (is_followed, command.outcome)
                && !BODIES.contains(&error.structure)
            {
                panic!("{}: {error}", command.name);
            }
            match (command.name, frame.last_chunk::<8>()) {
                ("Response", Some(end)) => self.note_success(end[7]),
                ("IntegerResponse", Some(end)) => self.note_success(end[3]),
                ("MessageDispatch", _) => {
                    // The message names its producer before its id does.
                    if let Some((name, rest)) =
                        producer(&frame).and_then(|(_, rest)| producer(rest))
                        && let Some(id) = rest.first_chunk()
                    {
                        let landmark = if name == ID_START {
                            ACK_OF_OWN_ID
                        } else {
                            ACK_OF_SENDERS_ID
                        };
                        self.dispatched.push((*id, landmark));
                    }
                }
                _ => {}
            }
        }
    }
}

impl OpenWireClient {
    fn note_success(&self, request: u8) {
        if let Some(Some(landmark)) = self.asked.get(usize::from(request)) {
            reach(landmark);
        }
    }
}
