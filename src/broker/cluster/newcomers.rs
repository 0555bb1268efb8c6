//! Turns a single gateway's entries into those that a member would have written.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::placement::shelf_of;
use crate::broker::definitions::{Definitions, QueueDefinition, SYSTEM_DEAD_LETTER_QUEUE};
use crate::broker::inspection::SET_ASIDE;
use crate::broker::records::Head;
use crate::broker::subscriptions::DURABLE_QUEUE_PREFIX;
use crate::broker::{Broker, Limits, ObjectRecord, Recovery, Route, StoreFailure};
use crate::message::Timestamp;
use crate::store::cluster::Placement;
use crate::store::{Entry, EntryId, StoreId};

/// What must be known of the whole store before one entry can be placed.
#[derive(Default)]
pub struct Inventory {
    /// What was defined at run time.
    pub objects: Vec<ObjectRecord>,
    /// The heads that make queues.
    makers: Vec<(EntryId, Bytes)>,
    /// The heads by which every member knows of the prepared XA branches.
    branches: Vec<Bytes>,
    /// Those that hold messages.
    queues: BTreeSet<String>,
    id_limit: u64,
}

impl Inventory {
    pub fn note(&mut self, id: EntryId, head: &[u8]) -> Result<(), StoreFailure> {
        self.id_limit = self.id_limit.max(id.0.saturating_add(1));
        let decoded = Head::read(id, head)?;
        if matches!(
            decoded,
            Head::Object(_) | Head::DynamicQueue { .. } | Head::Subscription(_)
        ) {
            self.makers.push((id, Bytes::copy_from_slice(head)));
        }
        match decoded {
            Head::IdLimit(limit) => self.id_limit = self.id_limit.max(limit),
            Head::Message { queue, .. } if !self.queues.contains(queue) => {
                self.queues.insert(queue.to_owned());
            }
            Head::Object(record) => self.objects.push(record),
            Head::Prepared(it) => (self.branches).push(Head::Branch(it.xid, Vec::new()).encode()),
            _ => {}
        }
        Ok(())
    }

    /// `definitions` must include [`Self::objects`].
    pub fn finish(
        self,
        definitions: &Definitions,
        routes: &BTreeMap<String, Route>,
    ) -> Result<Placer, StoreFailure> {
        let mut recovery = Recovery::new(definitions, routes, Limits::default());
        (self.makers.iter()).for_each(|(id, head)| recovery.restore(*id, head));
        let additions = (self.id_limit..).zip(self.branches).map(|(id, head)| {
            let (id, body) = (EntryId(id), Bytes::new());
            (Placement::Shared, Entry { id, head, body })
        });
        let additions = Vec::from_iter(additions);
        let broker = recovery.finish(StoreId(0), Timestamp(0))?;
        // A subscription's queue ends with it.
        let is_undefined = |name: &String| {
            let is_own = name == SET_ASIDE || name.starts_with(DURABLE_QUEUE_PREFIX);
            !is_own && broker.named_queue(name).is_none()
        };
        Ok(Placer {
            undefined: self.queues.into_iter().filter(is_undefined).collect(),
            broker,
            id_limit: self.id_limit + additions.len() as u64,
            additions,
        })
    }
}

pub struct Placer {
    /// It has the queues, and none of their messages.
    broker: Broker,
    /// Queues that hold messages. Only the member that has those would know of them.
    pub undefined: Vec<String>,
    /// Entries that only a cluster needs.
    pub additions: Vec<(Placement, Entry)>,
    /// No id from this one up has been used.
    pub id_limit: u64,
}

impl Placer {
    /// `None` for an entry that a cluster does not need.
    pub fn place(&self, entry: Entry) -> Result<Option<(Placement, Entry)>, StoreFailure> {
        let (queue, summary) = match Head::read(entry.id, &entry.head)? {
            Head::IdLimit(_) => return Ok(None),
            Head::Message { queue, summary } => (queue, summary),
            head if head.sharing().is_some() => return Ok(Some((Placement::Shared, entry))),
            _ => return Ok(Some((Placement::Life, entry))),
        };
        // A member finds the messages of a shelf by the names of their queues.
        let queue = match (queue, &self.broker.manager.dead_letter_queue) {
            (SET_ASIDE, defined) => defined.as_deref().unwrap_or(SYSTEM_DEAD_LETTER_QUEUE),
            _ => queue,
        };
        let shelf = match self.broker.named_queue(queue) {
            Some((_, it)) if !it.is_cluster_wide() => None,
            Some((_, it)) => shelf_of(queue, &it.definition, it.leads_elsewhere(), &summary),
            None => shelf_of(queue, &QueueDefinition::default(), false, &summary),
        };
        let head = Head::Message { queue, summary }.encode();
        let placement = shelf.map_or(Placement::Life, Placement::Shelf);
        Ok(Some((placement, Entry { head, ..entry })))
    }
}
