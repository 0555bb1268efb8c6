//! What a transport sends twice is stored once.

use super::rig::*;
use crate::broker::*;
use crate::message::Message;

const WINDOW: u32 = 3;

fn put(
    rig: &mut Rig,
    user: User,
    message: Message,
    (source, number): (&str, u64),
    scope: Scope,
) -> Accepted {
    let mark = Mark::new(source, number, WINDOW);
    rig.step(|broker| broker.put_once(user.handle, message, scope, mark))
        .unwrap()
}

fn is_repeat(rig: &mut Rig, mark: (&str, u64)) -> bool {
    let user = rig.user(Q);
    let accepted = put(rig, user, text("a"), mark, Scope::Alone);
    rig.finish();
    accepted.is_repeat
}

#[test]
fn a_repeat_is_dropped_even_after_the_first_is_consumed_and_a_crash() {
    let mut rig = Rig::new();
    assert!(!is_repeat(&mut rig, ("p", 1)));
    assert_eq!(rig.consume(Q), ["a"]);
    rig.crash();
    let marks = [("p", 1), ("p", 0), ("q", 1)];
    assert_eq!(
        marks.map(|mark| is_repeat(&mut rig, mark)),
        [true, false, false]
    );
}

#[test]
fn a_repeat_is_answered_only_when_the_first_is_durable() {
    let mut rig = Rig::new();
    let [first, alone, transacted] = [(); 3].map(|()| rig.user(Q));
    put(&mut rig, first, text("a"), ("p", 1), Scope::Alone);
    assert_eq!(
        put(&mut rig, alone, text("a"), ("p", 1), Scope::Alone).progress,
        Progress::Pending
    );
    put(
        &mut rig,
        transacted,
        text("a"),
        ("p", 1),
        Scope::Transaction,
    );
    assert_eq!(rig.commit(transacted), Progress::Pending);
    rig.crash();
    assert!(!is_repeat(&mut rig, ("p", 1)));
}

#[test]
fn a_mark_that_is_rolled_back_or_refused_is_forgotten() {
    let mut rig = Rig::with(|setup| setup.queue(Q).depth_max = 1);
    let user = rig.user(Q);
    let twice =
        [(); 2].map(|()| put(&mut rig, user, text("a"), ("p", 1), Scope::Transaction).is_repeat);
    assert_eq!(twice, [false, true]);
    let mark = Mark::new("p", 2, WINDOW);
    assert!(
        rig.broker
            .put_once(user.handle, text("b"), Scope::Alone, mark)
            .is_err()
    );
    _ = rig.rollback(user);
    for number in [1, 2] {
        assert!(!is_repeat(&mut rig, ("p", number)));
        rig.consume(Q);
    }
}

#[test]
fn each_source_keeps_its_window_and_the_journal_no_more() {
    let mut rig = Rig::new();
    is_repeat(&mut rig, ("quiet", 0));
    (0..50).for_each(|number| _ = is_repeat(&mut rig, ("busy", number)));
    rig.consume(Q);
    assert_eq!(
        other_than_history(&rig.journal.durable),
        2 + WINDOW as usize
    );
    rig.crash();
    let marks = [("quiet", 0), ("busy", 47), ("busy", 46)];
    assert_eq!(
        marks.map(|mark| is_repeat(&mut rig, mark)),
        [true, true, false]
    );
}

#[test]
fn a_resent_part_is_dropped_before_assembly_and_a_passing_message_costs_no_sync() {
    let mut rig = Rig::with(|setup| setup.queue(Q).rules.unit_of_work = true);
    let user = rig.user(Q);
    let passing = put(
        &mut rig,
        user,
        text("x").non_persistent(),
        ("p", 0),
        Scope::Alone,
    );
    assert_eq!(passing.progress, Progress::Done);
    for _ in 0..2 {
        put(
            &mut rig,
            user,
            text("a").part_of("w", 1, true),
            ("p", 1),
            Scope::Alone,
        );
    }
    assert_eq!(rig.consume(Q), ["x", "a"]);
}
