//! Faults on demand: which call fails, by its count. The listeners ask here before each call, and
//! act the answer out in their own protocol. With no fault set, asking is one comparison.

use std::time::Duration;

use mqgate_codecs::jms::Xid;
use mqgate_codecs::mq::Reason;
use tracing::info;

use super::queue::QueueId;
use super::work::Work;
use super::xa::Branch;
use super::{Broker, HandleId, SessionId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub call: FaultCall,
    pub queue: Option<String>,
    /// The first call that fails, counted from 1 over all connections.
    pub on_call: u32,
    /// How many fail in a row.
    pub times: u32,
    pub effect: FaultEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultCall {
    Connect,
    Open,
    Put,
    /// Only one that has found a message, since how often a client polls depends on timing.
    Get,
    Prepare,
    Commit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultEffect {
    /// The call is refused. A refused commit or prepare rolls back.
    Reason(Reason),
    /// The call takes effect, and its answer is late.
    Delay(Duration),
    /// The connection ends, and the call has no effect.
    CutBefore,
    /// The call takes effect, and the connection ends in place of its answer.
    CutAfter,
}

impl FaultEffect {
    pub fn delay(self) -> Duration {
        match self {
            Self::Delay(delay) => delay,
            _ => Duration::ZERO,
        }
    }
}

/// What a call is made on, which tells its queues.
#[derive(Clone, Copy)]
pub enum CallOn<'a> {
    Manager,
    Name(&'a str),
    Handle(HandleId),
    Transaction(SessionId),
    Branch(&'a Xid),
}

/// Each fault, and how many of its calls there have been.
pub(super) type Faults = Vec<(Fault, u64)>;

impl Broker {
    /// Its count begins now.
    pub fn add_fault(&mut self, fault: Fault) {
        self.faults.push((fault, 0));
    }

    pub fn fault_count(&self) -> usize {
        self.faults.len()
    }

    pub fn clear_faults(&mut self) {
        self.faults.clear();
    }

    /// Counts a call. If several faults are due, the first one set wins.
    #[inline]
    pub fn meet_fault(&mut self, call: FaultCall, on: CallOn<'_>) -> Option<FaultEffect> {
        if self.faults.is_empty() {
            None
        } else {
            self.count_call(call, on)
        }
    }

    #[cold]
    fn count_call(&mut self, call: FaultCall, on: CallOn<'_>) -> Option<FaultEffect> {
        let mut faults = std::mem::take(&mut self.faults);
        let mut due = None;
        for (fault, count) in &mut faults {
            let queue = fault.queue.as_deref();
            if fault.call == call && queue.is_none_or(|queue| self.concerns(on, queue)) {
                *count += 1;
                let past_first = count.checked_sub(fault.on_call.into());
                if due.is_none() && past_first.is_some_and(|past| past < fault.times.into()) {
                    info!(?call, queue, count = *count, effect = ?fault.effect, "a fault fires");
                    due = Some(fault.effect);
                }
            }
        }
        self.faults = faults;
        due
    }

    fn concerns(&self, on: CallOn<'_>, name: &str) -> bool {
        let queue = self.queue_ids.get(name).copied();
        let touches =
            |work: Option<&Work>| work.zip(queue).is_some_and(|(work, id)| work.touches(id));
        match on {
            CallOn::Manager => false,
            CallOn::Name(opened) => opened == name,
            CallOn::Handle(id) => self.handles.get(&id).is_some_and(|handle| {
                (queue.is_some() && handle.target.queue() == queue)
                    || handle.aliases.iter().any(|alias| alias == name)
            }),
            CallOn::Transaction(id) => touches(self.sessions.get(&id).map(|one| &*one.transaction)),
            CallOn::Branch(xid) => match self.branches.get(xid) {
                Some(Branch::Open(branch)) => touches(Some(&branch.work)),
                Some(Branch::Prepared(branch)) => {
                    (branch.puts.iter().chain(&branch.gets)).any(|(id, _)| Some(*id) == queue)
                }
                None => false,
            },
        }
    }
}

impl Work {
    fn touches(&self, queue: QueueId) -> bool {
        self.puts.iter().any(|(id, ..)| *id == queue)
            || self.removals.iter().any(|(id, _)| *id == queue)
    }
}
