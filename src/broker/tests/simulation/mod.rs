//! Random clients, peers and crashes on the real broker and file journal, checked against a model of
//! the promises. `docs/reliability.md` says what happens in a run, and how to replay one.

mod applications;
mod bugs;
mod messages;
mod model;
mod peer;
mod promise;
mod world;

use std::collections::BTreeMap;
use std::fmt;
use std::panic::catch_unwind;

pub use bugs::Bug;
use promise::{Broken, Promise};
use world::World;

const QUICK_SEEDS: u64 = 100;
const FAILURES_MAX: usize = 10;

/// What the runs must reach, with how often at least in a hundred seeds.
const CASES: [(&str, u64); 0] = [];

/// Counts the cases that a run reaches, and tells its story when it is replayed.
#[derive(Debug, Default, PartialEq)]
struct Tally {
    counts: BTreeMap<&'static str, usize>,
    is_told: bool,
}

impl Tally {
    fn count(&mut self, case: &'static str) {
        self.add(case, 1);
    }

    fn add(&mut self, case: &'static str, times: usize) {
        *self.counts.entry(case).or_default() += times;
    }

    fn note(&self, event: fmt::Arguments) {
        if self.is_told {
            println!("{event}");
        }
    }
}

/// `None` as the error stands for a panic, which has been printed.
fn run(seed: u64, is_told: bool) -> Result<Tally, Option<Box<Broken>>> {
    let tally = Tally {
        is_told,
        ..Tally::default()
    };
    catch_unwind(|| World::run(seed, tally).0).map_err(|cause| cause.downcast().ok())
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|it| it.parse().unwrap())
}

#[test]
fn the_promises_hold_whatever_happens() {
    let replayed = setting("MQGATE_SEED");
    let count = setting("MQGATE_SEEDS").unwrap_or(QUICK_SEEDS);
    let (mut total, mut failures) = (Tally::default(), Vec::new());
    for seed in replayed.map_or(0..count, |seed| seed..seed + 1) {
        match run(seed, replayed.is_some()) {
            Ok(tally) => {
                (tally.counts.into_iter()).for_each(|(case, times)| total.add(case, times))
            }
            Err(Some(broken)) => failures.push(format!("MQGATE_SEED={seed}: {broken}")),
            Err(None) => failures.push(format!("MQGATE_SEED={seed}: a panic, printed above")),
        }
        if failures.len() == FAILURES_MAX {
            break;
        }
    }
    for (case, times) in &total.counts {
        println!("{times:>9} {case}");
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
    if replayed.is_none() && count >= QUICK_SEEDS {
        for (case, least) in CASES {
            let times = total.counts.get(case).copied().unwrap_or(0) as u64;
            assert!(times * 100 >= least * count, "only {times} {case}");
        }
    }
}

#[test]
fn a_seed_replays_to_the_last_byte_on_disk() {
    let outcome = |seed| World::run(seed, Tally::default());
    let first = [0, 1, 2, 3].map(outcome);
    assert_eq!(first, [0, 1, 2, 3].map(outcome));
    assert_ne!(first[0], first[1]);
}

/// Most seeds that fail must name the promise. A bug can break others too: a commit that is lost
/// takes its reports with it.
fn assert_caught(bug: Bug, promise: Promise) {
    let failures = (0..QUICK_SEEDS).filter_map(|seed| {
        let broken = bug.during(|| run(seed, false)).err()?;
        let broken = broken.expect("a panic, and no broken promise");
        println!("seed {seed}: {broken}");
        Some(broken.promise)
    });
    let own = failures.take(5).filter(|broken| *broken == promise);
    assert!(own.count() >= 3);
}

#[test]
fn a_reply_before_the_sync_is_caught() {
    assert_caught(Bug::ReplyBeforeSync, Promise::Durable);
}

#[test]
fn a_cod_on_rollback_is_caught() {
    assert_caught(Bug::CodOnRollback, Promise::TrueReports);
}

#[test]
fn a_unit_released_early_is_caught() {
    assert_caught(Bug::UnitReleasedEarly, Promise::Order);
}
