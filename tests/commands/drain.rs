//! `mqgate drain`. `tests/clients` has it in a cluster.

use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::gateway::{Gateway, stdout_of};
use crate::mqtt_peer::Peer;

#[test]
fn it_waits_for_the_peers_confirms_and_for_no_other_queue() {
    let (peer, gateway) = Peer::start();
    for queue in ["Q", "Q", "IN", "REPLIES"] {
        gateway.run(&format!("put {queue} text"));
    }
    let error = gateway.refusal("drain --timeout 1ms");
    let row = Vec::from_iter(error.lines().last().unwrap().split_whitespace());
    assert_eq!(row, ["Q", "2", "peer", "hub", "connecting"]);

    let mut drain = gateway.command("drain");
    let drain = drain.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut drain = drain.spawn().unwrap();
    let (mut outbound, _inboxes) = (peer.outbound(), peer.inboxes());
    for _ in 0..2 {
        assert!(drain.try_wait().unwrap().is_none());
        outbound.answer(0);
    }
    let output = drain.wait_with_output().unwrap();
    assert_eq!(output.stderr, b"", "a pipe gets no bar");
    assert!(stdout_of(output).starts_with("Drained"));
}

#[test]
fn a_senders_transmission_queue_counts() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let gateway = Gateway::with_mqsc(&format!(
        "DEFINE QLOCAL(FAR) USAGE(XMITQ)\nDEFINE QREMOTE(AWAY) RNAME(Q) RQMNAME(FAR)\n\
         DEFINE CHANNEL(TO.FAR) CHLTYPE(SDR) XMITQ(FAR) CONNAME('127.0.0.1({})')",
        silent.local_addr().unwrap().port()
    ));
    assert_eq!(gateway.json("drain")[0]["drained"], true);
    gateway.run("put AWAY text");
    let output = gateway.command("drain --timeout 1ms --json").output();
    let output = output.unwrap();
    let said: Value = serde_json::from_slice(&output.stdout).unwrap();
    let left = ["queue", "messages", "to"].map(|key| &said["left"][0][key]);
    assert_eq!(json!(left), json!(["FAR", 1, "channel TO.FAR"]));
    assert_eq!(output.status.code(), Some(1));
}
