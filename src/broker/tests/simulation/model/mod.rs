//! What must be on the queues, going only by what clients have asked for and been told.
//!
//! A call's changes apply when it is answered. Nobody is told when the broker sets a message aside,
//! so the model only knows when it may, and learns that it has from the dead letter or the report.

mod audit;
mod deliveries;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mqgate_codecs::mq::{Feedback, Reason};

pub use self::audit::Survivors;
pub use self::deliveries::Taker;
use super::Tally;
use super::promise::{Promise, require};
use crate::broker::{Progress, SessionId};
use crate::message::{DeliveryId, Timestamp};

/// The terms of the queues.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub redelivery_limit: u32,
    pub incomplete_work_expiry: Duration,
    pub keeps_expired: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    Queue,
    Route,
    Subscription(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    None,
    Order(u8),
    Part { unit: u32, sequence: u32, of: u32 },
}

/// A message as it was put. Each copy of a publication is one.
#[derive(Clone, Copy, Debug)]
pub struct Sent {
    pub home: Home,
    pub key: Key,
    pub persistent: bool,
    pub asks_coa: bool,
    pub asks_cod: bool,
    pub expires_at: Option<Timestamp>,
}

/// Something that can lie on a queue: the message with this number, or a trace of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    Message(usize),
    /// With its reason code.
    DeadLetter(usize, i32),
    /// With its feedback code.
    Report(usize, i32),
}

