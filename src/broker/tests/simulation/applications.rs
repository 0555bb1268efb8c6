//! Applications that put, publish and consume, and the transaction manager.

use std::time::Duration;

use super::messages::{message, xid};
use super::model::{Change, Fate, Holder, Home, Item, Key, Sent, Taker};
use super::promise::Promise;
use super::world::World;
use crate::broker::tests::rig::{DEAD, OUT, Q, REPLIES};
use crate::broker::tests::topics::durable;
use crate::broker::*;
use crate::message::Address;

pub const SUBSCRIPTIONS: [&str; 2] = ["first", "second"];
pub const TOPIC: &str = "news";

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    Transacted,
    Xa,
}

/// What each application reads, and how. Any of them may send.
const CAST: [(&str, Style); 9] = [
    (Q, Style::Plain),
    (Q, Style::Transacted),
    (Q, Style::Transacted),
    (Q, Style::Xa),
    (SUBSCRIPTIONS[0], Style::Xa),
    (SUBSCRIPTIONS[1], Style::Plain),
    (REPLIES, Style::Plain),
    (REPLIES, Style::Transacted),
    (DEAD, Style::Plain),
];

pub struct Application {
    holder: Holder,
    style: Style,
    input: HandleId,
    /// The queue, the route's queue and the topic.
    outputs: [HandleId; 3],
    get: Option<Taker>,
    /// Only a plain one settles later.
    held: Vec<(Item, Delivery)>,
    transaction: Vec<Change>,
}

impl World {
    pub fn connect_applications(&mut self) {
        self.applications = (0..CAST.len()).map(|index| self.connect(index)).collect();
    }

    fn connect(&mut self, index: usize) -> Application {
        let ((name, style), session) = (CAST[index], self.broker.connect());
        let input = if SUBSCRIPTIONS.contains(&name) {
            let request = Subscribe {
                may_create: false,
                ..durable(name, TOPIC, "")
            };
            let resumed = (self.broker.subscribe(session, &request))
                .unwrap_or_else(|refusal| Promise::Durable.broken(refusal.to_string()));
            self.model.asked(session, Vec::new(), resumed.progress);
            resumed.queue.unwrap()
        } else {
            self.open(session, name, Access::INPUT)
        };
        let topic = durable("", TOPIC, "").topic;
        Application {
            holder: Holder {
                session,
                branch: None,
            },
            style,
            input,
            outputs: [
                self.open(session, Q, Access::OUTPUT),
                self.open(session, OUT, Access::OUTPUT),
                self.broker.open_topic(session, &topic).unwrap(),
            ],
            get: None,
            held: Vec::new(),
            transaction: Vec::new(),
        }
    }

    pub fn open(&mut self, session: SessionId, queue: &str, access: Access) -> HandleId {
        (self.broker.open(session, &Address::local(queue), access)).unwrap()
    }

    /// One application makes a few calls.
    pub fn run_application(&mut self) {
        let index = self.random.usize(..CAST.len());
        for _ in 0..self.random.u8(1..4) {
            match self.random.u8(..100) {
                0..28 => self.send(index),
                28..60 => {
                    let wait = self.random.bool();
                    self.ask_for_messages(index, wait);
                }
                60..85 => self.finish_work(index, true),
                85..97 => self.finish_work(index, false),
                _ => self.reconnect(index),
            }
            self.pump();
        }
    }

    pub fn reconnect(&mut self, index: usize) {
        let gone = &mut self.applications[index];
        if !gone.transaction.is_empty() || !gone.held.is_empty() {
            self.model.tally.count("disconnects with unfinished work");
        }
        let session = gone.holder.session;
        self.model.roll_back(std::mem::take(&mut gone.transaction));
        for (item, _) in gone.held.drain(..) {
            self.model.give_back(item, false);
        }
        self.disconnect(session);
        self.applications[index] = self.connect(index);
    }

