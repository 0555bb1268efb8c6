//! One session at a time processes a unit, in order.

use mqgate_codecs::mq::Id;

use super::rig::*;
use super::searches::selecting;
use super::xa::xid;
use crate::broker::*;

fn with(messages: &[(&str, &str)]) -> Rig {
    let mut rig = Rig::new();
    for (body, unit) in messages {
        rig.send(Q, text(body).keyed(unit));
    }
    rig
}

fn obstacles(rig: &Rig) -> Vec<Obstacle> {
    Vec::from_iter(rig.broker.stalled_units().map(|unit| unit.obstacle))
}

#[test]
fn the_holder_may_pull_more_and_the_others_wait_until_all_is_settled() {
    let mut rig = with(&[("a1", "a"), ("a2", "a"), ("a3", "a"), ("b1", "b")]);
    let [holder, other] = [(); 2].map(|()| rig.user(Q));
    assert_eq!([(); 2].map(|()| rig.receive(holder).unwrap()), ["a1", "a2"]);
    assert_eq!(rig.receive_all(other), ["b1"]);
    assert_eq!(obstacles(&rig), [Obstacle::Unsettled(2)]);

    _ = rig.commit(holder);
    assert_eq!(
        rig.get(other, waiting_get()),
        None,
        "the commit is not durable yet"
    );
    rig.finish();
    assert_eq!(texts(&rig.answer(other).unwrap()), ["a3"]);
}

#[test]
fn a_rollback_gives_the_same_messages_first_to_anyone() {
    let mut rig = with(&[("1", "a"), ("2", "a"), ("3", "a")]);
    let [first, second] = [(); 2].map(|()| rig.user(Q));
    _ = [(); 2].map(|()| rig.receive(first));
    _ = rig.rollback(first);
    assert_eq!(rig.receive_all(second), ["1", "2", "3"]);
}

#[test]
fn a_getter_that_prefetches_has_one_message_of_each_unit() {
    let mut rig = with(&[("a1", "a"), ("a2", "a"), ("b1", "b"), ("x", "")]);
    let user = rig.user(Q);
    let get = Get {
        prefetches: true,
        count_max: 10,
        ..waiting_get()
    };
    assert_eq!(texts(&rig.get(user, get).unwrap()), ["a1", "b1", "x"]);
}

#[test]
fn priority_orders_only_the_heads() {
    let mut rig = Rig::new();
    for (body, unit, priority) in [("a1", "a", 1), ("a2", "a", 9), ("x", "", 5), ("y", "", 0)] {
        rig.send(Q, text(body).keyed(unit).priority(priority));
    }
    rig.crash();
    assert_eq!(rig.consume(Q), ["x", "a1", "a2", "y"]);
}

#[test]
fn no_selector_id_or_lock_skips_inside_a_unit() {
    let mut rig = with(&[("1", "a")]);
    let id = rig.send(Q, text("2").keyed("a").property("wanted", "yes"));
    let [by_id, locker] = [(); 2].map(|()| rig.user(Q));
    let selective = selecting(&mut rig, "wanted = 'yes'");
    let matching = Matching {
        message_id: Some(id),
        ..Matching::default()
    };
    for (user, mode) in [
        (by_id, GetMode::Take),
        (locker, GetMode::Lock { after: None }),
    ] {
        let get = Get {
            matching: matching.clone(),
            ..Get::one(mode)
        };
        assert_eq!(rig.get(user, get).unwrap(), []);
    }
    assert_eq!(rig.get(selective, waiting_get()), None);
    assert_eq!(obstacles(&rig), [Obstacle::Unselected]);
    assert_eq!(rig.texts(Q), ["1", "2"]);

    assert_eq!(rig.receive(by_id).unwrap(), "1");
    _ = rig.commit(by_id);
    rig.finish();
    assert_eq!(texts(&rig.answer(selective).unwrap()), ["2"]);
}

