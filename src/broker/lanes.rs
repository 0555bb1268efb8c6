//! Order per key. Of the messages with one key only the oldest may be taken, and the next only once
//! that one is gone. A blocked key costs the other keys nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::queue::Place;
use crate::message::OrderKey;
use crate::store::EntryId;

#[derive(Default)]
pub(super) struct Lanes(HashMap<Arc<OrderKey>, Lane>);

struct Lane {
    /// The one message that is not blocked.
    front: Place,
    /// By arrival, whatever their priority.
    behind: BTreeMap<EntryId, Place>,
}

/// What a change to a lane means for the queue.
pub(super) enum Joined {
    Front,
    Behind,
    /// In front of this message, which is now blocked.
    Ahead(Place),
}

impl Lanes {
    /// The lane's own copy of the key, so that its messages share one.
    pub fn intern(&self, key: OrderKey) -> Arc<OrderKey> {
        self.0
            .get_key_value(&key)
            .map_or_else(|| Arc::new(key), |(shared, _)| Arc::clone(shared))
    }

    /// An older message can join late, when its transaction was slow or it comes back untaken.
    pub fn join(
        &mut self,
        key: &Arc<OrderKey>,
        place: Place,
        is_taken: impl Fn(&Place) -> bool,
    ) -> Joined {
        let Some(lane) = self.0.get_mut(key) else {
            self.0.insert(
                Arc::clone(key),
                Lane {
                    front: place,
                    behind: BTreeMap::new(),
                },
            );
            return Joined::Front;
        };
        if place.id < lane.front.id && !is_taken(&lane.front) {
            let overtaken = std::mem::replace(&mut lane.front, place);
            lane.behind.insert(overtaken.id, overtaken);
            Joined::Ahead(overtaken)
        } else {
            lane.behind.insert(place.id, place);
            Joined::Behind
        }
    }

    /// Gives the message that this unblocks.
    pub fn leave(&mut self, key: &OrderKey, place: Place) -> Option<Place> {
        let lane = self.0.get_mut(key)?;
        if lane.front != place {
            lane.behind.remove(&place.id);
            return None;
        }
        let Some((_, next)) = lane.behind.pop_first() else {
            self.0.remove(key);
            return None;
        };
        lane.front = next;
        Some(next)
    }
}
