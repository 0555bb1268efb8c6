//! A parcel as an MQTT 5 publish. User properties are text, so `mq_types` names the type of each
//! one that is not a plain string, as in `{"count":"int","note":"escaped string"}`.

use std::collections::BTreeMap;
use std::time::Duration;

use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::Id;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Publish, PublishProperties};

use crate::bridges::mapping::{Parcel, Unfit, escape};
use crate::message::id_to_text;

const TYPES: &str = "mq_types";
const STRING: &str = "string";
/// Before the name of a type whose value is percent-encoded.
const ESCAPED: &str = "escaped ";
const PAYLOAD_IS_UTF_8: u8 = 1;

type Types = BTreeMap<String, String>;

pub fn encode(parcel: Parcel, topic: &str) -> Result<Publish, Unfit> {
    let mut types = Types::new();
    let mut pairs = Vec::new();
    for (name, value) in parcel.headers {
        let (mut kind, mut text) = (value.type_name().to_owned(), value.to_text());
        if !escape::is_plain(&text) {
            (kind, text) = (format!("{ESCAPED}{kind}"), escape::encode(&text));
        }
        if *types.entry(name.clone()).or_insert_with(|| kind.clone()) != kind {
            return Err(Unfit::header(format!("property {name:?} has two types")));
        }
        pairs.push((name, text));
    }
    types.retain(|_, kind| kind != STRING);
    if !types.is_empty() {
        let types = serde_json::to_string(&types).map_err(Unfit::header)?;
        pairs.push((TYPES.to_owned(), types));
    }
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
        correlation_data: parcel.correlation_id.map(Into::into),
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

pub fn decode(publish: Publish) -> Parcel {
    let properties = publish.properties.unwrap_or_default();
    let pairs = properties.user_properties;
    let (headers, flaw) = match typed(&pairs) {
        Ok(headers) => (headers, None),
        Err(flaw) => {
            let untyped = |(name, text)| (name, Value::String(text));
            (pairs.into_iter().map(untyped).collect(), Some(flaw))
        }
    };
    Parcel {
        correlation_id: properties.correlation_data.as_deref().map(correlation_id),
        lifetime: properties
            .message_expiry_interval
            .map(|seconds| Duration::from_secs(seconds.into())),
        headers,
        content_type: properties.content_type,
        is_text: properties.payload_format_indicator == Some(PAYLOAD_IS_UTF_8),
        body: publish.payload,
        flaw,
    }
}

fn typed(pairs: &[(String, String)]) -> Result<Vec<(String, Value)>, Unfit> {
    let types: Types = match pairs.iter().find(|(name, _)| name == TYPES) {
        Some((_, text)) => serde_json::from_str(text)
            .map_err(|_| Unfit::header(format!("{TYPES} is not a JSON object of strings")))?,
        None => Types::new(),
    };
    let header = |(name, text): &(String, String)| {
        let kind = types.get(name).map_or(STRING, String::as_str);
        let value = match kind.strip_prefix(ESCAPED) {
            Some(kind) => escape::decode(text).and_then(|text| Value::from_text(kind, &text)),
            None => Value::from_text(kind, text),
        };
        let unfit = || Unfit::header(format!("property {name:?} is not of type {kind:?}"));
        Ok((name.clone(), value.ok_or_else(unfit)?))
    };
    let pairs = pairs.iter().filter(|(name, _)| name != TYPES);
    pairs.map(header).collect()
}

/// Binary data is written as JMS writes an id.
fn correlation_id(data: &[u8]) -> String {
    match str::from_utf8(data) {
        Ok(text) if !text.contains('\0') => text.to_owned(),
        _ if data.len() <= Id::NONE.0.len() => id_to_text(&Id::new(data)),
        _ => format!("ID:{}", hex::encode(data)),
    }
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
        let pairs = [("n", "seven"), (TYPES, r#"{"n":"int"}"#)];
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
        assert_eq!(correlation_id(&[0x00, 0xFF]), expected);
    }
}
