//! The journal in local files: a segmented append-only log with group commit.
//!
//! A commit is answered only after it is synced, reads have a thread of their own, and damage is
//! refused rather than skipped. `docs/storage.md` gives the format and the recovery rules.

mod chain;
mod compaction;
mod disk;
mod error;
mod format;
mod index;
mod log;
mod moved;
mod reader;
mod recovery;
mod spares;
#[cfg(test)]
pub mod tests;
mod threads;
pub mod tools;
mod writer;

#[cfg_attr(not(fuzzing), cfg(test), cfg(in_repository))]
#[path = "../../../fuzz/targets/store.rs"]
pub(crate) mod fuzz;

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use parking_lot::Mutex;

use self::disk::Dir;
pub use self::error::Error as OpenError;
use self::index::Index;
use self::log::Log;
use self::threads::{Outlet, Reads};
use self::writer::{Input, Writer};
use super::{Completion, EntryId, Journal, Request, StoreId};
use crate::current::Current;
use crate::errands::Errands;

#[derive(Clone)]
pub struct Options {
    /// The size of a segment file in a new store, held between 1 KiB and 1 GiB. An existing store
    /// keeps its own.
    pub segment_size: u32,
    /// The disk counts as full once it has less than this, or an eighth of its size if that is
    /// smaller, left. It is the room for large entries that are already on their way.
    pub headroom: u64,
    /// The disk also counts as full when the files are about to pass this. It may change at any time.
    pub budget: Current<Option<u64>>,
    /// Where quick syncs may run.
    pub errands: Errands,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            segment_size: 8 << 20,
            headroom: 256 << 20,
            budget: Current::default(),
            errands: Errands::default(),
        }
    }
}

/// A read finds any entry that had not been ended when it was submitted. It does not wait for the
/// writer, so it may also find one whose end is submitted and not yet written.
pub struct FileJournal {
    store_id: StoreId,
    index: Arc<Mutex<Index>>,
    writer: Arc<Writer>,
    errands: Errands,
    /// `None` only while dropping.
    reader: Option<Sender<Reads>>,
    threads: Vec<JoinHandle<()>>,
}

impl FileJournal {
    /// Creates or recovers the store in `dir`, and locks it. Blocks meanwhile.
    ///
    /// `recovered` gets the id and head of each live entry, in no particular order. `complete` is
    /// called from several threads, one call at a time, and must not block.
    pub fn open(
        dir: &Path,
        options: Options,
        recovered: impl FnMut(EntryId, &[u8]),
        complete: impl Fn(Vec<Completion>) + Send + Sync + 'static,
    ) -> Result<Self, OpenError> {
        Self::start(Dir::lock(dir)?, &options, recovered, complete)
    }

    pub fn store_id(&self) -> StoreId {
        self.store_id
    }

    fn start(
        dir: Dir,
        options: &Options,
        mut recovered: impl FnMut(EntryId, &[u8]),
        complete: impl Fn(Vec<Completion>) + Send + 'static,
    ) -> Result<Self, OpenError> {
        moved::refuse(&dir)?;
        let chain = recovery::open(dir.clone(), options.segment_size, &mut recovered)?;
        let (store_id, index) = (chain.control().store, chain.index.clone());
        let (inputs, inbox) = channel();
        let (reader, reads) = channel();
        let (order_sender, orders) = channel();
        let mut log = Log::new(chain, options.headroom);
        log.budget = options.budget.clone();
        let outlet = Outlet::new(Box::new(complete));
        let writer = Arc::new(Writer::new(
            log,
            order_sender,
            inputs.clone(),
            outlet.clone(),
        ));
        let mut journal = Self {
            store_id,
            index,
            writer: Arc::clone(&writer),
            errands: options.errands.clone(),
            reader: Some(reader),
            threads: Vec::new(),
        };
        let mut spawn = |name: &str, work: Box<dyn FnOnce(Dir) + Send>| {
            let own_dir = dir.clone();
            let builder = std::thread::Builder::new().name(format!("journal-{name}"));
            let thread = builder.spawn(move || work(own_dir));
            let thread = thread.map_err(disk::failed("start a thread for", &dir.path))?;
            journal.threads.push(thread);
            Ok::<(), OpenError>(())
        };
        spawn("write", Box::new(move |_| writer.run(&inbox)))?;
        let read = move |dir| {
            threads::read(&dir, &reads, &outlet).unwrap_or_else(|error| outlet.fail(&error))
        };
        spawn("read", Box::new(read))?;
        spawn(
            "spares",
            Box::new(move |dir| threads::make_spares(&dir, orders, &inputs)),
        )?;
        Ok(journal)
    }
}

/// Takes out the reads and fixes where each will find its bytes, so that they need nothing from
/// the writer and nothing it does later can disturb them.
fn take_reads(index: &mut Index, requests: &mut Vec<Request>) -> Reads {
    let mut reads = Vec::new();
    requests.retain(|request| {
        match request {
            Request::Stage(entry) => index.hold_unwritten(entry),
            Request::Read(id) => reads.push((*id, index.source(*id))),
            Request::Abandon(_) | Request::Commit(_) | Request::Cluster(_) => {}
        }
        !matches!(request, Request::Read(_))
    });
    reads
}

impl Journal for FileJournal {
    fn submit(&mut self, mut requests: Vec<Request>) {
        let reads = take_reads(&mut self.index.lock(), &mut requests);
        if !requests.is_empty() {
            self.writer.submit(requests, &self.errands);
        }
        if let Some(reader) = self.reader.as_ref().filter(|_| !reads.is_empty()) {
            let _ = reader.send(reads);
        }
    }
}

impl Drop for FileJournal {
    fn drop(&mut self) {
        self.reader = None;
        let _ = self.writer.inputs.send(Input::Close);
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