    fn begin_work(&mut self, index: usize) {
        let Application { holder, style, .. } = &mut self.applications[index];
        if *style == Style::Xa && holder.branch.is_none() {
            self.last_branch += 1;
            holder.branch = Some(self.last_branch);
            (self
                .broker
                .xa_start(holder.session, &xid(self.last_branch), false))
            .unwrap();
        }
    }

    fn send(&mut self, index: usize) {
        self.begin_work(index);
        let (output, homes): (_, &[_]) = match self.random.u8(..10) {
            0..6 => (0, &[Home::Queue]),
            6..9 => (1, &[Home::Route]),
            _ => (2, &[Home::Subscription(0), Home::Subscription(1)]),
        };
        // The reports of a publication's copies could not be told apart.
        let has_reports = homes.len() == 1;
        let life = Duration::from_secs(self.random.u64(1..4));
        let sent = Sent {
            home: homes[0],
            key: match self.random.u8(..10) {
                0..4 if homes[0] == Home::Queue => self.next_part(),
                0..8 => Key::Order(self.random.u8(..2)),
                _ => Key::None,
            },
            persistent: self.random.u8(..5) > 0,
            asks_coa: has_reports && self.random.bool(),
            asks_cod: has_reports && self.random.u8(..4) > 0,
            expires_at: (has_reports && self.random.u8(..6) == 0).then(|| self.model.now + life),
        };
        let message = message(self.model.messages.len(), sent);
        let puts = homes
            .iter()
            .map(|&home| self.model.put(Sent { home, ..sent }));
        let (puts, sender) = (puts.collect(), &mut self.applications[index]);
        let handle = sender.outputs[output];
        if sender.style == Style::Plain {
            let accepted = self.broker.put(handle, message, Scope::Alone).unwrap();
            (self.model).asked(sender.holder.session, puts, accepted.progress);
        } else {
            let accepted = self.broker.put(handle, message, Scope::Transaction);
            assert_eq!(accepted.unwrap().progress, Progress::Done);
            sender.transaction.extend(puts);
        }
    }

    /// Any missing part of a recent unit. One that was rolled back is sent again.
    fn next_part(&mut self) -> Key {
        let size_of = |unit| 2 + unit % 2;
        let mut missing = Vec::new();
        for unit in self.last_unit.saturating_sub(1)..=self.last_unit {
            let is_missing = |it: &u32| self.model.parts(unit).all(|(sent, ..)| sent != *it);
            missing.extend((1..=size_of(unit)).filter(is_missing).map(|it| (unit, it)));
        }
        let (unit, sequence) = self.random.choice(missing).unwrap_or_else(|| {
            self.last_unit += 1;
            (self.last_unit, self.random.u32(1..=size_of(self.last_unit)))
        });
        let of = size_of(unit);
        Key::Part { unit, sequence, of }
    }

    fn ask_for_messages(&mut self, index: usize, wait: bool) {
        self.begin_work(index);
        let consumer = &mut self.applications[index];
        if consumer.get.is_some() {
            return;
        }
        let get = Get {
            wait,
            prefetches: self.random.u8(..4) == 0,
            whole_units: self.random.bool(),
            count_max: self.random.usize(1..5),
            ..Get::one(GetMode::Take)
        };
        consumer.get = Some(Taker {
            holder: consumer.holder,
            takes_singly: get.prefetches,
        });
        self.broker.get(consumer.input, get).unwrap();
    }

    pub fn application_got(&mut self, handle: HandleId, deliveries: Vec<(Item, Delivery)>) {
        let consumer = self.applications.iter_mut().find(|it| it.input == handle);
        let consumer = consumer.expect("an answer to a closed handle");
        let taker = consumer.get.take().expect("an answer to no get");
        for (item, delivery) in deliveries {
            self.model.delivered(item, &delivery, taker);
            if consumer.style == Style::Plain {
                consumer.held.push((item, delivery));
                continue;
            }
            let settlement = Settlement::Consumed(Scope::Transaction);
            let progress = (self.broker).settle(taker.holder.session, &delivery, settlement);
            assert_eq!(progress, Ok(Progress::Done));
            consumer
                .transaction
                .push(Change::Remove(item, Fate::Consumed));
        }
    }

