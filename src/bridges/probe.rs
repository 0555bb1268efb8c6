//! Tries a peer's login, routing and rights without passing a message.

use super::link::{Fault, PATIENCE, within};
use super::{Remote, amqp, mqtt};
use crate::config::{Endpoint, Peer};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// What was tried, in words.
    pub subject: String,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ok,
    Failed(String),
    /// Only a message could tell.
    Untested(String),
}

#[derive(Default)]
pub(super) struct Findings(Vec<Finding>);

impl Findings {
    pub fn add(&mut self, subject: String, verdict: Verdict) {
        self.0.push(Finding { subject, verdict });
    }

    pub async fn test(
        &mut self,
        subject: String,
        trial: impl Future<Output = Result<Verdict, Fault>>,
    ) {
        let outcome = within(PATIENCE, trial).await;
        let failed = |fault: Fault| Verdict::Failed(fault.to_string());
        self.add(subject, outcome.unwrap_or_else(failed));
    }

    /// Logs in on every host, and gives the first connection.
    pub async fn log_in<C>(
        &mut self,
        remote: &Remote,
        connect: impl AsyncFn(&Remote) -> Result<C, Fault>,
    ) -> Option<C> {
        let mut first = None;
        for host in &remote.endpoint.hosts {
            let endpoint = Endpoint {
                hosts: vec![host.clone()],
                ..remote.endpoint.clone()
            };
            let remote = Remote {
                endpoint,
                ..remote.clone()
            };
            let trial = async {
                first.get_or_insert(connect(&remote).await?);
                Ok(Verdict::Ok)
            };
            self.test(format!("log in at {host}"), trial).await;
        }
        first
    }
}

/// The store is not opened, so the gateway's own names are tried with zeros for its identity.
pub async fn probe(peer: &Peer, manager: &str) -> Vec<Finding> {
    let remote = Remote::unopened(peer, manager);
    let mut findings = Findings::default();
    match peer {
        Peer::Amqp(peer) => amqp::probe(&remote, peer, &mut findings).await,
        Peer::Mqtt(peer) => mqtt::probe(&remote, peer, &mut findings).await,
    }
    findings.0
}
