//! Applies MQSC scripts to the catalog.
//!
//! What has no effect here is a warning. What would leave the gateway more open than the script
//! intends is an error. A new command is a row in [`COMMANDS`], a new attribute one in `objects`.

mod attributes;
mod authority;
mod channels;
mod idle;
pub mod live;
mod objects;
mod rules;
pub mod shown;

use std::collections::BTreeMap;
use std::rc::Rc;

use mqgate_codecs::mqsc::{self, Command, Keyword, Parameter};

use self::attributes::{Attributes, choice, optional_name, single};
use super::catalog::{
    ALIAS_TEMPLATE, Catalog, QUEUE_TEMPLATE, REMOTE_TEMPLATE, TOPIC_TEMPLATE, defined,
};
use super::diagnostics::{Report, quoted, suggestion, unsupported};
use super::source::{Place, Source};
use super::values;
use crate::broker::definitions::{ChannelEnd, SYSTEM_CHANNEL, SYSTEM_MODEL};

enum Action {
    Run(fn(&mut Script<'_>, &mut Catalog, &Command)),
    Accept,
    NoEffect,
    OpensNoPort,
    Unsupported,
    Destroys,
    Unenforceable,
}

/// Verbs, object types and what to do. The first match counts.
const COMMANDS: &[(&str, &str, Action)] = &[
    ("DEFINE ALTER", "QLOCAL", Action::Run(local_queue)),
    ("DEFINE ALTER", "QALIAS", Action::Run(alias)),
    ("DEFINE ALTER", "QREMOTE", Action::Run(remote_queue)),
    ("DEFINE ALTER", "QMODEL", Action::Run(model)),
    ("DEFINE ALTER", "TOPIC", Action::Run(topic)),
    ("DEFINE ALTER", "CHANNEL", Action::Run(channel)),
    ("ALTER", "QMGR", Action::Run(manager)),
    (
        "DEFINE ALTER",
        "AUTHINFO",
        Action::Run(authority::authentication),
    ),
    ("DEFINE ALTER", "LISTENER", Action::OpensNoPort),
    ("START STOP DELETE", "LISTENER", Action::Accept),
    ("REFRESH", "SECURITY QMGR CLUSTER", Action::Accept),
    ("SET", "CHLAUTH", Action::Run(rules::set)),
    ("SET DELETE", "AUTHREC", Action::Run(authority::record)),
    ("SET", "POLICY", Action::Unenforceable),
    ("STOP", "CHANNEL", Action::Unenforceable),
    ("DEFINE ALTER", "SUB", Action::Unsupported),
    (
        "DEFINE ALTER",
        "PROCESS NAMELIST SERVICE COMMINFO STGCLASS",
        Action::NoEffect,
    ),
    ("CLEAR", "QLOCAL TOPICSTR", Action::Destroys),
    (
        "DELETE",
        "QLOCAL QALIAS QREMOTE QMODEL TOPIC SUB CHANNEL PROCESS NAMELIST SERVICE COMMINFO \
         STGCLASS AUTHINFO POLICY",
        Action::Destroys,
    ),
    ("RESET RESOLVE PURGE", "CHANNEL", Action::Destroys),
    ("START", "CHANNEL", Action::Run(channels::start)),
    ("START", "CHINIT SERVICE", Action::NoEffect),
    ("STOP", "SERVICE CONN", Action::NoEffect),
    ("PING", "CHANNEL QMGR", Action::NoEffect),
    ("RESET SUSPEND RESUME", "QMGR CLUSTER", Action::NoEffect),
    ("SET", "LOG", Action::NoEffect),
    (
        "DISPLAY",
        "QMGR QUEUE QLOCAL QALIAS QREMOTE QMODEL QCLUSTER TOPIC TCLUSTER SUB CHANNEL PROCESS \
         NAMELIST SERVICE LISTENER COMMINFO AUTHINFO AUTHREC AUTHSERV ENTAUTH CHLAUTH POLICY CONN \
         CLUSQMGR PUBSUB QSTATUS QMSTATUS CHSTATUS LSSTATUS SBSTATUS SVSTATUS TPSTATUS APSTATUS",
        Action::NoEffect,
    ),
];

const QUEUED_PUBSUB_TOPICS: [&str; 3] = [
    "SYSTEM.BROKER.ADMIN.STREAM",
    "SYSTEM.BROKER.DEFAULT.STREAM",
    "SYSTEM.BROKER.DEFAULT.SUBPOINT",
];
const MONITORING_TOPIC: &str = "SYSTEM.ADMIN.TOPIC";
const OTHER_CHANNEL_TYPES: &str = "SVR RQSTR CLNTCONN CLUSSDR CLUSRCVR AMQP MQTT";

pub(super) fn apply(source: &Rc<Source>, catalog: &mut Catalog, report: &mut Report) {
    let mut script = Script { source, report };
    for command in mqsc::parse(&source.text) {
        match command {
            Ok(command) => script.run(catalog, &command),
            Err(error) => {
                script
                    .report
                    .syntax_error(source, error.span, &error.problem.to_string())
            }
        }
    }
}

fn action_of(command: &Command) -> Option<&'static Action> {
    let (verb, object) = (&command.verb.text, &command.object.keyword.text);
    let mut rows = COMMANDS.iter();
    let row = rows.find(|(verbs, objects, _)| lists(verbs, verb) && lists(objects, object));
    row.map(|(.., action)| action)
}

struct Script<'a> {
    source: &'a Rc<Source>,
    report: &'a mut Report,
}

