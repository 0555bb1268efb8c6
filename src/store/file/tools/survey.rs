//! What the frames that are left of a store prove about each entry, and what they leave open.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::read_only;
use super::scan::{Damage, Found, Scan};
use crate::store::file::disk::Dir;
use crate::store::file::error::{Error, Result};
use crate::store::file::format::{CommitPiece, Control, Frame, Name, Part, Record, SegmentHeader};
use crate::store::file::index::{Place, Source};
use crate::store::file::reader::Reader;
use crate::store::{EntryId, StoreId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Live,
    /// It was live, and its removal may be among what is lost.
    MayHaveEnded,
    /// A commit that added it may be among what is lost.
    Unconfirmed,
    /// Removed by this commit.
    Ended(u64),
}

/// Commits are numbered in the order of the log.
#[derive(Clone, Copy, Debug)]
pub struct Remnant {
    pub id: EntryId,
    pub fate: Fate,
    /// `None` also once that commit's segment has been retired.
    pub added_by: Option<u64>,
}

pub enum Reading {
    Whole {
        head: Bytes,
        body: Bytes,
    },
    /// The rest is lost.
    Head(Bytes),
    /// From a frame that fails its checksum.
    DamagedHead(Bytes),
    Nothing,
}

#[derive(Default)]
struct Trace {
    first_part: Option<Place>,
    is_live: bool,
    /// It is named by a broken frame, or by a commit of which only some pieces are left.
    is_suspect: bool,
    /// How many gaps came before the last frame that shows its state.
    gaps_before: u32,
    added_by: Option<u64>,
    removed_by: Option<u64>,
}

#[derive(Default)]
struct Traces {
    entries: BTreeMap<EntryId, Trace>,
    later_parts: BTreeMap<(EntryId, u32), Place>,
    damaged_heads: BTreeMap<EntryId, Bytes>,
    segments: BTreeMap<u32, Arc<SegmentHeader>>,
    gaps: u32,
    commits: u64,
    /// The pieces so far of the current commit, and whether a gap may have taken others.
    pieces: Vec<CommitPiece>,
    lacks_pieces: bool,
}

impl Traces {
    fn take(&mut self, found: Found) {
        match found {
            Found::Frame(header, frame) => match frame.record {
                Record::Part(part) => {
                    let (segment, offset, size) = (header.number, frame.offset, frame.size);
                    (self.segments.entry(segment)).or_insert_with(|| Arc::new(header));
                    self.part(
                        &part,
                        Place {
                            segment,
                            offset,
                            size,
                        },
                    );
                }
                Record::Commit(piece) => self.piece(piece),
            },
            Found::BrokenPart(part) if part.number == 0 => {
                self.entries.entry(part.id).or_default().is_suspect = true;
                let head = head_in(&part).map(|head| (part.id, head));
                self.damaged_heads.extend(head);
            }
            Found::BrokenPart(_) => {}
            Found::Gap => {
                self.gaps += 1;
                self.lacks_pieces = true;
                self.doubt_pieces();
            }
        }
    }

    fn part(&mut self, part: &Part, place: Place) {
        let trace = self.entries.entry(part.id).or_default();
        trace.is_live |= part.live;
        trace.gaps_before = self.gaps;
        match part.number {
            0 => (trace.first_part, trace.is_suspect) = (Some(place), false),
            number => _ = self.later_parts.insert((part.id, number), place),
        }
    }

    fn piece(&mut self, piece: CommitPiece) {
        if piece.first {
            self.pieces.clear();
            self.lacks_pieces = false;
        }
        let is_last = piece.last;
        self.pieces.push(piece);
        if self.lacks_pieces {
            self.doubt_pieces();
        } else if is_last {
            self.commits += 1;
            for CommitPiece { add, remove, .. } in self.pieces.drain(..) {
                for id in add {
                    let trace = self.entries.entry(id).or_default();
                    (trace.is_live, trace.gaps_before) = (true, self.gaps);
                    trace.added_by = Some(self.commits);
                }
                for id in remove {
                    self.entries.entry(id).or_default().removed_by = Some(self.commits);
                }
            }
        }
    }