impl Item {
    pub fn number(self) -> usize {
        let (Self::Message(number) | Self::DeadLetter(number, _) | Self::Report(number, _)) = self;
        number
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Consumed,
    Confirmed,
    /// Confirmed, and consumed beyond the peer.
    Receipted,
    SetAside(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Uncommitted,
    Queued,
    Ended(Fate),
    /// Rolled back, or lost in a crash as it may be.
    Undone,
}

#[derive(Clone, Debug)]
pub enum Change {
    Put(usize),
    Remove(Item, Fate),
    Receipt(usize),
    /// Changes nothing, but its answer tells the peer that the message is safe.
    Repeat(usize),
    Prepare(u32, Vec<Change>),
    /// A commit's changes follow it.
    Verdict {
        branch: u32,
        commits: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Holder {
    pub session: SessionId,
    pub branch: Option<u32>,
}

#[derive(Debug)]
pub struct Known {
    pub sent: Sent,
    pub state: State,
    put_at: Timestamp,
    committed_at: Option<Timestamp>,
    /// At most, since a crash can lose a rollback.
    backouts: u32,
    delivery_id: Option<DeliveryId>,
    /// A later one with its key has been delivered without it.
    is_passed: bool,
    /// A receipt came when it may have expired already.
    has_late_receipt: bool,
    /// A prepared branch has consumed it, and a crash has taken the non-persistent COD.
    has_lost_cod: bool,
    /// The same, for a prepared branch that has put it.
    has_lost_coa: bool,
}

pub struct Model {
    pub now: Timestamp,
    pub tally: Tally,
    pub messages: Vec<Known>,
    pub prepared: BTreeMap<u32, Vec<Change>>,
    /// Their calls still count when they are answered. The rollback of their work may be too.
    pub disconnected: Vec<SessionId>,
    rules: Rules,
    queued: BTreeMap<Item, Option<Holder>>,
    removed: BTreeSet<Item>,
    /// Oldest first.
    unanswered: Vec<(SessionId, Vec<Change>)>,
}

impl Model {
    pub fn new(rules: Rules, now: Timestamp, tally: Tally) -> Self {
        Self {
            now,
            tally,
            messages: Vec::new(),
            prepared: BTreeMap::new(),
            disconnected: Vec::new(),
            rules,
            queued: BTreeMap::new(),
            removed: BTreeSet::new(),
            unanswered: Vec::new(),
        }
    }

    /// Gives the change that commits it.
    pub fn put(&mut self, sent: Sent) -> Change {
        let number = self.messages.len();
        self.tally.note(format_args!("put {number}: {sent:?}"));
        self.messages.push(Known {
            sent,
            state: State::Uncommitted,
            put_at: self.now,
            committed_at: None,
            backouts: 0,
            delivery_id: None,
            is_passed: false,
            has_late_receipt: false,
            has_lost_cod: false,
            has_lost_coa: false,
        });
        Change::Put(number)
    }

    pub fn asked(&mut self, session: SessionId, changes: Vec<Change>, progress: Progress) {
        (self.tally).note(format_args!("{session:?} asks {changes:?}: {progress:?}"));
        match progress {
            Progress::Done => self.apply(changes),
            Progress::Pending => self.unanswered.push((session, changes)),
        }
    }

    pub fn answered(&mut self, session: SessionId) {
        let oldest = self.unanswered.iter().position(|(own, _)| *own == session);
        let Some(oldest) = oldest else {
            return assert!(self.disconnected.contains(&session), "an answer to no call");
        };
        let (_, changes) = self.unanswered.remove(oldest);
        (self.tally).note(format_args!("{session:?} is answered: {changes:?}"));
        self.apply(changes);
    }

    pub fn roll_back(&mut self, changes: Vec<Change>) {
        self.tally.note(format_args!("rolled back: {changes:?}"));
        for change in changes {
            match change {
                Change::Put(number) => self.messages[number].state = State::Undone,
                Change::Remove(item, _) => self.give_back(item, true),
                other => panic!("{other:?} is in a transaction"),
            }
        }
    }

    pub fn give_back(&mut self, item: Item, is_counted: bool) {
        self.tally.note(format_args!("{item:?} is given back"));
        self.queued.entry(item).and_modify(|holder| *holder = None);
        if let Item::Message(number) = item {
            self.messages[number].backouts += u32::from(is_counted);
            self.messages[number].has_lost_cod = false;
        }
    }

    /// Whether it must outlast a crash.
    pub fn is_stored(&self, item: Item) -> bool {
        let sent = self.messages[item.number()].sent;
        sent.persistent || matches!((item, sent.key), (Item::Message(_), Key::Part { .. }))
    }

    /// The parts of a unit of work that have not been undone, with their sequence numbers.
    pub fn parts(&self, of_unit: u32) -> impl Iterator<Item = (u32, usize, &Known)> {
        let all = self.messages.iter().enumerate();
        all.filter_map(move |(number, known)| match known.sent.key {
            Key::Part { unit, sequence, .. } if unit == of_unit && known.state != State::Undone => {
                Some((sequence, number, known))
            }
            _ => None,
        })
    }

    fn holder(&self, number: usize) -> Option<Holder> {
        *self.queued.get(&Item::Message(number))?
    }

    fn apply(&mut self, changes: Vec<Change>) {
        for change in changes {
            match change {
                Change::Put(number) => self.commit_put(number),
                Change::Remove(item, fate) => self.remove(item, fate),
                Change::Receipt(number) => self.receipt(number),
                Change::Repeat(number) => require!(
                    Promise::Durable,
                    self.messages[number].committed_at.is_some(),
                    "a repeat of {number} is answered before the first"
                ),
                Change::Prepare(branch, changes) => _ = self.prepared.insert(branch, changes),
                Change::Verdict { branch, commits } => {
                    let changes = self.prepared.remove(&branch).unwrap();
                    if !commits {
                        self.roll_back(changes);
                    }
                }
            }
        }
    }

    fn commit_put(&mut self, number: usize) {
        let known = &mut self.messages[number];
        // A prepared branch loses its non-persistent messages in a crash.
        if known.state == State::Undone {
            return;
        }
        (known.state, known.committed_at) = (State::Queued, Some(self.now));
        self.queued.insert(Item::Message(number), None);
        if known.sent.asks_coa && !known.has_lost_coa && known.sent.home != Home::Route {
            (self.queued).insert(Item::Report(number, Feedback::COA.0), None);
        }
    }

    fn remove(&mut self, item: Item, fate: Fate) {
        if self.queued.remove(&item).is_none() {
            return;
        }
        self.removed.insert(item);
        if let Item::Message(number) = item {
            self.messages[number].state = State::Ended(fate);
            let traces = self.traces(number, fate);
            (self.queued).extend(traces.into_iter().map(|trace| (trace, None)));
        }
    }

    fn receipt(&mut self, number: usize) {
        let item = Item::Message(number);
        let is_being_refused = self.unanswered.iter().any(|(_, changes)| {
            matches!(changes[..], [Change::Remove(own, Fate::SetAside(_))] if own == item)
        });
        match self.messages[number].state {
            State::Queued if is_being_refused => {}
            State::Queued if self.unseen_fates(number).is_empty() => {
                self.tally.count("receipts that stand for the confirm");
                self.remove(item, Fate::Receipted);
            }
            State::Queued => self.messages[number].has_late_receipt = true,
            State::Ended(Fate::Confirmed) => {
                self.tally.count("receipts after the confirm");
                self.messages[number].state = State::Ended(Fate::Receipted);
                (self.queued).insert(Item::Report(number, Feedback::COD.0), None);
            }
            State::Ended(Fate::Receipted) => self.tally.count("repeated receipts"),
            _ => {}
        }
    }

    /// What a message leaves behind when it ends.
    fn traces(&self, number: usize, fate: Fate) -> Vec<Item> {
        let sent = self.messages[number].sent;
        let report = |feedback: Feedback| Item::Report(number, feedback.0);
        let coa = sent.asks_coa.then(|| report(Feedback::COA));
        let owes_cod = sent.asks_cod && !self.messages[number].has_lost_cod;
        let cod = owes_cod.then(|| report(Feedback::COD));
        let traces = match fate {
            Fate::Consumed => [cod, None],
            Fate::Confirmed => [coa, None],
            Fate::Receipted => [coa, cod],
            Fate::SetAside(reason @ Reason::EXPIRY_ERROR) => [
                (self.rules.keeps_expired).then_some(Item::DeadLetter(number, reason.0)),
                Some(report(Feedback::EXPIRATION)),
            ],
            Fate::SetAside(reason) => [
                Some(Item::DeadLetter(number, reason.0)),
                Some(report(Feedback(reason.0))),
            ],
        };
        traces.into_iter().flatten().collect()
    }

    /// The ways in which a queued message may have ended without any client being told.
    fn unseen_fates(&self, number: usize) -> Vec<Fate> {
        let known = &self.messages[number];
        if known.state != State::Queued || self.holder(number).is_some() {
            return Vec::new();
        }
        // A unit of work is set aside as a whole.
        let (together, size) = match known.sent.key {
            Key::Part { unit, of, .. } => {
                let parts = self.parts(unit).map(|(.., part)| part);
                let committed = parts.filter(|part| part.committed_at.is_some());
                (committed.collect(), Some(of as usize))
            }
            _ => (vec![known], None),
        };
        let has_expired =
            (together.iter()).any(|it| it.sent.expires_at.is_some_and(|time| time <= self.now));
        let is_exhausted = known.sent.home == Home::Queue
            && (together.iter()).any(|it| it.backouts > self.rules.redelivery_limit);
        let is_incomplete = size.is_some_and(|size| {
            // A crash can leave the rest of one that was being set aside.
            let is_whole = together.len() == size && !has_expired && !is_exhausted;
            let last_commit = together.iter().filter_map(|it| it.committed_at).max();
            let until = last_commit.filter(|_| is_whole).unwrap_or(self.now);
            (together.iter()).any(|it| it.put_at + self.rules.incomplete_work_expiry <= until)
        });
        let fates = [
            has_expired.then_some(Fate::SetAside(Reason::EXPIRY_ERROR)),
            is_exhausted.then_some(Fate::SetAside(Reason::BACKOUT_THRESHOLD_REACHED)),
            is_incomplete.then_some(Fate::SetAside(Reason::INCOMPLETE_GROUP)),
            known.has_late_receipt.then_some(Fate::Receipted),
        ];
        fates.into_iter().flatten().collect()
    }

    /// Ends its message in the way that leaves this trace, if that may have happened.
    fn explain(&mut self, trace: Item) {
        let number = trace.number();
        let mut fates = self.unseen_fates(number).into_iter();
        if let Some(fate) = fates.find(|fate| self.traces(number, *fate).contains(&trace)) {
            self.tally.count(match fate {
                Fate::SetAside(Reason::EXPIRY_ERROR) => "expiries",
                Fate::SetAside(Reason::INCOMPLETE_GROUP) => "parts of incomplete units set aside",
                Fate::SetAside(_) => "backouts to the dead-letter queue",
                _ => "receipts that race an expiry",
            });
            self.remove(Item::Message(number), fate);
        }
    }

    /// The promise that is broken if the item is, or is not, where it should be.
    fn promise_about(item: Item) -> Promise {
        match item {
            Item::Message(_) => Promise::Durable,
            Item::Report(..) => Promise::TrueReports,
            Item::DeadLetter(..) => Promise::NothingVanishes,
        }
    }
}
