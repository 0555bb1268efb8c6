//! What the history says, and which messages it covers.
//!
//! A report is a message like any other here, tied to its original by its correlation id. So one
//! that this gateway makes and one that comes from elsewhere leave the same records.

use foldhash::HashSet;
use mqgate_codecs::mq::{Feedback, Id, MessageType, Reason, ReportOptions};
use serde::{Deserialize, Serialize};

use super::queue::{Queue, QueueId};
use super::work::Work;
use super::{Broker, SessionId};
use crate::message::{Address, Message, Report, Timestamp, append_stored};
use crate::store::EntryId;

/// A route that holds tries again without end, and would push all other history out.
const FORWARDS_RECORDED_MAX: u8 = 5;

/// Stored by position, in postcard's encoding, as are the types inside it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub at: Timestamp,
    pub subject: Subject,
    /// Where it happened. For a publication, the topic.
    pub queue: String,
    /// The message's entry on that queue, or zero for a step that is not tied to one.
    pub entry: u64,
    pub step: Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    pub message_id: Id,
    pub correlation_id: Option<Id>,
    /// Set if the message is a report.
    pub report: Option<Feedback>,
}

/// Never change a variant: add one at the end. A user of `None` is the gateway itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Put {
        user: Option<String>,
        /// Of COA and COD, those that this gateway will see.
        expects: Vec<Feedback>,
        passes_correlation: bool,
        reply_to: Address,
    },
    Published {
        subscribers: usize,
    },
    /// Of a report, whose reply queue is the record's queue.
    Made {
        manager: String,
    },
    Arrived,
    /// On a queue that leads to a peer or another queue manager.
    Queued {
        to: String,
    },
    DeadLettered {
        reason: Reason,
        destination: Address,
    },
    Forwarded {
        to: String,
        attempt: u8,
    },
    Confirmed {
        to: String,
    },
    /// The confirm stands in for a receipt, so the COD that follows proves less.
    HandedOff {
        peer: String,
    },
    Receipt {
        peer: String,
    },
    ReceiptGivenUp {
        peer: String,
    },
    /// To a transaction.
    Delivered {
        user: Option<String>,
    },
    RolledBack,
    Consumed {
        user: Option<String>,
    },
    Expired,
    /// A route cannot pass it on.
    GivenUp {
        reason: Reason,
        is_dropped: bool,
    },
    /// In place of being dead-lettered, as it asks.
    Discarded {
        reason: Reason,
    },
    /// Neither its queue nor the dead-letter queue could take it.
    Lost {
        reason: Reason,
    },
    Replayed,
}

impl Step {
    /// Whether the message leaves its queue by it.
    pub(super) fn ends_stay(&self) -> bool {
        matches!(
            self,
            Self::Confirmed { .. }
                | Self::Consumed { .. }
                | Self::Expired
                | Self::GivenUp { .. }
                | Self::Replayed
        )
    }
}

impl Record {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        append_stored(self, out);
    }

    pub(super) fn decode_all(mut encoded: &[u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let record;
            (record, encoded) = postcard::take_from_bytes(encoded).ok()?;
            Some(record)
        })
    }

    /// The correlation id that the message's reports have.
    pub(super) fn report_key(&self) -> Option<Id> {
        match self.step {
            Step::Put {
                passes_correlation: true,
                ..
            } => self.subject.correlation_id,
            _ => Some(self.subject.message_id),
        }
    }
}

/// Whether the history covers a message on any queue.
pub(super) fn is_always_traced(message: &Message) -> bool {
    const ANY_REPORT: ReportOptions = ReportOptions::COA
        .union(ReportOptions::COD)
        .union(ReportOptions::EXPIRATION)
        .union(ReportOptions::EXCEPTION)
        .union(ReportOptions::PAN)
        .union(ReportOptions::NAN);
    let envelope = &message.envelope;
    envelope.reports.intersects(ANY_REPORT)
        || envelope.kind == MessageType::REPORT
        || envelope.dead_letter.is_some()
}

/// For work that outlasts a restart: leaves out the messages that do not, since their entries are
/// not among those stored.
pub(super) fn of_stored_messages(
    records: &[Record],
    stored: impl Iterator<Item = u64>,
) -> Vec<Record> {
    let stored: HashSet<_> = stored.chain([0]).collect();
    let volatile = records
        .iter()
        .filter(|record| !stored.contains(&record.entry));
    let volatile: HashSet<_> = volatile.map(|record| record.subject.message_id).collect();
    let kept = records
        .iter()
        .filter(|record| !volatile.contains(&record.subject.message_id));
    kept.cloned().collect()
}

