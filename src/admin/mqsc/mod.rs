//! MQSC commands on a running gateway. A new command is an arm in [`execute`].
//!
//! [`execute`] takes a parsed command and gives attributes by keyword, so it knows nothing of how
//! either travels.

mod channels;

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use mqgate_codecs::mq::Reason;
use mqgate_codecs::mqsc::{self, Command, Parameter};

use super::guard::Call;
use super::{Admin, Failure, api};

/// Bounds the size of an answer.
const COMMANDS_MAX: usize = 10_000;

enum Reply {
    Done(&'static str),
    Objects(Vec<api::Attributes>),
}

/// As in MQ, a command that fails does not stop the later ones.
pub(super) async fn run(
    State(admin): State<Arc<Admin>>,
    Call(request): Call<api::Mqsc>,
) -> Result<Json<api::MqscAnswer>, Failure> {
    let script = request.script.trim_start_matches('\u{feff}');
    let commands = mqsc::parse(script);
    if commands.len() > COMMANDS_MAX {
        return Err(Failure::bad_request(
            Reason::OPTIONS_ERROR,
            format!("a script has at most {COMMANDS_MAX} commands"),
        ));
    }
    let line_ends: Vec<_> = script
        .match_indices('\n')
        .map(|(offset, _)| offset)
        .collect();
    let mut results = Vec::new();
    for command in commands {
        let (start, outcome) = match command {
            Ok(command) => (command.verb.span.start, execute(&admin, &command).await),
            Err(error) => (error.span.start, Err(error.to_string())),
        };
        let ok = outcome.is_ok();
        let (message, objects) = match outcome {
            Ok(Reply::Objects(objects)) => (None, objects),
            Ok(Reply::Done(words)) => (Some(words.to_owned()), Vec::new()),
            Err(words) => (Some(words), Vec::new()),
        };
        let line = line_ends.partition_point(|end| *end < start) + 1;
        results.push(api::MqscResult {
            line,
            ok,
            message,
            objects,
        });
    }
    Ok(Json(api::MqscAnswer { results }))
}

async fn execute(admin: &Admin, command: &Command) -> Result<Reply, String> {
    match (
        command.verb.text.as_str(),
        command.object.keyword.text.as_str(),
    ) {
        ("DISPLAY", "CHANNEL") => display(command, channels::definitions(admin)),
        ("DISPLAY", "CHSTATUS") => display(command, channels::statuses(admin)),
        ("START" | "STOP" | "RESET" | "RESOLVE", "CHANNEL") => {
            channels::control(admin, command).await
        }
        (verb, object) => Err(format!("{verb} {object} is not supported by this version")),
    }
}

/// Picks the objects that the command names, and of each the attributes that it names, or all.
fn display(command: &Command, objects: Vec<(String, api::Attributes)>) -> Result<Reply, String> {
    let pattern = value(&command.object)?;
    let is_named = |name: &str| {
        pattern
            .strip_suffix('*')
            .map_or(name == pattern, |start| name.starts_with(start))
    };
    let mut found: Vec<_> = objects
        .into_iter()
        .filter(|(name, _)| is_named(name))
        .map(|(_, attributes)| attributes)
        .collect();
    let (mut wanted, mut wants_all) = (Vec::new(), false);
    for parameter in &command.parameters {
        match (parameter.keyword.text.as_str(), parameter.values.is_empty()) {
            ("ALL", true) => wants_all = true,
            ("CURRENT", true) => {}
            ("CHLTYPE" | "TYPE", false) => {
                let kind = value(parameter)?;
                found.retain(|object| {
                    kind == "ALL" || object.get("CHLTYPE").is_some_and(|own| own == kind)
                });
            }
            (keyword, true)
                if found.is_empty() || found.iter().any(|object| object.contains_key(keyword)) =>
            {
                wanted.push(keyword)
            }
            _ => return Err(unsupported(command, parameter)),
        }
    }
    if found.is_empty() {
        return Err(format!(
            "nothing matches {}({pattern:?})",
            command.object.keyword.text
        ));
    } else if !wants_all && !wanted.is_empty() {
        wanted.extend(api::LEADING_ATTRIBUTES);
        found
            .iter_mut()
            .for_each(|object| object.retain(|keyword, _| wanted.contains(&keyword.as_str())));
    }
    Ok(Reply::Objects(found))
}

fn value(parameter: &Parameter) -> Result<&str, String> {
    match parameter.values.as_slice() {
        [value] => Ok(value.trim_end_matches(' ')),
        _ => Err(format!(
            "{} needs one value in parentheses",
            parameter.keyword.text
        )),
    }
}

fn unsupported(command: &Command, parameter: &Parameter) -> String {
    format!(
        "{} in {} {} is not supported by this version",
        parameter.keyword.text, command.verb.text, command.object.keyword.text
    )
}
