//! One queue's index: which messages it has, in what order, and which can be taken.

mod ages;
mod footprint;
mod lookup;
mod placement;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::HashMap;

use super::affinity::Owners;
use super::definitions::QueueDefinition;
use super::lanes::{Holder, LaneKey, Lanes, Seat, Standing};
use super::matching::Scan;
use super::records::Summary;
use super::slot::Digest;
pub(super) use super::slot::Slot;
use super::status::Totals;
use super::units::Terms;
use super::{Charge, HandleId, Refusal, Route};
use crate::dense_map::DenseMap;
use crate::message::PRIORITY_MAX;
use crate::store::EntryId;
use crate::store::cluster::Life;
use ages::Ages;
pub(super) use ages::Second;
pub(super) use lookup::Viewer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct QueueId(pub u64);

/// Where a message stands in its queue. It takes the place at its put, and keeps it for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// Zero for the highest priority.
    pub(super) rank: u8,
    pub(super) id: EntryId,
}

/// Of a message's segments. Nearly always one, which needs no allocation.
pub(super) type Places = smallvec::SmallVec<[Place; 1]>;

impl Place {
    pub(super) const BEFORE_ALL: Self = Self {
        rank: 0,
        id: EntryId(0),
    };
    pub(super) const AFTER_ALL: Self = Self {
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
    /// Though it is temporary. They still end with it.
    pub takes_persistent: bool,
    /// Who made it from a model, and so has every right on it.
    pub owner: Option<String>,
    pub name: String,
    pub definition: QueueDefinition,
    pub route: Option<Route>,
    /// Counts uncommitted puts and unsettled gets too.
    pub depth: u32,
    /// In a cluster, about how many of its messages are on other members.
    pub depth_elsewhere: u32,
    /// Set if it only stands for another member's temporary queue.
    pub owning_life: Option<Life>,
    pub browse_handles: u32,
    pub totals: Totals,
    pub ages: Ages,
    pub input_handles: u32,
    pub output_handles: u32,
    pub is_exclusive: bool,
    /// Gets that found nothing, oldest first.
    pub waiting: VecDeque<HandleId>,
    /// Available, and in no lane.
    ready: DenseMap<Place, Slot>,
    /// Available when their lanes offer them.
    in_lanes: DenseMap<Place, Slot>,
    taken: DenseMap<Place, Slot>,
    pub lanes: Lanes,
    /// The keys of messages that the queue's terms do not order by them. A reload may.
    idle_keys: BTreeMap<EntryId, LaneKey>,
    /// Until it is empty, keeps new messages behind those that were ranked by priority.
    rank_min: u8,
    /// Whether messages that are reserved may have been seated by earlier terms.
    has_new_terms: bool,
    pub owners: Owners,
    /// By message, correlation and group id. Most queues never see a get by id, so each is built
    /// at the first one.
    indexes: [Option<BTreeSet<(Digest, Place)>>; 3],
    scans: HashMap<HandleId, Scan>,
    /// Against the memory budget.
    charge: Charge,
    /// How many of its messages have an expiry time.
    expiring: usize,
}

impl Queue {
    pub fn new(
        name: &str,
        definition: QueueDefinition,
        route: Option<Route>,
        charge: Charge,
    ) -> Self {
        Self {
            charge,
            expiring: 0,
            name: name.to_owned(),
            definition,
            route,
            depth: 0,
            depth_elsewhere: 0,
            owning_life: None,
            browse_handles: 0,
            totals: Totals::default(),
            ages: Ages::default(),
            input_handles: 0,
            output_handles: 0,
            is_exclusive: false,
            waiting: VecDeque::new(),
            ready: DenseMap::default(),
            in_lanes: DenseMap::default(),
            owners: Owners::default(),
            taken: DenseMap::default(),
            lanes: Lanes::default(),
            idle_keys: BTreeMap::new(),
            rank_min: 0,
            has_new_terms: false,
            indexes: [None, None, None],
            scans: HashMap::default(),
            kind: QueueKind::Defined,
            is_deleted: false,
            takes_persistent: false,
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
        } else if persistent
            && !self.takes_persistent
            && matches!(self.kind, QueueKind::Temporary { .. })
        {
            Err(Refusal::PersistentOnTemporary(self.name.clone()))
        } else if self.whole_depth().saturating_add(count) > depth_max {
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
        let rank = self.rank(summary.priority);
        self.depth += 1;
        let (place, mut slot) = (Place { rank, id }, Slot::new(summary, persistent));
        slot.is_traced |= self.definition.trace;
        let rules = &self.definition.rules;
        match summary.units.work.as_ref().filter(|_| rules.unit_of_work) {
            Some(part) => {
                slot.make_part(part.grouping());
                let terms = Terms {
                    length: summary.length,
                    expires_at: summary.expires_at,
                    incomplete_until: rules
                        .incomplete_work_expiry
                        .map(|time| summary.put_at + time),
                };
                slot.seat = Some(self.lanes.add_part(part, terms, place));
            }
            None => self.seat(place, &mut slot, Self::own_key(summary)),
        }
        self.expiring += usize::from(slot.expires_at().is_some());
        self.update_charge();
        (place, slot)
    }

    /// For a reserved message whose put is rolled back.
    pub fn cancel(&mut self, place: Place, slot: &Slot) {
        self.depth -= 1;
        self.idle_keys.remove(&place.id);
        if let Some(seat) = slot.seat {
            self.lanes.retire_part(seat, place);
            self.lanes.leave(seat, place);
        }
        self.discharge(slot);
    }

    /// For a message that must stay hidden for now.
    pub fn admit_taken(&mut self, place: Place, slot: Slot) {
        self.count_arrival(place, &slot);
        self.taken.insert(place, slot);
        if self.has_new_terms {
            self.reseat_taken(place);
        }
    }

    fn count_arrival(&mut self, place: Place, slot: &Slot) {
        for (index, key) in self.indexes.iter_mut().zip(slot.keys()) {
            index
                .iter_mut()
                .for_each(|index| index.extend(key.map(|key| (key, place))));
        }
        self.totals.arrived += 1;
        self.ages.add(slot.due_since);
    }

    pub fn admit(&mut self, place: Place, slot: Slot) {
        if self.has_new_terms {
            self.admit_taken(place, slot);
            return self.release(place);
        }
        self.count_arrival(place, &slot);
        self.make_available(place, slot);
    }

    /// Puts a taken message in its place.
    pub fn release(&mut self, place: Place) {
        if let Some(slot) = self.taken.remove(&place) {
            self.make_available(place, slot);
        }
    }

    fn make_available(&mut self, place: Place, slot: Slot) {
        for scan in self.scans.values_mut() {
            let grouping = slot.grouping();
            let may_complete = slot.is_grouped()
                && scan.may_be_completed_by(&(grouping.group_id, slot.feedback()), grouping.flags);
            scan.reopen(place, may_complete);
        }
        match slot.seat {
            Some(seat) => {
                self.lanes.set(seat, place, Standing::Available);
                self.in_lanes.insert(place, slot)
            }
            None => self.ready.insert(place, slot),
        };
        self.scans();
    }

    /// Brought up to date with the lanes.
    #[inline]
    pub fn scans(&mut self) -> &mut HashMap<HandleId, Scan> {
        while let Some(place) = self.lanes.news.pop() {
            (self.scans.values_mut()).for_each(|scan| scan.reopen(place, true));
        }
        &mut self.scans
    }

    pub fn take_all(&mut self) -> Vec<Place> {
        let places = Vec::from_iter(self.ready.keys().chain(self.in_lanes.keys()).copied());
        places.iter().for_each(|place| _ = self.take(*place));
        places
    }

    /// The place of the message with this entry, whatever its state.
    pub fn find(&self, id: EntryId) -> Option<Place> {
        let mut places = (0..=PRIORITY_MAX).map(|rank| Place { rank, id });
        places.find(|place| self.slot(*place).is_some())
    }

    pub fn slot(&self, place: Place) -> Option<&Slot> {
        (self.ready.get(&place))
            .or_else(|| self.in_lanes.get(&place))
            .or_else(|| self.taken.get(&place))
    }

    /// Hides an available message until it is removed or released. False if it is not available.
    pub fn take(&mut self, place: Place) -> bool {
        let slot = self
            .ready
            .remove(&place)
            .or_else(|| self.in_lanes.remove(&place));
        let Some(slot) = slot else { return false };
        slot.seat
            .inspect(|seat| self.lanes.set(*seat, place, Standing::Hidden));
        self.taken.insert(place, slot);
        true
    }

    /// Takes a message for a getter. On a route, or with no getter, nobody gets more of its lane.
    pub fn hand_out(&mut self, place: Place, taker: Option<(Holder, Holder)>) {
        self.take(place);
        if let Some(seat) = self.seat_of_taken(place) {
            self.lanes.set(seat, place, Standing::Out);
            let is_part = self.lanes.assembly(seat.lane).is_some();
            let holder =
                taker.map(|(handle, transaction)| if is_part { handle } else { transaction });
            self.lanes
                .hold(seat.lane, holder.filter(|_| self.route.is_none()));
        }
    }

    /// Changes who may take more of a taken message's lane. A unit of work can only be let go.
    pub fn hold(&mut self, place: Place, holder: Option<Holder>) {
        if let Some(seat) = self.seat_of_taken(place)
            && (holder.is_none() || self.lanes.assembly(seat.lane).is_none())
        {
            self.lanes.hold(seat.lane, holder);
        }
    }

    /// For a message that a getter has given back, and that stays taken.
    pub fn hide(&mut self, place: Place) {
        if let Some(seat) = self.seat_of_taken(place) {
            self.lanes.set(seat, place, Standing::Hidden);
        }
    }

    /// Whether a taken message has been redelivered as often as it may. The queue's limit wins.
    pub fn is_exhausted(&self, place: Place, backout_count: u32) -> bool {
        let own = || Some(self.taken(place)?.redelivery_limit);
        backout_count > 0
            && (self.definition.rules.redelivery_limit.or_else(own))
                .is_some_and(|limit| backout_count > limit)
    }

    /// Gives the handle's units and groups to the others.
    pub fn forget_handle(&mut self, handle: HandleId) {
        let lane_of = |place| Some(self.in_lanes.get(&place)?.seat?.lane);
        self.lanes.forget_holder(handle.into(), lane_of);
        self.scans.remove(&handle);
        if self.owners.forget(handle) {
            self.scans.clear();
        }
    }

    pub fn taken(&self, place: Place) -> Option<&Slot> {
        self.taken.get(&place)
    }

    fn seat_of_taken(&self, place: Place) -> Option<Seat> {
        (self.lanes.count() > 0).then(|| self.taken(place)?.seat)?
    }

    pub fn mark_ending(&mut self, place: Place) -> Option<&Slot> {
        let slot = self.taken.get_mut(&place)?;
        slot.is_ending = true;
        Some(slot)
    }

    /// Ends a taken message.
    pub fn remove(&mut self, place: Place) -> Option<Slot> {
        let slot = self.taken.remove(&place)?;
        self.depth -= 1;
        self.totals.removed += 1;
        self.ages.remove(slot.due_since);
        self.idle_keys.remove(&place.id);
        for (index, key) in self.indexes.iter_mut().zip(slot.keys()) {
            if let (Some(index), Some(key)) = (index, key) {
                index.remove(&(key, place));
            }
        }
        slot.seat.inspect(|seat| self.lanes.leave(*seat, place));
        self.scans();
        self.discharge(&slot);
        Some(slot)
    }

    pub fn whole_depth(&self) -> u32 {
        self.depth.saturating_add(self.depth_elsewhere)
    }

    pub fn available(&self) -> impl Iterator<Item = (Place, &Slot)> {
        let all = self.in_lanes.iter().chain(self.ready.iter());
        all.map(|(place, slot)| (*place, slot))
    }

    pub fn available_count(&self) -> usize {
        self.ready.len() + self.in_lanes.len()
    }
}
