//! The journal's three threads: one writes, one reads, and one makes spare segments.
//!
//! They only carry requests and completions. What to write, and when, is decided in `log`.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::disk::Dir;
use super::error::{Error, Result};
use super::format::Name;
use super::index::Source;
use super::log::{Log, Next};
use super::reader::Reader;
use super::spares::SpareOrder;
use crate::store::{Completion, EntryId, Request};

const TICK: Duration = Duration::from_secs(1);
const READER_POLL: Duration = Duration::from_millis(2);
/// Reads are answered together until their bodies reach this size.
const READ_BATCH_LEN: usize = 1 << 20;

pub(super) enum Input {
    Requests(Vec<Request>),
    Spare(Result<Option<Name>>),
    Close,
}

pub(super) type Reads = Vec<(EntryId, Source)>;
type Complete = Box<dyn Fn(Vec<Completion>) + Send>;

/// Passes completions on until the first failure, and none after it.
#[derive(Clone)]
pub(super) struct Outlet(Arc<Mutex<Option<Complete>>>);

impl Outlet {
    pub fn new(complete: Complete) -> Self {
        Self(Arc::new(Mutex::new(Some(complete))))
    }

    fn deliver(&self, completions: Vec<Completion>) {
        if let Some(complete) = &*self.0.lock() {
            complete(completions);
        }
    }

    fn has_failed(&self) -> bool {
        self.0.lock().is_none()
    }

    /// Reports how a thread ended.
    pub fn finish(&self, outcome: Result<()>) {
        let Err(error) = outcome else { return };
        if let Some(complete) = self.0.lock().take() {
            complete(vec![Completion::Failed(error.to_string())]);
        }
    }
}

pub(super) fn write(
    mut log: Log,
    inbox: &Receiver<Input>,
    orders: &Sender<SpareOrder>,
    outlet: &Outlet,
) -> Result<()> {
    let (mut next, mut closing) = (Next::Now, false);
    let mut tick_due = Instant::now() + TICK;
    loop {
        let patience = match next {
            Next::Now => Duration::ZERO,
            Next::Soon => READER_POLL,
            Next::Idle => tick_due.saturating_duration_since(Instant::now()),
        };
        let first = inbox.recv_timeout(patience).ok();
        for input in first.into_iter().chain(inbox.try_iter()) {
            match input {
                Input::Requests(requests) => log.enqueue(requests),
                Input::Spare(spare) => log.receive_spare(spare?),
                Input::Close => closing = true,
            }
        }
        if outlet.has_failed() {
            // A read met damage. The closing mark makes the next start refuse it, not cut it off.
            return log.close();
        }
        if Instant::now() >= tick_due {
            log.tick()?;
            tick_due = Instant::now() + TICK;
        }
        next = log.turn(&mut |completions| outlet.deliver(completions))?;
        if closing && !log.has_requests() {
            return log.close();
        }
        if closing && next == Next::Idle && log.is_out_of_room() {
            tracing::warn!("the disk is full: closing the journal with requests unanswered");
            return log.close();
        }
        if let Some(order) = log.order_spare() {
            let stopped = |_| Error::Invalid("the thread that makes segments has stopped".into());
            orders.send(order).map_err(stopped)?;
        }
    }
}

pub(super) fn read(dir: &Dir, inbox: &Receiver<Reads>, outlet: &Outlet) -> Result<()> {
    while let Ok(first) = inbox.recv() {
        let mut reader = Reader::new(dir);
        let (mut batch, mut batch_len) = (Vec::new(), 0);
        let waiting: Vec<Reads> = std::iter::once(first).chain(inbox.try_iter()).collect();
        for (id, source) in waiting.into_iter().flatten() {
            let body = reader.body(id, source)?;
            batch_len += body.as_ref().map_or(0, |body| body.len());
            batch.push(Completion::Read(id, body));
            if batch_len >= READ_BATCH_LEN {
                outlet.deliver(std::mem::take(&mut batch));
                batch_len = 0;
            }
        }
        if !batch.is_empty() {
            outlet.deliver(batch);
        }
    }
    Ok(())
}

pub(super) fn make_spares(dir: &Dir, orders: Receiver<SpareOrder>, writer: &Sender<Input>) {
    for order in orders {
        // If the writer has gone, the next run adopts the file.
        let _ = writer.send(Input::Spare(order.fill(dir)));
    }
}
