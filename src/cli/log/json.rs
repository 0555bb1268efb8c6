//! An event as one flat JSON object, with the fields of the connection or channel that it is about.

use std::fmt::{self, Debug};

use serde::{Serialize, Serializer};
use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields};
use tracing_subscriber::registry::LookupSpan;

use super::fields::{is_shown, masked};
use crate::cli::show::json_line;
use crate::engine;

type Fields = Vec<(String, Value)>;

pub(super) struct Json;

/// Keeps a span's fields until an event needs them.
impl<'w> FormatFields<'w> for Json {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'w>, fields: R) -> fmt::Result {
        let mut found = Collector::default();
        fields.record(&mut found);
        writer.write_str(&serde_json::to_string(&found.0).map_err(|_| fmt::Error)?)
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, Self> for Json {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, Self>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut found = Collector::default();
        event.record(&mut found);
        for span in context.event_scope().into_iter().flatten() {
            found.0.push(("span".to_owned(), span.name().into()));
            if let Some(kept) = span.extensions().get::<FormattedFields<Self>>() {
                found
                    .0
                    .extend(serde_json::from_str::<Fields>(kept).unwrap_or_default());
            }
        }
        writer.write_str(&line(*event.metadata().level(), found.0))
    }
}

/// Of fields with one name, the first counts.
pub(super) fn line(level: Level, fields: Fields) -> String {
    let mut all: Fields = vec![
        ("timestamp".to_owned(), engine::now().to_string().into()),
        ("level".to_owned(), level.as_str().into()),
    ];
    for (name, value) in fields {
        if all.iter().all(|(known, _)| *known != name) {
            all.push((name, value));
        }
    }
    json_line(&InOrder(all)).unwrap_or_default()
}

struct InOrder(Fields);

impl Serialize for InOrder {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

#[derive(Default)]
struct Collector(Fields);

impl Collector {
    fn add(&mut self, field: &Field, value: impl Into<Value>) {
        if is_shown(field) {
            self.0.push((
                field.name().trim_start_matches("r#").to_owned(),
                value.into(),
            ));
        }
    }
}

impl Visit for Collector {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let text = format!("{value:?}");
        self.record_str(field, &unquoted(&text).unwrap_or(text));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, masked(value));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }
}

/// The string that `{:?}` has written so. JSON has its own quotes and escapes.
fn unquoted(text: &str) -> Option<String> {
    let mut rest = text.strip_prefix('"')?.strip_suffix('"')?.chars();
    let mut plain = String::new();
    while let Some(character) = rest.next() {
        plain.push(match character {
            '"' => return None,
            '\\' => match rest.next()? {
                '0' => '\0',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'u' => {
                    let (digits, after) = rest.as_str().strip_prefix('{')?.split_once('}')?;
                    rest = after.chars();
                    char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
                }
                itself @ ('\\' | '"' | '\'') => itself,
                _ => return None,
            },
            _ => character,
        });
    }
    Some(plain)
}
