//! Prepared XA branches in a cluster. Every member knows of each, and passes on a verdict for one
//! that lies elsewhere, since a transaction manager recovers through whichever member it reaches.
//!
//! A client that fails over repeats its branch, so two members can prepare one XID at once. Of such
//! twins the one with the higher entry stays, and the other is rolled back.

use std::collections::{BTreeMap, BTreeSet};

use mqgate_codecs::jms::Xid;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::Barrier;
use crate::broker::records::Head;
use crate::broker::work::Work;
use crate::broker::xa::Branch;
use crate::broker::{Broker, Mark, Progress, SessionId};
use crate::store::EntryId;
use crate::store::cluster::{Destination, Life, Shelf};

/// A put for the inbox, which waits for its branch's verdict. Stored by position.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(in crate::broker) struct ParkedSend {
    entry: u64,
    life: u64,
    shelf: Option<u64>,
}

#[derive(Default)]
pub(super) struct Verdicts {
    prepared: BTreeMap<Xid, BTreeMap<EntryId, Vec<ParkedSend>>>,
    /// Those that have more than one entry.
    twinned: BTreeSet<Xid>,
    pub given: BTreeMap<EntryId, Verdict>,
}

pub(super) struct Verdict {
    pub xid: Xid,
    pub commits: bool,
    pub mark: Option<Mark>,
    /// Once this exchange has ended, the member knows of any branch that it can be about.
    pub exchange: u64,
}

impl Verdicts {
    pub fn insert(&mut self, xid: Xid, entry: EntryId, parked: Vec<ParkedSend>) {
        let entries = self.prepared.entry(xid.clone()).or_default();
        entries.insert(entry, parked);
        self.twinned.extend((entries.len() > 1).then_some(xid));
    }

    pub fn remove(&mut self, xid: &Xid, entry: EntryId) -> Option<Vec<ParkedSend>> {
        let entries = self.prepared.get_mut(xid)?;
        let parked = entries.remove(&entry);
        match entries.len() {
            0 => _ = self.prepared.remove(xid),
            1 => _ = self.twinned.remove(xid),
            _ => {}
        }
        parked
    }

    /// A branch's shared entry is numbered next to its own.
    fn shared_entry(&self, xid: &Xid, own: EntryId) -> Option<EntryId> {
        let entries = self.prepared.get(xid)?.keys().copied();
        entries.min_by_key(|entry| entry.0.abs_diff(own.0))
    }

    fn has_higher_twin(&self, xid: &Xid, own: EntryId) -> bool {
        let highest = (self.prepared.get(xid)).and_then(|entries| entries.keys().last());
        highest.copied() != self.shared_entry(xid, own)
    }
}

impl Broker {
    /// Adds to the work that prepares a branch.
    pub(in crate::broker) fn share_branch(
        &mut self,
        work: &mut Work,
        xid: &Xid,
        sends: Vec<EntryId>,
    ) {
        let Some(cluster) = &mut self.cluster else {
            return;
        };
        let mut parked = Vec::new();
        for id in sends {
            if let Some(Destination::Inbox { life, shelf }) =
                self.ledger.direct(id, Destination::Parked)
            {
                let (entry, life, shelf) = (id.0, life.0, shelf.map(|shelf| shelf.0));
                parked.push(ParkedSend { entry, life, shelf });
            }
            work.added.push(id);
        }
        let (head, xid) = (Head::Branch(xid.clone(), parked.clone()), xid.clone());
        let entry = self.ledger.stage_head(&head);
        work.added.push(entry);
        cluster.verdicts.insert(xid, entry, parked);
    }

    /// Adds to the work that ends a prepared branch.
    pub(in crate::broker) fn unshare_branch(
        &mut self,
        work: &mut Work,
        (xid, own): (&Xid, EntryId),
        commits: bool,
    ) {
        let shared = self.cluster.as_mut().and_then(|cluster| {
            let entry = cluster.verdicts.shared_entry(xid, own)?;
            Some((entry, cluster.verdicts.remove(xid, entry)?))
        });
        let Some((entry, parked)) = shared else {
            return;
        };
        work.removed.push(entry);
        work.shares_marks = true;
        for ParkedSend { entry, life, shelf } in parked {
            if commits {
                let (life, shelf) = (Life(life), shelf.map(Shelf));
                (self.ledger).direct(EntryId(entry), Destination::Inbox { life, shelf });
                work.sends.push(EntryId(entry));
            } else {
                work.removed.push(EntryId(entry));
            }
        }
    }

    pub(in crate::broker) fn shared_branches(&self) -> impl Iterator<Item = &Xid> {
        (self.cluster.iter()).flat_map(|cluster| cluster.verdicts.prepared.keys())
    }

    pub(in crate::broker) fn is_shared_branch(&self, xid: &Xid) -> bool {
        (self.cluster.as_ref()).is_some_and(|it| it.verdicts.prepared.contains_key(xid))
    }

    pub(in crate::broker) fn drop_twin(&mut self, xid: &Xid) {
        warn!(
            ?xid,
            "an XA branch was prepared on two members, so one of the two is rolled back"
        );
        let work = self.end_prepared(xid, false).unwrap_or_default();
        _ = self.submit(work, None);
    }

    /// `None` unless the branch can only be another member's. That it is unknown here proves
    /// nothing, since word of it may be on its way.
    ///
    /// The call ends when the branch has. Its manager then forgets it, and would roll it back if it
    /// still found it on some member.
    pub(in crate::broker) fn pass_verdict(
        &mut self,
        session: SessionId,
        xid: &Xid,
        commits: bool,
        mark: Option<Mark>,
    ) -> Option<Progress> {
        let cluster = (self.cluster.as_mut()).filter(|_| !self.branches.contains_key(xid))?;
        let (xid, exchange) = (xid.clone(), cluster.begun + 1);
        let entry = self
            .ledger
            .stage_head(&Head::Verdict(xid.clone(), commits, mark));
        let verdict = Verdict {
            xid,
            commits,
            mark,
            exchange,
        };
        cluster.verdicts.given.insert(entry, verdict);
        let work = Work {
            added: vec![entry],
            ..Work::default()
        };
        let progress = self.submit(work, Some(session));
        self.bar_last_call(Barrier::Verdict(entry));
        Some(progress)
    }

    fn drop_lower_twins(&mut self) {
        let Some(verdicts) = self.cluster.as_ref().map(|it| &it.verdicts) else {
            return;
        };
        let is_lower = |xid: &&Xid| matches!(self.branches.get(xid), Some(Branch::Prepared(own)) if verdicts.has_higher_twin(xid, own.entry));
        for xid in Vec::from_iter(verdicts.twinned.iter().filter(is_lower).cloned()) {
            self.drop_twin(&xid);
        }
    }

    /// Carries out those for the branches that lie here, and drops those for no branch.
    pub(super) fn settle_verdicts(&mut self) {
        self.drop_lower_twins();
        let Some(cluster) = &mut self.cluster else {
            return;
        };
        let Verdicts {
            prepared, given, ..
        } = &mut cluster.verdicts;
        let due = given.extract_if(.., |_, verdict| {
            let is_here = matches!(self.branches.get(&verdict.xid), Some(Branch::Prepared(_)));
            is_here || (verdict.exchange <= cluster.ended && !prepared.contains_key(&verdict.xid))
        });
        for (entry, verdict) in Vec::from_iter(due) {
            let mut work = Work::default();
            if let Ok(ending) = self.end_prepared(&verdict.xid, verdict.commits) {
                work = ending;
                work.mark(verdict.mark);
            }
            work.removed.push(entry);
            _ = self.submit(work, None);
        }
    }
}
