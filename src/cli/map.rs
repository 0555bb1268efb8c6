//! `mqgate map`: what a route makes of one message, without sending it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::{Feedback, MessageType};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use serde_json::value::RawValue;

use super::show::{escaped, json_line};
use super::{Outcome, load_config, output};
use crate::admin::api;
use crate::bounded::read_bounded;
use crate::bridges::preview::{self, Change, Field, Letter};
use crate::config::{Flags, Peer, PeerOf};
use crate::engine;
use crate::message::{Address, Body, Envelope, JmsContent, MESSAGE_LENGTH_MAX, Message, Timestamp};

/// Base64 and escapes make a message's JSON longer than the message.
const FILE_LENGTH_MAX: u64 = 2 * MESSAGE_LENGTH_MAX as u64;
const SHOWN_CHARACTERS_MAX: usize = 60;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The route's local queue or topic, or its queue, routing key or topic on the peer; or its
    /// number in the list that an unknown name prints
    route: String,

    /// A message in JSON, as `browse --json` prints one or as the manual has a peer's; - for
    /// standard input
    file: PathBuf,

    #[command(flatten)]
    flags: Flags,

    /// Print one JSON object for each field
    #[arg(long)]
    json: bool,
}

struct Route<'a> {
    peer: &'a Peer,
    is_outbound: bool,
    index: usize,
    local: &'a str,
    remote: &'a str,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PeerMessage {
    message_id: Option<String>,
    correlation_id: Option<String>,
    reply_to: Option<String>,
    content_type: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, Box<RawValue>>,
    text: Option<String>,
    bytes: Option<String>,
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    let config = load_config(&arguments.flags)?;
    let route = find(&config.peers, &arguments.route)?;
    let changes = if route.is_outbound {
        let message = local_message(read(&arguments.file)?)?;
        preview::outbound(
            route.peer,
            route.index,
            &config.definitions.manager.name,
            &message,
        )?
    } else {
        preview::inbound(route.peer, route.index, letter(read(&arguments.file)?)?)?
    };
    let width = |change: &Change| side(change.before.as_ref()).chars().count();
    let width = changes.iter().map(width).max().unwrap_or(0);
    let mut text = String::new();
    for change in &changes {
        let (before, after) = (change.before.as_ref(), change.after.as_ref());
        text += &if arguments.json {
            let item = |(name, value): &Field| json!({ "name": name, "type": value.type_name(), "value": value.to_text() });
            json_line(
                &json!({ "fate": fate(change), "from": before.map(item), "to": after.map(item) }),
            )?
        } else {
            let line = format!(
                "{:9}  {:width$}  {}",
                fate(change),
                side(before),
                side(after)
            );
            line.trim_end().to_owned() + "\n"
        };
    }
    output::print(&text)?;
    Ok(())
}

fn fate(change: &Change) -> &'static str {
    match (&change.before, &change.after) {
        (None, _) => "added",
        (_, None) => "dropped",
        (Some(before), Some(after)) if before == after => "kept",
        (Some((_, before)), Some((_, after))) if before == after => "renamed",
        _ => "converted",
    }
}

fn side(field: Option<&Field>) -> String {
    let Some((name, value)) = field else {
        return String::new();
    };
    let whole = value.to_text();
    let mut text: String = whole.chars().take(SHOWN_CHARACTERS_MAX).collect();
    if text.len() < whole.len() {
        text.push('…');
    }
    escaped(&match value {
        Value::String(_) => format!("{name}={text}"),
        value => format!("{name}:{}={text}", value.type_name()),
    })
}

fn find<'a>(peers: &'a [Peer], name: &str) -> Result<Route<'a>, String> {
    let of_peer = |peer: &'a Peer| match peer {
        Peer::Amqp(own) => routes(
            peer,
            own,
            |to| {
                if to.routing_key.is_empty() {
                    &to.exchange
                } else {
                    &to.routing_key
                }
            },
            |from| &from.queue,
        ),
        Peer::Mqtt(own) => routes(peer, own, |to| &to.topic, |from| &from.filter),
    };
    let all: Vec<_> = (1_usize..).zip(peers.iter().flat_map(of_peer)).collect();
    let list = all.iter().map(|(number, route)| {
        let arrow = if route.is_outbound { "->" } else { "<-" };
        let line = format!(
            "{number}: {} {arrow} {} {}",
            route.local,
            route.peer.name(),
            route.remote
        );
        format!("\n  {}", escaped(&line))
    });
    let list: String = list.collect();
    let is_meant = |(number, route): &(usize, Route)| {
        [route.local, route.remote, &number.to_string()].contains(&name)
    };
    let mut meant = all.into_iter().filter(is_meant);
    match (meant.next(), meant.next()) {
        (Some((_, route)), None) => Ok(route),
        _ if list.is_empty() => {
            Err("the configuration has no routes: name its file with --config".into())
        }
        (None, _) => Err(format!(
            "no route has the end {name:?}. The routes are:{list}"
        )),
        _ => Err(format!(
            "several routes have the end {name:?}. Give one's number:{list}"
        )),
    }
}

