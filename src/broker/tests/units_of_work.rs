//! A unit of work is seen whole or not at all, by one consumer.

use mqgate_codecs::jms::UNIT_OF_WORK;
use mqgate_codecs::mq::{Id, MessageFlags, Reason};

use super::rig::*;
use super::searches::selecting;
use super::xa::xid;
use crate::broker::definitions::{DeliveryRules, ExpirationPolicy};
use crate::broker::*;
use crate::message::Message;
use crate::store::{Completion, Space};

fn terminal(change: impl FnOnce(&mut DeliveryRules)) -> Rig {
    Rig::with(|setup| {
        setup.without_memory();
        let rules = &mut setup.queue(Q).rules;
        (rules.unit_of_work, rules.error_queue) = (true, Some(ERRORS.into()));
        change(rules);
    })
}

/// `a2` is part 2 of unit `a`, and `a2.` is its end.
fn part(name: &str) -> Message {
    let body = name.trim_end_matches('.');
    text(body).part_of(&body[..1], body[1..].parse().unwrap(), name.ends_with('.'))
}

fn send(rig: &mut Rig, parts: &str) {
    parts
        .split(' ')
        .for_each(|name| _ = rig.send(Q, part(name)));
}

fn whole() -> Get {
    Get {
        whole_units: true,
        ..Get::one(GetMode::Take)
    }
}

#[test]
fn a_unit_completed_later_overtakes_an_open_one_and_comes_in_sequence() {
    let mut rig = terminal(|_| {});
    send(&mut rig, "a1 a4. b3. b1");
    assert_eq!(rig.texts(Q), NOTHING);
    rig.crash();
    send(&mut rig, "b2");
    let user = rig.user(Q);
    let unit = rig.get(user, whole()).unwrap();
    assert_eq!(texts(&unit), ["b1", "b2", "b3"]);
    let ends = unit
        .iter()
        .map(|part| part.unit == Some(Unit::Work { is_last: true }));
    assert_eq!(Vec::from_iter(ends), [false, false, true]);
    let open = Vec::from_iter(
        rig.broker
            .stalled_units()
            .map(|unit| (unit.name, unit.obstacle)),
    );
    assert_eq!(
        open,
        [(
            "a".into(),
            Obstacle::Incomplete {
                missing: vec![2, 3],
                end: Some(4)
            }
        )]
    );
}

#[test]
fn numbers_that_do_not_fit_are_refused() {
    let mut rig = terminal(|_| {});
    send(&mut rig, "a3 b2. c1.");
    let beyond = |part, end| BadPart::BeyondEnd { part, end };
    for (message, fault) in [
        (text("").property(UNIT_OF_WORK, "a"), BadPart::NoNumber),
        (part("a0"), BadPart::NoNumber),
        (part("a-1"), BadPart::NoNumber),
        (part("a3"), BadPart::Duplicate(3)),
        (part("c1."), BadPart::Duplicate(1)),
        (part("a2."), beyond(3, 2)),
        (part("b3"), beyond(3, 2)),
        (part("b1."), beyond(2, 1)),
        (part("a10001"), BadPart::TooLarge),
        (part("a1").keyed("k"), BadPart::AlsoOrdered),
    ] {
        let refusal = rig.try_send(Q, message).unwrap_err();
        assert!(
            matches!(refusal, Refusal::BadPart(_, found) if found == fault),
            "{refusal}"
        );
    }
    assert_eq!(rig.consume(Q), ["c1"]);
    send(&mut rig, "c1.");
    assert_eq!(
        rig.consume(Q),
        ["c1"],
        "the name is free once the unit has gone"
    );
}

#[test]
fn another_queue_passes_parts_through() {
    let mut rig = Rig::new();
    send(&mut rig, "a2 a2 a0");
    assert_eq!(rig.consume(Q), ["a2", "a2", "a0"]);
}

#[test]
fn a_part_counts_when_it_is_committed_and_frees_its_number_when_it_is_not() {
    let mut rig = terminal(|_| {});
    send(&mut rig, "a1");
    let sender = rig.user(Q);
    rig.put(sender, part("a2.").expiring(SECOND), Scope::Transaction)
        .unwrap();
    assert_eq!(rig.texts(Q), NOTHING);
    _ = rig.rollback(sender);
    rig.pass(SECOND);
    send(&mut rig, "a2");

    rig.broker.xa_start(sender.session, &xid(), false).unwrap();
    rig.put(sender, part("a3."), Scope::Transaction).unwrap();
    rig.broker.xa_end(sender.session, &xid(), false).unwrap();
    rig.step(|broker| broker.xa_prepare(sender.session, &xid()))
        .unwrap();
    rig.finish();
    rig.crash();
    assert_eq!(rig.consume(Q), NOTHING);
    let session = rig.broker.connect();
    _ = rig.step(|broker| broker.xa_commit(session, &xid(), false));
    assert_eq!(rig.consume(Q), ["a1", "a2", "a3"]);
    rig.assert_no_leak();
}

