//! Uses a peer as one of its applications would, for a scenario's steps.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::timeout;

use super::inbound::Subscriber;
use super::link::{Fault, PATIENCE, within};
use super::mapping::Parcel;
use super::publisher::{Answer, Publisher};
use super::{Remote, amqp, mqtt};
use crate::config::{AmqpSource, MqttSource, OutboundRoute, Peer};

const WINDOW: u16 = 100;

/// An address is a queue on AMQP's default exchange, or an MQTT topic.
pub struct Visitor {
    remote: Remote,
    ends: Ends,
}

enum Ends {
    Amqp(Box<amqp::Sender>, BTreeMap<String, amqp::Receiver>),
    Mqtt(Box<mqtt::Sender>, BTreeMap<String, mqtt::Receiver>),
}

impl Visitor {
    pub async fn connect(peer: &Peer) -> Result<Self, String> {
        let remote = Remote {
            endpoint: peer.endpoint().clone(),
            peer: peer.name().into(),
            manager: "test".to_owned(),
            store: fastrand::u64(..),
        };
        let ends = match peer {
            Peer::Amqp(_) => sender(&remote)
                .await
                .map(|sender| Ends::Amqp(sender, BTreeMap::new())),
            Peer::Mqtt(_) => sender(&remote)
                .await
                .map(|sender| Ends::Mqtt(sender, BTreeMap::new())),
        };
        let ends = ends.map_err(|fault| fault.to_string())?;
        Ok(Self { remote, ends })
    }

    /// From now on, the peer keeps what is sent to the address. A missing queue is declared.
    pub async fn listen(&mut self, address: &str) -> Result<(), String> {
        let (remote, name) = (&self.remote, address.to_owned());
        let listening = match &mut self.ends {
            Ends::Amqp(_, all) => {
                listen(
                    all,
                    remote,
                    AmqpSource {
                        queue: name,
                        declare: true,
                    },
                )
                .await
            }
            Ends::Mqtt(_, all) => {
                listen(
                    all,
                    remote,
                    MqttSource {
                        filter: name,
                        is_bare: true,
                    },
                )
                .await
            }
        };
        listening.map_err(|fault| fault.to_string())
    }

    /// Gives the cause if the peer does not take it.
    pub async fn send(&mut self, address: &str, parcel: Parcel) -> Result<Option<String>, String> {
        let sending = match &mut self.ends {
            Ends::Amqp(sender, _) => send(&mut **sender, address, parcel).await,
            Ends::Mqtt(sender, _) => send(&mut **sender, address, parcel).await,
        };
        sending.map_err(|fault| fault.to_string())
    }

    pub async fn receive(
        &mut self,
        address: &str,
        wait: Duration,
    ) -> Result<Option<Parcel>, String> {
        self.listen(address).await?;
        let receiving = match &mut self.ends {
            Ends::Amqp(_, all) => receive(all.get_mut(address), wait).await,
            Ends::Mqtt(_, all) => receive(all.get_mut(address), wait).await,
        };
        receiving.map_err(|fault| fault.to_string())
    }
}

async fn sender<P: Publisher>(remote: &Remote) -> Result<Box<P>, Fault> {
    let route = OutboundRoute::new("steps".to_owned(), P::reply_target());
    within(PATIENCE, P::connect(remote, &route))
        .await
        .map(Box::new)
}

async fn listen<S: Subscriber>(
    all: &mut BTreeMap<String, S>,
    remote: &Remote,
    source: S::Source,
) -> Result<(), Fault> {
    if !all.contains_key(S::name(&source)) {
        let subscriber = within(PATIENCE, S::connect(remote, &source, WINDOW)).await?;
        all.insert(S::name(&source).to_owned(), subscriber);
    }
    Ok(())
}

async fn send<P: Publisher>(
    sender: &mut P,
    address: &str,
    parcel: Parcel,
) -> Result<Option<String>, Fault> {
    let packet = match P::encode(sender.terms(), address.to_owned(), parcel) {
        Ok(packet) => packet,
        Err(unfit) => return Ok(Some(unfit.cause)),
    };
    let mut answers = [None];
    sender.publish(vec![packet], &mut answers).await?;
    match answers {
        [Some(Answer::Accepted)] => Ok(None),
        [Some(Answer::Unroutable)] => Ok(Some(
            "the peer has no queue or subscriber for it".to_owned(),
        )),
        [Some(Answer::Refused(cause))] => Ok(Some(cause)),
        [None] => Err(Fault::stalled()),
    }
}

async fn receive<S: Subscriber>(
    subscriber: Option<&mut S>,
    wait: Duration,
) -> Result<Option<Parcel>, Fault> {
    let Some(subscriber) = subscriber else {
        return Ok(None);
    };
    let Ok(next) = timeout(wait, subscriber.next()).await else {
        return Ok(None);
    };
    let (parcel, tag) = next?;
    subscriber.acknowledge(vec![tag]).await?;
    Ok(Some(parcel))
}
