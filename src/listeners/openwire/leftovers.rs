//! What a consumer still counts as received after its XA branch has ended.
//!
//! ActiveMQ's client misses the end of a branch if its session has started again meanwhile, as at a
//! resume. The branch's messages then stay in its list. It acknowledges them with the next, or
//! redelivers them after a rollback. Only a new connection gets the two sides to agree again.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Leftovers {
    #[default]
    None,
    /// To acknowledge them again does no harm.
    Consumed,
    /// Unless the client says that it redelivers them.
    RolledBack,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Confusion {
    #[error("acknowledge a message that was rolled back")]
    Loss,
    #[error("redeliver a message that was consumed")]
    Repeat,
}

impl Leftovers {
    /// For a branch's acknowledgement of `count` messages.
    pub fn note_acknowledgement(
        &mut self,
        count: i32,
        has_consumed: bool,
    ) -> Result<(), Confusion> {
        if *self == Self::RolledBack && count > 1 {
            return Err(Confusion::Loss);
        }
        *self = if has_consumed {
            Self::Consumed
        } else {
            Self::None
        };
        Ok(())
    }

    /// Older clients say nothing of a first redelivery, so a rollback is taken to be heard unless
    /// there is a reason for doubt.
    pub fn note_rollback(&mut self, may_be_missed: bool) -> Result<(), Confusion> {
        match self {
            Self::Consumed => return Err(Confusion::Repeat),
            _ if may_be_missed => *self = Self::RolledBack,
            _ => {}
        }
        Ok(())
    }

    pub fn note_redelivery(&mut self) {
        if *self == Self::RolledBack {
            *self = Self::None;
        }
    }
}
