//! The commands for channels.

use mqgate_codecs::mqsc::Command;
use serde_json::{Value, json};

use super::objects::not_found;
use super::{Commands, Fault, Reply, allow_only, value};
use crate::admin::api::Attributes;
use crate::bridges::channel::{ChannelStatus, Order};
use crate::broker::definitions::{ChannelEnd, MessageChannel};
use crate::broker::{Family, Object, Role};
use crate::config::shown;

pub(super) async fn control(
    commands: &Commands,
    user: &str,
    command: &Command,
) -> Result<Reply, Fault> {
    let name = value(&command.object)?;
    let role = match command.verb.text.as_str() {
        "START" | "STOP" => Role::Operator,
        // The others can lose or repeat messages.
        _ => Role::Administrator,
    };
    let is_for_clients = commands.engine.with(|broker| {
        (broker.authorize_role(user, role)).map(|()| broker.client_channel(name).is_some())
    })?;
    match command.verb.text.as_str() {
        "START" if is_for_clients => return Ok(Reply::Done("The channel is started.".to_owned())),
        verb if is_for_clients => {
            let words = format!(
                "{verb} applies only to senders and receivers; DELETE closes this channel to new clients"
            );
            return Err(Fault::failed(words));
        }
        _ if !commands.channels.definitions().contains_key(name) => {
            return Err(not_found(Family::Channel, name));
        }
        _ => {}
    }
    let given = |keyword| {
        let word = command.parameter(keyword).map(value).transpose()?;
        Ok::<_, Fault>(word.map(str::to_ascii_uppercase))
    };
    let (order, keywords, words): (_, &[&str], _) = match command.verb.text.as_str() {
        "START" => (Order::Start, &["IGNSTATE"], "The channel is started."),
        "STOP" => {
            let waits_for_batch = match given("MODE")?.as_deref() {
                None | Some("QUIESCE") => true,
                Some("FORCE" | "TERMINATE") => false,
                Some(_) => return Err(Fault::syntax("MODE is QUIESCE, FORCE or TERMINATE")),
            };
            (
                Order::Stop { waits_for_batch },
                &["MODE", "IGNSTATE"],
                "The channel is stopped.",
            )
        }
        "RESET" => {
            let next = given("SEQNUM")?
                .as_deref()
                .map_or(Ok(1), str::parse)
                .map_err(|_| Fault::syntax("SEQNUM must be a number"))?;
            (Order::Reset(next), &["SEQNUM"], "The channel is reset.")
        }
        _ => {
            let has_arrived = match given("ACTION")?.as_deref() {
                Some("COMMIT") => true,
                Some("BACKOUT") => false,
                _ => {
                    return Err(Fault::syntax(
                        "RESOLVE CHANNEL needs ACTION(COMMIT) or ACTION(BACKOUT)",
                    ));
                }
            };
            (
                Order::Resolve { has_arrived },
                &["ACTION"],
                "The batch is resolved.",
            )
        }
    };
    allow_only(command, keywords)?;
    let outcome = commands.channels.control(name, order).await;
    outcome.map_err(|cause| Fault::failed(cause.to_string()))?;
    Ok(Reply::Done(words.to_owned()))
}

fn object(name: &str, kind: &str, parts: impl IntoIterator<Item = Value>) -> (String, Attributes) {
    let parts = [json!({ "CHANNEL": name, "CHLTYPE": kind })]
        .into_iter()
        .chain(parts);
    let fields = parts.filter_map(|part| match part {
        Value::Object(fields) => Some(fields),
        _ => None,
    });
    let blank_if_null = |(keyword, value): (String, Value)| {
        (keyword, if value.is_null() { "".into() } else { value })
    };
    (
        name.to_owned(),
        fields.flatten().map(blank_if_null).collect(),
    )
}

fn yes_or_no(holds: bool) -> &'static str {
    if holds { "YES" } else { "NO" }
}

/// Of senders and receivers.
pub(super) fn definitions(commands: &Commands) -> Vec<(String, Attributes)> {
    let all = commands.channels.definitions();
    all.iter()
        .map(|(name, channel)| object(name, channel.end.keyword(), message_channel(channel)))
        .collect()
}

/// What it shares with a server-connection channel.
fn common(channel: &MessageChannel) -> Value {
    let lacks: &[_] = match channel.end {
        ChannelEnd::Sender => &["CHLTYPE", "SHARECNV", "MCAUSER", "SSLCAUTH"],
        ChannelEnd::Receiver => &["CHLTYPE", "SHARECNV"],
    };
    let settings = shown::settings_of(&Object::Channel(channel.common.clone()));
    settings
        .into_iter()
        .filter(|(keyword, _)| !lacks.contains(keyword))
        .collect()
}

fn message_channel(channel: &MessageChannel) -> Vec<Value> {
    let both = json!({
        "BATCHSZ": channel.batch_size,
        "SEQWRAP": channel.sequence_wrap,
        "USEDLQ": yes_or_no(channel.uses_dead_letter_queue),
    });
    let mut parts = vec![common(channel), both];
    let addresses = channel
        .addresses
        .iter()
        .map(|(host, port)| format!("{host}({port})"));
    match channel.end {
        ChannelEnd::Sender => parts.push(json!({
            "BATCHLIM": channel.batch_kilobytes,
            "CONNAME": addresses.collect::<Vec<_>>().join(","),
            "LONGRTY": channel.long_retries.count,
            "LONGTMR": channel.long_retries.interval.as_secs(),
            "SHORTRTY": channel.short_retries.count,
            "SHORTTMR": channel.short_retries.interval.as_secs(),
            "XMITQ": channel.queue,
        })),
        ChannelEnd::Receiver => parts.push(json!({
                        "MRRTY": channel.message_retries.count,
                        "MRTMR": channel.message_retries.interval.as_millis(),
        })),
    }
    parts
}

pub(super) fn statuses(commands: &Commands) -> Vec<(String, Attributes)> {
    commands.channels.statuses().iter().map(status).collect()
}

fn status(status: &ChannelStatus) -> (String, Attributes) {
    let (activity, (current, count)) = (
        &status.activity,
        status.in_doubt.unwrap_or((status.agreed, 0)),
    );
    let both = json!({
        "STATUS": activity.phase.keyword(),
        "RQMNAME": activity.partner,
        "CONNAME": activity.address,
        "MSGS": activity.messages,
        "BATCHES": activity.batches,
        "LSTSEQNO": status.agreed.sequence,
        "LSTLUWID": format!("{:016x}", status.agreed.batch),
        "LASTERR": activity.last_error,
    });
    let sender = (status.end == ChannelEnd::Sender).then(|| {
        json!({
            "XMITQ": status.queue,
            "INDOUBT": yes_or_no(status.in_doubt.is_some()),
            "CURMSGS": count,
            "CURSEQNO": current.sequence,
            "CURLUWID": format!("{:016x}", current.batch),
        })
    });
    object(
        &status.name,
        status.end.keyword(),
        [both].into_iter().chain(sender),
    )
}
