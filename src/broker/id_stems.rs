//! The stems of senders' long message ids. An MQ application replies with an id in its folded form,
//! and the requester must see the long one, even after both it and the gateway have restarted.

use std::collections::BTreeMap;

use foldhash::HashMap;
use mqgate_codecs::mq::Id;

use super::Broker;
use super::records::Head;
use super::work::Work;
use crate::message::long_id::{StemKey, key_in, stem_key, stem_of, unfold};
use crate::store::{EntryId, Space};

/// A client process has one for each of its connection factories. The oldest go first.
const STEMS_MAX: usize = 65_536;

#[derive(Default)]
pub(super) struct IdStems {
    texts: HashMap<StemKey, String>,
    by_age: BTreeMap<EntryId, StemKey>,
}

impl IdStems {
    pub fn insert(&mut self, entry: EntryId, stem: &str) {
        self.texts.insert(stem_key(stem), stem.to_owned());
        self.by_age.insert(entry, stem_key(stem));
    }

    pub fn remove(&mut self, entry: EntryId) {
        if let Some(key) = self.by_age.remove(&entry) {
            self.texts.remove(&key);
        }
    }
}

impl Broker {
    /// `id` is what `long_id` was folded to. It is durable before any later put is.
    pub fn remember_id(&mut self, id: &Id, long_id: &str) {
        let key = key_in(id);
        if self.id_stems.texts.contains_key(&key) || self.space == Space::Full {
            return;
        }
        let Some(stem) = stem_of(long_id).filter(|stem| stem_key(stem) == key) else {
            return;
        };
        let mut work = Work::default();
        let entry = self.ledger.stage_head(&Head::IdStem(stem));
        work.added.push(entry);
        let stems = &mut self.id_stems;
        stems.insert(entry, stem);
        if stems.by_age.len() > STEMS_MAX
            && let Some((&oldest, _)) = stems.by_age.first_key_value()
        {
            stems.remove(oldest);
            work.removed.push(oldest);
        }
        _ = self.submit(work, None);
    }

    /// The long id that this one was folded from.
    pub fn spell_id(&self, id: &Id) -> Option<String> {
        unfold(id, |key| self.id_stems.texts.get(key).map(String::as_str))
    }
}
