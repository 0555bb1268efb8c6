//! What becomes of a message that a session has taken.

use mqgate_codecs::mq::Reason;
use tracing::warn;

use super::session::Held;
use super::work::Work;
use super::{Broker, Delivery, Progress, Refusal, Scope, SessionId};
use crate::message::{Address, Report, id_to_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settlement {
    /// An application has it. Its COD is part of the same work, so a rollback leaves none.
    Consumed(Scope),
    /// The peer of its queue's route has it. That is its arrival; its COD waits for a receipt.
    Confirmed,
    /// Nobody has seen it, or the peer has not confirmed it. It returns to its place, uncounted.
    Released,
    /// It can never be passed on, and goes to the dead-letter queue.
    Undeliverable(Reason),
    /// It can never be passed on, and the route's settings say to drop it.
    Dropped(Reason),
}

impl Broker {
    /// Does nothing if the session no longer holds the message, as when its receipt came first. On
    /// a refusal the message is released.
    pub fn settle(
        &mut self,
        session: SessionId,
        delivery: &Delivery,
        settlement: Settlement,
    ) -> Result<Progress, Refusal> {
        let holder = self
            .sessions
            .get_mut(&session)
            .ok_or(Refusal::UnknownSession)?;
        let Some(held) = holder.held.remove(&delivery.place.id) else {
            return Ok(Progress::Done);
        };
        let scope = match settlement {
            Settlement::Released => {
                self.release_held(&held);
                return Ok(Progress::Done);
            }
            Settlement::Consumed(scope) => scope,
            _ => Scope::Alone,
        };
        self.perform(session, scope, |broker, work| {
            broker.end(work, &held, delivery, settlement)
        })
        .inspect_err(|_| self.release_held(&held))
    }

    fn end(
        &mut self,
        work: &mut Work,
        held: &Held,
        delivery: &Delivery,
        settlement: Settlement,
    ) -> Result<(), Refusal> {
        let (message, entry) = (&*delivery.message, delivery.place.id);
        let queue = self.queues.get(&held.queue).ok_or(Refusal::UnknownHandle)?;
        let route = queue.route.clone();
        match (settlement, &route) {
            (Settlement::Undeliverable(reason), _) => {
                let bound_for = message.envelope.destination.as_deref().cloned();
                self.give_up(
                    work,
                    message,
                    bound_for.unwrap_or_else(|| Address::local(&queue.name)),
                    reason,
                    None,
                )?
            }
            (Settlement::Dropped(reason), _) => {
                warn!(id = id_to_text(&message.envelope.message_id), queue = ?queue.name, ?reason, "a message is dropped");
                self.report(work, message, Report::Exception(reason));
            }
            (Settlement::Confirmed, Some(route)) => {
                self.report(work, message, Report::Arrival);
                self.await_receipt(work, route, entry, message);
            }
            // Removal from a queue that only leads elsewhere is no delivery.
            _ if queue.leads_elsewhere() => {}
            _ => self.report(work, message, Report::Delivery),
        }
        if let Some(route) = &route {
            self.receipts
                .withdraw(route, message.envelope.message_id, entry);
        }
        work.removals
            .extend(held.places.iter().map(|place| (held.queue, *place)));
        Ok(())
    }
}
