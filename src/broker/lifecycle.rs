//! Queues that are made, changed and deleted while the broker runs.

use mqgate_codecs::mq::NAME_LENGTH_MAX;

use super::definitions::{QueueDefinition, SYSTEM_AUTO_MODEL, SYSTEM_MODEL};
use super::queue::{QueueId, QueueKind};
use super::records::Head;
use super::session::Target;
use super::work::Work;
use super::{Access, Broker, Family, HandleId, Progress, Refusal, SessionId};
use crate::message::Address;
use crate::store::EntryId;

/// What takes the place of the `*` in a dynamic queue's name.
const UNIQUE_LENGTH: usize = 16;
/// Of all kinds together.
const QUEUES_MAX: usize = 100_000;

/// Which uses of a queue or alias an application has switched off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Inhibited {
    pub put: bool,
    pub get: bool,
}

impl Broker {
    pub fn is_temporary_queue(&self, handle: HandleId) -> bool {
        self.handle_and_queue(handle)
            .is_ok_and(|(_, queue)| matches!(queue.kind, QueueKind::Temporary { .. }))
    }

    pub fn is_model(&self, address: &Address) -> bool {
        self.local_name(address)
            .is_ok_and(|name| self.models.contains_key(name))
    }

    /// Makes a queue like the model and opens it. A `*` at the end of `pattern` becomes unique.
    pub fn open_model(
        &mut self,
        session: SessionId,
        model: &str,
        pattern: &str,
        access: Access,
    ) -> Result<(HandleId, Progress), Refusal> {
        let definition = self
            .models
            .get(model)
            .cloned()
            .ok_or_else(|| Refusal::UnknownQueue(model.to_owned()))?;
        let name = self.dynamic_name(pattern)?;
        self.check_handle_count(session, 1)?;
        let queue = self.add_dynamic_queue(&name, definition.queue)?;
        let handle = self.attach(session, Target::Queue(queue), access)?;
        let owner = self.user_of(session).map(str::to_owned);
        let mut work = Work::default();
        let kind = if definition.permanent {
            let entry = self.ledger.stage_head(&Head::DynamicQueue {
                name: &name,
                model,
                owner: owner.as_deref(),
            });
            work.added.push(entry);
            QueueKind::Permanent { entry }
        } else {
            QueueKind::Temporary { creator: handle }
        };
        self.queues
            .entry(queue)
            .and_modify(|queue| (queue.kind, queue.owner) = (kind, owner));
        if !definition.permanent {
            self.share_queue(&mut work, queue);
        }
        Ok((handle, self.submit(work, Some(session))))
    }

    /// Makes a permanent queue that a client has named. Unlike one from a model, it has no owner.
    pub fn create_queue(&mut self, session: SessionId, name: &str) -> Result<Progress, Refusal> {
        let (name, model) = (self.dynamic_name(name)?, SYSTEM_AUTO_MODEL);
        let definition = self.models.get(model).map(|model| model.queue.clone());
        let queue = self.add_dynamic_queue(&name, definition.unwrap_or_default())?;
        let entry = self.ledger.stage_head(&Head::DynamicQueue {
            name: &name,
            model,
            owner: None,
        });
        self.queues
            .entry(queue)
            .and_modify(|queue| queue.kind = QueueKind::Permanent { entry });
        let work = Work {
            added: vec![entry],
            ..Work::default()
        };
        Ok(self.submit(work, Some(session)))
    }

    /// Makes a queue that ends with the handle. As in JMS, and unlike MQ's, it takes any message.
    pub fn create_temporary_queue(
        &mut self,
        session: SessionId,
        name: &str,
    ) -> Result<HandleId, Refusal> {
        // Its client has reconnected, before the member that it has left is missed.
        if self
            .named_queue(name)
            .is_some_and(|(_, queue)| queue.owning_life.is_some())
        {
            self.queue_ids.remove(name);
        }
        let name = self.dynamic_name(name)?;
        self.check_handle_count(session, 1)?;
        let definition = self
            .models
            .get(SYSTEM_MODEL)
            .map(|model| model.queue.clone());
        let queue = self.add_dynamic_queue(&name, definition.unwrap_or_default())?;
        let creator = self.attach(session, Target::Queue(queue), Access::default())?;
        let owner = self.user_of(session).map(str::to_owned);
        self.queues.entry(queue).and_modify(|queue| {
            (queue.kind, queue.owner) = (QueueKind::Temporary { creator }, owner);
            queue.takes_persistent = true;
        });
        let mut work = Work::default();
        self.share_queue(&mut work, queue);
        _ = self.submit(work, None);
        Ok(creator)
    }

