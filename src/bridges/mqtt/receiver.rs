//! Subscribes to one filter, in a session that the broker keeps while the gateway is away.

use std::collections::VecDeque;

use rumqttc::v5::Event;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Filter, Packet, Publish, RetainForwardRule, SubscribeReasonCode};
use tracing::warn;

use super::{Connection, options, properties};
use crate::bridges::Remote;
use crate::bridges::inbound::Subscriber;
use crate::bridges::link::Fault;
use crate::bridges::mapping::Parcel;
use crate::config::MqttSource;

const SESSION_NEVER_EXPIRES: u32 = u32::MAX;

pub struct Receiver {
    connection: Connection,
    /// A resumed session's messages can come before the subscription is granted.
    early: VecDeque<Publish>,
}

impl Subscriber for Receiver {
    type Source = MqttSource;
    /// With only its QoS and packet id left.
    type Tag = Publish;

    fn receipt_source(remote: &Remote) -> (String, MqttSource) {
        let filter = remote.own_name("/", "receipts");
        (filter.clone(), MqttSource { filter })
    }

    async fn connect(remote: &Remote, source: &MqttSource, window: u16) -> Result<Self, Fault> {
        let mut options = options(remote, "in", &source.filter);
        options
            .set_clean_start(false)
            .set_session_expiry_interval(Some(SESSION_NEVER_EXPIRES))
            .set_receive_maximum(Some(window))
            .set_manual_acks(true);
        let (mut connection, answer) = Connection::open(options).await?;
        if !answer.session_present {
            warn!(
                peer = &*remote.peer,
                filter = ?source.filter,
                "the peer has no session for this subscription: unless it is new, messages may be lost"
            );
        }
        // Also in a resumed session, whose first connection may have ended before it subscribed.
        let filter = Filter {
            retain_forward_rule: RetainForwardRule::Never,
            ..Filter::new(&source.filter, QoS::AtLeastOnce)
        };
        let subscribe = connection.client.try_subscribe_many([filter]);
        subscribe.map_err(Fault::link)?;
        let mut early = VecDeque::new();
        loop {
            match connection.next().await? {
                Event::Incoming(Packet::Publish(publish)) => early.push_back(publish),
                Event::Incoming(Packet::SubAck(ack)) => {
                    return match ack.return_codes[..] {
                        [SubscribeReasonCode::Success(QoS::AtLeastOnce)] => {
                            Ok(Self { connection, early })
                        }
                        _ => Err(Fault::Link(format!(
                            "the peer does not grant the subscription at QoS 1: {:?}",
                            ack.return_codes
                        ))),
                    };
                }
                _ => {}
            }
        }
    }

    async fn next(&mut self) -> Result<(Parcel, Publish), Fault> {
        let publish = match self.early.pop_front() {
            Some(publish) => publish,
            None => loop {
                if let Event::Incoming(Packet::Publish(publish)) = self.connection.next().await? {
                    break publish;
                }
            },
        };
        let tag = Publish {
            qos: publish.qos,
            pkid: publish.pkid,
            ..Publish::default()
        };
        Ok((properties::decode(publish), tag))
    }

    async fn acknowledge(&mut self, tags: Vec<Publish>) -> Result<(), Fault> {
        let client = &self.connection.client;
        if tags.iter().all(|tag| client.try_ack(tag).is_ok()) {
            Ok(())
        } else {
            Err(self.connection.failure().await)
        }
    }
}
