//! What becomes of a message that a session has taken.

use std::time::Duration;

use mqgate_codecs::mq::Reason;
use tracing::warn;

use super::evictions::Cause;
use super::history_records::{Record, Step, next_stop};
use super::queue::Queue;
use super::session::Held;
use super::work::Work;
use super::{Broker, Delivery, Progress, Refusal, Scope, SessionId};
use crate::message::{Address, Message, Report, id_to_text};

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
    /// An application has seen it and gives it back, as by a rollback.
    Returned { delay: Option<Duration> },
    /// Its consumer has given up on it. It goes to the error queue, or else is dead-lettered.
    Poison,
    /// Its time ran out in its consumer's buffer.
    Expired,
}

impl Broker {
    /// Does nothing if the message was only browsed, or is no longer held, as when its receipt came
    /// first. On a refusal the message is released.
    pub fn settle(
        &mut self,
        session: SessionId,
        delivery: &Delivery,
        settlement: Settlement,
    ) -> Result<Progress, Refusal> {
        let Some(holder) = self.sessions.get_mut(&session) else {
            return Err(Refusal::UnknownSession);
        };
        let held = delivery
            .is_held
            .then(|| holder.held.remove(&delivery.place.id));
        let Some(held) = held.flatten() else {
            return Ok(Progress::Done);
        };
        self.settle_held(session, &held, delivery, settlement)
    }

    /// For a message that has been taken out of its holder's hands.
    pub(super) fn settle_held(
        &mut self,
        session: SessionId,
        held: &Held,
        delivery: &Delivery,
        settlement: Settlement,
    ) -> Result<Progress, Refusal> {
        if let (Settlement::Consumed(_), Some(consumer)) =
            (settlement, self.sessions.get_mut(&session))
        {
            consumer.gets += 1;
        }
        let scope = match settlement {
            Settlement::Released => {
                self.release_held(held);
                return Ok(Progress::Done);
            }
            Settlement::Returned { delay } => {
                return Ok(self.take_back(session, held, delivery, delay));
            }
            Settlement::Poison if self.evict_later(held, delivery, Cause::Redelivered) => {
                return Ok(Progress::Done);
            }
            Settlement::Expired if self.evict_later(held, delivery, Cause::Expired) => {
                return Ok(Progress::Done);
            }
            Settlement::Consumed(scope) => scope,
            _ => Scope::Alone,
        };
        if scope == Scope::Transaction {
            // It may have been taken before the session's XA branch began.
            let holder = self.holder_of(session);
            if let Some(queue) = self.queues.get_mut(&held.queue) {
                queue.hold(delivery.place, Some(holder));
            }
        }
        self.perform(session, scope, |broker, work| {
            broker.trace_settled(work, session, held, &delivery.message, settlement);
            broker.end(work, held, delivery, settlement)
        })
        .inspect_err(|_| self.release_held(held))
    }

    /// A part goes with the rest of its unit, and a light message has to be read first. False for
    /// any other, which can go at once.
    fn evict_later(&mut self, held: &Held, delivery: &Delivery, cause: Cause) -> bool {
        let Some(queue) = self.queues.get_mut(&held.queue) else {
            return false;
        };
        if queue.doom_unit(delivery.place, cause) {
            self.release_held(held);
        } else if delivery.is_light {
            for &place in &held.places {
                queue.hide(place);
                self.evictions.add(held.queue, place, cause);
            }
            self.stir(held.queue);
        } else {
            return false;
        }
        true
    }

    fn take_back(
        &mut self,
        session: SessionId,
        held: &Held,
        delivery: &Delivery,
        delay: Option<Duration>,
    ) -> Progress {
        let mut work = Work::default();
        let stay = (held.queue, delivery.place.id);
        work.history
            .extend(self.record_on(stay, &delivery.message, |_| Step::RolledBack));
        for place in &held.places {
            self.count_backout(&mut work, (held.queue, *place), delay);
        }
        self.release_held(held);
        self.submit(work, Some(session))
    }

    fn trace_settled(
        &mut self,
        work: &mut Work,
        session: SessionId,
        held: &Held,
        message: &Message,
        settlement: Settlement,
    ) {
        if matches!(settlement, Settlement::Poison | Settlement::Expired) {
            return;
        }
        for place in &held.places {
            let step = |queue: &Queue| match settlement {
                Settlement::Undeliverable(reason) => Step::GivenUp {
                    reason,
                    is_dropped: false,
                },
                Settlement::Dropped(reason) => Step::GivenUp {
                    reason,
                    is_dropped: true,
                },
                _ if queue.leads_elsewhere() => Step::Confirmed {
                    to: next_stop(queue, message),
                },
                _ => Step::Consumed {
                    user: self.user_of(session).map(str::to_owned),
                },
            };
            let Some(record) = self.record_on((held.queue, place.id), message, step) else {
                return;
            };
            if let (Step::Consumed { user }, Settlement::Consumed(Scope::Transaction)) =
                (&record.step, settlement)
            {
                let step = Step::Delivered { user: user.clone() };
                self.remember(&Record {
                    step,
                    ..record.clone()
                });
            }
            work.history.push(record);
        }
    }

    fn end(
        &mut self,
        work: &mut Work,
        held: &Held,
        delivery: &Delivery,
        settlement: Settlement,
    ) -> Result<(), Refusal> {
        let (message, entry) = (&*delivery.message, delivery.place.id);
        let Some(queue) = self.queues.get(&held.queue) else {
            return Err(Refusal::UnknownHandle);
        };
        let (route, stay) = (queue.route.clone(), (held.queue, delivery.place));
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
            (Settlement::Poison, _) => self.evict(work, stay, message, Cause::Redelivered)?,
            (Settlement::Expired, _) => self.evict(work, stay, message, Cause::Expired)?,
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
