//! The command server: takes PCF requests from the command queue, and puts their replies.
//!
//! A request becomes an MQSC command. It runs, and is answered, as the user whose session put it.

mod reply;
mod request;

use std::sync::Arc;
use std::time::Duration;

use mqgate_codecs::Chars;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::mq::pcf::{Header, Kind, Parameter, Pcf};
use mqgate_codecs::mq::{
    ApplicationType, Coding, CompletionCode, Format, Id, Identity, MessageType, Reason,
};
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::mqsc::{Commands, Fault};
use crate::broker::definitions::SYSTEM_COMMAND_QUEUE;
use crate::broker::{Access, Delivery, Get, GetMode, Matching, Refusal, Scope, Settlement};
use crate::engine::Client;
use crate::message::{Content, Envelope, Message};

/// After a refusal, as while gets from the command queue are disabled.
const PAUSE: Duration = Duration::from_secs(1);
/// How long one request's replies may wait for their reader to make room, and how often they try.
const ROOM_TIME_MAX: Duration = Duration::from_secs(5);
const ROOM_INTERVAL: Duration = Duration::from_millis(10);
const REQUEST_BYTES_MAX: usize = 64 * 1024;

pub async fn serve(commands: Arc<Commands>) {
    let mut last = None;
    loop {
        let refusal = take_requests(&commands).await.err();
        if let Some(refusal) = refusal.as_ref().filter(|_| refusal != last) {
            warn!("the command server pauses: {refusal}");
        }
        last = refusal;
        sleep(PAUSE).await;
    }
}

async fn take_requests(commands: &Commands) -> Result<(), Refusal> {
    let mut client = Client::new(&commands.engine);
    let handle = client.open(SYSTEM_COMMAND_QUEUE, Access::INPUT)?;
    let get = Get {
        wait: true,
        ..Get::one(GetMode::Take)
    };
    while let Some(request) = client.get(handle, get.clone(), None).await?.pop() {
        let user = client.with(|broker, _| broker.commander_of(&request).map(str::to_owned));
        let Some(user) = user else {
            warn!("a command is dead-lettered (2035): no user of this run put it directly");
            let refused = Settlement::Undeliverable(Reason::NOT_AUTHORIZED);
            if let Err(refusal) = client.settle(&request, refused) {
                // Held, it cannot keep later commands waiting. It is released with the client.
                warn!("the command stays on its queue: {refusal}");
                client.get(handle, only(&request), None).await?;
            }
            client.synced().await?;
            continue;
        };
        client.settle(&request, Settlement::Consumed(Scope::Alone))?;
        client.synced().await?;
        let replies = answer(commands, &user, &request.message).await;
        if let Err(refusal) = send(commands, &user, &request.message.envelope, replies).await {
            warn!(?user, "the reply to a command cannot be put: {refusal}");
        }
    }
    Ok(())
}

fn only(delivery: &Delivery) -> Get {
    let matching = Matching {
        delivery: Some(delivery.id.number),
        ..Matching::default()
    };
    Get {
        matching,
        ..Get::one(GetMode::Take)
    }
}

/// Replies are coded as their request is, if that can be.
async fn answer(commands: &Commands, user: &str, message: &Message) -> Vec<Content> {
    let (mut coding, parsed) = match &message.content {
        Content::Mq { coding, data } if coding.format.is_pcf() => {
            let parsed = if data.len() > REQUEST_BYTES_MAX {
                Err(format!("a request has at most {REQUEST_BYTES_MAX} bytes"))
            } else {
                Pcf::parse(data.clone(), coding.encoding.order()).map_err(|cause| cause.to_string())
            };
            (
                *coding,
                parsed.map_err(|words| Fault::new(Reason::MSG_LENGTH_ERROR, words)),
            )
        }
        _ => {
            let fault = Fault::new(Reason::MD_FORMAT_ERROR, "the format must be MQADMIN");
            (Coding::default(), Err(fault))
        }
    };
    let asked = parsed.as_ref().map_or(Header::default(), |pcf| pcf.header);
    let outcome = match parsed {
        Ok(pcf) => request::run(commands, user, (pcf, coding)).await,
        Err(fault) => Err(fault),
    };
    coding.format = Format::ADMIN;
    if !coding.ccsid.is_supported() || coding.ccsid.is_utf16() {
        coding.ccsid = Ccsid::UTF_8;
    }
    let mut header = Header {
        kind: Kind::RESPONSE,
        version: asked.version,
        command: asked.command,
        ..Header::default()
    };
    let sets: Vec<Vec<Parameter>> = outcome.unwrap_or_else(|fault| {
        info!(?user, command = ?asked.command, reason = ?fault.reason, "a PCF command fails: {}", fault.words);
        (header.completion, header.reason) = (CompletionCode::FAILED, fault.reason);
        vec![Vec::new()]
    });
    let count = sets.len();
    let contents = (1..).zip(sets).map(|(sequence, mut parameters)| {
        (header.sequence, header.control) = (sequence, (sequence as usize == count).into());
        parameters
            .iter_mut()
            .for_each(|one| reply::recode(one, coding.ccsid));
        let data = Pcf { header, parameters }.to_bytes(coding.ccsid, coding.encoding.order());
        Content::Mq { coding, data }
    });
    contents.collect()
}

async fn send(
    commands: &Commands,
    user: &str,
    request: &Envelope,
    replies: Vec<Content>,
) -> Result<(), Refusal> {
    if request.reply_to.queue.is_empty() {
        return Ok(());
    }
    let mut client = commands.client(user);
    let handle = client
        .with(|broker, session| broker.open_as_user(session, &request.reply_to, Access::OUTPUT))?;
    let (message_id, correlation_id) =
        request.answer_ids(request.message_id, request.correlation_id);
    let envelope = Envelope {
        message_id: message_id.unwrap_or(Id::NONE),
        correlation_id,
        kind: MessageType::REPLY,
        priority: request.priority,
        persistent: false,
        expires_at: request.expires_at,
        identity: Identity {
            user: Chars::new(user),
            ..Identity::default()
        },
        origin: client
            .now()
            .origin(ApplicationType::QUEUE_MANAGER, Chars::new("mqgate")),
        ..Envelope::default()
    };
    let deadline = Instant::now() + ROOM_TIME_MAX;
    for content in replies {
        let message = Message {
            envelope: envelope.clone(),
            content,
        };
        loop {
            match client.put(handle, message.clone(), Scope::Alone) {
                Err(Refusal::QueueFull { .. }) if Instant::now() < deadline => {
                    sleep(ROOM_INTERVAL).await
                }
                outcome => break outcome.map(drop)?,
            }
        }
        client.synced().await?;
    }
    Ok(())
}
