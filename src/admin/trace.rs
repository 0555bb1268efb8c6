//! The history of messages, in words.

use axum::Json;
use mqgate_codecs::mq::{Feedback, Id, Reason};

use super::guard::Call;
use super::login::Caller;
use super::{Failure, api};
use crate::broker::{Confirmations, Record, Role, Step, Story, Waiting};
use crate::engine::Client;
use crate::message::{Address, id_from_text, id_to_text};

const UNCONFIRMED_MAX: usize = 100_000;

pub(super) async fn trace(
    caller: Caller,
    Call(call): Call<api::Trace>,
) -> Result<Json<api::TraceAnswer>, Failure> {
    let mut story = Story::of(ids_meant_by(&call.id));
    caller.require(Role::Viewer)?;
    let mut client = Client::new(&caller.admin.engine);
    client.read_history(|record| story.consider(record)).await?;
    let waits = caller.admin.engine.with(|broker| broker.waits(&story));
    client.flush().await?;
    let waits = waits.iter().map(|(record, waiting)| api::TraceEvent {
        at: client.now().to_string(),
        event: "waiting".to_owned(),
        text: describe_wait(record, waiting),
        ..event(record)
    });
    Ok(Json(api::TraceAnswer {
        events: story.records.iter().map(event).chain(waits).collect(),
        omitted: story.omitted,
    }))
}

pub(super) async fn unconfirmed(caller: Caller) -> Result<Json<api::UnconfirmedAnswer>, Failure> {
    let mut confirmations = Confirmations::default();
    caller.require(Role::Viewer)?;
    let mut client = Client::new(&caller.admin.engine);
    client
        .read_history(|record| confirmations.consider(record))
        .await?;
    client.flush().await?;
    let mut all = confirmations.unconfirmed();
    let shown = all.by_ref().take(UNCONFIRMED_MAX);
    let messages = shown.map(|open| api::Unconfirmed {
        message_id: id_to_text(&open.put.subject.message_id),
        put_at: open.put.at.to_string(),
        queue: open.put.queue,
        missing: open.missing.into_iter().map(report_name).collect(),
        last: event(&open.last),
    });
    Ok(Json(api::UnconfirmedAnswer {
        messages: messages.collect(),
        omitted: all.count(),
    }))
}

/// The text as a correlation id, and as hex digits with or without `ID:` and the closing zeros.
pub(super) fn ids_meant_by(text: &str) -> Vec<Id> {
    let trimmed = text.trim();
    let digits = (trimmed.get(..3))
        .filter(|prefix| prefix.eq_ignore_ascii_case("ID:"))
        .and_then(|_| trimmed.get(3..));
    let bytes = hex::decode(digits.unwrap_or(trimmed)).ok();
    let spelt = bytes.filter(|bytes| bytes.len() <= Id::NONE.0.len());
    let ids = [Some(id_from_text(text)), spelt.map(|bytes| Id::new(&bytes))];
    ids.into_iter().flatten().filter_map(Id::some).collect()
}

pub(super) fn report_name(feedback: Feedback) -> String {
    match (feedback.name(), Reason(feedback.0).name()) {
        _ if feedback == Feedback::NONE => "REPORT".to_owned(),
        (Some(name), _) => name.to_owned(),
        (None, Some(_)) => "EXCEPTION".to_owned(),
        (None, None) => "REPORT".to_owned(),
    }
}

/// Such as `2053 Q_FULL`.
fn code(reason: Reason) -> String {
    let name = reason.name().unwrap_or_default();
    format!("{} {name}", reason.0).trim_end().to_owned()
}

pub(super) fn address(Address { queue, manager }: &Address) -> String {
    if manager.is_empty() {
        queue.clone()
    } else {
        format!("{queue} at {manager}")
    }
}

fn names(reports: &[Feedback]) -> String {
    Vec::from_iter(reports.iter().copied().map(report_name)).join(" and ")
}

fn event(record: &Record) -> api::TraceEvent {
    let (event, text) = describe(record);
    let subject = record.subject;
    api::TraceEvent {
        at: record.at.to_string(),
        message_id: id_to_text(&subject.message_id),
        correlation_id: subject.correlation_id.as_ref().map(id_to_text),
        report: subject.report.map(report_name),
        event: event.to_owned(),
        queue: record.queue.clone(),
        text,
    }
}

