//! Definitions at run time, against handles, transactions and the journal.

use super::rig::*;
use super::stored::rig_from_fixture;
use crate::broker::definitions::{
    AliasDefinition, Definitions, QueueDefinition, SYSTEM_COMMAND_QUEUE,
};
use crate::broker::{
    Broker, Event, Family, Object, ObjectRecord, Progress, Recovery, Refusal, Scope, SessionId,
};
use crate::config::live::Baseline;
use crate::message::Address;
use mqgate_codecs::mq::ReportOptions;

fn administer(
    rig: &mut Rig,
    call: impl FnOnce(&mut Broker, SessionId) -> Result<Progress, Refusal>,
) -> Result<(), Refusal> {
    let session = rig.broker.connect();
    let outcome = rig.step(|broker| call(broker, session));
    rig.finish();
    outcome.map(drop)
}

fn record(name: &str, object: &Object) -> ObjectRecord {
    ObjectRecord {
        family: object.family(),
        name: name.into(),
        kind: object.kind().into(),
        amends_files: false,
        attributes: Vec::new(),
    }
}

fn define(rig: &mut Rig, name: &str, object: Object, force: bool) -> Result<(), Refusal> {
    let record = record(name, &object);
    administer(rig, |broker, session| {
        broker.define(session, object, record, force)
    })
}

fn delete(rig: &mut Rig, name: &str) -> Result<(), Refusal> {
    administer(rig, |broker, session| {
        broker.undefine(session, (Family::Queue, name), true)
    })
}

fn clear(rig: &mut Rig, name: &str) -> Result<(), Refusal> {
    administer(rig, |broker, session| broker.clear(session, name))
}

fn alias_of(target: &str) -> Object {
    Object::Alias(AliasDefinition {
        target: target.into(),
        ..Default::default()
    })
}

pub fn stored_object() -> ObjectRecord {
    let attributes = vec![
        ("MAXDEPTH".into(), Some("9".into())),
        ("NOSHARE".into(), None),
    ];
    ObjectRecord {
        attributes,
        ..record("DEFINED", &Object::Queue(Default::default()))
    }
}

pub fn define_recorded(rig: &mut Rig, record: ObjectRecord) {
    let object = Object::Queue(Default::default());
    administer(rig, |broker, session| {
        broker.define(session, object, record, false)
    })
    .unwrap();
}

#[test]
fn the_first_format_keeps_its_run_time_definitions() {
    let mut definitions = Definitions::new("QM1");
    let mut recovery = Recovery::new(&definitions, &Default::default(), Default::default());
    for entry in rig_from_fixture().journal.durable.values() {
        recovery.restore(entry.id, &entry.head);
    }
    assert_eq!(recovery.objects(), [stored_object()]);
    Baseline::default().restore(&mut definitions, &recovery.objects());
    let queue = &definitions.queues["DEFINED"];
    assert_eq!((queue.depth_max, queue.shareable), (9, false));
}

#[test]
fn a_waiting_get_outlasts_a_change_unless_that_disables_it() {
    let mut rig = Rig::new();
    let user = rig.user(Q);
    assert_eq!(rig.get(user, waiting_get()), None);
    let mut queue = QueueDefinition {
        depth_max: 1,
        ..Default::default()
    };
    define(&mut rig, Q, Object::Queue(queue.clone()), false).unwrap();
    rig.send(Q, text("awaited"));
    assert_eq!(texts(&rig.answer(user).unwrap()), ["awaited"]);

    assert_eq!(rig.get(user, waiting_get()), None);
    queue.get_enabled = false;
    define(&mut rig, Q, Object::Queue(queue), false).unwrap();
    let refused = Event::Got(user.handle, Err(Refusal::GetInhibited(Q.into())));
    assert_eq!(rig.events(user), [refused]);
}

#[test]
fn an_open_alias_is_redirected_only_by_force_and_its_handles_are_then_refused() {
    let mut rig = Rig::new();
    define(&mut rig, "A", alias_of(Q), false).unwrap();
    let (user, direct) = (rig.user("A"), rig.user(Q));
    assert_eq!(
        (rig.get(user, waiting_get()), rig.get(direct, waiting_get())),
        (None, None)
    );
    assert_eq!(delete(&mut rig, "A"), Err(Refusal::Open("A".into())));
    assert_eq!(
        define(&mut rig, "A", alias_of(REPLIES), false),
        Err(Refusal::NeedsForce("A".into()))
    );

    define(&mut rig, "A", alias_of(REPLIES), true).unwrap();
    assert_eq!(
        rig.events(user),
        [Event::Got(user.handle, Err(Refusal::ObjectChanged))]
    );
    assert_eq!(
        rig.put(user, text("stale"), Scope::Alone),
        Err(Refusal::ObjectChanged)
    );
    rig.send("A", text("fresh"));
    rig.send(Q, text("direct"));
    assert_eq!(rig.texts(REPLIES), ["fresh"]);
    assert_eq!(texts(&rig.answer(direct).unwrap()), ["direct"]);
}