    /// A commit with a piece missing does not take effect at all.
    fn doubt_pieces(&mut self) {
        for id in self.pieces.drain(..).flat_map(|piece| piece.add) {
            self.entries.entry(id).or_default().is_suspect = true;
        }
    }

    fn fate(&self, trace: &Trace) -> Option<Fate> {
        let gap_follows = self.gaps > trace.gaps_before;
        match (trace.removed_by, trace.is_live) {
            (Some(commit), _) => Some(Fate::Ended(commit)),
            (None, true) if gap_follows => Some(Fate::MayHaveEnded),
            (None, true) => Some(Fate::Live),
            (None, false) if trace.first_part.is_some() => gap_follows.then_some(Fate::Unconfirmed),
            (None, false) => trace.is_suspect.then_some(Fate::Unconfirmed),
        }
    }
}

fn head_in(part: &Part) -> Option<Bytes> {
    (part.data[0].get(..part.head_len as usize)).map(Bytes::copy_from_slice)
}

/// A store that has been read to its end. No gateway can start in it meanwhile.
pub struct Survey {
    dir: Dir,
    control: Control,
    traces: Traces,
    pub damage: Vec<Damage>,
    /// The file and offset at which a start would cut off a write that a crash left incomplete.
    pub torn: Option<(String, u32)>,
}

impl Survey {
    pub fn open(path: &Path) -> Result<Self> {
        Self::of(read_only::locked(path)?)
    }

    pub(in crate::store::file) fn of(dir: Dir) -> Result<Self> {
        let mut traces = Traces::default();
        let Scan {
            control,
            damage,
            torn,
            ..
        } = Scan::run(&dir, |found: Found| traces.take(found))?;
        Ok(Self {
            dir,
            control,
            traces,
            damage,
            torn,
        })
    }

    pub fn store_id(&self) -> StoreId {
        self.control.store
    }

    pub(super) fn segment_size(&self) -> u32 {
        self.control.segment_size
    }

    /// Every entry that is, was or may have been live, in the order of their ids.
    pub fn remnants(&self) -> impl Iterator<Item = Remnant> {
        self.traces.entries.iter().filter_map(|(&id, trace)| {
            let (fate, added_by) = (self.traces.fate(trace)?, trace.added_by);
            Some(Remnant { id, fate, added_by })
        })
    }

    /// The highest id in an intact frame.
    pub fn last_id(&self) -> EntryId {
        let mut entries = self.traces.entries.iter().rev();
        let last = entries.find(|(_, trace)| trace.first_part.is_some() || trace.is_live);
        last.map_or(EntryId(0), |(id, _)| *id)
    }

    pub fn reader(&self) -> impl FnMut(EntryId) -> Result<Reading> {
        let mut reader = Reader::new(&self.dir);
        move |id| {
            let Traces {
                entries,
                later_parts,
                damaged_heads,
                segments,
                ..
            } = &self.traces;
            let Some(first) = entries.get(&id).and_then(|trace| trace.first_part) else {
                let head = damaged_heads.get(&id).cloned();
                return Ok(head.map_or(Reading::Nothing, Reading::DamagedHead));
            };
            let later = later_parts.range((id, 1)..=(id, u32::MAX));
            let places = std::iter::once(first).chain(later.map(|(_, place)| *place));
            let pin = |place: Place| Some((segments.get(&place.segment)?.clone(), place));
            match reader.head_and_body(id, Source::Disk(places.filter_map(pin).collect())) {
                Ok((head, body)) => Ok(Reading::Whole { head, body }),
                Err(Error::Invalid(_) | Error::Damaged { .. }) => self.head_at(first),
                Err(other) => Err(other),
            }
        }
    }

    fn head_at(&self, place: Place) -> Result<Reading> {
        let mut bytes = Vec::new();
        let file = self.dir.open(&Name::Segment(place.segment).text())?;
        file.read(place.offset, place.size, &mut bytes)?;
        let header = self.traces.segments.get(&place.segment);
        let frame = header.and_then(|header| Frame::decode(&bytes, header.salt, place.offset));
        Ok(match frame.map(|frame| frame.record) {
            Some(Record::Part(part)) => head_in(&part).map_or(Reading::Nothing, Reading::Head),
            _ => Reading::Nothing,
        })
    }
}
