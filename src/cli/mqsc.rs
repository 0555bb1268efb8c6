//! `mqgate mqsc`: runs MQSC commands on a running gateway.

use std::io::{self, Read};

use serde_json::Value;

use super::remote::{Common, Remote};
use super::show::{escaped, json_line};
use super::{Outcome, output, print_diagnostic};
use crate::admin::api;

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
        io::stdin()
            .read_to_string(&mut script)
            .map_err(|cause| format!("cannot read standard input: {cause}"))?;
    }
    let answer: api::MqscAnswer =
        Remote::new(&arguments.common).call(api::MQSC, &api::Mqsc { script })?;
    for result in &answer.results {
        let words = result.message.as_deref().map(escaped);
        if arguments.common.json {
            output::print(&json_line(result)?)?;
        } else if result.ok {
            let lines = words.into_iter().chain(result.objects.iter().map(describe));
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

/// What names the object on one line, and then a line for each other attribute.
fn describe(object: &api::Attributes) -> String {
    let show = |(keyword, value): (&String, &Value)| {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        escaped(&format!("{keyword}({text})"))
    };
    let (leading, others): (Vec<_>, Vec<_>) = object
        .iter()
        .partition(|(keyword, _)| api::LEADING_ATTRIBUTES.contains(&keyword.as_str()));
    let head = leading.into_iter().map(show).collect::<Vec<_>>().join(" ");
    [head]
        .into_iter()
        .chain(others.into_iter().map(show))
        .collect::<Vec<_>>()
        .join("\n   ")
}