#[test]
fn clearing_waits_for_handles_and_transactions_and_then_takes_delayed_messages_too() {
    let mut rig = Rig::new();
    rig.send(Q, text("plain").expiring(100 * SECOND));
    rig.send(Q, text("ordered").keyed("key"));
    rig.send(
        Q,
        text("later").with(|envelope| envelope.deliver_at = Some(NOON + SECOND)),
    );
    let user = rig.user(Q);
    rig.broker.set_user(user.session, "app");
    _ = rig
        .put(user, text("uncommitted"), Scope::Transaction)
        .unwrap();
    assert_eq!(clear(&mut rig, Q), Err(Refusal::Open(Q.into())));
    rig.step(|broker| broker.close(user.handle));
    assert_eq!(clear(&mut rig, Q), Err(Refusal::Uncommitted(Q.into())));
    assert_eq!(delete(&mut rig, Q), Err(Refusal::Uncommitted(Q.into())));
    assert_eq!(rig.depth(Q), 4);

    _ = rig.commit(user);
    rig.finish();
    clear(&mut rig, Q).unwrap();
    assert_eq!(rig.depth(Q), 0);
    rig.assert_no_leak();
}

#[test]
fn a_queue_that_a_subscription_delivers_to_is_not_deleted() {
    let mut rig = Rig::new();
    let user = rig.user(Q);
    let mut request = super::topics::durable("subscription", "news", "JMSPriority = 4");
    request.destination = Some(user.handle);
    rig.step(|broker| broker.subscribe(user.session, &request))
        .unwrap();
    rig.finish();
    rig.crash();
    assert!(matches!(
        delete(&mut rig, Q),
        Err(Refusal::Unchangeable(..))
    ));
}

#[test]
fn a_routed_queue_can_be_cleared_under_its_bridge_but_not_deleted() {
    let mut rig = Rig::new();
    let id = rig.send(OUT, text("unsent").asking(ReportOptions::COD));
    let entry = rig.visible(OUT)[0].place.id;
    rig.crash();
    assert!(rig.broker.receipts.is_awaited(PEER, id, entry));
    let bridge = rig.user(OUT);
    clear(&mut rig, OUT).unwrap();
    assert!(!rig.broker.receipts.is_awaited(PEER, id, entry));
    assert_eq!(rig.take(bridge), None);
    assert!(matches!(
        delete(&mut rig, OUT),
        Err(Refusal::Unchangeable(..))
    ));
    rig.assert_no_leak();
}

#[test]
fn a_dynamic_queue_that_was_altered_leaves_nothing_behind_when_it_is_deleted() {
    let mut rig = Rig::new();
    administer(&mut rig, |broker, session| {
        broker.create_queue(session, "MADE")
    })
    .unwrap();
    rig.send("MADE", text("kept"));
    for _ in 0..2 {
        define(&mut rig, "MADE", Object::Queue(Default::default()), false).unwrap();
    }
    // As the record has it defined at the next start.
    rig.setup
        .definitions
        .queues
        .insert("MADE".into(), Default::default());
    rig.crash();
    assert_eq!(rig.texts("MADE"), ["kept"]);
    delete(&mut rig, "MADE").unwrap();
    rig.assert_no_leak();
}

#[test]
fn a_command_has_a_user_only_if_that_user_put_it_directly_in_this_run() {
    let mut rig = Rig::with(|setup| {
        setup
            .definitions
            .insert(SYSTEM_COMMAND_QUEUE, Object::Queue(Default::default()))
    });
    let (sender, server) = (
        rig.user(SYSTEM_COMMAND_QUEUE),
        rig.user(SYSTEM_COMMAND_QUEUE),
    );
    rig.broker.set_user(sender.session, "app");
    _ = rig.put(sender, text("undone"), Scope::Transaction).unwrap();
    _ = rig.rollback(sender);
    let reported = text("direct")
        .asking(ReportOptions::COA_WITH_FULL_DATA)
        .with(|envelope| envelope.reply_to = Address::local(SYSTEM_COMMAND_QUEUE));
    _ = rig.put(sender, reported, Scope::Alone).unwrap();
    rig.finish();
    let users = |rig: &mut Rig, server| {
        let taken = rig.take_all(server);
        Vec::from_iter(
            taken
                .iter()
                .map(|one| rig.broker.commander_of(one).map(str::to_owned)),
        )
    };
    assert_eq!(users(&mut rig, server), [Some("app".to_owned()), None]);
    assert_eq!(rig.broker.commanders.len(), 1);
    rig.crash();
    let server = rig.user(SYSTEM_COMMAND_QUEUE);
    assert_eq!(users(&mut rig, server), [None, None]);
}
