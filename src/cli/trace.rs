//! `mqgate trace`: what happened to a message, and which messages still lack their proof.

use super::remote::{Common, Remote};
use super::show::{escaped, json_line};
use super::status::table;
use super::{Outcome, output, print_diagnostic};
use crate::admin::api;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A message id or correlation id: "ID:" and hex digits, hex digits alone, or a text
    #[arg(required_unless_present = "unconfirmed")]
    id: Option<String>,

    /// List the messages whose COA or COD has not come
    #[arg(long, conflicts_with = "id")]
    unconfirmed: bool,

    #[command(flatten)]
    common: Common,
}

pub(super) fn run(Arguments { id, common, .. }: Arguments) -> Outcome {
    let remote = Remote::new(&common);
    let Some(id) = id else {
        return unconfirmed(&remote, common.json);
    };
    let request = api::Trace { id };
    let api::TraceAnswer { events, omitted } = remote.call(api::TRACE, &request)?;
    if events.is_empty() {
        return Err(format!(
            "the history has nothing on {:?}. It covers committed messages that ask for a report \
             or are on a queue with trace = true, within history_age and history_size.",
            request.id
        )
        .into());
    }
    if omitted > 0 {
        print_diagnostic(format_args!("{omitted} earlier events are left out."));
    }
    output::print(&if common.json {
        events.iter().map(json_line).collect::<Result<_, _>>()?
    } else {
        describe(&events)
    })?;
    Ok(())
}

/// A heading names the message whenever that changes.
fn describe(events: &[api::TraceEvent]) -> String {
    let (mut out, mut current) = (String::new(), None);
    for event in events {
        if event.report.is_none() && current.replace(&event.message_id) != Some(&event.message_id) {
            out += &format!("Message {}\n", escaped(&event.message_id));
        }
        let at = if event.event == "waiting" {
            "now"
        } else {
            &event.at
        };
        let subject = event.report.as_deref().unwrap_or("message");
        out += &escaped(&format!("  {at:<24}  {subject:<10}  {}", event.text));
        out.push('\n');
    }
    out
}

fn unconfirmed(remote: &Remote, as_json: bool) -> Outcome {
    let api::UnconfirmedAnswer { messages, omitted } = remote.read(api::UNCONFIRMED)?;
    let rows = messages.iter().map(|message| {
        let last = &message.last;
        [
            message.message_id.clone(),
            message.put_at.clone(),
            message.missing.join(", "),
            match &last.report {
                Some(report) => format!("{report} {}", last.text),
                None => last.text.clone(),
            },
        ]
    });
    if as_json {
        output::print(
            &messages
                .iter()
                .map(json_line)
                .collect::<Result<String, _>>()?,
        )?;
    } else if messages.is_empty() {
        print_diagnostic(format_args!("No message in the history is unconfirmed."));
    } else {
        output::print(&table(["MESSAGE", "PUT", "MISSING", "LAST EVENT"], rows))?;
    }
    if omitted > 0 {
        print_diagnostic(format_args!("{omitted} later messages are left out."));
    }
    Ok(())
}
