//! What each kind of acknowledgement does to the messages that it covers.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use mqgate_codecs::openwire::{Ack, AckKind, AckedId, TransactionId};
use smallvec::{SmallVec, smallvec};
use tokio::time::Instant;
use tracing::warn;

use super::adapter::return_delay;
use super::connection::Connection;
use super::consumers::Consumer;
use super::directory::Notice;
use super::failure::Failure;
use super::leftovers::Leftovers;
use super::window::Window;
use crate::broker::{Broker, Delivery, Scope, SessionId, Settlement};

/// A client that is set never to redeliver by itself names that policy in each poison
/// acknowledgement, and means no more than a rollback. Without the second setting it would turn
/// down the redelivery too, so it means what ActiveMQ takes it to mean.
fn means_put_back(cause: &str) -> bool {
    let policy = cause.split_once('}').map_or(cause, |(policy, _)| policy);
    let has = |setting| policy.split(", ").any(|found| found == setting);
    has("maximumRedeliveries = 0") && has("preDispatchCheck = false")
}

/// The dispatches that it covers, and whether they are all that the client means.
fn covered(window: &Window, ack: &Ack, own: &RangeInclusive<i64>) -> (SmallVec<[i64; 2]>, bool) {
    let Some(last) = window.find(ack.last) else {
        return (SmallVec::new(), false);
    };
    let count = usize::try_from(ack.count).unwrap_or(0);
    if count <= 1 || ack.kind == AckKind::Individual {
        return (smallvec![last], true);
    }
    let first = window.find(ack.first);
    let ends = || first.into_iter().chain([last]).collect();
    // Outside a transaction the client keeps no copies, though a batch can span a failover.
    let is_plain = ack.kind == AckKind::Standard && ack.transaction.is_none();
    if is_own(if is_plain { ack.last } else { ack.first }, own) {
        let range: SmallVec<_> = window.between(first, last).take(count + 1).collect();
        return match range.len().cmp(&count) {
            Ordering::Greater => (ends(), false),
            length => (range, length.is_eq()),
        };
    }
    // The client goes by the order from before a failover, which is not known here.
    let all = window.kept_and_through(is_own(ack.last, own).then_some(last));
    let all: SmallVec<_> = all.take(count + 1).collect();
    match first {
        Some(first) if all.len() == count && all.contains(&first) && all.contains(&last) => {
            (all, true)
        }
        _ => (ends(), first.is_some() && count == 2),
    }
}

fn is_own(id: Option<AckedId>, own: &RangeInclusive<i64>) -> bool {
    id.is_none_or(|id| own.contains(&id.broker_sequence))
}

impl Connection {
    /// What matches no dispatch is from before a failover, and has been taken back already.
    pub fn acknowledge(&mut self, broker: &mut Broker, ack: &Ack) {
        self.note_progress();
        let own = self.own_dispatches();
        let Some(consumer) = self.consumers.get_mut(&ack.consumer) else {
            if let (Some(id), AckKind::Standard | AckKind::Individual) =
                (&ack.transaction, ack.kind)
            {
                self.spoil(id, "it has received from a consumer that is closed");
            }
            return;
        };
        self.hungry.insert(ack.consumer);
        consumer.is_transacted |= ack.transaction.is_some();
        let last = ack.last.map_or(0, |id| id.broker_sequence);
        let delay = return_delay(&ack.cause);
        let settlement = match (ack.kind, &ack.transaction) {
            _ if consumer.browse.is_some() => return consumer.window.remove_through(last),
            (AckKind::Delivered, _) => {
                // Only its answer to a message that it has already names no first.
                if let (None, Some(entry)) = (&ack.first, consumer.window.get_mut(last)) {
                    entry.is_kept = true;
                    consumer.leftovers = Leftovers::RolledBack;
                }
                return consumer.window.see_through(last.min(self.last_dispatch));
            }
            (AckKind::Redelivered, _) => {
                consumer.leftovers.note_redelivery();
                return consumer.window.see_through(last.min(self.last_dispatch));
            }
            (AckKind::Unmatched, _) => return,
            (AckKind::Standard | AckKind::Individual, Some(id)) => {
                return self.acknowledge_in(broker, ack, id);
            }
            (AckKind::Standard | AckKind::Individual, None) => Settlement::Consumed(Scope::Alone),
            (AckKind::Expired, _) => Settlement::Expired,
            (AckKind::Poison, _) if delay.is_some() => Settlement::Returned {
                delay: delay.filter(|delay| !delay.is_zero()),
            },
            (AckKind::Poison, _) if means_put_back(&ack.cause) => {
                Settlement::Returned { delay: None }
            }
            (AckKind::Poison, _) => {
                let cause: String = ack.cause.chars().take(60).collect();
                warn!(destination = ?consumer.destination.name, ?cause, "a consumer gives up on a message");
                Settlement::Poison
            }
        };
        // One of a single message need not be for the whole list.
        if ack.kind == AckKind::Poison && ack.count > 1 {
            consumer.leftovers.note_redelivery();
        }
        let (window, session) = (&mut consumer.window, consumer.session);
        let mut entries = SmallVec::<[_; 1]>::new();
        for dispatch in covered(window, ack, &own).0 {
            if window
                .get_mut(dispatch)
                .is_some_and(|entry| !entry.is_in_transaction)
            {
                entries.extend(window.remove(dispatch));
            }
        }
        if window.is_empty() {
            consumer.pace.note_all_settled(Instant::now());
        }
        for entry in &entries {
            self.settle_entry(broker, session, entry, settlement);
        }
    }