#[test]
fn one_consumer_gets_all_parts_with_nothing_between_even_if_it_settles_each() {
    let mut rig = terminal(|_| {});
    send(&mut rig, "a1");
    rig.send(Q, text("x"));
    rig.send(Q, text("y"));
    send(&mut rig, "a2 a3.");
    let [owner, other] = [(); 2].map(|()| rig.user(Q));
    assert_eq!(rig.receive(owner).unwrap(), "a1");
    _ = rig.commit(owner);
    rig.finish();
    assert_eq!(rig.receive(owner).unwrap(), "a2");
    _ = rig.commit(owner);
    rig.finish();
    assert_eq!(rig.receive_all(other), ["x", "y"]);

    assert_eq!(rig.get(other, waiting_get()), None);
    rig.disconnect(owner);
    rig.finish();
    assert_eq!(texts(&rig.answer(other).unwrap()), ["a3"]);
}

#[test]
fn the_rest_of_a_unit_stays_complete_and_goes_first_after_a_crash() {
    let mut rig = terminal(|rules| rules.incomplete_work_expiry = Some(SECOND));
    rig.send(Q, part("a1").priority(9));
    rig.send(Q, text("x"));
    rig.send(Q, part("a2").non_persistent());
    send(&mut rig, "a3.");
    let user = rig.user(Q);
    rig.receive(user);
    _ = rig.commit(user);
    rig.finish();
    rig.crash();
    rig.pass(2 * SECOND);
    assert!(rig.try_send(Q, part("a1")).is_err());
    assert_eq!(rig.consume(Q), ["a2", "a3", "x"]);
    rig.assert_no_leak();
}

#[test]
fn a_rollback_gives_the_whole_unit_back_until_the_limit_moves_it_all() {
    let mut rig = terminal(|rules| rules.redelivery_limit = Some(1));
    send(&mut rig, "a1 a2 a3.");
    let [first, second] = [(); 2].map(|()| rig.user(Q));
    assert_eq!(rig.receive_all(first), ["a1", "a2", "a3"]);
    _ = rig.rollback(first);
    assert_eq!(rig.receive(second).unwrap(), "a1");
    _ = rig.rollback(second);
    assert_eq!(rig.consume(Q), NOTHING);
    assert_eq!(rig.consume(ERRORS), ["a1", "a2", "a3"]);
    rig.assert_no_leak();
}

#[test]
fn a_selector_sees_the_end_part_only() {
    let mut rig = terminal(|_| {});
    for message in [
        part("a1").property("k", "v"),
        part("a2."),
        part("b1"),
        part("b2.").property("k", "v"),
    ] {
        rig.send(Q, message);
    }
    let user = selecting(&mut rig, "k = 'v'");
    assert_eq!(rig.receive_all(user), ["b1", "b2"]);
}

#[test]
fn an_incomplete_unit_expires_from_its_first_part_to_the_error_queue_or_the_dead_letters() {
    for error_queue in [Some(ERRORS), None] {
        let mut rig = terminal(|rules| {
            rules.incomplete_work_expiry = Some(2 * SECOND);
            rules.error_queue = error_queue.map(str::to_owned);
        });
        send(&mut rig, "a3. b1.");
        rig.pass(SECOND);
        send(&mut rig, "a1");
        rig.crash();
        assert_eq!(rig.broker.next_deadline(), Some(NOON + 2 * SECOND));
        rig.pass(SECOND);
        rig.finish();
        let moved = rig.visible(error_queue.unwrap_or(DEAD));
        assert_eq!(texts(&moved), ["a1", "a3"]);
        let letter = moved[0].message.envelope.dead_letter.as_ref();
        assert_eq!(
            letter.map(|letter| letter.reason),
            error_queue.is_none().then_some(Reason::INCOMPLETE_GROUP)
        );
        send(&mut rig, "a1.");
        assert_eq!(rig.consume(Q), ["b1", "a1"]);
        rig.assert_no_leak();
    }
}

