//! Opens a store: creates it, or replays it and tells a torn tail from damage.
//!
//! Nothing is changed until every segment has been accepted, and nothing is handed to the caller
//! until what was accepted is synced. A crash at any step leaves a store that recovers again.

use super::chain::{Chain, ControlFile, Segment};
use super::disk::{Dir, Handle, SyncScope, failed};
use super::error::{Error, Result};
use super::format::{
    CONTROL_LEN, CONTROL_NAME, Control, FRAME_ALIGN, Frame, Name, Record, SEGMENT_HEADER_LEN,
    SEGMENT_SIZES, SegmentHeader, VERSION, frame_size_max, tag,
};
use super::index::{Index, Place};
use super::reader::Reader;
use super::spares::Spares;
use crate::store::{EntryId, StoreId};

/// `segment_size` applies to a new store only.
pub(super) fn open(
    dir: Dir,
    segment_size: u32,
    recovered: &mut dyn FnMut(EntryId, &[u8]),
) -> Result<Chain> {
    let listing = dir.list()?;
    let mut names: Vec<Name> = listing.iter().filter_map(|n| Name::parse(n)).collect();
    let is_new = !listing.iter().any(|name| name == CONTROL_NAME)
        && !names.iter().any(|name| matches!(name, Name::Segment(_)));
    if is_new {
        create_control(&dir, segment_size)?;
    }
    let mut control = read_control(&dir)?;
    let state = control.state;
    names.retain(|n| !matches!(n, Name::Segment(n) if (state.first..=state.last).contains(n)));
    refuse_later_segments(&dir, &state, &names)?;

    let mut replay = Replay::default();
    let tail = replay.segments(&dir, &state)?;
    let synced = tail.as_ref().map_or(0, |(last, _)| last.end);
    // The last run may have died before its control record was synced, or this may be a copy.
    dir.sync_names()?;
    control.replace(Control { synced, ..state })?;
    let mut spares = Spares::adopt(&dir, names, state.segment_size)?;
    let tail = match tail {
        Some(tail) => tail,
        None => {
            let tail = first_segment(&dir, &mut control, &mut spares)?;
            replay.index.add_segment(tail.0.header);
            tail
        }
    };
    replay.index.abandon_all();
    for segment in replay.sealed.iter().chain([&tail.0]) {
        report_heads(&dir, &replay.index, segment, &mut replay.buffer, recovered)?;
    }
    let Replay { sealed, index, .. } = replay;
    Ok(Chain::new(dir, control, sealed, tail, index, spares))
}

fn create_control(dir: &Dir, segment_size: u32) -> Result<()> {
    let control = Control {
        store: StoreId(dir.disk.random()?),
        segment_size: segment_size.clamp(*SEGMENT_SIZES.start(), *SEGMENT_SIZES.end()),
        first: 1,
        last: 0,
        synced: 0,
    };
    write_control(dir, &control)
}

/// The file appears whole or not at all.
pub(super) fn write_control(dir: &Dir, control: &Control) -> Result<()> {
    let unfinished = Name::Unfinished(0).text();
    let file = dir.create(&unfinished)?;
    file.write(0, &control.encode())?;
    file.sync(SyncScope::All)?;
    dir.rename(&unfinished, CONTROL_NAME)
}

pub(super) fn read_control(dir: &Dir) -> Result<ControlFile> {
    let file = dir.open(CONTROL_NAME)?;
    let mut bytes = Vec::new();
    file.read(0, file.size()?.min(CONTROL_LEN.into()) as u32, &mut bytes)?;
    if let Some(found) = Control::version(&bytes).filter(|_| Control::is_newer(&bytes)) {
        return Err(Error::NewerFormat {
            dir: dir.path.clone(),
            found,
            supported: VERSION,
        });
    }
    match Control::decode(&bytes) {
        Some(state) => Ok(ControlFile { file, state }),
        None => Err(file.damaged(0u32, "the control record fails its checksum")),
    }
}

