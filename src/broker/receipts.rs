//! Routes, and the receipts that make a COD true across one.
//!
//! A peer's confirm shows only that a message arrived. It was delivered when its consumer sends a
//! receipt, which can overtake the confirm, even across a restart. So a message that asks for a COD
//! is listed here from the moment that it may have reached the peer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use mqgate_codecs::mq::{Id, MessageFlags};
use tracing::warn;

use super::bodies::Resume;
use super::queue::{Place, QueueId};
use super::records::Head;
use super::work::Work;
use super::{Broker, Event, Feed, Progress, Record, SessionId, Step, Subject};
use crate::message::{DeliveryId, Message, Report, Timestamp, id_to_text};
use crate::store::{CommitId, EntryId};

/// What the broker knows of a queue's outbound route.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// Set if the broker is to make the queue.
    pub feed: Option<Feed>,
    pub peer: Arc<str>,
    pub order: RouteOrder,
    /// How long a COD waits for its receipt. With `None` it follows the confirm at once.
    pub receipt_timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RouteOrder {
    /// A message can be taken only when all earlier ones with its key are gone.
    Key,
    /// In order of arrival, whatever the priority. The taker decides how many at a time.
    Arrival,
}

/// A peer's word that one of its applications has consumed a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub peer: Arc<str>,
    pub message_id: Id,
    /// Without it, the oldest message with that id is meant.
    pub delivery_id: Option<DeliveryId>,
}

/// The peer, the message's id, and the entry that it had on its queue.
type Key = (Arc<str>, Id, EntryId);

#[derive(Clone, Copy)]
enum Awaited {
    /// Still on its queue, and perhaps still held by the session that last took it.
    Unconfirmed {
        queue: QueueId,
        place: Place,
        taker: Option<SessionId>,
        /// A receipt has come that may be its own, or may repeat one for another with its id.
        has_doubtful_receipt: bool,
    },
    Confirmed(Wait),
}

#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub entry: EntryId,
    pub deadline: Timestamp,
    pub persistent: bool,
}

#[derive(Default)]
pub(super) struct Receipts {
    awaited: BTreeMap<Key, Awaited>,
    /// Of the confirmed ones.
    deadlines: BTreeSet<(Timestamp, Key)>,
    /// No receipt is recorded in a later commit.
    last_commit: CommitId,
}

impl Receipts {
    pub fn offer(
        &mut self,
        route: &Route,
        message_id: Id,
        queue: QueueId,
        place: Place,
        taker: Option<SessionId>,
    ) {
        if route.receipt_timeout.is_some() {
            let key = (Arc::clone(&route.peer), message_id, place.id);
            let has_doubtful_receipt = self.has_doubtful_receipt(&key);
            self.awaited.insert(
                key,
                Awaited::Unconfirmed {
                    queue,
                    place,
                    taker,
                    has_doubtful_receipt,
                },
            );
        }
    }

    fn has_doubtful_receipt(&self, key: &Key) -> bool {
        matches!(
            self.awaited.get(key),
            Some(Awaited::Unconfirmed {
                has_doubtful_receipt: true,
                ..
            })
        )
    }

    /// For a message that leaves its queue. A wait for its receipt is not affected.
    pub fn withdraw(&mut self, route: &Route, message_id: Id, message: EntryId) {
        let key = (Arc::clone(&route.peer), message_id, message);
        if matches!(self.awaited.get(&key), Some(Awaited::Unconfirmed { .. })) {
            self.awaited.remove(&key);
        }
    }

    /// For messages that are discarded unread.
    pub fn withdraw_places(&mut self, places: &[(QueueId, Place)]) {
        let gone: BTreeSet<_> = places.iter().map(|(_, place)| place.id).collect();
        self.awaited.retain(|(.., entry), awaited| {
            matches!(awaited, Awaited::Confirmed(_)) || !gone.contains(entry)
        });
    }

    /// For a queue that no longer leads to the peer that may have its messages.
    pub fn withdraw_queue(&mut self, id: QueueId) {
        (self.awaited).retain(
            |_, awaited| !matches!(awaited, Awaited::Unconfirmed { queue, .. } if *queue == id),
        );
    }

