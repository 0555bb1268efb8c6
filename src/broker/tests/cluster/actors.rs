//! The clients of a random history. Each takes one step at a time, and connects again after a loss.

use std::collections::BTreeSet;

use fastrand::Rng;
use mqgate_codecs::jms::Xid;
use mqgate_codecs::mq::{Id, MessageFlags, ReportOptions};

use super::checker::*;
use super::rig::*;
use crate::broker::tests::rig::*;
use crate::broker::tests::topics::durable;
use crate::broker::*;
use crate::message::{Message, Timestamp};

pub struct World {
    pub cluster: Cluster,
    pub checker: Checker,
    pub rng: Rng,
    /// Nothing more is put or rolled back, and no client leaves.
    pub is_calm: bool,
    pub subscription: Subscribe,
    /// What the peer has yet to be sure that it has said.
    pub receipts: Vec<Receipt>,
    /// The branches that the transaction manager remembers. It rolls back any other that it finds.
    remembered: BTreeSet<Xid>,
    next: [u32; STREAMS.len()],
}

impl World {
    pub fn new(cluster: Cluster, mut rng: Rng) -> Self {
        Self {
            cluster,
            checker: Checker::default(),
            is_calm: false,
            subscription: Subscribe {
                shared: rng.bool(),
                ..durable("d", TOPIC, "")
            },
            rng,
            receipts: Vec::new(),
            remembered: BTreeSet::new(),
            next: [0; STREAMS.len()],
        }
    }

    fn happens(&mut self, percent: u8) -> bool {
        !self.is_calm && self.rng.u8(..100) < percent
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Producer,
    Consumer,
    /// The outbound half of a route, and the half that takes its receipts.
    Route,
    Receipts,
    /// The transaction manager's search for branches in doubt.
    Recovery,
}

#[derive(Clone, Debug)]
enum State {
    Idle,
    Getting,
    Forwarding(Box<Delivery>),
    Telling(Receipt),
    Worked,
    Preparing,
    /// The manager has logged whether the branch commits, and repeats that until it is answered.
    Decided(bool),
    Ending(bool),
}

#[derive(Debug)]
pub struct Actor {
    role: Role,
    stream: usize,
    pub client: Option<Client>,
    state: State,
    is_pending: bool,
    items: Vec<Item>,
    branch: Option<Xid>,
}

fn id_of(stream: usize, number: u32) -> Id {
    Id::new(format!("{stream} {number}").as_bytes())
}

fn message((stream, number): Item, end_of_life: Timestamp) -> Message {
    let reports = ReportOptions::EXPIRATION_WITH_DATA
        | ReportOptions::EXCEPTION_WITH_DATA
        | ReportOptions::DISCARD_MSG;
    let message = tracked(&format!("{stream} {number}")).asking(reports);
    let (unit, part) = (number / PARTS, number % PARTS + 1);
    match STREAMS[stream].1 {
        Kind::Loose => message,
        Kind::Expiring => message.with(|it| it.expires_at = Some(end_of_life)),
        Kind::Ordered => message.keyed(&stream.to_string()),
        Kind::Work => message.part_of(&format!("{stream} {unit}"), part as i32, part == PARTS),
        Kind::Reply => message.with(|it| it.correlation_id = id_of(stream, 0)),
        Kind::Group => message.with(|it| {
            (it.grouping.group_id, it.grouping.sequence) = (id_of(stream, unit), part as i32);
            it.grouping.flags = MessageFlags::IN_GROUP;
            (it.grouping.flags).set(MessageFlags::LAST_IN_GROUP, part == PARTS);
        }),
    }
}

impl Actor {
    pub fn new(role: Role, stream: usize) -> Self {
        Self {
            role,
            stream,
            client: None,
            state: State::Idle,
            is_pending: false,
            items: Vec::new(),
            branch: None,
        }
    }

