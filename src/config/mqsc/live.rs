//! `DEFINE` and `ALTER` on a running gateway, by the code that runs start-up scripts, and how
//! their journalled outcome meets the files at the next start.

use std::collections::{BTreeMap, BTreeSet};

use mqgate_codecs::mqsc::{Command, Parameter};
use serde_json::Value;
use tracing::warn;

use super::attributes::single;
use super::shown::settings_of;
use super::{Action, Script, action_of};
use crate::broker::definitions::Definitions;
use crate::broker::{Family, Object, ObjectRecord};
use crate::config::catalog::{
    ALIAS_TEMPLATE, Catalog, QUEUE_TEMPLATE, REMOTE_TEMPLATE, TOPIC_TEMPLATE,
};
use crate::config::diagnostics::{Report, quoted};
use crate::config::source::Source;

const TEMPLATES: [(Family, &str); 4] = [
    (Family::Queue, QUEUE_TEMPLATE),
    (Family::Queue, ALIAS_TEMPLATE),
    (Family::Queue, REMOTE_TEMPLATE),
    (Family::Topic, TOPIC_TEMPLATE),
];
/// A command with one of these sets every attribute.
const RESETTING: [&str; 2] = ["REPLACE", "LIKE"];
const ERRORS_TOLD_MAX: usize = 5;

/// What run-time definitions need to know of the files.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    /// With the templates.
    definitions: Option<Definitions>,
    /// The keywords that scripts have given for each object.
    stated: BTreeMap<(Family, String), BTreeSet<String>>,
}

pub struct Defined {
    pub object: Object,
    pub record: ObjectRecord,
    /// About attributes that have no effect.
    pub warnings: Vec<String>,
}

/// The family and name of the object that a command defines or alters.
fn subject(command: &Command) -> Option<(Family, &str)> {
    let family = Family::of_kind(&command.object.keyword.text)?;
    match family {
        Family::Manager => Some((family, "")),
        _ => Some((family, single(&command.object).ok()?)),
    }
}

/// For a command that a running gateway has no code for: whether it is harmless to skip.
pub fn check_skippable(command: &Command) -> Result<(), String> {
    let (verb, object) = (&command.verb.text, &command.object.keyword.text);
    match action_of(command) {
        Some(Action::Accept | Action::OpensNoPort) => Ok(()),
        Some(Action::NoEffect) if ["DEFINE", "ALTER", "START"].contains(&verb.as_str()) => Ok(()),
        Some(Action::Run(_)) => Err(only_at_start(&format!("{verb} {object}"))),
        Some(_) => Err(format!("{verb} {object} is not supported by this version")),
        None => run(&mut Catalog::new(""), command).map(drop),
    }
}

/// Refuses a `DEFINE` or `ALTER` of what only start-up scripts can change.
pub fn check_changeable(command: &Command) -> Result<(), String> {
    let template = subject(command).filter(|subject| TEMPLATES.contains(subject));
    let mut of_security = ["CONNAUTH", "CHLAUTH"].into_iter();
    let fixed = (template.map(|(_, name)| format!("a change to {name}"))).or_else(|| {
        of_security
            .find(|word| command.parameter(word).is_some())
            .map(str::to_owned)
    });
    fixed.map_or(Ok(()), |what| Err(only_at_start(&what)))
}

pub fn only_at_start(what: &str) -> String {
    format!(
        "{what} cannot be used while the gateway runs; put it in a start-up script, which SIGHUP reloads"
    )
}

/// Gives the warnings.
fn run(catalog: &mut Catalog, command: &Command) -> Result<Vec<String>, String> {
    let (source, mut report) = (Source::new(String::new(), String::new()), Report::default());
    Script {
        source: &source,
        report: &mut report,
    }
    .run(catalog, command);
    match report.finish() {
        Ok(warnings) => Ok(warnings.into_iter().map(|found| found.message).collect()),
        Err(mistakes) => {
            let errors = mistakes.0.into_iter().filter(|found| found.is_error());
            let told = errors.take(ERRORS_TOLD_MAX).map(|found| found.message);
            Err(Vec::from_iter(told).join("; "))
        }
    }
}

impl Baseline {
    pub(in crate::config) fn note(&mut self, command: &Command) {
        if let Some((family, name)) = subject(command) {
            let keywords = command.parameters.iter().map(|found| &found.keyword.text);
            let stated = self.stated.entry((family, name.to_owned())).or_default();
            stated.extend(keywords.map(|word| word.replace("NOSHARE", "SHARE")));
        }
    }

    pub(in crate::config) fn keep(&mut self, definitions: &Definitions) {
        self.definitions = Some(definitions.clone());
    }

    fn of_files(&self, family: Family, name: &str) -> Option<Object> {
        self.definitions.as_ref()?.object(family, name)
    }

