//! `fixtures/cluster-v1.sql` is a database in the first schema, which every release must open. It
//! is `fixtures/store-v1`, moved, and then what only a cluster has.
//!
//! If a test here fails, mend the code, or add a migration. `WRITE_CLUSTER=FILE` makes the first
//! test write a fixture, which is for a schema that has not been released.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, channel};

use mqgate_codecs::jms::Xid;

use super::administration::stored_object;
use super::rig::*;
use super::stored::*;
use super::topics::durable;
use crate::broker::{Access, Recovery, Scope};
use crate::config::{self, Flags};
use crate::gateway::relocation::relocate;
use crate::message::Address;
use crate::store::cluster::{ClusterCompletion, ClusterRequest};
use crate::store::postgres::PostgresJournal;
use crate::store::postgres::tests::Cluster;
use crate::store::postgres::tests::server::SERVER;
use crate::store::{Completion, Journal, Request};

const FIXTURE: &str = include_str!("../../../fixtures/cluster-v1.sql");

/// As [`Setup`] has it.
const DEFINITIONS: &str = "
    queues = { Q = {}, REPLIES = {}, ERRORS = {}, OUT = {}, BATCHES.unit_of_work = true }
    peers.peer.url = 'amqp://127.0.0.1'
    routes = [{ from.queue = 'OUT', to = { peer = 'peer', routing_key = 'out' } }]";

/// A real journal behind a rig.
pub struct Database {
    journal: PostgresJournal,
    completions: Receiver<Vec<Completion>>,
    unsent: Vec<Request>,
    unheard: VecDeque<Completion>,
    unanswered: usize,
}

impl Database {
    pub fn submit(&mut self, request: Request) {
        use ClusterRequest::{Exchange, Fetch, Survey};
        self.unanswered += usize::from(matches!(
            request,
            Request::Commit(_)
                | Request::Read(_)
                | Request::Cluster(Exchange(_) | Fetch(_) | Survey(_))
        ));
        self.unsent.push(request);
    }

    /// `None` once all is answered. It hears no nudge, so that a test says when a member looks.
    pub fn next(&mut self) -> Option<Completion> {
        self.journal.submit(std::mem::take(&mut self.unsent));
        self.unanswered = self.unanswered.checked_sub(1)?;
        while self.unheard.is_empty() {
            let batch = self.completions.recv_timeout(SECOND * 60).unwrap();
            let nudge = Completion::Cluster(ClusterCompletion::Nudged);
            (self.unheard).extend(batch.into_iter().filter(|it| *it != nudge));
        }
        self.unheard.pop_front()
    }
}

fn join(cluster: &Cluster, member: &str) -> Rig {
    let (completed, completions) = channel();
    let complete = move |batch| _ = completed.send(batch);
    let (journal, joined) = PostgresJournal::join(&cluster.settings(member), complete).unwrap();
    let mut rig = Rig::with(define_batches);
    let recovery = Recovery::new(&rig.setup.definitions, &rig.setup.routes, rig.setup.limits);
    rig.broker = recovery.join(joined, NOON).unwrap();
    rig.journal.database = Some(Database {
        journal,
        completions,
        unsent: Vec::new(),
        unheard: VecDeque::new(),
        unanswered: 0,
    });
    rig.finish();
    assert!(rig.broker.has_settled());
    rig
}

fn moved() -> Cluster {
    let (cluster, copy) = (Cluster(SERVER.new_database()), copy_of_fixture());
    let file = copy.path().join("mqgate.toml");
    std::fs::write(&file, DEFINITIONS).unwrap();
    let flags = Flags {
        config: Some(file),
        ignores_image: true,
        ..Flags::default()
    };
    let (config, _) = config::load(&flags).unwrap();
    relocate(copy.path(), &config, &cluster.settings("none")).unwrap();
    cluster
}

fn restored(dump: &str) -> Cluster {
    let cluster = Cluster(SERVER.new_database());
    cluster.sql(&format!("set role mqgate; {dump}"));
    cluster
}

fn branch(number: u8) -> Xid {
    Xid {
        branch: vec![number, number],
        ..xid()
    }
}

