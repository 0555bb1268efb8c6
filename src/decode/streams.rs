//! Tells a connection's protocol by its bytes, cuts both directions into frames, and finds the
//! next frame after a loss.

use bytes::{Buf, BytesMut};
use mqgate_codecs::describe::{Item, Record};
use mqgate_codecs::mq::{Direction, Flow, Segment};
use mqgate_codecs::openwire::LENGTH_SIZE;
use mqgate_codecs::openwire::observe::{self, Observer};

use super::tcp::Piece;
use super::tracker::{Side, Tracker};
use super::{FRAME_LENGTH_MAX, Place, flows};

/// The longest that a TSH can be, which is all that is needed to recognise any start.
const START_LENGTH: usize = 36;
const EBCDIC_TSH: &[u8] = b"\xE3\xE2\xC8\x40";

pub(super) enum Finding {
    /// With the protocol and the type.
    Flow(Place, &'static str, String, Record),
    /// Which side is the client, for a capture that lacks the connection's start.
    Client(Side),
    Warning(Place, String),
    Damage(Place, String),
}

type Report<'a> = dyn FnMut(Finding) + 'a;

#[derive(Default)]
pub(super) struct Streams {
    protocol: Protocol,
    inputs: [Input; 2],
}

#[derive(Default)]
enum Protocol {
    #[default]
    Unknown,
    Unreadable,
    Mq(Box<Tracker>),
    OpenWire(Box<Observer>),
}

#[derive(Default)]
struct Input {
    bytes: BytesMut,
    /// Of the first of `bytes`.
    front: Place,
    /// Whether `bytes` begins with a frame.
    is_aligned: bool,
    /// Bytes that came before the first frame.
    passed_over: Option<u64>,
    has_had_frame: bool,
    /// What is still to come of a frame that has lost a part.
    to_skip: u64,
    has_compression: bool,
}

/// The bytes that have just come, which are the last of the input.
#[derive(Clone, Copy)]
struct Latest {
    place: Place,
    length: usize,
}

impl Streams {
    /// Whether a file is one direction of a connection.
    pub fn begins_with_frame(bytes: &[u8]) -> bool {
        is_segment(bytes) || observe::is_greeting(bytes)
    }

    pub fn held(&self) -> usize {
        let inputs = self.inputs.iter().map(|input| input.bytes.capacity());
        inputs.sum::<usize>()
            + match &self.protocol {
                Protocol::Mq(tracker) => tracker.held(),
                Protocol::OpenWire(observer) => observer.held(),
                _ => 0,
            }
    }

    pub fn accept(&mut self, side: Side, piece: Piece, place: Place, report: &mut Report) {
        let input = &mut self.inputs[side];
        let data = match (piece, &self.protocol) {
            (_, Protocol::Unreadable) => return,
            (Piece::Gap(length), _) => return self.lose(side, length, place, report),
            (Piece::Data(data), _) => data,
        };
        let skipped = input.to_skip.min(data.len() as u64) as usize;
        input.to_skip -= skipped as u64;
        let (data, place) = (&data[skipped..], place.ahead(skipped));
        if input.bytes.is_empty() {
            input.front = place;
        }
        input.bytes.extend_from_slice(data);
        let length = data.len();
        let latest = Latest { place, length };
        while (self.inputs[side].is_aligned || self.align(side, latest, report))
            && self.take_frame(side, latest, report)
        {}
        let input = &mut self.inputs[side];
        if input.bytes.len() <= START_LENGTH {
            // Lets go of the room that a long frame has needed.
            input.bytes = BytesMut::from(&input.bytes[..]);
        }
    }

    fn lose(&mut self, side: Side, length: u64, place: Place, report: &mut Report) {
        let input = &mut self.inputs[side];
        let mut frame_rest = std::mem::take(&mut input.to_skip);
        match &mut self.protocol {
            Protocol::Mq(tracker) => tracker.lose(side),
            Protocol::OpenWire(observer) => {
                observer.lose(side);
                if let Some(frame) = frame_length(&input.bytes).filter(|_| input.is_aligned) {
                    frame_rest = frame.saturating_sub(input.bytes.len()) as u64;
                }
            }
            _ => return input.bytes.clear(),
        }
        input.bytes.clear();
        input.is_aligned = frame_rest >= length;
        input.to_skip = frame_rest.saturating_sub(length);
        let text = format!("{length} bytes are missing from the capture");
        report(Finding::Warning(place, text));
    }

    pub fn end(&mut self, side: Side, report: &mut Report) {
        let input = &mut self.inputs[side];
        let mut is_unfinished = input.is_aligned && !input.bytes.is_empty();
        if let Protocol::Mq(tracker) = &mut self.protocol {
            is_unfinished |= tracker.is_unfinished(side);
            tracker.lose(side);
        }
        input.bytes = BytesMut::new();
        if is_unfinished {
            let text = "the end of a call is missing".to_owned();
            report(Finding::Warning(input.front, text));
        }
    }

