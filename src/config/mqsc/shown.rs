//! The attributes that an object shows, by MQSC keyword and PCF parameter.
//!
//! `DISPLAY`, PCF and the journal all use these tables. What they give, those in `objects` read back.

use std::collections::BTreeSet;

use mqgate_codecs::mq::pcf::ParameterId as Id;
use mqgate_codecs::mq::{
    AttributeSelector as Selector, CHANNEL_CCSID, COMMAND_LEVEL, PLATFORM_UNIX,
};
use serde_json::Value;

use super::objects::PROPERTY_CONTROLS;
use crate::broker::definitions::{
    AliasDefinition, ChannelDefinition, DeliverySequence, ManagerDefinition, ModelDefinition,
    PropertyControl, QueueDefinition, SYSTEM_COMMAND_QUEUE, TopicDefinition,
};
use crate::broker::{Family, Lifetime, Object, QueueStatus};

/// How PCF carries a value.
#[derive(Clone, Copy)]
pub enum Form {
    /// A number, or one of these words.
    Integer(&'static [(&'static str, i32)]),
    /// In MQSC the bare keyword, or that with `NO` before it.
    Flag,
    /// Padded to this length.
    Text(usize),
}

#[derive(Clone, Copy)]
pub struct Attribute {
    pub keyword: &'static str,
    pub id: Id,
    pub form: Form,
}

type Table<T> = &'static [(Attribute, fn(&T) -> Value)];

macro_rules! table {
    ($object:ident: $($keyword:literal, $id:expr, $form:expr, $value:expr;)+) => {
        &[$((Attribute { keyword: $keyword, id: Id($id.0), form: $form }, |$object| $value.into())),+]
    };
}

pub const QUEUE_TYPES: &[(&str, i32)] =
    &[("QLOCAL", 1), ("QMODEL", 2), ("QALIAS", 3), ("QREMOTE", 6)];

const NUMBER: Form = Form::Integer(&[]);
const NAME: Form = Form::Text(48);
const DESCRIPTION: Form = Form::Text(64);
const YES_NO: Form = Form::Integer(&[("NO", 0), ("YES", 1), ("ASPARENT", -1)]);
const INHIBIT: Form = Form::Integer(&[("ENABLED", 0), ("DISABLED", 1)]);
const TOPIC_INHIBIT: Form = Form::Integer(&[("ASPARENT", 0), ("DISABLED", 1), ("ENABLED", 2)]);
const PROPERTIES: Form = Form::Integer(&[("COMPAT", 0), ("NONE", 1), ("ALL", 2), ("FORCE", 3)]);
const DEFINITION: Form = Form::Integer(&[("PREDEFINED", 1), ("PERMDYN", 2), ("TEMPDYN", 3)]);

fn either(holds: bool, yes: &'static str, no: &'static str) -> &'static str {
    if holds { yes } else { no }
}

fn yes_no(holds: bool) -> &'static str {
    either(holds, "YES", "NO")
}

fn enabled(holds: bool) -> &'static str {
    either(holds, "ENABLED", "DISABLED")
}

fn blank_if_none(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}

fn inherited(value: Option<impl Into<Value>>) -> Value {
    value.map_or("ASPARENT".into(), Into::into)
}

fn property_control(control: PropertyControl) -> &'static str {
    let found = PROPERTY_CONTROLS.iter().find(|(_, own)| *own == control);
    found.map_or("", |(word, _)| word)
}

/// An object's name and type, from which come the attributes that no command sets.
struct Named {
    name: String,
    kind: &'static str,
}

const QUEUE_FACTS: Table<Named> = table! { queue:
    "QUEUE", Selector::Q_NAME, NAME, queue.name.as_str();
    "TYPE", Selector::Q_TYPE, Form::Integer(QUEUE_TYPES), queue.kind;
};

const TOPIC_FACTS: Table<Named> = table! { _topic:
    "TOPIC", Id::TOPIC_NAME, NAME, _topic.name.as_str();
    "TYPE", Id::TOPIC_TYPE, Form::Integer(&[("LOCAL", 0)]), "LOCAL";
};

