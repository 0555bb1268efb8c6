//! The chain of MQ headers in front of a message's application data.
//!
//! Each header is coded as the structure before it says, and says how the next is coded.

use bytes::{Bytes, BytesMut};

use super::header_fields::{self, Field, Fields};
use super::{Coding, Format, Grouping, Name, Origin, Reason};
use crate::ccsid::Ccsid;
use crate::wire::{Reader, Version, Wire, layout};
use crate::{DecodeError, Problem};

/// More than any real message has; it bounds the work that one message can cause.
const HEADERS_MAX: usize = 64;

layout! {
    /// How most headers begin.
    HeaderStart("MQ header") {
        eyecatcher: [u8; 4],
        version: i32,
        length: i32,
        next: Coding,
        flags: u32,
    }
}

impl HeaderStart {
    pub const LENGTH: usize = 32;
}

layout! {
    /// Why a message is on the dead-letter queue, and where it was bound.
    DeadLetterHeader("MQDLH", b"DLH ") {
        version: Version<1>,
        reason: Reason,
        queue: Name,
        manager: Name,
        next: Coding,
        origin: Origin,
    }
}

impl DeadLetterHeader {
    pub const LENGTH: usize = 172;
}

layout! {
    /// Where a message on a transmission queue is bound, and its own version 1 descriptor.
    TransmissionHeader("MQXQH", b"XQH ") {
        version: Version<1>,
        queue: Name,
        manager: Name,
        descriptor: super::Descriptor,
    }
}

impl TransmissionHeader {
    pub const LENGTH: usize = 428;
}

layout! {
    /// Carries the fields of a version 2 descriptor behind a version 1 descriptor.
    DescriptorExtension("MQMDE", b"MDE ") {
        version: Version<2> = Version(2),
        length: i32 = 72,
        next: Coding,
        flags: u32,
        grouping: Grouping,
    }
}

/// One header, as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// How this header is coded; the format says which kind it is.
    pub coding: Coding,
    pub bytes: Bytes,
}

/// Message data, split into its headers and what follows them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain {
    pub headers: Vec<Header>,
    pub body_coding: Coding,
    pub body: Bytes,
}

/// Where a kind of header keeps its length and the coding of what follows.
struct Shape {
    label: &'static str,
    fixed_length: Option<usize>,
    next_offset: usize,
    /// The CICS and IMS headers reserve those fields: their data is coded as they are.
    sets_only_format: bool,
}

impl Shape {
    fn of(format: Format) -> Option<Self> {
        let common = |label| Self {
            label,
            fixed_length: None,
            next_offset: 12,
            sets_only_format: false,
        };
        let fixed = |label, length, next_offset| Self {
            fixed_length: Some(length),
            next_offset,
            ..common(label)
        };
        Some(match format.normalised() {
            Format::DEAD_LETTER => fixed("MQDLH", DeadLetterHeader::LENGTH, 108),
            Format::TRANSMISSION => fixed("MQXQH", TransmissionHeader::LENGTH, 128),
            Format::CICS => Self {
                sets_only_format: true,
                ..common("MQCIH")
            },
            Format::IMS => Self {
                sets_only_format: true,
                ..common("MQIIH")
            },
            Format::RFH2 => common("MQRFH2"),
            other if other.0.starts_with(b"MQH") => common("MQ header"),
            _ => return None,
        })
    }
}

impl Chain {
    pub fn parse(coding: Coding, data: Bytes) -> Result<Self, DecodeError> {
        let (chain, outcome) = Self::parse_sound_part(coding, data);
        outcome.map(|()| chain)
    }

    /// Stops at a malformed header, which is left at the start of the body.
    pub fn parse_sound_part(coding: Coding, data: Bytes) -> (Self, Result<(), DecodeError>) {
        let mut chain = Self {
            headers: Vec::new(),
            body_coding: coding,
            body: data,
        };
        let outcome = chain.split_headers();
        (chain, outcome)
    }

    fn split_headers(&mut self) -> Result<(), DecodeError> {
        // A report without data keeps its original's format, so a chain may end early.
        while let Some(shape) = Shape::of(self.body_coding.format).filter(|_| !self.body.is_empty())
        {
            if self.headers.len() == HEADERS_MAX {
                let problem =
                    Problem::Invalid(format!("more than {HEADERS_MAX} headers are chained"));
                return Err(problem.at(shape.label, "format", 0));
            }
            let (length, next) = Self::measure(&shape, self.body_coding, &self.body)?;
            self.headers.push(Header {
                coding: std::mem::replace(&mut self.body_coding, next),
                bytes: self.body.split_to(length),
            });
        }
        Ok(())
    }

