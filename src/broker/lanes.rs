//! Order per key. The messages with one key stand in a lane, and only the first that no getter has
//! is on offer: to the holder of those that are out, or to anyone if none is. A get looks only at
//! the offers, so a blocked lane costs the others nothing.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;
use mqgate_codecs::mq::Id;
use slab::Slab;

use super::queue::Place;
use super::units::Assembly;
use crate::dense_map::DenseMap;
use crate::message::Timestamp;
use crate::store::EntryId;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum LaneKey {
    Order(String),
    /// On the queue where it is put together.
    Work(String),
    /// These two keep their order only on a route.
    PassingWork(String),
    Group(Id),
}

/// A session, an XA branch or a handle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Holder(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Audience {
    Anyone,
    /// The rest of a unit of work, which goes before other messages.
    AnyoneFirst,
    Only(Holder),
}

/// A message's position in its lane. With equal turns, the older goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Seat {
    pub lane: u32,
    /// Never zero, so that a slot's `Option` takes no room.
    next_turn: NonZeroU32,
}

impl Seat {
    fn new(lane: u32, turn: u32) -> Self {
        let next_turn = NonZeroU32::MIN.saturating_add(turn);
        Self { lane, next_turn }
    }

    pub fn turn(self) -> u32 {
        self.next_turn.get() - 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// Uncommitted, delayed, or on its way off the queue. It holds back those behind it.
    Hidden,
    Available,
    /// A getter has it, or had it for work that has not ended.
    Out,
}

pub(super) struct Lane {
    pub key: Arc<LaneKey>,
    pub count: u32,
    pub out: u32,
    /// Who may take more while some are out.
    holder: Option<Holder>,
    pub offer: Option<(Audience, Place)>,
    pub assembly: Option<Box<Assembly>>,
    deadline: Option<Timestamp>,
}

impl Lane {
    /// Whether a consumer is in the middle of it.
    pub fn is_engaged(&self) -> bool {
        self.out > 0 || (self.holder.is_some() && self.is_begun())
    }

    /// Whether a message in it can be waiting for another.
    fn can_stall(&self) -> bool {
        self.count > u32::from(self.assembly.is_none())
    }

    fn is_begun(&self) -> bool {
        self.assembly.as_ref().is_some_and(|unit| unit.is_begun)
    }

    /// A unit of work is seen whole or not at all.
    pub fn is_visible(&self) -> bool {
        self.assembly.as_ref().is_none_or(|unit| unit.is_ready())
    }

    fn audience(&self) -> Option<Audience> {
        match self {
            _ if !self.is_visible() => None,
            _ if self.is_engaged() => self.holder.map(Audience::Only),
            _ if self.is_begun() => Some(Audience::AnyoneFirst),
            _ => Some(Audience::Anyone),
        }
    }
}

#[derive(Default)]
pub(super) struct Lanes {
    lanes: Slab<Lane>,
    by_key: HashMap<Arc<LaneKey>, u32>,
    /// The messages that are not out, with their ranks and whether they are available.
    line: DenseMap<(Seat, EntryId), (u8, bool)>,
    offers: BTreeSet<(Audience, Place)>,
    /// So that the status need not look at a backlog in which each message has its own key.
    stallable: BTreeSet<u32>,
    /// When units of work are to be given up.
    deadlines: BTreeSet<(Timestamp, u32)>,
    /// Offers that the queue's scans have yet to hear of.
    pub news: Vec<Place>,
}

impl Lanes {
    pub fn count(&self) -> usize {
        self.lanes.len()
    }

    pub fn get(&self, lane: u32) -> Option<&Lane> {
        self.lanes.get(lane as usize)
    }

    pub fn find(&self, key: &LaneKey) -> Option<u32> {
        self.by_key.get(key).copied()
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty() && self.stallable.is_empty()
    }

    pub fn stallable(&self) -> impl Iterator<Item = (u32, &Lane)> {
        self.stallable
            .iter()
            .filter_map(|id| Some((*id, self.get(*id)?)))
    }

    /// Those that are not out, in order, and whether each is available.
    pub fn line(&self, lane: u32) -> impl Iterator<Item = (Place, bool)> {
        let bound = |turn, id| (Seat::new(lane, turn), EntryId(id));
        self.line
            .range(bound(0, 0)..=bound(u32::MAX, u64::MAX))
            .map(|(&(_, id), &(rank, is_available))| (Place { rank, id }, is_available))
    }

    pub fn offers(&self, audience: Audience, after: Place) -> impl Iterator<Item = Place> {
        let range = (
            Bound::Excluded((audience, after)),
            Bound::Included((audience, Place::AFTER_ALL)),
        );
        self.offers.range(range).map(|(_, place)| *place)
    }

