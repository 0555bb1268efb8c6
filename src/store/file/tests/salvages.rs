//! Salvage's report is compared with the truth, and its store is opened, after each kind of damage.

use std::collections::BTreeSet;

use super::rig::{Rig, recovered};
use super::sim::Sim;
use super::traffic::{NOW, Traffic, message_id_of, queue_of};
use super::*;
use crate::broker::definitions::Definitions;
use crate::broker::{Limits, Recovery};
use crate::message::{DeliveryId, Message, id_to_text};
use crate::salvage::{Finding, Plan, Verdict};
use crate::store::StoreId;
use crate::store::file::disk::Disk;
use crate::store::file::format::{CONTROL_NAME, Name};
use crate::store::file::index::{Place, Source};
use crate::store::file::tools::{Damage, NewStore, Survey};

struct Salvaged {
    damage: Vec<Damage>,
    findings: BTreeMap<EntryId, Finding>,
    /// Without the id limit.
    contents: Contents,
}

/// The broker must start on the result, and the result must verify.
fn salvage(sim: &Sim) -> Salvaged {
    sim.state().changes_left = Some(0);
    let (survey, target) = (Survey::of(sim.dir()).unwrap(), Sim::new(0));
    let plan = Plan::make(&survey).unwrap();
    plan.carry_out(NewStore::on(target.dir()).unwrap(), NOW)
        .unwrap();
    assert!(!sim.state().dead, "the damaged store was written to");
    sim.restart();
    target.cut_power(0.0);
    assert!(
        Plan::make(&Survey::of(target.dir()).unwrap())
            .unwrap()
            .is_sound()
    );
    let mut contents = recovered(&target);
    let mut recovery = Recovery::new(
        &Definitions::new("QM1"),
        &BTreeMap::new(),
        Limits::default(),
    );
    contents
        .iter()
        .for_each(|(id, (head, _))| recovery.restore(*id, head));
    recovery.finish(StoreId(1), NOW).unwrap();
    contents.pop_last();
    let id_of =
        |finding: &Finding| EntryId(finding.delivery_id.parse::<DeliveryId>().unwrap().number);
    Salvaged {
        damage: survey.damage.clone(),
        findings: plan
            .findings
            .iter()
            .map(|f| (id_of(f), f.clone()))
            .collect(),
        contents,
    }
}

struct Truth {
    sim: Sim,
    traffic: Traffic,
    files: Vec<String>,
    first_frames: BTreeMap<EntryId, Place>,
    /// The puts of those whose commits are still in the log.
    transactions: Vec<Vec<EntryId>>,
}

fn closed_store(seed: u64) -> Truth {
    let (sim, mut traffic) = (Sim::new(seed), Traffic::new(seed, 25));
    let mut rig = Rig::open_with(&sim, [8192, 65536][seed as usize % 2], 0).unwrap();
    let mut transactions = Vec::new();
    for _ in 0..50 {
        let requests = traffic.transaction();
        if let Some(Request::Commit(commit)) = requests.last() {
            transactions.push((rig.log.chain.control().last, commit.add.clone()));
        }
        rig.run(requests);
    }
    rig.log.close().unwrap();
    let (control, index) = (*rig.log.chain.control(), rig.log.chain.index.lock());
    let first_frame = |id: &EntryId| match index.source(*id) {
        Source::Disk(parts) => (*id, parts[0].1),
        _ => panic!("a live entry is not on disk"),
    };
    transactions.retain(|(segment, _)| *segment >= control.first);
    let segments = (control.first..=control.last).map(|number| Name::Segment(number).text());
    Truth {
        first_frames: traffic.live.keys().map(first_frame).collect(),
        files: segments.collect(),
        transactions: transactions.into_iter().map(|(_, puts)| puts).collect(),
        sim,
        traffic,
    }
}

fn harm(sim: &Sim, name: &str, kind: u8, rng: &mut fastrand::Rng) {
    if kind == 0 {
        return sim.remove(name).unwrap();
    }
    let mut state = sim.state();
    let bytes = state.file(name);
    let at = if rng.u8(..6) == 0 {
        rng.usize(..40)
    } else {
        rng.usize(..bytes.len())
    };
    match kind {
        1 => bytes.truncate(at),
        2 | 3 => bytes.chunks_mut(512).nth(at / 512).unwrap().fill(0),
        _ => bytes[at] ^= 1 << rng.u8(..8),
    }
}

