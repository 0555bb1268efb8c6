//! Random calls, disk completions and crashes, checked against a model of the promises.
//!
//! The model knows only what clients have been told. Each message is a number, and whatever happens
//! it must end in one way, once, with the reports of that way.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use mqgate_codecs::mq::{Id, Reason, ReportOptions};

use super::receipts::receipt_for;
use super::rig::*;
use crate::broker::*;

/// Those of the clients that put and get. Clients that bring a receipt come after them.
const QUEUES: [&str; 4] = [Q, Q, OUT, OUT];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Certainty {
    No,
    /// Asked for, and not answered.
    Maybe,
    Yes,
}

#[derive(Debug)]
struct Known {
    queue: &'static str,
    id: Id,
    key: u8,
    persistent: bool,
    can_expire: bool,
    put: Certainty,
    removed: Certainty,
    /// The first persistent put of its transaction.
    together_with: usize,
    was_taken: bool,
    has_receipt: Certainty,
}

#[derive(Clone, Copy)]
enum Change {
    Put(usize),
    Removal(usize),
    Receipt(usize),
}

struct Client {
    user: User,
    queue: &'static str,
    is_getting: bool,
    held: Vec<Delivery>,
    transaction: Vec<Change>,
    unanswered: VecDeque<Vec<Change>>,
}

struct Run {
    rig: Rig,
    random: Rng,
    clients: Vec<Client>,
    messages: Vec<Known>,
}

