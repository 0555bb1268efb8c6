//! One run: the broker, its journal and its disk, and the seed's choice of what happens next.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;

use super::applications::{Application, SUBSCRIPTIONS, TOPIC};
use super::model::{Model, Rules};
use super::peer::{Bridges, Peer};
use super::{Bug, Tally, messages};
use crate::broker::definitions::{DeliveryRules, ExpirationPolicy};
use crate::broker::records::Head;
use crate::broker::tests::rig::{NOON, OUT, Q, RECEIPT_TIMEOUT, SECOND, Setup};
use crate::broker::tests::topics::durable;
use crate::broker::*;
use crate::message::Timestamp;
use crate::store::file::tests::{Sim, Stepped};
use crate::store::{Completion, Entry, Request};

const STEPS: usize = 400;

pub struct World {
    pub random: Rng,
    pub broker: Broker,
    pub model: Model,
    pub applications: Vec<Application>,
    pub bridges: Option<Bridges>,
    pub peer: Peer,
    pub last_unit: u32,
    pub last_branch: u32,
    /// The branches that have had a verdict since the last start.
    pub decided: Vec<u32>,
    setup: Setup,
    /// The names of their queues.
    subscriptions: Vec<String>,
    disk: Sim,
    segment_size: u32,
    journal: Stepped,
    /// Only with [`Bug::ReplyBeforeSync`].
    early_syncs: VecDeque<Completion>,
    deliveries: usize,
}

fn choose_setup(random: &mut Rng) -> (Setup, Rules) {
    let rules = Rules {
        redelivery_limit: random.u32(..3),
        incomplete_work_expiry: 6 * SECOND,
        keeps_expired: random.bool(),
    };
    let expiration_policy = match rules.keeps_expired {
        true => ExpirationPolicy::Redirect,
        false => ExpirationPolicy::Discard,
    };
    let mut setup = Setup::default();
    setup.queue(Q).rules = DeliveryRules {
        unit_of_work: true,
        incomplete_work_expiry: Some(rules.incomplete_work_expiry),
        redelivery_limit: Some(rules.redelivery_limit),
        redelivery_delay: (random.u8(..4) == 0).then_some(SECOND),
        expiration_policy,
        ..DeliveryRules::default()
    };
    setup.queue(OUT).rules.expiration_policy = expiration_policy;
    setup.limits.cache = random.choice([0, 4000, 1 << 20]).unwrap();
    setup.limits.non_persistent = random.choice([0, 4000, 1 << 20]).unwrap();
    setup.definitions.manager.history.bytes = random.choice([0, 0, 4000]).unwrap();
    (setup, rules)
}

fn recover(setup: &Setup, journal: &Stepped, entries: &[Entry], now: Timestamp) -> Broker {
    let mut recovery = Recovery::new(&setup.definitions, &setup.routes, setup.limits);
    for entry in entries {
        recovery.restore(entry.id, &entry.head);
    }
    recovery.finish(journal.store_id(), now).unwrap()
}

impl World {
    /// Gives a checksum of the disk too. Unwinds if a check fails.
    pub fn run(seed: u64, tally: Tally) -> (Tally, u32) {
        let mut world = Self::new(seed, tally);
        world.set_time_of_death();
        (0..STEPS).for_each(|_| world.step());
        world.finish();
        let (disk, mut tally) = (world.disk.state(), world.model.tally);
        tally.add("messages", world.model.messages.len());
        tally.add("crashes during a sync", disk.deaths_in_data_sync);
        tally.add("torn batches", disk.torn_segments);
        tally.add("segments compacted away", world.journal.retired_segments());
        (tally, disk.checksum())
    }

