//! The run of segment files: frames are appended at the back and segments retired at the front.
//!
//! Only the last segment ever holds unsynced frames. The control file names a segment only once it
//! is durable, and stops naming it before it is touched. Every step that meets a full disk leaves
//! things so that it can be called again.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::disk::{Dir, Handle, SyncScope};
use super::error::{Error, Result};
use super::format::{Control, Name, Record, SEGMENT_HEADER_LEN, SegmentHeader};
use super::index::{Index, Place};
use super::spares::Spares;
use crate::store::EntryId;

/// The buffer is written out once it holds this much.
const BUFFER_LEN: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub header: SegmentHeader,
    /// Where its frames end.
    pub end: u32,
}

impl Segment {
    pub fn frame_bytes(&self) -> u64 {
        (self.end - SEGMENT_HEADER_LEN).into()
    }
}

/// A change to the index, which waits until the frames before it are in their file.
pub(super) enum Change {
    Put(EntryId, u32, Place, bool),
    Written(EntryId),
    Abandon(EntryId),
    Commit(Vec<EntryId>, Vec<EntryId>),
}

pub(super) struct ControlFile {
    pub file: Handle,
    pub state: Control,
}

impl ControlFile {
    pub fn replace(&mut self, state: Control) -> Result<()> {
        self.file.write(0, &state.encode())?;
        self.file.sync(SyncScope::All)?;
        self.state = state;
        Ok(())
    }

    /// Makes the next spare the last segment.
    pub fn extend(
        &mut self,
        dir: &Dir,
        spares: &mut Spares,
        previous_end: u32,
    ) -> Result<(Segment, Handle)> {
        let (Some(name), Some(number)) = (spares.next(), self.state.last.checked_add(1)) else {
            return Err(Error::Invalid("no further segment is available".into()));
        };
        let spare = dir.open(&name.text())?;
        let header = SegmentHeader {
            store: self.state.store,
            salt: dir.disk.random()? | 1 << 63,
            number,
            size: spare.size()?.min(self.state.segment_size.into()) as u32,
            previous_end,
        };
        spare.write(0, &header.encode())?;
        spare.sync(SyncScope::All)?;
        dir.rename(&name.text(), &Name::Segment(number).text())?;
        *name = Name::Segment(number);
        dir.sync_names()?;
        let file = dir.open(&name.text())?;
        let end = SEGMENT_HEADER_LEN;
        self.replace(Control {
            last: number,
            synced: end,
            ..self.state
        })?;
        spares.pop();
        Ok((Segment { header, end }, file))
    }
}

pub(super) struct Chain {
    pub dir: Dir,
    pub index: Arc<Mutex<Index>>,
    pub spares: Spares,
    control: ControlFile,
    sealed: VecDeque<Segment>,
    sealed_frame_bytes: u64,
    /// Its end includes the buffer.
    last: Segment,
    file: Handle,
    synced: u32,
    buffer: Vec<u8>,
    changes: Vec<Change>,
}

impl Chain {
    /// All of the segments must be synced.
    pub fn new(
        dir: Dir,
        control: ControlFile,
        sealed: Vec<Segment>,
        (last, file): (Segment, Handle),
        index: Index,
        spares: Spares,
    ) -> Self {
        Self {
            dir,
            index: Arc::new(Mutex::new(index)),
            spares,
            control,
            sealed_frame_bytes: sealed.iter().map(Segment::frame_bytes).sum(),
            sealed: sealed.into(),
            synced: last.end,
            last,
            file,
            buffer: Vec::new(),
            changes: Vec::new(),
        }
    }

    pub fn control(&self) -> &Control {
        &self.control.state
    }

    /// Every segment but the last, oldest first.
    pub fn sealed(&self) -> &VecDeque<Segment> {
        &self.sealed
    }

    pub fn frame_bytes(&self) -> u64 {
        self.sealed_frame_bytes + self.last.frame_bytes()
    }

