//! The redelivery delay and limit, the error queue, the expiration policy and overrides.

use mqgate_codecs::jms::{REDELIVERY_LIMIT, Value};
use mqgate_codecs::mq::{Reason, ReportOptions};

use super::rig::*;
use crate::broker::definitions::{DeliveryRules, ExpirationPolicy};
use crate::broker::*;

fn ruled(change: impl FnOnce(&mut DeliveryRules)) -> Rig {
    Rig::with(|setup| {
        setup.without_memory();
        setup.queue(Q).rules.error_queue = Some(ERRORS.into());
        change(&mut setup.queue(Q).rules);
    })
}

/// Gives the text of the message.
fn fail_once(rig: &mut Rig, queue: &str) -> Option<String> {
    let user = rig.user(queue);
    let text = rig.receive(user);
    rig.disconnect(user);
    rig.finish();
    text
}

#[test]
fn a_delay_holds_back_the_unit_but_no_other_message_and_survives_a_crash() {
    let mut rig = ruled(|rules| rules.redelivery_delay = Some(2 * SECOND));
    for (body, unit) in [("a1", "a"), ("a2", "a"), ("x", "")] {
        rig.send(Q, text(body).keyed(unit));
    }
    fail_once(&mut rig, Q);
    rig.pass(SECOND);
    rig.crash();
    assert_eq!(rig.consume(Q), ["x"]);
    rig.pass(SECOND);
    assert_eq!(rig.consume(Q), ["a1", "a2"]);
    rig.assert_no_leak();
}

#[test]
fn the_queues_delay_overrides_the_consumers() {
    for (queues, expected) in [(None, 3 * SECOND), (Some(SECOND), SECOND)] {
        let mut rig = ruled(|rules| rules.redelivery_delay = queues);
        rig.send(Q, text("a"));
        let user = rig.user(Q);
        let delivery = rig.take(user).unwrap();
        _ = rig.settle(
            user,
            &delivery,
            Settlement::Returned {
                delay: Some(3 * SECOND),
            },
        );
        assert_eq!(rig.broker.next_deadline(), Some(NOON + expected));
        rig.pass(expected);
        assert_eq!(rig.take(user).unwrap().backout_count, 1);
    }
}

#[test]
fn the_limit_counts_redeliveries_and_the_unit_goes_on_without_the_message() {
    for (queues, own, deliveries) in [(Some(2), 0, 3), (None, 1, 2), (None, 0, 1)] {
        let mut rig = ruled(|rules| rules.redelivery_limit = queues);
        let poison = text("poison")
            .keyed("a")
            .property(REDELIVERY_LIMIT, Value::Int(own));
        rig.send(Q, poison.asking(ReportOptions::EXCEPTION_WITH_DATA));
        rig.send(Q, text("next").keyed("a"));
        for _ in 0..deliveries {
            assert_eq!(fail_once(&mut rig, Q).unwrap(), "poison");
        }
        assert_eq!(rig.consume(Q), ["next"]);
        assert_eq!(rig.texts(ERRORS), ["poison"]);
        assert_eq!(rig.reports(), ["2362 poison"]);
        rig.assert_no_leak();
    }
}

#[test]
fn a_message_past_its_limit_is_not_lost_on_the_error_queue_or_as_a_dead_letter() {
    let mut rig = ruled(|_| {});
    rig.send(Q, text("a").property(REDELIVERY_LIMIT, Value::Int(0)));
    for queue in [Q, ERRORS, DEAD, DEAD] {
        assert_eq!(fail_once(&mut rig, queue).unwrap(), "a");
    }
    let letter = rig.visible(DEAD)[0].message.envelope.dead_letter.clone();
    assert_eq!(letter.unwrap().reason, Reason::BACKOUT_THRESHOLD_REACHED);
}

#[test]
fn a_message_that_fits_nowhere_stays_hidden_until_there_is_room() {
    let mut rig = ruled(|rules| rules.redelivery_limit = Some(0));
    rig.setup.queue(ERRORS).depth_max = 1;
    rig.setup.definitions.manager.dead_letter_queue = None;
    rig.crash();
    rig.send(ERRORS, text("filler"));
    rig.send(Q, text("a"));
    fail_once(&mut rig, Q);
    rig.crash();
    assert_eq!((rig.consume(Q).len(), rig.depth(Q)), (0, 1));
    assert_eq!(rig.consume(ERRORS), ["filler"]);
    rig.pass(5 * SECOND);
    assert_eq!(rig.consume(ERRORS), ["a"]);
    rig.assert_no_leak();
}

#[test]
fn an_expired_message_is_redirected_only_by_that_policy_and_reported_once() {
    for policy in [
        ExpirationPolicy::Discard,
        ExpirationPolicy::Log,
        ExpirationPolicy::Redirect,
    ] {
        let mut rig = ruled(|rules| rules.expiration_policy = policy);
        let reports = ReportOptions::EXPIRATION_WITH_DATA | ReportOptions::COD_WITH_DATA;
        rig.send(Q, text("buffered").expiring(SECOND));
        rig.send(Q, text("idle").expiring(SECOND).asking(reports));
        let user = rig.user(Q);
        let buffered = rig.take(user).unwrap();
        rig.pass(SECOND);
        rig.finish();
        _ = rig.settle(user, &buffered, Settlement::Expired);
        rig.pass(1000 * SECOND);
        let expected: &[&str] = if policy == ExpirationPolicy::Redirect {
            &["idle", "buffered"]
        } else {
            &[]
        };
        assert_eq!(rig.consume(ERRORS), expected);
        assert_eq!(rig.reports(), ["EXPIRATION idle"]);
        rig.assert_no_leak();
    }
}

#[test]
fn a_consumer_can_give_a_message_up() {
    let mut rig = ruled(|_| {});
    rig.send(Q, text("a"));
    rig.drain(Q, Settlement::Poison);
    assert_eq!(rig.consume(ERRORS), ["a"]);
    rig.assert_no_leak();
}

#[test]
fn overrides_replace_what_the_sender_asked_for() {
    let mut rig = ruled(|rules| {
        (rules.time_to_deliver, rules.time_to_live) = (Some(SECOND), Some(5 * SECOND));
        (rules.priority, rules.persistent) = (Some(7), Some(true));
    });
    rig.send(Q, text("a").non_persistent());
    rig.crash();
    assert_eq!(rig.texts(Q), NOTHING);
    rig.pass(SECOND);
    let envelope = &rig.visible(Q)[0].message.envelope;
    assert_eq!(
        (envelope.priority, envelope.expires_at),
        (7, Some(NOON + 5 * SECOND))
    );
}
