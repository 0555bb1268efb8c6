//! What `mqgate check --connect` tries on an MQTT peer, in a session of its own.

use rumqttc::v5::mqttbytes::v5::{Disconnect, DisconnectReasonCode, Packet};

use super::receiver::{check_grant, subscription};
use super::sender::check_terms;
use super::{Connection, Receiver, Sender, Session};
use crate::bridges::inbound::Subscriber;
use crate::bridges::link::Fault;
use crate::bridges::probe::{Findings, Verdict};
use crate::bridges::{Remote, inbox_names};
use crate::config::MqttPeer;

pub async fn probe(remote: &Remote, peer: &MqttPeer, findings: &mut Findings) {
    let connect = async |remote: &Remote| {
        let connection = open(remote).await?;
        check_terms(&connection).map(|()| remote.clone())
    };
    let Some(remote) = findings.log_in(remote, connect).await else {
        return;
    };
    for route in &peer.outbound {
        let cause = "MQTT shows rights and subscribers only in the answer to a message";
        let subject = format!("publish to {:?}", route.target.topic);
        findings.add(subject, Verdict::Untested(cause.into()));
    }
    let own = inbox_names::<Sender, _>(peer).into_iter();
    let own: Vec<_> = own
        .map(|last| Receiver::own_source(&remote, last).1)
        .collect();
    let sources = peer.inbound.iter().map(|route| &route.source);
    for source in sources.chain(&own) {
        // As a member of a shared group, this would be dealt messages that nobody else gets.
        let shared = source.filter.strip_prefix("$share/");
        let shared = shared.and_then(|rest| rest.split_once('/'));
        let filter = shared.map_or(&*source.filter, |(_, filter)| filter);
        let subject = format!("subscribe to {filter:?}");
        findings.test(subject, may_subscribe(&remote, filter)).await;
    }
}

async fn open(remote: &Remote) -> Result<Connection, Fault> {
    Connection::open(remote, "check", "", Session::Clean).await
}

/// The subscription ends in the same write, since a broker acknowledges what only it would get.
async fn may_subscribe(remote: &Remote, filter: &str) -> Result<Verdict, Fault> {
    let mut connection = open(remote).await?;
    let leave = Disconnect::new(DisconnectReasonCode::NormalDisconnection);
    connection.send([subscription(filter), Packet::Disconnect(leave)])?;
    loop {
        if let Packet::SubAck(ack) = connection.next().await? {
            return check_grant(&ack).map(|()| Verdict::Ok);
        }
    }
}
