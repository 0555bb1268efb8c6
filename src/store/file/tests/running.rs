//! The journal with its threads, mostly on the real file system.

use std::fs;
use std::path::Path;
use std::sync::mpsc::channel;

use super::sim::Sim;
use super::*;
use crate::store::file::disk::Dir;
use crate::store::file::format::Name;
use crate::store::file::{FileJournal, OpenError, Options};
use crate::store::tests::{Store, journal_tests};
use crate::store::{Completion, Journal, Space};

const SEGMENT: u32 = 64 << 10;

type Running = crate::store::tests::Running<FileJournal>;

impl Running {
    fn open(path: &Path) -> Result<Self, OpenError> {
        Self::start(Dir::lock(path)?, SEGMENT)
    }

    fn start(dir: Dir, segment_size: u32) -> Result<Self, OpenError> {
        let options = Options {
            segment_size,
            headroom: 0,
            ..Options::default()
        };
        let (sender, completions) = channel();
        let mut heads = BTreeMap::new();
        let journal = FileJournal::start(
            dir,
            &options,
            |id, head| assert!(heads.insert(id, Bytes::copy_from_slice(head)).is_none()),
            move |batch| drop(sender.send(batch)),
        )?;
        let journal_id = journal.store_id();
        Ok(Self::new(journal, journal_id, heads, completions))
    }
}

impl Store for tempfile::TempDir {
    type Journal = FileJournal;

    fn create() -> Self {
        tempfile::tempdir().unwrap()
    }

    fn open(&self) -> Running {
        Running::open(&self.path().join("not/yet/there")).unwrap()
    }
}

journal_tests!(tempfile::TempDir);

fn refusal(path: &Path) -> String {
    Running::open(path).err().expect("it opened").to_string()
}

#[test]
fn a_directory_in_use_is_refused_by_name_until_it_is_released() {
    let dir = tempfile::tempdir().unwrap();
    let first = Running::open(dir.path()).unwrap();
    let expected = format!("{:?} is in use by another process", dir.path());
    assert!(refusal(dir.path()).contains(&expected));
    drop(first);
    assert!(Running::open(dir.path()).is_ok());
}

#[test]
fn a_newer_format_is_refused_as_such() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("store"), b"mqgstore\x02\0\0\0").unwrap();
    assert!(refusal(dir.path()).contains("has store format 2"));
}

#[test]
fn segments_without_their_control_file_are_refused() {
    let dir = tempfile::tempdir().unwrap();
    Running::open(dir.path()).unwrap().commit(put(1, 10));
    let control = dir.path().join("store");
    fs::remove_file(&control).unwrap();
    assert!(refusal(dir.path()).contains(&format!("{control:?} is missing")));
    assert!(!control.exists());
}

#[test]
fn damage_found_by_a_read_is_a_failure_that_names_the_file_and_offset() {
    let dir = tempfile::tempdir().unwrap();
    let mut store = Running::open(dir.path()).unwrap();
    store.commit(put(1, 500));
    let path = dir.path().join(Name::Segment(1).text());
    let mut bytes = fs::read(&path).unwrap();
    bytes[300] ^= 1;
    fs::write(&path, bytes).unwrap();
    store.journal.submit(vec![Request::Read(id(1))]);
    let place = format!("{path:?} is damaged at offset 40");
    assert!(matches!(store.next(), Completion::Failed(why) if why.contains(&place)));
    store.journal.submit(put(2, 10));
    drop(store.journal);
    assert_eq!(store.completions.iter().count(), 0);
    assert!(refusal(dir.path()).contains(&place));
}

#[test]
fn one_stuck_entry_stays_readable_and_does_not_pin_the_disk() {
    let dir = tempfile::tempdir().unwrap();
    let mut store = Running::open(dir.path()).unwrap();
    store.commit(put(1, 5000));
    for number in 2..400 {
        let mut requests = put(number, 20_000);
        requests.extend([Request::Read(id(1)), Request::Read(id(number))]);
        requests.push(commit(number, [], [number]));
        store.journal.submit(requests);
        let answers = [(); 4].map(|()| store.next());
        assert!(answers.contains(&Completion::Read(id(1), Some(noise(1, 5000)))));
        assert!(answers.contains(&Completion::Read(id(number), Some(noise(number, 20_000)))));
    }
    drop(store);
    // 122 segments' worth went through.
    assert!(fs::read_dir(dir.path()).unwrap().count() < 40);
    let recovered = Running::open(dir.path()).unwrap().recovered();
    assert_eq!(recovered, contents([1], 5000));
}

#[test]
fn while_a_sync_is_held_reads_are_answered_and_commits_wait_to_share_the_next() {
    let sim = Sim::new(0);
    let mut store = Running::start(sim.dir(), SEGMENT).unwrap();
    store.commit(put(1, 100));
    let held = sim.hold_syncs();
    store.journal.submit(put(2, 100));
    held.wait_for_a_sync();
    (3..=9).for_each(|number| store.journal.submit(put(number, 100)));
    for number in 1..=9 {
        // An early answer to a commit would arrive here, and fail the read.
        assert_eq!(store.read(id(number)), Some(noise(number, 100)));
    }
    drop(held);
    (2..=9).for_each(|number| assert_eq!(store.next(), Completion::Synced(CommitId(number))));
    assert_eq!(sim.state().data_syncs, 3);
}

#[test]
fn a_failed_sync_is_reported_and_nothing_completes_after_it() {
    let sim = Sim::new(0);
    let mut store = Running::start(sim.dir(), SEGMENT).unwrap();
    store.commit(put(1, 100));
    sim.state().fail_data_sync = true;
    store.journal.submit(put(2, 100));
    assert!(matches!(store.next(), Completion::Failed(why) if why.contains("cannot sync")));
    store.journal.submit(put(3, 100));
    store.journal.submit(vec![Request::Read(id(1))]);
    drop(store.journal);
    assert_eq!(store.completions.iter().count(), 0);
}

#[test]
fn a_journal_on_a_full_disk_says_so_can_be_dropped_and_notices_room_unprompted() {
    let sim = Sim::new(0);
    sim.state().capacity = 20_000;
    let mut store = Running::start(sim.dir(), SEGMENT).unwrap();
    assert_eq!(store.next(), Completion::Space(Space::Full));
    store.commit(put(1, 100));
    store.journal.submit(put(2, 50_000));
    drop(store.journal);
    assert_eq!(store.completions.iter().count(), 0);

    let mut store = Running::start(sim.dir(), SEGMENT).unwrap();
    assert_eq!(store.next(), Completion::Space(Space::Full));
    assert_eq!(store.recovered(), contents([1], 100));
    sim.state().capacity = usize::MAX;
    assert_eq!(store.next(), Completion::Space(Space::Available));
}
