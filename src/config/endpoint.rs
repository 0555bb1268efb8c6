//! A peer's address and login. Neither `Debug` nor `Display` shows the password.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub protocol: Protocol,
    /// A name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
    pub login: Option<Login>,
    /// Percent-decoded; `/` when the URL names none, and always for MQTT.
    pub virtual_host: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Amqp,
    Mqtt,
}

/// Percent-decoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Login {
    pub user: String,
    pub password: Secret,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("***")
    }
}

impl Protocol {
    pub fn scheme(self) -> &'static str {
        match self {
            Self::Amqp => "amqp",
            Self::Mqtt => "mqtt",
        }
    }

    fn default_port(self) -> u16 {
        match self {
            Self::Amqp => 5672,
            Self::Mqtt => 1883,
        }
    }
}

const ENCODE_ADVICE: &str = "in a password, write / ? # % as %2F %3F %23 %25";

/// No error repeats any part of the URL, since a malformed one may have its password anywhere.
impl std::str::FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let scheme = text.trim().split_once("://").map(|(scheme, _)| scheme);
        let protocol = match scheme.unwrap_or_default().to_ascii_lowercase().as_str() {
            "amqp" => Protocol::Amqp,
            "mqtt" => Protocol::Mqtt,
            "amqps" | "mqtts" | "ssl" | "tls" | "wss" => {
                return Err("TLS to a peer is not supported by this version".into());
            }
            _ => return Err("the URL must begin with amqp:// or mqtt://".into()),
        };
        let url = url::Url::parse(text)
            .map_err(|cause| format!("the URL is not valid: {cause}; {ENCODE_ADVICE}"))?;
        if url.query().is_some() || url.fragment().is_some() || url.path().contains('@') {
            return Err(format!("the URL takes no options; {ENCODE_ADVICE}"));
        }
        let host = match url.host() {
            Some(url::Host::Ipv6(address)) => address.to_string(),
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
            (Protocol::Mqtt, _) => {
                return Err("an MQTT URL has no path; name topics in the routes".into());
            }
        };
        if virtual_host.len() > usize::from(u8::MAX) {
            return Err("the virtual host is longer than 255 bytes".into());
        }
        Ok(Self {
            protocol,
            host,
            port: url.port().unwrap_or(protocol.default_port()),
            login,
            virtual_host,
        })
    }
}

fn percent_decoded(text: &str) -> Result<String, String> {
    match percent_encoding::percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(format!(
            "a % escape in the URL does not give text; {ENCODE_ADVICE}"
        )),
    }
}

/// The URL without its login.
impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, host, port) = (self.protocol.scheme(), &self.host, self.port);
        if host.contains(':') {
            write!(out, "{scheme}://[{host}]:{port}")?;
        } else {
            write!(out, "{scheme}://{host}:{port}")?;
        }
        if self.virtual_host != "/" {
            write!(out, "/{}", self.virtual_host.escape_debug())?;
        }
        Ok(())
    }
}
