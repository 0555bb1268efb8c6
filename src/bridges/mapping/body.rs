//! Bodies: the application's data alone. Text is converted exactly or not at all, and bytes are
//! never touched.

use std::borrow::Cow;

use bytes::Bytes;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::{Coding, Encoding, Format, Reason};

use super::{Parcel, Unfit};
use crate::config::Body as Setting;
use crate::message::{Body, JmsContent};

const KIND: &str = "mq_body";
const CCSID: &str = "mq_ccsid";
const ENCODING: &str = "mq_encoding";
const FORMAT: &str = "mq_format";

const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const BINARY: &str = "application/octet-stream";

pub fn pack(content: &JmsContent, setting: Setting, parcel: &mut Parcel) -> Result<(), Unfit> {
    let list = |items: Vec<String>| items.join(",");
    let (kind, content_type, body) = match (&content.body, setting) {
        (Body::Text(bytes), Setting::Auto)
        | (Body::Text(bytes) | Body::Bytes(bytes), Setting::Text) => {
            let text = match content.text(bytes)? {
                Cow::Borrowed(text) => bytes.slice_ref(text.as_bytes()),
                Cow::Owned(text) => text.into(),
            };
            (None, TEXT, text)
        }
        (Body::Text(bytes) | Body::Bytes(bytes), _) => {
            describe(content.coding, parcel);
            (None, BINARY, bytes.clone())
        }
        (Body::Empty, _) => (Some("none"), BINARY, Bytes::new()),
        (Body::Object(bytes), _) => (Some("object"), BINARY, bytes.clone()),
        (Body::Map(entries), _) => {
            let entry = |(key, value): &(String, Value)| format!("{}:{}", quote(key), json(value));
            let entries = list(entries.iter().map(entry).collect());
            (Some("map"), JSON, format!("{{{entries}}}").into())
        }
        (Body::Stream(items), _) => {
            let items = list(items.iter().map(json).collect());
            (Some("stream"), JSON, format!("[{items}]").into())
        }
    };
    parcel.add_text(KIND, kind);
    parcel.content_type = Some(content_type.to_owned());
    parcel.is_text = content_type != BINARY;
    parcel.body = body;
    Ok(())
}

fn describe(coding: Coding, parcel: &mut Parcel) {
    if (coding.ccsid, coding.encoding) != (Ccsid::UTF_8, Encoding::BIG_ENDIAN) {
        parcel.add(CCSID, Some(Value::Int(coding.ccsid.0)));
        parcel.add(ENCODING, Some(Value::Int(coding.encoding.0)));
    }
    parcel.add_text(FORMAT, Some(&coding.format.normalised().text()));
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

pub fn unpack(parcel: &Parcel, setting: Setting) -> Result<JmsContent, Unfit> {
    let content_type = parcel.content_type.as_deref().unwrap_or_default();
    let content_type = content_type.to_ascii_lowercase();
    let mut parts = content_type.split(';').map(str::trim);
    let media = parts.next().unwrap_or_default();
    let charset = parts.find_map(|part| Some(part.strip_prefix("charset=")?.trim_matches('"')));
    let is_text = match setting {
        Setting::Text => true,
        Setting::Bytes => false,
        Setting::Auto => {
            let suffix = media.rsplit(['/', '+']).next();
            parcel.is_text || media.starts_with("text/") || matches!(suffix, Some("json" | "xml"))
        }
    };
    if !is_text {
        return Ok(unpack_bytes(parcel));
    }
    let charset = charset.filter(|_| !parcel.is_text).unwrap_or("utf-8");
    Ok(JmsContent::new(Body::Text(to_utf8(&parcel.body, charset)?)))
}

/// The format stays blank, so that a peer cannot have its bytes read as MQ headers.
pub fn unpack_bytes(parcel: &Parcel) -> JmsContent {
    let mut content = JmsContent::new(Body::Bytes(parcel.body.clone()));
    content.coding = Coding {
        ccsid: parcel.number(CCSID).map_or(Ccsid::UTF_8, Ccsid),
        encoding: parcel
            .number(ENCODING)
            .map_or(Encoding::BIG_ENDIAN, Encoding),
        format: Format::NONE,
    };
    content
}

fn to_utf8(body: &Bytes, charset: &str) -> Result<Bytes, Unfit> {
    let unknown = || {
        let cause = format!("the character set {charset:?} is not supported");
        Unfit::new(Reason::SOURCE_CCSID_ERROR, cause)
    };
    let malformed = || Unfit::new(Reason::NOT_CONVERTED, format!("the body is not {charset}"));
    let text = match charset {
        // The web's decoders take these two names for other character sets.
        "iso-8859-1" => Some(encoding_rs::mem::decode_latin1(body)),
        "utf-16" => {
            let marked = encoding_rs::Encoding::for_bom(body);
            let (encoding, mark) = marked.unwrap_or((encoding_rs::UTF_16BE, 0));
            encoding.decode_without_bom_handling_and_without_replacement(&body[mark..])
        }
        _ => encoding_rs::Encoding::for_label(charset.as_bytes())
            .ok_or_else(unknown)?
            .decode_without_bom_handling_and_without_replacement(body),
    };
    Ok(match text.ok_or_else(malformed)? {
        Cow::Borrowed(text) => body.slice_ref(text.as_bytes()),
        Cow::Owned(text) => text.into(),
    })
}
