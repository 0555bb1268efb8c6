//! A lapin connection over a socket that the gateway holds.
//!
//! lapin talks into a pipe, and a task copies between that and the socket. So TLS is the gateway's
//! own, frames can be [screened](super::frames), and dropping the connection closes the socket at
//! once. lapin would first cancel its consumer, which lets later messages overtake unacknowledged
//! ones, and would never close a connection that the broker has blocked.

use std::io;
use std::net::SocketAddr;
use std::ops::Deref;
use std::time::{Duration, Instant};

use async_compat::Compat;
use async_rs::traits::Reactor;
use async_rs::util::{DummyIO, RuntimeParts};
use async_rs::{Runtime, Tokio};
use futures_io::{AsyncRead, AsyncWrite};
use lapin::uri::{AMQPUri, SASLMechanism};
use lapin::{AsyncTcpStream, ConnectionProperties};
use parking_lot::Mutex;
use tokio::io::{AsyncWriteExt, BufReader, DuplexStream, copy_buf, duplex, split};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::frames::{Envelope, Product, Screen};
use super::protocol_error;
use crate::bridges::Remote;
use crate::bridges::dial::dial;
use crate::bridges::link::{Fault, HEARTBEAT};
use crate::config::Endpoint;
use crate::security::{Connector, Stream};

const PIPE_BYTES: usize = 256 * 1024;
const WRITE_BYTES: usize = 64 * 1024;

pub struct Connection {
    pub product: Product,
    /// One for each delivery, in order. The prefetch window bounds them.
    pub envelopes: mpsc::UnboundedReceiver<Envelope>,
    _copier: JoinSet<io::Result<()>>,
    lapin: lapin::Connection,
}

impl Connection {
    /// `purpose` goes into the name that the broker shows for the connection.
    pub async fn open(remote: &Remote, purpose: &str) -> Result<Self, Fault> {
        let name = remote.own_name(" ", purpose);
        let endpoint = &remote.endpoint;
        dial(endpoint, |socket| Self::log_in(socket, endpoint, &name)).await
    }

    async fn log_in(
        socket: Box<dyn Stream>,
        endpoint: &Endpoint,
        name: &str,
    ) -> Result<Self, Fault> {
        let (near, far) = duplex(PIPE_BYTES);
        let (screen, mut product, envelopes) = Screen::new();
        let mut copier = JoinSet::new();
        copier.spawn(copy_both_ways(socket, far, screen));

        let pipe = Mutex::new(Some(near));
        let connect = async move |_, _| match pipe.lock().take() {
            Some(pipe) => Ok(AsyncTcpStream::Plain(Compat::new(pipe))),
            None => Err(io::Error::from(io::ErrorKind::ConnectionAborted).into()),
        };
        let runtime = Runtime::new(RuntimeParts::new(Tokio::current(), Piped(Tokio::current())));
        let properties = ConnectionProperties::default().with_connection_name(name.into());
        match lapin::Connection::connector(uri(endpoint), runtime, connect, properties).await {
            Ok(lapin) => Ok(Self {
                product: product.try_recv().unwrap_or(Product::Other),
                envelopes,
                _copier: copier,
                lapin,
            }),
            // lapin sees only the end of the pipe, and not, say, that TLS refused the certificate.
            Err(error) => Err(match copier.try_join_next() {
                Some(Ok(Err(cause))) if protocol_error(&error).is_none() => cause.into(),
                _ => error.into(),
            }),
        }
    }
}

impl Deref for Connection {
    type Target = lapin::Connection;

    fn deref(&self) -> &Self::Target {
        &self.lapin
    }
}

fn uri(endpoint: &Endpoint) -> AMQPUri {
    let mut uri = AMQPUri::default();
    if let Some(login) = &endpoint.login {
        uri.authority.userinfo.username.clone_from(&login.user);
        uri.authority.userinfo.password = login.password.expose().to_owned();
    } else if endpoint.tls.as_ref().is_some_and(Connector::has_identity) {
        uri.query.auth_mechanism = Some(SASLMechanism::External);
    }
    uri.vhost.clone_from(&endpoint.virtual_host);
    uri.query.heartbeat = HEARTBEAT.as_secs().try_into().ok();
    uri
}

async fn copy_both_ways(
    socket: Box<dyn Stream>,
    pipe: DuplexStream,
    screen: Screen,
) -> io::Result<()> {
    let (from_peer, mut to_peer) = split(socket);
    let (from_lapin, to_lapin) = split(pipe);
    let mut from_lapin = BufReader::with_capacity(WRITE_BYTES, from_lapin);
    // After a failed write, what the peer has already sent may say why.
    let sending = async {
        _ = copy_buf(&mut from_lapin, &mut to_peer).await;
        _ = to_peer.shutdown().await;
        std::future::pending().await
    };
    tokio::select! {
        outcome = screen.pass_on(from_peer, to_lapin) => outcome,
        outcome = sending => outcome,
    }
}

/// tokio's timers, with the pipe as the type of stream. It opens no sockets.
#[derive(Clone, Debug)]
struct Piped(Tokio);

impl Reactor for Piped {
    type TcpStream = Compat<DuplexStream>;
    type Sleep = <Tokio as Reactor>::Sleep;

    fn register<H>(
        &self,
        _: H,
    ) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + 'static> {
        Err::<DummyIO, _>(io::ErrorKind::Unsupported.into())
    }

    fn sleep(&self, time: Duration) -> Self::Sleep {
        self.0.sleep(time)
    }

    fn interval(
        &self,
        time: Duration,
    ) -> impl futures_util::Stream<Item = Instant> + Send + 'static {
        self.0.interval(time)
    }

    fn tcp_connect_addr(
        &self,
        _: SocketAddr,
    ) -> impl Future<Output = io::Result<Self::TcpStream>> + Send + 'static {
        std::future::ready(Err(io::ErrorKind::Unsupported.into()))
    }
}
