//! A message's fields as people write them, in stubs and in scenarios. One spelling serves to make
//! a message, to expect one and to show one.

mod build;
mod observe;

use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use bitflags::Flags;
use bytes::Bytes;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::{
    Encoding, Feedback, Format, MessageFlags, MessageType, Reason, ReportOptions,
};

pub use self::build::build;
pub use self::observe::observe;
use super::diagnostics::{quoted, suggestion};
use super::source::{Source, read_bytes};
use super::values;
use crate::message::id_from_text;

pub const PROPERTY_PREFIX: &str = "property.";
/// The keys that can make a message.
pub const SETTABLE: [&str; 23] = [
    "text",
    "hex",
    "file",
    "binary_file",
    "format",
    "ccsid",
    "encoding",
    "body_type",
    "jms_type",
    "type",
    "feedback",
    "report",
    "message_id",
    "correlation_id",
    "reply_to",
    "reply_manager",
    "priority",
    "persistent",
    "expiry",
    "group_id",
    "sequence",
    "offset",
    "flags",
];
/// The keys that only the gateway fills in.
pub const OBSERVABLE: [&str; 6] = [
    "length",
    "backout_count",
    "original_length",
    "user",
    "dead_letter_reason",
    "dead_letter_queue",
];
const BODY_TYPES: [&str; 6] = ["text", "bytes", "map", "stream", "object", "none"];
/// Every code that has a name is below this.
const NAMED_CODES_END: i32 = 7000;
const CODES: RangeInclusive<u32> = 0..=999_999_999;

#[derive(Clone, Debug, PartialEq)]
pub enum Field {
    Text(String),
    Bytes(Bytes),
    Format(Format),
    Ccsid(Ccsid),
    Encoding(Encoding),
    BodyType(&'static str),
    JmsType(String),
    Type(MessageType),
    Feedback(Feedback),
    Report(ReportOptions),
    MessageId(String),
    CorrelationId(String),
    ReplyTo(String),
    ReplyManager(String),
    Priority(i32),
    Persistent(bool),
    Expiry(Option<Duration>),
    GroupId(String),
    Sequence(i32),
    Offset(i32),
    Flags(MessageFlags),
    Property(String, Value),
    Length(i32),
    BackoutCount(i32),
    OriginalLength(i32),
    User(String),
    DeadLetterReason(Reason),
    DeadLetterQueue(String),
}

impl Field {
    /// Files are relative to `directory`. Without one, none may be read.
    pub fn parse(key: &str, text: &str, directory: Option<&Path>) -> Result<Self, String> {
        if let Some(name) = key.strip_prefix(PROPERTY_PREFIX) {
            return property(name, text);
        }
        let name = || match text {
            "" => Ok(String::new()),
            _ => values::object_name(text),
        };
        let path = || {
            let refusal = "the HTTP API reads no files: send text or hex";
            values::path(directory.ok_or(refusal)?, text)
        };
        let unreadable = |cause| format!("cannot read {}: {cause}", quoted(text));
        Ok(match key {
            "text" => Self::Text(text.to_owned()),
            "hex" => Self::Bytes(hex_bytes(text)?),
            "file" => Self::Text(Source::read(&path()?).map_err(unreadable)?.text.clone()),
            "binary_file" => Self::Bytes(read_bytes(&path()?).map_err(unreadable)?.into()),
            "format" if text.len() <= 8 && text.is_ascii() => Self::Format(Format::new(text)),
            "format" => return Err("a format has at most 8 characters, in ASCII".to_owned()),
            "ccsid" => Self::Ccsid(Ccsid(number(text, 1..=65_535)?)),
            "encoding" => Self::Encoding(Encoding(number(text, CODES)?)),
            "body_type" => Self::BodyType(values::choice(text, &BODY_TYPES.map(|one| (one, one)))?),
            "jms_type" => Self::JmsType(text.to_owned()),
            "type" => Self::Type(MessageType(code(text, "MQMT_", |code| {
                MessageType(code).name()
            })?)),
            "feedback" => Self::Feedback(Feedback(code(text, "MQFB_", feedback_name)?)),
            "report" => Self::Report(flags(text, "MQRO_")?),
            "message_id" => Self::MessageId(text.to_owned()),
            "correlation_id" => Self::CorrelationId(text.to_owned()),
            "reply_to" => Self::ReplyTo(text.to_owned()),
            "reply_manager" => Self::ReplyManager(name()?),
            "priority" => Self::Priority(number(text, CODES)?),
            "persistent" => {
                Self::Persistent(values::choice(text, &[("true", true), ("false", false)])?)
            }
            "expiry" if text.eq_ignore_ascii_case("never") => Self::Expiry(None),
            "expiry" => Self::Expiry(Some(values::duration(text)?)),
            "group_id" => Self::GroupId(text.to_owned()),
            "sequence" => Self::Sequence(number(text, CODES)?),
            "offset" => Self::Offset(number(text, CODES)?),
            "flags" => Self::Flags(flags(text, "MQMF_")?),
            "length" => Self::Length(number(text, CODES)?),
            "backout_count" => Self::BackoutCount(number(text, CODES)?),
            "original_length" if text == "-1" => Self::OriginalLength(-1),
            "original_length" => Self::OriginalLength(number(text, CODES)?),
            "user" => Self::User(text.to_owned()),
            "dead_letter_reason" => Self::DeadLetterReason(reason(text)?),
            "dead_letter_queue" => Self::DeadLetterQueue(name()?),
            _ => {
                let advice = suggestion(key, SETTABLE.into_iter().chain(OBSERVABLE));
                return Err(format!("unknown key {}{advice}", quoted(key)));
            }
        })
    }

