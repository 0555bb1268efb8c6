//! Messages whose time is up.

use mqgate_codecs::mq::ReportOptions;

use super::rig::*;
use crate::broker::*;
use crate::message::Message;

fn short_lived(body: &str) -> Message {
    text(body)
        .expiring(SECOND)
        .asking(ReportOptions::EXPIRATION_WITH_DATA | ReportOptions::COD)
}

#[test]
fn a_message_is_gone_at_its_deadline_without_being_read() {
    let mut rig = Rig::with(Setup::without_memory);
    rig.send(Q, text("a").expiring(2 * SECOND));
    rig.send(Q, text("b"));
    assert_eq!(rig.broker.next_deadline(), Some(NOON + 2 * SECOND));
    rig.pass(SECOND);
    assert_eq!(rig.texts(Q), ["a", "b"]);
    rig.pass(SECOND);
    assert!(rig.journal.reads.is_empty());
    assert_eq!(rig.texts(Q), ["b"]);
    rig.assert_no_leak();
}

#[test]
fn an_expiration_report_is_written_once_even_if_a_crash_interrupts_it() {
    let mut rig = Rig::new();
    rig.send(Q, short_lived("a"));
    rig.pass(SECOND);
    for _ in 0..2 {
        rig.crash();
        assert_eq!(
            (rig.depth(Q), rig.reports()),
            (0, vec!["EXPIRATION a".into()])
        );
    }
    rig.assert_no_leak();
}

#[test]
fn an_expired_backlog_is_hidden_at_once_and_read_a_little_at_a_time() {
    let mut rig = Rig::with(Setup::without_memory);
    for number in 0..100 {
        rig.send(
            Q,
            short_lived(&number.to_string()).with(|e| e.persistent = number % 2 == 0),
        );
    }
    rig.pass(SECOND);
    assert!(rig.journal.reads.len() < 20);
    let user = rig.user(Q);
    rig.step(|broker| broker.get(user.handle, Get::one(GetMode::Take)))
        .unwrap();
    assert_eq!(rig.answer(user), Some(vec![]));
    rig.finish();
    assert_eq!(
        rig.reports(),
        Vec::from_iter((0..100).map(|number| format!("EXPIRATION {number}")))
    );
    rig.assert_no_leak();
}

#[test]
fn a_taken_message_expires_only_if_it_comes_back() {
    for (commits, expected) in [(true, "COD "), (false, "EXPIRATION a")] {
        let mut rig = Rig::new();
        rig.send(Q, short_lived("a"));
        let [user, next] = [(); 2].map(|()| rig.user(Q));
        let a = rig.take(user).unwrap();
        _ = rig.settle(user, &a, Settlement::Consumed(Scope::Transaction));
        rig.get(next, waiting_get());
        rig.pass(SECOND);
        _ = if commits {
            rig.commit(user)
        } else {
            rig.rollback(user)
        };
        rig.finish();
        assert_eq!(
            (rig.answer(next), rig.reports()),
            (None, vec![expected.into()])
        );
        rig.assert_no_leak();
    }
}

#[test]
fn a_get_whose_message_expires_while_it_is_read_goes_on_to_the_next() {
    let mut rig = Rig::with(Setup::without_memory);
    rig.send(Q, text("a").expiring(SECOND));
    rig.send(Q, text("b"));
    let user = rig.user(Q);
    rig.step(|broker| broker.get(user.handle, Get::one(GetMode::Take)))
        .unwrap();
    rig.pass(SECOND);
    rig.finish();
    assert_eq!(texts(&rig.answer(user).unwrap()), ["b"]);
}
