//! Messages as people read them. Nothing that a sender wrote can drive the terminal, or pass for a
//! line of ours.

use std::fmt::Write as _;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use mqgate_codecs::mq::Feedback;
use serde::Serialize;

use crate::admin::api;

const LABEL_WIDTH: usize = 15;
const BYTES_PER_LINE: usize = 16;

/// Whole lines, in either form.
pub(super) fn message(message: &api::Message, as_json: bool) -> serde_json::Result<String> {
    if as_json {
        return json_line(message);
    }
    let mut out = headline(message) + "\n";
    for (label, lines) in fields(message) {
        for (index, line) in lines.iter().enumerate() {
            let label = if index == 0 { label } else { "" };
            _ = writeln!(out, "  {label:<LABEL_WIDTH$} {}", escaped(line));
        }
    }
    Ok(out)
}

/// JSON itself escapes only the ASCII controls.
pub(super) fn json_line(value: &impl Serialize) -> serde_json::Result<String> {
    let mut line = String::new();
    for character in serde_json::to_string(value)?.chars() {
        if is_unsafe(character) {
            _ = write!(line, "\\u{:04x}", u32::from(character));
        } else {
            line.push(character);
        }
    }
    Ok(line + "\n")
}

pub(super) fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            out.extend(character.escape_default());
        } else {
            out.push(character);
        }
    }
    out
}

/// Controls, line separators, and the marks that reverse the direction of text.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Such as `2053 Q_FULL`.
pub(super) fn code(number: i32, name: &Option<String>) -> String {
    match name {
        Some(name) => format!("{number} {}", escaped(name)),
        None => number.to_string(),
    }
}

fn headline(message: &api::Message) -> String {
    let (subject, event) = match &message.report {
        None => (format!("Message {}", message.message_id), "put"),
        Some(report) => {
            let (name, event) = match Feedback(report.feedback) {
                Feedback::COA => ("COA".to_owned(), "arrived"),
                Feedback::COD => ("COD".to_owned(), "consumed"),
                Feedback::EXPIRATION => ("Expiration report".to_owned(), "expired"),
                _ => {
                    let feedback = code(report.feedback, &report.feedback_name);
                    (format!("Report {feedback}"), "reported")
                }
            };
            let original = message
                .correlation_id
                .as_deref()
                .unwrap_or("an unnamed message");
            (format!("{name} for {original}"), event)
        }
    };
    escaped(&match &message.put_at {
        Some(time) => format!("{subject}  {event} {time}"),
        None => subject,
    })
}

/// What is usual is left out, so that a plain report is one line.
fn fields(message: &api::Message) -> Vec<(&'static str, Vec<String>)> {
    let is_report = message.report.is_some();
    let one = |text: Option<&String>| text.into_iter().cloned().collect::<Vec<_>>();
    let when = |is_shown: bool, text: String| Vec::from_iter(is_shown.then_some(text));
    let items = |items: &[api::Item]| items.iter().map(item).collect();
    let dead_letter = message.dead_letter.iter().map(|letter| {
        let reason = code(letter.reason, &letter.reason_name);
        format!("{reason}, bound for {} at {}", letter.queue, letter.manager)
    });
    let persistence = if message.persistent {
        "persistent"
    } else {
        "non-persistent"
    };
    let mut fields = vec![
        ("dead letter", dead_letter.collect()),
        (
            "delivery",
            when(
                !is_report,
                format!("{persistence}, priority {}", message.priority),
            ),
        ),
        (
            "correlation id",
            one(message.correlation_id.as_ref().filter(|_| !is_report)),
        ),
        ("reply to", one(message.reply_to.as_ref())),
        ("expires", one(message.expires_at.as_ref())),
        (
            "backouts",
            when(message.backout_count > 0, message.backout_count.to_string()),
        ),
        ("JMS type", one(message.jms_type.as_ref())),
        ("properties", items(&message.properties)),
        ("not converted", one(message.conversion_error.as_ref())),
    ];
    let text = message.text.iter().flat_map(|text| text.lines());
    fields.push(("text", text.map(str::to_owned).collect()));
    let (bytes_label, items_label) = match message.body_type.as_str() {
        "object" => ("Java object", ""),
        "map" => ("", "map"),
        _ => ("bytes", "stream"),
    };
    fields.extend(
        message
            .bytes
            .as_deref()
            .map(|bytes| (bytes_label, dump(bytes))),
    );
    fields.extend(
        message
            .items
            .as_deref()
            .map(|all| (items_label, items(all))),
    );
    fields
}

fn item(item: &api::Item) -> String {
    let name = item.name.as_deref().unwrap_or_default();
    match item.type_name.as_str() {
        "string" if item.name.is_some() => format!("{name}={}", item.value),
        type_name if item.name.is_some() => format!("{name}:{type_name}={}", item.value),
        type_name => format!("{type_name}={}", item.value),
    }
}

/// Every byte is shown, since after a get this is the only copy.
fn dump(encoded: &str) -> Vec<String> {
    let Ok(bytes) = BASE64_STANDARD.decode(encoded) else {
        return vec![encoded.to_owned()];
    };
    let line = |chunk: &[u8]| {
        let digits: Vec<_> = chunk.iter().map(|byte| format!("{byte:02x}")).collect();
        let letter = |&byte: &u8| {
            if matches!(byte, b' '..=b'~') {
                char::from(byte)
            } else {
                '.'
            }
        };
        let letters: String = chunk.iter().map(letter).collect();
        format!(
            "{:<width$} {letters}",
            digits.join(" "),
            width = 3 * BYTES_PER_LINE
        )
    };
    bytes.chunks(BYTES_PER_LINE).map(line).collect()
}
