//! Sender and receiver channels.

use std::net::IpAddr;
use std::time::Duration;

use mqgate_codecs::mqsc::{Command, Parameter};

use super::attributes::{Attributes, YES_NO, choice, field, number, optional_name, single};
use super::{Script, lists, objects};
use crate::broker::definitions::{ChannelEnd, MessageChannel};
use crate::config::MQ_PORT_DEFAULT;
use crate::config::catalog::{Catalog, RECEIVER_TEMPLATE, SENDER_TEMPLATE};
use crate::config::diagnostics::quoted;
use crate::config::values::{self, COUNT};

/// What both ends share with a server-connection channel.
const COMMON: &str = "CHLTYPE LIKE REPLACE NOREPLACE DESCR MCAUSER SSLCIPH SSLPEER SSLCAUTH MAXMSGL \
    HBINT SCYEXIT SENDEXIT RCVEXIT TRPTYPE COMPHDR COMPMSG CERTLABL CMDSCOPE DEFCDISP KAINT MONCHL \
    QSGDISP RCVDATA SCYDATA SENDDATA";

fn seconds(parameter: &Parameter) -> Result<Duration, String> {
    number(parameter, COUNT).map(|seconds| Duration::from_secs(seconds.into()))
}

fn milliseconds(parameter: &Parameter) -> Result<Duration, String> {
    number(parameter, COUNT).map(|milliseconds| Duration::from_millis(milliseconds.into()))
}

/// `host(port)`, or several with commas between them.
fn addresses(parameter: &Parameter) -> Result<Vec<(String, u16)>, String> {
    let address = |text: &str| {
        let (host, port) = match text.strip_suffix(')').and_then(|text| text.split_once('(')) {
            Some((host, port)) => (host.trim(), values::number(port.trim(), 1..=65_535)? as u16),
            None => (text, MQ_PORT_DEFAULT),
        };
        let is_name = !host.is_empty()
            && host
                .chars()
                .all(|character| character.is_ascii_alphanumeric() || "-._".contains(character));
        if is_name || host.parse::<IpAddr>().is_ok() {
            Ok((host.to_owned(), port))
        } else {
            Err(format!(
                "{} is not a host; write CONNAME('host(port)')",
                quoted(host)
            ))
        }
    };
    single(parameter)?
        .split(',')
        .map(str::trim)
        .filter(|text| !text.is_empty())
        .map(address)
        .collect()
}

const SENDER: Attributes<MessageChannel> = Attributes {
    settable: &[
        field!("CONNAME", addresses, addresses),
        field!("XMITQ", queue, optional_name),
        field!("BATCHSZ", batch_size, number, 1..=9999),
        field!("BATCHLIM", batch_kilobytes, number, 0..=999_999),
        field!("SEQWRAP", sequence_wrap, number, 100..=*COUNT.end()),
        field!("USEDLQ", uses_dead_letter_queue, choice, YES_NO),
        field!("SHORTRTY", short_retries.count, number, COUNT),
        field!("SHORTTMR", short_retries.interval, seconds),
        field!("LONGRTY", long_retries.count, number, COUNT),
        field!("LONGTMR", long_retries.interval, seconds),
    ],
    guarded: &[
        ("MSGEXIT", str::is_empty),
        ("SPLPROT", |value| value == "PASSTHRU"),
    ],
    implied: &[
        ("NPMSPEED", "NORMAL"),
        ("CONVERT", "NO"),
        ("DISCINT BATCHINT BATCHHB", "0"),
        ("PROPCTL", "ALL"),
    ],
    ignored: "BATCHHB BATCHINT CONVERT DISCINT LOCLADDR MCANAME MCATYPE MODENAME MSGDATA NPMSPEED \
        PASSWORD PROPCTL STATCHL TPNAME USERID",
};

const RECEIVER: Attributes<MessageChannel> = Attributes {
    settable: &[
        field!("BATCHSZ", batch_size, number, 1..=9999),
        field!("SEQWRAP", sequence_wrap, number, 100..=*COUNT.end()),
        field!("USEDLQ", uses_dead_letter_queue, choice, YES_NO),
        field!("MRRTY", message_retries.count, number, COUNT),
        field!("MRTMR", message_retries.interval, milliseconds),
    ],
    guarded: &[
        ("MSGEXIT MREXIT", str::is_empty),
        ("PUTAUT", |value| value == "DEF"),
        ("SPLPROT", |value| value == "PASSTHRU"),
    ],
    implied: &[("NPMSPEED", "NORMAL"), ("PUTAUT", "DEF")],
    ignored: "MRDATA MSGDATA NPMSPEED STATCHL",
};

/// Channels of all types share one name space. `None` stands for a server-connection channel.
pub(super) fn name(
    script: &mut Script<'_>,
    catalog: &mut Catalog,
    command: &Command,
    end: Option<ChannelEnd>,
) -> Option<String> {
    let definitions = &catalog.definitions;
    let name = script.name(command, |text| {
        let name = values::channel_name(text)?;
        let is_taken = match definitions.message_channels.get(&name) {
            Some(other) => Some(other.end) != end,
            None => end.is_some() && definitions.channels.contains_key(&name),
        };
        if is_taken {
            Err("a channel of another type has this name already".to_owned())
        } else {
            Ok(name)
        }
    })?;
    catalog
        .channel_places
        .insert(name.clone(), script.place(&command.object));
    Some(name)
}

pub(super) fn define(
    script: &mut Script<'_>,
    catalog: &mut Catalog,
    command: &Command,
    end: ChannelEnd,
) {
    let (template, attributes) = match end {
        ChannelEnd::Sender => (SENDER_TEMPLATE, &SENDER),
        ChannelEnd::Receiver => (RECEIVER_TEMPLATE, &RECEIVER),
    };
    let Some(name) = name(script, catalog, command, Some(end)) else {
        return;
    };
    let channels = &mut catalog.definitions.message_channels;
    let Some(mut channel) = script.base(("channel", template), &name, channels, command) else {
        return;
    };
    if channel.end != end {
        return script.report.error(
            &script.place(&command.object),
            "LIKE names a channel of another type",
        );
    }
    let (mut common, mut own) = (command.clone(), command.clone());
    common.parameters = own
        .parameters
        .extract_if(.., |found| lists(COMMON, &found.keyword.text))
        .collect();
    script.set_attributes(&objects::SERVER_CONNECTION, &mut channel.common, &common);
    script.set_attributes(attributes, &mut channel, &own);
    channels.insert(name, channel);
}

/// Senders start by themselves, so this only points out a name that is not one.
pub(super) fn start(script: &mut Script<'_>, catalog: &mut Catalog, command: &Command) {
    if !single(&command.object)
        .is_ok_and(|name| catalog.definitions.message_channels.contains_key(name))
    {
        script.skip(
            command,
            &script.place(&command.object),
            "START CHANNEL has no effect here: no sender or receiver has this name",
        );
    }
}
