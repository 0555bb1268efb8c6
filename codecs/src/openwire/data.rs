//! A message's bytes on their way between a frame and a store.

use std::ops::Deref;

use bytes::Bytes;

/// Borrowed wherever that is possible: the first clone of a [`Bytes`] allocates, and each clone and
/// drop after it writes to that allocation.
#[derive(Clone, Debug)]
pub enum Data<'a> {
    Borrowed(&'a [u8]),
    Owned(Bytes),
}

impl Data<'_> {
    /// Copies what is borrowed, since a slice would keep a socket's whole buffer alive.
    pub fn to_bytes(&self) -> Bytes {
        match self {
            Self::Borrowed(bytes) => Bytes::copy_from_slice(bytes),
            Self::Owned(bytes) => bytes.clone(),
        }
    }
}

impl Default for Data<'_> {
    fn default() -> Self {
        Self::Borrowed(&[])
    }
}

impl From<Vec<u8>> for Data<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Owned(bytes.into())
    }
}

impl Deref for Data<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Owned(bytes) => bytes,
        }
    }
}

impl PartialEq for Data<'_> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Data<'_> {}
