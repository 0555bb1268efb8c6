//! When reports and dead letters are written. `message::tests` covers what is in them.

use mqgate_codecs::mq::{Feedback, MessageType, Reason, ReportOptions};

use super::rig::*;
use crate::broker::*;
use crate::message::Address;

const UNDELIVERABLE: Settlement = Settlement::Undeliverable(Reason::NOT_CONVERTED);

#[test]
fn a_report_is_correlated_with_its_message_and_has_an_id_of_its_own() {
    let mut rig = Rig::new();
    let id = rig.send(Q, tracked("a"));
    rig.consume(Q);
    let reports = rig.visible(REPLIES);
    let [coa, cod] = [0, 1].map(|index| &reports[index].message.envelope);
    for (report, feedback) in [(coa, Feedback::COA), (cod, Feedback::COD)] {
        assert_eq!(
            (report.kind, report.feedback, report.correlation_id),
            (MessageType::REPORT, feedback, id)
        );
        assert!(!report.message_id.is_none() && report.message_id != id);
    }
    assert_ne!(coa.message_id, cod.message_id);
}

#[test]
fn a_report_is_in_the_same_record_as_its_event() {
    let mut rig = Rig::new();
    let user = rig.user(Q);
    let sync_the_one_record = |rig: &mut Rig| {
        let [(commit, _)] = rig.journal.unsynced.make_contiguous() else {
            panic!("not one record")
        };
        let shape = (commit.add.len(), commit.remove.len());
        rig.finish();
        shape
    };
    rig.put(user, tracked("a"), Scope::Alone).unwrap();
    // Each record also adds one entry of history.
    assert_eq!(sync_the_one_record(&mut rig), (3, 0));
    let a = rig.take(user).unwrap();
    _ = rig.settle(user, &a, Settlement::Consumed(Scope::Alone));
    assert_eq!(sync_the_one_record(&mut rig), (2, 1));
    rig.crash();
    assert_eq!(rig.reports(), ["COA a", "COD a"]);
}

#[test]
fn reports_come_at_commit_and_never_after_a_rollback() {
    let mut rig = Rig::new();
    let user = rig.user(Q);
    let end = |rig: &mut Rig, commits| {
        _ = if commits {
            rig.commit(user)
        } else {
            rig.rollback(user)
        };
        rig.finish();
        rig.reports()
    };
    for (commits, expected) in [(false, &[][..]), (true, &["COA a"])] {
        rig.put(user, tracked("a"), Scope::Transaction).unwrap();
        assert_eq!(end(&mut rig, commits), expected);
    }
    for (commits, expected) in [(false, &["COA a"][..]), (true, &["COA a", "COD a"])] {
        let a = rig.take(user).unwrap();
        _ = rig.settle(user, &a, Settlement::Consumed(Scope::Transaction));
        rig.finish();
        assert_eq!(rig.reports(), ["COA a"]);
        assert_eq!(end(&mut rig, commits), expected);
    }
    rig.assert_no_leak();
}

#[test]
fn a_report_with_no_way_home_is_dead_lettered_and_the_put_stands() {
    let elsewhere = Address {
        manager: "QM2".into(),
        ..Address::local(Q)
    };
    for (reply_to, reason) in [
        (Address::local(REPLIES), Reason::Q_FULL),
        (Address::local("NONE"), Reason::UNKNOWN_OBJECT_NAME),
        (elsewhere, Reason::UNKNOWN_REMOTE_Q_MGR),
    ] {
        let mut rig = Rig::with(|setup| setup.queue(REPLIES).depth_max = 0);
        rig.send(Q, tracked("a").with(|e| e.reply_to = reply_to.clone()));
        rig.crash();
        let envelope = rig.visible(DEAD).remove(0).message.envelope.clone();
        let letter = envelope.dead_letter.unwrap();
        assert_eq!((envelope.feedback, letter.reason), (Feedback::COA, reason));
        assert_eq!(letter.destination.queue, reply_to.queue);
        assert_eq!(rig.texts(Q), ["a"]);
    }
}

#[test]
fn a_dead_letter_gets_an_exception_report_and_neither_coa_nor_cod() {
    let mut rig = Rig::new();
    let id = rig.send(OUT, tracked("a").asking(ReportOptions::EXCEPTION_WITH_DATA));
    rig.drain(OUT, UNDELIVERABLE);
    rig.crash();
    let letter = rig
        .drain(DEAD, Settlement::Consumed(Scope::Alone))
        .remove(0)
        .message;
    assert_eq!(
        (letter.envelope.message_id, text_of(&letter)),
        (id, "a".into())
    );
    let destination = &letter.envelope.dead_letter.as_ref().unwrap().destination;
    assert_eq!([&destination.queue, &destination.manager], [OUT, "QM1"]);
    assert_eq!(rig.reports(), ["2119 a"]);
    rig.assert_no_leak();
}

#[test]
fn a_message_that_is_dropped_or_asks_to_be_discarded_leaves_only_its_exception_report() {
    for (options, settlement) in [
        (ReportOptions::DISCARD_MSG, UNDELIVERABLE),
        (
            ReportOptions::empty(),
            Settlement::Dropped(Reason::NOT_CONVERTED),
        ),
    ] {
        let mut rig = Rig::new();
        rig.send(
            OUT,
            tracked("a").asking(ReportOptions::EXCEPTION_WITH_DATA | options),
        );
        rig.drain(OUT, settlement);
        assert_eq!((rig.depth(DEAD), rig.reports()), (0, vec!["2119 a".into()]));
    }
}

#[test]
fn a_message_that_cannot_be_dead_lettered_stays_where_it_is() {
    let changes: [fn(&mut Setup); 2] = [
        |setup| setup.definitions.manager.dead_letter_queue = None,
        |setup| setup.queue(DEAD).depth_max = 0,
    ];
    for change in changes {
        let mut rig = Rig::with(change);
        rig.send(OUT, text("a").asking(ReportOptions::EXCEPTION));
        let user = rig.user(OUT);
        let a = rig.take(user).unwrap();
        assert!(rig.broker.settle(user.session, &a, UNDELIVERABLE).is_err());
        rig.finish();
        assert_eq!((rig.texts(OUT), rig.reports()), (vec!["a".into()], vec![]));
        rig.assert_no_leak();
    }
}

#[test]
fn a_dead_letter_put_in_a_transaction_follows_it() {
    let mut rig = Rig::new();
    let user = rig.user(Q);
    for (body, commits) in [("a", false), ("b", true)] {
        let put = rig.broker.give_up_on(
            user.session,
            &text(body),
            crate::message::Address::local(Q),
            Reason::MSG_TOO_BIG_FOR_Q,
            Scope::Transaction,
        );
        assert_eq!(put, Ok(Progress::Done));
        _ = if commits {
            rig.commit(user)
        } else {
            rig.rollback(user)
        };
    }
    assert_eq!(rig.consume(DEAD), ["b"]);
    rig.assert_no_leak();
}
