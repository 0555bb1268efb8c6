//! Publishes to a topic, in a clean session: the local queue holds what is unconfirmed.

use mqgate_codecs::mq::Reason;
use rumqttc::v5::mqttbytes::v5::{Packet, PubAckReason, Publish};

use super::version::{PACKET_MAX, Version};
use super::{Connection, Session, envelope, properties};
use crate::bridges::Remote;
use crate::bridges::link::Fault;
use crate::bridges::mapping::{Parcel, Unfit};
use crate::bridges::publisher::{Answer, Publisher};
use crate::config::{MqttTarget, OutboundRoute};
use crate::engine;

/// For a broker that names no limit, as none of 3.1.1 can. It is Mosquitto's default.
const IN_FLIGHT_USUAL: u16 = 20;
const PACKET_ID_SIZE: usize = size_of::<u16>();

pub struct Sender {
    connection: Connection,
    in_flight_max: usize,
    terms: Terms,
}

#[derive(Clone, Copy)]
pub struct Terms {
    version: Version,
    is_bare: bool,
    packet_max: usize,
}

impl Publisher for Sender {
    type Target = MqttTarget;
    type Packet = Publish;
    type Terms = Terms;

    async fn connect(remote: &Remote, route: &OutboundRoute<MqttTarget>) -> Result<Self, Fault> {
        let connection = Connection::open(remote, "out", &route.queue, Session::Clean).await?;
        check_terms(&connection)?;
        let limits = connection.terms.properties.as_ref();
        let in_flight_max = match connection.version {
            Version::V5 => limits.and_then(|limits| limits.receive_max),
            Version::V311 => Some(IN_FLIGHT_USUAL),
        };
        let packet_max = limits.and_then(|limits| limits.max_packet_size);
        Ok(Self {
            in_flight_max: in_flight_max.unwrap_or(u16::MAX).max(1).into(),
            terms: Terms {
                version: connection.version,
                is_bare: route.target.is_bare,
                packet_max: packet_max.unwrap_or(PACKET_MAX).min(PACKET_MAX) as usize,
            },
            connection,
        })
    }

    fn address(target: &MqttTarget) -> &str {
        &target.topic
    }

    fn reply_target() -> MqttTarget {
        MqttTarget::default()
    }

    fn has_headers(target: &MqttTarget) -> bool {
        !target.is_bare
    }

    fn terms(&self) -> Terms {
        self.terms
    }

    fn encode(terms: Terms, topic: String, parcel: Parcel) -> Result<Publish, Unfit> {
        if topic.len() > u16::MAX.into() {
            return Err(Unfit::address("its topic is longer than 65,535 bytes"));
        }
        let mut publish = properties::encode(parcel, &topic)?;
        if terms.is_bare {
            publish.properties = None;
        } else if terms.version == Version::V311 {
            envelope::wrap(&mut publish, engine::now())?;
        }
        let (size, size_max) = (publish.size() + PACKET_ID_SIZE, terms.packet_max);
        if size > size_max {
            let cause = format!("it takes {size} bytes, and the peer allows {size_max}");
            return Err(Unfit::new(Reason::MSG_TOO_BIG_FOR_CHANNEL, cause));
        }
        Ok(publish)
    }

    /// A packet's id is its position, from 1: every id is free again when a window is answered.
    async fn publish(
        &mut self,
        packets: Vec<Publish>,
        answers: &mut [Option<Answer>],
    ) -> Result<(), Fault> {
        let number = |(publish, pkid)| Packet::Publish(Publish { pkid, ..publish });
        let mut unsent = packets.into_iter().zip(1..).map(number);
        self.connection
            .send(unsent.by_ref().take(self.in_flight_max))?;
        let mut unanswered = answers.len();
        while unanswered > 0 {
            if let Packet::PubAck(ack) = self.connection.next().await?
                && let Some(slot @ None) = answers.get_mut(usize::from(ack.pkid).wrapping_sub(1))
            {
                *slot = Some(answer(ack.reason)?);
                unanswered -= 1;
                self.connection.send(unsent.next())?;
            }
        }
        Ok(())
    }

    async fn failure(&mut self) -> Fault {
        self.connection.failure().await
    }
}

pub fn check_terms(connection: &Connection) -> Result<(), Fault> {
    let limits = connection.terms.properties.as_ref();
    match limits.and_then(|limits| limits.max_qos) {
        Some(0) => Err(Fault::link("the peer does not support QoS 1")),
        _ => Ok(()),
    }
}

fn answer(reason: PubAckReason) -> Result<Answer, Fault> {
    let cause = || format!("the peer refuses the message: {reason:?}");
    match reason {
        PubAckReason::Success => Ok(Answer::Accepted),
        PubAckReason::NoMatchingSubscribers => Ok(Answer::Unroutable),
        PubAckReason::PayloadFormatInvalid | PubAckReason::TopicNameInvalid => {
            Err(Fault::Objection(cause()))
        }
        _ => Ok(Answer::Refused(cause())),
    }
}
