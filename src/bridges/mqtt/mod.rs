//! MQTT 5 peers, through rumqttc, at QoS 1 both ways.

mod properties;
mod receiver;
mod sender;

use rumqttc::NetworkOptions;
use rumqttc::v5::mqttbytes::Error as PacketError;
use rumqttc::v5::mqttbytes::v5::{ConnAck, DisconnectReasonCode as Disconnect, Packet};
use rumqttc::v5::{AsyncClient, ConnectionError, Event, MqttOptions, StateError};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Remote;
use super::link::{Fault, HEARTBEAT};

pub use receiver::Receiver;
pub use sender::Sender;

/// The most that the protocol allows.
const PACKET_MAX: u32 = 268_435_455;
/// One for each packet id, so that handing rumqttc a request never has to wait.
const REQUESTS_MAX: usize = u16::MAX as usize;
/// Past it the socket is not read, which bounds what QoS 0 senders can pile up.
const EVENTS_MAX: usize = 2 * super::inbound::WINDOW as usize;
/// Not a reason that a PUBACK may have, but Mosquitto sends it for `message_size_limit`.
const PACKET_TOO_LARGE: u8 = 0x95;

/// The client id is the same at every start, and differs for each `purpose` and `subject`.
fn options(remote: &Remote, purpose: &str, subject: &str) -> MqttOptions {
    let endpoint = &remote.endpoint;
    let digest = crc32fast::hash(subject.as_bytes());
    let id = remote.own_name("-", &format!("{purpose}-{digest:08x}"));
    let host = match &endpoint.host {
        address if address.contains(':') => format!("[{address}]"),
        name => name.clone(),
    };
    let mut network = NetworkOptions::new();
    network.set_tcp_nodelay(true);
    let mut options = MqttOptions::new(id, host, endpoint.port);
    options
        .set_network_options(network)
        .set_keep_alive(HEARTBEAT)
        // Under a lower limit, the broker would discard larger messages without a word.
        .set_max_packet_size(Some(PACKET_MAX));
    if let Some(login) = &endpoint.login {
        options.set_credentials(&login.user, login.password.expose());
    }
    options
}

/// rumqttc's event loop must always be polled, and a poll must not be cancelled, so it has a task
/// of its own. The task ends at the first error: another poll would reconnect.
struct Connection {
    client: AsyncClient,
    events: mpsc::Receiver<Result<Event, Fault>>,
    _task: JoinSet<()>,
}

impl Connection {
    async fn open(options: MqttOptions) -> Result<(Self, ConnAck), Fault> {
        let (client, mut event_loop) = AsyncClient::new(options, REQUESTS_MAX);
        let Event::Incoming(Packet::ConnAck(answer)) = event_loop.poll().await? else {
            return Err(Fault::link("the peer has not accepted the connection"));
        };
        let (forward, events) = mpsc::channel(EVENTS_MAX);
        let mut task = JoinSet::new();
        task.spawn(async move {
            loop {
                let event = event_loop.poll().await.map_err(Fault::from);
                let is_last = event.is_err();
                if forward.send(event).await.is_err() || is_last {
                    return;
                }
            }
        });
        let connection = Self {
            client,
            events,
            _task: task,
        };
        Ok((connection, answer))
    }

    async fn next(&mut self) -> Result<Event, Fault> {
        let closed = || Fault::link("the connection has closed");
        self.events.recv().await.ok_or_else(closed)?
    }

    /// Discards events until the connection fails.
    async fn failure(&mut self) -> Fault {
        loop {
            if let Err(fault) = self.next().await {
                return fault;
            }
        }
    }
}

impl From<ConnectionError> for Fault {
    fn from(error: ConnectionError) -> Self {
        let ConnectionError::MqttState(state) = &error else {
            return Self::link(error);
        };
        match state {
            StateError::ServerDisconnect {
                reason_code:
                    Disconnect::MalformedPacket
                    | Disconnect::PacketTooLarge
                    | Disconnect::PayloadFormatInvalid,
                ..
            } => Self::Objection(state.to_string()),
            StateError::Deserialization(PacketError::InvalidConnectReturnCode(
                PACKET_TOO_LARGE,
            )) => Self::Objection("the message is too large".into()),
            _ => Self::link(state),
        }
    }
}
