//! A data directory on its way into a cluster. Nothing else can use it meanwhile.

use std::path::Path;

use super::read_only;
use super::survey::Survey;
use crate::store::file::disk::Dir;
use crate::store::file::error::{Error, Result};
use crate::store::file::moved::{self, Moved};

pub struct Departure {
    dir: Dir,
    pub survey: Survey,
    /// From an earlier attempt, which may or may not have ended.
    pub earlier: Option<Moved>,
}

impl Departure {
    pub fn open(path: &Path) -> Result<Self> {
        // Before the lock is made, since the directory may be one that must stay untouched.
        match read_only::unlocked(path) {
            Ok(_) | Err(Error::Moved { .. }) => {}
            Err(error) => return Err(error),
        }
        let dir = Dir::lock(path)?;
        Ok(Self {
            earlier: moved::read(&dir)?,
            survey: Survey::of(dir.clone())?,
            dir,
        })
    }

    /// From here on, no gateway starts on it.
    pub fn mark(&self, moved: &Moved) -> Result<()> {
        moved::write(&self.dir, moved)
    }
}

/// Whether a store lies here that has not been handed to a cluster.
pub fn is_left_behind(path: &Path) -> bool {
    read_only::unlocked(path).is_ok()
}