#[test]
fn a_crash_while_a_unit_expires_never_leaves_a_piece_to_be_delivered() {
    for syncs in 0..3 {
        let mut rig = terminal(|rules| rules.incomplete_work_expiry = Some(9 * SECOND));
        rig.send(Q, part("a1"));
        rig.send(Q, part("a2").expiring(SECOND));
        send(&mut rig, "a3 a4.");
        let user = rig.user(Q);
        rig.receive(user);
        _ = rig.commit(user);
        rig.disconnect(user);
        rig.finish();
        rig.pass(SECOND);
        rig.finish_reads();
        (0..syncs).for_each(|_| rig.complete_one_sync());
        rig.crash();
        assert_eq!(rig.consume(Q), NOTHING, "after {syncs} syncs");
        rig.pass(9 * SECOND);
        rig.assert_no_leak();
    }
}

#[test]
fn parts_that_clash_when_a_queue_becomes_terminal_go_to_the_error_queue() {
    let mut rig = Rig::with(|setup| setup.queue(Q).rules.error_queue = Some(ERRORS.into()));
    send(&mut rig, "a1 a1 a2. b0");
    rig.setup.queue(Q).rules.unit_of_work = true;
    rig.crash();
    assert_eq!(rig.consume(Q), ["a1", "a2"]);
    assert_eq!(rig.consume(ERRORS).len(), 2);
    rig.assert_no_leak();
}

#[test]
fn a_unit_is_also_a_group() {
    let mut rig = terminal(|_| {});
    send(&mut rig, "a2. a1");
    let user = rig.user(Q);
    let matching = Matching {
        group_id: Some(Id::new(b"a")),
        whole: Whole::Group,
        ..Matching::default()
    };
    let first = rig
        .get(
            user,
            Get {
                matching,
                ..waiting_get()
            },
        )
        .unwrap()[0]
        .grouping;
    let last = rig.take(user).unwrap().grouping;
    assert_eq!((first.sequence, first.flags), (1, MessageFlags::IN_GROUP));
    assert_eq!(
        (last.sequence, last.flags),
        (2, MessageFlags::IN_GROUP | MessageFlags::LAST_IN_GROUP)
    );
}

#[test]
fn a_part_that_its_consumer_gives_up_on_takes_the_rest_with_it() {
    for settlement in [Settlement::Poison, Settlement::Expired] {
        for padding in [0, 5000] {
            let mut rig = terminal(|rules| rules.expiration_policy = ExpirationPolicy::Redirect);
            rig.send(Q, part("a1").property("pad", "x".repeat(padding).as_str()));
            send(&mut rig, "a2 a3.");
            let user = rig.user(Q);
            let mut first = rig.take(user).unwrap();
            first.lighten();
            _ = rig.settle(user, &first, settlement);
            rig.finish();
            assert_eq!(rig.consume(ERRORS), ["a1", "a2", "a3"], "{padding}");
            rig.assert_no_leak();
        }
    }
}

#[test]
fn long_names_take_little_memory_and_are_still_told_apart() {
    let mut rig = terminal(|_| {});
    let long = |end| "é".repeat(100_000) + end;
    rig.send(Q, text("a1").part_of(&long("a"), 1, false));
    rig.send(Q, text("b2").part_of(&long("b"), 2, true));
    for body in ["x", "y"] {
        rig.send(Q, text(body).keyed(&long("k")));
    }
    rig.crash();
    let [first, second] = [(); 2].map(|()| rig.user(Q));
    assert_eq!(rig.receive(first).unwrap(), "x");
    assert_eq!(rig.receive(second), None);
    let lengths = Vec::from_iter(rig.broker.stalled_units().map(|unit| unit.name.len()));
    assert_eq!(lengths.len(), 3);
    assert!(lengths.iter().all(|length| *length < 1000), "{lengths:?}");
    rig.send(Q, text("a2").part_of(&long("a"), 2, true));
    assert_eq!(rig.receive_all(second), ["a1", "a2"]);
}

#[test]
fn a_full_disk_refuses_what_the_rules_would_store() {
    let rules: [fn(&mut DeliveryRules); 2] = [
        |rules| rules.unit_of_work = true,
        |rules| rules.persistent = Some(true),
    ];
    for change in rules {
        let mut rig = Rig::with(|setup| change(&mut setup.queue(Q).rules));
        rig.complete(Completion::Space(Space::Full));
        let message = part("a1").non_persistent();
        assert_eq!(rig.try_send(Q, message.clone()), Err(Refusal::DiskFull));
        rig.send(REPLIES, message);
    }
}
