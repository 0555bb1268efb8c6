//! A broker, its journal and its clock. Nothing is synced except by `finish`, and by the helpers
//! that play a whole client: `send`, `drain` and `consume`.

use std::collections::BTreeMap;
use std::time::Duration;

use mqgate_codecs::jms::{
    IS_UNIT_OF_WORK_END, UNIT_OF_ORDER, UNIT_OF_WORK, UNIT_OF_WORK_SEQUENCE, Value,
};
use mqgate_codecs::mq::{Id, ReportOptions};

use super::journal::Journal;
use crate::broker::definitions::{Definitions, QueueDefinition, SYSTEM_DEAD_LETTER_QUEUE};
use crate::broker::records::Head;
use crate::broker::*;
use crate::message::{Address, Body, Content, Envelope, JmsContent, Message, Timestamp};
use crate::store::{Completion, Entry, EntryId, StoreId};

pub const Q: &str = "Q";
pub const REPLIES: &str = "REPLIES";
pub const ERRORS: &str = "ERRORS";
pub const DEAD: &str = SYSTEM_DEAD_LETTER_QUEUE;
/// Routed to [`PEER`], by key.
pub const OUT: &str = "OUT";
pub const PEER: &str = "peer";
pub const NOON: Timestamp = Timestamp(1_798_200_000_000);
pub const SECOND: Duration = Duration::from_secs(1);
pub const RECEIPT_TIMEOUT: Duration = Duration::from_secs(1000);
pub const NOTHING: [&str; 0] = [];

pub struct Setup {
    pub definitions: Definitions,
    pub routes: BTreeMap<String, Route>,
    pub limits: Limits,
}

impl Default for Setup {
    fn default() -> Self {
        let mut definitions = Definitions::new("QM1");
        let queues =
            [Q, REPLIES, ERRORS, OUT].map(|name| (name.to_owned(), QueueDefinition::default()));
        definitions.queues.extend(queues);
        let route = Route {
            feed: None,
            peer: PEER.into(),
            order: RouteOrder::Key,
            receipt_timeout: Some(RECEIPT_TIMEOUT),
        };
        Self {
            definitions,
            routes: BTreeMap::from([(OUT.to_owned(), route)]),
            limits: Limits::default(),
        }
    }
}

impl Setup {
    pub fn queue(&mut self, name: &str) -> &mut QueueDefinition {
        self.definitions.queues.get_mut(name).unwrap()
    }

    pub fn route(&mut self) -> &mut Route {
        self.routes.get_mut(OUT).unwrap()
    }

    /// Every message then comes from disk.
    pub fn without_memory(&mut self) {
        (self.limits.cache, self.limits.non_persistent) = (0, 0);
    }

    fn recover(&self, journal: &Journal, now: Timestamp) -> Broker {
        let mut recovery = Recovery::new(&self.definitions, &self.routes, self.limits);
        let mut entries = Vec::from_iter(journal.durable.values());
        fastrand::Rng::with_seed(now.0).shuffle(&mut entries);
        for entry in entries {
            recovery.restore(entry.id, &entry.head);
        }
        recovery.finish(StoreId(7), now).unwrap()
    }
}

/// A session with one queue open for everything.
#[derive(Clone, Copy)]
pub struct User {
    pub session: SessionId,
    pub handle: HandleId,
}

