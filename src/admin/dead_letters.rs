//! The dead-letter queue: each letter explained, and their replay.

use axum::Json;
use mqgate_codecs::mq::{Id, MessageType, Reason};

use super::guard::Call;
use super::login::Caller;
use super::messages::{BROWSE_BYTES_MAX, cursor_of, place_of};
use super::trace::{address, ids_meant_by, report_name};
use super::{Failure, api};
use crate::broker::{
    ASKER_PREFIX, Access, Delivery, Get, GetMode, HandleId, Matching, Place, Refusal, Role,
};
use crate::engine::Client;
use crate::message::{DeadLetter, Message, Timestamp, id_to_text};

pub(super) async fn list(
    caller: Caller,
    Call(call): Call<api::DeadLetters>,
) -> Result<Json<api::DeadLettersAnswer>, Failure> {
    let after = call.cursor.as_deref().map(place_of).transpose()?;
    let (mut client, handle) = caller.open(&queue(&caller)?, Access::BROWSE)?;
    let page = client.get(handle, page_after(after), None).await?;
    Ok(Json(api::DeadLettersAnswer {
        letters: page.iter().map(|one| explain(&one.message)).collect(),
        cursor: page.last().map(|last| cursor_of(last.place)),
    }))
}

pub(super) async fn replay(
    caller: Caller,
    Call(call): Call<api::Replay>,
) -> Result<Json<api::ReplayAnswer>, Failure> {
    // It puts wherever the letters say.
    caller.require(Role::Operator)?;
    if call.all == (call.reason.is_some() || call.queue.is_some() || call.id.is_some()) {
        let words = "give all, or else any of reason, queue and id";
        return Err(Failure::bad_request(Reason::OPTIONS_ERROR, words));
    }
    let ids = call.id.as_deref().map(ids_meant_by);
    let access = Access {
        browse: true,
        ..Access::INPUT
    };
    // The role stands in for a right to get, with which letters could also be destroyed.
    let mut client = caller.admin.commands.client(&caller.user);
    let handle = client.open(&queue(&caller)?, access)?;
    let (mut answer, mut after) = (api::ReplayAnswer::default(), None);
    loop {
        let page = client.get(handle, page_after(after), None).await?;
        let Some(last) = page.last() else {
            client.commit().await?;
            return Ok(Json(answer));
        };
        after = Some(last.place);
        for seen in page {
            match seen.message.as_dead_letter() {
                Some((letter, _)) if is_selected(&call, ids.as_deref(), &letter, &seen.message) => {
                    answer.replayed += replay_one(&mut client, handle, &seen, &letter).await?;
                }
                Some(_) => {}
                None => answer.without_header += 1,
            }
        }
    }
}

/// Gives 0 if another consumer has taken it in the meantime, and otherwise 1.
async fn replay_one(
    client: &mut Client,
    handle: HandleId,
    seen: &Delivery,
    letter: &DeadLetter,
) -> Result<usize, Failure> {
    let matching = Matching {
        delivery: Some(seen.id.number),
        ..Matching::default()
    };
    let get = Get {
        matching,
        ..Get::one(GetMode::Take)
    };
    let Some(taken) = client.get(handle, get, None).await?.pop() else {
        return Ok(0);
    };
    client.replay(&taken).map_err(|refusal| {
        let id = id_to_text(&taken.message.envelope.message_id);
        let destination = address(&letter.destination);
        Failure::from(refusal).about(&format!(
            "nothing is replayed, because {id} cannot go to {destination}"
        ))
    })?;
    Ok(1)
}

fn is_selected(
    call: &api::Replay,
    ids: Option<&[Id]>,
    letter: &DeadLetter,
    message: &Message,
) -> bool {
    let own = [message.envelope.message_id, message.envelope.correlation_id];
    call.reason.is_none_or(|reason| reason == letter.reason.0)
        && (call.queue.as_ref()).is_none_or(|queue| *queue == letter.destination.queue)
        && ids.is_none_or(|ids| own.iter().any(|id| ids.contains(id)))
}

fn queue(caller: &Caller) -> Result<String, Refusal> {
    let name = (caller.admin.engine).with(|broker| broker.manager().dead_letter_queue.clone());
    name.ok_or(Refusal::NoDeadLetterQueue)
}

fn page_after(after: Option<Place>) -> Get {
    Get {
        count_max: api::BROWSE_COUNT_MAX,
        bytes_max: BROWSE_BYTES_MAX,
        ..Get::one(GetMode::Browse { after })
    }
}

fn explain(message: &Message) -> api::ExplainedLetter {
    let envelope = &message.envelope;
    let is_report = envelope.kind == MessageType::REPORT;
    let letter = message.as_dead_letter().map(|(letter, _)| letter);
    let (cause, remedy) = match &letter {
        Some(letter) if letter.reason == Reason::NOT_AUTHORIZED && is_report => {
            let (user, bound) = (envelope.identity.user.name(), address(&letter.destination));
            (
                format!("The report could not be put to {bound} with the rights that it had."),
                format!(
                    "Give user {user:?} put and passid on the reply queue, or on the transmission \
                     queue that leads to it, then replay."
                ),
            )
        }
        Some(letter) => diagnose(letter),
        None => (
            "An application put it here with no dead-letter header.".to_owned(),
            "It names no destination, so it cannot be replayed. Take it with `mqgate get`.".into(),
        ),
    };
    let origin = letter.as_ref().map(|letter| &letter.origin);
    api::ExplainedLetter {
        message_id: id_to_text(&envelope.message_id),
        correlation_id: envelope.correlation_id.some().as_ref().map(id_to_text),
        report: is_report.then(|| report_name(envelope.feedback)),
        set_aside_at: origin
            .and_then(Timestamp::of_origin)
            .map(|at| at.to_string()),
        set_aside_by: origin.map(|origin| origin.application_name.name()),
        dead_letter: letter.as_ref().map(super::view::dead_letter),
        cause,
        remedy,
    }
}

