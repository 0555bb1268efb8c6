//! The names and bytes of store format 1, as `docs/storage.md` gives them. No I/O.

use std::ops::RangeInclusive;

use bytes::{Buf, BufMut};

use crate::store::{EntryId, StoreId};

pub(super) const VERSION: u32 = 1;
pub(super) const CONTROL_NAME: &str = "store";
pub(super) const SEGMENT_SIZES: RangeInclusive<u32> = 1 << 10..=1 << 30;
pub(super) const CONTROL_LEN: u32 = 40;
pub(super) const SEGMENT_HEADER_LEN: u32 = 40;
pub(super) const FRAME_ALIGN: usize = 8;

const CONTROL_MAGIC: &[u8] = b"mqgstore";
const SEGMENT_MAGIC: &[u8] = b"mqgatseg";
const FRAME_HEADER_LEN: usize = 24;
/// The tag and the checksum, which the checksum does not cover.
const FRAME_UNCHECKED_LEN: usize = 12;
const PART_HEADER_LEN: usize = 24;
const KIND_PART: u16 = 1;
const KIND_COMMIT: u16 = 2;
const PART_LIVE: u16 = 1;
const COMMIT_FIRST: u16 = 1;
const COMMIT_LAST: u16 = 2;

/// The numbered files of a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Name {
    Segment(u32),
    Spare(u64),
    /// A spare or control file that is still being made.
    Unfinished(u64),
}

impl Name {
    pub fn parse(text: &str) -> Option<Self> {
        let name = match text.split_once('.')? {
            (number, "log") => Self::Segment(number.parse().ok()?),
            (number, "spare") => Self::Spare(number.parse().ok()?),
            (number, "tmp") => Self::Unfinished(number.parse().ok()?),
            _ => return None,
        };
        (name.text() == text).then_some(name)
    }

    pub fn text(self) -> String {
        match self {
            Self::Segment(number) => format!("{number:010}.log"),
            Self::Spare(number) => format!("{number:010}.spare"),
            Self::Unfinished(number) => format!("{number:010}.tmp"),
        }
    }
}

/// The store's identity and extent. It lies within one sector, so it is replaced atomically.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Control {
    pub store: StoreId,
    pub segment_size: u32,
    pub first: u32,
    /// 0 until the first segment exists.
    pub last: u32,
    /// The last segment is synced at least up to this offset.
    pub synced: u32,
}

impl Control {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = CONTROL_MAGIC.to_vec();
        out.put_u32_le(VERSION);
        out.put_u64_le(self.store.0);
        for field in [self.segment_size, self.first, self.last, self.synced] {
            out.put_u32_le(field);
        }
        with_checksum(out)
    }

    /// Every format begins with the magic and its version, whatever follows.
    pub fn version(bytes: &[u8]) -> Option<u32> {
        bytes.strip_prefix(CONTROL_MAGIC)?.try_get_u32_le().ok()
    }

    /// A version that was changed by damage leaves the checksum of this one.
    pub fn is_newer(bytes: &[u8]) -> bool {
        let rest = bytes.get(CONTROL_MAGIC.len() + 4..).unwrap_or_default();
        Self::version(bytes).is_some_and(|found| found > VERSION)
            && Self::decode(&[CONTROL_MAGIC, &VERSION.to_le_bytes(), rest].concat()).is_none()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = checked(bytes)?.strip_prefix(CONTROL_MAGIC)?;
        let version = fields.try_get_u32_le().ok()?;
        let control = Self {
            store: StoreId(fields.try_get_u64_le().ok()?),
            segment_size: fields.try_get_u32_le().ok()?,
            first: fields.try_get_u32_le().ok()?,
            last: fields.try_get_u32_le().ok()?,
            synced: fields.try_get_u32_le().ok()?,
        };
        let sound = version == VERSION
            && SEGMENT_SIZES.contains(&control.segment_size)
            && (1..=control.last.max(1)).contains(&control.first);
        sound.then_some(control)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct SegmentHeader {
    pub store: StoreId,
    /// Random for each use of a file.
    pub salt: u64,
    pub number: u32,
    pub size: u32,
    /// Where the frames of the segment before this one end.
    pub previous_end: u32,
}

impl SegmentHeader {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = SEGMENT_MAGIC.to_vec();
        out.put_u64_le(self.store.0);
        out.put_u64_le(self.salt);
        for field in [self.number, self.size, self.previous_end] {
            out.put_u32_le(field);
        }
        with_checksum(out)
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        checked(bytes)?.strip_prefix(SEGMENT_MAGIC)?;
        Self::decode_unchecked(bytes)
    }

    /// What a header says, even if it is damaged.
    pub fn decode_unchecked(bytes: &[u8]) -> Option<Self> {
        let mut fields = bytes.get(SEGMENT_MAGIC.len()..)?;
        Some(Self {
            store: StoreId(fields.try_get_u64_le().ok()?),
            salt: fields.try_get_u64_le().ok()?,
            number: fields.try_get_u32_le().ok()?,
            size: fields.try_get_u32_le().ok()?,
            previous_end: fields.try_get_u32_le().ok()?,
        })
    }
}

fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.put_u32_le(crc32fast::hash(&bytes));
    bytes
}

fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (fields, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(fields) == u32::from_le_bytes(*checksum)).then_some(fields)
}

/// A piece of an entry's head and body laid end to end. Compaction moves each piece on its own.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part<'a> {
    pub id: EntryId,
    pub number: u32,
    /// Set on a copy of an entry that a commit had already added.
    pub live: bool,
    pub head_len: u32,
    pub body_len: u64,
    /// Two slices, so that a head and a body need not be joined first.
    pub data: [&'a [u8]; 2],
}

/// A piece of a commit. The commit takes effect at its last piece.
#[derive(Clone, Debug)]
pub(super) struct CommitPiece {
    pub first: bool,
    pub last: bool,
    pub add: Vec<EntryId>,
    pub remove: Vec<EntryId>,
}

#[derive(Clone, Debug)]
pub(super) enum Record<'a> {
    Part(Part<'a>),
    Commit(CommitPiece),
}

impl<'a> Record<'a> {
    /// The size of its frame. Writers keep records far below the size of a segment.
    pub fn size(&self) -> u32 {
        (FRAME_HEADER_LEN + self.payload_len()).next_multiple_of(FRAME_ALIGN) as u32
    }

    fn payload_len(&self) -> usize {
        match self {
            Self::Part(part) => PART_HEADER_LEN + part.data[0].len() + part.data[1].len(),
            Self::Commit(piece) => 8 * (1 + piece.add.len() + piece.remove.len()),
        }
    }

    /// Appends the frame for `offset` of a segment that is synced up to `synced`.
    pub fn encode(&self, salt: u64, offset: u32, synced: u32, out: &mut Vec<u8>) {
        let start = out.len();
        out.put_u64_le(tag(salt, offset));
        out.put_u32_le(0);
        out.put_u32_le(synced);
        out.put_u32_le(self.payload_len() as u32);
        match self {
            Self::Part(part) => {
                out.put_u16_le(KIND_PART);
                out.put_u16_le(u16::from(part.live) * PART_LIVE);
                out.put_u64_le(part.id.0);
                out.put_u32_le(part.number);
                out.put_u32_le(part.head_len);
                out.put_u64_le(part.body_len);
                out.extend_from_slice(part.data[0]);
                out.extend_from_slice(part.data[1]);
            }
            Self::Commit(piece) => {
                out.put_u16_le(KIND_COMMIT);
                out.put_u16_le(
                    u16::from(piece.first) * COMMIT_FIRST + u16::from(piece.last) * COMMIT_LAST,
                );
                out.put_u64_le(piece.add.len() as u64);
                for id in piece.add.iter().chain(&piece.remove) {
                    out.put_u64_le(id.0);
                }
            }
        }
        out.resize(start + self.size() as usize, 0);
        let (unchecked, rest) = out[start..].split_at_mut(FRAME_UNCHECKED_LEN);
        unchecked[8..].copy_from_slice(&frame_checksum(salt, rest).to_le_bytes());
    }

