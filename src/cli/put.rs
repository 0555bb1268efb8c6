//! `mqgate put`: puts one message, and prints its id once it is safe.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::remote::{Common, Remote};
use super::show::{escaped, json_line};
use super::{Outcome, output, print_diagnostic};
use crate::admin::api::{self, AskedReport};
use crate::bounded::read_bounded;
use crate::config::duration;
use crate::message::MESSAGE_LENGTH_MAX;

#[derive(clap::Args)]
pub(super) struct Arguments {
    queue: String,

    /// The body. Without this or --file, standard input is read
    text: Option<String>,

    /// Read the body from a file
    #[arg(long, conflicts_with = "text")]
    file: Option<PathBuf>,

    /// Send a bytes message even if the body is UTF-8 text
    #[arg(long)]
    bytes: bool,

    /// Ask for a report when the message arrives
    #[arg(long, requires = "reply_to")]
    coa: bool,

    /// Ask for a report when the message is consumed
    #[arg(long, requires = "reply_to")]
    cod: bool,

    /// Where replies and reports go
    #[arg(long, value_name = "QUEUE")]
    reply_to: Option<String>,

    /// Set a property; TYPE is string, boolean, byte, short, int, long, float or double
    #[arg(long, value_name = "NAME[:TYPE]=VALUE", value_parser = parse_property)]
    property: Vec<api::Item>,

    /// Any text, or a message id
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,

    /// From 0 to 9, the most urgent [default: 4]
    #[arg(long)]
    priority: Option<u8>,

    /// Discard the message if it is not consumed in this time, such as 90s
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    expiry: Option<Duration>,

    /// Do not keep the message across a restart
    #[arg(long)]
    non_persistent: bool,

    #[command(flatten)]
    common: Common,
}

pub(super) fn run(arguments: Arguments) -> Outcome {
    let body = read_body(&arguments)?;
    let (text, bytes) = match str::from_utf8(&body) {
        Ok(text) if !arguments.bytes && !text.contains(is_binary) => (Some(text.to_owned()), None),
        _ => (None, Some(BASE64_STANDARD.encode(&body))),
    };
    let reports = [
        arguments.coa.then_some(AskedReport::Coa),
        arguments.cod.then_some(AskedReport::Cod),
    ];
    let milliseconds = |life: Duration| life.as_millis().try_into().unwrap_or(u64::MAX);
    let request = api::Put {
        queue: arguments.queue,
        text,
        bytes,
        properties: arguments.property,
        correlation_id: arguments.correlation_id,
        reply_to: arguments.reply_to,
        reports: reports.into_iter().flatten().collect(),
        priority: arguments.priority,
        persistent: Some(!arguments.non_persistent),
        expiry_ms: arguments.expiry.map(milliseconds),
    };
    let answer: api::PutAnswer = Remote::new(&arguments.common).call(api::PUT, &request)?;
    output::print(&if arguments.common.json {
        json_line(&answer)?
    } else {
        escaped(&answer.message_id) + "\n"
    })?;
    Ok(())
}

fn is_binary(character: char) -> bool {
    character.is_ascii_control() && !character.is_ascii_whitespace()
}

fn read_body(arguments: &Arguments) -> Result<Vec<u8>, String> {
    match (&arguments.text, &arguments.file) {
        (Some(text), _) => Ok(text.clone().into_bytes()),
        (None, Some(path)) => File::open(path)
            .and_then(|file| read_bounded(file, MESSAGE_LENGTH_MAX.into()))
            .map_err(|cause| format!("cannot read {path:?}: {cause}")),
        (None, None) => {
            if io::stdin().is_terminal() {
                print_diagnostic(format_args!("Type the message, then Ctrl-D."));
            }
            read_bounded(io::stdin(), MESSAGE_LENGTH_MAX.into())
                .map_err(|cause| format!("cannot read standard input: {cause}"))
        }
    }
}

fn parse_property(text: &str) -> Result<api::Item, &'static str> {
    let (name, value) = text
        .split_once('=')
        .ok_or("expected NAME=VALUE or NAME:TYPE=VALUE")?;
    let (name, type_name) = name.rsplit_once(':').unwrap_or((name, "string"));
    Ok(api::Item {
        name: Some(name.to_owned()),
        type_name: type_name.to_owned(),
        value: value.to_owned(),
    })
}
