//! The entries that every member has a copy of: subscriptions, definitions, and the names of
//! temporary queues.
//!
//! Two members can add one for the same thing at once. The one with the higher id then wins
//! everywhere, and a member's ids pass those that it has seen, so a replacement always wins.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use mqgate_codecs::jms::Selector;
use serde::{Deserialize, Serialize};

use super::placement::stable_hash;
use super::verdicts::Verdict;
use crate::broker::definitions::QueueDefinition;
use crate::broker::queue::{QueueId, QueueKind};
use crate::broker::records::Head;
use crate::broker::subscription_index::SubscriptionId;
use crate::broker::subscriptions::DURABLE_QUEUE_PREFIX;
use crate::broker::work::Work;
use crate::broker::{Broker, HandleId, Inhibited, ObjectRecord, StoreFailure, SubscriptionRecord};
use crate::message::Message;
use crate::store::EntryId;
use crate::store::cluster::{Change, Joined, Life, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::broker) enum Sharing {
    /// The call that adds or ends it is answered only when every member knows.
    Awaited,
    /// Others know of it before any message that was put after it.
    Passing,
}

/// A non-durable subscription. Stored by position.
#[derive(Debug, Serialize, Deserialize)]
pub(in crate::broker) struct Listener {
    life: u64,
    record: SubscriptionRecord,
}

/// What others need to know to put to it. Stored by position.
#[derive(Debug, Serialize, Deserialize)]
pub(in crate::broker) struct TemporaryQueue {
    life: u64,
    name: String,
    owner: Option<String>,
    takes_persistent: bool,
    depth_max: u32,
    message_length_max: u32,
}

/// What ends with its member.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Fleeting {
    Announcement(EntryId),
    Queue(QueueId),
    Listener(SubscriptionId),
}

#[derive(Default)]
pub(super) struct Mirror {
    pub seen: Version,
    /// Others have changed something since the last report.
    has_news: bool,
    /// The run-time definitions have changed, and have yet to take effect.
    pub wants_redefinition: bool,
    fleeting: HashMap<Fleeting, (EntryId, Life)>,
    by_entry: HashMap<EntryId, Fleeting>,
}

impl Mirror {
    /// How far the others' changes have taken effect, and whether one of them may wait to hear it.
    pub fn report(&mut self) -> (Version, bool) {
        (self.seen, std::mem::take(&mut self.has_news))
    }

    pub fn life_of_listener(&self, id: SubscriptionId) -> Option<Life> {
        Some(self.fleeting.get(&Fleeting::Listener(id))?.1)
    }

    fn insert(&mut self, what: Fleeting, entry: EntryId, life: Life) {
        self.fleeting.insert(what, (entry, life));
        self.by_entry.insert(entry, what);
    }

    fn remove(&mut self, what: Fleeting) -> Option<EntryId> {
        let (entry, _) = self.fleeting.remove(&what)?;
        self.by_entry.remove(&entry);
        Some(entry)
    }
}

impl Head<'_> {
    pub fn sharing(&self) -> Option<Sharing> {
        match self {
            Self::Subscription(_)
            | Self::Listener(_)
            | Self::Object(_)
            | Self::DynamicQueue { .. }
            | Self::Inhibited { .. } => Some(Sharing::Awaited),
            Self::Announcement(..)
            | Self::Retained(_)
            | Self::TemporaryQueue(_)
            | Self::IdStem(_)
            | Self::SharedMark(_)
            | Self::Branch(..)
            | Self::Verdict(..) => Some(Sharing::Passing),
            Self::Conversation(one) => one.is_of_asker().then_some(Sharing::Passing),
            _ => None,
        }
    }
}

/// What was defined at run time, which a broker must be built with.
pub fn object_records(joined: &Joined) -> Vec<ObjectRecord> {
    let mut shared = Vec::from_iter(&joined.shared);
    shared.sort_by_key(|(id, _)| *id);
    let records = shared
        .iter()
        .filter_map(|(_, head)| match Head::decode(head) {
            Ok(Head::Object(record)) => Some(record),
            _ => None,
        });
    records.collect()
}

