//! Bugs that a test can plant, to show that the simulation finds them.

use std::cell::Cell;

use crate::broker::Broker;
use crate::broker::queue::{Place, QueueId};
use crate::broker::work::Work;
use crate::message::Report;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bug {
    /// Between the broker and the journal: a commit is answered when it is submitted.
    ReplyBeforeSync,
    /// In [`Broker::undo`].
    CodOnRollback,
    /// In `Assembly::is_whole`: the last part is enough.
    UnitReleasedEarly,
}

thread_local! {
    static PLANTED: Cell<Option<Bug>> = const { Cell::new(None) };
}

impl Bug {
    pub fn is_planted(self) -> bool {
        PLANTED.get() == Some(self)
    }

    pub(super) fn during<T>(self, run: impl FnOnce() -> T) -> T {
        PLANTED.set(Some(self));
        let outcome = run();
        PLANTED.set(None);
        outcome
    }
}

impl Broker {
    pub(in crate::broker) fn send_cods_if_planted(
        &mut self,
        work: &mut Work,
        rolled_back: &[(QueueId, Place)],
    ) {
        for (_, place) in rolled_back {
            if Bug::CodOnRollback.is_planted()
                && let Some(message) = self.bodies.get(place.id).cloned()
            {
                self.report(work, &message, Report::Delivery);
            }
        }
    }
}
