//! The bounds on memory and disk.

use super::rig::*;
use crate::broker::*;
use crate::message::Message;
use crate::store::{Completion, Space};

#[test]
fn a_backlog_larger_than_memory_comes_back_in_order() {
    let mut rig =
        Rig::with(|setup| (setup.limits.cache, setup.limits.non_persistent) = (4000, 4000));
    let bodies = Vec::from_iter((0..60).map(|number| number.to_string()));
    for (number, body) in bodies.iter().enumerate() {
        rig.send(Q, text(body).with(|e| e.persistent = number % 2 == 0));
    }
    assert!(
        rig.journal.staged.len() > 20,
        "non-persistent messages have overflowed"
    );
    assert_eq!(rig.consume(Q), bodies);
    rig.assert_no_leak();
}

#[test]
fn a_steady_backlog_just_over_the_limit_stays_mostly_in_memory() {
    let mut rig = Rig::with(|setup| setup.limits.non_persistent = 100_000);
    let user = rig.user(Q);
    let message = |number: usize| text(&format!("{number:04}")).non_persistent();
    let mut depth = 0;
    while rig.journal.staged.len() < 5 {
        rig.send(Q, message(depth));
        depth += 1;
    }
    let mut overflowed = std::collections::BTreeSet::new();
    for number in 0..1000 {
        rig.send(Q, message(depth + number));
        overflowed.extend(rig.journal.staged.keys().copied());
        assert_eq!(rig.receive(user), Some(format!("{number:04}")));
        _ = rig.commit(user);
    }
    let count = overflowed.len();
    assert!((10..200).contains(&count), "{count}");
}

#[test]
fn live_traffic_displaces_a_stuck_backlog() {
    let mut rig = Rig::with(|setup| setup.limits.non_persistent = 100_000);
    (0..1000).for_each(|_| _ = rig.send(ERRORS, text("stuck").non_persistent()));
    (0..40).for_each(|_| _ = rig.send(Q, text("live").non_persistent()));
    let user = rig.user(Q);
    let all = Get {
        count_max: 40,
        ..waiting_get()
    };
    rig.step(|broker| broker.get(user.handle, all)).unwrap();
    assert_eq!(rig.answer(user).unwrap().len(), 40);
    assert!(rig.journal.reads.is_empty());
}

#[test]
fn an_overflowed_message_is_still_not_persistent() {
    let mut rig = Rig::with(Setup::without_memory);
    let user = rig.user(Q);
    rig.put(user, text("undone").non_persistent(), Scope::Transaction)
        .unwrap();
    _ = rig.rollback(user);
    rig.send(Q, text("a").non_persistent());
    assert_eq!(rig.journal.staged.len(), 1);
    rig.crash();
    assert_eq!(rig.depth(Q), 0);
}

#[test]
fn two_gets_that_wait_for_one_read_take_different_messages() {
    let mut rig = Rig::with(Setup::without_memory);
    for body in ["a", "b"] {
        rig.send(Q, text(body));
    }
    let users = [(); 3].map(|()| rig.user(Q));
    for user in users {
        rig.step(|broker| broker.get(user.handle, waiting_get()))
            .unwrap();
    }
    rig.step(|broker| broker.stop_waiting(users[2].handle));
    rig.finish();
    assert_eq!(
        users.map(|user| texts(&rig.answer(user).unwrap()).concat()),
        ["a", "b", ""]
    );
}

#[test]
fn puts_that_need_no_sync_wait_once_the_disk_is_far_behind() {
    for (scope, persistent) in [(Scope::Transaction, true), (Scope::Alone, false)] {
        let mut rig = Rig::with(|setup| {
            setup.without_memory();
            setup.limits.unwritten = 15_000;
        });
        let user = rig.user(Q);
        let message = text(&"x".repeat(10_000)).with(|e| e.persistent = persistent);
        let put = |rig: &mut Rig| rig.put(user, message.clone(), scope).unwrap().progress;
        let progress = [(); 3].map(|()| put(&mut rig));
        assert_eq!(
            (progress[0], progress[2]),
            (Progress::Done, Progress::Pending)
        );
        rig.finish();
        assert_eq!(put(&mut rig), Progress::Done);
    }
}

#[test]
fn a_full_disk_refuses_persistent_puts_and_keeps_consumers_working() {
    let mut rig = Rig::new();
    rig.send(Q, tracked("a"));
    rig.complete(Completion::Space(Space::Full));
    assert!(rig.broker.check_store().is_err());
    assert_eq!(rig.try_send(Q, text("b")), Err(Refusal::DiskFull));
    rig.send(Q, text("c").non_persistent());
    assert_eq!(rig.consume(Q), ["a", "c"]);
    assert_eq!(rig.reports(), ["COA a", "COD a"]);
    rig.complete(Completion::Space(Space::Available));
    rig.send(Q, text("d"));
}

#[test]
fn non_persistent_messages_do_not_overflow_onto_a_full_disk() {
    let mut rig = Rig::with(|setup| setup.limits.non_persistent = 10_000);
    rig.complete(Completion::Space(Space::Full));
    let refusal = (0..100).find_map(|_| rig.try_send(Q, text("a").non_persistent()).err());
    assert_eq!(
        (refusal, rig.journal.staged.len()),
        (Some(Refusal::DiskFull), 0)
    );
}