    /// Drops bytes up to the next frame, and says whether there is one.
    fn align(&mut self, side: Side, latest: Latest, report: &mut Report) -> bool {
        let input = &mut self.inputs[side];
        let bytes = &input.bytes[..];
        let packet_start = bytes.len().saturating_sub(latest.length);
        let packet = &bytes[packet_start..];
        let mq_start = || (0..bytes.len()).find(|start| is_segment(&bytes[*start..]));
        // OpenWire has no mark to search for, but a frame often begins a packet.
        let openwire_start = || match observe::is_greeting(bytes) {
            true => Some(0),
            false => observe::begins_with_command(packet).then_some(packet_start),
        };
        let start = match self.protocol {
            Protocol::Mq(_) => mq_start(),
            Protocol::OpenWire(_) => openwire_start(),
            _ if is_tls(packet) => {
                let kind = "TLS".to_owned();
                report(Finding::Flow(latest.place, "tls", kind, Record::default()));
                return self.give_up();
            }
            _ if bytes.starts_with(EBCDIC_TSH) => {
                let text = "this MQ channel is in EBCDIC, which is not decoded".to_owned();
                report(Finding::Warning(latest.place, text));
                return self.give_up();
            }
            _ => (openwire_start().inspect(|_| self.protocol = Protocol::OpenWire(Box::default())))
                .or_else(|| mq_start().inspect(|_| self.protocol = Protocol::Mq(Box::default()))),
        };
        let dropped = start.unwrap_or(bytes.len().saturating_sub(START_LENGTH));
        input.bytes.advance(dropped);
        input.move_front(dropped, latest);
        if dropped > 0 {
            *input.passed_over.get_or_insert(0) += dropped as u64;
        }
        input.is_aligned = start.is_some();
        if input.is_aligned
            && !std::mem::replace(&mut input.has_had_frame, true)
            && let Some(length) = input.passed_over
        {
            let text = format!("{length} bytes before the first whole call are skipped");
            report(Finding::Warning(input.front, text));
        }
        input.is_aligned
    }

    fn give_up(&mut self) -> bool {
        (self.protocol, self.inputs) = (Protocol::Unreadable, Default::default());
        false
    }

    /// Whether there may be another.
    fn take_frame(&mut self, side: Side, latest: Latest, report: &mut Report) -> bool {
        let input = &mut self.inputs[side];
        let (start, before) = (input.front, input.bytes.len());
        let taken = match &mut self.protocol {
            Protocol::Mq(tracker) => input.take_segment(side, tracker, latest, report),
            Protocol::OpenWire(observer) => match observer.obstacle() {
                None => input.take_command(side, observer, latest, report),
                Some(reason) => {
                    let text = format!("this OpenWire connection is not decoded, since {reason}");
                    report(Finding::Warning(latest.place, text));
                    return self.give_up();
                }
            },
            _ => return false,
        };
        if let Err(fault) = &taken {
            report(Finding::Damage(start, fault.clone()));
            if input.bytes.len() == before {
                input.bytes.advance(1);
                input.is_aligned = false;
                if let Protocol::Mq(tracker) = &mut self.protocol {
                    tracker.lose(side);
                }
            }
        }
        let used = before - input.bytes.len();
        input.move_front(used, latest);
        used > 0
    }
}

impl Input {
    fn move_front(&mut self, used: usize, latest: Latest) {
        self.front = match latest.length.checked_sub(self.bytes.len()) {
            Some(within) => latest.place.ahead(within),
            None => self.front.ahead(used),
        };
    }

    fn take_segment(
        &mut self,
        side: Side,
        tracker: &mut Tracker,
        latest: Latest,
        report: &mut Report,
    ) -> Result<(), String> {
        let segment = match Segment::split_from(&mut self.bytes, FRAME_LENGTH_MAX) {
            Err(error) if error.field == "compression" => {
                tracker.lose(side);
                if !std::mem::replace(&mut self.has_compression, true) {
                    let text = "compressed segments are not decoded".to_owned();
                    report(Finding::Warning(self.front, text));
                }
                None
            }
            other => other.map_err(|error| error.to_string())?,
        };
        let Some(seen) = segment.and_then(|segment| tracker.push(side, segment)) else {
            return Ok(());
        };
        if let Ok(Flow::Call(direction, ..)) = seen.flow {
            report(Finding::Client(
                side ^ Side::from(direction == Direction::Reply),
            ));
        }
        let (kind, fields, outcome) = flows::describe(&seen);
        let outcome = outcome.map_err(|fault| format!("in this {kind}, {fault}"));
        report(Finding::Flow(latest.place, "mq", kind, fields));
        outcome
    }

    fn take_command(
        &mut self,
        side: Side,
        observer: &mut Observer,
        latest: Latest,
        report: &mut Report,
    ) -> Result<(), String> {
        let frame = match frame_length(&self.bytes) {
            Some(length) if length > FRAME_LENGTH_MAX || length == LENGTH_SIZE => {
                return Err(format!("no OpenWire frame is {length} bytes long"));
            }
            Some(length) if length <= self.bytes.len() => self.bytes.split_to(length),
            _ => return Ok(()),
        };
        let mut command = observer.read(side, &frame[LENGTH_SIZE..]);
        if let Err(fault) = &command.outcome {
            command.fields.add("damage", Item::Text(fault.to_string()));
        }
        let kind = command.name.to_owned();
        report(Finding::Flow(
            latest.place,
            "openwire",
            kind,
            command.fields,
        ));
        command.outcome.map_err(|fault| fault.to_string())
    }
}

/// Of an OpenWire frame, with its length field.
fn frame_length(bytes: &[u8]) -> Option<usize> {
    Some(LENGTH_SIZE.saturating_add(u32::from_be_bytes(*bytes.first_chunk()?) as usize))
}

fn is_segment(bytes: &[u8]) -> bool {
    let is_sound = |start: &[u8]| {
        let parsed = Segment::split_from(&mut BytesMut::from(start), FRAME_LENGTH_MAX);
        parsed.is_ok()
    };
    // Text after the eyecatcher would make too great a length.
    bytes.starts_with(b"TSH") && bytes.get(..8).is_some_and(is_sound)
}

/// A handshake, or a packet that is exactly one record of data.
fn is_tls(packet: &[u8]) -> bool {
    match packet {
        [0x16, 3, 0..=4, _, _, 1 | 2, 0, ..] => true,
        [0x17, 3, 1..=3, high, low, record @ ..] => {
            usize::from(u16::from_be_bytes([*high, *low])) == record.len()
        }
        _ => false,
    }
}
