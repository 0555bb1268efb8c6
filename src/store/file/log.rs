//! The writer's logic: batches of requests, the share of compaction, and what a full disk allows.
//!
//! It is synchronous and has no thread or clock, so a seeded simulation drives the same code as
//! the running journal. After an error it must not be used again.

use std::collections::VecDeque;

use super::chain::{Chain, Change};
use super::compaction::{Compactor, Pressure, Step};
use super::error::{Error, Result};
use super::format::{CommitPiece, Name, Part, Record, piece_len};
use super::spares::{RESERVE, SpareOrder};
use crate::current::Current;
use crate::store::{Commit, CommitId, Completion, Entry, Request, Space};

/// Compaction goes through this many bytes for each one written, so it always catches up.
const COMPACTION_PACE: u64 = 4;
/// The segments of a budget that are [`Space::Reserved`]. What consumers free comes back a segment
/// at a time, so one would not do.
const CONSUMERS_SEGMENTS: u64 = 2;

/// When [`Log::turn`] should be called again, apart from new input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    Now,
    /// A read has to finish first.
    Soon,
    Idle,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Supply {
    Ready,
    Ordered,
    /// The last order found no room. The next goes out after a tick.
    Paused,
}

pub(super) struct Log {
    pub chain: Chain,
    pub budget: Current<Option<u64>>,
    compactor: Compactor,
    queue: VecDeque<Request>,
    /// How many parts of the entry at the front of the queue are appended.
    parts_done: u32,
    /// Commits that are appended and not yet answered, and whether any of them has a frame.
    unanswered: Vec<CommitId>,
    must_sync: bool,
    /// The spares that the front request is waiting for, or 0.
    spares_awaited: usize,
    supply: Supply,
    /// The reserve is short and could not be refilled.
    reserve_short: bool,
    /// Even a write in place found no room, as on a copy-on-write file system. Retried each tick.
    write_refused: bool,
    retry_due: bool,
    headroom: u64,
    headroom_short: bool,
    /// The first and last segment when the headroom was last measured.
    measured_at: Option<(u32, u32)>,
    reported: Space,
}

impl Log {
    pub fn new(chain: Chain, headroom: u64) -> Self {
        Self {
            chain,
            budget: Current::default(),
            compactor: Compactor::default(),
            queue: VecDeque::new(),
            parts_done: 0,
            unanswered: Vec::new(),
            must_sync: false,
            spares_awaited: 0,
            supply: Supply::Ready,
            reserve_short: false,
            write_refused: false,
            retry_due: false,
            headroom,
            headroom_short: false,
            measured_at: None,
            reported: Space::Available,
        }
    }

    pub fn enqueue(&mut self, requests: Vec<Request>) {
        self.queue.extend(requests);
    }

    /// Writes and syncs one batch, answers it, and then compacts a little.
    pub fn turn(&mut self, complete: &mut impl FnMut(Vec<Completion>)) -> Result<Next> {
        let mut next = Next::Idle;
        if !self.write_refused || std::mem::take(&mut self.retry_due) {
            let worked = self.write_batch().and_then(|written| {
                if !self.unanswered.is_empty() {
                    complete(self.unanswered.drain(..).map(Completion::Synced).collect());
                }
                self.compact(written * COMPACTION_PACE)
            });
            self.write_refused = worked.as_ref().is_err_and(Error::is_no_room);
            if !self.write_refused {
                next = worked?;
            }
        }
        if let Some(space) = self.space_change() {
            complete(vec![Completion::Space(space)]);
            // What is worth compacting has changed with it.
            next = Next::Now;
        }
        Ok(next)
    }

    /// Call about once a second: retries what a full disk refused, and marks what is synced.
    pub fn tick(&mut self) -> Result<()> {
        self.resume_supply();
        self.retry_due = true;
        self.measured_at = None;
        unless_no_room(self.chain.mark_synced())
    }

    /// The spare to make next, if any. Its outcome goes to [`Self::receive_spare`].
    pub fn order_spare(&mut self) -> Option<SpareOrder> {
        (self.supply == Supply::Ready && self.wants_spares()).then(|| {
            self.supply = Supply::Ordered;
            let size = self.chain.control().segment_size;
            self.chain.spares.order(size)
        })
    }

