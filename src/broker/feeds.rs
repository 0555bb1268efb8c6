//! The queues that the broker keeps for routes that start at none of the user's.

use std::sync::Arc;

use mqgate_codecs::jms::Selector;
use mqgate_codecs::mq::Id;

use super::conversations::replies_queue;
use super::definitions::QueueDefinition;
use super::resolve::Resolved;
use super::session::Target;
use super::topic_filter::TopicFilter;
use super::{Broker, Route, SubscriptionRecord, Wants, Wildcards};
use crate::message::{Address, MESSAGE_LENGTH_MAX};

/// MQ's greatest `MAXDEPTH`: only the disk bounds these queues.
const DEPTH_MAX: u32 = 999_999_999;

#[derive(Clone, Debug, PartialEq)]
pub enum Feed {
    /// A subscription that lasts as long as the route is configured.
    Topic {
        filter: String,
        selector: Option<Arc<Selector>>,
    },
    /// What is put for the peer's askers.
    Replies,
}

pub(super) fn feed_definition(feed: &Feed) -> QueueDefinition {
    QueueDefinition {
        is_transmission: *feed == Feed::Replies,
        depth_max: DEPTH_MAX,
        message_length_max: MESSAGE_LENGTH_MAX,
        ..QueueDefinition::default()
    }
}

impl Broker {
    pub(super) fn add_feed(&mut self, name: &str, route: &Route) {
        let Some(feed) = &route.feed else {
            return;
        };
        self.add_queue(name, feed_definition(feed), Some(route.clone()));
        self.subscribe_feed(name, feed);
    }

    pub(super) fn subscribe_feed(&mut self, name: &str, feed: &Feed) {
        if let Feed::Topic { filter, selector } = feed {
            let source = selector.as_ref().map_or("", |selector| selector.source());
            let record = SubscriptionRecord {
                name: None,
                filter: TopicFilter {
                    text: filter.clone(),
                    wildcards: Wildcards::Levels,
                },
                selector: source.to_owned(),
                queue: name.to_owned(),
                is_managed: false,
                is_shared: false,
                correlation_id: Id::NONE,
                user_data: String::new(),
                wants: Wants::NewOnly,
            };
            self.add_subscription(record, selector.clone(), None);
        }
    }

    /// An asker is like a remote queue, with its peer's replies as the transmission queue.
    pub(super) fn resolve_asker(&self, name: &str) -> Option<Resolved> {
        let (peer, _) = self.asker(name)?;
        let queue = self.queue_ids.get(&replies_queue(peer))?;
        Some(Resolved {
            destination: Some(Address {
                queue: name.to_owned(),
                manager: self.manager.name.clone(),
            }),
            ..Target::Queue(*queue).into()
        })
    }
}
