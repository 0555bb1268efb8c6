//! Stubs: consumers inside the gateway that answer requests. One that no stub matches stays on its
//! queue, and is never hidden from other consumers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use mqgate_codecs::mq::MessageType;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tracing::{debug, warn};

use crate::broker::{Access, Delivery, Filter, Get, GetMode, Refusal, Scope, Settlement};
use crate::config::fields::{self, Field};
use crate::config::{Correlate, Reply, Stub};
use crate::engine::{Client, Engine};
use crate::message::{Address, Message, Reporter, Timestamp, id_to_text};

/// For a queue that cannot be read, as while its gets are disabled.
const RETRY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Stubs {
    /// Each with the number of requests that it has answered.
    live: Mutex<Vec<(Arc<Stub>, u32)>>,
    changed: Notify,
}

struct AnyOf(Vec<Arc<Stub>>);

impl Filter for AnyOf {
    fn accepts(&self, message: &Message, backout_count: u32) -> bool {
        let request = Request::of(message, backout_count);
        self.0.iter().any(|stub| request.matches(stub))
    }
}

impl Stubs {
    pub fn add(&self, stubs: &[Stub]) {
        self.live
            .lock()
            .extend(stubs.iter().map(|stub| (Arc::new(stub.clone()), 0)));
        self.changed.notify_one();
    }

    pub fn count(&self) -> usize {
        self.live.lock().len()
    }

    pub fn clear(&self) {
        self.live.lock().clear();
        self.changed.notify_one();
    }

    /// A handle remembers what its filter has turned down, so every change opens the queues anew.
    pub async fn serve(&self, engine: &Engine) {
        loop {
            let queues: BTreeSet<_> = self
                .live
                .lock()
                .iter()
                .map(|(stub, _)| stub.queue.clone())
                .collect();
            let all = join_all(queues.iter().map(|queue| self.serve_queue(engine, queue)));
            tokio::select! {
                biased;
                () = self.changed.notified() => {}
                _ = all, if !queues.is_empty() => {}
            }
        }
    }

