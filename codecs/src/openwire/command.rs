//! What a client sends. Fields that a gateway has no use for are passed over.

use std::borrow::Cow;
use std::time::Duration;

use super::cache::{ClientCache, SLOTS};
use super::fields::{Reader, Result};
use super::ids::skip_path;
use super::name::Name;
use super::{AckedId, BodyKind, Destination, Member, Message, TransactionId, code, primitive};
use crate::jms::Value;

pub(super) const MAGIC: &[u8; 8] = b"ActiveMQ";
pub(super) const INACTIVITY: &str = "MaxInactivityDuration";
pub(super) const CACHE: &str = "CacheEnabled";
pub(super) const CACHE_SIZE: &str = "CacheSize";
pub(super) const NO_DELAY: &str = "TcpNoDelayEnabled";
const BLOB_MESSAGE: u8 = 29;

/// The first frame. Of the client's offers about the encoding, the server takes only the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WireFormat {
    pub version: i32,
    /// For how long either side may be silent. Zero is for ever.
    pub inactivity: Duration,
    /// False too if it has fewer slots than the server's.
    pub has_cache: bool,
    /// Whether the client has asked for Nagle's algorithm on its socket.
    pub gathers_writes: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub id: i32,
    pub wants_response: bool,
}

/// Any later frame.
#[derive(Debug, PartialEq)]
pub struct Request<'a> {
    pub header: Header,
    pub command: Command<'a>,
}

