//! How long commits take, from their submission to their sync. It is measured at the journal's
//! interface, so it holds for every journal and includes the wait behind an earlier sync.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::store::{CommitId, Completion, Request};

/// From a disk with a protected cache to a database that is failing over.
const BOUNDS_MICROSECONDS: [u64; 16] = [
    100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000,
    1_000_000, 2_500_000, 5_000_000, 10_000_000,
];

#[derive(Clone, Copy, Debug, Default)]
pub struct SyncTimes {
    /// Each commit counts once, under the least bound that it kept.
    counts: [u64; BOUNDS_MICROSECONDS.len()],
    pub count: u64,
    pub sum: Duration,
    /// Of the oldest commit that is not synced. A journal that hangs shows only here.
    pub wait: Duration,
}

impl SyncTimes {
    /// Each bound, and how many commits took no longer.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        let pairs = BOUNDS_MICROSECONDS.into_iter().zip(self.counts);
        pairs.scan(0, |so_far, (bound, count)| {
            *so_far += count;
            Some((Duration::from_micros(bound), *so_far))
        })
    }

    fn add(&mut self, time: Duration) {
        let bucket = BOUNDS_MICROSECONDS.partition_point(|it| Duration::from_micros(*it) < time);
        if let Some(count) = self.counts.get_mut(bucket) {
            *count += 1;
        }
        self.count += 1;
        self.sum = self.sum.saturating_add(time);
    }
}

#[derive(Default)]
pub(super) struct Stopwatch {
    unsynced: VecDeque<(CommitId, Instant)>,
    times: SyncTimes,
}

impl Stopwatch {
    pub fn start(&mut self, requests: &[Request], now: Instant) {
        for request in requests {
            if let Request::Commit(commit) = request {
                self.unsynced.push_back((commit.id, now));
            }
        }
    }

    pub fn stop(&mut self, completions: &[Completion], now: Instant) {
        for completion in completions {
            while let Some(&(id, start)) = self.unsynced.front()
                && matches!(completion, Completion::Synced(last) if id <= *last)
            {
                self.unsynced.pop_front();
                self.times.add(now - start);
            }
        }
    }

    pub fn read(&self, now: Instant) -> SyncTimes {
        let oldest = self.unsynced.front();
        SyncTimes {
            wait: oldest.map_or(Duration::ZERO, |(_, start)| now - *start),
            ..self.times
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Commit, EntryId};

    #[test]
    fn each_commit_is_timed_from_its_own_submission() {
        let zero = Instant::now();
        let at = |milliseconds| zero + Duration::from_millis(milliseconds);
        let commit = |id| {
            let id = CommitId(id);
            Request::Commit(Commit {
                id,
                ..Commit::default()
            })
        };
        let mut watch = Stopwatch::default();
        watch.start(&[commit(1), Request::Read(EntryId(1)), commit(2)], at(0));
        watch.start(&[commit(3)], at(9));
        watch.start(&[commit(4)], at(10));
        watch.stop(&[Completion::Read(EntryId(1), None)], at(10));
        watch.stop(&[Completion::Synced(CommitId(3))], at(10));
        let times = watch.read(at(510));
        assert_eq!((times.count, times.sum.as_millis()), (3, 21));
        assert_eq!(times.wait.as_millis(), 500);
        let counts = Vec::from_iter(times.buckets().map(|(_, count)| count));
        assert_eq!(counts[2..8], [0, 1, 1, 1, 3, 3]);

        watch.stop(&[Completion::Synced(CommitId(4))], at(60_000));
        let times = watch.read(at(70_000));
        assert_eq!((times.count, times.wait), (4, Duration::ZERO));
        assert_eq!(times.buckets().last(), Some((Duration::from_secs(10), 3)));
    }
}
