//! Where a message stands: its rank and its lane, and what becomes of them when a reload changes
//! the queue's terms. No message ever changes its place, so that none is overtaken because of one.

use super::{Place, Queue, Slot};
use crate::broker::definitions::{DeliverySequence, QueueDefinition};
use crate::broker::lanes::LaneKey;
use crate::broker::records::Summary;
use crate::broker::{Route, RouteOrder};
use crate::message::PRIORITY_MAX;

impl Queue {
    fn route_order(&self) -> Option<RouteOrder> {
        self.route.as_ref().map(|route| route.order)
    }

    fn is_fifo(&self) -> bool {
        self.definition.sequence == DeliverySequence::Fifo
            || self.route_order() == Some(RouteOrder::Arrival)
    }

    /// For a message that is not yet counted in the depth.
    pub(super) fn rank(&mut self, priority: u8) -> u8 {
        if self.depth == 0 {
            (self.rank_min, self.has_new_terms) = (0, false);
        }
        if self.is_fifo() {
            self.rank_min
        } else {
            PRIORITY_MAX.saturating_sub(priority).max(self.rank_min)
        }
    }

    /// The key that its properties give a message. Its slot knows its group.
    pub(super) fn own_key(summary: &Summary) -> Option<LaneKey> {
        let work = || {
            Some(LaneKey::PassingWork(
                summary.units.work.as_ref()?.unit.clone(),
            ))
        };
        summary
            .units
            .order
            .clone()
            .map(LaneKey::Order)
            .or_else(work)
    }

    /// Seats a message, hidden, if the queue's terms give it a lane.
    pub(super) fn seat(&mut self, place: Place, slot: &mut Slot, own: Option<LaneKey>) {
        let key = self.lane_key(slot, own.as_ref());
        if let Some(own) = own.filter(|own| key.as_ref() != Some(own)) {
            self.idle_keys.insert(place.id, own);
        }
        slot.seat = key.map(|key| self.lanes.join(key, 0, place));
    }

    fn lane_key(&self, slot: &Slot, own: Option<&LaneKey>) -> Option<LaneKey> {
        let grouping = slot.grouping();
        // A later segment has no properties, and goes with the first when they are joined.
        if grouping.offset > 0 {
            return None;
        }
        let key = match own {
            Some(order @ LaneKey::Order(_)) => order.clone(),
            _ if self.definition.rules.default_unit_of_order => LaneKey::Order(String::new()),
            _ if self.route.is_none() => return None,
            _ => own
                .cloned()
                .or(grouping.group_id.some().map(LaneKey::Group))?,
        };
        // By arrival there are no lanes, but for those that earlier terms have left.
        let is_by_arrival = self.route_order() == Some(RouteOrder::Arrival);
        (!is_by_arrival || self.lanes.find(&key).is_some()).then_some(key)
    }

    /// Whether units of work are put together here must stay as it is, unless the queue is empty.
    pub fn change_terms(&mut self, definition: QueueDefinition, route: Option<Route>) {
        let keying = |queue: &Self| {
            (
                queue.route_order(),
                queue.definition.rules.default_unit_of_order,
            )
        };
        let (was_fifo, old_keying) = (self.is_fifo(), keying(self));
        (self.definition, self.route) = (definition, route);
        if self.is_fifo() && !was_fifo {
            self.rank_min = PRIORITY_MAX;
        }
        if keying(self) == old_keying {
            return;
        }
        self.has_new_terms = true;
        for place in Vec::from_iter(self.taken.keys().copied()) {
            self.reseat_taken(place);
        }
        for place in Vec::from_iter(self.ready.keys().chain(self.in_lanes.keys()).copied()) {
            self.take(place);
            self.reseat_taken(place);
            self.release(place);
        }
    }

    /// Moves a taken message to the lane that the terms now give it.
    pub(super) fn reseat_taken(&mut self, place: Place) {
        let Some(mut slot) = self.taken.remove(&place) else {
            return;
        };
        let lane = slot.seat.and_then(|seat| self.lanes.get(seat.lane));
        let current = lane.map(|lane| LaneKey::clone(&lane.key));
        let own = self.idle_keys.get(&place.id).cloned().or(match &current {
            Some(LaneKey::Order(name)) if name.is_empty() => None,
            Some(LaneKey::Group(_)) => None,
            key => key.clone(),
        });
        let is_part = matches!(current, Some(LaneKey::Work(_)));
        if !is_part && self.lane_key(&slot, own.as_ref()) != current {
            slot.seat.inspect(|seat| self.lanes.leave(*seat, place));
            self.idle_keys.remove(&place.id);
            self.seat(place, &mut slot, own);
        }
        self.taken.insert(place, slot);
    }
}
