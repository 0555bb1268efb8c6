//! Objects that an administrator defines, alters, clears and deletes while the broker runs.
//!
//! The journal keeps one record for each object that was defined or altered so. The broker does
//! not read them: they become definitions before it is built.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::definitions::{ChannelDefinition, SYSTEM_COMMAND_QUEUE};
use super::queue::{Queue, QueueId, QueueKind};
use super::records::Head;
use super::session::Handle;
use super::work::Work;
use super::{Broker, Family, HandleId, Object, Progress, Refusal, SessionId};
use crate::store::EntryId;

/// Of aliases, models, topics and channels, each.
const OBJECTS_MAX: usize = 100_000;
const OF_A_SUBSCRIPTION: &str = "it belongs to a subscription";
const OF_A_ROUTE: &str = "a route leaves from it";

/// An object in MQSC's words, which outlive any change to the definitions' types.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectRecord {
    pub family: Family,
    pub name: String,
    /// Such as `QLOCAL`.
    pub kind: String,
    /// The files define the object, and the attributes are only those that differ from theirs.
    pub amends_files: bool,
    /// A flag has no value.
    pub attributes: Vec<(String, Option<String>)>,
}

pub(super) type Recorded = BTreeMap<(Family, String), (EntryId, ObjectRecord)>;

impl Broker {
    pub fn object(&self, family: Family, name: &str) -> Option<Object> {
        match family {
            Family::Manager => Some(Object::Manager(self.manager.clone())),
            Family::Topic => self
                .topics
                .definitions
                .get(name)
                .cloned()
                .map(Object::Topic),
            Family::Channel => self.client_channels.get(name).cloned().map(Object::Channel),
            Family::Queue => (self.named_queue(name))
                .map(|(_, queue)| Object::Queue(queue.definition.clone()))
                .or_else(|| self.aliases.get(name).cloned().map(Object::Alias))
                .or_else(|| self.models.get(name).cloned().map(Object::Model)),
        }
    }

    pub fn client_channel(&self, name: &str) -> Option<&ChannelDefinition> {
        self.client_channels.get(name)
    }

    /// In order.
    pub fn object_names(&self, family: Family) -> Vec<&str> {
        let mut names: Vec<_> = match family {
            Family::Manager => vec![&self.manager.name],
            Family::Topic => self.topics.definitions.keys().collect(),
            Family::Channel => self.client_channels.keys().collect(),
            Family::Queue => (self.queue_ids.keys())
                .chain(self.aliases.keys())
                .chain(self.models.keys())
                .collect(),
        };
        names.sort();
        names.into_iter().map(String::as_str).collect()
    }

    pub(super) fn named_queue(&self, name: &str) -> Option<(QueueId, &Queue)> {
        let id = self.queue_ids.get(name)?;
        Some((*id, self.queues.get(id)?))
    }

    /// Adds an object, or replaces one of the same type, whose messages stay. A change that would
    /// give open handles another meaning needs `force`, and they are then refused until reopened.
    pub fn define(
        &mut self,
        session: SessionId,
        object: Object,
        record: ObjectRecord,
        force: bool,
    ) -> Result<Progress, Refusal> {
        let key = (record.family, record.name.clone());
        let name = &key.1;
        let old = self.object(key.0, name);
        self.check_store()?;
        let breaks_handles = match &old {
            Some(old) => self.check_change(name, old, &object)?,
            None => self.check_count(&object).map(|()| false)?,
        };
        let users = self.handles_on(key.0, name, |_| true);
        if breaks_handles && !force && !users.is_empty() {
            return Err(Refusal::NeedsForce(name.clone()));
        }
        self.install(name, object)?;
        for id in users {
            if let Some(handle) = self.handles.get_mut(&id) {
                handle.is_outdated |= breaks_handles;
            }
            // Gets that wait may now be refused.
            let waiting = self
                .queue_behind(id)
                .map(|queue| std::mem::take(&mut queue.waiting));
            self.runnable.extend(waiting.into_iter().flatten());
        }

        let mut work = Work::default();
        self.forget_records(&mut work, key.0, name);
        let queue = self.named_queue(name).filter(|_| key.0 == Family::Queue);
        if !queue.is_some_and(|(_, queue)| queue.is_volatile()) {
            let entry = self.ledger.stage_head(&Head::Object(record.clone()));
            work.added.push(entry);
            self.recorded.insert(key, (entry, record));
        }
        Ok(self.submit(work, Some(session)))
    }

    fn check_count(&self, object: &Object) -> Result<(), Refusal> {
        let count = match object {
            Object::Alias(_) => self.aliases.len(),
            Object::Model(_) => self.models.len(),
            Object::Topic(_) => self.topics.definitions.len(),
            Object::Channel(_) => self.client_channels.len(),
            Object::Manager(_) | Object::Queue(_) => 0,
        };
        if count < OBJECTS_MAX {
            Ok(())
        } else {
            Err(Refusal::TooManyObjects(OBJECTS_MAX))
        }
    }

    /// Whether handles that are open could not go on.
    fn check_change(&self, name: &str, old: &Object, new: &Object) -> Result<bool, Refusal> {
        let fixed = |cause| Err(Refusal::Unchangeable(name.to_owned(), cause));
        match (old, new, self.named_queue(name)) {
            (Object::Queue(old), Object::Queue(new), Some((_, queue))) => {
                let changes_usage = old.is_transmission != new.is_transmission;
                if matches!(queue.kind, QueueKind::Managed { .. }) {
                    fixed(OF_A_SUBSCRIPTION)
                } else if (queue.route.as_ref())
                    .is_some_and(|route| changes_usage || route.feed.is_some())
                {
                    fixed(OF_A_ROUTE)
                } else if queue.depth > 0 && (changes_usage || old.sequence != new.sequence) {
                    fixed("USAGE and MSGDLVSQ can change only while it is empty")
                } else {
                    Ok(changes_usage || (!new.shareable && queue.input_handles > 1))
                }
            }
            (Object::Alias(old), Object::Alias(new), _) => Ok(!old.leads_where(new)),
            (Object::Topic(old), Object::Topic(new), _) if old.string != new.string => {
                fixed("a topic keeps its TOPICSTR; delete it and define it again")
            }
            _ => Ok(false),
        }
    }

