//! The command of `mqgate serve -- COMMAND`, which should behave as if the shell had run it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::task::Poll;
use std::time::Duration;

use rustix::process::{Pid, Signal, getpgrp, kill_process};
use rustix::termios::tcgetpgrp;
use tokio::signal::unix::{self, SignalKind};

use super::log;

const PASSED_ON: [Signal; 4] = [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT];
/// For a command whose gateway has failed.
const GRACE: Duration = Duration::from_secs(10);

pub(super) struct Signals {
    received: Vec<(Signal, unix::Signal)>,
    child_changed: unix::Signal,
}

impl Signals {
    pub fn watch() -> io::Result<Self> {
        let watch = |signal: Signal| unix::signal(SignalKind::from_raw(signal.as_raw()));
        let received = PASSED_ON.map(|signal| Ok((signal, watch(signal)?)));
        Ok(Self {
            received: received.into_iter().collect::<io::Result<_>>()?,
            child_changed: watch(Signal::CHILD)?,
        })
    }

    pub async fn next(&mut self) -> Signal {
        next_of(&mut self.received).await
    }

    /// What a shell reports of a process that the signal has ended.
    pub fn status_of(signal: Signal) -> u8 {
        killed_by(signal.as_raw())
    }

    /// Gives the child's exit status.
    pub async fn pass_on_until_end(&mut self, child: &mut Child) -> io::Result<u8> {
        loop {
            if let Some(status) = child.try_wait()? {
                let code = status.code().and_then(|code| u8::try_from(code).ok());
                return Ok(code.or(status.signal().map(killed_by)).unwrap_or(1));
            }
            tokio::select! {
                _ = self.child_changed.recv() => {}
                signal = next_of(&mut self.received) => if !is_from_keyboard(signal) {
                    // The child has not been reaped, so the id is still its own.
                    _ = kill_process(Pid::from_child(child), signal);
                }
            }
        }
    }

    pub async fn end(&mut self, child: &mut Child) -> io::Result<()> {
        if child.try_wait()?.is_none() {
            _ = kill_process(Pid::from_child(child), Signal::TERM);
            _ = tokio::time::timeout(GRACE, self.pass_on_until_end(child)).await;
            child.kill()?;
        }
        child.wait().map(drop)
    }
}

async fn next_of(received: &mut [(Signal, unix::Signal)]) -> Signal {
    std::future::poll_fn(|context| {
        let mut streams = received.iter_mut();
        streams
            .find_map(|(signal, stream)| stream.poll_recv(context).is_ready().then_some(*signal))
            .map_or(Poll::Pending, Poll::Ready)
    })
    .await
}

fn killed_by(signal: i32) -> u8 {
    u8::try_from(128 + signal).unwrap_or(u8::MAX)
}

/// A terminal signals the child too, and a second Ctrl-C makes many programs skip their cleanup.
fn is_from_keyboard(signal: Signal) -> bool {
    matches!(signal, Signal::INT | Signal::QUIT)
        && File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}

/// Says why the command did not start, and gives the status that a shell would.
pub(super) fn refusal(command: &Command, cause: &io::Error) -> u8 {
    let program = command.get_program();
    log::diagnose(
        tracing::Level::ERROR,
        &format!("error: cannot run {program:?}: {cause}"),
    );
    if cause.kind() == ErrorKind::NotFound {
        127
    } else {
        126
    }
}