/// The cause, and what to do before a replay.
fn diagnose(letter: &DeadLetter) -> (String, String) {
    let (queue, manager) = (&letter.destination.queue, &letter.destination.manager);
    let (cause, remedy) = match letter.reason {
        Reason::UNKNOWN_OBJECT_NAME | Reason::FEEDBACK_ERROR if queue.starts_with(ASKER_PREFIX) => {
            let cause = "It is an answer across a peer, and nobody was known to be waiting for it.";
            return (
                cause.to_owned(),
                "It cannot be replayed: read it with `mqgate get`.".to_owned(),
            );
        }
        Reason::UNKNOWN_OBJECT_NAME | Reason::UNKNOWN_ALIAS_BASE_Q | Reason::Q_DELETED => (
            format!("Queue {queue}, or the queue that it stands for, did not exist."),
            "Define it",
        ),
        Reason::UNKNOWN_REMOTE_Q_MGR
        | Reason::UNKNOWN_XMIT_Q
        | Reason::UNKNOWN_DEF_XMIT_Q
        | Reason::XMIT_Q_TYPE_ERROR
        | Reason::XMIT_Q_USAGE_ERROR
        | Reason::DEF_XMIT_Q_TYPE_ERROR
        | Reason::DEF_XMIT_Q_USAGE_ERROR => (
            format!("No transmission queue led to queue manager {manager}."),
            "Define one with that name and USAGE(XMITQ), or a queue manager alias",
        ),
        Reason::Q_FULL => (
            format!("Queue {queue} was full."),
            "Let its consumers catch up or raise its MAXDEPTH",
        ),
        Reason::OBJECT_DAMAGED => (
            format!(
                "The store was damaged, and its put on {queue} was not known to be committed, or its transaction had lost a part."
            ),
            "Check with its sender that it belongs there",
        ),
        Reason::PUT_INHIBITED => (
            format!("Puts to queue {queue} were disabled."),
            "Set PUT(ENABLED)",
        ),
        Reason::NOT_AUTHORIZED => (
            format!("Its putter had no right to put to queue {queue}."),
            "Check that it belongs there; the log names the user and the right",
        ),
        Reason::MSG_TOO_BIG_FOR_Q
        | Reason::MSG_TOO_BIG_FOR_Q_MGR
        | Reason::MSG_TOO_BIG_FOR_CHANNEL => (
            format!("It was too long for queue {queue}, or for the way there."),
            "Raise MAXMSGL or the peer's limit",
        ),
        Reason::PERSISTENT_NOT_ALLOWED => (
            format!("It is persistent, and queue {queue} was temporary."),
            "Define a permanent queue with that name",
        ),
        Reason::NO_SUBS_MATCHED => (
            format!("The peer of the route from {queue} had no queue or subscriber for it."),
            "Make one at the peer",
        ),
        Reason::PUBLICATION_FAILURE => (
            format!("The peer of the route from {queue} refused it."),
            "See the peer's limits and the log",
        ),
        Reason::MSG_NOT_MATCHED => (
            format!("The selector of the route for {queue} did not match it."),
            "Widen the selector if it should have",
        ),
        Reason::MAX_ACTIVITIES => (
            format!("It came back from a peer again and again, the last time for {queue}."),
            "Break the loop in the routes or in the peer's bindings",
        ),
        Reason::BACKOUT_THRESHOLD_REACHED => (
            format!(
                "Its consumer on {queue} rolled it back as often as BOTHRESH or the redelivery limit allows, \
                 or was ActiveMQ's client and turned it down as one that it had already processed."
            ),
            "Make sure that it was not processed, and mend the consumer",
        ),
        Reason::INCOMPLETE_GROUP => (
            format!("Its unit of work on {queue} was not completed in time."),
            "Have the missing parts sent",
        ),
        Reason::EXPIRY_ERROR => (
            format!("It expired on {queue}, and no error queue could take it."),
            "Check that it is still wanted",
        ),
        Reason::MSG_SEQ_NUMBER_ERROR => (
            format!("Its number did not fit its unit of work on {queue}."),
            "See which parts `mqgate status` lacks",
        ),
        Reason::NOT_CONVERTED
        | Reason::FORMAT_ERROR
        | Reason::RFH_ERROR
        | Reason::SOURCE_CCSID_ERROR
        | Reason::JMS_FORMAT_ERROR => (
            format!("It could not be converted on its way through {queue}."),
            "Look at it with `mqgate browse`, and see whether the route needs body = \"bytes\"",
        ),
        _ => (
            format!("{} set it aside.", letter.origin.application_name.name()),
            "Find the cause in that program's log",
        ),
    };
    (cause, format!("{remedy}, then replay."))
}
