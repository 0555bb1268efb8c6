//! What a name stands for.

use mqgate_codecs::mq::Reason;

use super::definitions::{AliasDefinition, PropertyControl};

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

/// Where a name leads.
pub(super) struct Resolved {
    pub target: Target,
    /// The aliases and remote queues on the way, first to last.
    pub aliases: Vec<String>,
    /// Set if the target is a transmission queue that leads there.
    pub destination: Option<Address>,
}

impl From<Target> for Resolved {
    fn from(target: Target) -> Self {
        Self {
            target,
            aliases: Vec::new(),
            destination: None,
        }
    }
}

impl Resolved {
    fn by_way_of(mut self, alias: &str) -> Self {
        self.aliases.insert(0, alias.to_owned());
        self
    }
}

/// What an open needs rights on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guarded {
    /// The name that was opened, or the transmission queue if that names another queue manager.
    pub queue: String,
    /// Set for an alias of a topic.
    pub topic: Option<String>,
}

impl Broker {
    /// The queue manager's name is resolved first, then the queue's.
    pub(super) fn resolve(&self, address: &Address) -> Result<Resolved, Refusal> {
        if let Ok(name) = self.local_name(address) {
            return self.resolve_here(name);
        }
        match self.aliases.get(&address.manager) {
            Some(AliasDefinition {
                remote: Some(remote),
                target,
                ..
            }) if target.is_empty() => {
                let renamed = Address {
                    queue: address.queue.clone(),
                    manager: remote.manager.clone(),
                };
                let resolved = match self.local_name(&renamed) {
                    Ok(name) => self.resolve_here(name),
                    Err(_) => self.resolve_elsewhere(renamed, remote.transmission_queue.as_deref()),
                };
                Ok(resolved?.by_way_of(&address.manager))
            }
            Some(_) => Err(Refusal::UnknownManager(address.manager.clone())),
            None => self.resolve_elsewhere(address.clone(), None),
        }
    }

    fn resolve_here(&self, name: &str) -> Result<Resolved, Refusal> {
        if let Some(queue) = self.queue_ids.get(name) {
            return Ok(Target::Queue(*queue).into());
        } else if self.models.contains_key(name) {
            return Err(Refusal::IsModel(name.to_owned()));
        } else if let Some(resolved) = self.resolve_asker(name) {
            return Ok(resolved);
        }
        let alias = self
            .aliases
            .get(name)
            .ok_or_else(|| Refusal::UnknownQueue(name.to_owned()))?;
        let (target, unknown) = (&alias.target, || {
            Refusal::UnknownAliasTarget(name.to_owned())
        });
        let resolved = if let Some(remote) = &alias.remote {
            let address = Address {
                queue: target.clone(),
                manager: remote.manager.clone(),
            };
            if target.is_empty() {
                return Err(Refusal::IsManagerAlias(name.to_owned()));
            } else if self.local_name(&address).is_ok() {
                return Err(Refusal::UnknownManager(address.manager));
            }
            self.resolve_elsewhere(address, remote.transmission_queue.as_deref())?
        } else if alias.target_is_topic {
            Target::Topic(
                self.topics
                    .definitions
                    .get(target)
                    .ok_or_else(unknown)?
                    .string
                    .clone(),
            )
            .into()
        } else if self.models.contains_key(target)
            || self
                .aliases
                .get(target)
                .is_some_and(|next| next.remote.is_none())
        {
            return Err(Refusal::BadAliasTarget(name.to_owned()));
        } else if self.aliases.contains_key(target) || self.queue_ids.contains_key(target) {
            self.resolve_here(target)?
        } else {
            return Err(unknown());
        };
        Ok(resolved.by_way_of(name))
    }

