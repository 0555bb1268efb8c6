//! Three members. Nothing reaches the database, or comes back from it, unless a test says so.

use std::collections::VecDeque;
use std::time::Duration;

use super::database::Database;
use crate::broker::definitions::Distribution;
use crate::broker::tests::rig::*;
use crate::broker::*;
use crate::message::{Address, Message, Timestamp};
use crate::store::cluster::{ClusterCompletion, Life};
use crate::store::{Completion, Request};

pub const SPREAD: &str = "SPREAD";
pub const A: usize = 0;
pub const B: usize = 1;
pub const C: usize = 2;

pub struct Node {
    pub broker: Broker,
    pub life: Life,
    requests: Vec<Request>,
    pub completions: VecDeque<Completion>,
    events: Vec<(SessionId, Event)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Client {
    pub member: usize,
    pub life: Life,
    pub session: SessionId,
    pub handle: HandleId,
}

pub struct Cluster {
    pub database: Database,
    pub nodes: [Option<Node>; 3],
    pub setup: Setup,
    now: Timestamp,
}

impl Cluster {
    pub fn new() -> Self {
        Self::with(Distribution::default(), |_| {})
    }

    pub fn with(distribution: Distribution, change: impl FnOnce(&mut Setup)) -> Self {
        let mut setup = Setup::default();
        setup
            .definitions
            .queues
            .insert(SPREAD.into(), Default::default());
        setup.queue(SPREAD).rules.distribution = Some(distribution);
        change(&mut setup);
        let (database, nodes, now) = (Database::default(), [None, None, None], NOON);
        let mut cluster = Self {
            database,
            nodes,
            setup,
            now,
        };
        (A..=C).for_each(|member| cluster.start(member));
        cluster.finish();
        cluster
    }

    pub fn start(&mut self, member: usize) {
        let joined = self.database.join(["a", "b", "c"][member]);
        let (
            life,
            Setup {
                definitions,
                routes,
                limits,
            },
        ) = (joined.life, &self.setup);
        let recovery = Recovery::new(definitions, routes, *limits);
        self.nodes[member] = Some(Node {
            broker: recovery.join(joined, self.now).unwrap(),
            life,
            requests: Vec::new(),
            completions: VecDeque::new(),
            events: Vec::new(),
        });
        self.step(member, |_| {});
    }

    /// And lets another take over.
    pub fn kill(&mut self, member: usize) {
        let node = self.nodes[member].take().unwrap();
        self.database.lapse(node.life);
        self.pass(SECOND);
    }

    pub fn broker(&self, member: usize) -> &Broker {
        &self.nodes[member].as_ref().unwrap().broker
    }

    pub fn step<T>(&mut self, member: usize, calls: impl FnOnce(&mut Broker) -> T) -> T {
        let node = self.nodes[member].as_mut().unwrap();
        node.broker.advance(self.now);
        let result = calls(&mut node.broker);
        let effects = node.broker.take_effects();
        node.requests.extend(effects.requests);
        node.events.extend(effects.events);
        result
    }

    /// Makes one transaction of the member's requests. False if it has none.
    pub fn write(&mut self, member: usize) -> bool {
        let Some(node) = self.nodes[member]
            .as_mut()
            .filter(|it| !it.requests.is_empty())
        else {
            return false;
        };
        let life = node.life;
        let (done, is_news) = self.database.run(life, std::mem::take(&mut node.requests));
        node.completions.extend(done);
        let others = self
            .nodes
            .iter_mut()
            .flatten()
            .filter(|it| is_news && it.life != life);
        let nudge = Completion::Cluster(ClusterCompletion::Nudged);
        others.for_each(|other| other.completions.push_back(nudge.clone()));
        true
    }

    /// Gives the member one completion, and ends it if it is fenced. False if there is none.
    pub fn hear(&mut self, member: usize) -> bool {
        let Some(next) = self.nodes[member]
            .as_mut()
            .and_then(|it| it.completions.pop_front())
        else {
            return false;
        };
        if matches!(next, Completion::Failed(_)) {
            self.nodes[member] = None;
        } else {
            self.step(member, |broker| broker.handle_completion(next))
                .unwrap();
        }
        true
    }

    /// A fetch has a connection of its own, so later transactions may overtake it. False if none is next.
    pub fn delay_fetch(&mut self, member: usize) -> bool {
        let is_fetch =
            |it: &mut _| matches!(it, Completion::Cluster(ClusterCompletion::Fetched(_)));
        self.nodes[member].as_mut().is_some_and(|node| {
            let fetched = node.completions.pop_front_if(is_fetch);
            fetched.map(|it| node.completions.push_back(it)).is_some()
        })
    }

    pub fn is_connected(&self, client: Client) -> bool {
        (self.nodes[client.member].as_ref()).is_some_and(|node| node.life == client.life)
    }

