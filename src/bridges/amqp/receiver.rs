//! Consumes from a queue.

use std::time::Duration;

use futures_util::StreamExt;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::protocol::basic::parse_properties;
use lapin::types::{FieldTable, ShortString};
use lapin::{Acker, Channel, Consumer};
use mqgate_codecs::jms::Value;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::declare::declare;
use super::frames::Envelope;
use super::{Connection, Object, properties, require, short_name};
use crate::bridges::Remote;
use crate::bridges::inbound::Subscriber;
use crate::bridges::link::{Fault, HANDOVER_PATIENCE};
use crate::bridges::mapping::{Parcel, Unfit};
use crate::config::AmqpSource;

const HANDOVER_CHECK: Duration = Duration::from_millis(50);
/// A consumer that was closed in good order is gone well before this.
const HANDOVER_QUIET: Duration = Duration::from_secs(2);
/// The properties of a dead letter that hold what could not be read.
const RAW_PROPERTIES: &str = "amqp_properties";
const RAW_KEY: &str = "amqp_routing_key";

/// Dropping it closes the connection, which puts unacknowledged messages back in their order.
pub struct Receiver {
    connection: Connection,
    _channel: Channel,
    consumer: Consumer,
}

impl Subscriber for Receiver {
    type Source = AmqpSource;
    type Tag = Acker;

    fn name(source: &AmqpSource) -> &str {
        &source.queue
    }

    fn own_source(remote: &Remote, purpose: &str) -> (String, AmqpSource) {
        let queue = remote.own_name(".", purpose);
        let declare = true;
        (queue.clone(), AmqpSource { queue, declare })
    }

    async fn connect(remote: &Remote, source: &AmqpSource, window: u16) -> Result<Self, Fault> {
        let queue = short_name(&source.queue)?;
        let connection = Connection::open(remote, &format!("receiving {queue}")).await?;
        if source.declare {
            require(&connection, Object::Queue, &queue, true).await?;
        }
        await_handover(&connection, remote, &queue).await;
        let channel = connection.create_channel().await?;
        channel
            .basic_qos(window, BasicQosOptions::default())
            .await?;
        let (tag, options) = (ShortString::default(), BasicConsumeOptions::default());
        let consumer = channel
            .basic_consume(queue, tag, options, FieldTable::default())
            .await?;
        Ok(Self {
            connection,
            _channel: channel,
            consumer,
        })
    }

    async fn next(&mut self) -> Result<(Parcel, Acker), Fault> {
        let ended = || Fault::link("the peer has ended the subscription; its queue may be gone");
        let mut delivery = self.consumer.next().await.ok_or_else(ended)??;
        let envelope = self.connection.envelopes.try_recv().map_err(Fault::link)?;
        let parsed = parse_properties(&envelope.properties[..]);
        let is_readable = parsed.is_ok() && envelope.binary_key.is_none();
        delivery.properties = parsed.map(|(_, parsed)| parsed).unwrap_or_default();
        let mut parcel = properties::decode(&delivery.properties, delivery.data.into());
        if !is_readable {
            mark_unreadable(&mut parcel, envelope);
        }
        Ok((parcel, delivery.acker))
    }

    async fn acknowledge(&mut self, mut tags: Vec<Acker>) -> Result<(), Fault> {
        if let Some(last) = tags.pop()
            && !matches!(last.ack(BasicAckOptions { multiple: true }).await, Ok(true))
        {
            // The consumer ends with the cause.
            loop {
                self.next().await?;
            }
        }
        Ok(())
    }
}

/// After a silent break, the broker keeps the old consumer and its unacknowledged messages until it
/// misses the heartbeats, and would give a new one later messages first. A consumer that outlasts
/// that time is someone else's.
async fn await_handover(connection: &Connection, remote: &Remote, queue: &ShortString) {
    let (start, mut is_logged) = (Instant::now(), false);
    // After a failure here, consuming fails too and names the cause.
    while let Ok(1..) = declare(connection, Object::Queue, queue, None).await
        && start.elapsed() < HANDOVER_PATIENCE
    {
        if !is_logged && start.elapsed() > HANDOVER_QUIET {
            is_logged = true;
            warn!(
                peer = &*remote.peer,
                queue = queue.as_str(),
                "a route waits for another consumer to go, which may be its own lost connection"
            );
        }
        sleep(HANDOVER_CHECK).await;
    }
}

fn mark_unreadable(parcel: &mut Parcel, envelope: Envelope) {
    parcel.add(RAW_PROPERTIES, Some(Value::Bytes(envelope.properties)));
    parcel.add(RAW_KEY, envelope.binary_key.map(Value::Bytes));
    parcel.flaw = Some(Unfit::header(
        "its AMQP properties or routing key cannot be read: ids and names must be UTF-8",
    ));
}
