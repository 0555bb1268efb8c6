//! What a get waits for in a cluster: the record of its delivery, and messages on their way here.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use foldhash::HashSet;

use super::presence::Wanted;
use crate::broker::queue::{Place, QueueId};
use crate::broker::work::Work;
use crate::broker::{Broker, Delivery, Event, Get, GetMode, HandleId, SessionId};
use crate::message::Timestamp;
use crate::store::{CommitId, EntryId};

/// How long a get that does not wait is held for messages that are known to be coming.
const LINGER: Duration = Duration::from_secs(1);
/// And for one with a certain id, which no other member may have.
const LINGER_BY_ID: Duration = Duration::from_millis(250);

/// Of a get that does not wait. It has seen all that was put before it once this exchange has ended.
#[derive(Clone, Copy)]
pub(in crate::broker) struct Lingering {
    exchange: u64,
    since: Timestamp,
}

#[derive(Default)]
pub(super) struct Deliveries {
    /// Messages whose stored count is one ahead, since a consumer has them.
    counted: HashSet<EntryId>,
    unsynced: VecDeque<(CommitId, SessionId, HandleId, Vec<Delivery>)>,
    /// With the time at which each gives up.
    lingering: BTreeMap<HandleId, (QueueId, Timestamp)>,
}

impl Deliveries {
    pub fn forget(&mut self, message: EntryId) -> bool {
        self.counted.remove(&message)
    }

    pub fn lingering_on(&self, queue: QueueId) -> impl Iterator<Item = HandleId> {
        let own = self.lingering.iter().filter(move |(_, it)| it.0 == queue);
        own.map(|(handle, _)| *handle)
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.lingering.values().map(|(_, until)| *until).min()
    }
}

impl Broker {
    /// Answers a get that has found messages. In a cluster their counts are raised on disk first,
    /// so that whoever takes over marks them as redelivered.
    pub(in crate::broker) fn deliver(
        &mut self,
        session: SessionId,
        (handle, mode): (HandleId, GetMode),
        deliveries: Vec<Delivery>,
    ) {
        let mut work = Work::default();
        let queue = (self.handles.get(&handle)).and_then(|handle| handle.target.queue());
        let is_counted = |id: &QueueId| {
            (self.queues.get(id)).is_some_and(|it| it.is_cluster_wide() && !it.leads_elsewhere())
        };
        if self.cluster.is_some()
            && mode == GetMode::Take
            && let Some(queue) = queue.filter(is_counted)
        {
            for place in deliveries.iter().map(|delivery| delivery.place) {
                let count = self.backout_count(place.id).saturating_add(1);
                self.store_backout(&mut work, (queue, place), count, None);
            }
        }
        if work.added.is_empty() {
            return (self.events).push((session, Event::Got(handle, Ok(deliveries))));
        }
        self.commit_with_history(work.added, work.removed);
        if let Some(cluster) = &mut self.cluster {
            let ids = deliveries.iter().map(|delivery| delivery.place.id);
            cluster.deliveries.counted.extend(ids);
            let commit = self.ledger.last_commit();
            (cluster.deliveries.unsynced).push_back((commit, session, handle, deliveries));
        }
    }

    pub(in crate::broker) fn deliver_synced(&mut self, synced: CommitId) {
        let Some(cluster) = &mut self.cluster else {
            return;
        };
        let unsynced = &mut cluster.deliveries.unsynced;
        while unsynced
            .front()
            .is_some_and(|(commit, ..)| *commit <= synced)
            && let Some((_, session, handle, deliveries)) = unsynced.pop_front()
        {
            if self.handles.contains_key(&handle) {
                (self.events).push((session, Event::Got(handle, Ok(deliveries))));
            }
        }
    }

    /// For a delivery whose count has been raised in earnest.
    pub(in crate::broker) fn confirm_count(&mut self, message: EntryId) {
        (self.cluster.iter_mut()).for_each(|cluster| _ = cluster.deliveries.forget(message));
    }

    /// For a message that comes back unseen.
    pub(in crate::broker) fn lower_count(&mut self, queue: QueueId, place: Place) {
        if (self.cluster.as_mut()).is_some_and(|cluster| cluster.deliveries.forget(place.id)) {
            let (mut work, count) = (Work::default(), self.backout_count(place.id));
            self.store_backout(&mut work, (queue, place), count, None);
            self.commit_with_history(work.added, work.removed);
        }
    }

    pub(in crate::broker) fn begin_lingering(&self, get: &Get) -> Option<Lingering> {
        let cluster = self.cluster.as_ref().filter(|_| !get.wait)?;
        Some(Lingering {
            exchange: cluster.begun + 1,
            since: self.now,
        })
    }

    /// For a get that has found nothing. True if it is to be tried again shortly.
    pub(in crate::broker) fn linger(
        &mut self,
        handle: HandleId,
        get: &Get,
        began: Lingering,
    ) -> bool {
        let queue = (self.handles.get(&handle)).and_then(|handle| handle.target.queue());
        let Some((cluster, (id, queue))) =
            (self.cluster.as_mut()).zip(queue.and_then(|id| self.queues.get_key_value(&id)))
        else {
            return false;
        };
        let own = cluster.own_interest(queue);
        let is_coming = cluster.others().any(|member| {
            let attitude = member.attitude(queue).filter(|_| !member.is_late);
            attitude.is_some_and(|it| it.yields && it.interest < own)
        });
        let is_by_id = Wanted::of(&get.matching).is_some();
        let is_behind = cluster.ended < began.exchange;
        let until = match () {
            _ if is_behind || is_coming || cluster.is_fetching() => began.since + LINGER,
            _ if is_by_id && queue.depth_elsewhere > 0 => began.since + LINGER_BY_ID,
            _ => return false,
        };
        if until > self.now {
            cluster.deliveries.lingering.insert(handle, (*id, until));
            cluster.wants_exchange |= cluster.begun < began.exchange;
            cluster.wants_review |= is_by_id && cluster.begun < began.exchange;
        }
        until > self.now
    }

    /// For a get that has begun to wait.
    pub(in crate::broker) fn announce_wait(&mut self, handle: HandleId) {
        let wanted = || Wanted::of(&self.handles.get(&handle)?.get.as_ref()?.get.matching);
        if self.cluster.is_some() && wanted().is_some() {
            self.review_soon();
        }
    }

    pub(super) fn wake_lingering(&mut self) {
        self.wake_lingering_if(|_, _| true);
    }

    pub(in crate::broker) fn wake_lingering_if(
        &mut self,
        is_due: impl Fn(HandleId, Timestamp) -> bool,
    ) {
        if let Some(cluster) = &mut self.cluster {
            cluster.deliveries.lingering.retain(|handle, (_, until)| {
                let is_due = is_due(*handle, *until);
                self.runnable.extend(is_due.then_some(*handle));
                !is_due
            });
        }
    }
}