pub struct Rig {
    pub broker: Broker,
    pub journal: Journal,
    pub setup: Setup,
    events: Vec<(SessionId, Event)>,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut Setup)) -> Self {
        let (mut setup, journal) = (Setup::default(), Journal::default());
        change(&mut setup);
        let broker = setup.recover(&journal, NOON);
        let mut rig = Self {
            broker,
            journal,
            setup,
            events: Vec::new(),
        };
        rig.finish();
        rig
    }

    /// Starts again from what was synced.
    pub fn crash(&mut self) {
        self.journal.crash();
        self.events.clear();
        self.broker = self.setup.recover(&self.journal, self.broker.now());
        self.finish();
    }

    pub fn step<T>(&mut self, calls: impl FnOnce(&mut Broker) -> T) -> T {
        let result = calls(&mut self.broker);
        let effects = self.broker.take_effects();
        effects
            .requests
            .into_iter()
            .for_each(|request| self.journal.submit(request));
        self.events.extend(effects.events);
        result
    }

    pub fn complete(&mut self, completion: Completion) {
        self.step(|broker| broker.handle_completion(completion))
            .unwrap();
    }

    pub fn complete_one_sync(&mut self) {
        let completion = self.journal.sync_one().unwrap();
        self.complete(completion);
    }

    pub fn finish_reads(&mut self) {
        while let Some(completion) = self.journal.read_one() {
            self.complete(completion);
        }
    }

    pub fn finish(&mut self) {
        self.step(|_| {});
        while let Some(completion) = self.journal.read_one().or_else(|| self.journal.sync_one()) {
            self.complete(completion);
        }
    }

    pub fn pass(&mut self, time: Duration) {
        self.step(|broker| broker.advance(broker.now() + time));
    }

    pub fn user(&mut self, queue: &str) -> User {
        let session = self.broker.connect();
        let access = Access {
            input: Some(Input::Shared),
            browse: true,
            output: true,
        };
        let handle = self
            .broker
            .open(session, &Address::local(queue), access)
            .unwrap();
        User { session, handle }
    }

    pub fn disconnect(&mut self, user: User) {
        self.step(|broker| broker.disconnect(user.session));
    }

    pub fn put(&mut self, user: User, message: Message, scope: Scope) -> Result<Accepted, Refusal> {
        self.step(|broker| broker.put(user.handle, message, scope))
    }

    pub fn settle(&mut self, user: User, delivery: &Delivery, settlement: Settlement) -> Progress {
        self.step(|broker| broker.settle(user.session, delivery, settlement))
            .unwrap()
    }

    pub fn commit(&mut self, user: User) -> Progress {
        self.step(|broker| broker.commit(user.session)).unwrap()
    }

    pub fn rollback(&mut self, user: User) -> Progress {
        self.step(|broker| broker.rollback(user.session)).unwrap()
    }

    pub fn events(&mut self, user: User) -> Vec<Event> {
        let own = self
            .events
            .extract_if(.., |(session, _)| *session == user.session);
        own.map(|(_, event)| event).collect()
    }

    /// What the user's get has been answered with, if it has been.
    pub fn answer(&mut self, user: User) -> Option<Vec<Delivery>> {
        let is_answer =
            |event: &Event| matches!(event, Event::Got(handle, _) if *handle == user.handle);
        let mut answers: Vec<_> = self
            .events
            .extract_if(.., |(_, event)| is_answer(event))
            .collect();
        assert!(answers.len() < 2, "a get is answered twice");
        match answers.pop()? {
            (_, Event::Got(_, answer)) => Some(answer.unwrap()),
            (_, Event::Done) => None,
        }
    }

    /// Completes reads, but no sync.
    pub fn get(&mut self, user: User, get: Get) -> Option<Vec<Delivery>> {
        self.step(|broker| broker.get(user.handle, get)).unwrap();
        self.finish_reads();
        self.answer(user)
    }

    pub fn take(&mut self, user: User) -> Option<Delivery> {
        self.get(user, Get::one(GetMode::Take)).unwrap().pop()
    }

    pub fn take_all(&mut self, user: User) -> Vec<Delivery> {
        std::iter::from_fn(|| self.take(user)).collect()
    }

    /// Takes the next message into the user's transaction, and gives its text.
    pub fn receive(&mut self, user: User) -> Option<String> {
        let delivery = self.take(user)?;
        _ = self.settle(user, &delivery, Settlement::Consumed(Scope::Transaction));
        Some(text_of(&delivery.message))
    }

    pub fn receive_all(&mut self, user: User) -> Vec<String> {
        std::iter::from_fn(|| self.receive(user)).collect()
    }

    pub fn try_send(&mut self, queue: &str, message: Message) -> Result<Id, Refusal> {
        let user = self.user(queue);
        let accepted = self.put(user, message, Scope::Alone);
        self.disconnect(user);
        self.finish();
        Ok(accepted?.message_id)
    }

    pub fn send(&mut self, queue: &str, message: Message) -> Id {
        self.try_send(queue, message).unwrap()
    }

    /// Takes and settles all that there is, and syncs.
    pub fn drain(&mut self, queue: &str, settlement: Settlement) -> Vec<Delivery> {
        let (user, mut all) = (self.user(queue), Vec::new());
        self.finish();
        while let Some(delivery) = self.take(user) {
            _ = self.settle(user, &delivery, settlement);
            self.finish();
            all.push(delivery);
        }
        self.disconnect(user);
        all
    }

    pub fn consume(&mut self, queue: &str) -> Vec<String> {
        texts(&self.drain(queue, Settlement::Consumed(Scope::Alone)))
    }

    /// What a browser sees now. It completes no sync.
    pub fn visible(&mut self, queue: &str) -> Vec<Delivery> {
        let (user, mut all) = (self.user(queue), Vec::<Delivery>::new());
        loop {
            let after = all.last().map(|last| last.place);
            let get = Get {
                count_max: 100,
                ..Get::one(GetMode::Browse { after })
            };
            match self.get(user, get).unwrap() {
                page if page.is_empty() => break,
                page => all.extend(page),
            }
        }
        self.disconnect(user);
        all
    }

    pub fn texts(&mut self, queue: &str) -> Vec<String> {
        texts(&self.visible(queue))
    }

    /// The visible reports on [`REPLIES`], such as `COA a`.
    pub fn reports(&mut self) -> Vec<String> {
        let describe = |report: &Delivery| {
            let feedback = report.message.envelope.feedback;
            let name = feedback
                .name()
                .map_or(feedback.0.to_string(), str::to_owned);
            format!("{name} {}", text_of(&report.message))
        };
        self.visible(REPLIES).iter().map(describe).collect()
    }

    pub fn depth(&self, queue: &str) -> u32 {
        let statuses = self.broker.queue_statuses();
        statuses
            .iter()
            .find(|status| status.name == queue)
            .unwrap()
            .depth
    }

    /// Consumes everything, and checks that nothing is left behind. Sessions must hold nothing.
    pub fn assert_no_leak(&mut self) {
        for queue in [Q, OUT, REPLIES, ERRORS, DEAD] {
            self.consume(queue);
            assert_eq!(self.depth(queue), 0, "{queue}");
        }
        assert_eq!(
            other_than_history(&self.journal.staged),
            0,
            "staged entries are left"
        );
        assert_eq!(
            other_than_history(&self.journal.durable),
            1,
            "more than the id limit is left"
        );
        assert_eq!(self.broker.next_deadline(), None);
        assert!(self.broker.backouts.is_empty());
        assert!((self.broker.queues.values()).all(|queue| queue.lanes.is_empty()));
    }
}

