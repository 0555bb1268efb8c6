//! Framing: each direction of a channel is a run of segments, and a long call takes several.

use std::collections::HashMap;

use bytes::{Bytes, BytesMut};

use super::{Direction, Encoding};
use crate::ccsid::Ccsid;
use crate::wire::{AlwaysBig, ByteOrder, Octets, Reader, Wire, code, flags, layout, length_field};
use crate::{DecodeError, Problem};

code! {
    /// The reply to a call has the call's type plus [`SegmentType::REPLY_OFFSET`].
    SegmentType(u8) {
        INITIAL_DATA = 0x01, RESYNC = 0x02, RESET = 0x03, MESSAGE = 0x04, STATUS = 0x05,
        SECURITY = 0x06, PING = 0x07, USER_ID = 0x08, HEARTBEAT = 0x09, CONAUTH = 0x0A,
        RENEGOTIATE = 0x0B, SOCKET_ACTION = 0x0C, ASYNC_MESSAGE = 0x0D, REQUEST_MSGS = 0x0E,
        NOTIFICATION = 0x0F,
        MQCONN = 0x81, MQDISC = 0x82, MQOPEN = 0x83, MQCLOSE = 0x84, MQGET = 0x85, MQPUT = 0x86,
        MQPUT1 = 0x87, MQSET = 0x88, MQINQ = 0x89, MQCMIT = 0x8A, MQBACK = 0x8B, SPI = 0x8C,
        MQSTAT = 0x8D, MQSUB = 0x8E, MQSUBRQ = 0x8F,
        XA_START = 0xA1, XA_END = 0xA2, XA_OPEN = 0xA3, XA_CLOSE = 0xA4, XA_PREPARE = 0xA5,
        XA_COMMIT = 0xA6, XA_ROLLBACK = 0xA7, XA_FORGET = 0xA8, XA_RECOVER = 0xA9,
        XA_COMPLETE = 0xAA,
    }
}

impl SegmentType {
    pub const REPLY_OFFSET: u8 = 0x10;

    /// The type of the request that this is or answers, and which of the two it is.
    pub fn request(self) -> (Self, Direction) {
        match self.0 {
            0x91..=0x9F | 0xB1..=0xBA => (Self(self.0 - Self::REPLY_OFFSET), Direction::Reply),
            _ => (self, Direction::Request),
        }
    }
}

flags! {
    Control(u8) {
        CONFIRM = 0x01,
        ERROR = 0x02,
        REQUEST_CLOSE = 0x04,
        CLOSE = 0x08,
        FIRST = 0x10,
        LAST = 0x20,
        ACCEPTED = 0x40,
        DEAD_LETTERED = 0x80,
    }
}

impl Control {
    pub const WHOLE: Self = Self::FIRST.union(Self::LAST);
}

/// Whom a segment is for. It decides which of the three headers the segment has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    /// `TSH `: a socket without shared conversations.
    Channel,
    /// `TSHC`: all conversations of a socket.
    Socket,
    /// `TSHM`
    Conversation { id: u32, request: u32 },
}

const CHANNEL: [u8; 4] = *b"TSH ";
const SOCKET: [u8; 4] = *b"TSHC";
const CONVERSATION: [u8; 4] = *b"TSHM";
/// The eyecatcher and the length.
const PREFIX_LENGTH: usize = 8;

impl Address {
    pub fn header_length(self) -> usize {
        if matches!(self, Self::Conversation { .. }) {
            36
        } else {
            28
        }
    }
}

layout! {
    SegmentHeader("TSH") {
        eyecatcher: [u8; 4],
        length: AlwaysBig<i32>,
        conversation: AlwaysBig<u32> [eyecatcher == CONVERSATION],
        request: AlwaysBig<u32> [eyecatcher == CONVERSATION],
        byte_order: u8,
        kind: SegmentType,
        control: Control,
        compression: u8,
        unit_of_work: Octets<8>,
        // Clients fill these in unreliably, so they are written and never used.
        encoding: Encoding,
        ccsid: u16,
        reserved: u16,
    }
}

/// One segment, or all the segments of one call put together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub address: Address,
    pub order: ByteOrder,
    pub kind: SegmentType,
    pub control: Control,
    /// Names a batch on a message channel. None on a client's.
    pub unit_of_work: Octets<8>,
    pub body: Bytes,
}

impl Segment {
    /// Takes one segment off the front of `input`, if all of it has come. A bad start or a length
    /// above `length_max` is refused at once, so a caller never buffers more than that.
    pub fn split_from(
        input: &mut BytesMut,
        length_max: usize,
    ) -> Result<Option<Self>, DecodeError> {
        let Some(found) = input.first_chunk::<4>().copied() else {
            return Ok(None);
        };
        let header_length = match found {
            CHANNEL | SOCKET => 28,
            CONVERSATION => 36,
            _ => {
                return Err(Problem::Eyecatcher {
                    expected: CHANNEL,
                    found,
                }
                .at("TSH", "eyecatcher", 0));
            }
        };
        let Some(length) = input.get(4..PREFIX_LENGTH) else {
            return Ok(None);
        };
        let (_, length) = u32::parse(length, ByteOrder::Big)?;
        let length = Problem::check_length(length, header_length, length_max)
            .map_err(|problem| problem.at("TSH", "length", 4))?;
        if input.len() < length {
            return Ok(None);
        }

        let mut reader = Reader::new("TSH", input.split_to(length).freeze(), ByteOrder::Big);
        let header: SegmentHeader = reader.read("header")?;
        let order_offset = header_length - 20;
        let order = match Problem::check_length(header.byte_order, 1, 2) {
            Ok(1) => ByteOrder::Big,
            Ok(_) => ByteOrder::Little,
            Err(problem) => return Err(problem.at("TSH", "byte_order", order_offset)),
        };
        if header.compression & 0x03 != 0 {
            let problem =
                Problem::Invalid("the segment is compressed, which was not negotiated".into());
            return Err(problem.at("TSH", "compression", order_offset + 3));
        }
        let address = match found {
            CHANNEL => Address::Channel,
            SOCKET => Address::Socket,
            _ => Address::Conversation {
                id: header.conversation.0,
                request: header.request.0,
            },
        };
        Ok(Some(Self {
            address,
            order,
            kind: header.kind,
            control: header.control,
            unit_of_work: header.unit_of_work,
            body: reader.take_rest(),
        }))
    }

