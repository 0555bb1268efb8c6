//! `DISPLAY`: the objects that a command names, and of each the attributes that it names, or all.

use mqgate_codecs::mq::Reason;
use mqgate_codecs::mq::pcf::Operator;
use mqgate_codecs::mqsc::{Command, Parameter};
use serde_json::Value;

use super::{Commands, Fault, Reply, channels, unsupported, value};
use crate::admin::api::{self, Attributes};
use crate::broker::{Broker, Family, Object, Rights};
use crate::config::shown;

/// A comparison's number has a bit each for less, equal and greater.
pub(in crate::admin) const OPERATORS: [(&str, Operator); 8] = [
    ("LT", Operator::LESS),
    ("EQ", Operator::EQUAL),
    ("LE", Operator::NOT_GREATER),
    ("GT", Operator::GREATER),
    ("NE", Operator::NOT_EQUAL),
    ("GE", Operator::NOT_LESS),
    ("LK", Operator::LIKE),
    ("NL", Operator::NOT_LIKE),
];

pub(super) fn run(commands: &Commands, user: &str, command: &Command) -> Result<Reply, Fault> {
    let kind = command.object.keyword.text.as_str();
    let family = match kind {
        "CHSTATUS" => Family::Channel,
        _ => Family::of_kind(kind).unwrap_or(Family::Queue),
    };
    let pattern = if family == Family::Manager {
        "*"
    } else {
        value(&command.object)?
    };
    let of_partners = match kind {
        "CHSTATUS" => channels::statuses(commands),
        "CHANNEL" => channels::definitions(commands),
        _ => Vec::new(),
    };
    let found = commands.engine.with(|broker| {
        let names = broker
            .object_names(family)
            .into_iter()
            .filter(|_| kind != "CHSTATUS");
        let own = names
            .filter(|name| is_like(name, pattern))
            .filter_map(|name| Some((name.to_owned(), describe(broker, kind, (family, name))?)));
        let mut found = Vec::from_iter(own.chain(of_partners));
        found.retain(|(name, _)| is_like(name, pattern));
        found.sort_by(|left, right| left.0.cmp(&right.0));
        // A generic name passes over what the user may not see.
        let may_see = |name: &str| broker.authorize_object(user, family, name, Rights::DSP);
        let verdict = found.first().map_or(Ok(()), |(name, _)| may_see(name));
        found.retain(|(name, _)| may_see(name).is_ok());
        if found.is_empty() {
            verdict.map(|()| found)
        } else {
            Ok(found)
        }
    })?;
    let found = select(
        command,
        found.into_iter().map(|(_, object)| object).collect(),
    )?;
    if found.is_empty() {
        let reason = match kind {
            "CHSTATUS" => Reason::CHL_STATUS_NOT_FOUND,
            _ => Reason::UNKNOWN_OBJECT_NAME,
        };
        return Err(Fault::new(
            reason,
            format!("nothing matches {kind}({pattern:?})"),
        ));
    }
    Ok(Reply::Objects(found))
}

/// Nothing if the object is not of the kind.
fn describe(broker: &Broker, kind: &str, (family, name): (Family, &str)) -> Option<Attributes> {
    let object = broker.object(family, name)?;
    let status = matches!(object, Object::Queue(_)).then(|| broker.named_queue_status(name));
    let status = status.flatten().as_ref().map(shown::status_of);
    let parts = match kind {
        "QSTATUS" => {
            let mut counts = status?;
            counts.retain(|(keyword, _)| *keyword != "DEFTYPE");
            [
                vec![("QUEUE", name.into()), ("TYPE", "QUEUE".into())],
                counts,
            ]
        }
        _ if kind != "QUEUE" && kind != object.kind() => return None,
        _ => [
            [shown::facts_of(name, &object), shown::settings_of(&object)].concat(),
            status.unwrap_or_default(),
        ],
    };
    let pairs = parts.into_iter().flatten();
    Some(
        pairs
            .map(|(keyword, value)| (keyword.to_owned(), value))
            .collect(),
    )
}