    pub fn act(&mut self, world: &mut World) {
        let Some(client) = self.client.filter(|it| world.cluster.is_connected(*it)) else {
            return self.connect(world);
        };
        if world.happens(if let State::Decided(_) = self.state {
            50
        } else {
            6
        }) {
            self.client = None;
            return (world.cluster).step(client.member, |it| it.disconnect(client.session));
        }
        if self.is_pending {
            match world.cluster.event(client) {
                None => return,
                Some(event) => assert_eq!(event, Event::Done),
            }
        }
        self.is_pending = self.proceed(world, client) == Progress::Pending;
    }

    fn connect(&mut self, world: &mut World) {
        self.is_pending = false;
        match self.state {
            State::Decided(commits) | State::Ending(commits) if self.branch.is_some() => {
                self.state = State::Decided(commits)
            }
            _ => self.forget(world),
        }
        let (member, queue) = (world.rng.usize(A..=C), STREAMS[self.stream].0);
        let needs_bridges = matches!(self.role, Role::Route | Role::Receipts);
        let serves =
            |it: &Node| it.broker.has_settled() && (it.broker.has_bridges() || !needs_bridges);
        let (cluster, request) = (&mut world.cluster, &world.subscription);
        let is_up = cluster.nodes[member].as_ref().is_some_and(serves);
        self.client = is_up.then(|| match (self.role, queue) {
            (Role::Consumer, TOPIC) => cluster.connect(member, |broker, it| {
                broker.subscribe(it, request).unwrap().queue.unwrap()
            }),
            (Role::Producer, TOPIC) => cluster.connect(member, |broker, it| {
                broker.open_topic(it, &request.topic).unwrap()
            }),
            (Role::Consumer | Role::Route, _) => cluster.open(member, queue, Access::INPUT),
            _ => cluster.open(member, queue, Access::OUTPUT),
        });
    }

    fn forget(&mut self, world: &mut World) {
        self.branch
            .take()
            .inspect(|xid| _ = world.remembered.remove(xid));
        self.state = State::Idle;
        self.items.clear();
    }

    fn proceed(&mut self, world: &mut World, client: Client) -> Progress {
        let Client {
            member, session, ..
        } = client;
        match (self.state.clone(), self.branch.clone()) {
            (State::Idle, _) => return self.begin(world, client),
            (State::Getting, _) => self.receive(world, client),
            (State::Forwarding(delivery), _) => {
                self.state = State::Ending(true);
                let confirm =
                    |it: &mut Broker| it.settle(session, &delivery, Settlement::Confirmed);
                return match world.cluster.step(member, confirm).unwrap() {
                    // Its receipt came first, and until that is synced the message may be repeated.
                    Progress::Done => world.cluster.step(member, |it| it.flush(session)),
                    pending => pending,
                };
            }
            (State::Telling(receipt), _) => {
                world.receipts.retain(|it| *it != receipt);
                self.forget(world);
            }
            (State::Worked, None) => {
                let commits = self.decide(world);
                self.state = State::Ending(commits);
                let end = if commits {
                    Broker::commit
                } else {
                    Broker::rollback
                };
                return world.cluster.step(member, |it| end(it, session)).unwrap();
            }
            (State::Worked, Some(xid)) => {
                self.state = State::Preparing;
                let vote = world.cluster.step(member, |broker| {
                    broker.xa_end(session, &xid, false)?;
                    broker.xa_prepare(session, &xid)
                });
                assert_eq!(vote, Ok(Vote::Prepared(Progress::Pending)));
                return Progress::Pending;
            }
            (State::Preparing, _) => self.state = State::Decided(self.decide(world)),
            (State::Decided(commits), xid) => {
                self.state = State::Ending(commits);
                let end = |broker: &mut Broker| match commits {
                    true => broker.xa_commit(session, &xid.unwrap(), false),
                    false => broker.xa_rollback(session, &xid.unwrap()),
                };
                return world.cluster.step(member, end).unwrap();
            }
            (State::Ending(commits), _) => {
                for item in self.items.iter().filter(|_| commits) {
                    match self.role {
                        Role::Producer => _ = world.checker.acknowledged.insert(*item),
                        _ => world.checker.commit(*item),
                    }
                }
                self.forget(world);
            }
        }
        Progress::Done
    }