    pub fn finish_on(&mut self, members: &[usize]) {
        for _ in 0..100_000 {
            let mut moves = |member: &&usize| self.hear(**member) || self.write(**member);
            if members.iter().filter(&mut moves).count() == 0 {
                return;
            }
        }
        panic!("the members never come to rest");
    }

    pub fn finish(&mut self) {
        self.finish_on(&[A, B, C]);
    }

    pub fn advance(&mut self, time: Duration) {
        self.now = self.now + time;
        for member in A..=C {
            self.nodes[member]
                .is_some()
                .then(|| self.step(member, |_| {}));
        }
    }

    pub fn pass(&mut self, time: Duration) {
        let step = SECOND / 4;
        for _ in 0..time.div_duration_f32(step) as u32 {
            self.advance(step);
            self.finish();
        }
    }

    pub fn connect(
        &mut self,
        member: usize,
        open: impl FnOnce(&mut Broker, SessionId) -> HandleId,
    ) -> Client {
        let session = self.step(member, Broker::connect);
        let handle = self.step(member, |broker| open(broker, session));
        let life = self.nodes[member].as_ref().unwrap().life;
        Client {
            member,
            life,
            session,
            handle,
        }
    }

    pub fn open(&mut self, member: usize, queue: &str, access: Access) -> Client {
        self.connect(member, |broker, it| {
            broker.open(it, &Address::local(queue), access).unwrap()
        })
    }

    pub fn consumer(&mut self, member: usize, queue: &str) -> Client {
        let client = self.open(member, queue, Access::INPUT);
        self.finish();
        client
    }

    pub fn leave(&mut self, client: Client) {
        self.step(client.member, |broker| broker.disconnect(client.session));
        self.finish();
    }

    pub fn send(&mut self, member: usize, queue: &str, message: Message) {
        let client = self.open(member, queue, Access::OUTPUT);
        self.put(client, message, Scope::Alone);
        self.leave(client);
    }

    pub fn put(&mut self, client: Client, message: Message, scope: Scope) {
        _ = self.step(client.member, |broker| {
            broker.put(client.handle, message, scope).unwrap()
        });
    }

    pub fn event(&mut self, client: Client) -> Option<Event> {
        let events = &mut self.nodes[client.member].as_mut()?.events;
        let position = events
            .iter()
            .position(|(session, _)| *session == client.session)?;
        Some(events.remove(position).1)
    }

    pub fn answer(&mut self, client: Client) -> Option<Vec<Delivery>> {
        std::iter::from_fn(|| self.event(client)).find_map(|event| match event {
            Event::Got(_, answer) => Some(answer.unwrap()),
            Event::Done => None,
        })
    }

    pub fn get(&mut self, client: Client, get: Get) -> Option<Vec<Delivery>> {
        self.step(client.member, |broker| broker.get(client.handle, get))
            .unwrap();
        self.finish();
        self.answer(client)
    }

    pub fn take(&mut self, client: Client) -> Option<Delivery> {
        self.get(client, Get::one(GetMode::Take)).unwrap().pop()
    }

    pub fn settle(&mut self, client: Client, delivery: &Delivery, settlement: Settlement) {
        _ = self.step(client.member, |it| {
            it.settle(client.session, delivery, settlement).unwrap()
        });
    }

    pub fn consume(&mut self, client: Client) -> Vec<String> {
        let mut texts = Vec::new();
        while let Some(delivery) = self.take(client) {
            self.settle(client, &delivery, Settlement::Consumed(Scope::Alone));
            self.finish();
            texts.push(text_of(&delivery.message));
        }
        texts
    }

    /// Zero for a member that is down.
    pub fn depths(&self, queue: &str) -> [u32; 3] {
        let depth = |node: &Node| Some(node.broker.named_queue_status(queue)?.depth);
        self.nodes
            .each_ref()
            .map(|node| node.as_ref().and_then(depth).unwrap_or(0))
    }

    /// Once all is consumed and every client has left.
    pub fn assert_no_leak(&mut self) {
        for _ in 0..5 {
            self.advance(SECOND * 5);
            self.finish();
        }
        let entries = self
            .database
            .entries
            .iter()
            .map(|(id, it)| (*id, it.1.clone()));
        assert_eq!(other_than_history(&entries.collect()), 0);
        assert_eq!(self.database.inbox, []);
        assert_eq!(self.database.homes.len(), 1);
        assert!(self.database.shared.values().all(|(.., it)| it.has_ended));
        for Node { broker, .. } in self.nodes.iter().flatten() {
            assert!(broker.backouts.is_empty() && broker.branches.is_empty());
            assert!(broker.queues.values().all(|queue| queue.depth == 0));
        }
    }
}
