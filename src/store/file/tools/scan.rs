//! Walks a store's frames in order, as recovery does, but notes damage and goes on after it.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;

use crate::store::StoreId;
use crate::store::file::disk::{Dir, Handle, random};
use crate::store::file::error::{Error, Result};
use crate::store::file::format::{
    CONTROL_LEN, CONTROL_NAME, Control, FRAME_ALIGN, Frame, Name, Part, SEGMENT_HEADER_LEN,
    SEGMENT_SIZES, SegmentHeader, frame_size_max, tag,
};
use crate::store::file::recovery::{from, read_control, refuse_later_segments};

const PAGE_LEN: u32 = 4096;
/// Two numbers of 64 bits that differ in no more than this are one number, damaged.
const FLIPPED_BITS_MAX: u32 = 8;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Damage {
    pub file: String,
    /// Set if a run of files is missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_file: Option<String>,
    pub offset: u32,
    pub end: u32,
    pub problem: &'static str,
    /// Whether these bytes may have held puts and removals of which nothing else tells.
    pub hides_records: bool,
}

pub(super) enum Found<'a> {
    Frame(SegmentHeader, Frame<'a>),
    /// Any of its fields may be wrong.
    BrokenPart(Part<'a>),
    /// Frames of any kind may be missing here.
    Gap,
}

/// A segment's header as it is in its file.
#[derive(Clone, Copy)]
struct Label {
    header: Option<SegmentHeader>,
    is_sound: bool,
}

pub(super) struct Scan<'a, V> {
    dir: &'a Dir,
    visit: V,
    labels: BTreeMap<u32, Label>,
    pub control: Control,
    /// False if the control record was made up from the segments.
    knows_extent: bool,
    pub damage: Vec<Damage>,
    /// Where a write that a crash left incomplete begins. That is no damage.
    pub torn: Option<(String, u32)>,
}

impl<'a, V: FnMut(Found)> Scan<'a, V> {
    pub fn run(dir: &'a Dir, visit: V) -> Result<Self> {
        let names: Vec<Name> = dir.list()?.iter().filter_map(|n| Name::parse(n)).collect();
        let mut labels = BTreeMap::new();
        for name in &names {
            if let Name::Segment(number) = *name {
                let (bytes, _) = read_past_errors(&dir.open(&name.text())?, SEGMENT_HEADER_LEN)?;
                let header = SegmentHeader::decode_unchecked(&bytes);
                let is_sound = SegmentHeader::decode(&bytes).is_some();
                labels.insert(number, Label { header, is_sound });
            }
        }
        let (control, problem) = find_control(dir, &names, &labels)?;
        let mut scan = Self {
            dir,
            visit,
            labels,
            control,
            knows_extent: problem.is_none(),
            damage: Vec::new(),
            torn: None,
        };
        if let Some(problem) = problem {
            scan.note(CONTROL_NAME.into(), 0..CONTROL_LEN, problem, false);
        }
        let is_named = |number: &u32| (control.first..=control.last).contains(number);
        let present: Vec<u32> = scan.labels.keys().copied().filter(is_named).collect();
        let mut done = control.first - 1;
        for number in present {
            scan.missing(done, number - 1);
            scan.segment(number)?;
            done = number;
        }
        scan.missing(done, control.last);
        Ok(scan)
    }

    fn note(&mut self, file: String, bytes: Range<u32>, problem: &'static str, is_gap: bool) {
        self.damage.push(Damage {
            file,
            last_file: None,
            offset: bytes.start,
            end: bytes.end,
            problem,
            hides_records: is_gap,
        });
        if is_gap {
            (self.visit)(Found::Gap);
        }
    }

    fn missing(&mut self, after: u32, last: u32) {
        if after >= last {
            return;
        }
        let (file, whole) = (Name::Segment(after + 1), 0..self.control.segment_size);
        self.note(file.text(), whole, "the file is missing", true);
        if let Some(damage) = self.damage.last_mut().filter(|_| last > after + 1) {
            damage.last_file = Some(Name::Segment(last).text());
            damage.problem = "the files are missing";
        }
    }

    fn is_ours(&self, header: &SegmentHeader, number: u32) -> bool {
        (header.store, header.number) == (self.control.store, number)
            && (SEGMENT_HEADER_LEN..=self.control.segment_size).contains(&header.size)
    }

