//! What can go wrong with the database, by what is to be done about it.

use std::error::Error as _;
use std::io;

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub(super) kind: Kind,
    cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The connection is of no more use, and another may be.
    Lost,
    /// The transaction was turned down, and may pass the next time.
    Refused,
    Lasting,
}

/// What the schema's `fence` raises. A look-up tells whether the life has ended.
const FENCED: &str = "MQ001";

impl Error {
    pub(super) fn new(kind: Kind, cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self { kind, cause }
    }

    /// Whether trying again may help, with nothing changed in the configuration.
    pub fn is_temporary(&self) -> bool {
        self.kind != Kind::Lasting
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(Kind::Lost, error.to_string())
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(reported) = error.as_db_error() {
            let kind = match reported.code().code() {
                // A lock's timeout, and a statement's.
                FENCED | "55P03" | "57014" => Kind::Refused,
                code => match code.get(..2) {
                    // A deadlock.
                    Some("40") => Kind::Refused,
                    // The connection, the transaction's state, resources, a shutdown, the system.
                    Some("08" | "25" | "53" | "57" | "58") => Kind::Lost,
                    _ => Kind::Lasting,
                },
            };
            return Self::new(kind, format!("PostgreSQL says {:?}", reported.message()));
        }
        match error.source() {
            Some(cause) if cause.is::<io::Error>() => Self::new(Kind::Lost, cause.to_string()),
            Some(cause) => Self::new(Kind::Lasting, format!("{error}: {cause}")),
            None => Self::new(Kind::Lost, error.to_string()),
        }
    }
}
