//! `mqgate mqsc`: runs MQSC commands on a running gateway.

use std::io;

use super::remote::{Common, Remote};
use super::show::{escaped, json_line};
use super::{Outcome, output, print_diagnostic};
use crate::admin::{api, as_text};
use crate::config::read_text;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// One command each. Without any, a script is read from standard input
    #[arg(value_name = "COMMAND")]
    commands: Vec<String>,

    #[command(flatten)]
    common: Common,
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    let mut script = arguments.commands.join("\n");
    if arguments.commands.is_empty() {
        script = read_text(io::stdin())
            .map_err(|cause| format!("cannot read standard input: {cause}"))?;
    }
    let answer: api::MqscAnswer =
        Remote::new(&arguments.common).call(api::MQSC, &api::Mqsc { script })?;
    for result in &answer.results {
        let words = result.message.as_deref().map(escaped);
        if arguments.common.json {
            output::print(&json_line(result)?)?;
        } else if result.ok {
            let objects = result.objects.iter().map(|object| {
                Vec::from_iter(as_text(object).iter().map(|line| escaped(line))).join("\n   ")
            });
            let lines = words.into_iter().chain(objects);
            output::print(&lines.map(|line| line + "\n").collect::<String>())?;
        } else {
            print_diagnostic(format_args!(
                "line {}: {}",
                result.line,
                words.unwrap_or_default()
            ));
        }
    }
    match (
        answer.results.iter().filter(|result| !result.ok).count(),
        answer.results.len(),
    ) {
        (_, 0) => Err("there is no command to run".into()),
        (0, _) => Ok(()),
        (failed, all) => Err(format!("{failed} of {all} commands failed").into()),
    }
}
