//! One queue's index: which messages it has, in what order, and which can be taken.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::BuildHasher;
use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;
use mqgate_codecs::mq::{Feedback, Grouping, Id};

use super::definitions::{DeliverySequence, QueueDefinition};
use super::lanes::{Joined, Lanes};
use super::matching::{Member, Scan, Whole, is_whole_group, segments_of, unfinished_members};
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
    pub(super) rank: u8,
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
    pub has_own_id: bool,
    /// So is every message that asks for an expiration report.
    pub is_traced: bool,
    /// Its removal has been submitted, so the journal may no longer have it.
    pub is_ending: bool,
    /// The largest value for never, which takes half the room of an `Option`.
    expires_at: Timestamp,
    lane: Option<Arc<OrderKey>>,
    /// Of a message that is in a group or is a segment.
    grouping: Option<Box<(Grouping, Feedback)>>,
}

const NEVER: Timestamp = Timestamp(u64::MAX);

impl Slot {
    pub fn grouping(&self) -> Grouping {
        self.grouping
            .as_ref()
            .map(|boxed| boxed.0)
            .unwrap_or_default()
    }

    /// Reports about one group's messages share its id, and are told apart by this.
    fn feedback(&self) -> Feedback {
        self.grouping
            .as_ref()
            .map(|boxed| boxed.1)
            .unwrap_or_default()
    }

    /// Its key in each of the queue's indexes.
    fn keys(&self) -> [Option<Digest>; 3] {
        let [message, correlation] = self.digests.map(Some);
        [
            message,
            correlation,
            self.grouping
                .as_ref()
                .map(|boxed| digest(&boxed.0.group_id)),
        ]
    }

    pub fn expires_at(&self) -> Option<Timestamp> {
        Some(self.expires_at).filter(|time| *time != NEVER)
    }
}

type Digest = u32;