/// Whether the new entry takes the place of the old. The loser is to end.
fn wins(work: &mut Work, new: EntryId, old: Option<EntryId>) -> bool {
    work.removed.extend(old.map(|old| old.min(new)));
    old.is_none_or(|old| old < new)
}

impl Broker {
    /// Whether another member has changed [`Self::object_records`]. Call [`Self::redefine`] then,
    /// and [`Self::note_redefined`].
    pub fn wants_redefinition(&self) -> bool {
        (self.cluster.as_ref()).is_some_and(|cluster| cluster.mirror.wants_redefinition)
    }

    pub fn note_redefined(&mut self) {
        (self.cluster.iter_mut()).for_each(|it| it.mirror.wants_redefinition = false);
        self.review_soon();
    }

    /// Members that make the same durable subscription at once must give it the same queue.
    pub(in crate::broker) fn common_queue_name(&self, subscription: &str) -> Option<String> {
        let hash = stable_hash(&[subscription.as_bytes()]);
        let name = format!("{DURABLE_QUEUE_PREFIX}{hash:016X}");
        Some(name).filter(|name| self.cluster.is_some() && !self.queue_ids.contains_key(name))
    }

    pub(in crate::broker) fn share_queue(&mut self, work: &mut Work, id: QueueId) {
        if let Some((cluster, queue)) = self.cluster.as_mut().zip(self.queues.get(&id)) {
            let is_temporary = matches!(queue.kind, QueueKind::Temporary { .. });
            let entry = self
                .ledger
                .stage_head(&Head::TemporaryQueue(TemporaryQueue {
                    life: cluster.life.0,
                    name: queue.name.clone(),
                    owner: queue.owner.clone(),
                    takes_persistent: queue.takes_persistent || !is_temporary,
                    depth_max: queue.definition.depth_max,
                    message_length_max: queue.definition.message_length_max,
                }));
            work.added.push(entry);
            (cluster.mirror).insert(Fleeting::Queue(id), entry, cluster.life);
        }
    }

    pub(in crate::broker) fn share_listener(&mut self, work: &mut Work, id: SubscriptionId) {
        if let Some((cluster, one)) = self.cluster.as_mut().zip(self.subscriptions.get(id)) {
            // Its name means something only here.
            let record = SubscriptionRecord {
                name: None,
                is_managed: false,
                ..one.record.clone()
            };
            let life = cluster.life.0;
            let entry = (self.ledger).stage_head(&Head::Listener(Listener { life, record }));
            work.added.push(entry);
            (cluster.mirror).insert(Fleeting::Listener(id), entry, cluster.life);
        }
    }

    pub(in crate::broker) fn unshare_queue(&mut self, work: &mut Work, id: QueueId) {
        let cluster = self.cluster.as_mut();
        (work.removed).extend(cluster.and_then(|it| it.mirror.remove(Fleeting::Queue(id))));
    }

    pub(in crate::broker) fn unshare_listener(&mut self, work: &mut Work, id: SubscriptionId) {
        let cluster = self.cluster.as_mut();
        (work.removed).extend(cluster.and_then(|it| it.mirror.remove(Fleeting::Listener(id))));
    }

    /// Ends what has ended with the members that this one has inherited.
    pub(super) fn forget_lives(&mut self, work: &mut Work) {
        let Some(cluster) = &self.cluster else {
            return;
        };
        let is_dead = |life: &Life| *life != cluster.life && cluster.lives.contains(life);
        let ended = cluster
            .mirror
            .fleeting
            .iter()
            .filter(|(_, it)| is_dead(&it.1));
        for what in Vec::from_iter(ended.map(|(what, _)| *what)) {
            self.end_fleeting(work, what);
        }
    }

    pub(super) fn end_fleeting(&mut self, work: &mut Work, what: Fleeting) {
        match what {
            Fleeting::Announcement(entry) => {
                if let Some(cluster) = &mut self.cluster {
                    cluster.announcements.remove(entry);
                    work.removed.extend(cluster.mirror.remove(what));
                }
            }
            Fleeting::Queue(id) => self.delete(work, id),
            Fleeting::Listener(id) => self.end_subscription(work, id),
        }
    }

