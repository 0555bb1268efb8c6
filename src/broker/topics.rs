//! Publishing: the topic tree, a copy for each subscription, and retained publications.

use std::collections::BTreeMap;
use std::sync::Arc;

use mqgate_codecs::mq::{Id, LONG_STRING_LENGTH_MAX, Reason};
use tracing::warn;

use super::definitions::TopicDefinition;
use super::put::{Room, read_part};
use super::records::Head;
use super::session::Target;
use super::subscription_index::SubscriptionId;
use super::work::Work;
use super::{Accepted, Access, Broker, HandleId, Mark, Refusal, Scope, SessionId, Step};
use crate::message::{Address, Message, Publication, Report};
use crate::store::{EntryId, Space};

/// What a retained publication costs beside its content.
const RETAINED_OVERHEAD: usize = 1024;

/// A topic object, a string, or a string below a topic object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TopicName {
    pub object: String,
    pub string: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Publish {
    /// Keep it for subscriptions yet to come, in place of the topic's last such publication.
    pub retain: bool,
    /// Pass over the subscriptions that this session has open.
    pub skip_own: bool,
    pub mark: Option<Mark>,
}

#[derive(Default)]
pub(super) struct Topics {
    pub definitions: BTreeMap<String, TopicDefinition>,
    /// By topic. They are few and every new subscription needs them, so they stay in memory.
    pub retained: BTreeMap<String, Arc<Message>>,
    retained_bytes: usize,
    /// Of those that will be retained if their work commits. They are in memory too.
    pending_bytes: usize,
    /// Ahead of `retained` by the commits that are not yet synced.
    retained_entries: BTreeMap<String, EntryId>,
}

impl Topics {
    pub fn new(definitions: BTreeMap<String, TopicDefinition>) -> Self {
        Self {
            definitions,
            ..Self::default()
        }
    }

    /// The topic objects at or above a topic, nearest first.
    pub fn above(&self, topic: &str) -> Vec<(&str, &TopicDefinition)> {
        let is_above = |node: &str| {
            topic.strip_prefix(node).is_some_and(|rest| {
                node.is_empty()
                    || node.ends_with(['/', '.'])
                    || rest.is_empty()
                    || rest.starts_with('/')
            })
        };
        let definitions = self
            .definitions
            .iter()
            .map(|(name, definition)| (name.as_str(), definition));
        let mut above: Vec<_> = definitions
            .filter(|(_, definition)| is_above(&definition.string))
            .collect();
        above.sort_by_key(|(_, definition)| std::cmp::Reverse(definition.string.len()));
        above
    }

    pub fn inherited<T>(
        &self,
        topic: &str,
        attribute: fn(&TopicDefinition) -> Option<T>,
    ) -> Option<T> {
        self.above(topic)
            .into_iter()
            .find_map(|(_, definition)| attribute(definition))
    }

    pub fn full_string(&self, name: &TopicName) -> Result<String, Refusal> {
        let base = match self.definitions.get(&name.object) {
            Some(definition) => definition.string.as_str(),
            None if name.object.is_empty() => "",
            None => return Err(Refusal::UnknownTopic(name.object.clone())),
        };
        let joint = if base.is_empty() || name.string.is_empty() {
            ""
        } else {
            "/"
        };
        let full = [base, &name.string].join(joint);
        if full.is_empty() || full.len() > LONG_STRING_LENGTH_MAX {
            Err(Refusal::BadTopicString)
        } else {
            Ok(full)
        }
    }

    pub fn add_pending(&mut self, messages: &[Arc<Message>]) {
        self.pending_bytes += total_cost(messages);
    }

    /// Their work has been committed or rolled back.
    pub fn end_pending(&mut self, messages: &[Arc<Message>]) {
        self.pending_bytes -= total_cost(messages);
    }

    /// Gives the entries that held them.
    pub fn forget_retained(&mut self) -> impl Iterator<Item = EntryId> + use<> {
        self.retained.clear();
        self.retained_bytes = 0;
        std::mem::take(&mut self.retained_entries).into_values()
    }

