//! Subscriptions. Each has a queue, its own or the application's, that receives its copies.

use std::sync::Arc;

use mqgate_codecs::jms::Selector;
use mqgate_codecs::mq::Id;
use serde::{Deserialize, Serialize};

use super::definitions::{QueueDefinition, SYSTEM_DURABLE_MODEL, SYSTEM_NON_DURABLE_MODEL};
use super::queue::{QueueId, QueueKind};
use super::records::Head;
use super::session::Target;
use super::subscription_index::{Subscription, SubscriptionId};
use super::topic_filter::{TopicFilter, Wildcards};
use super::work::Work;
use super::{Access, Broker, HandleId, Input, Progress, Refusal, SessionId, TopicName};
use crate::message::Message;
use crate::store::EntryId;

pub(super) const DURABLE_QUEUE_PREFIX: &str = "SYSTEM.MANAGED.DURABLE.";
const NON_DURABLE_QUEUE_PREFIX: &str = "SYSTEM.MANAGED.NDURABLE.";
const SUBSCRIPTIONS_MAX: usize = 100_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Subscribe {
    /// Needed to resume, share or keep it.
    pub name: Option<String>,
    pub may_create: bool,
    pub may_resume: bool,
    /// When resuming, take the user data and correlation id given here.
    pub alters: bool,
    pub durable: bool,
    /// Several sessions may have it open, and divide its messages.
    pub shared: bool,
    pub topic: TopicName,
    pub wildcards: Wildcards,
    pub selector: Option<Arc<Selector>>,
    /// An open queue. Without one, the broker makes and manages it.
    pub destination: Option<HandleId>,
    /// Without one, the broker makes it. [`Id::NONE`] keeps each publisher's.
    pub correlation_id: Option<Id>,
    pub user_data: String,
    pub wants: Wants,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wants {
    RetainedAndNew,
    NewOnly,
    /// Only retained publications, and only when it asks.
    OnRequest,
}

/// What a subscription is. That of a durable one is stored, by position.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubscriptionRecord {
    pub name: Option<String>,
    pub filter: TopicFilter,
    pub selector: String,
    pub queue: String,
    pub is_managed: bool,
    pub is_shared: bool,
    pub correlation_id: Id,
    pub user_data: String,
    pub wants: Wants,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscribed {
    pub subscription: HandleId,
    /// Open for input and browsing, if the queue is managed.
    pub queue: Option<HandleId>,
    pub record: SubscriptionRecord,
    pub is_durable: bool,
    pub progress: Progress,
}

impl Broker {
    pub fn subscribe(
        &mut self,
        session: SessionId,
        request: &Subscribe,
    ) -> Result<Subscribed, Refusal> {
        self.check_handle_count(session, 2)?;
        let name = request.name.clone();
        let existing = name.clone().and_then(|name| {
            self.subscriptions
                .by_name
                .get(&(name, request.durable))
                .copied()
        });
        let mut work = Work::default();
        let id = match existing {
            Some(id) if request.may_resume => self
                .resume_subscription(&mut work, id, request)
                .map(|()| id)?,
            Some(_) => return Err(Refusal::SubscriptionExists(name.unwrap_or_default())),
            None if name.is_none() && (request.durable || !request.may_create) => {
                return Err(Refusal::SubscriptionNameMissing);
            }
            None if request.may_create => self.create_subscription(&mut work, request)?,
            None => return Err(Refusal::UnknownSubscription(name.unwrap_or_default())),
        };
        let subscription = self
            .subscriptions
            .all
            .get_mut(&id)
            .ok_or(Refusal::UnknownHandle)?;
        subscription.users.push(session);
        let (record, is_durable) = (subscription.record.clone(), subscription.is_durable());
        if existing.is_none() && record.wants == Wants::RetainedAndNew {
            self.send_retained(&mut work, id);
        }
        let subscription = self.attach(session, Target::Subscription(id), Access::default())?;
        let managed = self
            .queue_ids
            .get(&record.queue)
            .copied()
            .filter(|_| record.is_managed);
        let access = Access {
            input: Some(Input::Shared),
            browse: true,
            output: false,
        };
        let queue = managed
            .map(|queue| self.attach(session, Target::Queue(queue), access))
            .transpose()?;
        Ok(Subscribed {
            subscription,
            queue,
            record,
            is_durable,
            progress: self.submit(work, Some(session)),
        })
    }

    /// The topic string of a subscription that may be resumed.
    pub fn subscription_topic(&self, name: &str, durable: bool) -> Option<&str> {
        let id = self
            .subscriptions
            .by_name
            .get(&(name.to_owned(), durable))?;
        Some(&self.subscriptions.get(*id)?.record.filter.text)
    }

    fn create_subscription(
        &mut self,
        work: &mut Work,
        request: &Subscribe,
    ) -> Result<SubscriptionId, Refusal> {
        let text = self.topics.full_string(&request.topic)?;
        if self
            .topics
            .inherited(&text, |topic| topic.subscribe_enabled)
            == Some(false)
        {
            return Err(Refusal::SubscribeInhibited(text));
        } else if request.durable
            && self.topics.inherited(&text, |topic| topic.durable_allowed) == Some(false)
        {
            return Err(Refusal::DurabilityNotAllowed(text));
        } else if self.subscriptions.all.len() >= SUBSCRIPTIONS_MAX {
            return Err(Refusal::TooManyObjects(SUBSCRIPTIONS_MAX));
        }
        let queue = match request.destination {
            Some(handle) => self.destination_name(handle, request.durable)?,
            None => {
                let prefix = if request.durable {
                    DURABLE_QUEUE_PREFIX
                } else {
                    NON_DURABLE_QUEUE_PREFIX
                };
                let common = (request.name.as_deref())
                    .filter(|_| request.durable)
                    .and_then(|name| self.common_queue_name(name));
                let name = self.dynamic_name(&common.unwrap_or_else(|| format!("{prefix}*")))?;
                let queue = self.add_managed_queue(&name, &text, request.durable)?;
                if !request.durable {
                    self.share_queue(work, queue);
                }
                name
            }
        };
        let record = SubscriptionRecord {
            name: request.name.clone(),
            filter: TopicFilter {
                text,
                wildcards: request.wildcards,
            },
            selector: request
                .selector
                .as_ref()
                .map(|selector| selector.source().to_owned())
                .unwrap_or_default(),
            queue,
            is_managed: request.destination.is_none(),
            is_shared: request.shared,
            correlation_id: request.correlation_id.unwrap_or_else(|| self.new_id()),
            user_data: request.user_data.clone(),
            wants: request.wants,
        };
        let entry = request
            .durable
            .then(|| self.ledger.stage_head(&Head::Subscription(record.clone())));
        work.added.extend(entry);
        let id = self.add_subscription(record, request.selector.clone(), entry);
        if !request.durable {
            self.share_listener(work, id);
        }
        Ok(id)
    }

    /// For a durable one from the journal. It takes over the handles of one that it replaces.
    pub(super) fn restore_subscription(
        &mut self,
        entry: EntryId,
        record: SubscriptionRecord,
        replaced: Option<SubscriptionId>,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let selector = Selector::unless_blank(&record.selector)?;
        if record.is_managed && !self.queue_ids.contains_key(&record.queue) {
            self.add_managed_queue(&record.queue, &record.filter.text, true)?;
        } else if let Some(id) = self.queue_ids.get(&record.queue)
            && let Some(QueueKind::Managed { is_subscribed, .. }) =
                self.queues.get_mut(id).map(|it| &mut it.kind)
        {
            *is_subscribed = true;
        }
        match replaced.and_then(|id| Some((id, self.subscriptions.remove(id)?))) {
            Some((id, old)) => {
                let entry = Some(entry);
                self.subscriptions.insert(
                    id,
                    Subscription {
                        record,
                        selector,
                        entry,
                        ..old
                    },
                );
            }
            None => _ = self.add_subscription(record, selector, Some(entry)),
        }
        Ok(())
    }

    /// The name by which a subscription would deliver to an open queue.
    pub fn destination_name(&self, handle: HandleId, durable: bool) -> Result<String, Refusal> {
        match self.handle_and_queue(handle)? {
            (_, queue) if durable && queue.is_volatile() => {
                Err(Refusal::DurabilityNotAllowed(queue.name.clone()))
            }
            (handle, queue) => Ok(handle.aliases.first().unwrap_or(&queue.name).clone()),
        }
    }

    pub(super) fn add_managed_queue(
        &mut self,
        name: &str,
        topic: &str,
        durable: bool,
    ) -> Result<QueueId, Refusal> {
        let model = self.models.get(if durable {
            SYSTEM_DURABLE_MODEL
        } else {
            SYSTEM_NON_DURABLE_MODEL
        });
        let definition = QueueDefinition {
            shareable: true,
            rules: self
                .topics
                .inherited(topic, |topic| topic.rules.clone())
                .unwrap_or_default(),
            ..model.map(|model| model.queue.clone()).unwrap_or_default()
        };
        let id = self.add_dynamic_queue(name, definition)?;
        self.queues.entry(id).and_modify(|queue| {
            queue.kind = QueueKind::Managed {
                durable,
                is_subscribed: true,
            }
        });
        Ok(id)
    }

    pub(super) fn add_subscription(
        &mut self,
        record: SubscriptionRecord,
        selector: Option<Arc<Selector>>,
        entry: Option<EntryId>,
    ) -> SubscriptionId {
        // Its consumers may be on several members.
        if record.is_shared
            && record.is_managed
            && let Some(queue) =
                (self.queue_ids.get(&record.queue)).and_then(|id| self.queues.get_mut(id))
        {
            queue.definition.rules.distribution.get_or_insert_default();
        }
        let id = SubscriptionId(self.next_serial());
        self.subscriptions.insert(
            id,
            Subscription {
                record,
                selector,
                entry,
                users: Vec::new(),
            },
        );
        id
    }

    fn resume_subscription(
        &mut self,
        work: &mut Work,
        id: SubscriptionId,
        request: &Subscribe,
    ) -> Result<(), Refusal> {
        let subscription = self
            .subscriptions
            .all
            .get_mut(&id)
            .ok_or(Refusal::UnknownHandle)?;
        let record = &mut subscription.record;
        let is_free = subscription.users.is_empty() || (record.is_shared && request.shared);
        if !is_free {
            return Err(Refusal::SubscriptionInUse(
                record.name.clone().unwrap_or_default(),
            ));
        } else if !request.alters {
            return Ok(());
        }
        let selector = request
            .selector
            .as_ref()
            .map_or("", |selector| selector.source());
        if request.topic != TopicName::default()
            && self.topics.full_string(&request.topic)? != record.filter.text
        {
            return Err(Refusal::TopicNotAlterable);
        } else if selector != record.selector {
            return Err(Refusal::SelectorNotAlterable);
        }
        record.correlation_id = request.correlation_id.unwrap_or(record.correlation_id);
        record.user_data.clone_from(&request.user_data);
        record.wants = request.wants;
        if let Some(entry) = &mut subscription.entry {
            work.removed.push(std::mem::replace(
                entry,
                self.ledger.stage_head(&Head::Subscription(record.clone())),
            ));
            work.added.push(*entry);
        }
        Ok(())
    }

    /// Sends the subscription the retained publications that it covers, and counts them.
    pub fn request_retained(&mut self, handle: HandleId) -> Result<(usize, Progress), Refusal> {
        let (session, id) = self.subscription_of(handle)?;
        let mut work = Work::default();
        let count = self.send_retained(&mut work, id);
        Ok((count, self.submit(work, Some(session))))
    }

    fn send_retained(&mut self, work: &mut Work, id: SubscriptionId) -> usize {
        let Some(subscription) = self.subscriptions.get(id) else {
            return 0;
        };
        let is_wanted = |(topic, message): &(&String, &Arc<Message>)| {
            subscription.record.filter.covers(topic)
                && subscription.selects(message)
                && message
                    .envelope
                    .expires_at
                    .is_none_or(|time| time > self.now)
        };
        let mut copies: Vec<_> = self
            .topics
            .retained
            .iter()
            .filter(is_wanted)
            .map(|(_, message)| Message::clone(message))
            .collect();
        for copy in &mut copies {
            copy.envelope
                .publication
                .iter_mut()
                .for_each(|publication| publication.is_retained = true);
            self.deliver_copy(work, id, copy, None);
        }
        copies.len()
    }

    /// Ends the subscription behind a handle, which stays open.
    pub fn unsubscribe(&mut self, handle: HandleId) -> Result<Progress, Refusal> {
        let (session, id) = self.subscription_of(handle)?;
        if let Some(subscription) = self
            .subscriptions
            .get(id)
            .filter(|subscription| subscription.users.len() > 1)
        {
            return Err(Refusal::SubscriptionInUse(
                subscription.record.name.clone().unwrap_or_default(),
            ));
        }
        let mut work = Work::default();
        self.end_subscription(&mut work, id);
        Ok(self.submit(work, Some(session)))
    }

    fn subscription_of(&self, handle: HandleId) -> Result<(SessionId, SubscriptionId), Refusal> {
        let handle = self.handles.get(&handle).ok_or(Refusal::UnknownHandle)?;
        match handle.target {
            Target::Subscription(id) => Ok((handle.session, id)),
            Target::Queue(_) | Target::Topic(_) => Err(Refusal::WrongKindOfObject),
        }
    }

    /// A non-durable subscription ends with its last handle.
    pub(super) fn leave_subscription(
        &mut self,
        work: &mut Work,
        id: SubscriptionId,
        session: SessionId,
    ) {
        let Some(subscription) = self.subscriptions.all.get_mut(&id) else {
            return;
        };
        if let Some(position) = subscription.users.iter().position(|user| *user == session) {
            subscription.users.swap_remove(position);
        }
        if subscription.users.is_empty() && !subscription.is_durable() {
            self.end_subscription(work, id);
        }
    }

    /// Its managed queue lasts while it is open, so that the rest can still be read.
    pub(super) fn end_subscription(&mut self, work: &mut Work, id: SubscriptionId) {
        self.unshare_listener(work, id);
        let Some(Subscription { record, entry, .. }) = self.subscriptions.remove(id) else {
            return;
        };
        work.removed.extend(entry);
        let Some(&queue_id) = self
            .queue_ids
            .get(&record.queue)
            .filter(|_| record.is_managed)
        else {
            return;
        };
        if let Some(QueueKind::Managed { is_subscribed, .. }) =
            self.queues.get_mut(&queue_id).map(|queue| &mut queue.kind)
        {
            *is_subscribed = false;
        }
        self.delete_if_unused(work, queue_id, None);
    }
}
