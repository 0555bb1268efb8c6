//! Prepared XA branches in a cluster. Every member knows of each, and passes on a verdict for one
//! that lies elsewhere, since a transaction manager recovers through whichever member it reaches.

use std::collections::BTreeMap;

use mqgate_codecs::jms::Xid;
use serde::{Deserialize, Serialize};

use crate::broker::records::Head;
use crate::broker::work::Work;
use crate::broker::xa::Branch;
use crate::broker::{Broker, Progress, SessionId};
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
    pub prepared: BTreeMap<Xid, (EntryId, Vec<ParkedSend>)>,
    pub given: BTreeMap<EntryId, Verdict>,
}

pub(super) struct Verdict {
    pub xid: Xid,
    pub commits: bool,
    /// Once this exchange has ended, the member knows of any branch that it can be about.
    pub exchange: u64,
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
        cluster.verdicts.prepared.insert(xid, (entry, parked));
    }

    /// Adds to the work that ends a prepared branch.
    pub(in crate::broker) fn unshare_branch(&mut self, work: &mut Work, xid: &Xid, commits: bool) {
        let shared = (self.cluster.as_mut()).and_then(|it| it.verdicts.prepared.remove(xid));
        let Some((entry, parked)) = shared else {
            return;
        };
        work.removed.push(entry);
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

    /// `None` unless the branch can only be another member's. That it is unknown here proves
    /// nothing, since word of it may be on its way.
    pub(in crate::broker) fn pass_verdict(
        &mut self,
        session: SessionId,
        xid: &Xid,
        commits: bool,
    ) -> Option<Progress> {
        let cluster = (self.cluster.as_mut()).filter(|_| !self.branches.contains_key(xid))?;
        let (xid, exchange) = (xid.clone(), cluster.begun + 1);
        let entry = self.ledger.stage_head(&Head::Verdict(xid.clone(), commits));
        let verdict = Verdict {
            xid,
            commits,
            exchange,
        };
        cluster.verdicts.given.insert(entry, verdict);
        let work = Work {
            added: vec![entry],
            ..Work::default()
        };
        Some(self.submit(work, Some(session)))
    }

    /// Carries out those for the branches that lie here, and drops those for no branch.
    pub(super) fn settle_verdicts(&mut self) {
        let Some(cluster) = &mut self.cluster else {
            return;
        };
        let (prepared, mut due) = (&cluster.verdicts.prepared, Vec::new());
        cluster.verdicts.given.retain(|entry, verdict| {
            let is_here = matches!(self.branches.get(&verdict.xid), Some(Branch::Prepared(_)));
            let is_void = verdict.exchange <= cluster.ended && !prepared.contains_key(&verdict.xid);
            due.extend(
                (is_here || is_void).then(|| (*entry, verdict.xid.clone(), verdict.commits)),
            );
            !is_here && !is_void
        });
        for (entry, xid, commits) in due {
            let mut work = self.end_prepared(&xid, commits).unwrap_or_default();
            work.removed.push(entry);
            _ = self.submit(work, None);
        }
    }
}
