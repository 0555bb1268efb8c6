//! The definitions while they are being built, with the templates that new objects copy.

use super::diagnostics::{Report, quoted, suggestion};
use super::source::Place;
use super::values;
use crate::broker::definitions::{Definitions, QueueDefinition};

/// A template only: nothing can be put to it.
pub(super) const QUEUE_TEMPLATE: &str = "SYSTEM.DEFAULT.LOCAL.QUEUE";
pub(super) const ALIAS_TEMPLATE: &str = "SYSTEM.DEFAULT.ALIAS.QUEUE";
pub(super) const TOPIC_TEMPLATE: &str = "SYSTEM.DEFAULT.TOPIC";

pub(super) struct Catalog {
    pub definitions: Definitions,
    /// Where `DEADQ` was last set. A script may name the queue before it defines it.
    pub dead_letter_place: Option<Place>,
}

impl Catalog {
    pub fn new(name: &str) -> Self {
        let mut definitions = Definitions::new(name);
        definitions
            .queues
            .entry(QUEUE_TEMPLATE.to_owned())
            .or_default();
        definitions
            .aliases
            .entry(ALIAS_TEMPLATE.to_owned())
            .or_default();
        definitions
            .topics
            .entry(TOPIC_TEMPLATE.to_owned())
            .or_default();
        Self {
            definitions,
            dead_letter_place: None,
        }
    }

    /// Local queues, aliases and models share one name space.
    pub fn queue_name(&self, text: &str, noun: &str) -> Result<String, String> {
        let name = values::object_name(text)?;
        let Definitions {
            queues,
            aliases,
            models,
            ..
        } = &self.definitions;
        let holders = [
            ("queue", queues.contains_key(&name)),
            ("alias", aliases.contains_key(&name)),
            ("model", models.contains_key(&name)),
        ];
        match holders.iter().find(|(kind, holds)| *holds && *kind != noun) {
            Some((kind, _)) => Err(format!(
                "the {kind} {} has this name already",
                quoted(&name)
            )),
            None => Ok(name),
        }
    }

    /// The named queue, copied from the template if it is new.
    pub fn queue(&mut self, name: &str) -> &mut QueueDefinition {
        let queues = &mut self.definitions.queues;
        let template = queues.get(QUEUE_TEMPLATE).cloned().unwrap_or_default();
        queues.entry(name.to_owned()).or_insert(template)
    }

    pub fn finish(mut self, report: &mut Report) -> Definitions {
        self.definitions.queues.remove(QUEUE_TEMPLATE);
        self.definitions.aliases.remove(ALIAS_TEMPLATE);
        self.definitions.topics.remove(TOPIC_TEMPLATE);
        let dead_letter_queue = &self.definitions.manager.dead_letter_queue;
        if let (Some(queue), Some(place)) = (dead_letter_queue, &self.dead_letter_place) {
            report.accept(place, defined("queue", queue, &self.definitions.queues));
        }
        self.definitions
    }
}

/// Looks up an object that a setting refers to.
pub(super) fn defined<'a, T>(
    kind: &str,
    name: &str,
    objects: &'a std::collections::BTreeMap<String, T>,
) -> Result<&'a T, String> {
    objects.get(name).ok_or_else(|| {
        let nearest = suggestion(name, objects.keys().map(String::as_str));
        format!("{kind} {} is not defined{nearest}", quoted(name))
    })
}
