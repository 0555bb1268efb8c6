//! Units of work: which parts a unit has, when it is whole, and when it is given up.
//!
//! Wholeness follows from the stored parts, so it needs no record, with one exception. Once a
//! consumer has settled some parts and left others, an entry says that the rest are not incomplete.

use std::collections::{BTreeMap, BTreeSet};

use mqgate_codecs::mq::Reason;

use super::Broker;
use super::evictions::Cause;
use super::lanes::{LaneKey, Lanes, Seat, Standing};
use super::queue::{Place, Queue, QueueId};
use super::records::Head;
use super::work::Work;
use crate::message::{MESSAGE_LENGTH_MAX, Part, Timestamp};
use crate::store::EntryId;

/// A unit has to fit in one transaction, and in memory.
const PARTS_MAX: u32 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadPart {
    #[error("the message has no JMS_BEA_UnitOfWorkSequenceNumber of 1 or more")]
    NoNumber,
    #[error("it has part {0} already")]
    Duplicate(u32),
    #[error("part {part} would lie beyond its end, which is part {end}")]
    BeyondEnd { part: u32, end: u32 },
    #[error("it would have over {PARTS_MAX} parts or {MESSAGE_LENGTH_MAX} bytes")]
    TooLarge,
    #[error("the message is in a unit of order too")]
    AlsoOrdered,
    #[error("the message is in segments")]
    Segmented,
}

impl BadPart {
    pub(super) fn reason(self) -> Reason {
        match self {
            Self::TooLarge => Reason::MSG_TOO_BIG_FOR_Q,
            Self::AlsoOrdered | Self::Segmented => Reason::MSG_FLAGS_ERROR,
            _ => Reason::MSG_SEQ_NUMBER_ERROR,
        }
    }
}

#[derive(Default)]
pub(super) struct Assembly {
    /// By sequence number. Uncommitted ones count, and settled ones do not.
    parts: BTreeMap<u32, (Place, Terms)>,
    end: Option<u32>,
    bytes: u64,
    pub hidden: u32,
    /// A consumer has settled a part.
    pub is_begun: bool,
    begun_entry: Option<EntryId>,
    /// One part cannot go on, so all are given up.
    pub doom: Option<Cause>,
    /// The parts' times, with their numbers.
    expiries: BTreeSet<(Timestamp, u32)>,
    patience: BTreeSet<(Timestamp, u32)>,
}

/// What a part brings to its unit.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub length: u32,
    pub expires_at: Option<Timestamp>,
    pub incomplete_until: Option<Timestamp>,
}

fn earliest(times: &BTreeSet<(Timestamp, u32)>) -> Option<Timestamp> {
    times.first().map(|(time, _)| *time)
}

impl Assembly {
    pub fn is_whole(&self) -> bool {
        #[cfg(test)]
        if super::tests::simulation::Bug::UnitReleasedEarly.is_planted() && self.end.is_some() {
            return true;
        }
        self.is_begun || self.end == Some(self.parts.len() as u32)
    }

    pub fn is_ready(&self) -> bool {
        self.is_whole() && self.hidden == 0
    }

    pub fn end(&self) -> Option<u32> {
        self.end
    }

    pub fn last_place(&self) -> Option<Place> {
        Some(self.parts.last_key_value()?.1.0)
    }

    /// Up to the end, or else to the highest number that it has.
    pub fn missing(&self) -> impl Iterator<Item = u32> {
        let highest = self.parts.last_key_value().map_or(0, |(number, _)| *number);
        (1..highest).filter(|number| !self.parts.contains_key(number))
    }

    /// A unit is given up as a whole, so not while a part is uncommitted or delayed.
    pub fn deadline(&self) -> Option<Timestamp> {
        match self {
            _ if self.hidden > 0 => None,
            _ if self.doom.is_some() => Some(Timestamp(0)),
            _ if self.is_whole() => earliest(&self.expiries),
            _ => [&self.expiries, &self.patience]
                .into_iter()
                .filter_map(earliest)
                .min(),
        }
    }

    fn cause(&self, now: Timestamp) -> Cause {
        match self.doom {
            Some(cause) => cause,
            None if earliest(&self.expiries).is_some_and(|time| time <= now) => Cause::Expired,
            None => Cause::Incomplete,
        }
    }

    fn check(&self, part: &Part, length: usize) -> Result<(), BadPart> {
        let number = part.sequence;
        let highest = self.parts.last_key_value().map_or(0, |(number, _)| *number);
        match self.end {
            _ if number == 0 => Err(BadPart::NoNumber),
            Some(end) if number > end => Err(BadPart::BeyondEnd { part: number, end }),
            _ if self.is_begun || self.parts.contains_key(&number) => {
                Err(BadPart::Duplicate(number))
            }
            _ if part.is_end && highest > number => Err(BadPart::BeyondEnd {
                part: highest,
                end: number,
            }),
            _ if number > PARTS_MAX || self.bytes + length as u64 > MESSAGE_LENGTH_MAX.into() => {
                Err(BadPart::TooLarge)
            }
            _ => Ok(()),
        }
    }
}

impl Lanes {
    pub fn assembly(&self, lane: u32) -> Option<&Assembly> {
        self.get(lane)?.assembly.as_deref()
    }

    pub fn change_assembly<T>(
        &mut self,
        lane: u32,
        change: impl FnOnce(&mut Assembly) -> T,
    ) -> Option<T> {
        self.assembly(lane)?;
        self.change(lane, |lane| lane.assembly.as_deref_mut().map(change))?
    }

