//! Puts, gets and browses one text message.

use std::time::Duration;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use mqgate_codecs::Chars;
use mqgate_codecs::mq::{ApplicationType, Coding, Format, Reason};
use serde::Deserialize;

use super::{Resource, headers};
use crate::admin::holds::Taken;
use crate::admin::login::Caller;
use crate::admin::{Failure, api, guard};
use crate::broker::{Access, Delivery, Get, GetMode, Matching, Scope};
use crate::message::{Body, Content, Envelope, JmsContent, Message, Timestamp};

const TEXT_TYPES: [&str; 5] = [
    "text/plain",
    "text/html",
    "text/xml",
    "application/json",
    "application/xml",
];

pub(super) async fn put(
    caller: Caller,
    resource: Resource,
    request: Request,
) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    let bytes = guard::read_body(body, &caller.admin).await?;
    let text = decode(&head.headers, &bytes)?;
    let (mut client, handle) = caller.open(&resource.queue, Access::OUTPUT)?;
    let (now, defaults) = (
        client.now(),
        client.with(|broker, _| broker.defaults(handle))?,
    );
    let mut envelope = Envelope {
        persistent: false,
        priority: defaults.priority.into(),
        identity: caller.identity(),
        origin: now.origin(ApplicationType::UNIX, Chars::new("mqgate")),
        ..Envelope::default()
    };
    let mut content = JmsContent::new(Body::Text(text.clone().into()));
    headers::read(
        &head.headers,
        resource.version,
        now,
        (&mut envelope, &mut content),
    )?;
    let message = if content.properties.is_empty() && content.correlation_id.is_none() {
        let (coding, data) = (Coding::utf8(Format::STRING), text.into());
        Message {
            envelope,
            content: Content::Mq { coding, data },
        }
    } else {
        content.timestamp = Some(now);
        Message::from_jms(envelope, content)
    };
    let _work = caller.admin.begin_work()?;
    let id = client.put(handle, message, Scope::Alone)?;
    client.synced().await?;
    let id = [(headers::MESSAGE_ID, headers::id_text(&id, resource.version))];
    Ok((StatusCode::CREATED, id).into_response())
}

fn decode(headers: &HeaderMap, bytes: &[u8]) -> Result<String, Failure> {
    let unsupported = |words| {
        Failure::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Reason::FORMAT_ERROR,
            words,
        )
    };
    let content_type = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
    let mut parts = content_type.split(';').map(str::trim);
    if !parts.next().is_some_and(|name| TEXT_TYPES.contains(&name)) {
        return Err(unsupported(format!(
            "the Content-Type must be one of {}",
            TEXT_TYPES.join(", ")
        )));
    }
    let label = parts
        .find_map(|part| part.strip_prefix("charset="))
        .unwrap_or("utf-8")
        .trim_matches('"');
    let encoding = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| unsupported(format!("charset {label:?} is not known")))?;
    let text = encoding.decode_without_bom_handling_and_without_replacement(bytes);
    text.map(String::from).ok_or_else(|| {
        Failure::bad_request(
            Reason::NOT_CONVERTED,
            format!("the body is not text in {label}"),
        )
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Selection {
    message_id: Option<String>,
    correlation_id: Option<String>,
    #[serde(default)]
    wait: u64,
}

type Asked = Result<Query<Selection>, QueryRejection>;

pub(super) async fn take(
    caller: Caller,
    resource: Resource,
    asked: Asked,
) -> Result<Response, Failure> {
    get(&caller, &resource, asked, (Access::INPUT, GetMode::Take)).await
}

pub(super) async fn browse(
    caller: Caller,
    resource: Resource,
    asked: Asked,
) -> Result<Response, Failure> {
    get(
        &caller,
        &resource,
        asked,
        (Access::BROWSE, GetMode::Browse { after: None }),
    )
    .await
}

async fn get(
    caller: &Caller,
    resource: &Resource,
    asked: Asked,
    (access, mode): (Access, GetMode),
) -> Result<Response, Failure> {
    let Query(selection) =
        asked.map_err(|cause| Failure::bad_request(Reason::OPTIONS_ERROR, cause.body_text()))?;
    if selection.wait > api::WAIT_MS_MAX {
        let words = format!("wait is at most {}", api::WAIT_MS_MAX);
        return Err(Failure::bad_request(Reason::WAIT_INTERVAL_ERROR, words));
    }
    let id = |text: Option<String>| {
        text.map(|text| headers::parse_id(&text, resource.version))
            .transpose()
    };
    let matching = Matching {
        message_id: id(selection.message_id)?,
        correlation_id: id(selection.correlation_id)?,
        ..Matching::default()
    };
    let patience = (selection.wait > 0).then(|| Duration::from_millis(selection.wait));
    let get = Get {
        matching,
        wait: patience.is_some(),
        ..Get::one(mode)
    };
    let work = caller.admin.begin_work()?;
    let _turn = caller.admin.holds.take_turn()?;
    let (mut client, handle) = caller.open(&resource.queue, access)?;
    let taking = work.unless_stopped(client.get(handle, get, patience));
    let Some(delivery) = taking.await?.pop() else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let response = show(&delivery, resource, client.now())?;
    Taken {
        client,
        delivery,
        _turn,
        _work: work,
    }
    .consume()
    .await?;
    Ok(response)
}

fn show(delivery: &Delivery, resource: &Resource, now: Timestamp) -> Result<Response, Failure> {
    let content = delivery
        .message
        .to_jms()
        .ok()
        .filter(|_| !delivery.message.is_in_transit());
    let shown = content.as_ref().and_then(|content| match &content.body {
        Body::Text(bytes) => Some((content, content.text(bytes).ok()?.into_owned())),
        _ => None,
    });
    let (content, text) = shown.ok_or_else(|| {
        let words = "the next message is not text, and stays on its queue";
        Failure::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            Reason::FORMAT_ERROR,
            words,
        )
    })?;
    let mut head = headers::write(&delivery.message.envelope, content, resource.version, now);
    head.insert(
        CONTENT_TYPE,
        HeaderValue::from_static("text/plain;charset=utf-8"),
    );
    head.insert(
        "x-content-type-options",
        HeaderValue::from_static("nosniff"),
    );
    Ok((head, text).into_response())
}
