//! An event as people read it: one line for each structure, without the fields that have their
//! defaults. Nothing that was captured can drive the terminal, or pass for a line of ours.

use std::fmt::Write as _;

use mqgate_codecs::describe::{Field, Item, Record};

use super::time_of;
use crate::cli::show::escaped;
use crate::decode::Event;

/// In characters. `--json` has all of a longer text.
const TEXT_LENGTH_MAX: usize = 2000;
const INDENT: usize = 2;

pub(super) fn write(out: &mut String, event: &Event) {
    if let Some(origin) = &event.origin {
        let (number, time) = (origin.connection, time_of(origin.place));
        let (date, time) = time
            .trim_end_matches('Z')
            .split_once('T')
            .unwrap_or_default();
        if origin.is_first {
            let (client, server) = (origin.client, origin.server);
            _ = writeln!(out, "Connection {number}: {client} > {server}, {date} UTC");
        }
        let arrow = if origin.is_from_client { '>' } else { '<' };
        _ = write!(out, "{time} #{} c{number} {arrow} ", origin.place.packet);
    }
    out.push_str(&event.kind);
    if event.kind == "TLS" {
        out.push_str(": this connection is encrypted, so what it carries cannot be shown");
    }
    write_record(out, &event.fields, 1);
}

/// Ends the present line with the record's simple fields, and gives each other a line of its own.
fn write_record(out: &mut String, record: &Record, depth: usize) {
    let shown = || record.0.iter().filter(|field| is_telling(field));
    for Field { name, item, .. } in shown().filter(|field| !needs_line(field)) {
        _ = write!(out, " {name}=");
        write_simple(out, item);
    }
    out.push('\n');
    for Field { name, item, .. } in shown().filter(|field| needs_line(field)) {
        let items = match item {
            Item::List(items) => items,
            item => std::slice::from_ref(item),
        };
        for item in items {
            _ = write!(out, "{:1$}{name}:", "", depth * INDENT);
            if let Item::Record(record) = item {
                write_record(out, record, depth + 1);
            } else {
                out.push(' ');
                write_simple(out, item);
                out.push('\n');
            }
        }
    }
}

fn is_telling(field: &Field) -> bool {
    !field.is_usual
        && match &field.item {
            Item::Text(text) => !text.is_empty() || matches!(field.name, "text" | "value"),
            Item::Record(record) => record.0.iter().any(is_telling),
            _ => true,
        }
}

fn needs_line(field: &Field) -> bool {
    match &field.item {
        Item::Record(_) => true,
        Item::List(items) if matches!(items.first(), Some(Item::Record(_))) => true,
        _ => matches!(field.name, "folders" | "text" | "stack" | "damage"),
    }
}

fn write_simple(out: &mut String, item: &Item) {
    match item {
        Item::Boolean(value) => _ = write!(out, "{value}"),
        Item::Number(value) | Item::Code(value, None) => _ = write!(out, "{value}"),
        Item::Code(value, Some(name)) => _ = write!(out, "{name}({value})"),
        Item::Flags(names) if names.is_empty() => out.push('0'),
        Item::Flags(names) => out.push_str(&names.join("|")),
        Item::Text(text) => write_text(out, text),
        Item::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_simple(out, item);
            }
            out.push(']');
        }
        Item::Record(_) => {}
    }
}

fn write_text(out: &mut String, text: &str) {
    let end = text.char_indices().nth(TEXT_LENGTH_MAX);
    let (shown, rest) = text.split_at(end.map_or(text.len(), |(end, _)| end));
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "._-:/*".contains(it);
    if !shown.is_empty() && shown.chars().all(is_plain) {
        out.push_str(shown);
    } else {
        let quoted = shown.replace('\\', "\\\\").replace('"', "\\\"");
        _ = write!(out, "\"{}\"", escaped(&quoted));
    }
    if !rest.is_empty() {
        _ = write!(out, "…({} more)", rest.chars().count());
    }
}
