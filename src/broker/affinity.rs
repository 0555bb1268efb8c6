//! Messages that stay with one consumer for as long as it is open, as ActiveMQ's do.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::HashMap;
use mqgate_codecs::jms::{GROUP_ID, GROUP_SEQUENCE};

use super::HandleId;
use crate::message::Message;

/// Past it, the group that was used longest ago is free again.
const GROUPS_MAX: usize = 100_000;

/// It binds only the getters that ask for one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Affinity {
    #[default]
    None,
    /// Whoever takes a message of a group gets the rest. A negative `JMSXGroupSeq` ends that.
    Group,
    /// The first such getter gets everything.
    Queue,
}

#[derive(Default)]
pub(super) struct Owners {
    of_queue: Option<HandleId>,
    /// By a hash of the name, with the time of the last use.
    of_groups: HashMap<u64, (HandleId, u64)>,
    by_use: BTreeMap<u64, u64>,
    clock: u64,
}

impl Owners {
    /// Whether the handle may look for messages at all.
    pub fn claim_queue(&mut self, handle: HandleId, affinity: Affinity) -> bool {
        if affinity == Affinity::Queue {
            self.of_queue.get_or_insert(handle);
        }
        affinity == Affinity::None || self.of_queue.is_none_or(|owner| owner == handle)
    }

    /// Whether the handle may take the message, whose group is then its own.
    pub fn claim_group(&mut self, handle: HandleId, message: &Message) -> bool {
        let Some(name) = message.value(GROUP_ID) else {
            return true;
        };
        let group = foldhash::quality::FixedState::default().hash_one(name.to_text());
        match self.of_groups.get(&group) {
            Some((owner, _)) if *owner != handle => return false,
            Some((_, used)) => _ = self.by_use.remove(used),
            None => {}
        }
        let sequence = message.value(GROUP_SEQUENCE);
        if sequence.and_then(|number| number.to_i64()).unwrap_or(0) < 0 {
            self.of_groups.remove(&group);
            return true;
        }
        self.clock += 1;
        self.of_groups.insert(group, (handle, self.clock));
        self.by_use.insert(self.clock, group);
        if self.of_groups.len() > GROUPS_MAX
            && let Some((_, oldest)) = self.by_use.pop_first()
        {
            self.of_groups.remove(&oldest);
        }
        true
    }

    /// Whether it owned anything.
    pub fn forget(&mut self, handle: HandleId) -> bool {
        let before = self.of_groups.len();
        self.of_groups
            .retain(|_, (owner, used)| *owner != handle || self.by_use.remove(used).is_none());
        let had_queue = self.of_queue.take_if(|owner| *owner == handle).is_some();
        had_queue || self.of_groups.len() < before
    }
}
