//! A message as the journal holds it: a format number, then the message in postcard's encoding.
//!
//! postcard writes fields and variants by position. To change [`Message`] or any type inside it,
//! take the next format number and keep a copy of the old types here to read the old one.

use bytes::Bytes;

use super::{Content, Message};

const FORMAT: u8 = 1;

#[derive(Debug, thiserror::Error)]
pub enum StoredMessageError {
    #[error("it has format {0}, which is newer than this version of mqgate")]
    Format(u8),
    #[error(transparent)]
    Encoding(#[from] postcard::Error),
}

impl Message {
    pub fn to_stored(&self) -> Bytes {
        let buffer = Vec::with_capacity(self.size() + 512);
        // It fails only for sequences of unknown length, which a message does not have.
        postcard::to_io(&(FORMAT, self), buffer)
            .unwrap_or_default()
            .into()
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
