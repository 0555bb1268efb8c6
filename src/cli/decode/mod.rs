//! `mqgate decode`: shows what a capture or a message holds.

mod json;
mod text;

#[cfg_attr(not(fuzzing), cfg(test), cfg(in_repository))]
#[path = "../../../fuzz/targets/decode.rs"]
pub(crate) mod fuzz;

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};

use super::show::escaped;
use super::{Exit, Outcome, output, print_diagnostic};
use crate::decode::{self, Event, Place, Sink};

const BATCH_LENGTH: usize = 64 << 10;
/// Of each kind. A capture that kept only the start of each packet would have one for each.
const REMARKS_MAX: u64 = 100;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A pcap or pcapng capture, or one message as bytes or hex; - for standard input
    file: PathBuf,

    /// Print one JSON object a line, with every field
    #[arg(long)]
    json: bool,
}

pub(super) fn run(Arguments { file, json }: &Arguments) -> Outcome {
    let unreadable = |cause| format!("cannot read {file:?}: {cause}");
    let (input, length): (Box<dyn Read>, _) = if file.as_os_str() == "-" {
        (Box::new(io::stdin()), None)
    } else {
        let input = File::open(file).map_err(unreadable)?;
        let metadata = input.metadata().map_err(unreadable)?;
        (
            Box::new(input),
            metadata.is_file().then_some(metadata.len()),
        )
    };
    // The library draws only on a terminal.
    let progress = length.map_or_else(ProgressBar::hidden, ProgressBar::new);
    let template = "{wide_bar} {bytes}/{total_bytes}, {eta} left";
    progress.set_style(ProgressStyle::with_template(template)?);
    let mut printer = Printer {
        as_json: *json,
        is_live: length.is_none(),
        progress: progress.clone(),
        batch: String::new(),
        written: Ok(true),
        warnings: 0,
        errors: 0,
    };
    let read = decode::decode(input, &mut printer);
    printer.flush();
    progress.finish_and_clear();
    for (count, kind) in [(printer.warnings, "warning"), (printer.errors, "error")] {
        if count > REMARKS_MAX {
            print_diagnostic(format_args!("{kind}: and {} more", count - REMARKS_MAX));
        }
    }
    read.map_err(unreadable)?;
    match (printer.written?, printer.errors) {
        (true, 1..) => Err(Exit(1).into()),
        _ => Ok(()),
    }
}

struct Printer {
    as_json: bool,
    /// The input may be a capture in progress, so nothing waits for a batch to fill.
    is_live: bool,
    progress: ProgressBar,
    batch: String,
    /// False once the reader has left.
    written: io::Result<bool>,
    warnings: u64,
    errors: u64,
}

impl Printer {
    fn flush(&mut self) {
        if !self.batch.is_empty() && matches!(self.written, Ok(true)) {
            self.written = self.progress.suspend(|| output::print(&self.batch));
        }
        self.batch.clear();
    }

    fn remark(&mut self, kind: &str, count: u64, text: &str) {
        self.flush();
        if count <= REMARKS_MAX && matches!(self.written, Ok(true)) {
            let print = || print_diagnostic(format_args!("{kind}: {}", escaped(text)));
            self.progress.suspend(print);
        }
    }
}

impl Sink for Printer {
    fn event(&mut self, event: Event) {
        if !self.as_json {
            text::write(&mut self.batch, &event);
        } else if let Err(cause) = json::write(&mut self.batch, event) {
            self.written = Err(cause.into());
        }
        if self.is_live || self.batch.len() >= BATCH_LENGTH {
            self.flush();
        }
    }

    fn warning(&mut self, text: String) {
        self.warnings += 1;
        self.remark("warning", self.warnings, &text);
    }

    fn damage(&mut self, text: String) {
        self.errors += 1;
        self.remark("error", self.errors, &text);
    }

    fn wants_more(&mut self, reached: Place) -> bool {
        self.progress.set_position(reached.offset);
        matches!(self.written, Ok(true))
    }
}

/// In RFC 3339, to the microsecond.
fn time_of(place: Place) -> String {
    let microseconds = i64::try_from(place.time.as_micros()).unwrap_or_default();
    let time = jiff::Timestamp::from_microsecond(microseconds).unwrap_or_default();
    format!("{time:.6}")
}
