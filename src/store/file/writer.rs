//! Who turns the log: the journal's own thread, or, while syncs are quick, the one that submits.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::error::{Error, Result};
use super::format::Name;
use super::log::{Log, Next};
use super::spares::SpareOrder;
use super::threads::Outlet;
use crate::errands::Errands;
use crate::store::Request;

const TICK: Duration = Duration::from_secs(1);
const READER_POLL: Duration = Duration::from_millis(2);
/// The longest turn that is worth keeping the sockets waiting for.
const QUICK_TURN: Duration = Duration::from_millis(1);
const QUICK_BYTES_MAX: usize = 256 * 1024;
/// A quick turn earns a point and a slow one costs half, so a new segment alone changes nothing.
const POINTS_NEEDED: u32 = 16;
const POINTS_MAX: u32 = 3 * POINTS_NEEDED;

pub(super) enum Input {
    Wake,
    Spare(Result<Option<Name>>),
    Close,
}

pub(super) struct Writer {
    /// `None` once it is closed or has failed.
    desk: Mutex<Option<Desk>>,
    /// Apart from the desk, so that submitting never waits for a turn.
    submitted: Mutex<Vec<Request>>,
    points: AtomicU32,
    pub inputs: Sender<Input>,
    outlet: Outlet,
}

struct Desk {
    log: Log,
    orders: Sender<SpareOrder>,
}

impl Writer {
    pub fn new(
        log: Log,
        orders: Sender<SpareOrder>,
        inputs: Sender<Input>,
        outlet: Outlet,
    ) -> Self {
        Self {
            desk: Mutex::new(Some(Desk { log, orders })),
            submitted: Mutex::default(),
            points: AtomicU32::new(0),
            inputs,
            outlet,
        }
    }

    pub fn submit(self: &Arc<Self>, mut requests: Vec<Request>, errands: &Errands) {
        let mut submitted = self.submitted.lock();
        let is_behind = !submitted.is_empty();
        let bytes = requests.iter().map(Request::staged_bytes).sum::<usize>();
        submitted.append(&mut requests);
        drop(submitted);
        let is_quick =
            !is_behind && bytes <= QUICK_BYTES_MAX && self.points.load(Relaxed) >= POINTS_NEEDED;
        let writer = Arc::clone(self);
        if !(is_quick && errands.offer(move || writer.run_errand())) {
            self.wake();
        }
    }

    /// The thread is gone only after a failure, and nothing completes after that.
    fn wake(&self) {
        _ = self.inputs.send(Input::Wake);
    }

    fn run_errand(&self) {
        let next = self.desk.try_lock().and_then(|mut desk| {
            let is_free = |desk: &&mut Desk| !desk.log.has_requests() && !self.outlet.has_failed();
            let outcome = self.turn(desk.as_mut().filter(is_free)?);
            self.unless_failed(&mut desk, outcome)
        });
        if next != Some(Next::Idle) {
            self.wake();
        }
    }

    /// The journal's thread. It also does all that can wait, and closes the log.
    pub fn run(&self, inbox: &Receiver<Input>) {
        let (mut next, mut closing) = (Next::Now, false);
        let mut tick_due = Instant::now() + TICK;
        loop {
            let patience = match next {
                Next::Now => Duration::ZERO,
                Next::Soon => READER_POLL,
                Next::Idle => tick_due.saturating_duration_since(Instant::now()),
            };
            let inputs = inbox.recv_timeout(patience).into_iter();
            let inputs = inputs.chain(inbox.try_iter());
            let mut desk = self.desk.lock();
            let Some(open) = desk.as_mut() else { return };
            let outcome = self.step(open, inputs, &mut tick_due, &mut closing);
            match self.unless_failed(&mut desk, outcome).flatten() {
                Some(following) => next = following,
                None => return *desk = None,
            }
        }
    }

    /// Nothing once the log is closed.
    fn step(
        &self,
        desk: &mut Desk,
        inputs: impl Iterator<Item = Input>,
        tick_due: &mut Instant,
        closing: &mut bool,
    ) -> Result<Option<Next>> {
        for input in inputs {
            match input {
                Input::Wake => {}
                Input::Spare(spare) => desk.log.receive_spare(spare?),
                Input::Close => *closing = true,
            }
        }
        if self.outlet.has_failed() {
            // A read met damage. The closing mark makes the next start refuse it, not cut it off.
            return desk.log.close().map(|()| None);
        }
        if Instant::now() >= *tick_due {
            desk.log.tick()?;
            *tick_due = Instant::now() + TICK;
        }
        let next = self.turn(desk)?;
        let log = &mut desk.log;
        let is_stuck = next == Next::Idle && log.is_out_of_room();
        if !*closing || (log.has_requests() && !is_stuck) {
            return Ok(Some(next));
        }
        if log.has_requests() {
            tracing::warn!("the disk is full: closing the journal with requests unanswered");
        }
        log.close().map(|()| None)
    }

    fn turn(&self, Desk { log, orders }: &mut Desk) -> Result<Next> {
        let requests = std::mem::take(&mut *self.submitted.lock());
        let has_commit = (requests.iter()).any(|request| matches!(request, Request::Commit(_)));
        log.enqueue(requests);
        let start = Instant::now();
        let next = log.turn(&mut |completions| self.outlet.deliver(completions))?;
        if has_commit {
            let points = points_after(self.points.load(Relaxed), start.elapsed());
            self.points.store(points, Relaxed);
        }
        if let Some(order) = log.order_spare() {
            let stopped = |_| Error::Invalid("the thread that makes segments has stopped".into());
            orders.send(order).map_err(stopped)?;
        }
        Ok(next)
    }

    /// A log that has failed must not be used again, by either thread.
    fn unless_failed<T>(&self, desk: &mut Option<Desk>, outcome: Result<T>) -> Option<T> {
        let fail = |error| {
            *desk = None;
            self.outlet.fail(&error);
        };
        outcome.map_err(fail).ok()
    }
}

fn points_after(points: u32, turn: Duration) -> u32 {
    if turn <= QUICK_TURN {
        POINTS_MAX.min(points + 1)
    } else if turn <= 10 * QUICK_TURN {
        points / 2
    } else {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_disk_that_is_mostly_quick_gets_the_submitters_thread() {
        let is_quick_after = |microseconds: &[u64]| {
            let turns = microseconds.iter().map(|it| Duration::from_micros(*it));
            turns.fold(0, points_after) >= POINTS_NEEDED
        };
        let quick = [200; 100].as_slice();
        assert!(!is_quick_after(&[200]) && is_quick_after(quick));
        assert!(is_quick_after(&[quick, &[3000]].concat()));
        assert!(!is_quick_after(&[quick, &[3000, 3000]].concat()));
        assert!(!is_quick_after(&[quick, &[50_000]].concat()));
        assert!(!is_quick_after(&[200, 200, 200, 2000].repeat(50)));
    }
}
