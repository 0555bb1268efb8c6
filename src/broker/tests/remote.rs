//! Names that lead to other queue managers.

use mqgate_codecs::ByteOrder;
use mqgate_codecs::mq::{Format, Reason, ReportOptions};

use super::rig::*;
use crate::broker::definitions::{AliasDefinition, QueueDefinition, Remote, SYSTEM_MODEL};
use crate::broker::{Access, Refusal, Scope};
use crate::message::{Address, Message, MqView, Properties};

fn at(queue: &str, manager: &str) -> Address {
    Address {
        queue: queue.into(),
        manager: manager.into(),
    }
}

fn network(default: Option<&str>) -> Rig {
    Rig::with(|setup| {
        let definitions = &mut setup.definitions;
        definitions.manager.default_transmission_queue = default.map(Into::into);
        for name in ["QM2", "LINK"] {
            definitions.queues.insert(
                name.into(),
                QueueDefinition {
                    is_transmission: true,
                    ..Default::default()
                },
            );
        }
        for (name, target, manager, transmission_queue) in [
            ("BY.NAME", "FAR", "QM2", None),
            ("BY.XMITQ", "FAR", "QM3", Some("LINK")),
            ("BY.DEFAULT", "FAR", "QM9", None),
            ("LOOP", "FAR", "QM1", Some("LINK")),
            ("MISSING", "FAR", "QM3", Some("NONE")),
            ("MODEL", "FAR", "QM3", Some(SYSTEM_MODEL)),
            ("NORMAL", "FAR", "QM3", Some(Q)),
            ("QM3", "", "QM3", Some("LINK")),
            ("OLD", "", "QM2", None),
            ("ME", "", "QM1", Some("LINK")),
            ("ANSWERS", REPLIES, "ME", None),
        ] {
            let remote = Some(Remote {
                manager: manager.into(),
                transmission_queue: transmission_queue.map(Into::into),
            });
            definitions.aliases.insert(
                name.into(),
                AliasDefinition {
                    target: target.into(),
                    remote,
                    ..Default::default()
                },
            );
        }
        definitions.aliases.insert(
            "SHORT".into(),
            AliasDefinition {
                target: "BY.NAME".into(),
                ..Default::default()
            },
        );
    })
}

fn send(
    rig: &mut Rig,
    address: &Address,
    message: Message,
) -> Result<(String, Option<Address>), Reason> {
    let session = rig.broker.connect();
    let handle = rig
        .broker
        .open(session, address, Access::OUTPUT)
        .map_err(|refusal| refusal.reason())?;
    rig.step(|broker| broker.put(handle, message, Scope::Alone))
        .map_err(|refusal| refusal.reason())?;
    rig.finish();
    Ok((
        rig.broker.queue_of(handle).unwrap().0.to_owned(),
        rig.broker.destination_of(handle).cloned(),
    ))
}

