//! A backup holds the store as it was after some commit between the backup's start and its end.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::rig::{Rig, recovered};
use super::sim::Sim;
use super::traffic::Traffic;
use super::*;
use crate::store::file::disk::{Capacity, Dir, Disk, DiskFile, SyncScope};
use crate::store::file::error::Error;
use crate::store::file::format::Name;
use crate::store::file::tools::{NewStore, back_up, copy};
use crate::store::file::{FileJournal, Options};
use crate::store::{Completion, Journal};

struct Writer {
    rig: Rig,
    traffic: Traffic,
    rng: fastrand::Rng,
    states: Vec<Vec<EntryId>>,
}

impl Writer {
    fn work(&mut self, transactions: usize) {
        for _ in 0..transactions {
            self.rig.run(self.traffic.transaction());
            self.states
                .push(self.traffic.live.keys().copied().collect());
        }
    }
}

/// Lets the writer work before any opening, and between the pages of any read.
#[derive(Clone)]
struct Overtaken(Sim, Arc<Mutex<Writer>>);

impl Overtaken {
    fn pause(&self) {
        let mut writer = self.1.lock();
        let is_busy = writer.states.len() < 60 && writer.rng.u8(..6) == 0;
        let transactions = if is_busy { writer.rng.usize(1..6) } else { 0 };
        writer.work(transactions);
    }
}

impl Disk for Overtaken {
    fn list(&self) -> io::Result<Vec<String>> {
        self.0.list()
    }

    fn open(&self, name: &str, _: bool) -> io::Result<Box<dyn DiskFile>> {
        self.pause();
        Ok(Box::new((self.clone(), self.0.open(name, false)?)))
    }

    fn rename(&self, _: &str, _: &str) -> io::Result<()> {
        panic!("a backup renames a file of its source")
    }

    fn remove(&self, _: &str) -> io::Result<()> {
        panic!("a backup removes a file of its source")
    }

    fn sync_names(&self) -> io::Result<()> {
        Ok(())
    }

    fn capacity(&self) -> Option<Capacity> {
        None
    }
}

impl DiskFile for (Overtaken, Box<dyn DiskFile>) {
    fn size(&self) -> io::Result<u64> {
        self.1.size()
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        let mut pages = (offset..).step_by(2048).zip(into.chunks_mut(2048));
        pages.try_for_each(|(offset, page)| {
            self.0.pause();
            self.1.read(offset, page)
        })
    }

    fn write(&self, _: u64, _: &[u8]) -> io::Result<()> {
        panic!("a backup writes to its source")
    }

    fn sync(&self, _: SyncScope) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_backup_that_the_writer_overtakes_at_any_read_survives_a_power_cut_whole() {
    let mut overtaken_by_compaction = 0;
    for seed in 0..40 {
        let (sim, target) = (Sim::new(seed), Sim::new(seed));
        let mut writer = Writer {
            rig: Rig::open_with(&sim, 8192, 0).unwrap(),
            traffic: Traffic::new(seed, 8),
            rng: fastrand::Rng::with_seed(seed),
            states: Vec::new(),
        };
        writer.work(15);
        let (first, writer) = (
            writer.rig.log.chain.control().first,
            Arc::new(Mutex::new(writer)),
        );
        let source = Dir {
            disk: Arc::new(Overtaken(sim.clone(), writer.clone())),
            path: "sim".into(),
        };
        copy(&source, NewStore::on(target.dir()).unwrap()).unwrap();
        target.cut_power(0.0);
        let (found, writer) = (recovered(&target), writer.lock());
        let ids: Vec<EntryId> = found.keys().copied().collect();
        assert!(writer.states[14..].contains(&ids), "seed {seed}");
        assert!(
            found
                .iter()
                .all(|(id, entry)| writer.traffic.committed[id] == *entry)
        );
        overtaken_by_compaction += u32::from(writer.rig.log.chain.control().first > first);
    }
    assert!(overtaken_by_compaction > 20, "{overtaken_by_compaction}");
}

#[test]
fn a_backup_of_a_damaged_store_fails_and_leaves_nothing() {
    let sim = Sim::new(0);
    let mut rig = Rig::open_with(&sim, 1024, 0).unwrap();
    (1..=7).for_each(|number| rig.run(put(number, 200)));
    for number in 1..=rig.log.chain.control().last {
        let (damaged, target, name) = (sim.copy(), Sim::new(0), Name::Segment(number).text());
        // In the last segment, only the frames of this later commit show that it was synced.
        Rig::open(&damaged).unwrap().run(vec![commit(8, [], [1])]);
        damaged.state().file(&name)[100] ^= 1;
        let error = copy(&damaged.dir(), NewStore::on(target.dir()).unwrap()).unwrap_err();
        assert!(matches!(error, Error::Damaged { file, offset: 40, .. } if file.ends_with(&name)));
        assert_eq!(target.list().unwrap(), [""; 0]);
    }
}

#[test]
fn backups_of_a_running_journal_on_a_real_disk_hold_all_that_was_acknowledged() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("data");
    let options = Options {
        segment_size: 8192,
        ..Options::default()
    };
    let (completed, completions) = std::sync::mpsc::channel();
    let complete = move |batch| _ = completed.send(batch);
    let mut journal = FileJournal::open(&source, options, |_, _| {}, complete).unwrap();
    // A state is noted before its commit is submitted, and after the one before is acknowledged.
    let (states, is_done) = (Mutex::new(vec![Vec::new(); 2]), AtomicBool::new(false));
    let backups = std::thread::scope(|scope| {
        let (states, is_done) = (&states, &is_done);
        let load = scope.spawn(move || {
            let mut traffic = Traffic::new(1, 20);
            while !is_done.load(Ordering::Relaxed) {
                let requests = traffic.transaction();
                let commits = matches!(requests.last(), Some(Request::Commit(_)));
                states
                    .lock()
                    .push(traffic.live.keys().copied().collect::<Vec<_>>());
                journal.submit(requests);
                let is_synced = |completion| matches!(completion, Completion::Synced(_));
                assert!(!commits || completions.iter().flatten().any(is_synced));
            }
        });
        let mut backups = Vec::new();
        while !load.is_finished() && (backups.len() < 10 || states.lock().len() < 150) {
            let (target, start) = (
                folder.path().join(backups.len().to_string()),
                states.lock().len(),
            );
            backups.push((
                back_up(&source, &target),
                target,
                start - 2..states.lock().len(),
            ));
        }
        is_done.store(true, Ordering::Relaxed);
        backups
    });
    assert!(
        !source.join(Name::Segment(10).text()).exists(),
        "nothing was compacted"
    );
    for (outcome, target, during) in backups {
        outcome.unwrap();
        let mut ids = Vec::new();
        FileJournal::open(&target, Options::default(), |id, _| ids.push(id), |_| {}).unwrap();
        ids.sort();
        assert!(states.lock()[during].contains(&ids), "{target:?}");
    }
}