/// A small one, so that a new store is ready at once.
fn first_segment(
    dir: &Dir,
    control: &mut ControlFile,
    spares: &mut Spares,
) -> Result<(Segment, Handle)> {
    let size = (control.state.segment_size / 8).max(*SEGMENT_SIZES.start());
    let no_room =
        || failed("create a segment in", &dir.path)(std::io::ErrorKind::StorageFull.into());
    if spares.count() == 0 {
        let spare = spares.order(size).fill(dir)?;
        spares.push(spare.ok_or_else(no_room)?);
    }
    control.extend(dir, spares, 0)
}

/// A crash can leave one empty segment past the last. More means that the control file is stale,
/// as in a copy taken from a running store.
pub(super) fn refuse_later_segments(
    dir: &Dir,
    control: &Control,
    leftovers: &[Name],
) -> Result<()> {
    for name in leftovers {
        if let Name::Segment(number) = *name
            && number > control.last
        {
            let (header, file) = open_segment(dir, control, number)?;
            let len = frame_size_max(control.segment_size).min(header.size - SEGMENT_HEADER_LEN);
            let mut bytes = Vec::new();
            file.read(SEGMENT_HEADER_LEN, len, &mut bytes)?;
            let used = Frame::decode(&bytes, header.salt, SEGMENT_HEADER_LEN).is_some();
            if used || number - 1 > control.last {
                return Err(file.damaged(0u32, "the segment is newer than the control file"));
            }
        }
    }
    Ok(())
}

pub(super) fn open_segment(
    dir: &Dir,
    control: &Control,
    number: u32,
) -> Result<(SegmentHeader, Handle)> {
    let file = dir.open(&Name::Segment(number).text())?;
    let mut bytes = Vec::new();
    file.read(0, SEGMENT_HEADER_LEN, &mut bytes)?;
    let Some(header) = SegmentHeader::decode(&bytes) else {
        return Err(file.damaged(0u32, "the segment header fails its checksum"));
    };
    if (header.store, header.number) != (control.store, number)
        || !(SEGMENT_HEADER_LEN..=control.segment_size).contains(&header.size)
    {
        return Err(file.damaged(0u32, "the segment belongs to another store or position"));
    }
    match file.size()? {
        size if size < header.size.into() => Err(file.damaged(size, "the file ends too early")),
        _ => Ok((header, file)),
    }
}

#[derive(Default)]
struct Replay {
    index: Index,
    sealed: Vec<Segment>,
    /// The pieces so far of the current commit.
    add: Vec<EntryId>,
    remove: Vec<EntryId>,
    /// The current segment.
    buffer: Vec<u8>,
}

impl Replay {
    /// Replays every segment, and returns the last one ready for appending.
    fn segments(&mut self, dir: &Dir, control: &Control) -> Result<Option<(Segment, Handle)>> {
        let mut previous: Option<(Segment, Handle)> = None;
        let mut known_synced = 0;
        for number in control.first..=control.last {
            let (header, file) = open_segment(dir, control, number)?;
            if let Some((segment, file)) = previous {
                if segment.end != header.previous_end {
                    return Err(file.damaged(segment.end, SYNCED_FRAME_BROKEN));
                }
                // Already done, unless the directory was just restored from a copy.
                file.sync(SyncScope::All)?;
                self.sealed.push(segment);
            }
            file.read(0, header.size, &mut self.buffer)?;
            let end;
            (end, known_synced) = self.frames(header);
            previous = Some((Segment { header, end }, file));
        }
        if let Some((last, file)) = &previous {
            self.settle_tail(last, file, known_synced.max(control.synced))?;
        }
        Ok(previous)
    }

