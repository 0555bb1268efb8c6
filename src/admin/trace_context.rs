//! W3C trace context over HTTP: its two headers are the message's properties of the same names.
//! Every other protocol carries them as it does any property.

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use mqgate_codecs::jms::Value;

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";
/// Clients and proxies refuse an answer with much longer headers, and its message would be lost.
const LENGTH_MAX: usize = 2048;

/// A context that the sender has given as a property is the message's, and the request's is not
/// mixed with it. A malformed one is ignored, as the standard asks: tracing must not fail a put.
pub(super) fn read(headers: &HeaderMap, properties: &mut Vec<(String, Value)>) {
    // A header may be sent in pieces. A `traceparent` that is, is malformed.
    let joined = |name| {
        let pieces = headers.get_all(name).iter().map(HeaderValue::to_str);
        let mut pieces: Vec<_> = pieces.collect::<Result<_, _>>().ok()?;
        pieces.retain(|piece| !piece.is_empty());
        (!pieces.is_empty()).then(|| pieces.join(","))
    };
    let has_own = (properties.iter()).any(|(name, _)| name == PARENT || name == STATE);
    if let Some(parent) = joined(PARENT).filter(|parent| is_parent(parent) && !has_own) {
        properties.push((PARENT.to_owned(), Value::String(parent)));
        properties.extend(joined(STATE).map(|state| (STATE.to_owned(), Value::String(state))));
    }
}

/// `text_of` gives a string property. One that is no valid header stays only a property.
pub(super) fn write<'a>(text_of: impl Fn(&str) -> Option<&'a str>) -> HeaderMap {
    let header = |name| {
        let text = text_of(name).filter(|text| text.is_ascii() && text.len() <= LENGTH_MAX)?;
        Some((
            HeaderName::from_static(name),
            HeaderValue::from_str(text).ok()?,
        ))
    };
    let parent = header(PARENT).filter(|(_, value)| value.to_str().is_ok_and(is_parent));
    let both = parent.map(|parent| [Some(parent), header(STATE)]);
    both.into_iter().flatten().flatten().collect()
}

/// A version, a trace, a span and flags. Versions after 00 may add to them.
fn is_parent(text: &str) -> bool {
    let is_hex = |field: &str, length| {
        field.len() == length
            && field
                .bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    let is_id = |field: &str, length| is_hex(field, length) && field.contains(|digit| digit != '0');
    let [version, trace, span, flags, ref more @ ..] = Vec::from_iter(text.splitn(5, '-'))[..]
    else {
        return false;
    };
    is_hex(version, 2)
        && is_id(trace, 32)
        && is_id(span, 16)
        && is_hex(flags, 2)
        && version != "ff"
        && (version != "00" || more.is_empty())
}