fn number_of(delivery: &Delivery) -> usize {
    text_of(&delivery.message).parse().unwrap()
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let memory = random.choice([0, 3000, 1 << 20]).unwrap();
        let rig =
            Rig::with(|setup| (setup.limits.cache, setup.limits.non_persistent) = (memory, memory));
        let mut run = Self {
            rig,
            random,
            clients: Vec::new(),
            messages: Vec::new(),
        };
        run.connect_all();
        run
    }

    fn connect_all(&mut self) {
        self.clients = QUEUES.map(|queue| self.connect(queue)).into();
    }

    fn connect(&mut self, queue: &'static str) -> Client {
        Client {
            user: self.rig.user(queue),
            queue,
            is_getting: false,
            held: Vec::new(),
            transaction: Vec::new(),
            unanswered: VecDeque::new(),
        }
    }

    fn act(&mut self) {
        let index = self.random.usize(..QUEUES.len());
        let user = self.clients[index].user;
        match self.random.u8(..100) {
            0..18 => self.put(index),
            18..33 if !self.clients[index].is_getting => {
                let get = Get {
                    wait: self.random.bool(),
                    count_max: self.random.usize(1..4),
                    ..waiting_get()
                };
                self.rig
                    .step(|broker| broker.get(user.handle, get))
                    .unwrap();
                self.clients[index].is_getting = true;
            }
            33..48 => self.settle(index),
            48..54 => {
                let changes = std::mem::take(&mut self.clients[index].transaction);
                let progress = self.rig.commit(user);
                self.asked(index, changes, progress);
            }
            54..57 => {
                self.clients[index].transaction.clear();
                let progress = self.rig.rollback(user);
                self.asked(index, Vec::new(), progress);
            }
            57..62 => self.receipt(),
            62..64 => self.rig.step(|broker| broker.stop_waiting(user.handle)),
            64..66 => self.rig.pass(SECOND),
            66..68 => {
                self.rig.disconnect(user);
                self.clients[index] = self.connect(self.clients[index].queue);
            }
            68 => self.crash(),
            69..84 => self
                .rig
                .journal
                .read_one()
                .into_iter()
                .for_each(|read| self.rig.complete(read)),
            _ => self
                .rig
                .journal
                .sync_one()
                .into_iter()
                .for_each(|sync| self.rig.complete(sync)),
        }
        (0..self.clients.len()).for_each(|index| self.listen(index));
    }

    fn scope(&mut self) -> Scope {
        self.random
            .choice([Scope::Alone, Scope::Transaction])
            .unwrap()
    }

    fn put(&mut self, index: usize) {
        let (number, scope) = (self.messages.len(), self.scope());
        let (key, persistent) = (self.random.u8(..3), self.random.u8(..4) > 0);
        let expires_at = (self.random.u8(..5) == 0).then(|| self.rig.broker.now() + SECOND);
        let message = tracked(&number.to_string())
            .asking(ReportOptions::EXPIRATION_WITH_DATA | ReportOptions::EXCEPTION_WITH_DATA)
            .keyed(&"k".repeat(key.into()))
            .priority(self.random.i32(0..3))
            .with(|e| (e.persistent, e.expires_at) = (persistent, expires_at));
        let client = &self.clients[index];
        let accepted = self.rig.put(client.user, message, scope).unwrap();
        let first_put = client.transaction.iter().find_map(|change| match change {
            Change::Put(first)
                if scope == Scope::Transaction && self.messages[*first].persistent =>
            {
                Some(*first)
            }
            _ => None,
        });
        self.messages.push(Known {
            queue: client.queue,
            id: accepted.message_id,
            key,
            persistent,
            can_expire: expires_at.is_some(),
            put: Certainty::No,
            removed: Certainty::No,
            together_with: first_put.unwrap_or(number),
            was_taken: false,
            has_receipt: Certainty::No,
        });
        self.changed(index, Change::Put(number), scope, accepted.progress);
    }

    fn settle(&mut self, index: usize) {
        let scope = self.scope();
        let client = &mut self.clients[index];
        let Some(position) = self.random.choice(0..client.held.len()) else {
            return;
        };
        let delivery = client.held.swap_remove(position);
        let (settlement, scope) = match self.random.u8(..8) {
            0 => (Settlement::Released, Scope::Alone),
            1 => (
                Settlement::Undeliverable(Reason::NOT_CONVERTED),
                Scope::Alone,
            ),
            _ if client.queue == OUT => (Settlement::Confirmed, Scope::Alone),
            _ => (Settlement::Consumed(scope), scope),
        };
        let progress = self.rig.settle(client.user, &delivery, settlement);
        let number = number_of(&delivery);
        let may_be_overtaken = self.messages[number].has_receipt != Certainty::No;
        if settlement == Settlement::Released || may_be_overtaken {
            self.asked(index, Vec::new(), progress);
        } else {
            self.changed(index, Change::Removal(number), scope, progress);
        }
    }

    /// On a session of its own, since a receipt's answer may overtake others.
    fn receipt(&mut self) {
        let sent = |number: &usize| {
            self.messages[*number].queue == OUT && self.messages[*number].was_taken
        };
        let recent = Vec::from_iter((0..self.messages.len()).rev().filter(sent).take(5));
        let Some(number) = self.random.choice(recent) else {
            return;
        };
        let client = self.connect(REPLIES);
        let receipt = receipt_for(self.messages[number].id);
        let progress = self
            .rig
            .step(|broker| broker.receipt(client.user.session, receipt));
        self.clients.push(client);
        self.asked(
            self.clients.len() - 1,
            vec![Change::Receipt(number)],
            progress,
        );
    }

    fn changed(&mut self, index: usize, change: Change, scope: Scope, progress: Progress) {
        match scope {
            Scope::Alone => self.asked(index, vec![change], progress),
            Scope::Transaction => {
                assert_eq!(progress, Progress::Done);
                self.clients[index].transaction.push(change);
            }
        }
    }

    fn asked(&mut self, index: usize, changes: Vec<Change>, progress: Progress) {
        if progress == Progress::Done {
            return self.learn(&changes, Certainty::Yes);
        }
        self.learn(&changes, Certainty::Maybe);
        self.clients[index].unanswered.push_back(changes);
    }

    fn learn(&mut self, changes: &[Change], certainty: Certainty) {
        for change in changes {
            let fact = match *change {
                Change::Put(number) => &mut self.messages[number].put,
                Change::Removal(number) => &mut self.messages[number].removed,
                Change::Receipt(number) => &mut self.messages[number].has_receipt,
            };
            if *fact != Certainty::Yes {
                *fact = certainty;
            }
        }
    }

    fn listen(&mut self, index: usize) {
        for event in self.rig.events(self.clients[index].user) {
            let client = &mut self.clients[index];
            match event {
                Event::Done => {
                    let changes = client.unanswered.pop_front().expect("an answer to no call");
                    self.learn(&changes, Certainty::Yes);
                }
                Event::Got(_, answer) => {
                    assert!(
                        std::mem::take(&mut client.is_getting),
                        "an answer to no get"
                    );
                    for delivery in answer.unwrap() {
                        self.check_delivery(&delivery);
                        let is_durable = self.rig.journal.durable.contains_key(&delivery.place.id);
                        assert_eq!(is_durable, delivery.message.envelope.persistent);
                        self.messages[number_of(&delivery)].was_taken = true;
                        self.clients[index].held.push(delivery);
                    }
                }
            }
        }
    }

    fn check_delivery(&self, delivery: &Delivery) {
        let number = number_of(delivery);
        let known = &self.messages[number];
        assert!(
            known.put != Certainty::No && known.removed != Certainty::Yes,
            "{known:?}"
        );
        assert!(
            delivery
                .message
                .envelope
                .expires_at
                .is_none_or(|at| at > self.rig.broker.now())
        );
        for other in self
            .clients
            .iter()
            .flat_map(|client| &client.held)
            .map(number_of)
        {
            assert_ne!(other, number, "held twice");
            let other = &self.messages[other];
            let shares_lane =
                known.queue == OUT && other.queue == OUT && known.key > 0 && other.key == known.key;
            assert!(
                !shares_lane || other.has_receipt != Certainty::No,
                "{known:?} and {other:?}"
            );
        }
    }

    fn crash(&mut self) {
        for _ in 0..self.random.usize(..=self.rig.journal.unsynced.len()) {
            self.rig.journal.sync_one();
        }
        self.rig.crash();
        for known in self.messages.iter_mut().filter(|known| !known.persistent) {
            (known.put, known.removed) = (Certainty::No, Certainty::Yes);
        }
        self.connect_all();
    }

    /// Ends every message that is left, and checks the reports of all.
    fn check_ends(mut self) {
        for client in &self.clients {
            self.rig.disconnect(client.user);
        }
        let mut left = self.rig.drain(Q, Settlement::Consumed(Scope::Alone));
        left.extend(self.rig.drain(OUT, Settlement::Confirmed));
        self.clients.clear();
        left.iter()
            .for_each(|delivery| self.check_delivery(delivery));
        self.rig.pass(RECEIPT_TIMEOUT);
        self.rig.finish();

        let mut stories = BTreeMap::<usize, Vec<String>>::new();
        for report in self.rig.reports() {
            let (name, number) = report.split_once(' ').unwrap();
            stories
                .entry(number.parse().unwrap())
                .or_default()
                .push(name.to_owned());
        }
        let dead = Vec::from_iter(self.rig.visible(DEAD).iter().map(number_of));
        for (number, known) in self.messages.iter().enumerate() {
            let mut story = stories.get(&number).cloned().unwrap_or_default();
            story.sort();
            let story = story.join(" ");
            let is_possible = match (known.queue, story.as_str()) {
                (_, "") => known.put != Certainty::Yes,
                _ if known.put == Certainty::No => false,
                (Q, "COA COD") => true,
                (Q, "COA EXPIRATION") | (OUT, "EXPIRATION") => known.can_expire,
                (Q, "2119 COA") | (OUT, "2119") => !known.can_expire,
                (Q, "2119 COA EXPIRATION") | (OUT, "2119 EXPIRATION") => known.can_expire,
                (OUT, "COA") => known.has_receipt != Certainty::Yes,
                (OUT, "COA COD") => known.has_receipt != Certainty::No,
                _ => false,
            };
            assert!(is_possible, "{number} has reports {story:?}: {known:?}");
            let is_dead = story.contains("2119") && !known.can_expire;
            assert_eq!(
                dead.iter().filter(|dead| **dead == number).count(),
                usize::from(is_dead)
            );
            let is_whole = story.is_empty() != stories.contains_key(&known.together_with);
            assert!(
                is_whole || !known.persistent,
                "half a transaction: {known:?}"
            );
        }
        self.rig.assert_no_leak();
    }
}

#[test]
fn every_message_ends_once_with_true_reports_whatever_happens() {
    for seed in 0..100 {
        println!("seed {seed}");
        let mut run = Run::new(seed);
        (0..400).for_each(|_| run.act());
        run.check_ends();
    }
}
