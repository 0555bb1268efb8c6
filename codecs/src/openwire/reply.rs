//! What a server sends. Each function appends one frame.

use std::borrow::Cow;
use std::time::Duration;

use bytes::{BufMut, BytesMut};

use super::cache::{SLOTS, ServerCache};
use super::command::{CACHE, CACHE_SIZE, INACTIVITY, MAGIC, NO_DELAY};
use super::fields::{BLANK_HEADER, Put, frame};
use super::ids::put_xid;
use super::{
    Destination, DestinationKind, Member, Message, MessageId, ProducerId, VERSION, code, primitive,
};
use crate::jms::{Value, Xid};
use crate::length_field;

pub const TEMPORARY_QUEUE_ADVISORIES: &str = "ActiveMQ.Advisory.TempQueue";
pub const TEMPORARY_TOPIC_ADVISORIES: &str = "ActiveMQ.Advisory.TempTopic";

/// The only classes that a client is ever told to instantiate. Version 6 renames them to Jakarta's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exception {
    General,
    IllegalState,
    InvalidClientId,
    InvalidDestination,
    InvalidSelector,
    MessageFormat,
    ResourceAllocation,
    Security,
    TransactionRolledBack,
    /// With XA's code for the error.
    Xa(i32),
}

impl Exception {
    fn put(self, out: &mut BytesMut, text: &str) {
        let class = match self {
            Self::General => "javax.jms.JMSException",
            Self::IllegalState => "javax.jms.IllegalStateException",
            Self::InvalidClientId => "javax.jms.InvalidClientIDException",
            Self::InvalidDestination => "javax.jms.InvalidDestinationException",
            Self::InvalidSelector => "javax.jms.InvalidSelectorException",
            Self::MessageFormat => "javax.jms.MessageFormatException",
            Self::ResourceAllocation => "javax.jms.ResourceAllocationException",
            Self::Security => "java.lang.SecurityException",
            Self::TransactionRolledBack => "javax.jms.TransactionRolledBackException",
            Self::Xa(_) => "javax.transaction.xa.XAException",
        };
        out.put_bool(true);
        out.put_text(Some(class));
        match self {
            Self::Xa(code) => out.put_text(Some(&format!("{text}, xaErrorCode:{code}"))),
            _ => out.put_text(Some(text)),
        }
    }
}

/// Whom a dispatch is for.
pub struct Recipient<'a> {
    pub cache: &'a mut ServerCache,
    pub connection: &'a str,
    pub consumer: Member,
}

fn command(out: &mut BytesMut, code: u8, fields: impl FnOnce(&mut BytesMut)) {
    frame(out, code, |out| {
        out.put_blanks(BLANK_HEADER);
        fields(out);
    });
}

/// An option that is left out counts as declined.
pub fn wire_format(out: &mut BytesMut, inactivity: Duration, has_cache: bool) {
    let milliseconds = Value::Long(inactivity.as_millis().try_into().unwrap_or(i64::MAX));
    let options = [
        (INACTIVITY, milliseconds.clone()),
        ("MaxInactivityDurationInitalDelay", milliseconds),
        (CACHE, Value::Boolean(has_cache)),
        (CACHE_SIZE, Value::Int(length_field(SLOTS))),
        (NO_DELAY, Value::Boolean(true)),
        ("ProviderName", "mqgate".into()),
    ];
    let options = primitive::write_map(&options.map(|(name, value)| (name.to_owned(), value)));
    frame(out, code::WIRE_FORMAT, |out| {
        out.put_slice(MAGIC);
        out.put_i32(VERSION);
        out.put_data(Some(&options));
    });
}

/// Two XA resources are the same if their brokers' ids are.
pub fn broker_info(out: &mut BytesMut, cache: &ServerCache, id: &str, name: &str) {
    command(out, code::BROKER_INFO, |out| {
        cache.put_rare(out, |out| {
            out.put_code(code::BROKER_ID);
            out.put_text(Some(id));
        });
        out.put_blanks(2); // brokerURL, peers
        out.put_text(Some(name));
        out.put_blanks(5 + 8 + 2); // five flags, connectionId, uploadUrl, networkProperties
    });
}

pub fn keep_alive(out: &mut BytesMut) {
    command(out, code::KEEP_ALIVE, |_| {});
}

pub fn response(out: &mut BytesMut, request: i32) {
    command(out, code::RESPONSE, |out| out.put_i32(request));
}