    fn install(&mut self, name: &str, object: Object) -> Result<(), Refusal> {
        let key = name.to_owned();
        match object {
            Object::Manager(manager) => self.manager = manager,
            Object::Alias(alias) => _ = self.aliases.insert(key, alias),
            Object::Model(model) => _ = self.models.insert(key, model),
            Object::Channel(channel) => _ = self.client_channels.insert(key, channel),
            Object::Topic(topic) => {
                self.topics.definitions.insert(key, topic);
                self.guard.learn_topics(&self.topics.definitions);
            }
            Object::Queue(definition) => {
                match self
                    .queue_ids
                    .get(name)
                    .and_then(|id| self.queues.get_mut(id))
                {
                    Some(queue) => queue.definition = definition,
                    None => _ = self.add_dynamic_queue(name, definition)?,
                }
            }
        }
        Ok(())
    }

    /// An object's record holds what MQSET has inhibited too, so the two go together.
    pub(super) fn forget_records(&mut self, work: &mut Work, family: Family, name: &str) {
        work.removed.extend(
            self.recorded
                .remove(&(family, name.to_owned()))
                .map(|(entry, _)| entry),
        );
        if family == Family::Queue {
            work.removed
                .extend(self.inhibitions.remove(name).map(|(entry, _)| entry));
        }
    }

    /// Those that are open on a queue, or by way of an alias.
    fn handles_on(
        &self,
        family: Family,
        name: &str,
        counts: impl Fn(&Handle) -> bool,
    ) -> Vec<HandleId> {
        let queue = self.queue_ids.get(name).copied();
        let is_on = |handle: &Handle| {
            handle.aliases.iter().any(|alias| alias == name)
                || (queue.is_some() && handle.target.queue() == queue)
        };
        let handles = self.handles.iter().filter(|_| family == Family::Queue);
        handles
            .filter(|(_, handle)| is_on(handle) && counts(handle))
            .map(|(id, _)| *id)
            .collect()
    }

    /// As in MQ, no application may have the queue open. The gateway's own handles do not count.
    pub fn clear(&mut self, session: SessionId, name: &str) -> Result<Progress, Refusal> {
        let is_applications = |handle: &Handle| self.user_of(handle.session).is_some();
        if !self
            .handles_on(Family::Queue, name, is_applications)
            .is_empty()
        {
            return Err(Refusal::Open(name.to_owned()));
        }
        let mut work = Work::default();
        self.discard_all(&mut work, name)?;
        Ok(self.submit(work, Some(session)))
    }

    /// Nothing may have it open, and a queue with messages needs `purge`.
    pub fn undefine(
        &mut self,
        session: SessionId,
        (family, name): (Family, &str),
        purge: bool,
    ) -> Result<Progress, Refusal> {
        let fixed = |cause| Err(Refusal::Unchangeable(name.to_owned(), cause));
        let queue = self.named_queue(name).filter(|_| family == Family::Queue);
        if family == Family::Manager || (queue.is_some() && name == SYSTEM_COMMAND_QUEUE) {
            return fixed("the gateway needs it");
        } else if queue.is_some() && self.manager.dead_letter_queue.as_deref() == Some(name) {
            return fixed("it is the queue manager's DEADQ");
        } else if queue.is_some_and(|(_, queue)| queue.route.is_some()) {
            return fixed(OF_A_ROUTE);
        } else if family == Family::Queue && self.subscriptions.deliver_to(name) {
            return fixed(OF_A_SUBSCRIPTION);
        } else if !self.handles_on(family, name, |_| true).is_empty() {
            return Err(Refusal::Open(name.to_owned()));
        }
        let mut work = Work::default();
        match (
            family,
            queue.map(|(id, queue)| (id, queue.kind, queue.depth)),
        ) {
            (_, Some((_, QueueKind::Managed { .. }, _))) => return fixed(OF_A_SUBSCRIPTION),
            (_, Some((_, _, 1..))) if !purge => return Err(Refusal::NotEmpty(name.to_owned())),
            (_, Some((id, kind, _))) => {
                self.discard_all(&mut work, name)?;
                if let QueueKind::Permanent { entry } = kind {
                    work.removed.push(entry);
                }
                self.delete(&mut work, id);
            }
            (Family::Topic, None) => {
                self.topics.definitions.remove(name);
                self.guard.learn_topics(&self.topics.definitions);
            }
            (Family::Channel, None) => _ = self.client_channels.remove(name),
            (Family::Queue | Family::Manager, None) => {
                self.aliases.remove(name);
                self.models.remove(name);
            }
        }
        self.forget_records(&mut work, family, name);
        Ok(self.submit(work, Some(session)))
    }

    /// Delayed messages too, and none at all if any is in somebody's hands.
    fn discard_all(&mut self, work: &mut Work, name: &str) -> Result<(), Refusal> {
        let unknown = || Refusal::UnknownQueue(name.to_owned());
        let id = *self.queue_ids.get(name).ok_or_else(unknown)?;
        let queue = self.queues.get(&id).ok_or_else(unknown)?;
        if queue.depth as usize > queue.available_count() + self.delays.places_on(id).len() {
            return Err(Refusal::Uncommitted(name.to_owned()));
        }
        self.discard_available(work, &[id]);
        Ok(())
    }
}