#[derive(Debug, PartialEq)]
pub enum Command<'a> {
    Connection(ConnectionInfo),
    Consumer(ConsumerInfo),
    Producer {
        id: Member,
        destination: Option<Destination>,
        /// How many bytes it sends before it waits for a `ProducerAck`. Zero is no limit.
        window: usize,
    },
    Transaction(TransactionStep, TransactionId),
    Recover,
    Destination {
        destination: Destination,
        is_added: bool,
    },
    Unsubscribe {
        name: String,
    },
    /// With the broker's sequence number of the last message that the application was given: -1
    /// for none, and -2 if that is unknown.
    Remove(Removal, i64),
    Prefetch {
        consumer: Member,
        size: i32,
    },
    /// The timeout is in milliseconds: 0 is for ever, and below that not at all.
    Pull {
        consumer: Member,
        timeout: i64,
    },
    Ack(Ack<'a>),
    Send(Message<'a>, Option<TransactionId>),
    /// A message that can be read only in part, and why.
    Unsendable(Message<'a>, Option<TransactionId>, &'static str),
    /// Free text, to which ActiveMQ gives no meaning.
    Control(String),
    KeepAlive,
    Shutdown,
    /// It needs no more than an answer.
    Formality,
    Unknown(u8),
}

#[derive(Clone, PartialEq, Eq)]
pub struct ConnectionInfo {
    pub id: String,
    pub client_id: String,
    pub user: String,
    pub password: String,
    /// Whether the client reconnects by itself, and then repeats what had no answer.
    pub is_fault_tolerant: bool,
    pub is_reconnect: bool,
}

/// Without the password.
impl std::fmt::Debug for ConnectionInfo {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            out,
            "{:?} as {:?} of user {:?}",
            self.id, self.client_id, self.user
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumerInfo {
    pub id: Member,
    pub is_browser: bool,
    pub destination: Destination,
    pub prefetch: i32,
    pub selector: String,
    pub subscription: Option<String>,
    pub no_local: bool,
    pub is_exclusive: bool,
    pub is_retroactive: bool,
    /// It sends no acknowledgement until it has a batch of them.
    pub batches_acks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Connection,
    Session(i64),
    Consumer(Member),
    Producer(Member),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionStep {
    Begin,
    Prepare,
    CommitOnePhase,
    CommitTwoPhase,
    Rollback,
    Forget,
    End,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ack<'a> {
    pub consumer: Member,
    pub transaction: Option<TransactionId>,
    pub kind: AckKind,
    pub first: Option<AckedId>,
    pub last: Option<AckedId>,
    pub count: i32,
    /// The text of a poison acknowledgement's exception.
    pub cause: Cow<'a, str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AckKind {
    Delivered,
    Poison,
    Standard,
    Redelivered,
    Individual,
    Unmatched,
    Expired,
}

/// The version and the map of options in a `WireFormatInfo`.
pub(super) fn read_greeting(frame: &[u8]) -> Result<(i32, &[u8])> {
    let mut reader = Reader::new("WireFormatInfo", frame);
    if reader.u8("type")? != code::WIRE_FORMAT || reader.take("magic", MAGIC.len())? != MAGIC {
        return Err(reader.invalid("magic", "this is not OpenWire"));
    }
    let version = reader.i32("version")?;
    Ok((version, reader.bytes("properties")?.unwrap_or_default()))
}

impl WireFormat {
    /// `frame` is without its length.
    pub fn parse(frame: &[u8]) -> Result<Self> {
        let (version, options) = read_greeting(frame)?;
        let number = |name| {
            let number = primitive::find(options, name).and_then(|value| value.to_i64());
            number.unwrap_or(0).max(0).cast_unsigned()
        };
        Ok(Self {
            version,
            inactivity: Duration::from_millis(number(INACTIVITY)),
            has_cache: primitive::find(options, CACHE) == Some(Value::Boolean(true))
                && number(CACHE_SIZE) >= SLOTS as u64,
            gathers_writes: primitive::find(options, NO_DELAY) == Some(Value::Boolean(false)),
        })
    }
}

impl<'a> Request<'a> {
    /// `frame` is without its length. If it is not `whole`, only a message is accepted, and that as
    /// [`Command::Unsendable`].
    pub fn parse(frame: &'a [u8], is_whole: bool, cache: &mut ClientCache) -> Result<Self> {
        cache.begin_frame();
        let reader = &mut Reader::new("command", frame);
        let code = reader.u8("type")?;
        let header = Header {
            id: reader.i32("commandId")?,
            wants_response: reader.bool("responseRequired")?,
        };
        let kind = BodyKind::of_code(code);
        let command = if kind.is_some() || code == BLOB_MESSAGE {
            send(reader, cache, kind, is_whole)?
        } else if is_whole {
            command(reader, cache, code)?
        } else {
            return Err(reader.invalid("length", "only a message may be this long"));
        };
        Ok(Self { header, command })
    }
}

fn send<'a>(
    reader: &mut Reader<'a>,
    cache: &mut ClientCache,
    kind: Option<BodyKind>,
    is_whole: bool,
) -> Result<Command<'a>> {
    reader.structure = "Message";
    let (mut message, transaction) = Message::read_start(reader, cache)?;
    let flaw = if !is_whole {
        "the message is longer than the queue manager's MAXMSGL"
    } else if !message.read_rest(reader, cache, kind.unwrap_or_default())? {
        "a message with a dataStructure is not passed on"
    } else if kind.is_none() {
        "blob messages are not supported"
    } else {
        return Ok(Command::Send(message, transaction));
    };
    Ok(Command::Unsendable(message, transaction, flaw))
}

fn command<'a>(reader: &mut Reader<'a>, cache: &mut ClientCache, code: u8) -> Result<Command<'a>> {
    type Read = for<'a> fn(&mut Reader<'a>, &mut ClientCache) -> Result<Command<'a>>;
    let (structure, read): (_, Read) = match code {
        code::CONNECTION_INFO => ("ConnectionInfo", connection),
        code::CONSUMER_INFO => ("ConsumerInfo", consumer),
        code::PRODUCER_INFO => ("ProducerInfo", producer),
        code::TRANSACTION_INFO => ("TransactionInfo", transaction),
        code::DESTINATION_INFO => ("DestinationInfo", destination),
        code::REMOVE_SUBSCRIPTION => ("RemoveSubscriptionInfo", unsubscribe),
        code::REMOVE => ("RemoveInfo", remove),
        code::CONSUMER_CONTROL => ("ConsumerControl", prefetch),
        code::PULL => ("MessagePull", pull),
        code::ACK => ("MessageAck", ack),
        code::CONTROL => ("ControlCommand", |reader, _| {
            reader.string("command").map(Command::Control)
        }),
        code::SESSION_INFO => ("SessionInfo", |reader, cache| {
            cache.skip(reader, "sessionId").map(|()| Command::Formality)
        }),
        code::KEEP_ALIVE => return Ok(Command::KeepAlive),
        code::SHUTDOWN => return Ok(Command::Shutdown),
        // After a failover, a client sends a response in place of a request that it has repeated.
        code::FLUSH | code::CONNECTION_CONTROL | code::RESPONSE => return Ok(Command::Formality),
        other => return Ok(Command::Unknown(other)),
    };
    reader.structure = structure;
    read(reader, cache)
}