fn routes<'a, Target, Source>(
    peer: &'a Peer,
    own: &'a PeerOf<Target, Source>,
    target: fn(&Target) -> &str,
    source: fn(&Source) -> &str,
) -> Vec<Route<'a>> {
    let sent = own.outbound.iter().map(|it| {
        (
            true,
            it.topic.as_deref().unwrap_or(&it.queue),
            target(&it.target),
        )
    });
    let received = own
        .inbound
        .iter()
        .map(|it| (false, it.local.name(), source(&it.source)));
    let route = |(index, (is_outbound, local, remote))| Route {
        peer,
        is_outbound,
        index,
        local,
        remote,
    };
    sent.enumerate()
        .chain(received.enumerate())
        .map(route)
        .collect()
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    let bytes = match path.to_str() {
        Some("-") => read_bounded(io::stdin(), FILE_LENGTH_MAX),
        _ => File::open(path).and_then(|file| read_bounded(file, FILE_LENGTH_MAX)),
    };
    let bytes = bytes.map_err(|cause| format!("cannot read {path:?}: {cause}"))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || !text.trim_start().starts_with('{') {
        return Err(format!(
            "{path:?} is not a JSON object in UTF-8, or in UTF-16 with a byte order mark"
        ));
    }
    serde_json::from_str(&text)
        .map_err(|cause| format!("{path:?} is not one message for this route: {cause}"))
}

fn decode(base64: &str) -> Result<Vec<u8>, String> {
    (BASE64_STANDARD.decode(base64)).map_err(|cause| format!("bytes is not Base64: {cause}"))
}

fn letter(message: PeerMessage) -> Result<Letter, String> {
    let is_text = message.text.is_some();
    let (body, content_type) = match (message.text, message.bytes) {
        (Some(_), Some(_)) => return Err("a message has text or bytes, not both".into()),
        (Some(text), None) => (
            text.into(),
            message.content_type.or(Some("text/plain".into())),
        ),
        (None, bytes) => (decode(&bytes.unwrap_or_default())?, message.content_type),
    };
    let header = |(name, raw): (String, Box<RawValue>)| (name, preview::header_value(&raw));
    Ok(Letter {
        message_id: message.message_id,
        correlation_id: message.correlation_id,
        reply_to: message.reply_to,
        content_type,
        headers: message.headers.into_iter().map(header).collect(),
        body,
        is_text,
    })
}

fn local_message(view: api::Message) -> Result<Message, String> {
    let typed = |item: &api::Item| {
        let value = Value::from_text(&item.type_name, &item.value);
        let value =
            value.ok_or_else(|| format!("{:?} is not of type {:?}", item.value, item.type_name))?;
        Ok::<_, String>((item.name.clone().unwrap_or_default(), value))
    };
    let time = |text: &str| {
        let time = text
            .parse::<jiff::Timestamp>()
            .map_err(|_| format!("{text:?} is not a time"))?;
        Ok::<_, String>(Timestamp(time.as_millisecond().try_into().unwrap_or(0)))
    };
    let items = view
        .items
        .iter()
        .flatten()
        .map(typed)
        .collect::<Result<Vec<_>, _>>()?;
    let bytes = decode(view.bytes.as_deref().unwrap_or_default())?.into();
    let body = match (view.body_type.as_str(), view.text) {
        (_, Some(text)) => Body::Text(text.into()),
        ("map", _) => Body::Map(items),
        ("stream", _) => Body::Stream(items.into_iter().map(|(_, value)| value).collect()),
        ("object", _) => Body::Object(bytes),
        _ if view.bytes.is_some() => Body::Bytes(bytes),
        ("none", _) => Body::Empty,
        _ => return Err("the message has no text, bytes or body_type".into()),
    };
    let content = JmsContent {
        message_id: Some(view.message_id).filter(|id| !id.is_empty()),
        correlation_id: view.correlation_id,
        jms_type: view.jms_type,
        timestamp: Some(view.put_at.as_deref().map_or(Ok(engine::now()), time)?),
        properties: view
            .properties
            .iter()
            .map(typed)
            .collect::<Result<_, _>>()?,
        ..JmsContent::new(body)
    };
    let envelope = Envelope {
        kind: match (&view.report, &view.reply_to) {
            (Some(_), _) => MessageType::REPORT,
            (None, Some(_)) => MessageType::REQUEST,
            (None, None) => MessageType::DATAGRAM,
        },
        feedback: Feedback(view.report.map_or(0, |report| report.feedback)),
        priority: view.priority,
        persistent: view.persistent,
        expires_at: view.expires_at.as_deref().map(time).transpose()?,
        reply_to: Address::local(&view.reply_to.unwrap_or_default()),
        origin: content
            .timestamp
            .map(|time| time.origin(Default::default(), Default::default()))
            .unwrap_or_default(),
        ..Envelope::default()
    };
    Ok(Message::from_jms(envelope, content))
}
