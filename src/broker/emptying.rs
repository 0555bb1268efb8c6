//! Discards messages unread, and with no report.

use super::queue::QueueId;
use super::work::Work;
use super::{Broker, Progress, SessionId};

impl Broker {
    /// Every message and retained publication, between tests. Gives how many messages go, and how
    /// many stay because they are in somebody's hands.
    pub fn empty_all(&mut self, session: SessionId) -> (usize, usize, Progress) {
        let live = || self.queues.iter().filter(|(_, queue)| !queue.is_deleted);
        let depth: usize = live().map(|(_, queue)| queue.depth as usize).sum();
        let (ids, mut work) = (Vec::from_iter(live().map(|(id, _)| *id)), Work::default());
        self.discard_available(&mut work, &ids);
        work.removed.extend(self.topics.forget_retained());
        let removed = work.removals.len();
        (removed, depth - removed, self.submit(work, Some(session)))
    }

    /// Delayed messages too.
    pub(super) fn discard_available(&mut self, work: &mut Work, queues: &[QueueId]) {
        for &id in queues {
            let delayed = self.delays.places_on(id);
            delayed
                .iter()
                .for_each(|place| self.delays.cancel(place.id));
            let available = self.queues.get_mut(&id).map(|queue| queue.take_all());
            let places = available.into_iter().flatten().chain(delayed);
            work.removals.extend(places.map(|place| (id, place)));
        }
        self.receipts.withdraw_places(&work.removals);
    }
}
