//! Sends reports and dead letters on their way, as part of the work that caused them.

use mqgate_codecs::mq::{Reason, ReportOptions};
use tracing::{error, warn};

use super::work::Work;
use super::{Broker, Refusal};
use crate::message::{Address, DeadLetter, Message, Report, id_to_text};

/// A report, and the reply address of the message that it is about.
pub(super) type Addressed = (Message, Address);

impl Broker {
    pub(super) fn make_report(&self, original: &Message, report: Report) -> Option<Addressed> {
        Some((
            original.report(report, self.reporter())?,
            original.envelope.reply_to.clone(),
        ))
    }

    /// Sends the report if the message asks for it.
    pub(super) fn report(&mut self, work: &mut Work, original: &Message, report: Report) {
        self.send_report(work, self.make_report(original, report));
    }

    /// As in MQ, a report with no way home does not stop the event that it reports.
    pub(super) fn send_report(&mut self, work: &mut Work, report: Option<Addressed>) {
        let Some((report, address)) = report else {
            return;
        };
        let refusal = match self.find_room(&address, &report) {
            Ok(queue) => return self.enqueue(work, queue, report),
            Err(refusal) => refusal,
        };
        let (feedback, about) = (
            report.envelope.feedback,
            id_to_text(&report.envelope.correlation_id),
        );
        warn!(?feedback, about, "a report cannot be delivered: {refusal}");
        if let Err(second) = self.give_up(work, &report, address, refusal.reason()) {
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
    ) -> Result<(), Refusal> {
        let discards = message
            .envelope
            .reports
            .contains(ReportOptions::DISCARD_MSG);
        if !discards {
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
        self.report(work, message, Report::Exception(reason));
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
            .and_then(|id| self.queues.get(&id))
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
        self.enqueue(work, queue, message);
        Ok(())
    }
}
