//! `mqgate dlq`: the dead-letter queue, explained and replayed.

use super::remote::{Common, Remote};
use super::show::{code, escaped, json_line};
use super::{Outcome, output, print_diagnostic};
use crate::admin::api;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Explain each dead letter
    List(Common),
    /// Send dead letters to where they were bound, all of them or none
    Replay(Replay),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("selection").required(true).multiple(true))]
pub(super) struct Replay {
    /// Only those with this reason code, such as 2053
    #[arg(long, value_name = "CODE", group = "selection")]
    reason: Option<i32>,

    /// Only those that were bound for this queue
    #[arg(long, group = "selection")]
    queue: Option<String>,

    /// Only those with this message id or correlation id
    #[arg(long, group = "selection")]
    id: Option<String>,

    /// Every one
    #[arg(long, group = "selection", conflicts_with_all = ["reason", "queue", "id"])]
    all: bool,

    #[command(flatten)]
    common: Common,
}

pub(super) fn run(command: Command) -> Outcome {
    match command {
        Command::List(common) => list(&common),
        Command::Replay(arguments) => replay(arguments),
    }
}

fn list(common: &Common) -> Outcome {
    let (remote, mut request) = (Remote::new(common), api::DeadLetters { cursor: None });
    loop {
        let page: api::DeadLettersAnswer = remote.call(api::DEAD_LETTERS, &request)?;
        for letter in &page.letters {
            let text = if common.json {
                json_line(letter)?
            } else {
                describe(letter)
            };
            if !output::print(&text)? {
                return Ok(());
            }
        }
        if page.cursor.is_none() {
            if request.cursor.is_none() && !common.json {
                print_diagnostic(format_args!("No dead letters."));
            }
            return Ok(());
        }
        request.cursor = page.cursor;
    }
}

fn describe(letter: &api::ExplainedLetter) -> String {
    let mut lines = vec![match (&letter.report, &letter.correlation_id) {
        (Some(report), Some(original)) => format!("{report} for {original}"),
        _ => format!("Message {}", letter.message_id),
    }];
    let mut add = |label: &str, text: &str| lines.push(format!("  {label:<10} {text}"));
    if let Some(header) = &letter.dead_letter {
        add("reason", &code(header.reason, &header.reason_name));
        let bound = format!("{} at {}", header.queue, header.manager);
        add("bound for", bound.trim_end_matches(" at "));
    }
    if let (Some(at), Some(by)) = (&letter.set_aside_at, &letter.set_aside_by) {
        add("set aside", &format!("{at} by {by}"));
    }
    add("cause", &letter.cause);
    add("remedy", &letter.remedy);
    lines.iter().map(|line| escaped(line) + "\n").collect()
}

fn replay(arguments: Replay) -> Outcome {
    let request = api::Replay {
        reason: arguments.reason,
        queue: arguments.queue,
        id: arguments.id,
        all: arguments.all,
    };
    let answer: api::ReplayAnswer = Remote::new(&arguments.common).call(api::REPLAY, &request)?;
    if answer.replayed == 0 && !request.all {
        return Err("no dead letter matches; `mqgate dlq list` shows those there are".into());
    }
    output::print(&match answer.without_header {
        _ if arguments.common.json => json_line(&answer)?,
        left @ 1.. if request.all => format!(
            "Replayed: {}. Left, for want of a dead-letter header: {left}.\n",
            answer.replayed
        ),
        _ => format!("Replayed: {}.\n", answer.replayed),
    })?;
    Ok(())
}
