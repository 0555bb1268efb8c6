//! Where messages go, when they move, and what a takeover keeps.

use mqgate_codecs::mq::{Id, MessageFlags, Reason};

use super::rig::*;
use crate::broker::definitions::{Balance, Distribution};
use crate::broker::tests::rig::*;
use crate::broker::*;
use crate::store::Completion;
use crate::store::cluster::ClusterCompletion;

fn spread(change: impl FnOnce(&mut Distribution)) -> Cluster {
    let mut distribution = Distribution::default();
    change(&mut distribution);
    Cluster::with(distribution, |_| {})
}

fn send_many(cluster: &mut Cluster, member: usize, count: usize) {
    (0..count).for_each(|number| cluster.send(member, SPREAD, text(&number.to_string())));
}

fn holder(cluster: &Cluster, queue: &str) -> usize {
    let depths = cluster.depths(queue);
    assert_eq!(
        depths.iter().filter(|depth| **depth > 0).count(),
        1,
        "{depths:?}"
    );
    depths.iter().position(|depth| *depth > 0).unwrap()
}

#[test]
fn a_reload_moves_no_key_to_another_member() {
    let mut cluster = Cluster::new();
    let reload = |cluster: &mut Cluster| {
        let (definitions, routes) = (
            cluster.setup.definitions.clone(),
            cluster.setup.routes.clone(),
        );
        cluster.step(A, |broker| broker.redefine(&definitions, &routes))
    };
    cluster.setup.queue(SPREAD).depth_max = 7;
    cluster.setup.route().order = RouteOrder::Arrival;
    assert_eq!(reload(&mut cluster), Ok(()));
    cluster.setup.queue(SPREAD).rules.distribution = None;
    cluster.setup.routes.clear();
    assert_eq!(reload(&mut cluster).unwrap_err().len(), 2);
}

#[test]
fn sends_are_balanced_and_follow_the_preferences() {
    let mut cluster = Cluster::new();
    send_many(&mut cluster, A, 30);
    assert_eq!(cluster.depths(SPREAD), [10, 10, 10]);
    cluster.consumer(B, SPREAD);
    send_many(&mut cluster, A, 5);
    assert_eq!(cluster.depths(SPREAD), [10, 15, 10]);

    let mut cluster = spread(|it| (it.prefers_local, it.prefers_consumers) = (true, false));
    cluster.consumer(B, SPREAD);
    send_many(&mut cluster, C, 5);
    assert_eq!(cluster.depths(SPREAD), [0, 0, 5]);

    let mut cluster = spread(|it| it.balance = Balance::Random);
    send_many(&mut cluster, A, 300);
    let depths = cluster.depths(SPREAD);
    assert!(
        depths != [100; 3] && depths.iter().all(|it| (70..130).contains(it)),
        "{depths:?}"
    );
}

#[test]
fn messages_leave_a_member_without_consumers_after_the_delay() {
    let mut cluster = Cluster::new();
    send_many(&mut cluster, A, 1800);
    let consumer = cluster.consumer(C, SPREAD);
    cluster.pass(SECOND * 4);
    assert_eq!(cluster.depths(SPREAD), [600; 3]);
    cluster.pass(SECOND * 2);
    assert_eq!(cluster.depths(SPREAD), [0, 0, 1800]);
    assert_eq!(cluster.consume(consumer).len(), 1800);
    cluster.leave(consumer);
    cluster.assert_no_leak();

    let mut cluster = spread(|it| it.forward_delay = None);
    send_many(&mut cluster, A, 3);
    cluster.consumer(C, SPREAD);
    cluster.pass(SECOND * 60);
    assert_eq!(cluster.depths(SPREAD), [1; 3]);
}

#[test]
fn a_unit_or_group_lies_on_one_member_whoever_sends_it() {
    let grouped = |number: i32| {
        text("g").with(|it| {
            (it.grouping.group_id, it.grouping.sequence) = (Id::new(b"g"), number);
            it.grouping.flags = MessageFlags::IN_GROUP;
        })
    };
    let kinds: [&dyn Fn(i32) -> _; 3] = [
        &|_| text("o").keyed("o"),
        &|number| text("w").part_of("w", number, number == 6),
        &grouped,
    ];
    for kind in kinds {
        let mut cluster = spread(|it| it.forward_delay = None);
        cluster.send(A, SPREAD, kind(1));
        // The choice for a new unit now falls on another member.
        let other = (holder(&cluster, SPREAD) + 1) % 3;
        cluster.consumer(other, SPREAD);
        (2..=6).for_each(|number| cluster.send(number as usize % 3, SPREAD, kind(number)));
        assert_ne!(holder(&cluster, SPREAD), other);
    }
}

