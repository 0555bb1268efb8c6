//! Finds subscriptions by their names, and by what is published.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use mqgate_codecs::jms::Selector;

use super::{SessionId, SubscriptionRecord, Wants};
use crate::message::Message;
use crate::store::EntryId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SubscriptionId(pub u64);

pub(super) struct Subscription {
    pub record: SubscriptionRecord,
    pub selector: Option<Arc<Selector>>,
    /// Set if it is durable.
    pub entry: Option<EntryId>,
    /// One for each open handle.
    pub users: Vec<SessionId>,
}

impl Subscription {
    pub fn is_durable(&self) -> bool {
        self.entry.is_some()
    }

    pub fn selects(&self, message: &Message) -> bool {
        self.selector
            .as_ref()
            .is_none_or(|selector| message.matches(selector, 0))
    }
}

#[derive(Default)]
pub(super) struct Subscriptions {
    pub all: HashMap<SubscriptionId, Subscription>,
    /// A durable and a non-durable one may have the same name.
    pub by_name: BTreeMap<(String, bool), SubscriptionId>,
    /// Under `None`, those with wildcards, which every publication has to be tried against.
    by_topic: BTreeMap<Option<String>, BTreeSet<SubscriptionId>>,
}

impl Subscriptions {
    pub fn get(&self, id: SubscriptionId) -> Option<&Subscription> {
        self.all.get(&id)
    }

    pub fn matching(
        &self,
        topic: &str,
        message: &Message,
        skipped: Option<SessionId>,
    ) -> Vec<SubscriptionId> {
        let candidates = [Some(topic.to_owned()), None]
            .into_iter()
            .filter_map(|key| self.by_topic.get(&key))
            .flatten();
        let matches = |one: &Subscription| {
            one.record.wants != Wants::OnRequest
                && skipped.is_none_or(|session| !one.users.contains(&session))
                && one.record.filter.covers(topic)
                && one.selects(message)
        };
        candidates
            .copied()
            .filter(|id| self.all.get(id).is_some_and(matches))
            .collect()
    }

    pub fn deliver_to(&self, queue: &str) -> bool {
        self.all.values().any(|one| one.record.queue == queue)
    }

    pub fn end_feed(&mut self, queue: &str) {
        let is_feed = |one: &Subscription| {
            one.record.queue == queue && one.users.is_empty() && !one.is_durable()
        };
        if let Some((&id, _)) = self.all.iter().find(|(_, one)| is_feed(one)) {
            self.remove(id);
        }
    }

    /// The durable one with the same name.
    pub fn durable(&self, like: &SubscriptionRecord) -> Option<(SubscriptionId, EntryId)> {
        let id = self.by_name.get(&(like.name.clone()?, true))?;
        Some((*id, self.all.get(id)?.entry?))
    }

    fn topic_key(record: &SubscriptionRecord) -> Option<String> {
        record
            .filter
            .is_literal()
            .then(|| record.filter.text.clone())
    }

    pub fn insert(&mut self, id: SubscriptionId, subscription: Subscription) {
        self.by_name.extend(
            subscription
                .record
                .name
                .clone()
                .map(|name| ((name, subscription.is_durable()), id)),
        );
        self.by_topic
            .entry(Self::topic_key(&subscription.record))
            .or_default()
            .insert(id);
        self.all.insert(id, subscription);
    }

    pub fn remove(&mut self, id: SubscriptionId) -> Option<Subscription> {
        let subscription = self.all.remove(&id)?;
        if let Some(name) = subscription.record.name.clone() {
            self.by_name.remove(&(name, subscription.is_durable()));
        }
        let key = Self::topic_key(&subscription.record);
        if self
            .by_topic
            .get_mut(&key)
            .is_some_and(|ids| ids.remove(&id) && ids.is_empty())
        {
            self.by_topic.remove(&key);
        }
        Some(subscription)
    }
}