    pub(super) fn mirror_all(
        &mut self,
        shared: Vec<(EntryId, Bytes)>,
        version: Version,
    ) -> Result<(), StoreFailure> {
        let change = |(id, head)| Change {
            id,
            head,
            has_ended: false,
        };
        self.mirror_changes(shared.into_iter().map(change).collect(), version)?;
        self.note_redefined();
        Ok(())
    }

    /// Additions come first, so that what is replaced does not end in between.
    pub(super) fn mirror_changes(
        &mut self,
        changes: Vec<Change>,
        version: Version,
    ) -> Result<(), StoreFailure> {
        let is_object = |head| matches!(Head::decode(head), Ok(Head::Object(_)));
        let mut changes = Vec::from_iter(&changes);
        changes.sort_by_cached_key(|it| (it.has_ended, !is_object(&it.head), it.id));
        let (mut work, mut is_awaited) = (Work::default(), false);
        let mut ended = foldhash::HashSet::default();
        for Change {
            id,
            head,
            has_ended,
        } in changes
        {
            let head = Head::read(*id, head)?;
            let sharing = head.sharing().unwrap_or(Sharing::Passing);
            is_awaited |= sharing == Sharing::Awaited;
            if *has_ended {
                ended.insert(*id);
                self.unmirror(&mut work, *id, head);
            } else if self.ledger.note_shared(*id, sharing) {
                self.mirror(&mut work, *id, head)
                    .map_err(|cause| StoreFailure::unreadable(*id, cause))?;
            }
        }
        work.removed.retain(|id| !ended.contains(id));
        ended.iter().for_each(|id| self.ledger.forget_shared(*id));
        _ = self.submit(work, None);
        if let Some(cluster) = &mut self.cluster {
            cluster.mirror.seen = version;
            cluster.mirror.has_news |= is_awaited;
            cluster.wants_exchange |= is_awaited;
        }
        Ok(())
    }

    fn mirror(
        &mut self,
        work: &mut Work,
        id: EntryId,
        head: Head,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let Some(cluster) = &mut self.cluster else {
            return Ok(());
        };
        let is_by_age = matches!(
            head,
            Head::Retained(_) | Head::SharedMark(_) | Head::IdStem(_)
        );
        if head.sharing() == Some(Sharing::Awaited) || is_by_age {
            self.ledger.pass(id);
        }
        match head {
            Head::Branch(xid, parked) => cluster.verdicts.insert(xid, id, parked),
            Head::Verdict(xid, commits, mark) => {
                let verdict = Verdict {
                    xid,
                    commits,
                    mark,
                    exchange: 0,
                };
                cluster.verdicts.given.insert(id, verdict);
            }
            Head::SharedMark(key) => self.repeats.insert(key, id, true),
            Head::IdStem(stem) => self.id_stems.insert(id, stem),
            Head::Conversation(one) => self.conversations.insert(id, one),
            Head::Object(record) => {
                let key = (record.family, record.name.clone());
                if wins(work, id, self.recorded.get(&key).map(|(entry, _)| *entry)) {
                    self.recorded.insert(key, (id, record));
                    cluster.mirror.wants_redefinition = true;
                }
            }
            Head::Inhibited { name, inhibited } => {
                let current = self.inhibitions.get(name).map(|(entry, _)| *entry);
                if wins(work, id, current) {
                    self.inhibitions.insert(name.to_owned(), (id, inhibited));
                    self.switch(name, inhibited);
                }
            }
            Head::Retained(stored) => {
                let message = Arc::new(Message::from_stored(stored)?);
                if wins(work, id, self.topics.retained_entry(&message)) {
                    self.drop_unsynced_retained(&message);
                    self.topics.retain(message, Some(id));
                }
            }
            Head::DynamicQueue { name, model, owner } => {
                let old = match self.named_queue(name).map(|(_, queue)| queue.kind) {
                    Some(QueueKind::Permanent { entry }) => Some(entry),
                    _ => None,
                };
                if wins(work, id, old) {
                    self.restore_dynamic_queue(id, name, model, owner);
                }
            }
            Head::Subscription(record) => {
                let old = self.subscriptions.durable(&record);
                if wins(work, id, old.map(|(_, entry)| entry)) {
                    self.restore_subscription(id, record, old.map(|(old, _)| old))?;
                }
            }
            Head::Listener(Listener { life, record }) => {
                let selector = Selector::unless_blank(&record.selector)?;
                let one = self.add_subscription(record, selector, None);
                self.note_fleeting(Fleeting::Listener(one), id, life);
            }
            Head::TemporaryQueue(queue) => self.mirror_queue(id, queue),
            Head::Announcement(life, fact) => self.note_announcement(id, life, fact),
            _ => {}
        }
        Ok(())
    }

