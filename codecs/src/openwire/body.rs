//! A message's content field.

use std::borrow::Cow;

use bytes::Bytes;
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_zlib_with_limit};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};
use serde::{Deserialize, Serialize};

use super::fields::{Put, Reader, Result};
use super::{Data, primitive, text};
use crate::jms::Value;

/// In the order of their numbers on the wire. Stored by position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum BodyKind {
    #[default]
    Empty,
    Bytes,
    Map,
    Object,
    Stream,
    Text,
}

/// As it travels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Body<C = Bytes> {
    pub kind: BodyKind,
    pub content: Option<C>,
    pub is_compressed: bool,
}

const FIRST_CODE: u8 = 23;
const LENGTH_SIZE: usize = size_of::<i32>();

impl BodyKind {
    pub(super) fn of_code(code: u8) -> Option<Self> {
        let kinds = [
            Self::Empty,
            Self::Bytes,
            Self::Map,
            Self::Object,
            Self::Stream,
            Self::Text,
        ];
        kinds
            .get(usize::from(code.wrapping_sub(FIRST_CODE)))
            .copied()
    }

    pub(super) fn code(self) -> u8 {
        FIRST_CODE + self as u8
    }
}

impl<C> Body<C> {
    fn with<D>(&self, content: Option<D>) -> Body<D> {
        Body {
            kind: self.kind,
            content,
            is_compressed: self.is_compressed,
        }
    }
}

impl Body<Data<'_>> {
    pub fn to_kept(&self) -> Body {
        self.with(self.content.as_ref().map(Data::to_bytes))
    }
}

impl From<Body> for Body<Data<'_>> {
    fn from(mut body: Body) -> Self {
        let content = body.content.take();
        body.with(content.map(Data::Owned))
    }
}

impl<'a> From<&'a Body> for Body<Data<'a>> {
    fn from(body: &'a Body) -> Self {
        body.with(body.content.as_deref().map(Data::Borrowed))
    }
}

impl Body {
    pub fn new(kind: BodyKind, content: impl Into<Bytes>) -> Self {
        Self {
            kind,
            content: Some(content.into()),
            is_compressed: false,
        }
    }

    pub fn of_text(value: &str) -> Self {
        let encoded = text::encode(value);
        let mut content = Vec::with_capacity(LENGTH_SIZE + encoded.len());
        content.put_long_run(&encoded);
        Self::new(BodyKind::Text, content)
    }

    pub fn of_map(entries: &[(String, Value)]) -> Self {
        Self::new(BodyKind::Map, primitive::write_map(entries))
    }

    pub fn of_stream(items: &[Value]) -> Self {
        Self::new(BodyKind::Stream, primitive::write_stream(items))
    }

    /// How much [`Self::inflated`] would have to make, found without keeping any of it: 0 if the
    /// content is not compressed, and `None` if it is more than `length_max`.
    pub fn inflated_length(&self, length_max: usize) -> Option<usize> {
        match &self.content {
            Some(content) if self.is_compressed => self.measure(content, length_max),
            _ => Some(0),
        }
    }

    /// Apart, since even a call that inflates nothing would touch every page of its large frame.
    #[inline(never)]
    fn measure(&self, mut stream: &[u8], length_max: usize) -> Option<usize> {
        if self.kind == BodyKind::Bytes {
            let declared = stream.first_chunk().map_or(0, |it| i32::from_be_bytes(*it));
            return Some(declared.try_into().unwrap_or(0)).filter(|length| *length <= length_max);
        }
        let mut state = InflateState::new_boxed(DataFormat::Zlib);
        let (mut scratch, mut length) = ([0; 8192], 0);
        while length <= length_max {
            let step = inflate(&mut state, stream, &mut scratch, MZFlush::None);
            length += step.bytes_written;
            stream = stream.get(step.bytes_consumed..).unwrap_or_default();
            if step.status != Ok(MZStatus::Ok) || step.bytes_consumed + step.bytes_written == 0 {
                break;
            }
        }
        (length <= length_max).then_some(length)
    }

    /// The content, which is refused if it inflates to more than `length_max`.
    pub fn inflated(&self, length_max: usize) -> Result<Bytes> {
        let content = match &self.content {
            Some(content) if self.is_compressed && !content.is_empty() => content,
            plain => return Ok(plain.clone().unwrap_or_default()),
        };
        let mut reader = Reader::new("compressed body", content);
        let too_long = reader.invalid("content", format!("it inflates to over {length_max} bytes"));
        // Only a bytes message says its length, and its stream may hold padding after that much.
        let (declared, stream) = if self.kind == BodyKind::Bytes {
            let length = usize::try_from(reader.i32("length")?).ok();
            let length = length.filter(|length| *length <= length_max);
            (
                Some(length.ok_or(too_long.clone())?),
                &content[LENGTH_SIZE..],
            )
        } else {
            (None, &content[..])
        };
        match decompress_to_vec_zlib_with_limit(stream, declared.unwrap_or(length_max)) {
            Ok(plain) if declared.is_none_or(|length| length == plain.len()) => Ok(plain.into()),
            Err(cut) if cut.status == TINFLStatus::HasMoreOutput => {
                declared.map(|_| cut.output.into()).ok_or(too_long)
            }
            _ => Err(reader.invalid("content", "it is not a whole zlib stream")),
        }
    }

    /// The text in inflated content, as standard UTF-8.
    pub fn read_text(content: &Bytes) -> Result<Bytes> {
        if content.is_empty() {
            return Ok(Bytes::new());
        }
        Ok(
            match text::decode(Reader::new("text body", content).long_run("length")?) {
                Cow::Borrowed(same) => content.slice_ref(same.as_bytes()),
                Cow::Owned(changed) => changed.into(),
            },
        )
    }

    pub fn read_map(content: &[u8]) -> Result<Vec<(String, Value)>> {
        primitive::read_map(content, |_| true)
    }

    pub fn read_stream(content: &[u8]) -> Result<Vec<Value>> {
        primitive::read_stream(content)
    }
}
