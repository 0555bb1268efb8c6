//! The log, on standard error: one line for each event, as text or as JSON.

mod fields;
mod json;
#[cfg(test)]
mod tests;

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};

use tracing::{Level, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

use super::Outcome;

pub(super) const LEVEL_VARIABLE: &str = "MQGATE_LOG";
/// The bridges report their libraries' errors themselves, with the peer's name.
const LEVEL_DEFAULT: &str = "mqgate=info";
const IMAGE_FORMAT_VARIABLE: &str = "MQ_LOGGING_CONSOLE_FORMAT";

static IS_JSON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

/// Without a format, the variable of IBM's image chooses one.
pub(super) fn start(format: Option<Format>) -> Outcome {
    let format = format.map_or_else(image_format, Ok)?;
    if format == Format::Json {
        IS_JSON.store(true, Ordering::Relaxed);
        std::panic::set_hook(Box::new(|panic| diagnose(Level::ERROR, &panic.to_string())));
    }
    let levels = std::env::var(LEVEL_VARIABLE).unwrap_or_else(|_| LEVEL_DEFAULT.to_owned());
    let filter = EnvFilter::try_new(&levels)
        .map_err(|cause| format!("{LEVEL_VARIABLE}={levels:?}: {cause}"))?;
    let has_colour =
        io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
    Ok(subscriber(format, filter, has_colour, io::stderr).try_init()?)
}

fn image_format() -> Result<Format, String> {
    let word = std::env::var(IMAGE_FORMAT_VARIABLE).unwrap_or_default();
    match word.to_lowercase().as_str() {
        "" | "basic" => Ok(Format::Text),
        "json" => Ok(Format::Json),
        _ => Err(format!(
            "{IMAGE_FORMAT_VARIABLE}={word:?} is not basic or json"
        )),
    }
}

fn subscriber(
    format: Format,
    filter: EnvFilter,
    has_colour: bool,
    writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static,
) -> impl Subscriber + Send + Sync {
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .log_internal_errors(false);
    let lines = match format {
        Format::Text => (lines.with_ansi(has_colour).with_target(false))
            .fmt_fields(fields::Text)
            .boxed(),
        Format::Json => lines
            .fmt_fields(json::Json)
            .event_format(json::Json)
            .boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter)
}

/// Prints a warning or error that is laid out for people, whatever the log's level. In a JSON log
/// it too must be one object on one line.
pub(super) fn diagnose(level: Level, text: &str) {
    if IS_JSON.load(Ordering::Relaxed) {
        let fields = vec![("message".to_owned(), fields::masked(text.trim_end()).into())];
        super::print_diagnostic(format_args!("{}", json::line(level, fields).trim_end()));
    } else {
        super::print_diagnostic(format_args!("{text}"));
    }
}