const MANAGER_FACTS: Table<Named> = table! { _manager:
    "QMNAME", Selector::Q_MGR_NAME, NAME, _manager.name.as_str();
    "CCSID", Selector::CODED_CHAR_SET_ID, NUMBER, CHANNEL_CCSID.0;
    "CMDLEVEL", Selector::COMMAND_LEVEL, NUMBER, COMMAND_LEVEL;
    "COMMANDQ", Selector::COMMAND_INPUT_Q_NAME, NAME, SYSTEM_COMMAND_QUEUE;
    "PLATFORM", Selector::PLATFORM, Form::Integer(&[("UNIX", PLATFORM_UNIX)]), "UNIX";
};

const LOCAL_QUEUE: Table<QueueDefinition> = table! { queue:
    "DESCR", Selector::Q_DESC, DESCRIPTION, queue.description.as_str();
    "MAXDEPTH", Selector::MAX_Q_DEPTH, NUMBER, queue.depth_max;
    "MAXMSGL", Selector::MAX_MSG_LENGTH, NUMBER, queue.message_length_max;
    "DEFPSIST", Selector::DEF_PERSISTENCE, YES_NO, yes_no(queue.default_persistent);
    "DEFPRTY", Selector::DEF_PRIORITY, NUMBER, queue.default_priority;
    "USAGE", Selector::USAGE, Form::Integer(&[("NORMAL", 0), ("XMITQ", 1)]),
        either(queue.is_transmission, "XMITQ", "NORMAL");
    "MSGDLVSQ", Selector::MSG_DELIVERY_SEQUENCE, Form::Integer(&[("PRIORITY", 0), ("FIFO", 1)]),
        either(queue.sequence == DeliverySequence::Fifo, "FIFO", "PRIORITY");
    "PUT", Selector::INHIBIT_PUT, INHIBIT, enabled(queue.put_enabled);
    "GET", Selector::INHIBIT_GET, INHIBIT, enabled(queue.get_enabled);
    "SHARE", Selector::SHAREABILITY, Form::Flag, queue.shareable;
    "DEFSOPT", Selector::DEF_INPUT_OPEN_OPTION, Form::Integer(&[("SHARED", 2), ("EXCL", 4)]),
        either(queue.default_exclusive, "EXCL", "SHARED");
    "BOTHRESH", Selector::BACKOUT_THRESHOLD, NUMBER, queue.backout_threshold;
    "BOQNAME", Selector::BACKOUT_REQ_Q_NAME, NAME, blank_if_none(&queue.backout_queue);
    "PROPCTL", Selector::PROPERTY_CONTROL, PROPERTIES, property_control(queue.property_control);
};

const MODEL: Table<ModelDefinition> = table! { model:
    "DEFTYPE", Selector::DEFINITION_TYPE, DEFINITION, either(model.permanent, "PERMDYN", "TEMPDYN");
};

const STATUS: Table<QueueStatus> = table! { status:
    "CURDEPTH", Selector::CURRENT_Q_DEPTH, NUMBER, status.whole_depth;
    "IPPROCS", Selector::OPEN_INPUT_COUNT, NUMBER, status.input_handles;
    "OPPROCS", Selector::OPEN_OUTPUT_COUNT, NUMBER, status.output_handles;
    "DEFTYPE", Selector::DEFINITION_TYPE, DEFINITION, match status.lifetime {
        Lifetime::Defined => "PREDEFINED",
        Lifetime::Permanent => "PERMDYN",
        Lifetime::Temporary => "TEMPDYN",
    };
};

const ALIAS_OR_REMOTE: Table<AliasDefinition> = table! { alias:
    "DESCR", Selector::Q_DESC, DESCRIPTION, alias.description.as_str();
    "DEFPSIST", Selector::DEF_PERSISTENCE, YES_NO, yes_no(alias.default_persistent);
    "DEFPRTY", Selector::DEF_PRIORITY, NUMBER, alias.default_priority;
    "PUT", Selector::INHIBIT_PUT, INHIBIT, enabled(alias.put_enabled);
};

