//! Sessions, and the queues that they have open. A session has one transaction at a time.

use std::collections::{BTreeMap, BTreeSet};

use super::definitions::QueueDefinition;
use super::queue::{Place, Queue, QueueId};
use super::work::Work;
use super::{Broker, Get, Refusal};
use crate::message::Address;
use crate::store::{CommitId, EntryId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SessionId(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HandleId(u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    pub input: Option<Input>,
    pub browse: bool,
    pub output: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    AsQueueDefines,
    Shared,
    Exclusive,
}

impl Access {
    pub const INPUT: Self = Self {
        input: Some(Input::Shared),
        browse: false,
        output: false,
    };
    pub const BROWSE: Self = Self {
        input: None,
        browse: true,
        output: false,
    };
    pub const OUTPUT: Self = Self {
        input: None,
        browse: false,
        output: true,
    };
}

#[derive(Default)]
pub(super) struct Session {
    /// Whose rights it has. `None` for the gateway's own.
    pub user: Option<String>,
    pub handles: BTreeSet<HandleId>,
    pub transaction: Work,
    /// Taken and not yet settled.
    pub held: BTreeMap<EntryId, Held>,
    /// Later work waits for this commit, so that it cannot overtake.
    pub last_commit: CommitId,
}

#[derive(Clone, Copy)]
pub(super) struct Held {
    pub handle: HandleId,
    pub queue: QueueId,
    pub place: Place,
}

pub(super) struct Handle {
    pub session: SessionId,
    pub queue: QueueId,
    pub access: Access,
    /// The get that has not been answered yet.
    pub get: Option<Get>,
}

impl Broker {
    pub fn connect(&mut self) -> SessionId {
        let id = SessionId(self.next_serial());
        self.sessions.insert(id, Session::default());
        id
    }

    /// Rolls the session's transaction back and closes its handles. What it has committed stands.
    pub fn disconnect(&mut self, session: SessionId) {
        // Nobody is left to wait for the result.
        _ = self.rollback(session);
        let handles = self
            .sessions
            .get(&session)
            .map(|session| session.handles.clone());
        handles
            .into_iter()
            .flatten()
            .for_each(|handle| self.close(handle));
        self.sessions.remove(&session);
    }

    pub fn open(
        &mut self,
        session: SessionId,
        address: &Address,
        access: Access,
    ) -> Result<HandleId, Refusal> {
        let queue_id = self.resolve(address)?;
        let id = HandleId(self.next_serial());
        let handles = &mut self
            .sessions
            .get_mut(&session)
            .ok_or(Refusal::UnknownSession)?
            .handles;
        if handles.len() >= self.manager.handles_max as usize {
            return Err(Refusal::TooManyHandles(self.manager.handles_max));
        }
        let queue = self
            .queues
            .get_mut(&queue_id)
            .ok_or(Refusal::UnknownHandle)?;
        if let Some(input) = access.input {
            let wants_exclusive = match input {
                Input::AsQueueDefines => queue.definition.default_exclusive,
                Input::Shared => false,
                Input::Exclusive => true,
            } || !queue.definition.shareable;
            if queue.is_exclusive || (wants_exclusive && queue.input_handles > 0) {
                return Err(Refusal::InUse(queue.name.clone()));
            }
            queue.is_exclusive = wants_exclusive;
            queue.input_handles += 1;
        }
        queue.output_handles += u32::from(access.output);
        handles.insert(id);
        self.handles.insert(
            id,
            Handle {
                session,
                queue: queue_id,
                access,
                get: None,
            },
        );
        Ok(id)
    }

    /// Drops the handle's get unanswered, and releases what it took and has not settled.
    pub fn close(&mut self, id: HandleId) {
        let Some(handle) = self.handles.remove(&id) else {
            return;
        };
        if let Some(queue) = self.queues.get_mut(&handle.queue) {
            if handle.get.is_some() {
                queue.waiting.retain(|waiting| *waiting != id);
            }
            if handle.access.input.is_some() {
                queue.input_handles -= 1;
                queue.is_exclusive = false;
            }
            queue.output_handles -= u32::from(handle.access.output);
        }
        let Some(session) = self.sessions.get_mut(&handle.session) else {
            return;
        };
        session.handles.remove(&id);
        let (unsettled, others): (BTreeMap<_, _>, _) = std::mem::take(&mut session.held)
            .into_iter()
            .partition(|(_, held)| held.handle == id);
        session.held = others;
        unsettled
            .into_values()
            .for_each(|held| self.release(held.queue, held.place));
    }

    /// The name and definition of the queue behind a handle.
    pub fn queue_of(&self, handle: HandleId) -> Result<(&str, &QueueDefinition), Refusal> {
        let (_, queue) = self.handle_and_queue(handle)?;
        Ok((&queue.name, &queue.definition))
    }

    pub(super) fn handle_and_queue(&self, id: HandleId) -> Result<(&Handle, &Queue), Refusal> {
        let handle = self.handles.get(&id).ok_or(Refusal::UnknownHandle)?;
        Ok((
            handle,
            self.queues
                .get(&handle.queue)
                .ok_or(Refusal::UnknownHandle)?,
        ))
    }

    pub(super) fn resolve(&self, address: &Address) -> Result<QueueId, Refusal> {
        if !address.manager.is_empty() && address.manager != self.manager.name {
            return Err(Refusal::UnknownManager(address.manager.clone()));
        }
        self.queue_ids
            .get(&address.queue)
            .copied()
            .ok_or_else(|| Refusal::UnknownQueue(address.queue.clone()))
    }
}
