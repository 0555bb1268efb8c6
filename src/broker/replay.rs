//! Sends dead letters to where they were bound.

use mqgate_codecs::mq::{MessageType, Reason};

use super::history_records::Step;
use super::work::Work;
use super::{Broker, Delivery, Refusal, SessionId};
use crate::message::Report;

impl Broker {
    /// Moves a dead letter that the session holds, as part of its transaction, however large that
    /// is. The removal is no delivery, so it makes no COD. The arrival makes its COA.
    ///
    /// A refusal undoes the whole transaction, and counts against none of its messages.
    pub fn replay(&mut self, session: SessionId, delivery: &Delivery) -> Result<(), Refusal> {
        let holder = self
            .sessions
            .get_mut(&session)
            .ok_or(Refusal::UnknownSession)?;
        let held = holder.held.remove(&delivery.place.id);
        let held = held.ok_or(Refusal::UnknownHandle)?;
        let mut work = std::mem::take(&mut *holder.transaction);
        work.removals
            .extend(held.places.iter().map(|place| (held.queue, *place)));
        let stay = (held.queue, delivery.place.id);
        work.history
            .extend(self.record_on(stay, &delivery.message, |_| Step::Replayed));
        let result = self.put_back(&mut work, delivery);
        if result.is_ok() {
            work.calls = work.calls.saturating_add(1);
            self.sessions
                .entry(session)
                .and_modify(|holder| *holder.transaction = work);
        } else {
            for (queue, place) in std::mem::take(&mut work.removals) {
                self.release(queue, place);
            }
            _ = self.undo(work, None);
        }
        result
    }

    fn put_back(&mut self, work: &mut Work, delivery: &Delivery) -> Result<(), Refusal> {
        let (letter, message) = (delivery.message.as_dead_letter()).ok_or(Refusal::NoDeadLetter)?;
        // An operator's replay must not become a way round the rights on a reply queue.
        if letter.reason == Reason::NOT_AUTHORIZED && message.envelope.kind == MessageType::REPORT {
            let user = message.envelope.identity.user.name();
            self.check_report_path(&letter.destination, Some(&user))?;
        }
        self.check_space(None, &message)?;
        let room = self.find_room(&letter.destination, &message)?;
        let arrival = self.make_report(&message, Report::Arrival, None);
        self.arrive(work, room, message.into(), arrival);
        Ok(())
    }
}
