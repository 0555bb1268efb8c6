//! MQI calls. A reply is its request with the output fields filled in, so one type serves both.

use bytes::{Bytes, BytesMut};

use super::{
    CloseOptions, CompletionCode, Connect, Descriptor, GetOptions, Object, OpenExtras, OpenOptions,
    PutOptions, Reason, RetainedRequest, SegmentType, Spi, StatusCall, Subscribe,
};
use crate::DecodeError;
use crate::wire::{AlwaysBig, ByteOrder, Reader, Wire, layout, length_field};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Request,
    Reply,
}

layout! {
    ApiHeader("API header") {
        /// Counts a 28-byte segment header, whichever header is used.
        length: AlwaysBig<i32>,
        /// In an MQCLOSE request, the index of the last message that the client received.
        completion: CompletionCode,
        reason: Reason,
        handle: i32,
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(
    clippy::large_enum_variant,
    reason = "puts are the common case, and are not worth an allocation"
)]
pub enum Call {
    Connect(Connect),
    Disconnect,
    Open(Open),
    /// A reply has no options.
    Close(Option<CloseOptions>),
    Get(Get),
    Put(Put),
    Put1(Object, Put),
    /// A reply has no attributes.
    Set(Option<Attributes>),
    Inquire(Attributes),
    Commit,
    Backout,
    Spi(Spi),
    Status(StatusCall),
    Subscribe(Subscribe),
    RequestRetained(RetainedRequest),
    /// A call whose body this crate does not know.
    Other(SegmentType, Bytes),
}

impl Call {
    /// The type of its request.
    pub fn kind(&self) -> SegmentType {
        match self {
            Self::Connect(_) => SegmentType::MQCONN,
            Self::Disconnect => SegmentType::MQDISC,
            Self::Open(_) => SegmentType::MQOPEN,
            Self::Close(_) => SegmentType::MQCLOSE,
            Self::Get(_) => SegmentType::MQGET,
            Self::Put(_) => SegmentType::MQPUT,
            Self::Put1(..) => SegmentType::MQPUT1,
            Self::Set(_) => SegmentType::MQSET,
            Self::Inquire(_) => SegmentType::MQINQ,
            Self::Commit => SegmentType::MQCMIT,
            Self::Backout => SegmentType::MQBACK,
            Self::Spi(_) => SegmentType::SPI,
            Self::Status(_) => SegmentType::MQSTAT,
            Self::Subscribe(_) => SegmentType::MQSUB,
            Self::RequestRetained(_) => SegmentType::MQSUBRQ,
            Self::Other(kind, _) => *kind,
        }
    }

    /// Drops what only a request carries, which leaves the body of its reply, even to a refused call.
    pub fn clear_inputs(&mut self) {
        match self {
            Self::Put(put) | Self::Put1(_, put) => put.data.clear(),
            Self::Close(options) => *options = None,
            Self::Set(attributes) => *attributes = None,
            Self::Inquire(attributes) => attributes.match_counts(),
            _ => {}
        }
    }

    pub(super) fn read(
        reader: &mut Reader,
        kind: SegmentType,
        direction: Direction,
    ) -> Result<Self, DecodeError> {
        let is_reply = direction == Direction::Reply;
        Ok(match kind {
            SegmentType::MQCONN => Self::Connect(Connect::read(reader)?),
            SegmentType::MQDISC => Self::Disconnect,
            SegmentType::MQOPEN => Self::Open(Open::read(reader)?),
            SegmentType::MQCLOSE => Self::Close(reader.read_if_any("options")?),
            SegmentType::MQGET => Self::Get(Get::read(reader, direction)?),
            SegmentType::MQPUT => Self::Put(Put::read(reader, direction)?),
            SegmentType::MQPUT1 => Self::Put1(Object::read(reader)?, Put::read(reader, direction)?),
            SegmentType::MQSET if is_reply => Self::Set(None),
            SegmentType::MQSET => Self::Set(Some(Attributes::read(reader, true)?)),
            SegmentType::MQINQ => Self::Inquire(Attributes::read(reader, is_reply)?),
            SegmentType::MQCMIT => Self::Commit,
            SegmentType::MQBACK => Self::Backout,
            SegmentType::SPI => Self::Spi(Spi::read(reader)?),
            SegmentType::MQSTAT => Self::Status(reader.read("status")?),
            SegmentType::MQSUB => Self::Subscribe(Subscribe::read(reader)?),
            SegmentType::MQSUBRQ => Self::RequestRetained(reader.read("request")?),
            _ => Self::Other(kind, reader.take_rest()),
        })
    }

    pub(super) fn write(&self, out: &mut BytesMut, order: ByteOrder, direction: Direction) {
        match self {
            Self::Disconnect
            | Self::Commit
            | Self::Backout
            | Self::Close(None)
            | Self::Set(None) => {}
            Self::Connect(connect) => connect.write(out, order),
            Self::Open(open) => open.write(out, order),
            Self::Close(Some(options)) => options.write(out, order),
            Self::Get(get) => get.write(out, order),
            Self::Put(put) => put.write(out, order),
            Self::Put1(object, put) => {
                object.write(out, order);
                put.write(out, order);
            }
            Self::Set(Some(attributes)) | Self::Inquire(attributes) => attributes.write(out, order),
            Self::Spi(spi) => spi.write(out, order, direction),
            Self::Status(status) => status.write(out, order),
            Self::Subscribe(subscribe) => subscribe.write(out, order),
            Self::RequestRetained(request) => request.write(out, order),
            Self::Other(_, body) => out.extend_from_slice(body),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Open {
    pub object: Object,
    pub options: OpenOptions,
    pub extras: Option<OpenExtras>,
    pub policy: Bytes,
}

impl Open {
    fn read(reader: &mut Reader) -> Result<Self, DecodeError> {
        Ok(Self {
            object: Object::read(reader)?,
            options: reader.read("options")?,
            extras: reader.read_if_any("extras")?,
            policy: reader.take_rest(),
        })
    }

    fn write(&self, out: &mut BytesMut, order: ByteOrder) {
        self.object.write(out, order);
        self.options.write(out, order);
        self.extras
            .iter()
            .for_each(|extras| extras.write(out, order));
        out.extend_from_slice(&self.policy);
    }
}

/// A put or a get: both are a descriptor, options, a length and, one way, the data.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Transfer<Options> {
    pub descriptor: Descriptor,
    pub options: Options,
    /// The whole message's; in the request of a get, the buffer's.
    pub length: i32,
    pub data: Bytes,
}

pub type Put = Transfer<PutOptions>;
pub type Get = Transfer<GetOptions>;

impl<Options: Wire> Transfer<Options> {
    fn read_without_data(reader: &mut Reader) -> Result<Self, DecodeError> {
        Ok(Self {
            descriptor: reader.read("descriptor")?,
            options: reader.read("options")?,
            length: reader.read("length")?,
            data: Bytes::new(),
        })
    }

    fn write(&self, out: &mut BytesMut, order: ByteOrder) {
        self.descriptor.write(out, order);
        self.options.write(out, order);
        self.length.write(out, order);
        out.extend_from_slice(&self.data);
    }
}

impl Put {
    fn read(reader: &mut Reader, direction: Direction) -> Result<Self, DecodeError> {
        let mut put = Self::read_without_data(reader)?;
        if direction == Direction::Request {
            put.data = reader.take("data", put.length)?;
        }
        Ok(put)
    }
}

impl Get {
    fn read(reader: &mut Reader, direction: Direction) -> Result<Self, DecodeError> {
        let mut get = Self::read_without_data(reader)?;
        if direction == Direction::Reply {
            // A truncated message has less data than its length says.
            get.data = reader.take("data", get.length.min(length_field(reader.peek().len())))?;
        }
        Ok(get)
    }
}

/// Attributes of an object. The request of an inquiry has the two counts and no values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    pub selectors: Vec<i32>,
    pub integer_count: i32,
    pub character_count: i32,
    pub integers: Vec<i32>,
    pub characters: Bytes,
}

impl Attributes {
    /// MQ's own limit on a call's selectors.
    pub const SELECTORS_MAX: usize = 256;

    /// How many integers the reply to an inquiry has, whatever its outcome.
    pub fn integers_wanted(&self) -> usize {
        usize::try_from(self.integer_count).map_or(0, |count| count.min(Self::SELECTORS_MAX))
    }

    fn match_counts(&mut self) {
        self.integers.resize(self.integers_wanted(), 0);
        self.integer_count = length_field(self.integers.len());
        self.character_count = length_field(self.characters.len());
    }

    fn read(reader: &mut Reader, has_values: bool) -> Result<Self, DecodeError> {
        let selector_count = reader.read("selector_count")?;
        let integer_count = reader.read("integer_count")?;
        let character_count = reader.read("character_count")?;
        let present = |count| if has_values { count } else { 0 };
        Ok(Self {
            selectors: reader.integers("selectors", selector_count)?,
            integer_count,
            character_count,
            integers: reader.integers("integers", present(integer_count))?,
            characters: reader.take("characters", present(character_count))?,
        })
    }

    fn write(&self, out: &mut BytesMut, order: ByteOrder) {
        let counts = [
            length_field(self.selectors.len()),
            self.integer_count,
            self.character_count,
        ];
        counts
            .iter()
            .chain(&self.selectors)
            .chain(&self.integers)
            .for_each(|word| word.write(out, order));
        out.extend_from_slice(&self.characters);
    }
}
