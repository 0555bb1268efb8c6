//! Answers questions from the history's records, which it is shown once each, oldest first.

use std::collections::{BTreeMap, VecDeque};

use foldhash::{HashMap, HashSet};
use mqgate_codecs::mq::{Feedback, Id};

use super::Broker;
use super::history_records::{Record, Step};
use crate::store::EntryId;

/// Many messages can share a correlation id. The newest records are kept.
const STORY_RECORDS_MAX: usize = 10_000;

/// All that happened to the messages with an id, and to their reports.
#[derive(Default)]
pub struct Story {
    /// As a message id or as a correlation id.
    wanted: Vec<Id>,
    /// The messages found so far, and the correlation ids that their reports have.
    messages: HashSet<Id>,
    report_keys: HashSet<Id>,
    /// Segments that are got as one message go by the first one's id from then on.
    entries: HashSet<u64>,
    pub records: VecDeque<Record>,
    /// How many older records did not fit.
    pub omitted: usize,
}

/// What stands between a message and its next step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Waiting {
    Consumer,
    /// It is hidden, because a consumer has it or its delivery time has not come.
    Settlement,
    Forwarding,
    Confirm,
    Replay,
    Receipt,
    /// From the queue manager that it went to.
    Reports(Vec<Feedback>),
    /// It has left its queue with no record: it was not persistent, or the queue was deleted.
    Nothing,
}

impl Story {
    pub fn of(wanted: Vec<Id>) -> Self {
        Self {
            wanted,
            ..Self::default()
        }
    }

    pub fn consider(&mut self, record: Record) {
        let subject = record.subject;
        let is_wanted = |id: Option<Id>| id.is_some_and(|id| self.wanted.contains(&id));
        let is_related = match subject.report {
            _ if self.entries.contains(&record.entry) => true,
            None => self.messages.contains(&subject.message_id),
            Some(_) => subject
                .correlation_id
                .is_some_and(|id| self.report_keys.contains(&id)),
        };
        if !is_related && !is_wanted(Some(subject.message_id)) && !is_wanted(subject.correlation_id)
        {
            return;
        }
        if subject.report.is_none() {
            self.messages.insert(subject.message_id);
            self.report_keys.extend(record.report_key());
        }
        self.entries
            .extend((record.entry != 0).then_some(record.entry));
        if self.records.len() == STORY_RECORDS_MAX {
            self.records.pop_front();
            self.omitted += 1;
        }
        self.records.push_back(record);
    }
}

/// A message whose COA or COD has not come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unconfirmed {
    pub put: Record,
    pub missing: Vec<Feedback>,
    /// Of the message, or of a report on it that has not got home.
    pub last: Record,
}

/// Pairs each report that was asked for with one that came. Where ids are reused, the oldest first.
#[derive(Default)]
pub struct Confirmations {
    count: u64,
    open: BTreeMap<u64, Unconfirmed>,
    by_message: HashMap<Id, u64>,
    by_report: HashMap<(Option<Id>, Feedback), VecDeque<u64>>,
}

impl Confirmations {
    pub fn consider(&mut self, record: Record) {
        match (record.subject.report, &record.step) {
            (Some(feedback), _) => self.consider_report(feedback, record),
            (None, Step::Put { expects, .. }) if !expects.is_empty() => {
                self.count += 1;
                for feedback in expects {
                    let askers = self.by_report.entry((record.report_key(), *feedback));
                    askers.or_default().push_back(self.count);
                }
                self.by_message
                    .insert(record.subject.message_id, self.count);
                let unconfirmed = Unconfirmed {
                    missing: expects.clone(),
                    put: record.clone(),
                    last: record,
                };
                self.open.insert(self.count, unconfirmed);
            }
            (None, _) => {
                let number = self.by_message.get(&record.subject.message_id);
                if let Some(open) = number.and_then(|number| self.open.get_mut(number)) {
                    open.last = record;
                }
            }
        }
    }

