//! The small structures that name things.

use std::borrow::Cow;
use std::fmt;

use bytes::{BufMut, BytesMut};
use serde::{Deserialize, Serialize};

use super::cache::{ClientCache, ServerCache};
use super::fields::{Put, Reader, Result};
use super::name::Name;
use super::{NAME_LENGTH_MAX, code};
use crate::jms::Xid;

/// Stored by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DestinationKind {
    Queue,
    Topic,
    TemporaryQueue,
    TemporaryTopic,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Destination {
    pub kind: DestinationKind,
    pub name: String,
}

/// A producer or consumer, within its connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Member {
    pub session: i64,
    pub value: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProducerId<'a> {
    pub connection: Cow<'a, str>,
    pub member: Member,
}

/// Clients tell messages apart by producer and sequence number alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MessageId<'a> {
    /// What the application sees in place of the other fields.
    pub text: Option<Cow<'a, str>>,
    pub producer: ProducerId<'a>,
    pub sequence: i64,
    pub broker_sequence: i64,
}

/// The numbers of a [`MessageId`], as an acknowledgement repeats them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AckedId {
    pub producer: Member,
    pub sequence: i64,
    pub broker_sequence: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TransactionId {
    /// Numbered within its connection.
    Local(i64),
    Xa(Xid),
}

pub(super) const FIRST_DESTINATION_CODE: u8 = 100;

impl Destination {
    pub fn new(kind: DestinationKind, name: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.into(),
        }
    }

    pub fn is_topic(&self) -> bool {
        matches!(
            self.kind,
            DestinationKind::Topic | DestinationKind::TemporaryTopic
        )
    }

    pub fn is_temporary(&self) -> bool {
        matches!(
            self.kind,
            DestinationKind::TemporaryQueue | DestinationKind::TemporaryTopic
        )
    }

    pub(super) fn put(out: &mut BytesMut, destination: Option<&Self>) {
        out.put_optional(destination, |out, Self { kind, name }| {
            out.put_u8(FIRST_DESTINATION_CODE + *kind as u8);
            out.put_text(Some(name));
        });
    }
}

impl Member {
    pub(super) fn put_consumer(self, out: &mut BytesMut, connection: &str) {
        out.put_code(code::CONSUMER_ID);
        out.put_text(Some(connection));
        out.put_i64(self.session);
        out.put_i64(self.value);
    }
}

impl ProducerId<'_> {
    pub(super) fn put(&self, out: &mut BytesMut) {
        out.put_code(code::PRODUCER_ID);
        out.put_text(Some(&self.connection));
        out.put_i64(self.member.value);
        out.put_i64(self.member.session);
    }
}

impl fmt::Display for ProducerId<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Member { session, value } = self.member;
        write!(out, "{}:{session}:{value}", self.connection)
    }
}

impl<'a> MessageId<'a> {
    pub(super) fn read(
        reader: &mut Reader<'a>,
        field: &'static str,
        cache: &mut ClientCache,
    ) -> Result<Option<Self>> {
        reader.optional(field, |reader, field| {
            reader.expect(field, code::MESSAGE_ID)?;
            Ok(Self {
                text: reader.text(field)?,
                producer: (cache.optional(reader, field, Name::producer)?).unwrap_or_default(),
                sequence: reader.i64(field)?,
                broker_sequence: reader.i64(field)?,
            })
        })
    }

    pub(super) fn put(&self, out: &mut BytesMut, cache: &mut ServerCache) {
        out.put_code(code::MESSAGE_ID);
        out.put_text(self.text.as_deref());
        cache.put_producer(out, &self.producer);
        out.put_i64(self.sequence);
        out.put_i64(self.broker_sequence);
    }

    /// As `JMSMessageID`. It is made for every message, and `format!` takes several times as long.
    pub fn to_text(&self) -> String {
        if let Some(text) = &self.text {
            return ["ID:", text.strip_prefix("ID:").unwrap_or(text)].concat();
        }
        let ProducerId { connection, member } = &self.producer;
        let mut text = String::with_capacity(connection.len() + 16);
        text.push_str(connection);
        for number in [member.session, member.value, self.sequence] {
            text.push(':');
            text.push_str(itoa::Buffer::new().format(number));
        }
        text
    }

    /// Gives the id the producer and sequence number that its text spells, in place of that text.
    /// The application sees the same, and its client has no text to read and to repeat.
    pub fn adopt_text(&mut self) {
        if let Some(Cow::Borrowed(text)) = self.text
            && let Some((rest, sequence)) = split_number(text)
            && let Some((rest, value)) = split_number(rest)
            && let Some((connection, session)) = split_number(rest)
            && connection.starts_with("ID:")
            && connection.len() <= NAME_LENGTH_MAX
        {
            let (connection, member) = (connection.into(), Member { session, value });
            self.producer = ProducerId { connection, member };
            (self.text, self.sequence) = (None, sequence);
        }
    }
}

/// What comes before the last colon, and the number after it, if Java would print that so.
#[inline]
pub fn split_number(text: &str) -> Option<(&str, i64)> {
    let colon = text.bytes().rposition(|byte| byte == b':')?;
    let number = match &text.as_bytes()[colon + 1..] {
        b"0" => 0,
        digits @ [b'1'..=b'9', ..] => digits.iter().try_fold(0_i64, |sum, digit| {
            let digit = char::from(*digit).to_digit(10)?;
            sum.checked_mul(10)?.checked_add(digit.into())
        })?,
        _ => return None,
    };
    Some((&text[..colon], number))
}

impl AckedId {
    pub(super) fn read(
        reader: &mut Reader,
        field: &'static str,
        cache: &mut ClientCache,
    ) -> Result<Option<Self>> {
        reader.optional(field, |reader, field| {
            reader.expect(field, code::MESSAGE_ID)?;
            reader.skip_text(field)?;
            Ok(Self {
                producer: (cache.optional(reader, field, Name::sender)?).unwrap_or_default(),
                sequence: reader.i64(field)?,
                broker_sequence: reader.i64(field)?,
            })
        })
    }
}

pub(super) fn put_xid(out: &mut BytesMut, xid: &Xid) {
    out.put_code(code::XA_TRANSACTION_ID);
    out.put_i32(xid.format);
    out.put_data(Some(&xid.global));
    out.put_data(Some(&xid.branch));
}

/// The brokers that something has passed through.
pub(super) fn skip_path(reader: &mut Reader, field: &'static str) -> Result<()> {
    for _ in 0..reader.optional(field, Reader::i16)?.unwrap_or(0) {
        reader.optional(field, |reader, field| {
            reader.expect(field, code::BROKER_ID)?;
            reader.skip_text(field)
        })?;
    }
    Ok(())
}