    fn segment(&mut self, number: u32) -> Result<()> {
        let (name, size_max) = (Name::Segment(number).text(), self.control.segment_size);
        let (mut bytes, unreadable) = read_past_errors(&self.dir.open(&name)?, size_max)?;
        for page in unreadable {
            self.note(
                name.clone(),
                page,
                "the disk cannot read these bytes",
                false,
            );
        }
        let stated_end = self.stated_end(number);
        let header = match self.labels.get(&number).map(|l| (l.header, l.is_sound)) {
            Some((Some(header), true)) if self.is_ours(&header, number) => header,
            Some((_, true)) => {
                let problem = "the segment belongs to another store or position";
                self.note(name, 0..size_max, problem, true);
                return Ok(());
            }
            label => {
                let stated_salt = label.and_then(|label| label.0).map(|header| header.salt);
                let Some(salt) = find_salt(&bytes, stated_salt, stated_end, size_max) else {
                    let problem = "the segment's header is lost, so its frames cannot be trusted";
                    self.note(name, 0..size_max, problem, true);
                    return Ok(());
                };
                let problem = "the segment header fails its checksum";
                self.note(name.clone(), 0..SEGMENT_HEADER_LEN, problem, false);
                SegmentHeader {
                    store: self.control.store,
                    salt,
                    number,
                    size: size_max,
                    previous_end: 0,
                }
            }
        };
        bytes.truncate(header.size as usize);
        let length = bytes.len() as u32;
        if length < header.size && self.labels.get(&number).is_some_and(|label| label.is_sound) {
            self.note(name, length..header.size, "the file ends too early", false);
        }
        let mut frames = intact_frames(&bytes, header.salt);
        let found_end = frames.last().map_or(SEGMENT_HEADER_LEN, Frame::end);
        let end = match stated_end {
            _ if number == self.control.last => self.cut_tail(&header, &bytes, &mut frames),
            Some((end, is_sure)) if is_sure || end == found_end => end,
            _ => header.size,
        };
        let mut reached = SEGMENT_HEADER_LEN;
        for frame in frames {
            self.hole(&header, &bytes, reached..frame.offset);
            reached = frame.end();
            (self.visit)(Found::Frame(header, frame));
        }
        self.hole(&header, &bytes, reached..end.min(header.size));
        Ok(())
    }

    /// Where a frame of this segment is said to end, and whether a checksum covers that.
    fn stated_end(&self, number: u32) -> Option<(u32, bool)> {
        if number == self.control.last {
            return self.knows_extent.then_some((self.control.synced, true));
        }
        let Label { header, is_sound } = *self.labels.get(&(number + 1))?;
        let header = header.filter(|header| !is_sound || self.is_ours(header, number + 1))?;
        Some((header.previous_end, is_sound))
    }

    /// Drops what recovery would drop as a torn write. Returns how far there must be frames.
    fn cut_tail(&mut self, header: &SegmentHeader, bytes: &[u8], frames: &mut Vec<Frame>) -> u32 {
        let is_tagged = |offset: &u32| word_at(bytes, *offset) == Some(tag(header.salt, *offset));
        let length = bytes.len() as u32;
        let found_end = frames.last().map_or(SEGMENT_HEADER_LEN, Frame::end);
        let tags_from = |start| (start..length).step_by(FRAME_ALIGN).filter(is_tagged);
        let has_remains = tags_from(found_end).next().is_some();
        let is_cut_short =
            length < header.size && (has_remains || word_at(bytes, found_end).is_none());
        if is_cut_short || (has_remains && !self.knows_extent) {
            return header.size;
        } else if !self.knows_extent {
            return found_end;
        }
        let synced = frames.iter().map(|frame| frame.synced);
        let synced = synced.fold(self.control.synced, u32::max);
        let mut end = SEGMENT_HEADER_LEN;
        let kept = frames.iter().take_while(|frame| {
            let follows = frame.offset == end || end < synced;
            end = if follows { frame.end() } else { end };
            follows
        });
        let count = kept.count();
        frames.truncate(count);
        let end = end.max(synced);
        if tags_from(end).next().is_some() {
            self.torn = Some((Name::Segment(header.number).text(), end));
        }
        end
    }

    /// A broken frame that is plainly a part hides no commit, so nothing else is in doubt.
    fn hole(&mut self, header: &SegmentHeader, bytes: &[u8], Range { mut start, end }: Range<u32>) {
        const NO_FRAME: &str = "no intact frame is here";
        let name = || Name::Segment(header.number).text();
        let mut offset = start;
        while offset < end {
            let part = word_at(bytes, offset)
                .filter(|word| is_near(*word, tag(header.salt, offset)))
                .and_then(|_| Frame::guess_part(from(bytes, offset), self.control.segment_size));
            let Some((part, size)) = part.filter(|(_, size)| *size <= end - offset) else {
                offset += FRAME_ALIGN as u32;
                continue;
            };
            if start < offset {
                self.note(name(), start..offset, NO_FRAME, true);
            }
            let problem = "an entry's frame fails its checksum";
            self.note(name(), offset..offset + size, problem, false);
            (self.visit)(Found::BrokenPart(part));
            offset += size;
            start = offset;
        }
        if start < end {
            self.note(name(), start..end, NO_FRAME, true);
        }
    }
}

