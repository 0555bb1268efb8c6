//! Tests of the PostgreSQL journal against a real server, and what they share.

mod faults;
mod joining;
mod relay;
mod requests;
pub mod server;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use self::server::SERVER;
use super::{Database, JoinError, PostgresJournal, Settings};
use crate::config::Host;
use crate::store::cluster::*;
use crate::store::tests::*;
use crate::store::{Completion, EntryId, Journal, Request};

/// It does not lapse within a test.
const LONG: Duration = Duration::from_secs(300);
/// For a member whose timeouts a test waits for. A shorter one would end on a busy machine.
const SHORT: Duration = Duration::from_secs(4);
const BLOCK: u64 = 1024;

/// By the name of its database.
pub struct Cluster(pub String);

impl Cluster {
    pub fn settings(&self, member: &str) -> Settings {
        Settings {
            database: Database {
                hosts: vec![at(SERVER.port)],
                name: self.0.clone(),
                user: "mqgate".to_owned(),
                password: None,
                tls: None,
            },
            name: "QM1".to_owned(),
            member: member.to_owned(),
            lease: LONG,
        }
    }

    fn join(&self, member: &str) -> Node {
        Node::join(&self.settings(member)).unwrap()
    }

    fn join_for(&self, member: &str, lease: Duration, port: u16) -> Node {
        let mut settings = Settings {
            lease,
            ..self.settings(member)
        };
        settings.database.hosts = vec![at(port)];
        Node::join(&settings).unwrap()
    }

    pub fn sql(&self, sql: &str) -> String {
        SERVER.sql(&self.0, sql)
    }

    fn await_sql(&self, sql: &str, expected: &str) {
        await_that(|| self.sql(sql) == expected);
    }

    fn end_lease(&self, node: &Node) {
        let life = node.life().0;
        self.sql(&format!(
            "update lives set lease_until = now() where life = {life}"
        ));
    }
}

impl Store for Cluster {
    type Journal = PostgresJournal;

    fn create() -> Self {
        Self(SERVER.new_database())
    }

    fn open(&self) -> Running<PostgresJournal> {
        let mut node = self.join("a");
        let entries = node.inherit().entries.into_iter();
        node.heads = entries.map(|(_, id, head)| (id, head)).collect();
        node.running
    }
}

journal_tests!(Cluster);

fn at(port: u16) -> Host {
    let name = "127.0.0.1".to_owned();
    Host { name, port }
}

fn await_that(mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_so() {
        assert!(Instant::now() < deadline, "it did not come about");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// A member, with as much of a broker as its exchanges need.
struct Node {
    running: Running<PostgresJournal>,
    joined: Joined,
    lives: Vec<Life>,
    next_id: u64,
}

impl Node {
    fn join(settings: &Settings) -> Result<Self, JoinError> {
        let (sender, completions) = channel();
        let (journal, joined) =
            PostgresJournal::join(settings, move |batch| _ = sender.send(batch))?;
        Ok(Self {
            running: Running::new(journal, joined.store, BTreeMap::new(), completions),
            lives: vec![joined.life],
            next_id: joined.life.0 << 32,
            joined,
        })
    }

    fn life(&self) -> Life {
        self.joined.life
    }

    fn ask(&mut self, request: ClusterRequest) {
        self.journal.submit(vec![Request::Cluster(request)]);
    }

    fn exchange_request(&mut self, change: impl FnOnce(&mut Exchange)) -> Request {
        self.next_id += BLOCK;
        let mut exchange = Box::new(Exchange {
            presence: None,
            is_news: false,
            seen: Version(0),
            id_limit: 0,
            lives: self.lives.clone(),
            accepted: Vec::new(),
            releases: Vec::new(),
            gifts: Vec::new(),
            first_id: EntryId(self.next_id),
            count_max: BLOCK,
        });
        change(&mut exchange);
        Request::Cluster(ClusterRequest::Exchange(exchange))
    }

    fn exchanged(&mut self) -> Exchanged {
        match self.next() {
            Completion::Cluster(ClusterCompletion::Exchanged(exchanged)) => *exchanged,
            other => panic!("not the answer to an exchange: {other:?}"),
        }
    }

    fn exchange_with(&mut self, change: impl FnOnce(&mut Exchange)) -> Exchanged {
        let request = self.exchange_request(change);
        self.journal.submit(vec![request]);
        self.exchanged()
    }

    fn exchange(&mut self) -> Exchanged {
        self.exchange_with(|_| ())
    }

    fn collect(&mut self) -> Vec<(Shelf, u64)> {
        arrived(&self.exchange())
    }

    fn fetch(&mut self, lives: &[Life], offers: &[Shelf]) -> Fetched {
        let (lives, offers) = (lives.to_vec(), offers.to_vec());
        self.ask(ClusterRequest::Fetch(Fetch { lives, offers }));
        match self.next() {
            Completion::Cluster(ClusterCompletion::Fetched(fetched)) => *fetched,
            other => panic!("not the answer to a fetch: {other:?}"),
        }
    }

    fn inherit(&mut self) -> Fetched {
        let inherited = self.exchange().inherited;
        self.lives.extend(&inherited);
        self.fetch(&inherited, &[])
    }

    /// Stages these entries and adds them in one commit.
    fn send(&mut self, sends: &[(u64, Destination)]) {
        self.commit(sending(sends));
    }

    fn failure(&mut self) -> String {
        loop {
            match self.next() {
                Completion::Failed(cause) => return cause,
                Completion::Cluster(ClusterCompletion::Reachable(_)) => {}
                other => panic!("not a failure: {other:?}"),
            }
        }
    }
}

impl Deref for Node {
    type Target = Running<PostgresJournal>;

    fn deref(&self) -> &Self::Target {
        &self.running
    }
}

impl DerefMut for Node {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.running
    }
}

fn direct(number: u64, destination: Destination) -> Request {
    Request::Cluster(ClusterRequest::Direct(id(number), destination))
}

fn sending(sends: &[(u64, Destination)]) -> Vec<Request> {
    let each = |&(number, to): &_| [Request::Stage(entry(number, 10)), direct(number, to)];
    let last = commit(1, sends.iter().map(|(number, _)| *number), []);
    sends.iter().flat_map(each).chain([last]).collect()
}

fn inbox(life: Life, shelf: impl Into<Option<Shelf>>) -> Destination {
    let shelf = shelf.into();
    Destination::Inbox { life, shelf }
}

/// Of the entry that was made with this head.
fn number_in(head: &[u8]) -> u64 {
    str::from_utf8(head).unwrap()["head ".len()..]
        .parse()
        .unwrap()
}

fn arrived(exchanged: &Exchanged) -> Vec<(Shelf, u64)> {
    let arrivals = exchanged.arrivals.iter();
    arrivals
        .map(|(shelf, entry)| (*shelf, number_in(&entry.head)))
        .collect()
}

/// In the order of their numbers.
fn found(fetched: &Fetched) -> Vec<(Shelf, u64)> {
    let mut found =
        Vec::from_iter((fetched.entries.iter()).map(|(shelf, _, head)| (*shelf, number_in(head))));
    found.sort_by_key(|(_, number)| *number);
    found
}
