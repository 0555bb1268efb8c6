//! Drives the broker core: it gives it the clock and the journal, and carries its events to the
//! tasks that wait for them. Listeners, bridges and the HTTP API all reach the broker through it.
//!
//! Only one thread runs here at a time, so the lock is never contended. It is there because tasks
//! must be `Send`.

mod client;
mod clock;
mod outbox;
mod stop;
mod syncs;

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, watch};

use crate::broker::{Broker, Event, SessionId, StoreFailure};
use crate::message::Timestamp;
use crate::store::{Completion, Journal};
use outbox::{Outbox, PATIENCE, Urgency};

pub use client::Client;
pub use clock::{Clock, TooFarAhead, now};
pub use stop::Underway;
pub use syncs::SyncTimes;

/// Where a task receives the events of its sessions. Each is the answer to a call of the task's
/// own, which bounds their number.
pub type Mailbox = mpsc::UnboundedSender<(SessionId, Event)>;
pub type Events = mpsc::UnboundedReceiver<(SessionId, Event)>;

#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    clock: Clock,
    /// Tells [`Engine::run`] of requests to submit or of an earlier deadline.
    wake: Notify,
    /// Tells [`Engine::until`] of news from a cluster.
    answered: Notify,
    /// Whether a stop has been asked for. Each receiver is an [`Underway`].
    stop: watch::Sender<bool>,
}

struct State {
    broker: Broker,
    mailboxes: HashMap<SessionId, Mailbox>,
    outbox: Outbox,
    /// Whether the timer for the outbox is set. It is left to ring early rather than set often.
    is_timing: bool,
    stopwatch: syncs::Stopwatch,
    /// What the timer is set to.
    deadline: Option<Timestamp>,
}

impl Engine {
    pub fn new(broker: Broker, clock: Clock) -> Self {
        let state = State {
            broker,
            mailboxes: HashMap::default(),
            outbox: Outbox::default(),
            is_timing: false,
            stopwatch: Default::default(),
            deadline: None,
        };
        Self(Arc::new(Shared {
            state: Mutex::new(state),
            clock,
            wake: Notify::new(),
            answered: Notify::new(),
            stop: watch::Sender::new(false),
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
        state.outbox.add(&mut effects.requests, effects.is_awaited);
        let is_urgent = match state.outbox.urgency {
            Urgency::None => false,
            Urgency::WithinPatience => !state.is_timing,
            Urgency::Now => true,
        };
        let is_due_sooner = state
            .broker
            .next_deadline()
            .is_some_and(|next| state.deadline.is_none_or(|set| next < set));
        if is_urgent || is_due_sooner {
            self.0.wake.notify_one();
        }
        result
    }

    /// Feeds the journal and the timers until the store fails.
    pub async fn run(
        &self,
        journal: &mut dyn Journal,
        completions: &mut mpsc::UnboundedReceiver<Vec<Completion>>,
    ) -> StoreFailure {
        let mut patience = pin!(tokio::time::sleep(PATIENCE));
        let mut is_overdue = false;
        loop {
            // The runtime polls this ahead of the tasks whose sockets it has just found ready.
            while self.0.state.lock().outbox.begin_gathering() {
                tokio::task::yield_now().await;
            }
            let (deadline, is_timing) = {
                let state = &mut *self.0.state.lock();
                state.is_timing &= !is_overdue;
                if std::mem::take(&mut is_overdue) || state.outbox.urgency == Urgency::Now {
                    state.submit(journal);
                } else if state.outbox.urgency == Urgency::WithinPatience && !state.is_timing {
                    state.is_timing = true;
                    patience.as_mut().reset((Instant::now() + PATIENCE).into());
                }
                state.deadline = state.broker.next_deadline();
                (state.deadline, state.is_timing)
            };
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
                () = &mut patience, if is_timing => {
                    is_overdue = true;
                    continue;
                }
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
            let outcome = self.step(|state| {
                state.stopwatch.stop(&completed, Instant::now());
                (completed.into_iter()).try_for_each(|one| state.broker.handle_completion(one))
            });
            if let Err(failure) = outcome {
                return failure;
            }
        }
    }

    /// Hands the journal all that is waiting.
    pub fn submit(&self, journal: &mut dyn Journal) {
        self.0.state.lock().submit(journal);
    }
}

#[cfg(test)]
impl Engine {
    /// With the default definitions, for messages that are not persistent.
    pub fn without_journal() -> Self {
        use crate::broker::{Recovery, definitions::Definitions};
        let definitions = Definitions::new("QM1");
        let recovery = Recovery::new(&definitions, &Default::default(), Default::default());
        let broker = recovery.finish(crate::store::StoreId(1), now());
        Self::new(broker.unwrap(), Clock::default())
    }
}

impl State {
    fn submit(&mut self, journal: &mut dyn Journal) {
        let requests = self.outbox.take();
        if !requests.is_empty() {
            self.stopwatch.start(&requests, Instant::now());
            journal.submit(requests);
        }
    }
}

/// Deadlines are by the wall clock, which can be set while a timer runs.
const CLOCK_CHECK: std::time::Duration = std::time::Duration::from_secs(1);
