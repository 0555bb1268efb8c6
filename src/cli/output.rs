//! Standard output, for commands whose reader may leave early, as `head` does.

use std::io::{self, ErrorKind, Write};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::ioctl_fionread;

/// A reader that takes longer is probably waiting for the command to end.
const READER_PATIENCE: Duration = Duration::from_secs(3);
const READER_CHECK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 200_000,
};

/// False if the reader has left.
pub(super) fn print(text: &str) -> io::Result<bool> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true),
    }
}

/// Prints what must not be lost. A write to a pipe succeeds whether or not it is ever read, so this
/// also waits until the pipe is empty.
pub(super) struct Handover {
    awaits_reader: bool,
}

impl Handover {
    pub fn new() -> Self {
        let is_pipe = |mode| FileType::from_raw_mode(mode) == FileType::Fifo;
        Self {
            awaits_reader: fstat(io::stdout()).is_ok_and(|stat| is_pipe(stat.st_mode)),
        }
    }

    /// False if the reader has left without reading all of it.
    pub fn print(&mut self, text: &str) -> io::Result<bool> {
        if !print(text)? {
            return Ok(false);
        }
        let (out, start) = (io::stdout(), Instant::now());
        let is_unread = || ioctl_fionread(&out).is_ok_and(|length| length > 0);
        while self.awaits_reader && is_unread() {
            // With no event asked for, only the closing of the other end is reported.
            let mut watched = [PollFd::new(&out, PollFlags::empty())];
            if poll(&mut watched, Some(&READER_CHECK)).is_ok_and(|events| events > 0) {
                return Ok(!is_unread());
            }
            self.awaits_reader = start.elapsed() < READER_PATIENCE;
        }
        Ok(true)
    }
}
