//! Where each entry lies, and how much of each segment is still needed. No I/O.
//!
//! The writer and recovery change it through the same calls. It names only frames that are already
//! in their file, and its lock is never held across I/O.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::format::SegmentHeader;
use crate::dense_map::DenseMap;
use crate::store::{Entry, EntryId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub segment: u32,
    pub offset: u32,
    pub size: u32,
}

/// A first part's place, with the entry's state in the low bit of the size, which alignment leaves
/// free. Twelve bytes, because there is one for every message.
#[derive(Clone, Copy)]
struct Slot(Place);

impl Slot {
    fn new(place: Place, live: bool) -> Self {
        let size = place.size | u32::from(live);
        Self(Place { size, ..place })
    }

    fn place(self) -> Place {
        let size = self.0.size & !1;
        Place { size, ..self.0 }
    }

    fn is_live(self) -> bool {
        self.0.size & 1 != 0
    }
}

struct SegmentUse {
    /// A read in progress holds a clone, which keeps the file from being recycled.
    header: Arc<SegmentHeader>,
    needed_bytes: u64,
}

/// Where a read will find its bytes, whatever happens to the entry meanwhile.
pub(super) enum Source {
    Memory(Bytes),
    Disk(Vec<(Arc<SegmentHeader>, Place)>),
    Ended,
}

#[derive(Default)]
pub(super) struct Index {
    first_parts: DenseMap<EntryId, Slot>,
    later_parts: BTreeMap<(EntryId, u32), Place>,
    /// Bodies that were submitted and are not yet wholly in a file.
    unwritten: HashMap<EntryId, Bytes>,
    segments: BTreeMap<u32, SegmentUse>,
    needed_bytes: u64,
}

fn later_parts_of(id: EntryId) -> RangeInclusive<(EntryId, u32)> {
    (id, 1)..=(id, u32::MAX)
}

impl Index {
    pub fn hold_unwritten(&mut self, entry: &Entry) {
        self.unwritten.insert(entry.id, entry.body.clone());
    }

    pub fn release_unwritten(&mut self, id: EntryId) {
        self.unwritten.remove(&id);
    }

    /// Records a part, or its new place.
    pub fn put(&mut self, id: EntryId, number: u32, place: Place, live: bool) {
        let old = if number == 0 {
            let slot = Slot::new(place, live);
            self.first_parts.insert(id, slot).map(Slot::place)
        } else {
            self.later_parts.insert((id, number), place)
        };
        if let Some(segment) = self.segments.get_mut(&place.segment) {
            segment.needed_bytes += u64::from(place.size);
            self.needed_bytes += u64::from(place.size);
        }
        if let Some(old) = old {
            self.free(old);
        }
    }

    /// Makes an entry live. False if it is unknown.
    pub fn add(&mut self, id: EntryId) -> bool {
        let slot = self.first_parts.get_mut(&id);
        slot.map(|slot| *slot = Slot::new(slot.place(), true))
            .is_some()
    }

    pub fn remove(&mut self, id: EntryId) {
        if let Some(slot) = self.first_parts.remove(&id) {
            self.free(slot.place());
        }
        while let Some((&key, &place)) = self.later_parts.range(later_parts_of(id)).next() {
            self.later_parts.remove(&key);
            self.free(place);
        }
    }

    pub fn abandon(&mut self, id: EntryId) {
        if !self.is_live(id) {
            self.remove(id);
        }
    }

    /// Ends whatever no commit added.
    pub fn abandon_all(&mut self) {
        let staged = self.first_parts.iter().filter(|(_, slot)| !slot.is_live());
        let mut ids: Vec<EntryId> = staged.map(|(id, _)| *id).collect();
        ids.extend(self.later_parts.keys().map(|(id, _)| *id));
        ids.into_iter().for_each(|id| self.abandon(id));
    }

    fn free(&mut self, place: Place) {
        if let Some(segment) = self.segments.get_mut(&place.segment) {
            segment.needed_bytes -= u64::from(place.size);
            self.needed_bytes -= u64::from(place.size);
        }
    }

    pub fn contains(&self, id: EntryId) -> bool {
        self.unwritten.contains_key(&id) || self.first_parts.contains_key(&id)
    }

    pub fn is_live(&self, id: EntryId) -> bool {
        self.first_parts.get(&id).is_some_and(|slot| slot.is_live())
    }

    /// Whether the frame at this offset of this segment is the current copy of its part.
    pub fn is_current(&self, id: EntryId, number: u32, segment: u32, offset: u32) -> bool {
        let place = match number {
            0 => self.first_parts.get(&id).map(|slot| slot.place()),
            _ => self.later_parts.get(&(id, number)).copied(),
        };
        place.is_some_and(|place| (place.segment, place.offset) == (segment, offset))
    }

    pub fn source(&self, id: EntryId) -> Source {
        if let Some(body) = self.unwritten.get(&id) {
            return Source::Memory(body.clone());
        }
        let Some(slot) = self.first_parts.get(&id) else {
            return Source::Ended;
        };
        let later = self.later_parts.range(later_parts_of(id));
        let places = std::iter::once(slot.place()).chain(later.map(|(_, place)| *place));
        let pin = |place: Place| Some((self.segments.get(&place.segment)?.header.clone(), place));
        Source::Disk(places.filter_map(pin).collect())
    }

    pub fn add_segment(&mut self, header: SegmentHeader) {
        let segment = SegmentUse {
            header: Arc::new(header),
            needed_bytes: 0,
        };
        self.segments.insert(header.number, segment);
    }

    pub fn remove_segment(&mut self, number: u32) {
        self.segments.remove(&number);
    }

    pub fn is_being_read(&self, number: u32) -> bool {
        let segment = self.segments.get(&number);
        segment.is_some_and(|segment| Arc::strong_count(&segment.header) > 1)
    }

    /// The size of the frames of all live and staged entries.
    pub fn needed_bytes(&self) -> u64 {
        self.needed_bytes
    }

    pub fn needed_bytes_in(&self, number: u32) -> u64 {
        let segment = self.segments.get(&number);
        segment.map_or(0, |segment| segment.needed_bytes)
    }
}
