//! Writes a store into a directory that has none. The control record comes last, so one that was
//! interrupted is refused, and cannot pass for a store with fewer messages.

use std::collections::BTreeSet;
use std::path::Path;

use super::read_only::holds_store;
use super::survey::Survey;
use crate::store::file::disk::{Dir, SyncScope, random};
use crate::store::file::error::{Error, Result};
use crate::store::file::format::{
    Control, Name, Part, Record, SEGMENT_HEADER_LEN, SegmentHeader, piece_len,
};
use crate::store::file::recovery::write_control;
use crate::store::{Entry, StoreId};

/// Dropped unfinished, it takes its segments away.
pub struct NewStore {
    dir: Dir,
    segments: BTreeSet<u32>,
}

impl NewStore {
    pub fn create(path: &Path) -> Result<Self> {
        // Before the lock is made, since the directory may be one that must stay untouched.
        if super::read_only::unlocked(path).is_ok() {
            return Err(Error::Occupied { dir: path.into() });
        }
        Self::on(Dir::lock(path)?)
    }

    pub(in crate::store::file) fn on(dir: Dir) -> Result<Self> {
        if holds_store(&dir)? {
            return Err(Error::Occupied { dir: dir.path });
        }
        let segments = BTreeSet::new();
        Ok(Self { dir, segments })
    }

    /// Makes these the live entries of a store with the identity of `like`.
    pub fn fill(
        mut self,
        like: &Survey,
        entries: impl Iterator<Item = Result<Entry>>,
    ) -> Result<()> {
        let (store, segment_size) = (like.store_id(), like.segment_size());
        let piece = piece_len(segment_size);
        let mut header = fresh_header(store, segment_size, 1, 0)?;
        let (mut frames, mut end) = (Vec::new(), SEGMENT_HEADER_LEN);
        for entry in entries {
            let Entry { id, head, body } = entry?;
            let data = [head.as_ref(), body.as_ref()].concat();
            for (number, chunk) in (0..).zip(data.chunks(piece)) {
                let record = Record::Part(Part {
                    id,
                    number,
                    live: true,
                    head_len: head.len() as u32,
                    body_len: body.len() as u64,
                    data: [chunk, &[]],
                });
                if record.size() > segment_size - end {
                    self.write_segment(&header, &std::mem::take(&mut frames))?;
                    header = fresh_header(store, segment_size, header.number + 1, end)?;
                    end = SEGMENT_HEADER_LEN;
                }
                record.encode(header.salt, end, end, &mut frames);
                end += record.size();
            }
        }
        self.write_segment(&header, &frames)?;
        self.finish(&Control {
            store,
            segment_size,
            first: 1,
            last: header.number,
            synced: end,
        })
    }

    pub(super) fn write_segment(&mut self, header: &SegmentHeader, frames: &[u8]) -> Result<()> {
        self.segments.insert(header.number);
        let file = self.dir.create(&Name::Segment(header.number).text())?;
        file.write(0, &header.encode())?;
        file.write(SEGMENT_HEADER_LEN, frames)?;
        file.zero(SEGMENT_HEADER_LEN + frames.len() as u32, header.size)
    }

    pub(super) fn remove_before(&mut self, first: u32) -> Result<()> {
        while let Some(&number) = self.segments.first().filter(|number| **number < first) {
            self.dir.remove(&Name::Segment(number).text())?;
            self.segments.remove(&number);
        }
        Ok(())
    }

    pub(super) fn finish(mut self, control: &Control) -> Result<()> {
        for number in &self.segments {
            let file = self.dir.open(&Name::Segment(*number).text())?;
            file.sync(SyncScope::All)?;
        }
        self.dir.sync_names()?;
        write_control(&self.dir, control)?;
        self.segments.clear();
        self.dir.sync_names()
    }
}

impl Drop for NewStore {
    fn drop(&mut self) {
        for number in &self.segments {
            _ = self.dir.remove(&Name::Segment(*number).text());
        }
    }
}

fn fresh_header(
    store: StoreId,
    size: u32,
    number: u32,
    previous_end: u32,
) -> Result<SegmentHeader> {
    Ok(SegmentHeader {
        store,
        salt: random()? | 1 << 63,
        number,
        size,
        previous_end,
    })
}
