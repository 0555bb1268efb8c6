//! The JSON envelope, which carries over MQTT 3.1.1 what MQTT 5 has fields for.
//!
//! Its keys are public and can never change.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use mqgate_codecs::jms::PROPERTIES_MAX;
use rumqttc::v5::mqttbytes::v5::{Publish, PublishProperties};
use serde::{Deserialize, Serialize};

use super::properties::PAYLOAD_IS_UTF_8;
use crate::bridges::mapping::Unfit;
use crate::json::check_values;
use crate::message::Timestamp;

/// Each value in a list gets a copy of the list's name.
const REPEATED_NAME_BYTES_MAX: usize = 1024 * 1024;

/// An unknown key is refused, so that a bare JSON body is not taken for an empty envelope.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Envelope {
    properties: BTreeMap<String, Values>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_topic: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    correlation_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    correlation_base64: Option<String>,
    /// Milliseconds since 1970, since the broker cannot count a lifetime down.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "a property must be a string, or a list of strings"
)]
enum Values {
    One(String),
    Repeated(Vec<String>),
}

/// Moves the properties into the payload.
pub fn wrap(publish: &mut Publish, now: Timestamp) -> Result<(), Unfit> {
    let fields = publish.properties.take().unwrap_or_default();
    let mut properties = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in fields.user_properties {
        properties.entry(name).or_default().push(value);
    }
    let values = |values: Vec<String>| match <[_; 1]>::try_from(values) {
        Ok([value]) => Values::One(value),
        Err(values) => Values::Repeated(values),
    };
    let is_text = fields.payload_format_indicator == Some(PAYLOAD_IS_UTF_8);
    let (text, base64) = split(&publish.payload, is_text);
    let correlation = fields.correlation_data.map(|data| split(&data, true));
    let (correlation_id, correlation_base64) = correlation.unwrap_or_default();
    let lifetime = fields.message_expiry_interval.map(u64::from);
    let envelope = Envelope {
        properties: (properties
            .into_iter()
            .map(|(name, all)| (name, values(all))))
        .collect(),
        content_type: fields.content_type,
        response_topic: fields.response_topic,
        correlation_id,
        correlation_base64,
        expires_at: lifetime.map(|seconds| (now + Duration::from_secs(seconds)).0),
        text,
        base64,
    };
    publish.payload = serde_json::to_vec(&envelope).map_err(Unfit::header)?.into();
    Ok(())
}

/// Changes nothing if it fails.
pub fn unwrap(publish: &mut Publish, now: Timestamp) -> Result<(), Unfit> {
    let flaw = |cause| Unfit::header(format!("the payload is not a JSON envelope: {cause}"));
    let json = publish.payload.strip_prefix("\u{feff}".as_bytes());
    let json = json.unwrap_or(&publish.payload);
    // serde would also read a list as the fields in their order.
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(flaw("it is not an object".to_owned()));
    }
    check_values(json, PROPERTIES_MAX).map_err(|cause| flaw(cause.to_string()))?;
    let envelope: Envelope =
        serde_json::from_slice(json).map_err(|cause| flaw(cause.to_string()))?;
    let repeated = envelope
        .properties
        .iter()
        .map(|(name, values)| match values {
            Values::One(_) => 0,
            Values::Repeated(values) => name.len().saturating_mul(values.len()),
        });
    if repeated.fold(0, usize::saturating_add) > REPEATED_NAME_BYTES_MAX {
        return Err(flaw(format!(
            "its lists repeat over {REPEATED_NAME_BYTES_MAX} bytes of names"
        )));
    }
    let is_text = envelope.text.is_some();
    let payload = join(envelope.text, envelope.base64).map_err(flaw)?;
    let correlation_data =
        join(envelope.correlation_id, envelope.correlation_base64).map_err(flaw)?;
    let pairs = envelope.properties.into_iter().flat_map(|(name, values)| {
        let values = match values {
            Values::One(value) => vec![value],
            Values::Repeated(values) => values,
        };
        values.into_iter().map(move |value| (name.clone(), value))
    });
    let seconds_left = |end: u64| end.saturating_sub(now.0).div_ceil(1000);
    publish.payload = payload.unwrap_or_default();
    publish.properties = Some(PublishProperties {
        payload_format_indicator: is_text.then_some(PAYLOAD_IS_UTF_8),
        message_expiry_interval: (envelope.expires_at.map(seconds_left))
            .map(|seconds| seconds.try_into().unwrap_or(u32::MAX)),
        response_topic: envelope.response_topic,
        correlation_data,
        user_properties: pairs.collect(),
        content_type: envelope.content_type,
        ..PublishProperties::default()
    });
    Ok(())
}

