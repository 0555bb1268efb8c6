//! How many messages in a row one consumer gets of those that arrive together.
//!
//! Dealing them out singly costs a write, and two wake-ups of the client, for each. A consumer earns
//! longer runs by settling all that it has quickly, so no message waits long behind its run.

use std::time::Duration;

use tokio::time::Instant;

const QUICK: Duration = Duration::from_millis(2);
const RUN_MAX: usize = 32;
/// Quick rounds for each further message, so that short bursts are still dealt out evenly.
const ROUNDS_FOR_ONE: usize = 8;

#[derive(Default)]
pub(super) struct Pace {
    quick_rounds: usize,
    /// Of the first dispatch since it last had nothing unsettled.
    busy_since: Option<Instant>,
}

impl Pace {
    pub fn run(&self) -> usize {
        1 + self.quick_rounds / ROUNDS_FOR_ONE
    }

    pub fn note_dispatch(&mut self, now: Instant) {
        if now - *self.busy_since.get_or_insert(now) > QUICK {
            self.quick_rounds /= 2;
        }
    }

    pub fn note_all_settled(&mut self, now: Instant) {
        self.quick_rounds = match self.busy_since.take() {
            Some(since) if now - since > QUICK => self.quick_rounds / 2,
            Some(_) if self.run() < RUN_MAX => self.quick_rounds + 1,
            _ => self.quick_rounds,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_rounds(pace: &mut Pace, count: usize, each: Duration) -> usize {
        let start = Instant::now();
        for _ in 0..count {
            pace.note_dispatch(start);
            pace.note_all_settled(start + each);
        }
        pace.run()
    }

    #[test]
    fn runs_grow_slowly_to_their_limit_and_shrink_fast() {
        let mut pace = Pace::default();
        assert_eq!(after_rounds(&mut pace, 1000, 2 * QUICK), 1);
        assert_eq!(after_rounds(&mut pace, ROUNDS_FOR_ONE - 1, QUICK), 1);
        assert_eq!(after_rounds(&mut pace, 1000, QUICK), RUN_MAX);
        assert_eq!(after_rounds(&mut pace, 5, 2 * QUICK), 1);
    }

    #[test]
    fn a_consumer_that_stops_settling_loses_its_runs() {
        let mut pace = Pace::default();
        after_rounds(&mut pace, 1000, QUICK);
        let start = Instant::now();
        (0..6).for_each(|round| pace.note_dispatch(start + 2 * round * QUICK));
        assert_eq!(pace.run(), 1);
    }
}
