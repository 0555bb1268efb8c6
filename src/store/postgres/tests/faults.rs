//! Leases that lapse, and connections that break at the worst moment.

use super::relay::{Fault, Relay};
use super::*;
use crate::store::CommitId;

const OPEN_TRANSACTIONS: &str = "select count(*) from pg_stat_activity
    where datname = current_database() and usename = 'mqgate' and backend_xid is not null";

fn reachable(is_reachable: bool) -> Completion {
    Completion::Cluster(ClusterCompletion::Reachable(is_reachable))
}

/// It has prepared its statements, so that its next transaction is one write to the socket.
fn behind_relay(lease: Duration) -> (Cluster, Relay, Node) {
    let (cluster, relay) = (Cluster::create(), Relay::start());
    let mut node = cluster.join_for("a", lease, relay.port);
    node.send(&[(1, inbox(node.life(), None))]);
    assert_eq!(node.collect().len(), 1);
    (cluster, relay, node)
}

fn submit_a_send_and_an_exchange(node: &mut Node) {
    let mut requests = sending(&[(2, inbox(node.life(), None))]);
    requests.push(node.exchange_request(|_| ()));
    node.journal.submit(requests);
}

fn assert_recovers_with_one_copy(cluster: &Cluster, node: &mut Node) {
    let expected = [
        reachable(false),
        reachable(true),
        Completion::Synced(CommitId(1)),
    ];
    assert_eq!([(); 3].map(|()| node.next()), expected);
    assert_eq!(arrived(&node.exchanged()), [(node.life().into(), 2)]);
    assert_eq!(node.collect(), []);
    assert_eq!(cluster.sql("select count(*) from entries"), "2");
}

#[test]
fn a_commit_whose_answer_is_lost_is_looked_up_and_not_repeated() {
    let (cluster, relay, mut a) = behind_relay(LONG);
    relay.cause(Fault::DropsAnswers);
    submit_a_send_and_an_exchange(&mut a);
    cluster.await_sql("select count(*) from entries", "2");
    relay.cut();
    assert_recovers_with_one_copy(&cluster, &mut a);
}

#[test]
fn a_commit_that_never_arrived_is_repeated_and_its_late_arrival_does_nothing() {
    let (cluster, relay, mut a) = behind_relay(LONG);
    relay.cause(Fault::Withholds(usize::MAX));
    submit_a_send_and_an_exchange(&mut a);
    await_that(|| relay.holds(b"head 2"));
    relay.cut();
    assert_recovers_with_one_copy(&cluster, &mut a);
    relay.release();
    let sessions = "select count(*) from pg_stat_activity
        where datname = current_database() and usename = 'mqgate'";
    cluster.await_sql(sessions, "1");
    assert_eq!(cluster.sql("select count(*) from entries"), "2");
}

#[test]
fn a_look_up_waits_for_the_transaction_that_is_still_open() {
    let (cluster, relay, mut a) = behind_relay(LONG);
    a.commit(put(2, 10));
    relay.cause(Fault::Withholds(20));
    a.journal.submit(put(3, 10));
    cluster.await_sql(OPEN_TRANSACTIONS, "1");
    relay.cut();
    let waiting = "select count(*) from pg_stat_activity
        where datname = current_database() and wait_event_type = 'Lock'";
    cluster.await_sql(waiting, "1");
    relay.release();
    let expected = [
        reachable(false),
        reachable(true),
        Completion::Synced(CommitId(3)),
    ];
    assert_eq!([(); 3].map(|()| a.next()), expected);
    assert_eq!(a.read(id(3)), Some(noise(3, 10)));
}

#[test]
fn a_silent_connection_is_replaced_and_a_lease_without_any_is_a_failure() {
    let (cluster, relay, mut a) = behind_relay(SHORT);
    relay.cause(Fault::DropsAnswers);
    submit_a_send_and_an_exchange(&mut a);
    assert_recovers_with_one_copy(&cluster, &mut a);
    relay.refuse(true);
    relay.cut();
    a.journal.submit(put(3, 10));
    assert!(
        a.failure()
            .contains("nothing could be written for a lease of 4s")
    );
    drop(a.running.journal);
    assert_eq!(a.running.completions.iter().count(), 0);
}

