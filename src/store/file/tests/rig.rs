//! Drives the log on a simulated disk, doing in one thread what the journal's threads do.

use super::sim::Sim;
use super::*;
use crate::store::file::error::Result;
use crate::store::file::log::{Log, Next};
use crate::store::file::reader::Reader;
use crate::store::file::threads::Reads;
use crate::store::file::{recovery, take_reads};
use crate::store::{Completion, Space};

pub const SEGMENT: usize = 4096;

pub struct Rig {
    pub log: Log,
    pub recovered: Contents,
    pub synced: u64,
    pub space: Space,
}

impl Rig {
    pub fn open(sim: &Sim) -> Result<Self> {
        Self::open_with(sim, SEGMENT as u32, 0)
    }

    pub fn open_with(sim: &Sim, segment_size: u32, headroom: u64) -> Result<Self> {
        let (dir, mut heads) = (sim.dir(), BTreeMap::new());
        let chain = recovery::open(dir.clone(), segment_size, &mut |id, head| {
            assert!(heads.insert(id, Bytes::copy_from_slice(head)).is_none());
        })?;
        let (mut reader, mut recovered) = (Reader::new(&dir), Contents::new());
        for (id, head) in heads {
            let source = chain.index.lock().source(id);
            recovered.insert(id, (head, reader.body(id, source).unwrap().unwrap()));
        }
        Ok(Self {
            log: Log::new(chain, headroom),
            recovered,
            synced: 0,
            space: Space::Available,
        })
    }

    pub fn submit(&mut self, mut requests: Vec<Request>) -> Reads {
        let reads = take_reads(&mut self.log.chain.index.lock(), &mut requests);
        self.log.enqueue(requests);
        reads
    }

    pub fn turn(&mut self) -> Result<Next> {
        self.log.turn(&mut |completions| {
            for completion in completions {
                match completion {
                    Completion::Synced(CommitId(number)) => self.synced = number,
                    Completion::Space(space) => self.space = space,
                    other => panic!("not from the writer: {other:?}"),
                }
            }
        })
    }

    /// False if no spare was wanted.
    pub fn make_spare(&mut self) -> Result<bool> {
        let Some(order) = self.log.order_spare() else {
            return Ok(false);
        };
        let spare = order.fill(&self.log.chain.dir)?;
        self.log.receive_spare(spare);
        Ok(true)
    }

    /// Works until there is nothing to do, which must come to pass.
    pub fn settle(&mut self) -> Result<()> {
        for _ in 0..100_000 {
            if (self.turn()? != Next::Now) & !self.make_spare()? {
                return Ok(());
            }
        }
        panic!("the log never comes to rest");
    }

    /// Every request must be finished.
    pub fn run(&mut self, requests: Vec<Request>) {
        self.submit(requests);
        self.settle().unwrap();
        assert!(!self.log.has_requests(), "a request is stuck");
    }

    /// Lets a second go by.
    pub fn wait(&mut self) {
        self.log.tick().unwrap();
        self.settle().unwrap();
    }
}

pub fn recovered(sim: &Sim) -> Contents {
    Rig::open(sim).unwrap().recovered
}
