//! Reaches a running gateway through its HTTP API.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::Response;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body, RequestBuilder};
use url::Url;

use super::show::{code, escaped};
use crate::admin::{api, is_loopback_name};
use crate::{config, security};

/// A flag would show in the list of processes.
const PASSWORD_VARIABLE: &str = "MQGATE_PASSWORD";
const CONNECT_TIME_MAX: Duration = Duration::from_secs(10);
/// Longer than any get waits.
const CALL_TIME_MAX: Duration = Duration::from_millis(2 * api::WAIT_MS_MAX);
/// The largest message, with every byte escaped.
const ANSWER_BYTES_MAX: u64 = 1024 * 1024 * 1024;

/// The flags of every command that talks to a gateway.
#[derive(clap::Args)]
pub(super) struct Common {
    /// The gateway's HTTP or HTTPS address
    #[arg(long, env = "MQGATE_URL", hide_env_values = true, default_value = "http://127.0.0.1:9157", value_parser = parse_url, display_order = 100)]
    url: Url,

    /// For HTTPS: a PEM file of the authorities to trust
    #[arg(long, env = "MQGATE_CA", value_name = "FILE", value_parser = read_authorities, display_order = 100)]
    ca: Option<RootCerts>,

    /// The user to log in as, with the password in MQGATE_PASSWORD
    #[arg(long, env = "MQGATE_USER", value_parser = parse_user, display_order = 100)]
    user: Option<String>,

    /// Print one JSON object a line
    #[arg(long, display_order = 100)]
    pub json: bool,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum RemoteError {
    #[error(
        "no gateway answers at {0}: {1}\nStart one with `mqgate serve`, or give its address with --url."
    )]
    Unreachable(Url, String),
    #[error("the gateway at {0} gave no answer, so the call may or may not have taken effect: {1}")]
    Unanswered(Url, String),
    #[error("what answers at {0} is not mqgate's HTTP listener: {1}")]
    Foreign(Url, String),
    #[error(
        "TLS with {0} has failed: {1}\nThe gateway needs [tls] with a certificate for this host, and --ca must name the authority that signed it."
    )]
    Untrusted(Url, String),
    #[error("{} (reason {})", escaped(&.0.error), code(.0.reason, &.0.reason_name))]
    Refused(api::Error),
    #[error("{} (reason 2035)\nName a user with --user, and put its password in {PASSWORD_VARIABLE}.", escaped(&.0.error))]
    NotAdmitted(api::Error),
}

pub(super) struct Remote {
    agent: Agent,
    url: Url,
    authorization: Option<String>,
}

impl Remote {
    pub fn new(common: &Common) -> Self {
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(security::provider()))
            .root_certs((common.ca.clone()).unwrap_or_else(|| RootCerts::new_with_certs(&[])));
        let mut config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIME_MAX))
            .timeout_global(Some(CALL_TIME_MAX));
        if common.url.host_str().is_some_and(is_loopback_name) {
            config = config.proxy(None);
        }
        let authorization = common.user.as_ref().map(|user| {
            let password = std::env::var_os(PASSWORD_VARIABLE).unwrap_or_default();
            let login = [user.as_bytes(), b":", password.as_encoded_bytes()].concat();
            format!("Basic {}", BASE64_STANDARD.encode(login))
        });
        Self {
            authorization,
            agent: config.build().into(),
            url: common.url.clone(),
        }
    }

    pub fn read<T: DeserializeOwned>(&self, route: &str) -> Result<T, RemoteError> {
        self.answer(self.logged_in(self.agent.get(self.address(route))).call())
    }

    pub fn call<T: DeserializeOwned>(
        &self,
        route: &str,
        request: &impl Serialize,
    ) -> Result<T, RemoteError> {
        self.answer(
            self.logged_in(self.agent.post(self.address(route)))
                .send_json(request),
        )
    }

    fn logged_in<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match &self.authorization {
            Some(login) => request.header("Authorization", login),
            None => request,
        }
    }

    fn address(&self, route: &str) -> String {
        format!("{}{route}", self.url.as_str().trim_end_matches('/'))
    }

    fn answer<T: DeserializeOwned>(
        &self,
        response: Result<Response<Body>, ureq::Error>,
    ) -> Result<T, RemoteError> {
        let mut response = response.map_err(|cause| self.failure(cause))?;
        let status = response.status();
        let reader = response.body_mut().with_config().limit(ANSWER_BYTES_MAX);
        let body = reader.read_to_vec().map_err(|cause| self.failure(cause))?;
        let foreign = |_| RemoteError::Foreign(self.url.clone(), format!("HTTP status {status}"));
        if status.is_success() {
            serde_json::from_slice(&body).map_err(foreign)
        } else if status == 401 {
            Err(serde_json::from_slice(&body).map_or_else(foreign, RemoteError::NotAdmitted))
        } else {
            Err(serde_json::from_slice(&body).map_or_else(foreign, RemoteError::Refused))
        }
    }

    fn failure(&self, cause: ureq::Error) -> RemoteError {
        use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        let url = self.url.clone();
        match cause {
            ureq::Error::Io(cause)
                if cause
                    .get_ref()
                    .is_some_and(|inner| inner.is::<rustls::Error>()) =>
            {
                RemoteError::Untrusted(url, cause.to_string())
            }
            ureq::Error::Io(cause) => match cause.kind() {
                BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof => {
                    RemoteError::Unanswered(url, cause.to_string())
                }
                _ => RemoteError::Unreachable(url, cause.to_string()),
            },
            ureq::Error::HostNotFound
            | ureq::Error::ConnectionFailed
            | ureq::Error::Timeout(ureq::Timeout::Connect | ureq::Timeout::Resolve) => {
                RemoteError::Unreachable(url, cause.to_string())
            }
            ureq::Error::Protocol(_) => RemoteError::Foreign(url, cause.to_string()),
            _ => RemoteError::Unanswered(url, cause.to_string()),
        }
    }
}

/// The scheme may be left out, so that an address can be pasted from the log.
fn parse_url(text: &str) -> Result<Url, String> {
    let scheme = if text.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{text}")).map_err(|cause| cause.to_string())?;
    if !matches!(url.scheme(), "http" | "https")
        || url.query().is_some()
        || url.fragment().is_some()
    {
        return Err("expected http://HOST:PORT or https://HOST:PORT".to_owned());
    } else if url.password().is_some() || !url.username().is_empty() {
        return Err("give the user with --user, and the password in MQGATE_PASSWORD".to_owned());
    }
    Ok(url)
}

fn read_authorities(path: &str) -> Result<RootCerts, String> {
    let pem = (File::open(path).and_then(config::read_text)).map_err(|cause| cause.to_string())?;
    let all = security::certificates(&pem, "the file")?;
    Ok((all.iter())
        .map(|der| Certificate::from_der(der).to_owned())
        .into())
}

fn parse_user(text: &str) -> Result<String, String> {
    if text.contains(':') {
        return Err(format!(
            "a name cannot hold a colon; the password goes in {PASSWORD_VARIABLE}"
        ));
    }
    Ok(text.to_owned())
}
