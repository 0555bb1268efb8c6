//! The servers that applications connect to. Each is a client of the broker, and knows no other.

pub mod mq;
pub mod openwire;
mod sabotage;
mod transport;

use std::net::SocketAddr;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tracing::warn;

use transport::{HANDSHAKE_TIME, Transport, TransportFault, Writer};

/// For each listener.
const CONNECTIONS_MAX: usize = 4096;
/// An accept fails when the process is out of descriptors, and would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

/// Without heartbeats, only TCP can find that a client has vanished and free its transaction.
const KEEPALIVE: Duration = Duration::from_secs(60);

/// Serves each connection in a task of its own. Dropping this future ends them all.
async fn accept<Served>(listener: TcpListener, serve: impl Fn(TcpStream, SocketAddr) -> Served)
where
    Served: Future<Output = ()> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            Some(_) = connections.join_next() => continue,
        };
        match accepted {
            Ok((_, client)) if connections.len() >= CONNECTIONS_MAX => {
                warn!(%client, "connection refused: {CONNECTIONS_MAX} are open already");
            }
            Ok((stream, client)) => {
                // It fails only for a socket that has closed already, which its task will find.
                _ = SockRef::from(&stream)
                    .set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE));
                connections.spawn(serve(stream, client));
            }
            Err(cause) => {
                warn!("cannot accept a connection: {cause}");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}