    /// Returns where the intact frames end, and how far they show the segment to be synced.
    fn frames(&mut self, header: SegmentHeader) -> (u32, u32) {
        self.index.add_segment(header);
        let (mut end, mut synced) = (SEGMENT_HEADER_LEN, SEGMENT_HEADER_LEN);
        for frame in Frame::run(from(&self.buffer, end), header.salt, end) {
            (end, synced) = (frame.end(), frame.synced);
            match frame.record {
                Record::Part(part) => {
                    let place = Place {
                        segment: header.number,
                        offset: frame.offset,
                        size: frame.size,
                    };
                    self.index.put(part.id, part.number, place, part.live);
                }
                Record::Commit(piece) => {
                    if piece.first {
                        self.add.clear();
                        self.remove.clear();
                    }
                    self.add.extend(piece.add);
                    self.remove.extend(piece.remove);
                    if piece.last {
                        // An unknown id lay in a retired segment: it has ended, or a copy follows.
                        for id in self.add.drain(..) {
                            self.index.add(id);
                        }
                        self.remove.drain(..).for_each(|id| self.index.remove(id));
                    }
                }
            }
        }
        (end, synced)
    }

    /// Refuses a hole in what is known to have been synced. Otherwise cuts there, for good.
    fn settle_tail(&self, last: &Segment, file: &Handle, known_synced: u32) -> Result<()> {
        let Segment { header, end } = *last;
        let (words, _) = from(&self.buffer, end).as_chunks::<FRAME_ALIGN>();
        let remains: Vec<u32> = (end..header.size)
            .step_by(FRAME_ALIGN)
            .zip(words)
            .filter(|(offset, word)| u64::from_le_bytes(**word) == tag(header.salt, *offset))
            .map(|(offset, _)| offset)
            .collect();
        let written_after_sync = |offset: &u32| {
            Frame::decode(from(&self.buffer, *offset), header.salt, *offset)
                .is_some_and(|frame| frame.synced > end)
        };
        if known_synced > end || remains.iter().any(written_after_sync) {
            return Err(file.damaged(end, SYNCED_FRAME_BROKEN));
        }
        if !remains.is_empty() {
            tracing::warn!(
                file = Name::Segment(header.number).text(),
                offset = end,
                frames = remains.len(),
                "cut off the journal's last write, which was left incomplete"
            );
        }
        // After a failed sync the page cache can show bytes that the disk lacks and that no later
        // sync would write. So both the accepted frames and the zeros are always written afresh.
        let unsynced = from(&self.buffer[..end as usize], known_synced);
        file.write(known_synced, unsynced)?;
        file.zero(end, header.size)?;
        file.sync(SyncScope::All)
    }
}

pub(super) const SYNCED_FRAME_BROKEN: &str = "a frame that had been synced fails its checksum";

pub(super) fn from(bytes: &[u8], offset: u32) -> &[u8] {
    bytes.get(offset as usize..).unwrap_or_default()
}

/// A second pass, so that no head has to be kept until its entry's fate is known.
fn report_heads(
    dir: &Dir,
    index: &Index,
    &Segment { header, end }: &Segment,
    buffer: &mut Vec<u8>,
    recovered: &mut dyn FnMut(EntryId, &[u8]),
) -> Result<()> {
    if index.needed_bytes_in(header.number) == 0 {
        return Ok(());
    }
    let file = dir.open(&Name::Segment(header.number).text())?;
    let mut reached = SEGMENT_HEADER_LEN;
    file.read(reached, end - reached, buffer)?;
    for frame in Frame::run(buffer, header.salt, reached) {
        reached = frame.end();
        if let Record::Part(part) = frame.record
            && part.number == 0
            && index.is_current(part.id, 0, header.number, frame.offset)
        {
            match part.data[0].get(..part.head_len as usize) {
                Some(head) => recovered(part.id, head),
                None => {
                    let source = index.source(part.id);
                    recovered(part.id, &Reader::new(dir).head_and_body(part.id, source)?.0);
                }
            }
        }
    }
    match reached == end {
        true => Ok(()),
        false => Err(file.damaged(reached, SYNCED_FRAME_BROKEN)),
    }
}
