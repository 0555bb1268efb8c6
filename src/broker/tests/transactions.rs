//! Durability, atomicity and backout counts.

use super::rig::*;
use crate::broker::*;

const IN_TRANSACTION: Settlement = Settlement::Consumed(Scope::Transaction);

#[test]
fn a_persistent_put_is_neither_answered_nor_delivered_until_it_is_synced() {
    let mut rig = Rig::new();
    let [producer, consumer] = [(); 2].map(|()| rig.user(Q));
    rig.get(consumer, waiting_get());
    let accepted = rig.put(producer, tracked("a"), Scope::Alone).unwrap();
    assert_eq!(accepted.progress, Progress::Pending);
    assert_eq!((rig.events(producer), rig.answer(consumer)), (vec![], None));
    assert_eq!(rig.reports(), NOTHING);
    rig.finish();
    assert_eq!(rig.events(producer), [Event::Done]);
    assert_eq!(texts(&rig.answer(consumer).unwrap()), ["a"]);
}

#[test]
fn a_non_persistent_put_waits_only_for_its_own_sessions_earlier_work() {
    let mut rig = Rig::new();
    let [slow, other] = [(); 2].map(|()| rig.user(Q));
    rig.put(slow, text("a"), Scope::Alone).unwrap();
    let progress = [(slow, "b"), (other, "c")].map(|(user, body)| {
        rig.put(user, text(body).non_persistent(), Scope::Alone)
            .unwrap()
            .progress
    });
    assert_eq!(progress, [Progress::Pending, Progress::Done]);
    assert_eq!(rig.texts(Q), ["c"]);
    rig.finish();
    assert_eq!(rig.events(slow), [Event::Done, Event::Done]);
    assert_eq!(rig.texts(Q), ["a", "b", "c"]);
    rig.crash();
    assert_eq!(rig.texts(Q), ["a"]);
}

fn rig_that_has_replaced_a_with_b_and_c() -> (Rig, User) {
    let mut rig = Rig::new();
    rig.send(Q, text("a"));
    let user = rig.user(Q);
    let a = rig.take(user).unwrap();
    assert_eq!(rig.settle(user, &a, IN_TRANSACTION), Progress::Done);
    for body in ["b", "c"] {
        rig.put(user, text(body), Scope::Transaction).unwrap();
    }
    rig.finish();
    assert_eq!(rig.texts(Q), NOTHING);
    (rig, user)
}

#[test]
fn a_transaction_survives_a_crash_whole_or_not_at_all() {
    for (is_synced, expected) in [(false, &["a"][..]), (true, &["b", "c"])] {
        let (mut rig, user) = rig_that_has_replaced_a_with_b_and_c();
        assert_eq!(rig.commit(user), Progress::Pending);
        assert_eq!((rig.journal.unsynced.len(), rig.texts(Q).len()), (1, 0));
        if is_synced {
            rig.journal.sync_one();
        }
        rig.crash();
        assert_eq!(rig.texts(Q), expected);
    }
}

#[test]
fn a_disconnect_rolls_back_but_leaves_a_submitted_commit_standing() {
    for (commits, expected) in [(false, &["a"][..]), (true, &["b", "c"])] {
        let (mut rig, user) = rig_that_has_replaced_a_with_b_and_c();
        if commits {
            _ = rig.commit(user);
        }
        rig.disconnect(user);
        assert_eq!(rig.consume(Q), expected);
        rig.assert_no_leak();
    }
}

#[test]
fn closing_a_handle_leaves_its_work_in_the_transaction() {
    let (mut rig, user) = rig_that_has_replaced_a_with_b_and_c();
    rig.step(|broker| broker.close(user.handle));
    _ = rig.commit(user);
    assert_eq!(rig.consume(Q), ["b", "c"]);
}

#[test]
fn a_rollback_counts_and_a_release_does_not_and_the_count_outlives_a_restart() {
    let mut rig = Rig::new();
    for body in ["a", "b"] {
        rig.send(Q, text(body));
    }
    for count in 0..4 {
        let user = rig.user(Q);
        for settlement in [Settlement::Released, IN_TRANSACTION] {
            let first = rig.take(user).unwrap();
            assert_eq!(
                (text_of(&first.message).as_str(), first.backout_count),
                ("a", count)
            );
            _ = rig.settle(user, &first, settlement);
        }
        _ = rig.rollback(user);
        rig.finish();
        if count % 2 == 1 {
            rig.crash();
        }
    }
    rig.assert_no_leak();
}

#[test]
fn a_full_transaction_refuses_more_and_can_still_commit() {
    let mut rig = Rig::with(|setup| setup.definitions.manager.uncommitted_max = 1);
    rig.send(Q, text("a"));
    let user = rig.user(Q);
    rig.put(user, tracked("b"), Scope::Transaction).unwrap();
    assert_eq!(
        rig.put(user, text("c"), Scope::Transaction),
        Err(Refusal::TransactionFull(1))
    );
    let a = rig.take(user).unwrap();
    assert_eq!(
        rig.broker.settle(user.session, &a, IN_TRANSACTION),
        Err(Refusal::TransactionFull(1))
    );
    _ = rig.commit(user);
    assert_eq!(rig.consume(Q), ["a", "b"]);
    rig.assert_no_leak();
}

#[test]
fn only_the_holder_settles_a_message_and_only_once() {
    let mut rig = Rig::new();
    rig.send(Q, tracked("a"));
    let [holder, other] = [(); 2].map(|()| rig.user(Q));
    let a = rig.take(holder).unwrap();
    let progress = [other, holder, holder]
        .map(|user| rig.settle(user, &a, Settlement::Consumed(Scope::Alone)));
    assert_eq!(
        progress,
        [Progress::Done, Progress::Pending, Progress::Done]
    );
    rig.finish();
    assert_eq!(rig.reports(), ["COA a", "COD a"]);
}

#[test]
fn an_unawaited_settlement_is_hurried_only_for_what_waits_behind_it() {
    let cases = [
        (text("plain"), false),
        (tracked("with a COD"), true),
        (text("of a unit").keyed("k"), true),
    ];
    for (message, is_hurried) in cases {
        let mut rig = Rig::new();
        rig.send(Q, message);
        let user = rig.user(Q);
        let delivery = rig.take(user).unwrap();
        let (consumed, broker) = (Settlement::Consumed(Scope::Alone), &mut rig.broker);
        let progress = broker.unawaited(|it| it.settle(user.session, &delivery, consumed));
        assert_eq!(progress, Ok(Progress::Pending));
        assert_eq!(broker.take_effects().is_awaited, is_hurried);
        _ = broker.put(user.handle, text("next").non_persistent(), Scope::Alone);
        assert!(broker.take_effects().is_awaited);
    }
}
