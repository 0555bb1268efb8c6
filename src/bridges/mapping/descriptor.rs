//! The fields of MQ's descriptor that no peer has a place for. Those at their defaults are left out.

use mqgate_codecs::jms::{GROUP_ID, Value};
use mqgate_codecs::mq::{Id, MessageFlags};

use super::{MESSAGE_TYPE, PERSISTENT, PRIORITY, Parcel};
use crate::message::{Envelope, JmsContent, id_from_text, id_to_text};

pub fn pack(envelope: &Envelope, content: &JmsContent, parcel: &mut Parcel) {
    parcel.add(PRIORITY, Some(Value::Int(envelope.priority)));
    let transient = (!envelope.persistent).then_some(Value::Boolean(false));
    parcel.add(PERSISTENT, transient);

    let defaults = numbers(&Envelope::default());
    for ((name, number), (_, default)) in numbers(envelope).into_iter().zip(defaults) {
        parcel.add(name, (number != default).then_some(Value::Int(number)));
    }

    let Envelope {
        reply_to, identity, ..
    } = envelope;
    let token = identity.accounting_token.some();
    let group_in_property = content
        .property(GROUP_ID)
        .map_or(Id::NONE, |group| id_from_text(&group.to_text()));
    let group = Some(envelope.grouping.group_id).filter(|group| *group != group_in_property);
    let has_reply_queue = !reply_to.queue.is_empty();
    for (name, text) in [
        ("mq_reply_queue", Some(reply_to.queue.clone())),
        (
            "mq_reply_manager",
            has_reply_queue.then(|| reply_to.manager.clone()),
        ),
        ("mq_user", Some(identity.user.name())),
        ("mq_accounting_token", token.map(|it| hex::encode(it.0))),
        ("mq_identity_data", Some(identity.data.text())),
        (
            "mq_application_name",
            Some(envelope.origin.application_name.name()),
        ),
        ("mq_origin_data", Some(envelope.origin_data.text())),
        ("mq_group_id", group.as_ref().map(id_to_text)),
    ] {
        parcel.add_text(name, text.as_deref());
    }
}

fn numbers(envelope: &Envelope) -> [(&'static str, i32); 7] {
    let grouping = &envelope.grouping;
    // `JMSXGroupID` says that much.
    let flags = grouping.flags.difference(MessageFlags::IN_GROUP);
    [
        (MESSAGE_TYPE, envelope.kind.0),
        ("mq_feedback", envelope.feedback.0),
        ("mq_report", envelope.reports.bits().cast_signed()),
        ("mq_application_type", envelope.origin.application_type.0),
        ("mq_flags", flags.bits().cast_signed()),
        ("mq_offset", grouping.offset),
        ("mq_original_length", grouping.original_length),
    ]
}
