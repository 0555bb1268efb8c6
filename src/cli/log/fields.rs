//! The values in a line. They are made safe here, so that no call that logs can forget to.

use std::fmt::{self, Debug, Write};

use tracing::field::Field;
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::fmt::FormatFields;
use tracing_subscriber::fmt::format::Writer;

use crate::cli::show::escaped;
use crate::config::without_password;

/// Without the password of any URL in it.
pub(super) fn masked(text: &str) -> String {
    let has_password = |word: &str| {
        let login = word
            .split_once("://")
            .and_then(|(_, rest)| rest.rsplit_once('@'));
        login.is_some_and(|(login, _)| login.contains(':'))
    };
    let mut shown = String::with_capacity(text.len());
    for word in text.split_inclusive(char::is_whitespace) {
        match word.find("://").filter(|_| has_password(word)) {
            Some(start) => shown.extend([&word[..start], &without_password(&word[start..])]),
            None => shown.push_str(word),
        }
    }
    shown
}

/// A library that uses the `log` crate adds its file and line.
pub(super) fn is_shown(field: &Field) -> bool {
    !field.name().starts_with("log.")
}

/// `name=value`, with the message bare.
pub(super) struct Text;

impl<'w> FormatFields<'w> for Text {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'w>, fields: R) -> fmt::Result {
        let mut line = String::new();
        fields.record(&mut |field: &Field, value: &dyn Debug| {
            let gap = if line.is_empty() { "" } else { " " };
            _ = match field.name() {
                _ if !is_shown(field) => Ok(()),
                "message" => write!(line, "{gap}{value:?}"),
                name => write!(line, "{gap}{}={value:?}", name.trim_start_matches("r#")),
            };
        });
        writer.write_str(&escaped(&masked(&line)))
    }
}
