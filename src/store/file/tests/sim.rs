//! A disk in memory that loses unsynced work in a power cut, fills up, and fails on request.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::store::file::disk::{Capacity, Dir, Disk, DiskFile, SyncScope};
use crate::store::file::error::Result;
use crate::store::file::format::Name;

const SECTOR: usize = 512;

#[derive(Clone, Default)]
struct Inode {
    cached: Vec<u8>,
    durable: Vec<u8>,
    /// Every version of every sector written since the last sync. Any of them may reach the disk.
    unsynced: Vec<(usize, Vec<u8>)>,
}

impl Inode {
    /// True if some sectors survive and others do not.
    fn write_back(&mut self, mut survives: impl FnMut() -> bool) -> bool {
        let (written, mut kept) = (self.unsynced.len(), 0);
        for (offset, sector) in self.unsynced.drain(..).filter(|_| survives()) {
            overwrite(&mut self.durable, offset, &sector);
            kept += 1;
        }
        0 < kept && kept < written
    }
}

fn overwrite(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    file.resize(file.len().max(offset), 0);
    let (inside, beyond) = bytes.split_at(bytes.len().min(file.len() - offset));
    file[offset..offset + inside.len()].copy_from_slice(inside);
    file.extend_from_slice(beyond);
}

/// Moves an inode from one name to another. Creation has no `from`, and removal no `to`.
#[derive(Clone)]
struct Relink {
    inode: usize,
    from: Option<String>,
    to: Option<String>,
}

impl Relink {
    fn apply(&self, names: &mut BTreeMap<String, usize>) {
        if let Some(from) = &self.from {
            if names.get(from) != Some(&self.inode) {
                return;
            }
            names.remove(from);
        }
        names.extend(self.to.clone().map(|to| (to, self.inode)));
    }
}

#[derive(Clone, Default)]
pub struct State {
    inodes: Vec<Inode>,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    unsynced_names: Vec<Relink>,
    rng: fastrand::Rng,
    /// After this many more changes the process dies: the next is torn, and all later ones fail.
    pub changes_left: Option<u32>,
    pub dead: bool,
    pub capacity: usize,
    /// Like a full copy-on-write file system.
    pub refuse_overwrites: bool,
    pub fail_data_sync: bool,
    /// In every file, a read that covers this offset fails.
    pub bad_sector: Option<usize>,
    hold_syncs: bool,
    sync_waiting: bool,
    pub data_syncs: usize,
    pub bytes_written: usize,
    pub files_created: usize,
    pub deaths_in_data_sync: usize,
    /// Segments of whose unsynced sectors a power cut has kept only some.
    pub torn_segments: usize,
}

impl State {
    pub fn used(&self) -> usize {
        let inodes = self.names.values();
        inodes.map(|inode| self.inodes[*inode].cached.len()).sum()
    }

    pub fn file(&mut self, name: &str) -> &mut Vec<u8> {
        &mut self.inodes[self.names[name]].cached
    }

    /// Of every file that there has ever been.
    pub fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        (self.inodes.iter()).for_each(|inode| hasher.update(&inode.cached));
        hasher.finalize()
    }

    fn change(&mut self) -> io::Result<()> {
        self.dead |= self.changes_left == Some(0);
        self.changes_left = self.changes_left.and_then(|left| left.checked_sub(1));
        match self.dead {
            true => Err(io::Error::other("the process has died")),
            false => Ok(()),
        }
    }

    fn relink(&mut self, from: Option<&str>, to: Option<&str>) -> io::Result<usize> {
        self.change()?;
        let inode = match from {
            Some(from) => *self.names.get(from).ok_or(ErrorKind::NotFound)?,
            None => {
                self.files_created += 1;
                self.inodes.push(Inode::default());
                self.inodes.len() - 1
            }
        };
        let (from, to) = (from.map(String::from), to.map(String::from));
        let relink = Relink { inode, from, to };
        relink.apply(&mut self.names);
        self.unsynced_names.push(relink);
        Ok(inode)
    }
}

#[derive(Clone)]
pub struct Sim(Arc<(Mutex<State>, Condvar)>);

impl Sim {
    pub fn new(seed: u64) -> Self {
        Self::with(State {
            rng: fastrand::Rng::with_seed(seed),
            capacity: usize::MAX,
            ..State::default()
        })
    }

    fn with(state: State) -> Self {
        Self(Arc::new((Mutex::new(state), Condvar::new())))
    }

    pub fn copy(&self) -> Self {
        Self::with(self.state().clone())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock()
    }

    pub(in crate::store::file) fn dir(&self) -> Dir {
        Dir {
            disk: Arc::new(self.clone()),
            path: "sim".into(),
        }
    }

    /// A new process on a machine that stayed up: unsynced work is visible and still at risk.
    pub fn restart(&self) {
        let mut state = self.state();
        (state.dead, state.changes_left) = (false, None);
    }