    fn measure(
        shape: &Shape,
        coding: Coding,
        data: &Bytes,
    ) -> Result<(usize, Coding), DecodeError> {
        let reader = || Reader::new(shape.label, data.clone(), coding.encoding.order());
        let length = match shape.fixed_length {
            Some(length) if length <= data.len() => length,
            Some(_) => return Err(Problem::Truncated.at(shape.label, "length", data.len())),
            None => {
                let start: HeaderStart = reader().read("start")?;
                Problem::check_length(start.length, HeaderStart::LENGTH, data.len())
                    .map_err(|problem| problem.at(shape.label, "length", 8))?
            }
        };
        let mut reader = reader();
        reader.take("start", crate::length_field(shape.next_offset))?;
        let mut next: Coding = reader.read("next")?;
        next.format.0 = next.format.0.map(|byte| coding.ccsid.byte_to_latin_1(byte));
        if shape.sets_only_format {
            next = Coding {
                format: next.format,
                ..coding
            };
        } else if matches!(next.ccsid, Ccsid::INHERIT | Ccsid::QUEUE_MANAGER) {
            next.ccsid = coding.ccsid;
        }
        Ok((length, next))
    }

    /// Puts the data together again, and gives the coding that its descriptor must have. Each
    /// header is made to describe its present neighbour, so headers can be added and removed.
    pub fn join(&self) -> (Coding, Bytes) {
        let Some(first) = self.headers.first() else {
            return (self.body_coding, self.body.clone());
        };
        let length = self
            .headers
            .iter()
            .map(|header| header.bytes.len())
            .sum::<usize>()
            + self.body.len();
        let mut data = BytesMut::with_capacity(length);
        let following = self
            .headers
            .iter()
            .skip(1)
            .map(|header| header.coding)
            .chain([self.body_coding]);
        for (header, mut next) in self.headers.iter().zip(following) {
            let start = data.len();
            data.extend_from_slice(&header.bytes);
            if let Some(shape) = Shape::of(header.coding.format)
                && Self::measure(&shape, header.coding, &header.bytes)
                    .is_ok_and(|(_, named)| named != next)
            {
                let ccsid = header.coding.ccsid;
                next.format.0 = next.format.0.map(|byte| ccsid.byte_from_latin_1(byte));
                let mut fields = BytesMut::new();
                next.write(&mut fields, header.coding.encoding.order());
                let kept = if shape.sets_only_format { 8 } else { 0 };
                let target = data.iter_mut().skip(start + shape.next_offset);
                target
                    .zip(fields)
                    .skip(kept)
                    .for_each(|(to, from)| *to = from);
            }
        }
        data.extend_from_slice(&self.body);
        (first.coding, data.freeze())
    }
}

impl Header {
    /// Encodes a fixed header in big-endian order.
    pub fn of(format: Format, header: &impl Wire) -> Self {
        let coding = Coding::utf8(format);
        let mut bytes = BytesMut::new();
        header.write(&mut bytes, coding.encoding.order());
        Self {
            coding,
            bytes: bytes.freeze(),
        }
    }

    /// Where a CICS or IMS header has its authenticator, which is a password or a ticket.
    pub fn password_place(&self) -> Option<std::ops::Range<usize>> {
        let start = match self.coding.format.normalised() {
            Format::CICS => 92,
            Format::IMS => 56,
            _ => return None,
        };
        Some(start..start + 8).filter(|place| place.end <= self.bytes.len())
    }

    pub fn is(&self, format: Format) -> bool {
        self.coding.format.normalised() == format
    }

    pub fn read<T: Wire>(&self) -> Result<T, DecodeError> {
        Ok(T::parse(&self.in_latin_1(), self.coding.encoding.order())?.1)
    }

    /// The bytes, with the character fields of the fixed part out of EBCDIC.
    pub(super) fn in_latin_1(&self) -> Bytes {
        let Coding { ccsid, format, .. } = self.coding;
        in_latin_1(&self.bytes, ccsid, |bytes| {
            header_fields::split(format, bytes)
        })
    }

    pub(super) fn shares_coding_with_data(&self) -> bool {
        Shape::of(self.coding.format).is_some_and(|shape| shape.sets_only_format)
    }
}

impl super::Descriptor {
    /// Bytes that begin with a descriptor, with its character fields out of EBCDIC.
    pub fn in_latin_1(bytes: &Bytes, ccsid: Ccsid) -> Bytes {
        in_latin_1(bytes, ccsid, header_fields::split_descriptor)
    }
}

fn in_latin_1(
    bytes: &Bytes,
    ccsid: Ccsid,
    split: impl FnOnce(&[u8]) -> Option<(Fields<'_>, &[u8])>,
) -> Bytes {
    let Some((fields, tail)) = ccsid.is_ebcdic().then(|| split(bytes)).flatten() else {
        return bytes.clone();
    };
    let mut out = BytesMut::with_capacity(bytes.len());
    for (field, bytes) in fields {
        match field {
            Field::Text(_) => out.extend(bytes.iter().map(|byte| ccsid.byte_to_latin_1(*byte))),
            Field::Integers(_) | Field::Binary(_) => out.extend_from_slice(bytes),
        }
    }
    out.extend_from_slice(tail);
    out.freeze()
}
