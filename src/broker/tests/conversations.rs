//! Reply addresses across a peer, and the queues that the broker keeps for routes.

use std::sync::Arc;
use std::time::Duration;

use mqgate_codecs::jms::Selector;
use mqgate_codecs::mq::Id;

use super::rig::*;
use crate::broker::*;
use crate::message::Address;

const NAME: &str = "MQGATE.REPLY.1";
const MINUTE: Duration = Duration::from_secs(60);
const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);

fn with_feed(queue: &str, feed: Feed) -> Rig {
    Rig::with(|setup| {
        let route = Route {
            feed: Some(feed),
            ..setup.route().clone()
        };
        setup.routes.insert(queue.to_owned(), route);
    })
}

fn ask(rig: &mut Rig, peer: &str, delivery: u64, reply_queue: &str) -> Progress {
    let question = Question {
        delivery,
        message_key: format!("id {delivery}"),
        correlation_key: Some("shared".into()),
        reply_to: Address::local(reply_queue),
        is_request: true,
        ..Question::default()
    };
    let session = rig.broker.connect();
    rig.step(|broker| broker.ask(session, peer, question, RECEIPT_TIMEOUT))
}

fn quoted(rig: &Rig, peer: &str, id: &str) -> Option<u64> {
    Some(rig.broker.question(peer, Quote::Id(id), |_| true)?.delivery)
}

/// Puts a message from an asker on [`Q`], which asks for a COA and a COD.
fn take_in(rig: &mut Rig) -> Result<bool, Refusal> {
    let asker = Asker {
        name: NAME.into(),
        ..Asker::default()
    };
    let message = tracked("a").with(|envelope| envelope.reply_to = Address::local(NAME));
    let user = rig.user(Q);
    let put = |broker: &mut Broker| {
        broker
            .put(user.handle, message, Scope::Transaction)
            .map(|_| true)
    };
    let outcome = rig.step(|broker| broker.with_asker(PEER, asker, put));
    _ = rig.commit(user);
    rig.finish();
    outcome
}

#[test]
fn a_question_is_durable_before_it_may_be_sent_and_is_known_only_to_its_peer() {
    let mut rig = Rig::new();
    assert_eq!(ask(&mut rig, PEER, 1, REPLIES), Progress::Pending);
    assert_eq!(ask(&mut rig, PEER, 1, REPLIES), Progress::Pending);
    rig.finish();
    assert_eq!(ask(&mut rig, PEER, 1, REPLIES), Progress::Done);
    rig.crash();
    assert_eq!(quoted(&rig, PEER, "id 1"), Some(1));
    assert_eq!(quoted(&rig, "other", "id 1"), None);
    assert_eq!(
        rig.broker.question("other", Quote::Delivery(1), |_| true),
        None
    );

    rig.pass(RECEIPT_TIMEOUT);
    assert_eq!(quoted(&rig, PEER, "id 1"), None);
    rig.assert_no_leak();
}

#[test]
fn a_shared_id_means_the_oldest_unanswered_question_whose_requester_is_still_there() {
    let mut rig = Rig::new();
    for (delivery, queue) in [(1, "GONE"), (2, REPLIES), (3, Q)] {
        _ = ask(&mut rig, PEER, delivery, queue);
    }
    for expected in [2, 3, 1] {
        assert_eq!(quoted(&rig, PEER, "shared"), Some(expected));
        rig.step(|broker| broker.note_answered(PEER, expected));
        rig.finish();
        rig.crash();
    }
    rig.pass(9 * MINUTE);
    assert_eq!(quoted(&rig, PEER, "id 3"), Some(3));
    rig.pass(MINUTE);
    rig.assert_no_leak();
}