    fn finish_work(&mut self, index: usize, succeeds: bool) {
        let application = &mut self.applications[index];
        let Holder { session, branch } = application.holder;
        if application.style == Style::Plain {
            return self.settle_held(index, succeeds);
        } else if branch.is_some() && application.get.is_some() {
            return self.broker.stop_waiting(application.input);
        }
        let changes = std::mem::take(&mut application.transaction);
        let branch = application.holder.branch.take();
        if let Some(branch) = branch {
            self.broker.xa_end(session, &xid(branch), false).unwrap();
        }
        let (changes, progress) = match (branch, succeeds) {
            (None, true) => (changes, self.broker.commit(session).unwrap()),
            (Some(branch), true) if self.random.u8(..4) == 0 => {
                let progress = self.broker.xa_commit(session, &xid(branch), true);
                (changes, progress.unwrap())
            }
            (Some(branch), true) => match self.broker.xa_prepare(session, &xid(branch)).unwrap() {
                Vote::Prepared(progress) => (vec![Change::Prepare(branch, changes)], progress),
                Vote::ReadOnly => return assert!(changes.is_empty(), "{changes:?}"),
            },
            (_, false) => {
                if !changes.is_empty() {
                    self.model.tally.count("rollbacks");
                }
                self.model.roll_back(changes);
                let progress = match branch {
                    Some(branch) => self.broker.xa_rollback(session, &xid(branch)).unwrap(),
                    None => self.broker.rollback(session).unwrap(),
                };
                (Vec::new(), progress)
            }
        };
        self.model.asked(session, changes, progress);
    }

    fn settle_held(&mut self, index: usize, succeeds: bool) {
        let consumer = &mut self.applications[index];
        let settlement = match succeeds {
            true => Settlement::Consumed(Scope::Alone),
            false if self.random.bool() => Settlement::Released,
            false => Settlement::Returned { delay: None },
        };
        let session = consumer.holder.session;
        for (item, delivery) in consumer.held.drain(..) {
            let progress = self.broker.settle(session, &delivery, settlement).unwrap();
            if !succeeds {
                (self.model).give_back(item, settlement != Settlement::Released);
            }
            let removal = succeeds.then_some(Change::Remove(item, Fate::Consumed));
            self.model.asked(session, Vec::from_iter(removal), progress);
        }
    }

    /// The transaction manager ends a prepared branch, on a session of its own.
    pub fn decide_branch(&mut self) {
        let open = self.model.prepared.iter();
        let open = Vec::from_iter(open.filter(|(branch, _)| !self.decided.contains(branch)));
        let Some((&branch, changes)) = self.random.choice(open) else {
            return;
        };
        let (session, commits) = (self.broker.connect(), self.random.u8(..3) > 0);
        let mut verdict = vec![Change::Verdict { branch, commits }];
        let progress = if commits {
            verdict.extend_from_slice(changes);
            self.model.tally.count("prepared branches committed");
            self.broker.xa_commit(session, &xid(branch), false)
        } else {
            self.model.tally.count("prepared branches rolled back");
            self.broker.xa_rollback(session, &xid(branch))
        };
        self.decided.push(branch);
        self.model.asked(session, verdict, progress.unwrap());
        self.disconnect(session);
    }

    /// For the end: each application consumes what it has, without a transaction, and asks again.
    pub fn consume_some(&mut self) {
        for index in 0..CAST.len() {
            self.applications[index].style = Style::Plain;
            self.settle_held(index, true);
            self.ask_for_messages(index, false);
        }
    }
}