impl Script<'_> {
    fn place(&self, parameter: &Parameter) -> Place {
        self.source.place(parameter.span.clone())
    }

    fn run(&mut self, catalog: &mut Catalog, command: &Command) {
        let (verb, object) = (&command.verb, &command.object.keyword);
        let rows = || {
            COMMANDS
                .iter()
                .filter(|(verbs, ..)| lists(verbs, &verb.text))
        };
        if rows().next().is_none() {
            let verbs = COMMANDS
                .iter()
                .flat_map(|(verbs, ..)| verbs.split_whitespace());
            return self.unknown(verb, "an MQSC verb", verbs);
        }
        let Some(action) = action_of(command) else {
            let objects = rows().flat_map(|(_, objects, _)| objects.split_whitespace());
            return self.unknown(object, &format!("an object type of {}", verb.text), objects);
        };
        let place = self.source.place(verb.span.start..object.span.end);
        let what = format!("{} {}", verb.text, object.text);
        let reason = match action {
            Action::Run(run) => {
                catalog.baseline.note(command);
                return run(self, catalog, command);
            }
            Action::Accept => return,
            Action::Unenforceable => return self.report.error(&place, unenforceable(&what)),
            Action::NoEffect => format!("{what} has no effect here"),
            Action::OpensNoPort => "only [listen] and the flags open ports".to_owned(),
            Action::Unsupported => unsupported(&what),
            Action::Destroys => format!("{what} would destroy state at every start"),
        };
        self.skip(command, &place, &reason);
    }

    fn unknown<'k>(&mut self, word: &Keyword, what: &str, known: impl Iterator<Item = &'k str>) {
        let nearest = suggestion(&word.text, known);
        let message = format!("{} is not {what}{nearest}", quoted(&word.text));
        self.report
            .error(&self.source.place(word.span.clone()), message);
    }

    /// The name of the command's object.
    fn name(
        &mut self,
        command: &Command,
        check: impl FnOnce(&str) -> Result<String, String>,
    ) -> Option<String> {
        let name = single(&command.object).and_then(check);
        Some(
            self.report
                .accept(&self.place(&command.object), name)?
                .value,
        )
    }

    /// Also notes where the name stands, for later warnings.
    fn queue_name(
        &mut self,
        catalog: &mut Catalog,
        command: &Command,
        noun: &str,
    ) -> Option<String> {
        let name = self.name(command, |name| catalog.queue_name(name, noun))?;
        catalog
            .queue_places
            .insert(name.clone(), self.place(&command.object));
        Some(name)
    }

    /// What `DEFINE` or `ALTER` starts from. The caller keeps the object even if an attribute is
    /// wrong, so that later references to it raise no further errors.
    fn base<T: Clone>(
        &mut self,
        (noun, template): (&str, &str),
        name: &str,
        objects: &BTreeMap<String, T>,
        command: &Command,
    ) -> Option<T> {
        let alters = command.verb.text == "ALTER";
        if alters {
            self.report
                .accept(&self.place(&command.object), defined(noun, name, objects))?;
        }
        let like = command.parameter("LIKE").and_then(|like| {
            let model = single(like).and_then(|model| defined(noun, model, objects));
            Some(self.report.accept(&self.place(like), model)?.value)
        });
        let keeps_attributes = alters || command.parameter("REPLACE").is_none();
        let existing = objects.get(name).filter(|_| keeps_attributes);
        like.or(existing).or(objects.get(template)).cloned()
    }

    fn define<T: Clone>(
        &mut self,
        family: (&str, &str),
        attributes: &Attributes<T>,
        name: Option<String>,
        objects: &mut BTreeMap<String, T>,
        command: &Command,
    ) {
        if let Some(name) = name
            && let Some(mut object) = self.base(family, &name, objects, command)
        {
            self.set_attributes(attributes, &mut object, command);
            objects.insert(name, object);
        }
    }
}