#[test]
fn reads_and_fetches_outlast_the_end_of_their_sessions() {
    let cluster = Cluster::create();
    let mut a = cluster.join("a");
    a.commit(put(1, 10));
    let own = Shelf::from(a.life());
    a.fetch(&[], &[own]);
    cluster.sql(
        "select pg_terminate_backend(pid, 60000) from pg_stat_activity
        where datname = current_database() and usename = 'mqgate'",
    );
    assert_eq!(found(&a.fetch(&[], &[own])), [(own, 1)]);
    a.journal.submit(vec![Request::Read(id(1))]);
    let expected = [
        reachable(false),
        reachable(true),
        Completion::Read(id(1), Some(noise(1, 10))),
    ];
    assert_eq!([(); 3].map(|()| a.next()), expected);
}

#[test]
fn a_deadlock_is_tried_again_and_every_commit_is_synchronous() {
    let cluster = Cluster::create();
    let mut a = cluster.join("a");
    cluster.sql(
        "create sequence attempts; grant all on attempts to mqgate;
        create function obstruct() returns trigger language plpgsql as $$ begin
            assert current_setting('synchronous_commit') = 'on';
            if nextval('attempts') < 3 then raise deadlock_detected; end if;
            return new;
        end $$;
        create trigger obstruct before insert on entries for each row execute function obstruct()",
    );
    a.commit(put(1, 10));
    assert_eq!(
        cluster.sql("select last_value, (select count(*) from entries) from attempts"),
        "3|1"
    );
}

#[test]
fn a_lapsed_lease_can_be_renewed_until_it_is_taken_and_then_nothing_is_written() {
    let cluster = Cluster::create();
    let (mut a, mut c, mut newcomer) = (cluster.join("a"), cluster.join("c"), cluster.join("new"));
    cluster.end_lease(&a);
    assert_eq!(newcomer.exchange().inherited, []);
    a.commit(put(1, 10));

    let mut b = cluster.join_for("b", SHORT, SERVER.port);
    cluster.end_lease(&c);
    await_that(|| b.exchange().inherited == [c.life()]);
    cluster.end_lease(&a);
    assert_eq!(found(&b.inherit()), [(a.life().into(), 1)]);
    a.journal
        .submit([put(2, 10), vec![commit(3, [], [1])]].concat());
    assert!(a.failure().contains("another member has taken over"));
    // That an entry is gone is no news for a member that has been replaced.
    c.journal.submit(vec![Request::Read(id(9))]);
    assert!(c.failure().contains("another member has taken over"));
    assert_eq!((b.read(id(1)), b.read(id(2))), (Some(noise(1, 10)), None));
}

/// Between a statement's Bind and its Execute, none of the server's timeouts applies.
#[test]
fn the_open_transaction_of_a_frozen_member_is_ended_wherever_it_stops() {
    const EXECUTE_AND_SYNC: usize = 15;
    let cluster = Cluster::create();
    let mut heir = cluster.join_for("heir", SHORT, SERVER.port);
    let frozen = [(1, EXECUTE_AND_SYNC), (2, EXECUTE_AND_SYNC + 5)].map(|(number, withheld)| {
        let relay = Relay::start();
        let mut node = cluster.join_for(&number.to_string(), SHORT, relay.port);
        node.commit(put(number, 10));
        relay.refuse(true);
        relay.cause(Fault::Withholds(withheld));
        node.journal.submit(put(number + 10, 10));
        (relay, node)
    });
    cluster.await_sql(OPEN_TRANSACTIONS, "2");
    await_that(|| heir.exchange().inherited.len() == 2);
    let expected = [1, 2].map(|number| (frozen[number - 1].1.life().into(), number as u64));
    for (relay, mut node) in frozen {
        relay.release();
        node.failure();
    }
    assert_eq!(found(&heir.inherit()), expected);
}

#[test]
fn a_database_that_has_lost_a_confirmed_commit_is_a_failure() {
    let cluster = Cluster::create();
    let mut a = cluster.join("a");
    (1..=3).for_each(|number| a.commit(put(number, 10)));
    cluster.sql("update lives set batch = batch - 2");
    a.journal.submit(put(4, 10));
    assert!(a.failure().contains("has lost the last 2 transactions"));
    drop(a);
    assert_eq!(cluster.open().recovered(), contents(1..=3, 10));
}
