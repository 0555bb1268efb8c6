//! Reads an id or a destination, of whatever kind.

use super::cache::ClientCache;
use super::fields::{Reader, Result};
use super::ids::FIRST_DESTINATION_CODE;
use super::{
    Destination, DestinationKind, Member, NAME_LENGTH_MAX, ProducerId, TransactionId, code,
};
use crate::jms::Xid;

/// Takes what a field is wanted for from a name of the right kind.
pub(super) type Pick<T> = fn(&Name) -> Option<T>;

/// Whatever a slot of the cache can hold.
pub(super) enum Name {
    Null,
    Destination(Destination),
    Connection(String),
    Session(i64),
    Consumer(Member),
    Producer(ProducerId<'static>),
    Transaction(TransactionId),
}

impl Name {
    pub fn read(reader: &mut Reader, field: &'static str, cache: &mut ClientCache) -> Result<Self> {
        match reader.optional(field, Reader::u8)? {
            Some(code::LOCAL_TRANSACTION_ID) => {
                let number = reader.i64(field)?;
                let flat = |reader: &mut Reader, field, _: &mut _| Self::read_flat(reader, field);
                cache.field(reader, field, flat, |_| Some(()))?;
                Ok(Self::Transaction(TransactionId::Local(number)))
            }
            code => Self::read_fields(reader, field, code),
        }
    }

    /// Any but a local transaction's id, which holds another name.
    fn read_flat(reader: &mut Reader, field: &'static str) -> Result<Self> {
        let code = reader.optional(field, Reader::u8)?;
        Self::read_fields(reader, field, code)
    }

    fn read_fields(reader: &mut Reader, field: &'static str, code: Option<u8>) -> Result<Self> {
        use DestinationKind::*;
        let Some(code) = code else {
            return Ok(Self::Null);
        };
        Ok(match code {
            code::CONNECTION_ID => Self::Connection(reader.string(field)?),
            code::SESSION_ID => {
                reader.skip_text(field)?;
                Self::Session(reader.i64(field)?)
            }
            code::CONSUMER_ID => {
                reader.skip_text(field)?;
                Self::Consumer(Member {
                    session: reader.i64(field)?,
                    value: reader.i64(field)?,
                })
            }
            code::PRODUCER_ID => Self::Producer(ProducerId {
                connection: reader.string(field)?.into(),
                member: Member {
                    value: reader.i64(field)?,
                    session: reader.i64(field)?,
                },
            }),
            code::XA_TRANSACTION_ID => {
                Self::Transaction(TransactionId::Xa(read_xid(reader, field)?))
            }
            _ => {
                let kinds = [Queue, Topic, TemporaryQueue, TemporaryTopic];
                let kind = kinds.get(usize::from(code.wrapping_sub(FIRST_DESTINATION_CODE)));
                let kind = *kind.ok_or_else(|| reader.unexpected(field, code))?;
                Self::Destination(Destination::new(kind, reader.string(field)?))
            }
        })
    }

    /// For a field that never uses the cache.
    pub fn nested<T>(reader: &mut Reader, field: &'static str, pick: Pick<T>) -> Result<Option<T>> {
        Self::read_flat(reader, field)?.pick(reader, field, pick)
    }

    #[inline]
    pub fn pick<T>(
        &self,
        reader: &Reader,
        field: &'static str,
        pick: Pick<T>,
    ) -> Result<Option<T>> {
        if matches!(self, Self::Null) {
            return Ok(None);
        }
        let wrong = || reader.invalid(field, "a structure of this type cannot stand here");
        pick(self).ok_or_else(wrong).map(Some)
    }

    /// A text that is too long stays so, but only just.
    pub fn shorten(&mut self) {
        let text = match self {
            Self::Destination(Destination { name, .. }) | Self::Connection(name) => name,
            Self::Producer(id) => id.connection.to_mut(),
            _ => return,
        };
        text.truncate(text.ceil_char_boundary(NAME_LENGTH_MAX + 1));
        text.shrink_to_fit();
    }

    pub fn destination(&self) -> Option<Destination> {
        match self {
            Self::Destination(destination) => Some(destination.clone()),
            _ => None,
        }
    }

    pub fn connection(&self) -> Option<String> {
        match self {
            Self::Connection(id) => Some(id.clone()),
            _ => None,
        }
    }

    pub fn consumer(&self) -> Option<Member> {
        match self {
            Self::Consumer(id) => Some(*id),
            _ => None,
        }
    }

    pub fn producer(&self) -> Option<ProducerId<'static>> {
        match self {
            Self::Producer(id) => Some(id.clone()),
            _ => None,
        }
    }

    /// A producer, without its connection.
    pub fn sender(&self) -> Option<Member> {
        match self {
            Self::Producer(id) => Some(id.member),
            _ => None,
        }
    }

    pub fn transaction(&self) -> Option<TransactionId> {
        match self {
            Self::Transaction(id) => Some(id.clone()),
            _ => None,
        }
    }
}

fn read_xid(reader: &mut Reader, field: &'static str) -> Result<Xid> {
    let format = reader.i32(field)?;
    let mut part = || match reader.bytes(field)?.unwrap_or_default() {
        part if part.len() <= Xid::PART_LENGTH_MAX => Ok(part.to_vec()),
        _ => Err(reader.invalid(field, "a part of the XID is longer than XA allows")),
    };
    Ok(Xid {
        format,
        global: part()?,
        branch: part()?,
    })
}
