//! Consumes from a queue.

use futures_util::StreamExt;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::types::{FieldTable, ShortString};
use lapin::{Acker, Channel, Connection, Consumer};

use super::{Object, connect, properties, require, short_name};
use crate::bridges::Remote;
use crate::bridges::inbound::Subscriber;
use crate::bridges::link::Fault;
use crate::bridges::mapping::Parcel;
use crate::config::AmqpSource;

/// Dropping it closes the connection, which puts unacknowledged messages back in their order.
pub struct Receiver {
    _connection: Connection,
    _channel: Channel,
    consumer: Consumer,
}

impl Subscriber for Receiver {
    type Source = AmqpSource;
    type Tag = Acker;

    fn receipt_source(remote: &Remote) -> (String, AmqpSource) {
        let queue = remote.own_name(".", "receipts");
        let declare = true;
        (queue.clone(), AmqpSource { queue, declare })
    }

    async fn connect(remote: &Remote, source: &AmqpSource, window: u16) -> Result<Self, Fault> {
        let queue = short_name(&source.queue)?;
        let connection = connect(remote, &format!("receiving {queue}")).await?;
        if source.declare {
            require(&connection, Object::Queue, &queue, true).await?;
        }
        let channel = connection.create_channel().await?;
        channel
            .basic_qos(window, BasicQosOptions::default())
            .await?;
        let (tag, options) = (ShortString::default(), BasicConsumeOptions::default());
        let consumer = channel
            .basic_consume(queue, tag, options, FieldTable::default())
            .await?;
        Ok(Self {
            _connection: connection,
            _channel: channel,
            consumer,
        })
    }

    async fn next(&mut self) -> Result<(Parcel, Acker), Fault> {
        let ended = || Fault::link("the peer has ended the subscription; its queue may be gone");
        let delivery = self.consumer.next().await.ok_or_else(ended)??;
        let parcel = properties::decode(&delivery.properties, delivery.data.into());
        Ok((parcel, delivery.acker))
    }

    async fn acknowledge(&mut self, mut tags: Vec<Acker>) -> Result<(), Fault> {
        if let Some(last) = tags.pop()
            && !matches!(last.ack(BasicAckOptions { multiple: true }).await, Ok(true))
        {
            // The consumer ends with the cause, which may be an unreadable message.
            loop {
                self.next().await?;
            }
        }
        Ok(())
    }
}
