//! WebLogic's JMS module descriptors, as definitions and JNDI names.
//!
//! They are applied before the MQSC scripts, which can so alter what they define.

mod destination;
mod directory;
mod factory;
mod values;
mod xml;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use self::destination::{Parts, Settings};
use self::directory::dotted;
pub use self::directory::{Binding, Directory};
use self::xml::{Descriptor, Element};
use super::catalog::{Catalog, defined};
use super::diagnostics::{Report, quoted};
use super::source::{Placed, Source};
use crate::broker::definitions::{AliasDefinition, Definitions, Remote, TopicDefinition};
use crate::message::queue_name;

const QUEUES: [&str; 2] = ["queue", "uniform-distributed-queue"];
const TOPICS: [&str; 2] = ["topic", "uniform-distributed-topic"];

/// What all the descriptors have defined so far.
#[derive(Default)]
pub(super) struct Modules {
    directory: Directory,
    /// The gateway's names for their destinations.
    taken: BTreeSet<String>,
    /// The remote queues that stand for imported destinations.
    imported: Vec<String>,
    /// Dotted JNDI names that other gateways may forward to, and the objects that they stand for.
    exported: Vec<(Placed<String>, AliasDefinition)>,
}

/// One descriptor while it is applied.
struct Module<'a> {
    all: &'a mut Modules,
    catalog: &'a mut Catalog,
    report: &'a mut Report,
}

/// A queue or topic of the module.
struct Local<'a> {
    element: Element<'a>,
    /// At the gateway.
    name: String,
    is_queue: bool,
    settings: Settings,
}

impl Modules {
    pub fn apply(&mut self, source: &Rc<Source>, catalog: &mut Catalog, report: &mut Report) {
        let Some(descriptor) = Descriptor::parse(source, report) else {
            return;
        };
        let root = descriptor.root();
        let mut module = Module {
            all: self,
            catalog,
            report,
        };
        let locals = module.read_locals(root);
        for local in locals.values() {
            module.define(local, &locals);
        }
        module.warn_of_shared_quotas(&locals);
        module.bind_weighted(root, &locals);
        module.import(root);
        for element in root.children(&["connection-factory"]) {
            let settings = factory::settings(element, module.report);
            module.bind_jndi_names(element, &Binding::Factory(settings));
        }
        descriptor.list_unread(report);
    }

    /// For when every source has been applied.
    pub fn finish(self, catalog: &mut Catalog, report: &mut Report) -> Directory {
        for (jndi, alias) in self.exported {
            export(&jndi, alias, &mut catalog.definitions, report);
        }
        let aliases = &mut catalog.definitions.aliases;
        // A remote context bears a name of WebLogic's, which a script may map to a gateway's.
        for name in &self.imported {
            let context = aliases.get(name).and_then(|queue| queue.remote.as_ref());
            let mapped = context.and_then(|context| aliases.get(&context.manager));
            let mapped = mapped.filter(|alias| alias.target.is_empty());
            if let Some(remote) = mapped.and_then(|alias| alias.remote.clone())
                && let Some(queue) = aliases.get_mut(name)
            {
                queue.remote = Some(remote);
            }
        }
        self.directory
    }
}

/// A gateway that imports a destination knows only its JNDI name, so that has to be a queue's too.
fn export(
    jndi: &Placed<String>,
    alias: AliasDefinition,
    definitions: &mut Definitions,
    report: &mut Report,
) {
    let name = queue_name(&jndi.value);
    let leads_there = match definitions.aliases.get(&name) {
        Some(known) => known.target == alias.target,
        None if definitions.queues.contains_key(&name)
            || definitions.models.contains_key(&name) =>
        {
            name == alias.target && !alias.target_is_topic
        }
        None => {
            definitions.aliases.insert(name, alias);
            return;
        }
    };
    if !leads_there {
        let message = format!(
            "what other gateways forward to this JNDI name goes to {}, which is another destination",
            quoted(&name)
        );
        report.warn(&jndi.place, message);
    }
}

impl Local<'_> {
    fn binding(&self) -> Binding {
        if self.is_queue {
            Binding::Queue(self.name.clone())
        } else {
            Binding::Topic(self.name.clone())
        }
    }
}

