//! Order, matching, waiting and limits on a local queue.

use std::time::Duration;

use mqgate_codecs::mq::{Id, MessageType};

use super::rig::*;
use crate::broker::definitions::DeliverySequence;
use crate::broker::*;
use crate::message::{Address, Message};

#[test]
fn messages_leave_by_priority_or_by_arrival_even_after_a_restart() {
    for (sequence, expected) in [
        (DeliverySequence::Priority, ["b", "d", "c", "a", "e"]),
        (DeliverySequence::Fifo, ["a", "b", "c", "d", "e"]),
    ] {
        let mut rig = Rig::with(|setup| setup.queue(Q).sequence = sequence);
        for (body, priority) in [("a", 0), ("b", 9), ("c", 4), ("d", 200), ("e", 0)] {
            rig.send(Q, text(body).priority(priority));
        }
        assert_eq!(rig.texts(Q), expected);
        rig.crash();
        assert_eq!(rig.consume(Q), expected);
        rig.assert_no_leak();
    }
}

#[test]
fn a_browser_passes_over_taken_messages_and_goes_on_from_a_removed_one() {
    let mut rig = Rig::new();
    for body in ["a", "b", "c"] {
        rig.send(Q, text(body));
    }
    let user = rig.user(Q);
    let [a, _b] = [(); 2].map(|()| rig.take(user).unwrap());
    assert_eq!(rig.texts(Q), ["c"]);
    _ = rig.settle(user, &a, Settlement::Consumed(Scope::Alone));
    rig.finish();
    let after = Some(Place::from_bytes(a.place.to_bytes()));
    assert_eq!(
        texts(&rig.get(user, Get::one(GetMode::Browse { after })).unwrap()),
        ["c"]
    );
    rig.disconnect(user);
    assert_eq!(rig.texts(Q), ["b", "c"]);
}

#[test]
fn a_get_matches_either_id_or_both() {
    let mut rig = Rig::new();
    let id = |name: &str| Id::new(name.as_bytes());
    let send = |rig: &mut Rig, body: &str| {
        let ids = (id(&body[..1]), id(&body[1..]));
        rig.send(
            Q,
            text(body).with(|e| (e.message_id, e.correlation_id) = ids),
        );
    };
    let take = |rig: &mut Rig, message: Option<&str>, correlation: Option<&str>| {
        let matching = Matching {
            message_id: message.map(id),
            correlation_id: correlation.map(id),
            ..Matching::default()
        };
        let user = rig.user(Q);
        let found = rig.get(
            user,
            Get {
                matching,
                count_max: 9,
                ..Get::one(GetMode::Take)
            },
        );
        rig.disconnect(user);
        texts(&found.unwrap())
    };
    for body in ["ax", "by", "ay"] {
        send(&mut rig, body);
    }
    assert_eq!(take(&mut rig, Some("a"), None), ["ax", "ay"]);
    assert_eq!(take(&mut rig, None, Some("y")), ["by", "ay"]);
    assert_eq!(take(&mut rig, Some("a"), Some("y")), ["ay"]);
    assert_eq!(take(&mut rig, Some("b"), Some("x")), NOTHING);
    // By now the indexes exist, and must follow changes.
    rig.consume(Q);
    send(&mut rig, "bx");
    assert_eq!(take(&mut rig, Some("b"), None), ["bx"]);
    assert_eq!(take(&mut rig, None, Some("x")), ["bx"]);
}

#[test]
fn an_answer_is_bounded_by_count_and_bytes_but_holds_at_least_one_message() {
    let mut rig = Rig::new();
    for body in ["aaa", "bbb", "ccc"] {
        rig.send(Q, text(body));
    }
    let user = rig.user(Q);
    for (count_max, bytes_max, expected) in
        [(2, 99, 2), (9, 4, 2), (9, 1, 1), (0, 0, 1), (9, 99, 3)]
    {
        let get = Get {
            count_max,
            bytes_max,
            ..Get::one(GetMode::Browse { after: None })
        };
        assert_eq!(rig.get(user, get).unwrap().len(), expected);
    }
}

