//! What a request must be before the API looks at it.
//!
//! A web page must not be able to borrow its visitor's login, or place on the network.
//! A page on another site shows in `Origin` or `Sec-Fetch-Site`, and cannot send JSON without a
//! preflight that is never granted. A page that has pointed its own name here shows in `Host`.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequest, Request, State};
use axum::http::header::{CONTENT_TYPE, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::StreamExt;
use mqgate_codecs::jms::PROPERTIES_MAX;
use mqgate_codecs::mq::Reason;
use serde::de::DeserializeOwned;

use super::encryption::Encrypted;
use super::{Admin, Failure};
use crate::json;

pub(super) const BODY_TIME_MAX: Duration = Duration::from_secs(30);
/// For a request's fields other than the message.
const FIELD_BYTES_MAX: usize = 64 * 1024;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The console's needs, and no more. Trusted types make any text that is used as markup an error.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
/// No stranger can register a name below these.
const PRIVATE_DOMAINS: [&str; 4] = ["internal", "local", "localhost", "svc"];

/// The names that a request may give the listener.
#[derive(Clone, Copy)]
enum Hosts {
    Loopback,
    Private,
    /// A page with a name of its own would lack the certificate or a password.
    Any,
}

/// On every answer, so that none can be framed, cached, or run as a script or a page.
pub(super) async fn instruct_browsers(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", CONTENT_POLICY),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
        ("cache-control", "no-store"),
    ] {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

pub(super) async fn refuse_web_pages(
    State(admin): State<Arc<Admin>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let hosts = match request.extensions().get() {
        Some(Encrypted) => Hosts::Any,
        None if admin.is_on_loopback => Hosts::Loopback,
        None if admin.gate.asks_every_request_for_a_password() => Hosts::Any,
        None => Hosts::Private,
    };
    check_site(request.headers(), hosts)
        .map_err(|words| Failure::new(StatusCode::FORBIDDEN, Reason::NOT_AUTHORIZED, words))?;
    Ok(next.run(request).await)
}

fn check_site(headers: &HeaderMap, hosts: Hosts) -> Result<(), String> {
    let host = header(headers, HOST).unwrap_or_default();
    let is = |test: fn(&str) -> bool| host.parse().is_ok_and(|it: Authority| test(it.host()));
    match hosts {
        Hosts::Loopback if !is(is_loopback_name) => {
            return Err(format!(
                "the listener is on loopback, but the request is for host {host:?}"
            ));
        }
        Hosts::Private if !is(is_private_name) => {
            return Err(format!(
                "the listener needs no password, so the public name {host:?} needs TLS; or use its address"
            ));
        }
        _ => {}
    }
    let site = header(headers, HeaderName::from_static("sec-fetch-site"));
    if site.is_some_and(|site| !matches!(site, "same-origin" | "none")) {
        return Err("pages from other sites may not use the API".to_owned());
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

/// An address, or a name that only the local network can resolve.
fn is_private_name(host: &str) -> bool {
    let is_private = |(_, last): (&str, &str)| PRIVATE_DOMAINS.contains(&&*last.to_lowercase());
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || host.rsplit_once('.').is_none_or(is_private)
}

/// A value that is not text is present, and empty.
fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    Some(headers.get(name)?.to_str().unwrap_or_default())
}

/// A request's JSON, bounded in size, values and time.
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
        json::check_values(&body, PROPERTIES_MAX).map_err(malformed)?;
        serde_json::from_slice(body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&body))
            .map(Self)
            .map_err(malformed)
    }
}

fn malformed(cause: impl std::fmt::Display) -> Failure {
    Failure::bad_request(Reason::OPTIONS_ERROR, format!("bad request: {cause}"))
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

    fn is_allowed(host: &str, origin: Option<&str>, hosts: Hosts) -> bool {
        let mut headers = HeaderMap::new();
        headers.insert(HOST, host.parse().unwrap());
        headers.extend(origin.map(|origin| (ORIGIN, origin.parse().unwrap())));
        check_site(&headers, hosts).is_ok()
    }

    #[test]
    fn a_loopback_listener_answers_only_to_loopback_names() {
        for host in ["127.0.0.1:9157", "LOCALHOST", "[::1]:1", "127.0.0.2"] {
            assert!(is_allowed(host, None, Hosts::Loopback), "{host}");
        }
        for host in ["", "a.example", "localhost.example", "127.0.0.1.example:1"] {
            assert!(!is_allowed(host, None, Hosts::Loopback), "{host}");
        }
        assert!(is_allowed("mq.example:9157", None, Hosts::Any));
    }

    #[test]
    fn a_listener_without_passwords_answers_to_no_name_that_a_stranger_could_own() {
        for host in [
            "192.0.2.1:9157",
            "[2001:db8::1]",
            "mqgate:9157",
            "mq.apps.SVC",
            "mq.apps.svc.cluster.local",
        ] {
            assert!(is_allowed(host, None, Hosts::Private), "{host}");
        }
        for host in [
            "",
            "a.example",
            "local.example:1",
            "192.0.2.1.example",
            "a.example.",
        ] {
            assert!(!is_allowed(host, None, Hosts::Private), "{host}");
        }
    }

    #[test]
    fn only_the_listeners_own_origin_is_allowed() {
        for hosts in [Hosts::Loopback, Hosts::Private, Hosts::Any] {
            let allows = |origin| is_allowed("localhost:9157", Some(origin), hosts);
            assert!(allows("http://localhost:9157"));
            for origin in ["null", "", "http://localhost:3000", "https://a.example"] {
                assert!(!allows(origin), "{origin}");
            }
        }
    }
}