    pub fn check_part(&self, part: &Part, length: usize) -> Result<(), BadPart> {
        let lane = self.find(&LaneKey::Work(part.unit.clone()));
        let unit = lane.and_then(|lane| self.assembly(lane));
        unit.unwrap_or(&Assembly::default()).check(part, length)
    }

    pub fn add_part(&mut self, part: &Part, terms: Terms, place: Place) -> Seat {
        let seat = self.join(LaneKey::Work(part.unit.clone()), part.sequence, place);
        self.change_assembly(seat.lane, |unit| {
            unit.parts.insert(part.sequence, (place, terms));
            unit.bytes += u64::from(terms.length);
            unit.end = unit.end.or(part.is_end.then_some(part.sequence));
            let numbered = |time| (time, part.sequence);
            unit.expiries.extend(terms.expires_at.map(numbered));
            unit.patience.extend(terms.incomplete_until.map(numbered));
        });
        seat
    }

    /// For a part whose end is certain, unless there is a crash. Gives an entry that ends with it.
    pub fn retire_part(&mut self, seat: Seat, place: Place) -> Option<EntryId> {
        let is_settled = self.standing(seat, place) == Standing::Out;
        let (is_gone, entry) = self.change_assembly(seat.lane, |unit| {
            if let Some((_, terms)) = unit.parts.remove(&seat.turn()) {
                unit.bytes -= u64::from(terms.length);
                terms
                    .expires_at
                    .inspect(|time| _ = unit.expiries.remove(&(*time, seat.turn())));
                terms
                    .incomplete_until
                    .inspect(|time| _ = unit.patience.remove(&(*time, seat.turn())));
            }
            unit.end = unit.end.filter(|end| *end != seat.turn());
            unit.is_begun |= is_settled;
            let is_gone = unit.parts.is_empty();
            (is_gone, unit.begun_entry.take_if(|_| is_gone))
        })?;
        if is_gone {
            self.free_key(seat.lane);
        }
        entry
    }
}

impl Queue {
    /// Has a taken message's unit of work given up once no consumer has it. False if it is in none.
    pub fn doom_unit(&mut self, place: Place, cause: Cause) -> bool {
        let doom = |unit: &mut Assembly| _ = unit.doom.get_or_insert(cause);
        let seat = self.taken(place).and_then(|slot| slot.seat);
        let is_part = (seat.and_then(|seat| self.lanes.change_assembly(seat.lane, doom))).is_some();
        if is_part {
            self.hold(place, None);
        }
        is_part
    }
}

impl Broker {
    /// Adds to a commit what its removals mean for their units.
    pub(super) fn record_parts(
        &mut self,
        removals: &[(QueueId, Place)],
        add: &mut Vec<EntryId>,
        remove: &mut Vec<EntryId>,
    ) {
        let mut touched = Vec::new();
        for &(id, place) in removals {
            if let Some(queue) = self.queues.get_mut(&id)
                && queue.definition.rules.unit_of_work
                && let Some(seat) = queue.taken(place).and_then(|slot| slot.seat)
            {
                remove.extend(queue.lanes.retire_part(seat, place));
                touched.extend((!queue.is_volatile()).then_some((id, seat.lane)));
            }
        }
        for (id, lane) in touched {
            if let Some(queue) = self.queues.get_mut(&id)
                && let Some(unit) = queue.lanes.assembly(lane)
                && (unit.is_begun && unit.begun_entry.is_none() && !unit.parts.is_empty())
                && let Some(LaneKey::Work(name)) = queue.lanes.get(lane).map(|lane| &*lane.key)
            {
                let entry = self.ledger.stage_head(&Head::BegunUnit {
                    queue: &queue.name,
                    name,
                });
                add.push(entry);
                (queue.lanes).change_assembly(lane, |unit| unit.begun_entry = Some(entry));
            }
        }
    }

    /// False if there is no such unit.
    pub(super) fn restore_begun_unit(&mut self, entry: EntryId, queue: &str, name: String) -> bool {
        let restored = self.queue_ids.get(queue).and_then(|id| {
            let lanes = &mut self.queues.get_mut(id)?.lanes;
            lanes.change_assembly(lanes.find(&LaneKey::Work(name))?, |unit| {
                (unit.is_begun, unit.begun_entry) = (true, Some(entry));
            })
        });
        restored.is_some()
    }

    /// Hides the queue's overdue units for eviction, and sets its timer for the next.
    pub(super) fn give_up_units(&mut self, id: QueueId) {
        let mut work = Work::default();
        let now = self.now;
        while let Some(queue) = self.queues.get_mut(&id)
            && let Some((_, lane)) = (queue.lanes.first_deadline()).filter(|(time, _)| *time <= now)
            && let Some(cause) = queue.lanes.change_assembly(lane, |unit| {
                // Parts leave one by one. After a crash those that are left must look incomplete.
                work.removed.extend(unit.begun_entry.take());
                unit.is_begun = false;
                unit.cause(now)
            })
        {
            queue.lanes.free_key(lane);
            for (place, _) in Vec::from_iter(queue.lanes.line(lane)) {
                queue.take(place);
                self.evictions.add(id, place, cause);
            }
        }
        if !work.removed.is_empty() {
            _ = self.submit(work, None);
        }
        let next = (self.queues.get(&id)).and_then(|queue| queue.lanes.first_deadline());
        self.expiry.watch_units(id, next.map(|(time, _)| time));
    }
}
