//! The SPI: private verbs that IBM's JMS client uses beside the MQI.
//!
//! Every verb has an in-out block, then an input block in a request or an output block in a reply.

use bytes::{Bytes, BytesMut};

use super::{Direction, Id, Object, OpenOptions, PolicyPlace, Put, QueueDefaults, Reason};
use crate::DecodeError;
use crate::wire::{ByteOrder, Reader, Version, Wire, code, layout, length_field};

code! {
    Verb(i32) { QUERY = 1, PUT = 2, GET = 3, ACTIVATE = 4, SYNCPOINT = 5, RESERVE = 6, SUBSCRIBE = 7, NOTIFY = 11, OPEN = 12 }
}

layout! {
    SpiStart("SPI") { verb: Verb, version: i32, reply_length_max: i32 }
}

layout! {
    BlockStart("SPI block") { eyecatcher: [u8; 4], version: i32, length: i32 }
}

const BLOCK_START_LENGTH: i32 = 12;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Block {
    pub version: i32,
    pub content: Bytes,
}

/// A call or its reply. The verb decides what the blocks hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spi {
    pub start: SpiStart,
    /// The third character of the blocks' eyecatchers.
    pub letter: u8,
    pub in_out: Block,
    pub one_way: Block,
}

impl Spi {
    pub(super) fn read(reader: &mut Reader) -> Result<Self, DecodeError> {
        let start = reader.read("start")?;
        let mut block = |field| -> Result<_, DecodeError> {
            let BlockStart {
                eyecatcher: [_, _, letter, _],
                version,
                length,
            } = reader.read(field)?;
            let content = reader.take(field, i64::from(length) - i64::from(BLOCK_START_LENGTH))?;
            Ok((letter, Block { version, content }))
        };
        let ((letter, in_out), (_, one_way)) = (block("in_out")?, block("one_way")?);
        Ok(Self {
            start,
            letter,
            in_out,
            one_way,
        })
    }

    pub(super) fn write(&self, out: &mut BytesMut, order: ByteOrder, direction: Direction) {
        self.start.write(out, order);
        let way = if direction == Direction::Request {
            b'I'
        } else {
            b'O'
        };
        for (block, way) in [(&self.in_out, b'U'), (&self.one_way, way)] {
            let length = length_field(block.content.len()).saturating_add(BLOCK_START_LENGTH);
            BlockStart {
                eyecatcher: [b'S', b'P', self.letter, way],
                version: block.version,
                length,
            }
            .write(out, order);
            out.extend_from_slice(&block.content);
        }
    }

    /// Reads the input or output block.
    pub fn content<T: SpiContent>(&self, order: ByteOrder) -> Result<T, DecodeError> {
        T::decode(self.one_way.content.clone(), order)
    }

    /// The descriptor and options in the in-out block of a PUT.
    pub fn put(&self, order: ByteOrder) -> Result<Put, DecodeError> {
        let mut reader = Reader::new("SPI PUT", self.in_out.content.clone(), order);
        Ok(Put {
            descriptor: reader.read("descriptor")?,
            options: reader.read("options")?,
            ..Put::default()
        })
    }

    pub fn set_put(&mut self, put: &Put, order: ByteOrder) {
        let mut out = BytesMut::new();
        put.descriptor.write(&mut out, order);
        put.options.write(&mut out, order);
        self.in_out.content = out.freeze();
    }

    pub fn set_content(&mut self, content: &impl SpiContent, order: ByteOrder) {
        let mut out = BytesMut::new();
        content.encode(&mut out, order);
        self.one_way.content = out.freeze();
    }
}

/// What an input or output block can hold.
pub trait SpiContent: Sized {
    fn decode(content: Bytes, order: ByteOrder) -> Result<Self, DecodeError>;
    fn encode(&self, out: &mut BytesMut, order: ByteOrder);
}

impl<T: Wire> SpiContent for T {
    fn decode(content: Bytes, order: ByteOrder) -> Result<Self, DecodeError> {
        Reader::new("SPI block", content, order).read("content")
    }

    fn encode(&self, out: &mut BytesMut, order: ByteOrder) {
        self.write(out, order);
    }
}

layout! {
    /// The highest versions of a verb's three blocks.
    VerbSupport("SPI verb") { verb: Verb, in_out: i32, input: i32, output: i32, flags: u32 }
}

/// The reply to QUERY. Clients look a verb up by position, so row n is verb n + 1 or zeros.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerbTable(pub Vec<VerbSupport>);

impl SpiContent for VerbTable {
    fn decode(content: Bytes, order: ByteOrder) -> Result<Self, DecodeError> {
        let mut reader = Reader::new("SPI QUERY", content, order);
        let count: u32 = reader.read("count")?;
        (0..count)
            .map(|_| reader.read("verb"))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    fn encode(&self, out: &mut BytesMut, order: ByteOrder) {
        length_field(self.0.len()).write(out, order);
        self.0.iter().for_each(|row| row.write(out, order));
    }
}

layout! {
    SpiOpenOptions("LPOO", b"LPOO") {
        version: Version<3>,
        options: OpenOptions,
        /// The low three bits save the identity, origin and user context of each get.
        extra_options: u32,
        defaults: QueueDefaults,
        policy: PolicyPlace [version.0 >= 2],
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpiOpen {
    pub options: SpiOpenOptions,
    pub object: Object,
    pub policy: Bytes,
}

impl SpiContent for SpiOpen {
    fn decode(content: Bytes, order: ByteOrder) -> Result<Self, DecodeError> {
        let mut reader = Reader::new("SPI OPEN", content, order);
        Ok(Self {
            options: reader.read("options")?,
            object: Object::read(&mut reader)?,
            policy: reader.take_rest(),
        })
    }

    fn encode(&self, out: &mut BytesMut, order: ByteOrder) {
        self.options.write(out, order);
        self.object.write(out, order);
        out.extend_from_slice(&self.policy);
    }
}

layout! {
    /// Ends the wait of another conversation's get.
    SpiNotify("SPI NOTIFY") { options: u32, reason: Reason, connection_id: Id }
}

layout! {
    /// The reply to RESERVE: message ids for puts that are not answered. The client makes all but
    /// the first by counting up in the byte at `position`, which starts from 1.
    SpiReserved("SPI RESERVE") { count: i32, position: i32, first: Id }
}

layout! {
    SpiPutStart("SPI PUT") {
        options: u32,
        length: i32,
        reserved: [u8; 4],
        /// In milliseconds.
        delay: u64,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpiPutInput {
    pub start: SpiPutStart,
    pub data: Bytes,
}

impl SpiContent for SpiPutInput {
    fn decode(content: Bytes, order: ByteOrder) -> Result<Self, DecodeError> {
        let mut reader = Reader::new("SPI PUT", content, order);
        let start: SpiPutStart = reader.read("start")?;
        Ok(Self {
            start,
            data: reader.take("data", start.length)?,
        })
    }

    fn encode(&self, out: &mut BytesMut, order: ByteOrder) {
        self.start.write(out, order);
        out.extend_from_slice(&self.data);
    }
}