fn is_like(text: &str, pattern: &str) -> bool {
    (pattern.strip_suffix('*')).map_or(text == pattern, |start| text.starts_with(start))
}

fn select(command: &Command, mut found: Vec<Attributes>) -> Result<Vec<Attributes>, Fault> {
    let is_known = |found: &[Attributes], keyword: &str| {
        found.is_empty() || found.iter().any(|object| object.contains_key(keyword))
    };
    let (mut wanted, mut wants_all) = (Vec::new(), false);
    for parameter in &command.parameters {
        match (parameter.keyword.text.as_str(), parameter.values.as_slice()) {
            ("ALL", []) => wants_all = true,
            ("CURRENT", []) => {}
            ("CHLTYPE" | "TYPE", [kind]) => {
                let kind = kind.to_ascii_uppercase();
                found.retain(|object| {
                    let own = object.get("CHLTYPE").or(object.get("TYPE"));
                    kind == "ALL" || own.is_some_and(|own| *own == kind)
                });
            }
            ("WHERE", [keyword, operator, operand]) if is_known(&found, keyword) => {
                let operator = OPERATORS.iter().find(|(word, _)| word == operator);
                let (_, operator) = operator.ok_or_else(|| bad_filter(parameter))?;
                let operand = operand.trim_end_matches(' ');
                found.retain(|object| {
                    (object.get(keyword)).is_some_and(|own| holds(own, *operator, operand))
                });
                wanted.extend((command.parameters.len() > 1).then_some(keyword.as_str()));
            }
            ("WHERE", _) => return Err(bad_filter(parameter)),
            (keyword, []) if is_known(&found, keyword) => wanted.push(keyword),
            _ => return Err(unsupported(command, parameter)),
        }
    }
    if !wants_all && !wanted.is_empty() {
        wanted.extend(api::LEADING_ATTRIBUTES);
        for object in &mut found {
            object.retain(|keyword, _| wanted.contains(&keyword.as_str()));
        }
    }
    Ok(found)
}

fn bad_filter(parameter: &Parameter) -> Fault {
    let operators = OPERATORS.map(|(word, _)| word).join(", ");
    let keyword = &parameter.keyword.text;
    Fault::syntax(format!(
        "{keyword} takes an attribute that is shown, one of {operators}, and a value"
    ))
}

fn holds(own: &Value, operator: Operator, operand: &str) -> bool {
    let text = match own {
        Value::Bool(holds) => if *holds { "YES" } else { "NO" }.to_owned(),
        Value::String(text) => text.clone(),
        number => number.to_string(),
    };
    let order = match own.as_i64().zip(operand.parse::<i64>().ok()) {
        Some((own, operand)) => own.cmp(&operand),
        None => text.as_str().cmp(operand),
    };
    match operator {
        Operator::LIKE => is_like(&text, operand),
        Operator::NOT_LIKE => !is_like(&text, operand),
        Operator(bits) => bits & (1 << (order as i32 + 1)) != 0,
    }
}

/// What names the object, and then each other attribute.
pub fn as_text(object: &Attributes) -> Vec<String> {
    let show = |(keyword, value): (&String, &Value)| match value {
        Value::Bool(true) => keyword.clone(),
        Value::Bool(false) => format!("NO{keyword}"),
        Value::String(text) => format!("{keyword}({text})"),
        number => format!("{keyword}({number})"),
    };
    let leading = api::LEADING_ATTRIBUTES
        .iter()
        .filter_map(|word| object.get_key_value(*word));
    let others = object
        .iter()
        .filter(|(word, _)| !api::LEADING_ATTRIBUTES.contains(&word.as_str()));
    let head = Vec::from_iter(leading.map(show)).join(" ");
    [head].into_iter().chain(others.map(show)).collect()
}
