//! Sessions, and the objects that they have open. A session has one transaction at a time.

use std::collections::BTreeSet;
use std::sync::Arc;

use mqgate_codecs::jms::Xid;

use super::definitions::QueueDefinition;
use super::get::Selection;
use super::lanes::Holder;
use super::queue::{Places, Queue, QueueId};
use super::resolve::Resolved;
use super::search::Search;
use super::subscription_index::SubscriptionId;
use super::work::Work;
use super::xa::Branch;
use super::{Application, Broker, Refusal};
use crate::dense_map::DenseMap;
use crate::message::Address;
use crate::store::{CommitId, EntryId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SessionId(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HandleId(u64);

impl HandleId {
    /// No handle has it.
    pub(super) const NONE: Self = Self(0);
}

impl From<HandleId> for Holder {
    fn from(handle: HandleId) -> Self {
        Self(handle.0)
    }
}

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
    fn reads(self) -> bool {
        self.input.is_some() || self.browse
    }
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
    /// Shared by the sessions of one connection.
    pub application: Option<Arc<Application>>,
    /// Messages put and consumed, whether or not they were then rolled back.
    pub puts: u64,
    pub gets: u64,
    pub handles: BTreeSet<HandleId>,
    pub transaction: Box<Work>,
    /// While set, it stands in for the transaction.
    pub branch: Option<Xid>,
    /// Under a transaction manager, it has no transaction of its own.
    pub is_coordinated: bool,
    /// Taken and not yet settled.
    pub held: DenseMap<EntryId, Held>,
    /// Later work waits for this commit, so that it cannot overtake.
    pub last_commit: CommitId,
}

#[derive(Clone)]
pub(super) struct Held {
    pub handle: HandleId,
    pub queue: QueueId,
    /// Several for a message that was joined from segments.
    pub places: Places,
}

pub(super) enum Target {
    Queue(QueueId),
    Topic(String),
    Subscription(SubscriptionId),
}

impl Target {
    pub fn queue(&self) -> Option<QueueId> {
        match self {
            Self::Queue(id) => Some(*id),
            Self::Topic(_) | Self::Subscription(_) => None,
        }
    }
}

pub(super) struct Handle {
    pub session: SessionId,
    pub target: Target,
    /// The aliases and remote queues by which it was opened.
    pub aliases: Vec<String>,
    pub destination: Option<Address>,
    pub access: Access,
    /// Its object has been changed by force.
    pub is_outdated: bool,
    pub selection: Option<Selection>,
    /// The get that has not been answered yet.
    pub get: Option<Search>,
}

impl Broker {
    pub fn connect(&mut self) -> SessionId {
        let id = SessionId(self.next_serial());
        self.sessions.insert(id, Session::default());
        id
    }

    /// Rolls the session's work back and closes its handles. What it has committed or prepared stands.
    pub fn disconnect(&mut self, session: SessionId) {
        self.leave_branches(session);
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
        self.history.forget_reader(session);
        self.forget_histories(session);
    }

    /// Opens a queue here or elsewhere, or an alias of a queue or topic.
    pub fn open(
        &mut self,
        session: SessionId,
        address: &Address,
        access: Access,
    ) -> Result<HandleId, Refusal> {
        self.attach(session, self.resolve(address)?, access)
    }

    pub(super) fn check_handle_count(
        &self,
        session: SessionId,
        more: usize,
    ) -> Result<(), Refusal> {
        let open = self
            .sessions
            .get(&session)
            .ok_or(Refusal::UnknownSession)?
            .handles
            .len();
        let limit = self.manager.handles_max;
        if open + more > limit as usize {
            Err(Refusal::TooManyHandles(limit))
        } else {
            Ok(())
        }
    }

    pub(super) fn attach(
        &mut self,
        session: SessionId,
        resolved: impl Into<Resolved>,
        access: Access,
    ) -> Result<HandleId, Refusal> {
        let Resolved {
            target,
            aliases,
            destination,
        } = resolved.into();
        self.check_handle_count(session, 1)?;
        let queue = target.queue().and_then(|id| self.queues.get_mut(&id));
        if (queue.is_none() || destination.is_some()) && access.reads() {
            return Err(Refusal::WrongKindOfObject);
        }
        queue.map(|queue| count_handle(queue, access)).transpose()?;
        if access.reads() {
            self.review_soon();
        }
        let id = HandleId(self.next_serial());
        self.sessions
            .entry(session)
            .and_modify(|session| _ = session.handles.insert(id));
        self.handles.insert(
            id,
            Handle {
                session,
                target,
                aliases,
                destination,
                access,
                is_outdated: false,
                selection: None,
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
        let Some(session) = self.sessions.get_mut(&handle.session) else {
            return;
        };
        session.handles.remove(&id);
        let mut unsettled = Vec::new();
        for (entry, held) in std::mem::take(&mut session.held).into_entries() {
            if held.handle == id {
                unsettled.push(held);
            } else {
                session.held.insert(entry, held);
            }
        }
        unsettled.iter().for_each(|held| self.release_held(held));

        let mut work = Work::default();
        match handle.target {
            Target::Queue(queue_id) => {
                self.queues
                    .entry(queue_id)
                    .and_modify(|queue| uncount_handle(queue, id, &handle));
                self.stir(queue_id);
                if handle.access.reads() {
                    self.review_soon();
                }
                self.delete_if_unused(&mut work, queue_id, Some(id));
            }
            Target::Subscription(subscription) => {
                self.leave_subscription(&mut work, subscription, handle.session)
            }
            Target::Topic(_) => {}
        }
        _ = self.submit(work, None);
    }

    /// Whose the units of order are that the session takes: its XA branch's, or else its own.
    pub(super) fn holder_of(&self, id: SessionId) -> Holder {
        let xid = self
            .sessions
            .get(&id)
            .and_then(|session| session.branch.as_ref());
        match xid.and_then(|xid| self.branches.get(xid)) {
            Some(Branch::Open(branch)) => branch.holder,
            _ => Holder(id.0),
        }
    }

    /// The name and definition of the queue behind a handle.
    pub fn queue_of(&self, handle: HandleId) -> Result<(&str, &QueueDefinition), Refusal> {
        let (_, queue) = self.handle_and_queue(handle)?;
        Ok((&queue.name, &queue.definition))
    }

    pub(super) fn current_handle(&self, id: HandleId) -> Result<&Handle, Refusal> {
        match self.handles.get(&id) {
            None => Err(Refusal::UnknownHandle),
            Some(handle) if handle.is_outdated => Err(Refusal::ObjectChanged),
            Some(handle) => Ok(handle),
        }
    }

    pub(super) fn handle_and_queue(&self, id: HandleId) -> Result<(&Handle, &Queue), Refusal> {
        let handle = self.current_handle(id)?;
        match handle.target.queue().map(|id| self.queues.get(&id)) {
            None => Err(Refusal::WrongKindOfObject),
            Some(Some(queue)) if !queue.is_deleted => Ok((handle, queue)),
            Some(_) => Err(Refusal::QueueDeleted),
        }
    }
}

fn count_handle(queue: &mut Queue, access: Access) -> Result<(), Refusal> {
    if queue.owning_life.is_some() && access.reads() {
        return Err(Refusal::InUse(queue.name.clone()));
    }
    if let Some(input) = access.input {
        let asks_exclusive = input == Input::Exclusive
            || (input == Input::AsQueueDefines && queue.definition.default_exclusive);
        let is_exclusive = asks_exclusive || !queue.definition.shareable;
        if queue.is_exclusive || (is_exclusive && queue.input_handles > 0) {
            return Err(Refusal::InUse(queue.name.clone()));
        }
        queue.is_exclusive = is_exclusive;
        queue.input_handles += 1;
    }
    queue.browse_handles += u32::from(access.browse);
    queue.output_handles += u32::from(access.output);
    Ok(())
}

fn uncount_handle(queue: &mut Queue, id: HandleId, handle: &Handle) {
    if handle.get.is_some() {
        queue.waiting.retain(|waiting| *waiting != id);
    }
    if handle.access.input.is_some() {
        queue.input_handles -= 1;
        queue.is_exclusive = false;
    }
    if handle.access.reads() {
        queue.forget_handle(id);
    }
    queue.browse_handles -= u32::from(handle.access.browse);
    queue.output_handles -= u32::from(handle.access.output);
}
