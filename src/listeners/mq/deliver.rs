//! Hands one message to the application: in the form that it asks for, and consumed or not.

use bytes::Bytes;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::mq::{
    CHANNEL_CCSID, Descriptor, GetFlags, Reason, Selection, convert, prefix_extension,
};

use super::conversation::Conversation;
use super::cursor::{self, BROWSES};
use super::failure::{Failure, require};
use super::put::Context;
use super::receive::{Form, Want};
use crate::broker::definitions::PropertyControl;
use crate::broker::{Broker, Delivery, HandleId, Scope, Settlement, Unit};
use crate::message::{MqView, Properties};

#[derive(Default)]
pub(super) struct Rendered {
    pub queue: String,
    pub descriptor: Descriptor,
    /// As much as fits the application's buffer.
    pub data: Bytes,
    pub length: usize,
    pub warning: Option<Reason>,
}

impl Conversation {
    /// `delivery` is held, unless it was only browsed. On a failure it stays on its queue.
    pub fn deliver(
        &mut self,
        broker: &mut Broker,
        handle: i32,
        want: &Want,
        delivery: &Delivery,
    ) -> Result<Rendered, Failure> {
        let (flags, buffer) = (want.flags, want.buffer);
        let (session, length_max) = (self.session, self.terms.message_length_max);
        let object = self.object(handle)?;
        let rendered = render(
            broker,
            object.handle()?,
            flags,
            &object.receiver.selection,
            buffer,
            delivery,
        )?;
        let was_locked = object
            .cursor
            .locked
            .as_ref()
            .is_some_and(|locked| locked.id == delivery.id);
        let is_too_long = rendered.data.len() > length_max;
        if is_too_long || rendered.warning == Some(Reason::TRUNCATED_MSG_FAILED) {
            if !was_locked {
                _ = broker.settle(session, delivery, Settlement::Released);
            }
            require(
                !is_too_long,
                Reason::DATA_LENGTH_ERROR,
                "the message is too long for the channel",
            )?;
            return Ok(rendered);
        }
        if flags.contains(GetFlags::LOCK) {
            object.cursor.locked = Some(delivery.clone());
        } else if was_locked && flags.intersects(BROWSES) {
            object.cursor.unlock(broker, session);
        } else if was_locked {
            object.cursor.locked = None;
        }
        let envelope = &delivery.message.envelope;
        let scope = cursor::scope(flags, envelope.persistent);
        let is_postponed = matches!(want.form, Form::Listener)
            && scope == Scope::Alone
            && delivery.unit.is_some()
            && !flags.intersects(BROWSES);
        let progress = (!flags.intersects(BROWSES) && !is_postponed)
            .then(|| broker.settle(session, delivery, Settlement::Consumed(scope)))
            .transpose()?;
        object.cursor.advance(flags, delivery);
        object.context = (!flags.intersects(BROWSES)).then(|| Context::of(&rendered.descriptor));
        if is_postponed {
            self.in_hand = Some(delivery.clone());
        }
        progress
            .into_iter()
            .for_each(|progress| self.output.wait_for(progress, 0));
        Ok(rendered)
    }
}

fn render(
    broker: &Broker,
    queue: HandleId,
    flags: GetFlags,
    wanted: &Selection,
    buffer: usize,
    delivery: &Delivery,
) -> Result<Rendered, Failure> {
    let (name, _) = broker.queue_of(queue)?;
    let properties = properties(flags, broker.defaults(queue)?.property_control);
    let view = MqView {
        now: broker.now(),
        queue: name,
        backout_count: delivery.backout_count,
        properties,
    };
    let (mut descriptor, mut data) = delivery.message.to_mq(view);
    if matches!(delivery.unit, Some(Unit::Work { .. })) {
        descriptor.grouping = delivery.grouping;
    }
    if wanted.descriptor_version == 1 {
        prefix_extension(&mut descriptor, &mut data);
    }

    let accepts_truncation = flags.contains(GetFlags::ACCEPT_TRUNCATED_MSG);
    let mut warning = None;
    if flags.contains(GetFlags::CONVERT) && (accepts_truncation || data.len() <= buffer) {
        let ccsid = if wanted.ccsid == Ccsid::QUEUE_MANAGER {
            CHANNEL_CCSID
        } else {
            wanted.ccsid
        };
        let converted = convert(descriptor.coding, data.clone(), ccsid, wanted.encoding);
        if converted.data.len() <= buffer || accepts_truncation {
            (descriptor.coding, data, warning) =
                (converted.coding, converted.data, converted.warning);
        } else {
            warning = Some(Reason::CONVERTED_MSG_TOO_BIG);
        }
    }
    let length = data.len();
    if length > buffer {
        warning = Some(if accepts_truncation {
            Reason::TRUNCATED_MSG_ACCEPTED
        } else {
            Reason::TRUNCATED_MSG_FAILED
        });
        data.truncate(buffer);
    }
    Ok(Rendered {
        queue: name.to_owned(),
        descriptor,
        data,
        length,
        warning,
    })
}

fn properties(flags: GetFlags, control: PropertyControl) -> Properties {
    match control {
        _ if flags.contains(GetFlags::NO_PROPERTIES) => Properties::None,
        _ if flags
            .intersects(GetFlags::PROPERTIES_FORCE_MQRFH2 | GetFlags::PROPERTIES_IN_HANDLE) =>
        {
            Properties::All
        }
        _ if flags.contains(GetFlags::PROPERTIES_COMPATIBILITY) => Properties::Compatible,
        PropertyControl::Compatible => Properties::Compatible,
        PropertyControl::None => Properties::None,
        PropertyControl::All | PropertyControl::Force => Properties::All,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// IBM's Java classes always name a property option, so they never leave it to the queue.
    #[test]
    fn the_queue_decides_on_properties_unless_the_get_does() {
        for (control, expected) in [
            (PropertyControl::Compatible, Properties::Compatible),
            (PropertyControl::None, Properties::None),
            (PropertyControl::All, Properties::All),
            (PropertyControl::Force, Properties::All),
        ] {
            for (flags, expected) in [
                (GetFlags::WAIT, expected),
                (GetFlags::NO_PROPERTIES, Properties::None),
                (GetFlags::PROPERTIES_FORCE_MQRFH2, Properties::All),
                (GetFlags::PROPERTIES_COMPATIBILITY, Properties::Compatible),
            ] {
                assert_eq!(
                    properties(flags, control),
                    expected,
                    "{control:?} {flags:?}"
                );
            }
        }
    }
}
