//! Order on a queue that leads to a peer.

use mqgate_codecs::mq::Id;

use super::rig::*;
use crate::broker::*;

#[test]
fn one_message_of_a_key_is_out_at_a_time_and_other_keys_go_on() {
    let mut rig = Rig::new();
    for (body, key) in [("a1", "a"), ("a2", "a"), ("b1", "b"), ("x", ""), ("y", "")] {
        rig.send(OUT, text(body).keyed(key));
    }
    assert_eq!(rig.texts(OUT).len(), 5);
    let bridge = rig.user(OUT);
    let window = rig.take_all(bridge);
    assert_eq!(texts(&window), ["a1", "b1", "x", "y"]);

    _ = rig.settle(bridge, &window[0], Settlement::Confirmed);
    assert_eq!(
        rig.get(bridge, waiting_get()),
        None,
        "a crash could still repeat a1 after a2"
    );
    rig.finish();
    assert_eq!(texts(&rig.answer(bridge).unwrap()), ["a2"]);
}

#[test]
fn neither_priority_nor_a_release_nor_a_restart_reorders_a_key() {
    let mut rig = Rig::new();
    let bodies = ["0", "1", "2", "3", "4", "5"];
    for (priority, body) in (0..).zip(bodies) {
        rig.send(OUT, text(body).keyed("k").priority(priority));
    }
    let bridge = rig.user(OUT);
    for _ in 0..2 {
        let window = rig.take_all(bridge);
        assert_eq!(texts(&window), ["0"]);
        _ = rig.settle(bridge, &window[0], Settlement::Released);
    }
    rig.crash();
    assert_eq!(texts(&rig.drain(OUT, Settlement::Confirmed)), bodies);
    rig.assert_no_leak();
}

#[test]
fn an_uncommitted_put_holds_its_key_back() {
    let mut rig = Rig::new();
    let [slow, bridge] = [(); 2].map(|()| rig.user(OUT));
    rig.put(slow, text("early").keyed("k"), Scope::Transaction)
        .unwrap();
    rig.send(OUT, text("late").keyed("k"));
    assert_eq!(rig.take(bridge), None);
    _ = rig.commit(slow);
    assert_eq!(
        texts(&rig.drain(OUT, Settlement::Confirmed)),
        ["early", "late"]
    );
}

#[test]
fn without_a_unit_of_order_the_key_is_the_unit_of_work_and_then_the_group() {
    let mut rig = Rig::new();
    let grouped = |body| text(body).with(|e| e.grouping.group_id = Id::new(b"g"));
    for message in [
        grouped("g1"),
        grouped("g2"),
        grouped("w2").part_of("w", 2, true),
        grouped("w1").part_of("w", 1, false),
    ] {
        rig.send(OUT, message);
    }
    let bridge = rig.user(OUT);
    assert_eq!(texts(&rig.take_all(bridge)), ["g1", "w2"]);
}

#[test]
fn a_unit_of_work_leaves_whole_and_in_sequence_if_the_queue_puts_it_together() {
    for order in [RouteOrder::Key, RouteOrder::Arrival] {
        let mut rig = Rig::with(|setup| {
            setup.queue(OUT).rules.unit_of_work = true;
            setup.route().order = order;
        });
        rig.send(OUT, text("3").part_of("w", 3, true));
        rig.send(OUT, text("1").part_of("w", 1, false));
        assert_eq!(rig.drain(OUT, Settlement::Confirmed), []);
        rig.send(OUT, text("2").part_of("w", 2, false));
        let bridge = rig.user(OUT);
        let window = rig.take_all(bridge);
        assert_eq!(texts(&window), ["1"]);
        _ = rig.settle(bridge, &window[0], Settlement::Confirmed);
        rig.finish();
        rig.crash();
        assert_eq!(texts(&rig.drain(OUT, Settlement::Confirmed)), ["2", "3"]);
        rig.assert_no_leak();
    }
}

#[test]
fn an_expired_message_unblocks_its_key() {
    let mut rig = Rig::new();
    for (body, life) in [("a", 2), ("b", 1), ("c", 9)] {
        rig.send(OUT, text(body).keyed("k").expiring(life * SECOND));
    }
    rig.pass(2 * SECOND);
    assert_eq!(texts(&rig.drain(OUT, Settlement::Confirmed)), ["c"]);
    rig.assert_no_leak();
}

#[test]
fn a_route_in_arrival_order_ignores_keys_and_priorities() {
    let mut rig = Rig::with(|setup| setup.route().order = RouteOrder::Arrival);
    rig.send(OUT, text("a").keyed("k").priority(0));
    rig.send(OUT, text("b").keyed("k").priority(9));
    let bridge = rig.user(OUT);
    assert_eq!(texts(&rig.take_all(bridge)), ["a", "b"]);
}

#[test]
fn a_routed_queue_reports_neither_a_put_nor_a_get() {
    let mut rig = Rig::new();
    rig.send(OUT, tracked("a"));
    assert_eq!(rig.consume(OUT), ["a"]);
    assert_eq!(rig.reports(), NOTHING);
    rig.assert_no_leak();
}
