//! MQSC commands on a running gateway. A new command is an arm in [`Commands::execute`].
//!
//! That takes a parsed command and its user, and gives attributes by keyword, so it knows nothing
//! of how either travels. The API, IBM's REST call and PCF all come to it.

mod channels;
mod display;
mod objects;

use std::sync::Arc;

use axum::Json;
use mqgate_codecs::mq::Reason;
use mqgate_codecs::mqsc::{self, Command, Parameter};

use super::guard::Call;
use super::login::Caller;
use super::{Failure, api};
use crate::bridges;
use crate::bridges::channel::Channels;
use crate::broker::{Family, Refusal};
use crate::config::live::{self, Baseline};
use crate::current::Current;
use crate::engine::{Client, Engine};
pub(super) use display::OPERATORS;
pub use display::as_text;

/// These two bound the size of an answer.
const COMMANDS_MAX: usize = 10_000;
const OBJECTS_SHOWN_MAX: usize = 200_000;
/// The work on a command holds up the whole gateway. A dump gives the queue manager about 120.
const PARAMETERS_MAX: usize = 256;

pub struct Commands {
    pub engine: Engine,
    pub routes: bridges::Status,
    pub channels: Arc<Channels>,
    pub baseline: Current<Baseline>,
}

pub(super) enum Reply {
    Done(String),
    Objects(Vec<api::Attributes>),
}

impl Reply {
    pub fn into_lines(self) -> Vec<String> {
        match self {
            Self::Done(words) => vec![words],
            Self::Objects(objects) => objects.iter().map(|one| as_text(one).join(" ")).collect(),
        }
    }
}

#[derive(Debug)]
pub(super) struct Fault {
    pub reason: Reason,
    pub words: String,
}

impl Fault {
    pub fn new(reason: Reason, words: impl Into<String>) -> Self {
        let words = words.into();
        Self { reason, words }
    }

    pub fn syntax(words: impl Into<String>) -> Self {
        Self::new(Reason::PARM_SYNTAX_ERROR, words)
    }

    pub fn failed(words: impl Into<String>) -> Self {
        Self::new(Reason::COMMAND_FAILED, words)
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.reason(), refusal.to_string())
    }
}

/// As in MQ, a command that fails does not stop the later ones.
pub(super) async fn run(
    caller: Caller,
    Call(request): Call<api::Mqsc>,
) -> Result<Json<api::MqscAnswer>, Failure> {
    let script = request.script.trim_start_matches('\u{feff}');
    let commands = mqsc::parse_first(script, COMMANDS_MAX + 1);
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
    let (mut results, mut shown) = (Vec::new(), 0);
    for command in commands {
        let (start, outcome) = match command {
            Ok(command) if command.verb.text == "DISPLAY" && shown > OBJECTS_SHOWN_MAX => {
                let words = format!("the script has displayed over {OBJECTS_SHOWN_MAX} objects");
                (command.verb.span.start, Err(Fault::failed(words)))
            }
            Ok(command) => {
                let outcome = caller.admin.commands.execute(&caller.user, &command).await;
                (command.verb.span.start, outcome)
            }
            Err(error) => (error.span.start, Err(Fault::syntax(error.to_string()))),
        };
        let (reason, message, objects) = match outcome {
            Ok(Reply::Objects(objects)) => (None, None, objects),
            Ok(Reply::Done(words)) => (None, Some(words), Vec::new()),
            Err(Fault { reason, words }) => (Some(reason.0), Some(words), Vec::new()),
        };
        shown += objects.len();
        results.push(api::MqscResult {
            line: line_ends.partition_point(|end| *end < start) + 1,
            ok: reason.is_none(),
            reason,
            message,
            objects,
        });
        tokio::task::yield_now().await;
    }
    Ok(Json(api::MqscAnswer { results }))
}

impl Commands {
    /// Returns when any change is durable.
    pub(super) async fn execute(&self, user: &str, command: &Command) -> Result<Reply, Fault> {
        if command.parameters.len() > PARAMETERS_MAX {
            let words = format!("a command has at most {PARAMETERS_MAX} parameters");
            return Err(Fault::syntax(words));
        }
        let (verb, kind) = (
            command.verb.text.as_str(),
            command.object.keyword.text.as_str(),
        );
        let outcome = match (verb, kind, Family::of_kind(kind)) {
            ("DISPLAY", "QUEUE" | "QSTATUS" | "CHSTATUS", _) | ("DISPLAY", _, Some(_)) => {
                return display::run(self, user, command);
            }
            ("PING", "QMGR", _) => return Ok(Reply::Done("The queue manager is running.".into())),
            ("ALTER", _, Some(family))
            | ("DEFINE", _, Some(family @ (Family::Queue | Family::Topic | Family::Channel))) => {
                objects::define(self, user, family, command).await
            }
            ("DELETE", _, Some(family @ (Family::Queue | Family::Topic | Family::Channel))) => {
                objects::delete(self, user, family, command).await
            }
            ("DELETE", "QUEUE", _) => objects::delete(self, user, Family::Queue, command).await,
            ("CLEAR", "QLOCAL", _) => objects::clear(self, user, command).await,
            ("START" | "STOP" | "RESET" | "RESOLVE", "CHANNEL", _) => {
                channels::control(self, user, command).await
            }
            _ => {
                live::check_skippable(command).map_err(Fault::failed)?;
                return Ok(Reply::Done(format!("{verb} {kind} has no effect here.")));
            }
        };
        let name = command.object.values.first().map_or("", String::as_str);
        match &outcome {
            Ok(_) => tracing::info!(?user, ?name, "{verb} {kind}"),
            Err(fault) if fault.reason == Reason::NOT_AUTHORIZED => {
                tracing::warn!("{verb} {kind} is not authorized (2035): {}", fault.words);
            }
            Err(_) => {}
        }
        outcome
    }

    /// For a request that holds one command.
    pub(super) async fn execute_text(&self, user: &str, text: &str) -> Result<Reply, Fault> {
        match Vec::from_iter(mqsc::parse_first(text, 2)).as_slice() {
            [Ok(command)] => self.execute(user, command).await,
            [Err(error), ..] => Err(Fault::syntax(error.to_string())),
            _ => Err(Fault::syntax("the request must hold exactly one command")),
        }
    }

    pub(super) fn client(&self, user: &str) -> Client {
        let client = Client::new(&self.engine);
        client.with(|broker, session| broker.set_user(session, user));
        client
    }
}

fn value(parameter: &Parameter) -> Result<&str, Fault> {
    match parameter.values.as_slice() {
        [value] => Ok(value.trim_end_matches(' ')),
        _ => Err(Fault::syntax(format!(
            "{} needs one value in parentheses",
            parameter.keyword.text
        ))),
    }
}

fn unsupported(command: &Command, parameter: &Parameter) -> Fault {
    Fault::syntax(format!(
        "{} in {} {} is not supported by this version",
        parameter.keyword.text, command.verb.text, command.object.keyword.text
    ))
}

fn allow_only(command: &Command, keywords: &[&str]) -> Result<(), Fault> {
    let mut parameters = command.parameters.iter();
    let other = parameters.find(|found| !keywords.contains(&found.keyword.text.as_str()));
    other.map_or(Ok(()), |other| Err(unsupported(command, other)))
}