    /// Finds the transmission queue: the one named, the one named like the manager, or the default.
    fn resolve_elsewhere(
        &self,
        destination: Address,
        named: Option<&str>,
    ) -> Result<Resolved, Refusal> {
        let is_defined = |name: &str| {
            self.queue_ids.contains_key(name)
                || self.models.contains_key(name)
                || self.aliases.contains_key(name)
        };
        let is_manager_alias = |name: &str| {
            self.aliases
                .get(name)
                .is_some_and(|alias| alias.remote.is_some() && alias.target.is_empty())
        };
        let by_name = Some(destination.manager.as_str())
            .filter(|name| is_defined(name) && !is_manager_alias(name));
        let (name, [missing, wrong_type, wrong_usage]) =
            match (named.or(by_name), &self.manager.default_transmission_queue) {
                (Some(name), _) => (
                    name,
                    [
                        Reason::UNKNOWN_XMIT_Q,
                        Reason::XMIT_Q_TYPE_ERROR,
                        Reason::XMIT_Q_USAGE_ERROR,
                    ],
                ),
                (None, Some(name)) => (
                    name.as_str(),
                    [
                        Reason::UNKNOWN_DEF_XMIT_Q,
                        Reason::DEF_XMIT_Q_TYPE_ERROR,
                        Reason::DEF_XMIT_Q_USAGE_ERROR,
                    ],
                ),
                (None, None) => return Err(Refusal::UnknownManager(destination.manager)),
            };
        let reason = match self
            .queue_ids
            .get(name)
            .and_then(|id| Some((*id, self.queues.get(id)?)))
        {
            Some((id, queue)) if queue.definition.is_transmission => {
                return Ok(Resolved {
                    destination: Some(destination),
                    ..Target::Queue(id).into()
                });
            }
            Some(_) => wrong_usage,
            None if is_defined(name) => wrong_type,
            None => missing,
        };
        Err(Refusal::NotATransmissionQueue {
            name: name.to_owned(),
            reason,
        })
    }

    /// Whether an address can be opened, and whose rights that takes.
    pub fn check_address(&self, address: &Address) -> Result<Guarded, Refusal> {
        let resolved = self.resolve(address)?;
        let names_manager = resolved.destination.is_some() && self.local_name(address).is_err();
        Ok(match resolved.target {
            Target::Topic(topic) => Guarded {
                queue: address.queue.clone(),
                topic: Some(topic),
            },
            target => {
                let transmission = target
                    .queue()
                    .filter(|_| names_manager)
                    .and_then(|id| self.queues.get(&id));
                Guarded {
                    queue: transmission
                        .map_or(&address.queue, |queue| &queue.name)
                        .clone(),
                    topic: None,
                }
            }
        })
    }

    /// A reply address that names a remote queue here, and no manager, stands for that queue.
    pub(super) fn resolve_reply_address(&self, address: &mut Address) {
        if !address.manager.is_empty() {
            return;
        }
        if let Some(AliasDefinition {
            remote: Some(remote),
            target,
            ..
        }) = self.aliases.get(&address.queue)
            && !target.is_empty()
        {
            *address = Address {
                queue: target.clone(),
                manager: remote.manager.clone(),
            };
        }
        if address.manager.is_empty() {
            address.manager.clone_from(&self.manager.name);
        }
    }

    /// Where the handle's puts are bound, if that is another queue manager.
    pub fn destination_of(&self, handle: HandleId) -> Option<&Address> {
        self.handles.get(&handle)?.destination.as_ref()
    }

    pub(super) fn local_name<'a>(&self, address: &'a Address) -> Result<&'a str, Refusal> {
        if address.manager.is_empty() || address.manager == self.manager.name {
            Ok(&address.queue)
        } else {
            Err(Refusal::UnknownManager(address.manager.clone()))
        }
    }

    /// Any alias on the way can inhibit.
    pub(super) fn check_aliases(
        &self,
        names: &[String],
        allows: fn(&AliasDefinition) -> bool,
        refusal: fn(String) -> Refusal,
    ) -> Result<(), Refusal> {
        let inhibiting = names
            .iter()
            .find(|name| self.aliases.get(*name).is_some_and(|alias| !allows(alias)));
        inhibiting.map_or(Ok(()), |name| Err(refusal(name.clone())))
    }

    /// The alias or remote queue by which a handle was opened.
    pub fn alias_of(&self, handle: HandleId) -> Option<(&str, &AliasDefinition)> {
        let (name, alias) = self
            .aliases
            .get_key_value(self.handles.get(&handle)?.aliases.first()?)?;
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