    fn new(seed: u64, tally: Tally) -> Self {
        let mut random = Rng::with_seed(seed);
        let (setup, rules) = choose_setup(&mut random);
        let (disk, segment_size) = (Sim::new(random.u64(..)), 2048 << random.u8(..3));
        let (journal, entries) = Stepped::open(&disk, segment_size).unwrap();
        let mut world = Self {
            random,
            broker: recover(&setup, &journal, &entries, NOON),
            model: Model::new(rules, NOON, tally),
            applications: Vec::new(),
            bridges: None,
            peer: Peer::default(),
            last_unit: 0,
            last_branch: 0,
            decided: Vec::new(),
            setup,
            subscriptions: Vec::new(),
            disk,
            segment_size,
            journal,
            early_syncs: VecDeque::new(),
            deliveries: 0,
        };
        let session = world.broker.connect();
        for name in SUBSCRIPTIONS {
            let made = (world.broker.subscribe(session, &durable(name, TOPIC, ""))).unwrap();
            world.model.asked(session, Vec::new(), made.progress);
            world.subscriptions.push(made.record.queue);
        }
        world.disconnect(session);
        world.admit_clients();
        world
    }

    fn step(&mut self) {
        match self.random.u16(..1000) {
            0..370 => self.run_application(),
            370..570 => self.run_peer(),
            570..600 => self.decide_branch(),
            600..720 => _ = self.journal.write(),
            720..770 => while self.journal.make_spare() {},
            770..870 => (0..self.random.u8(1..12)).for_each(|_| _ = self.report_sync()),
            870..950 => (0..self.random.u8(1..8)).for_each(|_| _ = self.report_read()),
            950..975 => self.catch_up(),
            975..998 => {
                self.pass(SECOND);
                self.journal.tick();
            }
            _ => self.disk.state().dead = true,
        }
        self.pump();
        while self.is_dead() {
            self.crash();
        }
    }

    /// Hands the broker's effects to the journal and the clients, until there are none.
    pub fn pump(&mut self) {
        loop {
            let Effects {
                requests, events, ..
            } = self.broker.take_effects();
            for request in requests
                .iter()
                .filter(|_| Bug::ReplyBeforeSync.is_planted())
            {
                if let Request::Commit(commit) = request {
                    self.early_syncs.push_back(Completion::Synced(commit.id));
                }
            }
            self.journal.submit(requests);
            if events.is_empty() {
                return;
            }
            for (session, event) in events {
                match event {
                    Event::Done => self.model.answered(session),
                    Event::Got(handle, answer) => self.deliver(handle, answer.unwrap()),
                }
            }
        }
    }

    pub fn disconnect(&mut self, session: SessionId) {
        self.broker.disconnect(session);
        self.model.disconnected.push(session);
    }

    fn deliver(&mut self, handle: HandleId, deliveries: Vec<Delivery>) {
        let (queue, _) = self.broker.queue_of(handle).unwrap();
        let identify = |it: Delivery| (messages::item(&it.message, queue, &self.subscriptions), it);
        let deliveries = Vec::from_iter(deliveries.into_iter().map(identify));
        self.deliveries += deliveries.len();
        if self.subscriptions.iter().any(|own| own == queue) {
            (self.model.tally).add("publications delivered", deliveries.len());
        }
        match queue {
            OUT => self.bridge_got(deliveries),
            _ => self.application_got(handle, deliveries),
        }
    }

    /// False if there was none.
    fn complete(&mut self, completion: Option<Completion>) -> bool {
        let Some(completion) = completion else {
            return false;
        };
        self.broker.handle_completion(completion).unwrap();
        self.pump();
        true
    }

    fn report_sync(&mut self) -> bool {
        let sync = match Bug::ReplyBeforeSync.is_planted() {
            true => self.early_syncs.pop_front(),
            false => self.journal.next_sync(),
        };
        self.complete(sync)
    }

    fn report_read(&mut self) -> bool {
        if self.journal.is_next_read_from_a_file() {
            self.model.tally.count("reads from disk");
        }
        let read = self.journal.next_read();
        self.complete(read)
    }

