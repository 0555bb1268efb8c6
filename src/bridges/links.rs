//! The routes' tasks. A reload ends those that it changes, and leaves the others alone.

use std::any::Any;
use std::collections::BTreeMap;

use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use super::inbound::{Inbound, Purpose, Subscriber};
use super::intake::Destination;
use super::invitations::{Inbox, Inboxes};
use super::link::{Link, keep_connected};
use super::outbound::Outbound;
use super::publisher::Publisher;
use super::status::Monitor;
use super::{Direction, RECEIPTS, Remote, Status, amqp, inbox_names, mqtt, outbound_routes};
use crate::config::{Peer, PeerOf};
use crate::engine::Engine;

pub struct Links {
    engine: Engine,
    status: Status,
    running: Vec<Running>,
    /// By peer and inbox. They outlive the inboxes' tasks, as the routes that watch them may.
    listening: BTreeMap<(String, &'static str), watch::Sender<bool>>,
}

struct Running {
    /// All that the task was made from.
    settings: Box<dyn Any + Send>,
    monitor: Monitor,
    task: AbortHandle,
}

impl Links {
    pub fn new(engine: &Engine) -> Self {
        Self {
            engine: engine.clone(),
            status: Status::default(),
            running: Vec::new(),
            listening: BTreeMap::new(),
        }
    }

    pub fn status(&self) -> Status {
        self.status.clone()
    }

    /// Runs these routes and no others. The tasks never end, and may be cancelled at any point.
    /// All tasks share one thread, so one that is ended here takes no further step.
    pub fn set(&mut self, peers: &[Peer], tasks: &mut JoinSet<()>) {
        let mut change = Change {
            earlier: std::mem::take(&mut self.running),
            links: self,
            tasks,
        };
        for peer in peers {
            match peer {
                Peer::Amqp(peer) => change.add_peer::<amqp::Sender, amqp::Receiver>(peer),
                Peer::Mqtt(peer) => change.add_peer::<mqtt::Sender, mqtt::Receiver>(peer),
            }
        }
        for Running { monitor, task, .. } in change.earlier {
            task.abort();
            monitor.ended();
        }
        (self.listening).retain(|(name, _), _| peers.iter().any(|peer| peer.name() == name));
        (self.status).list(self.running.iter().map(|link| link.monitor.clone()));
    }
}

struct Change<'a> {
    links: &'a mut Links,
    tasks: &'a mut JoinSet<()>,
    /// Those that are not known to stay.
    earlier: Vec<Running>,
}

impl Change<'_> {
    fn add_peer<P: Publisher, S: Subscriber>(&mut self, peer: &PeerOf<P::Target, S::Source>) {
        let engine = self.links.engine.clone();
        let remote = engine.with(|broker| Remote {
            endpoint: peer.endpoint.clone(),
            peer: peer.name.as_str().into(),
            manager: broker.manager().name.clone(),
            store: broker.store().0,
        });
        let (mut inboxes, mut listeners) = (Inboxes::default(), Vec::new());
        for last in inbox_names::<P, _>(peer) {
            let (name, source) = S::own_source(&remote, last);
            let listening = self.links.listening.entry((peer.name.clone(), last));
            let listening = listening.or_default().clone();
            let inbox = match last {
                RECEIPTS => &mut inboxes.receipts,
                _ => &mut inboxes.replies,
            };
            let is_listening = listening.subscribe();
            *inbox = Some(Inbox { name, is_listening });
            listeners.push((last, source, listening));
        }

        for route in &outbound_routes::<P, _>(peer) {
            let inboxes = inboxes.for_route::<P>(route);
            let settings = (
                route.clone(),
                inboxes.receipts.is_some(),
                inboxes.replies.is_some(),
            );
            self.add(
                &remote,
                Direction::Outbound,
                Some(&route.queue),
                settings,
                || Outbound::<P>::new(&engine, &remote, route, inboxes),
            );
        }
        for route in &peer.inbound {
            self.add(
                &remote,
                Direction::Inbound,
                Some(route.local.name()),
                route.clone(),
                || {
                    let purpose = Purpose::Messages(Destination::of(route, S::name(&route.source)));
                    Inbound::<S>::new(&engine, &remote, route.source.clone(), purpose)
                },
            );
        }
        for (last, source, listening) in listeners {
            let (direction, purpose): (_, fn(_) -> _) = match last {
                RECEIPTS => (Direction::Receipts, Purpose::Receipts),
                _ => (Direction::Replies, Purpose::Replies),
            };
            self.add(&remote, direction, None, last, || {
                listening.send_replace(false);
                Inbound::<S>::new(&engine, &remote, source, purpose(listening))
            });
        }
    }

    fn add<S: PartialEq + Send + 'static, L: Link + 'static>(
        &mut self,
        remote: &Remote,
        direction: Direction,
        queue: Option<&str>,
        settings: S,
        make: impl FnOnce() -> L,
    ) {
        let settings = (remote.clone(), settings);
        let is_same = |link: &Running| link.settings.downcast_ref() == Some(&settings);
        let link = match self.earlier.iter().position(is_same) {
            Some(index) => self.earlier.remove(index),
            None => {
                let monitor = Monitor::new(&remote.peer, direction, queue);
                Running {
                    settings: Box::new(settings),
                    task: self.tasks.spawn(keep_connected(
                        make(),
                        monitor.clone(),
                        self.links.engine.clone(),
                    )),
                    monitor,
                }
            }
        };
        self.links.running.push(link);
    }
}
