//! When a route prepares and sends its windows, which a real peer cannot see.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mqgate_codecs::mq::{Coding, Descriptor, Format};
use tokio::sync::mpsc;
use tokio::task::yield_now;

use super::Remote;
use super::link::{Fault, Link};
use super::mapping::{Parcel, Unfit};
use super::outbound::Outbound;
use super::publisher::{Answer, Publisher};
use super::status::{Direction, Monitor};
use crate::broker::definitions::SYSTEM_DEAD_LETTER_QUEUE as QUEUE;
use crate::broker::{Access, Scope};
use crate::config::{Endpoint, OutboundRoute, Protocol};
use crate::engine::{self, Client, Engine};
use crate::message::Message;

const BACKLOG: usize = 3000;
/// Of the runtime, for which a window is in flight. They are ample to prepare another.
const TURNS: usize = 500;

struct Peer {
    encoded: &'static AtomicUsize,
    /// The first window to be in flight while another is prepared.
    refuses_one: bool,
    windows: mpsc::UnboundedSender<Sent>,
}

struct Sent {
    accepted: Vec<usize>,
    encoded_meanwhile: usize,
}

impl Publisher for Peer {
    type Target = ();
    type Packet = usize;
    type Terms = &'static AtomicUsize;

    async fn connect(_: &Remote, _: &OutboundRoute<()>) -> Result<Self, Fault> {
        Err(Fault::link("the test brings its own connection"))
    }

    fn address((): &()) -> &str {
        "out"
    }

    fn reply_target() {}

    fn terms(&self) -> Self::Terms {
        self.encoded
    }

    fn encode(encoded: Self::Terms, _: String, parcel: Parcel) -> Result<usize, Unfit> {
        encoded.fetch_add(1, Relaxed);
        Ok(str::from_utf8(&parcel.body).unwrap().parse().unwrap())
    }

    async fn publish(
        &mut self,
        mut accepted: Vec<usize>,
        answers: &mut [Option<Answer>],
    ) -> Result<(), Fault> {
        let before = self.encoded.load(Relaxed);
        for _ in 0..TURNS {
            yield_now().await;
        }
        let encoded_meanwhile = self.encoded.load(Relaxed) - before;
        answers.fill(Some(Answer::Accepted));
        if encoded_meanwhile > 0 && std::mem::take(&mut self.refuses_one) {
            accepted.pop();
            answers[accepted.len()] = Some(Answer::Refused("not now".into()));
        }
        _ = self.windows.send(Sent {
            accepted,
            encoded_meanwhile,
        });
        Ok(())
    }

    async fn failure(&mut self) -> Fault {
        std::future::pending().await
    }
}

fn engine_with_backlog() -> Engine {
    let engine = Engine::without_journal();
    let mut client = Client::new(&engine);
    let handle = client.open(QUEUE, Access::OUTPUT).unwrap();
    let descriptor = Descriptor {
        coding: Coding::utf8(Format::STRING),
        ..Descriptor::default()
    };
    for number in 0..BACKLOG {
        let mut message = Message::from_mq(&descriptor, number.to_string().into(), engine::now());
        message.envelope.persistent = false;
        client.put(handle, message, Scope::Alone).unwrap();
    }
    engine
}

async fn drain(refuses_one: bool) -> Vec<Sent> {
    let remote = Remote {
        endpoint: Endpoint {
            protocol: Protocol::Mqtt,
            hosts: Vec::new(),
            login: None,
            virtual_host: "/".into(),
            tls: None,
        },
        peer: "peer".into(),
        manager: "QM1".into(),
        store: 1,
    };
    let route = OutboundRoute::new(QUEUE.into(), ());
    let mut outbound = Outbound::new(&engine_with_backlog(), &remote, &route, Default::default());
    let (windows, mut heard) = mpsc::unbounded_channel();
    let peer = Peer {
        encoded: Box::leak(Box::default()),
        refuses_one,
        windows,
    };
    let monitor = Monitor::new("peer", Direction::Outbound, Some(QUEUE));
    let hearing = async {
        let mut sent = Vec::<Sent>::new();
        while sent.iter().map(|it| it.accepted.len()).sum::<usize>() < BACKLOG {
            sent.extend(heard.recv().await);
        }
        sent
    };
    tokio::select! {
        outcome = outbound.run(peer, &monitor) => panic!("{outcome:?}"),
        sent = hearing => sent,
    }
}

#[tokio::test]
async fn the_next_window_is_prepared_while_the_peer_works() {
    let sent = drain(false).await;
    let is_prepared = |pair: &[Sent]| pair[0].encoded_meanwhile == pair[1].accepted.len();
    assert!(sent.windows(2).any(is_prepared));
}

#[tokio::test]
async fn a_prepared_window_does_not_overtake_a_refused_message() {
    let sent = drain(true).await;
    assert!(sent.iter().any(|it| it.encoded_meanwhile > 0));
    let accepted = sent.into_iter().flat_map(|it| it.accepted);
    assert!(accepted.eq(0..BACKLOG));
}
