//! What a conversation may still do once the gateway is stopping: finish its transaction.
//!
//! A reconnecting client takes 2161 for a break, and then holds up all its other conversations,
//! commits included. So it is never refused: it repeats an unanswered call once it is back.

use mqgate_codecs::mq::{Call, ConnectFlags, ConnectStart, Flow, PutFlags, Reason};

use super::conversation::Conversation;
use super::failure::Failure;
use super::receive::Form;
use crate::broker::Broker;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Serving,
    Quiescing,
    /// It is answered no more.
    Suspended,
}

pub(super) fn reconnects(start: &ConnectStart) -> bool {
    (start.options).intersects(ConnectFlags::RECONNECT | ConnectFlags::RECONNECT_Q_MGR)
}

/// Its sender believes it done, and would never hear of a refusal.
fn is_unawaited(flags: PutFlags) -> bool {
    flags.contains(PutFlags::ASYNC_RESPONSE) && !flags.contains(PutFlags::SYNCPOINT)
}

impl Conversation {
    pub fn quiesce(&mut self, broker: &mut Broker) {
        self.phase = Phase::Quiescing;
        if !self.is_in_transaction(broker) {
            // Each is asked for again, and then meets the stop.
            for handle in self.handles_wanting(|_| true) {
                self.call_off(broker, handle);
            }
        }
    }

    pub fn reconnects(&self) -> bool {
        (self.application.as_ref()).is_some_and(|application| reconnects(&application.start))
    }

    pub fn ignores(&self, flow: &Flow) -> bool {
        self.phase == Phase::Suspended
            && !matches!(flow, Flow::Call(_, _, Call::Put(put) | Call::Put1(_, put)) if is_unawaited(put.options.flags))
    }

    /// Only a call that has `FAIL_IF_QUIESCING` expects 2161.
    pub fn check_new_work(&self, broker: &mut Broker, has_option: bool) -> Result<(), Failure> {
        match has_option {
            _ if self.phase == Phase::Serving || self.is_in_transaction(broker) => Ok(()),
            true => Err(Failure::logged(Reason::Q_MGR_QUIESCING)),
            false => Err(Failure::logged(Reason::Q_MGR_STOPPING)),
        }
    }

    /// False if the put is to stay undone and unanswered, with all that follows it.
    pub fn admit_put(&mut self, broker: &mut Broker, flags: PutFlags) -> Result<bool, Failure> {
        match self.check_new_work(broker, flags.contains(PutFlags::FAIL_IF_QUIESCING)) {
            Err(failure) if !self.reconnects() && !is_unawaited(flags) => Err(failure),
            Err(_) if flags.contains(PutFlags::SYNCPOINT) => {
                self.phase = Phase::Suspended;
                Ok(false)
            }
            // Left unanswered, it would come to the application as 2549.
            _ => Ok(true),
        }
    }

    pub fn is_in_transaction(&self, broker: &mut Broker) -> bool {
        broker.uncommitted_calls(self.session) > 0
            || self.in_hand.is_some()
            || self.branches.iter().any(|xid| broker.xa_has_work(xid))
    }

    /// Whether an answer is to come that a stop waits for.
    pub fn has_answer_coming(&self) -> bool {
        let is_refused = |form: &Form| matches!(form, Form::Call(..) | Form::Push(_));
        self.output.awaits_journal()
            || (!self.reconnects() && !self.handles_wanting(is_refused).is_empty())
    }
}
