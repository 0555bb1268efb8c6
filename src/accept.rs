//! The next connection to any of the program's ports.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tracing::warn;

/// An accept fails when the process is out of descriptors, and would fail again at once.
const PAUSE: Duration = Duration::from_millis(250);

/// Outlasts failures, and loses nothing if it is cancelled.
pub async fn next_connection(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(cause) => {
                let port = listener.local_addr().ok().map(|address| address.port());
                warn!(port, "cannot accept a connection: {cause}");
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}
