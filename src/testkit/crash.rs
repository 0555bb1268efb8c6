//! A crash inside the process: from some moment on, nothing reaches the disk.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Notify;

use crate::store::file::FileJournal;
use crate::store::{Journal, Request};

#[derive(Default)]
pub(super) struct Fuse {
    is_armed: AtomicBool,
    /// Tells the gateway to end.
    pub ending: Notify,
}

impl Fuse {
    /// The next commit is lost, with everything after it, and the gateway ends.
    pub fn arm(&self) {
        self.is_armed.store(true, Ordering::SeqCst);
    }
}

pub(super) struct Fused {
    pub journal: FileJournal,
    pub fuse: Arc<Fuse>,
}

impl Journal for Fused {
    fn submit(&mut self, mut requests: Vec<Request>) {
        if self.fuse.is_armed.load(Ordering::SeqCst) {
            if requests
                .iter()
                .any(|request| matches!(request, Request::Commit(_)))
            {
                self.fuse.ending.notify_one();
            }
            requests.retain(|request| !matches!(request, Request::Commit(_)));
        }
        self.journal.submit(requests);
    }
}
