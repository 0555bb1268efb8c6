//! A data directory: its frames, their recovery and salvage, and the broker's entries in them.
//!
//! No search would find a checksum, so each piece of the input is written as a sound frame, or is damage.

#[cfg(fuzzing)]
#[path = "../../src/store/file/tests/sim.rs"]
mod sim;

use std::collections::BTreeMap;

use bytes::{Buf, Bytes};

use self::sim::Sim;
use super::format::*;
use super::reader::Reader;
#[cfg(not(fuzzing))]
use super::tests::sim;
use super::tools::Survey;
use super::{Dir, recovery};
use crate::broker::fuzz::Rig;
use crate::broker::inspection;
use crate::fuzz::connections::CONFIG;
use crate::fuzz::{NOW, Target, join, pieces, reach, tagged};
use crate::store::{Entry, EntryId, StoreId};

pub const TARGET: Target = Target {
    name: "store",
    seeds,
    body,
    landmarks: &["damage", "journal", "broker", "message"],
};

/// Live and whole: its id, the length of its head, the head and the body.
const ENTRY: u8 = 0;
const PART: u8 = 1;
const COMMIT: u8 = 2;
const NEXT_SEGMENT: u8 = 3;
/// An offset in the present segment, and the bytes to put there.
const DAMAGE: u8 = 4;
const CONTROL: u8 = 5;
const SEGMENT_SIZE: u32 = 8192;
const SEGMENTS_MAX: usize = 4;
const STORE: StoreId = StoreId(7);

fn record(tag: u8, mut fields: &[u8]) -> Option<Record<'_>> {
    Some(match tag & 7 {
        PART => Record::Part(Part {
            live: tag & 8 != 0,
            id: EntryId(fields.try_get_u8().ok()?.into()),
            number: fields.try_get_u32().ok()?,
            head_len: fields.try_get_u32().ok()?,
            body_len: fields.try_get_u64().ok()?,
            data: [fields, &[]],
        }),
        COMMIT => {
            let (count, ids) = fields.split_first()?;
            let (add, remove) = ids.split_at_checked((*count).into())?;
            let ids = |ids: &[u8]| ids.iter().map(|id| EntryId((*id).into())).collect();
            Record::Commit(CommitPiece {
                first: tag & 8 == 0,
                last: tag & 16 == 0,
                add: ids(add),
                remove: ids(remove),
            })
        }
        _ => {
            let id = EntryId(fields.try_get_u64().ok()?);
            let head_len = fields.try_get_u16().ok()?;
            let (head, body) = fields.split_at(fields.len().min(head_len.into()));
            Record::Part(Part {
                live: true,
                id,
                number: 0,
                head_len: head.len() as u32,
                body_len: body.len() as u64,
                data: [head, body],
            })
        }
    })
}

fn write(input: &[u8]) -> Dir {
    let header = |number: u32, previous_end| SegmentHeader {
        store: STORE,
        salt: number.into(),
        number,
        size: SEGMENT_SIZE,
        previous_end,
    };
    let (mut segments, mut damage, mut stated) = (vec![header(1, 0).encode()], Vec::new(), None);
    for (&tag, mut fields) in pieces(input).into_iter().filter_map(<[u8]>::split_first) {
        let number = segments.len();
        let end = segments[number - 1].len() as u32;
        match tag & 7 {
            NEXT_SEGMENT if number < SEGMENTS_MAX => {
                segments.push(header(number as u32 + 1, end).encode())
            }
            DAMAGE => damage.extend(fields.try_get_u16().map(|offset| (number, offset, fields))),
            CONTROL if fields.len() >= 16 => stated = Some([(); 4].map(|()| fields.get_u32())),
            _ => {
                if let Some(record) =
                    record(tag, fields).filter(|it| end + it.size() <= SEGMENT_SIZE)
                {
                    record.encode(number as u64, end, end, &mut segments[number - 1]);
                }
            }
        }
    }
    let sound = [SEGMENT_SIZE, 1, segments.len() as u32, SEGMENT_HEADER_LEN];
    let [segment_size, first, last, synced] = stated.unwrap_or(sound);
    let control = Control {
        store: STORE,
        // Recovery makes files of this size, which would all be in memory.
        segment_size: segment_size.min(1 << 16),
        first,
        last,
        synced,
    };
    let dir = Sim::new(0).dir();
    recovery::write_control(&dir, &control).unwrap();
    for (mut bytes, number) in segments.into_iter().zip(1..) {
        bytes.resize(SEGMENT_SIZE as usize, 0);
        for (_, offset, new) in damage.iter().filter(|it| it.0 == number) {
            let old = bytes.iter_mut().skip((*offset).into());
            old.zip(*new).for_each(|(old, new)| *old = *new);
        }
        let file = dir.create(&Name::Segment(number as u32).text()).unwrap();
        file.write(0, &bytes).unwrap();
    }
    dir
}

