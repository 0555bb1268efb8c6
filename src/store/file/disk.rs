//! The only code of the journal that touches the file system. Tests put a simulated disk here.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;

use super::error::{Error, Result};

/// One flat directory. Changes to its names are durable only after [`Disk::sync_names`].
pub(super) trait Disk: Send + Sync {
    fn list(&self) -> io::Result<Vec<String>>;
    fn open(&self, name: &str, create: bool) -> io::Result<Box<dyn DiskFile>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync_names(&self) -> io::Result<()>;
    /// `None` where the file system does not say.
    fn capacity(&self) -> Option<Capacity>;
    /// For salts and identities. A simulated disk gives its own, so that a seed fixes every byte.
    fn random(&self) -> Result<u64> {
        random()
    }
}

pub(super) trait DiskFile: Send {
    fn size(&self) -> io::Result<u64>;
    fn read(&self, offset: u64, into: &mut [u8]) -> io::Result<()>;
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn sync(&self, scope: SyncScope) -> io::Result<()>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SyncScope {
    /// `fdatasync`, for frames.
    Data,
    /// `fsync`, for everything else.
    All,
}

pub(super) struct Capacity {
    pub free: u64,
    pub total: u64,
}

/// A [`Disk`] whose errors name the file.
#[derive(Clone)]
pub(super) struct Dir {
    pub disk: Arc<dyn Disk>,
    pub path: PathBuf,
}

/// A [`DiskFile`] whose errors name the file.
pub(super) struct Handle {
    file: Box<dyn DiskFile>,
    path: PathBuf,
}

pub(super) fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io {
        action,
        path: path.to_owned(),
        cause,
    }
}

pub(super) fn random() -> Result<u64> {
    getrandom::u64().map_err(|cause| Error::Invalid(format!("no random numbers: {cause}")))
}

fn sync_failed(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Sync {
        path: path.to_owned(),
        cause,
    }
}

impl Dir {
    /// Creates the directory if need be, and locks it until the last clone is dropped.
    pub fn lock(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).map_err(failed("find", path))?;
        create_durably(&path)?;
        let lock_path = path.join("lock");
        let lock = open_file(&lock_path, true).map_err(failed("open", &lock_path))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(Error::Locked { dir: path }),
            Err(TryLockError::Error(cause)) => return Err(failed("lock", &lock_path)(cause)),
        }
        let disk = Arc::new(RealDisk {
            dir: File::open(&path).map_err(failed("open", &path))?,
            path: path.clone(),
            lock,
        });
        Ok(Self { disk, path })
    }

    pub fn list(&self) -> Result<Vec<String>> {
        self.disk.list().map_err(failed("list", &self.path))
    }

    pub fn open(&self, name: &str) -> Result<Handle> {
        let path = self.path.join(name);
        match self.disk.open(name, false) {
            Ok(file) => Ok(Handle { file, path }),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Err(Error::Missing { file: path })
            }
            Err(cause) => Err(failed("open", &path)(cause)),
        }
    }

    pub fn create(&self, name: &str) -> Result<Handle> {
        let path = self.path.join(name);
        let file = self
            .disk
            .open(name, true)
            .map_err(failed("create", &path))?;
        Ok(Handle { file, path })
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        let renamed = self.disk.rename(from, to);
        renamed.map_err(failed("rename", &self.path.join(from)))
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        match self.disk.remove(name) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(failed("remove", &self.path.join(name))),
        }
    }

    pub fn sync_names(&self) -> Result<()> {
        self.disk.sync_names().map_err(sync_failed(&self.path))
    }
}

impl Handle {
    pub fn size(&self) -> Result<u64> {
        self.file.size().map_err(failed("measure", &self.path))
    }

    /// Replaces the contents of `into` with `len` bytes of the file.
    pub fn read(&self, offset: u32, len: u32, into: &mut Vec<u8>) -> Result<()> {
        into.resize(len as usize, 0);
        match self.file.read(offset.into(), into) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                Err(self.damaged(self.size()?, "the file ends too early"))
            }
            read => read.map_err(failed("read", &self.path)),
        }
    }

    pub fn write(&self, offset: u32, bytes: &[u8]) -> Result<()> {
        let written = self.file.write(offset.into(), bytes);
        written.map_err(failed("write", &self.path))
    }

    pub fn zero(&self, from: u32, to: u32) -> Result<()> {
        static ZEROS: [u8; 64 << 10] = [0; 64 << 10];
        (from..to).step_by(ZEROS.len()).try_for_each(|offset| {
            self.write(offset, &ZEROS[..ZEROS.len().min((to - offset) as usize)])
        })
    }

    pub fn sync(&self, scope: SyncScope) -> Result<()> {
        self.file.sync(scope).map_err(sync_failed(&self.path))
    }

    pub fn damaged(&self, offset: impl Into<u64>, problem: &'static str) -> Error {
        Error::Damaged {
            file: self.path.clone(),
            offset: offset.into(),
            problem,
        }
    }
}

fn create_durably(path: &Path) -> Result<()> {
    let missing = path.ancestors().take_while(|dir| !dir.exists()).count();
    let mut builder = fs::DirBuilder::new();
    let created = builder.recursive(true).mode(0o700).create(path);
    created.map_err(failed("create the directory", path))?;
    path.ancestors()
        .skip(1)
        .take(missing)
        .try_for_each(|parent| {
            let synced = File::open(parent).and_then(|parent| parent.sync_all());
            synced.map_err(sync_failed(parent))
        })
}

/// Waits out a shortage of descriptors, which a burst of connections can cause.
fn open_file(path: &Path, create: bool) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).mode(0o600);
    options.create(create).truncate(create);
    for _ in 0..600 {
        match options.open(path) {
            Err(cause)
                if matches!(
                    Errno::from_io_error(&cause),
                    Some(Errno::MFILE | Errno::NFILE)
                ) =>
            {
                std::thread::sleep(Duration::from_millis(100));
            }
            opened => return opened,
        }
    }
    options.open(path)
}

struct RealDisk {
    path: PathBuf,
    dir: File,
    lock: File,
}

impl Drop for RealDisk {
    fn drop(&mut self) {
        // Closing is not enough while a child process between fork and exec shares the descriptor.
        let _ = self.lock.unlock();
    }
}

impl Disk for RealDisk {
    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn open(&self, name: &str, create: bool) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(open_file(&self.path.join(name), create)?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn sync_names(&self) -> io::Result<()> {
        self.dir.sync_all()
    }

    fn capacity(&self) -> Option<Capacity> {
        let stat = rustix::fs::fstatvfs(&self.dir).ok()?;
        Some(Capacity {
            free: stat.f_bavail.saturating_mul(stat.f_frsize),
            total: stat.f_blocks.saturating_mul(stat.f_frsize),
        })
    }
}

impl DiskFile for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(into, offset)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn sync(&self, scope: SyncScope) -> io::Result<()> {
        match scope {
            SyncScope::Data => self.sync_data(),
            SyncScope::All => self.sync_all(),
        }
    }
}