    /// False if the broker refuses, and so has released the message.
    pub fn settle(
        &mut self,
        broker: &mut Broker,
        session: SessionId,
        delivery: &Delivery,
        settlement: Settlement,
    ) -> bool {
        // The next message of its key may be held back until now.
        if delivery.is_keyed() {
            self.rhythm.note_wait();
        }
        let settled = broker.settle(session, delivery, settlement);
        match &settled {
            Ok(progress) => self.output.wait_for(*progress, 0),
            Err(refusal) => {
                warn!(id = %delivery.id, ?settlement, "a message stays on its queue: {refusal}")
            }
        }
        settled.is_ok()
    }

    /// The messages stay in the window: after a rollback the client redelivers them by itself.
    fn acknowledge_in(&mut self, broker: &mut Broker, ack: &Ack, id: &TransactionId) {
        let taken = self.take_in(broker, ack, id);
        if let Err(failure) = &taken {
            self.spoil(id, &failure.text);
        }
        if !matches!((id, ack.kind), (TransactionId::Xa(_), AckKind::Standard)) {
            return;
        }
        // A branch that could take nothing must fail, and its resume would not be noticed.
        let is_doomed = (self.transactions.get(id)).is_none_or(|it| it.received.is_empty());
        let Some(Consumer { leftovers, .. }) = self.consumers.get_mut(&ack.consumer) else {
            return;
        };
        let mut noted = leftovers.note_acknowledgement(ack.count, taken.unwrap_or(false));
        if is_doomed {
            noted = noted.and_then(|()| leftovers.note_rollback(true));
        }
        if let Err(confusion) = noted {
            self.spoil(id, &confusion.to_string());
            _ = self.inbox.send(Notice::Confused(confusion));
        }
    }

    /// True if the range also counts what earlier XA branches have taken, as it does until the
    /// client hears of their end.
    fn take_in(
        &mut self,
        broker: &mut Broker,
        ack: &Ack,
        id: &TransactionId,
    ) -> Result<bool, Failure> {
        let payer = self.session_for(broker, id, ack.consumer.session)?;
        let own = self.own_dispatches();
        let (Some(consumer), Some(transaction)) = (
            self.consumers.get_mut(&ack.consumer),
            self.transactions.get_mut(id),
        ) else {
            return Ok(false);
        };
        let (dispatches, is_whole) = covered(&consumer.window, ack, &own);
        let may_be_short = matches!(id, TransactionId::Xa(_)) && is_own(ack.first, &own);
        let is_sound = is_whole || (may_be_short && !dispatches.is_empty());
        let mut counts_others = !is_whole && may_be_short;
        for dispatch in dispatches {
            let Some(entry) = consumer.window.see(dispatch) else {
                continue;
            };
            if entry.is_in_transaction {
                counts_others |= !transaction.received.contains(&(ack.consumer, dispatch));
            } else if let Some(payer) = payer {
                for delivery in entry.deliveries() {
                    broker.consume_on_loan(consumer.session, delivery, payer)?;
                }
                entry.is_in_transaction = true;
                // Such a client answers a message that it has already as it does a new one.
                entry.is_kept |= ack.kind == AckKind::Individual;
                transaction.received.push((ack.consumer, dispatch));
            }
        }
        if !is_sound {
            self.spoil(
                id,
                "it has received messages that are no longer this consumer's",
            );
        }
        Ok(counts_others)
    }
}