#[test]
fn waiting_gets_are_served_oldest_first_and_one_that_does_not_match_blocks_nobody() {
    let mut rig = Rig::new();
    let [choosy, first, second] = [(); 3].map(|()| rig.user(Q));
    let matching = Matching {
        correlation_id: Some(Id::new(b"x")),
        ..Matching::default()
    };
    assert_eq!(
        rig.get(
            choosy,
            Get {
                matching,
                ..waiting_get()
            }
        ),
        None
    );
    assert_eq!(
        [first, second].map(|user| rig.get(user, waiting_get())),
        [None, None]
    );

    rig.send(Q, text("a"));
    assert_eq!(texts(&rig.answer(first).unwrap()), ["a"]);
    assert_eq!([choosy, second].map(|user| rig.answer(user)), [None, None]);
    rig.disconnect(first);
    assert_eq!(texts(&rig.answer(second).unwrap()), ["a"]);
}

#[test]
fn a_get_that_stops_waiting_or_is_closed_takes_nothing() {
    let mut rig = Rig::new();
    let [stopped, closed] = [(); 2].map(|()| rig.user(Q));
    for user in [stopped, closed] {
        rig.get(user, waiting_get());
    }
    assert_eq!(
        rig.broker.get(stopped.handle, waiting_get()),
        Err(Refusal::GetInProgress)
    );
    for _ in 0..2 {
        rig.step(|broker| broker.stop_waiting(stopped.handle));
    }
    rig.step(|broker| broker.close(closed.handle));
    rig.send(Q, text("a"));
    assert_eq!(
        [stopped, closed].map(|user| rig.answer(user)),
        [Some(vec![]), None]
    );
    assert_eq!(rig.texts(Q), ["a"]);
}

#[test]
fn the_depth_limit_counts_uncommitted_puts_and_unsettled_gets() {
    let mut rig = Rig::with(|setup| setup.queue(Q).depth_max = 2);
    let user = rig.user(Q);
    rig.send(Q, text("a"));
    rig.take(user).unwrap();
    rig.put(user, text("b"), Scope::Transaction).unwrap();
    let full = Refusal::QueueFull {
        queue: Q.into(),
        depth_max: 2,
    };
    assert_eq!(rig.try_send(Q, tracked("c")), Err(full));
    assert_eq!(rig.reports(), NOTHING);
    rig.disconnect(user);
    rig.send(Q, text("d"));
    assert_eq!(rig.consume(Q), ["a", "d"]);
    rig.assert_no_leak();
}

#[test]
fn puts_and_gets_are_refused_with_mqs_reasons() {
    let mut rig = Rig::with(|setup| {
        setup.definitions.manager.message_length_max = 4;
        setup.queue(Q).message_length_max = 3;
        setup.queue(REPLIES).put_enabled = false;
        setup.queue(REPLIES).get_enabled = false;
    });
    rig.send(Q, text("abc"));
    for (queue, message, reason) in [
        (Q, text("abcd"), 2030),
        (Q, text("abcde"), 2031),
        (REPLIES, text(""), 2051),
        (Q, text("").with(|e| e.kind = MessageType::REQUEST), 2027),
        (
            Q,
            tracked("").with(|e| e.reply_to = Address::default()),
            2027,
        ),
    ] {
        assert_eq!(rig.try_send(queue, message).unwrap_err().reason().0, reason);
    }
    let user = rig.user(REPLIES);
    assert_eq!(
        rig.broker
            .get(user.handle, waiting_get())
            .unwrap_err()
            .reason()
            .0,
        2016
    );
    assert_eq!(rig.texts(Q), ["abc"]);
}

#[test]
fn a_handle_allows_only_what_it_was_opened_for() {
    let mut broker = Rig::with(|setup| setup.definitions.manager.handles_max = 2).broker;
    let session = broker.connect();
    let mut open = |address: Address, access| broker.open(session, &address, access);
    let elsewhere = Address {
        manager: "QM2".into(),
        ..Address::local(Q)
    };
    assert_eq!(
        open(elsewhere, Access::OUTPUT),
        Err(Refusal::UnknownManager("QM2".into()))
    );
    assert_eq!(
        open(Address::local("q"), Access::OUTPUT),
        Err(Refusal::UnknownQueue("q".into()))
    );
    let [input, output] =
        [Access::INPUT, Access::OUTPUT].map(|access| open(Address::local(Q), access).unwrap());
    assert_eq!(
        open(Address::local(Q), Access::BROWSE),
        Err(Refusal::TooManyHandles(2))
    );

    assert_eq!(
        broker.put(input, text(""), Scope::Alone),
        Err(Refusal::NotOpenForOutput)
    );
    assert_eq!(
        broker.get(output, waiting_get()),
        Err(Refusal::NotOpenForInput)
    );
    let browse = Get::one(GetMode::Browse { after: None });
    assert_eq!(broker.get(input, browse), Err(Refusal::NotOpenForBrowse));
    broker.disconnect(session);
    assert_eq!(
        broker.get(input, waiting_get()),
        Err(Refusal::UnknownHandle)
    );
}

