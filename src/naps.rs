//! Being woken for each message of a fast stream costs as much as the work on it. So while a producer
//! streams, the thread naps before it asks the kernel for more, as a network card holds back interrupts.
//!
//! A nap delays everyone, so they are banned for a while when any client waits after only a few messages.

use std::cell::RefCell;
use std::time::{Duration, Instant};

/// From the last waking, so a thread with enough work does not nap.
const PERIOD: Duration = Duration::from_micros(300);
/// Longer naps delay a consumer's commit until its sync is in the way of the producer's.
const IN_TRANSACTION_MAX: Duration = Duration::from_micros(200);
/// How much longer than asked a sleep takes.
const OVERSLEEP: Duration = Duration::from_micros(70);
/// A stream is this many sends in a row, at this pace or faster.
const STREAM_SENDS: u32 = 3;
const SEND_GAP_MAX: Duration = Duration::from_micros(40);
/// A client that waits after at least this many messages causes no ban.
const BULK_MESSAGES: u32 = 32;
const BAN_TIME: Duration = Duration::from_millis(10);

thread_local! {
    static NAPS: RefCell<Naps> = RefCell::default();
}

pub fn note_waking() {
    NAPS.with_borrow_mut(|naps| naps.woke = Some(Instant::now()));
}

pub fn ban_for_a_while() {
    NAPS.with_borrow_mut(|naps| naps.ban(Instant::now()));
}

/// For a thread that has run out of work. tokio does not park while a task or the main future is awake.
pub fn nap_if_worthwhile() {
    if let Some(length) = NAPS.with_borrow_mut(|naps| naps.grant(Instant::now())) {
        std::thread::sleep(length);
    }
}

#[derive(Default)]
struct Naps {
    woke: Option<Instant>,
    heard_stream: bool,
    /// When some client is next expected to wait.
    wanted_at: Option<Instant>,
    banned_until: Option<Instant>,
}

impl Naps {
    fn ban(&mut self, now: Instant) {
        self.banned_until = Some(now + BAN_TIME);
    }

    fn be_awake_at(&mut self, time: Instant) {
        self.wanted_at = Some(self.wanted_at.map_or(time, |other| other.min(time)));
    }

    fn grant(&mut self, now: Instant) -> Option<Duration> {
        let wanted_at = self.wanted_at.take();
        if !std::mem::take(&mut self.heard_stream) || Some(now) < self.banned_until {
            return None;
        }
        let length = (self.woke? + PERIOD).checked_duration_since(now)?;
        let Some(wanted_at) = wanted_at else {
            return Some(length);
        };
        Some(length.min(wanted_at.checked_duration_since(now + OVERSLEEP)?))
    }
}

/// How one connection's input comes. A batch is the messages between two waits of its client.
#[derive(Default)]
pub struct Rhythm {
    read: Read,
    last_send: Option<Instant>,
    /// Their time and their number, since they became fast.
    fast_sends: (Duration, u32),
    /// For each send of a stream.
    pace: Option<Duration>,
    /// Since the last send.
    was_written_to: bool,
    batch: u32,
    last_batch: u32,
}

#[derive(Default)]
struct Read {
    sends: u32,
    acknowledged: u32,
    waits: bool,
}

impl Rhythm {
    pub fn note_send(&mut self) {
        self.read.sends = self.read.sends.saturating_add(1);
    }

    pub fn note_acknowledged(&mut self, count: i32) {
        let count = count.try_into().unwrap_or(0);
        self.read.acknowledged = self.read.acknowledged.saturating_add(count);
    }

    pub fn note_wait(&mut self) {
        self.read.waits = true;
    }

    /// `follows_write` says whether the client was sent anything since the read before.
    pub fn end_read(&mut self, follows_write: bool, now: Instant) {
        NAPS.with_borrow_mut(|naps| self.tell(naps, follows_write, now));
    }

    fn tell(&mut self, naps: &mut Naps, follows_write: bool, now: Instant) {
        let read = std::mem::take(&mut self.read);
        self.was_written_to |= follows_write;
        // The send may be a reply to what was written, or the request after it.
        if read.sends > 0 && std::mem::take(&mut self.was_written_to) && self.batch > 0 {
            self.end_batch(naps, now);
        }
        self.batch = (self.batch.saturating_add(read.sends)).saturating_add(read.acknowledged);
        if read.waits {
            self.end_batch(naps, now);
        } else if read.sends > 0 {
            self.follow_stream(naps, read.sends, now);
        }
    }

    fn end_batch(&mut self, naps: &mut Naps, now: Instant) {
        (self.last_batch, self.batch, self.last_send) = (self.batch, 0, None);
        naps.be_awake_at(now);
        if self.last_batch < BULK_MESSAGES {
            self.pace = None;
            naps.ban(now);
        }
    }

