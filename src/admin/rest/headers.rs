//! A message's descriptor and properties, as the headers of IBM's REST API.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderValue};
use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::{Id, MessageType, Reason};

use super::Version;
use crate::admin::messages::properties;
use crate::admin::{Failure, api, trace_context};
use crate::config::object_name;
use crate::message::{self, Address, Envelope, JmsContent, PRIORITY_MAX, Timestamp};

pub(super) const MESSAGE_ID: &str = "ibm-mq-md-messageid";
const CORRELATION_ID: &str = "ibm-mq-md-correlationid";
const EXPIRY: &str = "ibm-mq-md-expiry";
const PERSISTENCE: &str = "ibm-mq-md-persistence";
const PRIORITY: &str = "ibm-mq-md-priority";
const REPLY_TO: &str = "ibm-mq-md-replyto";
const PROPERTY: &str = "ibm-mq-usr";
const EXPIRY_MS_MAX: u64 = 99_999_999_900;

pub(super) fn id_text(id: &Id, version: Version) -> String {
    match version {
        Version::V3 => message::id_to_text(id),
        Version::V1 | Version::V2 => hex::encode(id.0),
    }
}

/// From version 3, an id without `ID:` is the application's own text.
pub(super) fn parse_id(text: &str, version: Version) -> Result<Id, Failure> {
    let id = match version {
        Version::V3 if !text.starts_with("ID:") => Some(message::id_from_text(text)),
        Version::V3 => message::parse_id(text),
        Version::V1 | Version::V2 => message::parse_id(&format!("ID:{text}")),
    };
    id.ok_or_else(|| {
        Failure::bad_request(
            Reason::MD_ERROR,
            format!("id {text:?} does not have 48 hex digits"),
        )
    })
}

pub(super) fn read(
    headers: &HeaderMap,
    version: Version,
    now: Timestamp,
    (envelope, content): (&mut Envelope, &mut JmsContent),
) -> Result<(), Failure> {
    let mut items = Vec::new();
    for (name, value) in headers
        .iter()
        .filter(|(name, _)| name.as_str().starts_with("ibm-mq-"))
    {
        let bad = |reason, words: &str| Failure::bad_request(reason, format!("{name}: {words}"));
        let text = str::from_utf8(value.as_bytes())
            .map_err(|_| bad(Reason::MD_ERROR, "it is not UTF-8"))?;
        let is = |word: &str| text.eq_ignore_ascii_case(word);
        match name.as_str() {
            CORRELATION_ID => {
                envelope.correlation_id = parse_id(text, version)?;
                content.correlation_id =
                    (version == Version::V3 && !text.starts_with("ID:")).then(|| text.to_owned());
            }
            EXPIRY if is("unlimited") => {}
            EXPIRY => {
                let life = text
                    .parse()
                    .ok()
                    .filter(|life| (1..=EXPIRY_MS_MAX).contains(life));
                let life = life.ok_or_else(|| {
                    bad(Reason::EXPIRY_ERROR, "expected milliseconds or unlimited")
                })?;
                envelope.expires_at = Some(now + Duration::from_millis(life));
            }
            PERSISTENCE if is("persistent") || is("nonPersistent") => {
                envelope.persistent = is("persistent")
            }
            PERSISTENCE => {
                return Err(bad(
                    Reason::PERSISTENCE_ERROR,
                    "expected persistent or nonPersistent",
                ));
            }
            PRIORITY if is("asDestination") => {}
            PRIORITY => {
                let priority = text
                    .parse::<u8>()
                    .ok()
                    .filter(|priority| *priority <= PRIORITY_MAX);
                envelope.priority = priority
                    .ok_or_else(|| bad(Reason::PRIORITY_ERROR, "expected 0 to 9 or asDestination"))?
                    .into();
            }
            REPLY_TO => {
                envelope.reply_to = address(text).map_err(|words| bad(Reason::MD_ERROR, &words))?;
                envelope.kind = MessageType::REQUEST;
            }
            PROPERTY => {
                let listed = split_outside_quotes(text, ',')
                    .map(item)
                    .collect::<Option<Vec<_>>>();
                items.extend(
                    listed.ok_or_else(|| bad(Reason::OPTIONS_ERROR, "expected name;value;type"))?,
                );
            }
            _ => {}
        }
    }
    content.properties =
        properties(items).map_err(|words| Failure::bad_request(Reason::OPTIONS_ERROR, words))?;
    trace_context::read(headers, &mut content.properties);
    Ok(())
}

fn address(text: &str) -> Result<Address, String> {
    let (queue, manager) = text
        .split_once('@')
        .map_or((text, None), |(queue, manager)| (queue, Some(manager)));
    Ok(Address {
        queue: object_name(queue)?,
        manager: manager.map(object_name).transpose()?.unwrap_or_default(),
    })
}

fn split_outside_quotes(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let pieces = text.split(move |character| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        character == separator && !is_quoted
    });
    pieces.map(str::trim)
}

/// A quoted value is a JSON string.
fn item(text: &str) -> Option<api::Item> {
    let (name, value, kind) = match Vec::from_iter(split_outside_quotes(text, ';'))[..] {
        [name, value] => (name, value, "string".to_owned()),
        [name, value, kind] => (name, value, kind.to_ascii_lowercase()),
        _ => return None,
    };
    Some(api::Item {
        name: Some(name.to_owned()),
        type_name: kind.replace("integer", "int"),
        value: if value.starts_with('"') {
            serde_json::from_str(value).ok()?
        } else {
            value.to_owned()
        },
    })
}

pub(super) fn write(
    envelope: &Envelope,
    content: &JmsContent,
    version: Version,
    now: Timestamp,
) -> HeaderMap {
    let life = envelope
        .expires_at
        .map(|end| now.until(end).as_millis().to_string());
    let Address { queue, manager } = &envelope.reply_to;
    let persistence = if envelope.persistent {
        "persistent"
    } else {
        "nonPersistent"
    };
    let correlation = envelope
        .correlation_id
        .some()
        .map(|id| id_text(&id, version));
    let own_correlation = (content.correlation_id.clone())
        .filter(|text| version == Version::V3 && !text.contains(char::is_control));
    let mut fields = vec![
        (MESSAGE_ID, Some(id_text(&envelope.message_id, version))),
        (CORRELATION_ID, own_correlation.or(correlation)),
        (EXPIRY, life.or(Some("unlimited".to_owned()))),
        (PERSISTENCE, Some(persistence.to_owned())),
        (
            REPLY_TO,
            (!queue.is_empty()).then(|| format!("{queue}@{manager}")),
        ),
    ];
    if version == Version::V3 {
        fields.push((PRIORITY, Some(envelope.priority.to_string())));
        fields.extend(
            content
                .properties
                .iter()
                .map(|(name, value)| (PROPERTY, property(name, value))),
        );
    }
    let mut headers = trace_context::write(|name| {
        match content.properties.iter().find(|(own, _)| own == name)? {
            (_, Value::String(text)) => Some(text),
            _ => None,
        }
    });
    for (name, text) in fields {
        if let Some(value) = text.and_then(|text| HeaderValue::from_bytes(text.as_bytes()).ok()) {
            // It fails only past thousands of headers, which no client would read.
            _ = headers.try_append(name, value);
        }
    }
    headers
}

/// Nothing for a name that would read as more than a name.
fn property(name: &str, value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) => serde_json::to_string(text).ok()?,
        other => other.to_text(),
    };
    let kind = match value.type_name() {
        "int" => "integer",
        kind => kind,
    };
    (!name.contains([';', ',', '"'])).then(|| format!("{name};{text};{kind}"))
}
