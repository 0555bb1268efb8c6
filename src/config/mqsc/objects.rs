//! The attributes of each MQSC object type.

use std::time::Duration;

use mqgate_codecs::mq::LONG_STRING_LENGTH_MAX;
use mqgate_codecs::mqsc::Parameter;

use super::attributes::{
    Attributes, YES_NO, choice, description, field, flag, number, optional_name, single,
    unless_blank,
};
use crate::broker::definitions::{
    AliasDefinition, ChannelDefinition, DeliverySequence, ManagerDefinition, PropertyControl,
    QueueDefinition, TopicDefinition,
};
use crate::config::values::{self, COUNT, MESSAGE_LENGTH};
use crate::message::MESSAGE_LENGTH_MAX;
use crate::security::{CipherSpec, NamePattern};

pub(super) const ENABLED: &[(&str, bool)] = &[("ENABLED", true), ("DISABLED", false)];
const EXCLUSIVE: &[(&str, bool)] = &[("EXCL", true), ("SHARED", false)];
const SEQUENCES: &[(&str, DeliverySequence)] = &[
    ("PRIORITY", DeliverySequence::Priority),
    ("FIFO", DeliverySequence::Fifo),
];
pub(super) const PROPERTY_CONTROLS: &[(&str, PropertyControl)] = &[
    ("COMPAT", PropertyControl::Compatible),
    ("NONE", PropertyControl::None),
    ("ALL", PropertyControl::All),
    ("FORCE", PropertyControl::Force),
    ("V6COMPAT", PropertyControl::Compatible),
];

const TARGET_TYPES: &[(&str, bool)] = &[("QUEUE", false), ("TOPIC", true)];

/// The text itself, once it is known to parse.
fn valid<T: std::str::FromStr<Err = String>>(text: &str) -> Result<String, String> {
    text.parse::<T>().map(|_| text.to_owned())
}

fn name_or_blank(parameter: &Parameter) -> Result<String, String> {
    optional_name(parameter).map(Option::unwrap_or_default)
}

fn priority(parameter: &Parameter) -> Result<u8, String> {
    number(parameter, 0..=9).map(|priority| priority as u8)
}

/// `None` for `ASPARENT`.
fn inheritable<T>(
    parameter: &Parameter,
    read: impl Fn(&Parameter) -> Result<T, String>,
) -> Result<Option<T>, String> {
    if single(parameter)?.eq_ignore_ascii_case("ASPARENT") {
        return Ok(None);
    }
    read(parameter)
        .map(Some)
        .map_err(|cause| format!("{cause}, or ASPARENT"))
}

fn topic_string(parameter: &Parameter) -> Result<String, String> {
    let string = single(parameter)?;
    if string.len() > LONG_STRING_LENGTH_MAX {
        return Err(format!(
            "a topic string has at most {LONG_STRING_LENGTH_MAX} bytes"
        ));
    } else if string.split('/').any(|level| matches!(level, "#" | "+")) {
        return Err("a topic's string cannot hold a wildcard".to_owned());
    }
    Ok(string.to_owned())
}

pub(super) const LOCAL_QUEUE: Attributes<QueueDefinition> = Attributes {
    settable: &[
        ("LIKE", |_, _| Ok(())),
        ("REPLACE NOREPLACE FORCE", |_, parameter| {
            flag(parameter).map(drop)
        }),
        field!("DESCR", description, description),
        field!("MAXDEPTH", depth_max, number, COUNT),
        field!("MAXMSGL", message_length_max, number, MESSAGE_LENGTH),
        field!("DEFPSIST", default_persistent, choice, YES_NO),
        field!(
            "USAGE",
            is_transmission,
            choice,
            &[("NORMAL", false), ("XMITQ", true)]
        ),
        field!("MSGDLVSQ", sequence, choice, SEQUENCES),
        field!("PUT", put_enabled, choice, ENABLED),
        field!("GET", get_enabled, choice, ENABLED),
        field!("SHARE NOSHARE", shareable, flag),
        field!("DEFSOPT", default_exclusive, choice, EXCLUSIVE),
        field!("BOTHRESH", backout_threshold, number, COUNT),
        field!("BOQNAME", backout_queue, optional_name),
        field!("PROPCTL", property_control, choice, PROPERTY_CONTROLS),
        field!("DEFPRTY", default_priority, priority),
    ],
    guarded: &[],
    implied: &[("CLUSTER CLUSNL INITQ PROCESS STREAMQ", "")],
    ignored: "ACCTQ CAPEXPRY CFSTRUCT CLCHNAME CLUSNL CLUSTER CLWLPRTY CLWLRANK CLWLUSEQ CMDSCOPE \
        CUSTOM DEFBIND DEFPRESP DEFREADA DISTL HARDENBO NOHARDENBO IMGRCOVQ INDXTYPE INITQ \
        MAXFSIZE MONQ NPMCLASS OTELPCTL OTELTRAC PROCESS QDEPTHHI QDEPTHLO QDPHIEV QDPLOEV \
        QDPMAXEV QSGDISP QSVCIEV QSVCINT RETINTVL SCOPE STATQ STGCLASS STREAMQ STRMQOS TRIGDATA \
        TRIGDPTH TRIGGER NOTRIGGER TRIGMPRI TRIGTYPE",
};