pub fn other_than_history(entries: &BTreeMap<EntryId, Entry>) -> usize {
    let is_history = |entry: &&Entry| {
        matches!(
            Head::decode(&entry.head),
            Ok(Head::HistoryPage { .. } | Head::RecentHistory(_))
        )
    };
    entries.len() - entries.values().filter(is_history).count()
}

pub fn waiting_get() -> Get {
    Get {
        wait: true,
        ..Get::one(GetMode::Take)
    }
}

/// A persistent text message.
pub fn text(text: &str) -> Message {
    Message::from_jms(
        Envelope::default(),
        JmsContent::new(Body::Text(text.to_owned().into())),
    )
}

/// With a COA and a COD that repeat its text.
pub fn tracked(body: &str) -> Message {
    text(body).asking(ReportOptions::COA_WITH_DATA | ReportOptions::COD_WITH_DATA)
}

pub fn text_of(message: &Message) -> String {
    match message.to_jms().unwrap().body {
        Body::Text(bytes) => String::from_utf8(bytes.to_vec()).unwrap(),
        _ => String::new(),
    }
}

pub fn texts(deliveries: &[Delivery]) -> Vec<String> {
    deliveries
        .iter()
        .map(|delivery| text_of(&delivery.message))
        .collect()
}

pub trait Build: Sized {
    fn with(self, change: impl FnOnce(&mut Envelope)) -> Self;
    fn property(self, name: &str, value: impl Into<Value>) -> Self;

    fn keyed(self, key: &str) -> Self {
        self.property(UNIT_OF_ORDER, key)
    }

    fn part_of(self, unit: &str, sequence: i32, is_end: bool) -> Self {
        self.property(UNIT_OF_WORK, unit)
            .property(UNIT_OF_WORK_SEQUENCE, Value::Int(sequence))
            .property(IS_UNIT_OF_WORK_END, Value::Boolean(is_end))
    }

    fn non_persistent(self) -> Self {
        self.with(|envelope| envelope.persistent = false)
    }

    fn priority(self, priority: i32) -> Self {
        self.with(|envelope| envelope.priority = priority)
    }

    fn expiring(self, life: Duration) -> Self {
        self.with(|envelope| envelope.expires_at = Some(NOON + life))
    }

    fn asking(self, reports: ReportOptions) -> Self {
        self.with(|envelope| {
            envelope.reports |= reports;
            envelope.reply_to = Address::local(REPLIES);
        })
    }
}

impl Build for Message {
    fn with(mut self, change: impl FnOnce(&mut Envelope)) -> Self {
        change(&mut self.envelope);
        self
    }

    fn property(mut self, name: &str, value: impl Into<Value>) -> Self {
        if let Content::Jms(content) = &mut self.content {
            content.properties.push((name.into(), value.into()));
        }
        self
    }
}
