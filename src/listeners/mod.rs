//! The servers that applications connect to. Each is a client of the broker, and knows no other.

mod frames;
pub mod mq;
pub mod openwire;
mod sabotage;
mod transport;

use std::net::SocketAddr;
use std::time::Duration;

use futures_util::FutureExt;
use rustix::process::{Resource, getrlimit};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tracing::warn;

use crate::accept::next_connection;
use crate::engine::Engine;
use frames::Turn;
use transport::{
    FAREWELL_TIME, HANDSHAKE_TIME, Transport, TransportFault, Writer, bring_forward, make_room,
};

/// Connections over the budget that are being told so, for each listener. Further ones are closed.
const SURPLUS_MAX: usize = 64;

/// Without heartbeats, only TCP can find that a client has vanished and free its transaction.
const KEEPALIVE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the budget of {0} connections is used up")]
pub(crate) struct NoSeat(usize);

/// Serves each connection in a task of its own. Dropping this future ends them all, and the listener
/// stays open no longer than `open`.
async fn accept<Served>(
    listener: TcpListener,
    engine: &Engine,
    open: impl Future<Output = ()>,
    serve: impl Fn(TcpStream, SocketAddr, Option<NoSeat>) -> Served,
) where
    Served: Future<Output = ()> + Send + 'static,
{
    // The journal fails if it cannot open a file, so clients get only half of the descriptors.
    let descriptors = getrlimit(Resource::Nofile).current;
    let most = descriptors.map_or(usize::MAX, |count| (count / 2) as usize);
    let (mut connections, mut surplus) = (JoinSet::new(), JoinSet::new());
    let mut open = std::pin::pin!(open);
    loop {
        let (stream, client) = tokio::select! {
            biased;
            () = &mut open => break,
            Some(_) = connections.join_next() => continue,
            Some(_) = surplus.join_next() => continue,
            accepted = next_connection(&listener) => accepted,
        };
        // It fails only for a socket that has closed already, which its task will find.
        _ = SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE));
        match engine.with(|broker| broker.admit_connection(most).map_err(NoSeat)) {
            Ok(seat) => _ = connections.spawn(serve(stream, client, None).map(|()| drop(seat))),
            Err(cause) if surplus.len() < SURPLUS_MAX => {
                let refusing = serve(stream, client, Some(cause));
                surplus.spawn(tokio::time::timeout(HANDSHAKE_TIME, refusing));
            }
            Err(cause) => warn!(%client, "connection closed: {cause}"),
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}
