//! The age of a queue's oldest message.

use super::rig::*;
use crate::broker::*;

fn age(rig: &mut Rig) -> Option<u64> {
    let status = rig.step(|broker| broker.named_queue_status(Q)).unwrap();
    status.oldest_age.map(|age| age.as_secs())
}

#[test]
fn it_is_that_of_the_first_put_whatever_the_order_and_survives_a_crash() {
    let mut rig = Rig::new();
    assert_eq!(age(&mut rig), None);
    for (body, priority) in [("old", 4), ("urgent", 9), ("idle", 0)] {
        rig.send(Q, text(body).with(|envelope| envelope.priority = priority));
        rig.pass(SECOND * 10);
    }
    rig.crash();
    let user = rig.user(Q);
    for (body, age_before) in [("urgent", 30), ("old", 30), ("idle", 10)] {
        assert_eq!(rig.receive(user).unwrap(), body);
        assert_eq!(age(&mut rig), Some(age_before));
        _ = rig.commit(user);
        rig.finish();
    }
    assert_eq!(age(&mut rig), None);
}

#[test]
fn a_message_has_none_until_it_is_committed_and_due() {
    let mut rig = Rig::new();
    let user = rig.user(Q);
    rig.put(user, text("open"), Scope::Transaction).unwrap();
    rig.send(
        Q,
        text("late").with(|envelope| envelope.deliver_at = Some(NOON + SECOND * 60)),
    );
    rig.pass(SECOND * 59);
    assert_eq!(age(&mut rig), None);
    _ = rig.rollback(user);
    rig.pass(SECOND * 6);
    assert_eq!(age(&mut rig), Some(5));
}
