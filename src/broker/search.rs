//! Looks through one queue for the next message that a get accepts.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::bodies::{Bodies, Resume};
use super::cluster::Lingering;
use super::get::Filter;
use super::lanes::Audience;
use super::ledger::Ledger;
use super::matching::Scan;
use super::queue::{Place, Places, Queue, Viewer};
use super::redelivery::Backouts;
use super::{Affinity, Get, GetMode, HandleId, Refusal};
use crate::message::{MESSAGE_LENGTH_MAX, Message, Timestamp};

/// When a get has to go to disk, this much of what follows is read with it.
const READ_AHEAD_COUNT: usize = 256;
const READ_AHEAD_BYTES: usize = 1024 * 1024;

/// A get in progress.
pub(super) struct Search {
    pub get: Get,
    pub since: Timestamp,
    pub lingering: Option<Lingering>,
    /// Segments or parts that have been read, and might not all fit in the cache together.
    read: Vec<(Place, Arc<Message>)>,
}

impl Search {
    pub fn new(get: Get, since: Timestamp, lingering: Option<Lingering>) -> Self {
        let read = Vec::new();
        Self {
            get,
            since,
            lingering,
            read,
        }
    }
}

pub(super) enum Found {
    /// With the places of its segments.
    Message(Places, Arc<Message>),
    Unit(Vec<(Place, Arc<Message>)>),
    OnDisk,
    Nothing,
}

pub(super) struct Searcher<'a> {
    pub handle: HandleId,
    pub viewer: Viewer,
    pub selector: Option<&'a dyn Filter>,
    pub search: &'a mut Search,
    /// Whether the get is to be tried again when a message has been read.
    pub wakes: bool,
    pub queue: &'a mut Queue,
    pub bodies: &'a mut Bodies,
    pub ledger: &'a mut Ledger,
    pub backouts: &'a Backouts,
}

