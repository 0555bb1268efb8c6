use std::time::Duration;

use super::rig::*;
use crate::broker::channels::ChannelState;
use crate::broker::{ChannelKey, Checkpoint, Progress, Recovery, Scope};
use crate::store::{EntryId, StoreId};

pub fn key() -> ChannelKey {
    ChannelKey::of("TO.QM2")
}

/// Two messages in doubt, of which one is soon to expire, and a third behind them.
pub fn with_batch_in_doubt() -> (Rig, Checkpoint) {
    let mut rig = Rig::new();
    for message in [
        text("a"),
        text("b").expiring(Duration::from_secs(5)),
        text("c"),
    ] {
        rig.send(Q, message);
    }
    let sender = rig.user(Q);
    let batch = [rig.take(sender).unwrap(), rig.take(sender).unwrap()];
    let (end, progress) = rig
        .step(|broker| broker.prepare_batch(sender.session, &key(), &batch, 2))
        .unwrap();
    assert_eq!(progress, Progress::Pending);
    rig.finish();
    rig.disconnect(sender);
    (rig, end)
}

#[test]
fn a_batch_in_doubt_is_neither_got_nor_expired_even_after_a_crash() {
    let (mut rig, end) = with_batch_in_doubt();
    for _ in 0..2 {
        rig.pass(Duration::from_secs(10));
        rig.finish();
        assert_eq!((rig.texts(Q), rig.depth(Q)), (vec!["c".to_owned()], 3));
        assert_eq!(
            rig.broker
                .in_doubt(&key())
                .map(|(batch, count)| (batch.end, count)),
            Some((end, 2))
        );
        assert_eq!(rig.broker.xa_recover(), []);
        rig.crash();
    }
}

#[test]
fn a_resolved_batch_leaves_with_its_number_or_returns_to_its_place() {
    for (has_arrived, left) in [(true, &["c"][..]), (false, &["a", "b", "c"])] {
        let (mut rig, end) = with_batch_in_doubt();
        rig.crash();
        let operator = rig.user(Q);
        _ = rig.step(|broker| broker.resolve_batch(operator.session, &key(), has_arrived));
        rig.finish();
        for _ in 0..2 {
            assert_eq!(rig.texts(Q), left);
            assert_eq!(rig.broker.channel_state(&key()).agreed == end, has_arrived);
            assert_eq!(rig.broker.in_doubt(&key()), None);
            rig.crash();
        }
    }
}

#[test]
fn a_receivers_messages_and_its_number_survive_a_crash_together_or_not_at_all() {
    for is_synced in [false, true] {
        let mut rig = Rig::new();
        let receiver = rig.user(Q);
        rig.put(receiver, text("a"), Scope::Transaction).unwrap();
        _ = rig
            .step(|broker| {
                broker.commit_channel(receiver.session, &key(), |state| state.agreed.sequence = 1)
            })
            .unwrap();
        if is_synced {
            rig.finish();
        }
        rig.crash();
        let expected = u32::from(is_synced);
        assert_eq!(
            (
                rig.depth(Q),
                rig.broker.channel_state(&key()).agreed.sequence
            ),
            (expected, expected)
        );
    }
}

/// If this fails, mend the code: stored data must open in every later release.
#[test]
fn a_channel_record_in_the_first_format_is_read() {
    let key = b"\x06TO.QM2\x00";
    let (agreed, flags, in_doubt) = ([3, 4], [1, 0], [1, 5, 6, 1, b'Q', 0, 0]);
    let head = [&[11][..], key, &agreed, &flags, &in_doubt].concat();
    let setup = Setup::default();
    let mut recovery = Recovery::new(&setup.definitions, &setup.routes, setup.limits);
    recovery.restore(EntryId(1), &head);
    let broker = recovery.finish(StoreId(1), NOON).unwrap();
    let state = ChannelState {
        agreed: Checkpoint {
            sequence: 3,
            batch: 4,
        },
        is_reset: true,
        is_stopped: false,
    };
    assert_eq!(broker.channel_state(&self::key()), state);
    let (batch, _) = broker.in_doubt(&self::key()).unwrap();
    assert_eq!(
        (batch.end, batch.queue.as_str()),
        (
            Checkpoint {
                sequence: 5,
                batch: 6
            },
            Q
        )
    );
}