    /// Each unsynced sector and directory change survives with this probability.
    pub fn cut_power(&self, survival: f64) {
        self.restart();
        let state = &mut *self.state();
        for (number, inode) in state.inodes.iter_mut().enumerate() {
            let is_torn = inode.write_back(|| state.rng.f64() < survival);
            let is_segment = |(name, own): (&String, &usize)| {
                *own == number && matches!(Name::parse(name), Some(Name::Segment(_)))
            };
            state.torn_segments += usize::from(is_torn && state.names.iter().any(is_segment));
            inode.cached.clone_from(&inode.durable);
        }
        for relink in state.unsynced_names.drain(..) {
            if state.rng.f64() < survival {
                relink.apply(&mut state.durable_names);
            }
        }
        state.names.clone_from(&state.durable_names);
    }

    /// Data syncs block until the guard is dropped.
    pub fn hold_syncs(&self) -> HeldSyncs {
        self.state().hold_syncs = true;
        HeldSyncs(self.clone())
    }
}

pub struct HeldSyncs(Sim);

impl HeldSyncs {
    pub fn wait_for_a_sync(&self) {
        let Self(sim) = self;
        sim.0.1.wait_while(&mut sim.state(), |s| !s.sync_waiting);
    }
}

impl Drop for HeldSyncs {
    fn drop(&mut self) {
        let Self(sim) = self;
        sim.state().hold_syncs = false;
        sim.0.1.notify_all();
    }
}

impl Disk for Sim {
    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.state().names.keys().cloned().collect())
    }

    fn open(&self, name: &str, create: bool) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.state();
        let inode = match create {
            true => state.relink(None, Some(name))?,
            false => *state.names.get(name).ok_or(ErrorKind::NotFound)?,
        };
        let sim = self.clone();
        Ok(Box::new(SimFile { sim, inode }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.state().relink(Some(from), Some(to)).map(drop)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.state().relink(Some(name), None).map(drop)
    }

    fn sync_names(&self) -> io::Result<()> {
        let mut state = self.state();
        state.change()?;
        state.durable_names = state.names.clone();
        state.unsynced_names.clear();
        Ok(())
    }

    fn capacity(&self) -> Option<Capacity> {
        let state = self.state();
        Some(Capacity {
            free: state.capacity.saturating_sub(state.used()) as u64,
            total: state.capacity as u64,
        })
    }

    fn random(&self) -> Result<u64> {
        Ok(self.state().rng.u64(..))
    }
}

struct SimFile {
    sim: Sim,
    inode: usize,
}

impl DiskFile for SimFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.sim.state().inodes[self.inode].cached.len() as u64)
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        let state = self.sim.state();
        let range = offset as usize..offset as usize + into.len();
        if state.bad_sector.is_some_and(|bad| range.contains(&bad)) {
            return Err(io::Error::other("input/output error"));
        }
        let bytes = state.inodes[self.inode].cached.get(range);
        into.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write(&self, offset: u64, mut bytes: &[u8]) -> io::Result<()> {
        let (mut state, offset) = (self.sim.state(), offset as usize);
        let growth = (offset + bytes.len()).saturating_sub(state.inodes[self.inode].cached.len());
        if state.refuse_overwrites || growth > state.capacity.saturating_sub(state.used()) {
            return Err(ErrorKind::StorageFull.into());
        }
        let was_dead = state.dead;
        let outcome = state.change();
        if outcome.is_err() {
            if was_dead || offset % SECTOR + bytes.len() <= SECTOR {
                return outcome;
            }
            bytes = &bytes[..state.rng.usize(..bytes.len())];
        }
        state.bytes_written += bytes.len();
        let inode = &mut state.inodes[self.inode];
        overwrite(&mut inode.cached, offset, bytes);
        for start in (offset / SECTOR * SECTOR..offset + bytes.len()).step_by(SECTOR) {
            let sector = &inode.cached[start..inode.cached.len().min(start + SECTOR)];
            inode.unsynced.push((start, sector.to_vec()));
        }
        outcome
    }

    fn sync(&self, scope: SyncScope) -> io::Result<()> {
        let (state, changed) = &*self.sim.0;
        let mut state = state.lock();
        let of_data = scope == SyncScope::Data;
        if of_data {
            state.data_syncs += 1;
            state.sync_waiting = state.hold_syncs;
            changed.notify_all();
            changed.wait_while(&mut state, |state| state.hold_syncs);
        }
        let was_dead = state.dead;
        let mut outcome = state.change();
        state.deaths_in_data_sync += usize::from(of_data && state.dead && !was_dead);
        if of_data && std::mem::take(&mut state.fail_data_sync) {
            outcome = Err(io::Error::other("input/output error"));
        } else if outcome.is_err() && (was_dead || state.rng.bool()) {
            return outcome;
        }
        // As on Linux, a sync that fails leaves its pages in the cache and marks them clean.
        state.inodes[self.inode].write_back(|| outcome.is_ok());
        outcome
    }
}
