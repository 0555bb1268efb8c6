//! Bodies: the application's data alone. Text is converted exactly or not at all, and bytes are
//! never touched.

use std::borrow::Cow;

use bytes::Bytes;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::{Chain, Coding, Encoding, Format, Reason};

use super::{Parcel, Unfit, header, structured};
use crate::config::Body as Setting;
use crate::message::{Body, Content, JmsContent};

const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const BINARY: &str = "application/octet-stream";
/// The types of more values would not fit in a header.
const TYPED_VALUES_MAX: usize = 32_768;
/// Headers that the gateway or a client acts on, and that can name a queue.
const ADDRESSING: [Format; 5] = [
    Format::RFH,
    Format::RFH2,
    Format::EXTENSION,
    Format::DEAD_LETTER,
    Format::TRANSMISSION,
];

pub fn pack(content: &JmsContent, setting: Setting, parcel: &mut Parcel) -> Result<(), Unfit> {
    let mut letters = String::new();
    let (kind, content_type, body) = match (&content.body, setting) {
        (Body::Text(bytes), Setting::Auto)
        | (Body::Text(bytes) | Body::Bytes(bytes), Setting::Text | Setting::Mqstr(_)) => {
            let text = match content.text(bytes)? {
                Cow::Borrowed(text) => bytes.slice_ref(text.as_bytes()),
                Cow::Owned(text) => text.into(),
            };
            (None, TEXT, text)
        }
        (Body::Text(bytes) | Body::Bytes(bytes), _) => (None, BINARY, bytes.clone()),
        (Body::Empty, _) => (Some("none"), BINARY, Bytes::new()),
        (Body::Object(bytes), _) => (Some("object"), BINARY, bytes.clone()),
        (Body::Map(entries), _) => {
            letters = structured::letters(entries.iter().map(|(_, value)| value));
            (Some("map"), JSON, structured::write_map(entries).into())
        }
        (Body::Stream(items), _) => {
            letters = structured::letters(items.iter());
            (Some("stream"), JSON, structured::write_stream(items).into())
        }
    };
    if content_type == BINARY {
        describe(content.coding, parcel);
    }
    parcel.add_text(header::BODY, kind);
    let letters = (letters.len() <= TYPED_VALUES_MAX).then_some(&*letters);
    parcel.add_text(header::BODY_TYPES, letters);
    parcel.content_type = Some(content_type.to_owned());
    parcel.is_text = content_type != BINARY;
    parcel.body = body;
    Ok(())
}

fn describe(coding: Coding, parcel: &mut Parcel) {
    if (coding.ccsid, coding.encoding) != (Ccsid::UTF_8, Encoding::BIG_ENDIAN) {
        parcel.add(header::CCSID, Some(Value::Int(coding.ccsid.0)));
        parcel.add(header::ENCODING, Some(Value::Int(coding.encoding.0)));
    }
    parcel.add_text(header::FORMAT, Some(&coding.format.normalised().text()));
}

pub fn unpack(parcel: &Parcel, setting: Setting) -> Result<JmsContent, Unfit> {
    let content_type = parcel.content_type.as_deref().unwrap_or_default();
    let content_type = content_type.to_ascii_lowercase();
    let mut parts = content_type.split(';').map(str::trim);
    let media = parts.next().unwrap_or_default();
    let charset = parts.find_map(|part| Some(part.strip_prefix("charset=")?.trim_matches('"')));
    let is_marked = parcel.is_text
        || media.starts_with("text/")
        || matches!(media.rsplit(['/', '+']).next(), Some("json" | "xml"));
    let letters = parcel.text(header::BODY_TYPES).unwrap_or_default();
    let bytes = unpack_bytes(parcel);
    let coded = |body| JmsContent {
        coding: bytes.coding,
        ..JmsContent::new(body)
    };
    let body = match (setting, parcel.text(header::BODY)) {
        (Setting::Bytes, _) => return Ok(bytes),
        (Setting::Auto, Some("none")) if parcel.body.is_empty() => return Ok(coded(Body::Empty)),
        (Setting::Auto, Some("object")) => return Ok(coded(Body::Object(parcel.body.clone()))),
        (Setting::Auto, Some("map")) => Body::Map(structured::read_map(&parcel.body, letters)?),
        (Setting::Auto, Some("stream")) => {
            Body::Stream(structured::read_stream(&parcel.body, letters)?)
        }
        (Setting::Auto, _) if !is_marked => return Ok(with_format(parcel, bytes)),
        _ if !is_marked && parcel.header(header::CCSID).is_some() => {
            Body::Text(bytes.text(&parcel.body)?.into_owned().into())
        }
        _ => {
            let charset = charset.filter(|_| !parcel.is_text).unwrap_or("utf-8");
            Body::Text(to_utf8(&parcel.body, charset)?)
        }
    };
    Ok(JmsContent::new(body))
}

pub fn unpack_bytes(parcel: &Parcel) -> JmsContent {
    let mut content = JmsContent::new(Body::Bytes(parcel.body.clone()));
    let encoding = parcel.number(header::ENCODING);
    content.coding = Coding {
        ccsid: parcel.number(header::CCSID).map_or(Ccsid::UTF_8, Ccsid),
        encoding: encoding.map_or(Encoding::BIG_ENDIAN, Encoding),
        format: Format::NONE,
    };
    content
}

/// The format stays blank where it would let a peer's bytes be read as an address.
fn with_format(parcel: &Parcel, mut content: JmsContent) -> JmsContent {
    let coding = Coding {
        format: Format::new(parcel.text(header::FORMAT).unwrap_or_default()).normalised(),
        ..content.coding
    };
    let is_harmless = Chain::parse(coding, parcel.body.clone()).is_ok_and(|chain| {
        let has = |format| chain.headers.iter().any(|header| header.is(format));
        !ADDRESSING.into_iter().any(has)
    });
    if is_harmless {
        content.coding = coding;
    }
    if content.coding.format == Format::STRING {
        content.body = Body::Text(parcel.body.clone());
    }
    content
}

/// The body alone, as a program that knows no RFH2 would put it. `None` if it needs one.
pub fn plain(content: &JmsContent, setting: Setting) -> Result<Option<Content>, Unfit> {
    let (Body::Text(data) | Body::Bytes(data)) = &content.body else {
        return Ok(None);
    };
    let (mut coding, mut data) = (content.coding, data.clone());
    if let Setting::Mqstr(ccsid) = setting {
        let text = content.text(&data)?;
        let encoded = ccsid.encode(&text, coding.encoding.order());
        let encoded = encoded.map_err(|cause| Unfit::new(Reason::NOT_CONVERTED, cause))?;
        (coding.ccsid, data) = (ccsid, encoded.into_owned().into());
    }
    Ok(Some(Content::Mq { coding, data }))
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
