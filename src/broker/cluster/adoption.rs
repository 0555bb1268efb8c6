//! Entries that become this member's while it runs: from its inbox, as a gift, or from the dead.

use bytes::Bytes;
use tracing::info;

use crate::broker::evictions::Cause;
use crate::broker::queue::{Place, QueueId};
use crate::broker::records::Head;
use crate::broker::work::Work;
use crate::broker::{Broker, Recovery, StoreFailure};
use crate::message::Timestamp;
use crate::store::cluster::{Fetched, Shelf};
use crate::store::{Entry, EntryId};

impl Broker {
    pub(super) fn admit_arrivals(
        &mut self,
        arrivals: Vec<(Shelf, Entry)>,
    ) -> Result<(), StoreFailure> {
        let mut work = Work::default();
        for (shelf, Entry { id, head, body }) in arrivals {
            let (queue, summary) = match Head::read(id, &head)? {
                Head::Message { queue, summary } => (self.queue_for_stored(queue), summary),
                Head::Transient { queue, summary } => {
                    let own = self
                        .named_queue(queue)
                        .filter(|(_, it)| it.owning_life.is_none());
                    (own.map(|(id, _)| id), summary)
                }
                _ => return Err(StoreFailure::Unreadable(id.0, "it is no message".into())),
            };
            // As if it had come a moment sooner, and ended with its queue.
            let Some((queue, (place, is_misfit))) =
                queue.and_then(|queue| Some((queue, self.admit_stored(queue, id, summary)?)))
            else {
                self.shelve(shelf, None);
                work.removed.push(id);
                continue;
            };
            if !body.is_empty() {
                self.bodies.cache(id, &body)?;
            }
            if let Some(target) = self.queues.get_mut(&queue)
                && is_misfit
                && target.take(place)
            {
                self.evictions.add(queue, place, Cause::Incomplete);
            }
            self.shelve(shelf, Some((queue, place)));
            self.review_if_sought(queue);
        }
        _ = self.submit(work, None);
        Ok(())
    }

    /// For a queue that has just got a message.
    pub(in crate::broker) fn review_if_sought(&mut self, queue: QueueId) {
        if let Some((cluster, queue)) = self.cluster.as_ref().zip(self.queues.get(&queue))
            && !cluster.wants_review
            && cluster.is_sought(queue)
        {
            self.review_soon();
        }
    }

    fn shelve(&mut self, shelf: Shelf, message: Option<(QueueId, Place)>) {
        if let Some(cluster) = &mut self.cluster
            && shelf != Shelf::BRIDGES
            && !cluster.lives.iter().any(|life| shelf == (*life).into())
            && cluster.homes.add(shelf, message, self.now)
        {
            self.review_soon();
        }
    }

    pub(super) fn adopt_fetched(&mut self, fetched: Fetched) -> Result<(), StoreFailure> {
        let Fetched {
            asked,
            homes,
            mut entries,
        } = fetched;
        let Some(cluster) = &mut self.cluster else {
            return Ok(());
        };
        cluster
            .fetching_lives
            .retain(|it| !asked.lives.contains(it));
        (asked.offers.iter()).for_each(|it| _ = cluster.fetching_offers.remove(it));
        let inherited = asked.lives.iter().filter(|life| **life != cluster.life);
        let inherited = Vec::from_iter(inherited.copied());
        cluster.lives.extend(&inherited);
        cluster.has_bridges |= homes.contains(&Shelf::BRIDGES);
        cluster.accepted.extend(&asked.offers);

        entries.sort_by_key(|(_, id, _)| *id);
        // What comes later for these shelves must stand behind what is on them.
        (entries.last().into_iter()).for_each(|(_, id, _)| self.ledger.pass(*id));
        let mut work = Work::default();
        self.restore_entries(&entries, &mut work)?;
        for shelf in homes.into_iter().chain(asked.offers) {
            self.shelve(shelf, None);
        }
        let mut messages = 0_u64;
        for (shelf, id, head) in &entries {
            if let Head::Message { queue, .. } = Head::read(*id, head)?
                && let Some((queue, found)) = self.named_queue(queue)
                && let Some(place) = found.find(*id)
            {
                messages += 1;
                self.shelve(*shelf, Some((queue, place)));
                // They have waited long enough.
                if let Some(cluster) = self.cluster.as_mut().filter(|_| !inherited.is_empty()) {
                    cluster.stranded.insert(queue, Timestamp(0));
                }
            }
        }
        if !inherited.is_empty() {
            self.forget_lives(&mut work);
            info!(lives = ?inherited, messages, "has taken over from a member that is gone");
        }
        _ = self.submit(work, None);
        self.review_soon();
        Ok(())
    }

    fn restore_entries(
        &mut self,
        entries: &[(Shelf, EntryId, Bytes)],
        work: &mut Work,
    ) -> Result<(), StoreFailure> {
        let mut recovery = Recovery::onto(self);
        for (_, id, head) in entries {
            match Head::read(*id, head)? {
                Head::IdLimit(_) | Head::Transient { .. } => work.removed.push(*id),
                Head::Mark(key) if recovery.broker().repeats.has(key) => work.removed.push(*id),
                Head::RecentHistory(encoded) => recovery.broker().history.inherit(*id, encoded),
                _ => recovery.restore(*id, head),
            }
        }
        recovery.complete().map(drop)
    }

    /// For a message that has left its queue.
    pub(in crate::broker) fn unshelve(&mut self, queue: QueueId, place: Place) {
        if let Some(cluster) = &mut self.cluster {
            cluster.homes.forget(queue, place, self.now);
            cluster.deliveries.forget(place.id);
        }
    }
}
