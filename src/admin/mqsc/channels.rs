//! The commands for channels.

use mqgate_codecs::mqsc::Command;
use serde_json::{Value, json};

use super::{Reply, unsupported, value};
use crate::admin::Admin;
use crate::admin::api::Attributes;
use crate::bridges::channel::{ChannelStatus, Order};
use crate::broker::definitions::{ChannelDefinition, ChannelEnd, MessageChannel};

pub(super) async fn control(admin: &Admin, command: &Command) -> Result<Reply, String> {
    let given = |keyword| command.parameter(keyword).map(value).transpose();
    let (order, keywords, words): (_, &[&str], _) = match command.verb.text.as_str() {
        "START" => (Order::Start, &["IGNSTATE"], "The channel is started."),
        "STOP" => {
            let waits_for_batch = match given("MODE")? {
                None | Some("QUIESCE") => true,
                Some("FORCE" | "TERMINATE") => false,
                Some(_) => return Err("MODE is QUIESCE, FORCE or TERMINATE".to_owned()),
            };
            (
                Order::Stop { waits_for_batch },
                &["MODE", "IGNSTATE"],
                "The channel is stopped.",
            )
        }
        "RESET" => {
            let next = given("SEQNUM")?
                .map_or(Ok(1), str::parse)
                .map_err(|_| "SEQNUM must be a number")?;
            (Order::Reset(next), &["SEQNUM"], "The channel is reset.")
        }
        _ => {
            let has_arrived = match given("ACTION")? {
                Some("COMMIT") => true,
                Some("BACKOUT") => false,
                _ => {
                    return Err(
                        "RESOLVE CHANNEL needs ACTION(COMMIT) or ACTION(BACKOUT)".to_owned()
                    );
                }
            };
            (
                Order::Resolve { has_arrived },
                &["ACTION"],
                "The batch is resolved.",
            )
        }
    };
    if let Some(other) = command
        .parameters
        .iter()
        .find(|found| !keywords.contains(&found.keyword.text.as_str()))
    {
        return Err(unsupported(command, other));
    }
    let outcome = admin.channels.control(value(&command.object)?, order).await;
    outcome
        .map(|()| Reply::Done(words))
        .map_err(|cause| cause.to_string())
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

pub(super) fn definitions(admin: &Admin) -> Vec<(String, Attributes)> {
    let for_clients = admin.client_channels.iter().map(|(name, channel)| {
        object(
            name,
            "SVRCONN",
            [
                common(channel),
                inbound(channel),
                json!({ "SHARECNV": channel.sharing }),
            ],
        )
    });
    let for_partners = admin
        .channels
        .definitions()
        .iter()
        .map(|(name, channel)| object(name, channel.end.keyword(), message_channel(channel)));
    let mut all: Vec<_> = for_clients.chain(for_partners).collect();
    all.sort_by(|left, right| left.0.cmp(&right.0));
    all
}

fn common(channel: &ChannelDefinition) -> Value {
    json!({
        "DESCR": channel.description,
        "HBINT": channel.heartbeat.as_secs(),
        "MAXMSGL": channel.message_length_max,
        "SSLCIPH": channel.cipher_spec,
        "SSLPEER": channel.peer_name,
    })
}

fn inbound(channel: &ChannelDefinition) -> Value {
    let certificate = if channel.needs_certificate {
        "REQUIRED"
    } else {
        "OPTIONAL"
    };
    json!({ "MCAUSER": channel.user, "SSLCAUTH": certificate })
}

fn message_channel(channel: &MessageChannel) -> Vec<Value> {
    let both = json!({
        "BATCHSZ": channel.batch_size,
        "SEQWRAP": channel.sequence_wrap,
        "USEDLQ": yes_or_no(channel.uses_dead_letter_queue),
    });
    let mut parts = vec![common(&channel.common), both];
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
        ChannelEnd::Receiver => parts.extend([
            inbound(&channel.common),
            json!({
                "MRRTY": channel.message_retries.count,
                "MRTMR": channel.message_retries.interval.as_millis(),
            }),
        ]),
    }
    parts
}

pub(super) fn statuses(admin: &Admin) -> Vec<(String, Attributes)> {
    admin.channels.statuses().iter().map(status).collect()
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
