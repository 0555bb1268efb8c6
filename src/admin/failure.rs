//! How a request is turned down: an HTTP status, MQ's reason code, and words.

use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use mqgate_codecs::mq::Reason;

use super::api;
use crate::broker::Refusal;

#[derive(Debug)]
pub(super) struct Failure {
    status: StatusCode,
    reason: Reason,
    words: String,
}

impl Failure {
    pub fn new(status: StatusCode, reason: Reason, words: impl Into<String>) -> Self {
        Self {
            status,
            reason,
            words: words.into(),
        }
    }

    /// Says what the failure has stopped.
    pub fn about(self, context: &str) -> Self {
        let words = format!("{context}: {}", self.words);
        Self { words, ..self }
    }

    pub fn bad_request(reason: Reason, words: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, reason, words)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let reason = refusal.reason();
        let status = match reason {
            _ if refusal.is_temporary() => StatusCode::SERVICE_UNAVAILABLE,
            Reason::NOT_AUTHORIZED => StatusCode::FORBIDDEN,
            Reason::UNKNOWN_OBJECT_NAME => StatusCode::NOT_FOUND,
            Reason::MSG_TOO_BIG_FOR_Q | Reason::MSG_TOO_BIG_FOR_Q_MGR => {
                StatusCode::PAYLOAD_TOO_LARGE
            }
            Reason::MISSING_REPLY_TO_Q => StatusCode::BAD_REQUEST,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, reason, refusal.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let error = api::Error {
            error: self.words,
            reason: self.reason.0,
            reason_name: self.reason.name().map(str::to_owned),
        };
        let challenge = (self.status == StatusCode::UNAUTHORIZED)
            .then_some([(WWW_AUTHENTICATE, r#"Basic realm="mqgate", charset="UTF-8""#)]);
        // IBM's routes give the same error in another form.
        (
            self.status,
            challenge,
            Extension(error.clone()),
            Json(error),
        )
            .into_response()
    }
}