/// Member a has died with a temporary queue, a listener and two branches, and before it heard of
/// the messages and the verdict that b has left for it.
fn filled_dump() -> String {
    let cluster = moved();
    let mut a = join(&cluster, "a");
    let user = a.user(ERRORS);
    a.put(user, text("arrived"), Scope::Alone).unwrap();
    for (number, body) in [(1, "decided"), (2, "undecided")] {
        let (xid, session) = (branch(number), user.session);
        a.broker.xa_start(session, &xid, false).unwrap();
        a.put(user, text(body), Scope::Transaction).unwrap();
        a.broker.xa_end(session, &xid, false).unwrap();
        a.broker.xa_prepare(session, &xid).unwrap();
    }
    let model = "SYSTEM.DEFAULT.MODEL.QUEUE";
    _ = (a
        .broker
        .open_model(user.session, model, "TEMPORARY", Access::INPUT))
    .unwrap();
    let mut listener = durable("listener", "other/#", "");
    listener.durable = false;
    a.broker.subscribe(user.session, &listener).unwrap();
    a.finish();

    let mut b = join(&cluster, "b");
    b.send(ERRORS, text("sent"));
    let (session, temporary) = (b.broker.connect(), Address::local("TEMPORARY"));
    let handle = b.broker.open(session, &temporary, Access::OUTPUT).unwrap();
    let fleeting = text("fleeting").non_persistent();
    b.broker.put(handle, fleeting, Scope::Alone).unwrap();
    _ = b.broker.xa_commit(session, &branch(1), false).unwrap();
    b.finish();
    drop(b);
    cluster.sql("update lives set lease_until = '2000-01-01'");
    SERVER.dump(&cluster.0, "--column-inserts")
}

fn assert_keeps_what_only_a_cluster_has(dump: &str) {
    let cluster = restored(dump);
    let mut rig = join(&cluster, "a");
    rig.pass(SECOND);
    rig.finish();
    assert_eq!(rig.texts(ERRORS), ["arrived", "sent", "decided"]);
    assert_eq!(rig.broker.xa_recover(), [branch(2), xid()]);
    let session = rig.broker.connect();
    _ = rig.broker.xa_commit(session, &branch(2), false).unwrap();
    assert_eq!(rig.consume(ERRORS)[3..], ["undecided"]);
    assert!(rig.broker.named_queue_status("TEMPORARY").is_none());
    let strays =
        "select count(*) from inbox union all select count(*) from entries where shelf = 0";
    assert_eq!(cluster.sql(strays), "0\n0");
}

fn assert_has_the_first_store(open: impl Fn() -> Cluster) {
    let mut rig = join(&open(), "a");
    assert_eq!(rig.broker.object_records(), [stored_object()]);
    assert_every_field(&mut rig);
    assert_history(&mut rig);
    assert_queues_subscriptions_and_branches(&mut rig);
    assert_receipts_and_expiry(&mut rig);
    assert_units_marks_and_channels(&mut join(&open(), "a"));
}

#[test]
fn a_dump_of_this_version_opens_as_the_fixture_does() {
    let dump = filled_dump();
    if let Some(file) = std::env::var_os("WRITE_CLUSTER") {
        std::fs::write(file, &dump).unwrap();
    }
    assert_keeps_what_only_a_cluster_has(&dump);
}

#[test]
fn the_first_schema_opens_whole() {
    assert_has_the_first_store(|| restored(FIXTURE));
    assert_keeps_what_only_a_cluster_has(FIXTURE);
}

#[test]
fn the_first_schema_is_migrated_to_what_a_new_database_gets() {
    let [old, new] = [restored(FIXTURE), Cluster(SERVER.new_database())].map(|cluster| {
        drop(join(&cluster, "a"));
        SERVER.dump(&cluster.0, "--schema-only")
    });
    assert_eq!(old, new);
}

#[test]
fn a_moved_store_opens_whole() {
    assert_has_the_first_store(moved);
}

#[test]
fn a_moved_branch_can_be_decided_through_a_member_that_does_not_have_it() {
    let cluster = moved();
    let (mut heir, mut other) = (join(&cluster, "a"), join(&cluster, "b"));
    assert_eq!(other.broker.xa_recover(), [xid()]);
    let session = other.broker.connect();
    _ = other.broker.xa_commit(session, &xid(), false).unwrap();
    other.finish();
    heir.pass(SECOND);
    heir.finish();
    assert_eq!(heir.texts("DYNAMIC"), ["prepared"]);
    assert_eq!(heir.broker.xa_recover(), []);
}
