//! What a client repeats after a failover, and what it leaves out.
//!
//! It repeats the sends of each open transaction, but no acknowledgement, and of an XA branch only
//! the part since its last `start`. It does not always notice. Nothing marks a repeat or the end of
//! them, so all that comes is in doubt until the client does something that it never repeats.

use std::time::Duration;

use mqgate_codecs::openwire::{Command, Header, Removal, TransactionStep};
use rangemap::RangeInclusiveSet;
use tokio::time::Instant;

use super::connection::Connection;
use super::failure::Failure;

/// To forget a run makes a gap, which errs on the safe side.
const RUNS_MAX: usize = 4096;
/// Repeats wait for no answer, so a client that is silent for so long has none left.
const SILENCE: Duration = Duration::from_secs(1);
const WITHHELD_MAX: usize = 1024;
const WITHHOLDING_TIME_MAX: Duration = Duration::from_secs(10);

/// Of a connection that replaces one that has failed.
#[derive(Default)]
pub(super) struct Replay {
    is_over: bool,
    /// The commands' numbers. Wider than those, so that each has a neighbour.
    arrived: RangeInclusiveSet<i64>,
    withheld: Option<Withheld>,
}

struct Withheld {
    refusals: Vec<(Header, Failure)>,
    since: Instant,
    last_heard: Instant,
}

impl Replay {
    pub fn note(&mut self, header: Header, command: &Command) {
        self.is_over |= matches!(
            command,
            Command::Ack(_)
                | Command::Pull { .. }
                | Command::Send(_, None)
                | Command::Transaction(TransactionStep::CommitOnePhase, _)
                | Command::Remove(Removal::Consumer(_) | Removal::Session(_), _)
                | Command::Recover
                | Command::KeepAlive
        );
        if let Some(withheld) = self.withheld.as_mut().filter(|_| !self.is_over) {
            withheld.last_heard = Instant::now();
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
        let is_full = |withheld: &Withheld| withheld.refusals.len() >= WITHHELD_MAX;
        if self.is_over || self.withheld.as_ref().is_some_and(is_full) {
            return Err(refusal);
        }
        let withheld = self.withheld.get_or_insert_with(|| Withheld {
            refusals: Vec::new(),
            since: Instant::now(),
            last_heard: Instant::now(),
        });
        withheld.refusals.push((header, refusal));
        Ok(())
    }

    pub fn deadline(&self) -> Option<Instant> {
        let Withheld {
            since, last_heard, ..
        } = *self.withheld.as_ref()?;
        Some((last_heard + SILENCE).min(since + WITHHOLDING_TIME_MAX))
    }

    /// `may_have_more` if the client's silence could be the gateway's own doing, or the network's.
    fn take_due(&mut self, now: Instant, may_have_more: bool) -> Vec<(Header, Failure)> {
        let Some(withheld) = &mut self.withheld else {
            return Vec::new();
        };
        if may_have_more {
            withheld.last_heard = now;
        }
        let is_silent = now >= withheld.last_heard + SILENCE;
        self.is_over |= is_silent;
        let is_due = |it: &mut Withheld| is_silent || now >= it.since + WITHHOLDING_TIME_MAX;
        (self.withheld.take_if(is_due)).map_or(Vec::new(), |it| it.refusals)
    }
}

impl Connection {
    pub fn tell_withheld(&mut self) {
        let may_have_more = self.is_busy() || self.unfinished_length > 0;
        let replay = self.client.replay.as_mut();
        let due = replay.map(|replay| replay.take_due(Instant::now(), may_have_more));
        for (header, refusal) in due.into_iter().flatten() {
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

    fn withholding() -> (Replay, Instant) {
        let mut replay = Replay::default();
        let refusal = crate::broker::XaRefusal::RolledBack.into();
        assert!(replay.withhold(header(1), refusal).is_ok());
        let deadline = replay.deadline().unwrap();
        (replay, deadline)
    }

    #[test]
    fn a_frame_that_is_still_arriving_is_no_silence() {
        let (mut replay, deadline) = withholding();
        assert!(replay.take_due(deadline, true).is_empty() && replay.may_go_on());
        assert_eq!(replay.deadline(), Some(deadline + SILENCE));
        assert_eq!(replay.take_due(deadline + SILENCE, false).len(), 1);
        assert!(!replay.may_go_on() && replay.deadline().is_none());
    }

    #[test]
    fn a_client_that_is_never_silent_gets_its_refusal_and_stays_in_doubt() {
        let (mut replay, deadline) = withholding();
        let late = deadline + WITHHOLDING_TIME_MAX;
        assert_eq!(replay.take_due(late, true).len(), 1);
        assert!(replay.may_go_on() && replay.deadline().is_none());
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
