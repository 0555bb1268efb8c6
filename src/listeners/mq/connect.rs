//! MQCONN: puts what the client says of itself before the gate, and answers with the verdict.

use std::net::IpAddr;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use mqgate_codecs::Chars;
use mqgate_codecs::mq::{
    Address, ApiHeader, Call, Connect, Control, Credentials, Flow, Reason, UserId,
};
use tracing::debug;

use super::Server;
use super::conversation::{Answer, Application, Conversation};
use super::failure::{Failure, require};
use super::quiesce::{Phase, reconnects};
use crate::broker::{self, Broker, CallOn, FaultCall, ObjectKind, Rights};
use crate::security::{Applicant, Denied, Login, Remote};

const NO_AUTHENTICATION: i32 = 0;
const USER_AND_PASSWORD: i32 = 1;

/// An MQCONN that awaits its verdict.
pub(super) type Admission = BoxFuture<'static, Verdict>;

pub(super) struct Verdict {
    pub conversation: u32,
    address: Address,
    handle: i32,
    connect: Connect,
    client: IpAddr,
    user: Result<String, Denied>,
}

impl Conversation {
    /// The verdict on them comes with the answer to the next MQCONN.
    pub fn receive_credentials(&mut self, address: Address, credentials: Credentials) {
        self.credentials = Some(credentials);
        self.output
            .send(address, Control::ACCEPTED, &Flow::Status(None));
    }

    /// Gives nothing if the call has failed at once, or is not to be answered.
    pub fn begin_connect(
        &mut self,
        server: &Arc<Server>,
        (remote, identity): (&Arc<Remote>, &UserId),
        (address, ApiHeader { handle, .. }): (Address, ApiHeader),
        connect: Connect,
    ) -> Option<Admission> {
        if self.phase != Phase::Serving && reconnects(&connect.start) {
            return None;
        }
        let applicant = self.applicant(remote, identity);
        let checked = server
            .engine
            .with(|broker| self.check_connect(broker, &connect));
        let applicant = match checked.and(applicant) {
            Ok(applicant) => applicant,
            Err(failure) => {
                self.answer(address, handle, Call::Connect(connect), Err(failure));
                return None;
            }
        };
        let (server, conversation, client) = (Arc::clone(server), self.id, remote.address);
        Some(Box::pin(async move {
            let may_connect = |user: &str| {
                server.engine.with(|broker| {
                    broker.authorize_user(user, ObjectKind::Manager, "", Rights::CONNECT)
                })
            };
            let user = server.gate.admit(applicant, may_connect).await;
            Verdict {
                conversation,
                address,
                handle,
                connect,
                client,
                user,
            }
        }))
    }

    fn check_connect(&self, broker: &Broker, connect: &Connect) -> Result<(), Failure> {
        require(
            self.phase == Phase::Serving,
            Reason::Q_MGR_QUIESCING,
            "the gateway is stopping",
        )?;
        // A second user would inherit the handles of the first.
        require(
            !self.is_connected(),
            Reason::HCONN_ERROR,
            "the conversation is connected already",
        )?;
        let (asked, own) = (connect.start.manager.name(), &broker.manager().name);
        // A name that begins with `*` selects a group in the client's own tables, and so any manager.
        if !asked.is_empty() && !asked.starts_with('*') && asked != *own {
            let cause = format!("the client asks for queue manager {asked:?}, and this is {own:?}");
            return Err(Failure::new(Reason::Q_MGR_NAME_ERROR, cause));
        }
        Ok(())
    }

    fn applicant(&mut self, remote: &Arc<Remote>, identity: &UserId) -> Result<Applicant, Failure> {
        let asserted_user = Some(identity.user.name())
            .filter(|user| !user.is_empty())
            .unwrap_or(identity.short_user.name());
        let credentials = self.credentials.take();
        let login = match credentials.filter(|sent| sent.authentication_type != NO_AUTHENTICATION) {
            Some(sent) if sent.authentication_type == USER_AND_PASSWORD => Login {
                user: text(&sent.user),
                password: text(&sent.password.0),
            },
            Some(_) => {
                let cause = "only a user and password can authenticate, and not a token";
                return Err(Failure::new(Reason::NOT_AUTHORIZED, cause));
            }
            None => Login {
                user: asserted_user.clone(),
                password: text(&identity.password.0.0)
                    .trim_end_matches([' ', '\0'])
                    .to_owned(),
            },
        };
        Ok(Applicant {
            remote: Arc::clone(remote),
            channel: self.terms.channel.clone(),
            channel_user: self.terms.user.clone(),
            asserted_user,
            login,
        })
    }

    pub fn finish_connect(&mut self, broker: &mut Broker, verdict: Verdict) {
        let Verdict {
            address,
            handle,
            mut connect,
            client,
            user,
            ..
        } = verdict;
        let outcome = match user {
            Ok(user) => self
                .meet_fault(broker, FaultCall::Connect, CallOn::Manager)
                .map(|()| {
                    self.connect(broker, (&user, client), &mut connect);
                    Answer::Done
                }),
            Err(Denied) => Err(Failure::logged(Reason::NOT_AUTHORIZED)),
        };
        self.answer(address, handle, Call::Connect(connect), outcome);
    }

    fn connect(
        &mut self,
        broker: &mut Broker,
        (user, address): (&str, IpAddr),
        connect: &mut Connect,
    ) {
        let application = broker::Application {
            name: connect.start.application_name.name(),
            protocol: "mq",
            address,
            user: user.to_owned(),
        };
        broker.introduce(self.session, application);
        let mut connection_id = broker.new_id();
        connection_id.0[3] = b'C';
        if let Some(options) = &mut connect.options {
            options.flags |= 1;
            options.connection_id = connection_id;
        }
        debug!(channel = self.terms.channel, ?user, application = ?connect.start.application_name, "connected");
        self.application = Some(Application {
            user: Chars::new(user),
            start: connect.start,
            connection_id,
        });
    }
}

/// UTF-8, or else the channel's Latin-1.
fn text(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(
        |_| bytes.iter().copied().map(char::from).collect(),
        str::to_owned,
    )
}
