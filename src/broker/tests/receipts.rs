//! COA and COD across a route.

use mqgate_codecs::mq::{Id, ReportOptions};

use super::rig::*;
use crate::broker::*;
use crate::message::DeliveryId;

const BOTH: [&str; 2] = ["COA a", "COD a"];

pub fn receipt_for(message_id: Id) -> Receipt {
    Receipt {
        peer: PEER.into(),
        message_id,
        delivery_id: None,
    }
}

fn receive(rig: &mut Rig, receipt: Receipt) {
    let user = rig.user(Q);
    let progress = rig.step(|broker| broker.receipt(user.session, receipt));
    rig.finish();
    assert_eq!(
        rig.events(user).len(),
        usize::from(progress == Progress::Pending)
    );
}

fn with_and_without_memory() -> [Rig; 2] {
    [Rig::new(), Rig::with(Setup::without_memory)]
}

#[test]
fn the_confirm_brings_the_coa_and_the_first_receipt_the_cod() {
    for persistent in [true, false] {
        for mut rig in with_and_without_memory() {
            let id = rig.send(OUT, tracked("a").with(|e| e.persistent = persistent));
            rig.drain(OUT, Settlement::Confirmed);
            assert_eq!(
                (rig.reports(), rig.broker.awaited_receipts()),
                (vec!["COA a".into()], 1)
            );
            for _ in 0..2 {
                receive(&mut rig, receipt_for(id));
                assert_eq!(rig.reports(), BOTH);
            }
            assert_eq!(rig.visible(REPLIES)[1].message.envelope.correlation_id, id);
            rig.assert_no_leak();
        }
    }
}

#[test]
fn a_receipt_that_overtakes_the_confirm_stands_for_it() {
    for late in [Settlement::Confirmed, Settlement::Released] {
        for mut rig in with_and_without_memory() {
            let id = rig.send(OUT, tracked("a"));
            let bridge = rig.user(OUT);
            let a = rig.take(bridge).unwrap();
            _ = rig.step(|broker| broker.receipt(bridge.session, receipt_for(id)));
            rig.finish_reads();
            assert_eq!(rig.journal.unsynced.len(), 1);
            _ = rig.settle(bridge, &a, late);
            rig.finish();
            assert_eq!(
                (rig.depth(OUT), rig.reports()),
                (0, BOTH.map(String::from).into())
            );
            rig.assert_no_leak();
        }
    }
}

#[test]
fn a_confirm_that_comes_while_the_receipt_waits_for_the_disk_changes_nothing() {
    let mut rig = Rig::with(Setup::without_memory);
    let id = rig.send(OUT, tracked("a"));
    let bridge = rig.user(OUT);
    let a = rig.take(bridge).unwrap();
    _ = rig.step(|broker| broker.receipt(bridge.session, receipt_for(id)));
    _ = rig.settle(bridge, &a, Settlement::Confirmed);
    rig.finish();
    assert_eq!(rig.events(bridge), [Event::Done, Event::Done]);
    assert_eq!(rig.reports(), BOTH);
    rig.assert_no_leak();
}

#[test]
fn a_receipt_counts_after_a_crash_whether_or_not_the_confirm_was_synced() {
    for is_synced in [false, true] {
        let mut rig = Rig::new();
        let id = rig.send(OUT, tracked("a"));
        let bridge = rig.user(OUT);
        let a = rig.take(bridge).unwrap();
        _ = rig.settle(bridge, &a, Settlement::Confirmed);
        if is_synced {
            rig.finish();
        }
        for _ in 0..2 {
            rig.crash();
            receive(&mut rig, receipt_for(id));
            assert_eq!(rig.reports(), BOTH);
        }
        assert_eq!(rig.depth(OUT), 0);
        rig.assert_no_leak();
    }
}

#[test]
fn a_repeated_receipt_is_not_acknowledged_before_the_first_is_durable() {
    let mut rig = Rig::new();
    let id = rig.send(OUT, tracked("a"));
    rig.drain(OUT, Settlement::Confirmed);
    // The peer sends it again on a new connection, and forgets it once that acknowledges it.
    let [lost, next] = [(); 2].map(|()| rig.user(Q));
    _ = rig.step(|broker| broker.receipt(lost.session, receipt_for(id)));
    rig.disconnect(lost);
    assert_eq!(
        rig.step(|broker| broker.receipt(next.session, receipt_for(id))),
        Progress::Pending
    );
    rig.finish();
    assert_eq!(rig.events(next), [Event::Done]);
}

#[test]
fn with_a_reused_message_id_a_receipt_means_the_oldest_unless_it_names_a_delivery() {
    let mut rig = Rig::new();
    let id = Id::new(b"reused");
    for body in ["a", "b", "c"] {
        rig.send(
            OUT,
            text(body)
                .asking(ReportOptions::COD_WITH_DATA)
                .with(|e| e.message_id = id),
        );
    }
    let c = rig.drain(OUT, Settlement::Confirmed)[2].id;
    rig.crash();
    for delivery_id in [Some(c), Some(c), None] {
        receive(
            &mut rig,
            Receipt {
                delivery_id,
                ..receipt_for(id)
            },
        );
    }
    assert_eq!(rig.reports(), ["COD c", "COD a"]);
}

