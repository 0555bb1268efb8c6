//! Publishes to a topic, in a clean session: the local queue holds what is unconfirmed.

use foldhash::HashMap;
use mqgate_codecs::mq::Reason;
use rumqttc::Outgoing;
use rumqttc::v5::Event;
use rumqttc::v5::mqttbytes::v5::{Packet, PubAckReason, Publish};

use super::{Connection, PACKET_MAX, options, properties};
use crate::bridges::Remote;
use crate::bridges::link::Fault;
use crate::bridges::mapping::{Parcel, Unfit};
use crate::bridges::outbound::{Answer, Publisher, WINDOW};
use crate::config::{MqttTarget, OutboundRoute};

const IN_FLIGHT_MAX: u16 = WINDOW as u16;
const PACKET_ID_SIZE: usize = size_of::<u16>();

pub struct Sender {
    connection: Connection,

    in_flight_max: usize,
    packet_max: usize,
}

impl Publisher for Sender {
    type Target = MqttTarget;
    type Packet = Publish;

    async fn connect(remote: &Remote, route: &OutboundRoute<MqttTarget>) -> Result<Self, Fault> {
        let mut options = options(remote, "out", &route.queue);
        options.set_outgoing_inflight_upper_limit(IN_FLIGHT_MAX);
        let (connection, answer) = Connection::open(options).await?;
        let limits = answer.properties.as_ref();
        if limits.and_then(|limits| limits.max_qos) == Some(0) {
            return Err(Fault::link("the peer does not support QoS 1"));
        }
        let in_flight_max = limits.and_then(|limits| limits.receive_max);
        let packet_max = limits.and_then(|limits| limits.max_packet_size);
        Ok(Self {
            connection,

            in_flight_max: in_flight_max.unwrap_or(u16::MAX).min(IN_FLIGHT_MAX).into(),
            packet_max: packet_max.unwrap_or(PACKET_MAX).min(PACKET_MAX) as usize,
        })
    }

    fn address(target: &MqttTarget) -> &str {
        &target.topic
    }

    fn encode(&self, topic: String, parcel: Parcel) -> Result<Publish, Unfit> {
        if topic.len() > u16::MAX.into() {
            return Err(Unfit::address("its topic is longer than 65,535 bytes"));
        }
        let publish = properties::encode(parcel, &topic)?;
        let (size, size_max) = (publish.size() + PACKET_ID_SIZE, self.packet_max);
        if size > size_max {
            let cause = format!("it takes {size} bytes, and the peer allows {size_max}");
            return Err(Unfit::new(Reason::MSG_TOO_BIG_FOR_CHANNEL, cause));
        }
        Ok(publish)
    }

    /// rumqttc tells a publish's packet id only later, in the order of the requests. Ids wrap at
    /// the in-flight limit, so nothing is sent further than that past the oldest unanswered one.
    async fn publish(
        &mut self,
        packets: Vec<Publish>,
        answers: &mut [Option<Answer>],
    ) -> Result<(), Fault> {
        let mut packets = packets.into_iter();
        let mut positions = HashMap::default();
        let (mut requested, mut numbered) = (0, 0);
        while let Some(oldest) = answers.iter().position(Option::is_none) {
            while requested < oldest + self.in_flight_max
                && let Some(packet) = packets.next()
            {
                // This fails only once the connection has, and the events then tell why.
                _ = self.connection.client.try_publish_with_properties(
                    String::from_utf8_lossy(&packet.topic),
                    packet.qos,
                    packet.retain,
                    packet.payload,
                    packet.properties.unwrap_or_default(),
                );
                requested += 1;
            }
            match self.connection.next().await? {
                Event::Outgoing(Outgoing::Publish(id)) => {
                    positions.insert(id, numbered);
                    numbered += 1;
                }
                Event::Incoming(Packet::PubAck(ack)) => {
                    let position = positions.remove(&ack.pkid);
                    if let Some(slot) = position.and_then(|position| answers.get_mut(position)) {
                        *slot = Some(answer(ack.reason)?);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn failure(&mut self) -> Fault {
        self.connection.failure().await
    }
}

fn answer(reason: PubAckReason) -> Result<Answer, Fault> {
    let cause = || format!("the peer refuses the message: {reason:?}");
    match reason {
        PubAckReason::Success => Ok(Answer::Accepted),
        PubAckReason::NoMatchingSubscribers => Ok(Answer::Unroutable),
        PubAckReason::PayloadFormatInvalid => Err(Fault::Objection(cause())),
        _ => Ok(Answer::Refused(cause())),
    }
}
