//! One queue's index: which messages it has, in what order, and which can be taken.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::BuildHasher;
use std::ops::Bound;
use std::sync::Arc;

use mqgate_codecs::mq::Id;

use super::definitions::{DeliverySequence, QueueDefinition};
use super::lanes::{Joined, Lanes};
use super::records::Summary;
use super::{HandleId, Matching, Refusal, Route, RouteOrder};
use crate::message::{OrderKey, PRIORITY_MAX, Timestamp};
use crate::store::EntryId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct QueueId(pub u64);

/// Where a message stands in its queue. It takes the place at its put, and keeps it for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// Zero for the highest priority.
    rank: u8,
    pub(super) id: EntryId,
}

impl Place {
    const BEFORE_ALL: Self = Self {
        rank: 0,
        id: EntryId(0),
    };
    const AFTER_ALL: Self = Self {
        rank: u8::MAX,
        id: EntryId(u64::MAX),
    };

    /// For a browser that keeps its place outside the process.
    pub fn to_bytes(self) -> [u8; 9] {
        let mut bytes = [self.rank; 9];
        bytes[1..].copy_from_slice(&self.id.0.to_be_bytes());
        bytes
    }

    pub fn from_bytes([rank, id @ ..]: [u8; 9]) -> Self {
        let id = EntryId(u64::from_be_bytes(id));
        Self { rank, id }
    }
}

/// A message in the index. There may be millions, so it is small.
pub(super) struct Slot {
    /// A match is confirmed against the message itself.
    digests: [Digest; 2],
    pub length: u32,
    pub persistent: bool,
    pub reports_expiration: bool,
    /// Its removal has been submitted, so the journal may no longer have it.
    pub is_ending: bool,
    /// The largest value for never, which takes half the room of an `Option`.
    expires_at: Timestamp,
    lane: Option<Arc<OrderKey>>,
}

const NEVER: Timestamp = Timestamp(u64::MAX);

impl Slot {
    pub fn expires_at(&self) -> Option<Timestamp> {
        Some(self.expires_at).filter(|time| *time != NEVER)
    }
}

type Digest = u32;

fn digest(id: &Id) -> Digest {
    foldhash::quality::FixedState::default().hash_one(id) as Digest
}

pub(super) struct Queue {
    pub name: String,
    pub definition: QueueDefinition,
    pub route: Option<Route>,
    /// Counts uncommitted puts and unsettled gets too.
    pub depth: u32,
    pub input_handles: u32,
    pub output_handles: u32,
    pub is_exclusive: bool,
    /// Gets that found nothing, oldest first.
    pub waiting: VecDeque<HandleId>,
    ready: BTreeMap<Place, Slot>,
    /// Behind another message with the same key.
    blocked: BTreeMap<Place, Slot>,
    taken: BTreeMap<Place, Slot>,
    lanes: Lanes,
    /// By message id and by correlation id. Most queues never see a get by id, so each is built
    /// at the first one.
    indexes: [Option<BTreeSet<(Digest, Place)>>; 2],
}

impl Queue {
    pub fn new(name: &str, definition: QueueDefinition, route: Option<Route>) -> Self {
        Self {
            name: name.to_owned(),
            definition,
            route,
            depth: 0,
            input_handles: 0,
            output_handles: 0,
            is_exclusive: false,
            waiting: VecDeque::new(),
            ready: BTreeMap::new(),
            blocked: BTreeMap::new(),
            taken: BTreeMap::new(),
            lanes: Lanes::default(),
            indexes: [None, None],
        }
    }

    pub fn check_room(&self, length: usize) -> Result<(), Refusal> {
        let QueueDefinition {
            put_enabled,
            depth_max,
            message_length_max: length_max,
            ..
        } = self.definition;
        if !put_enabled {
            Err(Refusal::PutInhibited(self.name.clone()))
        } else if length > length_max as usize {
            Err(Refusal::TooLongForQueue {
                queue: self.name.clone(),
                length,
                length_max,
            })
        } else if self.depth >= depth_max {
            Err(Refusal::QueueFull {
                queue: self.name.clone(),
                depth_max,
            })
        } else {
            Ok(())
        }
    }

