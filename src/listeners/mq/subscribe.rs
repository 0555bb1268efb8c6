//! MQSUB and MQSUBRQ.

use mqgate_codecs::length_field;
use mqgate_codecs::mq::{
    LONG_STRING_LENGTH_MAX, OpenOptions, Reason, RetainedRequest, SubscribeOptions, Subscription,
};

use super::conversation::{Answer, Conversation};
use super::failure::{Failure, require};
use super::open::{Kind, parse_selector};
use crate::broker::{Broker, ObjectKind, Rights, Subscribe, TopicName, Wants, Wildcards};

const UNSUPPORTED: SubscribeOptions =
    SubscribeOptions::GROUP_SUB.union(SubscribeOptions::SET_IDENTITY_CONTEXT);
const PRIORITY_AS_PUBLISHED: i32 = -3;

impl Conversation {
    /// Gives the handles of the subscription and of its queue. `queue` is the application's own.
    pub fn subscribe(
        &mut self,
        broker: &mut Broker,
        queue: i32,
        subscription: &mut Subscription,
        shared: bool,
    ) -> Result<(i32, i32), Failure> {
        let request = self.subscribe_request(queue, subscription, shared)?;
        let descriptor = &mut subscription.descriptor;
        let alternate = descriptor
            .options
            .contains(SubscribeOptions::ALTERNATE_USER_AUTHORITY)
            .then_some(descriptor.alternate_user);
        let existing = request
            .name
            .as_deref()
            .and_then(|name| broker.subscription_topic(name, request.durable));
        match existing.filter(|_| request.may_resume) {
            Some(topic) => self
                .authorize(broker, alternate, ObjectKind::Topic, topic, Rights::RESUME)
                .or_else(|_| {
                    self.authorize(broker, alternate, ObjectKind::Topic, topic, Rights::SUB)
                })?,
            None if request.may_create => {
                let topic = broker.topic_string(&request.topic)?;
                self.authorize(broker, alternate, ObjectKind::Topic, &topic, Rights::SUB)?;
                // The gateway puts the copies there for the subscriber, whatever the handle is open for.
                if let Some(handle) = request.destination {
                    let queue = broker.destination_name(handle, request.durable)?;
                    self.authorize(broker, alternate, ObjectKind::Queue, &queue, Rights::PUT)?;
                }
            }
            None => {}
        }

        let subscribed = broker.subscribe(self.session, &request)?;
        self.output.wait_for(subscribed.progress, 0);
        let receiving = OpenOptions::INPUT_SHARED
            | OpenOptions::BROWSE
            | OpenOptions::INQUIRE
            | OpenOptions::SAVE_ALL_CONTEXT;
        let queue = subscribed.queue.map_or(queue, |handle| {
            self.add_object(Kind::Queue(handle), receiving)
        });
        let kind = Kind::Subscription {
            handle: subscribed.subscription,
            is_durable: subscribed.is_durable,
        };
        let handle = self.add_object(kind, OpenOptions::empty());

        let record = &subscribed.record;
        descriptor.correlation_id = record.correlation_id;
        let is_resumed = request.may_resume && !request.may_create;
        let string = if is_resumed || request.topic.object.is_empty() {
            &record.filter.text
        } else {
            &request.topic.string
        };
        let name = record.name.as_deref().unwrap_or_default();
        subscription.set_strings([
            string,
            name,
            &record.user_data,
            &record.selector,
            &record.filter.text,
        ]);
        Ok((handle, queue))
    }

    fn subscribe_request(
        &mut self,
        queue: i32,
        subscription: &Subscription,
        shared: bool,
    ) -> Result<Subscribe, Failure> {
        let descriptor = &subscription.descriptor;
        let has = |option| descriptor.options.contains(option);
        if descriptor.options.intersects(UNSUPPORTED) {
            return Err(Failure::unsupported(format!(
                "subscription option {:?}",
                descriptor.options & UNSUPPORTED
            )));
        } else if descriptor.expiry != -1
            || descriptor.level != 1
            || descriptor.priority != PRIORITY_AS_PUBLISHED
        {
            return Err(Failure::unsupported(
                "a subscription with an expiry, level or priority of its own",
            ));
        }
        let may_resume = has(SubscribeOptions::RESUME) || has(SubscribeOptions::ALTER);
        require(
            may_resume || has(SubscribeOptions::CREATE),
            Reason::OPTIONS_ERROR,
            "it neither creates nor resumes a subscription",
        )?;
        require(
            !has(SubscribeOptions::WILDCARD_CHAR | SubscribeOptions::WILDCARD_TOPIC),
            Reason::OPTIONS_ERROR,
            "it names two kinds of wildcard",
        )?;
        let order = self.terms.framing.order;
        let text = |field, string| {
            subscription
                .strings
                .text(field, string, order)
                .map_err(|cause| Failure::new(Reason::SD_ERROR, cause))
        };
        let (name, user_data) = (
            text("name", descriptor.name)?,
            text("user_data", descriptor.user_data)?,
        );
        require(
            name.len() <= LONG_STRING_LENGTH_MAX,
            Reason::SUB_NAME_ERROR,
            "the subscription's name is too long",
        )?;
        require(
            user_data.len() <= LONG_STRING_LENGTH_MAX,
            Reason::SUB_USER_DATA_ERROR,
            "the subscription's user data is too long",
        )?;
        let needs_queue = has(SubscribeOptions::CREATE) && !has(SubscribeOptions::MANAGED);
        Ok(Subscribe {
            name: Some(name).filter(|name| !name.is_empty()),
            may_create: has(SubscribeOptions::CREATE),
            may_resume,
            alters: has(SubscribeOptions::ALTER),
            // Only a durable one can be there to resume, unless it is shared.
            durable: has(SubscribeOptions::DURABLE) || (!has(SubscribeOptions::CREATE) && !shared),
            shared,
            topic: TopicName {
                object: descriptor.object_name.name(),
                string: text("object_string", descriptor.object_string)?,
            },
            wildcards: if has(SubscribeOptions::WILDCARD_CHAR) {
                Wildcards::Characters
            } else {
                Wildcards::Levels
            },
            selector: parse_selector(&text("selection_string", descriptor.selection_string)?)?,
            destination: needs_queue
                .then(|| self.object(queue)?.handle())
                .transpose()?,
            correlation_id: has(SubscribeOptions::SET_CORREL_ID)
                .then_some(descriptor.correlation_id),
            user_data,
            wants: match () {
                () if has(SubscribeOptions::PUBLICATIONS_ON_REQUEST) => Wants::OnRequest,
                () if has(SubscribeOptions::NEW_PUBLICATIONS_ONLY) => Wants::NewOnly,
                () => Wants::RetainedAndNew,
            },
        })
    }

    pub fn request_retained(
        &mut self,
        broker: &mut Broker,
        handle: i32,
        request: &mut RetainedRequest,
    ) -> Result<Answer, Failure> {
        let (count, progress) = broker.request_retained(self.object(handle)?.handle()?)?;
        self.output.wait_for(progress, 0);
        request.options.count = length_field(count);
        require(
            count > 0,
            Reason::NO_RETAINED_MSG,
            "no publication is retained on the topic",
        )?;
        Ok(Answer::Done)
    }
}
