//! Calls that have been synced, and whose ends wait for other members.
//!
//! A listener takes each [`Event::Done`] for the end of its connection's oldest call, so the
//! connection's later calls wait too.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::broker::{Application, Broker, Event, SessionId};
use crate::store::cluster::Version;
use crate::store::{CommitId, EntryId};

#[derive(Clone, Copy)]
pub(in crate::broker) enum Barrier {
    /// Every member is to know what the call has changed. It becomes the next two in turn.
    Members,
    Exchange(u64),
    Seen(Version),
    /// This one is to have been carried out, here or elsewhere. It becomes the next.
    Verdict(EntryId),
    Sync(CommitId),
}

/// One connection's calls, oldest first.
pub(super) struct Line {
    application: Option<Arc<Application>>,
    first: SessionId,
    calls: VecDeque<(SessionId, Option<Barrier>)>,
}

impl Broker {
    /// For a call that has been synced.
    pub(in crate::broker) fn end_call(&mut self, session: SessionId, barrier: Option<Barrier>) {
        let is_held = |lines: &[Line]| barrier.is_some() || !lines.is_empty();
        let Some(cluster) = self.cluster.as_mut().filter(|it| is_held(&it.lines)) else {
            return self.events.push((session, Event::Done));
        };
        let application = (self.sessions.get(&session)).and_then(|it| it.application.as_ref());
        let is_own = |line: &&mut Line| match line.application.as_ref().zip(application) {
            Some((one, other)) => Arc::ptr_eq(one, other),
            None => line.first == session,
        };
        cluster.wants_exchange |= barrier.is_some();
        match cluster.lines.iter_mut().find(is_own) {
            Some(line) => line.calls.push_back((session, barrier)),
            None if barrier.is_none() => self.events.push((session, Event::Done)),
            None => cluster.lines.push(Line {
                application: application.cloned(),
                first: session,
                calls: [(session, barrier)].into(),
            }),
        }
    }

    pub(in crate::broker) fn lift_barriers(&mut self) {
        let Some(cluster) = self.cluster.as_mut().filter(|it| !it.lines.is_empty()) else {
            return;
        };
        let seen_by_all = cluster.others().map(|member| member.seen).min();
        let calls = cluster.lines.iter_mut().flat_map(|line| &mut line.calls);
        for (_, slot) in calls {
            while let Some(barrier) = *slot {
                *slot = match barrier {
                    Barrier::Members => Some(Barrier::Exchange(cluster.begun + 1)),
                    Barrier::Exchange(number) if number <= cluster.ended => {
                        Some(Barrier::Seen(cluster.mirror.seen))
                    }
                    Barrier::Seen(version) if seen_by_all.is_none_or(|it| it >= version) => None,
                    Barrier::Verdict(entry) if !cluster.verdicts.given.contains_key(&entry) => {
                        Some(Barrier::Sync(self.ledger.last_commit()))
                    }
                    Barrier::Sync(commit) if self.ledger.is_synced(commit) => None,
                    _ => break,
                };
            }
        }
        cluster.lines.retain_mut(|line| {
            while let Some(&(session, None)) = line.calls.front() {
                line.calls.pop_front();
                self.events.push((session, Event::Done));
            }
            !line.calls.is_empty()
        });
    }
}
