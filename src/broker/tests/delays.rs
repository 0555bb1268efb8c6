//! Delivery delay.

use super::rig::*;
use crate::broker::*;
use crate::message::Message;

fn delayed(body: &str, seconds: u32) -> Message {
    text(body).with(|envelope| envelope.deliver_at = Some(NOON + SECOND * seconds))
}

#[test]
fn a_delayed_message_wakes_a_getter_at_its_time_even_after_a_crash() {
    let mut rig = Rig::new();
    rig.send(Q, delayed("late", 10));
    rig.send(Q, text("now"));
    rig.crash();
    assert_eq!(rig.consume(Q), ["now"]);
    assert_eq!(rig.broker.next_deadline(), Some(NOON + SECOND * 10));
    let user = rig.user(Q);
    assert_eq!(rig.get(user, waiting_get()), None);
    rig.pass(SECOND * 9);
    rig.finish();
    assert_eq!(rig.answer(user), None);
    rig.pass(SECOND);
    rig.finish();
    assert_eq!(texts(&rig.answer(user).unwrap()), ["late"]);
}

#[test]
fn the_end_of_a_delay_does_not_show_an_uncommitted_message() {
    for commits in [false, true] {
        let mut rig = Rig::new();
        let user = rig.user(Q);
        rig.put(user, delayed("a", 1), Scope::Transaction).unwrap();
        rig.pass(SECOND * 2);
        assert_eq!(rig.texts(Q), NOTHING);
        _ = if commits {
            rig.commit(user)
        } else {
            rig.rollback(user)
        };
        rig.finish();
        assert_eq!(rig.consume(Q), Vec::from_iter(commits.then_some("a")));
        rig.assert_no_leak();
    }
}

#[test]
fn a_message_that_expires_during_its_delay_is_never_seen() {
    let mut rig = Rig::new();
    rig.send(Q, delayed("a", 10).expiring(SECOND));
    for _ in 0..2 {
        rig.pass(SECOND * 5);
        assert_eq!(rig.texts(Q), NOTHING);
    }
    rig.assert_no_leak();
}
