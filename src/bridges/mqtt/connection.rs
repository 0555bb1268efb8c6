//! One MQTT connection: the login, the keep-alive, and packets in and out.
//!
//! Of rumqttc only the packet codecs are used. Its event loop cannot take the gateway's TLS, hides
//! packet ids, and can stall for ever on a peer that stops reading.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use rumqttc::v5::mqttbytes::v5::{
    ConnAck, Connect, ConnectProperties, ConnectReturnCode, DisconnectReasonCode as Disconnect,
    Login, Packet, PingReq,
};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter, split};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::version::Version;
use crate::bridges::Remote;
use crate::bridges::dial::dial;
use crate::bridges::inbound::WINDOW;
use crate::bridges::link::{Fault, HEARTBEAT, PATIENCE};
use crate::security::Stream;

const SESSION_NEVER_EXPIRES: u32 = u32::MAX;
/// Past it the socket is not read, which bounds what QoS 0 senders can pile up.
const RECEIVED_MAX: usize = 2 * WINDOW as usize;
const CHUNK_BYTES: usize = 32 * 1024;

#[derive(Clone, Copy)]
pub enum Session {
    Clean,
    /// The broker keeps it while the gateway is away.
    Lasting {
        window: u16,
    },
}

/// Its task keeps the connection alive while the route waits for the disk or for room.
pub struct Connection {
    pub version: Version,
    /// What the broker answered to the login.
    pub terms: ConnAck,
    /// The route's window bounds it.
    sending: mpsc::UnboundedSender<Bytes>,
    received: mpsc::Receiver<Result<Packet, Fault>>,
    _task: JoinSet<()>,
}

impl Connection {
    /// The client id is the same at every start, and differs for each `purpose` and `subject`.
    pub async fn open(
        remote: &Remote,
        purpose: &str,
        subject: &str,
        session: Session,
    ) -> Result<Self, Fault> {
        let endpoint = &remote.endpoint;
        let version = Version::of(endpoint.protocol);
        let digest = crc32fast::hash(subject.as_bytes());
        // No maximum packet size is named: the broker would discard larger messages without a word.
        let properties = match session {
            Session::Clean => None,
            Session::Lasting { window } => Some(ConnectProperties {
                session_expiry_interval: Some(SESSION_NEVER_EXPIRES),
                receive_maximum: Some(window),
                ..ConnectProperties::new()
            }),
        };
        let connect = Connect {
            keep_alive: PATIENCE.as_secs() as u16,
            client_id: remote.own_name("-", &format!("{purpose}-{digest:08x}")),
            clean_start: properties.is_none(),
            properties,
        };
        let login = endpoint.login.as_ref();
        let login = login.map(|login| Login::new(&login.user, login.password.expose()));
        let request = version.write([Packet::Connect(connect, None, login)])?;
        dial(endpoint, |socket| Self::log_in(socket, version, &request)).await
    }

    async fn log_in(
        mut socket: Box<dyn Stream>,
        version: Version,
        request: &[u8],
    ) -> Result<Self, Fault> {
        socket.write_all(request).await?;
        socket.flush().await?;
        let (from_peer, to_peer) = split(socket);
        let mut reader = Reader {
            from_peer,
            version,
            buffer: BytesMut::new(),
        };
        let terms = match reader.next(&Notify::new()).await? {
            Packet::ConnAck(terms) if terms.code == ConnectReturnCode::Success => terms,
            Packet::ConnAck(ConnAck { code, .. }) => {
                return Err(Fault::Link(format!("the peer refuses the login: {code:?}")));
            }
            _ => return Err(Fault::link("the peer does not speak MQTT here")),
        };
        let asked = terms
            .properties
            .as_ref()
            .and_then(|terms| terms.server_keep_alive);
        let interval = asked
            .filter(|seconds| *seconds > 0)
            .map_or(HEARTBEAT, |seconds| {
                HEARTBEAT.min(Duration::from_secs(seconds.into()) / 2)
            });
        let ping = version.write([Packet::PingReq(PingReq)])?;

        let (sending, unsent) = mpsc::unbounded_channel();
        let (forward, received) = mpsc::channel(RECEIVED_MAX);
        let mut task = JoinSet::new();
        task.spawn(async move {
            let progress = Notify::new();
            // After a failed write, what the peer has already sent may say why.
            let writing = async {
                _ = write(to_peer, unsent, (&ping, interval), &progress).await;
                std::future::pending().await
            };
            tokio::select! {
                () = reader.forward_all(forward, &progress) => {}
                () = writing => {}
            }
        });
        Ok(Self {
            version,
            terms,
            sending,
            received,
            _task: task,
        })
    }

    /// If the connection has failed, [`Self::next`] tells why.
    pub fn send(&self, packets: impl IntoIterator<Item = Packet>) -> Result<(), Fault> {
        let bytes = self.version.write(packets)?;
        if !bytes.is_empty() {
            _ = self.sending.send(bytes);
        }
        Ok(())
    }

