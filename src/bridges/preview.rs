//! What a route would make of one message, field by field. It runs the route's own mapping.

use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::{Id, MessageType};
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::inbound::Subscriber;
use super::intake::Destination;
use super::invitations::{Inbox, Inboxes};
use super::mapping::{Parcel, Unfit, escape, header, structured, types};
use super::publisher::Publisher;
use super::{RECEIPTS, REPLIES, Remote, amqp, askers, mqtt};
use crate::config::{InboundRoute, OutboundRoute, Peer};
use crate::engine;
use crate::message::{Body, DeliveryId, Message, Timestamp, id_to_text};

/// A value under the name that one side of a route has for it.
pub type Field = (String, Value);

const BODY: &str = "body";

/// One field: without `before` it is added, and without `after` it is dropped.
#[derive(Debug, PartialEq)]
pub struct Change {
    pub before: Option<Field>,
    pub after: Option<Field>,
}

/// A message as a sender on a peer writes it.
#[derive(Default)]
pub struct Letter {
    pub message_id: Option<String>,
    pub correlation_id: Option<String>,
    pub reply_to: Option<String>,
    pub content_type: Option<String>,
    pub headers: Vec<Field>,
    pub body: Vec<u8>,
    /// Only for showing it.
    pub is_text: bool,
}

/// Each field of a local message, and its possible names on a peer.
const PLACES: [(&str, &[&str]); 11] = [
    ("JMSMessageID", &["message_id", header::MESSAGE_ID]),
    ("JMSCorrelationID", &["correlation_id", "correlation data"]),
    (
        "JMSReplyTo",
        &["reply_to", "response topic", header::REPLY_QUEUE],
    ),
    ("JMSType", &["type", header::JMS_TYPE]),
    ("JMSPriority", &[header::PRIORITY]),
    ("JMSDeliveryMode", &["delivery_mode", header::PERSISTENT]),
    ("JMSTimestamp", &[header::TIMESTAMP]),
    (
        "JMSExpiration",
        &["expiration", "message expiry", header::EXPIRES_AT],
    ),
    ("MQMD.MsgType", &[header::MESSAGE_TYPE]),
    ("MQMD.Feedback", &[header::FEEDBACK]),
    ("MQMD.Report", &[header::REPORT]),
];

/// The route at `index` among the peer's outbound ones.
pub fn outbound(
    peer: &Peer,
    index: usize,
    manager: &str,
    message: &Message,
) -> Result<Vec<Change>, String> {
    let remote = Remote::unopened(peer, manager);
    let wire = match peer {
        Peer::Amqp(peer) => {
            pack::<amqp::Sender, amqp::Receiver>(&remote, &peer.outbound[index], message)
                .and_then(|(address, parcel)| amqp::fields(address, parcel))
        }
        Peer::Mqtt(peer) => {
            pack::<mqtt::Sender, mqtt::Receiver>(&remote, &peer.outbound[index], message).and_then(
                |(address, parcel)| {
                    mqtt::fields(&address, parcel, peer.outbound[index].target.is_bare)
                },
            )
        }
    };
    let pairs = pair(
        local_fields(message).map_err(explain)?,
        wire.map_err(explain)?,
    );
    Ok(pairs
        .map(|(before, after)| Change { before, after })
        .collect())
}

/// The route at `index` among the peer's inbound ones.
pub fn inbound(peer: &Peer, index: usize, letter: Letter) -> Result<Vec<Change>, String> {
    let named =
        |name: &str, text: &Option<String>| Some((name.to_owned(), text.as_deref()?.into()));
    let own = [
        named("message_id", &letter.message_id),
        named("correlation_id", &letter.correlation_id),
        named("reply_to", &letter.reply_to),
        named("content_type", &letter.content_type),
        Some(body_field(&letter.body, letter.is_text)),
    ];
    let wire = own
        .into_iter()
        .flatten()
        .chain(letter.headers.clone())
        .collect();
    let mut parcel = Parcel {
        correlation_id: letter.correlation_id,
        reply_to: letter.reply_to,
        content_type: letter.content_type,
        headers: letter.headers,
        body: letter.body.into(),
        ..Parcel::default()
    };
    if matches!(peer, Peer::Mqtt(_)) {
        let spell = |(_, value): &mut Field| *value = Value::String(value.to_text());
        parcel.headers.iter_mut().for_each(spell);
    }
    parcel.flaw = types::read(&mut parcel.headers).err();
    parcel.drop_stale_headers();
    parcel.add_text(header::MESSAGE_ID, letter.message_id.as_deref());
    let message = match peer {
        Peer::Amqp(peer) => unpack(&peer.inbound[index], &parcel),
        Peer::Mqtt(peer) if peer.inbound[index].source.is_bare => {
            let body = parcel.body;
            unpack(
                &peer.inbound[index],
                &Parcel {
                    body,
                    ..Parcel::default()
                },
            )
        }
        Peer::Mqtt(peer) => unpack(&peer.inbound[index], &parcel),
    };
    let local = message
        .and_then(|message| local_fields(&message))
        .map_err(explain)?;
    Ok(pair(local, wire)
        .map(|(after, before)| Change { before, after })
        .collect())
}