fn recover(dir: &Dir) -> Option<BTreeMap<EntryId, Entry>> {
    let mut heads = BTreeMap::new();
    let mut note = |id, head: &[u8]| _ = heads.insert(id, Bytes::copy_from_slice(head));
    let chain = recovery::open(dir.clone(), SEGMENT_SIZE, &mut note).ok()?;
    let mut reader = Reader::new(dir);
    let entry = |(id, head)| {
        let body = reader.body(id, chain.index.lock().source(id)).ok()??;
        Some((id, Entry { id, head, body }))
    };
    heads.into_iter().map(entry).collect()
}

fn body(input: &[u8]) {
    let dir = write(input);
    if let Ok(survey) = Survey::of(dir.clone())
        && crate::salvage::Plan::make(&survey).is_ok_and(|plan| !plan.is_sound())
    {
        reach("damage");
    }
    let Some(entries) = recover(&dir) else { return };
    reach("journal");
    assert_eq!(
        recover(&dir).as_ref(),
        Some(&entries),
        "a second start differs"
    );
    for entry in entries.values() {
        _ = inspection::holding_only(&entry.head, |id| id.0 % 2 == 0);
        _ = inspection::set_aside(entry.clone(), NOW);
    }
    if let Ok(mut rig) = Rig::recover(&CONFIG, entries, true) {
        reach("broker");
        _ = rig.consume();
    }
}

fn fixture() -> BTreeMap<EntryId, Entry> {
    let dir = Sim::new(0).dir();
    for file in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/store-v1")).unwrap()
    {
        let file = file.unwrap();
        let copy = dir.create(&file.file_name().to_string_lossy()).unwrap();
        copy.write(0, &std::fs::read(file.path()).unwrap()).unwrap();
    }
    recover(&dir).unwrap()
}

fn seeds() -> Vec<Vec<u8>> {
    let piece = |Entry { id, head, body }: Entry| {
        let length = (head.len() as u16).to_be_bytes();
        tagged(
            ENTRY,
            [&id.0.to_be_bytes()[..], &length, &head, &body].concat(),
        )
    };
    let entries = Vec::from_iter(fixture().into_values().map(piece));
    let mut seeds = vec![join(&entries)];
    seeds.extend(entries.chunks(3).map(join));
    let part = |id| {
        vec![
            PART, id, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, b'h', b'b',
        ]
    };
    let mut frames = vec![
        part(1),
        part(2),
        vec![COMMIT, 2, 1, 2],
        vec![NEXT_SEGMENT],
        part(3),
    ];
    frames.extend([vec![COMMIT | 16, 1, 3], vec![COMMIT | 8, 0, 1]]);
    seeds.push(join(&frames));
    frames.insert(1, vec![DAMAGE, 0, 60, 0xFF]);
    frames.push(tagged(
        CONTROL,
        [SEGMENT_SIZE, 1, 2, 40].map(u32::to_be_bytes).concat(),
    ));
    seeds.push(join(&frames));
    seeds
}
