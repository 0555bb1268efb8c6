//! AMQP 0-9-1 peers, through lapin.

mod properties;
mod receiver;
mod sender;

use lapin::options::{ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::protocol::{AMQPErrorKind, AMQPHardError, AMQPSoftError};
use lapin::types::{FieldTable, ShortString};
use lapin::uri::AMQPUri;
use lapin::{Connection, ConnectionProperties, ErrorKind, ExchangeKind};

use super::Remote;
use super::link::{Fault, HEARTBEAT};

pub use receiver::Receiver;
pub use sender::Sender;

/// `purpose` goes into the name that the broker shows for the connection.
async fn connect(remote: &Remote, purpose: &str) -> Result<Connection, Fault> {
    let endpoint = &remote.endpoint;
    let mut uri = AMQPUri::default();
    uri.authority.host.clone_from(&endpoint.host);
    uri.authority.port = endpoint.port;
    if let Some(login) = &endpoint.login {
        uri.authority.userinfo.username.clone_from(&login.user);
        uri.authority.userinfo.password = login.password.expose().to_owned();
    }
    uri.vhost.clone_from(&endpoint.virtual_host);
    uri.query.heartbeat = HEARTBEAT.as_secs().try_into().ok();
    let name = remote.own_name(" ", purpose);
    let properties = ConnectionProperties::default().with_connection_name(name.into());
    Ok(Connection::connect_uri(uri, properties).await?)
}

#[derive(Clone, Copy)]
enum Object {
    Queue,
    Exchange,
}

/// Checks that the object exists, or creates it. One that exists is used as it is, since declaring
/// it with other arguments would fail.
async fn require(
    connection: &Connection,
    object: Object,
    name: &ShortString,
    may_create: bool,
) -> Result<(), Fault> {
    let not_found = AMQPErrorKind::Soft(AMQPSoftError::NOTFOUND);
    match declare(connection, object, name, true).await {
        Err(error) if may_create && protocol_error(&error) == Some(&not_found) => {
            Ok(declare(connection, object, name, false).await?)
        }
        outcome => Ok(outcome?),
    }
}

/// On a channel of its own, which a failure closes.
async fn declare(
    connection: &Connection,
    object: Object,
    name: &ShortString,
    passive: bool,
) -> lapin::Result<()> {
    let channel = connection.create_channel().await?;
    let (name, arguments) = (name.clone(), FieldTable::default());
    match object {
        Object::Queue => {
            let options = QueueDeclareOptions {
                passive,
                durable: true,
                ..QueueDeclareOptions::default()
            };
            channel.queue_declare(name, options, arguments).await?;
            Ok(())
        }
        Object::Exchange => {
            let options = ExchangeDeclareOptions {
                passive,
                durable: true,
                ..ExchangeDeclareOptions::default()
            };
            channel
                .exchange_declare(name, ExchangeKind::Topic, options, arguments)
                .await
        }
    }
}

fn short_name(name: &str) -> Result<ShortString, Fault> {
    ShortString::try_new(name).map_err(Fault::link)
}

fn protocol_error(error: &lapin::Error) -> Option<&AMQPErrorKind> {
    match error.kind() {
        ErrorKind::ProtocolError(error) => Some(error.kind()),
        _ => None,
    }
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
            _ => Self::link(error),
        }
    }
}
