//! What the WebLogic adapter says beyond plain OpenWire. `docs/weblogic.md` lists the conventions.

use std::time::Duration;

use mqgate_codecs::openwire::reply::Exception;
use url::form_urlencoded::Serializer;

use super::connection::{Answer, Connection};
use super::failure::Failure;
use super::login::Client;
use crate::broker::{Broker, Refusal, TopicName};
use crate::config::Binding;
use crate::message::{Address, queue_name};

/// Other clients have their host's name here, which cannot hold a tilde.
const CONNECTION_ID_PREFIX: &str = "ID:wl~";
const RETURN_PREFIX: &str = "mqgate-return ";

impl Client {
    pub fn is_adapter(&self) -> bool {
        self.id.starts_with(CONNECTION_ID_PREFIX)
    }
}

/// The session's redelivery delay, if this cause of a poison acknowledgement only gives messages back.
pub(super) fn return_delay(cause: &str) -> Option<Duration> {
    let milliseconds: u64 = cause.strip_prefix(RETURN_PREFIX)?.parse().ok()?;
    // Some 49 days, which keeps any sum with the clock in range.
    Some(Duration::from_millis(milliseconds.min(u32::MAX.into())))
}

/// A queue, an alias or a remote queue. One that leads nowhere says so when it is used.
fn plain_queue(broker: &Broker, name: &str) -> Option<Binding> {
    let name = queue_name(name);
    match broker.check_address(&Address::local(&name)) {
        Err(Refusal::UnknownQueue(_) | Refusal::IsModel(_) | Refusal::IsManagerAlias(_)) => None,
        Ok(guarded) if guarded.topic.is_some() => guarded.topic.map(Binding::Topic),
        _ => Some(Binding::Queue(name)),
    }
}

fn plain_topic(broker: &Broker, name: &str) -> Option<Binding> {
    let name = TopicName {
        object: name.to_owned(),
        string: String::new(),
    };
    broker.topic_string(&name).ok().map(Binding::Topic)
}

impl Connection {
    /// A name needs no right. Its destination's are checked when that is used.
    pub fn look_up(&self, broker: &Broker, question: &str) -> Result<Answer, Failure> {
        let jndi = &self.server.settings.get().jndi;
        let (verb, name) = question.split_once(' ').unwrap_or_default();
        let (queue, topic) = (|| plain_queue(broker, name), || plain_topic(broker, name));
        let binding = match verb {
            "lookup" => jndi.look_up(name).or_else(queue).or_else(topic),
            "queue" => jndi.resource(name).or_else(queue),
            "topic" => jndi.resource(name).or_else(topic).or_else(queue),
            _ => {
                return Err(Failure::new(
                    Exception::General,
                    "this control command is not supported",
                ));
            }
        };
        let named = |name| vec![("name", name)];
        let (kind, fields) = match binding {
            Some(Binding::Queue(name)) => ("queue", named(name)),
            Some(Binding::Topic(string)) => ("topic", named(string)),
            Some(Binding::ImportedTopic(name)) => ("imported-topic", named(name)),
            Some(Binding::Factory(settings)) => ("factory", settings),
            None if jndi.is_context(name) => ("context", Vec::new()),
            None => ("none", Vec::new()),
        };
        let mut form = Serializer::new(String::new());
        Ok(Answer::Text(
            form.append_pair("kind", kind).extend_pairs(fields).finish(),
        ))
    }
}
