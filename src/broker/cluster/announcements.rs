//! Facts that a listener wants its counterparts on the other members to know, such as the names of
//! its clients' temporary destinations. The broker does not read them. They end with their member.

use foldhash::{HashMap, HashSet};

use super::shared::Fleeting;
use crate::broker::Broker;
use crate::broker::records::Head;
use crate::broker::work::Work;
use crate::store::EntryId;
use crate::store::cluster::Life;

#[derive(Default)]
pub(super) struct Announcements {
    facts: HashMap<EntryId, Vec<u8>>,
    /// A client that has reconnected announces again, before its old member is missed.
    entries: HashMap<Vec<u8>, Vec<(EntryId, Life)>>,
    /// Those that have begun or ended since they were last taken.
    changed: HashSet<Vec<u8>>,
}

impl Announcements {
    pub fn insert(&mut self, entry: EntryId, life: Life, fact: &[u8]) {
        self.facts.insert(entry, fact.to_vec());
        let entries = self.entries.entry(fact.to_vec()).or_default();
        entries.push((entry, life));
        if entries.len() == 1 {
            self.toggle(fact.to_vec());
        }
    }

    pub fn remove(&mut self, entry: EntryId) {
        if let Some(fact) = self.facts.remove(&entry)
            && let Some(entries) = self.entries.get_mut(&fact)
        {
            entries.retain(|(other, _)| *other != entry);
            if entries.is_empty() {
                self.entries.remove(&fact);
                self.toggle(fact);
            }
        }
    }

    fn toggle(&mut self, fact: Vec<u8>) {
        if !self.changed.remove(&fact) {
            self.changed.insert(fact);
        }
    }
}

impl Broker {
    /// Other members know it before any message that is put after this. Without a cluster, it does
    /// nothing.
    pub fn announce(&mut self, fact: &[u8]) {
        if let Some(life) = self.cluster.as_ref().map(|cluster| cluster.life) {
            let entry = self.ledger.stage_head(&Head::Announcement(life.0, fact));
            self.note_announcement(entry, life.0, fact);
            let mut work = Work::default();
            work.added.push(entry);
            _ = self.submit(work, None);
        }
    }

    pub fn retract(&mut self, fact: &[u8]) {
        let own = self.cluster.as_ref().and_then(|cluster| {
            let mut entries = cluster.announcements.entries.get(fact)?.iter();
            entries.find(|(_, life)| *life == cluster.life).copied()
        });
        if let Some((entry, _)) = own {
            let mut work = Work::default();
            self.end_fleeting(&mut work, Fleeting::Announcement(entry));
            _ = self.submit(work, None);
        }
    }

    pub fn has_announcements(&self) -> bool {
        (self.cluster.as_ref()).is_some_and(|cluster| !cluster.announcements.changed.is_empty())
    }

    /// What has changed on any member, each with whether it holds now.
    pub fn take_announcements(&mut self) -> Vec<(Vec<u8>, bool)> {
        let Some(cluster) = &mut self.cluster else {
            return Vec::new();
        };
        let Announcements {
            entries, changed, ..
        } = &mut cluster.announcements;
        let state = |fact| {
            let holds = entries.contains_key(&fact);
            (fact, holds)
        };
        changed.drain().map(state).collect()
    }

    pub(super) fn note_announcement(&mut self, entry: EntryId, life: u64, fact: &[u8]) {
        self.note_fleeting(Fleeting::Announcement(entry), entry, life);
        (self.cluster.iter_mut()).for_each(|it| it.announcements.insert(entry, Life(life), fact));
    }
}
