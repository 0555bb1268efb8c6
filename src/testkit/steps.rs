//! Reads a scenario's steps. Whatever can be known to be wrong is found before any step runs.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use mqgate_codecs::jms::Selector;
use mqgate_codecs::mq::Reason;

use super::words::{self, Mistake, Operator, Word};
use crate::config::fields::{self, Field, OBSERVABLE, PROPERTY_PREFIX, SETTABLE};
use crate::config::{Peer, duration, object_name, quoted, suggestion};
use crate::message::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Connect,
    Open,
    Put,
    Get,
    Browse,
    Commit,
    Rollback,
    Disconnect,
    Cut,
    Depth,
    Advance,
    Restart,
}

/// Each verb, what its first operands are, and its switches and options.
const VERBS: &[(&str, Verb, &[&str], &str)] = &[
    (
        "connect",
        Verb::Connect,
        &[],
        "channel= as= password= reason=",
    ),
    ("open", Verb::Open, &["a queue"], "reason="),
    ("put", Verb::Put, &["a queue"], "syncpoint crash reason="),
    (
        "get",
        Verb::Get,
        &["a queue"],
        "syncpoint crash none complete reason= wait= convert= selector= by_message_id= by_correlation_id=",
    ),
    (
        "browse",
        Verb::Browse,
        &["a queue"],
        "none complete reason= wait= convert= selector= by_message_id= by_correlation_id=",
    ),
    ("commit", Verb::Commit, &[], "crash reason="),
    ("rollback", Verb::Rollback, &[], ""),
    ("disconnect", Verb::Disconnect, &[], "reason="),
    ("cut", Verb::Cut, &[], ""),
    ("depth", Verb::Depth, &["a queue", "a number"], ""),
    ("advance", Verb::Advance, &["a duration"], ""),
    ("restart", Verb::Restart, &[], "crash"),
];
const PEER_OPTIONS: [&str; 2] = ["none", "wait"];
const PEER_FIELDS: [&str; 9] = [
    "text",
    "hex",
    "file",
    "binary_file",
    "length",
    "message_id",
    "correlation_id",
    "reply_to",
    "expiry",
];
/// What `open` can capture.
pub(super) const QUEUE_NAME: &str = "name";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Operand {
    Text(String),
    Captured(String),
}

#[derive(Clone, Debug)]
pub(super) enum Given {
    Field(Field),
    Captured(String),
}

#[derive(Clone, Debug)]
pub(super) struct Term {
    pub span: Range<usize>,
    pub key: String,
    pub role: Role,
}

#[derive(Clone, Debug)]
pub(super) enum Role {
    Is(Given),
    IsNot(Given),
    Capture(String),
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub span: Range<usize>,
    /// A connection or a peer. Empty for the default connection.
    pub who: String,
    pub verb: Verb,
    /// The queue, or the address on a peer.
    pub target: Operand,
    pub depth: u32,
    /// How long to wait, or how far to move the clock.
    pub time: Option<Duration>,
    pub reason: Reason,
    switches: Vec<String>,
    options: Vec<(String, Operand)>,
    pub terms: Vec<Term>,
}

impl Step {
    pub fn has(&self, switch: &str) -> bool {
        self.switches.iter().any(|own| own == switch)
    }

    pub fn option(&self, key: &str) -> Option<&Operand> {
        self.options
            .iter()
            .find(|(own, _)| own == key)
            .map(|(_, value)| value)
    }
}

pub(super) fn parse(
    text: &str,
    directory: &Path,
    peers: &[Peer],
) -> Result<Vec<Step>, Vec<Mistake>> {
    let mut parser = Parser {
        directory,
        peers,
        captured: BTreeSet::new(),
        connections: BTreeSet::new(),
    };
    let (mut steps, mut mistakes) = (Vec::new(), Vec::new());
    for line in words::split(text) {
        match line.and_then(|words| parser.step(&words)) {
            Ok(step) => steps.push(step),
            Err(mistake) => mistakes.push(mistake),
        }
    }
    if steps.is_empty() && mistakes.is_empty() {
        mistakes.push((
            0..0,
            "the scenario has no steps; they follow a line --- steps".to_owned(),
        ));
    }
    if mistakes.is_empty() {
        Ok(steps)
    } else {
        Err(mistakes)
    }
}

struct Parser<'a> {
    directory: &'a Path,
    peers: &'a [Peer],
    captured: BTreeSet<String>,
    /// The names that earlier steps have had.
    connections: BTreeSet<String>,
}

fn at(word: &Word) -> impl Fn(String) -> Mistake {
    |message| (word.span.clone(), message)
}

