//! Puts what a client says of itself before the gate, and claims its ids.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mqgate_codecs::openwire::reply::Exception;
use mqgate_codecs::openwire::{ConnectionInfo, Header};
use tracing::debug;

use super::connection::{Answer, Connection};
use super::directory::{Claim, Inbox};
use super::failure::{Failure, check_name};
use super::replay::Replay;
use super::{CHANNEL, Server};
use crate::broker::{Application, Broker, Mark, ObjectKind, Rights};
use crate::message::Sender;
use crate::security::{Applicant, Denied, Login, Remote, unmet_tls_setting};

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

/// A login that awaits its verdict. No further command is read meanwhile.
pub(super) type Admission = BoxFuture<'static, (Header, Result<Client, Failure>)>;

/// Who is at the other end. Empty before the login.
#[derive(Default)]
pub(super) struct Client {
    pub id: String,
    pub client_id: String,
    pub user: String,
    pub sender: Sender,
    pub is_fault_tolerant: bool,
    /// If it has failed over.
    pub replay: Option<Replay>,
}

impl Client {
    pub fn may_be_repeating(&self) -> bool {
        self.replay.as_ref().is_some_and(Replay::may_go_on)
    }

    /// For what a client may repeat after a failover. Anyone who reads a message can tell its
    /// sender's ids, so only the same user's counts as a repeat.
    pub fn mark(&self, source: impl Display, number: u64, window: u32) -> Option<Mark> {
        let mark = || Mark::new(format!("{:?} {source}", self.user), number, window);
        self.is_fault_tolerant.then(mark)
    }
}

impl Connection {
    pub fn is_logged_in(&self) -> bool {
        !self.client.id.is_empty()
    }

    pub fn begin_login(
        &mut self,
        broker: &Broker,
        header: Header,
        info: ConnectionInfo,
    ) -> Result<Answer, Failure> {
        check_name(&info.id, "a connection id", Exception::InvalidClientId)?;
        check_name(&info.client_id, "a client id", Exception::InvalidClientId)?;
        // A client that has failed over repeats a login that had no answer.
        if self.client.id == info.id && self.client.client_id == info.client_id {
            return Ok(Answer::Done);
        } else if self.is_logged_in() {
            return Err(Failure::new(
                Exception::IllegalState,
                "the socket has a connection already",
            ));
        }
        if let Some(cause) = self.surplus {
            self.admission = Some(Box::pin(async move {
                // `failover:` comes straight back when a socket that it could open is closed.
                if info.is_reconnect {
                    tokio::time::sleep(RECONNECT_PAUSE).await;
                }
                (
                    header,
                    Err(Failure::new(Exception::ResourceAllocation, cause)),
                )
            }));
            return Ok(Answer::Later);
        }
        let channel = broker.client_channel(CHANNEL);
        let channel_user = channel.and_then(|channel| channel.user.clone());
        if let Some((_, setting)) =
            channel.and_then(|it| unmet_tls_setting(it, self.remote.tls.as_ref()))
        {
            let text = format!("the connection does not meet {setting} of channel {CHANNEL}");
            return Err(Failure::new(Exception::Security, text));
        }
        let (server, remote, inbox) = (
            Arc::clone(&self.server),
            Arc::clone(&self.remote),
            self.inbox.clone(),
        );
        self.admission = Some(Box::pin(async move {
            (
                header,
                admit(&server, (remote, channel_user), inbox, info).await,
            )
        }));
        Ok(Answer::Later)
    }

    pub fn finish_login(
        &mut self,
        broker: &mut Broker,
        header: Header,
        verdict: Result<Client, Failure>,
    ) {
        self.admission = None;
        self.is_closed |= self.surplus.is_some();
        self.output.begin_command();
        let outcome = verdict.map(|client| {
            debug!(user = ?client.user, client_id = ?client.client_id, "connected");
            let application = Application {
                name: client.client_id.clone(),
                protocol: "openwire",
                address: self.remote.address,
                user: client.user.clone(),
            };
            broker.introduce(self.sessions.control, application);
            self.client = client;
            Answer::Done
        });
        self.answer(header, outcome);
    }
}

async fn admit(
    server: &Server,
    (remote, channel_user): (Arc<Remote>, Option<String>),
    inbox: Inbox,
    mut info: ConnectionInfo,
) -> Result<Client, Failure> {
    let applicant = Applicant {
        remote,
        channel: CHANNEL.to_owned(),
        channel_user,
        asserted_user: info.user.clone(),
        login: Login {
            user: info.user.clone(),
            password: std::mem::take(&mut info.password),
        },
    };
    let may_connect = |user: &str| {
        (server.engine)
            .with(|broker| broker.authorize_user(user, ObjectKind::Manager, "", Rights::CONNECT))
    };
    let user = server
        .gate
        .admit(applicant, may_connect)
        .await
        .map_err(|Denied| {
            Failure::new(
                Exception::Security,
                "the login is refused; the gateway's log says why",
            )
        })?;
    loop {
        let claim = server.directory.lock().claim(&info, &user, &inbox);
        match claim {
            Claim::Granted => break,
            Claim::After(old) => old.closed().await,
            Claim::Taken => {
                let text = format!("client {:?} is connected already", info.client_id);
                return Err(Failure::new(Exception::InvalidClientId, text));
            }
        }
    }
    Ok(Client {
        sender: Sender::new(&user, &info.client_id, &info.id),
        id: info.id,
        client_id: info.client_id,
        user,
        is_fault_tolerant: info.is_fault_tolerant,
        replay: info.is_reconnect.then(Replay::default),
    })
}
