//! Runs a PCF request as the MQSC command that it stands for.

use mqgate_codecs::mq::pcf::{self, Command as Code, Kind, ParameterId as Id, Pcf, Value};
use mqgate_codecs::mq::{AttributeSelector as Selector, Coding, Reason};
use mqgate_codecs::mqsc::{Command, Parameter};

use super::reply;
use crate::admin::mqsc::{Commands, Fault, OPERATORS, Reply};
use crate::broker::Family;
use crate::config::shown::{self, Attribute, Form, QUEUE_TYPES};

const QUEUE_NAME: Id = Id::of(Selector::Q_NAME);
const QUEUE_TYPE: Id = Id::of(Selector::Q_TYPE);
const ALL_QUEUE_TYPES: i32 = 1001;
const ESCAPE_MQSC: i32 = 1;

/// Each command's verb, object type and the parameter with its name. `Q_TYPE` narrows a `QUEUE`.
const COMMANDS: [(Code, &str, &str, Option<Id>); 18] = [
    (Code::CREATE_Q, "DEFINE", "QUEUE", Some(QUEUE_NAME)),
    (Code::COPY_Q, "DEFINE", "QUEUE", Some(Id::TO_Q_NAME)),
    (Code::CHANGE_Q, "ALTER", "QUEUE", Some(QUEUE_NAME)),
    (Code::CLEAR_Q, "CLEAR", "QLOCAL", Some(QUEUE_NAME)),
    (Code::DELETE_Q, "DELETE", "QUEUE", Some(QUEUE_NAME)),
    (Code::INQUIRE_Q, "DISPLAY", "QUEUE", Some(QUEUE_NAME)),
    (Code::INQUIRE_Q_NAMES, "DISPLAY", "QUEUE", Some(QUEUE_NAME)),
    (
        Code::INQUIRE_Q_STATUS,
        "DISPLAY",
        "QSTATUS",
        Some(QUEUE_NAME),
    ),
    (Code::CREATE_TOPIC, "DEFINE", "TOPIC", Some(Id::TOPIC_NAME)),
    (Code::COPY_TOPIC, "DEFINE", "TOPIC", Some(Id::TO_TOPIC_NAME)),
    (Code::CHANGE_TOPIC, "ALTER", "TOPIC", Some(Id::TOPIC_NAME)),
    (Code::DELETE_TOPIC, "DELETE", "TOPIC", Some(Id::TOPIC_NAME)),
    (
        Code::INQUIRE_TOPIC,
        "DISPLAY",
        "TOPIC",
        Some(Id::TOPIC_NAME),
    ),
    (
        Code::INQUIRE_TOPIC_NAMES,
        "DISPLAY",
        "TOPIC",
        Some(Id::TOPIC_NAME),
    ),
    (Code::CHANGE_Q_MGR, "ALTER", "QMGR", None),
    (Code::INQUIRE_Q_MGR, "DISPLAY", "QMGR", None),
    (Code::PING_Q_MGR, "PING", "QMGR", None),
    (Code::REFRESH_SECURITY, "REFRESH", "SECURITY", None),
];

const FLAGS: [(Id, &str); 3] = [
    (Id::REPLACE, "REPLACE"),
    (Id::PURGE, "PURGE"),
    (Id::FORCE, "FORCE"),
];
const SELECTIONS: [Id; 4] = [
    Id::Q_ATTRS,
    Id::Q_STATUS_ATTRS,
    Id::TOPIC_ATTRS,
    Id::Q_MGR_ATTRS,
];

/// As their keywords have in MQSC, these have no effect.
const IGNORED: &[Id] = &[
    Id::of(Selector::HARDEN_GET_BACKOUT),
    Id::of(Selector::TRIGGER_CONTROL),
    Id::of(Selector::DIST_LISTS),
    Id::of(Selector::DEF_PUT_RESPONSE_TYPE),
    Id::of(Selector::DEF_READ_AHEAD),
    Id::RETENTION_INTERVAL,
    Id::DEF_BIND,
    Id::NPM_CLASS,
    Id::TRIGGER_TYPE,
    Id::TRIGGER_DEPTH,
    Id::TRIGGER_MSG_PRIORITY,
    Id::TRIGGER_DATA,
    Id::INITIATION_Q_NAME,
    Id::PROCESS_NAME,
    Id::CLUSTER_NAME,
    Id::CLUSTER_NAMELIST,
    Id::Q_DEPTH_HIGH_LIMIT,
    Id::Q_DEPTH_LOW_LIMIT,
    Id::Q_DEPTH_MAX_EVENT,
    Id::Q_DEPTH_HIGH_EVENT,
    Id::Q_DEPTH_LOW_EVENT,
    Id::MONITORING_Q,
    Id::STATISTICS_Q,
    Id::ACCOUNTING_Q,
    Id::TOPIC_TYPE,
    Id::REMOVE_AUTHREC,
];