    /// What a `DEFINE` or `ALTER` makes of its object. `known` has the objects that can matter:
    /// the one of that name, any that it is like, its type's system object, and a topic's peers.
    pub fn define(
        &self,
        command: &Command,
        known: Vec<(String, Object)>,
    ) -> Result<Defined, String> {
        let mut catalog = Catalog::new("");
        let template = |(family, name)| Some((str::to_owned(name), self.of_files(family, name)?));
        for (name, object) in TEMPLATES.into_iter().filter_map(template).chain(known) {
            catalog.definitions.insert(&name, object);
        }
        let subject = subject(command);
        let old = subject.and_then(|(family, name)| catalog.definitions.object(family, name));
        let warnings = run(&mut catalog, command)?;
        let defined = subject
            .and_then(|(family, name)| Some((name, catalog.definitions.object(family, name)?)));
        let (name, mut object) = defined.ok_or_else(|| warnings.join("; "))?;
        if object.kind() != command.object.keyword.text {
            return Err("LIKE names an object of another type".to_owned());
        }
        keep_unspoken(&mut object, old);
        // What the files have given is not recorded, so that they can take it away again.
        let given = (self.of_files(object.family(), name))
            .filter(|given| given.kind() == object.kind())
            .map(|given| settings_of(&given));
        let attributes = settings_of(&object)
            .into_iter()
            .filter(|own| own.0 == "CHLTYPE" || !given.iter().flatten().any(|one| one == own))
            .map(|(keyword, value)| match value {
                Value::Bool(true) => (keyword.to_owned(), None),
                Value::Bool(false) => (format!("NO{keyword}"), None),
                Value::String(text) => (keyword.to_owned(), Some(text)),
                number => (keyword.to_owned(), Some(number.to_string())),
            });
        let record = ObjectRecord {
            family: object.family(),
            name: name.to_owned(),
            kind: object.kind().to_owned(),
            amends_files: given.is_some(),
            attributes: attributes.collect(),
        };
        Ok(Defined {
            object,
            record,
            warnings,
        })
    }

    /// Adds the journal's objects to those of the files. Where both speak, the files win.
    pub fn restore(&self, definitions: &mut Definitions, records: &[ObjectRecord]) {
        let built_in = Definitions::new("");
        let dead_letter_queue = definitions.manager.dead_letter_queue.clone();
        for record in records {
            let (family, name) = (record.family, record.name.as_str());
            let of_files = definitions.object(family, name);
            let fixed = of_files
                .as_ref()
                .map(|object| self.fixed_keywords(record, object, &built_in));
            let is_free = |keyword: &str| {
                let keyword = keyword.replace("NOSHARE", "SHARE");
                let is_fixed = |fixed: &BTreeSet<String>| {
                    fixed.contains(&keyword) || RESETTING.iter().any(|word| fixed.contains(*word))
                };
                keyword == "CHLTYPE" || !fixed.as_ref().is_some_and(is_fixed)
            };
            let attributes = record
                .attributes
                .iter()
                .filter(|(keyword, _)| is_free(keyword));
            let command = Command::new(
                if of_files.is_some() || record.amends_files {
                    "ALTER"
                } else {
                    "DEFINE"
                },
                Parameter::new(&record.kind, Some(name).filter(|name| !name.is_empty())),
                attributes
                    .map(|(keyword, value)| Parameter::new(keyword, value.as_deref()))
                    .collect(),
            );
            let string = command.parameter("TOPICSTR").and_then(|it| single(it).ok());
            let topics = (definitions.topics.iter())
                .take_while(|_| string.is_some())
                .filter(|(_, topic)| string == Some(&*topic.string));
            let topics = topics.map(|(name, topic)| (name.clone(), Object::Topic(topic.clone())));
            let known = topics.chain(of_files.map(|object| (name.to_owned(), object)));
            match self.define(&command, known.collect()) {
                Ok(_)
                    if family == Family::Channel
                        && definitions.message_channels.contains_key(name) =>
                {
                    warn!(
                        name,
                        "a sender or receiver has the name of a channel defined at run time"
                    );
                }
                Ok(defined) => definitions.insert(name, defined.object),
                Err(cause) => warn!(
                    "what was set for {} {} at run time is left out: {cause}",
                    record.kind,
                    quoted(name)
                ),
            }
        }
        if let Some(queue) = &definitions.manager.dead_letter_queue
            && !definitions.queues.contains_key(queue)
        {
            warn!(
                ?queue,
                "the DEADQ that was set at run time is no longer defined, and is left out"
            );
            definitions.manager.dead_letter_queue = dead_letter_queue;
        }
    }

    /// Those that a script names, and those to which another kind of file gives a value.
    fn fixed_keywords(
        &self,
        record: &ObjectRecord,
        object: &Object,
        built_in: &Definitions,
    ) -> BTreeSet<String> {
        let plain = built_in.object(record.family, &record.name);
        let defaults = settings_of(&plain.unwrap_or_else(|| object.blank()));
        let changed = settings_of(object)
            .into_iter()
            .filter(|setting| !defaults.contains(setting));
        let stated = self.stated.get(&(record.family, record.name.clone()));
        let stated = stated.into_iter().flatten().cloned();
        changed
            .map(|(keyword, _)| keyword.to_owned())
            .chain(stated)
            .collect()
    }
}

/// MQSC has no words for these, so `REPLACE` must not reset them, nor `LIKE` copy what no record holds.
fn keep_unspoken(object: &mut Object, old: Option<Object>) {
    match (old.unwrap_or_else(|| object.blank()), object) {
        (Object::Queue(old), Object::Queue(new)) => (new.rules, new.trace) = (old.rules, old.trace),
        (Object::Topic(old), Object::Topic(new)) => new.rules = old.rules,
        _ => {}
    }
}
