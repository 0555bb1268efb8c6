//! Random sends, rollbacks, expiries and crashes, checked against a plain list of messages.
//!
//! The model says which messages each get may have, so a unit that is stuck fails as one that is
//! released early does. The order of what was committed is checked apart from the model.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::rig::*;
use crate::broker::definitions::{DeliveryRules, ExpirationPolicy};
use crate::broker::*;
use crate::message::Timestamp;

const CLIENTS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    None,
    Order(u8),
    Work(u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Uncommitted(usize),
    Queued,
    Out(usize),
    Consumed,
    SetAside,
    Undone,
}

#[derive(Clone, Debug)]
struct Known {
    number: usize,
    key: Key,
    sequence: u32,
    is_end: bool,
    state: State,
    put_at: Timestamp,
    expires_at: Option<Timestamp>,
    hidden_until: Timestamp,
    backouts: u32,
}

#[derive(Default)]
struct Progression {
    holder: Option<usize>,
    is_begun: bool,
}

struct Run {
    rig: Rig,
    random: Rng,
    rules: DeliveryRules,
    /// Even ones are transacted. Odd ones hold their messages until they settle them all.
    clients: Vec<(User, Vec<Delivery>)>,
    messages: Vec<Known>,
    units: BTreeMap<Key, Progression>,
    committed: Vec<usize>,
}

