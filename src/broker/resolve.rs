//! What a name stands for.

use super::definitions::{AliasDefinition, PropertyControl};
use super::queue::QueueId;
use super::session::Target;
use super::{Broker, HandleId, Refusal};
use crate::message::Address;

/// What a put or get takes from the object that was opened, where the application says nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Defaults {
    pub priority: u8,
    pub persistent: bool,
    pub property_control: PropertyControl,
}

impl Broker {
    /// Gives the alias on the way too, if there is one.
    pub(super) fn resolve(&self, address: &Address) -> Result<(Target, Option<String>), Refusal> {
        let name = self.local_name(address)?;
        if let Some(queue) = self.queue_ids.get(name) {
            return Ok((Target::Queue(*queue), None));
        } else if self.models.contains_key(name) {
            return Err(Refusal::IsModel(name.to_owned()));
        }
        let alias = self
            .aliases
            .get(name)
            .ok_or_else(|| Refusal::UnknownQueue(name.to_owned()))?;
        let target = if alias.target_is_topic {
            self.topics
                .definitions
                .get(&alias.target)
                .map(|topic| Target::Topic(topic.string.clone()))
        } else if self.aliases.contains_key(&alias.target)
            || self.models.contains_key(&alias.target)
        {
            return Err(Refusal::BadAliasTarget(name.to_owned()));
        } else {
            self.queue_ids
                .get(&alias.target)
                .copied()
                .map(Target::Queue)
        };
        Ok((
            target.ok_or_else(|| Refusal::UnknownAliasTarget(name.to_owned()))?,
            Some(name.to_owned()),
        ))
    }

    /// Whether an address can be opened. Gives the topic, if it is an alias of one.
    pub fn check_address(&self, address: &Address) -> Result<Option<String>, Refusal> {
        Ok(match self.resolve(address)?.0 {
            Target::Topic(topic) => Some(topic),
            Target::Queue(_) | Target::Subscription(_) => None,
        })
    }

    /// For the messages that the broker itself sends.
    pub(super) fn resolve_queue(&self, address: &Address) -> Result<QueueId, Refusal> {
        let (target, alias) = self.resolve(address)?;
        self.check_alias(
            alias.as_deref(),
            |alias| alias.put_enabled,
            Refusal::PutInhibited,
        )?;
        target.queue().ok_or(Refusal::WrongKindOfObject)
    }

    pub(super) fn local_name<'a>(&self, address: &'a Address) -> Result<&'a str, Refusal> {
        if address.manager.is_empty() || address.manager == self.manager.name {
            Ok(&address.queue)
        } else {
            Err(Refusal::UnknownManager(address.manager.clone()))
        }
    }

    pub(super) fn check_alias(
        &self,
        name: Option<&str>,
        allows: fn(&AliasDefinition) -> bool,
        refusal: fn(String) -> Refusal,
    ) -> Result<(), Refusal> {
        match name.and_then(|name| self.aliases.get_key_value(name)) {
            Some((name, alias)) if !allows(alias) => Err(refusal(name.clone())),
            _ => Ok(()),
        }
    }

    /// The alias by which a handle was opened.
    pub fn alias_of(&self, handle: HandleId) -> Option<(&str, &AliasDefinition)> {
        let (name, alias) = self
            .aliases
            .get_key_value(self.handles.get(&handle)?.alias.as_ref()?)?;
        Some((name, alias))
    }

    /// They come from the first definition on the way.
    pub fn defaults(&self, handle: HandleId) -> Result<Defaults, Refusal> {
        let (priority, persistent, property_control) =
            if let Some((_, alias)) = self.alias_of(handle) {
                (
                    alias.default_priority,
                    alias.default_persistent,
                    alias.property_control,
                )
            } else if let Some(topic) = self.topic_of(handle) {
                let priority = self.topics.inherited(topic, |topic| topic.default_priority);
                let persistent = self
                    .topics
                    .inherited(topic, |topic| topic.default_persistent);
                (
                    priority.unwrap_or(0),
                    persistent.unwrap_or(false),
                    PropertyControl::Compatible,
                )
            } else {
                let (_, queue) = self.queue_of(handle)?;
                (
                    queue.default_priority,
                    queue.default_persistent,
                    queue.property_control,
                )
            };
        Ok(Defaults {
            priority,
            persistent,
            property_control,
        })
    }
}
