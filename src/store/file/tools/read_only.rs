//! A data directory that cannot be changed through this, and may lie on a read-only file system.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::store::file::disk::{Capacity, Dir, Disk, DiskFile, failed};
use crate::store::file::error::{Error, Result};
use crate::store::file::format::{CONTROL_NAME, Name};

struct ReadOnly {
    path: PathBuf,
    _lock: Option<File>,
}

/// A gateway may be running in it.
pub(super) fn unlocked(path: &Path) -> Result<Dir> {
    with_lock(path, None)
}

/// No gateway can start in it until the last clone is dropped.
pub(super) fn locked(path: &Path) -> Result<Dir> {
    let lock_path = path.join("lock");
    let lock = match File::open(&lock_path) {
        Ok(lock) => lock,
        Err(cause) if cause.kind() == ErrorKind::NotFound => return unlocked(path),
        Err(cause) => return Err(failed("open", &lock_path)(cause)),
    };
    match lock.try_lock_shared() {
        Ok(()) => with_lock(path, Some(lock)),
        Err(TryLockError::WouldBlock) => Err(Error::Locked { dir: path.into() }),
        Err(TryLockError::Error(cause)) => Err(failed("lock", &lock_path)(cause)),
    }
}

fn with_lock(path: &Path, lock: Option<File>) -> Result<Dir> {
    let disk = Arc::new(ReadOnly {
        path: path.into(),
        _lock: lock,
    });
    let path = path.into();
    let dir = Dir { disk, path };
    crate::store::file::moved::refuse(&dir)?;
    match holds_store(&dir)? {
        true => Ok(dir),
        false => Err(Error::NoStore { dir: dir.path }),
    }
}

pub(super) fn holds_store(dir: &Dir) -> Result<bool> {
    let is_segment = |name| matches!(Name::parse(name), Some(Name::Segment(_)));
    let names = dir.list()?;
    Ok((names.iter()).any(|name| name == CONTROL_NAME || is_segment(name)))
}

impl Disk for ReadOnly {
    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn open(&self, name: &str, _: bool) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(File::open(self.path.join(name))?))
    }

    fn rename(&self, _: &str, _: &str) -> io::Result<()> {
        Err(ErrorKind::ReadOnlyFilesystem.into())
    }

    fn remove(&self, _: &str) -> io::Result<()> {
        Err(ErrorKind::ReadOnlyFilesystem.into())
    }

    fn sync_names(&self) -> io::Result<()> {
        Ok(())
    }

    fn capacity(&self) -> Option<Capacity> {
        None
    }
}
