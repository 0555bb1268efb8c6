//! Reads what any client and broker say to each other, for a decoder. Unlike a server, it cannot
//! choose the encoding, so it also knows the tight one, the cache and stack traces.

mod layouts;
mod walk;

use std::collections::HashMap;

use self::walk::Walk;
use super::command::{CACHE, MAGIC};
use super::fields::{Reader, Result};
use super::{LENGTH_SIZE, VERSION_MIN, code, primitive};
use crate::describe::Record;
use crate::jms::Value;

/// The encodings that are tried where the start of a connection was missed: that of an ActiveMQ
/// broker's defaults, mqgate's two, and the rest of ActiveMQ's.
const GUESSES: [Terms; 5] = [
    Terms::new(true, true),
    Terms::new(false, false),
    Terms {
        has_stack_traces: false,
        ..Terms::new(false, true)
    },
    Terms::new(false, true),
    Terms::new(true, false),
];
const CACHE_BYTES_MAX: usize = 4 << 20;
const SLOT_BYTES: usize = 64;

#[derive(Clone, Copy)]
struct Terms {
    version: i32,
    is_tight: bool,
    has_cache: bool,
    has_stack_traces: bool,
    omits_lengths: bool,
}

/// What one side has told the other to remember: ids and destinations, as they are shown.
#[derive(Default)]
struct Cache {
    slots: HashMap<i16, String>,
    bytes: usize,
}

/// Follows one connection. Its sides are 0 and 1.
#[derive(Default)]
pub struct Observer {
    offers: [Option<Terms>; 2],
    caches: [Cache; 2],
}

pub struct Command {
    pub name: &'static str,
    /// Those before any fault.
    pub fields: Record,
    pub outcome: Result<()>,
}

/// Whether the bytes begin with a `WireFormatInfo`, length and all.
pub fn is_greeting(bytes: &[u8]) -> bool {
    match bytes {
        [0, 0, _, _, code::WIRE_FORMAT, rest @ ..] => rest.starts_with(MAGIC),
        _ => false,
    }
}

/// Whether the bytes begin with a whole command in one of the usual encodings.
pub fn begins_with_command(bytes: &[u8]) -> bool {
    let frame = Reader::new("frame", bytes).long_run("length");
    frame.is_ok_and(|frame| frame.len() > LENGTH_SIZE && frame[0] < 100 && guess(frame).is_some())
}

fn guess(frame: &[u8]) -> Option<Terms> {
    let fits = |terms: &Terms| {
        Walk::frame(frame, *terms, &mut Cache::default())
            .outcome
            .is_ok()
    };
    GUESSES.into_iter().find(fits)
}

impl Observer {
    /// `frame` is without its length.
    pub fn read(&mut self, side: usize, frame: &[u8]) -> Command {
        let terms = match Terms::offered_in(frame) {
            Ok(offer) => {
                self.offers[side] = Some(offer);
                Terms::new(false, false)
            }
            Err(_) => self.agreed().or_else(|| guess(frame)).unwrap_or(GUESSES[0]),
        };
        Walk::frame(frame, terms, &mut self.caches[side])
    }

    /// Some of what the side has sent is missing, and may have filled a slot anew.
    pub fn lose(&mut self, side: usize) {
        self.caches[side] = Cache::default();
    }

    /// Why what follows the greetings cannot be read.
    pub fn obstacle(&self) -> Option<String> {
        match self.agreed()? {
            terms if terms.omits_lengths => Some("its frames have no lengths".to_owned()),
            Terms { version, .. } if version < VERSION_MIN => {
                Some(format!("its version is {version}"))
            }
            _ => None,
        }
    }

    /// About how many bytes it takes.
    pub fn held(&self) -> usize {
        self.caches.iter().map(|cache| cache.bytes).sum()
    }

    fn agreed(&self) -> Option<Terms> {
        let (one, other) = self.offers[0].zip(self.offers[1])?;
        Some(Terms {
            version: one.version.min(other.version),
            is_tight: one.is_tight && other.is_tight,
            has_cache: one.has_cache && other.has_cache,
            has_stack_traces: one.has_stack_traces && other.has_stack_traces,
            omits_lengths: one.omits_lengths && other.omits_lengths,
        })
    }
}

impl Terms {
    const fn new(is_tight: bool, has_cache: bool) -> Self {
        Self {
            version: VERSION_MIN,
            is_tight,
            has_cache,
            has_stack_traces: is_tight || has_cache,
            omits_lengths: false,
        }
    }

    fn offered_in(frame: &[u8]) -> Result<Self> {
        let (version, options) = super::command::read_greeting(frame)?;
        let is_on = |name| primitive::find(options, name) == Some(Value::Boolean(true));
        Ok(Self {
            version,
            is_tight: is_on("TightEncodingEnabled"),
            has_cache: is_on(CACHE),
            has_stack_traces: is_on("StackTraceEnabled"),
            omits_lengths: is_on("SizePrefixDisabled"),
        })
    }
}

impl Cache {
    fn fill(&mut self, slot: i16, text: &str) {
        if let Some(old) = self.slots.remove(&slot) {
            self.bytes -= SLOT_BYTES + old.len();
        }
        if self.bytes + text.len() < CACHE_BYTES_MAX {
            self.bytes += SLOT_BYTES + text.len();
            self.slots.insert(slot, text.to_owned());
        }
    }
}
