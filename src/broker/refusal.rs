//! Why the broker turns a call down.

use mqgate_codecs::mq::Reason;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the session has ended")]
    UnknownSession,
    #[error("user {user:?} lacks the right {missing} on {object}")]
    NotAuthorized {
        user: String,
        object: String,
        missing: super::Rights,
    },
    #[error("user {0:?} is not an administrator")]
    NotAdministrator(String),
    #[error("user {0:?} needs the role {1}, or to be an administrator")]
    NoRole(String, &'static str),
    #[error("{0:?} is open")]
    Open(String),
    #[error("{0:?} is open, and the change would make its handles unusable; add FORCE")]
    NeedsForce(String),
    #[error("the object has been changed since it was opened")]
    ObjectChanged,
    #[error("{0:?} cannot be changed so: {1}")]
    Unchangeable(String, &'static str),
    #[error("queue {0:?} has messages that are uncommitted or being delivered")]
    Uncommitted(String),
    #[error("a fault was set for this call")]
    OnDemand(Reason),
    #[error("the handle is not open")]
    UnknownHandle,
    #[error("the session has its maximum of {0} objects open")]
    TooManyHandles(u32),
    #[error("queue {0:?} is not defined")]
    UnknownQueue(String),
    #[error("no transmission queue or alias leads to queue manager {0:?}")]
    UnknownManager(String),
    #[error("queue {0:?} is open for input elsewhere, and cannot be shared")]
    InUse(String),
    #[error("the handle is not open for input")]
    NotOpenForInput,
    #[error("the handle is not open for browsing")]
    NotOpenForBrowse,
    #[error("the handle is not open for output")]
    NotOpenForOutput,
    #[error("the handle's last get has not been answered")]
    GetInProgress,
    #[error("puts to queue {0:?} are disabled")]
    PutInhibited(String),
    #[error("gets from queue {0:?} are disabled")]
    GetInhibited(String),
    #[error("queue {queue:?} is at its maximum depth of {depth_max} messages")]
    QueueFull { queue: String, depth_max: u32 },
    #[error("a message of {length} bytes is over the {length_max} that queue {queue:?} allows")]
    TooLongForQueue {
        queue: String,
        length: usize,
        length_max: u32,
    },
    #[error("a message of {length} bytes is over the {length_max} that the queue manager allows")]
    TooLongForManager { length: usize, length_max: u32 },
    #[error("the message is a request or asks for a report, but names no reply queue")]
    MissingReplyQueue,
    #[error("the transaction holds its maximum of {0} messages")]
    TransactionFull(u32),
    #[error("the disk is full, or its budget is used up")]
    DiskFull,
    #[error("the memory budget is used up")]
    MemoryFull,
    #[error("the gateway is stopping")]
    Stopping,
    #[error("the cluster's database is out of reach")]
    CutOff,
    #[error("the queue manager has no dead-letter queue")]
    NoDeadLetterQueue,
    #[error("{0:?} is an alias of a queue manager, not a queue")]
    IsManagerAlias(String),
    #[error("{name:?} is not a local queue with USAGE(XMITQ)")]
    NotATransmissionQueue { name: String, reason: Reason },
    #[error("queue {0:?} is a transmission queue, and the message has no transmission header")]
    NoDestination(String),
    #[error("the message has no dead-letter header")]
    NoDeadLetter,
    #[error("the queue has been deleted")]
    QueueDeleted,
    #[error("the call does not apply to this kind of object")]
    WrongKindOfObject,
    #[error("{0:?} is a model, and holds no messages")]
    IsModel(String),
    #[error("the target of alias {0:?} is not defined")]
    UnknownAliasTarget(String),
    #[error("the target of alias {0:?} is an alias or a model")]
    BadAliasTarget(String),
    #[error("{0:?} does not make a queue name")]
    BadDynamicName(String),
    #[error("queue {0:?} exists already")]
    AlreadyExists(String),
    #[error("queue {0:?} has messages or uncommitted work")]
    NotEmpty(String),
    #[error("there are {0} objects of this kind already")]
    TooManyObjects(usize),
    #[error("queue {0:?} is temporary, and takes no persistent message")]
    PersistentOnTemporary(String),
    #[error("the session is in an XA transaction")]
    InGlobalTransaction,
    #[error("the session is for XA, and in no branch")]
    OutsideBranch,
    #[error("the segments of the message are too long to be joined")]
    TooLongToJoin,
    #[error("topic object {0:?} is not defined")]
    UnknownTopic(String),
    #[error("the topic string is empty or too long")]
    BadTopicString,
    #[error("a durable subscriber cannot be served: {0}")]
    PublicationFailed(Box<Refusal>),
    #[error("retained publications would take more than {0} bytes")]
    CannotRetain(usize),
    #[error("subscriptions to topic {0:?} are disabled")]
    SubscribeInhibited(String),
    #[error("{0:?} cannot have a durable subscription")]
    DurabilityNotAllowed(String),
    #[error("the subscription needs a name")]
    SubscriptionNameMissing,
    #[error("there is no subscription {0:?}")]
    UnknownSubscription(String),
    #[error("subscription {0:?} exists already")]
    SubscriptionExists(String),
    #[error("subscription {0:?} is open elsewhere")]
    SubscriptionInUse(String),
    #[error("a subscription's topic cannot be changed")]
    TopicNotAlterable,
    #[error("a subscription's selector cannot be changed")]
    SelectorNotAlterable,
    #[error("unit of work {0:?} cannot take the message: {1}")]
    BadPart(String, super::BadPart),
    #[error("queue {0:?} is distributed, so a message in a unit of order cannot be in segments")]
    SegmentedUnit(String),
}

impl Refusal {
    /// MQ's number for it, which dead letters and exception reports carry on every protocol.
    pub fn reason(&self) -> Reason {
        match self {
            Self::UnknownSession => Reason::HCONN_ERROR,
            Self::NotAuthorized { .. } | Self::NotAdministrator(_) | Self::NoRole(..) => {
                Reason::NOT_AUTHORIZED
            }
            Self::Open(_) | Self::NeedsForce(_) => Reason::OBJECT_OPEN,
            Self::ObjectChanged => Reason::OBJECT_CHANGED,
            Self::Unchangeable(..) => Reason::COMMAND_FAILED,
            Self::OnDemand(reason) => *reason,
            Self::UnknownHandle => Reason::HOBJ_ERROR,
            Self::TooManyHandles(_) => Reason::HANDLE_NOT_AVAILABLE,
            Self::UnknownQueue(_) | Self::NoDeadLetterQueue => Reason::UNKNOWN_OBJECT_NAME,
            Self::UnknownManager(_) => Reason::UNKNOWN_REMOTE_Q_MGR,
            Self::InUse(_) | Self::GetInProgress => Reason::OBJECT_IN_USE,
            Self::NotOpenForInput => Reason::NOT_OPEN_FOR_INPUT,
            Self::NotOpenForBrowse => Reason::NOT_OPEN_FOR_BROWSE,
            Self::NotOpenForOutput => Reason::NOT_OPEN_FOR_OUTPUT,
            Self::PutInhibited(_) => Reason::PUT_INHIBITED,
            Self::GetInhibited(_) => Reason::GET_INHIBITED,
            Self::QueueFull { .. } => Reason::Q_FULL,
            Self::TooLongForQueue { .. } => Reason::MSG_TOO_BIG_FOR_Q,
            Self::TooLongForManager { .. } => Reason::MSG_TOO_BIG_FOR_Q_MGR,
            Self::MissingReplyQueue => Reason::MISSING_REPLY_TO_Q,
            Self::TransactionFull(_) => Reason::SYNCPOINT_LIMIT_REACHED,
            Self::IsManagerAlias(_) => Reason::REMOTE_Q_NAME_ERROR,
            Self::NotATransmissionQueue { reason, .. } => *reason,
            Self::NoDestination(_) => Reason::XQH_ERROR,
            Self::DiskFull => Reason::Q_SPACE_NOT_AVAILABLE,
            Self::MemoryFull => Reason::STORAGE_NOT_AVAILABLE,
            Self::Stopping => Reason::Q_MGR_QUIESCING,
            Self::CutOff => Reason::Q_MGR_NOT_AVAILABLE,
            Self::NoDeadLetter => Reason::DLH_ERROR,
            Self::QueueDeleted => Reason::Q_DELETED,
            Self::WrongKindOfObject => Reason::OPTION_NOT_VALID_FOR_TYPE,
            Self::IsModel(_) => Reason::Q_TYPE_ERROR,
            Self::UnknownAliasTarget(_) => Reason::UNKNOWN_ALIAS_BASE_Q,
            Self::BadAliasTarget(_) => Reason::ALIAS_BASE_Q_TYPE_ERROR,
            Self::BadDynamicName(_) => Reason::DYNAMIC_Q_NAME_ERROR,
            Self::AlreadyExists(_) => Reason::OBJECT_ALREADY_EXISTS,
            Self::NotEmpty(_) | Self::Uncommitted(_) => Reason::Q_NOT_EMPTY,
            Self::TooManyObjects(_) => Reason::RESOURCE_PROBLEM,
            Self::PersistentOnTemporary(_) => Reason::PERSISTENT_NOT_ALLOWED,
            Self::InGlobalTransaction => Reason::ENVIRONMENT_ERROR,
            Self::OutsideBranch => Reason::SYNCPOINT_NOT_AVAILABLE,
            Self::TooLongToJoin => Reason::DATA_LENGTH_ERROR,
            Self::UnknownTopic(_) => Reason::UNKNOWN_OBJECT_NAME,
            Self::BadTopicString => Reason::TOPIC_STRING_ERROR,
            Self::PublicationFailed(_) => Reason::PUBLICATION_FAILURE,
            Self::CannotRetain(_) => Reason::PUT_NOT_RETAINED,
            Self::SubscribeInhibited(_) => Reason::SUB_INHIBITED,
            Self::DurabilityNotAllowed(_) => Reason::DURABILITY_NOT_ALLOWED,
            Self::SubscriptionNameMissing => Reason::SUB_NAME_ERROR,
            Self::UnknownSubscription(_) => Reason::NO_SUBSCRIPTION,
            Self::SubscriptionExists(_) => Reason::SUB_ALREADY_EXISTS,
            Self::SubscriptionInUse(_) => Reason::SUBSCRIPTION_IN_USE,
            Self::TopicNotAlterable => Reason::TOPIC_NOT_ALTERABLE,
            Self::SelectorNotAlterable => Reason::SELECTOR_NOT_ALTERABLE,
            Self::BadPart(_, fault) => fault.reason(),
            Self::SegmentedUnit(_) => Reason::MSG_FLAGS_ERROR,
        }
    }

    /// Whether the same put may succeed later, so that it says nothing against the message.
    pub fn is_temporary(&self) -> bool {
        matches!(
            self,
            Self::QueueFull { .. }
                | Self::PutInhibited(_)
                | Self::TransactionFull(_)
                | Self::DiskFull
                | Self::MemoryFull
                | Self::Stopping
                | Self::CutOff
        )
    }
}
