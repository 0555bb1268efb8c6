//! What works through any member: topics, temporary queues, dynamic queues and XA's verdicts.

use mqgate_codecs::mq::Id;

use super::rig::*;
use crate::broker::definitions::{DeliveryRules, Distribution, SYSTEM_TOPIC};
use crate::broker::tests::rig::*;
use crate::broker::tests::topics::{durable, non_durable};
use crate::broker::tests::xa::xid;
use crate::broker::*;
use crate::message::{Address, Message};

const TOPIC: &str = "news";

fn begin_subscribing(
    cluster: &mut Cluster,
    member: usize,
    request: &Subscribe,
) -> (Client, HandleId) {
    let mut own = None;
    let client = cluster.connect(member, |broker, session| {
        let subscribed = broker.subscribe(session, request).unwrap();
        own = Some(subscribed.subscription);
        subscribed.queue.unwrap()
    });
    (client, own.unwrap())
}

fn subscribe(cluster: &mut Cluster, member: usize, request: &Subscribe) -> Client {
    let (client, _) = begin_subscribing(cluster, member, request);
    cluster.finish();
    client
}

fn begin_publishing(cluster: &mut Cluster, member: usize, message: Message, retain: bool) {
    let (object, string) = (String::new(), TOPIC.to_owned());
    let topic = TopicName { object, string };
    let client = cluster.connect(member, |broker, it| broker.open_topic(it, &topic).unwrap());
    let options = Publish {
        retain,
        ..Publish::default()
    };
    _ = cluster.step(member, |it| {
        it.publish(client.handle, message, options, Scope::Alone)
            .unwrap()
    });
}

fn publish(cluster: &mut Cluster, member: usize, body: &str) {
    begin_publishing(cluster, member, text(body), false);
    cluster.finish();
}

#[test]
fn a_publication_reaches_every_members_subscribers_and_they_end_with_their_member() {
    let mut cluster = Cluster::new();
    let subscribers = [A, B, C].map(|member| subscribe(&mut cluster, member, &non_durable(TOPIC)));
    publish(&mut cluster, B, "1");
    assert_eq!(subscribers.map(|it| cluster.consume(it)), [["1"]; 3]);
    publish(&mut cluster, B, "2");
    cluster.kill(A);
    publish(&mut cluster, C, "3");
    for subscriber in [subscribers[B], subscribers[C]] {
        assert_eq!(cluster.consume(subscriber), ["2", "3"]);
        cluster.leave(subscriber);
    }
    cluster.assert_no_leak();
}

#[test]
fn a_subscription_is_answered_only_when_every_member_has_it() {
    let mut cluster = Cluster::new();
    let (client, _) = begin_subscribing(&mut cluster, A, &non_durable(TOPIC));
    cluster.finish_on(&[A, B]);
    assert_eq!(cluster.event(client), None);
    cluster.finish();
    assert_eq!(cluster.event(client), Some(Event::Done));
}

#[test]
fn a_durable_subscription_outlasts_its_member_and_resumes_on_any() {
    let (mut cluster, request) = (Cluster::new(), durable("d", TOPIC, ""));
    subscribe(&mut cluster, A, &request);
    publish(&mut cluster, B, "before");
    let dead = cluster.nodes[A].take().unwrap().life;
    publish(&mut cluster, C, "while it is down");
    cluster.database.lapse(dead);
    cluster.pass(SECOND);
    cluster.start(A);
    cluster.finish();
    publish(&mut cluster, A, "after");
    let (client, own) = begin_subscribing(&mut cluster, C, &request);
    assert_eq!(
        cluster.consume(client),
        ["before", "while it is down", "after"]
    );

    publish(&mut cluster, A, "unread");
    _ = cluster.step(C, |broker| broker.unsubscribe(own).unwrap());
    cluster.leave(client);
    publish(&mut cluster, B, "unheard");
    cluster.assert_no_leak();
}

#[test]
fn a_shared_subscription_that_two_members_make_at_once_is_one() {
    let mut cluster = Cluster::new();
    let request = Subscribe {
        shared: true,
        ..durable("d", TOPIC, "")
    };
    let clients = [A, B].map(|member| begin_subscribing(&mut cluster, member, &request).0);
    cluster.finish();
    for body in ["1", "2", "3", "4"] {
        publish(&mut cluster, C, body);
    }
    assert_eq!(clients.map(|it| cluster.consume(it).len()), [2, 2]);
    assert_eq!(
        cluster
            .database
            .shared
            .values()
            .filter(|it| !it.2.has_ended)
            .count(),
        1
    );
}

