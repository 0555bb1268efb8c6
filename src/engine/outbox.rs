//! Requests that have not gone to the journal yet. One that nobody waits for goes with the next that
//! somebody does, so that it neither wakes the writer nor puts a sync of its own in another's way.

use std::time::Duration;

use crate::store::Request;

/// The longest that a commit waits for company.
pub(super) const PATIENCE: Duration = Duration::from_millis(10);
const COUNT_MAX: usize = 512;
const BYTES_MAX: usize = 256 * 1024;
/// More requests than one client's put and another's acknowledgement make.
const CROWD_MIN: usize = 4;
const GATHERINGS_MAX: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// Staged entries mean nothing until a commit follows.
    #[default]
    None,
    WithinPatience,
    Now,
}

#[derive(Default)]
pub(super) struct Outbox {
    requests: Vec<Request>,
    bytes: usize,
    pub urgency: Urgency,
    follows_crowd: bool,
    gatherings: usize,
    /// How many requests there were when the last gathering began.
    gathered: usize,
}

impl Outbox {
    /// `is_awaited` is about all commits so far, not only these.
    pub fn add(&mut self, requests: &mut Vec<Request>, is_awaited: bool) {
        for request in requests.drain(..) {
            self.bytes += request.staged_bytes();
            self.urgency = self.urgency.max(match &request {
                Request::Stage(_) => Urgency::None,
                Request::Commit(_) | Request::Abandon(_) => Urgency::WithinPatience,
                Request::Read(_) | Request::Cluster(_) => Urgency::Now,
            });
            self.requests.push(request);
        }
        if self.is_full() || (is_awaited && self.urgency > Urgency::None) {
            self.urgency = Urgency::Now;
        }
    }

    fn is_full(&self) -> bool {
        self.requests.len() > COUNT_MAX || self.bytes > BYTES_MAX
    }

    /// Whether input that is ready should first be read, so that it shares the sync. That pays among
    /// several clients, and for as long as it brings more.
    pub fn begin_gathering(&mut self) -> bool {
        let count = self.requests.len();
        let pays = self.urgency == Urgency::Now
            && (self.follows_crowd || count >= CROWD_MIN)
            && count > self.gathered
            && self.gatherings < GATHERINGS_MAX
            && !self.is_full();
        if pays {
            (self.gatherings, self.gathered) = (self.gatherings + 1, count);
        }
        pays
    }

    pub fn take(&mut self) -> Vec<Request> {
        let requests = std::mem::take(self).requests;
        self.follows_crowd = requests.len() >= CROWD_MIN;
        requests
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Commit, CommitId, Entry, EntryId};

    #[test]
    fn only_what_is_awaited_or_bulky_goes_at_once() {
        let stage = |length| {
            let (id, head, body) = (EntryId(1), Default::default(), vec![0; length].into());
            Request::Stage(Entry { id, head, body })
        };
        let commit = Request::Commit(Commit {
            id: CommitId(1),
            add: Vec::new(),
            remove: Vec::new(),
        });
        let mut outbox = Outbox::default();
        let mut add = |mut requests, is_awaited| {
            outbox.add(&mut requests, is_awaited);
            outbox.urgency
        };
        assert_eq!(add(vec![stage(10)], true), Urgency::None);
        assert_eq!(add(vec![commit], false), Urgency::WithinPatience);
        assert_eq!(add(Vec::new(), true), Urgency::Now);
        assert_eq!(outbox.take().len(), 2);
        for request in [stage(BYTES_MAX + 1), Request::Read(EntryId(1))] {
            outbox.add(&mut vec![request], false);
            assert_eq!((outbox.urgency, outbox.take().len()), (Urgency::Now, 1));
        }
    }

    #[test]
    fn only_a_crowd_is_gathered_and_only_while_it_grows_within_bounds() {
        let gathers_after = |outbox: &mut Outbox, count| {
            outbox.add(&mut vec![Request::Commit(Commit::default()); count], true);
            outbox.begin_gathering()
        };
        let outbox = &mut Outbox::default();
        assert!(!gathers_after(outbox, CROWD_MIN - 1));
        assert!(gathers_after(outbox, 1) && !gathers_after(outbox, 0));
        outbox.take();
        let rounds = (0..100).take_while(|_| gathers_after(outbox, 1));
        assert_eq!(rounds.count(), GATHERINGS_MAX);
        outbox.take();
        assert!(!gathers_after(outbox, COUNT_MAX + 1));
    }
}
