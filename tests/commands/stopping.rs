//! What a stop waits for. `tests/clients` has the vendors' clients.

use rumqttc::v5::mqttbytes::v5::Packet;
use rustix::process::Signal;
use serde_json::json;

use crate::gateway::{Gateway, await_that};
use crate::mqtt_peer::Peer;
use crate::probes::probes;

fn begin_stop(gateway: &Gateway) {
    gateway.signal(Signal::TERM);
    await_that(|| probes(gateway) == [200, 503]);
}

#[test]
fn a_held_message_can_be_settled_while_new_work_is_refused() {
    let mut gateway = Gateway::with_files("", "stop_timeout = '1h'");
    for text in ["held", "left"] {
        gateway.run(&format!("put Q {text}"));
    }
    let (_, taken) = gateway.post("get", json!({ "queue": "Q", "hold": true }));
    begin_stop(&gateway);
    for late in ["put Q late", "get Q"] {
        assert!(gateway.refusal(late).contains("2161"), "{late}");
    }
    let settle = json!({ "hold_id": taken["hold_id"], "outcome": "consumed" });
    assert_eq!(gateway.post("settle", settle).0, 200);
    assert!(gateway.await_exit().success());
    gateway.start_again();
    assert_eq!(gateway.texts("get Q --all"), ["left"]);
}

#[test]
fn a_route_takes_its_confirm_and_begins_nothing_else() {
    for is_confirmed in [true, false] {
        let (peer, mut gateway) = Peer::start();
        let (mut inbound, mut outbound) = (peer.inbound().granted(), peer.outbound());
        let _inboxes = peer.inboxes();
        gateway.run("put Q sent");
        assert!(matches!(outbound.next(), Packet::Publish(_)));
        gateway.run("put Q queued");
        begin_stop(&gateway);
        inbound.publish("late", None, &[]);
        assert_eq!(gateway.queue("IN")["depth"], 0);
        match is_confirmed {
            true => outbound.write(&[0x40, 3, 0, 1, 0]),
            false => gateway.signal(Signal::INT),
        }
        assert!(gateway.await_exit().success());
        assert!(!gateway.log().contains("stop_timeout has"));
        gateway.start_again();
        let left = &["sent", "queued"][usize::from(is_confirmed)..];
        assert_eq!(gateway.texts("browse Q"), left);
        assert_eq!(gateway.queue("IN")["depth"], 0);
    }
}