/// The parameters that are still to be read.
struct Request {
    parameters: Vec<pcf::Parameter>,
    coding: Coding,
}

/// Gives the parameters of each reply.
pub(super) async fn run(
    commands: &Commands,
    user: &str,
    (Pcf { header, parameters }, coding): (Pcf, Coding),
) -> Result<Vec<Vec<pcf::Parameter>>, Fault> {
    let mut request = Request { parameters, coding };
    if ![Kind::COMMAND, Kind::COMMAND_XR].contains(&header.kind) {
        return Err(Fault::new(
            Reason::CFH_TYPE_ERROR,
            "the message is not a command",
        ));
    } else if header.command == Code::ESCAPE {
        return escape(commands, user, request).await;
    }
    let row = COMMANDS
        .into_iter()
        .find(|(code, ..)| *code == header.command);
    let (code, verb, mut kind, name) = row.ok_or_else(|| {
        Fault::new(
            Reason::CFH_COMMAND_ERROR,
            "it is not supported by this version",
        )
    })?;
    let name = name.map(|id| request.needed_text(id)).transpose()?;
    if kind == "QUEUE" {
        kind = request.queue_kind(verb)?;
    }
    if request
        .integer(Id::Q_STATUS_TYPE)
        .is_some_and(|kind| kind != Id::Q_STATUS.0)
    {
        return Err(Fault::failed(
            "the status of handles is not supported by this version",
        ));
    }
    let attributes = shown::attributes_of(Family::of_kind(kind).unwrap_or(Family::Queue));
    let selection = request.selection();
    let parameters = request.into_mqsc(verb, &attributes)?;
    let command = Command::new(verb, Parameter::new(kind, name.as_deref()), parameters);
    let lists_names = [Code::INQUIRE_Q_NAMES, Code::INQUIRE_TOPIC_NAMES].contains(&code);
    Ok(match commands.execute(user, &command).await {
        Err(fault) if lists_names && fault.reason == Reason::UNKNOWN_OBJECT_NAME => {
            vec![reply::names(code, &[])]
        }
        Err(fault) => return Err(fault),
        Ok(Reply::Done(_)) => vec![Vec::new()],
        Ok(Reply::Objects(objects)) if lists_names => vec![reply::names(code, &objects)],
        Ok(Reply::Objects(objects)) => {
            let replies = objects
                .iter()
                .map(|object| reply::object(object, &attributes, selection.as_deref()));
            replies.collect()
        }
    })
}

async fn escape(
    commands: &Commands,
    user: &str,
    mut request: Request,
) -> Result<Vec<Vec<pcf::Parameter>>, Fault> {
    if request.integer(Id::ESCAPE_TYPE) != Some(ESCAPE_MQSC) {
        return Err(Fault::new(
            Reason::ESCAPE_TYPE_ERROR,
            "only MQSC can be escaped to",
        ));
    }
    let text = request.needed_text(Id::ESCAPE_TEXT)?;
    let lines = commands.execute_text(user, &text).await?.into_lines();
    let kind = pcf::Parameter {
        id: Id::ESCAPE_TYPE,
        value: Value::Integer(ESCAPE_MQSC),
    };
    let reply = |line: &String| {
        let value = Value::Text(reply::text(line, 0));
        vec![
            kind.clone(),
            pcf::Parameter {
                id: Id::ESCAPE_TEXT,
                value,
            },
        ]
    };
    Ok(lines.iter().map(reply).collect())
}

impl Request {
    /// A parameter of the wrong type is left, and so is refused with those that are unknown.
    fn take<T>(&mut self, id: Id, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
        let mut own = self
            .parameters
            .iter()
            .enumerate()
            .filter(|(_, one)| one.id == id);
        let (position, value) =
            own.find_map(|(position, one)| Some((position, read(&one.value)?)))?;
        self.parameters.remove(position);
        Some(value)
    }

    fn integer(&mut self, id: Id) -> Option<i32> {
        self.take(id, |value| match value {
            Value::Integer(number) => Some(*number),
            _ => None,
        })
    }

    fn decode(&self, text: &pcf::Text) -> Result<String, Fault> {
        (text.decode(self.coding.ccsid, self.coding.encoding.order()))
            .map_err(|cause| Fault::new(Reason::CCSID_ERROR, cause.to_string()))
    }

    fn needed_text(&mut self, id: Id) -> Result<String, Fault> {
        let text = self.take(id, |value| match value {
            Value::Text(text) => Some(text.clone()),
            _ => None,
        });
        self.decode(&text.ok_or_else(|| missing(id))?)
    }

