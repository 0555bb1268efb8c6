//! Sticky groups and exclusive consumers.

use mqgate_codecs::jms::{GROUP_ID, GROUP_SEQUENCE, Value};

use super::rig::*;
use crate::broker::*;

fn take(rig: &mut Rig, user: User, affinity: Affinity, count_max: usize) -> Vec<String> {
    let get = Get {
        affinity,
        count_max,
        ..Get::one(GetMode::Take)
    };
    let taken = rig.get(user, get).unwrap();
    for delivery in &taken {
        _ = rig.settle(user, delivery, Settlement::Consumed(Scope::Alone));
    }
    texts(&taken)
}

/// The groups' names differ only beyond the 24 bytes of an MQ group id.
fn send(rig: &mut Rig, bodies: &str) {
    for body in bodies.split(' ') {
        let sequence = Value::Int(if body.ends_with('.') { -1 } else { 0 });
        let message = text(body).property(GROUP_ID, &*format!("{:>30}", &body[..1]));
        rig.send(Q, message.property(GROUP_SEQUENCE, sequence));
    }
}

#[test]
fn a_group_stays_with_its_consumer_until_that_closes_or_the_group_ends() {
    let mut rig = Rig::new();
    let [first, second] = [(); 2].map(|()| rig.user(Q));
    send(&mut rig, "a1 b1 a2 c1 b2.");
    assert_eq!(take(&mut rig, first, Affinity::Group, 2), ["a1", "b1"]);
    assert_eq!(take(&mut rig, second, Affinity::Group, 9), ["c1"]);
    assert_eq!(take(&mut rig, first, Affinity::Group, 9), ["a2", "b2."]);
    send(&mut rig, "a3 b3");
    assert_eq!(take(&mut rig, second, Affinity::Group, 9), ["b3"]);
    rig.disconnect(first);
    assert_eq!(take(&mut rig, second, Affinity::Group, 9), ["a3"]);
}

#[test]
fn an_exclusive_consumer_gets_everything_until_it_closes() {
    let mut rig = Rig::new();
    let [first, second] = [(); 2].map(|()| rig.user(Q));
    assert_eq!(take(&mut rig, first, Affinity::Queue, 1), NOTHING);
    let get = Get {
        affinity: Affinity::Queue,
        ..waiting_get()
    };
    assert_eq!(rig.get(second, get), None);
    send(&mut rig, "a1");
    assert_eq!(rig.answer(second), None);
    rig.disconnect(first);
    assert_eq!(texts(&rig.answer(second).unwrap()), ["a1"]);
}