    pub fn receive_spare(&mut self, spare: Option<Name>) {
        self.measured_at = None;
        self.supply = Supply::Ready;
        match spare {
            Some(name) => self.chain.spares.push(name),
            None => (self.supply, self.reserve_short) = (Supply::Paused, true),
        }
    }

    pub fn has_requests(&self) -> bool {
        !self.queue.is_empty() || !self.unanswered.is_empty()
    }

    /// Whether only room that someone else makes can help.
    pub fn is_out_of_room(&self) -> bool {
        self.write_refused || self.supply == Supply::Paused
    }

    /// Leaves the closing mark, after which recovery takes nothing written for a torn write.
    pub fn close(&mut self) -> Result<()> {
        unless_no_room(self.chain.sync().and_then(|()| self.chain.mark_synced()))
    }

    /// Returns the bytes appended. A batch stops at about one segment, to bound its latency.
    fn write_batch(&mut self) -> Result<u64> {
        let start = self.chain.frame_bytes();
        let limit = start + u64::from(self.chain.control().segment_size);
        self.spares_awaited = 0;
        while self.spares_awaited == 0 && self.chain.frame_bytes() < limit {
            let Some(mut request) = self.queue.pop_front() else {
                break;
            };
            let done = match &mut request {
                Request::Stage(entry) => self.append_part(entry),
                Request::Commit(commit) => self.append_commit(commit),
                Request::Abandon(id) => {
                    self.chain.change(Change::Abandon(*id));
                    Ok(true)
                }
                Request::Read(_) | Request::Cluster(_) => Err(Error::Invalid(
                    "a request that is no write reached the writer".into(),
                )),
            };
            if !matches!(done, Ok(true)) {
                self.queue.push_front(request);
            }
            done?;
        }
        self.chain.flush()?;
        if self.must_sync {
            self.chain.sync()?;
            self.must_sync = false;
        }
        Ok(self.chain.frame_bytes() - start)
    }

    /// Appends the entry's next part if there is room. True once the entry is complete.
    fn append_part(&mut self, Entry { id, head, body }: &Entry) -> Result<bool> {
        let head_len = u32::try_from(head.len())
            .map_err(|_| Error::Invalid(format!("the head of entry {} is too large", id.0)))?;
        let piece_len = piece_len(self.chain.control().segment_size);
        let total = head.len() + body.len();
        let from = self.parts_done as usize * piece_len;
        let to = total.min(from + piece_len);
        let record = [Record::Part(Part {
            id: *id,
            number: self.parts_done,
            live: false,
            head_len,
            body_len: body.len() as u64,
            data: [
                &head[from.min(head.len())..to.min(head.len())],
                &body[from.saturating_sub(head.len())..to.saturating_sub(head.len())],
            ],
        })];
        if !self.append_if_room(&record)? {
            return Ok(false);
        }
        self.parts_done += 1;
        if to == total {
            self.parts_done = 0;
            self.chain.change(Change::Written(*id));
        }
        Ok(to == total)
    }

    /// Appends all of the commit's pieces or none: a copy between them would carry a state that
    /// only the earlier pieces correct, and those are retired first.
    fn append_commit(&mut self, Commit { id, add, remove }: &mut Commit) -> Result<bool> {
        // Once written, such a commit would be recovered without the entry.
        let index = self.chain.index.lock();
        if let Some(unknown) = add.iter().find(|id| !index.contains(**id)) {
            return Err(Error::not_staged(*unknown));
        }
        drop(index);
        let total = add.len() + remove.len();
        let ids_max = piece_len(self.chain.control().segment_size) / 8;
        let piece = |from: usize| {
            let to = total.min(from + ids_max);
            Record::Commit(CommitPiece {
                first: from == 0,
                last: to == total,
                add: add[from.min(add.len())..to.min(add.len())].to_vec(),
                remove: remove[from.saturating_sub(add.len())..to.saturating_sub(add.len())]
                    .to_vec(),
            })
        };
        let pieces: Vec<Record> = (0..total).step_by(ids_max).map(piece).collect();
        if total > 0 {
            if !self.append_if_room(&pieces)? {
                return Ok(false);
            }
            let change = Change::Commit(std::mem::take(add), std::mem::take(remove));
            self.chain.change(change);
            self.must_sync = true;
        }
        self.unanswered.push(*id);
        Ok(true)
    }