pub fn integer_response(out: &mut BytesMut, request: i32, result: i32) {
    command(out, code::INTEGER_RESPONSE, |out| {
        out.put_i32(request);
        out.put_i32(result);
    });
}

/// The answer to a `ControlCommand`, as another.
pub fn text_response(out: &mut BytesMut, request: i32, text: &str) {
    command(out, code::DATA_RESPONSE, |out| {
        out.put_i32(request);
        out.put_code(code::CONTROL);
        out.put_blanks(BLANK_HEADER);
        out.put_text(Some(text));
    });
}

/// Holds the first 32,767 at most.
pub fn branches_response(out: &mut BytesMut, request: i32, branches: &[Xid]) {
    command(out, code::ARRAY_RESPONSE, |out| {
        let count = i16::try_from(branches.len()).unwrap_or(i16::MAX);
        out.put_i32(request);
        out.put_bool(true);
        out.put_i16(count);
        branches
            .iter()
            .take(count as usize)
            .for_each(|xid| put_xid(out, xid));
    });
}

pub fn exception_response(out: &mut BytesMut, request: i32, exception: Exception, text: &str) {
    command(out, code::EXCEPTION_RESPONSE, |out| {
        out.put_i32(request);
        exception.put(out, text);
    });
}

/// For the connection's `ExceptionListener`. The connection stays open.
pub fn connection_error(out: &mut BytesMut, exception: Exception, text: &str) {
    command(out, code::CONNECTION_ERROR, |out| {
        exception.put(out, text);
        out.put_blanks(1); // connectionId
    });
}

pub fn producer_ack(out: &mut BytesMut, producer: &ProducerId, size: usize) {
    command(out, code::PRODUCER_ACK, |out| {
        producer.put(out);
        out.put_i32(length_field(size));
    });
}

fn dispatch_of(
    out: &mut BytesMut,
    to: Recipient,
    destination: &Destination,
    redeliveries: i32,
    message: impl FnOnce(&mut BytesMut, &mut ServerCache),
) {
    command(out, code::DISPATCH, |out| {
        to.cache.put_consumer(out, to.connection, to.consumer);
        to.cache.put_destination(out, destination);
        message(out, to.cache);
        out.put_i32(redeliveries);
    });
}

fn put_nothing(out: &mut BytesMut, _: &mut ServerCache) {
    out.put_blanks(1);
}

pub fn dispatch(out: &mut BytesMut, to: Recipient, message: &Message, redeliveries: i32) {
    dispatch_of(out, to, &message.destination, redeliveries, |out, cache| {
        message.put(out, cache, redeliveries, put_nothing);
    });
}

/// One message that holds up to 32,767 others, as an array in its `dataStructure`.
pub fn packed_dispatch(
    out: &mut BytesMut,
    to: Recipient,
    cover: &Message,
    parts: &[Message],
    redeliveries: i32,
) {
    dispatch_of(out, to, &cover.destination, redeliveries, |out, cache| {
        cover.put(out, cache, redeliveries, |out, cache| {
            let count = i16::try_from(parts.len()).unwrap_or(i16::MAX);
            out.put_code(code::ARRAY_RESPONSE);
            out.put_blanks(BLANK_HEADER + 4); // and correlationId
            out.put_bool(true);
            out.put_i16(count);
            for part in parts.iter().take(count as usize) {
                part.put(out, cache, redeliveries, put_nothing);
            }
        });
    });
}

/// Ends a browse, or a pull that found nothing.
pub fn empty_dispatch(out: &mut BytesMut, to: Recipient, destination: &Destination) {
    dispatch_of(out, to, destination, 0, put_nothing);
}

/// Tells an advisory consumer that a temporary destination has come or gone.
pub fn advisory(
    out: &mut BytesMut,
    to: Recipient,
    id: MessageId,
    about: &Destination,
    is_added: bool,
) {
    let name = if about.is_topic() {
        TEMPORARY_TOPIC_ADVISORIES
    } else {
        TEMPORARY_QUEUE_ADVISORIES
    };
    let topic = Destination::new(DestinationKind::Topic, name);
    dispatch_of(out, to, &topic, 0, |out, cache| {
        Message::new(id, Cow::Borrowed(&topic)).put(out, cache, 0, |out, cache| {
            out.put_code(code::DESTINATION_INFO);
            out.put_blanks(BLANK_HEADER);
            cache.put_null(out); // connectionId
            cache.put_rare(out, |out| Destination::put(out, Some(about)));
            out.put_bool(!is_added);
            out.put_blanks(8 + 1); // timeout, brokerPath
        });
    });
}
