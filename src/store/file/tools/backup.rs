//! Copies a store, which may be running. The copy is what a crash at one moment would have left.
//!
//! It takes no lock, and relies on three rules of the writer. Only the last segment grows. The
//! control record stops naming a segment before its file is touched. And by then, all that was
//! needed of it has been copied to segments that the record does name.

use std::collections::BTreeMap;
use std::path::Path;

use super::new_store::NewStore;
use super::read_only;
use crate::store::file::chain::Segment;
use crate::store::file::disk::Dir;
use crate::store::file::error::{Error, Result};
use crate::store::file::format::{Control, FRAME_ALIGN, Frame, Name, SEGMENT_HEADER_LEN};
use crate::store::file::recovery::{
    SYNCED_FRAME_BROKEN, from, open_segment, read_control, refuse_later_segments,
};

/// Each time that a segment is retired before it has been copied costs one.
const ROUNDS_MAX: usize = 10_000;

pub fn back_up(source: &Path, target: &Path) -> Result<()> {
    copy(&read_only::unlocked(source)?, NewStore::create(target)?)
}

pub(in crate::store::file) fn copy(source: &Dir, mut target: NewStore) -> Result<()> {
    refuse_stale_control(source)?;
    let (mut copied, mut bytes) = (BTreeMap::<u32, Segment>::new(), Vec::new());
    'round: for _ in 0..ROUNDS_MAX {
        let control = control_of(source)?;
        copied = copied.split_off(&control.first);
        target.remove_before(control.first)?;
        let resume = copied
            .last_key_value()
            .map_or(control.first, |(n, _)| n + 1);
        for number in resume..=control.last {
            let segment = read_segment(source, &control, number, &mut bytes);
            if control_of(source)?.first > number {
                continue 'round;
            }
            let segment @ Segment { header, end } = segment?;
            if let Some((before, previous)) = copied.last_key_value()
                && previous.end != header.previous_end
            {
                return Err(broken(source, *before, previous.end));
            }
            target.write_segment(&header, from(&bytes[..end as usize], SEGMENT_HEADER_LEN))?;
            copied.insert(number, segment);
        }
        let synced = copied.get(&control.last).map_or(0, |last| last.end);
        return target.finish(&Control { synced, ..control });
    }
    let cause = "segments are retired faster than they can be copied";
    Err(Error::Io {
        action: "back up",
        path: source.path.clone(),
        cause: std::io::Error::other(cause),
    })
}

/// A read that meets a write can see half of each record.
fn control_of(source: &Dir) -> Result<Control> {
    let read = || read_control(source).map(|control| control.state);
    read().or_else(|_| read()).or_else(|_| read())
}

/// A copy without the segments that the record does not name would hide their loss.
fn refuse_stale_control(source: &Dir) -> Result<()> {
    let names: Vec<Name> = (source.list()?.iter().filter_map(|name| Name::parse(name))).collect();
    let control = control_of(source)?;
    match refuse_later_segments(source, &control, &names) {
        Err(error) if control_of(source)?.last == control.last => Err(error),
        _ => Ok(()),
    }
}

fn read_segment(
    source: &Dir,
    control: &Control,
    number: u32,
    bytes: &mut Vec<u8>,
) -> Result<Segment> {
    let (header, file) = open_segment(source, control, number)?;
    let mut read = || {
        file.read(0, header.size, bytes)?;
        let frames = Frame::run(
            from(bytes, SEGMENT_HEADER_LEN),
            header.salt,
            SEGMENT_HEADER_LEN,
        );
        let end = frames
            .last()
            .map_or(SEGMENT_HEADER_LEN, |frame| frame.end());
        let is_synced_past_end = number == control.last
            && (end..header.size)
                .step_by(FRAME_ALIGN)
                .filter_map(|offset| Frame::decode(from(bytes, offset), header.salt, offset))
                .any(|frame| frame.synced > end);
        Ok::<_, Error>((end, is_synced_past_end))
    };
    let (mut end, is_synced_past_end) = read()?;
    // The writer may have overtaken the read. Then the hole has been filled by now.
    if is_synced_past_end && std::mem::replace(&mut end, read()?.0) == end {
        return Err(broken(source, number, end));
    }
    match number == control.last && end < control.synced {
        true => Err(broken(source, number, end)),
        false => Ok(Segment { header, end }),
    }
}

fn broken(source: &Dir, number: u32, offset: u32) -> Error {
    Error::Damaged {
        file: source.path.join(Name::Segment(number).text()),
        offset: offset.into(),
        problem: SYNCED_FRAME_BROKEN,
    }
}
