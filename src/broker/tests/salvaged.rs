//! Records that depend on others, when salvage finds only some of them.

use std::fs;

use super::channels::{key, with_batch_in_doubt};
use super::rig::*;
use crate::broker::inspection::message_entry;
use crate::broker::records::Head;
use crate::salvage::{Plan, Verdict};
use crate::store::file::tools::{NewStore, Reading, Survey};
use crate::store::file::{FileJournal, Options};
use crate::store::{Commit, CommitId, Entry, EntryId, Journal, Request};

/// Commits each list of entries with its removals, flips a bit in the last copy of `harmed`, and
/// starts a broker on what salvage makes of that.
fn salvaged(
    commits: Vec<(Vec<Entry>, Vec<u64>)>,
    harmed: Option<&[u8]>,
) -> (Rig, Vec<(Verdict, &'static str)>) {
    let folder = tempfile::tempdir().unwrap();
    let (old, new) = (folder.path().join("old"), folder.path().join("new"));
    let options = Options {
        segment_size: 1 << 16,
        ..Options::default()
    };
    let mut journal = FileJournal::open(&old, options, |_, _| {}, |_| {}).unwrap();
    for (number, (entries, removed)) in (1..).zip(commits) {
        let commit = Request::Commit(Commit {
            id: CommitId(number),
            add: entries.iter().map(|entry| entry.id).collect(),
            remove: removed.into_iter().map(EntryId).collect(),
        });
        journal.submit(
            entries
                .into_iter()
                .map(Request::Stage)
                .chain([commit])
                .collect(),
        );
    }
    drop(journal);
    if let Some(harmed) = harmed {
        let file = old.join("0000000001.log");
        let mut bytes = fs::read(&file).unwrap();
        let at = bytes
            .windows(harmed.len())
            .rposition(|window| window == harmed);
        bytes[at.unwrap()] ^= 1;
        fs::write(file, bytes).unwrap();
    }
    let survey = Survey::open(&old).unwrap();
    let plan = Plan::make(&survey).unwrap();
    plan.carry_out(NewStore::create(&new).unwrap(), NOON)
        .unwrap();
    let (survey, mut rig) = (Survey::open(&new).unwrap(), Rig::new());
    rig.journal = Default::default();
    for id in survey.remnants().map(|remnant| remnant.id) {
        let Ok(Reading::Whole { head, body }) = survey.reader()(id) else {
            panic!("{id:?} is not whole");
        };
        rig.journal.durable.insert(id, Entry { id, head, body });
    }
    rig.crash();
    (
        rig,
        plan.findings
            .iter()
            .map(|found| (found.verdict, found.kind))
            .collect(),
    )
}

fn on_queue(id: u64, body: &str) -> Entry {
    message_entry(EntryId(id), Q, &text(body), NOON)
}

#[test]
fn a_transaction_that_loses_a_put_is_undone() {
    let commits = vec![
        (vec![on_queue(1, "request")], vec![]),
        (vec![on_queue(2, "ruined"), on_queue(3, "intact")], vec![1]),
        (vec![on_queue(4, "later")], vec![]),
    ];
    let (mut rig, findings) = salvaged(commits, Some(b"ruined"));
    let verdicts = [Verdict::Lost, Verdict::SetAside, Verdict::Returns];
    assert_eq!(findings, verdicts.map(|verdict| (verdict, "message")));
    assert_eq!(rig.texts(Q), ["request", "later"]);
    assert_eq!(rig.texts(DEAD), ["intact"]);
}

#[test]
fn what_passes_its_checksum_and_does_not_decode_is_lost() {
    let (mut bad_body, mut bad_head) = (on_queue(1, "body"), on_queue(2, "head"));
    bad_body.body.truncate(9);
    bad_head.head.truncate(9);
    let commits = [bad_body, bad_head, on_queue(3, "good")].map(|entry| (vec![entry], vec![]));
    let (mut rig, findings) = salvaged(commits.into(), None);
    assert_eq!(
        findings,
        [(Verdict::Lost, "message"), (Verdict::Lost, "unknown entry")]
    );
    assert_eq!(rig.texts(Q), ["good"]);
}

#[test]
fn a_batch_in_doubt_lets_go_of_a_lost_message() {
    let entries = with_batch_in_doubt().0.journal.durable;
    let is_message = |entry: &&Entry| matches!(Head::decode(&entry.head), Ok(Head::Message { .. }));
    let first = entries.values().find(is_message).unwrap().body.clone();
    let commits = entries.into_values().map(|entry| (vec![entry], vec![]));
    let (mut rig, findings) = salvaged(commits.collect(), Some(&first));
    assert_eq!(
        findings,
        [
            (Verdict::Lost, "message"),
            (Verdict::Changed, "channel state")
        ]
    );
    assert_eq!(rig.broker.in_doubt(&key()).map(|(_, count)| count), Some(1));
    assert_eq!(rig.texts(Q), ["c"]);
}

#[test]
fn a_record_whose_removal_is_lost_does_not_stand_beside_its_successor() {
    let version = |id| Entry {
        id: EntryId(id),
        head: Head::Channel(key(), Default::default()).encode(),
        body: Default::default(),
    };
    let removed = 0x1111_1111;
    let commits = vec![
        (vec![version(removed)], vec![]),
        (vec![version(removed + 1)], vec![removed]),
        (vec![version(removed + 2)], vec![removed + 1]),
    ];
    let (rig, findings) = salvaged(commits, Some(&removed.to_le_bytes()));
    assert_eq!(findings, []);
    let is_state = |entry: &&Entry| matches!(Head::decode(&entry.head), Ok(Head::Channel(..)));
    let states: Vec<&Entry> = rig.journal.durable.values().filter(is_state).collect();
    assert_eq!(states, [&version(removed + 2)]);
}