    /// Lets the journal finish all that it has, unless the process dies first.
    fn catch_up(&mut self) {
        self.pump();
        while !self.is_dead()
            && (self.report_read()
                || self.report_sync()
                || self.journal.make_spare()
                || self.journal.write()
                || self.report_sync()
                || self.journal.make_spare())
        {}
    }

    fn pass(&mut self, time: Duration) {
        self.model.now = self.model.now + time;
        self.model.tally.note(format_args!("{time:?} pass"));
        self.broker.advance(self.model.now);
    }

    fn is_dead(&self) -> bool {
        self.disk.state().dead
    }

    /// In writes, syncs and changes to the directory. A short life ends during the recovery.
    fn set_time_of_death(&mut self) {
        let life_max = if self.random.u8(..5) == 0 { 10 } else { 200 };
        self.disk.state().changes_left = Some(self.random.u32(..life_max));
    }

    fn crash(&mut self) {
        self.model.tally.count("crashes");
        // The writer's last answers may still have got out.
        while self.random.bool() && self.report_sync() {}
        match self.random.u8(..4) {
            0 => self.disk.restart(),
            _ => self.disk.cut_power(self.random.f64()),
        }
        self.set_time_of_death();
        if self.restart().is_none() {
            self.model.tally.count("crashes during recovery");
        }
    }

    /// Gives the entries that were recovered, unless the process dies first.
    fn restart(&mut self) -> Option<Vec<Entry>> {
        let (journal, mut entries) = Stepped::open(&self.disk, self.segment_size)?;
        self.random.shuffle(&mut entries);
        self.broker = recover(&self.setup, &journal, &entries, self.model.now);
        self.journal = journal;
        self.early_syncs.clear();
        self.decided.clear();
        let branches = self.broker.xa_recover();
        (self.model).restarted(&messages::survivors(
            &entries,
            &branches,
            &self.subscriptions,
        ));
        self.admit_clients();
        Some(entries)
    }

    /// As the engine does, once the first commits are synced.
    fn admit_clients(&mut self) {
        self.catch_up();
        self.connect_applications();
        self.connect_bridges();
    }

    /// Without further faults, everything must come out, and leave nothing behind.
    fn finish(&mut self) {
        self.disk.state().changes_left = None;
        (0..self.applications.len()).for_each(|index| self.reconnect(index));
        self.lose_connection();
        self.catch_up();
        (0..self.model.prepared.len()).for_each(|_| self.decide_branch());
        // The second time, what is left has outlasted every delay and time limit.
        for _ in 0..2 {
            self.drain();
            self.pass(60 * SECOND);
        }
        self.model.drained();

        self.pass(RECEIPT_TIMEOUT);
        self.catch_up();
        self.broker.save_history();
        self.catch_up();
        assert_eq!(self.broker.next_deadline(), None);
        assert!(self.broker.backouts.is_empty());
        for queue in self.broker.queues.values() {
            assert_eq!((queue.depth, queue.lanes.count()), (0, 0), "{}", queue.name);
        }
        let needed = self.journal.needed_bytes();
        self.disk.cut_power(0.0);
        let (journal, _) = Stepped::open(&self.disk, self.segment_size).unwrap();
        assert_eq!(needed, journal.needed_bytes(), "staged entries are left");
        for entry in self.restart().unwrap() {
            let head = Head::decode(&entry.head).unwrap();
            let is_lasting = matches!(
                head,
                Head::IdLimit(_)
                    | Head::Subscription(_)
                    | Head::Mark(_)
                    | Head::HistoryPage { .. }
                    | Head::RecentHistory(_)
            );
            assert!(is_lasting, "{head:?} is left");
        }
    }

    fn drain(&mut self) {
        let mut quiet_rounds = 0;
        // A round's settlements can free messages only for the next.
        while quiet_rounds < 2 {
            let before = self.deliveries;
            self.consume_some();
            self.confirm_all();
            self.catch_up();
            quiet_rounds = if self.deliveries == before {
                quiet_rounds + 1
            } else {
                0
            };
        }
    }
}
