//! What the broker does for clients that prefetch, and redeliver by themselves.

use super::rig::{Rig, text, tracked};
use crate::broker::definitions::SYSTEM_DEAD_LETTER_QUEUE;
use crate::broker::{Delivery, Scope, Settlement};
use crate::message::parse_id;

const QUEUE: &str = "LENT";

fn rig() -> Rig {
    Rig::with(|setup| {
        _ = setup
            .definitions
            .queues
            .insert(QUEUE.to_owned(), Default::default())
    })
}

#[test]
fn a_loan_goes_back_to_its_holder_unless_that_has_closed() {
    let mut rig = rig();
    rig.send(QUEUE, text("lent"));
    let (holder, payer) = (rig.user(QUEUE), rig.user(QUEUE));
    let delivery = rig.take(holder).unwrap();
    let lend = |rig: &mut Rig| {
        rig.step(|broker| broker.consume_on_loan(holder.session, &delivery, payer.session))
            .unwrap()
    };
    lend(&mut rig);
    _ = rig.rollback(payer);
    rig.finish();
    assert_eq!(rig.texts(QUEUE), [""; 0]);

    lend(&mut rig);
    rig.disconnect(holder);
    _ = rig.rollback(payer);
    rig.finish();
    assert_eq!(rig.visible(QUEUE)[0].backout_count, 1);
}

#[test]
fn a_lightened_delivery_still_makes_its_report_and_its_dead_letter() {
    let (mut rig, body) = (rig(), "x".repeat(10_000));
    rig.send(QUEUE, tracked(&body));
    rig.send(QUEUE, text(&body));
    let (user, arrivals) = (rig.user(QUEUE), rig.reports().len());
    let mut deliveries = rig.take_all(user);
    deliveries.iter_mut().for_each(Delivery::lighten);
    for (delivery, settlement) in deliveries
        .iter()
        .zip([Settlement::Consumed(Scope::Alone), Settlement::Poison])
    {
        assert!(delivery.message.length() < 1000);
        _ = rig.settle(user, delivery, settlement);
    }
    rig.finish();
    assert_eq!((rig.depth(QUEUE), rig.reports().len()), (0, arrivals + 1));
    assert_eq!(rig.texts(SYSTEM_DEAD_LETTER_QUEUE), [body]);
}

#[test]
fn a_long_id_can_be_spelt_after_a_crash() {
    let (mut rig, later) = (rig(), "ID:host-1-2-3:9:8:7:6");
    let long = "ID:host-1-2-3:1:1:1:1";
    rig.step(|broker| broker.remember_id(&crate::message::id_from_text(long), long));
    rig.finish();
    rig.crash();
    let spelt = rig.step(|broker| broker.spell_id(&parse_id(later).unwrap()));
    assert_eq!(spelt.as_deref(), Some(later));
}
