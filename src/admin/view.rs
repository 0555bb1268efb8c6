//! Messages and routes as the API shows them. This cannot fail: what does not convert is shown as bytes.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::{MessageType, Reason};

use super::api;
use crate::bridges::RouteStatus;
use crate::broker::Delivery;
use crate::broker::cluster::MemberStatus;
use crate::message::{
    Body, Content, DeadLetter, Envelope, JmsContent, Timestamp, id_to_text, parse_id,
};

pub(super) fn route(route: RouteStatus) -> api::Route {
    api::Route {
        peer: route.peer,
        direction: route.direction.name().to_owned(),
        queue: route.queue,
        state: route.state.name().to_owned(),
        forwarded: route.forwarded,
        last_error: route.last_error,
    }
}

pub(super) fn message(delivery: &Delivery) -> api::Message {
    let (letter, unwrapped) = delivery.message.as_dead_letter().unzip();
    let message = unwrapped.as_ref().unwrap_or(&delivery.message);
    let mut view = api::Message {
        backout_count: delivery.backout_count,
        dead_letter: letter.as_ref().map(dead_letter),
        ..envelope(&message.envelope)
    };
    match message.to_jms() {
        Ok(content) => add_content(&mut view, content),
        Err(cause) => {
            view.conversion_error = Some(cause.to_string());
            if let Content::Mq { data, .. } = &message.content {
                add_bytes(&mut view, "bytes", data);
            }
        }
    }
    view
}

pub(super) fn dead_letter(letter: &DeadLetter) -> api::DeadLetter {
    api::DeadLetter {
        reason: letter.reason.0,
        reason_name: letter.reason.name().map(str::to_owned),
        queue: letter.destination.queue.clone(),
        manager: letter.destination.manager.clone(),
    }
}

fn envelope(envelope: &Envelope) -> api::Message {
    let feedback = envelope.feedback;
    let report = api::Report {
        feedback: feedback.0,
        feedback_name: feedback
            .name()
            .or(Reason(feedback.0).name())
            .map(str::to_owned),
    };
    api::Message {
        message_id: id_to_text(&envelope.message_id),
        correlation_id: envelope.correlation_id.some().as_ref().map(id_to_text),
        priority: envelope.priority,
        persistent: envelope.persistent,
        put_at: Timestamp::of_origin(&envelope.origin).map(|at| at.to_string()),
        expires_at: envelope.expires_at.map(|at| at.to_string()),
        reply_to: Some(envelope.reply_to.queue.clone()).filter(|queue| !queue.is_empty()),
        report: (envelope.kind == MessageType::REPORT).then_some(report),
        ..api::Message::default()
    }
}

fn add_content(view: &mut api::Message, content: JmsContent) {
    let named = |pairs: &[(String, Value)]| {
        let items = pairs.iter().map(|(name, value)| item(Some(name), value));
        items.collect::<Vec<_>>()
    };
    match &content.body {
        Body::Empty => view.body_type = "none".into(),
        Body::Text(bytes) => match content.text(bytes) {
            Ok(text) => (view.body_type, view.text) = ("text".into(), Some(text.into_owned())),
            Err(cause) => {
                view.conversion_error = Some(cause.to_string());
                add_bytes(view, "bytes", bytes);
            }
        },
        Body::Bytes(bytes) => add_bytes(view, "bytes", bytes),
        Body::Object(bytes) => add_bytes(view, "object", bytes),
        Body::Map(entries) => (view.body_type, view.items) = ("map".into(), Some(named(entries))),
        Body::Stream(values) => {
            view.body_type = "stream".into();
            view.items = Some(values.iter().map(|value| item(None, value)).collect());
        }
    }
    view.properties = named(&content.properties);
    // Commands take a long id as well as the one that it folds to.
    if let Some(id) = content
        .message_id
        .filter(|id| parse_id(id) == parse_id(&view.message_id))
    {
        view.message_id = id;
    }
    view.correlation_id = content.correlation_id;
    view.jms_type = content.jms_type;
    view.put_at = content.timestamp.map(|at| at.to_string());
}

fn add_bytes(view: &mut api::Message, body_type: &str, bytes: &[u8]) {
    view.body_type = body_type.to_owned();
    view.bytes = Some(BASE64_STANDARD.encode(bytes));
}

fn item(name: Option<&String>, value: &Value) -> api::Item {
    api::Item {
        name: name.cloned(),
        type_name: value.type_name().to_owned(),
        value: value.to_text(),
    }
}

pub(super) fn member(mut member: MemberStatus, may_see: impl Fn(&str) -> bool) -> api::Member {
    member.depths.retain(|queue, _| may_see(queue));
    member.consumed.retain(|queue| may_see(queue));
    api::Member {
        name: member.name,
        this_one: member.is_this_one,
        late: member.is_late,
        bridges: member.has_bridges,
        depths: member.depths,
        consumed: member.consumed,
    }
}
