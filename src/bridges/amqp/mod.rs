//! AMQP 0-9-1 peers, through lapin.

mod connection;
mod declare;
pub(super) mod frames;
mod probe;
pub(super) mod properties;
mod receiver;
mod sender;

use lapin::ErrorKind;
use lapin::protocol::{AMQPErrorKind, AMQPHardError, AMQPSoftError};
use lapin::types::ShortString;

use super::link::Fault;
use connection::Connection;
use declare::{Object, require};

pub use probe::probe;
pub use properties::fields;
pub use receiver::Receiver;
pub use sender::Sender;

fn short_name(name: &str) -> Result<ShortString, Fault> {
    ShortString::try_new(name).map_err(Fault::link)
}

fn protocol_error(error: &lapin::Error) -> Option<&AMQPErrorKind> {
    match error.kind() {
        ErrorKind::ProtocolError(error) => Some(error.kind()),
        _ => None,
    }
}

fn is_error(error: &lapin::Error, kind: AMQPSoftError) -> bool {
    protocol_error(error) == Some(&AMQPErrorKind::Soft(kind))
}

impl From<lapin::Error> for Fault {
    fn from(error: lapin::Error) -> Self {
        use {AMQPErrorKind::*, AMQPHardError::*, AMQPSoftError::*};
        match (error.kind(), protocol_error(&error)) {
            // The parser's own words quote the message.
            (ErrorKind::ParsingError(_), _) => Self::Unreadable("an AMQP frame".into()),
            (ErrorKind::SerialisationError(_), _)
            | (_, Some(Soft(PRECONDITIONFAILED | CONTENTTOOLARGE)))
            | (_, Some(Hard(FRAMEERROR | SYNTAXERROR))) => Self::Objection(error.to_string()),
            (ErrorKind::IOError(_) | ErrorKind::InvalidConnectionState(_), _) => {
                Self::link("the connection is lost")
            }
            _ => Self::link(error),
        }
    }
}
