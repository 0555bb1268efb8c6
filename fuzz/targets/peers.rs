//! What AMQP and MQTT peers send, from their bytes to a message, and the way back.

use bytes::{Bytes, BytesMut};
use futures_util::FutureExt;
use lapin::protocol::basic::{gen_properties, parse_properties};
use mqgate_codecs::ccsid::Ccsid;
use rumqttc::v5::mqttbytes::v5::{Packet, Publish};

use super::amqp::{frames::Screen, properties as amqp};
use super::mapping::Parcel;
use super::mqtt::{envelope, properties as mqtt, version::Version};
use crate::config::Body;
use crate::fuzz::{NOW, Target, join, messages, pieces, reach, tagged};
use crate::message::{DeliveryId, Message};

pub const TARGET: Target = Target {
    name: "peers",
    seeds,
    body,
    landmarks: &["screened", "AMQP", "MQTT", "envelope", "map"],
};

const AMQP_FRAMES: u8 = 0;
/// Properties, then a body.
const AMQP_MESSAGE: u8 = 1;
const MQTT_5: u8 = 2;
const MQTT_311: u8 = 3;
const ENVELOPE: u8 = 4;
/// A body, then user properties as `name=value`.
const MQTT_MESSAGE: u8 = 5;
const FRAME_MAX: u32 = 128 * 1024;

fn body(input: &[u8]) {
    let Some((tag, input)) = input.split_first() else {
        return;
    };
    let setting = [Body::Auto, Body::Text, Body::Bytes, Body::Mqstr(Ccsid(500))];
    let (setting, pieces) = (setting[usize::from(tag >> 6)], pieces(input));
    let parcel = match tag & 7 {
        AMQP_FRAMES => return screen(input),
        AMQP_MESSAGE => parse_properties(pieces[0]).ok().map(|(_, properties)| {
            reach("AMQP");
            amqp::decode(&properties, pieces[1..].concat().into())
        }),
        MQTT_5 => packet(Version::V5, input),
        MQTT_311 => packet(Version::V311, input),
        ENVELOPE => {
            let mut publish = publish(input);
            envelope::unwrap(&mut publish, NOW).ok().map(|()| {
                reach("envelope");
                mqtt::decode(publish)
            })
        }
        _ => {
            let mut publish = publish(pieces[0]);
            let properties = publish.properties.get_or_insert_default();
            for piece in &pieces[1..] {
                match String::from_utf8_lossy(piece).split_once('=') {
                    Some(("", value)) => properties.content_type = Some(value.into()),
                    Some((name, value)) => {
                        (properties.user_properties).push((name.into(), value.into()))
                    }
                    None => properties.correlation_data = Some(piece.to_vec().into()),
                }
            }
            Some(mqtt::decode(publish))
        }
    };
    let Some(mut parcel) = parcel else { return };
    _ = (parcel.origin(), parcel.answers(), parcel.delivery_id());
    _ = (parcel.address("a.{a}.{b}"), parcel.unpack_reply(true, NOW));
    let message = parcel.unpack(setting, NOW);
    messages::convert(&message.unwrap_or_else(|_| parcel.unpack_raw(NOW)));
    parcel.drop_stale_headers();
}

fn publish(payload: &[u8]) -> Publish {
    Publish {
        topic: "t".into(),
        payload: Bytes::copy_from_slice(payload),
        ..Publish::default()
    }
}

fn packet(version: Version, input: &[u8]) -> Option<Parcel> {
    let Ok(Some(Packet::Publish(publish))) = version.read(&mut input.into()) else {
        return None;
    };
    reach("MQTT");
    Some(mqtt::decode(publish))
}

fn screen(input: &[u8]) {
    let ((screen, _product, mut envelopes), mut output) = (Screen::new(), Vec::new());
    _ = screen.pass_on(input, &mut output).now_or_never().unwrap();
    assert!(output.len() <= 2 * input.len());
    if envelopes.try_recv().is_ok() {
        reach("screened");
    }
}

fn pack(message: &Message) -> Option<Parcel> {
    let id = DeliveryId {
        store: 7,
        number: 1,
    };
    Parcel::pack(message, id, Body::Auto, Some("receipts"), NOW).ok()
}

fn to_amqp(parcel: Parcel) -> Option<(Vec<u8>, Bytes)> {
    let (properties, body) = amqp::encode(parcel, FRAME_MAX).ok()?;
    let written = gen_properties(&properties)(Vec::new().into()).unwrap();
    Some((written.write, body))
}

fn to_mqtt(version: Version, mut publish: Publish) -> Bytes {
    publish.pkid = 1;
    version.write([Packet::Publish(publish)]).unwrap()
}

/// Whatever a mapping accepts must be readable on the wire, or it would stop its route.
pub fn send(message: &Message) {
    let Some(parcel) = pack(message) else { return };
    if let Some((properties, _)) = to_amqp(parcel.clone()) {
        parse_properties(&properties[..]).unwrap();
    }
    if let Ok(mut publish) = mqtt::encode(parcel, "t") {
        let mut written = BytesMut::from(to_mqtt(Version::V5, publish.clone()));
        assert!(Version::V5.read(&mut written).unwrap().is_some());
        if envelope::wrap(&mut publish, NOW).is_ok() {
            envelope::unwrap(&mut publish, NOW).unwrap();
        }
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let frame = |kind: u8, payload: &[u8]| {
        [
            &[kind, 0, 1][..],
            &(payload.len() as u32).to_be_bytes(),
            payload,
            &[0xCE],
        ]
        .concat()
    };
    let start = b"\0\x0A\0\x0A\0\x09\0\0\0\x25\x07productS\0\0\0\x08RabbitMQ\x07versionS\0\0\0\x034.1\0\0\0\0\0\0\0\0";
    let deliver = b"\0\x3C\0\x3C\x01t\0\0\0\0\0\0\0\x01\0\x01x\x01k";
    let frames = [frame(1, start), frame(1, deliver), frame(2, &[0; 14])];
    let mut seeds = vec![tagged(AMQP_FRAMES, frames.concat())];
    let mut samples = messages::samples();
    let envelope = &mut samples[0].envelope;
    (envelope.expires_at, envelope.priority) = (Some(NOW + std::time::Duration::from_secs(9)), 3);
    envelope.grouping.flags = mqgate_codecs::mq::MessageFlags::IN_GROUP;
    envelope.identity.user = mqgate_codecs::Chars::new("app");
    for parcel in samples.iter().filter_map(pack) {
        let (properties, body) = to_amqp(parcel.clone()).unwrap();
        seeds.push(tagged(AMQP_MESSAGE, join([&properties[..], &body])));
        let mut publish = mqtt::encode(parcel, "t").unwrap();
        let properties = publish.properties.clone().unwrap();
        let mut parts = vec![publish.payload.to_vec()];
        parts.extend(properties.content_type.map(|it| format!("={it}").into()));
        parts.extend(
            (properties.user_properties.iter()).map(|(name, it)| format!("{name}={it}").into()),
        );
        seeds.push(tagged(MQTT_MESSAGE, join(parts)));
        seeds.push(tagged(MQTT_5, to_mqtt(Version::V5, publish.clone())));
        seeds.push(tagged(MQTT_311, to_mqtt(Version::V311, publish.clone())));
        envelope::wrap(&mut publish, NOW).unwrap();
        seeds.push(tagged(ENVELOPE, publish.payload));
    }
    seeds
}