#[test]
fn a_partitioned_topic_gives_each_publication_to_one_member() {
    let mut cluster = Cluster::with(Distribution::default(), |setup| {
        let rules = DeliveryRules {
            is_partitioned: true,
            ..Default::default()
        };
        setup
            .definitions
            .topics
            .get_mut(SYSTEM_TOPIC)
            .unwrap()
            .rules = Some(rules);
    });
    let listeners = [A, A, B].map(|member| subscribe(&mut cluster, member, &non_durable(TOPIC)));
    let lasting = subscribe(&mut cluster, C, &durable("d", TOPIC, ""));
    for body in ["1", "2", "3", "4"] {
        publish(&mut cluster, C, body);
    }
    assert_eq!(
        listeners.map(|it| cluster.consume(it)),
        [["2", "4"], ["2", "4"], ["1", "3"]]
    );
    assert_eq!(cluster.consume(lasting).len(), 4);
}

#[test]
fn all_members_agree_on_the_retained_publication() {
    let mut cluster = Cluster::new();
    for member in [A, B] {
        begin_publishing(&mut cluster, member, text(&member.to_string()), true);
    }
    cluster.finish();
    let retained = |cluster: &mut Cluster| {
        [A, B, C].map(|member| {
            let client = subscribe(cluster, member, &non_durable(TOPIC));
            cluster.consume(client)
        })
    };
    assert_eq!(retained(&mut cluster), [["1"]; 3]);
    begin_publishing(&mut cluster, A, text("last").non_persistent(), true);
    cluster.finish();
    cluster.kill(C);
    cluster.start(C);
    assert_eq!(retained(&mut cluster), [["last"]; 3]);
}

#[test]
fn a_temporary_queue_takes_replies_from_any_member_and_moves_with_its_client() {
    let mut cluster = Cluster::new();
    let create = |broker: &mut Broker, it| broker.create_temporary_queue(it, "T").unwrap();
    cluster.connect(A, create);
    let first = cluster.consumer(A, "T");
    cluster.send(B, "T", text("1").non_persistent());
    assert_eq!(cluster.consume(first), ["1"]);

    let dead = cluster.nodes[A].take().unwrap().life;
    cluster.send(B, "T", text("lost with its queue"));
    let creator = cluster.connect(C, create);
    let second = cluster.consumer(C, "T");
    cluster.database.lapse(dead);
    cluster.pass(SECOND);
    cluster.send(B, "T", text("2"));
    assert_eq!(cluster.consume(second), ["2"]);
    for client in [second, creator] {
        cluster.leave(client);
    }
    assert!(
        cluster
            .broker(B)
            .check_address(&Address::local("T"))
            .is_err()
    );
    cluster.assert_no_leak();
}

#[test]
fn a_queue_that_two_members_create_at_once_is_one() {
    let mut cluster = Cluster::new();
    for member in [A, B] {
        let session = cluster.step(member, Broker::connect);
        _ = cluster.step(member, |broker| {
            broker.create_queue(session, "NEW").unwrap()
        });
    }
    for member in [A, B, C] {
        cluster.send(member, "NEW", text(&member.to_string()));
    }
    let consumer = cluster.consumer(C, "NEW");
    assert_eq!(cluster.consume(consumer), ["0", "1", "2"]);
    _ = cluster.step(C, |broker| {
        broker.delete_queue(consumer.handle, false).unwrap()
    });
    cluster.leave(consumer);
    assert_eq!(cluster.broker(A).named_queue_status("NEW"), None);
    cluster.assert_no_leak();
}

#[test]
fn a_prepared_branch_is_decided_through_any_member_before_or_after_its_takeover() {
    for (commits, is_late, decider) in [
        (true, true, B),
        (true, false, C),
        (false, true, C),
        (false, false, B),
    ] {
        let mut cluster = Cluster::new();
        cluster.send(A, Q, text("in"));
        let (client, output) = (cluster.consumer(A, Q), Address::local(SPREAD));
        cluster
            .step(A, |it| it.xa_start(client.session, &xid(), false))
            .unwrap();
        let taken = cluster.take(client).unwrap();
        cluster.settle(client, &taken, Settlement::Consumed(Scope::Transaction));
        let handle = cluster
            .step(A, |it| it.open(client.session, &output, Access::OUTPUT))
            .unwrap();
        (0..3).for_each(|_| {
            cluster.put(Client { handle, ..client }, text("out"), Scope::Transaction)
        });
        cluster
            .step(A, |it| it.xa_end(client.session, &xid(), false))
            .unwrap();
        cluster
            .step(A, |it| it.xa_prepare(client.session, &xid()))
            .unwrap();
        cluster.finish();
        cluster.nodes[A] = None;
        if is_late {
            cluster.database.lapse(client.life);
            cluster.pass(SECOND);
        }
        assert_eq!(cluster.broker(decider).xa_recover(), [xid()]);
        _ = cluster.step(decider, |broker| {
            let session = broker.connect();
            match commits {
                true => broker.xa_commit(session, &xid(), false).unwrap(),
                false => broker.xa_rollback(session, &xid()).unwrap(),
            }
        });
        cluster.finish();
        cluster.database.lapse(client.life);
        cluster.pass(SECOND * 7);

        let consumers = [Q, SPREAD].map(|queue| cluster.consumer(C, queue));
        let counts = consumers.map(|it| cluster.consume(it).len());
        assert_eq!(counts, if commits { [0, 3] } else { [1, 0] });
        assert_eq!(cluster.broker(B).xa_recover(), []);
        for client in consumers {
            cluster.leave(client);
        }
        cluster.assert_no_leak();
    }
}