/// An array or a table becomes its JSON text, as on a route.
pub fn header_value(raw: &RawValue) -> Value {
    structured::read_value(raw, None).unwrap_or_else(|_| raw.get().into())
}

pub(super) fn body_field(body: &[u8], is_text: bool) -> Field {
    let text = str::from_utf8(body).ok().filter(|_| is_text);
    (
        BODY.to_owned(),
        text.map_or_else(|| Value::Bytes(body.to_vec()), Value::from),
    )
}

fn explain(Unfit { reason, cause }: Unfit) -> String {
    format!(
        "the route would not pass it on, with reason {}: {cause}",
        reason.0
    )
}

fn pack<P: Publisher, S: Subscriber>(
    remote: &Remote,
    route: &OutboundRoute<P::Target>,
    message: &Message,
) -> Result<(String, Parcel), Unfit> {
    if (route.filter.selector.as_ref()).is_some_and(|selector| !message.matches(selector, 0)) {
        return Err(Unfit::unmatched());
    }
    let [receipts, replies] = [RECEIPTS, REPLIES].map(|last| {
        let (name, is_listening) = (S::own_source(remote, last).0, watch::channel(true).1);
        Some(Inbox { name, is_listening })
    });
    let inboxes = Inboxes { receipts, replies }.for_route::<P>(route);
    let id = DeliveryId {
        store: 0,
        number: 0,
    };
    let mut parcel = Parcel::pack(message, id, route.body, inboxes.receipt_to(), engine::now())?;
    inboxes.invite(message, &mut parcel);
    Ok((parcel.address(P::address(&route.target))?, parcel))
}

fn unpack<Source>(route: &InboundRoute<Source>, parcel: &Parcel) -> Result<Message, Unfit> {
    let mut message = Destination::of(route, "").unpack(parcel, engine::now())?;
    askers::admit(parcel, &mut message, Default::default(), || Id::NONE);
    Ok(message)
}

/// Pairs each local field with the one on the peer that it comes from or becomes.
fn pair(
    local: Vec<Field>,
    mut wire: Vec<Field>,
) -> impl Iterator<Item = (Option<Field>, Option<Field>)> {
    let mut pairs = Vec::new();
    for field in local {
        let escaped = escape::name(&field.0);
        let own_name = [escaped.as_str()];
        let known = PLACES.iter().find(|(name, _)| *name == field.0);
        let mut names = known.map_or(&own_name[..], |(_, names)| names).iter();
        let position = names.find_map(|name| wire.iter().position(|(known, _)| known == name));
        pairs.push((Some(field), position.map(|position| wire.remove(position))));
    }
    pairs
        .into_iter()
        .chain(wire.into_iter().map(|field| (None, Some(field))))
}

fn local_fields(message: &Message) -> Result<Vec<Field>, Unfit> {
    let (content, envelope) = (message.to_jms()?, &message.envelope);
    let text = |text: Option<String>| text.filter(|text| !text.is_empty()).map(Value::String);
    let time = |time: Option<Timestamp>| text(time.map(|time| time.to_string()));
    let number = |number: i32, default: i32| (number != default).then_some(Value::Int(number));
    let mode = if envelope.persistent {
        "persistent"
    } else {
        "not persistent"
    };
    // The broker makes one later.
    let has_id = content.message_id != Some(id_to_text(&Id::NONE));
    let values = [
        text(content.message_id.clone().filter(|_| has_id)),
        text(content.correlation_id.clone()),
        text(Some(envelope.reply_to.queue.clone())),
        text(content.jms_type.clone()),
        Some(Value::Int(envelope.priority)),
        Some(mode.into()),
        time(content.timestamp),
        time(envelope.expires_at),
        number(envelope.kind.0, MessageType::DATAGRAM.0),
        number(envelope.feedback.0, 0),
        number(envelope.reports.bits().cast_signed(), 0),
    ];
    let body = match &content.body {
        Body::Empty => Value::Null,
        Body::Text(bytes) if content.coding.ccsid == Ccsid::UTF_8 => {
            content.text(bytes)?.as_ref().into()
        }
        Body::Text(bytes) | Body::Bytes(bytes) | Body::Object(bytes) => {
            Value::Bytes(bytes.to_vec())
        }
        Body::Map(entries) => Value::String(format!("a map of {} values", entries.len())),
        Body::Stream(items) => Value::String(format!("a stream of {} values", items.len())),
    };
    let names = PLACES.iter().map(|(name, _)| (*name).to_owned());
    let headers = names
        .zip(values)
        .filter_map(|(name, value)| Some((name, value?)));
    Ok(headers
        .chain([(BODY.to_owned(), body)])
        .chain(content.properties)
        .collect())
}
