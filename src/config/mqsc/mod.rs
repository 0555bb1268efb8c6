//! Applies MQSC scripts to the catalog.
//!
//! What has no effect here is a warning. What would leave the gateway more open than the script
//! intends is an error. A new command is a row in [`COMMANDS`], a new attribute one in `objects`.

mod attributes;
mod objects;

use std::collections::BTreeMap;
use std::rc::Rc;

use mqgate_codecs::mqsc::{self, Command, Keyword, Parameter};

use self::attributes::{Attributes, single};
use super::catalog::{Catalog, QUEUE_TEMPLATE, defined};
use super::diagnostics::{Report, quoted, suggestion, unsupported};
use super::source::{Place, Source};
use super::values;
use crate::broker::definitions::SYSTEM_CHANNEL;

enum Action {
    Run(fn(&mut Script<'_>, &mut Catalog, &Command)),
    Accept,
    NoEffect,
    Unsupported,
    Destroys,
    Unenforceable,
}

/// Verbs, object types and what to do. The first match counts.
const COMMANDS: &[(&str, &str, Action)] = &[
    ("DEFINE ALTER", "QLOCAL", Action::Run(local_queue)),
    ("DEFINE ALTER", "CHANNEL", Action::Run(channel)),
    ("ALTER", "QMGR", Action::Run(manager)),
    ("DEFINE ALTER", "AUTHINFO", Action::Run(authentication)),
    ("DEFINE ALTER START STOP DELETE", "LISTENER", Action::Accept),
    ("REFRESH", "SECURITY QMGR CLUSTER", Action::Accept),
    ("SET", "CHLAUTH AUTHREC POLICY", Action::Unenforceable),
    ("DELETE", "AUTHREC", Action::Unenforceable),
    ("STOP", "CHANNEL", Action::Unenforceable),
    (
        "DEFINE ALTER",
        "QALIAS QREMOTE QMODEL TOPIC SUB",
        Action::Unsupported,
    ),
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
    ("START", "CHANNEL CHINIT SERVICE", Action::NoEffect),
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

const OTHER_CHANNEL_TYPES: &str = "SDR SVR RCVR RQSTR CLNTCONN CLUSSDR CLUSRCVR AMQP MQTT";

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

struct Script<'a> {
    source: &'a Rc<Source>,
    report: &'a mut Report,
}

/// An object type whose instances have names and copy a template.
struct Family<T: 'static> {
    noun: &'static str,
    template: &'static str,
    name: fn(&str) -> Result<String, String>,
    attributes: Attributes<T>,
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
        let Some((.., action)) = rows().find(|(_, objects, _)| lists(objects, &object.text)) else {
            let objects = rows().flat_map(|(_, objects, _)| objects.split_whitespace());
            return self.unknown(object, &format!("an object type of {}", verb.text), objects);
        };
        let place = self.source.place(verb.span.start..object.span.end);
        let what = format!("{} {}", verb.text, object.text);
        let reason = match action {
            Action::Run(run) => return run(self, catalog, command),
            Action::Accept => return,
            Action::Unenforceable => return self.report.error(&place, unenforceable(&what)),
            Action::NoEffect => format!("{what} has no effect here"),
            Action::Unsupported => unsupported(&what),
            Action::Destroys => format!("{what} would destroy state at every start"),
        };
        self.skip(&place, &reason);
    }

    fn skip(&mut self, place: &Place, reason: &str) {
        self.report.warn(place, format!("skipped: {reason}"));
    }

    fn unknown<'k>(&mut self, word: &Keyword, what: &str, known: impl Iterator<Item = &'k str>) {
        let nearest = suggestion(&word.text, known);
        let message = format!("{} is not {what}{nearest}", quoted(&word.text));
        self.report
            .error(&self.source.place(word.span.clone()), message);
    }

    /// `DEFINE` or `ALTER`. The object is kept even if an attribute is wrong, so that later
    /// references to it raise no further errors.
    fn define<T: Clone>(
        &mut self,
        family: &Family<T>,
        objects: &mut BTreeMap<String, T>,
        command: &Command,
    ) -> Option<()> {
        let place = self.place(&command.object);
        let name = single(&command.object).and_then(family.name);
        let name = self.report.accept(&place, name)?.value;
        let alters = command.verb.text == "ALTER";
        if alters {
            self.report
                .accept(&place, defined(family.noun, &name, objects))?;
        }
        let like = command.parameter("LIKE").and_then(|like| {
            let model = single(like).and_then(|model| defined(family.noun, model, objects));
            Some(self.report.accept(&self.place(like), model)?.value)
        });
        let keeps_attributes = alters || command.parameter("REPLACE").is_none();
        let existing = objects.get(&name).filter(|_| keeps_attributes);
        let mut object = like.or(existing).or(objects.get(family.template))?.clone();
        self.set_attributes(&family.attributes, &mut object, command);
        objects.insert(name, object);
        Some(())
    }
}

fn local_queue(script: &mut Script<'_>, catalog: &mut Catalog, command: &Command) {
    let family = Family {
        noun: "queue",
        template: QUEUE_TEMPLATE,
        name: values::object_name,
        attributes: objects::LOCAL_QUEUE,
    };
    script.define(&family, &mut catalog.definitions.queues, command);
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
            let family = Family {
                noun: "channel",
                template: SYSTEM_CHANNEL,
                name: values::channel_name,
                attributes: objects::SERVER_CONNECTION,
            };
            script.define(&family, &mut catalog.definitions.channels, command);
        }
        Ok(kind) if lists(OTHER_CHANNEL_TYPES, kind) => {
            script.skip(&place, &unsupported(&format!("CHLTYPE({kind})")));
        }
        Ok(kind) => {
            let nearest = suggestion(kind, OTHER_CHANNEL_TYPES.split(' ').chain(["SVRCONN"]));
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
}

/// A queue manager's default `CONNAUTH` already names an `AUTHINFO`, so altering that object alone
/// can demand logins.
fn authentication(script: &mut Script<'_>, _: &mut Catalog, command: &Command) {
    script.set_attributes(&objects::AUTHENTICATION, &mut (), command);
}

fn lists(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|listed| listed == word)
}

fn unenforceable(what: &str) -> String {
    format!("this version cannot enforce {what}, and ignoring it would weaken security")
}
