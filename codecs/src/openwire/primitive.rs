//! Tagged values: a message's properties, and the bodies of map and stream messages.

use std::borrow::Cow;

use bytes::BufMut;

use super::fields::{Put, Reader, Result};
use super::text;
use crate::jms::{ITEMS_MAX, Value};
use crate::length_field;

const NESTING_MAX: usize = 32;
/// Longer strings have the other tag.
const SHORT_STRING_MAX: usize = i16::MAX as usize / 4;

const NULL: u8 = 0;
const BOOLEAN: u8 = 1;
const BYTE: u8 = 2;
const CHAR: u8 = 3;
const SHORT: u8 = 4;
const INT: u8 = 5;
const LONG: u8 = 6;
const DOUBLE: u8 = 7;
const FLOAT: u8 = 8;
const STRING: u8 = 9;
const BYTES: u8 = 10;
const MAP: u8 = 11;
const LIST: u8 = 12;
const LONG_STRING: u8 = 13;

/// Checks a whole map, and decodes the entries whose names are wanted. JMS has no nested maps and
/// lists, so each becomes a string of JSON.
pub fn read_map(bytes: &[u8], wants: impl Fn(&str) -> bool) -> Result<Vec<(String, Value)>> {
    let (mut reader, mut entries) = (Reader::new("primitive map", bytes), Vec::new());
    let count = if bytes.is_empty() {
        0
    } else {
        reader.i32("count")?
    };
    for _ in 0..count {
        let name = text::decode(reader.short_run("name")?);
        if wants(&name) {
            check_count(&reader, entries.len())?;
            entries.push((name.into_owned(), read_value(&mut reader)?));
        } else {
            skip_value(&mut reader, 0)?;
        }
    }
    Ok(entries)
}

/// How many entries a map says that it has.
pub fn count(map: &[u8]) -> usize {
    let count = map.first_chunk().map_or(0, |it| i32::from_be_bytes(*it));
    count.try_into().unwrap_or(0)
}

/// One value of a map, if that is sound.
pub fn find(bytes: &[u8], name: &str) -> Option<Value> {
    let (_, value) = read_map(bytes, |found| found == name).ok()?.pop()?;
    Some(value)
}

pub(super) fn read_stream(bytes: &[u8]) -> Result<Vec<Value>> {
    let (mut reader, mut items) = (Reader::new("stream", bytes), Vec::new());
    while !reader.is_empty() {
        check_count(&reader, items.len())?;
        items.push(read_value(&mut reader)?);
    }
    Ok(items)
}

fn check_count(reader: &Reader, count: usize) -> Result<()> {
    if count < ITEMS_MAX {
        Ok(())
    } else {
        Err(reader.invalid("count", format!("there are over {ITEMS_MAX} values")))
    }
}

fn read_value(reader: &mut Reader) -> Result<Value> {
    match reader.u8("tag")? {
        tag @ (MAP | LIST) => {
            let mut json = String::new();
            append_json(reader, tag, 0, &mut json)?;
            Ok(Value::String(json))
        }
        tag => read_plain(reader, tag),
    }
}

fn read_plain(reader: &mut Reader, tag: u8) -> Result<Value> {
    let string = |bytes| Value::String(text::decode(bytes).into_owned());
    Ok(match tag {
        NULL => Value::Null,
        BOOLEAN => Value::Boolean(reader.bool("value")?),
        BYTE => Value::Byte(reader.i8("value")?),
        CHAR => Value::Char(
            char::from_u32(reader.u16("value")?.into()).unwrap_or(char::REPLACEMENT_CHARACTER),
        ),
        SHORT => Value::Short(reader.i16("value")?),
        INT => Value::Int(reader.i32("value")?),
        LONG => Value::Long(reader.i64("value")?),
        DOUBLE => Value::Double(reader.f64("value")?),
        FLOAT => Value::Float(reader.f32("value")?),
        STRING => string(reader.short_run("value")?),
        LONG_STRING => string(reader.long_run("value")?),
        BYTES => Value::Bytes(reader.long_run("value")?.to_vec()),
        _ => return Err(reader.invalid("tag", format!("no value has the tag {tag}"))),
    })
}

fn nested_count(reader: &mut Reader, depth: usize) -> Result<i32> {
    if depth < NESTING_MAX {
        reader.i32("count")
    } else {
        Err(reader.invalid(
            "value",
            format!("it nests deeper than {NESTING_MAX} levels"),
        ))
    }
}