    /// Counts a message in the depth and gives it a place. It is invisible until it is admitted.
    pub fn reserve(&mut self, id: EntryId, summary: &Summary, persistent: bool) -> (Place, Slot) {
        self.depth += 1;
        let order = self.route.as_ref().map(|route| route.order);
        let is_fifo = self.definition.sequence == DeliverySequence::Fifo
            || order == Some(RouteOrder::Arrival);
        let rank = if is_fifo {
            0
        } else {
            PRIORITY_MAX.saturating_sub(summary.priority)
        };
        let key = summary
            .order_key
            .as_ref()
            .filter(|_| order == Some(RouteOrder::Key));
        let slot = Slot {
            digests: [digest(&summary.message_id), digest(&summary.correlation_id)],
            length: summary.length,
            persistent,
            reports_expiration: summary.reports_expiration,
            is_ending: false,
            expires_at: summary.expires_at.unwrap_or(NEVER),
            lane: key.map(|key| self.lanes.intern(key.clone())),
        };
        (Place { rank, id }, slot)
    }

    pub fn admit(&mut self, place: Place, slot: Slot) {
        for (index, digest) in self.indexes.iter_mut().zip(slot.digests) {
            index
                .iter_mut()
                .for_each(|index| _ = index.insert((digest, place)));
        }
        let joined = slot.lane.as_ref().map(|key| {
            self.lanes
                .join(key, place, |front| self.taken.contains_key(front))
        });
        if let Some(Joined::Ahead(overtaken)) = joined {
            self.blocked.extend(self.ready.remove_entry(&overtaken));
        }
        let is_blocked = matches!(joined, Some(Joined::Behind));
        if is_blocked {
            &mut self.blocked
        } else {
            &mut self.ready
        }
        .insert(place, slot);
    }

    /// Hides a visible message until it is removed or released. `None` if it is not visible.
    pub fn take(&mut self, place: Place) -> Option<&Slot> {
        let slot = self
            .ready
            .remove(&place)
            .or_else(|| self.blocked.remove(&place))?;
        Some(self.taken.entry(place).or_insert(slot))
    }

    pub fn taken(&self, place: Place) -> Option<&Slot> {
        self.taken.get(&place)
    }

    pub fn mark_ending(&mut self, place: Place) {
        self.taken
            .entry(place)
            .and_modify(|slot| slot.is_ending = true);
    }

    /// Puts a taken message back in its old place.
    pub fn release(&mut self, place: Place) {
        if let Some(slot) = self.unlink(place) {
            self.admit(place, slot);
        }
    }

    /// Ends a taken message.
    pub fn remove(&mut self, place: Place) -> Option<Slot> {
        self.unlink(place).inspect(|_| self.depth -= 1)
    }

    fn unlink(&mut self, place: Place) -> Option<Slot> {
        let slot = self.taken.remove(&place)?;
        for (index, digest) in self.indexes.iter_mut().zip(slot.digests) {
            index
                .iter_mut()
                .for_each(|index| _ = index.remove(&(digest, place)));
        }
        if let Some(next) = slot
            .lane
            .as_ref()
            .and_then(|key| self.lanes.leave(key, place))
        {
            self.ready.extend(self.blocked.remove_entry(&next));
        }
        Some(slot)
    }

    pub fn has_visible(&self) -> bool {
        !self.ready.is_empty() || !self.blocked.is_empty()
    }

    /// The first message after `after` that may match. A browser sees blocked messages too.
    pub fn next(
        &mut self,
        after: Option<Place>,
        matching: &Matching,
        is_browsing: bool,
    ) -> Option<(Place, &Slot)> {
        let after = after.unwrap_or(Place::BEFORE_ALL);
        let wanted =
            [matching.message_id, matching.correlation_id].map(|id| id.as_ref().map(digest));
        let visible = [Some(&self.ready), is_browsing.then_some(&self.blocked)]
            .into_iter()
            .flatten();
        let Some((which, wanted_digest)) = wanted
            .iter()
            .enumerate()
            .find_map(|(which, id)| Some((which, (*id)?)))
        else {
            let firsts = visible.filter_map(|slots| {
                slots
                    .range((Bound::Excluded(after), Bound::Unbounded))
                    .next()
            });
            return firsts
                .min_by_key(|(place, _)| **place)
                .map(|(place, slot)| (*place, slot));
        };
        let index = self.indexes[which].get_or_insert_with(|| {
            let all = self.ready.iter().chain(&self.blocked).chain(&self.taken);
            all.map(|(place, slot)| (slot.digests[which], *place))
                .collect()
        });
        let agrees = |slot: &&Slot| {
            wanted
                .iter()
                .zip(slot.digests)
                .all(|(wanted, has)| wanted.is_none_or(|id| id == has))
        };
        index
            .range((
                Bound::Excluded((wanted_digest, after)),
                Bound::Included((wanted_digest, Place::AFTER_ALL)),
            ))
            .find_map(|(_, place)| {
                Some((
                    *place,
                    visible
                        .clone()
                        .find_map(|slots| slots.get(place))
                        .filter(agrees)?,
                ))
            })
    }
}