    async fn serve_queue(&self, engine: &Engine, queue: &str) {
        let mut last = None;
        loop {
            if let Err(refusal) = self.answer_all(Client::new(engine), queue).await {
                if last.as_ref() != Some(&refusal) {
                    warn!(queue, "a stub cannot go on: {refusal}");
                }
                last = Some(refusal);
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    async fn answer_all(&self, mut client: Client, queue: &str) -> Result<(), Refusal> {
        let handle = client.open(queue, Access::INPUT)?;
        let own = self
            .live
            .lock()
            .iter()
            .map(|(stub, _)| Arc::clone(stub))
            .filter(|stub| stub.queue == queue)
            .collect();
        client.with(|broker, _| broker.filter(handle, Arc::new(AnyOf(own))));
        loop {
            let get = Get {
                wait: true,
                joins_segments: true,
                ..Get::one(GetMode::Take)
            };
            for delivery in client.get(handle, get, None).await? {
                let Some(stub) = self.choose(queue, &delivery) else {
                    return Ok(());
                };
                match reply(&mut client, &stub, &delivery.message) {
                    Ok(()) => client.settle(&delivery, Settlement::Consumed(Scope::Transaction))?,
                    Err(refusal) => {
                        warn!(
                            queue,
                            "a stub cannot reply, and dead-letters the request: {refusal}"
                        );
                        client.change(|broker, session| broker.rollback(session))?;
                        client.settle(&delivery, Settlement::Undeliverable(refusal.reason()))?;
                    }
                }
                client.commit().await?;
            }
        }
    }

    /// The first that matches. It ends with its last answer.
    fn choose(&self, queue: &str, delivery: &Delivery) -> Option<Arc<Stub>> {
        let request = Request::of(&delivery.message, delivery.backout_count);
        let mut live = self.live.lock();
        let index = live
            .iter()
            .position(|(stub, _)| stub.queue == queue && request.matches(stub))?;
        let (stub, answered) = live.get_mut(index)?;
        *answered = answered.saturating_add(1);
        let stub = Arc::clone(stub);
        if stub.times == Some(*answered) {
            live.remove(index);
            self.changed.notify_one();
        }
        debug!(
            queue,
            id = id_to_text(&delivery.message.envelope.message_id),
            "a stub answers"
        );
        Some(stub)
    }
}

struct Request<'a> {
    message: &'a Message,
    backout_count: u32,
    fields: Vec<Field>,
}

impl<'a> Request<'a> {
    fn of(message: &'a Message, backout_count: u32) -> Self {
        let fields = fields::observe(message, backout_count, Timestamp(0));
        Self {
            message,
            backout_count,
            fields,
        }
    }

    fn matches(&self, stub: &Stub) -> bool {
        // Text is often sent as bytes with no format.
        let text = self.fields.iter().find_map(|field| match field {
            Field::Text(text) => Some(text.as_str()),
            Field::Bytes(bytes) => str::from_utf8(bytes).ok(),
            _ => None,
        });
        let has = |field: &Field| match field {
            Field::Text(wanted) => text == Some(wanted),
            _ => self.fields.contains(field),
        };
        stub.body.iter().all(has)
            && (stub.contains.as_ref())
                .is_none_or(|part| text.is_some_and(|text| text.contains(part)))
            && (stub.selector.as_ref())
                .is_none_or(|selector| self.message.matches(selector, self.backout_count))
    }
}

fn reply(client: &mut Client, stub: &Stub, request: &Message) -> Result<(), Refusal> {
    for reply in &stub.replies {
        let to = reply
            .to
            .as_deref()
            .map_or_else(|| request.envelope.reply_to.clone(), Address::local);
        if to.queue.is_empty() {
            return Err(Refusal::MissingReplyQueue);
        }
        client.change(|broker, session| {
            let now = broker.now();
            // The reply's own fields were tried when they were read.
            let mut message = fields::build(&fields_of(reply, request), now)
                .map_err(|_| Refusal::WrongKindOfObject)?;
            message.envelope.origin = Reporter {
                manager: &broker.manager().name,
                now,
            }
            .origin();
            message.envelope.deliver_at = stub.delay.map(|delay| now + delay);
            let handle = broker.open(session, &to, Access::OUTPUT)?;
            let accepted = match broker.put(handle, message.clone(), Scope::Transaction) {
                Err(Refusal::PersistentOnTemporary(_)) => {
                    message.envelope.persistent = false;
                    broker.put(handle, message, Scope::Transaction)
                }
                outcome => outcome,
            };
            broker.close(handle);
            Ok(accepted?.progress)
        })?;
    }
    Ok(())
}

/// What a reply takes from its request, and then its own fields.
fn fields_of(reply: &Reply, request: &Message) -> Vec<Field> {
    let envelope = &request.envelope;
    let (message_id, correlation_id) = match request.to_jms() {
        Ok(content) => (content.message_id, content.correlation_id),
        Err(_) => (
            Some(id_to_text(&envelope.message_id)),
            Some(id_to_text(&envelope.correlation_id)),
        ),
    };
    let (passed, asked) = envelope.answer_ids(&message_id, &correlation_id);
    let passed = passed.map(|_| Field::MessageId(id_to_text(&envelope.message_id)));
    let correlation = match reply.correlate {
        Correlate::ReportOptions => asked.clone(),
        Correlate::MessageId => message_id,
        Correlate::CorrelationId => correlation_id,
        Correlate::None => None,
    };
    let mut fields = vec![
        Field::Type(MessageType::REPLY),
        Field::Priority(envelope.priority),
        Field::Persistent(envelope.persistent),
    ];
    fields.extend(correlation.map(Field::CorrelationId));
    fields.extend(passed);
    fields.extend_from_slice(&reply.fields);
    fields
}