    /// The key and the text that [`Self::parse`] makes this field from.
    pub fn spelling(&self) -> (String, String) {
        let named =
            |name: Option<&str>, code: i32| name.map_or(code.to_string(), str::to_lowercase);
        let (key, text) = match self {
            Self::Text(text) => ("text", text.clone()),
            Self::Bytes(bytes) => ("hex", hex::encode(bytes)),
            Self::Format(format) => ("format", format.name()),
            Self::Ccsid(ccsid) => ("ccsid", ccsid.0.to_string()),
            Self::Encoding(encoding) => ("encoding", encoding.0.to_string()),
            Self::BodyType(kind) => ("body_type", (*kind).to_owned()),
            Self::JmsType(text) => ("jms_type", text.clone()),
            Self::Type(kind) => ("type", named(kind.name(), kind.0)),
            Self::Feedback(feedback) => ("feedback", named(feedback.name(), feedback.0)),
            Self::Report(options) => ("report", flag_names(options)),
            Self::MessageId(id) => ("message_id", id.clone()),
            Self::CorrelationId(id) => ("correlation_id", id.clone()),
            Self::ReplyTo(name) => ("reply_to", name.clone()),
            Self::ReplyManager(name) => ("reply_manager", name.clone()),
            Self::Priority(number) => ("priority", number.to_string()),
            Self::Persistent(switch) => ("persistent", switch.to_string()),
            Self::Expiry(None) => ("expiry", "never".to_owned()),
            Self::Expiry(Some(life)) => ("expiry", humantime::format_duration(*life).to_string()),
            Self::GroupId(id) => ("group_id", id.clone()),
            Self::Sequence(number) => ("sequence", number.to_string()),
            Self::Offset(number) => ("offset", number.to_string()),
            Self::Flags(flags) => ("flags", flag_names(flags)),
            Self::Length(number) => ("length", number.to_string()),
            Self::BackoutCount(number) => ("backout_count", number.to_string()),
            Self::OriginalLength(number) => ("original_length", number.to_string()),
            Self::User(name) => ("user", name.clone()),
            Self::DeadLetterReason(reason) => ("dead_letter_reason", reason.0.to_string()),
            Self::DeadLetterQueue(name) => ("dead_letter_queue", name.clone()),
            Self::Property(name, Value::String(text)) if !name.contains(':') => {
                return (format!("{PROPERTY_PREFIX}{name}"), text.clone());
            }
            Self::Property(name, value) => {
                let key = format!("{PROPERTY_PREFIX}{name}:{}", value.type_name());
                return (key, value.to_text());
            }
        };
        (key.to_owned(), text)
    }

