//! Put, get, settle and browse. Each request is a broker session of its own.

use std::collections::HashSet;
use std::time::Duration;

use axum::Json;
use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine as _};
use mqgate_codecs::Chars;
use mqgate_codecs::jms::{PROPERTIES_MAX, Value};
use mqgate_codecs::mq::{ApplicationType, MessageType, Reason, ReportOptions};

use super::guard::Call;
use super::holds::Taken;
use super::login::Caller;
use super::{Failure, api, trace_context, view};
use crate::broker::{Access, Delivery, Get, GetMode, Matching, Place, Scope};
use crate::config::object_name;
use crate::message::{
    Address, Body, Envelope, JmsContent, Message, PRIORITY_MAX, Timestamp, id_from_text,
    id_to_text, parse_id,
};

const BROWSE_COUNT_DEFAULT: usize = 100;
/// A page ends with the message that passes this.
pub(super) const BROWSE_BYTES_MAX: usize = 1024 * 1024;

type Answer<T> = Result<Json<T>, Failure>;

pub(super) async fn put(
    caller: Caller,
    headers: HeaderMap,
    Call(call): Call<api::Put>,
) -> Answer<api::PutAnswer> {
    let _work = caller.admin.begin_work()?;
    let (mut client, handle) = caller.open(&call.queue, Access::OUTPUT)?;
    let now = client.now();
    let (envelope, mut content) = (envelope(&call, &caller, now)?, content(call, now)?);
    trace_context::read(&headers, &mut content.properties);
    let message = Message::from_jms(envelope, content);
    let id = client.put(handle, message, Scope::Alone)?;
    client.commit().await?;
    Ok(Json(api::PutAnswer {
        message_id: id_to_text(&id),
    }))
}

pub(super) async fn get(
    caller: Caller,
    Call(call): Call<api::Get>,
) -> Result<(HeaderMap, Json<api::GetAnswer>), Failure> {
    if call.wait_ms > api::WAIT_MS_MAX {
        let words = format!("wait_ms is at most {}", api::WAIT_MS_MAX);
        return Err(Failure::bad_request(Reason::WAIT_INTERVAL_ERROR, words));
    }
    let patience = (call.wait_ms > 0).then(|| Duration::from_millis(call.wait_ms));
    let get = Get {
        matching: matching(call.message_id, call.correlation_id)?,
        wait: patience.is_some(),
        ..Get::one(GetMode::Take)
    };
    let work = caller.admin.begin_work()?;
    let turn = caller.admin.holds.take_turn()?;
    let (mut client, handle) = caller.open(&call.queue, Access::INPUT)?;
    let Some(delivery) = work
        .unless_stopped(client.get(handle, get, patience))
        .await?
        .pop()
    else {
        return Ok(Default::default());
    };
    let message = view::message(&delivery);
    let headers = trace_context::write(|name| {
        let item = (message.properties.iter()).find(|item| item.name.as_deref() == Some(name))?;
        (item.type_name == "string").then_some(&*item.value)
    });
    let message = Some(message);
    let taken = Taken {
        client,
        delivery,
        _turn: turn,
        _work: work,
    };
    let hold_id = if call.hold {
        Some(caller.admin.holds.insert(taken))
    } else {
        taken.consume().await?;
        None
    };
    Ok((headers, Json(api::GetAnswer { message, hold_id })))
}

pub(super) async fn settle(
    caller: Caller,
    Call(call): Call<api::Settle>,
) -> Answer<api::SettleAnswer> {
    let taken = caller.admin.holds.remove(&call.hold_id, &caller.user)?;
    match call.outcome {
        api::Outcome::Consumed => taken.consume().await?,
        api::Outcome::Released => drop(taken),
    }
    Ok(Json(api::SettleAnswer {}))
}

pub(super) async fn browse(
    caller: Caller,
    Call(call): Call<api::Browse>,
) -> Answer<api::BrowseAnswer> {
    let (page, cursor) = page(&caller, &call).await?;
    Ok(Json(api::BrowseAnswer {
        messages: page.into_iter().map(|(_, shown)| shown).collect(),
        cursor,
    }))
}

/// The messages with their views, and the cursor of the next page.
pub(super) async fn page(
    caller: &Caller,
    call: &api::Browse,
) -> Result<(Vec<(Delivery, api::Message)>, Option<String>), Failure> {
    let count_max = call.count.unwrap_or(BROWSE_COUNT_DEFAULT);
    if !(1..=api::BROWSE_COUNT_MAX).contains(&count_max) {
        let words = format!("count is from 1 to {}", api::BROWSE_COUNT_MAX);
        return Err(Failure::bad_request(Reason::OPTIONS_ERROR, words));
    }
    let after = call.cursor.as_deref().map(place_of).transpose()?;
    let get = Get {
        matching: matching(call.message_id.clone(), call.correlation_id.clone())?,
        count_max,
        bytes_max: BROWSE_BYTES_MAX,
        ..Get::one(GetMode::Browse { after })
    };
    let (mut client, handle) = caller.open(&call.queue, Access::BROWSE)?;
    let (mut page, mut values) = (Vec::new(), 0);
    for delivery in client.get(handle, get, None).await? {
        let shown = view::message(&delivery);
        // A value of one byte takes a hundred in a view.
        values += shown.properties.len() + shown.items.as_ref().map_or(0, Vec::len);
        page.push((delivery, shown));
        if values >= PROPERTIES_MAX {
            break;
        }
    }
    let cursor = page.last().map(|(last, _)| cursor_of(last.place));
    Ok((page, cursor))
}

