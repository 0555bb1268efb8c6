//! A parcel as an MQTT 5 publish. User properties are text, so every other value is spelt out.

use std::time::Duration;

use mqgate_codecs::jms::Value;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Publish, PublishProperties};

use crate::bridges::mapping::{Parcel, Unfit, escape, ids, types};
use crate::bridges::preview::{Field, body_field};

pub(super) const PAYLOAD_IS_UTF_8: u8 = 1;
/// Mosquitto's limit.
const LEVELS_MAX: usize = 200;

pub fn encode(mut parcel: Parcel, topic: &str) -> Result<Publish, Unfit> {
    // A response topic is its sender's choice, and a broker drops the connection for these.
    let is_too_deep = topic.split('/').count() > LEVELS_MAX;
    if topic.is_empty() || topic.contains(['+', '#']) || !escape::is_plain(topic) || is_too_deep {
        return Err(Unfit::address(format!(
            "{topic:?} is no topic to publish on"
        )));
    }
    types::spell(&mut parcel.headers, |value| {
        value.as_str().is_some_and(escape::is_plain)
    })?;
    let headers = parcel.headers.into_iter();
    let pairs: Vec<_> = headers
        .map(|(name, value)| (name, value.to_text()))
        .collect();
    // rumqttc would write a longer one as a corrupt packet.
    let texts = pairs.iter().flat_map(|(name, text)| [name, text]);
    let longest = texts.chain(&parcel.correlation_id).map(String::len).max();
    if longest > Some(u16::MAX.into()) {
        return Err(Unfit::header(
            "a property or the correlation id is over 65,535 bytes long",
        ));
    }
    let seconds = |lifetime: Duration| lifetime.as_millis().div_ceil(1000).max(1);
    let properties = PublishProperties {
        payload_format_indicator: parcel.is_text.then_some(PAYLOAD_IS_UTF_8),
        message_expiry_interval: parcel
            .lifetime
            .map(|lifetime| seconds(lifetime).try_into().unwrap_or(u32::MAX)),
        correlation_data: parcel
            .correlation_data
            .or(parcel.correlation_id.map(Into::into)),
        response_topic: parcel.reply_to,
        user_properties: pairs,
        content_type: parcel.content_type,
        ..PublishProperties::default()
    };
    Ok(Publish::new(
        topic,
        QoS::AtLeastOnce,
        parcel.body,
        Some(properties),
    ))
}

/// What a subscriber would see.
pub fn fields(topic: &str, parcel: Parcel, is_bare: bool) -> Result<Vec<Field>, Unfit> {
    let body = body_field(&parcel.body, parcel.is_text);
    let properties = encode(parcel, topic)?
        .properties
        .filter(|_| !is_bare)
        .unwrap_or_default();
    let own = [
        ("topic", Some(topic.to_owned())),
        (
            "correlation data",
            properties.correlation_data.as_deref().map(ids::from_data),
        ),
        ("response topic", properties.response_topic),
        (
            "message expiry",
            properties.message_expiry_interval.map(|it| it.to_string()),
        ),
        ("content type", properties.content_type),
    ];
    let own = own
        .into_iter()
        .filter_map(|(name, text)| Some((name.to_owned(), text?)));
    let texts = own
        .chain(properties.user_properties)
        .map(|(name, text)| (name, Value::String(text)));
    Ok([body].into_iter().chain(texts).collect())
}

pub fn decode(publish: Publish) -> Parcel {
    let properties = publish.properties.unwrap_or_default();
    let pairs = properties.user_properties.into_iter();
    let mut headers = pairs
        .map(|(name, text)| (name, Value::String(text)))
        .collect();
    let mut parcel = Parcel {
        correlation_id: properties.correlation_data.as_deref().map(ids::from_data),
        correlation_data: properties.correlation_data,
        reply_to: properties.response_topic,
        lifetime: properties
            .message_expiry_interval
            .map(|seconds| Duration::from_secs(seconds.into())),
        flaw: types::read(&mut headers).err(),
        headers,
        content_type: properties.content_type,
        is_text: properties.payload_format_indicator == Some(PAYLOAD_IS_UTF_8),
        body: publish.payload,
    };
    parcel.drop_stale_headers();
    parcel
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bridges::mapping::tests::{assert_round_trips, with_property};

    #[test]
    fn a_message_comes_back_as_it_was_and_has_no_forbidden_character_on_the_way() {
        assert_round_trips(|parcel| {
            let publish = encode(parcel, "t").unwrap();
            for (name, text) in &publish.properties.as_ref().unwrap().user_properties {
                assert!(escape::is_plain(name) && escape::is_plain(text));
            }
            decode(publish)
        });
    }

    #[test]
    fn a_value_may_have_65_535_bytes_and_no_more() {
        let fits = |length| encode(with_property("n", Value::String("v".repeat(length))), "t");
        assert!(fits(65_535).is_ok());
        assert!(fits(65_536).is_err());
    }

    #[test]
    fn a_value_that_is_not_of_its_type_is_a_flaw_and_is_kept() {
        let pairs = [("n", "seven"), ("mq_types", r#"{"n":"int"}"#)];
        let properties = PublishProperties {
            user_properties: pairs.map(|(name, text)| (name.into(), text.into())).into(),
            ..PublishProperties::default()
        };
        let parcel = decode(Publish::new("t", QoS::AtLeastOnce, "", Some(properties)));
        assert_eq!(parcel.header("n"), Some(&"seven".into()));
        assert_eq!(
            parcel.flaw,
            Some(Unfit::header(r#"property "n" is not of type "int""#))
        );
    }

    #[test]
    fn binary_correlation_data_becomes_an_id() {
        let expected = format!("ID:00ff{}", "00".repeat(22));
        assert_eq!(ids::from_data(&[0x00, 0xFF]), expected);
    }
}