    /// Writes it as one segment, or cut into several of at most `length_max` bytes.
    pub fn write(&self, out: &mut BytesMut, length_max: usize) {
        let room = length_max
            .saturating_sub(self.address.header_length())
            .max(1);
        if self.body.len() <= room {
            return self.write_piece(out, self.control, &self.body);
        }
        let last = self.body.len().div_ceil(room) - 1;
        for (index, piece) in self.body.chunks(room).enumerate() {
            let mut control = self.control;
            control.set(Control::FIRST, index == 0);
            control.set(Control::LAST, index == last);
            self.write_piece(out, control, piece);
        }
    }

    fn write_piece(&self, out: &mut BytesMut, control: Control, body: &[u8]) {
        let (eyecatcher, conversation, request) = match self.address {
            Address::Channel => (CHANNEL, 0, 0),
            Address::Socket => (SOCKET, 0, 0),
            Address::Conversation { id, request } => (CONVERSATION, id, request),
        };
        let (byte_order, encoding) = match self.order {
            ByteOrder::Big => (1, Encoding::BIG_ENDIAN),
            ByteOrder::Little => (2, Encoding::LITTLE_ENDIAN),
        };
        let header = SegmentHeader {
            eyecatcher,
            length: AlwaysBig(length_field(self.address.header_length() + body.len())),
            conversation: AlwaysBig(conversation),
            request: AlwaysBig(request),
            byte_order,
            kind: self.kind,
            control,
            unit_of_work: self.unit_of_work,
            encoding,
            ccsid: CHANNEL_CCSID.0 as u16,
            ..SegmentHeader::default()
        };
        out.reserve(self.address.header_length() + body.len());
        header.write(out, self.order);
        out.extend_from_slice(body);
    }
}

/// The character set of the names in channel structures.
pub const CHANNEL_CCSID: Ccsid = Ccsid::LATIN_1;

/// Joins the segments of long calls. Those of different conversations may interleave.
#[derive(Debug, Default)]
pub struct Reassembler {
    partial: HashMap<Address, (SegmentType, BytesMut)>,
}

/// Calls that one socket may have begun and not finished.
const PARTIAL_CALLS_MAX: usize = 16;

impl Reassembler {
    /// The bytes of the unfinished calls once they are whole. Each begins with its length.
    pub fn unfinished_length(&self, length_max: usize) -> usize {
        let whole = |(_, body): &(SegmentType, BytesMut)| {
            let claimed = body.first_chunk().map_or(0, |it| u32::from_be_bytes(*it));
            (claimed as usize).min(length_max).max(body.len())
        };
        self.partial.values().map(whole).sum()
    }

    /// Gives a call once its last segment has come. Memory grows only with the bytes received, to
    /// at most `length_max` for each unfinished call.
    pub fn push(
        &mut self,
        mut segment: Segment,
        length_max: usize,
    ) -> Result<Option<Segment>, DecodeError> {
        let invalid = |what: &str| {
            Problem::Invalid(what.into()).at("TSH", "control", segment.address.header_length() - 18)
        };
        // Only calls are cut in this way; other flows use these flags loosely or not at all.
        if segment.kind.0 < SegmentType::MQCONN.0 {
            return Ok(Some(segment));
        }
        let first = segment.control.contains(Control::FIRST);
        let mut body = match self.partial.remove(&segment.address) {
            None if segment.control.contains(Control::WHOLE) => return Ok(Some(segment)),
            None if !first => return Err(invalid("a call continues that never began")),
            None if self.partial.len() == PARTIAL_CALLS_MAX => {
                return Err(invalid("too many calls are unfinished"));
            }
            None => BytesMut::new(),
            Some((kind, body)) if !first && kind == segment.kind => body,
            Some(_) => return Err(invalid("a call begins before the last one has ended")),
        };
        let length = body.len() + segment.body.len();
        Problem::check_length(length_field(length), 0, length_max)
            .map_err(|problem| problem.at("segmented call", "length", body.len()))?;
        if length > body.capacity() {
            // Doubling, but never past the limit.
            let mut larger = BytesMut::with_capacity(length.saturating_mul(2).min(length_max));
            larger.extend_from_slice(&body);
            body = larger;
        }
        body.extend_from_slice(&segment.body);
        if !segment.control.contains(Control::LAST) {
            self.partial.insert(segment.address, (segment.kind, body));
            return Ok(None);
        }
        segment.control |= Control::WHOLE;
        segment.body = body.freeze();
        Ok(Some(segment))
    }
}
