//! Why a channel's connection ends.

use std::io;
use std::time::Duration;

use mqgate_codecs::DecodeError;
use mqgate_codecs::mq::{SegmentType, StatusCode};

use crate::broker::Refusal;

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("the partner has closed the connection")]
    Closed,
    #[error("the partner has been silent for {0:?}")]
    Silent(Duration),
    #[error("malformed input: {0}")]
    Malformed(#[from] DecodeError),
    #[error("a {0:?} segment came where none is allowed")]
    Unexpected(SegmentType),
    /// This end will not go on. A receiver tells the sender the code.
    #[error("{1}")]
    Objection(StatusCode, String),
    #[error("the partner refuses, and its log says more: {} (status {})", meaning(*.0), .0.0)]
    Refused(StatusCode),
    #[error("{0}")]
    Unusable(String),
    #[error(transparent)]
    Broker(#[from] Refusal),
    #[error(transparent)]
    Io(#[from] io::Error),
}

fn meaning(code: StatusCode) -> &'static str {
    match code {
        StatusCode::NO_SUCH_CHANNEL => "it has no receiver of this name",
        StatusCode::WRONG_CHANNEL_TYPE => "its channel of this name is not a receiver",
        StatusCode::SEQUENCE_ERROR => "it expects another sequence number",
        StatusCode::CANNOT_STORE => "it can neither deliver nor dead-letter the first message",
        StatusCode::SECURITY_FAILURE => "this gateway is not authorized",
        StatusCode::SEQUENCE_WRAP => "the two ends have different values of SEQWRAP",
        StatusCode::CHANNEL_UNAVAILABLE | StatusCode::CLOSED_BY_USER => {
            "its channel is stopped, or runs on another member"
        }
        StatusCode::CIPHER_SPEC => "the two ends have different values of SSLCIPH",
        StatusCode::PEER_NAME => "this gateway's certificate does not match its SSLPEER",
        StatusCode::CLIENT_CERTIFICATE => "it requires a certificate",
        _ => "it cannot go on",
    }
}
