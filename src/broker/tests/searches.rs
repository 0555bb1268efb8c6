//! Selective gets when every message is on disk, and how often they read it.

use std::sync::Arc;

use bytes::Bytes;
use mqgate_codecs::jms::Selector;
use mqgate_codecs::mq::{Descriptor, Grouping, Id, MessageFlags, Persistence};

use super::rig::*;
use crate::broker::*;
use crate::message::{Message, id_to_text};

const BACKLOG: usize = 300;

fn id(number: usize) -> Id {
    Id::new(format!("id {number}").as_bytes())
}

fn with_backlog() -> Rig {
    let mut rig = Rig::with(Setup::without_memory);
    for number in 0..BACKLOG {
        rig.send(
            Q,
            text(&number.to_string()).with(|envelope| envelope.correlation_id = id(number)),
        );
    }
    rig
}

pub fn selecting(rig: &mut Rig, selector: &str) -> User {
    let user = rig.user(Q);
    rig.broker
        .select(user.handle, Arc::new(Selector::parse(selector).unwrap()));
    user
}

#[test]
fn a_get_by_id_reads_only_its_message() {
    let mut rig = with_backlog();
    let message_id = rig.send(Q, text("last"));
    rig.crash();
    let plain = rig.user(Q);
    let selective = selecting(
        &mut rig,
        &format!("JMSCorrelationID = '{}'", id_to_text(&id(250))),
    );
    let by_correlation = |number| Matching {
        correlation_id: Some(id(number)),
        ..Matching::default()
    };
    for (user, matching, expected) in [
        (plain, by_correlation(200), &["200"][..]),
        (plain, by_correlation(BACKLOG), &[]),
        (
            plain,
            Matching {
                message_id: Some(message_id),
                ..Matching::default()
            },
            &["last"],
        ),
        (selective, Matching::default(), &["250"]),
    ] {
        rig.journal.read_count = 0;
        let found = rig.get(
            user,
            Get {
                matching,
                ..Get::one(GetMode::Take)
            },
        );
        assert_eq!(texts(&found.unwrap()), expected);
        assert_eq!(rig.journal.read_count, expected.len());
    }
}

#[test]
fn a_selective_getter_reads_a_backlog_once() {
    let mut rig = with_backlog();
    let user = selecting(&mut rig, "JMS_BEA_UnitOfOrder = 'wanted'");
    assert_eq!(rig.get(user, waiting_get()), None);
    let first_pass = std::mem::take(&mut rig.journal.read_count);
    assert!(first_pass <= 2 * BACKLOG, "{first_pass} reads");
    for _ in 0..10 {
        rig.send(Q, text("other"));
        rig.send(Q, text("wanted").keyed("wanted"));
        let found = rig.answer(user).unwrap();
        assert_eq!(texts(&found), ["wanted"]);
        _ = rig.settle(user, &found[0], Settlement::Consumed(Scope::Alone));
        assert_eq!(rig.get(user, waiting_get()), None);
    }
    assert_eq!(rig.journal.read_count, 20, "one for each new message");
}

#[test]
fn a_selective_getter_sees_a_message_that_returns_among_those_it_has_passed() {
    let mut rig = Rig::with(Setup::without_memory);
    for body in ["a", "b"] {
        rig.send(Q, text(body));
    }
    let (other, user) = (rig.user(Q), selecting(&mut rig, "JMSXDeliveryCount > 1"));
    assert_eq!(rig.get(user, waiting_get()), None);
    let taken = rig.take(other).unwrap();
    _ = rig.settle(other, &taken, Settlement::Consumed(Scope::Transaction));
    _ = rig.rollback(other);
    rig.finish();
    assert_eq!(texts(&rig.answer(user).unwrap()), ["a"]);
}

#[test]
fn segments_are_joined_from_disk_and_removed_together() {
    let mut rig = Rig::with(Setup::without_memory);
    for (offset, data, last) in [
        (4, "ef", MessageFlags::LAST_SEGMENT),
        (0, "ab", MessageFlags::empty()),
        (2, "cd", MessageFlags::empty()),
    ] {
        let grouping = Grouping {
            group_id: id(1),
            offset,
            flags: MessageFlags::SEGMENT | last,
            original_length: 2,
            ..Grouping::default()
        };
        let mut descriptor = Descriptor {
            grouping,
            priority: 0,
            persistence: Persistence::PERSISTENT,
            ..Descriptor::default()
        };
        descriptor.coding.format = mqgate_codecs::mq::Format::STRING;
        descriptor.coding.ccsid = mqgate_codecs::ccsid::Ccsid::UTF_8;
        rig.send(Q, Message::from_mq(&descriptor, Bytes::from(data), NOON));
    }
    for is_synced in [false, true] {
        let user = rig.user(Q);
        let whole = rig
            .get(
                user,
                Get {
                    joins_segments: true,
                    ..Get::one(GetMode::Take)
                },
            )
            .unwrap();
        assert_eq!(texts(&whole), ["abcdef"]);
        _ = rig.settle(user, &whole[0], Settlement::Consumed(Scope::Alone));
        if is_synced {
            rig.complete_one_sync();
        }
        rig.crash();
        assert_eq!(rig.depth(Q), if is_synced { 0 } else { 3 });
    }
    rig.assert_no_leak();
}

/// Judging the group anew for each of its messages would hold the broker up for many seconds.
#[test]
fn a_long_unfinished_group_is_passed_over_until_its_last_message_comes() {
    const LAST: i32 = 4000;
    let part = |sequence: i32, flags| {
        let grouping = Grouping {
            group_id: id(1),
            sequence,
            flags: MessageFlags::IN_GROUP | flags,
            ..Grouping::default()
        };
        text(&sequence.to_string()).with(|envelope| envelope.grouping = grouping)
    };
    let mut rig = Rig::new();
    for sequence in 1..LAST {
        rig.send(Q, part(sequence, MessageFlags::empty()));
    }
    rig.send(Q, text("alone"));
    let (user, mut get) = (rig.user(Q), waiting_get());
    get.matching.whole = Whole::Group;
    assert_eq!(texts(&rig.get(user, get.clone()).unwrap()), ["alone"]);
    assert_eq!(rig.get(user, get), None);
    rig.send(Q, part(LAST, MessageFlags::LAST_IN_GROUP));
    assert_eq!(texts(&rig.answer(user).unwrap()), ["1"]);
}

/// Judging the group anew at each arrival would take many minutes.
#[test]
fn a_waiting_get_has_a_long_group_once_the_last_of_its_messages_has_come() {
    for (last, order) in [
        (30_000, Vec::from_iter(1..=30_000)),
        (5, vec![2, 3, 4, 5, 1]),
        (5, vec![1, 2, 3, 5, 4]),
    ] {
        let mut rig = Rig::with(|setup| setup.queue(Q).depth_max = 30_000);
        let (user, mut get) = (rig.user(Q), waiting_get());
        get.matching.whole = Whole::Group;
        assert_eq!(rig.get(user, get), None);
        for &sequence in &order {
            if order.last() == Some(&sequence) {
                assert_eq!(rig.answer(user), None);
            }
            let mut grouping = Grouping {
                group_id: id(1),
                sequence,
                flags: MessageFlags::IN_GROUP,
                ..Grouping::default()
            };
            (grouping.flags).set(MessageFlags::LAST_IN_GROUP, sequence == last);
            let part = text(&sequence.to_string()).with(|envelope| envelope.grouping = grouping);
            rig.send(Q, part);
        }
        assert_eq!(texts(&rig.answer(user).unwrap()), [order[0].to_string()]);
    }
}