    /// If two members have used one name, each keeps its own queue.
    fn mirror_queue(&mut self, entry: EntryId, foreign: TemporaryQueue) {
        let definition = QueueDefinition {
            depth_max: foreign.depth_max,
            message_length_max: foreign.message_length_max,
            ..QueueDefinition::default()
        };
        // A client that has reconnected makes its queue again, before its old member is missed.
        let old = self
            .named_queue(&foreign.name)
            .map(|(id, it)| (id, it.owning_life));
        let id = self.add_queue(&foreign.name, definition, None);
        if let Some((own, None)) = old {
            self.queue_ids.insert(foreign.name, own);
        }
        self.queues.entry(id).and_modify(|queue| {
            queue.kind = QueueKind::Temporary {
                creator: HandleId::NONE,
            };
            (queue.owner, queue.owning_life) = (foreign.owner, Some(Life(foreign.life)));
            queue.takes_persistent = foreign.takes_persistent;
        });
        self.note_fleeting(Fleeting::Queue(id), entry, foreign.life);
    }

    pub(super) fn note_fleeting(&mut self, what: Fleeting, entry: EntryId, life: u64) {
        (self.cluster.iter_mut()).for_each(|it| it.mirror.insert(what, entry, Life(life)));
    }

    /// Does nothing about an entry that has been replaced.
    fn unmirror(&mut self, work: &mut Work, id: EntryId, head: Head) {
        let Some(cluster) = &mut self.cluster else {
            return;
        };
        match head {
            Head::Branch(xid, _) => _ = cluster.verdicts.remove(&xid, id),
            Head::SharedMark(_) => self.repeats.end(id),
            Head::IdStem(_) => self.id_stems.remove(id),
            Head::Verdict(..) => _ = cluster.verdicts.given.remove(&id),
            Head::Conversation(_) => _ = self.conversations.remove(id),
            Head::Object(record) => {
                let key = (record.family, record.name);
                if self.recorded.get(&key).is_some_and(|it| it.0 == id) {
                    self.recorded.remove(&key);
                    cluster.mirror.wants_redefinition = true;
                }
            }
            Head::Inhibited { name, .. } => {
                if self.inhibitions.get(name).is_some_and(|it| it.0 == id) {
                    self.inhibitions.remove(name);
                    self.switch(name, Inhibited::default());
                }
            }
            Head::Retained(stored) => {
                if let Ok(message) = Message::from_stored(stored)
                    && self.topics.retained_entry(&message) == Some(id)
                {
                    self.topics.unretain(&message);
                }
            }
            Head::DynamicQueue { name, .. } => {
                if let Some((queue, found)) = self.named_queue(name)
                    && found.kind == (QueueKind::Permanent { entry: id })
                {
                    self.retire_dynamic_queue(work, queue);
                }
            }
            Head::Subscription(record) => {
                if let Some((one, _)) = self.subscriptions.durable(&record).filter(|it| it.1 == id)
                {
                    self.end_subscription(work, one);
                }
            }
            _ => {
                if let Some(what) = cluster.mirror.by_entry.get(&id).copied() {
                    self.end_fleeting(work, what);
                }
            }
        }
    }

    /// Its deleter did not know of the messages here, so they stay, as if it had left the files.
    fn retire_dynamic_queue(&mut self, work: &mut Work, id: QueueId) {
        match self.queues.get_mut(&id) {
            Some(queue) if queue.depth > 0 => queue.kind = QueueKind::Defined,
            _ => self.delete(work, id),
        }
    }
}
