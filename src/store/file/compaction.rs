//! Gives disk back: retires dead segments, and copies what is still needed out of the oldest one.
//!
//! Segments leave only from the front. So a commit outlives every frame that it adds or removes,
//! and never has to be copied. A copy is an ordinary frame that replaces its original, so a crash
//! at any step leaves one or both.

use super::chain::{Chain, Segment};
use super::error::Result;
use super::format::{Frame, Name, Part, Record, SEGMENT_HEADER_LEN, frame_size_max};
use super::spares::{KEPT_MAX, RESERVE};

/// Deleting a file takes a while, and commits wait meanwhile.
const RETIRED_AT_ONCE: usize = 4;

/// How badly room is needed, and so how much copying it is worth.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pressure {
    Normal,
    DiskFull,
    /// The disk is full and a request is waiting for room.
    Stalled,
}

#[derive(Clone, Copy)]
pub(super) enum Step {
    Retire(usize),
    Copy(Segment),
    /// The oldest segment is dead, but a read still has to finish.
    AwaitReader,
}

#[derive(Default)]
pub(super) struct Compactor {
    /// The segment being emptied, and how far that has got.
    cursor: Option<(u32, u32)>,
    buffer: Vec<u8>,
}

impl Compactor {
    pub fn next_step(&self, chain: &Chain, pressure: Pressure) -> Option<Step> {
        let oldest = *chain.sealed().front()?;
        let index = chain.index.lock();
        let to_copy = index.needed_bytes_in(oldest.header.number);
        if to_copy == 0 {
            let numbers = chain.sealed().iter().map(|segment| segment.header.number);
            let dead = numbers
                .take(RETIRED_AT_ONCE)
                .take_while(|n| index.needed_bytes_in(*n) == 0 && !index.is_being_read(*n));
            return Some(match dead.count() {
                0 => Step::AwaitReader,
                count => Step::Retire(count),
            });
        }
        if chain.spares.count() == 0 {
            return (to_copy <= chain.room().into()).then_some(Step::Copy(oldest));
        }
        let segment_size = u64::from(chain.control().segment_size);
        let needed = index.needed_bytes();
        // Copying never adds to the waste, so one pass over the log always ends it.
        let waste = chain.frame_bytes().saturating_sub(needed);
        let waste_max = match pressure {
            Pressure::Normal => needed + 2 * segment_size,
            Pressure::DiskFull => (needed / 16).max(segment_size / 2),
            Pressure::Stalled => segment_size / 4,
        };
        let begun = self.cursor.is_some_and(|(n, _)| n == oldest.header.number);
        // A store's small first segment yields no spare, so it must go while there is room.
        let small = u64::from(oldest.header.size) < segment_size;
        (begun || small || waste > waste_max).then_some(Step::Copy(oldest))
    }

    /// Does one bounded step, and returns how many bytes it went through.
    pub fn take(&mut self, step: Step, chain: &mut Chain, pressure: Pressure) -> Result<u64> {
        match step {
            Step::Copy(oldest) => self.copy_some(chain, oldest),
            Step::Retire(count) => {
                let normal = pressure == Pressure::Normal;
                chain.retire(count, if normal { KEPT_MAX } else { RESERVE })?;
                Ok(count as u64 * u64::from(chain.control().segment_size))
            }
            Step::AwaitReader => Ok(0),
        }
    }

    fn copy_some(&mut self, chain: &mut Chain, Segment { header, end }: Segment) -> Result<u64> {
        let start = match self.cursor {
            Some((number, offset)) if number == header.number => offset,
            _ => SEGMENT_HEADER_LEN,
        };
        let len = (end - start).min(2 * frame_size_max(chain.control().segment_size));
        let file = chain.dir.open(&Name::Segment(header.number).text())?;
        file.read(start, len, &mut self.buffer)?;
        let mut reached = start;
        for frame in Frame::run(&self.buffer, header.salt, start) {
            if let Record::Part(part) = frame.record {
                let index = chain.index.lock();
                if index.is_current(part.id, part.number, header.number, frame.offset) {
                    let live = index.is_live(part.id);
                    drop(index);
                    chain.append(&Record::Part(Part { live, ..part }))?;
                }
            }
            reached = frame.end();
            self.cursor = Some((header.number, reached));
        }
        if reached == start {
            return Err(file.damaged(start, "a frame fails its checksum"));
        }
        chain.flush()?;
        Ok((reached - start).into())
    }
}
