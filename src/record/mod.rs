//! Relays MQ clients to a queue manager unchanged, and notes what they put and get.

mod exchanges;
mod notes;
#[cfg(test)]
mod tests;

#[cfg_attr(not(fuzzing), cfg(test), cfg(in_repository))]
#[path = "../../fuzz/targets/record.rs"]
pub(crate) mod fuzz;

use std::cell::RefCell;
use std::io;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::stream::{FuturesUnordered, StreamExt};
use mqgate_codecs::mq::Segment;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tracing::warn;

pub use self::exchanges::scenario;
use self::notes::{Notes, Socket};
use crate::accept::next_connection;
use crate::decode::FRAME_LENGTH_MAX;
use crate::decode::tracker::{Side, Tracker};

const CONNECTIONS_MAX: usize = 256;
const CONNECT_TIME_MAX: Duration = Duration::from_secs(10);
const READ_LENGTH: usize = 64 << 10;
const TLS_HANDSHAKE: u8 = 0x16;
const CLIENT: Side = 0;
const SERVER: Side = 1;

/// Relays until `stop` completes.
pub async fn relay(listener: TcpListener, manager: &str, stop: impl Future<Output = ()>) -> Notes {
    let notes = RefCell::new(Notes::default());
    let mut connections = FuturesUnordered::new();
    let mut stop = std::pin::pin!(stop);
    loop {
        tokio::select! {
            () = &mut stop => break,
            Some(()) = connections.next() => {}
            (client, _) = next_connection(&listener), if connections.len() < CONNECTIONS_MAX => {
                connections.push(relay_one(client, manager, &notes));
            }
        }
    }
    drop(connections);
    notes.into_inner()
}

async fn relay_one(mut client: TcpStream, manager: &str, notes: &RefCell<Notes>) {
    let connecting = tokio::time::timeout(CONNECT_TIME_MAX, TcpStream::connect(manager));
    let mut server = match connecting.await.unwrap_or_else(|late| Err(late.into())) {
        Ok(server) => server,
        Err(cause) => return warn!(manager, "cannot reach the queue manager: {cause}"),
    };
    _ = (client.set_nodelay(true), server.set_nodelay(true));
    let watch = RefCell::new(Some(Watch::default()));
    let see = |side, bytes: &[u8]| {
        let (mut watch, mut notes) = (watch.borrow_mut(), notes.borrow_mut());
        if let Some(Err(cause)) = watch
            .as_mut()
            .map(|watch| watch.see(side, bytes, &mut notes))
        {
            notes.leave_out(format!("the rest of a connection, since {cause}"));
            *watch = None;
        }
    };
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    // A failure either way closes both sockets, which is how each end learns of it.
    _ = tokio::try_join!(
        pump(from_client, to_server, |bytes| see(CLIENT, bytes)),
        pump(from_server, to_client, |bytes| see(SERVER, bytes)),
    );
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    see: impl Fn(&[u8]),
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(READ_LENGTH);
    while from.read_buf(&mut buffer).await? > 0 {
        // Noted first, so that whatever a client has seen is in the recording.
        see(&buffer);
        to.write_all(&buffer).await?;
        buffer.clear();
    }
    to.shutdown().await
}

#[derive(Default)]
struct Watch {
    inputs: [BytesMut; 2],
    tracker: Tracker,
    socket: Socket,
}

impl Watch {
    fn see(&mut self, side: Side, bytes: &[u8], notes: &mut Notes) -> Result<(), String> {
        let input = &mut self.inputs[side];
        input.extend_from_slice(bytes);
        if input.first() == Some(&TLS_HANDSHAKE) {
            return Err("it uses TLS".to_owned());
        }
        // The codec's own words could quote bytes of anything.
        let unreadable = |_| "it is not plain MQ: it may be compressed, or in EBCDIC".to_owned();
        while let Some(segment) =
            Segment::split_from(input, FRAME_LENGTH_MAX).map_err(unreadable)?
        {
            if let Some(seen) = self.tracker.push(side, segment) {
                notes.note(&mut self.socket, side == SERVER, &seen);
            }
        }
        match self.tracker.held() + self.socket.held() > 2 * FRAME_LENGTH_MAX {
            true => Err("it leaves too much unfinished".to_owned()),
            false => Ok(()),
        }
    }
}