    /// Loses nothing if it is cancelled.
    pub async fn next(&mut self) -> Result<Packet, Fault> {
        let closed = || Fault::link("the connection has closed");
        self.received.recv().await.ok_or_else(closed)?
    }

    /// Discards packets until the connection fails.
    pub async fn failure(&mut self) -> Fault {
        loop {
            if let Err(fault) = self.next().await {
                return fault;
            }
        }
    }
}

/// `progress` is told of every write but a ping's: a ping can wait long behind a large message.
async fn write(
    to_peer: impl AsyncWrite + Unpin,
    mut unsent: mpsc::UnboundedReceiver<Bytes>,
    (ping, interval): (&[u8], Duration),
    progress: &Notify,
) -> std::io::Result<()> {
    let mut to_peer = BufWriter::with_capacity(CHUNK_BYTES, to_peer);
    let mut ping_at = Instant::now() + interval;
    loop {
        tokio::select! {
            Some(bytes) = unsent.recv() => {
                for chunk in bytes.chunks(CHUNK_BYTES) {
                    to_peer.write_all(chunk).await?;
                    progress.notify_one();
                }
            }
            () = sleep_until(ping_at) => {
                to_peer.write_all(ping).await?;
                ping_at = Instant::now() + interval;
            }
        }
        // Each confirm of a burst lets one more message go, and those share a write.
        if unsent.is_empty() {
            to_peer.flush().await?;
        }
    }
}

struct Reader<R> {
    from_peer: R,
    version: Version,
    buffer: BytesMut,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    async fn forward_all(mut self, to: mpsc::Sender<Result<Packet, Fault>>, progress: &Notify) {
        loop {
            let outcome = match self.next(progress).await {
                Ok(Packet::PingResp(_)) => continue,
                Ok(Packet::Disconnect(disconnect)) => Err(disconnected(disconnect.reason_code)),
                outcome => outcome,
            };
            let is_last = outcome.is_err();
            if to.send(outcome).await.is_err() || is_last {
                return;
            }
        }
    }

    async fn next(&mut self, progress: &Notify) -> Result<Packet, Fault> {
        loop {
            if let Some(packet) = self.version.read(&mut self.buffer)? {
                return Ok(packet);
            }
            self.buffer.reserve(CHUNK_BYTES);
            tokio::select! {
                biased;
                count = self.from_peer.read_buf(&mut self.buffer) => if count? == 0 {
                    return Err(Fault::link("the peer has closed the connection"));
                },
                () = progress.notified() => {}
                () = sleep(PATIENCE) => return Err(Fault::stalled()),
            }
        }
    }
}

fn disconnected(reason: Disconnect) -> Fault {
    let cause = format!("the peer has ended the connection: {reason:?}");
    match reason {
        Disconnect::MalformedPacket
        | Disconnect::PacketTooLarge
        | Disconnect::PayloadFormatInvalid
        | Disconnect::TopicNameInvalid => Fault::Objection(cause),
        _ => Fault::Link(cause),
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::duplex;

    use super::*;

    #[tokio::test]
    async fn an_idle_connection_pings_as_often_as_the_broker_asks() {
        let (near, mut far) = duplex(64);
        let keep_alive_of_a_second = [0x20, 6, 0, 0, 3, 0x13, 0, 1];
        far.write_all(&keep_alive_of_a_second).await.unwrap();
        let login = Connection::log_in(Box::new(near), Version::V5, &[]);
        let mut connection = login.await.unwrap();
        let ping = tokio::time::timeout(HEARTBEAT * 2 / 3, far.read_u16());
        assert_eq!(ping.await.unwrap().unwrap(), 0xC000);

        let pong_then_too_large = [0xD0, 0, 0xE0, 2, 0x95, 0];
        far.write_all(&pong_then_too_large).await.unwrap();
        assert!(matches!(connection.next().await, Err(Fault::Objection(_))));
    }

    #[tokio::test]
    async fn packets_that_wait_together_arrive_whole_and_in_order() {
        let packets = [
            vec![1; 9],
            vec![2; 2 * CHUNK_BYTES + 1],
            vec![3; 9],
            vec![4],
        ];
        let (queue, unsent) = mpsc::unbounded_channel();
        for packet in &packets {
            queue.send(packet.clone().into()).unwrap();
        }
        let ((near, mut far), progress) = (duplex(1000), Notify::new());
        let mut arrived = vec![0; packets.concat().len()];
        tokio::select! {
            ended = write(near, unsent, (b"ping", HEARTBEAT), &progress) => panic!("{ended:?}"),
            read = far.read_exact(&mut arrived) => assert!(read.is_ok()),
        }
        assert_eq!(arrived, packets.concat());
    }
}