fn number_of(delivery: &Delivery) -> usize {
    text_of(&delivery.message).parse().unwrap()
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let rules = DeliveryRules {
            unit_of_work: true,
            incomplete_work_expiry: Some(4 * SECOND),
            redelivery_delay: random.bool().then_some(SECOND),
            redelivery_limit: random.bool().then_some(1),
            error_queue: Some(ERRORS.into()),
            expiration_policy: ExpirationPolicy::Redirect,
            ..DeliveryRules::default()
        };
        let mut rig = Rig::with(|setup| {
            setup.queue(Q).rules = rules.clone();
            setup.limits.cache = random.choice([0, 1 << 20]).unwrap();
        });
        let clients = Vec::from_iter((0..CLIENTS).map(|_| (rig.user(Q), Vec::new())));
        Self {
            rig,
            random,
            rules,
            clients,
            messages: Vec::new(),
            units: BTreeMap::new(),
            committed: Vec::new(),
        }
    }

    fn now(&self) -> Timestamp {
        self.rig.broker.now()
    }

    /// In the order of delivery.
    fn members(&self, key: Key) -> Vec<Known> {
        let is_live = |known: &&Known| {
            matches!(
                known.state,
                State::Uncommitted(_) | State::Queued | State::Out(_)
            )
        };
        let mut members = Vec::from_iter(
            self.messages
                .iter()
                .filter(|known| known.key == key)
                .filter(is_live)
                .cloned(),
        );
        members.sort_by_key(|known| known.sequence);
        members
    }

    fn keys(&self) -> Vec<Key> {
        self.units.keys().copied().collect()
    }

    fn is_available(&self, known: &Known) -> bool {
        known.state == State::Queued && known.hidden_until <= self.now()
    }

    fn is_whole(&self, key: Key) -> bool {
        let members = self.members(key);
        let ends = members
            .last()
            .is_some_and(|last| last.is_end && last.sequence as usize == members.len());
        self.units[&key].is_begun || ends
    }

    fn is_engaged(&self, key: Key) -> bool {
        let unit = &self.units[&key];
        self.members(key)
            .iter()
            .any(|known| matches!(known.state, State::Out(_)))
            || (unit.is_begun && unit.holder.is_some())
    }

    /// What the client would get of this key, if it took all that it may in one answer.
    fn offer(&self, key: Key, client: usize, prefetches: bool) -> Vec<usize> {
        let mut members = self.members(key);
        members.retain(|known| !matches!(known.state, State::Out(_)));
        let is_own = self.units[&key].holder == Some(client);
        match key {
            Key::None => members.retain(|known| self.is_available(known)),
            Key::Order(_) if self.is_engaged(key) && (prefetches || !is_own) => members.clear(),
            Key::Order(_) => members.truncate(1),
            Key::Work(_) if !self.is_whole(key) || (self.is_engaged(key) && !is_own) => {
                members.clear()
            }
            Key::Work(_) => {}
        }
        let is_ready = members.iter().all(|known| self.is_available(known));
        Vec::from_iter(
            members
                .iter()
                .filter(|_| is_ready)
                .map(|known| known.number),
        )
    }

    fn act(&mut self) {
        let client = self.random.usize(..CLIENTS);
        match self.random.u8(..100) {
            0..36 => self.put(client),
            36..66 => self.get(client),
            66..84 => self.finish_work(client, true),
            84..90 => self.finish_work(client, false),
            90..95 => self.rig.pass(SECOND),
            95..98 => {
                self.finish_work(client, false);
                self.rig.disconnect(self.clients[client].0);
                self.clients[client].0 = self.rig.user(Q);
                self.units
                    .values_mut()
                    .for_each(|unit| _ = unit.holder.take_if(|holder| *holder == client));
            }
            _ => self.crash(client),
        }
        self.rig.finish();
        self.set_aside_overdue();
    }

    fn put(&mut self, client: usize) {
        let name = self.random.u8(..3);
        let key = self
            .random
            .choice([
                Key::None,
                Key::Order(name),
                Key::Work(name),
                Key::Work(name),
            ])
            .unwrap();
        let (number, now) = (self.messages.len(), self.now());
        let sequence = if key == Key::Work(name) {
            self.random.u32(1..4)
        } else {
            0
        };
        let is_end = sequence == 3 || self.random.u8(..8) == 0;
        let expires_at = (self.random.u8(..10) == 0).then_some(now + 2 * SECOND);
        let plain = text(&number.to_string())
            .priority(self.random.i32(0..3))
            .with(|e| e.expires_at = expires_at);
        let message = match key {
            Key::None => plain,
            Key::Order(_) => plain.keyed(&name.to_string()),
            Key::Work(_) => plain.part_of(&name.to_string(), sequence as i32, is_end),
        };
        let is_begun = self.units.entry(key).or_default().is_begun;
        let clashes = |other: &Known| {
            other.sequence == sequence
                || (other.is_end && other.sequence < sequence)
                || (is_end && other.sequence > sequence)
        };
        let fits = sequence == 0 || !(is_begun || self.members(key).iter().any(clashes));
        let (scope, state) = match client % 2 {
            0 => (Scope::Transaction, State::Uncommitted(client)),
            _ => (Scope::Alone, State::Queued),
        };
        assert_eq!(
            self.rig.put(self.clients[client].0, message, scope).is_ok(),
            fits
        );
        let state = if fits { state } else { State::Undone };
        self.messages.push(Known {
            number,
            key,
            sequence,
            is_end,
            state,
            put_at: now,
            expires_at,
            hidden_until: now,
            backouts: 0,
        });
    }

    fn get(&mut self, client: usize) {
        let (prefetches, whole_units) = (self.random.bool(), self.random.bool());
        let offers = self
            .keys()
            .into_iter()
            .map(|key| (key, self.offer(key, client, prefetches)));
        let offers = BTreeMap::from_iter(offers.filter(|(_, numbers)| !numbers.is_empty()));
        let get = Get {
            prefetches,
            whole_units,
            ..Get::one(GetMode::Take)
        };
        let user = self.clients[client].0;
        let taken = self.rig.get(user, get).unwrap();
        let numbers = Vec::from_iter(taken.iter().map(number_of));
        let Some(key) = numbers.first().map(|first| self.messages[*first].key) else {
            return assert_eq!(offers, BTreeMap::new(), "nothing is delivered");
        };
        let offer = offers
            .get(&key)
            .unwrap_or_else(|| panic!("{key:?} is released early"));
        match key {
            Key::None => assert!(offer.contains(&numbers[0])),
            Key::Work(_) if whole_units => assert_eq!(numbers, *offer),
            _ => assert_eq!(numbers, offer[..1]),
        }
        let urgency = |key: &Key| {
            matches!(key, Key::Work(_)).then(|| (self.is_engaged(*key), self.units[key].is_begun))
        };
        let urgency = |key: &Key| {
            urgency(key).map_or(
                0,
                |(is_own, is_begun)| if is_own { 2 } else { u8::from(is_begun) },
            )
        };
        assert_eq!(
            Some(urgency(&key)),
            offers.keys().map(urgency).max(),
            "a begun unit must go first"
        );

        self.units.entry(key).or_default().holder = Some(client);
        for delivery in taken {
            let known = &mut self.messages[number_of(&delivery)];
            assert_eq!(delivery.backout_count, known.backouts);
            known.state = State::Out(client);
            if client.is_multiple_of(2) {
                _ = self
                    .rig
                    .settle(user, &delivery, Settlement::Consumed(Scope::Transaction));
            }
            self.clients[client].1.push(delivery);
        }
    }

    fn finish_work(&mut self, client: usize, succeeds: bool) {
        let (user, taken) = (
            self.clients[client].0,
            std::mem::take(&mut self.clients[client].1),
        );
        let settlement = if succeeds {
            Settlement::Consumed(Scope::Alone)
        } else {
            Settlement::Returned { delay: None }
        };
        self.rig.step(|broker| {
            for delivery in taken.iter().filter(|_| client % 2 == 1) {
                _ = broker.settle(user.session, delivery, settlement).unwrap();
            }
            _ = if succeeds {
                broker.commit(user.session)
            } else {
                broker.rollback(user.session)
            };
        });
        let now = self.now();
        for number in taken.iter().map(number_of) {
            let known = &mut self.messages[number];
            let unit = self.units.entry(known.key).or_default();
            if succeeds {
                (known.state, unit.is_begun) = (State::Consumed, known.sequence > 0);
                self.committed.push(number);
            } else {
                (known.state, known.backouts, unit.holder) =
                    (State::Queued, known.backouts + 1, None);
                if self
                    .rules
                    .redelivery_limit
                    .is_none_or(|limit| known.backouts <= limit)
                {
                    known.hidden_until = now + self.rules.redelivery_delay.unwrap_or_default();
                }
            }
        }
        for known in self
            .messages
            .iter_mut()
            .filter(|known| known.state == State::Uncommitted(client))
        {
            known.state = if succeeds {
                State::Queued
            } else {
                State::Undone
            };
        }
    }

    /// With one client's commit on its way to the disk.
    fn crash(&mut self, client: usize) {
        _ = self.rig.commit(self.clients[client].0);
        self.rig.crash();
        self.clients = Vec::from_iter((0..CLIENTS).map(|_| (self.rig.user(Q), Vec::new())));
        self.units.values_mut().for_each(|unit| unit.holder = None);
        for known in &mut self.messages {
            known.state = match known.state {
                State::Uncommitted(_) => State::Undone,
                State::Out(_) => State::Queued,
                other => other,
            };
        }
    }

    fn set_aside_overdue(&mut self) {
        let now = self.now();
        let limit = self.rules.redelivery_limit.unwrap_or(u32::MAX);
        let is_over = |known: &Known| {
            known.backouts > limit || known.expires_at.is_some_and(|time| time <= now)
        };
        for key in self.keys() {
            let mut members = self.members(key);
            if let Key::Work(_) = key {
                let is_late = !self.is_whole(key)
                    && members.iter().any(|known| known.put_at + 4 * SECOND <= now);
                let is_at_rest =
                    !self.is_engaged(key) && members.iter().all(|known| self.is_available(known));
                if !members.is_empty() && !(is_at_rest && (is_late || members.iter().any(is_over)))
                {
                    continue;
                }
                self.units.insert(key, Progression::default());
            } else {
                members.retain(|known| self.is_available(known) && is_over(known));
            }
            members
                .iter()
                .for_each(|known| self.messages[known.number].state = State::SetAside);
        }
    }

    fn check_ends(mut self) {
        (0..CLIENTS).for_each(|client| self.finish_work(client, true));
        self.rig.finish();
        self.set_aside_overdue();
        self.crash(0);
        self.rig.pass(4 * SECOND);
        self.set_aside_overdue();
        let rest = self.rig.drain(Q, Settlement::Consumed(Scope::Alone));
        self.committed.extend(rest.iter().map(number_of));

        let mut last = BTreeMap::new();
        for known in self.committed.iter().map(|number| &self.messages[*number]) {
            match (known.key, last.insert(known.key, known)) {
                (Key::Order(_), Some(before)) => {
                    assert!(before.number < known.number, "{before:?} {known:?}")
                }
                (Key::Work(_), before) if known.sequence > 1 => {
                    assert_eq!(
                        before.map(|before| before.sequence + 1),
                        Some(known.sequence),
                        "{known:?}"
                    )
                }
                _ => {}
            }
        }
        let set_aside = self.rig.visible(ERRORS);
        let sorted = |mut numbers: Vec<usize>| {
            numbers.sort();
            numbers
        };
        let those = |states: &[State]| {
            Vec::from_iter(
                self.messages
                    .iter()
                    .filter(|known| states.contains(&known.state))
                    .map(|known| known.number),
            )
        };
        assert_eq!(
            sorted(set_aside.iter().map(number_of).collect()),
            those(&[State::SetAside])
        );
        assert_eq!(
            sorted(self.committed.clone()),
            those(&[State::Consumed, State::Queued])
        );
        self.rig.assert_no_leak();
    }
}

#[test]
fn both_kinds_of_unit_keep_their_rules_whatever_happens() {
    let seeds = std::env::var("MQGATE_SEEDS").map_or(100, |count| count.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut run = Run::new(seed);
        (0..300).for_each(|_| run.act());
        run.check_ends();
    }
}
