//! Accepts HTTP connections, and bounds their number and how long each may stall.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::CONNECTION;
use axum::middleware::{self, Next};
use axum::response::IntoResponse;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use mqgate_codecs::mq::Reason;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};
use tracing::debug;

use super::api::WAIT_MS_MAX;
use super::guard::BODY_TIME_MAX;
use super::{Failure, encryption};
use crate::accept::next_connection;
use crate::security::Gate;

/// Further connections may only probe, once.
pub(super) const CONNECTIONS_MAX: usize = 256;
/// Of those. The oldest makes way, so idle sockets cannot keep a probe out.
const SURPLUS_MAX: usize = 64;
const HEAD_BYTES_MAX: usize = 64 * 1024;
/// It also ends idle connections.
const HEAD_TIME_MAX: Duration = Duration::from_secs(30);
const ANSWER_TIME_MAX: Duration = Duration::from_secs(60);

pub(super) async fn serve(listener: Arc<TcpListener>, router: Router, gate: Gate) -> Infallible {
    let (mut connections, mut surplus) = (JoinSet::new(), JoinSet::new());
    let mut surplus_by_age = VecDeque::<AbortHandle>::new();
    let probes_only = router.clone().layer(middleware::from_fn(admit_probes));
    loop {
        let (stream, client) = tokio::select! {
            biased;
            Some(_) = connections.join_next() => continue,
            Some(_) = surplus.join_next() => continue,
            (stream, client) = next_connection(&listener) => (stream, client.ip()),
        };
        if connections.len() < CONNECTIONS_MAX {
            connections.spawn(converse(stream, client, router.clone(), gate.clone()));
            continue;
        }
        surplus_by_age.retain(|task| !task.is_finished());
        if surplus_by_age.len() >= SURPLUS_MAX {
            surplus_by_age.pop_front().inspect(|oldest| oldest.abort());
        }
        let served = converse(stream, client, probes_only.clone(), gate.clone());
        surplus_by_age.push_back(surplus.spawn(served));
        // It is to be read before a burst of later ones can push it out.
        tokio::task::yield_now().await;
    }
}

async fn admit_probes(request: Request, next: Next) -> impl IntoResponse {
    let answer = if matches!(request.uri().path(), "/live" | "/ready") {
        Ok(next.run(request).await)
    } else {
        Err(Failure::new(
            StatusCode::SERVICE_UNAVAILABLE,
            Reason::MAX_CONNS_LIMIT_REACHED,
            format!("{CONNECTIONS_MAX} HTTP connections are open already"),
        ))
    };
    ([(CONNECTION, "close")], answer)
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