#[test]
fn a_receipt_settles_only_what_was_sent_to_its_peer() {
    let mut rig = Rig::new();
    let sent = rig.send(OUT, tracked("a"));
    let delivery = rig.drain(OUT, Settlement::Confirmed)[0].id;
    let unsent = rig.send(OUT, tracked("unsent"));
    let local = rig.send(Q, text("local").asking(ReportOptions::COD));
    for receipt in [
        Receipt {
            peer: "other".into(),
            ..receipt_for(sent)
        },
        Receipt {
            delivery_id: Some(DeliveryId {
                store: 8,
                ..delivery
            }),
            ..receipt_for(sent)
        },
        Receipt {
            delivery_id: Some(delivery),
            ..receipt_for(unsent)
        },
        receipt_for(unsent),
        receipt_for(local),
    ] {
        receive(&mut rig, receipt);
    }
    assert_eq!(rig.reports(), ["COA a"]);
    assert_eq!([OUT, Q].map(|queue| rig.depth(queue)), [1, 1]);
}

#[test]
fn a_wait_ends_at_its_timeout_without_a_cod() {
    let mut rig = Rig::new();
    let id = rig.send(OUT, tracked("a"));
    rig.drain(OUT, Settlement::Confirmed);
    rig.pass(RECEIPT_TIMEOUT - SECOND);
    rig.crash();
    assert_eq!(rig.broker.next_deadline(), Some(NOON + RECEIPT_TIMEOUT));
    rig.pass(SECOND);
    receive(&mut rig, receipt_for(id));
    assert_eq!(rig.reports(), ["COA a"]);
    rig.assert_no_leak();
}

#[test]
fn a_second_wait_for_one_message_replaces_the_first_and_its_deadline() {
    use crate::broker::receipts::{Receipts, Wait};
    use crate::store::EntryId;
    let mut receipts = Receipts::default();
    for (entry, deadline) in [(EntryId(2), NOON), (EntryId(3), NOON + SECOND)] {
        let persistent = true;
        let wait = Wait {
            entry,
            deadline,
            persistent,
        };
        receipts.wait((PEER.into(), Id::NONE, EntryId(1)), wait);
    }
    assert_eq!(
        (receipts.count(), receipts.next_deadline()),
        (1, Some(NOON + SECOND))
    );
}

#[test]
fn at_the_limit_on_waits_the_oldest_ends() {
    let mut rig = Rig::with(|setup| setup.limits.awaited_receipts = 2);
    let ids = ["a", "b", "c"].map(|body| {
        let id = rig.send(OUT, text(body).asking(ReportOptions::COD_WITH_DATA));
        rig.drain(OUT, Settlement::Confirmed);
        rig.pass(SECOND);
        id
    });
    for id in ids {
        receive(&mut rig, receipt_for(id));
    }
    assert_eq!(rig.reports(), ["COD b", "COD c"]);
    rig.assert_no_leak();
}

#[test]
fn on_handoff_the_confirm_brings_both_reports() {
    let mut rig = Rig::with(|setup| setup.route().receipt_timeout = None);
    let id = rig.send(OUT, tracked("a"));
    rig.drain(OUT, Settlement::Confirmed);
    assert_eq!(rig.reports(), BOTH);
    receive(&mut rig, receipt_for(id));
    assert_eq!(rig.reports(), BOTH);
    rig.assert_no_leak();
}

#[test]
fn a_message_that_expired_after_a_failed_attempt_gets_no_cod() {
    for mut rig in with_and_without_memory() {
        let id = rig.send(
            OUT,
            tracked("a")
                .asking(ReportOptions::EXPIRATION)
                .expiring(SECOND),
        );
        let bridge = rig.user(OUT);
        rig.take(bridge).unwrap();
        rig.disconnect(bridge);
        rig.pass(SECOND);
        receive(&mut rig, receipt_for(id));
        assert_eq!(rig.reports(), ["EXPIRATION "]);
        rig.assert_no_leak();
    }
}

#[test]
fn a_repeated_receipt_never_removes_an_unsent_message_that_reuses_the_id() {
    let mut rig = Rig::new();
    let id = rig.send(OUT, tracked("first"));
    rig.drain(OUT, Settlement::Confirmed);
    receive(&mut rig, receipt_for(id));
    rig.send(
        OUT,
        tracked("second").with(|envelope| envelope.message_id = id),
    );
    rig.crash();

    receive(&mut rig, receipt_for(id));
    assert_eq!(rig.texts(OUT), ["second"]);
    assert_eq!(rig.reports(), ["COA first", "COD first"]);
    // It may have been its own, and then no other will come.
    rig.drain(OUT, Settlement::Confirmed);
    assert_eq!(rig.reports()[2..], ["COA second", "COD second"]);
    assert_eq!(rig.broker.awaited_receipts(), 0);
}