const ALIAS: Table<AliasDefinition> = table! { alias:
    "TARGET", Selector::BASE_Q_NAME, NAME, alias.target.as_str();
    "TARGTYPE", Id::BASE_TYPE, Form::Integer(&[("QUEUE", 1), ("TOPIC", 8)]),
        either(alias.target_is_topic, "TOPIC", "QUEUE");
    "GET", Selector::INHIBIT_GET, INHIBIT, enabled(alias.get_enabled);
    "PROPCTL", Selector::PROPERTY_CONTROL, PROPERTIES, property_control(alias.property_control);
};

const REMOTE_QUEUE: Table<AliasDefinition> = table! { alias:
    "RNAME", Selector::REMOTE_Q_NAME, NAME, alias.target.as_str();
    "RQMNAME", Selector::REMOTE_Q_MGR_NAME, NAME,
        alias.remote.as_ref().map_or("", |remote| &remote.manager);
    "XMITQ", Selector::XMIT_Q_NAME, NAME,
        alias.remote.as_ref().map_or("", |remote| blank_if_none(&remote.transmission_queue));
};

const TOPIC: Table<TopicDefinition> = table! { topic:
    "TOPICSTR", Id::TOPIC_STRING, Form::Text(0), topic.string.as_str();
    "DESCR", Id::TOPIC_DESC, DESCRIPTION, topic.description.as_str();
    "PUB", Id::INHIBIT_PUB, TOPIC_INHIBIT, inherited(topic.publish_enabled.map(enabled));
    "SUB", Id::INHIBIT_SUB, TOPIC_INHIBIT, inherited(topic.subscribe_enabled.map(enabled));
    "DURSUB", Id::DURABLE_SUB, Form::Integer(&[("ASPARENT", 0), ("YES", 1), ("NO", 2)]),
        inherited(topic.durable_allowed.map(yes_no));
    "DEFPSIST", Id::TOPIC_DEF_PERSISTENCE, YES_NO, inherited(topic.default_persistent.map(yes_no));
    "DEFPRTY", Selector::DEF_PRIORITY, Form::Integer(&[("ASPARENT", -2)]),
        inherited(topic.default_priority);
};

const MANAGER: Table<ManagerDefinition> = table! { manager:
    "DESCR", Selector::Q_MGR_DESC, DESCRIPTION, manager.description.as_str();
    "DEADQ", Selector::DEAD_LETTER_Q_NAME, NAME, blank_if_none(&manager.dead_letter_queue);
    "DEFXMITQ", Selector::DEF_XMIT_Q_NAME, NAME, blank_if_none(&manager.default_transmission_queue);
    "MAXMSGL", Selector::MAX_MSG_LENGTH, NUMBER, manager.message_length_max;
    "MAXUMSGS", Selector::MAX_UNCOMMITTED_MSGS, NUMBER, manager.uncommitted_max;
    "MAXHANDS", Selector::MAX_HANDLES, NUMBER, manager.handles_max;
};

/// Channels have no PCF commands, and so no parameters.
fn channel(channel: &ChannelDefinition) -> Vec<(&'static str, Value)> {
    let certificate = either(channel.needs_certificate, "REQUIRED", "OPTIONAL");
    vec![
        ("CHLTYPE", "SVRCONN".into()),
        ("DESCR", channel.description.as_str().into()),
        ("MCAUSER", blank_if_none(&channel.user).into()),
        ("SSLCIPH", blank_if_none(&channel.cipher_spec).into()),
        ("SSLPEER", blank_if_none(&channel.peer_name).into()),
        ("SSLCAUTH", certificate.into()),
        ("SHARECNV", channel.sharing.into()),
        ("MAXMSGL", channel.message_length_max.into()),
        ("HBINT", channel.heartbeat.as_secs().into()),
    ]
}

