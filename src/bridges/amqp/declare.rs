//! Finds or creates a peer's queues and exchanges.

use lapin::ExchangeKind;
use lapin::options::{ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::protocol::AMQPSoftError;
use lapin::types::{AMQPValue, FieldTable, ShortString};

use super::frames::Product;
use super::{Connection, is_error};
use crate::bridges::link::Fault;

#[derive(Clone, Copy)]
pub enum Object {
    Queue,
    Exchange,
}

/// Checks that the object exists, or creates it. One that exists is used as it is, since declaring
/// it with other arguments would fail.
pub async fn require(
    connection: &Connection,
    object: Object,
    name: &ShortString,
    may_create: bool,
) -> Result<(), Fault> {
    match declare(connection, object, name, None).await {
        Err(error) if may_create && is_error(&error, AMQPSoftError::NOTFOUND) => {
            let arguments = match object {
                Object::Queue => queue_arguments(connection.product),
                Object::Exchange => FieldTable::default(),
            };
            declare(connection, object, name, Some(arguments)).await?
        }
        outcome => outcome?,
    };
    Ok(())
}

/// RabbitMQ 4 drops a message after 20 lost connections unless its limit is lifted. Given the same
/// argument, RabbitMQ 3 drops it after the first.
fn queue_arguments(product: Product) -> FieldTable {
    let mut arguments = FieldTable::default();
    if let Product::RabbitMq { major } = product {
        let quorum = AMQPValue::LongString("quorum".into());
        arguments.insert("x-queue-type".into(), quorum);
        if major >= 4 {
            arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(-1));
        }
    }
    arguments
}

/// Without arguments, it only looks. Gives the number of a queue's consumers.
pub async fn declare(
    connection: &Connection,
    object: Object,
    name: &ShortString,
    arguments: Option<FieldTable>,
) -> lapin::Result<u32> {
    // A failure closes the channel.
    let channel = connection.create_channel().await?;
    let (name, passive) = (name.clone(), arguments.is_none());
    let arguments = arguments.unwrap_or_default();
    match object {
        Object::Queue => {
            let options = QueueDeclareOptions {
                passive,
                durable: true,
                ..QueueDeclareOptions::default()
            };
            let queue = channel.queue_declare(name, options, arguments).await?;
            Ok(queue.consumer_count())
        }
        Object::Exchange => {
            let options = ExchangeDeclareOptions {
                passive,
                durable: true,
                ..ExchangeDeclareOptions::default()
            };
            let declaring = channel.exchange_declare(name, ExchangeKind::Topic, options, arguments);
            declaring.await.map(|()| 0)
        }
    }
}