fn local_queue(script: &mut Script<'_>, catalog: &mut Catalog, command: &Command) {
    let name = script.queue_name(catalog, command, "queue");
    let queues = &mut catalog.definitions.queues;
    let old = name.as_ref().and_then(|name| queues.get(name));
    // They are a descriptor's, and MQSC has no words for them, so `REPLACE` must not reset them.
    let rules = old.map(|queue| queue.rules.clone());
    script.define(
        ("queue", QUEUE_TEMPLATE),
        &objects::LOCAL_QUEUE,
        name.clone(),
        queues,
        command,
    );
    if let Some((queue, rules)) = name.and_then(|name| queues.get_mut(&name)).zip(rules) {
        queue.rules = rules;
    }
}

fn alias(script: &mut Script<'_>, catalog: &mut Catalog, command: &Command) {
    let name = script.queue_name(catalog, command, "alias");
    let aliases = &mut catalog.definitions.aliases;
    script.define(
        ("alias", ALIAS_TEMPLATE),
        &objects::ALIAS,
        name,
        aliases,
        command,
    );
}

fn remote_queue(script: &mut Script<'_>, catalog: &mut Catalog, command: &Command) {
    let name = script.queue_name(catalog, command, "remote queue");
    let aliases = &mut catalog.definitions.aliases;
    script.define(
        ("remote queue", REMOTE_TEMPLATE),
        &objects::REMOTE_QUEUE,
        name.clone(),
        aliases,
        command,
    );
    // LIKE may have named an alias.
    if let Some(queue) = name.and_then(|name| aliases.get_mut(&name)) {
        queue.remote.get_or_insert_default();
    }
}

/// A model has the attributes of a local queue, and `DEFTYPE`.
fn model(script: &mut Script<'_>, catalog: &mut Catalog, command: &Command) {
    let Some(name) = script.name(command, |name| catalog.queue_name(name, "model")) else {
        return;
    };
    let models = &mut catalog.definitions.models;
    let Some(mut model) = script.base(("model", SYSTEM_MODEL), &name, models, command) else {
        return;
    };
    let mut of_queue = command.clone();
    for kind in of_queue
        .parameters
        .extract_if(.., |found| found.keyword.text == "DEFTYPE")
    {
        let permanent = choice(&kind, &[("TEMPDYN", false), ("PERMDYN", true)]);
        let permanent = script.report.accept(&script.place(&kind), permanent);
        model.permanent = permanent.is_some_and(|permanent| permanent.value);
    }
    script.set_attributes(&objects::LOCAL_QUEUE, &mut model.queue, &of_queue);
    models.insert(name, model);
}