#[test]
fn exclusive_input_shuts_out_other_getters_but_not_browsers() {
    let mut broker = Rig::new().broker;
    let (session, queue) = (broker.connect(), Address::local(Q));
    let exclusive = Access {
        input: Some(Input::Exclusive),
        ..Access::default()
    };
    for (first, second) in [(exclusive, Access::INPUT), (Access::INPUT, exclusive)] {
        let holder = broker.open(session, &queue, first).unwrap();
        let browser = broker.open(session, &queue, Access::BROWSE).unwrap();
        broker.close(browser);
        assert_eq!(
            broker.open(session, &queue, second),
            Err(Refusal::InUse(Q.into()))
        );
        broker.close(holder);
    }
}

#[test]
fn a_queue_that_is_no_longer_defined_keeps_its_messages() {
    let mut rig = Rig::new();
    rig.send(Q, text("a"));
    rig.setup.definitions.queues.remove(Q);
    rig.crash();
    assert_eq!(rig.consume(Q), ["a"]);
}

#[test]
fn ids_are_never_reused_even_if_nothing_was_stored_and_the_clock_goes_back() {
    let mut rig = Rig::new();
    let mut ids = Vec::new();
    for _ in 0..3 {
        let message_id = rig.send(Q, text("").non_persistent());
        ids.push((message_id.0, rig.visible(Q)[0].id.number));
        rig.broker.advance(crate::message::Timestamp(0));
        rig.crash();
    }
    assert!(ids.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1), "{ids:?}");
    rig.assert_no_leak();
}

#[test]
fn giving_back_a_browsed_message_leaves_it_with_the_handle_that_took_it() {
    let mut rig = Rig::new();
    rig.send(Q, text("a"));
    let user = rig.user(Q);
    let browse = Get::one(GetMode::Browse { after: None });
    let browsed = rig.get(user, browse).unwrap().remove(0);
    let taken = rig.take(user).unwrap();
    _ = rig.settle(user, &browsed, Settlement::Released);
    _ = rig.settle(user, &taken, Settlement::Consumed(Scope::Alone));
    rig.finish();
    assert_eq!(rig.texts(Q), NOTHING);
}

/// What three waiting buffers get of six messages that are committed together.
fn shares(run: usize, lull: Duration, message: fn(u8) -> Message) -> [usize; 3] {
    let mut rig = Rig::new();
    let [sender, buffers @ ..] = [(); 4].map(|()| rig.user(Q));
    let get = Get {
        prefetches: true,
        count_max: 10,
        run,
        ..waiting_get()
    };
    for buffer in buffers {
        assert_eq!(rig.get(buffer, get.clone()), None);
    }
    rig.pass(lull);
    for number in 0..6 {
        _ = rig
            .put(sender, message(number), Scope::Transaction)
            .unwrap();
    }
    _ = rig.commit(sender);
    rig.finish();
    buffers.map(|buffer| rig.answer(buffer).map_or(0, |run| run.len()))
}

#[test]
fn waiting_buffers_share_evenly_except_for_runs_of_a_steady_stream_without_keys() {
    let plain = |_| text("x");
    let ordered = |number: u8| text("x").keyed(&number.to_string());
    let grouped = |number| text("x").with(|it| it.grouping.group_id = Id::new(&[1, number]));
    assert_eq!(shares(1, Duration::ZERO, plain), [2, 2, 2]);
    assert_eq!(shares(4, Duration::ZERO, plain), [4, 2, 0]);
    assert_eq!(shares(4, Duration::from_secs(1), plain), [2, 2, 2]);
    assert_eq!(shares(4, Duration::ZERO, ordered), [2, 2, 2]);
    assert_eq!(shares(4, Duration::ZERO, grouped), [2, 2, 2]);
}
