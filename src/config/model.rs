//! The configuration once every source is merged and checked.
//!
//! Every queue that a route names is defined, and a route cannot hold a setting that its kind of
//! peer or its direction lacks.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::jms::Selector;

use super::Directory;
use super::endpoint::{Endpoint, Protocol, Url};
use super::fields::Field;
use crate::broker::Fault;
use crate::broker::definitions::Definitions;
use crate::security::Policy;
use crate::store::postgres;

pub(super) const RECEIPT_TIMEOUT_DEFAULT: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Clone, Debug)]
pub struct Config {
    pub dev: bool,
    pub data_dir: PathBuf,
    /// With it, the journal is in PostgreSQL and not in `data_dir`.
    pub cluster: Option<postgres::Settings>,
    pub listen: Listen,
    /// For work under way to finish.
    pub stop_timeout: std::time::Duration,
    /// Whether an OpenWire client creates a queue by using it.
    pub creates_queues: bool,
    pub definitions: Definitions,
    pub baseline: super::live::Baseline,
    pub jndi: Directory,
    pub security: Policy,
    /// In order of name.
    pub peers: Vec<Peer>,
    /// Empty outside dev mode.
    pub testing: Testing,
    pub empty_files: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Testing {
    pub faults: Vec<Fault>,
    pub stubs: Vec<Stub>,
}

/// Answers the requests on a queue that meet all of its conditions.
#[derive(Clone, Debug, PartialEq)]
pub struct Stub {
    pub queue: String,
    pub selector: Option<Selector>,
    pub body: Vec<Field>,
    pub contains: Option<String>,
    pub delay: Option<Duration>,
    pub times: Option<u32>,
    pub replies: Vec<Reply>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    /// In place of the request's reply queue.
    pub to: Option<String>,
    pub correlate: Correlate,
    pub fields: Vec<Field>,
}

/// Where a reply's correlation id comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Correlate {
    ReportOptions,
    MessageId,
    CorrelationId,
    None,
}

/// The ports to open. Port 0 asks the system for a free one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Listen {
    pub mq: Option<SocketAddr>,
    pub openwire: Option<SocketAddr>,
    pub http: Option<SocketAddr>,
}

#[derive(Clone, Debug)]
pub enum Peer {
    Amqp(AmqpPeer),
    Mqtt(MqttPeer),
}

pub type AmqpPeer = PeerOf<AmqpTarget, AmqpSource>;
pub type MqttPeer = PeerOf<MqttTarget, MqttSource>;

impl Peer {
    pub fn name(&self) -> &str {
        match self {
            Self::Amqp(peer) => &peer.name,
            Self::Mqtt(peer) => &peer.name,
        }
    }

    /// Changes where it is, and the login. Its protocol and TLS stay.
    pub fn move_to(&mut self, url: &str) -> Result<(), String> {
        let endpoint = match self {
            Self::Amqp(peer) => &mut peer.endpoint,
            Self::Mqtt(peer) => &mut peer.endpoint,
        };
        let Url {
            endpoint: new,
            is_tls,
        } = url.parse()?;
        let is_amqp = |endpoint: &Endpoint| endpoint.protocol == Protocol::Amqp;
        if (is_amqp(&new), is_tls) != (is_amqp(endpoint), endpoint.tls.is_some()) {
            return Err("the URL must have the scheme of the one that it replaces".to_owned());
        }
        (endpoint.hosts, endpoint.login) = (new.hosts, new.login);
        endpoint.virtual_host = new.virtual_host;
        Ok(())
    }

    pub fn endpoint(&self) -> &Endpoint {
        match self {
            Self::Amqp(peer) => &peer.endpoint,
            Self::Mqtt(peer) => &peer.endpoint,
        }
    }
}

/// A broker and its routes, in the order of the file.
#[derive(Clone, Debug)]
pub struct PeerOf<Target, Source> {
    /// 1 to 48 characters from `A-Z a-z 0-9 _ -`, so it can be part of a topic or a queue name.
    pub name: String,
    pub endpoint: Endpoint,
    pub outbound: Vec<OutboundRoute<Target>>,
    pub inbound: Vec<InboundRoute<Source>>,
}

/// From a local queue to a peer. A queue has at most one.
#[derive(Clone, Debug, PartialEq)]
pub struct OutboundRoute<Target> {
    pub queue: String,
    /// Set if the gateway makes the queue, and subscribes it to these topics.
    pub topic: Option<String>,
    pub filter: Filter,
    pub target: Target,
    pub order: Order,
    pub cod: Cod,
    /// How long a message that asked for COD waits for its receipt. Never zero.
    pub receipt_timeout: Duration,
    pub unroutable: Unroutable,
    pub poison: Poison,
    pub body: Body,
}

impl<Target> OutboundRoute<Target> {
    /// With every setting at its default.
    pub fn new(queue: String, target: Target) -> Self {
        Self {
            queue,
            topic: None,
            filter: Filter::default(),
            target,
            order: Order::default(),
            cod: Cod::default(),
            receipt_timeout: RECEIPT_TIMEOUT_DEFAULT,
            unroutable: Unroutable::default(),
            poison: Poison::default(),
            body: Body::default(),
        }
    }
}

/// From a peer to a local queue or topic.
#[derive(Clone, Debug, PartialEq)]
pub struct InboundRoute<Source> {
    pub source: Source,
    pub local: Local,
    pub body: Body,
    pub filter: Filter,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Local {
    Queue(String),
    Topic(String),
}

impl Local {
    pub fn name(&self) -> &str {
        let (Self::Queue(name) | Self::Topic(name)) = self;
        name
    }
}

/// Which messages a route passes on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub selector: Option<Arc<Selector>>,
    pub unmatched: Unmatched,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unmatched {
    #[default]
    DeadLetter,
    Drop,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AmqpTarget {
    /// Empty for the default exchange, where the routing key names a queue and is not empty.
    pub exchange: String,
    pub routing_key: String,
    /// Whether to create the exchange, or the queue behind the default exchange.
    pub declare: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AmqpSource {
    pub queue: String,
    /// Whether to create the queue.
    pub declare: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MqttTarget {
    /// Has no wildcard.
    pub topic: String,
    /// MQTT 3.1.1 without the JSON envelope.
    pub is_bare: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MqttSource {
    /// Overlaps no other filter of its peer. May begin with `$share/GROUP/`.
    pub filter: String,
    /// MQTT 3.1.1 without the JSON envelope.
    pub is_bare: bool,
}

/// Which messages must wait for the confirm of an earlier one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// One message per key is unconfirmed at a time.
    #[default]
    Key,
    /// The whole queue is one key.
    Strict,
    /// A full window per key: safe against lost connections, but not against refusals.
    Pipelined,
}

/// The event that raises a COD.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cod {
    /// The consumer's receipt or reply.
    #[default]
    Receipt,
    /// The peer's confirm.
    Handoff,
}

/// What becomes of a message that the peer can never take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Poison {
    #[default]
    DeadLetter,
    /// It stays on its queue, and the later messages of its key wait behind it.
    Hold,
}

/// What becomes of a message for which the peer has no queue or subscriber.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unroutable {
    #[default]
    Hold,
    DeadLetter,
    Drop,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Body {
    /// By the message's format or content type.
    #[default]
    Auto,
    Text,
    Bytes,
    /// From a peer: text in this character set, without an RFH2.
    Mqstr(Ccsid),
}
