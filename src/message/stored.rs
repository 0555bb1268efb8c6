//! A message as the journal holds it: a format number, then the message in postcard's encoding.
//!
//! postcard writes fields and variants by position. To change [`Message`] or any type inside it,
//! take the next format number and keep a copy of the old types here to read the old one.

use bytes::Bytes;
use postcard::ser_flavors::Flavor;
use serde::Serialize;

use super::{Content, Message};

const FORMAT: u8 = 1;

#[derive(Debug, thiserror::Error)]
pub enum StoredMessageError {
    #[error("it has format {0}, which is newer than this version of mqgate")]
    Format(u8),
    #[error(transparent)]
    Encoding(#[from] postcard::Error),
}

/// Appends postcard's encoding. It fails only for sequences of unknown length, which nothing that is
/// stored has.
pub fn append_stored(value: &impl Serialize, out: &mut Vec<u8>) {
    _ = postcard::serialize_with_flavor(value, Appender(out));
}

/// Most fields take one byte or none, for which postcard's own writers call `memcpy`.
struct Appender<'a>(&'a mut Vec<u8>);

impl Flavor for Appender<'_> {
    type Output = ();

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match bytes {
            [] => {}
            [byte] => self.0.push(*byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

impl Message {
    pub fn to_stored(&self) -> Bytes {
        self.to_stored_behind(&()).1
    }

    /// The encodings of `head` and of the message, which share one allocation.
    pub fn to_stored_behind(&self, head: &impl Serialize) -> (Bytes, Bytes) {
        // A long message has room for a usual head and envelope, since growing would copy it.
        let size = self.size();
        let mut stored = Vec::with_capacity(size + (size / 16).clamp(640, 4096));
        append_stored(head, &mut stored);
        let head_length = stored.len();
        append_stored(&(FORMAT, self), &mut stored);
        let mut body = Bytes::from(stored);
        (body.split_to(head_length), body)
    }

    pub fn from_stored(stored: &[u8]) -> Result<Self, StoredMessageError> {
        let mut message: Self = match postcard::take_from_bytes(stored)? {
            (FORMAT, message) => postcard::from_bytes(message)?,
            (other, _) => return Err(StoredMessageError::Format(other)),
        };
        if let Content::OpenWire(content) = &mut message.content {
            content.measure();
        }
        Ok(message)
    }
}
