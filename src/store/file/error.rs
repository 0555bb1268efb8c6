//! Why a store cannot be opened or cannot go on. Every message names the file or directory.

use std::io;
use std::path::PathBuf;

use crate::store::{EntryId, SALVAGE_ADVICE};

pub(super) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the data directory {dir:?} is in use by another process")]
    Locked { dir: PathBuf },
    #[error(
        "the data directory {dir:?} has store format {found}, and this release reads formats up \
         to {supported}: use a newer release"
    )]
    NewerFormat {
        dir: PathBuf,
        found: u32,
        supported: u32,
    },
    #[error("the journal file {file:?} is missing; {SALVAGE_ADVICE}")]
    Missing { file: PathBuf },
    #[error("the journal file {file:?} is damaged at offset {offset}: {problem}; {SALVAGE_ADVICE}")]
    Damaged {
        file: PathBuf,
        offset: u64,
        problem: &'static str,
    },
    #[error(
        "the data directory {dir:?} was handed to the cluster in {database:?}, and cannot be used \
         again: configure that [cluster], and if `mqgate store move` was interrupted, repeat it"
    )]
    Moved { dir: PathBuf, database: String },
    #[error("{dir:?} holds no store")]
    NoStore { dir: PathBuf },
    #[error("{dir:?} already holds a store: name a new or empty directory")]
    Occupied { dir: PathBuf },
    #[error("cannot {action} {path:?}: {cause}")]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    /// Never retried: the kernel may have dropped the pages that it could not write.
    #[error("cannot sync {path:?}: {cause}")]
    Sync { path: PathBuf, cause: io::Error },
    #[error("the journal cannot go on: {0}")]
    Invalid(String),
}

impl Error {
    pub(super) fn not_staged(EntryId(id): EntryId) -> Self {
        Self::Invalid(format!("a commit adds entry {id}, which is not staged"))
    }

    /// Whether the same step can succeed once the disk has room.
    pub(super) fn is_no_room(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if is_no_room(cause))
    }
}

pub(super) fn is_no_room(cause: &io::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(cause.kind(), StorageFull | QuotaExceeded | FileTooLarge)
}