    fn decide(&self, world: &mut World) -> bool {
        let commits = !world.happens(15);
        let items = self.items.iter().filter(|_| commits);
        match self.role {
            Role::Producer => world.checker.sent.extend(items),
            _ => world.checker.settled.extend(items),
        }
        commits
    }

    fn begin(&mut self, world: &mut World, client: Client) -> Progress {
        let Client {
            member, session, ..
        } = client;
        if matches!(self.role, Role::Producer | Role::Consumer) && world.happens(30) {
            let global = world.rng.u64(..).to_be_bytes().to_vec();
            let xid = Xid {
                format: 1,
                global,
                branch: Vec::new(),
            };
            (world
                .cluster
                .step(member, |it| it.xa_start(session, &xid, false)))
            .unwrap();
            world.remembered.insert(self.branch.insert(xid).clone());
        }
        match self.role {
            Role::Producer if world.is_calm => {}
            Role::Producer => self.produce(world, client),
            Role::Consumer | Role::Route => self.ask(world, client),
            Role::Receipts if world.receipts.is_empty() => {}
            Role::Receipts => {
                let receipt = world.receipts[world.rng.usize(..world.receipts.len())].clone();
                self.state = State::Telling(receipt.clone());
                return world
                    .cluster
                    .step(member, |it| it.receipt(session, receipt));
            }
            Role::Recovery => {
                let found = world.cluster.broker(member).xa_recover();
                if let Some(xid) = found.iter().find(|it| !world.remembered.contains(it)) {
                    return (world
                        .cluster
                        .step(member, |it| it.xa_rollback(session, xid)))
                    .unwrap();
                }
            }
        }
        Progress::Done
    }

    fn produce(&mut self, world: &mut World, client: Client) {
        let count = match STREAMS[self.stream].1 {
            Kind::Group => PARTS,
            _ => world.rng.u32(1..3),
        };
        for _ in 0..count {
            let item = (self.stream, world.next[self.stream]);
            world.next[self.stream] += 1;
            let end_of_life =
                world.cluster.broker(client.member).now() + SECOND * world.rng.u32(1..9);
            (world.cluster).put(client, message(item, end_of_life), Scope::Transaction);
            self.items.push(item);
        }
        self.state = State::Worked;
    }

    fn ask(&mut self, world: &mut World, client: Client) {
        let mut get = Get {
            wait: !self.items.is_empty() || !world.happens(30),
            whole_units: world.rng.bool(),
            ..waiting_get()
        };
        let matching = &mut get.matching;
        match (STREAMS[self.stream].1, self.items.last()) {
            (Kind::Reply, _) => matching.correlation_id = Some(id_of(self.stream, 0)),
            (Kind::Group, None) => (matching.whole, matching.sequence) = (Whole::Group, Some(1)),
            (Kind::Group, Some((stream, number))) => {
                matching.group_id = Some(id_of(*stream, number / PARTS));
            }
            _ => {}
        }
        (world
            .cluster
            .step(client.member, |it| it.get(client.handle, get)))
        .unwrap();
        self.state = State::Getting;
    }

    fn receive(&mut self, world: &mut World, client: Client) {
        let Some(answer) = world.cluster.answer(client) else {
            return;
        };
        let is_current = world.cluster.database.is_living(client.life);
        for delivery in answer {
            let item = world.checker.deliver(&delivery, &self.items, is_current);
            self.items.push(item);
            if self.role == Role::Route {
                world.checker.settled.insert(item);
                world.receipts.push(Receipt {
                    peer: PEER.into(),
                    message_id: delivery.message.envelope.message_id,
                    delivery_id: Some(delivery.id),
                });
                self.state = State::Forwarding(Box::new(delivery));
                return;
            }
            (world.cluster).settle(client, &delivery, Settlement::Consumed(Scope::Transaction));
        }
        let wanted = if STREAMS[self.stream].1 == Kind::Group {
            PARTS
        } else {
            1
        };
        match self.items.len() < wanted as usize {
            true => self.ask(world, client),
            false => self.state = State::Worked,
        }
    }
}