    /// For one from the journal. A queue of that name that only the files define stays theirs.
    pub(super) fn restore_dynamic_queue(
        &mut self,
        entry: EntryId,
        name: &str,
        model: &str,
        owner: Option<&str>,
    ) {
        let id = match self.named_queue(name) {
            Some((id, queue))
                if matches!(queue.kind, QueueKind::Permanent { .. })
                    || self
                        .recorded
                        .contains_key(&(Family::Queue, name.to_owned())) =>
            {
                id
            }
            Some(_) => return,
            None => {
                let definition = self.models.get(model).map(|model| model.queue.clone());
                self.add_queue(name, definition.unwrap_or_default(), None)
            }
        };
        self.queues.entry(id).and_modify(|queue| {
            (queue.kind, queue.owner) = (QueueKind::Permanent { entry }, owner.map(str::to_owned))
        });
    }

    pub(super) fn dynamic_name(&mut self, pattern: &str) -> Result<String, Refusal> {
        let name = match pattern.strip_suffix('*') {
            Some(prefix) => format!("{prefix}{:0UNIQUE_LENGTH$X}", self.ledger.next_id().0),
            None => pattern.to_owned(),
        };
        let is_allowed =
            |character: char| character.is_ascii_alphanumeric() || "./_%".contains(character);
        if name.is_empty() || name.len() > NAME_LENGTH_MAX || !name.chars().all(is_allowed) {
            Err(Refusal::BadDynamicName(pattern.to_owned()))
        } else if self.queue_ids.contains_key(&name)
            || self.aliases.contains_key(&name)
            || self.models.contains_key(&name)
        {
            Err(Refusal::AlreadyExists(name))
        } else {
            Ok(name)
        }
    }

    pub(super) fn add_dynamic_queue(
        &mut self,
        name: &str,
        definition: QueueDefinition,
    ) -> Result<QueueId, Refusal> {
        if self.queues.len() >= QUEUES_MAX {
            return Err(Refusal::TooManyObjects(QUEUES_MAX));
        }
        Ok(self.add_queue(name, definition, None))
    }

    /// Deletes the dynamic queue behind a handle, which stays open. A permanent one must be empty
    /// unless `purge` is set, and have no uncommitted work in any case.
    pub fn delete_queue(&mut self, id: HandleId, purge: bool) -> Result<Progress, Refusal> {
        let (handle, queue) = self.handle_and_queue(id)?;
        let (session, queue_id) = (
            handle.session,
            handle.target.queue().ok_or(Refusal::WrongKindOfObject)?,
        );
        let mut work = Work::default();
        match queue.kind {
            _ if !handle.aliases.is_empty() => return Err(Refusal::WrongKindOfObject),
            QueueKind::Temporary { creator } if creator == id => {}
            QueueKind::Permanent { .. }
                if queue.whole_depth() as usize
                    > if purge { queue.available_count() } else { 0 } =>
            {
                return Err(Refusal::NotEmpty(queue.name.clone()));
            }
            QueueKind::Permanent { entry } => work.removed.push(entry),
            _ => return Err(Refusal::WrongKindOfObject),
        }
        self.delete(&mut work, queue_id);
        Ok(self.submit(work, Some(session)))
    }