    pub fn wait(&mut self, key: Key, wait: Wait) {
        // A store can hold two for one message. A deadline without its wait would never end.
        if let Some(Awaited::Confirmed(old)) = self.awaited.get(&key) {
            self.deadlines.remove(&(old.deadline, key.clone()));
        }
        self.deadlines.insert((wait.deadline, key.clone()));
        self.awaited.insert(key, Awaited::Confirmed(wait));
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    pub fn is_awaited(&self, peer: &str, message_id: Id, message: EntryId) -> bool {
        self.awaited
            .contains_key(&(peer.into(), message_id, message))
    }

    pub fn count(&self) -> usize {
        self.deadlines.len()
    }

    fn find(&self, receipt: &Receipt, store: u64) -> Option<(Key, Awaited)> {
        let (first, last) = match receipt.delivery_id {
            Some(id) if id.store != store => return None,
            Some(id) => (id.number, id.number),
            None => (0, u64::MAX),
        };
        let key = |entry| {
            (
                Arc::clone(&receipt.peer),
                receipt.message_id,
                EntryId(entry),
            )
        };
        self.awaited
            .range(key(first)..=key(last))
            .find(|(key, _)| receipt.delivery_id.is_some() || !self.has_doubtful_receipt(key))
            .map(|(key, awaited)| (key.clone(), *awaited))
    }
}

impl Broker {
    /// Sends the COD that the receipt proves. A repeated or unknown receipt does nothing.
    pub fn receipt(&mut self, session: SessionId, receipt: Receipt) -> Progress {
        let mut work = Work::default();
        let found = self.receipts.find(&receipt, self.store.0);
        if let Some((key, awaited)) =
            found.filter(|(key, _)| !self.defer_if_doubtful(key, &receipt))
        {
            let entry = match awaited {
                Awaited::Unconfirmed { place, .. } => place.id,
                Awaited::Confirmed(wait) => wait.entry,
            };
            let Some(message) = self.bodies.get(entry).cloned() else {
                self.bodies.load(
                    &mut self.ledger,
                    entry,
                    Some(Resume::Receipt(session, Box::new(receipt))),
                );
                return Progress::Pending;
            };
            if let Awaited::Unconfirmed {
                queue,
                place,
                taker,
                ..
            } = awaited
            {
                if let Some(taker) = taker.and_then(|taker| self.sessions.get_mut(&taker)) {
                    taker.held.remove(&place.id);
                }
                self.queues
                    .entry(queue)
                    .and_modify(|queue| queue.hand_out(place, None));
                work.removals.push((queue, place));
                let to = receipt.peer.to_string();
                work.history.extend(
                    self.record_on((queue, place.id), &message, |_| Step::Confirmed { to }),
                );
                self.report(&mut work, &message, Report::Arrival);
            }
            let peer = receipt.peer.to_string();
            work.history
                .extend(self.record_toward("", &message, Step::Receipt { peer }));
            self.report(&mut work, &message, Report::Delivery);
            self.end_wait(&mut work, key);
            let progress = self.submit(work, Some(session));
            if progress == Progress::Pending {
                self.receipts.last_commit = self.ledger.last_commit();
            }
            progress
        } else if self.ledger.is_synced(self.receipts.last_commit) {
            self.submit(work, Some(session))
        } else {
            // It may repeat one that is not durable yet, and the peer forgets what is acknowledged.
            self.await_sync(work, Some(session))
        }
    }

    /// Only a receipt that can mean no other message stands in for a confirm. Otherwise a repeat
    /// could remove a message that never reached the peer, so its COD waits for the confirm.
    fn defer_if_doubtful(&mut self, key: &Key, receipt: &Receipt) -> bool {
        let Some(Awaited::Unconfirmed {
            queue,
            place,
            has_doubtful_receipt,
            ..
        }) = self.receipts.awaited.get_mut(key)
        else {
            return false;
        };
        let slot = self.queues.get(queue).and_then(|queue| queue.slot(*place));
        let is_certain = receipt.delivery_id.is_some() || slot.is_some_and(|slot| slot.has_own_id);
        // Only the confirm removes all the segments of a message.
        let is_segment =
            slot.is_some_and(|slot| slot.grouping().flags.contains(MessageFlags::SEGMENT));
        let is_doubtful = !is_certain || is_segment;
        *has_doubtful_receipt |= is_doubtful;
        is_doubtful
    }

