//! The parameters of a PCF message.

use bytes::Bytes;
use mqgate_codecs::DecodeError;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::describe::{Describe, Item, MASK, Record};
use mqgate_codecs::mq::Coding;
use mqgate_codecs::mq::pcf::{Parameter, Pcf, Text, Value};

/// The passwords of LDAP, of cryptographic hardware, of a key repository and of a channel, the
/// initial key, and a channel's key passphrase.
const SECRET_PARAMETERS: [i32; 6] = [2048, 2051, 2055, 3518, 2054, 3565];
/// An MQSC command, which may set any of them.
const ESCAPE_TEXT: i32 = 3014;
const SECRET_KEYWORDS: [&str; 5] = ["PASSWORD", "PWD", "SSLKEYP", "SSLCRYP", "INITKEY"];

pub(super) fn describe(
    record: &mut Record,
    coding: Coding,
    body: &Bytes,
) -> Result<(), DecodeError> {
    let (pcf, fault) = Pcf::parse_sound_part(body.clone(), coding.encoding.order())?;
    let mut fields = Record::of(pcf.header.describe());
    // Even a default says much here.
    for field in &mut fields.0 {
        field.is_usual &= field.name != "kind";
    }
    fields.add("parameters", parameters(&pcf.parameters, coding));
    record.add("pcf", Item::Record(fields));
    fault.map_or(Ok(()), Err)
}

fn parameters(all: &[Parameter], coding: Coding) -> Item {
    Item::List(all.iter().map(|each| parameter(each, coding)).collect())
}

fn parameter(Parameter { id, value }: &Parameter, coding: Coding) -> Item {
    let text = |text: &Text| {
        let ccsid = if coding.ccsid.0 > 0 {
            coding.ccsid
        } else {
            Ccsid::UTF_8
        };
        let decoded = text.decode(ccsid, coding.encoding.order());
        let decoded = decoded.unwrap_or_else(|_| hex::encode(&text.bytes));
        Item::Text(if id.0 == ESCAPE_TEXT {
            without_secrets(decoded)
        } else {
            decoded
        })
    };
    let mut record = Record::default();
    record.add("id", Item::Code(id.0.into(), id.label()));
    if let Value::IntegerFilter(operator, _)
    | Value::TextFilter(operator, _)
    | Value::BytesFilter(operator, _) = value
    {
        record.add("operator", operator.describe());
    }
    let (name, item) = match value {
        _ if SECRET_PARAMETERS.contains(&id.0) => ("value", Item::text(MASK)),
        Value::Integer(value) | Value::IntegerFilter(_, value) => ("value", value.describe()),
        Value::Long(value) => ("value", value.describe()),
        Value::Text(value) | Value::TextFilter(_, value) => ("value", text(value)),
        Value::Bytes(value) | Value::BytesFilter(_, value) => ("hex", Item::hex(value)),
        Value::Integers(values) => ("values", values.describe()),
        Value::Longs(values) => ("values", values.describe()),
        Value::Texts(values) => ("values", Item::List(values.iter().map(text).collect())),
        Value::Group(members) => ("parameters", parameters(members, coding)),
    };
    record.add(name, item);
    Item::Record(record)
}

/// Cuts a command off after the first keyword that takes a secret.
fn without_secrets(mut command: String) -> String {
    let upper = command.to_ascii_uppercase();
    let ends = SECRET_KEYWORDS.map(|keyword| Some(upper.find(keyword)? + keyword.len()));
    if let Some(end) = ends.into_iter().flatten().min() {
        command.replace_range(end.., &format!("({MASK}"));
    }
    command
}
