//! Publishing and subscribing.

use std::sync::Arc;

use mqgate_codecs::jms::Selector;

use super::rig::*;
use crate::broker::*;
use crate::message::Message;

/// Creates it, or resumes it.
pub fn durable(name: &str, topic: &str, selector: &str) -> Subscribe {
    Subscribe {
        name: Some(name.into()),
        may_create: true,
        may_resume: true,
        alters: false,
        durable: true,
        shared: false,
        topic: TopicName {
            object: String::new(),
            string: topic.into(),
        },
        wildcards: Wildcards::Levels,
        selector: (!selector.is_empty()).then(|| Arc::new(Selector::parse(selector).unwrap())),
        destination: None,
        correlation_id: None,
        user_data: String::new(),
        wants: Wants::RetainedAndNew,
    }
}

pub fn non_durable(topic: &str) -> Subscribe {
    Subscribe {
        name: None,
        may_resume: false,
        durable: false,
        ..durable("", topic, "")
    }
}

/// The user of the subscription's managed queue, and the subscription's own handle.
pub fn subscribe(rig: &mut Rig, request: &Subscribe) -> (User, HandleId) {
    let session = rig.broker.connect();
    let subscribed = rig
        .step(|broker| broker.subscribe(session, request))
        .unwrap();
    rig.finish();
    (
        User {
            session,
            handle: subscribed.queue.unwrap(),
        },
        subscribed.subscription,
    )
}

pub fn publisher(rig: &mut Rig, topic: &str) -> User {
    let session = rig.broker.connect();
    let name = TopicName {
        object: String::new(),
        string: topic.into(),
    };
    User {
        session,
        handle: rig.broker.open_topic(session, &name).unwrap(),
    }
}

/// Retains it too. It completes no sync.
pub fn retain(rig: &mut Rig, user: User, message: Message, scope: Scope) -> Result<(), Refusal> {
    let options = Publish {
        retain: true,
        skip_own: false,
        mark: None,
    };
    rig.step(|broker| broker.publish(user.handle, message, options, scope))
        .map(drop)
}

fn publish(rig: &mut Rig, topic: &str, message: Message) -> Result<usize, Refusal> {
    let user = publisher(rig, topic);
    let options = Publish {
        retain: false,
        skip_own: false,
        mark: None,
    };
    let outcome = rig.step(|broker| broker.publish(user.handle, message, options, Scope::Alone));
    rig.finish();
    outcome.map(|(_, subscribers)| subscribers)
}

/// What a subscription has, or is given when it is made. It is left with its messages.
pub fn heard(rig: &mut Rig, request: &Subscribe) -> Vec<String> {
    let (user, _) = subscribe(rig, request);
    let texts = texts(&rig.take_all(user));
    rig.disconnect(user);
    rig.finish();
    texts
}

pub fn retained(rig: &mut Rig) -> Vec<String> {
    heard(rig, &non_durable("#"))
}

#[test]
fn a_crash_keeps_all_copies_of_a_publication_and_its_retention_or_none() {
    for is_synced in [false, true] {
        let mut rig = Rig::new();
        let requests = [durable("one", "a/b", ""), durable("two", "a/#", "")];
        for request in &requests {
            heard(&mut rig, request);
        }
        let user = publisher(&mut rig, "a/b");
        retain(&mut rig, user, text("news"), Scope::Alone).unwrap();
        if is_synced {
            rig.complete_one_sync();
        }
        rig.crash();
        let expected = Vec::from_iter(is_synced.then_some("news"));
        for request in &requests {
            assert_eq!(heard(&mut rig, request), expected);
        }
        assert_eq!(retained(&mut rig), expected);
    }
}

#[test]
fn a_retained_publication_is_replaced_only_by_a_commit() {
    let mut rig = Rig::new();
    let user = publisher(&mut rig, "a");
    for body in ["first", "second"] {
        retain(&mut rig, user, text(body), Scope::Alone).unwrap();
    }
    retain(&mut rig, user, text("undone"), Scope::Transaction).unwrap();
    rig.finish();
    assert_eq!(retained(&mut rig), ["second"]);
    _ = rig.rollback(user);
    rig.finish();
    rig.crash();
    assert_eq!(retained(&mut rig), ["second"]);
    assert_eq!(
        rig.journal.durable.len(),
        2,
        "the id limit and one publication"
    );
}

#[test]
fn a_replaced_publication_does_not_return_after_a_crash() {
    let mut rig = Rig::new();
    let user = publisher(&mut rig, "a");
    retain(&mut rig, user, text("stale"), Scope::Alone).unwrap();
    retain(&mut rig, user, text("fresh").non_persistent(), Scope::Alone).unwrap();
    rig.finish();
    assert_eq!(retained(&mut rig), ["fresh"]);
    rig.crash();
    assert_eq!(retained(&mut rig), NOTHING);
    rig.assert_no_leak();
}