fn compare(truth: &Truth, found: &Salvaged) {
    let Traffic {
        live, committed, ..
    } = &truth.traffic;
    let verdict = |id: &EntryId| found.findings.get(id).map(|finding| finding.verdict);
    let is_queued =
        |id: &EntryId| found.contents.contains_key(id) && verdict(id) != Some(Verdict::SetAside);
    for (id, entry) in &found.contents {
        if is_queued(id) {
            assert_eq!(
                committed.get(id),
                Some(entry),
                "changed, or never committed"
            );
            let is_announced = matches!(verdict(id), Some(Verdict::Returns | Verdict::MayReturn));
            assert!(
                live.contains_key(id) || is_announced,
                "it returns unannounced"
            );
            continue;
        }
        let (letter, message) = Message::from_stored(&entry.1)
            .unwrap()
            .as_dead_letter()
            .unwrap();
        assert_eq!(letter.destination.queue, queue_of(*id));
        assert!(
            committed
                .get(id)
                .is_none_or(|(_, body)| *body == message.to_stored())
        );
    }
    for id in live.keys().filter(|id| !found.contents.contains_key(id)) {
        let Place {
            segment,
            offset,
            size,
        } = truth.first_frames[id];
        let file = Name::Segment(segment).text();
        let covers = |damage: &Damage| {
            (&damage.file..=damage.last_file.as_ref().unwrap_or(&damage.file)).contains(&&file)
                && damage.offset < offset + size
                && offset < damage.end
        };
        let is_named = matches!(verdict(id), Some(Verdict::Lost | Verdict::PerhapsLost));
        assert!(
            is_named || found.damage.iter().any(covers),
            "it is lost silently"
        );
    }
    for (id, finding) in &found.findings {
        let is_gone = matches!(finding.verdict, Verdict::Lost | Verdict::PerhapsLost);
        assert_eq!(found.contents.contains_key(id), !is_gone, "{finding:?}");
        assert!(
            finding.verdict != Verdict::Lost || live.contains_key(id),
            "{finding:?}"
        );
        assert!(
            finding.verdict != Verdict::Returns || !live.contains_key(id),
            "{finding:?}"
        );
        if finding.kind == "message" && !finding.cause.contains("frame is damaged") {
            assert_eq!(finding.name, Some(queue_of(*id)));
            assert_eq!(finding.message_id, Some(id_to_text(&message_id_of(*id))));
        }
    }
    if !found.damage.iter().any(|damage| damage.hides_records) {
        assert!(
            found
                .findings
                .values()
                .all(|finding| finding.verdict != Verdict::MayReturn)
        );
        for puts in &truth.transactions {
            let waiting = puts.iter().filter(|id| live.contains_key(id));
            assert!(
                waiting.map(is_queued).collect::<BTreeSet<_>>().len() < 2,
                "a transaction is torn"
            );
        }
    }
}

#[test]
fn the_report_tells_the_truth_about_flipped_bits_zeroed_pages_and_cut_or_missing_files() {
    let seeds = std::env::var("SALVAGE_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    let mut verdicts = BTreeSet::new();
    for seed in 0..seeds {
        let (truth, mut rng) = (closed_store(seed), fastrand::Rng::with_seed(seed));
        for round in 0..24 {
            println!("seed {seed}, round {round}");
            let (sim, mut harmed) = (truth.sim.copy(), truth.files.clone());
            rng.shuffle(&mut harmed);
            harmed.truncate(if round < 18 { 1 } else { 3 });
            harmed
                .iter()
                .for_each(|name| harm(&sim, name, rng.u8(..9), &mut rng));
            let found = salvage(&sim);
            compare(&truth, &found);
            assert!(round >= 18 || found.damage.iter().all(|damage| damage.file <= harmed[0]));
            assert_eq!(
                Rig::open(&sim).is_ok(),
                found.damage.is_empty(),
                "a start disagrees"
            );
            verdicts.extend(found.findings.values().map(|finding| finding.verdict));
        }
    }
    assert_eq!(verdicts.len(), 5, "{verdicts:?}");
}

#[test]
fn nothing_is_lost_with_the_control_record_or_with_a_bit_of_a_header() {
    let (truth, mut rng) = (closed_store(2), fastrand::Rng::with_seed(0));
    let mut cases = Vec::new();
    for kind in 0..12 {
        cases.push(truth.sim.copy());
        harm(cases.last().unwrap(), CONTROL_NAME, kind, &mut rng);
    }
    for position in 0..40 {
        cases.push(truth.sim.copy());
        cases
            .last()
            .unwrap()
            .state()
            .file(rng.choice(&truth.files).unwrap())[position] ^= 4;
    }
    for sim in cases {
        let found = salvage(&sim);
        let is_kept = |(id, entry)| found.contents.get(id) == Some(entry);
        assert!(!found.damage.is_empty() && truth.traffic.live.iter().all(is_kept));
        compare(&truth, &found);
    }
}

#[test]
fn a_sector_that_cannot_be_read_costs_only_its_page() {
    let truth = closed_store(1);
    truth.sim.state().bad_sector = Some(9000);
    let found = salvage(&truth.sim);
    compare(&truth, &found);
    assert_eq!((found.damage[0].offset, found.damage[0].end), (8192, 12288));
    assert!(found.contents.len() > truth.traffic.live.len() / 2);
}

#[test]
fn what_a_crash_leaves_is_sound_and_gives_what_a_start_would() {
    for seed in 0..40 {
        let (sim, mut traffic) = (Sim::new(seed), Traffic::new(seed, 6));
        let mut rig = Rig::open_with(&sim, 4096, 0).unwrap();
        sim.state().changes_left = Some(seed as u32 * 7);
        while rig.settle().is_ok() {
            rig.submit(traffic.transaction());
        }
        sim.cut_power(0.6);
        let found = salvage(&sim);
        assert!(
            found.damage.is_empty() && found.findings.is_empty(),
            "seed {seed}"
        );
        assert_eq!(found.contents, recovered(&sim));
    }
}

/// It has an XA branch, a channel's state and every other kind of record.
#[test]
fn the_broker_starts_on_the_salvaged_fixture_wherever_it_was_damaged() {
    let (sound, mut segment) = (Sim::new(0), String::new());
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/store-v1");
    for file in std::fs::read_dir(fixture).unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        let copy = sound.dir().create(&name).unwrap();
        copy.write(0, &std::fs::read(file.path()).unwrap()).unwrap();
        segment = if name.ends_with(".log") {
            name.max(segment)
        } else {
            segment
        };
    }
    assert!(salvage(&sound).findings.is_empty());
    let (length, mut lost) = (sound.state().file(&segment).len(), BTreeSet::new());
    for position in (0..length).step_by(61) {
        let sim = sound.copy();
        sim.state().file(&segment)[position] ^= 0x10;
        let findings = salvage(&sim).findings.into_values();
        lost.extend(
            findings
                .filter(|f| f.verdict == Verdict::Lost)
                .map(|f| f.kind),
        );
    }
    assert!(
        lost.contains("message") && lost.contains("XA branch"),
        "{lost:?}"
    );
}
