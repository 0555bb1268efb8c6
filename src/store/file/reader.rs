//! Reads entries back and checks them. It shares no lock or file with the writer.

use bytes::Bytes;

use super::disk::{Dir, Handle};
use super::error::{Error, Result};
use super::format::{Frame, Name, Record};
use super::index::Source;
use crate::store::EntryId;

/// Keeps the last file open, so drop it when idle: an open file holds its space after deletion.
pub(super) struct Reader<'a> {
    dir: &'a Dir,
    open: Option<(u32, Handle)>,
    frame: Vec<u8>,
}

impl<'a> Reader<'a> {
    pub fn new(dir: &'a Dir) -> Self {
        Self {
            dir,
            open: None,
            frame: Vec::new(),
        }
    }

    pub fn body(&mut self, id: EntryId, source: Source) -> Result<Option<Bytes>> {
        match source {
            Source::Memory(body) => Ok(Some(body)),
            Source::Ended => Ok(None),
            Source::Disk(_) => Ok(Some(self.head_and_body(id, source)?.1)),
        }
    }

    /// Joins the parts of an entry that is on disk.
    pub fn head_and_body(&mut self, id: EntryId, source: Source) -> Result<(Bytes, Bytes)> {
        let incomplete = || Error::Invalid(format!("a part of entry {} is missing", id.0));
        let Source::Disk(parts) = source else {
            return Err(incomplete());
        };
        let mut data = Vec::with_capacity(parts.iter().map(|part| part.1.size as usize).sum());
        for (number, (segment, place)) in (0..).zip(&parts) {
            let file = match &mut self.open {
                Some((open, file)) if *open == segment.number => file,
                other => {
                    let file = self.dir.open(&Name::Segment(segment.number).text())?;
                    &mut other.insert((segment.number, file)).1
                }
            };
            file.read(place.offset, place.size, &mut self.frame)?;
            let part = match Frame::decode(&self.frame, segment.salt, place.offset) {
                Some(Frame {
                    record: Record::Part(part),
                    ..
                }) if (part.id, part.number) == (id, number) => part,
                _ => return Err(file.damaged(place.offset, "an entry fails its checksum")),
            };
            data.extend_from_slice(part.data[0]);
            if data.len().checked_sub(part.head_len as usize) == part.body_len.try_into().ok() {
                let mut body = Bytes::from(data);
                return Ok((body.split_to(part.head_len as usize), body));
            }
        }
        Err(incomplete())
    }
}
