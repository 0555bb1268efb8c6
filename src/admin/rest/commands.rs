//! One MQSC command, as text or as JSON. A command that fails is still answered with status 200.

use std::collections::BTreeMap;

use axum::Json;
use mqgate_codecs::mq::{CompletionCode, Reason};
use mqgate_codecs::mqsc::{self, Command, Parameter};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Resource;
use crate::admin::api::Attributes;
use crate::admin::guard::Call;
use crate::admin::login::Caller;
use crate::admin::mqsc::{Fault, Reply};

/// JSON gives these as `yes` or `no`, with or without `no` before the keyword.
const FLAGS: [&str; 6] = ["REPLACE", "FORCE", "PURGE", "SHARE", "TRIGGER", "HARDENBO"];

#[derive(Deserialize)]
#[serde(tag = "type")]
pub(super) enum Request {
    #[serde(rename = "runCommand")]
    Text { parameters: Text },
    #[serde(rename = "runCommandJSON")]
    Fields(Fields),
}

#[derive(Deserialize)]
pub(super) struct Text {
    command: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Fields {
    command: String,
    qualifier: String,
    name: Option<String>,
    #[serde(default)]
    parameters: BTreeMap<String, Value>,
    #[serde(default)]
    response_parameters: Vec<String>,
}

pub(super) async fn run(caller: Caller, _: Resource, Call(request): Call<Request>) -> Json<Value> {
    let (commands, user) = (&caller.admin.commands, &caller.user);
    let (words_key, outcome) = match request {
        Request::Text { parameters } => {
            let lines = commands
                .execute_text(user, &parameters.command)
                .await
                .map(Reply::into_lines);
            (
                "text",
                lines.map(|lines| {
                    Vec::from_iter(lines.into_iter().map(|line| ("text", json!([line]))))
                }),
            )
        }
        Request::Fields(fields) => {
            let reply = async { commands.execute(user, &command(fields)?).await }.await;
            let items = reply.map(|reply| match reply {
                Reply::Done(words) => vec![("message", json!([words]))],
                Reply::Objects(all) => all
                    .into_iter()
                    .map(|one| ("parameters", object(one)))
                    .collect(),
            });
            ("message", items)
        }
    };
    let (completion, overall, reason, items) = match outcome {
        Ok(items) => (CompletionCode::OK, Reason::NONE, Reason::NONE, items),
        Err(Fault { reason, words }) => (
            CompletionCode::FAILED,
            Reason::COMMAND_FAILED,
            reason,
            vec![(words_key, json!([words]))],
        ),
    };
    let item = |(key, value): (&str, Value)| json!({ "completionCode": completion.0, "reasonCode": reason.0, key: value });
    Json(json!({
        "commandResponse": Vec::from_iter(items.into_iter().map(item)),
        "overallCompletionCode": completion.0,
        "overallReasonCode": overall.0,
    }))
}

fn object(attributes: Attributes) -> Value {
    let field = |(keyword, value): (String, Value)| match value {
        Value::Bool(holds) => (
            keyword.to_lowercase(),
            if holds { "YES" } else { "NO" }.into(),
        ),
        value => (keyword.to_lowercase(), value),
    };
    Map::from_iter(attributes.into_iter().map(field)).into()
}

/// Names and values keep their case, and are never parsed.
fn command(fields: Fields) -> Result<Command, Fault> {
    let is_word = |word: &String| word.chars().all(|letter| letter.is_ascii_alphabetic());
    let words = [&fields.command, &fields.qualifier];
    let start = words
        .into_iter()
        .all(is_word)
        .then(|| parse(&format!("{} {}", words[0], words[1])));
    let mut command = start.unwrap_or(Err(Fault::syntax(
        "command and qualifier are one word each",
    )))?;
    command.object.values.extend(fields.name);
    for (key, value) in &fields.parameters {
        command
            .parameters
            .extend(parameter(&key.to_ascii_uppercase(), value)?);
    }
    let selected = fields
        .response_parameters
        .iter()
        .filter(|_| command.verb.text == "DISPLAY");
    let selected =
        Vec::from_iter(selected.map(|word| Parameter::new(&word.to_ascii_uppercase(), None)));
    command.parameters.extend(selected);
    Ok(command)
}

fn parse(text: &str) -> Result<Command, Fault> {
    let first = mqsc::parse_first(text, 1).next();
    let first = first.ok_or_else(|| Fault::syntax("the command is empty"))?;
    first.map_err(|error| Fault::syntax(error.to_string()))
}

fn parameter(keyword: &str, value: &Value) -> Result<Option<Parameter>, Fault> {
    let text = |value: &Value| match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(Fault::syntax(format!(
            "{keyword:?} takes a string, a number or a list of them"
        ))),
    };
    let positive = keyword.strip_prefix("NO").unwrap_or(keyword);
    if FLAGS.contains(&positive) {
        return match text(value)?.to_ascii_lowercase().as_str() {
            "yes" => Ok(Some(Parameter::new(keyword, None))),
            "no" if positive != keyword => Ok(Some(Parameter::new(positive, None))),
            "no" if keyword == "FORCE" => Ok(None),
            "no" => Ok(Some(Parameter::new(&format!("NO{keyword}"), None))),
            _ => Err(Fault::syntax(format!("{keyword} is \"yes\" or \"no\""))),
        };
    } else if keyword == "WHERE" {
        let mut filter = parse(&format!("DISPLAY QUEUE WHERE({})", text(value)?))?;
        return Ok(filter.parameters.drain(..).next());
    }
    let values = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    let values = values.iter().map(text).collect::<Result<_, _>>()?;
    Ok(Some(Parameter {
        values,
        ..Parameter::new(keyword, None)
    }))
}