pub(super) const ALIAS: Attributes<AliasDefinition> = Attributes {
    settable: &[
        ("LIKE", |_, _| Ok(())),
        ("REPLACE NOREPLACE FORCE", |_, parameter| {
            flag(parameter).map(drop)
        }),
        field!("TARGET", target, name_or_blank),
        field!("TARGTYPE", target_is_topic, choice, TARGET_TYPES),
        field!("DESCR", description, description),
        field!("DEFPRTY", default_priority, priority),
        field!("DEFPSIST", default_persistent, choice, YES_NO),
        field!("PUT", put_enabled, choice, ENABLED),
        field!("GET", get_enabled, choice, ENABLED),
        field!("PROPCTL", property_control, choice, PROPERTY_CONTROLS),
    ],
    guarded: &[],
    implied: &[("CLUSTER CLUSNL", "")],
    ignored: "CAPEXPRY CLUSNL CLUSTER CLWLPRTY CLWLRANK CMDSCOPE CUSTOM DEFBIND DEFPRESP DEFREADA \
        OTELPCTL OTELTRAC QSGDISP SCOPE",
};

pub(super) const REMOTE_QUEUE: Attributes<AliasDefinition> = Attributes {
    settable: &[
        ("LIKE", |_, _| Ok(())),
        ("REPLACE NOREPLACE FORCE", |_, parameter| {
            flag(parameter).map(drop)
        }),
        field!("RNAME", target, name_or_blank),
        ("RQMNAME", |queue, parameter| {
            queue.remote.get_or_insert_default().manager = name_or_blank(parameter)?;
            Ok(())
        }),
        ("XMITQ", |queue, parameter| {
            queue.remote.get_or_insert_default().transmission_queue = optional_name(parameter)?;
            Ok(())
        }),
        field!("DESCR", description, description),
        field!("DEFPRTY", default_priority, priority),
        field!("DEFPSIST", default_persistent, choice, YES_NO),
        field!("PUT", put_enabled, choice, ENABLED),
    ],
    guarded: &[],
    implied: ALIAS.implied,
    ignored: ALIAS.ignored,
};

pub(super) const TOPIC: Attributes<TopicDefinition> = Attributes {
    settable: &[
        ("LIKE", |_, _| Ok(())),
        ("REPLACE NOREPLACE", |_, parameter| {
            flag(parameter).map(drop)
        }),
        field!("TOPICSTR", string, topic_string),
        field!("DESCR", description, description),
        field!("PUB", publish_enabled, inheritable, |value| choice(
            value, ENABLED
        )),
        field!("SUB", subscribe_enabled, inheritable, |value| choice(
            value, ENABLED
        )),
        field!("DURSUB", durable_allowed, inheritable, |value| choice(
            value, YES_NO
        )),
        field!("DEFPSIST", default_persistent, inheritable, |value| choice(
            value, YES_NO
        )),
        field!("DEFPRTY", default_priority, inheritable, priority),
    ],
    // BLOCK keeps a topic's publications from subscribers to a wildcard above it.
    guarded: &[("WILDCARD", |_| false)],
    implied: &[("TYPE", "LOCAL"), ("WILDCARD", "PASSTHRU"), ("CLUSTER", "")],
    ignored: "CAPEXPRY CLROUTE CLUSTER CMDSCOPE COMMINFO CUSTOM DEFPRESP MCAST MDURMDL MNDURMDL \
        NPMSGDLV OTELPCTL OTELTRAC PMSGDLV PROXYSUB PUBSCOPE QSGDISP SUBSCOPE TYPE USEDLQ",
};