    pub fn retained_entry(&self, like: &Message) -> Option<EntryId> {
        self.retained_entries.get(like.topic()?).copied()
    }

    pub fn unretain(&mut self, like: &Message) {
        let topic = like.topic().unwrap_or_default();
        self.retained_entries.remove(topic);
        self.retained_bytes -= self
            .retained
            .remove(topic)
            .as_deref()
            .map_or(0, retained_cost);
    }

    pub fn retain(&mut self, message: Arc<Message>, entry: Option<EntryId>) {
        let topic = message.topic().unwrap_or_default().to_owned();
        self.retained_entries
            .extend(entry.map(|entry| (topic.clone(), entry)));
        self.retained_bytes += retained_cost(&message);
        self.retained_bytes -= self
            .retained
            .insert(topic, message)
            .as_deref()
            .map_or(0, retained_cost);
    }
}

fn retained_cost(message: &Message) -> usize {
    RETAINED_OVERHEAD + message.length() + message.topic().map_or(0, str::len)
}

fn total_cost(messages: &[Arc<Message>]) -> usize {
    messages.iter().map(|message| retained_cost(message)).sum()
}

impl Broker {
    pub fn open_topic(
        &mut self,
        session: SessionId,
        name: &TopicName,
    ) -> Result<HandleId, Refusal> {
        let topic = self.topics.full_string(name)?;
        self.attach(session, Target::Topic(topic), Access::OUTPUT)
    }

    pub fn topic_string(&self, name: &TopicName) -> Result<String, Refusal> {
        self.topics.full_string(name)
    }

    pub fn topic_of(&self, handle: HandleId) -> Option<&str> {
        match &self.handles.get(&handle)?.target {
            Target::Topic(topic) => Some(topic),
            Target::Queue(_) | Target::Subscription(_) => None,
        }
    }

    /// Gives the number of subscriptions that match too. A persistent publication is refused unless
    /// each durable one, or else the dead-letter queue, can take it.
    pub fn publish(
        &mut self,
        id: HandleId,
        mut message: Message,
        options: Publish,
        scope: Scope,
    ) -> Result<(Accepted, usize), Refusal> {
        let session = self.check_put(id, &message)?;
        self.check_length(message.length())?;
        let topic = self
            .topic_of(id)
            .ok_or(Refusal::WrongKindOfObject)?
            .to_owned();
        if self.topics.inherited(&topic, |topic| topic.publish_enabled) == Some(false) {
            return Err(Refusal::PutInhibited(topic));
        }
        let replaced = self
            .topics
            .retained
            .get(&topic)
            .map_or(0, |old| retained_cost(old));
        if options.retain
            && self.topics.retained_bytes - replaced
                + self.topics.pending_bytes
                + retained_cost(&message)
                > self.bodies.limits.retained
        {
            return Err(Refusal::CannotRetain(self.bodies.limits.retained));
        }
        let message_id = self.complete(&mut message);
        self.count_put(session);
        let mut subscribers =
            self.subscriptions
                .matching(&topic, &message, options.skip_own.then_some(session));
        self.partition(&topic, &message, &mut subscribers);
        message.envelope.publication = Some(Box::new(Publication {
            topic,
            ..Publication::default()
        }));
        self.check_subscribers(session, &subscribers, &message)?;

        let progress = self.perform(session, scope, |broker, work| {
            work.mark(options.mark);
            let step = Step::Published {
                subscribers: subscribers.len(),
            };
            work.history.extend(broker.record_toward(
                message.topic().unwrap_or_default(),
                &message,
                step,
            ));
            for &subscriber in &subscribers {
                broker.deliver_copy(work, subscriber, &message, Some(session));
            }
            if options.retain {
                let retained = [Arc::new(message)];
                broker.topics.add_pending(&retained);
                work.retained.extend(retained);
            }
            Ok(())
        })?;
        Ok((
            self.accept(session, message_id, progress),
            subscribers.len(),
        ))
    }

