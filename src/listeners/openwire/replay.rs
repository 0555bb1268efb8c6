//! What a client repeats after a failover, and what it leaves out.
//!
//! It repeats the sends of each open transaction, but no acknowledgement, and of an XA branch only
//! the part since its last `start`. It does not always notice. Nothing marks a repeat or the end of
//! them, so all that comes is in doubt until the client does something that it never repeats.

use std::time::Duration;

use mqgate_codecs::openwire::{Command, Header, TransactionStep};
use rangemap::RangeInclusiveSet;
use tokio::time::Instant;

use super::connection::Connection;
use super::failure::Failure;

/// To forget a run makes a gap, which errs on the safe side.
const RUNS_MAX: usize = 4096;
/// Repeats wait for no answer, so a client that is silent for so long has none left.
const SILENCE: Duration = Duration::from_secs(1);
const WITHHELD_MAX: usize = 1024;

/// Of a connection that replaces one that has failed.
#[derive(Default)]
pub(super) struct Replay {
    is_over: bool,
    /// The commands' numbers. Wider than those, so that each has a neighbour.
    arrived: RangeInclusiveSet<i64>,
    withheld: Vec<(Header, Failure)>,
    /// When those are to be told.
    pub due: Option<Instant>,
}

impl Replay {
    pub fn note(&mut self, header: Header, command: &Command) {
        self.is_over |= matches!(
            command,
            Command::Ack(_)
                | Command::Pull { .. }
                | Command::Send(_, None)
                | Command::Transaction(TransactionStep::CommitOnePhase, _)
                | Command::KeepAlive
        );
        if let Some(due) = self.due.as_mut().filter(|_| !self.is_over) {
            *due = Instant::now() + SILENCE;
        }
        self.arrived.insert(header.id.into()..=header.id.into());
        if self.arrived.len() > RUNS_MAX
            && let Some(oldest) = self.arrived.first().cloned()
        {
            self.arrived.remove(oldest);
        }
    }

    pub fn may_go_on(&self) -> bool {
        !self.is_over
    }

    /// A gap is the only trace of a command that went to the connection that has failed.
    pub fn has_gap(&self, first: Header, last: Header) -> bool {
        (self.arrived.get(&first.id.into())).is_none_or(|run| !run.contains(&last.id.into()))
    }

    /// A client that only sends in two-phase transactions would stay in doubt for good. A refusal
    /// that comes late makes it fall silent.
    pub fn withhold(&mut self, header: Header, refusal: Failure) -> Result<(), Failure> {
        if self.is_over || self.withheld.len() >= WITHHELD_MAX {
            return Err(refusal);
        }
        self.withheld.push((header, refusal));
        self.due = Some(Instant::now() + SILENCE);
        Ok(())
    }
}

impl Connection {
    pub fn end_replay_if_silent(&mut self) {
        let (is_deaf, now) = (self.is_busy(), Instant::now());
        let Some(replay) = &mut self.client.replay else {
            return;
        };
        if replay.due.take_if(|due| *due <= now).is_none() {
            return;
        } else if is_deaf {
            replay.due = Some(now + SILENCE);
            return;
        }
        replay.is_over = true;
        for (header, refusal) in std::mem::take(&mut replay.withheld) {
            self.output.wait_for_all();
            self.answer(header, Err(refusal));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(id: i32) -> Header {
        Header {
            id,
            wants_response: false,
        }
    }

    fn after(ids: impl IntoIterator<Item = i32>) -> Replay {
        let mut replay = Replay::default();
        for id in ids {
            replay.note(header(id), &Command::Formality);
        }
        replay
    }

    #[test]
    fn a_command_that_overtakes_hides_no_gap() {
        assert!(after([5, 6, 9, 8]).has_gap(header(5), header(8)));
        assert!(!after([5, 7, 6, 9, 8]).has_gap(header(5), header(8)));
    }

    #[test]
    fn any_numbers_take_bounded_room() {
        let scattered = (0..2 * RUNS_MAX as i32).map(|it| 2 * it);
        let replay = after(scattered.chain([i32::MAX, i32::MIN, i32::MAX - 1]));
        assert_eq!(replay.arrived.len(), RUNS_MAX);
        assert!(replay.has_gap(header(0), header(0)));
        assert!(!replay.has_gap(header(i32::MAX - 1), header(i32::MAX)));
    }
}