fn key_of(word: &Word) -> String {
    match word.head.text.split_at_checked(PROPERTY_PREFIX.len()) {
        Some((prefix, name)) if prefix.eq_ignore_ascii_case(PROPERTY_PREFIX) => {
            format!("{PROPERTY_PREFIX}{name}")
        }
        _ => word.head.text.to_ascii_lowercase(),
    }
}

impl Parser<'_> {
    fn step(&mut self, words: &[Word]) -> Result<Step, Mistake> {
        let step = self.read(words);
        if !matches!(&step, Ok(step) if matches!(step.verb, Verb::Depth | Verb::Advance | Verb::Restart))
        {
            let label = words
                .first()
                .and_then(|word| word.head.text.strip_suffix(':'));
            self.connections
                .insert(label.unwrap_or_default().trim_end_matches(':').to_owned());
        }
        // Also after a mistake, so that their uses are not reported as further ones.
        for word in words {
            if let Some((Operator::Capture, name)) = &word.tail {
                self.captured
                    .insert(name.text.trim_start_matches('$').to_owned());
            }
        }
        step
    }

    fn read(&self, words: &[Word]) -> Result<Step, Mistake> {
        let span = words.first().map_or(0, |first| first.span.start)
            ..words.last().map_or(0, |last| last.span.end);
        let whole = |message| (span.clone(), message);
        let mut words = words.iter().peekable();
        let label = words.next_if(|word| word.tail.is_none() && word.head.text.ends_with(':'));
        let who = label.map_or("", |word| word.head.text.trim_end_matches(':'));
        let is_peer = self.peers.iter().any(|peer| peer.name() == who);

        let first = words
            .next()
            .ok_or_else(|| whole("a step must follow the name".to_owned()))?;
        let name = key_of(first);
        let known = VERBS
            .iter()
            .find(|(own, ..)| *own == name && first.tail.is_none());
        let &(_, verb, operands, options) = known.ok_or_else(|| {
            let advice = suggestion(&name, VERBS.iter().map(|(own, ..)| *own));
            at(first)(format!("{} is not a step{advice}", quoted(&name)))
        })?;
        if is_peer && !matches!(verb, Verb::Put | Verb::Get) {
            return Err(at(first)("a peer can only put and get".to_owned()));
        } else if label.is_some() && matches!(verb, Verb::Depth | Verb::Advance | Verb::Restart) {
            return Err(at(first)(format!("{name} belongs to no connection")));
        } else if matches!(
            verb,
            Verb::Commit | Verb::Rollback | Verb::Disconnect | Verb::Cut
        ) && !self.connections.contains(who)
        {
            // With a wrong or forgotten name it would succeed, and do nothing.
            let advice = suggestion(who, self.connections.iter().map(String::as_str));
            return Err(whole(format!(
                "no earlier step uses this connection{advice}"
            )));
        }
        let mut step = Step {
            span: span.clone(),
            who: who.to_owned(),
            verb,
            target: Operand::Text(String::new()),
            depth: 0,
            time: None,
            reason: Reason::NONE,
            switches: Vec::new(),
            options: Vec::new(),
            terms: Vec::new(),
        };
        for (position, what) in operands.iter().enumerate() {
            let word = words.next_if(|word| word.tail.is_none());
            let word = word.ok_or_else(|| whole(format!("{name} needs {what}")))?;
            let text = &word.head.text;
            if verb == Verb::Advance {
                let rest = std::iter::from_fn(|| words.next_if(|word| word.tail.is_none()));
                let all = rest.fold(text.clone(), |all, word| all + " " + &word.head.text);
                step.time = Some(duration(&all).map_err(at(word))?);
            } else if position == 0 {
                step.target = self.operand(&word.head).map_err(at(word))?;
                if !is_peer && matches!(step.target, Operand::Text(_)) {
                    object_name(text).map_err(at(word))?;
                }
            } else {
                let number = text
                    .parse()
                    .map_err(|_| format!("{} is not a number", quoted(text)));
                step.depth = number.map_err(at(word))?;
            }
        }
        let options = options.split_whitespace();
        let options: Vec<_> = options
            .filter(|own| !is_peer || PEER_OPTIONS.contains(&own.trim_end_matches('=')))
            .collect();
        for word in words {
            self.add(&mut step, word, &options, is_peer)
                .map_err(at(word))?;
        }
        check(&mut step, is_peer).map_err(whole)?;
        Ok(step)
    }

    fn operand(&self, atom: &words::Atom) -> Result<Operand, String> {
        match atom.text.strip_prefix('$').filter(|_| !atom.is_quoted) {
            None => Ok(Operand::Text(atom.text.clone())),
            Some(name) if self.captured.contains(name) => Ok(Operand::Captured(name.to_owned())),
            Some(name) => {
                let advice = suggestion(name, self.captured.iter().map(String::as_str));
                Err(format!("no earlier step captures {}{advice}", quoted(name)))
            }
        }
    }

    fn add(
        &self,
        step: &mut Step,
        word: &Word,
        options: &[&str],
        is_peer: bool,
    ) -> Result<(), String> {
        let key = key_of(word);
        let is_field = match step.verb {
            Verb::Put | Verb::Get | Verb::Browse if key.starts_with(PROPERTY_PREFIX) => true,
            _ if is_peer => PEER_FIELDS.contains(&&*key),
            Verb::Put | Verb::Get | Verb::Browse => {
                SETTABLE.contains(&&*key) || OBSERVABLE.contains(&&*key)
            }
            Verb::Open => key == QUEUE_NAME && matches!(word.tail, Some((Operator::Capture, _))),
            _ => false,
        };
        match &word.tail {
            None if options.contains(&&*key) => step.switches.push(key),
            Some((Operator::Is, _)) if step.option(&key).is_some() => {
                return Err(format!("{key} is given twice"));
            }
            Some((Operator::Is, value)) if options.contains(&&*format!("{key}=")) => {
                match &*key {
                    "reason" => step.reason = fields::reason(&value.text)?,
                    "wait" => step.time = Some(duration(&value.text)?),
                    "convert" => _ = Field::parse("ccsid", &value.text, None)?,
                    "selector" if value.is_quoted => {
                        _ = Selector::parse(&value.text).map_err(|cause| cause.to_string())?
                    }
                    _ => {}
                }
                step.options.push((key, self.operand(value)?));
            }
            Some((operator, value)) if is_field => {
                let given = || match self.operand(value)? {
                    Operand::Text(text) => {
                        Field::parse(&key, &text, Some(self.directory)).map(Given::Field)
                    }
                    Operand::Captured(name) => Ok(Given::Captured(name)),
                };
                let role = match (operator, step.verb) {
                    (Operator::Is, _) => Role::Is(given()?),
                    (Operator::IsNot, Verb::Put) => {
                        return Err("a put sets its fields with =".to_owned());
                    }
                    (Operator::IsNot, _) => Role::IsNot(given()?),
                    (Operator::Capture, Verb::Put)
                        if is_peer || !matches!(&*key, "message_id" | "group_id") =>
                    {
                        return Err(
                            "a put to the gateway can capture only message_id and group_id"
                                .to_owned(),
                        );
                    }
                    (Operator::Capture, _) => {
                        Role::Capture(value.text.trim_start_matches('$').to_owned())
                    }
                };
                step.terms.push(Term {
                    span: word.span.clone(),
                    key,
                    role,
                });
            }
            None if is_field || options.contains(&&*format!("{key}=")) => {
                return Err(format!("{key} needs = and a value"));
            }
            _ => {
                let has_fields =
                    matches!(step.verb, Verb::Put | Verb::Get | Verb::Browse) && !is_peer;
                let fields = SETTABLE
                    .into_iter()
                    .chain(OBSERVABLE)
                    .filter(|_| has_fields);
                let known = options
                    .iter()
                    .map(|own| own.trim_end_matches('='))
                    .chain(fields);
                let advice = suggestion(&key, known.filter(|own| *own != key));
                return Err(format!("this step does not take {}{advice}", quoted(&key)));
            }
        }
        Ok(())
    }
}

/// Also sets the reason that a switch implies.
fn check(step: &mut Step, is_peer: bool) -> Result<(), String> {
    for (switch, reason) in [
        ("none", Reason::NO_MSG_AVAILABLE),
        ("crash", Reason::CONNECTION_BROKEN),
    ] {
        if step.has(switch) && std::mem::replace(&mut step.reason, reason) != Reason::NONE {
            return Err("a step has only one of none, crash and reason".to_owned());
        }
    }
    let is_unanswered = matches!(
        step.reason,
        Reason::NO_MSG_AVAILABLE | Reason::CONNECTION_BROKEN
    );
    if step.verb != Verb::Put && is_unanswered && !step.terms.is_empty() {
        return Err(
            "this step receives no message, so it can neither expect nor capture a field"
                .to_owned(),
        );
    }
    if step.verb == Verb::Put {
        let known = step.terms.iter().filter_map(|term| match &term.role {
            Role::Is(Given::Field(Field::ReplyTo(_))) if is_peer => None,
            Role::Is(Given::Field(field)) => Some(field.clone()),
            _ => None,
        });
        fields::build(&known.collect::<Vec<_>>(), Timestamp(0))?;
    }
    Ok(())
}