fn connection<'a>(reader: &mut Reader<'a>, cache: &mut ClientCache) -> Result<Command<'a>> {
    let id = cache.required(reader, "connectionId", Name::connection)?;
    let client_id = reader.string("clientId")?;
    let (password, user) = (reader.string("password")?, reader.string("userName")?);
    skip_path(reader, "brokerPath")?;
    reader.take("flags", 3)?;
    Ok(Command::Connection(ConnectionInfo {
        id,
        client_id,
        user,
        password,
        is_fault_tolerant: reader.bool("faultTolerant")?,
        is_reconnect: reader.bool("failoverReconnect")?,
    }))
}

fn consumer<'a>(reader: &mut Reader<'a>, cache: &mut ClientCache) -> Result<Command<'a>> {
    let id = cache.required(reader, "consumerId", Name::consumer)?;
    let is_browser = reader.bool("browser")?;
    let destination = cache.required(reader, "destination", Name::destination)?;
    let prefetch = reader.i32("prefetchSize")?;
    reader.i32("maximumPendingMessageLimit")?;
    reader.bool("dispatchAsync")?;
    let selector = reader.string("selector")?;
    reader.skip_text("clientId")?;
    Ok(Command::Consumer(ConsumerInfo {
        id,
        is_browser,
        destination,
        prefetch,
        selector,
        subscription: reader.text("subscriptionName")?.map(Cow::into_owned),
        no_local: reader.bool("noLocal")?,
        is_exclusive: reader.bool("exclusive")?,
        is_retroactive: reader.bool("retroactive")?,
        batches_acks: optimized_acknowledge(reader)?,
    }))
}

/// Only a broker sends a predicate, whose layout is not read.
fn optimized_acknowledge(reader: &mut Reader) -> Result<bool> {
    reader.i8("priority")?;
    skip_path(reader, "brokerPath")?;
    if reader.bool("additionalPredicate")? {
        return Ok(false);
    }
    reader.bool("networkSubscription")?;
    reader.bool("optimizedAcknowledge")
}

fn producer<'a>(reader: &mut Reader<'a>, cache: &mut ClientCache) -> Result<Command<'a>> {
    let id = cache.required(reader, "producerId", Name::sender)?;
    let destination = cache.optional(reader, "destination", Name::destination)?;
    skip_path(reader, "brokerPath")?;
    reader.bool("dispatchAsync")?;
    Ok(Command::Producer {
        id,
        destination,
        window: reader.i32("windowSize")?.try_into().unwrap_or(0),
    })
}

