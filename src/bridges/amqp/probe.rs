//! What `mqgate check --connect` tries on an AMQP peer. Nothing is created, routed or delivered.
//!
//! RabbitMQ checks a right before it checks arguments. So a request with an invalid argument is
//! never carried out, and its error tells whether the login has the right.

use lapin::BasicProperties;
use lapin::options::{BasicConsumeOptions, BasicPublishOptions};
use lapin::protocol::AMQPSoftError::{NOTFOUND, PRECONDITIONFAILED};
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::types::{AMQPValue, FieldTable, ShortString};

use super::declare::{Object, declare};
use super::frames::Product;
use super::{Connection, Receiver, Sender, is_error, short_name};
use crate::bridges::inbound::Subscriber;
use crate::bridges::link::{Fault, PATIENCE, within};
use crate::bridges::probe::{Findings, Verdict};
use crate::bridges::{Remote, inbox_names};
use crate::config::{AmqpPeer, AmqpTarget, template};

pub async fn probe(remote: &Remote, peer: &AmqpPeer, findings: &mut Findings) {
    let connect = async |remote: &Remote| Connection::open(remote, "check").await;
    let Some(connection) = findings.log_in(remote, connect).await else {
        return;
    };
    for route in &peer.outbound {
        probe_target(&connection, &route.target, findings).await;
    }
    let own = inbox_names::<Sender, _>(peer).into_iter();
    let own: Vec<_> = own
        .map(|last| Receiver::own_source(remote, last).1)
        .collect();
    let sources = peer.inbound.iter().map(|route| &route.source);
    for source in sources.chain(&own) {
        let queue = &source.queue;
        probe_object(&connection, Object::Queue, queue, source.declare, findings).await;
        let subject = format!("read queue {queue:?}");
        findings.test(subject, may_read(&connection, queue)).await;
    }
    let closing = async { Ok(connection.close(REPLY_SUCCESS, "checked".into()).await?) };
    _ = within(PATIENCE, closing).await;
}

async fn probe_target(connection: &Connection, target: &AmqpTarget, findings: &mut Findings) {
    let (exchange, key) = (&target.exchange, &target.routing_key);
    let fixed_key = template::fill(key, |_| None).ok();
    let routing = format!("route {key:?}");
    if !exchange.is_empty() {
        probe_object(
            connection,
            Object::Exchange,
            exchange,
            target.declare,
            findings,
        )
        .await;
        let cause = "AMQP does not show an exchange's bindings";
        findings.add(routing, Verdict::Untested(cause.into()));
    } else if let Some(queue) = &fixed_key {
        probe_object(connection, Object::Queue, queue, target.declare, findings).await;
    } else {
        findings.add(
            routing,
            Verdict::Untested("the key depends on the message".into()),
        );
    }
    let subject = match exchange.as_str() {
        "" => "publish to the default exchange".to_owned(),
        name => format!("publish to exchange {name:?}"),
    };
    let trial = may_publish(connection, exchange, fixed_key.as_ref().unwrap_or(key));
    findings.test(subject, trial).await;
}

async fn probe_object(
    connection: &Connection,
    object: Object,
    name: &str,
    may_create: bool,
    findings: &mut Findings,
) {
    let (noun, argument) = match object {
        Object::Queue => ("queue", "x-max-length"),
        Object::Exchange => ("exchange", "alternate-exchange"),
    };
    let verb = if may_create {
        "find or declare"
    } else {
        "find"
    };
    let trial = async {
        let name = short_name(name)?;
        match declare(connection, object, &name, None).await {
            Err(error) if may_create && is_error(&error, NOTFOUND) => {
                let declaring =
                    async |invalid| declare(connection, object, &name, Some(invalid)).await;
                has_right(connection, argument, declaring).await
            }
            outcome => Ok(outcome.map(|_| Verdict::Ok)?),
        }
    };
    findings
        .test(format!("{verb} {noun} {name:?}"), trial)
        .await;
}

async fn may_read(connection: &Connection, queue: &str) -> Result<Verdict, Fault> {
    let (queue, channel) = (short_name(queue)?, connection.create_channel().await?);
    let (tag, options) = (ShortString::default(), BasicConsumeOptions::default());
    let consuming = async |invalid| channel.basic_consume(queue, tag, options, invalid).await;
    has_right(connection, "x-priority", consuming).await
}

/// `argument` is one that cannot be a boolean.
async fn has_right<T>(
    connection: &Connection,
    argument: &str,
    request: impl AsyncFnOnce(FieldTable) -> lapin::Result<T>,
) -> Result<Verdict, Fault> {
    if connection.product == Product::Other {
        return Ok(Verdict::Untested("the peer is not RabbitMQ".into()));
    }
    let mut invalid = FieldTable::default();
    invalid.insert(short_name(argument)?, AMQPValue::Boolean(true));
    match request(invalid).await {
        Err(error) if !is_error(&error, PRECONDITIONFAILED) && !is_error(&error, NOTFOUND) => {
            Err(error.into())
        }
        _ => Ok(Verdict::Ok),
    }
}

/// In a transaction that is rolled back, a publish is checked but reaches no queue.
async fn may_publish(connection: &Connection, exchange: &str, key: &str) -> Result<Verdict, Fault> {
    const RETRIES: usize = 20;
    let (exchange, key) = (short_name(exchange)?, short_name(key)?);
    let trial = async || {
        let channel = connection.create_channel().await?;
        channel.tx_select().await?;
        let (options, properties) = (BasicPublishOptions::default(), BasicProperties::default());
        (channel.basic_publish(exchange.clone(), key.clone(), options, &[], properties)).await?;
        channel.tx_rollback().await
    };
    // If a refusal closes the channel before the rollback is asked for, lapin does not say why.
    let hides_cause =
        |error: &lapin::Error| matches!(error.kind(), lapin::ErrorKind::InvalidChannelState(..));
    let mut outcome = trial().await;
    for _ in 0..RETRIES {
        if outcome.as_ref().is_err_and(hides_cause) {
            outcome = trial().await;
        }
    }
    match outcome {
        Ok(()) => Ok(Verdict::Ok),
        // The right is checked first, and a missing exchange has a finding of its own.
        Err(error) if is_error(&error, NOTFOUND) => Ok(Verdict::Ok),
        Err(error) => Err(error.into()),
    }
}
