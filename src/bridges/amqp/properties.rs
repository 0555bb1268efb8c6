//! A parcel as AMQP properties and typed headers. Nothing that leaves here can make lapin panic or
//! RabbitMQ close the connection.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use mqgate_codecs::jms::Value;
use serde_json::Value as Json;

use crate::bridges::mapping::header::{
    DELIVERY_ID, JMS_TYPE, MESSAGE_ID, PERSISTENT, PRIORITY, TIMESTAMP,
};
use crate::bridges::mapping::{Parcel, Unfit, ids, types};
use crate::bridges::preview::{Field, body_field};

const MODE_TRANSIENT: u8 = 1;
const MODE_PERSISTENT: u8 = 2;
/// In milliseconds. RabbitMQ discards a message at zero, and refuses more than ten years.
const EXPIRATION_MIN: u128 = 1;
const EXPIRATION_MAX: u128 = 315_360_000_000;
/// What a header takes beside its name and its text: two lengths, a tag and any number.
const HEADER_OVERHEAD: usize = 10;
/// RabbitMQ's default, and so the most that consumers can be expected to read.
const FRAME_USUAL: u32 = 128 * 1024;
/// Followed by the stand-in for a header's name.
const FULL_NAME_OF: &str = "mq_name_";

pub fn encode(mut parcel: Parcel, frame_max: u32) -> Result<(BasicProperties, Bytes), Unfit> {
    types::spell(&mut parcel.headers, has_amqp_type)?;
    shorten_names(&mut parcel.headers);
    check_size(&parcel, frame_max)?;
    let mode = match parcel.header(PERSISTENT) {
        Some(_) => MODE_TRANSIENT,
        None => MODE_PERSISTENT,
    };
    let mut properties = BasicProperties::default().with_delivery_mode(mode);
    if let Some(id) = take_short(&mut parcel, MESSAGE_ID)? {
        properties = properties.with_message_id(id);
    }
    if let Some(kind) = take_short(&mut parcel, JMS_TYPE)? {
        properties = properties.with_type(kind);
    }
    if let Some(address) = parcel.reply_to.take() {
        properties = properties.with_reply_to(short("the reply address", address)?);
    }
    if let Some(milliseconds) = parcel.number::<u64>(TIMESTAMP) {
        properties = properties.with_timestamp(milliseconds / 1000);
    }
    if let Some(id) = parcel.correlation_id {
        properties = properties.with_correlation_id(short("the correlation id", id)?);
    }
    if let Some(kind) = parcel.content_type {
        properties = properties.with_content_type(short("the content type", kind)?);
    }
    if let Some(lifetime) = parcel.lifetime {
        let expiration = lifetime.as_millis().clamp(EXPIRATION_MIN, EXPIRATION_MAX);
        properties = properties.with_expiration(short("the expiry", expiration.to_string())?);
    }
    let mut headers = FieldTable::default();
    for (name, value) in parcel.headers {
        headers.insert(short("a property's name", name)?, to_amqp(value));
    }
    Ok((properties.with_headers(headers), parcel.body))
}

/// A name that is too long for a header has a stand-in, and is the value of another.
fn shorten_names(headers: &mut Vec<(String, Value)>) {
    let mut full_names = Vec::new();
    for (name, _) in headers.iter_mut().filter(|(name, _)| !ids::is_short(name)) {
        let stand_in = ids::stand_in(name);
        let full = std::mem::replace(name, stand_in);
        full_names.push((format!("{FULL_NAME_OF}{name}"), Value::String(full)));
    }
    headers.append(&mut full_names);
}

fn restore_names(headers: &mut Vec<(String, Value)>) {
    let full_names = headers.extract_if(.., |(name, _)| name.starts_with(FULL_NAME_OF));
    let full_names = full_names
        .map(|(_, full)| full.to_text())
        .filter(|full| !ids::is_short(full));
    let mut by_stand_in =
        HashMap::<_, _>::from_iter(full_names.map(|full| (ids::stand_in(&full), full)));
    for (name, _) in headers {
        if let Some(full) = by_stand_in.remove(name) {
            *name = full;
        }
    }
}

