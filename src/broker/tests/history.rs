use std::time::Duration;

use mqgate_codecs::mq::{Feedback, Id, MessageType, Reason, ReportOptions};

use super::receipts::receipt_for;
use super::rig::*;
use super::stored::xid;
use crate::broker::definitions::{QueueDefinition, Remote};
use crate::broker::*;
use crate::message::Address;

impl Rig {
    pub fn history(&mut self) -> Vec<Record> {
        let (session, mut all) = (self.broker.connect(), Vec::new());
        loop {
            _ = self.step(|broker| broker.read_history(session));
            self.finish_reads();
            let (records, has_more) = self.broker.take_history(session);
            all.extend(records);
            if !has_more {
                self.broker.disconnect(session);
                return all;
            }
        }
    }

    fn story_of(&mut self, id: Id) -> Story {
        let mut story = Story::of(vec![id]);
        (self.history().into_iter()).for_each(|record| story.consider(record));
        story
    }

    /// Such as `Put, Arrived, COA Made`.
    pub fn story(&mut self, id: Id) -> String {
        let name = |record: &Record| {
            let report = record
                .subject
                .report
                .map(|kind| kind.name().unwrap_or("Exception"));
            let step = format!("{:?}", record.step);
            Vec::from_iter(report.into_iter().chain(step.split(' ').next())).join(" ")
        };
        Vec::from_iter(self.story_of(id).records.iter().map(name)).join(", ")
    }

    fn waits(&mut self, id: Id) -> Vec<Waiting> {
        let story = self.story_of(id);
        let waits = self.broker.waits(&story).into_iter();
        let own = waits.filter(|(record, _)| record.subject.report.is_none());
        own.map(|(_, waiting)| waiting).collect()
    }

    fn missing(&mut self) -> Vec<(Id, Vec<Feedback>)> {
        let mut confirmations = Confirmations::default();
        (self.history().into_iter()).for_each(|record| confirmations.consider(record));
        let open = confirmations.unconfirmed();
        open.map(|one| (one.put.subject.message_id, one.missing))
            .collect()
    }

    fn consume_uncommitted(&mut self, user: User) {
        let delivery = self.take(user).unwrap();
        _ = self.settle(user, &delivery, Settlement::Consumed(Scope::Transaction));
    }

    fn history_bytes(&self) -> usize {
        let entries = self
            .journal
            .live
            .values()
            .chain(self.journal.staged.values());
        entries
            .map(|entry| entry.head.len() + entry.body.len())
            .sum()
    }
}

const ARRIVED: &str = "Put, Arrived, COA Made, COA Arrived";

#[test]
fn a_transaction_shows_with_its_commit_and_each_rollback_is_told() {
    let mut rig = Rig::new();
    let user = rig.user(Q);
    rig.put(user, tracked("undone"), Scope::Transaction)
        .unwrap();
    _ = rig.rollback(user);
    let id = rig
        .put(user, tracked("a"), Scope::Transaction)
        .unwrap()
        .message_id;
    assert_eq!(rig.history(), []);
    _ = rig.commit(user);
    rig.finish();
    assert_eq!(
        (rig.story(id), rig.waits(id)),
        (ARRIVED.into(), vec![Waiting::Consumer])
    );

    rig.consume_uncommitted(user);
    _ = rig.rollback(user);
    rig.consume_uncommitted(user);
    assert_eq!(rig.waits(id), [Waiting::Settlement]);
    assert_eq!(rig.missing(), [(id, vec![Feedback::COD])]);
    _ = rig.commit(user);
    rig.finish();
    rig.crash();
    assert_eq!(
        rig.story(id),
        format!("{ARRIVED}, Delivered, RolledBack, Delivered, Consumed, COD Made, COD Arrived")
    );
    assert_eq!((rig.waits(id), rig.missing()), (vec![], vec![]));
}

#[test]
fn a_commit_that_a_crash_undoes_leaves_no_history() {
    let mut rig = Rig::new();
    let (id, user) = (rig.send(Q, tracked("a")), rig.user(Q));
    rig.consume_uncommitted(user);
    _ = rig.commit(user);
    rig.crash();
    assert_eq!(
        (rig.story(id), rig.waits(id)),
        (ARRIVED.into(), vec![Waiting::Consumer])
    );
}

