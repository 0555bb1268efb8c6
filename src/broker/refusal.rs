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
    #[error("the handle is not open")]
    UnknownHandle,
    #[error("the session has its maximum of {0} objects open")]
    TooManyHandles(u32),
    #[error("queue {0:?} is not defined")]
    UnknownQueue(String),
    #[error("queue manager {0:?} is not known")]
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
    #[error("the disk is full")]
    DiskFull,
    #[error("the queue manager has no dead-letter queue")]
    NoDeadLetterQueue,
}

impl Refusal {
    /// MQ's number for it, which dead letters and exception reports carry on every protocol.
    pub fn reason(&self) -> Reason {
        match self {
            Self::UnknownSession => Reason::HCONN_ERROR,
            Self::NotAuthorized { .. } => Reason::NOT_AUTHORIZED,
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
            Self::DiskFull => Reason::Q_SPACE_NOT_AVAILABLE,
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
        )
    }
}
