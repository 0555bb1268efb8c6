//! Everything that one end of a channel can say to the other.

use bytes::{Bytes, BytesMut};

use super::{
    Address, ApiHeader, AsyncMessage, Call, Control, Credentials, Direction, InitialData,
    Notification, Piece, RequestMessages, Segment, SegmentType, Sequence, SocketAction, Status,
    UserId, XaCall,
};
use crate::DecodeError;
use crate::wire::{ByteOrder, Reader, Wire, length_field};

#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(
    clippy::large_enum_variant,
    reason = "calls are the common case, and are not worth an allocation"
)]
pub enum Flow {
    InitialData(InitialData),
    UserId(UserId),
    Credentials(Credentials),
    /// Without a body it acknowledges or closes, as the segment's control flags say.
    Status(Option<Status>),
    Heartbeat,
    Message(Piece),
    Resync(Sequence),
    Reset(Sequence),
    SocketAction(SocketAction),
    RequestMessages(RequestMessages),
    AsyncMessage(AsyncMessage),
    Notification(Notification),
    Call(Direction, ApiHeader, Call),
    Xa(Direction, XaCall),
    /// A flow whose body this crate does not know.
    Other(SegmentType, Bytes),
}

impl Flow {
    /// Parses a segment, or a call that has been reassembled.
    pub fn parse(segment: &Segment, fap_level: u8) -> Result<Self, DecodeError> {
        let (kind, direction) = segment.kind.request();
        let reader = &mut Reader::new(
            kind.name().unwrap_or("segment"),
            segment.body.clone(),
            segment.order,
        );
        Ok(match kind {
            SegmentType::INITIAL_DATA => Self::InitialData(reader.read("body")?),
            SegmentType::USER_ID => Self::UserId(reader.read("body")?),
            SegmentType::CONAUTH => Self::Credentials(Credentials::read(reader, fap_level)?),
            SegmentType::STATUS => Self::Status(reader.read_if_any("body")?),
            SegmentType::HEARTBEAT => Self::Heartbeat,
            SegmentType::MESSAGE => Self::Message(Piece::read(reader)?),
            SegmentType::RESYNC => Self::Resync(reader.read("body")?),
            SegmentType::RESET => Self::Reset(reader.read("body")?),
            SegmentType::SOCKET_ACTION => Self::SocketAction(reader.read("body")?),
            SegmentType::REQUEST_MSGS => Self::RequestMessages(reader.read("body")?),
            SegmentType::ASYNC_MESSAGE => Self::AsyncMessage(AsyncMessage::read(
                reader,
                segment.control.contains(Control::FIRST),
            )?),
            SegmentType::NOTIFICATION => Self::Notification(reader.read("body")?),
            SegmentType(0x81..=0x8F) => Self::Call(
                direction,
                reader.read("header")?,
                Call::read(reader, kind, direction)?,
            ),
            SegmentType(0xA1..=0xAA) => Self::Xa(direction, XaCall::read(reader, kind, direction)?),
            _ => Self::Other(kind, reader.take_rest()),
        })
    }

    /// Gives the type and body of its segment.
    pub fn encode(&self, order: ByteOrder, fap_level: u8) -> (SegmentType, Bytes) {
        let mut body = BytesMut::with_capacity(1024);
        let out = &mut body;
        let kind = match self {
            Self::InitialData(data) => written(SegmentType::INITIAL_DATA, data, out, order),
            Self::UserId(user) => written(SegmentType::USER_ID, user, out, order),
            Self::Status(Some(status)) => written(SegmentType::STATUS, status, out, order),
            Self::SocketAction(action) => written(SegmentType::SOCKET_ACTION, action, out, order),
            Self::RequestMessages(request) => {
                written(SegmentType::REQUEST_MSGS, request, out, order)
            }
            Self::Notification(notification) => {
                written(SegmentType::NOTIFICATION, notification, out, order)
            }
            Self::Resync(last) => written(SegmentType::RESYNC, last, out, order),
            Self::Reset(next) => written(SegmentType::RESET, next, out, order),
            Self::Message(piece) => {
                piece.write(out, order);
                SegmentType::MESSAGE
            }
            Self::Status(None) => SegmentType::STATUS,
            Self::Heartbeat => SegmentType::HEARTBEAT,
            Self::Credentials(credentials) => {
                credentials.write(out, order, fap_level);
                SegmentType::CONAUTH
            }
            Self::AsyncMessage(message) => {
                message.write(out, order);
                SegmentType::ASYNC_MESSAGE
            }
            Self::Call(direction, header, call) => {
                header.write(out, order);
                call.write(out, order, *direction);
                finish_call(*direction, call.kind(), out)
            }
            Self::Xa(direction, call) => {
                call.write(out, order);
                finish_call(*direction, call.kind, out)
            }
            Self::Other(kind, body) => return (*kind, body.clone()),
        };
        (kind, body.freeze())
    }
}

fn written(
    kind: SegmentType,
    body: &impl Wire,
    out: &mut BytesMut,
    order: ByteOrder,
) -> SegmentType {
    body.write(out, order);
    kind
}

/// A reply's header begins with its length, which is known only once the rest is written.
fn finish_call(direction: Direction, request: SegmentType, out: &mut BytesMut) -> SegmentType {
    if direction == Direction::Request {
        return request;
    }
    let length = length_field(Address::Channel.header_length() + out.len());
    out.iter_mut()
        .zip(length.to_be_bytes())
        .for_each(|(to, from)| *to = from);
    SegmentType(request.0.wrapping_add(SegmentType::REPLY_OFFSET))
}
