//! Subscribes to one filter, in a session that the broker keeps while the gateway is away.

use std::collections::VecDeque;

use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{
    Filter, Packet, PubAck, Publish, RetainForwardRule, SubAck, Subscribe, SubscribeReasonCode,
};
use tracing::warn;

use super::version::Version;
use super::{Connection, Session, envelope, properties};
use crate::bridges::Remote;
use crate::bridges::inbound::{Subscriber, WINDOW};
use crate::bridges::link::Fault;
use crate::bridges::mapping::Parcel;
use crate::config::MqttSource;
use crate::engine;

pub struct Receiver {
    connection: Connection,
    is_wrapped: bool,
    /// A resumed session's messages can come before the subscription is granted.
    early: VecDeque<Publish>,
    /// In order of arrival, which acknowledgements must keep.
    unacknowledged: VecDeque<Arrival>,
}

struct Arrival {
    /// None at QoS 0.
    packet_id: Option<u16>,
    is_skipped: bool,
}

impl Subscriber for Receiver {
    type Source = MqttSource;
    type Tag = ();

    fn name(source: &MqttSource) -> &str {
        &source.filter
    }

    fn own_source(remote: &Remote, purpose: &str) -> (String, MqttSource) {
        let filter = remote.own_name("/", purpose);
        let is_bare = false;
        (filter.clone(), MqttSource { filter, is_bare })
    }

    async fn connect(remote: &Remote, source: &MqttSource, window: u16) -> Result<Self, Fault> {
        let session = Session::Lasting { window };
        let mut connection = Connection::open(remote, "in", &source.filter, session).await?;
        if !connection.terms.session_present {
            warn!(
                peer = &*remote.peer,
                filter = ?source.filter,
                "the peer has no session for this subscription: unless it is new, messages may be lost"
            );
        }
        // Also in a resumed session, whose first connection may have ended before it subscribed.
        connection.send([subscription(&source.filter)])?;
        let mut early = VecDeque::new();
        // A broker may send a whole backlog first, which shows that the session is subscribed.
        while early.len() < WINDOW.into() {
            match connection.next().await? {
                Packet::Publish(publish) => early.push_back(publish),
                Packet::SubAck(ack) => {
                    check_grant(&ack)?;
                    break;
                }
                _ => {}
            }
        }
        Ok(Self {
            is_wrapped: connection.version == Version::V311 && !source.is_bare,
            connection,
            early,
            unacknowledged: VecDeque::new(),
        })
    }

    async fn next(&mut self) -> Result<(Parcel, ()), Fault> {
        let mut publish = self.next_publish().await?;
        let unwrapped = (self.is_wrapped).then(|| envelope::unwrap(&mut publish, engine::now()));
        let mut parcel = properties::decode(publish);
        parcel.flaw = unwrapped.and_then(Result::err).or(parcel.flaw);
        Ok((parcel, ()))
    }

    async fn acknowledge(&mut self, tags: Vec<()>) -> Result<(), Fault> {
        self.acknowledge_oldest(tags.len())
    }
}

impl Receiver {
    /// MQTT 3.1.1 sends the retained messages at every subscribe, with a flag that no other has.
    async fn next_publish(&mut self) -> Result<Publish, Fault> {
        loop {
            let packet = match self.early.pop_front() {
                Some(publish) => Packet::Publish(publish),
                None => self.connection.next().await?,
            };
            if let Packet::SubAck(ack) = &packet {
                check_grant(ack)?;
            }
            let Packet::Publish(publish) = packet else {
                continue;
            };
            let is_skipped = publish.retain && self.connection.version == Version::V311;
            self.unacknowledged.push_back(Arrival {
                packet_id: (publish.qos != QoS::AtMostOnce).then_some(publish.pkid),
                is_skipped,
            });
            if !is_skipped {
                return Ok(publish);
            }
            self.acknowledge_oldest(0)?;
        }
    }

    /// That many of those that were passed on, and the skipped ones among and behind them.
    fn acknowledge_oldest(&mut self, mut count: usize) -> Result<(), Fault> {
        let due = self.unacknowledged.iter().take_while(|arrival| {
            let is_due = arrival.is_skipped || count > 0;
            count -= usize::from(is_due && !arrival.is_skipped);
            is_due
        });
        let due = due.count();
        let ids = (self.unacknowledged.drain(..due)).filter_map(|arrival| arrival.packet_id);
        let acks = ids.map(|id| Packet::PubAck(PubAck::new(id, None)));
        self.connection.send(acks)
    }
}

pub fn subscription(filter: &str) -> Packet {
    let filter = Filter {
        retain_forward_rule: RetainForwardRule::Never,
        ..Filter::new(filter, QoS::AtLeastOnce)
    };
    Packet::Subscribe(Subscribe {
        pkid: 1,
        ..Subscribe::new(filter, None)
    })
}

pub fn check_grant(ack: &SubAck) -> Result<(), Fault> {
    match &ack.return_codes[..] {
        [SubscribeReasonCode::Success(QoS::AtLeastOnce)] => Ok(()),
        codes => Err(Fault::Link(format!(
            "the peer does not grant the subscription at QoS 1: {codes:?}"
        ))),
    }
}
