//! For clients that keep what they receive in a transaction, and redeliver it by themselves after
//! a rollback. Such a message must not be given to anybody else.

use std::sync::Arc;

use foldhash::HashMap;

use super::queue::Place;
use super::session::Held;
use super::{Broker, Delivery, Refusal, Scope, SessionId, Settlement};
use crate::store::EntryId;

/// A shorter message is not worth a copy of its envelope.
const LIGHT_LENGTH: usize = 4096;

/// Messages in transactions, and the sessions that they go back to.
pub(super) type Loans = HashMap<EntryId, (SessionId, Held)>;

impl Delivery {
    /// Lets go of the content, for one that is sent and may stay unsettled for long. It can still
    /// be consumed or returned, and as poison or expired it is read again.
    pub fn lighten(&mut self) {
        if self.message.size() > LIGHT_LENGTH {
            self.message = Arc::new(self.message.reduced_for_delivery());
            self.is_light = true;
        }
    }
}

impl Broker {
    /// Consumes what `holder` has taken, in the transaction of `payer`. After a rollback it is held
    /// as before and not counted, unless its handle has been closed. A refusal changes nothing.
    pub fn consume_on_loan(
        &mut self,
        holder: SessionId,
        delivery: &Delivery,
        payer: SessionId,
    ) -> Result<(), Refusal> {
        let limit = self.manager.uncommitted_max;
        if self.uncommitted_calls(payer) >= limit {
            return Err(Refusal::TransactionFull(limit));
        }
        let Some(lender) = self.sessions.get_mut(&holder) else {
            return Err(Refusal::UnknownSession);
        };
        let Some(held) = lender.held.remove(&delivery.place.id) else {
            return Ok(());
        };
        let consumed = Settlement::Consumed(Scope::Transaction);
        _ = self.settle_held(payer, &held, delivery, consumed)?;
        for segment in held.places.iter().skip(1) {
            self.loans.insert(segment.id, (holder, held.clone()));
        }
        self.loans.insert(delivery.place.id, (holder, held));
        Ok(())
    }

    /// For a message whose transaction is rolled back. False if nobody takes it back.
    pub(super) fn repay(&mut self, place: Place) -> bool {
        let loan = self.loans.remove(&place.id);
        let Some((id, held)) = loan.filter(|(_, held)| self.handles.contains_key(&held.handle))
        else {
            return false;
        };
        let holder = self.holder_of(id);
        self.queues
            .entry(held.queue)
            .and_modify(|queue| queue.hold(place, Some(holder)));
        if held.places.first() == Some(&place) {
            self.sessions
                .entry(id)
                .and_modify(|session| _ = session.held.insert(place.id, held));
        }
        true
    }
}