impl Searcher<'_> {
    pub fn find_next(&mut self) -> Result<Found, Refusal> {
        if !(self.queue.owners).claim_queue(self.handle, self.search.get.affinity) {
            return Ok(Found::Nothing);
        }
        self.find_first().map_or_else(|| self.scan(), Ok)
    }

    /// What a scan would find for most gets, without its bookkeeping.
    fn find_first(&mut self) -> Option<Found> {
        let get = &self.search.get;
        let takes_any = get.mode == GetMode::Take
            && self.selector.is_none()
            && get.matching.is_open()
            && get.passes_over.is_empty()
            && self.search.read.is_empty();
        let place = takes_any.then(|| self.queue.first_if_plain())??;
        let message = self.bodies.get(place.id)?;
        (get.affinity != Affinity::Group || self.queue.owners.claim_group(self.handle, message))
            .then(|| Found::Message([place].into(), Arc::clone(message)))
    }

    #[inline(never)]
    fn scan(&mut self) -> Result<Found, Refusal> {
        let (id, get) = (self.handle, &self.search.get);
        // A browser's progress is its own cursor. A taker's outlasts the get, in a scan.
        let (is_taking, mut after) = match get.mode {
            GetMode::Take => (true, None),
            GetMode::Browse { after } | GetMode::Lock { after } => (false, after),
        };
        let scans = self.queue.scans();
        if (scans.get(&id)).is_some_and(|scan| !is_taking || scan.matching != get.matching) {
            scans.remove(&id);
        }
        let mut unfinished = BTreeSet::new();
        if is_taking {
            for place in self.queue.begun_units(self.viewer) {
                match self.consider(place, &mut unfinished)? {
                    Found::Nothing => {}
                    found => return Ok(found),
                }
            }
        }
        while let Some(place) = (self.queue).next(after, &self.search.get.matching, self.viewer) {
            let scan = self.queue.scans().get(&id);
            if let Some(passed) = scan.and_then(|scan| scan.skip(place)) {
                after = Some(passed);
                continue;
            }
            let found = self.consider(place, &mut unfinished)?;
            if matches!(found, Found::OnDisk) {
                self.read_ahead(place);
                return Ok(found);
            }
            after = Some(place);
            let Get { mode, matching, .. } = &mut self.search.get;
            match (mode, &found) {
                (GetMode::Browse { after } | GetMode::Lock { after }, _) => *after = Some(place),
                (GetMode::Take, Found::Nothing) => (self.queue.scans().entry(id))
                    .or_insert_with(|| Scan::new(matching.clone()))
                    .pass(place),
                (GetMode::Take, _) => {}
            }
            if !matches!(found, Found::Nothing) {
                return Ok(found);
            }
        }
        Ok(Found::Nothing)
    }

    fn consider(
        &mut self,
        place: Place,
        unfinished: &mut BTreeSet<Place>,
    ) -> Result<Found, Refusal> {
        let get = &self.search.get;
        let Some((grouping, seat)) =
            (self.queue.slot(place)).map(|slot| (slot.grouping(), slot.seat))
        else {
            return Ok(Found::Nothing);
        };
        let is_accepted = get.matching.accepts_grouping(&grouping)
            && (get.matching.delivery).is_none_or(|number| number == place.id.0)
            && !get.passes_over.contains(&place)
            && !unfinished.contains(&place);
        let whole = get.matching.whole;
        let segments = is_accepted
            .then(|| (self.queue).segments(self.handle, place, &grouping, whole, unfinished));
        let Some(segments) = segments.flatten() else {
            return Ok(Found::Nothing);
        };
        let lanes = &self.queue.lanes;
        let unit = seat
            .filter(|_| self.viewer != Viewer::Browser)
            .and_then(|seat| Some((seat.lane, lanes.get(seat.lane)?, lanes.assembly(seat.lane)?)));
        // A unit is selected once, by its end.
        let is_own = |offer| matches!(offer, Some((Audience::Only(_), _)));
        let is_chosen = unit.is_some_and(|(_, lane, _)| is_own(lane.offer));
        let selector = self.selector.filter(|_| !is_chosen);
        let (is_part, is_whole) = (unit.is_some(), unit.is_some() && get.whole_units);
        let places = match unit {
            Some((id, ..)) if is_whole => lanes.line(id).map(|(place, _)| place).collect(),
            Some((.., unit)) => {
                let end = unit
                    .last_place()
                    .filter(|end| *end != place && selector.is_some());
                [Some(place), end].into_iter().flatten().collect()
            }
            None if get.joins_segments => segments,
            None => [place].into(),
        };
        if !self.gather(&places, is_part)? {
            return Ok(Found::OnDisk);
        }
        let mut read = self.search.read.drain(..);
        let (Some((_, mut message)), mut rest) = (read.next(), Vec::from_iter(read)) else {
            return Ok(Found::Nothing);
        };
        if !is_part && !rest.is_empty() {
            message = Arc::new(message.joined_with(rest.drain(..).map(|(_, segment)| segment)));
        }
        let (get, subject) = (
            &self.search.get,
            rest.last().map_or(&message, |(_, end)| end),
        );
        let backout_count = self.backouts.get(&place.id).map_or(0, |(count, _)| *count);
        let is_accepted = get.matching.accepts(&message.envelope)
            && selector.is_none_or(|selector| selector.accepts(subject, backout_count))
            && (get.affinity != Affinity::Group
                || is_part
                || self.queue.owners.claim_group(self.handle, &message));
        Ok(match is_accepted {
            false => Found::Nothing,
            true if is_whole => Found::Unit([(place, message)].into_iter().chain(rest).collect()),
            true if is_part => Found::Message([place].into(), message),
            true => Found::Message(places, message),
        })
    }

    /// Collects the messages at `places`. False if one of them has to be read first.
    fn gather(&mut self, places: &[Place], are_parts: bool) -> Result<bool, Refusal> {
        let read = &mut self.search.read;
        let still_valid = read
            .iter()
            .zip(places)
            .take_while(|((was, _), is)| was == *is)
            .count();
        read.truncate(still_valid);
        let mut length: usize = read.iter().map(|(_, segment)| segment.length()).sum();
        for (index, &place) in places.iter().enumerate().skip(still_valid) {
            let Some(segment) = self.bodies.get(place.id).cloned() else {
                let resume = self.wakes.then_some(Resume::Get(self.handle));
                self.bodies.load(self.ledger, place.id, resume);
                let later = places.iter().skip(index + 1).copied();
                preload(later, self.queue, self.bodies, self.ledger);
                return Ok(false);
            };
            let offset = usize::try_from(segment.envelope.grouping.offset).unwrap_or(0);
            length = length.max(offset) + segment.length();
            if places.len() > 1 && !are_parts && length > MESSAGE_LENGTH_MAX as usize {
                return Err(Refusal::TooLongToJoin);
            }
            read.push((place, segment));
        }
        Ok(true)
    }

    fn read_ahead(&mut self, from: Place) {
        let (matching, viewer) = (&self.search.get.matching, self.viewer);
        let next = |last: &Place| self.queue.next(Some(*last), matching, viewer);
        let places = std::iter::successors(Some(from), next).skip(1);
        let places = Vec::from_iter(places.take(READ_AHEAD_COUNT));
        preload(places.into_iter(), self.queue, self.bodies, self.ledger);
    }
}

fn preload(
    places: impl Iterator<Item = Place>,
    queue: &Queue,
    bodies: &mut Bodies,
    ledger: &mut Ledger,
) {
    let mut bytes = 0;
    for place in places.take(READ_AHEAD_COUNT) {
        bytes += queue.slot(place).map_or(0, |slot| slot.length as usize);
        if bytes > READ_AHEAD_BYTES {
            return;
        }
        if bodies.get(place.id).is_none() {
            bodies.load(ledger, place.id, None);
        }
    }
}
