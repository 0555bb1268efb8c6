//! How many messages in a row one consumer gets of those that arrive together.
//!
//! Dealing them out singly costs a write, and two wake-ups of the client, for each. A consumer earns
//! longer runs in quick rounds, each from a dispatch until it has settled all that it has.

use std::time::Duration;

use tokio::time::Instant;

const QUICK: Duration = Duration::from_millis(2);
const RUN_MAX: usize = 32;
/// Quick rounds for each further message, so that short bursts are still dealt out evenly.
const ROUNDS_FOR_ONE: usize = 8;

#[derive(Default)]
pub(super) struct Pace {
    quick_rounds: usize,
    /// Its start and its messages.
    round: Option<(Instant, usize)>,
    last_end: Option<Instant>,
}

impl Pace {
    pub fn run(&self) -> usize {
        1 + self.quick_rounds / ROUNDS_FOR_ONE
    }

    pub fn note_dispatch(&mut self, count: usize, now: Instant) {
        let (start, so_far) = self.round.get_or_insert((now, 0));
        *so_far = so_far.saturating_add(count);
        if now - *start > QUICK {
            self.quick_rounds /= 2;
        }
    }

    /// `receive` acknowledges a message before the work on it, so only the next one shows that the
    /// work was quick.
    pub fn note_all_settled(&mut self, now: Instant) {
        let Some((start, count)) = self.round.take() else {
            return;
        };
        let follows_closely = (self.last_end.replace(now)).is_some_and(|end| start - end <= QUICK);
        if now - start > QUICK {
            self.quick_rounds /= 2;
        } else if (count > 1 || follows_closely) && self.run() < RUN_MAX {
            self.quick_rounds += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(1);
    const SHORT: Duration = Duration::from_millis(1);

    struct Consumer(Pace, Instant);

    impl Consumer {
        fn new() -> Self {
            Self(Pace::default(), Instant::now())
        }

        fn run_after(&mut self, rounds: usize, count: usize, [gap, time]: [Duration; 2]) -> usize {
            for _ in 0..rounds {
                self.0.note_dispatch(count, self.1 + gap);
                self.1 += gap + time;
                self.0.note_all_settled(self.1);
            }
            self.0.run()
        }
    }

    #[test]
    fn runs_grow_slowly_to_their_limit_and_shrink_fast() {
        let mut consumer = Consumer::new();
        assert_eq!(consumer.run_after(1000, 2, [SHORT, LONG]), 1);
        assert_eq!(consumer.run_after(ROUNDS_FOR_ONE - 1, 1, [SHORT, SHORT]), 1);
        assert_eq!(consumer.run_after(1000, 1, [SHORT, SHORT]), RUN_MAX);
        assert_eq!(consumer.run_after(5, 2, [SHORT, LONG]), 1);
    }

    #[test]
    fn a_quick_acknowledgement_of_a_lone_message_earns_nothing() {
        assert_eq!(Consumer::new().run_after(1000, 1, [LONG, SHORT]), 1);
        assert_eq!(Consumer::new().run_after(1000, 2, [LONG, SHORT]), RUN_MAX);
    }

    #[test]
    fn a_consumer_that_stops_settling_loses_its_runs() {
        let mut consumer = Consumer::new();
        consumer.run_after(1000, 1, [SHORT, SHORT]);
        let Consumer(mut pace, now) = consumer;
        (0..6).for_each(|round| pace.note_dispatch(1, now + round * LONG));
        assert_eq!(pace.run(), 1);
    }
}