#[test]
fn a_prepared_branch_keeps_its_history_for_its_verdict() {
    for (commits, ending) in [
        (true, "Consumed, COD Made, COD Arrived"),
        (false, "RolledBack"),
    ] {
        let mut rig = Rig::new();
        let (id, user) = (rig.send(Q, tracked("a")), rig.user(Q));
        rig.broker.xa_start(user.session, &xid(), false).unwrap();
        rig.consume_uncommitted(user);
        let volatile = rig
            .put(user, tracked("b").non_persistent(), Scope::Transaction)
            .unwrap()
            .message_id;
        rig.broker.xa_end(user.session, &xid(), false).unwrap();
        rig.broker.xa_prepare(user.session, &xid()).unwrap();
        rig.finish();
        rig.crash();
        assert_eq!(rig.story(id), format!("{ARRIVED}, Delivered"));
        let session = rig.broker.connect();
        _ = match commits {
            true => rig.broker.xa_commit(session, &xid(), false),
            false => rig.broker.xa_rollback(session, &xid()),
        };
        assert_eq!(rig.story(id), format!("{ARRIVED}, Delivered, {ending}"));
        assert_eq!(rig.story(volatile), "", "the crash ended it");
    }
}

#[test]
fn history_makes_no_commit_of_its_own_until_a_clean_stop() {
    let mut rig = Rig::new();
    let user = rig.user(Q);
    let mut put = || {
        rig.put(user, tracked("a").non_persistent(), Scope::Alone)
            .unwrap()
    };
    let ids = Vec::from_iter((0..1000).map(|_| put().message_id));
    assert!(rig.journal.unsynced.is_empty());
    rig.broker.save_history();
    rig.finish();
    rig.crash();
    for id in [ids[0], ids[999]] {
        assert_eq!(
            (rig.story(id), rig.waits(id)),
            (ARRIVED.into(), vec![Waiting::Nothing])
        );
    }
}

#[test]
fn a_plain_message_is_traced_only_on_a_queue_that_asks() {
    let mut rig = Rig::with(|setup| setup.queue(REPLIES).trace = true);
    rig.send(Q, text("untraced"));
    rig.consume(Q);
    assert_eq!((rig.history(), rig.journal.live.len()), (vec![], 1));
    let id = rig.send(REPLIES, text("traced").expiring(SECOND));
    rig.crash();
    rig.pass(SECOND);
    rig.finish();
    assert_eq!(rig.story(id), "Put, Arrived, Expired");
}

#[test]
fn history_keeps_the_newest_within_its_size_and_age() {
    const SIZE: usize = 20_000;
    let mut rig = Rig::with(|setup| setup.definitions.manager.history.bytes = SIZE);
    let mut ids = Vec::new();
    for number in 0..300 {
        let message = tracked("a").with(|envelope| envelope.persistent = number % 100 < 50);
        ids.push(rig.send(Q, message));
        rig.consume(Q);
        rig.consume(REPLIES);
        assert!(rig.history_bytes() < 3 * SIZE);
    }
    rig.broker.save_history();
    rig.finish();
    rig.crash();
    assert!((SIZE / 2..SIZE + 1000).contains(&rig.history_bytes()));
    assert_eq!(rig.story(ids[0]), "");
    assert!(rig.story(ids[290]).starts_with(ARRIVED));

    rig.pass(rig.setup.definitions.manager.history.age);
    assert_eq!(rig.history(), []);
    rig.send(Q, text("any commit"));
    rig.consume(Q);
    assert_eq!(rig.journal.durable.len(), 1, "only the id limit is left");
}

#[test]
fn a_route_tells_of_its_confirm_and_of_what_the_cod_rests_on() {
    const CONFIRMED: &str = "Put, Queued, Forwarded, Confirmed, COA Made, COA Arrived";
    let mut rig = Rig::new();
    let [answered, ignored] = ["a", "b"].map(|body| rig.send(OUT, tracked(body)));
    assert_eq!(rig.waits(answered), [Waiting::Forwarding]);
    rig.drain(OUT, Settlement::Confirmed);
    assert_eq!(rig.waits(answered), [Waiting::Receipt]);
    let session = rig.broker.connect();
    _ = rig.broker.receipt(session, receipt_for(answered));
    rig.pass(RECEIPT_TIMEOUT);
    assert_eq!(
        rig.story(answered),
        format!("{CONFIRMED}, Receipt, COD Made, COD Arrived")
    );
    assert_eq!(rig.story(ignored), format!("{CONFIRMED}, ReceiptGivenUp"));
    assert_eq!(rig.missing(), [(ignored, vec![Feedback::COD])]);

    let mut rig = Rig::with(|setup| setup.route().receipt_timeout = None);
    let id = rig.send(OUT, tracked("a"));
    rig.drain(OUT, Settlement::Confirmed);
    assert_eq!(
        rig.story(id),
        format!("{CONFIRMED}, HandedOff, COD Made, COD Arrived")
    );
}