    fn queue_kind(&mut self, verb: &str) -> Result<&'static str, Fault> {
        match (self.integer(QUEUE_TYPE), verb) {
            (None | Some(ALL_QUEUE_TYPES), "DISPLAY") | (None, "DELETE") => Ok("QUEUE"),
            (None, _) => Err(missing(QUEUE_TYPE)),
            (Some(number), _) => word_for(QUEUE_TYPES, number).ok_or_else(|| {
                Fault::new(
                    Reason::PCF_Q_TYPE_ERROR,
                    format!("{number} is not a type of queue"),
                )
            }),
        }
    }

    /// The attributes that are asked for, unless all are.
    fn selection(&mut self) -> Option<Vec<i32>> {
        let ids = SELECTIONS.into_iter().find_map(|id| {
            self.take(id, |value| match value {
                Value::Integers(ids) => Some(ids.clone()),
                Value::Integer(id) => Some(vec![*id]),
                _ => None,
            })
        });
        ids.filter(|ids| !ids.is_empty() && !ids.contains(&Id::ALL.0))
    }

    fn into_mqsc(self, verb: &str, attributes: &[Attribute]) -> Result<Vec<Parameter>, Fault> {
        let mut words: Vec<Parameter> = Vec::new();
        for (position, pcf::Parameter { id, value }) in self.parameters.iter().enumerate() {
            let (unknown, repeated) = match value {
                Value::Text(_) => (Reason::CFST_PARM_ID_ERROR, Reason::CFST_DUPLICATE_PARM),
                Value::IntegerFilter(..) => {
                    (Reason::CFIF_PARM_ID_ERROR, Reason::CFIF_PARM_ID_ERROR)
                }
                Value::TextFilter(..) => (Reason::CFSF_PARM_ID_ERROR, Reason::CFSF_PARM_ID_ERROR),
                _ => (Reason::CFIN_PARM_ID_ERROR, Reason::CFIN_DUPLICATE_PARM),
            };
            if self
                .parameters
                .iter()
                .take(position)
                .any(|earlier| earlier.id == *id)
            {
                return Err(Fault::new(
                    repeated,
                    format!("parameter {id:?} is given twice"),
                ));
            } else if verb != "DISPLAY" && IGNORED.contains(id) {
                continue;
            }
            let attribute = attributes.iter().find(|attribute| attribute.id == *id);
            let word = self.word(*id, attribute, value)?;
            words.extend(
                word.ok_or_else(|| {
                    Fault::new(unknown, format!("parameter {id:?} does not apply"))
                })?,
            );
        }
        Ok(words)
    }

    /// `None` for a parameter that is unknown, and `Some(None)` for one that says nothing.
    fn word(
        &self,
        id: Id,
        attribute: Option<&Attribute>,
        value: &Value,
    ) -> Result<Option<Option<Parameter>>, Fault> {
        let flag = FLAGS
            .iter()
            .find(|(own, _)| *own == id)
            .map(|(_, keyword)| *keyword);
        let filter = |keyword: &str, operator, operand: String| {
            let (word, _) = OPERATORS.iter().find(|(_, own)| own == operator)?;
            let values = vec![keyword.to_owned(), (*word).to_owned(), operand];
            Some(Some(Parameter {
                values,
                ..Parameter::new("WHERE", None)
            }))
        };
        let set = |keyword: &str, text: Option<&str>| Some(Some(Parameter::new(keyword, text)));
        Ok(
            match (attribute.map(|found| (found.keyword, found.form)), value) {
                (None, Value::Integer(0)) => flag.map(|_| None),
                (None, Value::Integer(1)) => flag.and_then(|keyword| set(keyword, None)),
                (None, Value::Text(text))
                    if [Id::FROM_Q_NAME, Id::FROM_TOPIC_NAME].contains(&id) =>
                {
                    set("LIKE", Some(&self.decode(text)?))
                }
                (Some((keyword, Form::Text(_))), Value::Text(text)) => {
                    set(keyword, Some(&self.decode(text)?))
                }
                (Some((keyword, Form::Flag)), Value::Integer(0)) => {
                    set(&format!("NO{keyword}"), None)
                }
                (Some((keyword, Form::Flag)), Value::Integer(1)) => set(keyword, None),
                (Some((keyword, Form::Integer(words))), Value::Integer(number)) => {
                    set(keyword, Some(&spelt(words, *number)))
                }
                (Some((keyword, Form::Integer(words))), Value::IntegerFilter(operator, number)) => {
                    filter(keyword, operator, spelt(words, *number))
                }
                (Some((keyword, Form::Text(_))), Value::TextFilter(operator, text)) => {
                    filter(keyword, operator, self.decode(text)?)
                }
                _ => None,
            },
        )
    }
}

fn missing(id: Id) -> Fault {
    let name = id.label().unwrap_or_default();
    Fault::new(
        Reason::PARM_COUNT_TOO_SMALL,
        format!("parameter {name} is missing"),
    )
}

fn word_for(words: &[(&'static str, i32)], number: i32) -> Option<&'static str> {
    words
        .iter()
        .find(|(_, own)| *own == number)
        .map(|(word, _)| *word)
}

fn spelt(words: &[(&'static str, i32)], number: i32) -> String {
    word_for(words, number).map_or_else(|| number.to_string(), str::to_owned)
}
