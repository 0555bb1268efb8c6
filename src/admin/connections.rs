//! Accepts HTTP connections, and bounds their number and how long each may stall.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tracing::{debug, warn};

use super::api::WAIT_MS_MAX;
use super::encryption;
use super::guard::BODY_TIME_MAX;
use crate::security::Gate;

/// Further connections wait in the listen queue.
pub(super) const CONNECTIONS_MAX: usize = 256;
const HEAD_BYTES_MAX: usize = 64 * 1024;
/// It also ends idle connections.
const HEAD_TIME_MAX: Duration = Duration::from_secs(30);
const ANSWER_TIME_MAX: Duration = Duration::from_secs(60);
/// Lets descriptors be freed before the next try.
const ACCEPT_PAUSE: Duration = Duration::from_millis(500);

pub(super) async fn serve(listener: Arc<TcpListener>, router: Router, gate: Gate) -> Infallible {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < CONNECTIONS_MAX => match accepted {
                Ok((stream, client)) => _ = connections.spawn(converse(stream, client.ip(), router.clone(), gate.clone())),
                Err(cause) => {
                    warn!(%cause, "cannot accept an HTTP connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
}

/// When the client closes the connection, hyper drops the handler, and with it any waiting get.
async fn converse(stream: TcpStream, client: IpAddr, router: Router, gate: Gate) {
    _ = stream.set_nodelay(true);
    let opening = tokio::time::timeout(HEAD_TIME_MAX, encryption::open(stream, &gate));
    let (stream, encrypted) = match opening.await.unwrap_or_else(|late| Err(late.into())) {
        Ok(opened) => opened,
        Err(cause) => return debug!(%client, %cause, "an HTTP connection has not begun"),
    };
    let router = TowerToHyperService::new(router);
    let request_began = Notify::new();
    let service = service_fn(|mut request: hyper::Request<_>| {
        request.extensions_mut().insert(client);
        if let Some(mark) = encrypted {
            request.extensions_mut().insert(mark);
        }
        request_began.notify_one();
        router.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIME_MAX)
        .max_buf_size(HEAD_BYTES_MAX)
        .serve_connection(TokioIo::new(stream), service);
    let exchange_time_max = BODY_TIME_MAX + Duration::from_millis(WAIT_MS_MAX) + ANSWER_TIME_MAX;
    let stalled = async {
        while tokio::time::timeout(exchange_time_max, request_began.notified())
            .await
            .is_ok()
        {}
    };
    tokio::select! {
        ended = connection => if let Err(cause) = ended {
            debug!(%cause, "an HTTP connection has failed");
        },
        () = stalled => debug!("an HTTP client does not read its answer"),
    }
}
