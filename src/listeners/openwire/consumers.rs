//! Opens and closes consumers, browsers and subscriptions.

use std::sync::Arc;

use mqgate_codecs::jms::Selector;
use mqgate_codecs::mq::Id;
use mqgate_codecs::openwire::reply::Exception;
use mqgate_codecs::openwire::{ConsumerInfo, Destination, Member};
use tokio::time::Instant;

use super::connection::Connection;
use super::destinations::Watch;
use super::dispatch::{Browse, Pull};
use super::failure::{Failure, check_count, check_name};
use super::leftovers::Leftovers;
use super::pace::Pace;
use super::window::Window;
use crate::broker::{
    Access, Affinity, Broker, HandleId, Input, ObjectKind, Refusal, Rights, SessionId, Settlement,
    Subscribe, TopicName, Wants, Wildcards,
};

/// In place of the number of the last dispatch that the application has had.
pub(super) const LAST_SEEN_UNKNOWN: i64 = -2;
const CONSUMERS_MAX: usize = 10_000;

pub(super) struct Consumer {
    pub session: SessionId,
    pub queue: HandleId,
    subscription: Option<HandleId>,
    pub destination: Destination,
    pub affinity: Affinity,
    /// It gets a unit of work as one message.
    pub packs_units: bool,
    /// With none, it pulls.
    pub prefetch: usize,
    pub batches_acks: bool,
    /// Only its acknowledgements tell.
    pub is_transacted: bool,
    pub window: Window,
    pub leftovers: Leftovers,
    pub pace: Pace,
    pub browse: Option<Browse>,
    pub pull: Option<Pull>,
    pub is_getting: bool,
    /// It gets nothing until its timer rings.
    pub is_paused: bool,
    /// Whether its last get was refused.
    pub is_refused: bool,
    pub timer: Option<Instant>,
}

fn parse_selector(text: &str) -> Result<Option<Arc<Selector>>, Failure> {
    Selector::unless_blank(text).map_err(|flaw| Failure::new(Exception::InvalidSelector, flaw))
}

impl Connection {
    pub fn add_consumer(&mut self, broker: &mut Broker, info: ConsumerInfo) -> Result<(), Failure> {
        // A client that has failed over repeats a request that had no answer.
        if self.consumers.contains_key(&info.id) {
            return Ok(());
        }
        check_count(
            self.consumers.len() + self.watches.len(),
            CONSUMERS_MAX,
            "consumers",
        )?;
        if let Some(watch) = Watch::of(&info.destination) {
            self.add_watch(info.id, watch);
            return Ok(());
        }
        self.check_own(&info.destination)?;
        let selector = parse_selector(&info.selector)?;
        let session = self
            .sessions
            .find_or_start(broker, info.id.session, &self.client.user)?;
        let (queue, subscription) = if info.destination.is_topic() {
            let (queue, subscription) = self.subscribe(broker, session, &info, selector)?;
            (queue, Some(subscription))
        } else {
            let input = Access {
                input: Some(Input::Shared),
                ..Access::default()
            };
            let wanted = if info.is_browser {
                (Access::BROWSE, Rights::BROWSE)
            } else {
                (input, Rights::GET)
            };
            let queue = self.open_queue(broker, session, &info.destination, wanted)?;
            selector
                .into_iter()
                .for_each(|selector| broker.select(queue, selector));
            (queue, None)
        };
        let consumer = Consumer {
            session,
            queue,
            subscription,
            affinity: match subscription {
                None if info.is_browser || self.client.is_adapter() => Affinity::None,
                None if info.is_exclusive => Affinity::Queue,
                None => Affinity::Group,
                Some(_) => Affinity::None,
            },
            packs_units: self.client.is_adapter() && !info.is_browser,
            destination: info.destination,
            prefetch: 0,
            batches_acks: info.batches_acks,
            is_transacted: false,
            window: Window::new(self.client.is_fault_tolerant),
            leftovers: Leftovers::None,
            pace: Pace::default(),
            browse: info.is_browser.then_some(Browse::After(None)),
            pull: None,
            is_getting: false,
            is_paused: false,
            is_refused: false,
            timer: None,
        };
        self.consumers.insert(info.id, consumer);
        self.consumers_by_handle.insert(queue, info.id);
        self.set_prefetch(info.id, info.prefetch);
        Ok(())
    }

