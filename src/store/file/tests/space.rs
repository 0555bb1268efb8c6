//! The store stays small, copies little, and can be drained when the disk is full.

use super::rig::{Rig, SEGMENT, recovered};
use super::sim::Sim;
use super::*;
use crate::store::Space;
use crate::store::file::reader::Reader;

/// Six spares, the last segment, and two segments of waste that may straddle three.
const IDLE_SIZE_MAX: usize = 11 * SEGMENT;

fn pass_through(number: u64) -> Vec<Request> {
    [put(number, 500), vec![commit(number, [], [number])]].concat()
}

/// Puts entries until the disk is reported full, and returns how many.
fn fill(rig: &mut Rig) -> u64 {
    let filled = (1..10_000).find(|number| {
        rig.run(put(*number, 100));
        rig.space == Space::Full
    });
    filled.unwrap()
}

fn small_disk() -> Sim {
    let sim = Sim::new(0);
    sim.state().capacity = 40 * SEGMENT;
    sim
}

#[test]
fn dead_segments_are_reused_and_their_old_frames_never_replay() {
    let sim = Sim::new(0);
    let mut rig = Rig::open(&sim).unwrap();
    for number in 1..200 {
        rig.run(put(number, 500));
        rig.run(vec![commit(number, [], [number - 1])]);
        assert_eq!(recovered(&sim.copy()), contents([number], 500));
    }
    assert!(rig.log.chain.control().last > 35);
    assert!(sim.state().files_created < 10);
}

#[test]
fn a_drained_backlog_gives_its_disk_back_with_no_further_request() {
    let sim = Sim::new(0);
    let mut rig = Rig::open(&sim).unwrap();
    (1..=500).for_each(|number| rig.run(put(number, 500)));
    assert!(sim.state().used() > 80 * SEGMENT);
    rig.run(vec![commit(501, [], 2..=500)]);
    assert!(sim.state().used() <= IDLE_SIZE_MAX);
    assert_eq!(recovered(&sim), contents([1], 500));
}

#[test]
fn a_staged_entry_pins_no_disk_and_moving_it_does_not_commit_it() {
    let sim = Sim::new(0);
    let mut rig = Rig::open(&sim).unwrap();
    rig.run([1, 2].map(|n| Request::Stage(entry(n, 300))).into());
    for number in 3..400 {
        rig.run(pass_through(number));
        assert!(sim.state().used() <= IDLE_SIZE_MAX);
    }
    rig.run(vec![commit(400, [2], [])]);
    assert_eq!(recovered(&sim), contents([2], 300));
}

#[test]
fn beside_a_backlog_and_with_no_idle_moment_space_and_copying_stay_bounded() {
    let sim = Sim::new(0);
    let mut rig = Rig::open(&sim).unwrap();
    (1..=200).for_each(|number| rig.run(put(number, 500)));
    let backlog = sim.state().used();
    let before = sim.state().bytes_written;
    rig.wait();
    assert!(
        sim.state().bytes_written < before + 100,
        "live data was copied"
    );
    for number in 201..2200 {
        rig.submit(pass_through(number));
        while rig.log.has_requests() {
            rig.turn().unwrap();
            rig.make_spare().unwrap();
        }
        assert!(sim.state().used() < backlog * 5 / 2);
    }
    // Ten backlogs' worth went through. The count includes the zeroing of new segments.
    assert!(sim.state().bytes_written - before < 30 * backlog);
    assert_eq!(recovered(&sim), contents(1..=200, 500));
}

#[test]
fn a_read_in_progress_keeps_its_segment_from_being_recycled() {
    let sim = Sim::new(0);
    let mut rig = Rig::open(&sim).unwrap();
    rig.run(put(1, 500));
    let (_, source) = rig.submit(vec![Request::Read(id(1))]).remove(0);
    rig.run(vec![commit(2, [], [1])]);
    (3..100).for_each(|number| rig.run(pass_through(number)));
    let body = Reader::new(&sim.dir()).body(id(1), source).unwrap();
    assert_eq!(body, Some(noise(1, 500)));
    rig.wait();
    assert!(sim.state().used() <= IDLE_SIZE_MAX);
}

