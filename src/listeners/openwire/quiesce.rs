//! What a connection may still do once the gateway is stopping.
//!
//! No command is refused for that: `failover:` repeats one that had no answer, but hands an
//! exception to the application.

use mqgate_codecs::openwire::{Command, Header, TransactionId, TransactionStep};

use super::connection::Connection;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Serving,
    /// Open transactions go on, and no other begins.
    Finishing,
    /// Nothing more can be sent. What the client believes done is still done.
    Parting,
}

impl Connection {
    /// Whether a stop waits only for the answers that it is owed.
    pub fn has_finished(&self) -> bool {
        self.phase != Phase::Serving && self.transactions.is_empty()
    }

    /// Whether the command is left undone and unanswered.
    pub fn comes_too_late(&self, header: Header, command: &Command) -> bool {
        let is_new = |id: &TransactionId| !self.transactions.contains_key(id);
        match (self.phase, command) {
            (Phase::Serving, _) => false,
            (Phase::Finishing, Command::Transaction(step, id)) => {
                // Any connection may end a prepared branch.
                is_new(id) && *step != TransactionStep::CommitTwoPhase
            }
            (
                Phase::Finishing,
                Command::Send(_, Some(id)) | Command::Unsendable(_, Some(id), _),
            ) => is_new(id),
            (Phase::Finishing, Command::Ack(ack)) => ack.transaction.as_ref().is_some_and(is_new),
            (Phase::Finishing, _) => false,
            (Phase::Parting, Command::Send(_, None)) => header.wants_response,
            (Phase::Parting, Command::Ack(ack)) => ack.transaction.is_some(),
            (Phase::Parting, _) => true,
        }
    }
}