    pub fn set_prefetch(&mut self, id: Member, size: i32) {
        if let Some(consumer) = self.consumers.get_mut(&id) {
            consumer.prefetch = size.try_into().unwrap_or(0);
            self.hungry.insert(id);
        }
    }

    /// What the application may have seen counts as redelivered, and the rest does not.
    pub fn remove_consumer(&mut self, broker: &mut Broker, id: Member, last_seen: i64) {
        self.watches.remove(&id);
        self.set_timer(id, None);
        let Some(consumer) = self.consumers.remove(&id) else {
            return;
        };
        self.consumers_by_handle.remove(&consumer.queue);
        for (dispatch, entry) in consumer.window.into_entries() {
            let is_seen = entry.is_seen || dispatch <= last_seen || last_seen == LAST_SEEN_UNKNOWN;
            if is_seen && !entry.is_in_transaction {
                self.settle_entry(
                    broker,
                    consumer.session,
                    &entry,
                    Settlement::Returned { delay: None },
                );
            }
        }
        broker.close(consumer.queue);
        consumer
            .subscription
            .into_iter()
            .for_each(|handle| broker.close(handle));
    }

    /// Gives the handles of the subscription's queue and of the subscription.
    fn subscribe(
        &mut self,
        broker: &mut Broker,
        session: SessionId,
        info: &ConsumerInfo,
        mut selector: Option<Arc<Selector>>,
    ) -> Result<(HandleId, HandleId), Failure> {
        if info.no_local {
            let others = self.client.sender.selector_for_others();
            selector = parse_selector(&match selector {
                Some(own) => format!("({}) AND ({others})", own.source()),
                None => others,
            })?;
        }
        let name = info
            .subscription
            .as_deref()
            .map(|name| self.subscription_name(name))
            .transpose()?;
        let request = Subscribe {
            may_create: true,
            alters: true,
            topic: self.authorize_topic(broker, &info.destination, Rights::SUB)?,
            selector,
            wants: if info.is_retroactive {
                Wants::RetainedAndNew
            } else {
                Wants::NewOnly
            },
            ..resumption(name)
        };
        let subscribed = match (broker.subscribe(session, &request), &info.subscription) {
            // As JMS has it, another topic or selector makes another subscription.
            (Err(Refusal::TopicNotAlterable | Refusal::SelectorNotAlterable), Some(name)) => {
                self.unsubscribe(broker, name)?;
                broker.subscribe(session, &request)?
            }
            (subscribed, _) => subscribed?,
        };
        self.output.wait_for(subscribed.progress, 0);
        let queue = subscribed.queue.ok_or(Refusal::WrongKindOfObject);
        let queue = queue.inspect_err(|_| broker.close(subscribed.subscription))?;
        Ok((queue, subscribed.subscription))
    }

    pub fn unsubscribe(&mut self, broker: &mut Broker, name: &str) -> Result<(), Failure> {
        let (full_name, control) = (self.subscription_name(name)?, self.sessions.control);
        let topic = broker.subscription_topic(&full_name, true);
        let topic = topic.ok_or_else(|| Refusal::UnknownSubscription(name.to_owned()))?;
        broker.authorize(control, ObjectKind::Topic, topic, Rights::SUB)?;
        let subscribed = broker.subscribe(control, &resumption(Some(full_name)))?;
        self.output.wait_for(subscribed.progress, 0);
        let ended = broker.unsubscribe(subscribed.subscription);
        let handles = subscribed
            .queue
            .into_iter()
            .chain([subscribed.subscription]);
        handles.for_each(|handle| broker.close(handle));
        self.output.wait_for(ended?, 0);
        Ok(())
    }

    fn subscription_name(&self, name: &str) -> Result<String, Failure> {
        check_name(
            name,
            "the name of a subscription",
            Exception::InvalidDestination,
        )?;
        let client = self
            .client
            .client_id
            .replace('%', "%25")
            .replace(':', "%3A");
        Ok(format!("OPENWIRE:{client}:{name}"))
    }
}

/// A subscription with a name is durable.
fn resumption(name: Option<String>) -> Subscribe {
    Subscribe {
        durable: name.is_some(),
        name,
        may_create: false,
        may_resume: true,
        alters: false,
        shared: false,
        topic: TopicName::default(),
        wildcards: Wildcards::Segments,
        selector: None,
        destination: None,
        correlation_id: Some(Id::NONE),
        user_data: String::new(),
        wants: Wants::NewOnly,
    }
}
