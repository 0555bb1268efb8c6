//! What a request must be before the API looks at it.
//!
//! A web page must not be able to borrow its visitor's login, or place on the network.
//! A page on another site shows in `Origin`, and cannot send JSON without a preflight that
//! is never granted. A page that has pointed its own name at 127.0.0.1 shows in `Host`.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequest, Request, State};
use axum::http::header::{CONTENT_TYPE, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::StreamExt;
use mqgate_codecs::mq::Reason;
use serde::de::DeserializeOwned;

use super::{Admin, Failure};

pub(super) const BODY_TIME_MAX: Duration = Duration::from_secs(30);
/// For a request's fields other than the message.
const FIELD_BYTES_MAX: usize = 64 * 1024;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) async fn refuse_web_pages(
    State(admin): State<Arc<Admin>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    check_site(request.headers(), admin.is_on_loopback)
        .map_err(|words| Failure::new(StatusCode::FORBIDDEN, Reason::NOT_AUTHORIZED, words))?;
    Ok(next.run(request).await)
}

fn check_site(headers: &HeaderMap, is_on_loopback: bool) -> Result<(), String> {
    let host = header(headers, HOST).unwrap_or_default();
    let is_local = |authority: Authority| is_loopback_name(authority.host());
    if is_on_loopback && !host.parse().is_ok_and(is_local) {
        return Err(format!(
            "the listener is on loopback, but the request is for host {host:?}"
        ));
    }
    let is_own = |origin: &str| {
        origin
            .split_once("://")
            .is_some_and(|(_, site)| site.eq_ignore_ascii_case(host))
    };
    match header(headers, ORIGIN) {
        Some(origin) if !is_own(origin) => {
            Err(format!("pages from {origin:?} may not use the API"))
        }
        _ => Ok(()),
    }
}

/// Whether the host part of a URL means this machine, whatever DNS says.
pub fn is_loopback_name(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

/// A value that is not text is present, and empty.
fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    Some(headers.get(name)?.to_str().unwrap_or_default())
}

/// A request's JSON, bounded in size and time.
pub(super) struct Call<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<Admin>> for Call<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, admin: &Arc<Admin>) -> Result<Self, Failure> {
        let media_type = header(request.headers(), CONTENT_TYPE)
            .and_then(|content_type| content_type.split(';').next());
        if !media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json")) {
            return Err(Failure::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                Reason::OPTIONS_ERROR,
                "the Content-Type must be application/json",
            ));
        }
        let body = read_body(request.into_body(), admin).await?;
        serde_json::from_slice(body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&body))
            .map(Self)
            .map_err(|cause| {
                Failure::bad_request(Reason::OPTIONS_ERROR, format!("bad request: {cause}"))
            })
    }
}

pub(super) async fn read_body(body: Body, admin: &Admin) -> Result<Vec<u8>, Failure> {
    let message_max = (admin.engine).with(|broker| broker.manager().message_length_max);
    let reading = tokio::time::timeout(BODY_TIME_MAX, read_chunks(body, message_max));
    reading.await.map_err(|_| {
        let words = format!("the request did not arrive within {BODY_TIME_MAX:?}");
        Failure::new(
            StatusCode::REQUEST_TIMEOUT,
            Reason::CONNECTION_BROKEN,
            words,
        )
    })?
}

async fn read_chunks(body: Body, message_max: u32) -> Result<Vec<u8>, Failure> {
    // Base64 and escapes make a message longer.
    let length_max = 2 * message_max as usize + FIELD_BYTES_MAX;
    let mut chunks = body.into_data_stream();
    let mut kept = Some(Vec::new());
    // What is over the limit is still read, or the sender would see a reset and not the reason.
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk
            .map_err(|cause| Failure::bad_request(Reason::CONNECTION_BROKEN, cause.to_string()))?;
        kept = kept.filter(|kept| kept.len() + chunk.len() <= length_max);
        if let Some(kept) = &mut kept {
            kept.extend_from_slice(&chunk);
        }
    }
    kept.ok_or_else(|| {
        Failure::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            Reason::MSG_TOO_BIG_FOR_Q_MGR,
            format!("the request is over {length_max} bytes; a message may have {message_max}"),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_allowed(host: &str, origin: Option<&str>, is_on_loopback: bool) -> bool {
        let mut headers = HeaderMap::new();
        headers.insert(HOST, host.parse().unwrap());
        headers.extend(origin.map(|origin| (ORIGIN, origin.parse().unwrap())));
        check_site(&headers, is_on_loopback).is_ok()
    }

    #[test]
    fn a_loopback_listener_answers_only_to_loopback_names() {
        for host in ["127.0.0.1:9157", "LOCALHOST", "[::1]:1", "127.0.0.2"] {
            assert!(is_allowed(host, None, true), "{host}");
        }
        for host in ["", "a.example", "localhost.example", "127.0.0.1.example:1"] {
            assert!(!is_allowed(host, None, true), "{host}");
        }
        assert!(is_allowed("mq.example:9157", None, false));
    }

    #[test]
    fn only_the_listeners_own_origin_is_allowed() {
        for is_on_loopback in [true, false] {
            let allows = |origin| is_allowed("localhost:9157", Some(origin), is_on_loopback);
            assert!(allows("http://localhost:9157"));
            for origin in ["null", "", "http://localhost:3000", "https://a.example"] {
                assert!(!allows(origin), "{origin}");
            }
        }
    }
}
