//! What fails one command, and what ends a connection.

use std::io;
use std::time::Duration;

use mqgate_codecs::DecodeError;
use mqgate_codecs::mq::{Reason, XaCode};
use mqgate_codecs::openwire::NAME_LENGTH_MAX;
use mqgate_codecs::openwire::reply::Exception;
use mqgate_codecs::openwire::{VERSION, VERSION_MIN};

use super::leftovers::Confusion;
use crate::broker::{Refusal, XaRefusal};
use crate::listeners::TransportFault;

#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub exception: Exception,
    pub text: String,
}

impl Failure {
    pub fn new(exception: Exception, text: impl ToString) -> Self {
        Self {
            exception,
            text: text.to_string(),
        }
    }
}

pub(super) fn check_name(name: &str, what: &str, exception: Exception) -> Result<(), Failure> {
    if (1..=NAME_LENGTH_MAX).contains(&name.len()) {
        return Ok(());
    }
    let text = format!("{what} must have 1 to {NAME_LENGTH_MAX} bytes");
    Err(Failure::new(exception, text))
}

pub(super) fn check_count(count: usize, max: usize, what: &str) -> Result<(), Failure> {
    if count < max {
        return Ok(());
    }
    let text = format!("the connection has its maximum of {max} {what}");
    Err(Failure::new(Exception::ResourceAllocation, text))
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        use Refusal::*;
        let exception = match refusal {
            NotAuthorized { .. } | OnDemand(Reason::NOT_AUTHORIZED) => Exception::Security,
            UnknownQueue(_)
            | OnDemand(Reason::UNKNOWN_OBJECT_NAME)
            | UnknownManager(_)
            | QueueDeleted
            | WrongKindOfObject
            | IsModel(_)
            | UnknownAliasTarget(_)
            | BadAliasTarget(_)
            | BadDynamicName(_)
            | BadTopicString
            | UnknownSubscription(_) => Exception::InvalidDestination,
            QueueFull { .. }
            | DiskFull
            | MemoryFull
            | OnDemand(Reason::Q_FULL | Reason::Q_SPACE_NOT_AVAILABLE)
            | TransactionFull(_)
            | TooManyHandles(_)
            | TooManyObjects(_)
            | PublicationFailed(_) => Exception::ResourceAllocation,
            _ => Exception::General,
        };
        Self::new(
            exception,
            format!("{refusal} (reason {})", refusal.reason().0),
        )
    }
}

impl From<XaRefusal> for Failure {
    fn from(refusal: XaRefusal) -> Self {
        let XaCode(code) = refusal.code();
        Self::new(Exception::Xa(code), refusal)
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Transport(#[from] TransportFault),
    #[error("a frame is malformed: {0}")]
    Malformed(#[from] DecodeError),
    #[error("a frame claims {0} bytes, so this is not OpenWire as the client's defaults have it")]
    Length(i32),
    #[error("the client speaks OpenWire {0}, and the gateway {VERSION_MIN} to {VERSION}")]
    Version(i32),
    #[error("the client has not logged in within {0:?}")]
    NoLogin(Duration),
    #[error("the client has been silent for {0:?}")]
    Silent(Duration),
    #[error("the client does not read what it is sent")]
    Deaf,
    #[error("the client has connected again")]
    Replaced,
    #[error("the client has missed the end of an XA branch, and would {0}")]
    Confused(Confusion),
    #[error("the client has gone without closing its connection")]
    Broken,
}
