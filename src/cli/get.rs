//! `mqgate get` and `mqgate browse`.
//!
//! A get consumes each message only after it has been printed, so a failure can repeat one but
//! cannot lose it.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use mqgate_codecs::mq::Reason;

use super::output::{self, Handover};
use super::remote::{Common, Remote, RemoteError};
use super::{Outcome, print_diagnostic, show};
use crate::admin::api;
use crate::config::duration;

#[derive(clap::Args)]
pub(super) struct Selection {
    queue: String,

    /// Only a message with this id
    #[arg(long, value_name = "ID")]
    message_id: Option<String>,

    /// Only a message with this correlation id, such as the reports on that message
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,

    /// Stop after this many messages
    #[arg(long, value_name = "N")]
    count: Option<NonZeroUsize>,

    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    selection: Selection,

    /// Go on until no message is left
    #[arg(long, conflicts_with = "count")]
    all: bool,

    /// Wait this long for each message, such as 5s
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    wait: Option<Duration>,
}

pub(super) fn get(arguments: &Arguments) -> Outcome {
    let selection = &arguments.selection;
    let remote = Remote::new(&selection.common);
    let wanted = selection.count.map_or(1, NonZeroUsize::get);
    let mut out = Handover::new();
    let mut count = 0;
    while arguments.all || count < wanted {
        let Some((message, hold_id)) = take(&remote, selection, arguments.wait)? else {
            if !arguments.all {
                return Err(no_message(&selection.queue, count, wanted).into());
            }
            note_if_none(selection, count);
            break;
        };
        let printed = out.print(&show::message(&message, selection.common.json)?);
        let outcome = match printed {
            Ok(true) => api::Outcome::Consumed,
            Ok(false) | Err(_) => api::Outcome::Released,
        };
        let settled = remote.call(api::SETTLE, &api::Settle { hold_id, outcome });
        if !printed.map_err(|cause| format!("cannot print the message, so it stays: {cause}"))? {
            break;
        }
        let api::SettleAnswer {} = settled
            .map_err(|cause| format!("the last message printed may still be queued: {cause}"))?;
        count += 1;
    }
    Ok(())
}

/// A long wait is a run of requests.
fn take(
    remote: &Remote,
    selection: &Selection,
    wait: Option<Duration>,
) -> Result<Option<(api::Message, String)>, RemoteError> {
    let start = Instant::now();
    loop {
        let left = wait.unwrap_or_default().saturating_sub(start.elapsed());
        let left_ms = u64::try_from(left.as_millis()).unwrap_or(u64::MAX);
        let request = api::Get {
            queue: selection.queue.clone(),
            message_id: selection.message_id.clone(),
            correlation_id: selection.correlation_id.clone(),
            wait_ms: left_ms.min(api::WAIT_MS_MAX),
            hold: true,
        };
        let answer: api::GetAnswer = remote.call(api::GET, &request)?;
        if answer.message.is_some() || left_ms <= api::WAIT_MS_MAX {
            return Ok(answer.message.zip(answer.hold_id));
        }
    }
}

fn no_message(queue: &str, count: usize, wanted: usize) -> RemoteError {
    let reason = Reason::NO_MSG_AVAILABLE;
    RemoteError::Refused(api::Error {
        error: match count {
            0 => format!("no message is available on queue {queue:?}"),
            _ => format!("only {count} of {wanted} messages were available on queue {queue:?}"),
        },
        reason: reason.0,
        reason_name: reason.name().map(str::to_owned),
    })
}

pub(super) fn browse(selection: &Selection) -> Outcome {
    let remote = Remote::new(&selection.common);
    let wanted = selection.count.map_or(usize::MAX, NonZeroUsize::get);
    let (mut count, mut cursor) = (0, None);
    while count < wanted {
        let request = api::Browse {
            queue: selection.queue.clone(),
            message_id: selection.message_id.clone(),
            correlation_id: selection.correlation_id.clone(),
            count: Some(api::BROWSE_COUNT_MAX.min(wanted - count)),
            cursor,
        };
        let page: api::BrowseAnswer = remote.call(api::BROWSE, &request)?;
        for message in &page.messages {
            if !output::print(&show::message(message, selection.common.json)?)? {
                return Ok(());
            }
        }
        count += page.messages.len();
        cursor = page.cursor;
        if cursor.is_none() {
            break;
        }
    }
    note_if_none(selection, count);
    Ok(())
}

fn note_if_none(selection: &Selection, count: usize) {
    if count == 0 && !selection.common.json {
        print_diagnostic(format_args!("No messages."));
    }
}