    /// What is left of the last segment.
    pub fn room(&self) -> u32 {
        self.last.header.size - self.last.end
    }

    /// How many spares appending these records would use.
    pub fn spares_needed(&self, records: &[Record]) -> usize {
        let (mut room, mut needed) = (self.room(), 0);
        for size in records.iter().map(Record::size) {
            if size > room {
                room = self.control().segment_size - SEGMENT_HEADER_LEN;
                needed += 1;
            }
            room = room.saturating_sub(size);
        }
        needed
    }

    /// Appends the record whole, or not at all.
    pub fn append(&mut self, record: &Record) -> Result<()> {
        let size = record.size();
        if size > self.room() {
            self.roll()?;
        } else if self.buffer.len() >= BUFFER_LEN {
            self.flush()?;
        }
        let Segment { header, end } = self.last;
        record.encode(header.salt, end, self.synced, &mut self.buffer);
        self.last.end += size;
        if let Record::Part(part) = record {
            let place = Place {
                segment: header.number,
                offset: end,
                size,
            };
            self.change(Change::Put(part.id, part.number, place, part.live));
        }
        Ok(())
    }

    pub fn change(&mut self, change: Change) {
        self.changes.push(change);
    }

    /// Writes the buffer and brings the index up to date.
    pub fn flush(&mut self) -> Result<()> {
        if !self.buffer.is_empty() {
            let offset = self.last.end - self.buffer.len() as u32;
            self.file.write(offset, &self.buffer)?;
            self.buffer.clear();
        }
        let mut index = self.index.lock();
        for change in self.changes.drain(..) {
            match change {
                Change::Put(id, number, place, live) => index.put(id, number, place, live),
                Change::Written(id) => index.release_unwritten(id),
                Change::Abandon(id) => index.abandon(id),
                Change::Commit(add, remove) => {
                    if let Some(id) = add.into_iter().find(|id| !index.add(*id)) {
                        return Err(Error::not_staged(id));
                    }
                    remove.into_iter().for_each(|id| index.remove(id));
                }
            }
        }
        Ok(())
    }

    pub fn sync(&mut self) -> Result<()> {
        self.flush()?;
        if self.synced < self.last.end {
            self.file.sync(SyncScope::Data)?;
            self.synced = self.last.end;
        }
        Ok(())
    }

    /// Records how much is synced, so that recovery will not take damage there for a torn write.
    pub fn mark_synced(&mut self) -> Result<()> {
        let synced = self.synced;
        if self.control().synced == synced {
            return Ok(());
        }
        self.control.replace(Control {
            synced,
            ..self.control.state
        })
    }

    fn roll(&mut self) -> Result<()> {
        self.sync()?;
        let (next, file) = self
            .control
            .extend(&self.dir, &mut self.spares, self.last.end)?;
        self.index.lock().add_segment(next.header);
        self.sealed_frame_bytes += self.last.frame_bytes();
        self.sealed.push_back(self.last);
        (self.last, self.file, self.synced) = (next, file, next.end);
        Ok(())
    }

    /// Lets go of the oldest `count` segments, which nothing may need or be reading. They refill
    /// the pool up to `keep` spares.
    pub fn retire(&mut self, count: usize, keep: usize) -> Result<()> {
        // The commits and copies that made them dead must outlast them.
        self.sync()?;
        self.control.replace(Control {
            first: self.sealed.get(count).unwrap_or(&self.last).header.number,
            synced: self.synced,
            ..self.control.state
        })?;
        for segment in self.sealed.drain(..count) {
            let SegmentHeader { number, size, .. } = segment.header;
            self.sealed_frame_bytes -= segment.frame_bytes();
            self.index.lock().remove_segment(number);
            let whole = size == self.control.state.segment_size;
            let keep = if whole { keep } else { 0 };
            self.spares
                .recycle(&self.dir, Name::Segment(number), keep)?;
        }
        Ok(())
    }
}
