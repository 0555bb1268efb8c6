//! Who may connect, and as whom: passwords, channel rules and TLS, for every protocol.
//!
//! A listener describes each client as an [`Applicant`], and the [`Gate`] names the user whose
//! rights it gets. The rights themselves are the broker's.

mod address;
mod connector;
mod gate;
mod name;
mod password;
mod request;
mod rules;
mod tls;

use std::collections::BTreeMap;
use std::time::Duration;

pub use address::AddressPattern;
pub use connector::Connector;
pub use gate::{Applicant, Denied, Gate, Login, Remote};
pub use name::NamePattern;
pub use password::Password;
pub use rules::{BlockList, Mapping, Rules, Selector, UserSource};
pub use tls::{
    CipherSpec, Identity, Secured, Stream, Tls, certificates, provider, starts_tls,
    unmet_tls_setting,
};

#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// By user.
    pub passwords: BTreeMap<String, Password>,
    pub authentication: Authentication,
    pub rules: Rules,
    pub tls: Option<Tls>,
    /// For sender channels.
    pub connector: Option<Connector>,
    /// Whether a message channel may lead to another product than mqgate.
    pub allow_foreign_partners: bool,
    /// Whether a listener off loopback admits clients that prove nothing.
    pub allow_anonymous: bool,
}

impl Policy {
    /// Whether any client could prove who it is.
    pub fn has_proofs(&self) -> bool {
        !self.passwords.is_empty() || self.tls.as_ref().is_some_and(Tls::verifies_clients)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Authentication {
    pub check: Check,
    /// Whether the user of a login replaces the one that the client asserts.
    pub adopts: bool,
    pub failure_delay: Duration,
}

impl Default for Authentication {
    fn default() -> Self {
        Self {
            check: Check::None,
            adopts: true,
            failure_delay: Duration::from_secs(1),
        }
    }
}

/// Who must send a password, from the most lenient.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    /// One that is sent is not looked at.
    None,
    /// One that is sent must be right.
    Optional,
    Administrators,
    Required,
}
