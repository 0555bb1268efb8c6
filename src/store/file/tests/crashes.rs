//! Crashes at any point keep every answered commit, and each other commit whole or not at all.

use fastrand::Rng;

use super::rig::{Rig, recovered};
use super::sim::Sim;
use super::*;
use crate::store::file::error::Result;
use crate::store::file::format::Name;
use crate::store::file::index::Source;
use crate::store::file::reader::Reader;

/// What a correct journal may hold.
#[derive(Default)]
struct Model {
    /// The contents after each commit of this run, beginning with what was recovered.
    history: Vec<Contents>,
    /// No earlier state may be recovered.
    answered: usize,
    live: Contents,
    staged: Contents,
    reads: Vec<(EntryId, Source, Bytes)>,
    last_number: u64,
}

fn take_some(from: &mut Contents, rng: &mut Rng, share: f64) -> Contents {
    let taken;
    (taken, *from) = std::mem::take(from)
        .into_iter()
        .partition(|_| rng.f64() < share);
    taken
}

impl Model {
    fn stage(&mut self, rng: &mut Rng, body_len: usize) -> Request {
        self.last_number += 1;
        let head_len = if rng.u8(..20) == 0 {
            300
        } else {
            rng.usize(..20)
        };
        let entry = Entry {
            head: noise(rng.u64(..), head_len),
            ..entry(self.last_number, body_len)
        };
        let value = (entry.head.clone(), entry.body.clone());
        self.staged.insert(entry.id, value);
        Request::Stage(entry)
    }

    fn commit(&mut self, rng: &mut Rng) -> Request {
        let added = take_some(&mut self.staged, rng, 0.8);
        let add = added.keys().copied().collect();
        self.live.extend(added);
        let share = if rng.u8(..10) == 0 { 0.9 } else { 0.15 };
        let remove = take_some(&mut self.live, rng, share).into_keys().collect();
        let id = CommitId(self.history.len() as u64);
        self.history.push(self.live.clone());
        Request::Commit(Commit { id, add, remove })
    }

    fn step(&mut self, rig: &mut Rig, sim: &Sim, rng: &mut Rng) -> Result<()> {
        let requests = match rng.u8(..100) {
            0..20 => {
                let len_max = if rng.u8(..15) == 0 { 3000 } else { 300 };
                let len = rng.usize(..len_max);
                vec![self.stage(rng, len)]
            }
            20 => (0..30).map(|_| self.stage(rng, 0)).collect(),
            21..40 => vec![self.commit(rng)],
            40..42 => {
                let abandoned = take_some(&mut self.staged, rng, 0.5);
                abandoned.into_keys().map(Request::Abandon).collect()
            }
            42..48 => {
                let known: Vec<_> = self.live.iter().chain(&self.staged).collect();
                if let Some((id, (_, body))) = rng.choice(known) {
                    let (id, source) = rig.submit(vec![Request::Read(*id)]).remove(0);
                    self.reads.push((id, source, body.clone()));
                }
                return Ok(());
            }
            48..52 => {
                for (id, source, body) in self.reads.drain(..) {
                    let read = Reader::new(&sim.dir()).body(id, source).unwrap();
                    assert_eq!(read, Some(body));
                }
                return Ok(());
            }
            52..54 => return rig.log.tick(),
            54 => {
                let mut state = sim.state();
                state.capacity = if rng.u8(..3) == 0 {
                    state.used()
                } else {
                    usize::MAX
                };
                state.refuse_overwrites = rng.u8(..8) == 0;
                return Ok(());
            }
            55..59 => return rig.settle(),
            59..72 => return rig.make_spare().map(drop),
            _ => return rig.turn().map(drop),
        };
        rig.submit(requests);
        Ok(())
    }

    /// Recovers and works until the process dies or closes the store.
    fn run(&mut self, sim: &Sim, rng: &mut Rng, segment_size: u32) -> Result<()> {
        let mut rig = Rig::open_with(sim, segment_size, 0)?;
        assert!(
            self.history[self.answered..].contains(&rig.recovered),
            "the store holds no state at or after the last answered commit"
        );
        *self = Self {
            history: vec![rig.recovered.clone()],
            live: rig.recovered.clone(),
            last_number: self.last_number,
            ..Self::default()
        };
        let outcome = (0..rng.usize(..400)).try_for_each(|_| self.step(&mut rig, sim, rng));
        self.answered = rig.synced as usize;
        outcome.and_then(|()| rig.log.close())
    }
}

