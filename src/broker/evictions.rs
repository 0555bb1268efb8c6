//! Messages that the broker itself takes off their queues, and where they go.

use std::collections::VecDeque;
use std::time::Duration;

use mqgate_codecs::mq::{Reason, ReportOptions};
use tracing::{info, warn};

use super::bodies::Resume;
use super::definitions::ExpirationPolicy;
use super::queue::{Place, QueueId};
use super::work::Work;
use super::{Broker, Refusal, Step};
use crate::message::{Address, Message, Report, Timestamp, id_to_text};

/// A whole backlog can expire at once, and must not all be read into memory.
const LOADS_MAX: usize = 16;
/// For a message that neither the error queue nor the dead-letter queue has room for.
const RETRY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Expired,
    /// Its unit of work was not completed in time.
    Incomplete,
    /// Too often.
    Redelivered,
}

#[derive(Clone, Copy)]
pub(super) struct Eviction {
    queue: QueueId,
    place: Place,
    cause: Cause,
    has_failed: bool,
}

/// Their messages are hidden.
#[derive(Default)]
pub(super) struct Evictions {
    unread: VecDeque<Eviction>,
    loads: usize,
    postponed: VecDeque<(Timestamp, Eviction)>,
}

impl Evictions {
    pub fn add(&mut self, queue: QueueId, place: Place, cause: Cause) {
        self.unread.push_back(Eviction {
            queue,
            place,
            cause,
            has_failed: false,
        });
    }

    pub fn can_go_on(&self) -> bool {
        self.loads < LOADS_MAX && !self.unread.is_empty()
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.postponed.front().map(|(time, _)| *time)
    }
}

impl Broker {
    /// Whether a message that must leave its queue is still being read.
    pub fn is_evicting(&self) -> bool {
        self.evictions.loads > 0 || !self.evictions.unread.is_empty()
    }

    pub(super) fn start_evictions(&mut self) {
        while let Some(&(time, eviction)) = self.evictions.postponed.front()
            && time <= self.now
        {
            self.evictions.postponed.pop_front();
            self.evictions.unread.push_back(eviction);
        }
        while self.evictions.can_go_on()
            && let Some(eviction) = self.evictions.unread.pop_front()
        {
            self.evictions.loads += 1;
            let entry = eviction.place.id;
            if self.bodies.get(entry).is_some() || self.is_ending(eviction.queue, eviction.place) {
                self.finish_eviction(eviction);
            } else {
                let resume = Some(Resume::Eviction(eviction));
                self.bodies.load(&mut self.ledger, entry, resume);
            }
        }
    }

    /// Whether a receipt has claimed a message while it waited here.
    fn is_ending(&self, queue: QueueId, place: Place) -> bool {
        self.queues
            .get(&queue)
            .and_then(|queue| queue.taken(place))
            .is_none_or(|slot| slot.is_ending)
    }

    pub(super) fn finish_eviction(&mut self, mut eviction: Eviction) {
        self.evictions.loads -= 1;
        let Eviction { queue, place, .. } = eviction;
        // A receipt may have ended it in the meantime.
        let Some(message) = self.bodies.get(place.id).cloned() else {
            return;
        };
        let mut work = Work::default();
        if let Err(refusal) = self.evict(&mut work, (queue, place), &message, eviction.cause) {
            if !std::mem::replace(&mut eviction.has_failed, true) {
                let id = id_to_text(&message.envelope.message_id);
                warn!(id, cause = ?eviction.cause, "a message stays hidden until it can be set aside: {refusal}");
            }
            return (self.evictions.postponed).push_back((self.now + RETRY, eviction));
        }
        if let Some(route) = (self.queues.get(&queue)).and_then(|queue| queue.route.as_ref()) {
            self.receipts
                .withdraw(route, message.envelope.message_id, place.id);
        }
        work.removals.push((queue, place));
        _ = self.submit(work, None);
    }

    /// All but the removal itself. It changes nothing if it refuses.
    pub(super) fn evict(
        &mut self,
        work: &mut Work,
        (id, place): (QueueId, Place),
        message: &Message,
        cause: Cause,
    ) -> Result<(), Refusal> {
        let queue = self.queues.get(&id).ok_or(Refusal::QueueDeleted)?;
        let (name, rules) = (queue.name.clone(), &queue.definition.rules);
        let (error_queue, policy) = (rules.error_queue.clone(), rules.expiration_policy);
        let message_id = id_to_text(&message.envelope.message_id);
        let reason = match cause {
            Cause::Expired => Reason::EXPIRY_ERROR,
            Cause::Incomplete => Reason::INCOMPLETE_GROUP,
            Cause::Redelivered => Reason::BACKOUT_THRESHOLD_REACHED,
        };
        let (step, report) = match cause {
            Cause::Expired => (Step::Expired, Report::Expiration),
            _ => {
                let is_dropped = false;
                let step = Step::GivenUp { reason, is_dropped };
                (step, Report::Exception(reason))
            }
        };
        let position = work.history.len();
        if cause != Cause::Expired || policy == ExpirationPolicy::Redirect {
            let mut moved = message.clone();
            let envelope = &mut moved.envelope;
            (envelope.expires_at, envelope.deliver_at) = (None, None);
            if cause == Cause::Expired {
                // Its sender is told that it has ended.
                envelope.reports = ReportOptions::empty();
            }
            let address = error_queue.as_deref().map(Address::local);
            match address.map(|address| self.find_room(&address, &moved)) {
                Some(Ok(room)) => {
                    info!(id = message_id, queue = ?name, ?error_queue, ?reason, "a message is moved to the error queue");
                    self.enqueue(work, room, moved.into());
                }
                _ => self.set_aside(work, &moved, Address::local(&name), reason)?,
            }
        } else if policy == ExpirationPolicy::Log {
            info!(id = message_id, queue = ?name, "a message has expired");
        }
        let record = self.record_on((id, place.id), message, |_| step);
        work.history.splice(position..position, record);
        self.report(work, message, report);
        Ok(())
    }
}
