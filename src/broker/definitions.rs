//! The one model of objects that MQSC, TOML and flags all feed. Defaults are IBM MQ's.

use std::collections::BTreeMap;
use std::time::Duration;

use super::rights::Authority;
use crate::message::MESSAGE_LENGTH_MAX;

const MESSAGE_LENGTH_DEFAULT: u32 = 4 * 1024 * 1024;
/// Always defined, so that an undeliverable message has somewhere to go.
pub const SYSTEM_DEAD_LETTER_QUEUE: &str = "SYSTEM.DEAD.LETTER.QUEUE";
/// Where PCF requests are put. A running gateway always has it.
pub const SYSTEM_COMMAND_QUEUE: &str = "SYSTEM.ADMIN.COMMAND.QUEUE";
/// What JMS clients make their temporary queues from.
pub const SYSTEM_MODEL: &str = "SYSTEM.DEFAULT.MODEL.QUEUE";
/// What queues are made from that are created on first use.
pub const SYSTEM_AUTO_MODEL: &str = "SYSTEM.AUTO.MODEL.QUEUE";
/// What the queues of subscriptions are made from.
pub const SYSTEM_DURABLE_MODEL: &str = "SYSTEM.DURABLE.MODEL.QUEUE";
pub const SYSTEM_NON_DURABLE_MODEL: &str = "SYSTEM.NDURABLE.MODEL.QUEUE";
/// The root of the topic tree, whose string is empty.
pub const SYSTEM_TOPIC: &str = "SYSTEM.BASE.TOPIC";
pub const SYSTEM_CHANNEL: &str = "SYSTEM.DEF.SVRCONN";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definitions {
    pub manager: ManagerDefinition,
    pub queues: BTreeMap<String, QueueDefinition>,
    /// Queues, aliases and models share one name space.
    pub aliases: BTreeMap<String, AliasDefinition>,
    pub models: BTreeMap<String, ModelDefinition>,
    pub topics: BTreeMap<String, TopicDefinition>,
    pub channels: BTreeMap<String, ChannelDefinition>,
    /// They share their name space with `channels`.
    pub message_channels: BTreeMap<String, MessageChannel>,
    pub authority: Authority,
}

