//! Packets as bytes. The bridge thinks in MQTT 5, and for 3.1.1 leaves out what that lacks.

use bytes::{Bytes, BytesMut};
use rumqttc::mqttbytes::{self as old_bytes, v4 as old};
use rumqttc::v5::mqttbytes::v5::{
    ConnAck, ConnectReturnCode, Packet, PingResp, PubAck, Publish, SubAck, SubscribeReasonCode,
};
use rumqttc::v5::mqttbytes::{Error, QoS};

use crate::bridges::link::Fault;
use crate::config::Protocol;

/// The most that the protocol allows.
pub const PACKET_MAX: u32 = 268_435_455;
/// Not a reason that a PUBACK may have, but Mosquitto sends it for `message_size_limit`.
const PACKET_TOO_LARGE: u8 = 0x95;
const PUBACK: u8 = 0x40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V5,
    V311,
}

impl Version {
    pub fn of(protocol: Protocol) -> Self {
        match protocol {
            Protocol::Mqtt311 => Self::V311,
            _ => Self::V5,
        }
    }

    pub fn write(self, packets: impl IntoIterator<Item = Packet>) -> Result<Bytes, Fault> {
        let mut bytes = BytesMut::new();
        for packet in packets {
            // rumqttc fills in parts of a CONNECT by their offsets in the buffer.
            let mut own = BytesMut::with_capacity(packet.size());
            match self {
                Self::V5 => packet.write(&mut own, None).map_err(Fault::link)?,
                Self::V311 => (to_old(packet)?.write(&mut own, usize::MAX)).map_err(Fault::link)?,
            };
            bytes.unsplit(own);
        }
        Ok(bytes.freeze())
    }

    /// Takes the first packet, if all of it is there.
    pub fn read(self, bytes: &mut BytesMut) -> Result<Option<Packet>, Fault> {
        let is_puback = bytes.first() == Some(&PUBACK);
        // rumqttc also says that bytes are lacking when it has taken a malformed packet.
        let length = bytes.len();
        match self {
            Self::V5 => match Packet::read(bytes, None) {
                Ok(packet) => Ok(Some(packet)),
                Err(Error::InsufficientBytes(_)) if bytes.len() == length => Ok(None),
                Err(Error::InvalidConnectReturnCode(PACKET_TOO_LARGE)) if is_puback => {
                    Err(Fault::Objection("the message is too large".into()))
                }
                Err(error) => Err(Fault::Unreadable(format!("{error}, in MQTT 5"))),
            },
            Self::V311 => match old::Packet::read(bytes, usize::MAX) {
                Ok(packet) => from_old(packet).map(Some),
                Err(old_bytes::Error::InsufficientBytes(_)) if bytes.len() == length => Ok(None),
                Err(error) => Err(Fault::Unreadable(format!("{error}, in MQTT 3.1.1"))),
            },
        }
    }
}

fn to_old(packet: Packet) -> Result<old::Packet, Fault> {
    let qos = old_bytes::QoS::AtLeastOnce;
    Ok(match packet {
        Packet::Connect(connect, _, login) => old::Packet::Connect(old::Connect {
            keep_alive: connect.keep_alive,
            clean_session: connect.clean_start,
            login: login.map(|login| old::Login::new(login.username, login.password)),
            ..old::Connect::new(connect.client_id)
        }),
        Packet::Publish(publish) => old::Packet::Publish(old::Publish {
            pkid: publish.pkid,
            ..old::Publish::from_bytes(
                String::from_utf8_lossy(&publish.topic),
                qos,
                publish.payload,
            )
        }),
        Packet::Subscribe(subscribe) => {
            let filters = subscribe.filters.into_iter();
            let filters = filters.map(|filter| old::SubscribeFilter::new(filter.path, qos));
            old::Packet::Subscribe(old::Subscribe {
                pkid: subscribe.pkid,
                filters: filters.collect(),
            })
        }
        Packet::PubAck(ack) => old::Packet::PubAck(old::PubAck::new(ack.pkid)),
        Packet::PingReq(_) => old::Packet::PingReq,
        Packet::Disconnect(_) => old::Packet::Disconnect,
        _ => return Err(Fault::link("the packet has no form in MQTT 3.1.1")),
    })
}

fn from_old(packet: old::Packet) -> Result<Packet, Fault> {
    Ok(match packet {
        old::Packet::ConnAck(ack) => Packet::ConnAck(ConnAck {
            session_present: ack.session_present,
            code: login_result(ack.code),
            properties: None,
        }),
        old::Packet::Publish(publish) => Packet::Publish(Publish {
            pkid: publish.pkid,
            retain: publish.retain,
            ..Publish::new(publish.topic, qos(publish.qos), publish.payload, None)
        }),
        old::Packet::SubAck(ack) => {
            let codes = ack.return_codes.into_iter().map(|code| match code {
                old::SubscribeReasonCode::Success(granted) => {
                    SubscribeReasonCode::Success(qos(granted))
                }
                old::SubscribeReasonCode::Failure => SubscribeReasonCode::Failure,
            });
            Packet::SubAck(SubAck {
                pkid: ack.pkid,
                return_codes: codes.collect(),
                properties: None,
            })
        }
        old::Packet::PubAck(ack) => Packet::PubAck(PubAck::new(ack.pkid, None)),
        old::Packet::PingResp => Packet::PingResp(PingResp),
        _ => return Err(Fault::link("the peer sent a packet out of turn")),
    })
}

fn qos(old: old_bytes::QoS) -> QoS {
    match old {
        old_bytes::QoS::AtMostOnce => QoS::AtMostOnce,
        old_bytes::QoS::AtLeastOnce => QoS::AtLeastOnce,
        old_bytes::QoS::ExactlyOnce => QoS::ExactlyOnce,
    }
}

fn login_result(old: old::ConnectReturnCode) -> ConnectReturnCode {
    use old::ConnectReturnCode as Old;
    match old {
        Old::Success => ConnectReturnCode::Success,
        Old::RefusedProtocolVersion => ConnectReturnCode::RefusedProtocolVersion,
        Old::BadClientId => ConnectReturnCode::BadClientId,
        Old::ServiceUnavailable => ConnectReturnCode::ServiceUnavailable,
        Old::BadUserNamePassword => ConnectReturnCode::BadUserNamePassword,
        Old::NotAuthorized => ConnectReturnCode::NotAuthorized,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_packet_is_read_or_refused_whatever_it_holds() {
        let mut random = fastrand::Rng::with_seed(1);
        let likely = [0, 0, 0, 1, 1, 2, 3, 8, 9, 0x0B, 0x1F, 0x26, 0x80, 0xFF];
        for _ in 0..50_000 {
            let length = random.u8(..12);
            let mut packet = vec![random.u8(..), length];
            packet.extend((0..length).filter_map(|_| random.choice(likely)));
            for version in [Version::V5, Version::V311] {
                let outcome = version.read(&mut BytesMut::from(&packet[..]));
                assert_ne!(outcome, Ok(None), "{packet:?}");
            }
        }
    }
}