#[test]
fn names_resolve_as_mq_documents() {
    let by = |transmission: &str, queue, manager| {
        Ok((transmission.to_owned(), Some(at(queue, manager))))
    };
    for (address, default, expected) in [
        (at("BY.NAME", ""), None, by("QM2", "FAR", "QM2")),
        (at("SHORT", "QM1"), None, by("QM2", "FAR", "QM2")),
        (at("BY.XMITQ", ""), None, by("LINK", "FAR", "QM3")),
        (at("BY.DEFAULT", ""), Some("LINK"), by("LINK", "FAR", "QM9")),
        (at("ANY", "QM2"), Some("LINK"), by("QM2", "ANY", "QM2")),
        (at("ANY", "QM3"), None, by("LINK", "ANY", "QM3")),
        (at("ANY", "OLD"), None, by("QM2", "ANY", "QM2")),
        (at("ANY", "QM9"), Some("LINK"), by("LINK", "ANY", "QM9")),
        (at(Q, "ME"), None, Ok((Q.to_owned(), None))),
        (at("BY.NAME", "ME"), None, by("QM2", "FAR", "QM2")),
        (at("ANY", "QM9"), None, Err(Reason::UNKNOWN_REMOTE_Q_MGR)),
        (
            at("BY.DEFAULT", ""),
            None,
            Err(Reason::UNKNOWN_REMOTE_Q_MGR),
        ),
        (
            at("ANY", "BY.NAME"),
            None,
            Err(Reason::UNKNOWN_REMOTE_Q_MGR),
        ),
        (at("LOOP", ""), None, Err(Reason::UNKNOWN_REMOTE_Q_MGR)),
        (at("QM3", ""), None, Err(Reason::REMOTE_Q_NAME_ERROR)),
        (at("MISSING", ""), None, Err(Reason::UNKNOWN_XMIT_Q)),
        (at("MODEL", ""), None, Err(Reason::XMIT_Q_TYPE_ERROR)),
        (at("NORMAL", ""), None, Err(Reason::XMIT_Q_USAGE_ERROR)),
        (
            at("ANY", "QM9"),
            Some("NONE"),
            Err(Reason::UNKNOWN_DEF_XMIT_Q),
        ),
        (
            at("ANY", "QM9"),
            Some(SYSTEM_MODEL),
            Err(Reason::DEF_XMIT_Q_TYPE_ERROR),
        ),
        (
            at("ANY", "QM9"),
            Some(Q),
            Err(Reason::DEF_XMIT_Q_USAGE_ERROR),
        ),
        (at("LINK", ""), None, Err(Reason::XQH_ERROR)),
    ] {
        assert_eq!(
            send(&mut network(default), &address, text("a")),
            expected,
            "{address:?}"
        );
    }
}

#[test]
fn a_remote_queue_cannot_be_read() {
    let mut rig = network(None);
    let session = rig.broker.connect();
    assert_eq!(
        rig.broker.open(session, &at("BY.NAME", ""), Access::INPUT),
        Err(Refusal::WrongKindOfObject)
    );
}

#[test]
fn a_transmission_queue_raises_no_report_and_keeps_the_address_across_a_crash() {
    let mut rig = network(None);
    let message = tracked("a").with(|envelope| envelope.reply_to = Address::local("ANSWERS"));
    send(&mut rig, &at("BY.NAME", ""), message).unwrap();
    rig.crash();
    let stored = rig.visible("QM2").remove(0).message;
    let (outer, data) = stored.to_mq(MqView {
        now: NOON,
        queue: "QM2",
        backout_count: 0,
        properties: Properties::None,
    });
    assert_eq!(
        (outer.coding.format, outer.report),
        (Format::TRANSMISSION, ReportOptions::empty())
    );

    let (address, arrived) = Message::from_transmission(data, ByteOrder::Big, NOON).unwrap();
    assert_eq!((address, text_of(&arrived)), (at("FAR", "QM2"), "a".into()));
    assert_eq!(arrived.envelope.reports, stored.envelope.reports);
    assert_eq!(
        arrived.envelope.reply_to,
        at(REPLIES, "ME"),
        "by the reply-to alias"
    );
    rig.consume("QM2");
    assert_eq!(rig.reports(), NOTHING);
}

#[test]
fn reports_for_another_queue_manager_go_to_its_transmission_queue_or_are_dead_lettered() {
    let mut rig = network(None);
    for manager in ["QM3", "QM9"] {
        rig.send(
            Q,
            tracked("a").with(|envelope| envelope.reply_to = at("BACK", manager)),
        );
    }
    let forwarded = rig.visible("LINK").remove(0).message;
    assert_eq!(
        forwarded.envelope.destination.as_deref(),
        Some(&at("BACK", "QM3"))
    );
    let dead = rig
        .visible(DEAD)
        .remove(0)
        .message
        .envelope
        .dead_letter
        .clone()
        .unwrap();
    assert_eq!(
        (dead.reason, dead.destination),
        (Reason::UNKNOWN_REMOTE_Q_MGR, at("BACK", "QM9"))
    );
}