    /// Whether a field of a real message is as this one expects.
    pub fn is_met_by(&self, found: &Self) -> bool {
        match (self, found) {
            (Self::MessageId(one), Self::MessageId(other))
            | (Self::CorrelationId(one), Self::CorrelationId(other))
            | (Self::GroupId(one), Self::GroupId(other)) => {
                id_from_text(one) == id_from_text(other)
            }
            (Self::Expiry(Some(most)), Self::Expiry(Some(left))) => left <= most,
            _ => self == found,
        }
    }
}

fn property(name: &str, text: &str) -> Result<Field, String> {
    let (name, kind) = name.rsplit_once(':').unwrap_or((name, "string"));
    let value = Value::from_text(kind, text).ok_or_else(|| {
        format!(
            "{} is not of type {}; the types are string, boolean, byte, short, int, long, float, \
             double, bytes and null",
            quoted(text),
            quoted(kind)
        )
    })?;
    Ok(Field::Property(name.to_owned(), value))
}

pub(super) fn hex_bytes(text: &str) -> Result<Bytes, String> {
    let digits: String = text.split_whitespace().collect();
    let bytes =
        hex::decode(digits).map_err(|_| format!("{} is not pairs of hex digits", quoted(text)))?;
    Ok(bytes.into())
}

fn number(text: &str, range: RangeInclusive<u32>) -> Result<i32, String> {
    values::number(text, range).map(u32::cast_signed)
}

fn feedback_name(code: i32) -> Option<&'static str> {
    Feedback(code).name().or(Reason(code).name())
}

/// By number or by name.
pub fn reason(text: &str) -> Result<Reason, String> {
    code(text, "MQRC_", |code| Reason(code).name()).map(Reason)
}

/// Names may be in either case, and have IBM's prefix.
fn constant(text: &str, prefix: &str) -> String {
    let name = text.trim().to_ascii_uppercase().replace('-', "_");
    name.strip_prefix(prefix).unwrap_or(&name).to_owned()
}

fn code(text: &str, prefix: &str, name_of: fn(i32) -> Option<&'static str>) -> Result<i32, String> {
    let name = constant(text, prefix);
    let named = number(text, CODES).ok();
    let named = named.or_else(|| (0..NAMED_CODES_END).find(|code| name_of(*code) == Some(&name)));
    named.ok_or_else(|| {
        let advice = suggestion(&name, (0..NAMED_CODES_END).filter_map(name_of));
        format!(
            "{} is neither a number nor a known name{advice}",
            quoted(text)
        )
    })
}

fn flags<F: Flags<Bits = u32>>(text: &str, prefix: &str) -> Result<F, String> {
    text.split(',').try_fold(F::empty(), |all, word| {
        let name = constant(word, prefix);
        let bits = if name == "NONE" {
            Some(0)
        } else {
            name.parse().ok()
        };
        let one = bits
            .map(F::from_bits_retain)
            .or_else(|| F::from_name(&name));
        one.map(|one| all.union(one)).ok_or_else(|| {
            let advice = suggestion(&name, F::FLAGS.iter().map(|flag| flag.name()));
            format!("{} is not a known option{advice}", quoted(word))
        })
    })
}

/// An option that includes others stands for them.
fn flag_names<F: Flags<Bits = u32>>(flags: &F) -> String {
    let (mut rest, mut names) = (flags.bits(), Vec::new());
    for flag in F::FLAGS.iter().rev() {
        let bits = flag.value().bits();
        if rest & bits == bits {
            rest -= bits;
            names.insert(0, flag.name().to_lowercase());
        }
    }
    names.extend((rest != 0).then(|| rest.to_string()));
    if names.is_empty() {
        "none".to_owned()
    } else {
        names.join(",")
    }
}
