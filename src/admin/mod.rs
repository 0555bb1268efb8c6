//! Administration: PCF, and the HTTP listener with its probes, the API and the console.
//!
//! `openapi/` describes every route, and tests hold the listener to it.

pub mod api;
mod clients;
mod connections;
mod console;
mod dead_letters;
mod encryption;
mod failure;
mod guard;
mod holds;
mod inspect;
mod login;
mod messages;
mod metrics;
mod mqsc;
pub mod pcf;
mod rest;
mod status;
mod testing;
#[cfg(test)]
mod tests;
mod trace;
mod trace_context;
mod units;
mod view;

#[cfg_attr(not(fuzzing), cfg(test), cfg(in_repository))]
#[path = "../../fuzz/targets/http.rs"]
pub(crate) mod fuzz;

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Router, middleware};
use mqgate_codecs::mq::Reason;
use tokio::net::TcpListener;

use crate::broker::Refusal;
use crate::engine::{Engine, Underway};
use crate::security::Gate;
use crate::testkit::Testkit;
use failure::Failure;
pub use guard::is_loopback_name;
use holds::Holds;
use login::Caller;
pub use mqsc::{Commands, as_text};

struct Admin {
    engine: Engine,
    commands: Arc<Commands>,
    gate: Gate,
    testkit: Option<Arc<Testkit>>,
    holds: Holds,
    is_on_loopback: bool,
}

/// Serves until it is dropped, which closes every connection and releases every held message.
pub async fn serve(
    listener: Arc<TcpListener>,
    commands: Arc<Commands>,
    gate: Gate,
    testkit: Option<Arc<Testkit>>,
) {
    let address = listener.local_addr();
    let admin = Arc::new(Admin {
        engine: commands.engine.clone(),
        commands,
        gate,
        testkit,
        holds: Holds::default(),
        is_on_loopback: address.map_or(true, |address| address.ip().to_canonical().is_loopback()),
    });
    tokio::join!(
        connections::serve(listener, router(&admin), admin.gate.clone()),
        admin.holds.release_overdue()
    );
}

/// For as long as there is no broker to ask: during recovery, and while the store is closed.
pub async fn serve_unready(listener: Arc<TcpListener>, gate: Gate) -> Infallible {
    let words = "the gateway is starting or stopping, or has lost its cluster's database";
    let excuse = async move || {
        Failure::new(
            StatusCode::SERVICE_UNAVAILABLE,
            Reason::Q_MGR_NOT_AVAILABLE,
            words,
        )
    };
    let router = Router::new().route("/live", get("live\n")).fallback(excuse);
    let router = router.layer(middleware::map_response(guard::instruct_browsers));
    connections::serve(listener, router, gate).await
}

fn router(admin: &Arc<Admin>) -> Router {
    let routes = Router::new()
        .route(api::STATUS, get(status::show))
        .route("/metrics", get(metrics::scrape))
        .route(api::MQSC, post(mqsc::run))
        .route(api::PUT, post(messages::put))
        .route(api::GET, post(messages::get))
        .route(api::SETTLE, post(messages::settle))
        .route(api::BROWSE, post(messages::browse))
        .route(api::INSPECT, post(inspect::inspect))
        .route(api::TRACE, post(trace::trace))
        .route(api::UNCONFIRMED, get(trace::unconfirmed))
        .route(api::DEAD_LETTERS, post(dead_letters::list))
        .route(api::REPLAY, post(dead_letters::replay))
        .route(api::RESET, post(testing::reset))
        .route(api::FAULTS, post(testing::add_fault))
        .route(api::STUBS, post(testing::add_stub))
        .route(api::CLOCK, post(testing::clock));
    protect(routes, admin)
        .merge(rest::router(admin))
        .merge(console::router())
        .route_layer(middleware::from_fn_with_state(
            admin.clone(),
            encryption::refuse_plain_requests,
        ))
        .route("/live", get("live\n"))
        .route("/ready", get(ready))
        .fallback(|| async { no_such_route() })
        .method_not_allowed_fallback(|| async {
            unsupported(
                StatusCode::METHOD_NOT_ALLOWED,
                "the route does not take this method",
            )
        })
        .layer(middleware::map_response(guard::instruct_browsers))
        .with_state(admin.clone())
}

/// Web pages are refused first, so that none can make a browser ask for a password.
fn protect(routes: Router<Arc<Admin>>, admin: &Arc<Admin>) -> Router<Arc<Admin>> {
    routes
        .route_layer(middleware::from_fn_with_state(admin.clone(), login::admit))
        .route_layer(middleware::from_fn_with_state(
            admin.clone(),
            guard::refuse_web_pages,
        ))
}

fn no_such_route() -> Failure {
    unsupported(StatusCode::NOT_FOUND, "there is no such route")
}

fn unsupported(status: StatusCode, words: &str) -> Failure {
    Failure::new(status, Reason::FUNCTION_NOT_SUPPORTED, words)
}

/// A peer that is down does not count: storing for it is what the gateway is for.
async fn ready(State(admin): State<Arc<Admin>>) -> Result<&'static str, Failure> {
    admin.check_ready()?;
    Ok("ready\n")
}

impl Admin {
    fn check_ready(&self) -> Result<(), Refusal> {
        drop(self.begin_work()?);
        self.engine.with(|broker| broker.check_room())
    }

    fn begin_work(&self) -> Result<Underway, Refusal> {
        self.engine.begin_work().ok_or(Refusal::Stopping)
    }
}
