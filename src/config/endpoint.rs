//! A peer's address and login. Neither `Debug` nor `Display` shows the password.

use std::fmt;

use crate::security::Connector;

pub const HOSTS_MAX: usize = 9;

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub protocol: Protocol,
    /// Nodes of one broker, in the order in which they are tried. Never empty.
    pub hosts: Vec<Host>,
    pub login: Option<Login>,
    /// Percent-decoded; `/` when the URL names none, and always for MQTT.
    pub virtual_host: String,
    pub tls: Option<Connector>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// Or an IP address, without brackets.
    pub name: String,
    pub port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Amqp,
    Mqtt,
    Mqtt311,
}

/// What one URL says.
pub(super) struct Url {
    /// Its `tls` is still to be read.
    pub endpoint: Endpoint,
    pub is_tls: bool,
}

/// Percent-decoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Login {
    pub user: String,
    pub password: Secret,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Secret(pub(super) String);

impl Secret {
    pub fn new(text: &str) -> Self {
        Self(text.to_owned())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("***")
    }
}

impl Url {
    /// Whether the two differ only in host and port.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.endpoint, &other.endpoint);
        (own.protocol, self.is_tls) == (theirs.protocol, other.is_tls)
            && (&own.login, &own.virtual_host) == (&theirs.login, &theirs.virtual_host)
    }
}

pub(super) const ENCODE_ADVICE: &str = "in a password, write / ? # % as %2F %3F %23 %25";

/// No error repeats any part of the URL, since a malformed one may have its password anywhere.
impl std::str::FromStr for Url {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let scheme = text.trim().split_once("://").map(|(scheme, _)| scheme);
        let scheme = scheme.unwrap_or_default().to_ascii_lowercase();
        let (protocol, is_tls, default_port) = match scheme.as_str() {
            "amqp" => (Protocol::Amqp, false, 5672),
            "amqps" => (Protocol::Amqp, true, 5671),
            "mqtt" => (Protocol::Mqtt, false, 1883),
            "mqtts" => (Protocol::Mqtt, true, 8883),
            _ => {
                return Err(
                    "the URL must begin with amqp://, amqps://, mqtt:// or mqtts://".into(),
                );
            }
        };
        let url = url::Url::parse(text)
            .map_err(|cause| format!("the URL is not valid: {cause}; {ENCODE_ADVICE}"))?;
        if url.query().is_some() || url.fragment().is_some() || url.path().contains('@') {
            return Err(format!("the URL takes no options; {ENCODE_ADVICE}"));
        }
        let name = match url.host() {
            Some(url::Host::Ipv6(address)) => address.to_string(),
            Some(host) if host.to_string().contains(',') => {
                return Err("a URL names one host; for several, give a list of URLs".into());
            }
            Some(host) => host.to_string(),
            None => return Err("the URL names no host".into()),
        };
        if url.port() == Some(0) {
            return Err("a peer cannot be at port 0".into());
        }
        let login = match (url.username(), url.password()) {
            ("", None) => None,
            (user, password) => Some(Login {
                user: percent_decoded(user)?,
                password: Secret(percent_decoded(password.unwrap_or_default())?),
            }),
        };
        let virtual_host = match (protocol, url.path().strip_prefix('/').unwrap_or_default()) {
            (_, "") => "/".to_owned(),
            (Protocol::Amqp, path) => percent_decoded(path)?,
            _ => {
                return Err("an MQTT URL has no path; name topics in the routes".into());
            }
        };
        if virtual_host.len() > usize::from(u8::MAX) {
            return Err("the virtual host is longer than 255 bytes".into());
        }
        let port = url.port().unwrap_or(default_port);
        let endpoint = Endpoint {
            protocol,
            hosts: vec![Host { name, port }],
            login,
            virtual_host,
            tls: None,
        };
        Ok(Self { endpoint, is_tls })
    }
}

pub(super) fn percent_decoded(text: &str) -> Result<String, String> {
    match percent_encoding::percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(format!(
            "a % escape in the URL does not give text; {ENCODE_ADVICE}"
        )),
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { name, port } if name.contains(':') => write!(out, "[{name}]:{port}"),
            Self { name, port } => write!(out, "{name}:{port}"),
        }
    }
}

/// The URLs without their login.
impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = match self.protocol {
            Protocol::Amqp => "amqp",
            Protocol::Mqtt | Protocol::Mqtt311 => "mqtt",
        };
        let secure = if self.tls.is_some() { "s" } else { "" };
        let path = match self.virtual_host.as_str() {
            "/" => String::new(),
            name => format!("/{}", name.escape_debug()),
        };
        let url = |host| format!("{scheme}{secure}://{host}{path}");
        out.write_str(&Vec::from_iter(self.hosts.iter().map(url)).join(", "))
    }
}