    fn check_subscribers(
        &self,
        sender: SessionId,
        subscribers: &[SubscriptionId],
        message: &Message,
    ) -> Result<(), Refusal> {
        if !message.envelope.persistent {
            return (subscribers
                .iter()
                .filter(|_| self.space != Space::Available))
            .filter_map(|id| self.named_queue(&self.subscriptions.get(*id)?.record.queue))
            .try_for_each(|(_, queue)| {
                self.check_space_on(queue, sender, message, read_part(queue, message).is_some())
            });
        }
        // Earlier copies use up room, on a queue that they share or on the dead-letter queue.
        let (mut copies, mut misses) = (BTreeMap::new(), 0);
        for one in subscribers
            .iter()
            .filter_map(|id| self.subscriptions.get(*id))
        {
            let room = self
                .find_room(&Address::local(&one.record.queue), message)
                .and_then(|Room { queue: id, .. }| {
                    let count = copies.entry(id).or_insert(0);
                    *count += 1;
                    let queue = self.queues.get(&id).ok_or(Refusal::QueueDeleted)?;
                    queue.check_room(*count, message.length(), true)
                });
            if let Err(refusal @ Refusal::BadPart(..)) = room {
                return Err(refusal);
            } else if let Err(refusal) = room {
                misses += 1;
                if one.is_durable() && misses > self.dead_letter_room(message) {
                    return Err(Refusal::PublicationFailed(Box::new(refusal)));
                }
            }
        }
        Ok(())
    }

    /// As in MQ, each copy has an id of its own and its subscription's correlation id.
    pub(super) fn deliver_copy(
        &mut self,
        work: &mut Work,
        subscriber: SubscriptionId,
        message: &Message,
        publisher: Option<SessionId>,
    ) {
        let Some(subscription) = self.subscriptions.get(subscriber).map(|one| &one.record) else {
            return;
        };
        let address = Address::local(&subscription.queue);
        let mut copy = message.clone();
        // On a route it keeps the publisher's, by which its reports and replies are known.
        let queue = self
            .queue_ids
            .get(&address.queue)
            .and_then(|id| self.queues.get(id));
        if queue.is_none_or(|queue| queue.route.is_none()) {
            copy.envelope.message_id = Id::NONE;
        }
        self.unused_id = None;
        copy.envelope.correlation_id = subscription
            .correlation_id
            .some()
            .unwrap_or(copy.envelope.correlation_id);
        if let Some(publication) = &mut copy.envelope.publication {
            publication.user_data.clone_from(&subscription.user_data);
        }
        match self.find_room(&address, &copy) {
            Ok(queue) => self.arrive(
                work,
                queue,
                copy.into(),
                self.make_report(message, Report::Arrival, publisher),
            ),
            Err(refusal) => {
                // So that its dead letter and its history are found by the id that the publisher has.
                copy.envelope.message_id = message.envelope.message_id;
                let reason = refusal.reason();
                if let Err(second) = self.set_aside(work, &copy, address.clone(), reason) {
                    work.history.extend(self.record_toward(
                        &address.queue,
                        &copy,
                        Step::Lost { reason },
                    ));
                    let reason = Reason::PUBLICATION_FAILURE;
                    return warn!(topic = ?copy.topic(), ?reason, "a subscriber misses a publication: {refusal}, and {second}");
                }
                self.report_as(work, message, Report::Exception(reason), publisher);
            }
        }
    }

    /// Adds to a commit what replaces a topic's retained publication on disk.
    pub(super) fn record_retained(
        &mut self,
        message: &Message,
        add: &mut Vec<EntryId>,
        remove: &mut Vec<EntryId>,
    ) {
        let topic = message.topic().unwrap_or_default();
        if let Some(replaced) = self.topics.retained_entries.remove(topic) {
            // One transaction can retain twice, and a commit cannot both add and remove an entry.
            match add.iter().position(|entry| *entry == replaced) {
                Some(position) => self.ledger.abandon(add.swap_remove(position)),
                None => remove.push(replaced),
            }
        }
        if message.envelope.persistent || self.is_in_cluster() {
            let entry = self
                .ledger
                .stage_head(&Head::Retained(&message.to_stored()));
            self.topics.retained_entries.insert(topic.to_owned(), entry);
            add.push(entry);
        }
    }
}