#[test]
fn a_peers_questions_crowd_out_only_its_own_oldest() {
    let mut rig = Rig::with(|setup| setup.limits.conversations = 5_000);
    _ = ask(&mut rig, "other", 1, REPLIES);
    for delivery in 2..100 {
        _ = ask(&mut rig, PEER, delivery, REPLIES);
    }
    rig.finish();
    assert!(other_than_history(&rig.journal.durable) < 15);
    assert_eq!(quoted(&rig, "other", "id 1"), Some(1));
    assert_eq!(quoted(&rig, PEER, "id 2"), None);
    assert_eq!(quoted(&rig, PEER, "id 99"), Some(99));
}

#[test]
fn an_askers_name_leads_to_its_peer_until_its_time_is_up_and_its_answers_have_left() {
    let replies = replies_queue(PEER);
    let mut rig = with_feed(&replies, Feed::Replies);
    assert_eq!(take_in(&mut rig), Ok(true));
    rig.crash();
    assert_eq!(rig.consume(Q), ["a"]);
    let session = rig.broker.connect();
    let handle = rig
        .broker
        .open(session, &Address::local(NAME), Access::OUTPUT)
        .unwrap();
    _ = rig
        .put(User { session, handle }, text("reply"), Scope::Alone)
        .unwrap();
    let unaddressed = rig.try_send(&replies, text("stray"));
    assert_eq!(unaddressed, Err(Refusal::NoDestination(replies.clone())));

    rig.pass(WEEK);
    assert!(rig.broker.asker(NAME).is_some());
    assert_eq!(
        texts(&rig.drain(&replies, Settlement::Confirmed)),
        ["a", "a", "reply"]
    );
    rig.pass(10 * MINUTE);
    assert!(rig.broker.check_address(&Address::local(NAME)).is_err());
    rig.assert_no_leak();
}

#[test]
fn a_refused_put_leaves_no_asker() {
    let mut rig = with_feed(&replies_queue(PEER), Feed::Replies);
    rig.setup.queue(Q).put_enabled = false;
    rig.crash();
    assert_eq!(take_in(&mut rig), Err(Refusal::PutInhibited(Q.into())));
    assert_eq!(rig.broker.asker(NAME), None);
    rig.assert_no_leak();
}

#[test]
fn a_reply_that_may_be_for_another_message_never_stands_in_for_the_confirm() {
    let mut rig = Rig::new();
    let message_id = rig.send(OUT, tracked("a"));
    let route = rig.user(OUT);
    let delivery = rig.take(route).unwrap();
    let receipt = Receipt {
        peer: PEER.into(),
        message_id,
        delivery_id: Some(delivery.id),
    };
    _ = rig.step(|broker| broker.presume_receipt(route.session, receipt));
    rig.finish();
    assert_eq!((rig.depth(OUT), rig.reports().len()), (1, 0));
    _ = rig.settle(route, &delivery, Settlement::Confirmed);
    rig.finish();
    assert_eq!(rig.reports(), ["COA a", "COD a"]);
}

#[test]
fn a_route_from_a_topic_keeps_what_it_selects_under_the_publishers_id() {
    let feed = Feed::Topic {
        filter: "prices/#".into(),
        selector: Some(Arc::new(Selector::parse("region = 'EU'").unwrap())),
    };
    let mut rig = with_feed("FEED", feed);
    let ids: Vec<Id> = [("prices/a", "EU"), ("prices/a", "US"), ("news", "EU")]
        .map(|(topic, region)| {
            let (object, string) = (String::new(), topic.to_owned());
            let session = rig.broker.connect();
            let handle = rig
                .broker
                .open_topic(session, &TopicName { object, string });
            let user = User {
                session,
                handle: handle.unwrap(),
            };
            let message = tracked(topic).property("region", region);
            rig.put(user, message, Scope::Alone).unwrap().message_id
        })
        .into();
    rig.finish();
    rig.crash();
    assert_eq!(rig.reports(), NOTHING);
    assert_eq!(
        texts(&rig.drain("FEED", Settlement::Confirmed)),
        ["prices/a"]
    );
    assert_eq!(
        rig.visible(REPLIES)[0].message.envelope.correlation_id,
        ids[0]
    );
}