fn simulate(seed: u64) {
    let (sim, mut rng) = (Sim::new(seed), Rng::with_seed(seed));
    let segment_size = 1024 << rng.u8(..3);
    let mut model = Model {
        history: vec![Contents::new()],
        ..Model::default()
    };
    for _ in 0..25 {
        // A short life ends during recovery.
        let life_max = if rng.u8(..3) == 0 { 15 } else { 400 };
        sim.state().changes_left = Some(rng.u32(..life_max));
        if let Err(error) = model.run(&sim, &mut rng, segment_size) {
            assert!(sim.state().dead, "{error}");
            assert!(
                error.to_string().contains("the process has died"),
                "{error}"
            );
        }
        let mut state = sim.state();
        (state.capacity, state.refuse_overwrites) = (usize::MAX, false);
        drop(state);
        match rng.u8(..3) {
            0 => sim.restart(),
            _ => sim.cut_power(rng.f64()),
        }
    }
}

#[test]
fn any_series_of_crashes_keeps_what_was_answered_and_splits_no_commit() {
    for seed in 0..100 {
        let outcome = std::panic::catch_unwind(|| simulate(seed));
        assert!(outcome.is_ok(), "seed {seed} failed");
    }
}

#[test]
fn a_crash_at_every_step_of_a_compaction_loses_and_revives_nothing() {
    let before = Sim::new(0);
    let mut rig = Rig::open(&before).unwrap();
    (1..=60).for_each(|number| rig.run(put(number, 300)));
    let kept = contents((1..=60).filter(|number| number % 10 == 0), 300);
    for life in 0.. {
        let sim = before.copy();
        let mut rig = Rig::open(&sim).unwrap();
        sim.state().changes_left = Some(life);
        rig.submit(vec![commit(1, [], (1..=60).filter(|n| n % 10 != 0))]);
        let finished = rig.settle().is_ok();
        for survival in [0.0, 0.5, 1.0] {
            let sim = sim.copy();
            sim.cut_power(survival);
            let found = recovered(&sim);
            assert!(found == kept || rig.synced == 0 && found == contents(1..=60, 300));
        }
        if finished {
            return assert!(rig.log.chain.control().first > 4, "nothing was compacted");
        }
    }
}

#[test]
fn a_hole_in_the_last_batch_cuts_it_there_and_what_follows_never_returns() {
    let sim = Sim::new(0);
    let mut rig = Rig::open_with(&sim, 64 << 10, 0).unwrap();
    rig.run(put(1, 100));
    let hole = 40 + rig.log.chain.frame_bytes() as usize;
    rig.run([put(2, 100), put(3, 100)].concat());
    sim.state().file(&Name::Segment(1).text())[hole..hole + 8].fill(0);

    let mut rig = Rig::open(&sim).unwrap();
    assert_eq!(rig.recovered, contents([1], 100));
    // These frames end exactly where those of entry 3 began.
    rig.run(put(4, 100));
    sim.cut_power(0.0);
    assert_eq!(recovered(&sim), contents([1, 4], 100));
}

#[test]
fn batches_that_only_stage_need_no_sync_and_may_all_be_torn() {
    for seed in 0..20 {
        let sim = Sim::new(seed);
        let mut rig = Rig::open_with(&sim, 64 << 10, 0).unwrap();
        rig.run(put(1, 100));
        for number in 2..10 {
            let barrier = commit(number, [], []);
            rig.run(vec![Request::Stage(entry(number, 600)), barrier]);
        }
        assert_eq!((rig.synced, sim.state().data_syncs), (9, 1));
        sim.cut_power(0.6);
        assert_eq!(recovered(&sim), contents([1], 100));
    }
}

#[test]
fn what_is_recovered_from_the_cache_after_a_failed_sync_is_made_durable() {
    let sim = Sim::new(0);
    let mut rig = Rig::open_with(&sim, 64 << 10, 0).unwrap();
    sim.state().fail_data_sync = true;
    rig.submit(put(1, 2000));
    assert!(rig.settle().is_err());
    assert_eq!(rig.synced, 0);
    assert_eq!(recovered(&sim), contents([1], 2000));
    sim.cut_power(0.0);
    assert_eq!(recovered(&sim), contents([1], 2000));
}

#[test]
fn a_commit_that_adds_an_unknown_entry_fails_and_leaves_no_trace() {
    let sim = Sim::new(0);
    let mut rig = Rig::open(&sim).unwrap();
    rig.run(put(1, 10));
    rig.submit(vec![commit(2, [2], [1])]);
    assert!(rig.settle().unwrap_err().to_string().contains("not staged"));
    assert_eq!(recovered(&sim), contents([1], 10));
}
