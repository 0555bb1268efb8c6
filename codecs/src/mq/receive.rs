//! How a client receives on a shared conversation: it asks for messages, and the server pushes them.

use bytes::{Bytes, BytesMut};

use super::{Descriptor, Encoding, GetFlags, Id, MatchOptions, MessageFlags, MessageToken, Reason};
use crate::DecodeError;
use crate::ccsid::Ccsid;
use crate::wire::{ByteOrder, Reader, Wire, code, flags, layout, length_field, pad};

flags! {
    RequestFlags(u32) {
        LISTENER = 0x01,
        POLL = 0x02,
        FINAL = 0x04,
        SYNCHRONOUS = 0x08,
        NEW_SELECTION = 0x10,
    }
}

layout! {
    /// Which messages a handle wants, and in what form. It holds until the next one.
    Selection("REQUEST_MSGS selection") {
        index: u16,
        descriptor_version: u16,
        ccsid: Ccsid,
        encoding: Encoding,
        sequence: i32,
        offset: i32,
        matching: MatchOptions,
        message_id: Id [matching.contains(MatchOptions::MSG_ID)],
        correlation_id: Id [matching.contains(MatchOptions::CORREL_ID)],
        group_id: Id [matching.contains(MatchOptions::GROUP_ID)],
        token: MessageToken [matching.contains(MatchOptions::MSG_TOKEN)],
    }
}

layout! {
    RequestMessages("REQUEST_MSGS") {
        version: i32 = 1,
        handle: i32,
        /// Since the last request, counting 364 for each descriptor.
        bytes_received: i32,
        /// 1 asks for one message; more is read-ahead.
        bytes_wanted: i32,
        message_length_max: i32,
        options: GetFlags,
        wait: i32,
        queue_status: u32,
        flags: RequestFlags,
        /// The global index of the last message that the client has seen.
        seen: u32,
        selection: Selection [flags.contains(RequestFlags::NEW_SELECTION)],
    }
}

code! {
    NotificationCode(i32) {
        GET_INHIBITED = 1,
        GET_ALLOWED = 2,
        CONNECTION_STATE = 3,
        CONNECTION_STATE_REPLY = 4,
        QUEUE_STATE = 5,
        QUEUE_STATE_REPLY = 6,
        QUIESCING = 7,
        TRANSACTION_ALLOWED = 8,
        TRANSACTION_REVOKE = 9,
        TRANSACTION_REVOKE_REPLY = 10,
        CHECK_MESSAGE = 11,
        BROWSE_FIRST = 12,
        MESSAGE_TOO_LARGE = 13,
        STREAMING_FAILURE = 14,
        CLIENT_QUEUE_EMPTY = 15,
        TRANSACTION_PAUSED = 16,
        RECONNECTION_COMPLETE = 17,
    }
}

layout! {
    Notification("NOTIFICATION") {
        version: i32 = 1,
        /// -1 for the whole conversation.
        handle: i32,
        code: NotificationCode,
        value: i32,
    }
}

layout! {
    /// Opens every segment of a pushed message.
    PieceHeader("ASYNC_MESSAGE") {
        version: i32 = 1,
        handle: i32,
        /// Counts the messages of the handle, from 1.
        index: u32,
        /// Counts the messages of the conversation, from 1.
        global_index: u32,
        /// Of the data in this segment.
        length: i32,
        piece: u16,
        selection_index: u16,
    }
}

layout! {
    PushSummary("ASYNC_MESSAGE summary") {
        reason: Reason,
        /// Less than the message's if it is truncated.
        sent_length: i32,
        message_length: i32,
        token: MessageToken,
        status: u16 = 1,
    }
}

impl PushSummary {
    /// The client reports a message's group and segment status from this, not from its descriptor.
    pub fn status_of(flags: MessageFlags) -> u16 {
        let mut flags = flags & MessageFlags::all();
        // Of each pair, only the one that applies is set.
        flags.set(
            MessageFlags::IN_GROUP,
            flags.contains(MessageFlags::IN_GROUP) && !flags.contains(MessageFlags::LAST_IN_GROUP),
        );
        flags.set(
            MessageFlags::SEGMENT,
            flags.contains(MessageFlags::SEGMENT) && !flags.contains(MessageFlags::LAST_SEGMENT),
        );
        (flags.bits() << 1) as u16 | 1
    }
}

/// What only the first segment of a pushed message has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PushStart {
    pub summary: PushSummary,
    /// At most 255 bytes.
    pub queue_name: Bytes,
    pub descriptor: Descriptor,
}

/// One segment of a pushed message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AsyncMessage {
    pub header: PieceHeader,
    pub start: Option<PushStart>,
    pub data: Bytes,
}

/// The most that a first segment holds beside its data: both headers, a name and a descriptor.
const FIRST_PIECE_OVERHEAD: usize = 36 + 56 + 48 + 364;

impl AsyncMessage {
    /// Cuts a message into segments of at most `length_max` bytes, each with whether it is the last.
    pub fn pieces(
        header: PieceHeader,
        start: PushStart,
        data: Bytes,
        length_max: usize,
    ) -> impl Iterator<Item = (Self, bool)> {
        let room = length_max.saturating_sub(FIRST_PIECE_OVERHEAD).max(4) & !3;
        let count = data.len().div_ceil(room).max(1);
        let mut start = Some(start);
        (0..count).map(move |piece| {
            let data = data.slice(piece * room..data.len().min((piece + 1) * room));
            // The counter wraps in the longest messages.
            let header = PieceHeader {
                length: length_field(data.len()),
                piece: piece as u16,
                ..header
            };
            (
                Self {
                    header,
                    start: start.take(),
                    data,
                },
                piece + 1 == count,
            )
        })
    }

    pub(super) fn read(reader: &mut Reader, is_first: bool) -> Result<Self, DecodeError> {
        let header: PieceHeader = reader.read("header")?;
        let mut start = None;
        if is_first {
            let summary = reader.read("summary")?;
            let name_length: u8 = reader.read("queue_name_length")?;
            let queue_name = reader.take("queue_name", name_length)?;
            reader.skip_padding();
            start = Some(PushStart {
                summary,
                queue_name,
                descriptor: reader.read("descriptor")?,
            });
        }
        Ok(Self {
            header,
            start,
            data: reader.take("data", header.length)?,
        })
    }

    pub(super) fn write(&self, out: &mut BytesMut, order: ByteOrder) {
        let beginning = out.len();
        self.header.write(out, order);
        if let Some(start) = &self.start {
            start.summary.write(out, order);
            let name_length = u8::try_from(start.queue_name.len()).unwrap_or(u8::MAX);
            name_length.write(out, order);
            out.extend(start.queue_name.iter().take(name_length.into()));
            pad(out, beginning, b' ');
            start.descriptor.write(out, order);
        }
        out.extend_from_slice(&self.data);
    }
}
