//! The two ways in which things go wrong: one call fails, or the whole connection ends.

use std::io;
use std::time::Duration;

use mqgate_codecs::DecodeError;
use mqgate_codecs::mq::{Reason, SegmentType};

use crate::broker::Refusal;
use crate::listeners::{NoSeat, TransportFault};

/// A call's reason code, and the words for the log that the client never sees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Failure {
    pub reason: Reason,
    pub cause: String,
}

impl Failure {
    pub fn new(reason: Reason, cause: impl ToString) -> Self {
        Self {
            reason,
            cause: cause.to_string(),
        }
    }

    /// For a cause that is in the log already.
    pub fn logged(reason: Reason) -> Self {
        Self::new(reason, "")
    }

    pub fn unsupported(what: impl std::fmt::Display) -> Self {
        Self::new(
            Reason::FUNCTION_NOT_SUPPORTED,
            format!("{what} is not supported"),
        )
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.reason(), refusal)
    }
}

/// Fails with `reason` unless the condition holds.
pub(super) fn require(holds: bool, reason: Reason, cause: &str) -> Result<(), Failure> {
    if holds {
        Ok(())
    } else {
        Err(Failure::new(reason, cause))
    }
}

/// An option that is not known might ask for anything, so it cannot be passed over.
pub(super) fn require_known(options: impl bitflags::Flags) -> Result<(), Failure> {
    require(
        !options.contains_unknown_bits(),
        Reason::OPTIONS_ERROR,
        "an option is not known",
    )
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("malformed input: {0}")]
    Malformed(#[from] DecodeError),
    #[error(transparent)]
    Transport(#[from] TransportFault),
    #[error("channel {channel:?} has {setting}, and the client has {offer}")]
    TlsMismatch {
        channel: String,
        setting: String,
        offer: String,
    },
    #[error("a {0:?} segment came where none is allowed")]
    Unexpected(SegmentType),
    #[error("conversation {0} is not open")]
    UnknownConversation(u32),
    #[error("the client opened more than the {0} conversations agreed")]
    TooManyConversations(u32),
    #[error("channel {0:?} is not defined")]
    UnknownChannel(String),
    #[error("channel {0:?} serves clients, and the other end is a queue manager")]
    NotAClient(String),
    #[error("the client's terms cannot be met: {0}")]
    Negotiation(&'static str),
    #[error("the client has been silent for {0:?}, and does not answer heartbeats")]
    Silent(Duration),
    #[error(transparent)]
    NoSeat(#[from] NoSeat),
    #[error("the gateway is stopping")]
    Stopping,
    #[error("the client went away without disconnecting")]
    Broken,
    #[error(transparent)]
    Io(#[from] io::Error),
}