fn skip_value(reader: &mut Reader, depth: usize) -> Result<()> {
    match reader.u8("tag")? {
        STRING => reader.short_run("value").map(drop),
        LONG_STRING | BYTES => reader.long_run("value").map(drop),
        tag @ (MAP | LIST) => (0..nested_count(reader, depth)?).try_for_each(|_| {
            if tag == MAP {
                reader.short_run("name")?;
            }
            skip_value(reader, depth + 1)
        }),
        tag => read_plain(reader, tag).map(drop),
    }
}

fn append_json(reader: &mut Reader, tag: u8, depth: usize, out: &mut String) -> Result<()> {
    let (opening, closing) = match tag {
        MAP => ('{', '}'),
        LIST => ('[', ']'),
        _ => {
            append_plain_json(&read_plain(reader, tag)?, out);
            return Ok(());
        }
    };
    out.push(opening);
    for index in 0..nested_count(reader, depth)? {
        out.extend((index > 0).then_some(','));
        if tag == MAP {
            append_quoted(&text::decode(reader.short_run("name")?), out);
            out.push(':');
        }
        let tag = reader.u8("tag")?;
        append_json(reader, tag, depth + 1, out)?;
    }
    out.push(closing);
    Ok(())
}

fn append_plain_json(value: &Value, out: &mut String) {
    let is_quoted = match value {
        Value::Null => return out.push_str("null"),
        Value::Char(_) | Value::String(_) | Value::Bytes(_) => true,
        Value::Float(number) => !number.is_finite(),
        Value::Double(number) => !number.is_finite(),
        _ => false,
    };
    if is_quoted {
        append_quoted(&value.to_text(), out);
    } else {
        out.push_str(&value.to_text());
    }
}

fn append_quoted(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            ..' ' => out.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => out.push(character),
        }
    }
    out.push('"');
}

pub fn write_map(entries: &[(String, Value)]) -> Vec<u8> {
    extend_map(&[], entries)
}

/// A map with further entries. A client believes the last of two with the same name.
pub fn extend_map(map: &[u8], entries: &[(String, Value)]) -> Vec<u8> {
    let (count, existing) = sound_entries(map).unwrap_or_default();
    let mut out = Vec::new();
    out.put_i32(count.saturating_add(length_field(entries.len())));
    out.put_slice(existing);
    for (name, value) in entries {
        out.put_short_text(name);
        // Clients write a map's strings as Java does, but read them as standard UTF-8.
        put_value(&mut out, value, |text| text.as_bytes().into());
    }
    out
}

/// Their count and their bytes, without whatever follows them, which readers ignore.
fn sound_entries(map: &[u8]) -> Result<(i32, &[u8])> {
    let mut reader = Reader::new("primitive map", map);
    let count = reader.i32("count")?.max(0);
    let start = reader.offset();
    for _ in 0..count {
        reader.short_run("name")?;
        skip_value(&mut reader, 0)?;
    }
    Ok((count, &map[start..reader.offset()]))
}

pub(super) fn write_stream(items: &[Value]) -> Vec<u8> {
    let mut out = Vec::new();
    items
        .iter()
        .for_each(|item| put_value(&mut out, item, text::encode));
    out
}

fn put_value(out: &mut Vec<u8>, value: &Value, encode: fn(&str) -> Cow<[u8]>) {
    let mut put = |tag, bytes: &[u8]| {
        out.put_u8(tag);
        match tag {
            STRING => out.put_u16(bytes.len() as u16),
            LONG_STRING | BYTES => out.put_i32(length_field(bytes.len())),
            _ => {}
        }
        out.put_slice(bytes);
    };
    match value {
        Value::Null => put(NULL, &[]),
        Value::Boolean(value) => put(BOOLEAN, &[(*value).into()]),
        Value::Byte(value) => put(BYTE, &value.to_be_bytes()),
        Value::Short(value) => put(SHORT, &value.to_be_bytes()),
        Value::Int(value) => put(INT, &value.to_be_bytes()),
        Value::Long(value) => put(LONG, &value.to_be_bytes()),
        Value::Float(value) => put(FLOAT, &value.to_be_bytes()),
        Value::Double(value) => put(DOUBLE, &value.to_be_bytes()),
        Value::Char(value) => match u16::try_from(*value) {
            Ok(unit) => put(CHAR, &unit.to_be_bytes()),
            Err(_) => put(STRING, &encode(&value.to_string())),
        },
        Value::String(text) if text.len() < SHORT_STRING_MAX => put(STRING, &encode(text)),
        Value::String(text) => put(LONG_STRING, &encode(text)),
        Value::Bytes(bytes) => put(BYTES, bytes),
    }
}