impl Definitions {
    /// A queue manager that has only its system objects.
    pub fn new(name: &str) -> Self {
        let roomy = QueueDefinition {
            depth_max: 999_999_999,
            message_length_max: MESSAGE_LENGTH_MAX,
            ..QueueDefinition::default()
        };
        let model = |name: &str, queue: &QueueDefinition, permanent| {
            (
                name.to_owned(),
                ModelDefinition {
                    queue: queue.clone(),
                    permanent,
                },
            )
        };
        let models = BTreeMap::from([
            model(SYSTEM_MODEL, &QueueDefinition::default(), false),
            model("SYSTEM.JMS.TEMPQ.MODEL", &QueueDefinition::default(), true),
            model(SYSTEM_AUTO_MODEL, &roomy, true),
            model(SYSTEM_DURABLE_MODEL, &roomy, true),
            model(SYSTEM_NON_DURABLE_MODEL, &roomy, true),
        ]);
        Self {
            manager: ManagerDefinition {
                name: name.to_owned(),
                description: String::new(),
                dead_letter_queue: Some(SYSTEM_DEAD_LETTER_QUEUE.to_owned()),
                message_length_max: MESSAGE_LENGTH_DEFAULT,
                default_transmission_queue: None,
                uncommitted_max: 10_000,
                handles_max: 256,
                history: HistoryLimits::default(),
                budgets: super::Budgets::default(),
            },
            queues: BTreeMap::from([(SYSTEM_DEAD_LETTER_QUEUE.to_owned(), roomy)]),
            aliases: BTreeMap::new(),
            models,
            topics: BTreeMap::from([(SYSTEM_TOPIC.to_owned(), TopicDefinition::default())]),
            channels: BTreeMap::from([(SYSTEM_CHANNEL.to_owned(), ChannelDefinition::default())]),
            message_channels: BTreeMap::new(),
            authority: Authority::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ManagerDefinition {
    pub name: String,
    pub description: String,
    pub dead_letter_queue: Option<String>,
    /// For messages to a queue manager that nothing else leads to.
    pub default_transmission_queue: Option<String>,
    pub message_length_max: u32,
    /// Puts and gets in one transaction.
    pub uncommitted_max: u32,
    /// Objects that one session can have open.
    pub handles_max: u32,
    pub history: HistoryLimits,
    pub budgets: super::Budgets,
}

/// The oldest history goes when either is passed. With no bytes, none is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HistoryLimits {
    pub age: Duration,
    pub bytes: usize,
}

impl Default for HistoryLimits {
    fn default() -> Self {
        Self {
            // Longer than a receipt is awaited, so that one that is given up has its story.
            age: Duration::from_secs(14 * 24 * 60 * 60),
            bytes: 64 * 1024 * 1024,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueDefinition {
    pub description: String,
    /// It holds messages for other queue managers, until a channel sends them.
    pub is_transmission: bool,
    pub depth_max: u32,
    pub message_length_max: u32,
    pub default_priority: u8,
    pub default_persistent: bool,
    pub sequence: DeliverySequence,
    pub put_enabled: bool,
    pub get_enabled: bool,
    /// Whether several handles may be open for input at once.
    pub shareable: bool,
    /// What an open for input "as the queue defines" means.
    pub default_exclusive: bool,
    /// Stored for clients, which move a poison message themselves. 0 is off.
    pub backout_threshold: u32,
    pub backout_queue: Option<String>,
    /// The history covers all of its messages, not only those that ask for a report.
    pub trace: bool,
    pub property_control: PropertyControl,
    pub rules: DeliveryRules,
}

/// What WebLogic sets on a destination. By default none applies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeliveryRules {
    /// The property that names the unit of order of a message without one.
    pub order_by: Option<String>,
    /// The messages that are still without a unit of order all share one.
    pub default_unit_of_order: bool,
    /// Units of work are put together here. Other queues pass their parts through.
    pub unit_of_work: bool,
    /// From the put of a unit's first part.
    pub incomplete_work_expiry: Option<Duration>,
    pub redelivery_delay: Option<Duration>,
    /// How often a message may be delivered after the first time.
    pub redelivery_limit: Option<u32>,
    /// Without one, or without room there, the dead-letter queue is used.
    pub error_queue: Option<String>,
    pub expiration_policy: ExpirationPolicy,
    /// These four replace what the sender asks for. A life of zero has no end.
    pub time_to_deliver: Option<Duration>,
    pub time_to_live: Option<Duration>,
    pub priority: Option<u8>,
    pub persistent: Option<bool>,
    /// Without it, a cluster keeps the whole queue on one member at a time.
    pub distribution: Option<Distribution>,
    /// Of a topic: a publication reaches the subscribers of only one member.
    pub is_partitioned: bool,
}

/// How a queue's messages are spread over the members of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Distribution {
    pub balance: Balance,
    pub prefers_local: bool,
    pub prefers_consumers: bool,
    /// How long messages lie on a member without consumers before they move. `None` for ever.
    pub forward_delay: Option<Duration>,
}

impl Default for Distribution {
    fn default() -> Self {
        Self {
            balance: Balance::RoundRobin,
            prefers_local: false,
            prefers_consumers: true,
            forward_delay: Some(Duration::from_secs(5)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Balance {
    RoundRobin,
    Random,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExpirationPolicy {
    #[default]
    Discard,
    Log,
    /// To the error queue.
    Redirect,
}

impl Default for QueueDefinition {
    fn default() -> Self {
        Self {
            description: String::new(),
            is_transmission: false,
            depth_max: 5000,
            message_length_max: MESSAGE_LENGTH_DEFAULT,
            default_priority: 0,
            default_persistent: false,
            sequence: DeliverySequence::Priority,
            put_enabled: true,
            get_enabled: true,
            shareable: true,
            default_exclusive: false,
            backout_threshold: 0,
            backout_queue: None,
            trace: false,
            property_control: PropertyControl::Compatible,
            rules: DeliveryRules::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeliverySequence {
    Priority,
    Fifo,
}

/// Whether a getter that states no wish receives a message's properties.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PropertyControl {
    /// Only those of a message that a JMS client could have sent.
    Compatible,
    None,
    All,
    Force,
}

/// Another name for a queue, here or elsewhere, or for a topic. Its defaults replace its target's, and either can inhibit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AliasDefinition {
    pub description: String,
    /// It need not exist until the alias is opened.
    pub target: String,
    pub target_is_topic: bool,
    /// Set for a remote queue. With no target it is an alias of a queue manager.
    pub remote: Option<Remote>,
    pub default_priority: u8,
    pub default_persistent: bool,
    pub put_enabled: bool,
    pub get_enabled: bool,
    pub property_control: PropertyControl,
}

impl AliasDefinition {
    pub fn leads_where(&self, other: &Self) -> bool {
        (&self.target, self.target_is_topic, &self.remote)
            == (&other.target, other.target_is_topic, &other.remote)
    }
}

impl Default for AliasDefinition {
    fn default() -> Self {
        Self {
            description: String::new(),
            target: String::new(),
            target_is_topic: false,
            remote: None,
            default_priority: 0,
            default_persistent: false,
            put_enabled: true,
            get_enabled: true,
            property_control: PropertyControl::Compatible,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Remote {
    pub manager: String,
    /// Without one, it is the queue named like the manager, or else the default.
    pub transmission_queue: Option<String>,
}

/// Opening a model makes a new queue like it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModelDefinition {
    pub queue: QueueDefinition,
    /// A temporary queue ends with the handle that made it, and takes no persistent message.
    pub permanent: bool,
}

/// Names a node of the topic tree. `None` takes the value of the nearest topic above.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TopicDefinition {
    pub description: String,
    pub string: String,
    pub publish_enabled: Option<bool>,
    pub subscribe_enabled: Option<bool>,
    pub durable_allowed: Option<bool>,
    pub default_priority: Option<u8>,
    pub default_persistent: Option<bool>,
    /// For the queues of its subscriptions.
    pub rules: Option<DeliveryRules>,
}

/// A server-connection channel: the name that an MQ client connects by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChannelDefinition {
    pub description: String,
    pub message_length_max: u32,
    /// Zero turns heartbeats off.
    pub heartbeat: Duration,
    /// Conversations on one socket.
    pub sharing: u32,
    /// Whose rights a client gets, unless a login or a rule says otherwise.
    pub user: Option<String>,
    /// With one the channel takes only TLS, and without one none.
    pub cipher_spec: Option<String>,
    /// Applies only with a cipher spec.
    pub needs_certificate: bool,
    /// A pattern for the subject of the client's certificate.
    pub peer_name: Option<String>,
}

impl Default for ChannelDefinition {
    fn default() -> Self {
        Self {
            description: String::new(),
            message_length_max: MESSAGE_LENGTH_DEFAULT,
            heartbeat: Duration::from_secs(300),
            sharing: 10,
            user: None,
            cipher_spec: None,
            needs_certificate: true,
            peer_name: None,
        }
    }
}

/// After one heartbeat interval, the far end of any channel has as long again to answer, within bounds.
pub fn silence_max(heartbeat: Duration) -> Duration {
    heartbeat + heartbeat.clamp(Duration::from_secs(5), Duration::from_secs(60))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelEnd {
    Sender,
    Receiver,
}

impl ChannelEnd {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Sender => "sender",
            Self::Receiver => "receiver",
        }
    }

    /// Its `CHLTYPE`.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Sender => "SDR",
            Self::Receiver => "RCVR",
        }
    }
}

/// One end of a channel that carries messages from one queue manager to another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MessageChannel {
    pub end: ChannelEnd,
    pub common: ChannelDefinition,
    pub batch_size: u32,
    /// The sequence number after which comes 1.
    pub sequence_wrap: u32,
    /// Without it, an undeliverable message holds the channel up.
    pub uses_dead_letter_queue: bool,
    /// A sender's hosts and ports, which are tried in order.
    pub addresses: Vec<(String, u16)>,
    /// A sender's transmission queue.
    pub queue: Option<String>,
    /// A sender ends a batch that has reached this size. Zero leaves it to the gateway.
    pub batch_kilobytes: u32,
    /// A sender's attempts to connect again.
    pub short_retries: Retries,
    pub long_retries: Retries,
    /// A receiver's attempts at a put that may succeed later.
    pub message_retries: Retries,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retries {
    pub count: u32,
    pub interval: Duration,
}

impl MessageChannel {
    /// Unlike MQ's, a sender's retries are quick. The long ones would last for 158 years.
    pub fn new(end: ChannelEnd) -> Self {
        let retries = |count, seconds| Retries {
            count,
            interval: Duration::from_secs(seconds),
        };
        Self {
            end,
            common: ChannelDefinition::default(),
            batch_size: 50,
            sequence_wrap: 999_999_999,
            uses_dead_letter_queue: true,
            addresses: Vec::new(),
            queue: None,
            batch_kilobytes: 5000,
            short_retries: retries(60, 1),
            long_retries: retries(999_999_999, 5),
            message_retries: retries(10, 1),
        }
    }
}