#[test]
fn an_uncommitted_or_delayed_message_holds_back_later_ones() {
    let mut rig = Rig::new();
    let sender = rig.user(Q);
    rig.put(sender, text("undone").keyed("a"), Scope::Transaction)
        .unwrap();
    rig.send(
        Q,
        text("1")
            .keyed("a")
            .with(|e| e.deliver_at = Some(NOON + SECOND)),
    );
    rig.send(Q, text("2").keyed("a"));
    assert_eq!(obstacles(&rig), [Obstacle::Uncommitted]);
    _ = rig.rollback(sender);
    assert_eq!(obstacles(&rig), [Obstacle::Delayed(NOON + SECOND)]);
    assert_eq!(rig.consume(Q), NOTHING);
    rig.pass(SECOND);
    assert_eq!(rig.consume(Q), ["1", "2"]);
    rig.assert_no_leak();
}

#[test]
fn an_xa_branch_holds_its_unit_even_from_its_own_session_and_across_a_crash() {
    let mut rig = with(&[("1", "a"), ("2", "a"), ("3", "a")]);
    let user = rig.user(Q);
    let early = rig.take(user).unwrap();
    rig.broker.xa_start(user.session, &xid(), false).unwrap();
    _ = rig.settle(user, &early, Settlement::Consumed(Scope::Transaction));
    assert_eq!(rig.receive(user).unwrap(), "2");
    rig.broker.xa_end(user.session, &xid(), false).unwrap();
    assert_eq!(rig.take(user), None);
    rig.step(|broker| broker.xa_prepare(user.session, &xid()))
        .unwrap();
    rig.finish();
    rig.crash();
    let user = rig.user(Q);
    assert_eq!(rig.take(user), None);
    _ = rig.step(|broker| broker.xa_rollback(user.session, &xid()));
    assert_eq!(rig.consume(Q), ["1", "2", "3"]);
    rig.assert_no_leak();
}

#[test]
fn a_queue_can_name_the_unit_by_a_property_or_give_all_messages_one() {
    let mut rig = Rig::with(|setup| {
        let rules = &mut setup.queue(Q).rules;
        (rules.order_by, rules.default_unit_of_order) = (Some("account".into()), true);
    });
    for (body, account) in [
        ("a1", "a"),
        ("a2", "a"),
        ("b1", "b"),
        ("x1", ""),
        ("x2", ""),
    ] {
        rig.send(Q, text(body).property("account", account));
    }
    rig.crash();
    let heads = [(); 4].map(|()| {
        let user = rig.user(Q);
        rig.receive(user).unwrap_or_default()
    });
    assert_eq!(heads, ["a1", "b1", "x1", ""]);
}

#[test]
fn a_group_alone_is_no_unit() {
    let mut rig = Rig::new();
    for body in ["1", "2"] {
        rig.send(Q, text(body).with(|e| e.grouping.group_id = Id::new(b"g")));
    }
    let users = [(); 2].map(|()| rig.user(Q));
    assert_eq!(users.map(|user| rig.receive(user).unwrap()), ["1", "2"]);
}

#[test]
fn blocked_units_are_not_read_on_the_way_to_a_free_message() {
    let mut rig = Rig::with(Setup::without_memory);
    let holder = rig.user(Q);
    for unit in 0..300 {
        for _ in 0..2 {
            rig.send(Q, text("blocked").keyed(&unit.to_string()));
        }
    }
    let get = Get {
        prefetches: true,
        ..Get::one(GetMode::Take)
    };
    while !rig.get(holder, get.clone()).unwrap().is_empty() {}
    rig.send(Q, text("free"));
    let other = selecting(&mut rig, "JMSPriority = 4");
    rig.step(|broker| broker.get(other.handle, waiting_get()))
        .unwrap();
    let read = rig.journal.read_one().unwrap();
    assert!(rig.journal.read_one().is_none());
    rig.complete(read);
    assert_eq!(texts(&rig.answer(other).unwrap()), ["free"]);
}
