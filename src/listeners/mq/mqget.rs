//! MQGET: a get as one call and its reply, as channels without sharing have it.

use std::time::Duration;

use mqgate_codecs::length_field;
use mqgate_codecs::mq::{
    self, Address, Descriptor, GetFlags, MessageFlags, MessageToken, Name, Reason, Selection,
};
use tokio::time::Instant;

use super::conversation::{Answer, Conversation};
use super::deliver::Rendered;
use super::failure::{Failure, require};
use super::receive::{Form, Want};
use crate::broker::Broker;

impl Conversation {
    pub fn get(
        &mut self,
        broker: &mut Broker,
        address: Address,
        handle: i32,
        get: &mq::Get,
    ) -> Result<Answer, Failure> {
        let (descriptor, options) = (&get.descriptor, &get.options);
        let waits = options.flags.contains(GetFlags::WAIT) && options.wait != 0;
        let buffer = usize::try_from(get.length).map_err(|_| {
            Failure::new(Reason::BUFFER_LENGTH_ERROR, "the buffer length is negative")
        })?;
        require(
            !waits || options.wait >= -1,
            Reason::WAIT_INTERVAL_ERROR,
            "the wait interval is negative",
        )?;
        self.call_off(broker, handle);
        let receiver = &mut self.object(handle)?.receiver;
        receiver.selection = Selection {
            index: 0,
            descriptor_version: descriptor.version.0 as u16,
            ccsid: descriptor.coding.ccsid,
            encoding: descriptor.coding.encoding,
            sequence: descriptor.grouping.sequence,
            offset: descriptor.grouping.offset,
            matching: options.matching,
            message_id: descriptor.message_id,
            correlation_id: descriptor.correlation_id,
            group_id: descriptor.grouping.group_id,
            token: options.token,
        };
        receiver.want = Some(Want {
            flags: options.flags,
            waits,
            buffer,
            form: Form::Call(address, Box::new(get.clone())),
        });
        self.deadline = u64::try_from(options.wait)
            .ok()
            .filter(|_| waits)
            .map(|wait| Instant::now() + Duration::from_millis(wait));
        self.ask(broker, handle);
        Ok(Answer::Unanswered)
    }
}

pub(super) fn get_reply(request: &mq::Get, token: MessageToken, rendered: Rendered) -> mq::Get {
    let flags = rendered.descriptor.grouping.flags;
    let status = |choices: &[(MessageFlags, u8)]| {
        choices
            .iter()
            .find(|(flag, _)| flags.contains(*flag))
            .map_or(b' ', |(_, letter)| *letter)
    };
    let options = mq::GetOptions {
        resolved_name: Name::new(&rendered.queue),
        group_status: status(&[
            (MessageFlags::LAST_IN_GROUP, b'L'),
            (MessageFlags::IN_GROUP, b'G'),
        ]),
        segment_status: status(&[
            (MessageFlags::LAST_SEGMENT, b'L'),
            (MessageFlags::SEGMENT, b'S'),
        ]),
        segmentation: status(&[(MessageFlags::SEGMENTATION_ALLOWED, b'A')]),
        token,
        returned_length: length_field(rendered.data.len()),
        ..request.options
    };
    let descriptor = Descriptor {
        version: request.descriptor.version,
        ..rendered.descriptor
    };
    mq::Get {
        descriptor,
        options,
        length: length_field(rendered.length),
        data: rendered.data,
    }
}