    pub fn first_deadline(&self) -> Option<(Timestamp, u32)> {
        self.deadlines.first().copied()
    }

    /// The message joins hidden.
    pub fn join(&mut self, key: LaneKey, turn: u32, place: Place) -> Seat {
        let lane = self.find(&key).unwrap_or_else(|| {
            let key = Arc::new(key);
            let lane = self.lanes.insert(Lane {
                key: Arc::clone(&key),
                count: 0,
                out: 0,
                holder: None,
                offer: None,
                assembly: matches!(*key, LaneKey::Work(_)).then(Box::default),
                deadline: None,
            }) as u32;
            self.by_key.insert(key, lane);
            lane
        });
        let seat = Seat::new(lane, turn);
        self.reseat(seat, place, None, Some(Standing::Hidden));
        seat
    }

    pub fn standing(&self, seat: Seat, place: Place) -> Standing {
        match self.line.get(&(seat, place.id)) {
            Some((_, true)) => Standing::Available,
            Some((_, false)) => Standing::Hidden,
            None => Standing::Out,
        }
    }

    pub fn set(&mut self, seat: Seat, place: Place, standing: Standing) {
        self.reseat(
            seat,
            place,
            Some(self.standing(seat, place)),
            Some(standing),
        );
    }

    pub fn leave(&mut self, seat: Seat, place: Place) {
        self.reseat(seat, place, Some(self.standing(seat, place)), None);
    }

    /// With `None`, nobody gets more until all that are out have been settled.
    pub fn hold(&mut self, lane: u32, holder: Option<Holder>) {
        self.change(lane, |lane| lane.holder = holder);
    }

    /// Frees the units of work that a handle was in the middle of.
    pub fn forget_holder(&mut self, holder: Holder, lane_of: impl Fn(Place) -> Option<u32>) {
        let offered = self.offers(Audience::Only(holder), Place::BEFORE_ALL);
        for lane in Vec::from_iter(offered.filter_map(lane_of)) {
            self.hold(lane, None);
        }
    }

    /// Later messages with its key start a new lane.
    pub fn free_key(&mut self, lane: u32) {
        if let Some(Lane { key, .. }) = self.lanes.get(lane as usize)
            && self.by_key.get(key) == Some(&lane)
        {
            self.by_key.remove(key);
        }
    }

    fn reseat(&mut self, seat: Seat, place: Place, was: Option<Standing>, is: Option<Standing>) {
        let key = (seat, place.id);
        match is {
            Some(Standing::Out) | None => self.line.remove(&key),
            Some(standing) => self
                .line
                .insert(key, (place.rank, standing == Standing::Available)),
        };
        let recount = |count: &mut u32, counts: fn(Option<Standing>) -> bool| {
            *count = *count + u32::from(counts(is)) - u32::from(counts(was));
        };
        let can_stall = |lanes: &Self| lanes.get(seat.lane).is_some_and(Lane::can_stall);
        let could_stall = can_stall(self);
        self.change(seat.lane, |lane| {
            recount(&mut lane.count, |standing| standing.is_some());
            recount(&mut lane.out, |standing| standing == Some(Standing::Out));
            if let Some(unit) = &mut lane.assembly {
                recount(&mut unit.hidden, |standing| {
                    standing == Some(Standing::Hidden)
                });
            }
        });
        match (could_stall, can_stall(self)) {
            (false, true) => _ = self.stallable.insert(seat.lane),
            (true, false) => _ = self.stallable.remove(&seat.lane),
            _ => {}
        }
    }

    /// Every change to a lane goes through here, so that its offer and its deadline follow.
    pub fn change<T>(&mut self, id: u32, change: impl FnOnce(&mut Lane) -> T) -> Option<T> {
        let first = self.line(id).next();
        let lane = self.lanes.get_mut(id as usize)?;
        let result = change(lane);

        let first = first.and_then(|(place, is_available)| is_available.then_some(place));
        let offer = lane.audience().zip(first);
        if offer != lane.offer {
            lane.offer.inspect(|old| _ = self.offers.remove(old));
            self.offers.extend(offer);
            self.news.extend(offer.map(|(_, place)| place));
            lane.offer = offer;
        }
        let at_rest = lane.count > 0 && !lane.is_engaged();
        let deadline =
            (lane.assembly.as_ref()).and_then(|unit| unit.deadline().filter(|_| at_rest));
        if deadline != lane.deadline {
            lane.deadline
                .inspect(|old| _ = self.deadlines.remove(&(*old, id)));
            self.deadlines.extend(deadline.map(|time| (time, id)));
            lane.deadline = deadline;
        }
        if lane.count == 0 {
            self.free_key(id);
            self.lanes.remove(id as usize);
        }
        Some(result)
    }
}