    fn consider_report(&mut self, feedback: Feedback, record: Record) {
        let key = (record.subject.correlation_id, feedback);
        let Some(askers) = self.by_report.get_mut(&key) else {
            return;
        };
        let Some((number, open)) = askers
            .front()
            .and_then(|number| Some((*number, self.open.get_mut(number)?)))
        else {
            return;
        };
        match record.step {
            // It is on its reply queue, or the next system on the way there has it.
            Step::Arrived | Step::Confirmed { .. } => {}
            // An earlier message's report, which has been counted.
            Step::Delivered { .. } | Step::RolledBack | Step::Consumed { .. } => return,
            Step::Put { .. } | Step::Made { .. } => return,
            _ => return open.last = record,
        }
        askers.pop_front();
        if askers.is_empty() {
            self.by_report.remove(&key);
        }
        open.missing.retain(|missing| *missing != feedback);
        if open.missing.is_empty() {
            let id = open.put.subject.message_id;
            self.open.remove(&number);
            if self.by_message.get(&id) == Some(&number) {
                self.by_message.remove(&id);
            }
        }
    }

    fn lacks_cod(&self, message_id: Id) -> bool {
        let open = (self.by_message.get(&message_id)).and_then(|number| self.open.get(number));
        open.is_some_and(|open| open.missing.contains(&Feedback::COD))
    }

    /// Oldest first.
    pub fn unconfirmed(self) -> impl Iterator<Item = Unconfirmed> {
        self.open.into_values()
    }
}

impl Broker {
    /// What the story's messages wait for now, each with the record that began the wait. The queues
    /// are asked, since a crash ends a delivery or a non-persistent message with no record.
    pub fn waits(&self, story: &Story) -> Vec<(Record, Waiting)> {
        let (mut stays, mut waits) = (BTreeMap::new(), Vec::new());
        let mut confirmations = Confirmations::default();
        let mut receipts = BTreeMap::new();
        for record in &story.records {
            confirmations.consider(record.clone());
            // In a cluster a message has another entry once it has passed the inbox.
            let stay = match self.cluster {
                Some(_) => (0, record.subject.message_id, record.queue.as_str()),
                None => (record.entry, Id::NONE, ""),
            };
            match &record.step {
                Step::Arrived | Step::Queued { .. } | Step::DeadLettered { .. } => {
                    stays.insert(stay, record);
                }
                step if step.ends_stay() => _ = stays.remove(&stay),
                _ => {}
            }
            let id = record.subject.message_id;
            match &record.step {
                Step::Confirmed { to }
                    if self.receipts.is_awaited(to, id, EntryId(record.entry)) =>
                {
                    waits.push((record.clone(), Waiting::Receipt))
                }
                // Only the member with the bridges knows for certain.
                Step::Confirmed { .. } if !self.has_bridges() && confirmations.lacks_cod(id) => {
                    let is_routed = self
                        .queue_named(&record.queue)
                        .is_some_and(|it| it.route.is_some());
                    receipts.extend(is_routed.then_some((id, record)));
                }
                Step::Receipt { .. } | Step::ReceiptGivenUp { .. } | Step::HandedOff { .. } => {
                    receipts.remove(&id);
                }
                _ => {}
            }
        }
        waits.extend(
            receipts
                .into_values()
                .map(|record| (record.clone(), Waiting::Receipt)),
        );
        let stays = stays.into_values();
        waits.extend(stays.map(|record| (record.clone(), self.wait_on_queue(record))));
        let sent_on = confirmations.unconfirmed().filter(|open| {
            let queue = self.queue_named(&open.last.queue);
            matches!(open.last.step, Step::Confirmed { .. })
                && queue.is_some_and(|queue| queue.route.is_none())
        });
        waits.extend(sent_on.map(|open| (open.last, Waiting::Reports(open.missing))));
        waits
    }

    fn wait_on_queue(&self, record: &Record) -> Waiting {
        let is_taken = self.queue_named(&record.queue).and_then(|queue| {
            let place = queue.find(EntryId(record.entry));
            let may_have_moved = self.is_in_cluster() && queue.is_cluster_wide();
            (place.map(|place| queue.taken(place).is_some())).or(may_have_moved.then_some(false))
        });
        match (&record.step, is_taken) {
            (_, None) => Waiting::Nothing,
            (Step::DeadLettered { .. }, _) => Waiting::Replay,
            (Step::Queued { .. }, Some(false)) => Waiting::Forwarding,
            (Step::Queued { .. }, Some(true)) => Waiting::Confirm,
            (_, Some(false)) => Waiting::Consumer,
            (_, Some(true)) => Waiting::Settlement,
        }
    }

    fn queue_named(&self, name: &str) -> Option<&super::Queue> {
        self.queues.get(self.queue_ids.get(name)?)
    }
}
