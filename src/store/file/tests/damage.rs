//! Damage to synced data is refused with its file and offset, and never skipped.

use super::rig::{Rig, recovered};
use super::sim::Sim;
use super::*;
use crate::store::file::disk::Disk;
use crate::store::file::error::Error;
use crate::store::file::format::{CONTROL_NAME, Name};

/// A closed store of three segments, and its contents.
fn closed_store(seed: u64) -> (Sim, Contents, Vec<String>) {
    let sim = Sim::new(seed);
    let mut rig = Rig::open_with(&sim, 1024, 0).unwrap();
    (1..=7).for_each(|number| rig.run(put(number, 200)));
    rig.run(vec![commit(8, [], [5])]);
    rig.log.close().unwrap();
    sim.cut_power(0.0);
    let segments = (1..=3).map(|number| Name::Segment(number).text());
    assert_eq!(rig.log.chain.control().last, 3);
    let names = segments.chain([CONTROL_NAME.into()]).collect();
    (sim, contents([1, 2, 3, 4, 6, 7], 200), names)
}

/// The offset at which the store is refused for damage to `name`, or its contents.
fn verdict(sim: &Sim, name: &str) -> Result<Contents, usize> {
    match Rig::open(sim) {
        Ok(rig) => Ok(rig.recovered),
        Err(Error::Damaged { file, offset, .. }) if file.ends_with(name) => Err(offset as usize),
        Err(Error::NewerFormat { .. }) if name == CONTROL_NAME => Err(0),
        Err(other) => panic!("{name} is not named as damaged: {other}"),
    }
}

#[test]
fn a_flipped_bit_anywhere_in_a_closed_store_is_refused_or_harmless() {
    let (sound, expected, names) = closed_store(0);
    for name in names {
        let bytes = sound.state().file(&name).clone();
        let used = bytes.iter().rposition(|byte| *byte != 0).unwrap();
        for position in 0..bytes.len() {
            let sim = sound.copy();
            sim.state().file(&name)[position] ^= 1 << (position % 8);
            match verdict(&sim, &name) {
                Ok(found) => assert!(found == expected && position > used, "{name} {position}"),
                Err(offset) => assert!((offset..offset + 200).contains(&position)),
            }
        }
    }
}

#[test]
fn a_zeroed_block_or_a_truncated_file_in_a_closed_store_is_refused() {
    let (sound, _, names) = closed_store(0);
    for name in names {
        let len = sound.state().file(&name).len();
        for start in (0..len).step_by(256) {
            let sim = sound.copy();
            sim.state().file(&name).truncate(start);
            assert_eq!(verdict(&sim, &name), Err(start));

            let (sim, block) = (sound.copy(), start..len.min(start + 512));
            sim.state().file(&name)[block].fill(0);
            let changed = sim.state().file(&name) != sound.state().file(&name);
            assert_eq!(verdict(&sim, &name).is_err(), changed, "{name} {start}");
        }
    }
}

#[test]
fn a_store_restored_from_a_copy_is_durable_once_it_has_opened() {
    let (original, expected, names) = closed_store(0);
    let sim = Sim::new(0);
    for name in names {
        let file = sim.open(&name, true).unwrap();
        file.write(0, original.state().file(&name)).unwrap();
    }
    assert_eq!(recovered(&sim), expected);
    sim.cut_power(0.0);
    assert_eq!(recovered(&sim), expected);
}

#[test]
fn a_missing_first_middle_or_last_segment_is_refused() {
    let (sound, _, names) = closed_store(0);
    for name in names {
        let sim = sound.copy();
        sim.remove(&name).unwrap();
        assert!(matches!(Rig::open(&sim), Err(Error::Missing { file }) if file.ends_with(&name)));
    }
}

#[test]
fn a_segment_of_another_store_or_a_stale_control_file_is_refused() {
    let (sim, _, names) = closed_store(0);
    let mixed = sim.copy();
    *mixed.state().file(&names[1]) = closed_store(1).0.state().file(&names[1]).clone();
    assert_eq!(verdict(&mixed, &names[1]), Err(0));

    let stale = sim.state().file(CONTROL_NAME).clone();
    Rig::open(&sim).unwrap().run(put(9, 600));
    *sim.state().file(CONTROL_NAME) = stale;
    assert_eq!(verdict(&sim, &Name::Segment(4).text()), Err(0));
}

#[test]
fn after_a_crash_damage_is_refused_if_a_later_write_or_a_tick_shows_it_was_synced() {
    let name = Name::Segment(1).text();
    let afterwards: [fn(&mut Rig); 3] = [
        |rig| rig.run(put(2, 100)),
        |rig| rig.run(vec![Request::Stage(entry(2, 100))]),
        Rig::wait,
    ];
    for witness in afterwards {
        let sim = Sim::new(0);
        let mut rig = Rig::open(&sim).unwrap();
        rig.run(put(1, 100));
        witness(&mut rig);
        sim.state().file(&name)[40..200].fill(0);
        let before = sim.state().bytes_written;
        assert_eq!(verdict(&sim, &name), Err(40));
        assert_eq!(
            sim.state().bytes_written,
            before,
            "a refusal changed the store"
        );
    }
}

#[test]
fn frames_inside_a_torn_body_do_not_pass_for_frames() {
    let name = Name::Segment(1).text();
    let (sim, segment_size) = (Sim::new(0), 256 << 10);
    let mut rig = Rig::open_with(&sim, segment_size, 0).unwrap();
    rig.run(put(1, 100));
    let hole = 40 + rig.log.chain.frame_bytes() as usize;

    // Another store's frames, which claim later syncs, land at the very offsets they had there.
    let other = Sim::new(1);
    let mut other_rig = Rig::open_with(&other, segment_size, 0).unwrap();
    (1..=10).for_each(|number| other_rig.run(put(number, 100)));
    let body = Bytes::copy_from_slice(&other.state().file(&name)[hole + 48..2000]);
    let (id, head) = (id(2), Bytes::new());
    rig.run(vec![Request::Stage(Entry { id, head, body })]);
    assert!(sim.state().file(&name)[1000..2000] == other.state().file(&name)[1000..2000]);

    sim.state().file(&name)[hole..hole + 8].fill(0);
    assert_eq!(recovered(&sim), contents([1], 100));
}
