//! A branch that gets, puts and publishes, with a crash at each point of its life.

use mqgate_codecs::jms::Xid;

use super::rig::*;
use super::topics::{publisher, retain, retained};
use crate::broker::*;

pub fn xid() -> Xid {
    Xid {
        format: 1,
        global: b"global".to_vec(),
        branch: b"branch".to_vec(),
    }
}

/// An ended branch that has got `in`, whose COD is asked for, and has put `out`.
fn worked() -> (Rig, User) {
    let mut rig = Rig::with(Setup::without_memory);
    rig.send(
        Q,
        text("in").asking(mqgate_codecs::mq::ReportOptions::COD_WITH_DATA),
    );
    let user = rig.user(Q);
    rig.broker.xa_start(user.session, &xid(), false).unwrap();
    let taken = rig.take(user).unwrap();
    _ = rig.settle(user, &taken, Settlement::Consumed(Scope::Transaction));
    rig.put(user, text("out"), Scope::Transaction).unwrap();
    rig.broker.xa_end(user.session, &xid(), false).unwrap();
    (rig, user)
}

fn prepare(rig: &mut Rig, user: User) {
    let vote = rig.step(|broker| broker.xa_prepare(user.session, &xid()));
    assert_eq!(vote, Ok(Vote::Prepared(Progress::Pending)));
}

fn decide(rig: &mut Rig, commits: bool) {
    let session = rig.broker.connect();
    let progress = rig.step(|broker| {
        if commits {
            broker.xa_commit(session, &xid(), false)
        } else {
            broker.xa_rollback(session, &xid())
        }
    });
    assert_eq!(progress, Ok(Progress::Pending));
}

fn assert_in_doubt(rig: &mut Rig) {
    assert_eq!(rig.texts(Q), NOTHING);
    assert_eq!(rig.reports(), NOTHING);
}

fn assert_decided(rig: &mut Rig, is_committed: bool) {
    assert_eq!(rig.broker.xa_recover(), []);
    assert_eq!(rig.texts(Q), [if is_committed { "out" } else { "in" }]);
    assert_eq!(
        rig.reports(),
        Vec::from_iter(is_committed.then_some("COD in"))
    );
    rig.assert_no_leak();
}

#[test]
fn a_crash_before_the_prepare_is_synced_rolls_back() {
    for is_asked in [false, true] {
        let (mut rig, user) = worked();
        if is_asked {
            prepare(&mut rig, user);
        }
        rig.crash();
        assert_decided(&mut rig, false);
    }
}

#[test]
fn a_prepared_branch_is_in_doubt_until_its_outcome_is_synced() {
    for choices in 0..16 {
        let [commits, crashes_prepared, crashes_deciding, crashes_decided] =
            [1, 2, 4, 8].map(|bit| choices & bit != 0);
        let (mut rig, user) = worked();
        prepare(&mut rig, user);
        rig.disconnect(user);
        rig.finish();
        if crashes_prepared {
            rig.crash();
        }
        assert_eq!(rig.broker.xa_recover(), [xid()]);
        decide(&mut rig, commits);
        assert_in_doubt(&mut rig);
        if crashes_deciding {
            rig.crash();
            assert_in_doubt(&mut rig);
            decide(&mut rig, commits);
        }
        rig.finish();
        if crashes_decided {
            rig.crash();
        }
        assert_eq!(rig.visible(Q)[0].backout_count, u32::from(!commits));
        assert_decided(&mut rig, commits);
    }
}

#[test]
fn a_one_phase_commit_survives_whole_or_not_at_all() {
    for is_synced in [false, true] {
        let (mut rig, user) = worked();
        _ = rig
            .step(|broker| broker.xa_commit(user.session, &xid(), true))
            .unwrap();
        if is_synced {
            rig.complete_one_sync();
        }
        rig.crash();
        assert_decided(&mut rig, is_synced);
    }
}

#[test]
fn losing_the_session_rolls_back_a_branch_that_is_not_prepared() {
    let (mut rig, user) = worked();
    rig.disconnect(user);
    rig.finish();
    let session = rig.broker.connect();
    assert_eq!(
        rig.broker.xa_prepare(session, &xid()),
        Err(XaRefusal::Unknown)
    );
    assert_decided(&mut rig, false);
}

#[test]
fn a_publication_in_a_prepared_branch_is_retained_only_by_its_commit() {
    for commits in [false, true] {
        let mut rig = Rig::new();
        let user = publisher(&mut rig, "a");
        rig.broker.xa_start(user.session, &xid(), false).unwrap();
        retain(&mut rig, user, text("news"), Scope::Transaction).unwrap();
        rig.broker.xa_end(user.session, &xid(), false).unwrap();
        prepare(&mut rig, user);
        rig.finish();
        rig.crash();
        assert_eq!(retained(&mut rig), NOTHING);
        decide(&mut rig, commits);
        rig.finish();
        rig.crash();
        assert_eq!(
            retained(&mut rig),
            Vec::from_iter(commits.then_some("news"))
        );
    }
}

#[test]
fn a_delay_and_a_prepared_branch_each_keep_a_message_hidden() {
    for (crashes, commits_first) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut rig = Rig::new();
        let user = rig.user(Q);
        rig.broker.xa_start(user.session, &xid(), false).unwrap();
        let message = text("out").with(|envelope| envelope.deliver_at = Some(NOON + SECOND));
        rig.put(user, message, Scope::Transaction).unwrap();
        rig.broker.xa_end(user.session, &xid(), false).unwrap();
        prepare(&mut rig, user);
        rig.finish();
        if crashes {
            rig.crash();
        }
        for commits in [commits_first, !commits_first] {
            assert_eq!(rig.texts(Q), NOTHING);
            if commits {
                decide(&mut rig, true)
            } else {
                rig.pass(SECOND)
            }
            rig.finish();
        }
        assert_eq!(rig.consume(Q), ["out"]);
        rig.assert_no_leak();
    }
}
