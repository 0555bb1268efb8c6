//! Routes to and from a peer that misbehaves.

use serde_json::Value;

use crate::gateway::{Gateway, await_that, stdout_of};
use crate::mqtt_peer::Peer;

const DEAD: &str = "DEV.DEAD.LETTER.QUEUE";
const ACCEPTED: u8 = 0;
const OVER_QUOTA: u8 = 0x97;

fn inbound_state(gateway: &Gateway) -> Value {
    let status = gateway.json("status").remove(0);
    let mut routes = status["routes"].as_array().unwrap().iter();
    routes.find(|route| route["queue"] == "IN").unwrap()["state"].clone()
}

fn checksum(text: &str) -> String {
    format!("{:08x}", crc32fast::hash(text.as_bytes()))
}

#[test]
fn a_route_is_stuck_while_its_first_message_cannot_be_read() {
    let binary_property = [0x32, 13, 0, 1, b't', 0, 1, 7, 0x26, 0, 1, b'n', 0, 1, 0xFF];
    let without_properties = [0x32, 5, 0, 1, b't', 0, 1];
    for unreadable in [&binary_property[..], &without_properties] {
        let (peer, gateway) = Peer::start();
        let _links = [(); 2].map(|()| {
            let mut link = peer.inbound().granted();
            link.write(unreadable);
            link
        });
        await_that(|| inbound_state(&gateway) == "stuck");
        assert!(gateway.run("status").contains("remove its first waiting"));
        let mut link = peer.inbound().granted();
        link.deliver("next", None, &[]);
        assert_eq!(gateway.texts("browse IN"), ["next"]);
        assert_eq!(inbound_state(&gateway), "running");
        link.write(unreadable);
        await_that(|| inbound_state(&gateway) != "running");
        assert_eq!(inbound_state(&gateway), "connecting");
    }
}

#[test]
fn a_backlog_that_comes_ahead_of_the_subscriptions_grant_does_not_pile_up() {
    let (peer, gateway) = Peer::start();
    let mut link = peer.inbound();
    (0..100).for_each(|_| link.publish("early", None, &[]));
    await_that(|| gateway.queue("IN")["depth"] == 100);
    link.write(&[0x90, 4, 0, 1, 0, 0x87]);
    await_that(|| gateway.run("status").contains("does not grant"));
}

#[test]
fn a_message_that_only_shares_a_correlation_id_removes_nothing() {
    let (peer, gateway) = Peer::start();
    let (mut inbound, mut outbound) = (peer.inbound().granted(), peer.outbound());
    let _inboxes = peer.inboxes();
    let id = gateway.run("put Q payment --coa --cod --reply-to REPLIES");
    outbound.answer(OVER_QUOTA);
    inbound.deliver("about it", Some(id.trim()), &[]);
    assert_eq!(gateway.queue("Q")["depth"], 1);
    assert_eq!(gateway.queue("REPLIES")["depth"], 0);
    outbound.answer(ACCEPTED);
    await_that(|| gateway.queue("REPLIES")["depth"] == 2);
}

#[test]
fn another_body_under_a_known_delivery_id_is_no_repeat() {
    let (peer, gateway) = Peer::start();
    let mut link = peer.inbound().granted();
    for text in ["first", "second", "first", "second"] {
        let id = ("mq_delivery_id", "00000000000000ab-0000000000000007");
        link.deliver(text, None, &[id, ("mq_checksum", &checksum(text))]);
    }
    assert_eq!(gateway.texts("browse IN"), ["first", "second"]);
}

#[test]
fn a_reply_of_any_type_cannot_carry_the_feedback_of_a_coa_or_cod() {
    let (peer, gateway) = Peer::start();
    let (mut outbound, [_receipts, mut replies]) = (peer.outbound(), peer.inboxes());
    let id = gateway.run("put Q question --reply-to REPLIES");
    outbound.answer(ACCEPTED);
    for (text, feedback) in [("coa", "259"), ("cod", "260"), ("answer", "0")] {
        replies.deliver(text, Some(id.trim()), &[("mq_feedback", feedback)]);
    }
    assert_eq!(gateway.texts("browse REPLIES"), ["answer"]);
    assert_eq!(gateway.queue(DEAD)["depth"], 2);
}

#[test]
fn a_forced_change_to_its_queue_does_not_make_a_route_dead_letter() {
    let (peer, gateway) = Peer::start();
    let mut link = peer.inbound().granted();
    link.deliver("before", None, &[]);
    gateway.run("get IN");
    let changes = ["XMITQ", "NORMAL"].map(|it| format!("ALTER QLOCAL(IN) USAGE({it}) FORCE"));
    stdout_of(gateway.command("mqsc").args(changes).output().unwrap());
    link.deliver("after", None, &[]);
    assert_eq!(gateway.texts("browse IN"), ["after"]);
}

#[test]
fn no_value_of_a_header_stops_a_route() {
    let source = include_str!("../../src/bridges/mapping/header.rs");
    let own = source.split('"').filter(|word| word.starts_with("mq_"));
    let others = ["mq_types", "mq_app_%FF", "JMSXGroupID", "JMSXGroupSeq"];
    let (wide, hex) = ("é😀".repeat(99), "ab".repeat(99));
    let numbers = "-1 0 2147483647 -2147483648 9223372036854775807 999999999".split(' ');
    let values = Vec::from_iter(numbers.chain(["", "map", "MQCICS", &wide, &hex]));
    let (peer, gateway) = Peer::start();
    let mut link = peer.inbound().granted();
    let mut count = 0;
    for name in own.chain(others) {
        for value in &values {
            count += 1;
            let id = format!("{:016x}-{count:016x}", 1);
            let from_gateway = [("mq_delivery_id", &*id), ("mq_checksum", &checksum("x"))];
            let headers = [(name, *value), ("mq_report_to", "reports")];
            link.publish("x", None, &headers);
            link.publish("x", None, &[headers, from_gateway].concat());
        }
        link.await_acknowledgements(2 * values.len());
    }
    link.deliver("the last", None, &[]);
    assert!(gateway.run("browse IN --json").contains("the last"));
    assert!(!gateway.json(&format!("browse {DEAD}")).is_empty());
}
