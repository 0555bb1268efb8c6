//! What `DISPLAY` has found, as PCF parameters. Texts are in UTF-8 until they are recoded.

use mqgate_codecs::ByteOrder;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::mq::NAME_LENGTH_MAX;
use mqgate_codecs::mq::pcf::{Command, Parameter, ParameterId as Id, Text, Value};
use serde_json::Value as Shown;

use crate::admin::api::{Attributes, LEADING_ATTRIBUTES};
use crate::config::shown::{Attribute, Form, QUEUE_TYPES};

pub(super) fn text(text: &str, length: usize) -> Text {
    let bytes = format!("{text:length$}").into();
    Text {
        ccsid: Ccsid::UTF_8,
        bytes,
    }
}

/// A character that the CCSID lacks becomes `?`.
pub(super) fn recode(parameter: &mut Parameter, ccsid: Ccsid) {
    let encode = |text: &str| ccsid.encode(text, ByteOrder::Big).map(Vec::from);
    for text in parameter.texts_mut() {
        let whole = String::from_utf8_lossy(&text.bytes);
        let bytes = encode(&whole).unwrap_or_else(|_| {
            let characters = whole
                .chars()
                .map(|one| encode(&one.to_string()).or_else(|_| encode("?")));
            characters.flatten().flatten().collect()
        });
        *text = Text {
            ccsid,
            bytes: bytes.into(),
        };
    }
}

fn number(words: &[(&str, i32)], shown: &Shown) -> Option<i32> {
    let word = words
        .iter()
        .find(|(word, _)| shown == word)
        .map(|(_, number)| *number);
    word.or(shown.as_i64().and_then(|number| number.try_into().ok()))
}

/// What names the object is given whatever is selected.
pub(super) fn object(
    object: &Attributes,
    attributes: &[Attribute],
    selection: Option<&[i32]>,
) -> Vec<Parameter> {
    let is_selected = |attribute: &&Attribute| {
        selection.is_none_or(|ids| ids.contains(&attribute.id.0))
            || LEADING_ATTRIBUTES.contains(&attribute.keyword)
    };
    let parameter = |&Attribute { keyword, id, form }: &Attribute| {
        let shown = object.get(keyword)?;
        let value = match form {
            Form::Integer(words) => Value::Integer(number(words, shown)?),
            Form::Flag => Value::Integer(shown.as_bool()?.into()),
            Form::Text(length) => Value::Text(text(shown.as_str()?, length)),
        };
        Some(Parameter { id, value })
    };
    attributes
        .iter()
        .filter(is_selected)
        .filter_map(parameter)
        .collect()
}

pub(super) fn names(command: Command, objects: &[Attributes]) -> Vec<Parameter> {
    let column =
        |keyword: &'static str| objects.iter().filter_map(move |object| object.get(keyword));
    let list = |id, keyword| {
        let names = column(keyword)
            .filter_map(Shown::as_str)
            .map(|name| text(name, NAME_LENGTH_MAX));
        Parameter {
            id,
            value: Value::Texts(names.collect()),
        }
    };
    if command == Command::INQUIRE_TOPIC_NAMES {
        return vec![list(Id::TOPIC_NAMES, "TOPIC")];
    }
    let types = column("TYPE").filter_map(|kind| number(QUEUE_TYPES, kind));
    let types = Parameter {
        id: Id::Q_TYPES,
        value: Value::Integers(types.collect()),
    };
    vec![list(Id::Q_NAMES, "QUEUE"), types]
}