    fn decode(kind: u16, flags: u16, mut payload: &'a [u8]) -> Option<Self> {
        match kind {
            KIND_PART => Some(Self::Part(Part {
                live: flags & PART_LIVE != 0,
                id: EntryId(payload.try_get_u64_le().ok()?),
                number: payload.try_get_u32_le().ok()?,
                head_len: payload.try_get_u32_le().ok()?,
                body_len: payload.try_get_u64_le().ok()?,
                data: [payload, &[]],
            })),
            KIND_COMMIT => {
                let add_count = usize::try_from(payload.try_get_u64_le().ok()?).ok()?;
                let (add, remove) = payload.as_chunks().0.split_at_checked(add_count)?;
                let id = |bytes: &[u8; 8]| EntryId(u64::from_le_bytes(*bytes));
                Some(Self::Commit(CommitPiece {
                    first: flags & COMMIT_FIRST != 0,
                    last: flags & COMMIT_LAST != 0,
                    add: add.iter().map(id).collect(),
                    remove: remove.iter().map(id).collect(),
                }))
            }
            _ => None,
        }
    }
}

pub(super) struct Frame<'a> {
    pub offset: u32,
    pub size: u32,
    /// How much of the segment was synced when this frame was written.
    pub synced: u32,
    pub record: Record<'a>,
}

impl<'a> Frame<'a> {
    /// The intact frame at the start of `bytes`, which were read from `offset`.
    pub fn decode(bytes: &'a [u8], salt: u64, offset: u32) -> Option<Self> {
        let mut fields = bytes.strip_prefix(&tag(salt, offset).to_le_bytes())?;
        let checksum = fields.try_get_u32_le().ok()?;
        let synced = fields.try_get_u32_le().ok()?;
        let payload_len = fields.try_get_u32_le().ok()? as usize;
        let kind = fields.try_get_u16_le().ok()?;
        let flags = fields.try_get_u16_le().ok()?;
        let payload = fields.get(..payload_len)?;
        let size = (FRAME_HEADER_LEN + payload_len).next_multiple_of(FRAME_ALIGN);
        if frame_checksum(salt, bytes.get(FRAME_UNCHECKED_LEN..size)?) != checksum {
            return None;
        }
        Some(Self {
            offset,
            size: u32::try_from(size).ok()?,
            synced,
            record: Record::decode(kind, flags, payload)?,
        })
    }

    /// What a broken frame seems to hold, and its size, if its lengths agree that it is a part.
    pub fn guess_part(bytes: &'a [u8], segment_size: u32) -> Option<(Part<'a>, u32)> {
        let mut fields = bytes.get(FRAME_UNCHECKED_LEN + 4..)?;
        let payload_len = fields.try_get_u32_le().ok()? as usize;
        let kind = fields.try_get_u16_le().ok()?;
        let flags = fields.try_get_u16_le().ok()?;
        let payload = fields.get(..payload_len).unwrap_or(fields);
        let Record::Part(part) = Record::decode(kind, flags, payload)? else {
            return None;
        };
        let piece = piece_len(segment_size) as u64;
        let total = part.body_len.checked_add(part.head_len.into())?;
        let data_len = total
            .checked_sub(u64::from(part.number) * piece)?
            .min(piece);
        let size = (FRAME_HEADER_LEN + payload_len).next_multiple_of(FRAME_ALIGN);
        (payload_len == PART_HEADER_LEN + data_len as usize).then_some((part, size as u32))
    }

    /// The run of intact frames at the start of `bytes`.
    pub fn run(mut bytes: &'a [u8], salt: u64, mut offset: u32) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let frame = Self::decode(bytes, salt, offset)?;
            bytes = bytes.get(frame.size as usize..)?;
            offset = frame.end();
            Some(frame)
        })
    }

    pub fn end(&self) -> u32 {
        self.offset + self.size
    }
}

/// Opens a frame. Neither an earlier use of the file nor the sender of a body knows the salt, and
/// a frame copied into a body has the wrong offset.
pub(super) fn tag(salt: u64, offset: u32) -> u64 {
    salt ^ u64::from(offset)
}

fn frame_checksum(salt: u64, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial((salt >> 32) as u32);
    hasher.update(bytes);
    hasher.finalize()
}

/// The most data or ids, in bytes, that one frame carries.
pub(super) fn piece_len(segment_size: u32) -> usize {
    (segment_size as usize / 64).max(128)
}

/// No frame is larger.
pub(super) fn frame_size_max(segment_size: u32) -> u32 {
    (FRAME_HEADER_LEN + PART_HEADER_LEN + piece_len(segment_size) + FRAME_ALIGN) as u32
}