#[test]
fn a_unit_moves_whole_with_its_counts_and_not_while_it_is_processed() {
    let mut cluster = Cluster::new();
    for body in ["1", "2", "3"] {
        cluster.send(A, SPREAD, text(body).keyed("k"));
    }
    let home = holder(&cluster, SPREAD);
    let (first, second) = (
        cluster.consumer(home, SPREAD),
        cluster.consumer((home + 1) % 3, SPREAD),
    );
    let taken = cluster.take(first).unwrap();
    cluster.settle(first, &taken, Settlement::Consumed(Scope::Transaction));
    cluster.step(home, |broker| broker.close(first.handle));
    cluster.pass(SECOND * 30);
    assert_eq!(cluster.depths(SPREAD)[home], 3);

    cluster.leave(first);
    cluster.pass(SECOND);
    cluster.send(home, SPREAD, text("4").keyed("k"));
    let again = cluster.take(second).unwrap();
    assert_eq!((again.id, again.backout_count), (taken.id, 1));
    cluster.settle(second, &again, Settlement::Released);
    assert_eq!(cluster.consume(second), ["1", "2", "3", "4"]);
    cluster.leave(second);
    cluster.assert_no_leak();
}

#[test]
fn the_rest_of_a_begun_unit_of_work_stays_whole_when_it_moves() {
    let mut cluster = Cluster::with(Distribution::default(), |it| {
        it.queue(Q).rules.unit_of_work = true
    });
    for (member, number) in [(A, 3), (B, 1), (C, 2)] {
        cluster.send(
            member,
            Q,
            text(&number.to_string()).part_of("u", number, number == 3),
        );
    }
    let first = cluster.consumer(B, Q);
    let part = cluster.take(first).unwrap();
    cluster.settle(first, &part, Settlement::Consumed(Scope::Alone));
    cluster.leave(first);
    let second = cluster.consumer(C, Q);
    assert_eq!(cluster.consume(second), ["2", "3"]);
    cluster.leave(second);
    cluster.assert_no_leak();
}

#[test]
fn a_plain_queue_keeps_its_order_and_a_get_that_does_not_wait_finds_it_anywhere() {
    let mut cluster = Cluster::new();
    (0..6)
        .for_each(|number| cluster.send(number % 3, Q, text(&number.to_string()).non_persistent()));
    cluster.send(
        A,
        Q,
        text("late").with(|it| it.deliver_at = Some(NOON + SECOND * 9)),
    );
    assert_eq!(cluster.depths(Q), [7, 0, 0]);
    let browser = cluster.open(B, Q, Access::BROWSE);
    let seen = cluster.get(browser, Get::one(GetMode::Browse { after: None }));
    assert_eq!(texts(&seen.unwrap()), ["0"]);
    let consumer = cluster.open(C, Q, Access::INPUT);
    assert_eq!(cluster.consume(consumer), ["0", "1", "2", "3", "4", "5"]);
    cluster.pass(SECOND * 10);
    assert_eq!(cluster.consume(consumer), ["late"]);
}

#[test]
fn a_reply_goes_to_the_get_that_waits_for_its_id() {
    for queue in [REPLIES, SPREAD] {
        let mut cluster = Cluster::new();
        let askers = [A, B].map(|member| cluster.consumer(member, queue));
        let id = |client: Client| Id::new(&[client.member as u8 + 1]);
        let ask = |cluster: &mut Cluster, client| {
            let mut get = waiting_get();
            get.matching.correlation_id = Some(id(client));
            cluster.get(client, get)
        };
        let reply = |to| text("reply").with(|it| it.correlation_id = id(to));
        for asker in [askers, askers].concat() {
            assert_eq!(ask(&mut cluster, asker), None);
            cluster.send(C, queue, reply(asker));
            assert_eq!(texts(&cluster.answer(asker).unwrap()), ["reply"]);
            cluster.send(C, queue, reply(asker));
            assert_eq!(texts(&ask(&mut cluster, asker).unwrap()), ["reply"]);
        }
    }
}

#[test]
fn a_takeover_keeps_ids_and_marks_just_what_consumers_had() {
    let mut cluster = Cluster::new();
    let doomed = cluster.consumer(A, Q);
    for body in ["had", "unseen", "untouched"] {
        cluster.send(B, Q, text(body));
    }
    let [had, unseen] = [(); 2].map(|()| cluster.take(doomed).unwrap());
    cluster.settle(doomed, &unseen, Settlement::Released);
    cluster.finish();
    cluster.kill(A);
    let survivor = cluster.consumer(C, Q);
    let found = [(); 3].map(|()| cluster.take(survivor).unwrap());
    assert_eq!(found.each_ref().map(|it| it.backout_count), [1, 0, 0]);
    assert_eq!([found[0].id, found[1].id], [had.id, unseen.id]);
}

#[test]
fn a_delivery_waits_for_its_record_and_a_fenced_member_makes_none() {
    let mut cluster = Cluster::new();
    let paused = cluster.consumer(A, Q);
    cluster.send(A, Q, text("once"));
    cluster.database.lapse(paused.life);
    cluster.advance(SECOND);
    cluster.finish_on(&[B, C]);
    cluster
        .step(A, |broker| broker.get(paused.handle, waiting_get()))
        .unwrap();
    assert_eq!(cluster.answer(paused), None);
    cluster.finish();
    assert!(cluster.nodes[A].is_none());
    let survivor = cluster.consumer(B, Q);
    assert_eq!(cluster.consume(survivor), ["once"]);
}