    /// A temporary queue ends with the handle that made it, and a managed one with its last use.
    pub(super) fn delete_if_unused(
        &mut self,
        work: &mut Work,
        id: QueueId,
        closed: Option<HandleId>,
    ) {
        let is_unused = self.queues.get(&id).is_some_and(|queue| match queue.kind {
            QueueKind::Temporary { creator } => closed == Some(creator),
            QueueKind::Managed { is_subscribed, .. } => !is_subscribed && queue.input_handles == 0,
            QueueKind::Defined | QueueKind::Permanent { .. } => false,
        });
        if is_unused {
            self.delete(work, id);
        }
    }

    /// The name is free at once. The queue lingers, out of reach, until no work refers to it.
    pub(super) fn delete(&mut self, work: &mut Work, id: QueueId) {
        let Some(queue) = self.queues.get_mut(&id).filter(|queue| !queue.is_deleted) else {
            return;
        };
        queue.is_deleted = true;
        if self.queue_ids.get(&queue.name) == Some(&id) {
            self.queue_ids.remove(&queue.name);
        }
        let name = queue.name.clone();
        self.runnable.extend(queue.waiting.drain(..));
        work.removals
            .extend(queue.take_all().into_iter().map(|place| (id, place)));
        self.forget_records(work, Family::Queue, &name);
        self.unshare_queue(work, id);
        self.stir(id);
    }

    /// Discards what has come to a deleted queue since, by a commit or a rollback.
    pub(super) fn sweep(&mut self, id: QueueId) {
        let Some(queue) = self.queues.get_mut(&id).filter(|queue| queue.is_deleted) else {
            return;
        };
        if queue.depth == 0 {
            self.queues.remove(&id);
        } else {
            let mut work = Work::default();
            work.removals
                .extend(queue.take_all().into_iter().map(|place| (id, place)));
            _ = self.submit(work, None);
        }
    }

    /// Switches puts and gets off or on for the object that a handle names. What is switched off
    /// stays so after a restart; what the definitions switch off is off again then.
    pub fn inhibit(&mut self, id: HandleId, inhibited: Inhibited) -> Result<Progress, Refusal> {
        let handle = self.handles.get(&id).ok_or(Refusal::UnknownHandle)?;
        let (session, is_lasting) = (
            handle.session,
            !handle.aliases.is_empty() || !self.handle_and_queue(id)?.1.is_volatile(),
        );
        let name = match handle.aliases.first() {
            Some(alias) => alias.clone(),
            None => self.queue_of(id)?.0.to_owned(),
        };
        let mut work = Work::default();
        work.removed
            .extend(self.inhibitions.remove(&name).map(|(entry, _)| entry));
        if is_lasting && inhibited != Inhibited::default() {
            let entry = self.ledger.stage_head(&Head::Inhibited {
                name: &name,
                inhibited,
            });
            work.added.push(entry);
            self.inhibitions.insert(name.clone(), (entry, inhibited));
        }
        self.switch(&name, inhibited);
        // Gets that wait are refused too.
        let waiting = self
            .queue_behind(id)
            .map(|queue| std::mem::take(&mut queue.waiting));
        self.runnable.extend(waiting.into_iter().flatten());
        Ok(self.submit(work, Some(session)))
    }

    pub(super) fn switch(&mut self, name: &str, inhibited: Inhibited) {
        if let Some((put_enabled, get_enabled)) = self.switches(name) {
            (*put_enabled, *get_enabled) = (!inhibited.put, !inhibited.get);
        }
    }

    pub(super) fn restore_inhibition(
        &mut self,
        entry: EntryId,
        name: String,
        inhibited: Inhibited,
    ) {
        if let Some((put_enabled, get_enabled)) = self.switches(&name) {
            *put_enabled &= !inhibited.put;
            *get_enabled &= !inhibited.get;
        }
        self.inhibitions.insert(name, (entry, inhibited));
    }

    fn switches(&mut self, name: &str) -> Option<(&mut bool, &mut bool)> {
        if let Some(alias) = self.aliases.get_mut(name) {
            return Some((&mut alias.put_enabled, &mut alias.get_enabled));
        }
        let queue = &mut self.queues.get_mut(self.queue_ids.get(name)?)?.definition;
        Some((&mut queue.put_enabled, &mut queue.get_enabled))
    }
}