/// The control record, or one made from the segments and what is wrong with the real one.
fn find_control(
    dir: &Dir,
    names: &[Name],
    labels: &BTreeMap<u32, Label>,
) -> Result<(Control, Option<&'static str>)> {
    let sound = labels.values().filter(|label| label.is_sound);
    let headers: Vec<SegmentHeader> = sound.filter_map(|label| label.header).collect();
    let last = labels.keys().next_back().copied().unwrap_or(0);
    let problem = match read_control(dir).map(|control| control.state) {
        Ok(control) if headers.is_empty() || headers.iter().any(|h| h.store == control.store) => {
            if refuse_later_segments(dir, &control, names).is_ok() {
                return Ok((control, None));
            }
            let problem = "the control record is older than the segments";
            return Ok((Control { last, ..control }, Some(problem)));
        }
        Ok(_) => {
            "the control record is another store's, so a loss at either end of the log would not show"
        }
        Err(Error::Missing { .. } | Error::Damaged { .. } | Error::Io { action: "read", .. }) => {
            "the control record is missing or broken, so a loss at either end of the log would not show"
        }
        Err(other) => return Err(other),
    };
    let mut votes = BTreeMap::<u64, usize>::new();
    for header in &headers {
        *votes.entry(header.store.0).or_default() += 1;
    }
    let store = votes.into_iter().max_by_key(|(_, count)| *count);
    // The first segment is an eighth of the others.
    let sizes = (headers
        .iter()
        .filter(|h| h.number > 1)
        .map(|h| h.size)
        .max())
    .or(headers.first().map(|h| h.size.saturating_mul(8)))
    .unwrap_or(crate::store::file::Options::default().segment_size);
    let control = Control {
        store: StoreId(store.map_or_else(random, |(store, _)| Ok(store))?),
        segment_size: sizes.clamp(*SEGMENT_SIZES.start(), *SEGMENT_SIZES.end()),
        first: labels.keys().next().map_or(1, |first| *first.max(&1)),
        last,
        synced: 0,
    };
    Ok((control, Some(problem)))
}

/// Every frame gives its salt away. But so do those of the file's earlier use, and any that a sender
/// has put into a body, so a frame counts only if the header or the stated end bears it out.
fn find_salt(
    bytes: &[u8],
    stated_salt: Option<u64>,
    stated_end: Option<(u32, bool)>,
    segment_size: u32,
) -> Option<u64> {
    let frame_at = |offset: u32| {
        let salt = tag(word_at(bytes, offset)?, offset);
        Some((
            salt,
            Frame::decode(from(bytes, offset), salt, offset)?.end(),
        ))
    };
    let by_end = || {
        let (end, _) = stated_end?;
        let start = end.saturating_sub(frame_size_max(segment_size).next_multiple_of(8));
        let offsets = (start.max(SEGMENT_HEADER_LEN)..end).step_by(FRAME_ALIGN);
        let outermost = offsets.filter_map(frame_at).find(|frame| frame.1 == end);
        outermost.map(|(salt, _)| salt)
    };
    let by_first = || {
        let (salt, _) = frame_at(SEGMENT_HEADER_LEN)?;
        is_near(salt, stated_salt?).then_some(salt)
    };
    let stated = stated_salt.filter(|salt| !intact_frames(bytes, *salt).is_empty());
    stated.or_else(by_first).or_else(by_end)
}

fn intact_frames(bytes: &[u8], salt: u64) -> Vec<Frame<'_>> {
    let (mut frames, mut offset) = (Vec::new(), SEGMENT_HEADER_LEN);
    while (offset as usize) < bytes.len() {
        let frame = Frame::decode(from(bytes, offset), salt, offset);
        offset += frame
            .as_ref()
            .map_or(FRAME_ALIGN as u32, |frame| frame.size);
        frames.extend(frame);
    }
    frames
}

fn word_at(bytes: &[u8], offset: u32) -> Option<u64> {
    (from(bytes, offset).first_chunk().copied()).map(u64::from_le_bytes)
}

fn is_near(one: u64, other: u64) -> bool {
    (one ^ other).count_ones() <= FLIPPED_BITS_MAX
}

/// The start of a file, with zeros for the pages that the disk cannot read, and where those are.
fn read_past_errors(file: &Handle, length_max: u32) -> Result<(Vec<u8>, Vec<Range<u32>>)> {
    let length = file.size()?.min(length_max.into()) as u32;
    let (mut bytes, mut unreadable) = (Vec::new(), Vec::<Range<u32>>::new());
    if file.read(0, length, &mut bytes).is_ok() {
        return Ok((bytes, unreadable));
    }
    let mut page = Vec::new();
    for start in (0..length).step_by(PAGE_LEN as usize) {
        let end = length.min(start + PAGE_LEN);
        if file.read(start, end - start, &mut page).is_err() {
            page.fill(0);
            let run = unreadable.pop_if(|run| run.end == start);
            unreadable.push(run.map_or(start, |run| run.start)..end);
        }
        bytes[start as usize..end as usize].copy_from_slice(&page);
    }
    Ok((bytes, unreadable))
}