#[test]
fn retained_publications_are_bounded() {
    let mut rig = Rig::with(|setup| setup.limits.retained = 15_000);
    let (one, other) = (publisher(&mut rig, "a"), publisher(&mut rig, "b"));
    let large = text(&"x".repeat(10_000));
    for _ in 0..2 {
        retain(&mut rig, one, large.clone(), Scope::Alone).unwrap();
        rig.finish();
    }
    assert_eq!(
        retain(&mut rig, other, large, Scope::Alone),
        Err(Refusal::CannotRetain(15_000))
    );
}

#[test]
fn a_durable_subscription_keeps_its_selector_across_a_crash() {
    let mut rig = Rig::new();
    let request = durable("urgent", "a", "JMSPriority > 5");
    heard(&mut rig, &request);
    rig.crash();
    assert_eq!(publish(&mut rig, "a", text("low").priority(1)), Ok(0));
    assert_eq!(publish(&mut rig, "a", text("high").priority(8)), Ok(1));
    assert_eq!(heard(&mut rig, &request), ["high"]);
}

#[test]
fn a_publication_that_a_durable_subscriber_cannot_take_goes_to_nobody() {
    let mut rig = Rig::with(|setup| {
        setup.queue(DEAD).depth_max = 0;
        setup.queue(Q).depth_max = 1;
    });
    let (roomy, owner) = (durable("roomy", "a", ""), rig.user(Q));
    heard(&mut rig, &roomy);
    let narrow = Subscribe {
        destination: Some(owner.handle),
        ..durable("narrow", "a", "")
    };
    rig.step(|broker| broker.subscribe(owner.session, &narrow))
        .unwrap();
    assert_eq!(publish(&mut rig, "a", text("fits")), Ok(2));
    assert!(matches!(
        publish(&mut rig, "a", text("refused")),
        Err(Refusal::PublicationFailed(_))
    ));
    assert_eq!(heard(&mut rig, &roomy), ["fits"]);
}

#[test]
fn subscriptions_that_end_with_work_in_flight_leave_nothing() {
    for request in [durable("one", "a", ""), non_durable("a")] {
        let mut rig = Rig::new();
        let (user, subscription) = subscribe(&mut rig, &request);
        for body in ["taken", "left"] {
            publish(&mut rig, "a", text(body)).unwrap();
        }
        let taken = rig.take(user).unwrap();
        _ = rig.settle(user, &taken, Settlement::Consumed(Scope::Transaction));
        let (late, options) = (
            publisher(&mut rig, "a"),
            Publish {
                retain: false,
                skip_own: false,
                mark: None,
            },
        );
        rig.step(|broker| broker.publish(late.handle, text("late"), options, Scope::Transaction))
            .unwrap();
        _ = rig.step(|broker| broker.unsubscribe(subscription)).unwrap();
        rig.disconnect(user);
        _ = rig.commit(late);
        rig.finish();
        assert_eq!(publish(&mut rig, "a", text("unheard")), Ok(0));
        rig.assert_no_leak();
    }
}

#[test]
fn retained_publications_count_toward_the_bound_before_their_commit() {
    let mut rig = Rig::with(|setup| setup.limits.retained = 15_000);
    let (one, other) = (publisher(&mut rig, "a"), publisher(&mut rig, "b"));
    let large = text(&"x".repeat(10_000));
    retain(&mut rig, one, large.clone(), Scope::Transaction).unwrap();
    assert_eq!(
        retain(&mut rig, other, large.clone(), Scope::Transaction),
        Err(Refusal::CannotRetain(15_000))
    );
    _ = rig.rollback(one);
    assert_eq!(retain(&mut rig, other, large, Scope::Transaction), Ok(()));
}

#[test]
fn a_publication_is_refused_if_its_own_copies_would_take_a_durable_subscribers_room() {
    let mut rig = Rig::with(|setup| {
        setup.queue(DEAD).depth_max = 0;
        setup.queue(Q).depth_max = 1;
    });
    let owner = rig.user(Q);
    for name in ["one", "two"] {
        let request = Subscribe {
            destination: Some(owner.handle),
            ..durable(name, "a", "")
        };
        rig.step(|broker| broker.subscribe(owner.session, &request))
            .unwrap();
    }
    assert!(matches!(
        publish(&mut rig, "a", text("refused")),
        Err(Refusal::PublicationFailed(_))
    ));
    assert_eq!(rig.texts(Q), NOTHING);
}
