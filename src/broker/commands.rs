//! Who has put each message that is on the command queue.
//!
//! A message can claim any user, so the broker notes that of the session. Only a direct put is
//! noted, and only in memory: a command that came another way, or before a restart, has no user.

use super::definitions::SYSTEM_COMMAND_QUEUE;
use super::work::Work;
use super::{Broker, Delivery, SessionId};

impl Broker {
    /// `position` is that of the message among the puts of the work.
    pub(super) fn note_commander(&mut self, session: SessionId, work: &Work, position: usize) {
        if let Some((queue, place, _)) = work.puts.get(position)
            && (self.queues.get(queue)).is_some_and(|queue| queue.name == SYSTEM_COMMAND_QUEUE)
            && let Some(user) = self.user_of(session)
        {
            self.commanders.insert(place.id, user.to_owned());
        }
    }

    /// Ask before the message is settled.
    pub fn commander_of(&self, delivery: &Delivery) -> Option<&str> {
        self.commanders.get(&delivery.place.id).map(String::as_str)
    }
}
