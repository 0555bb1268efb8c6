//! `DEFINE`, `ALTER`, `DELETE` and `CLEAR`.

use mqgate_codecs::mq::Reason;
use mqgate_codecs::mqsc::Command;

use super::{Commands, Fault, Reply, allow_only, unsupported, value};
use crate::broker::definitions::{SYSTEM_CHANNEL, SYSTEM_MODEL};
use crate::broker::{Broker, Family, Lifetime, Object, Rights};
use crate::config::live::{self, Defined};

fn noun(family: Family) -> &'static str {
    match family {
        Family::Manager => "queue manager",
        Family::Queue => "queue",
        Family::Topic => "topic",
        Family::Channel => "channel",
    }
}

pub(super) fn not_found(family: Family, name: &str) -> Fault {
    let words = format!("{} {name:?} is not defined", noun(family));
    Fault::new(Reason::UNKNOWN_OBJECT_NAME, words)
}

fn has_flag(command: &Command, keyword: &str) -> Result<bool, Fault> {
    match command.parameter(keyword) {
        Some(flag) if !flag.values.is_empty() => Err(unsupported(command, flag)),
        flag => Ok(flag.is_some()),
    }
}

fn check_kind(command: &Command, name: &str, object: &Object) -> Result<(), Fault> {
    if [object.kind(), "QUEUE"].contains(&command.object.keyword.text.as_str()) {
        return Ok(());
    }
    let words = format!("{name:?} is a {}", object.kind());
    Err(Fault::new(Reason::OBJECT_WRONG_TYPE, words))
}

/// Senders and receivers are defined only by the files.
fn refuse_message_channel(commands: &Commands, command: &Command, name: &str) -> Result<(), Fault> {
    let kind = command.parameter("CHLTYPE").map(value).transpose()?;
    let is_asked = kind.is_some_and(|kind| ["SDR", "RCVR"].contains(&&*kind.to_ascii_uppercase()));
    let is_named = commands.channels.definitions().contains_key(name);
    if command.object.keyword.text == "CHANNEL" && (is_asked || is_named) {
        let what = format!("{} of a sender or receiver channel", command.verb.text);
        return Err(Fault::failed(live::only_at_start(&what)));
    }
    Ok(())
}

pub(super) async fn define(
    commands: &Commands,
    user: &str,
    family: Family,
    command: &Command,
) -> Result<Reply, Fault> {
    let name = if family == Family::Manager {
        ""
    } else {
        value(&command.object)?
    };
    refuse_message_channel(commands, command, name)?;
    live::check_changeable(command).map_err(Fault::failed)?;
    let mut client = commands.client(user);
    // Nothing else runs between this and the change.
    let (is_new, known) =
        client.with(|broker, _| prepare(broker, user, (family, name), command))?;
    let Defined {
        object,
        record,
        warnings,
    } = (commands.baseline.get().define(command, known))
        .map_err(|words| Fault::new(Reason::ATTR_VALUE_ERROR, words))?;
    if let Object::Manager(manager) = &object
        && let Some(queue) = &manager.dead_letter_queue
        && command.parameter("DEADQ").is_some()
    {
        let status = client.with(|broker, _| broker.named_queue_status(queue));
        let status = status.ok_or_else(|| not_found(Family::Queue, queue))?;
        if !matches!(status.lifetime, Lifetime::Defined) {
            return Err(Fault::failed("DEADQ cannot be a dynamic queue"));
        }
    }
    let force = has_flag(command, "FORCE")?;
    client.change(|broker, session| broker.define(session, object, record, force))?;
    client.synced().await?;
    let done = if is_new { "created" } else { "changed" };
    let notes: String = warnings
        .iter()
        .map(|words| format!(" Warning: {words}."))
        .collect();
    Ok(Reply::Done(format!(
        "The {} is {done}.{notes}",
        noun(family)
    )))
}