fn values<T>(table: Table<T>, object: &T) -> Vec<(&'static str, Value)> {
    let rows = table.iter();
    rows.map(|(attribute, value)| (attribute.keyword, value(object)))
        .collect()
}

/// All that a command can set. A flag is a Boolean.
pub fn settings_of(object: &Object) -> Vec<(&'static str, Value)> {
    match object {
        Object::Manager(manager) => values(MANAGER, manager),
        Object::Queue(queue) => values(LOCAL_QUEUE, queue),
        Object::Model(model) => [values(LOCAL_QUEUE, &model.queue), values(MODEL, model)].concat(),
        Object::Alias(alias) => {
            let own = if alias.remote.is_some() {
                REMOTE_QUEUE
            } else {
                ALIAS
            };
            [values(own, alias), values(ALIAS_OR_REMOTE, alias)].concat()
        }
        Object::Topic(topic) => values(TOPIC, topic),
        Object::Channel(definition) => channel(definition),
    }
}

pub fn facts_of(name: &str, object: &Object) -> Vec<(&'static str, Value)> {
    let table = match object.family() {
        Family::Manager => MANAGER_FACTS,
        Family::Queue => QUEUE_FACTS,
        Family::Topic => TOPIC_FACTS,
        Family::Channel => return vec![("CHANNEL", name.into())],
    };
    let (name, kind) = (name.to_owned(), object.kind());
    values(table, &Named { name, kind })
}

pub fn status_of(status: &QueueStatus) -> Vec<(&'static str, Value)> {
    values(STATUS, status)
}

/// Those of every type in the family. Those that two types share are the same in both.
pub fn attributes_of(family: Family) -> Vec<Attribute> {
    fn of<T>(table: Table<T>) -> Vec<Attribute> {
        table.iter().map(|(attribute, _)| *attribute).collect()
    }
    match family {
        Family::Manager => [of(MANAGER_FACTS), of(MANAGER)].concat(),
        Family::Queue => {
            let tables = [
                of(QUEUE_FACTS),
                of(LOCAL_QUEUE),
                of(STATUS),
                of(ALIAS),
                of(REMOTE_QUEUE),
            ];
            let (mut all, mut seen) = (tables.concat(), BTreeSet::new());
            all.retain(|attribute| seen.insert(attribute.keyword));
            all
        }
        Family::Topic => [of(TOPIC_FACTS), of(TOPIC)].concat(),
        Family::Channel => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::attributes::Attributes;
    use super::super::objects;
    use super::*;
    use crate::broker::definitions::{Definitions, Remote};

    fn assert_shows<T>(table: &Attributes<T>, object: Object) {
        let of_the_command = "LIKE REPLACE NOREPLACE FORCE NOSHARE CONNAUTH CHLAUTH";
        let settable = table
            .settable
            .iter()
            .flat_map(|(keywords, _)| keywords.split(' '));
        let settable: BTreeSet<_> = settable
            .filter(|word| !super::super::lists(of_the_command, word))
            .collect();
        let shown = settings_of(&object).into_iter().map(|(keyword, _)| keyword);
        assert_eq!(shown.collect::<BTreeSet<_>>(), settable);
    }

    #[test]
    fn whatever_can_be_set_is_shown_and_so_is_journalled() {
        let remote = AliasDefinition {
            remote: Some(Remote::default()),
            ..Default::default()
        };
        assert_shows(&objects::LOCAL_QUEUE, Object::Queue(Default::default()));
        assert_shows(&objects::ALIAS, Object::Alias(Default::default()));
        assert_shows(&objects::REMOTE_QUEUE, Object::Alias(remote));
        assert_shows(&objects::TOPIC, Object::Topic(Default::default()));
        assert_shows(
            &objects::SERVER_CONNECTION,
            Object::Channel(Default::default()),
        );
        assert_shows(
            &objects::MANAGER,
            Object::Manager(Definitions::new("QM1").manager),
        );
    }
}
