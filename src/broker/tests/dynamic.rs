//! Deleting a dynamic queue while work on it is in flight.

use super::rig::*;
use crate::broker::definitions::{ModelDefinition, QueueDefinition};
use crate::broker::*;
use crate::message::Address;

const MADE: &str = "MADE";

/// With the queue's creator. Non-persistent messages overflow to the journal, where a leak shows.
fn made(permanent: bool) -> (Rig, User) {
    let mut rig = Rig::with(|setup| {
        setup.without_memory();
        let model = ModelDefinition {
            queue: QueueDefinition::default(),
            permanent,
        };
        setup.definitions.models.insert("MODEL".into(), model);
    });
    let creator = make(&mut rig);
    (rig, creator)
}

fn make(rig: &mut Rig) -> User {
    let session = rig.broker.connect();
    let (handle, _) = rig
        .step(|broker| broker.open_model(session, "MODEL", MADE, Access::OUTPUT))
        .unwrap();
    rig.finish();
    User { session, handle }
}

fn exists(rig: &mut Rig) -> bool {
    let session = rig.broker.connect();
    rig.broker
        .open(session, &Address::local(MADE), Access::OUTPUT)
        .is_ok()
}

#[test]
fn work_on_a_deleted_temporary_queue_leaves_nothing_and_misses_its_namesake() {
    for commits in [false, true] {
        let (mut rig, creator) = made(false);
        for body in ["got", "held", "left"] {
            rig.send(MADE, text(body).non_persistent());
        }
        rig.send(
            MADE,
            text("delayed")
                .non_persistent()
                .with(|e| e.deliver_at = Some(NOON + SECOND)),
        );
        let user = rig.user(MADE);
        let got = rig.take(user).unwrap();
        _ = rig.settle(user, &got, Settlement::Consumed(Scope::Transaction));
        rig.take(user).unwrap();
        rig.put(user, text("put").non_persistent(), Scope::Transaction)
            .unwrap();
        let reader = rig.user(MADE);
        rig.step(|broker| broker.get(reader.handle, waiting_get()))
            .unwrap();

        rig.disconnect(creator);
        rig.finish();
        assert_eq!(
            rig.events(reader),
            [Event::Got(reader.handle, Err(Refusal::QueueDeleted))]
        );
        make(&mut rig);
        _ = if commits {
            rig.commit(user)
        } else {
            rig.rollback(user)
        };
        rig.disconnect(user);
        rig.pass(SECOND);
        rig.finish();
        assert_eq!(rig.texts(MADE), NOTHING);
        rig.assert_no_leak();
    }
}

#[test]
fn a_permanent_queue_is_not_purged_under_uncommitted_work() {
    let (mut rig, creator) = made(true);
    rig.put(creator, text("a"), Scope::Transaction).unwrap();
    let purge = |rig: &mut Rig| rig.step(|broker| broker.delete_queue(creator.handle, true));
    assert_eq!(purge(&mut rig), Err(Refusal::NotEmpty(MADE.into())));
    _ = rig.commit(creator);
    rig.finish();
    assert_eq!(purge(&mut rig), Ok(Progress::Pending));
    rig.finish();
    rig.assert_no_leak();
}

#[test]
fn a_crash_during_a_purge_keeps_the_queue_with_its_messages_or_neither() {
    for is_synced in [false, true] {
        let (mut rig, creator) = made(true);
        rig.send(MADE, text("a"));
        let inhibited = Inhibited {
            put: true,
            get: false,
        };
        _ = rig
            .step(|broker| broker.inhibit(creator.handle, inhibited))
            .unwrap();
        rig.finish();
        _ = rig
            .step(|broker| broker.delete_queue(creator.handle, true))
            .unwrap();
        if is_synced {
            rig.complete_one_sync();
        }
        rig.crash();
        assert_eq!(exists(&mut rig), !is_synced);
        if is_synced {
            rig.assert_no_leak();
        } else {
            assert_eq!(rig.texts(MADE), ["a"]);
        }
    }
}