/// The peer or queue manager that a message on this queue goes on to.
pub(super) fn next_stop(queue: &Queue, message: &Message) -> String {
    match (&queue.route, &message.envelope.destination) {
        (Some(route), _) => route.peer.to_string(),
        (None, Some(destination)) => destination.manager.clone(),
        (None, None) => queue.name.clone(),
    }
}

impl Broker {
    /// `None` if the message is not traced there. `step` is not called then.
    pub(super) fn record_on(
        &self,
        (queue, entry): (QueueId, EntryId),
        message: &Message,
        step: impl FnOnce(&Queue) -> Step,
    ) -> Option<Record> {
        let queue = self.queues.get(&queue)?;
        (queue.definition.trace || is_always_traced(message))
            .then(|| self.record(&queue.name, entry, message, step(queue)))
    }

    /// For a step on the way to `name`, which need not be a local queue.
    pub(super) fn record_toward(
        &self,
        name: &str,
        message: &Message,
        step: Step,
    ) -> Option<Record> {
        let queue = || self.queues.get(self.queue_ids.get(name)?);
        (is_always_traced(message) || queue().is_some_and(|queue| queue.definition.trace))
            .then(|| self.record(name, EntryId(0), message, step))
    }

    fn record(&self, queue: &str, entry: EntryId, message: &Message, step: Step) -> Record {
        let envelope = &message.envelope;
        Record {
            at: self.now,
            subject: Subject {
                message_id: envelope.message_id,
                correlation_id: envelope.correlation_id.some(),
                report: (envelope.kind == MessageType::REPORT).then_some(envelope.feedback),
            },
            queue: queue.to_owned(),
            entry: entry.0,
            step,
        }
    }

    pub(super) fn trace_put(
        &self,
        work: &mut Work,
        session: SessionId,
        queue: QueueId,
        message: &Message,
    ) {
        let envelope = &message.envelope;
        let step = |queue: &Queue| {
            // Neither end is here, and its reports may take another way.
            let passes_through = queue.definition.is_transmission
                && (self.resolve(&envelope.reply_to)).is_ok_and(|way| way.destination.is_some());
            // A get of the whole message makes one COD for all of its segments.
            let is_first = envelope.grouping.offset == 0;
            let expected = [
                (Feedback::COA, message.asks_for(Report::Arrival)),
                (
                    Feedback::COD,
                    message.asks_for(Report::Delivery) && is_first,
                ),
            ];
            let expected = expected.into_iter().filter(|one| one.1 && !passes_through);
            Step::Put {
                user: self.user_of(session).map(str::to_owned),
                expects: expected.map(|(feedback, _)| feedback).collect(),
                passes_correlation: envelope.reports.contains(ReportOptions::PASS_CORREL_ID),
                reply_to: envelope.reply_to.clone(),
            }
        };
        work.history
            .extend(self.record_on((queue, EntryId(0)), message, step));
    }

    pub(super) fn trace_placed(
        &self,
        work: &mut Work,
        stay: (QueueId, EntryId),
        message: &Message,
    ) {
        let step = |queue: &Queue| match message.as_dead_letter() {
            _ if queue.leads_elsewhere() => Step::Queued {
                to: next_stop(queue, message),
            },
            Some((letter, _)) => Step::DeadLettered {
                reason: letter.reason,
                destination: letter.destination,
            },
            None => Step::Arrived,
        };
        work.history.extend(self.record_on(stay, message, step));
    }

    pub(super) fn trace_taken(&mut self, stay: (QueueId, EntryId), message: &Message) {
        if !self.queues.get(&stay.0).is_some_and(Queue::leads_elsewhere) {
            return;
        }
        let earlier = self.history.forwards.get(&stay.1).copied().unwrap_or(0);
        let attempt = earlier + 1;
        let step = |queue: &Queue| Step::Forwarded {
            to: next_stop(queue, message),
            attempt,
        };
        if earlier < FORWARDS_RECORDED_MAX
            && let Some(record) = self.record_on(stay, message, step)
        {
            self.history.forwards.insert(stay.1, attempt);
            self.remember(&record);
        }
    }

    /// The records of work that commits now. Only a put keeps the time of its call.
    pub(super) fn trace_commit(&mut self, records: Vec<Record>) {
        for mut record in records {
            if !matches!(record.step, Step::Put { .. }) {
                record.at = self.now;
            }
            self.remember(&record);
        }
    }

    /// Of work that is undone, only the rollback of each delivery has happened.
    pub(super) fn trace_rollback(&mut self, records: Vec<Record>) {
        for record in records {
            if matches!(record.step, Step::Consumed { .. }) {
                let (at, step) = (self.now, Step::RolledBack);
                self.remember(&Record { at, step, ..record });
            }
        }
    }
}