    /// Requests leave the last spare to compaction, which needs it to free any more. They take it
    /// only when the disk is full and compaction has nothing to offer.
    fn append_if_room(&mut self, records: &[Record]) -> Result<bool> {
        let (needed, spares) = (self.chain.spares_needed(records), self.chain.spares.count());
        if needed >= spares {
            self.chain.flush()?;
            let step = self.compactor.next_step(&self.chain, Pressure::Stalled);
            let last_resort = needed == 0 || self.supply == Supply::Paused;
            if needed > spares || step.is_some() || !last_resort {
                self.spares_awaited = needed + 1;
                return Ok(false);
            }
        }
        for record in records {
            self.chain.append(record)?;
        }
        Ok(true)
    }

    /// Takes at least one step, if there is one, and goes on until `budget` bytes are spent.
    fn compact(&mut self, budget: u64) -> Result<Next> {
        let pressure = match (self.is_out_of_disk(), self.spares_awaited) {
            // Early, so that waste alone seldom turns a producer away.
            (false, _) if self.has_used_budget(7, CONSUMERS_SEGMENTS) => Pressure::DiskFull,
            (false, _) => Pressure::Normal,
            (true, 0) => Pressure::DiskFull,
            (true, _) => Pressure::Stalled,
        };
        let writable = !self.queue.is_empty() && self.spares_awaited == 0;
        let mut spent = 0;
        while spent <= budget {
            match self.compactor.next_step(&self.chain, pressure) {
                None | Some(Step::AwaitReader) if writable || spent > 0 => break,
                None => return Ok(Next::Idle),
                Some(Step::AwaitReader) => return Ok(Next::Soon),
                Some(step) => spent += self.compactor.take(step, &mut self.chain, pressure)?,
            }
        }
        Ok(Next::Now)
    }

    fn resume_supply(&mut self) {
        if self.supply == Supply::Paused {
            self.supply = Supply::Ready;
        }
    }

    fn wants_spares(&self) -> bool {
        self.chain.spares.count() < RESERVE.max(self.spares_awaited)
    }

    fn is_out_of_disk(&self) -> bool {
        self.reserve_short || self.write_refused || self.headroom_short
    }

    /// Beside the frames, the budget pays for the reserve, for the rest of the last segment, and
    /// for one more that takes what is on its way. No write waits for it, so consumers go on.
    fn has_used_budget(&self, eighths: u64, segments_apart: u64) -> bool {
        let segments = RESERVE as u64 + 2 + segments_apart;
        let overhead = segments * u64::from(self.chain.control().segment_size);
        (self.budget.get()).is_some_and(|budget| {
            self.chain.frame_bytes() > budget.saturating_sub(overhead) / 8 * eighths
        })
    }

    fn space_change(&mut self) -> Option<Space> {
        if !self.wants_spares() {
            // The next shortage must be noticed at once, not at the next tick.
            self.reserve_short = false;
            self.resume_supply();
        }
        let extent = Some((self.chain.control().first, self.chain.control().last));
        if std::mem::replace(&mut self.measured_at, extent) != extent {
            let capacity = self.chain.dir.disk.capacity();
            self.headroom_short =
                capacity.is_some_and(|disk| disk.free < self.headroom.min(disk.total / 8));
        }
        let space = if self.is_out_of_disk() || self.has_used_budget(8, 0) {
            Space::Full
        } else if self.has_used_budget(8, CONSUMERS_SEGMENTS) {
            Space::Reserved
        } else {
            Space::Available
        };
        (std::mem::replace(&mut self.reported, space) != space).then_some(space)
    }
}

fn unless_no_room(outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| {
        if error.is_no_room() {
            Ok(())
        } else {
            Err(error)
        }
    })
}
