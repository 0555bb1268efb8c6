//! Values that travel as text. `mq_types` names the type of each, as in
//! `{"count":"int","note":"escaped string"}`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use mqgate_codecs::jms::{PROPERTIES_MAX, Value};

use super::{Unfit, escape};
use crate::json::check_values;

const TYPES: &str = "mq_types";
const STRING: &str = "string";
/// Before the name of a type whose value is percent-encoded.
const ESCAPED: &str = "escaped ";

type Headers = Vec<(String, Value)>;
type Types = BTreeMap<String, String>;

/// Turns into text each value that the protocol cannot hold as it is.
pub fn spell(headers: &mut Headers, stands: impl Fn(&Value) -> bool) -> Result<(), Unfit> {
    let mut types = BTreeMap::<&str, Cow<str>>::new();
    for (name, value) in headers.iter_mut() {
        let mut kind = Cow::Borrowed(STRING);
        if !stands(value) {
            let mut text = value.to_text();
            kind = value.type_name().into();
            if !escape::is_plain(&text) {
                (kind, text) = (format!("{ESCAPED}{kind}").into(), escape::encode(&text));
            }
            *value = Value::String(text);
        }
        if *types.entry(name).or_insert_with(|| kind.clone()) != kind {
            return Err(Unfit::header(format!("property {name:?} has two types")));
        }
    }
    types.retain(|_, kind| kind != STRING);
    if !types.is_empty() {
        let types = serde_json::to_string(&types).map_err(Unfit::header)?;
        headers.push((TYPES.to_owned(), Value::String(types)));
    }
    Ok(())
}

/// The reverse of [`spell`]. A value that is not of its type stays text.
pub fn read(headers: &mut Headers) -> Result<(), Unfit> {
    let Some(position) = headers.iter().position(|(name, _)| name == TYPES) else {
        return Ok(());
    };
    let json = headers.remove(position).1.to_text();
    check_values(json.as_bytes(), PROPERTIES_MAX)
        .map_err(|cause| Unfit::header(format!("{TYPES}: {cause}")))?;
    let types: Types = serde_json::from_str(&json)
        .map_err(|_| Unfit::header(format!("{TYPES} is not a JSON object of strings")))?;
    for (name, value) in headers {
        let (Some(kind), Some(text)) = (types.get(name), value.as_str()) else {
            continue;
        };
        let typed = match kind.strip_prefix(ESCAPED) {
            Some(kind) => escape::decode(text).and_then(|text| Value::from_text(kind, &text)),
            None => Value::from_text(kind, text),
        };
        let unfit = || Unfit::header(format!("property {name:?} is not of type {kind:?}"));
        *value = typed.ok_or_else(unfit)?;
    }
    Ok(())
}
