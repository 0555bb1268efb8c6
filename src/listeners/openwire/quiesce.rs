//! What a connection may still do once the gateway is stopping.
//!
//! No command is refused for that: `failover:` repeats one that had no answer, but hands an
//! exception to the application.

use std::time::Duration;

use mqgate_codecs::openwire::{Command, Header, TransactionId, TransactionStep};
use tokio::time::Instant;

use super::connection::Connection;
use super::consumers::Consumer;

/// A consumer that has acknowledged nothing for so long is taken not to be working.
const ACKNOWLEDGEMENT_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Serving,
    /// Open transactions go on, and no other begins.
    Finishing,
    /// Nothing more can be sent. What the client believes done is still done.
    Parting,
}

impl Connection {
    pub fn begin_to_finish(&mut self) {
        self.phase = Phase::Finishing;
        self.acks_due = Some(Instant::now() + ACKNOWLEDGEMENT_TIME);
    }

    pub fn note_progress(&mut self) {
        if let Some(due) = &mut self.acks_due {
            *due = Instant::now() + ACKNOWLEDGEMENT_TIME;
        }
    }

    pub fn takes_messages(&self) -> bool {
        self.phase == Phase::Serving || !self.transactions.is_empty()
    }

    /// Whether a stop waits only for the answers that it is owed. A message whose acknowledgement
    /// is cut off would be processed twice, or dead-lettered as a duplicate.
    pub fn has_finished(&self) -> bool {
        let owes_acks =
            |it: &Consumer| !it.is_transacted && it.browse.is_none() && !it.window.is_empty();
        !self.takes_messages()
            && (self.acks_due.is_none() || !self.consumers.values().any(owes_acks))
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
