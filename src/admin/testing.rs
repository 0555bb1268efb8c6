//! The routes for tests: reset, faults, stubs and the clock. They exist only in dev mode.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use mqgate_codecs::mq::Reason;
use serde_json::{Map, Value};

use super::failure::Failure;
use super::guard::Call;
use super::{Caller, api};
use crate::broker::Role;
use crate::config;
use crate::testkit::{ClockError, Testkit};

type Answer<T> = Result<Json<T>, Failure>;
type Object = Map<String, Value>;

fn testkit(caller: &Caller) -> Result<&Testkit, Failure> {
    caller.require(Role::Administrator)?;
    caller.admin.testkit.as_deref().ok_or_else(|| {
        let words = "resets, faults, stubs and the clock need dev mode";
        Failure::new(StatusCode::FORBIDDEN, Reason::FUNCTION_NOT_SUPPORTED, words)
    })
}

pub(super) async fn reset(
    caller: Caller,
    Call(api::Reset {}): Call<api::Reset>,
) -> Answer<api::ResetAnswer> {
    let emptied = testkit(&caller)?.reset().await?;
    Ok(Json(api::ResetAnswer {
        removed: emptied.removed,
        remaining: emptied.remaining,
    }))
}

pub(super) async fn add_fault(caller: Caller, Call(fault): Call<Object>) -> Answer<Object> {
    add(&caller, "faults", fault)
}

pub(super) async fn add_stub(caller: Caller, Call(stub): Call<Object>) -> Answer<Object> {
    add(&caller, "stubs", stub)
}

fn add(caller: &Caller, list: &str, item: Object) -> Answer<Object> {
    let testkit = testkit(caller)?;
    let testing = config::testing_from_json(list, item)
        .map_err(|words| Failure::bad_request(Reason::OPTIONS_ERROR, words))?;
    testkit.add(&testing)?;
    Ok(Json(Object::new()))
}

pub(super) async fn clock(
    caller: Caller,
    Call(call): Call<api::Clock>,
) -> Answer<api::ClockAnswer> {
    match testkit(&caller)?
        .advance(Duration::from_millis(call.advance_ms))
        .await
    {
        Ok(()) => Ok(Json(api::ClockAnswer {
            now: caller.admin.engine.now().to_string(),
        })),
        Err(ClockError::TooFar(cause)) => Err(Failure::bad_request(
            Reason::OPTIONS_ERROR,
            cause.to_string(),
        )),
        Err(ClockError::Refused(refusal)) => Err(refusal.into()),
    }
}