pub(super) const SERVER_CONNECTION: Attributes<ChannelDefinition> = Attributes {
    settable: &[
        ("CHLTYPE", |_, parameter| single(parameter).map(drop)),
        ("LIKE", |_, _| Ok(())),
        ("REPLACE NOREPLACE", |_, parameter| {
            flag(parameter).map(drop)
        }),
        field!("DESCR", description, description),
        field!("MCAUSER", user, unless_blank, values::user_name),
        field!("SSLCIPH", cipher_spec, unless_blank, valid::<CipherSpec>),
        field!("SSLPEER", peer_name, unless_blank, valid::<NamePattern>),
        field!(
            "SSLCAUTH",
            needs_certificate,
            choice,
            &[("REQUIRED", true), ("OPTIONAL", false)]
        ),
        field!("SHARECNV", sharing, number, COUNT),
        ("MAXMSGL", |channel, parameter| {
            // Zero leaves the limit to the queue manager.
            channel.message_length_max = match number(parameter, MESSAGE_LENGTH)? {
                0 => MESSAGE_LENGTH_MAX,
                length => length,
            };
            Ok(())
        }),
        ("HBINT", |channel, parameter| {
            channel.heartbeat = Duration::from_secs(number(parameter, 0..=999_999)?.into());
            Ok(())
        }),
    ],
    guarded: &[
        ("SCYEXIT SENDEXIT RCVEXIT", str::is_empty),
        // Zero instances is how an administrator closes a channel.
        ("MAXINST MAXINSTC", |count| {
            count.parse::<u32>().is_ok_and(|count| count > 0)
        }),
    ],
    implied: &[("TRPTYPE", "TCP"), ("COMPHDR COMPMSG", "NONE")],
    ignored: "CERTLABL CMDSCOPE COMPHDR COMPMSG DEFCDISP DISCINT KAINT MONCHL PUTAUT QSGDISP \
        RCVDATA SCYDATA SENDDATA TRPTYPE",
};

pub(super) const MANAGER: Attributes<ManagerDefinition> = Attributes {
    settable: &[
        ("FORCE", |_, parameter| flag(parameter).map(drop)),
        // These two are kept in the catalog.
        ("CONNAUTH CHLAUTH", |_, _| Ok(())),
        field!("DESCR", description, description),
        field!("DEFXMITQ", default_transmission_queue, optional_name),
        field!("DEADQ", dead_letter_queue, optional_name),
        field!(
            "MAXMSGL",
            message_length_max,
            number,
            32_768..=MESSAGE_LENGTH_MAX
        ),
        field!("MAXUMSGS", uncommitted_max, number, 1..=*COUNT.end()),
        field!("MAXHANDS", handles_max, number, COUNT),
    ],
    guarded: &[
        ("CHADEXIT CLWLEXIT SSLCRLNL", str::is_empty),
        ("SSLFIPS", |value| value == "NO"),
        ("SUITEB", |value| value == "NONE"),
    ],
    implied: &[("CHAD", "DISABLED")],
    ignored: "ACCTCONO ACCTINT ACCTMQI ACCTQ ACTIVREC ACTVCONO ACTVTRC AMQPCAP AUTHOREV AUTHEVSC CCSID \
        CERTLABL CERTVPOL CHAD CHADEV CHLEV CLWLDATA CLWLLEN CLWLMRUC CLWLUSEQ CMDEV CMDSCOPE \
        CONFIGEV CUSTOM DEFCLXQ IMGINTVL IMGLOGLN IMGRCOVO IMGRCOVQ IMGSCHED INHIBTEV \
        INITKEY IPADDRV KEYRPWD LOCALEV LOGGEREV MARKINT MAXPROPL MONACLS MONCHL MONQ OTELPCTL \
        OTELTRAC PARENT PERFMEV PSCLUS PSMODE PSNPMSG PSNPRES PSRTYCNT PSSYNCPT REMOTEEV REPOS \
        REPOSNL REVDNS ROUTEREC SCHINIT SCMDSERV SSLCRYP SSLEV SSLKEYR SSLRKEYC \
        STATACLS STATCHL STATINT STATMQI STATQ STRSTPEV TREELIFE TRIGINT",
};