impl Module<'_> {
    /// By their names in the module, since references may point forward.
    fn read_locals<'a>(&mut self, root: Element<'a>) -> BTreeMap<String, Local<'a>> {
        let parts = Parts::read(root, self.report);
        let mut locals = BTreeMap::new();
        for element in root.children(&[QUEUES, TOPICS].concat()) {
            let is_queue = QUEUES.contains(&element.tag());
            let settings = parts.settings(element, is_queue, self.report);
            if let Some(resource) = element.name(self.report)
                && let Some(name) = self.claim(&resource, is_queue.then_some("queue"))
            {
                let local = Local {
                    element,
                    name,
                    is_queue,
                    settings,
                };
                locals.insert(resource.value, local);
            } else {
                // It has its error, and is not also listed as without effect.
                element.children(&["jndi-name", "local-jndi-name"]);
            }
        }
        locals
    }

    /// The gateway's name for a destination. The noun is its kind in the name space of queues.
    fn claim(&mut self, resource: &Placed<String>, noun: Option<&str>) -> Option<String> {
        let name = queue_name(&resource.value);
        if !self.all.taken.insert(name.clone()) {
            let message = format!(
                "another destination is named {} at the gateway, where all modules share their names: rename one",
                quoted(&name)
            );
            self.report.error(&resource.place, message);
            return None;
        }
        if let Some(noun) = noun {
            self.report
                .accept(&resource.place, self.catalog.queue_name(&name, noun))?;
            self.catalog
                .queue_places
                .insert(name.clone(), resource.place.clone());
        }
        if name != resource.value {
            let message = format!(
                "MQ cannot hold this name, so at the gateway it is {}",
                quoted(&name)
            );
            self.report.warn(&resource.place, message);
        }
        Some(name)
    }

    fn define(&mut self, local: &Local, locals: &BTreeMap<String, Local>) {
        let mut queue = local.settings.queue.clone();
        queue.rules.error_queue = self.error_queue(local, locals);
        let (name, definitions) = (local.name.clone(), &mut self.catalog.definitions);
        if local.is_queue {
            definitions.queues.insert(name, queue);
        } else {
            let topic = TopicDefinition {
                string: name.clone(),
                rules: Some(queue.rules),
                ..TopicDefinition::default()
            };
            definitions.topics.insert(name, topic);
        }
        self.bind_destination(local.element, local);
    }

    fn error_queue(&mut self, local: &Local, locals: &BTreeMap<String, Local>) -> Option<String> {
        let Placed { value: name, place } = local.settings.error_destination.as_ref()?;
        let found = defined("error destination", name, locals).and_then(|found| match found {
            // An error queue often shares the template that names it.
            _ if found.name == local.name => Ok(None),
            _ if found.settings.queue.rules.unit_of_work => Err(format!(
                "{} has SingleMessageDelivery, and would hide the parts of an incomplete unit",
                quoted(name)
            )),
            _ => Ok(Some(found)),
        });

        let found = self.report.accept(place, found)?.value?;
        if !found.is_queue {
            let message = "a topic cannot be an error destination: the dead-letter queue is used";
            self.report.warn(place, message);
        }
        found.is_queue.then(|| found.name.clone())
    }

    fn warn_of_shared_quotas(&mut self, locals: &BTreeMap<String, Local>) {
        let mut users = BTreeMap::new();
        let queues = locals.values().filter(|local| local.is_queue);
        for quota in queues.filter_map(|queue| queue.settings.shared_quota.as_ref()) {
            let count = users.entry(&quota.value).or_insert(0);
            *count += 1;
            if *count == 2 {
                let message =
                    "a quota is not shared: each of its queues may hold that many messages";
                self.report.warn(&quota.place, message);
            }
        }
    }

    /// The older distributed destinations list their members, and here stand for the first.
    fn bind_weighted(&mut self, root: Element, locals: &BTreeMap<String, Local>) {
        for element in root.children(&["distributed-queue", "distributed-topic"]) {
            let members = element.children(&[&format!("{}-member", element.tag())]);
            let names: Vec<_> = (members.iter())
                .filter_map(|member| {
                    (member.text_at("physical-destination-name", self.report))
                        .or_else(|| member.name(self.report))
                })
                .collect();
            let Some(first) = names.first() else {
                self.report
                    .warn(&element.place(), "without members this has no effect");
                continue;
            };
            if let Some(second) = names.get(1) {
                let message =
                    "only the first member gets the messages of a distributed destination";
                self.report.warn(&second.place, message);
            }
            let member = defined("member", &first.value, locals);
            if let Some(member) = self.report.accept(&first.place, member) {
                self.bind_destination(element, member.value);
            }
        }
    }

    fn import(&mut self, root: Element) {
        for group in root.children(&["saf-imported-destinations"]) {
            let prefix = group.text_at("jndi-prefix", self.report);
            let prefix = prefix.map(|prefix| prefix.value).unwrap_or_default();
            let destinations = group.children(&["saf-queue", "saf-topic"]);
            let Some(context) = group.text_at("saf-remote-context", self.report) else {
                let message = "<saf-imported-destinations> needs a <saf-remote-context>";
                self.report.error(&group.place(), message);
                continue;
            };
            for element in destinations {
                self.import_one(element, &prefix, &context.value);
            }
        }
        // Only a context's name counts: the channel's definition has the address.
        root.children(&["saf-remote-context"]);
    }

    fn import_one(&mut self, element: Element, prefix: &str, context: &str) -> Option<()> {
        element.accept_only("persistent-qos", "Exactly-Once");
        let local = element.text_at("local-jndi-name", self.report);
        let Some(remote) = element.text_at("remote-jndi-name", self.report) else {
            let message = format!("<{}> needs a <remote-jndi-name>", element.tag());
            self.report.error(&element.place(), message);
            return None;
        };
        let resource = element.name(self.report)?;
        let name = self.claim(&resource, Some("remote queue"))?;
        let queue = AliasDefinition {
            remote: Some(Remote {
                manager: queue_name(context),
                transmission_queue: None,
            }),
            ..alias_for(queue_name(&dotted(&remote.value)))
        };
        self.catalog.definitions.aliases.insert(name.clone(), queue);
        self.all.imported.push(name.clone());
        let binding = match element.tag() {
            "saf-queue" => Binding::Queue(name),
            _ => Binding::ImportedTopic(name),
        };
        let jndi = local.unwrap_or(remote);
        self.bind_jndi(
            &jndi.place.holding(format!("{prefix}{}", jndi.value)),
            &binding,
        );
        self.bind_resource(resource, &binding);
        Some(())
    }

    /// Gives the element's names to a destination.
    fn bind_destination(&mut self, element: Element, local: &Local) {
        let binding = local.binding();
        let identifier = element.text_at("jms-create-destination-identifier", self.report);
        for name in element.name(self.report).into_iter().chain(identifier) {
            self.bind_resource(name, &binding);
        }
        for jndi in self.bind_jndi_names(element, &binding) {
            if local.settings.is_exported {
                let alias = AliasDefinition {
                    target_is_topic: !local.is_queue,
                    ..alias_for(local.name.clone())
                };
                self.all.exported.push((jndi, alias));
            }
        }
    }

    fn bind_resource(&mut self, name: Placed<String>, binding: &Binding) {
        let known = self
            .all
            .directory
            .resources
            .insert(name.value, binding.clone());
        if known.is_some_and(|known| known != *binding) {
            self.report
                .error(&name.place, "another destination has this name");
        }
    }

    /// Gives the names that it has bound, dotted.
    fn bind_jndi_names(&mut self, element: Element, binding: &Binding) -> Vec<Placed<String>> {
        let names = ["jndi-name", "local-jndi-name"]
            .into_iter()
            .filter_map(|tag| {
                let name = element.text_at(tag, self.report)?;
                self.bind_jndi(&name, binding)
            });
        names.collect()
    }

    fn bind_jndi(&mut self, name: &Placed<String>, binding: &Binding) -> Option<Placed<String>> {
        let key = dotted(&name.value);
        let known = self.all.directory.jndi.insert(key.clone(), binding.clone());
        let result = match known {
            _ if key.is_empty() => Err(format!("{} is not a JNDI name", quoted(&name.value))),
            Some(known) if known != *binding => Err(format!(
                "something else has the JNDI name {} already",
                quoted(&name.value)
            )),
            _ => Ok(key),
        };
        self.report.accept(&name.place, result)
    }
}

fn alias_for(target: String) -> AliasDefinition {
    let queue = Settings::default().queue;
    AliasDefinition {
        target,
        default_priority: queue.default_priority,
        default_persistent: queue.default_persistent,
        ..AliasDefinition::default()
    }
}
