//! What [`Journal`] promises. Each kind of journal runs these tests through [`journal_tests`].

use super::*;

macro_rules! journal_tests {
    ($store:ty) => {
        journal_tests!(
            $store:
            committed_entries_and_the_store_id_survive_a_restart_and_nothing_else_does,
            dropping_the_journal_finishes_what_was_submitted,
            entries_and_commits_may_be_empty_or_very_large,
            a_read_finds_what_a_later_request_ends,
            adding_what_is_not_staged_is_a_failure_that_changes_nothing,
            random_requests_leave_what_a_model_has
        );
    };
    ($store:ty: $($test:ident),*) => {
        $(#[test]
        fn $test() {
            $crate::store::tests::contract::$test(&<$store as $crate::store::tests::Store>::create());
        })*
    };
}
pub(in crate::store) use journal_tests;

pub fn committed_entries_and_the_store_id_survive_a_restart_and_nothing_else_does(
    store: &impl Store,
) {
    let mut run = store.open();
    let store_id = run.store_id;
    (1..=3).for_each(|number| run.commit(put(number, 1000)));
    run.commit(vec![Request::Stage(entry(4, 10)), commit(4, [], [2])]);
    assert_eq!(run.read(id(2)), None);
    assert_eq!(run.read(id(4)), Some(noise(4, 10)));
    drop(run);

    let mut run = store.open();
    assert_eq!(run.store_id, store_id);
    assert_eq!(run.recovered(), contents([1, 3], 1000));
    assert_eq!(run.read(id(4)), None);
}

pub fn dropping_the_journal_finishes_what_was_submitted(store: &impl Store) {
    let mut run = store.open();
    (1..=300).for_each(|number| run.journal.submit(put(number, 2000)));
    drop(run.journal);
    let answers: Vec<_> = run.completions.iter().flatten().collect();
    let synced = (1..=300).map(|number| Completion::Synced(CommitId(number)));
    assert_eq!(answers, synced.collect::<Vec<_>>());
    assert_eq!(store.open().recovered(), contents(1..=300, 2000));
}

pub fn entries_and_commits_may_be_empty_or_very_large(store: &impl Store) {
    let mut run = store.open();
    let sized = |number, head_len, body_len| Entry {
        head: noise(0, head_len),
        ..entry(number, body_len)
    };
    let kept = [sized(1, 0, 0), sized(2, 100, 2 << 20), sized(3, 70_000, 1)];
    let staged = kept.iter().cloned().chain((4..20_000).map(|n| entry(n, 0)));
    run.journal.submit(staged.map(Request::Stage).collect());
    run.commit(vec![commit(1, 1..20_000, [])]);
    run.commit(vec![commit(2, [], 4..20_000)]);
    run.commit(vec![commit(3, [], [])]);
    drop(run);
    let expected = Contents::from(kept.map(|e| (e.id, (e.head, e.body))));
    assert!(store.open().recovered() == expected);
}

pub fn a_read_finds_what_a_later_request_ends(store: &impl Store) {
    let mut run = store.open();
    run.commit(put(1, 100));
    let mut requests = put(2, 100);
    requests.push(Request::Stage(entry(3, 100)));
    requests.extend([1, 2, 3].map(|number| Request::Read(id(number))));
    requests.extend([Request::Abandon(id(3)), commit(3, [], [1, 2])]);
    run.journal.submit(requests);
    let answers = [(); 5].map(|()| run.next());
    for number in 1..=3 {
        assert!(answers.contains(&Completion::Read(id(number), Some(noise(number, 100)))));
        assert_eq!(run.read(id(number)), None);
    }
}

pub fn adding_what_is_not_staged_is_a_failure_that_changes_nothing(store: &impl Store) {
    let mut run = store.open();
    run.commit(put(1, 100));
    (run.journal).submit(vec![Request::Stage(entry(2, 100)), commit(2, [2, 3], [1])]);
    assert!(matches!(run.next(), Completion::Failed(why) if why.contains("is not staged")));
    drop(run);
    assert_eq!(store.open().recovered(), contents([1], 100));
}

/// Some entries are so large that not all staged ones stay in memory.
pub fn random_requests_leave_what_a_model_has(store: &impl Store) {
    let mut random = fastrand::Rng::with_seed(9);
    let large = noise(0, 1 << 20);
    let make = |number| match number % 5 {
        0 => Entry {
            body: large.slice(number as usize..),
            ..entry(number, 0)
        },
        _ => entry(number, number as usize),
    };
    let (mut numbers, mut live) = (1.., Vec::new());
    for _ in 0..3 {
        let (mut run, mut staged) = (store.open(), Vec::new());
        let expected = live.iter().map(|number| make(*number));
        assert!(run.recovered() == expected.map(|e| (e.id, (e.head, e.body))).collect());
        for last in (2..=20).step_by(2) {
            let mut some_of = |from: &mut Vec<u64>, odds| {
                Vec::from_iter(from.extract_if(.., |_| random.u8(..odds) == 0))
            };
            let (mut requests, mut ended) = (Vec::new(), Vec::new());
            for number in [last - 1, last] {
                let new = Vec::from_iter(numbers.by_ref().take(4));
                requests.extend(new.iter().map(|number| Request::Stage(make(*number))));
                staged.extend(new);
                let (abandoned, added) = (some_of(&mut staged, 30), some_of(&mut staged, 12));
                let removed = some_of(&mut live, 4);
                live.extend(&added);
                requests.extend(abandoned.iter().map(|number| Request::Abandon(id(*number))));
                ended.extend(abandoned.iter().chain(&removed));
                requests.push(commit(number, added, removed));
            }
            run.journal.submit(requests);
            let synced = [last - 1, last].map(|number| Completion::Synced(CommitId(number)));
            assert_eq!([run.next(), run.next()], synced);
            ended
                .iter()
                .for_each(|number| assert_eq!(run.read(id(*number)), None));
            for number in staged.first().into_iter().chain(live.last()) {
                assert!(run.read(id(*number)) == Some(make(*number).body));
            }
        }
    }
}
