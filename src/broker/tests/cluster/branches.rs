//! XA branches that are decided, recovered or repeated through other members than their own.

use super::rig::*;
use crate::broker::tests::rig::*;
use crate::broker::tests::xa::xid;
use crate::broker::*;

/// It puts one message. Nothing has reached the database yet.
fn prepare(cluster: &mut Cluster, member: usize) -> Client {
    let client = cluster.open(member, Q, Access::OUTPUT);
    cluster.step(member, |broker| {
        broker.xa_start(client.session, &xid(), false).unwrap();
        _ = (broker.put(client.handle, text("once"), Scope::Transaction)).unwrap();
        broker.xa_end(client.session, &xid(), false).unwrap();
        broker.xa_prepare(client.session, &xid()).unwrap();
    });
    client
}

fn commit(cluster: &mut Cluster, member: usize, mark: Option<Mark>) -> Client {
    let client = cluster.open(member, Q, Access::OUTPUT);
    let progress = cluster.step(member, |it| {
        it.xa_commit_prepared(client.session, &xid(), mark)
    });
    assert_eq!(progress, Ok(Progress::Pending));
    client
}

fn assert_committed_once(cluster: &mut Cluster, member: usize) {
    cluster.pass(SECOND);
    assert_eq!(cluster.broker(member).xa_recover(), []);
    let consumer = cluster.consumer(member, Q);
    assert_eq!(cluster.consume(consumer), ["once"]);
    cluster.leave(consumer);
}

/// Once answered, a manager forgets the branch, and would roll it back if it found it again.
#[test]
fn a_verdict_is_answered_only_when_it_has_been_carried_out() {
    let mut cluster = Cluster::new();
    prepare(&mut cluster, A);
    cluster.finish();
    let manager = commit(&mut cluster, B, None);
    cluster.finish_on(&[B, C]);
    assert_eq!(cluster.event(manager), None);
    cluster.finish();
    assert_eq!(cluster.event(manager), Some(Event::Done));
    assert_committed_once(&mut cluster, C);
    cluster.assert_no_leak();
}

#[test]
fn a_branch_that_is_prepared_on_one_member_cannot_begin_on_another() {
    let mut cluster = Cluster::new();
    prepare(&mut cluster, A);
    cluster.finish();
    let session = cluster.step(B, Broker::connect);
    let refusals =
        [false, true].map(|joins| cluster.step(B, |it| it.xa_start(session, &xid(), joins)));
    assert_eq!(
        refusals,
        [Err(XaRefusal::Duplicate), Err(XaRefusal::OutOfOrder)]
    );
}

#[test]
fn every_member_knows_the_mark_of_a_commit() {
    for decider in [A, B] {
        let (mut cluster, mark) = (Cluster::new(), Mark::new("client", 1, 1));
        prepare(&mut cluster, A);
        cluster.finish();
        commit(&mut cluster, decider, Some(mark));
        cluster.finish();
        assert_eq!(
            [A, B, C].map(|it| cluster.broker(it).has_mark(mark)),
            [true; 3]
        );

        prepare(&mut cluster, C);
        commit(&mut cluster, C, Some(Mark::new("client", 2, 1)));
        cluster.finish();
        prepare(&mut cluster, C);
        commit(&mut cluster, C, Some(Mark::new("client", 3, 1)));
        cluster.finish();
        assert_eq!(
            [A, B, C].map(|it| cluster.broker(it).has_mark(mark)),
            [false; 3]
        );
    }
}

/// A client that fails over repeats its branch, while the first prepare may still be on its way.
#[test]
fn a_branch_that_two_members_prepare_at_once_commits_once() {
    for (first, second) in [(A, B), (B, A)] {
        for (dies, decider) in [(false, second), (false, C), (true, second), (true, C)] {
            let mut cluster = Cluster::new();
            prepare(&mut cluster, first);
            prepare(&mut cluster, second);
            cluster.write(first);
            if dies {
                cluster.kill(first);
            }
            cluster.finish();
            commit(&mut cluster, decider, None);
            assert_committed_once(&mut cluster, C);
            cluster.assert_no_leak();
        }
    }
}