    /// For a reply that was matched to the message by an id that others may share. It never stands
    /// in for the confirm.
    pub fn presume_receipt(&mut self, session: SessionId, receipt: Receipt) -> Progress {
        if let Some((key, _)) = self.receipts.find(&receipt, self.store.0)
            && let Some(Awaited::Unconfirmed {
                has_doubtful_receipt,
                ..
            }) = self.receipts.awaited.get_mut(&key)
        {
            *has_doubtful_receipt = true;
            return Progress::Done;
        }
        self.receipt(session, receipt)
    }

    pub(super) fn resume_receipt(&mut self, session: SessionId, receipt: Receipt) {
        if self.receipt(session, receipt) == Progress::Done {
            self.events.push((session, Event::Done));
        }
    }

    pub(super) fn await_receipt(
        &mut self,
        work: &mut Work,
        route: &Route,
        message_entry: EntryId,
        message: &Message,
    ) {
        let Some(timeout) = route.receipt_timeout else {
            if message.asks_for(Report::Delivery) {
                let peer = route.peer.to_string();
                work.history
                    .extend(self.record_toward("", message, Step::HandedOff { peer }));
            }
            return self.report(work, message, Report::Delivery);
        };
        let key = (
            Arc::clone(&route.peer),
            message.envelope.message_id,
            message_entry,
        );
        if self.receipts.has_doubtful_receipt(&key) {
            let peer = route.peer.to_string();
            work.history
                .extend(self.record_toward("", message, Step::Receipt { peer }));
            return self.report(work, message, Report::Delivery);
        }
        let Some(reduced) = message.reduced_for(Report::Delivery) else {
            return;
        };
        let (message_id, persistent) = (message.envelope.message_id, message.envelope.persistent);
        let (entry, deadline) = (self.ledger.next_id(), self.now + timeout);
        let head = Head::AwaitedReceipt {
            peer: &route.peer,
            message: message_entry.0,
            message_id,
            deadline,
        };
        if persistent {
            self.ledger.stage_message(entry, &head, &reduced);
            work.added.push(entry);
        }
        self.bodies.insert(entry, reduced.into(), persistent);
        self.receipts.wait(
            key,
            Wait {
                entry,
                deadline,
                persistent,
            },
        );
    }

    pub(super) fn end_overdue_waits(&mut self) {
        if self.receipts.deadlines.is_empty() {
            return;
        }
        let mut work = Work::default();
        while let Some((deadline, key)) = self.receipts.deadlines.first().cloned()
            && (deadline <= self.now || self.receipts.count() > self.bodies.limits.awaited_receipts)
        {
            let cause = if deadline <= self.now {
                "none came in time"
            } else {
                "too many are awaited"
            };
            warn!(id = id_to_text(&key.1), peer = ?key.0, "a message gets no COD: its receipt is given up, since {cause}");
            work.history.push(Record {
                at: self.now,
                subject: Subject {
                    message_id: key.1,
                    correlation_id: None,
                    report: None,
                },
                queue: String::new(),
                entry: key.2.0,
                step: Step::ReceiptGivenUp {
                    peer: key.0.to_string(),
                },
            });
            self.end_wait(&mut work, key);
        }
        _ = self.submit(work, None);
    }

    fn end_wait(&mut self, work: &mut Work, key: Key) {
        if let Some(Awaited::Confirmed(wait)) = self.receipts.awaited.remove(&key) {
            self.receipts.deadlines.remove(&(wait.deadline, key));
            self.bodies.forget(&mut self.ledger, wait.entry);
            work.removed.extend(wait.persistent.then_some(wait.entry));
        }
    }
}
