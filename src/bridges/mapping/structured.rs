//! Map and stream bodies as JSON. One letter for each value names the Java type that JSON loses.

use std::fmt;

use mqgate_codecs::jms::{ITEMS_MAX, Value};
use mqgate_codecs::mq::Reason;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::Unfit;
use crate::json::check_values;

const LETTERS: [(char, &str); 11] = [
    ('N', "null"),
    ('Z', "boolean"),
    ('B', "byte"),
    ('S', "short"),
    ('I', "int"),
    ('J', "long"),
    ('F', "float"),
    ('D', "double"),
    ('C', "char"),
    ('T', "string"),
    ('X', "bytes"),
];

pub fn letters<'a>(values: impl Iterator<Item = &'a Value>) -> String {
    let letter = |value: &Value| LETTERS.iter().find(|(_, name)| *name == value.type_name());
    values
        .filter_map(letter)
        .map(|(letter, _)| letter)
        .collect()
}

pub fn write_map(entries: &[(String, Value)]) -> String {
    let entry = |(key, value): &(String, Value)| format!("{}:{}", quote(key), json(value));
    let entries: Vec<_> = entries.iter().map(entry).collect();
    format!("{{{}}}", entries.join(","))
}

pub fn write_stream(items: &[Value]) -> String {
    format!("[{}]", items.iter().map(json).collect::<Vec<_>>().join(","))
}

fn json(value: &Value) -> String {
    let is_literal = match value {
        Value::Null => return "null".to_owned(),
        Value::Float(number) => number.is_finite(),
        Value::Double(number) => number.is_finite(),
        Value::Char(_) | Value::String(_) | Value::Bytes(_) => false,
        Value::Boolean(_) | Value::Byte(_) | Value::Short(_) | Value::Int(_) | Value::Long(_) => {
            true
        }
    };
    let text = value.to_text();
    if is_literal { text } else { quote(&text) }
}

fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub fn read_map(body: &[u8], letters: &str) -> Result<Vec<(String, Value)>, Unfit> {
    check_values(body, ITEMS_MAX).map_err(unfit)?;
    let mut reader = serde_json::Deserializer::from_slice(body);
    let entries = reader.deserialize_map(InOrder).map_err(unfit)?;
    reader.end().map_err(unfit)?;
    let mut letters = letters.chars();
    let entry = |(key, raw)| Ok((key, read_value(raw, letters.next())?));
    entries.into_iter().map(entry).collect()
}

pub fn read_stream(body: &[u8], letters: &str) -> Result<Vec<Value>, Unfit> {
    check_values(body, ITEMS_MAX).map_err(unfit)?;
    let items: Vec<&RawValue> = serde_json::from_slice(body).map_err(unfit)?;
    let mut letters = letters.chars();
    let item = |raw| read_value(raw, letters.next());
    items.into_iter().map(item).collect()
}

/// From its own digits, so that no number is rounded twice. Without a letter it is of the widest
/// type that fits.
pub fn read_value(raw: &RawValue, letter: Option<char>) -> Result<Value, Unfit> {
    let raw = raw.get();
    let quoted = serde_json::from_str::<String>(raw).ok();
    let kinds = match letter {
        Some(letter) => Vec::from_iter(
            LETTERS
                .iter()
                .filter(|one| one.0 == letter)
                .map(|one| one.1),
        ),
        None if quoted.is_some() => vec!["string"],
        None if raw == "null" => vec!["null"],
        None => vec!["long", "double", "boolean"],
    };
    let text = quoted.as_deref().unwrap_or(raw);
    let value = kinds.iter().find_map(|kind| Value::from_text(kind, text));
    value.ok_or_else(|| unfit("a value is nested, or is not of its type"))
}

fn unfit(cause: impl fmt::Display) -> Unfit {
    let cause = format!("the body is not the JSON that mq_body announces: {cause}");
    Unfit::new(Reason::JMS_FORMAT_ERROR, cause)
}

struct InOrder;

impl<'de> Visitor<'de> for InOrder {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