fn transaction<'a>(reader: &mut Reader<'a>, cache: &mut ClientCache) -> Result<Command<'a>> {
    cache.skip(reader, "connectionId")?;
    let id = cache.optional(reader, "transactionId", Name::transaction)?;
    let step = match reader.u8("type")? {
        0 => TransactionStep::Begin,
        1 => TransactionStep::Prepare,
        2 => TransactionStep::CommitOnePhase,
        3 => TransactionStep::CommitTwoPhase,
        4 => TransactionStep::Rollback,
        5 => return Ok(Command::Recover),
        6 => TransactionStep::Forget,
        7 => TransactionStep::End,
        other => return Err(reader.invalid("type", format!("there is no step {other}"))),
    };
    let id = id.ok_or_else(|| reader.missing("transactionId"))?;
    Ok(Command::Transaction(step, id))
}

fn destination<'a>(reader: &mut Reader<'a>, cache: &mut ClientCache) -> Result<Command<'a>> {
    cache.skip(reader, "connectionId")?;
    Ok(Command::Destination {
        destination: cache.required(reader, "destination", Name::destination)?,
        is_added: reader.u8("operationType")? == 0,
    })
}

fn unsubscribe<'a>(reader: &mut Reader<'a>, cache: &mut ClientCache) -> Result<Command<'a>> {
    cache.skip(reader, "connectionId")?;
    Ok(Command::Unsubscribe {
        name: reader.string("subscriptionName")?,
    })
}

fn remove<'a>(reader: &mut Reader<'a>, cache: &mut ClientCache) -> Result<Command<'a>> {
    let removal = cache.required(reader, "objectId", |name| match name {
        Name::Connection(_) => Some(Removal::Connection),
        Name::Session(number) => Some(Removal::Session(*number)),
        Name::Consumer(id) => Some(Removal::Consumer(*id)),
        Name::Producer(id) => Some(Removal::Producer(id.member)),
        _ => None,
    })?;
    Ok(Command::Remove(
        removal,
        reader.i64("lastDeliveredSequenceId")?,
    ))
}

fn prefetch<'a>(reader: &mut Reader<'a>, _: &mut ClientCache) -> Result<Command<'a>> {
    Name::nested(reader, "destination", Name::destination)?;
    reader.bool("close")?;
    let consumer = Name::nested(reader, "consumerId", Name::consumer)?;
    Ok(Command::Prefetch {
        consumer: consumer.ok_or_else(|| reader.missing("consumerId"))?,
        size: reader.i32("prefetch")?,
    })
}

fn pull<'a>(reader: &mut Reader<'a>, cache: &mut ClientCache) -> Result<Command<'a>> {
    let consumer = cache.required(reader, "consumerId", Name::consumer)?;
    cache.skip(reader, "destination")?;
    let timeout = reader.i64("timeout")?;
    reader.skip_text("correlationId")?;
    AckedId::read(reader, "messageId", cache)?;
    Ok(Command::Pull { consumer, timeout })
}

fn ack<'a>(reader: &mut Reader<'a>, cache: &mut ClientCache) -> Result<Command<'a>> {
    use AckKind::*;
    cache.skip(reader, "destination")?;
    let transaction = cache.optional(reader, "transactionId", Name::transaction)?;
    let consumer = cache.required(reader, "consumerId", Name::consumer)?;
    let kinds = [
        Delivered,
        Poison,
        Standard,
        Redelivered,
        Individual,
        Unmatched,
        Expired,
    ];
    let kind = kinds.get(usize::from(reader.u8("ackType")?));
    let kind = *kind.ok_or_else(|| reader.invalid("ackType", "there is no such kind"))?;
    let first = AckedId::read(reader, "firstMessageId", cache)?;
    let last = AckedId::read(reader, "lastMessageId", cache)?;
    let count = reader.i32("messageCount")?;
    let cause = reader.optional("poisonCause", |reader, field| {
        reader.skip_text(field)?;
        reader.text(field)
    })?;
    let cause = cause.flatten().unwrap_or_default();
    Ok(Command::Ack(Ack {
        consumer,
        transaction,
        kind,
        first,
        last,
        count,
        cause,
    }))
}