/// All properties share one frame. A quarter of it is left for the short ones, and for the headers
/// that brokers add on the way.
fn check_size(parcel: &Parcel, frame_max: u32) -> Result<(), Unfit> {
    let frame = Some(frame_max).filter(|max| (1..FRAME_USUAL).contains(max));
    let size_max = frame.unwrap_or(FRAME_USUAL) as usize / 4 * 3;
    let size_of = |(name, value): &(String, Value)| {
        let data = match value {
            Value::String(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            _ => 0,
        };
        HEADER_OVERHEAD + name.len() + data
    };
    match parcel.headers.iter().map(size_of).sum::<usize>() {
        size if size > size_max => Err(Unfit::header(format!(
            "the headers take {size} bytes, and AMQP has room for {size_max}"
        ))),
        _ => Ok(()),
    }
}

fn short(what: &str, text: String) -> Result<ShortString, Unfit> {
    let unfit = || Unfit::header(format!("{what} is over 255 bytes long, or has a NUL"));
    if text.contains('\0') {
        return Err(unfit());
    }
    ShortString::try_new(text).map_err(|_| unfit())
}

/// A value that its field cannot hold stays in its header, and the field has a stand-in.
fn take_short(parcel: &mut Parcel, name: &str) -> Result<Option<ShortString>, Unfit> {
    let Some(text) = parcel.header(name).map(Value::to_text) else {
        return Ok(None);
    };
    if ids::is_short(&text) {
        parcel.take(name);
    }
    short(name, ids::stand_in(&text)).map(Some)
}

/// RabbitMQ closes the connection for a number that is not finite.
fn has_amqp_type(value: &Value) -> bool {
    match value {
        Value::Float(number) => number.is_finite(),
        Value::Double(number) => number.is_finite(),
        Value::Char(_) => false,
        _ => true,
    }
}

fn to_amqp(value: Value) -> AMQPValue {
    match value {
        Value::Null => AMQPValue::Void,
        Value::Boolean(value) => AMQPValue::Boolean(value),
        Value::Byte(value) => AMQPValue::ShortShortInt(value),
        Value::Short(value) => AMQPValue::ShortInt(value),
        Value::Int(value) => AMQPValue::LongInt(value),
        Value::Long(value) => AMQPValue::LongLongInt(value),
        Value::Float(value) => AMQPValue::Float(value),
        Value::Double(value) => AMQPValue::Double(value),
        Value::Char(value) => AMQPValue::LongString(value.to_string().into()),
        Value::String(value) => AMQPValue::LongString(value.into()),
        Value::Bytes(value) => AMQPValue::ByteArray(value.into()),
    }
}

/// What a consumer would see.
pub fn fields(routing_key: String, parcel: Parcel) -> Result<Vec<Field>, Unfit> {
    let (is_text, routing_key) = (parcel.is_text, Some(short("the routing key", routing_key)?));
    let (properties, body) = encode(parcel, FRAME_USUAL)?;
    let text = |field: &Option<ShortString>| field.as_ref().map(|text| text.as_str().into());
    let own = [
        ("routing key", text(&routing_key)),
        ("message_id", text(properties.message_id())),
        ("correlation_id", text(properties.correlation_id())),
        ("reply_to", text(properties.reply_to())),
        ("type", text(properties.kind())),
        ("expiration", text(properties.expiration())),
        ("content_type", text(properties.content_type())),
        (
            "delivery_mode",
            properties.delivery_mode().map(|it| Value::Int(it.into())),
        ),
        (
            "timestamp",
            properties
                .timestamp()
                .map(|it| Value::Long(it.cast_signed())),
        ),
    ];
    let own = own
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let headers = properties.headers().iter().flatten();
    let headers = headers.map(|(name, value)| (name.to_string(), from_amqp(value)));
    Ok(own
        .chain([body_field(&body, is_text)])
        .chain(headers)
        .collect())
}

pub fn delivery_id(properties: &BasicProperties) -> Option<AMQPValue> {
    let headers = properties.headers().as_ref()?;
    headers.inner().get(DELIVERY_ID).cloned()
}

pub fn decode(properties: &BasicProperties, body: Bytes) -> Parcel {
    fn text(field: &Option<ShortString>) -> Option<&str> {
        field.as_ref().map(ShortString::as_str)
    }
    let headers = properties.headers().iter().flatten();
    let mut parcel = Parcel {
        correlation_id: text(properties.correlation_id()).map(str::to_owned),
        reply_to: text(properties.reply_to()).map(str::to_owned),
        lifetime: text(properties.expiration())
            .and_then(|text| text.parse().ok())
            .map(Duration::from_millis),
        headers: headers
            .map(|(name, value)| (name.to_string(), from_amqp(value)))
            .collect(),
        content_type: content_type(
            text(properties.content_type()),
            text(properties.content_encoding()),
        ),
        body,
        ..Parcel::default()
    };
    restore_names(&mut parcel.headers);
    parcel.flaw = types::read(&mut parcel.headers).err();
    parcel.drop_stale_headers();
    // These come after any headers of the same names, which are more exact.
    parcel.add_text(MESSAGE_ID, text(properties.message_id()));
    parcel.add_text(JMS_TYPE, text(properties.kind()));
    let priority = properties.priority().map(i32::from);
    parcel.add(PRIORITY, priority.map(Value::Int));
    let milliseconds = |seconds: u64| seconds.checked_mul(1000)?.try_into().ok();
    let timestamp = properties.timestamp().and_then(milliseconds);
    parcel.add(TIMESTAMP, timestamp.map(Value::Long));
    parcel
}

/// The content encoding should name a compression, but Spring and others put a character set there.
fn content_type(declared: Option<&str>, encoding: Option<&str>) -> Option<String> {
    let declared = declared?;
    match encoding {
        None | Some("" | "identity") => Some(declared.to_owned()),
        Some(charset) => encoding_rs::Encoding::for_label(charset.as_bytes())
            .map(|_| format!("{declared}; charset={charset}")),
    }
}

fn from_amqp(value: &AMQPValue) -> Value {
    match value {
        AMQPValue::Void => Value::Null,
        AMQPValue::Boolean(value) => Value::Boolean(*value),
        AMQPValue::ShortShortInt(value) => Value::Byte(*value),
        AMQPValue::ShortShortUInt(value) => Value::Short((*value).into()),
        AMQPValue::ShortInt(value) => Value::Short(*value),
        AMQPValue::ShortUInt(value) => Value::Int((*value).into()),
        AMQPValue::LongInt(value) => Value::Int(*value),
        AMQPValue::LongUInt(value) => Value::Long((*value).into()),
        AMQPValue::LongLongInt(value) => Value::Long(*value),
        AMQPValue::Timestamp(seconds) => Value::Long(seconds.cast_signed()),
        AMQPValue::Float(value) => Value::Float(*value),
        AMQPValue::Double(value) => Value::Double(*value),
        AMQPValue::DecimalValue(decimal) => {
            let scale = usize::from(decimal.scale);
            let mut digits = format!("{:0width$}", decimal.value, width = scale + 1);
            if scale > 0 {
                digits.insert(digits.len() - scale, '.');
            }
            Value::String(digits)
        }
        AMQPValue::ShortString(text) => text.as_str().into(),
        AMQPValue::LongString(text) => str::from_utf8(text.as_bytes())
            .map_or_else(|_| Value::Bytes(text.as_bytes().to_vec()), Value::from),
        AMQPValue::ByteArray(bytes) => Value::Bytes(bytes.as_slice().to_vec()),
        AMQPValue::FieldArray(_) | AMQPValue::FieldTable(_) => {
            Value::String(to_json(value).to_string())
        }
    }
}

/// lapin bounds the nesting.
fn to_json(value: &AMQPValue) -> Json {
    match value {
        AMQPValue::FieldArray(items) => items.into_iter().map(to_json).collect(),
        AMQPValue::FieldTable(table) => table
            .into_iter()
            .map(|(name, value)| (name.as_str(), to_json(value)))
            .collect(),
        scalar => match from_amqp(scalar) {
            Value::Null => Json::Null,
            Value::Boolean(value) => value.into(),
            Value::Float(value) => value.into(),
            Value::Double(value) => value.into(),
            Value::String(text) => text.into(),
            other => other
                .to_i64()
                .map_or_else(|| other.to_text().into(), Json::from),
        },
    }
}

#[cfg(test)]
mod tests {
    use lapin::types::DecimalValue;

    use super::*;
    use crate::bridges::mapping::tests::{assert_round_trips, with_property};

    #[test]
    fn a_message_comes_back_as_it_was() {
        assert_round_trips(|parcel| {
            let (properties, body) = encode(parcel, FRAME_USUAL).unwrap();
            decode(&properties, body)
        });
    }

    #[test]
    fn what_would_break_the_connection_is_refused() {
        let correlated = |id: String| Parcel {
            correlation_id: Some(id),
            ..Parcel::default()
        };
        for (parcel, cause) in [
            (with_property("n", Value::Bytes(vec![0; 99_000])), "room"),
            (correlated("c".repeat(256)), "255 bytes"),
            (correlated("c\0".into()), "NUL"),
        ] {
            let unfit = encode(parcel, FRAME_USUAL).unwrap_err();
            assert!(unfit.cause.contains(cause), "{unfit:?}");
        }
    }

    #[test]
    fn a_name_that_is_too_long_for_a_header_comes_back_with_its_type() {
        let name = "n".repeat(256);
        let (properties, body) =
            encode(with_property(&name, Value::Char('c')), FRAME_USUAL).unwrap();
        let parcel = decode(&properties, body);
        assert_eq!(parcel.header(&name), Some(&Value::Char('c')));
        assert!(
            !parcel
                .headers
                .iter()
                .any(|(name, _)| name.contains("SHA256"))
        );
    }

    #[test]
    fn an_expiry_stays_within_what_rabbitmq_accepts() {
        for (lifetime, expiration) in [(Duration::ZERO, "1"), (Duration::MAX, "315360000000")] {
            let parcel = Parcel {
                lifetime: Some(lifetime),
                ..Parcel::default()
            };
            let (properties, _) = encode(parcel, FRAME_USUAL).unwrap();
            assert_eq!(properties.expiration(), &Some(expiration.into()));
        }
    }

    #[test]
    fn types_that_jms_lacks_keep_their_values() {
        let decimal = AMQPValue::DecimalValue(DecimalValue { scale: 3, value: 5 });
        let array = vec![AMQPValue::LongInt(1), AMQPValue::LongString("2".into())];
        for (value, expected) in [
            (AMQPValue::LongUInt(u32::MAX), Value::Long(4_294_967_295)),
            (decimal, "0.005".into()),
            (AMQPValue::FieldArray(array.into()), r#"[1,"2"]"#.into()),
            (
                AMQPValue::LongString([0xFF].into()),
                Value::Bytes(vec![0xFF]),
            ),
        ] {
            assert_eq!(from_amqp(&value), expected);
        }
    }

    #[test]
    fn compressed_text_is_not_text() {
        let of = |encoding| content_type(Some("text/plain"), Some(encoding));
        assert_eq!(of("gzip"), None);
        assert_eq!(of("UTF-8").unwrap(), "text/plain; charset=UTF-8");
    }
}
