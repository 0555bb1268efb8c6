//! Sends reports and dead letters on their way, as part of the work that caused them.

use mqgate_codecs::mq::{Reason, ReportOptions};
use tracing::{error, warn};

use super::work::Work;
use super::{Broker, ObjectKind, Refusal, Rights, SessionId, Step};
use crate::message::{Address, DeadLetter, Message, Report, id_to_text};

/// A report that is ready to be sent.
pub(super) struct Addressed {
    report: Message,
    /// The reply address of the message that it is about.
    address: Address,
    /// Whose rights it is put with. `None` for the gateway's own.
    user: Option<String>,
}

impl Broker {
    /// As in MQ, it is put as the user of the session whose put caused it, if there is one, and
    /// otherwise as the user that the message names, who may be unknown here.
    #[inline]
    pub(super) fn make_report(
        &self,
        original: &Message,
        report: Report,
        putter: Option<SessionId>,
    ) -> Option<Box<Addressed>> {
        (original.asks_for(report)).then(|| self.address_report(original, report, putter))?
    }

    #[inline(never)]
    fn address_report(
        &self,
        original: &Message,
        report: Report,
        putter: Option<SessionId>,
    ) -> Option<Box<Addressed>> {
        let report = original.report(report, self.reporter())?;
        let user = match putter {
            Some(session) => self.user_of(session).map(str::to_owned),
            None => Some(original.envelope.identity.user.name()),
        };
        Some(Box::new(Addressed {
            report,
            address: original.envelope.reply_to.clone(),
            user,
        }))
    }

    /// Sends the report if the message asks for it.
    pub(super) fn report(&mut self, work: &mut Work, original: &Message, report: Report) {
        self.report_as(work, original, report, None);
    }

    pub(super) fn report_as(
        &mut self,
        work: &mut Work,
        original: &Message,
        report: Report,
        putter: Option<SessionId>,
    ) {
        if let Some(report) = self.make_report(original, report, putter) {
            self.send_report(work, *report);
        }
    }

    /// Whether a report for `user` has a way to `address`, and the right to take it.
    pub fn check_report_path(&self, address: &Address, user: Option<&str>) -> Result<(), Refusal> {
        self.check_way_home(address, user, Rights::PUT | Rights::PASSID)
    }

    /// Likewise for a peer's reply, so that a request cannot have it put where its sender may not.
    pub fn check_reply_path(&self, address: &Address, user: &str) -> Result<(), Refusal> {
        self.check_way_home(address, Some(user), Rights::PUT)
    }

    /// A message from a peer has no user. What is said of it can only go back to its asker.
    fn check_way_home(
        &self,
        address: &Address,
        user: Option<&str>,
        needed: Rights,
    ) -> Result<(), Refusal> {
        let guarded = self.check_address(address)?.queue;
        user.filter(|_| self.asker(&guarded).is_none())
            .map_or(Ok(()), |user| {
                self.authorize_user(user, ObjectKind::Queue, &guarded, needed)
            })
    }

    /// As in MQ, a report with no way home does not stop the event that it reports.
    pub(super) fn send_report(&mut self, work: &mut Work, report: Addressed) {
        let Addressed {
            mut report,
            address,
            user,
        } = report;
        if report.envelope.message_id.is_none() {
            report.envelope.message_id = self.new_id();
        }
        let manager = address.manager.clone();
        work.history
            .extend(self.record_toward(&address.queue, &report, Step::Made { manager }));
        let refusal = match self
            .check_report_path(&address, user.as_deref())
            .and_then(|()| self.find_room(&address, &report))
        {
            Ok(room) => return self.enqueue(work, room, report.into()),
            Err(refusal) => refusal,
        };
        let (feedback, about) = (
            report.envelope.feedback,
            id_to_text(&report.envelope.correlation_id),
        );
        warn!(?feedback, about, "a report cannot be delivered: {refusal}");
        let reason = refusal.reason();
        if let Err(second) = self.give_up(work, &report, address.clone(), reason, None) {
            work.history
                .extend(self.record_toward(&address.queue, &report, Step::Lost { reason }));
            error!(
                ?feedback,
                about, "a report is lost, because it cannot be dead-lettered either: {second}"
            );
        }
    }

    /// Dead-letters a message that cannot reach `destination`, or discards it if it asks for that.
    /// Then, and only then, it gets its exception report.
    pub(super) fn give_up(
        &mut self,
        work: &mut Work,
        message: &Message,
        destination: Address,
        reason: Reason,
        putter: Option<SessionId>,
    ) -> Result<(), Refusal> {
        self.set_aside(work, message, destination, reason)?;
        self.report_as(work, message, Report::Exception(reason), putter);
        Ok(())
    }

    /// As [`Self::give_up`], without the report.
    pub(super) fn set_aside(
        &mut self,
        work: &mut Work,
        message: &Message,
        destination: Address,
        reason: Reason,
    ) -> Result<(), Refusal> {
        let discards = message
            .envelope
            .reports
            .contains(ReportOptions::DISCARD_MSG);
        if discards {
            work.history.extend(self.record_toward(
                &destination.queue,
                message,
                Step::Discarded { reason },
            ));
        } else {
            self.dead_letter(work, message.clone(), destination.clone(), reason)?;
        }
        let (id, queue) = (id_to_text(&message.envelope.message_id), destination.queue);
        warn!(
            id,
            ?queue,
            ?reason,
            "a message is {}",
            if discards {
                "discarded, as it asks"
            } else {
                "dead-lettered"
            }
        );
        Ok(())
    }

    /// How many more messages like this one the dead-letter queue can take.
    pub(super) fn dead_letter_room(&self, message: &Message) -> usize {
        let found = self
            .manager
            .dead_letter_queue
            .as_deref()
            .and_then(|name| self.find_room(&Address::local(name), message).ok());
        found
            .and_then(|room| self.queues.get(&room.queue))
            .map_or(0, |queue| {
                (queue.definition.depth_max - queue.depth) as usize
            })
    }

    fn dead_letter(
        &mut self,
        work: &mut Work,
        mut message: Message,
        mut destination: Address,
        reason: Reason,
    ) -> Result<(), Refusal> {
        let name = self
            .manager
            .dead_letter_queue
            .as_deref()
            .filter(|name| *name != destination.queue);
        let queue = self.find_room(
            &Address::local(name.ok_or(Refusal::NoDeadLetterQueue)?),
            &message,
        )?;
        if destination.manager.is_empty() {
            destination.manager.clone_from(&self.manager.name);
        }
        message.envelope.deliver_at = None;
        message.envelope.dead_letter = Some(Box::new(DeadLetter {
            reason,
            destination,
            origin: self.reporter().origin(),
        }));
        self.enqueue(work, queue, message.into());
        Ok(())
    }
}