pub(super) fn cursor_of(place: Place) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(place.to_bytes())
}

pub(super) fn place_of(cursor: &str) -> Result<Place, Failure> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(cursor).ok();
    let place = bytes.and_then(|bytes| Some(Place::from_bytes(bytes.try_into().ok()?)));
    place.ok_or_else(|| {
        Failure::bad_request(Reason::OPTIONS_ERROR, "the cursor is not from a browse")
    })
}

fn matching(
    message_id: Option<String>,
    correlation_id: Option<String>,
) -> Result<Matching, Failure> {
    let message_id = message_id.map(|text| {
        parse_id(&text).ok_or_else(|| {
            let words = format!("message id {text:?} is not \"ID:\" and 48 hex digits");
            Failure::bad_request(Reason::MATCH_OPTIONS_ERROR, words)
        })
    });
    Ok(Matching {
        message_id: message_id.transpose()?,
        correlation_id: correlation_id.as_deref().map(id_from_text),
        ..Matching::default()
    })
}

fn envelope(call: &api::Put, caller: &Caller, now: Timestamp) -> Result<Envelope, Failure> {
    let mut envelope = Envelope {
        persistent: call.persistent.unwrap_or(true),
        origin: now.origin(ApplicationType::UNIX, Chars::new("mqgate")),
        identity: caller.identity(),
        ..Envelope::default()
    };
    match call.priority {
        Some(priority @ ..=PRIORITY_MAX) => envelope.priority = priority.into(),
        Some(_) => {
            let words = format!("priority is from 0 to {PRIORITY_MAX}");
            return Err(Failure::bad_request(Reason::PRIORITY_ERROR, words));
        }
        None => {}
    }
    if call.expiry_ms == Some(0) {
        let words = "the expiry must be at least a millisecond";
        return Err(Failure::bad_request(Reason::EXPIRY_ERROR, words));
    }
    envelope.expires_at = call.expiry_ms.map(|life| now + Duration::from_millis(life));
    if let Some(queue) = &call.reply_to {
        let queue = object_name(queue).map_err(|words| {
            Failure::bad_request(Reason::MD_ERROR, format!("the reply queue: {words}"))
        })?;
        envelope.reply_to = Address::local(&queue);
        // As IBM's JMS client marks any message that has a reply address.
        envelope.kind = MessageType::REQUEST;
    }
    for report in &call.reports {
        envelope.reports |= match report {
            api::AskedReport::Coa => ReportOptions::COA,
            api::AskedReport::Cod => ReportOptions::COD,
        };
    }
    Ok(envelope)
}

fn content(call: api::Put, now: Timestamp) -> Result<JmsContent, Failure> {
    let malformed = |words| Failure::bad_request(Reason::FORMAT_ERROR, words);
    let body = match (call.text, call.bytes) {
        (Some(text), None) => Body::Text(text.into()),
        (None, Some(encoded)) => match BASE64_STANDARD.decode(encoded) {
            Ok(bytes) => Body::Bytes(bytes.into()),
            Err(cause) => return Err(malformed(format!("bytes is not Base64: {cause}"))),
        },
        (None, None) => Body::Empty,
        (Some(_), Some(_)) => return Err(malformed("give text or bytes, not both".into())),
    };
    Ok(JmsContent {
        correlation_id: call.correlation_id,
        timestamp: Some(now),
        properties: properties(call.properties)
            .map_err(|words| Failure::bad_request(Reason::OPTIONS_ERROR, words))?,
        ..JmsContent::new(body)
    })
}

pub(super) fn properties(items: Vec<api::Item>) -> Result<Vec<(String, Value)>, String> {
    /// Those that JMS allows a property.
    const TYPES: [&str; 8] = [
        "string", "boolean", "byte", "short", "int", "long", "float", "double",
    ];
    let mut names = HashSet::new();
    let property = |api::Item {
                        name,
                        type_name,
                        value,
                    }| {
        let name = name
            .filter(|name| !name.is_empty())
            .ok_or("a property needs a name")?;
        if !names.insert(name.clone()) {
            return Err(format!("property {name:?} is given twice"));
        }
        if !TYPES.contains(&type_name.as_str()) {
            let types = TYPES.join(", ");
            return Err(format!(
                "property {name:?}: type {type_name:?} is not one of {types}"
            ));
        }
        match Value::from_text(&type_name, &value) {
            Some(value) => Ok((name, value)),
            None => Err(format!(
                "property {name:?}: {value:?} is not of type {type_name}"
            )),
        }
    };
    items.into_iter().map(property).collect()
}