fn digest(id: &Id) -> Digest {
    foldhash::quality::FixedState::default().hash_one(id) as Digest
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum QueueKind {
    Defined,
    Temporary {
        creator: HandleId,
    },
    Permanent {
        entry: EntryId,
    },
    /// A subscription's own.
    Managed {
        durable: bool,
        is_subscribed: bool,
    },
}

pub(super) struct Queue {
    pub kind: QueueKind,
    pub is_deleted: bool,
    /// Who made it from a model, and so has every right on it.
    pub owner: Option<String>,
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
    /// By message, correlation and group id. Most queues never see a get by id, so each is built
    /// at the first one.
    indexes: [Option<BTreeSet<(Digest, Place)>>; 3],
    pub scans: HashMap<HandleId, Scan>,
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
            indexes: [None, None, None],
            scans: HashMap::default(),
            kind: QueueKind::Defined,
            is_deleted: false,
            owner: None,
        }
    }

    /// Whether it cannot outlive the process, so that nothing on it needs storing.
    pub fn is_volatile(&self) -> bool {
        matches!(
            self.kind,
            QueueKind::Temporary { .. } | QueueKind::Managed { durable: false, .. }
        )
    }

    /// Whether messages only pass through it, so that they neither arrive nor are delivered there.
    pub fn leads_elsewhere(&self) -> bool {
        self.route.is_some() || self.definition.is_transmission
    }

    pub fn check_addressed(&self, has_destination: bool) -> Result<(), Refusal> {
        if self.definition.is_transmission && !has_destination {
            Err(Refusal::NoDestination(self.name.clone()))
        } else {
            Ok(())
        }
    }

    /// For `count` messages of at most `length` bytes.
    pub fn check_room(&self, count: u32, length: usize, persistent: bool) -> Result<(), Refusal> {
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
        } else if persistent && matches!(self.kind, QueueKind::Temporary { .. }) {
            Err(Refusal::PersistentOnTemporary(self.name.clone()))
        } else if self.depth.saturating_add(count) > depth_max {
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
            is_traced: summary.is_traced || self.definition.trace,
            is_ending: false,
            has_own_id: summary.has_own_id,
            expires_at: summary.expires_at.unwrap_or(NEVER),
            grouping: summary.grouping.map(Box::new),
            lane: key.map(|key| self.lanes.intern(key.clone())),
        };
        (Place { rank, id }, slot)
    }

    pub fn admit(&mut self, place: Place, slot: Slot) {
        for (index, key) in self.indexes.iter_mut().zip(slot.keys()) {
            index
                .iter_mut()
                .for_each(|index| index.extend(key.map(|key| (key, place))));
        }
        self.reopen_scans(place, slot.grouping.is_some());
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

    /// For a message that must stay hidden for now.
    pub fn admit_taken(&mut self, place: Place, slot: Slot) {
        self.admit(place, slot);
        self.take(place);
    }

    fn reopen_scans(&mut self, place: Place, is_grouped: bool) {
        self.scans
            .values_mut()
            .for_each(|scan| scan.reopen(place, is_grouped));
    }

    pub fn take_all(&mut self) -> Vec<Place> {
        let places = self
            .ready
            .keys()
            .chain(self.blocked.keys())
            .copied()
            .collect();
        self.taken.append(&mut self.ready);
        self.taken.append(&mut self.blocked);
        places
    }

    /// The place of the message with this entry, whatever its state.
    pub fn find(&self, id: EntryId) -> Option<Place> {
        let mut places = (0..=PRIORITY_MAX).map(|rank| Place { rank, id });
        places.find(|place| self.slot(*place).is_some())
    }

    pub fn slot(&self, place: Place) -> Option<&Slot> {
        self.visible(place, true).or_else(|| self.taken(place))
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
        for (index, key) in self.indexes.iter_mut().zip(slot.keys()) {
            if let (Some(index), Some(key)) = (index, key) {
                index.remove(&(key, place));
            }
        }
        if let Some(next) = slot
            .lane
            .as_ref()
            .and_then(|key| self.lanes.leave(key, place))
        {
            self.ready.extend(self.blocked.remove_entry(&next));
            self.reopen_scans(next, true);
        }
        Some(slot)
    }

    pub fn visible_count(&self) -> usize {
        self.ready.len() + self.blocked.len()
    }

    fn visible(&self, place: Place, with_blocked: bool) -> Option<&Slot> {
        self.ready
            .get(&place)
            .or_else(|| self.blocked.get(&place).filter(|_| with_blocked))
    }

    fn build_index(&mut self, which: usize) {
        self.indexes[which].get_or_insert_with(|| {
            let all = self.ready.iter().chain(&self.blocked).chain(&self.taken);
            all.filter_map(|(place, slot)| Some((slot.keys()[which]?, *place)))
                .collect()
        });
    }

    fn indexed(&self, which: usize, key: Digest, after: Place) -> impl Iterator<Item = Place> {
        let range = (
            Bound::Excluded((key, after)),
            Bound::Included((key, Place::AFTER_ALL)),
        );
        self.indexes[which]
            .iter()
            .flat_map(move |index| index.range(range))
            .map(|(_, place)| *place)
    }

    /// The first message after `after` whose ids may match. A browser sees blocked messages too.
    pub fn next(
        &mut self,
        after: Option<Place>,
        matching: &Matching,
        is_browsing: bool,
    ) -> Option<(Place, &Slot)> {
        let after = after.unwrap_or(Place::BEFORE_ALL);
        let wanted = [
            matching.message_id,
            matching.correlation_id,
            matching.group_id,
        ]
        .map(|id| id.as_ref().map(digest));
        if let Some(number) = matching.delivery {
            let place = self.find(EntryId(number)).filter(|place| *place > after)?;
            return Some((place, self.visible(place, is_browsing)?));
        }
        let Some((which, key)) = wanted
            .iter()
            .enumerate()
            .find_map(|(which, key)| Some((which, (*key)?)))
        else {
            let maps = [Some(&self.ready), is_browsing.then_some(&self.blocked)]
                .into_iter()
                .flatten();
            let firsts = maps.filter_map(|slots| {
                slots
                    .range((Bound::Excluded(after), Bound::Unbounded))
                    .next()
            });
            return firsts
                .min_by_key(|(place, _)| **place)
                .map(|(place, slot)| (*place, slot));
        };
        self.build_index(which);
        let agrees = |slot: &&Slot| {
            wanted
                .iter()
                .zip(slot.keys())
                .all(|(wanted, has)| wanted.is_none() || *wanted == has)
        };
        self.indexed(which, key, after)
            .find_map(|place| Some((place, self.visible(place, is_browsing).filter(agrees)?)))
    }

    /// The places of the segments of a message, if as much as `whole` asks for is visible. If it
    /// is not, `unfinished` gains the places that need not be asked about, as they would fail too.
    pub fn segments(
        &mut self,
        place: Place,
        grouping: &Grouping,
        whole: Whole,
        unfinished: &mut BTreeSet<Place>,
    ) -> Option<Vec<Place>> {
        const BY_GROUP: usize = 2;
        if whole == Whole::Part || grouping.group_id.is_none() {
            return Some(vec![place]);
        }
        self.build_index(BY_GROUP);
        let feedback = self.visible(place, true)?.feedback();
        let member = |place| {
            self.visible(place, true)
                .filter(|slot| slot.feedback() == feedback)
                .map(|slot| Member {
                    place,
                    grouping: slot.grouping(),
                    length: slot.length,
                })
        };
        let candidates = self
            .indexed(BY_GROUP, digest(&grouping.group_id), Place::BEFORE_ALL)
            .filter_map(member);
        let mut members: Vec<_> = candidates
            .filter(|member| member.grouping.group_id == grouping.group_id)
            .collect();
        // Of two with the same numbers, the one that was asked about counts.
        members.sort_by_key(|member| {
            (
                member.grouping.sequence,
                member.grouping.offset,
                member.place != place,
            )
        });
        let segments = segments_of(&members, grouping.sequence)
            .filter(|_| whole == Whole::Message || is_whole_group(&members));
        if segments.is_none() {
            unfinished.extend(unfinished_members(&members, whole));
        }
        Some(segments?.iter().map(|member| member.place).collect())
    }
}
