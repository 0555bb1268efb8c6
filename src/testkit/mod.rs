//! What makes the gateway a stand-in for tests: stubs, faults, a clock that can be moved, and
//! scenarios. Outside dev mode none of it exists.

mod crash;
mod embedded;
mod expect;
mod peers;
mod runner;
mod steps;
mod stubs;
#[cfg(test)]
mod tests;
mod wire;
mod words;
pub mod writer;

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

pub use self::embedded::{Error, Gateway};
pub use self::runner::{Scenario, Verdict};
use self::stubs::Stubs;
use crate::broker::{Access, Refusal};
use crate::config::Testing;
use crate::engine::{Client, Engine, TooFarAhead};
use crate::message::Address;

/// Of faults, and of stubs, that a running gateway takes beside those of its configuration.
const ADDED_MAX: usize = 1000;

/// A running gateway's controls.
pub struct Testkit {
    engine: Engine,
    /// What the configuration sets, and a reset goes back to.
    configured: Testing,
    stubs: Stubs,
}

pub struct Emptied {
    pub removed: usize,
    /// In open transactions, or held by a consumer.
    pub remaining: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum ClockError {
    #[error(transparent)]
    TooFar(#[from] TooFarAhead),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl Testkit {
    pub fn start(configured: &Testing, engine: &Engine, tasks: &mut JoinSet<()>) -> Arc<Self> {
        let testkit = Arc::new(Self {
            engine: engine.clone(),
            configured: configured.clone(),
            stubs: Stubs::default(),
        });
        testkit.set(&testkit.configured);
        let shared = Arc::clone(&testkit);
        tasks.spawn(async move { shared.stubs.serve(&shared.engine).await });
        testkit
    }

    fn set(&self, testing: &Testing) {
        for fault in &testing.faults {
            self.engine.with(|broker| broker.add_fault(fault.clone()));
        }
        self.stubs.add(&testing.stubs);
    }

    /// They last until a reset or a restart.
    pub fn add(&self, testing: &Testing) -> Result<(), Refusal> {
        let faults = self.engine.with(|broker| broker.fault_count()) + testing.faults.len();
        if faults > self.configured.faults.len() + ADDED_MAX
            || self.stubs.count() + testing.stubs.len() > self.configured.stubs.len() + ADDED_MAX
        {
            return Err(Refusal::TooManyObjects(ADDED_MAX));
        }
        let replies = testing.stubs.iter().flat_map(|stub| &stub.replies);
        let mut named = (testing
            .faults
            .iter()
            .filter_map(|fault| fault.queue.as_ref()))
        .chain(replies.filter_map(|reply| reply.to.as_ref()));
        self.engine.with(|broker| {
            named.try_for_each(|name| broker.check_address(&Address::local(name)).map(|_| ()))
        })?;
        for stub in &testing.stubs {
            Client::new(&self.engine).open(&stub.queue, Access::BROWSE)?;
        }
        self.set(testing);
        Ok(())
    }

    /// Empties every queue, and sets the faults and stubs of the configuration afresh.
    pub async fn reset(&self) -> Result<Emptied, Refusal> {
        let mut client = Client::new(&self.engine);
        // A message that a call has put is on its queue only after the sync.
        self.settle().await?;
        let mut emptied = Emptied {
            removed: 0,
            remaining: 0,
        };
        client.change(|broker, session| {
            let progress;
            (emptied.removed, emptied.remaining, progress) = broker.empty_all(session);
            broker.clear_faults();
            Ok(progress)
        })?;
        self.stubs.clear();
        self.set(&self.configured);
        client.synced().await?;
        Ok(emptied)
    }

    /// Returns when all that has become due has happened.
    pub async fn advance(&self, by: Duration) -> Result<(), ClockError> {
        self.engine.clock().advance(by)?;
        Ok(self.settle().await?)
    }

    /// Waits for what the broker does by itself, such as reading an expired message for its report.
    async fn settle(&self) -> Result<(), Refusal> {
        let mut client = Client::new(&self.engine);
        loop {
            let is_last = !self.engine.with(|broker| broker.is_evicting());
            client.flush().await?;
            if is_last {
                return Ok(());
            }
        }
    }
}
