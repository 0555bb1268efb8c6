//! What makes the gateway a stand-in for tests: stubs, faults, a clock that can be moved, and
//! scenarios. Outside dev mode none of it exists.

mod stubs;
mod words;
pub mod writer;

use std::sync::Arc;

use tokio::task::JoinSet;

use self::stubs::Stubs;
use crate::config::Testing;
use crate::engine::Engine;

/// A running gateway's controls.
pub struct Testkit {
    engine: Engine,
    /// What the configuration sets, and a reset goes back to.
    configured: Testing,
    stubs: Stubs,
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
}