    fn follow_stream(&mut self, naps: &mut Naps, sends: u32, now: Instant) {
        let gap = (self.last_send.replace(now)).map(|last| now.saturating_duration_since(last));
        if let Some(gap) = gap.filter(|gap| *gap <= SEND_GAP_MAX * sends) {
            let (time, count) = &mut self.fast_sends;
            *time = time.saturating_add(gap);
            *count = count.saturating_add(sends);
            self.pace = (*count >= STREAM_SENDS)
                .then(|| *time / *count)
                .or(self.pace);
        } else {
            self.fast_sends = Default::default();
            // The first sends of a batch are taken to be as fast as the last ones before.
            self.pace = self.pace.filter(|_| gap.is_none());
        }
        let Some(pace) = self.pace else { return };
        naps.heard_stream = true;
        // This transaction is likely as long as the last, and its commit should not meet a nap.
        if let Some(left) = self.last_batch.checked_sub(self.batch) {
            naps.be_awake_at(now + (pace * left).min(IN_TRANSACTION_MAX));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRODUCER: usize = 0;
    const OTHER: usize = 1;

    /// A thread and two connections, on a clock that only the test moves.
    struct Rig {
        naps: Naps,
        rhythms: [Rhythm; 2],
        now: Instant,
    }

    impl Rig {
        fn new() -> Self {
            Self {
                naps: Naps::default(),
                rhythms: Default::default(),
                now: Instant::now(),
            }
        }

        fn streaming() -> Self {
            let mut rig = Self::new();
            rig.stream(1);
            assert_eq!(rig.stream(STREAM_SENDS), Some(PERIOD));
            rig
        }

        fn wake_after(&mut self, micros: u32) {
            self.now += Duration::from_micros(micros.into());
            self.naps.woke = Some(self.now);
        }

        fn send(&mut self, client: usize, sends: u32, follows_write: bool) {
            (0..sends).for_each(|_| self.rhythms[client].note_send());
            self.rhythms[client].tell(&mut self.naps, follows_write, self.now);
        }

        fn commit(&mut self, client: usize, acknowledged: i32) {
            self.rhythms[client].note_acknowledged(acknowledged);
            self.rhythms[client].note_wait();
            self.send(client, 0, false);
        }

        fn nap(&mut self) -> Option<Duration> {
            self.naps.grant(self.now)
        }

        /// The nap after a read of sends that took 10 µs each.
        fn stream(&mut self, sends: u32) -> Option<Duration> {
            self.wake_after(10 * sends);
            self.send(PRODUCER, sends, false);
            self.nap()
        }

        fn assert_banned_for_a_while(&mut self) {
            assert_eq!(
                [10, 900, 100].map(|it| self.stream(it)),
                [None, None, Some(PERIOD)]
            );
        }
    }

    #[test]
    fn naps_begin_with_a_stream_and_end_with_it() {
        let mut rig = Rig::new();
        assert_eq!(
            [1; 4].map(|it| rig.stream(it)),
            [None, None, None, Some(PERIOD)]
        );
        assert_eq!(rig.stream(30), Some(PERIOD));
        rig.wake_after(350);
        assert_eq!(rig.nap(), None);
        assert_eq!(rig.stream(2), None);
    }

    #[test]
    fn a_slower_producer_never_causes_one() {
        let mut rig = Rig::new();
        for _ in 0..100 {
            rig.wake_after(SEND_GAP_MAX.as_micros() as u32 + 1);
            rig.send(PRODUCER, 1, false);
            assert_eq!(rig.nap(), None);
        }
    }

    #[test]
    fn work_since_the_waking_comes_off_the_nap() {
        let mut rig = Rig::streaming();
        for (work, nap) in [(PERIOD / 4, Some(PERIOD * 3 / 4)), (PERIOD * 2, None)] {
            rig.wake_after(350);
            rig.send(PRODUCER, 30, false);
            assert_eq!(rig.naps.grant(rig.now + work), nap);
        }
    }

    #[test]
    fn a_wait_after_few_messages_bans_them_for_a_while() {
        let mut rig = Rig::streaming();
        rig.commit(OTHER, BULK_MESSAGES.cast_signed() - 1);
        rig.assert_banned_for_a_while();
    }

    #[test]
    fn so_does_a_request_after_a_reply_even_from_a_former_bulk_client() {
        let mut rig = Rig::streaming();
        rig.commit(OTHER, 100);
        rig.send(OTHER, 1, true);
        rig.send(OTHER, 1, true);
        rig.assert_banned_for_a_while();
    }

    #[test]
    fn so_does_a_reply_that_comes_apart_from_the_acknowledgement() {
        let mut rig = Rig::streaming();
        rig.rhythms[OTHER].note_acknowledged(1);
        rig.send(OTHER, 0, true);
        rig.send(OTHER, 1, false);
        rig.assert_banned_for_a_while();
    }

    #[test]
    fn a_bulk_commit_and_the_sends_after_it_spare_only_the_next() {
        let mut rig = Rig::streaming();
        rig.commit(OTHER, BULK_MESSAGES.cast_signed());
        assert_eq!(rig.stream(10), None);
        rig.send(OTHER, 1, true);
        assert_eq!(rig.stream(10), Some(PERIOD));
    }

    #[test]
    fn they_end_before_the_commit_that_is_due() {
        let mut rig = Rig::streaming();
        rig.stream(96);
        rig.commit(PRODUCER, 0);
        rig.nap();
        let naps = [1, 89, 5, 10].map(|it| rig.stream(it));
        let (most, rest) = (IN_TRANSACTION_MAX, Duration::from_micros(100));
        assert_eq!(naps[..2], [Some(most - OVERSLEEP), Some(rest - OVERSLEEP)]);
        assert_eq!(naps[2..], [None, Some(PERIOD)]);
    }

    #[test]
    fn absurd_counts_are_harmless() {
        let mut rig = Rig::new();
        for count in [i32::MIN, i32::MAX, i32::MAX, i32::MAX] {
            rig.rhythms[PRODUCER].note_acknowledged(count);
        }
        rig.commit(PRODUCER, 1);
        let most = IN_TRANSACTION_MAX - OVERSLEEP;
        assert_eq!([1, 4].map(|it| rig.stream(it)), [None, Some(most)]);
    }
}