/// The steps of the message itself, and what it and its reports wait for.
fn trace(cluster: &mut Cluster, member: usize, id: Id) -> (Vec<Step>, Vec<Waiting>) {
    let (session, mut story) = (cluster.step(member, Broker::connect), Story::of(vec![id]));
    let mut has_more = true;
    while has_more {
        _ = cluster.step(member, |broker| broker.read_history(session));
        cluster.finish();
        let records;
        (records, has_more) = cluster.step(member, |broker| broker.take_history(session));
        records
            .into_iter()
            .for_each(|record| story.consider(record));
    }
    let waits = cluster
        .broker(member)
        .waits(&story)
        .into_iter()
        .map(|it| it.1)
        .collect();
    let own = story
        .records
        .into_iter()
        .filter(|it| it.subject.report.is_none());
    (own.map(|record| record.step).collect(), waits)
}

#[test]
fn any_member_traces_a_message_through_all() {
    let (mut cluster, id) = (Cluster::new(), Id::new(b"id"));
    let pad = |cluster: &mut Cluster, member| {
        (0..300).for_each(|_| cluster.send(member, ERRORS, tracked("fills a page")));
        cluster.pass(SECOND);
    };
    pad(&mut cluster, C);
    cluster.send(B, OUT, tracked("traced").with(|it| it.message_id = id));
    pad(&mut cluster, B);
    assert_eq!(trace(&mut cluster, C, id).1, [Waiting::Forwarding]);
    let route = cluster.consumer(A, OUT);
    let taken = cluster.take(route).unwrap();
    cluster.settle(route, &taken, Settlement::Confirmed);
    cluster.finish();
    cluster.kill(B);
    for member in [A, C] {
        let (steps, waits) = trace(&mut cluster, member, id);
        let is_whole = matches!(
            steps[..],
            [
                Step::Put { .. },
                Step::Queued { .. },
                Step::Forwarded { .. },
                Step::Confirmed { .. }
            ]
        );
        assert!(is_whole, "{steps:?}");
        assert_eq!(waits, [Waiting::Receipt, Waiting::Consumer]);
    }
}

#[test]
fn a_retained_publication_that_loses_before_its_sync_is_not_kept() {
    let mut cluster = Cluster::new();
    begin_publishing(&mut cluster, C, text("wins"), true);
    cluster.finish_on(&[C]);
    cluster.hear(A);
    cluster.write(A);
    begin_publishing(&mut cluster, A, text("loses"), true);
    cluster.finish();
    for member in [A, B, C] {
        let client = subscribe(&mut cluster, member, &non_durable(TOPIC));
        assert_eq!(cluster.consume(client), ["wins"]);
    }
}

/// A listener takes each `Done` for the end of the connection's oldest call.
#[test]
fn no_later_call_of_a_connection_ends_before_its_subscription() {
    let mut cluster = Cluster::new();
    let (client, _) = begin_subscribing(&mut cluster, A, &non_durable(TOPIC));
    let open = |it: &mut Broker| it.open(client.session, &Address::local(Q), Access::OUTPUT);
    let handle = cluster.step(A, open).unwrap();
    cluster.put(Client { handle, ..client }, text("x"), Scope::Alone);
    let stranger = cluster.open(A, Q, Access::OUTPUT);
    cluster.put(stranger, text("y"), Scope::Alone);
    cluster.finish_on(&[A, B]);
    assert_eq!(
        [client, stranger].map(|it| cluster.event(it)),
        [None, Some(Event::Done)]
    );
    cluster.finish();
    assert_eq!(std::iter::from_fn(|| cluster.event(client)).count(), 2);
}

#[test]
fn every_member_spells_a_long_id_that_one_has_seen() {
    let (mut cluster, long) = (Cluster::new(), "ID:host-40000-1700000000000-1:1:1:1:7");
    cluster.step(A, |broker| {
        broker.remember_id(&crate::message::id_from_text(long), long)
    });
    cluster.finish();
    cluster.kill(C);
    cluster.start(C);
    let folded = crate::message::id_from_text(long);
    for member in [A, B, C] {
        assert_eq!(
            cluster.broker(member).spell_id(&folded).as_deref(),
            Some(long)
        );
    }
}
