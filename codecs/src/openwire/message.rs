//! A message, as a producer sends it and a consumer receives it.

use std::borrow::Cow;

use bytes::{BufMut, BytesMut};

use super::fields::{BLANK_HEADER, Put, Reader, Result};
use super::name::Name;
use super::{
    Body, BodyKind, ClientCache, Data, Destination, MessageId, ServerCache, TransactionId,
};

/// The fields that mean something to an application.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message<'a> {
    pub id: MessageId<'a>,
    pub destination: Cow<'a, Destination>,
    /// Where a dead letter was bound.
    pub original_destination: Option<Destination>,
    pub group_id: Option<Cow<'a, str>>,
    pub group_sequence: i32,
    pub correlation_id: Option<Cow<'a, str>>,
    pub persistent: bool,
    /// In milliseconds since 1970, or 0 for never.
    pub expiration: i64,
    pub priority: i8,
    pub reply_to: Option<Cow<'a, Destination>>,
    pub timestamp: i64,
    pub jms_type: Option<Cow<'a, str>>,
    pub body: Body<Data<'a>>,
    /// A [primitive map](super::primitive), or empty.
    pub properties: Data<'a>,
    /// Not read: a sender cannot name itself.
    pub user: Option<String>,
    /// Not read either. When it became visible, if it was delayed, or else 0.
    pub arrival: i64,
}

impl<'a> Message<'a> {
    /// With neither body nor properties.
    pub fn new(id: MessageId<'a>, destination: Cow<'a, Destination>) -> Self {
        Self {
            id,
            destination,
            original_destination: None,
            group_id: None,
            group_sequence: 0,
            correlation_id: None,
            persistent: false,
            expiration: 0,
            priority: 0,
            reply_to: None,
            timestamp: 0,
            jms_type: None,
            body: Body::default(),
            properties: Data::default(),
            user: None,
            arrival: 0,
        }
    }

    /// What a client charges against its producer's window.
    pub fn window_size(&self) -> usize {
        const OVERHEAD: usize = 1024;
        OVERHEAD + self.body.content.as_deref().map_or(0, <[u8]>::len) + self.properties.len()
    }

    /// The ids and destinations.
    pub(super) fn read_start(
        reader: &mut Reader<'a>,
        cache: &mut ClientCache,
    ) -> Result<(Self, Option<TransactionId>)> {
        cache.skip(reader, "producerId")?;
        let destination = cache.required(reader, "destination", Name::destination)?;
        let transaction = cache.optional(reader, "transactionId", Name::transaction)?;
        let original_destination =
            cache.optional(reader, "originalDestination", Name::destination)?;
        let id = MessageId::read(reader, "messageId", cache)?;
        let id = id.ok_or_else(|| reader.missing("messageId"))?;
        cache.skip(reader, "originalTransactionId")?;
        let message = Self {
            original_destination,
            ..Self::new(id, Cow::Owned(destination))
        };
        Ok((message, transaction))
    }

    /// False if it carries a structure, as only messages between brokers do.
    pub(super) fn read_rest(
        &mut self,
        reader: &mut Reader<'a>,
        cache: &mut ClientCache,
        kind: BodyKind,
    ) -> Result<bool> {
        self.group_id = reader.text("groupId")?;
        self.group_sequence = reader.i32("groupSequence")?;
        self.correlation_id = reader.text("correlationId")?;
        self.persistent = reader.bool("persistent")?;
        self.expiration = reader.i64("expiration")?;
        self.priority = reader.i8("priority")?;
        self.reply_to = Name::nested(reader, "replyTo", Name::destination)?.map(Cow::Owned);
        self.timestamp = reader.i64("timestamp")?;
        self.jms_type = reader.text("type")?;
        let content = reader.bytes("content")?.map(Data::Borrowed);
        self.properties = Data::Borrowed(reader.bytes("properties")?.unwrap_or_default());
        self.body = Body {
            kind,
            content,
            is_compressed: false,
        };
        if reader.bool("dataStructure")? {
            return Ok(false);
        }
        cache.skip(reader, "targetConsumerId")?;
        self.body.is_compressed = reader.bool("compressed")?;
        Ok(true)
    }

    /// As a nested structure. `structure` writes the field of that name.
    pub(super) fn put(
        &self,
        out: &mut BytesMut,
        cache: &mut ServerCache,
        redeliveries: i32,
        structure: impl FnOnce(&mut BytesMut, &mut ServerCache),
    ) {
        out.reserve(self.window_size());
        out.put_code(self.body.kind.code());
        out.put_blanks(BLANK_HEADER);
        cache.put_producer(out, &self.id.producer);
        cache.put_destination(out, &self.destination);
        cache.put_null(out); // transactionId
        match &self.original_destination {
            Some(original) => cache.put_rare(out, |out| Destination::put(out, Some(original))),
            None => cache.put_null(out),
        }
        self.id.put(out, cache);
        cache.put_null(out); // originalTransactionId
        out.put_text(self.group_id.as_deref());
        out.put_i32(self.group_sequence);
        out.put_text(self.correlation_id.as_deref());
        out.put_bool(self.persistent);
        out.put_i64(self.expiration);
        out.put_i8(self.priority);
        Destination::put(out, self.reply_to.as_deref());
        out.put_i64(self.timestamp);
        out.put_text(self.jms_type.as_deref());
        out.put_data(self.body.content.as_deref());
        out.put_data(Some(&*self.properties).filter(|map| !map.is_empty()));
        structure(out, cache);
        cache.put_null(out); // targetConsumerId
        out.put_bool(self.body.is_compressed);
        out.put_i32(redeliveries);
        out.put_blanks(1); // brokerPath
        out.put_i64(self.arrival);
        out.put_text(self.user.as_deref());
        // receivedByBridge, droppable, cluster, brokerInTime, brokerOutTime, groupFirstForConsumer
        out.put_blanks(3 + 8 + 8 + 1);
    }
}