/// As text, or else in base64.
fn split(data: &[u8], may_be_text: bool) -> (Option<String>, Option<String>) {
    match str::from_utf8(data) {
        Ok(text) if may_be_text => (Some(text.to_owned()), None),
        _ => (None, Some(BASE64_STANDARD.encode(data))),
    }
}

fn join(text: Option<String>, base64: Option<String>) -> Result<Option<Bytes>, String> {
    match (text, base64) {
        (text, None) => Ok(text.map(Bytes::from)),
        (None, Some(base64)) => match BASE64_STANDARD.decode(base64) {
            Ok(data) => Ok(Some(data.into())),
            Err(cause) => Err(format!("its base64 is not valid: {cause}")),
        },
        _ => Err("it gives one value both as text and in base64".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use rumqttc::v5::mqttbytes::QoS;

    use super::*;

    const NOW: Timestamp = Timestamp(1_000_000);

    fn bare(payload: &[u8]) -> Publish {
        Publish::new("t", QoS::AtLeastOnce, payload.to_vec(), None)
    }

    #[test]
    fn every_field_comes_back() {
        let pairs = [("a", "1"), ("a", "2"), ("b", "\"\n")];
        for (data, indicator) in [(&b"\xFF\0"[..], None), (b"text", None), (b"text", Some(1))] {
            let mut publish = bare(data);
            publish.properties = Some(PublishProperties {
                payload_format_indicator: indicator,
                message_expiry_interval: Some(60),
                response_topic: Some("answers".into()),
                correlation_data: Some(data.to_vec().into()),
                user_properties: pairs.map(|(name, text)| (name.into(), text.into())).into(),
                content_type: Some("a/b".into()),
                ..PublishProperties::default()
            });
            let original = publish.clone();
            wrap(&mut publish, NOW).unwrap();
            assert_eq!(publish.properties, None);
            unwrap(&mut publish, NOW).unwrap();
            assert_eq!(publish, original);
        }
    }

    #[test]
    fn time_in_the_broker_counts_against_the_lifetime() {
        for (end, left) in [(1_002_500, 3), (5, 0)] {
            let mut publish = bare(format!("\u{feff}{{\"expires_at\": {end}}}\r\n").as_bytes());
            unwrap(&mut publish, NOW).unwrap();
            let properties = publish.properties.unwrap();
            assert_eq!(properties.message_expiry_interval, Some(left));
        }
    }

    #[test]
    fn what_is_not_an_envelope_is_named_and_left_whole() {
        let list = |name: &str, count| {
            let values = vec![r#""""#; count].join(",");
            format!(r#"{{"properties": {{"{name}": [{values}]}}}}"#)
        };
        let deep = format!(r#"{{"properties": {{"n": {}"#, "[".repeat(10_000));
        for (payload, cause) in [
            (&*list("n", PROPERTIES_MAX), "over 65536 values"),
            (&list(&"n".repeat(2000), 1000), "repeat over 1048576 bytes"),
            (&deep, "recursion limit"),
            ("21.5", "not an object"),
            ("[]", "not an object"),
            (r#"{"temperature": 21.5}"#, "temperature"),
            (r#"{"properties": {"n": 7}}"#, "must be a string"),
            (r#"{"base64": "%"}"#, "base64 is not valid"),
            (r#"{"text": "a", "base64": "YQ=="}"#, "both"),
        ] {
            let mut publish = bare(payload.as_bytes());
            let unfit = unwrap(&mut publish, NOW).unwrap_err();
            assert!(unfit.cause.contains(cause), "{unfit:?}");
            assert_eq!(publish, bare(payload.as_bytes()));
        }
    }
}
