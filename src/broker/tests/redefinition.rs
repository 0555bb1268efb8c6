//! New definitions and routes for a broker that holds messages.

use super::rig::*;
use crate::broker::definitions::{AliasDefinition, DeliverySequence};
use crate::broker::*;
use crate::message::{Address, Message};

fn try_reload(rig: &mut Rig, change: impl FnOnce(&mut Setup)) -> Result<(), Vec<String>> {
    change(&mut rig.setup);
    let (definitions, routes) = (rig.setup.definitions.clone(), rig.setup.routes.clone());
    rig.step(|broker| broker.redefine(&definitions, &routes))
}

fn reload(rig: &mut Rig, change: impl FnOnce(&mut Setup)) {
    try_reload(rig, change).unwrap();
}

fn route(rig: &mut Rig, order: Option<RouteOrder>) {
    let route = order.map(|order| Route {
        order,
        ..Setup::default().routes[OUT].clone()
    });
    reload(rig, |setup| {
        setup.routes = Vec::from_iter(route.map(|it| (OUT.to_owned(), it)))
            .into_iter()
            .collect()
    });
}

fn grouped(body: &str) -> Message {
    let mut message = text(body);
    message.envelope.grouping.group_id = mqgate_codecs::mq::Id::new(b"g");
    message
}

#[test]
fn a_queue_that_gains_a_route_orders_the_groups_that_it_holds() {
    let mut rig = Rig::with(|setup| setup.routes.clear());
    let producer = rig.user(OUT);
    rig.send(OUT, grouped("1"));
    rig.put(producer, grouped("2"), Scope::Transaction).unwrap();
    route(&mut rig, Some(RouteOrder::Key));
    _ = rig.commit(producer);
    rig.send(OUT, grouped("3").priority(9));
    let bridge = rig.user(OUT);
    for expected in ["1", "2", "3"] {
        let window = rig.take_all(bridge);
        assert_eq!(texts(&window), [expected]);
        _ = rig.settle(bridge, &window[0], Settlement::Confirmed);
        rig.finish();
    }
    rig.assert_no_leak();
}

#[test]
fn a_queue_that_loses_its_route_frees_its_groups_and_forgets_its_receipts() {
    let mut rig = Rig::new();
    let message_id = rig.send(OUT, tracked("asks"));
    rig.send(OUT, grouped("1"));
    rig.send(OUT, grouped("2"));
    let bridge = rig.user(OUT);
    let sent = rig.take_all(bridge);
    route(&mut rig, None);
    rig.disconnect(bridge);
    let consumer = rig.user(OUT);
    let taken = rig.take_all(consumer);
    assert_eq!(texts(&taken), ["asks", "1", "2"]);
    rig.disconnect(consumer);
    assert_eq!(rig.consume(OUT).len(), 3);
    let reports = rig.reports();
    let receipt = Receipt {
        peer: PEER.into(),
        message_id,
        delivery_id: Some(sent[0].id),
    };
    let session = rig.broker.connect();
    _ = rig.step(|broker| broker.receipt(session, receipt));
    rig.finish();
    assert_eq!(reports, ["COD asks"]);
    assert_eq!(rig.reports(), reports);
    rig.assert_no_leak();
}

#[test]
fn no_run_of_reloads_loses_a_message_or_lets_one_pass_its_like() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::new();
        let (mut sent, mut received) = (Vec::new(), Vec::new());
        let (taker, mut held) = (rig.user(OUT), Vec::new());
        for number in 0..40 {
            match random.u8(..8) {
                0 | 1 => route(
                    &mut rig,
                    [None, Some(RouteOrder::Key), Some(RouteOrder::Arrival)][random.usize(..3)],
                ),
                2 => reload(&mut rig, |setup| {
                    let queue = setup.queue(OUT);
                    queue.rules.default_unit_of_order = random.bool();
                    queue.sequence =
                        [DeliverySequence::Fifo, DeliverySequence::Priority][random.usize(..2)];
                }),
                3 if held.is_empty() => held.extend(rig.take(taker)),
                3 => {
                    let (delivery, keeps) = (held.remove(0), random.bool());
                    received.extend(keeps.then(|| text_of(&delivery.message)));
                    let settlement = if keeps {
                        Settlement::Consumed(Scope::Alone)
                    } else {
                        Settlement::Released
                    };
                    _ = rig.settle(taker, &delivery, settlement);
                    rig.finish();
                }
                _ => {
                    let class = random.choice(["a", "b", "g", "x"]).unwrap();
                    let body = format!("{class}{number:02}");
                    rig.send(
                        OUT,
                        match class {
                            "g" => grouped(&body).priority(2),
                            "x" => text(&body).priority(4),
                            key => text(&body).keyed(key).priority(random.i32(0..10)),
                        },
                    );
                    sent.push(body);
                }
            }
        }
        rig.disconnect(taker);
        received.extend(rig.consume(OUT));
        for all in [&mut sent, &mut received] {
            all.sort_by_key(|body| body.chars().next());
        }
        assert_eq!(received, sent, "seed {seed}");
        rig.assert_no_leak();
    }
}

