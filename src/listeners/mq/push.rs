//! What the server of a shared conversation sends unbidden: messages and notifications.

use mqgate_codecs::length_field;
use mqgate_codecs::mq::{
    Address, AsyncMessage, Control, Descriptor, Flow, MessageToken, Notification, NotificationCode,
    PieceHeader, PushStart, PushSummary,
};

use super::conversation::Conversation;
use super::deliver::Rendered;

/// The request id of pushed messages and of notifications that answer nothing.
const PUSH_REQUEST: u32 = 1;
/// What a client counts for a message beside its data.
const DESCRIPTOR_LENGTH: usize = 364;

impl Conversation {
    pub fn push(&mut self, handle: i32, token: MessageToken, rendered: Rendered) {
        let Some(receiver) = self
            .objects
            .get_mut(&handle)
            .map(|object| &mut object.receiver)
        else {
            return;
        };
        self.global_index = self.global_index.wrapping_add(1);
        receiver.is_drained = false;
        receiver.buffered = receiver
            .buffered
            .saturating_add(DESCRIPTOR_LENGTH + rendered.data.len());
        (receiver.index, receiver.global_index) =
            (receiver.index.wrapping_add(1), self.global_index);
        let (index, selection_index) = (receiver.index, receiver.selection.index);
        let header = PieceHeader {
            handle,
            index,
            global_index: self.global_index,
            selection_index,
            ..PieceHeader::default()
        };
        let summary = PushSummary {
            reason: rendered.warning.unwrap_or_default(),
            sent_length: length_field(rendered.data.len()),
            message_length: length_field(rendered.length),
            token,
            status: PushSummary::status_of(rendered.descriptor.grouping.flags),
        };
        // Its version says whether the data has been given an extension; its layout is always the second.
        let descriptor = Descriptor {
            version: mqgate_codecs::Version(2),
            ..rendered.descriptor
        };
        let start = PushStart {
            summary,
            queue_name: rendered.queue.into(),
            descriptor,
        };
        for (piece, is_last) in AsyncMessage::pieces(
            header,
            start,
            rendered.data,
            self.terms.framing.segment_length_max,
        ) {
            let mut control = Control::empty();
            control.set(Control::FIRST, piece.start.is_some());
            control.set(Control::LAST, is_last);
            self.output
                .send(self.push_address(), control, &Flow::AsyncMessage(piece));
        }
    }

    pub fn end_poll(&mut self, handle: i32, poll: Option<Address>) {
        if let Some(address) = poll {
            self.notify(address, handle, NotificationCode::CHECK_MESSAGE, 0);
        }
    }

    pub fn notify(&mut self, address: Address, handle: i32, code: NotificationCode, value: i32) {
        let notification = Notification {
            handle,
            code,
            value,
            ..Notification::default()
        };
        self.output
            .send(address, Control::WHOLE, &Flow::Notification(notification));
    }

    pub fn push_address(&self) -> Address {
        Address::Conversation {
            id: self.id,
            request: PUSH_REQUEST,
        }
    }
}