#[test]
fn a_lost_or_unreadable_entry_stops_the_broker() {
    for stored in [None, Some(vec![1, 2, 3].into()), Some(vec![99].into())] {
        let mut rig = Rig::with(Setup::without_memory);
        rig.send(Q, text("a"));
        let user = rig.user(Q);
        rig.step(|broker| broker.get(user.handle, waiting_get()))
            .unwrap();
        let read = Completion::Read(rig.journal.reads[0], stored);
        assert!(rig.broker.handle_completion(read).is_err());
    }
    let setup = Setup::default();
    let mut recovery = Recovery::new(&setup.definitions, &setup.routes, setup.limits);
    recovery.restore(crate::store::EntryId(1), &[99]);
    assert!(matches!(
        recovery.finish(crate::store::StoreId(1), NOON),
        Err(StoreFailure::Unreadable(1, _))
    ));
}

fn with_memory_budget() -> Rig {
    Rig::with(|setup| setup.definitions.manager.budgets.memory = Some(8192))
}

/// Puts until the budget refuses, and gives the count.
fn fill(rig: &mut Rig, scope: Scope, message: impl Fn(usize) -> Message) -> (User, usize) {
    let user = rig.user(Q);
    let refused = |count| Some((count, rig.put(user, message(count), scope).err()?));
    let (count, refusal) = (0..1000).find_map(refused).unwrap();
    assert!(refusal == Refusal::MemoryFull && refusal.is_temporary());
    rig.finish();
    (user, count)
}

#[test]
fn at_the_memory_budget_consumers_go_on_and_all_room_comes_back() {
    let mut rig = with_memory_budget();
    let (_, count) = fill(&mut rig, Scope::Alone, |_| tracked("a"));
    rig.crash();
    assert_eq!(rig.try_send(Q, text("b")), Err(Refusal::MemoryFull));
    assert_eq!(rig.consume(Q).len(), count);
    assert_eq!(
        rig.consume(REPLIES).len(),
        2 * count,
        "no report is refused"
    );
    assert_eq!(fill(&mut rig, Scope::Alone, |_| tracked("a")).1, count);
}

#[test]
fn uncommitted_puts_and_expiry_times_count_against_the_memory_budget() {
    let mut rig = with_memory_budget();
    let later = NOON + std::time::Duration::from_secs(3600);
    let counts = [None, Some(later), None].map(|time| {
        let message = |_| text("a").with(|e| e.expires_at = time);
        let (user, count) = fill(&mut rig, Scope::Transaction, message);
        _ = rig.rollback(user);
        count
    });
    assert!(
        counts[1] < counts[0] && counts[0] == counts[2],
        "{counts:?}"
    );
}

#[test]
fn frames_share_a_quarter_of_the_memory_budget_whatever_is_queued() {
    let mut rig = with_memory_budget();
    fill(&mut rig, Scope::Alone, |_| text("a"));
    let halves = [(); 2].map(|()| rig.broker.admit_frame(1024).unwrap());
    assert!(rig.broker.admit_frame(1).is_none());
    drop(halves);
    let alone = rig.broker.admit_frame(1 << 20);
    assert!(alone.is_some() && rig.broker.admit_frame(1).is_none());
}

#[test]
fn connections_keep_to_the_lower_of_the_budget_and_the_systems_limit() {
    let rig = Rig::with(|setup| setup.definitions.manager.budgets.connections = 2);
    let first = rig.broker.admit_connection(9).unwrap();
    assert_eq!(rig.broker.admit_connection(1).err(), Some(1));
    let _second = rig.broker.admit_connection(9).unwrap();
    assert_eq!(rig.broker.admit_connection(9).err(), Some(2));
    drop(first);
    assert!(rig.broker.admit_connection(9).is_ok());
}

#[test]
fn a_consumer_that_must_reply_goes_on_where_producers_are_turned_away() {
    for is_short_of_disk in [false, true] {
        let mut rig = with_memory_budget();
        let (producer, count) = fill(&mut rig, Scope::Alone, |_| text("a"));
        if is_short_of_disk {
            rig.consume(Q);
            (0..count / 2).for_each(|_| _ = rig.send(Q, text("a")));
            rig.complete(Completion::Space(Space::Reserved));
        }
        let mover = rig.user(Q);
        for _ in 0..2 * count {
            assert!(rig.put(producer, text("b"), Scope::Alone).is_err());
            assert!(rig.put(mover, text("b"), Scope::Transaction).is_err());
            rig.receive(mover).unwrap();
            rig.put(mover, text("a"), Scope::Transaction).unwrap();
            _ = rig.commit(mover);
            rig.finish();
        }
        rig.receive(mover).unwrap();
        if is_short_of_disk {
            rig.complete(Completion::Space(Space::Full));
        }
        let mut puts = (0..count / 4).map(|_| rig.put(mover, text("c"), Scope::Transaction));
        assert!(puts.any(|put| put.is_err()), "the reserve has no end");
    }
}

#[test]
fn a_message_that_would_be_lost_may_use_the_consumers_reserve() {
    let mut rig = Rig::new();
    let session = rig.user(Q).session;
    for (space, is_kept) in [(Space::Reserved, true), (Space::Full, false)] {
        rig.complete(Completion::Space(space));
        let bound_for = crate::message::Address::local(Q);
        let outcome = rig.step(|broker| broker.rescue(session, &text("a"), bound_for));
        assert_eq!(outcome.is_ok(), is_kept);
    }
    rig.finish();
    rig.crash();
    assert_eq!(rig.consume(DEAD), ["a"]);
}
