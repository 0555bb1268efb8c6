//! Reaches a running gateway through its HTTP API.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::Response;
use ureq::{Agent, Body};
use url::Url;

use super::show::{code, escaped};
use crate::admin::{api, is_loopback_name};

const CONNECT_TIME_MAX: Duration = Duration::from_secs(10);
/// Longer than any get waits.
const CALL_TIME_MAX: Duration = Duration::from_millis(2 * api::WAIT_MS_MAX);
/// The largest message, with every byte escaped.
const ANSWER_BYTES_MAX: u64 = 1024 * 1024 * 1024;

/// The flags of every command that talks to a gateway.
#[derive(clap::Args)]
pub(super) struct Common {
    /// The gateway's HTTP address
    #[arg(long, env = "MQGATE_URL", default_value = "http://127.0.0.1:9157", value_parser = parse_url, display_order = 100)]
    url: Url,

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
    #[error("{} (reason {})", escaped(&.0.error), code(.0.reason, &.0.reason_name))]
    Refused(api::Error),
}

pub(super) struct Remote {
    agent: Agent,
    url: Url,
}

impl Remote {
    pub fn new(common: &Common) -> Self {
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIME_MAX))
            .timeout_global(Some(CALL_TIME_MAX));
        if common.url.host_str().is_some_and(is_loopback_name) {
            config = config.proxy(None);
        }
        Self {
            agent: config.build().into(),
            url: common.url.clone(),
        }
    }

    pub fn read<T: DeserializeOwned>(&self, route: &str) -> Result<T, RemoteError> {
        self.answer(self.agent.get(self.address(route)).call())
    }

    pub fn call<T: DeserializeOwned>(
        &self,
        route: &str,
        request: &impl Serialize,
    ) -> Result<T, RemoteError> {
        self.answer(self.agent.post(self.address(route)).send_json(request))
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
        } else {
            Err(serde_json::from_slice(&body).map_or_else(foreign, RemoteError::Refused))
        }
    }

    fn failure(&self, cause: ureq::Error) -> RemoteError {
        use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        let url = self.url.clone();
        match cause {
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
    if url.scheme() != "http" || url.query().is_some() || url.fragment().is_some() {
        return Err("expected http://HOST:PORT".to_owned());
    }
    Ok(url)
}