/// Checks the rights. Gives whether the object is new, and the objects that the command can need.
fn prepare(
    broker: &Broker,
    user: &str,
    (family, name): (Family, &str),
    command: &Command,
) -> Result<(bool, Vec<(String, Object)>), Fault> {
    let (old, alters) = (broker.object(family, name), command.verb.text == "ALTER");
    match &old {
        None if alters => return Err(not_found(family, name)),
        None => broker.authorize_object(user, family, name, Rights::CRT)?,
        Some(_) if !alters && !has_flag(command, "REPLACE")? => {
            broker.authorize_object(user, family, name, Rights::CRT)?;
            let words = format!(
                "{} {name:?} exists already; add REPLACE, or use ALTER",
                noun(family)
            );
            return Err(Fault::new(Reason::PCF_OBJECT_ALREADY_EXISTS, words));
        }
        Some(old) => {
            broker.authorize_object(user, family, name, Rights::CHG)?;
            check_kind(command, name, old)?;
        }
    }
    let like = command.parameter("LIKE").map(value).transpose()?;
    if let Some(like) = like.filter(|like| broker.object(family, like).is_some()) {
        broker.authorize_object(user, family, like, Rights::DSP)?;
    }
    let others = match family {
        Family::Manager => Vec::new(),
        Family::Queue => vec![SYSTEM_MODEL],
        Family::Channel => vec![SYSTEM_CHANNEL],
        Family::Topic => broker.object_names(family),
    };
    let names = others.into_iter().chain([name]).chain(like);
    let known = names.filter_map(|name| Some((name.to_owned(), broker.object(family, name)?)));
    Ok((old.is_none(), known.collect()))
}

fn check_existing(
    broker: &Broker,
    user: &str,
    (family, name): (Family, &str),
    needed: Rights,
    command: &Command,
) -> Result<(), Fault> {
    let object = broker
        .object(family, name)
        .ok_or_else(|| not_found(family, name))?;
    broker.authorize_object(user, family, name, needed)?;
    check_kind(command, name, &object)
}

pub(super) async fn delete(
    commands: &Commands,
    user: &str,
    family: Family,
    command: &Command,
) -> Result<Reply, Fault> {
    allow_only(command, &["PURGE", "NOPURGE", "IGNSTATE"])?;
    let (name, purge) = (value(&command.object)?, has_flag(command, "PURGE")?);
    let ignores_absence = command.parameter("IGNSTATE").map(value).transpose()?;
    refuse_message_channel(commands, command, name)?;
    let mut client = commands.client(user);
    // Work that only awaits its sync would count as uncommitted.
    client.flush().await?;
    match client
        .with(|broker, _| check_existing(broker, user, (family, name), Rights::DLT, command))
    {
        Err(Fault {
            reason: Reason::UNKNOWN_OBJECT_NAME,
            ..
        }) if ignores_absence.is_some_and(|word| word.eq_ignore_ascii_case("YES")) => {
            return Ok(Reply::Done(format!("There is no such {}.", noun(family))));
        }
        checked => checked?,
    }
    let mut routes = commands.routes.routes().into_iter();
    if family == Family::Queue && routes.any(|route| route.queue.as_deref() == Some(name)) {
        return Err(Fault::failed(format!("queue {name:?} is part of a route")));
    }
    client.change(|broker, session| broker.undefine(session, (family, name), purge))?;
    client.synced().await?;
    Ok(Reply::Done(format!("The {} is deleted.", noun(family))))
}

pub(super) async fn clear(
    commands: &Commands,
    user: &str,
    command: &Command,
) -> Result<Reply, Fault> {
    allow_only(command, &[])?;
    let name = value(&command.object)?;
    let mut client = commands.client(user);
    client.flush().await?;
    client.with(|broker, _| {
        check_existing(broker, user, (Family::Queue, name), Rights::CLR, command)
    })?;
    client.change(|broker, session| broker.clear(session, name))?;
    client.synced().await?;
    Ok(Reply::Done("The queue is cleared.".to_owned()))
}
