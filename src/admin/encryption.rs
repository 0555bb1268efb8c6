//! TLS on the HTTP listener. It shares the port with plain requests, as on the other listeners.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use mqgate_codecs::mq::Reason;
use tokio::net::TcpStream;

use super::{Admin, Failure};
use crate::security::{Gate, Stream, starts_tls};

/// Marks a request that came by TLS.
#[derive(Clone, Copy)]
pub(super) struct Encrypted;

/// Without a certificate a handshake is left to HTTP, whose answer tells the client that much.
pub(super) async fn open(
    stream: TcpStream,
    gate: &Gate,
) -> io::Result<(Box<dyn Stream>, Option<Encrypted>)> {
    match gate.tls() {
        Some(tls) if starts_tls(&stream).await? => {
            Ok((Box::new(tls.accept(stream).await?.0), Some(Encrypted)))
        }
        _ => Ok((Box::new(stream), None)),
    }
}

/// Once there is a certificate, nothing crosses the network in clear by mistake.
pub(super) async fn refuse_plain_requests(
    State(admin): State<Arc<Admin>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let marks = request.extensions();
    if admin.gate.tls().is_some() && is_exposed(marks.get().copied(), marks.get().copied()) {
        let words = "this listener has a certificate, so other machines must use https://";
        return Err(Failure::new(
            StatusCode::FORBIDDEN,
            Reason::NOT_AUTHORIZED,
            words,
        ));
    }
    Ok(next.run(request).await)
}

fn is_exposed(client: Option<IpAddr>, encrypted: Option<Encrypted>) -> bool {
    encrypted.is_none() && !client.is_some_and(|client| client.to_canonical().is_loopback())
}