#[test]
fn a_full_disk_takes_what_is_in_flight_reopens_and_drains_in_any_order() {
    for order in 0..6 {
        let sim = small_disk();
        let mut rig = Rig::open(&sim).unwrap();
        let count = fill(&mut rig) + 20;
        (count - 19..=count).for_each(|number| rig.run(put(number, 100)));
        sim.cut_power(0.0);

        let mut rig = Rig::open(&sim).unwrap();
        assert_eq!(rig.recovered, contents(1..=count, 100));
        rig.wait();
        assert_eq!(rig.space, Space::Full);
        let mut numbers: Vec<u64> = (2..=count).collect();
        match order {
            0 | 1 => {}
            2 | 3 => numbers.reverse(),
            seed => fastrand::Rng::with_seed(seed).shuffle(&mut numbers),
        }
        // Removals that come all at once outrun compaction, and must leave it room to work.
        let at_once = if order % 2 == 0 { 1 } else { numbers.len() };
        for batch in numbers.chunks(at_once) {
            rig.run(batch.iter().map(|n| commit(*n, [], [*n])).collect());
        }
        assert_eq!(rig.space, Space::Available);
        assert!(sim.state().used() <= IDLE_SIZE_MAX);
        assert_eq!(recovered(&sim), contents([1], 100));
    }
}

#[test]
fn an_entry_that_does_not_fit_is_answered_only_once_there_is_room() {
    let sim = small_disk();
    let mut rig = Rig::open(&sim).unwrap();
    rig.submit(put(1, 50 * SEGMENT));
    (0..3).for_each(|_| rig.wait());
    assert_eq!((rig.synced, rig.space), (0, Space::Full));
    sim.state().capacity = usize::MAX;
    rig.wait();
    assert_eq!((rig.synced, rig.space), (1, Space::Available));
    assert!(recovered(&sim) == contents([1], 50 * SEGMENT));
}

#[test]
fn the_headroom_is_left_for_a_large_entry_on_its_way() {
    let sim = Sim::new(0);
    sim.state().capacity = 160 * SEGMENT;
    let mut rig = Rig::open_with(&sim, SEGMENT as u32, u64::MAX).unwrap();
    let next = fill(&mut rig) + 1;
    assert!((139..=142).contains(&(sim.state().used() / SEGMENT)));
    rig.run(put(next, 12 * SEGMENT));
    assert_eq!(rig.synced, next);
}

#[test]
fn a_write_in_place_that_finds_no_room_is_retried() {
    let sim = Sim::new(0);
    let mut rig = Rig::open(&sim).unwrap();
    rig.run(put(1, 100));
    sim.state().refuse_overwrites = true;
    rig.submit(put(2, 100));
    rig.wait();
    assert_eq!((rig.synced, rig.space), (1, Space::Full));
    sim.state().refuse_overwrites = false;
    rig.wait();
    assert_eq!((rig.synced, rig.space), (2, Space::Available));
    sim.cut_power(0.0);
    assert_eq!(recovered(&sim), contents([1, 2], 100));
}

fn with_budget(sim: &Sim, segments: usize) -> Rig {
    let rig = Rig::open(sim).unwrap();
    rig.log.budget.set(Some((segments * SEGMENT) as u64));
    rig
}

#[test]
fn the_files_keep_to_their_budget_while_they_fill_and_drain_in_any_order() {
    for seed in 0..4 {
        let sim = Sim::new(0);
        let mut rig = with_budget(&sim, 40);
        let mut numbers = Vec::from_iter(1..=fill(&mut rig));
        assert!(sim.state().used() > 36 * SEGMENT);
        if seed > 0 {
            fastrand::Rng::with_seed(seed).shuffle(&mut numbers);
        }
        for (done, number) in numbers.iter().enumerate() {
            rig.run(vec![commit(*number, [], [*number])]);
            assert!(sim.state().used() <= 40 * SEGMENT);
            assert!(done < numbers.len() / 4 || rig.space == Space::Available);
        }
    }
}

#[test]
fn waste_beside_a_backlog_does_not_use_up_the_budget() {
    let sim = Sim::new(0);
    let mut rig = with_budget(&sim, 60);
    (1..=250).for_each(|number| rig.run(put(number, 500)));
    assert!(sim.state().used() > 40 * SEGMENT);
    for number in 251..700 {
        rig.run(pass_through(number));
        assert!(rig.space == Space::Available && sim.state().used() <= 60 * SEGMENT);
    }
}

#[test]
fn a_backlog_can_be_moved_within_the_consumers_reserve() {
    let sim = Sim::new(0);
    let mut rig = with_budget(&sim, 40);
    let is_reserved = |number: &u64| {
        rig.run(put(*number, 100));
        rig.space == Space::Reserved
    };
    let count = (1..10_000).find(is_reserved).unwrap();
    for oldest in 1..3 * count {
        let new = oldest + count;
        let stage = Request::Stage(entry(new, 100));
        rig.run(vec![stage, commit(new, [new], [oldest])]);
        assert!(rig.space != Space::Full && sim.state().used() <= 40 * SEGMENT);
    }
}

#[test]
fn a_changed_budget_applies_with_no_further_request() {
    let mut rig = with_budget(&Sim::new(0), 20);
    fill(&mut rig);
    rig.log.budget.set(None);
    rig.wait();
    assert_eq!(rig.space, Space::Available);
}