#[test]
fn a_queue_that_is_no_longer_defined_goes_only_when_it_is_empty_and_closed() {
    let mut rig = Rig::new();
    rig.send(Q, text("kept"));
    let (user, route) = (rig.user(REPLIES), rig.user(ERRORS));
    rig.broker.set_user(user.session, "app");
    let exists = |rig: &Rig| {
        [Q, REPLIES, ERRORS].map(|name| rig.broker.object(Family::Queue, name).is_some())
    };
    reload(&mut rig, |setup| {
        setup
            .definitions
            .queues
            .retain(|name, _| [DEAD, OUT].contains(&&**name))
    });
    assert_eq!(exists(&rig), [true, true, false]);
    assert_eq!(rig.consume(Q), ["kept"]);
    rig.disconnect(user);
    rig.disconnect(route);
    reload(&mut rig, |_| {});
    assert_eq!(exists(&rig), [false; 3]);
}

#[test]
fn one_obstacle_keeps_every_change_out_and_all_are_named() {
    let mut rig = Rig::new();
    for queue in [Q, REPLIES, ERRORS] {
        rig.send(queue, text("in the way"));
    }
    let refused = try_reload(&mut rig, |setup| {
        setup.queue(OUT).put_enabled = false;
        setup.queue(Q).rules.unit_of_work = true;
        setup.queue(REPLIES).is_transmission = true;
        setup.definitions.queues.remove(ERRORS);
        (setup.definitions.aliases).insert(ERRORS.into(), AliasDefinition::default());
    });
    assert_eq!(refused.unwrap_err().len(), 3);
    rig.send(OUT, text("still allowed"));
}

#[test]
fn a_moved_alias_must_be_opened_again_and_what_an_application_inhibited_stays_so() {
    let point = |setup: &mut Setup, target: &str| {
        let alias = AliasDefinition {
            target: target.into(),
            ..Default::default()
        };
        setup.definitions.aliases.insert("A".into(), alias);
    };
    let mut rig = Rig::with(|setup| point(setup, Q));
    let (by_alias, direct) = (rig.user("A"), rig.user(REPLIES));
    let inhibited = Inhibited {
        put: true,
        get: false,
    };
    _ = rig
        .step(|broker| broker.inhibit(direct.handle, inhibited))
        .unwrap();
    reload(&mut rig, |_| {});
    rig.put(by_alias, text("before"), Scope::Alone).unwrap();
    reload(&mut rig, |setup| point(setup, ERRORS));
    assert!(rig.put(by_alias, text("stale"), Scope::Alone).is_err());
    rig.send("A", text("after"));
    assert_eq!([rig.texts(Q), rig.texts(ERRORS)], [["before"], ["after"]]);
    assert_eq!(
        rig.try_send(REPLIES, text("no")),
        Err(Refusal::PutInhibited(REPLIES.into()))
    );
}

#[test]
fn a_route_from_a_topic_is_subscribed_while_it_is_configured() {
    const FED: &str = "MQGATE.TOPIC.1";
    let mut rig = Rig::new();
    let is_fed = |rig: &Rig| rig.broker.subscriptions.deliver_to(FED);
    reload(&mut rig, |setup| {
        let feed = Some(Feed::Topic {
            filter: "a/#".into(),
            selector: None,
        });
        let route = Route {
            feed,
            ..setup.route().clone()
        };
        setup.routes.insert(FED.into(), route);
    });
    assert!(is_fed(&rig));
    reload(&mut rig, |setup| _ = setup.routes.remove(FED));
    assert!(!is_fed(&rig));
    assert!(rig.broker.check_address(&Address::local(FED)).is_err());
}
