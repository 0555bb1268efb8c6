//! The journal's threads for reading and for making spare segments, and the way out for completions.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};

use parking_lot::Mutex;

use super::disk::Dir;
use super::error::{Error, Result};
use super::index::Source;
use super::reader::Reader;
use super::spares::SpareOrder;
use super::writer::Input;
use crate::store::{Completion, EntryId};

/// Reads are answered together until their bodies reach this size.
const READ_BATCH_LEN: usize = 1 << 20;

pub(super) type Reads = Vec<(EntryId, Source)>;
type Complete = Box<dyn Fn(Vec<Completion>) + Send>;

/// Passes completions on until the first failure, and none after it.
#[derive(Clone)]
pub(super) struct Outlet(Arc<Mutex<Option<Complete>>>);

impl Outlet {
    pub fn new(complete: Complete) -> Self {
        Self(Arc::new(Mutex::new(Some(complete))))
    }

    pub fn deliver(&self, completions: Vec<Completion>) {
        if let Some(complete) = &*self.0.lock() {
            complete(completions);
        }
    }

    pub fn has_failed(&self) -> bool {
        self.0.lock().is_none()
    }

    pub fn fail(&self, error: &Error) {
        if let Some(complete) = self.0.lock().take() {
            complete(vec![Completion::Failed(error.to_string())]);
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