fn describe(record: &Record) -> (&'static str, String) {
    let queue = &record.queue;
    let by = |user: &Option<String>| {
        let user = user.as_ref().filter(|user| !user.is_empty());
        user.map_or(String::new(), |user| format!(" by {user}"))
    };
    match &record.step {
        Step::Put { user, reply_to, .. } if record.subject.report.is_some() => {
            let (user, maker) = (by(user), &reply_to.manager);
            ("put", format!("made at {maker}, put to {queue}{user}"))
        }
        Step::Put {
            user,
            expects,
            reply_to,
            ..
        } => {
            let mut text = format!("put to {queue}{}", by(user));
            if !expects.is_empty() {
                text += &format!(", asking for {} on {}", names(expects), address(reply_to));
            }
            ("put", text)
        }
        Step::Published { subscribers } => (
            "published",
            format!("published on {queue}; matching subscriptions: {subscribers}"),
        ),
        Step::Made { manager } => ("made", format!("made for {queue} at {manager}")),
        Step::Arrived => ("arrived", format!("arrived on {queue}")),
        Step::Queued { to } => ("queued", format!("queued on {queue} for {to}")),
        Step::DeadLettered {
            reason,
            destination,
        } => {
            let (reason, destination) = (code(*reason), address(destination));
            let text = format!("dead-lettered on {queue} with {reason}, bound for {destination}");
            ("dead-lettered", text)
        }
        Step::Forwarded { to, attempt } => (
            "forwarded",
            format!("taken from {queue} to be sent to {to}, attempt {attempt}"),
        ),
        Step::Confirmed { to } => ("confirmed", format!("confirmed on its way to {to}")),
        Step::HandedOff { peer } => (
            "handoff",
            format!("handed off to {peer}: its COD does not prove that it was consumed"),
        ),
        Step::Receipt { peer } => ("receipt", format!("a receipt came from {peer}")),
        Step::ReceiptGivenUp { peer } => (
            "receipt-given-up",
            format!("the receipt from {peer} is given up, so it gets no COD"),
        ),
        Step::Delivered { user } => (
            "delivered",
            format!("got from {queue}{} in a transaction", by(user)),
        ),
        Step::RolledBack => ("rolled-back", format!("rolled back to {queue}")),
        Step::Consumed { user } => ("consumed", format!("consumed from {queue}{}", by(user))),
        Step::Expired => ("expired", format!("expired on {queue}")),
        Step::GivenUp {
            reason,
            is_dropped: true,
        } => (
            "dropped",
            format!("dropped by the route from {queue} with {}", code(*reason)),
        ),
        Step::GivenUp { reason, .. } => (
            "given-up",
            format!("given up on {queue} with {}", code(*reason)),
        ),
        Step::Discarded { reason } => (
            "discarded",
            format!("discarded, as it asks: {queue} gave {}", code(*reason)),
        ),
        Step::Lost { reason } => {
            let reason = code(*reason);
            let text = format!("lost: {queue} gave {reason}, and it could not be dead-lettered");
            ("lost", text)
        }
        Step::Replayed => ("replayed", format!("replayed from {queue}")),
    }
}

fn describe_wait(record: &Record, waiting: &Waiting) -> String {
    let queue = &record.queue;
    let to = match &record.step {
        Step::Queued { to } | Step::Confirmed { to } => to.as_str(),
        _ => "",
    };
    match waiting {
        Waiting::Consumer => format!("waits on {queue} for a consumer"),
        Waiting::Settlement => {
            format!("waits on {queue} for its consumer to commit, or for its delivery time")
        }
        Waiting::Forwarding => format!("waits on {queue} to be sent to {to}"),
        Waiting::Confirm => format!("waits on {queue} for the confirm of its transfer to {to}"),
        Waiting::Replay => format!("waits on {queue} for `mqgate dlq replay`"),
        Waiting::Receipt => format!("waits for its consumer's receipt from {to}"),
        Waiting::Reports(missing) => format!("waits for its {} from {to}", names(missing)),
        Waiting::Nothing => format!(
            "waits for nothing: it is no longer on {queue}. A restart ends a non-persistent \
             message, and deleting a queue ends all on it."
        ),
    }
}