#[test]
fn endless_retries_do_not_fill_the_history() {
    let mut rig = Rig::new();
    let (id, bridge) = (rig.send(OUT, tracked("a")), rig.user(OUT));
    for _ in 0..50 {
        let delivery = rig.take(bridge).unwrap();
        assert_eq!(rig.waits(id), [Waiting::Confirm]);
        _ = rig.settle(bridge, &delivery, Settlement::Released);
        rig.pass(Duration::from_secs(30));
    }
    assert_eq!(rig.story(id).matches("Forwarded").count(), 5);
}

#[test]
fn reports_from_another_queue_manager_confirm_the_message() {
    let mut rig = Rig::with(|setup| {
        let transmission = QueueDefinition {
            is_transmission: true,
            ..QueueDefinition::default()
        };
        setup.definitions.queues.insert("QM2".into(), transmission);
        let remote = setup.definitions.aliases.entry("FAR".into()).or_default();
        remote.target = "IN".into();
        remote.remote = Some(Remote {
            manager: "QM2".into(),
            transmission_queue: None,
        });
    });
    let correlation = Id::new(b"order 17");
    let message = tracked("a")
        .asking(ReportOptions::PASS_CORREL_ID)
        .with(|envelope| envelope.correlation_id = correlation);
    let session = rig.broker.connect();
    let handle = rig
        .broker
        .open(session, &Address::local("FAR"), Access::OUTPUT)
        .unwrap();
    let id = rig
        .put(User { session, handle }, message, Scope::Alone)
        .unwrap()
        .message_id;
    rig.drain("QM2", Settlement::Consumed(Scope::Alone));
    let mut missing = vec![Feedback::COA, Feedback::COD];
    while !missing.is_empty() {
        assert_eq!(rig.waits(id), [Waiting::Reports(missing.clone())]);
        rig.send(
            REPLIES,
            text("").with(|envelope| {
                (envelope.kind, envelope.feedback) = (MessageType::REPORT, missing.remove(0));
                envelope.correlation_id = correlation;
            }),
        );
    }
    let story = "Put, Queued, Forwarded, Confirmed, COA Put, COA Arrived, COD Put, COD Arrived";
    assert_eq!([rig.story(id), rig.story(correlation)], [story, story]);
    assert_eq!(rig.missing(), []);
}

#[test]
fn a_report_that_does_not_get_home_confirms_nothing() {
    for (has_room, fate) in [(true, "DeadLettered"), (false, "Lost")] {
        let mut rig = Rig::with(|setup| {
            setup.queue(REPLIES).put_enabled = false;
            setup.queue(DEAD).put_enabled = has_room;
        });
        let id = rig.send(Q, text("a").asking(ReportOptions::COA));
        assert_eq!(rig.story(id), format!("Put, Arrived, COA Made, COA {fate}"));
        assert_eq!(rig.missing(), [(id, vec![Feedback::COA])]);
    }
}

#[test]
fn a_replayed_message_is_as_it_was_and_gets_no_cod_for_the_move() {
    let mut rig = Rig::new();
    let id = rig.send(OUT, tracked("a").asking(ReportOptions::EXCEPTION));
    let before = rig.drain(OUT, Settlement::Undeliverable(Reason::NO_SUBS_MATCHED));
    assert_eq!(rig.waits(id), [Waiting::Replay]);
    let operator = rig.user(DEAD);
    let letter = rig.take(operator).unwrap();
    rig.broker.replay(operator.session, &letter).unwrap();
    _ = rig.commit(operator);
    rig.finish();
    assert_eq!(rig.visible(OUT)[0].message, before[0].message);
    assert_eq!(
        rig.story(id),
        "Put, Queued, Forwarded, GivenUp, DeadLettered, Exception Made, Exception Arrived, Replayed, Queued"
    );
}
