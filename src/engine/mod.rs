//! Drives the broker core: it gives it the clock and the journal, and carries its events to the
//! tasks that wait for them. Listeners, bridges and the HTTP API all reach the broker through it.
//!
//! Everything here runs on one thread, so the lock is never contended. It is there because tasks
//! must be `Send`.

mod client;
mod clock;
mod syncs;

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use crate::broker::{Broker, Event, SessionId, StoreFailure};
use crate::message::Timestamp;
use crate::store::{Completion, Journal, Request};

pub use client::Client;
pub use clock::{Clock, TooFarAhead, now};
pub use syncs::SyncTimes;

/// Where a task receives the events of its sessions. Each is the answer to a call of the task's
/// own, which bounds their number.
pub type Mailbox = mpsc::UnboundedSender<(SessionId, Event)>;
pub type Events = mpsc::UnboundedReceiver<(SessionId, Event)>;

/// Staged entries need no sync, so they go to the journal with the next commit or in bulk.
const LAZY_REQUESTS_MAX: usize = 64;
const LAZY_BYTES_MAX: usize = 256 * 1024;

#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    clock: Clock,
    /// Tells [`Engine::run`] of requests to submit or of an earlier deadline.
    wake: Notify,
    /// Tells [`Engine::until`] of news from a cluster.
    answered: Notify,
}

struct State {
    broker: Broker,
    mailboxes: HashMap<SessionId, Mailbox>,
    requests: Vec<Request>,
    stopwatch: syncs::Stopwatch,
    /// What the timer is set to.
    deadline: Option<Timestamp>,
}

impl Engine {
    pub fn new(broker: Broker, clock: Clock) -> Self {
        let state = State {
            broker,
            mailboxes: HashMap::default(),
            requests: Vec::new(),
            stopwatch: Default::default(),
            deadline: None,
        };
        Self(Arc::new(Shared {
            state: Mutex::new(state),
            clock,
            wake: Notify::new(),
            answered: Notify::new(),
        }))
    }

    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    pub fn now(&self) -> Timestamp {
        self.0.clock.now()
    }

    pub fn sync_times(&self) -> SyncTimes {
        self.0.state.lock().stopwatch.read(Instant::now())
    }

    /// Makes calls on the broker, then carries out their effects. `calls` must not use the engine.
    pub fn with<T>(&self, calls: impl FnOnce(&mut Broker) -> T) -> T {
        self.step(|state| calls(&mut state.broker))
    }

    /// For a condition that only news from a cluster can bring about.
    pub async fn until(&self, holds: impl Fn(&Broker) -> bool) {
        loop {
            let answered = self.0.answered.notified();
            if holds(&self.0.state.lock().broker) {
                return;
            }
            answered.await;
        }
    }

    pub fn connect(&self, mailbox: Mailbox) -> SessionId {
        self.step(|state| {
            let session = state.broker.connect();
            state.mailboxes.insert(session, mailbox);
            session
        })
    }

    /// Rolls the session's work back.
    pub fn disconnect(&self, session: SessionId) {
        self.step(|state| {
            state.broker.disconnect(session);
            state.mailboxes.remove(&session);
        });
    }

    fn step<T>(&self, calls: impl FnOnce(&mut State) -> T) -> T {
        let state = &mut *self.0.state.lock();
        state.broker.advance(self.now());
        let result = calls(state);
        let mut effects = state.broker.take_effects();
        for (session, event) in effects.events {
            // A task that has ended is about to disconnect, which takes its deliveries back.
            state
                .mailboxes
                .get(&session)
                .map(|mailbox| mailbox.send((session, event)));
        }
        let is_urgent = effects.requests.iter().any(|request| match request {
            Request::Stage(entry) => entry.body.len() > LAZY_BYTES_MAX / LAZY_REQUESTS_MAX,
            _ => true,
        });
        state.requests.append(&mut effects.requests);
        let is_due_sooner = state
            .broker
            .next_deadline()
            .is_some_and(|next| state.deadline.is_none_or(|set| next < set));
        if is_urgent || is_due_sooner || state.requests.len() > LAZY_REQUESTS_MAX {
            self.0.wake.notify_one();
        }
        result
    }

    /// Feeds the journal and the timers until the store fails. Being a task like any other, it runs
    /// after all input that is ready, so that input shares one sync.
    pub async fn run(
        &self,
        journal: &mut dyn Journal,
        completions: &mut mpsc::UnboundedReceiver<Vec<Completion>>,
    ) -> StoreFailure {
        loop {
            let deadline = self.submit(journal);
            let timer = async {
                match deadline {
                    Some(deadline) => {
                        tokio::time::sleep(self.now().until(deadline).min(CLOCK_CHECK)).await
                    }
                    None => std::future::pending().await,
                }
            };
            let completed = tokio::select! {
                () = self.0.wake.notified() => continue,
                () = timer => Vec::new(),
                completed = completions.recv() => match completed {
                    Some(completed) => completed,
                    None => return StoreFailure::Journal("the journal has stopped".into()),
                },
            };
            if completed
                .iter()
                .any(|one| matches!(one, Completion::Cluster(_)))
            {
                self.0.answered.notify_waiters();
            }
            if let Err(failure) = self.step(
                |State {
                     broker, stopwatch, ..
                 }| {
                    stopwatch.stop(&completed, Instant::now());
                    completed
                        .into_iter()
                        .try_for_each(|one| broker.handle_completion(one))
                },
            ) {
                return failure;
            }
        }
    }

    /// Hands the journal all that is waiting, and gives the broker's next deadline.
    pub fn submit(&self, journal: &mut dyn Journal) -> Option<Timestamp> {
        let state = &mut *self.0.state.lock();
        if !state.requests.is_empty() {
            state.stopwatch.start(&state.requests, Instant::now());
            journal.submit(std::mem::take(&mut state.requests));
        }
        state.deadline = state.broker.next_deadline();
        state.deadline
    }
}

/// Deadlines are by the wall clock, which can be set while a timer runs.
const CLOCK_CHECK: std::time::Duration = std::time::Duration::from_secs(1);