fn topic(script: &mut Script<'_>, catalog: &mut Catalog, command: &Command) {
    let Some(name) = script.name(command, values::object_name) else {
        return;
    };
    // Two of these stand for the root, where a right on them would cover every topic.
    if QUEUED_PUBSUB_TOPICS.contains(&name.as_str()) {
        let place = script.place(&command.object);
        return script.list_idle(command, &place, unsupported("queued publish/subscribe"));
    }
    // Its WILDCARD(BLOCK) hides what the queue manager publishes there, which here is nothing.
    let mut command = command.clone();
    (command.parameters)
        .retain(|found| name != MONITORING_TOPIC || found.keyword.text != "WILDCARD");
    let command = &command;
    let topics = &mut catalog.definitions.topics;
    let rules = topics.get(&name).map(|topic| topic.rules.clone());
    script.define(
        ("topic", TOPIC_TEMPLATE),
        &objects::TOPIC,
        Some(name.clone()),
        topics,
        command,
    );
    if let Some((topic, rules)) = topics.get_mut(&name).zip(rules) {
        topic.rules = rules;
    }
    // Only system topics stand for the root, and a node with two topics would have two sets of rights.
    let Some(string) = topics.get(&name).map(|topic| &topic.string) else {
        return;
    };
    let twin = topics
        .iter()
        .find(|(other, topic)| **other != name && topic.string == *string);
    let message = match twin {
        _ if command.verb.text == "ALTER" && command.parameter("TOPICSTR").is_none() => return,
        _ if string.is_empty() && name.starts_with("SYSTEM.") => return,
        _ if string.is_empty() => "a topic needs a TOPICSTR".to_owned(),
        Some((twin, _)) => format!("topic {} has this TOPICSTR already", quoted(twin)),
        None => return,
    };
    script.report.error(&script.place(&command.object), message);
}

fn channel(script: &mut Script<'_>, catalog: &mut Catalog, command: &Command) {
    let Some(kind) = command.parameter("CHLTYPE") else {
        let place = script.place(&command.object);
        return script
            .report
            .error(&place, "a channel needs a type, such as CHLTYPE(SVRCONN)");
    };
    let place = script.place(kind);
    match single(kind).map(str::to_ascii_uppercase).as_deref() {
        Ok("SVRCONN") => {
            let name = channels::name(script, catalog, command, None);
            let channels = &mut catalog.definitions.channels;
            script.define(
                ("channel", SYSTEM_CHANNEL),
                &objects::SERVER_CONNECTION,
                name,
                channels,
                command,
            );
        }
        Ok("SDR") => channels::define(script, catalog, command, ChannelEnd::Sender),
        Ok("RCVR") => channels::define(script, catalog, command, ChannelEnd::Receiver),
        Ok(kind) if lists(OTHER_CHANNEL_TYPES, kind) => {
            script.skip(command, &place, &unsupported(&format!("CHLTYPE({kind})")));
        }
        Ok(kind) => {
            let nearest = suggestion(
                kind,
                OTHER_CHANNEL_TYPES
                    .split(' ')
                    .chain(["SVRCONN", "SDR", "RCVR"]),
            );
            let message = format!("{} is not a channel type{nearest}", quoted(kind));
            script.report.error(&place, message);
        }
        Err(message) => script.report.error(&place, message),
    }
}

fn manager(script: &mut Script<'_>, catalog: &mut Catalog, command: &Command) {
    if !command.object.values.is_empty() {
        script
            .report
            .error(&script.place(&command.object), "QMGR takes no name");
    }
    script.set_attributes(&objects::MANAGER, &mut catalog.definitions.manager, command);
    if let Some(parameter) = command.parameter("DEADQ") {
        catalog.dead_letter_place = Some(script.place(parameter));
    }
    if let Some(parameter) = command.parameter("CONNAUTH") {
        catalog.authentication_name = script
            .report
            .accept(&script.place(parameter), optional_name(parameter));
    }
    if let Some(parameter) = command.parameter("CHLAUTH") {
        let enabled = script.report.accept(
            &script.place(parameter),
            choice(parameter, objects::ENABLED),
        );
        catalog.rules_enabled = enabled.is_none_or(|enabled| enabled.value);
    }
}

fn lists(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|listed| listed == word)
}

fn unenforceable(what: &str) -> String {
    format!("this version cannot enforce {what}, and ignoring it would weaken security")
}