#[test]
fn the_bridges_and_their_receipts_pass_to_one_survivor() {
    let mut cluster = Cluster::new();
    let owners = |cluster: &Cluster| {
        let has = |member: &usize| {
            cluster.nodes[*member]
                .as_ref()
                .is_some_and(|it| it.broker.has_bridges())
        };
        Vec::from_iter((A..=C).filter(has))
    };
    assert_eq!(owners(&cluster), [A]);
    for member in [B, C] {
        cluster.send(member, OUT, tracked(&member.to_string()));
    }
    let route = cluster.consumer(A, OUT);
    let [confirmed, unconfirmed] = [(); 2].map(|()| cluster.take(route).unwrap());
    cluster.settle(route, &confirmed, Settlement::Confirmed);
    cluster.finish();
    cluster.kill(A);
    cluster.start(A);
    cluster.pass(SECOND);

    let [heir] = owners(&cluster)[..] else {
        panic!()
    };
    let route = cluster.consumer(heir, OUT);
    assert_eq!(cluster.take(route).unwrap().id, unconfirmed.id);
    let receipt = Receipt {
        peer: PEER.into(),
        message_id: confirmed.message.envelope.message_id,
        delivery_id: Some(confirmed.id),
    };
    _ = cluster.step(heir, |broker| broker.receipt(route.session, receipt));
    let sender = cluster.consumer(A, REPLIES);
    assert_eq!(cluster.consume(sender), ["1", "1"]);
}

#[test]
fn a_get_by_id_draws_nothing_from_a_route() {
    let (mut cluster, id) = (Cluster::new(), Id::new(b"id"));
    cluster.send(B, OUT, tracked("x").with(|it| it.message_id = id));
    let (asker, mut get) = (cluster.consumer(B, OUT), waiting_get());
    get.matching.message_id = Some(id);
    assert_eq!(cluster.get(asker, get), None);
    assert_eq!(cluster.depths(OUT), [1, 0, 0]);
}

#[test]
fn the_depth_limit_counts_all_members() {
    let mut cluster = Cluster::with(Distribution::default(), |it| it.queue(SPREAD).depth_max = 6);
    send_many(&mut cluster, A, 6);
    cluster.pass(SECOND);
    let producer = cluster.open(B, SPREAD, Access::OUTPUT);
    let refusal = cluster.step(B, |it| it.put(producer.handle, text("x"), Scope::Alone));
    assert_eq!(refusal.unwrap_err().reason(), Reason::Q_FULL);
}

#[test]
fn a_member_that_is_cut_off_acknowledges_nothing() {
    let mut cluster = Cluster::new();
    let client = cluster.connect(A, |broker, it| {
        broker.create_temporary_queue(it, "T").unwrap()
    });
    let producer = cluster.open(A, "T", Access::OUTPUT);
    cluster.finish();
    let cut = Completion::Cluster(ClusterCompletion::Reachable(false));
    cluster
        .step(A, |broker| broker.handle_completion(cut))
        .unwrap();
    let message = text("x").non_persistent();
    let accepted = cluster.step(A, |it| it.put(producer.handle, message, Scope::Alone));
    assert_eq!(accepted.unwrap().progress, Progress::Pending);
    assert!(cluster.broker(client.member).check_store().is_err());
}

#[test]
fn a_segment_is_refused_where_it_would_leave_its_unit_of_order() {
    let mut cluster = spread(|_| {});
    let handle = cluster.open(A, SPREAD, Access::OUTPUT).handle;
    let mut put = |message: crate::message::Message| {
        let segment = message.with(|it| {
            (it.grouping.group_id, it.grouping.flags) = (Id::new(b"g"), MessageFlags::SEGMENT);
        });
        cluster.step(A, |broker| {
            broker.put(handle, segment, Scope::Alone).map(drop)
        })
    };
    assert_eq!(
        put(text("s").keyed("o")),
        Err(Refusal::SegmentedUnit(SPREAD.into()))
    );
    assert_eq!(put(text("s")), Ok(()));
}

#[test]
fn a_message_that_reaches_a_member_as_it_starts_is_queued_once() {
    let mut cluster = spread(|_| {});
    cluster.kill(C);
    cluster.start(C);
    cluster.advance(SECOND);
    cluster.finish_on(&[A, B]);
    let sender = cluster.open(A, SPREAD, Access::OUTPUT);
    (0..3).for_each(|_| cluster.put(sender, text("once"), Scope::Alone));
    cluster.finish_on(&[A, B]);

    cluster.write(C);
    while !cluster.delay_fetch(C) && cluster.hear(C) {}
    cluster.finish();
    assert_eq!(cluster.depths(SPREAD), [1, 1, 1]);
}
