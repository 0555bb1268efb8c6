//! What a client repeats after a failover, and what it leaves out.
//!
//! It repeats the beginning and the sends of each open transaction, but no acknowledgement, and
//! does not always notice. Nothing marks a repeat. A gap in the commands' numbers is the only trace
//! of what went to the connection that failed.

use mqgate_codecs::openwire::{Command, Header, TransactionStep};
use rangemap::RangeInclusiveSet;

/// To forget a run makes a gap, which errs on the safe side.
const RUNS_MAX: usize = 4096;

/// Of a connection that replaces one that has failed.
#[derive(Default)]
pub(super) struct Replay {
    is_over: bool,
    /// Wider than a number, so that each has a neighbour.
    arrived: RangeInclusiveSet<i64>,
}

impl Replay {
    pub fn note(&mut self, header: Header, command: &Command) {
        // These come only after all repeats.
        self.is_over |= matches!(
            command,
            Command::Ack(_)
                | Command::Pull { .. }
                | Command::Transaction(TransactionStep::CommitOnePhase, _)
        );
        self.arrived.insert(header.id.into()..=header.id.into());
        if self.arrived.len() > RUNS_MAX
            && let Some(oldest) = self.arrived.first().cloned()
        {
            self.arrived.remove(oldest);
        }
    }

    pub fn end(&mut self) {
        self.is_over = true;
    }

    pub fn may_go_on(&self) -> bool {
        !self.is_over
    }

    pub fn has_gap(&self, first: Header, last: Header) -> bool {
        (self.arrived.get(&first.id.into())).is_none_or(|run| !run.contains(&last.id.into()))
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
