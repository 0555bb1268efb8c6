//! Publishes to an exchange, with confirms.

use std::future::ready;
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, Stream, StreamExt};
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::protocol::{AMQPErrorKind, AMQPHardError};
use lapin::types::{AMQPValue, ShortString};
use lapin::{BasicProperties, Channel, Event, PublisherConfirm};

use super::{Connection, Object, properties, protocol_error, require, short_name};
use crate::bridges::Remote;
use crate::bridges::link::Fault;
use crate::bridges::mapping::{Parcel, Unfit, ids};
use crate::bridges::publisher::{Answer, Publisher};
use crate::config::{AmqpTarget, OutboundRoute, template};

/// RabbitMQ returns a mandatory message for such an address even when it has delivered it.
const DIRECT_REPLY: &str = "amq.rabbitmq.reply-to.";

/// With its routing key.
type Packet = (ShortString, BasicProperties, Bytes);
/// With the delivery id of its message.
type Confirm = (Option<AMQPValue>, PublisherConfirm);

pub struct Sender {
    channel: Arc<Channel>,
    events: Pin<Box<dyn Stream<Item = Event> + Send>>,
    connection: Connection,
    exchange: ShortString,
}

impl Sender {
    fn is_direct_reply(&self, routing_key: &ShortString) -> bool {
        self.exchange.is_empty() && routing_key.as_str().starts_with(DIRECT_REPLY)
    }

    /// Gives a confirm for each packet before the first that fails.
    ///
    /// lapin queues a publish when it is first polled, and ends it when its thread has written it.
    /// To await each in turn would cost two changes of thread and a write for every message.
    fn send(
        &self,
        packets: Vec<Packet>,
    ) -> impl Future<Output = (Vec<Confirm>, lapin::Result<()>)> + use<> {
        let mut publishes = Vec::new();
        for (routing_key, properties, body) in packets {
            let id = properties::delivery_id(&properties);
            let (channel, exchange) = (Arc::clone(&self.channel), self.exchange.clone());
            let options = BasicPublishOptions {
                mandatory: !self.is_direct_reply(&routing_key),
                immediate: false,
            };
            let mut publish = async move {
                let publish =
                    channel.basic_publish(exchange, routing_key, options, &body, properties);
                Ok((id, publish.await?))
            }
            .boxed();
            let outcome = (&mut publish).now_or_never();
            let has_failed = matches!(outcome, Some(Err(_)));
            publishes.push(outcome.map_or(publish, |outcome| ready(outcome).boxed()));
            if has_failed {
                break;
            }
        }
        async move {
            let mut confirms = Vec::new();
            for publish in publishes {
                match publish.await {
                    Ok(confirm) => confirms.push(confirm),
                    Err(error) => return (confirms, Err(error)),
                }
            }
            (confirms, Ok(()))
        }
    }
}

impl Publisher for Sender {
    type Target = AmqpTarget;
    type Packet = Packet;
    /// The largest frame.
    type Terms = u32;

    async fn connect(remote: &Remote, route: &OutboundRoute<AmqpTarget>) -> Result<Self, Fault> {
        let target = &route.target;
        let exchange = short_name(&target.exchange)?;

        let connection = Connection::open(remote, &format!("sending {}", route.queue)).await?;
        if !exchange.is_empty() {
            require(&connection, Object::Exchange, &exchange, target.declare).await?;
        } else if target.declare {
            let name = template::fill(&target.routing_key, |_| None).map_err(Fault::link)?;
            require(&connection, Object::Queue, &short_name(&name)?, true).await?;
        }
        let events = Box::pin(connection.events_listener());
        let channel = connection.create_channel().await?;
        channel
            .confirm_select(ConfirmSelectOptions::default())
            .await?;
        Ok(Self {
            channel: Arc::new(channel),
            events,
            connection,
            exchange,
        })
    }

    fn address(target: &AmqpTarget) -> &str {
        &target.routing_key
    }

    fn reply_target() -> AmqpTarget {
        AmqpTarget::default()
    }

    fn terms(&self) -> u32 {
        self.connection.configuration().frame_max()
    }

    fn encode(frame_max: u32, address: String, parcel: Parcel) -> Result<Self::Packet, Unfit> {
        let routing_key = ids::is_short(&address).then(|| ShortString::try_new(address).ok());
        let routing_key = routing_key.flatten().ok_or_else(|| {
            Unfit::address("its routing key is over 255 bytes long, or has a NUL")
        })?;
        let (properties, body) = properties::encode(parcel, frame_max)?;
        Ok((routing_key, properties, body))
    }

    /// lapin attaches a returned message to whichever confirm completes next. So no answer is
    /// certain until all are in, and a return is known by the delivery id inside it.
    async fn publish(
        &mut self,
        packets: Vec<Self::Packet>,
        answers: &mut [Option<Answer>],
    ) -> Result<(), Fault> {
        // A sender chooses such an address, and RabbitMQ 3 crashes on one that is malformed.
        let has_direct_reply = packets.iter().any(|(key, ..)| self.is_direct_reply(key));
        let crash = AMQPErrorKind::Hard(AMQPHardError::INTERNALERROR);
        let fault = |error: lapin::Error| match protocol_error(&error) {
            Some(kind) if has_direct_reply && *kind == crash => Fault::Objection(error.to_string()),
            _ => error.into(),
        };
        let (confirms, sending) = self.send(packets).await;
        // If the channel has closed, an earlier confirm knows why.
        let (mut confirmed, mut returned) = (Vec::new(), Vec::new());
        for (id, confirm) in confirms {
            let confirmation = confirm.await.map_err(fault)?;
            confirmed.push((id, confirmation.is_ack()));
            let message = confirmation.take_message();
            returned.extend(message.map(|it| properties::delivery_id(&it.delivery.properties)));
        }
        sending.map_err(fault)?;
        for (answer, (id, is_ack)) in answers.iter_mut().zip(confirmed) {
            *answer = Some(if returned.contains(&id) {
                Answer::Unroutable
            } else if is_ack {
                Answer::Accepted
            } else {
                Answer::Refused("the peer refuses the message; its queue may be full".into())
            });
        }
        Ok(())
    }

    async fn failure(&mut self) -> Fault {
        loop {
            match self.events.next().await {
                Some(Event::Error(error)) => return Fault::link(error),
                Some(_) => {}
                None => return Fault::link("the connection has closed"),
            }
        }
    }

    fn blocked_probe(&self) -> Box<dyn Fn() -> bool + Send> {
        let status = self.connection.status().clone();
        Box::new(move || status.blocked())
    }
}
