//! What every listener does with a socket: tell TLS from plain, and write to either.

use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, timeout, timeout_at};
use tokio_rustls::server::TlsStream;
use tracing::debug;

use crate::security::{self, Gate, Remote};

/// For the handshakes of TLS and of the protocol together.
pub const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// For last words, such as why a client is refused.
pub const FAREWELL_TIME: Duration = Duration::from_secs(1);

pub enum Transport {
    Plain(TcpStream),
    /// Boxed, so that plain connections do not pay for its state.
    Tls(Box<TlsStream<TcpStream>>),
}

#[derive(Debug, thiserror::Error)]
pub enum TransportFault {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the handshake was not finished within {HANDSHAKE_TIME:?}")]
    Stalled,
    #[error("the client speaks TLS, and the configuration has no [tls]")]
    NoTls,
    #[error("the TLS handshake failed: {0}")]
    TlsHandshake(io::Error),
}

impl Transport {
    /// Plain and TLS clients share a port.
    pub async fn choose(
        stream: TcpStream,
        address: IpAddr,
        gate: &Gate,
        opened: Instant,
    ) -> Result<(Self, Arc<Remote>), TransportFault> {
        let chosen = async {
            stream.set_nodelay(true)?;
            if !security::starts_tls(&stream).await? {
                return Ok((Self::Plain(stream), Remote::new(address, None)));
            }
            let tls = gate.tls().ok_or(TransportFault::NoTls)?;
            let handshake = Box::pin(tls.accept(stream));
            let (stream, secured) = handshake.await.map_err(TransportFault::TlsHandshake)?;
            debug!("TLS with {secured}");
            Ok((
                Self::Tls(Box::new(stream)),
                Remote::new(address, Some(secured)),
            ))
        };
        timeout_at(opened + HANDSHAKE_TIME, chosen)
            .await
            .map_err(|_| TransportFault::Stalled)?
    }
}

/// Traffic only postpones the checks of liveness, so a connection's timer is left to ring early.
pub fn bring_forward(timer: Pin<&mut Sleep>, deadline: Instant) {
    if deadline < timer.deadline() {
        timer.reset(deadline);
    }
}

pub fn make_room(input: &mut BytesMut, length: usize) {
    rewind(input);
    input.reserve(length);
}

/// Short messages then use the same few cache lines, and do not walk through the whole buffer.
fn rewind(buffer: &mut BytesMut) {
    if buffer.is_empty() {
        _ = buffer.try_reclaim(buffer.capacity() + 1);
    }
}

pub struct Writer<W> {
    stream: W,
    /// TLS keeps what the socket has no room for, and sends it only when asked again.
    is_buffered: bool,
    needs_flush: bool,
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    pub fn new(stream: W, remote: &Remote) -> Self {
        Self {
            stream,
            is_buffered: remote.tls.is_some(),
            needs_flush: false,
        }
    }

    pub fn has_work(&self, output: &BytesMut) -> bool {
        !output.is_empty() || self.needs_flush
    }

    /// Makes one step, and loses nothing if it is cancelled.
    pub async fn send(&mut self, output: &mut BytesMut) -> io::Result<()> {
        if output.is_empty() {
            self.stream.flush().await?;
            self.needs_flush = false;
        } else {
            self.stream.write_buf(output).await?;
            rewind(output);
            self.needs_flush = self.is_buffered;
        }
        Ok(())
    }

    pub async fn finish(&mut self, mut last_words: BytesMut) {
        let farewell = async {
            self.stream.write_all_buf(&mut last_words).await?;
            self.stream.shutdown().await
        };
        _ = timeout(FAREWELL_TIME, farewell).await;
    }
}
