//! The pool of files that are ready to become segments. It is also the reserve for a full disk.

use std::collections::VecDeque;

use super::disk::{Dir, SyncScope};
use super::error::{Error, Result, is_no_room};
use super::format::Name;

/// The pool is refilled to this many files.
pub(super) const RESERVE: usize = 4;
/// Dead segments beyond this many are deleted.
pub(super) const KEPT_MAX: usize = 6;

/// The slow work of making a spare, which any thread can do.
pub(super) struct SpareOrder {
    number: u64,
    size: u32,
}

impl SpareOrder {
    /// Writes real zeros, so that a later sync has no metadata to write. `None` if there is no room.
    pub fn fill(self, dir: &Dir) -> Result<Option<Name>> {
        let unfinished = Name::Unfinished(self.number).text();
        let name = Name::Spare(self.number);
        let made = dir.create(&unfinished).and_then(|file| {
            file.zero(0, self.size)?;
            file.sync(SyncScope::All)?;
            dir.rename(&unfinished, &name.text())
        });
        match made {
            Ok(()) => Ok(Some(name)),
            // Even a failed sync is harmless here, because the file is thrown away.
            Err(Error::Io { cause, .. } | Error::Sync { cause, .. }) if is_no_room(&cause) => {
                dir.remove(&unfinished).map(|()| None)
            }
            Err(error) => Err(error),
        }
    }
}

#[derive(Default)]
pub(super) struct Spares {
    ready: VecDeque<Name>,
    last_number: u64,
}

impl Spares {
    /// Keeps the spares of an earlier run, and recycles its `leftovers`.
    pub fn adopt(dir: &Dir, mut leftovers: Vec<Name>, segment_size: u32) -> Result<Self> {
        let mut spares = Self::default();
        for name in &leftovers {
            if let Name::Spare(number) | Name::Unfinished(number) = name {
                spares.last_number = spares.last_number.max(*number);
            }
        }
        leftovers.sort_by_key(|name| !matches!(name, Name::Spare(_)));
        for name in leftovers {
            let usable = !matches!(name, Name::Unfinished(_))
                && dir.open(&name.text())?.size()? == u64::from(segment_size);
            spares.recycle(dir, name, if usable { KEPT_MAX } else { 0 })?;
        }
        Ok(spares)
    }

    pub fn count(&self) -> usize {
        self.ready.len()
    }

    pub fn order(&mut self, size: u32) -> SpareOrder {
        let number = self.next_number();
        SpareOrder { number, size }
    }

    pub fn push(&mut self, name: Name) {
        self.ready.push_back(name);
    }

    /// Takes a file that is no longer needed if the pool has fewer than `keep`, or deletes it.
    pub fn recycle(&mut self, dir: &Dir, name: Name, keep: usize) -> Result<()> {
        if self.count() >= keep {
            return dir.remove(&name.text());
        }
        let spare = Name::Spare(self.next_number());
        match dir.rename(&name.text(), &spare.text()) {
            Err(error) if error.is_no_room() => dir.remove(&name.text()),
            renamed => renamed.map(|()| self.push(spare)),
        }
    }

    /// The next file to use. It stays in the pool until [`Self::pop`], so a step can be retried.
    pub fn next(&mut self) -> Option<&mut Name> {
        self.ready.front_mut()
    }

    pub fn pop(&mut self) {
        self.ready.pop_front();
    }

    fn next_number(&mut self) -> u64 {
        self.last_number = self.last_number.wrapping_add(1);
        self.last_number
    }
}
