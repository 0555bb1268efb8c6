//! What a consumer or the peer may be given.

use super::*;
use crate::broker::Delivery;

/// Who has asked for messages, and how.
#[derive(Clone, Copy, Debug)]
pub struct Taker {
    pub holder: Holder,
    /// It may have only one message of a unit of order at a time.
    pub takes_singly: bool,
}

impl Model {
    pub fn delivered(&mut self, item: Item, delivery: &Delivery, taker: Taker) {
        self.tally.note(format_args!("{taker:?} gets {item:?}"));
        if !self.queued.contains_key(&item) {
            self.explain(item);
        }
        let (found, known) = (self.queued.get(&item), &self.messages[item.number()]);
        require!(
            Self::promise_about(item),
            found == Some(&None),
            "{item:?} is delivered, though it is {}: {known:?}",
            match found {
                Some(_) => "held",
                None if self.removed.contains(&item) => "gone",
                None => "the outcome of no answered call",
            }
        );
        if let Item::Message(number) = item {
            match known.sent.key {
                Key::None => {}
                Key::Order(_) => self.check_unit_of_order(number, taker),
                Key::Part { unit, sequence, of } => {
                    self.check_unit_of_work(unit, sequence, of, taker.holder.session)
                }
            }
            self.check_id(number, delivery.id);
            self.check_queue_rules(number, delivery.backout_count);
        }
        self.queued.insert(item, Some(taker.holder));
    }

    fn check_unit_of_order(&mut self, number: usize, taker: Taker) {
        let Known {
            sent, is_passed, ..
        } = self.messages[number];
        require!(
            Promise::Order,
            !is_passed,
            "{number} comes after a later one"
        );
        for other in (0..self.messages.len()).filter(|other| *other != number) {
            let known = &self.messages[other];
            let is_live = matches!(known.state, State::Uncommitted | State::Queued);
            if !is_live || (known.sent.home, known.sent.key) != (sent.home, sent.key) {
                continue;
            }
            if let Some(holder) = self.holder(other) {
                require!(
                    Promise::Order,
                    holder == taker.holder && !taker.takes_singly,
                    "{taker:?} gets {number} while {holder:?} has {other}, of the same unit"
                );
            } else if other < number {
                require!(
                    Promise::Order,
                    !self.unseen_fates(other).is_empty(),
                    "{number} overtakes {other}: {known:?}"
                );
                self.messages[other].is_passed = true;
            } else {
                self.tally
                    .count("deliveries with more of their unit of order behind");
            }
        }
    }

    fn check_unit_of_work(&mut self, unit: u32, sequence: u32, size: u32, taker: SessionId) {
        let mut committed = 0;
        for (other, number, known) in self.parts(unit) {
            committed += u32::from(known.committed_at.is_some());
            let is_in_turn = match (known.state, self.holder(number)) {
                (State::Ended(fate), _) => fate == Fate::Consumed,
                (_, Some(holder)) => holder.session == taker,
                (_, None) => other >= sequence,
            };
            require!(
                Promise::Order,
                is_in_turn,
                "part {sequence} of unit {unit} is delivered in spite of {number}: {known:?}"
            );
        }
        require!(
            Promise::Order,
            committed == size,
            "unit {unit} is delivered with {committed} of its {size} parts"
        );
        if sequence == size && size > 1 {
            self.tally.count("units of work delivered");
        }
    }

    fn check_id(&mut self, number: usize, id: DeliveryId) {
        let owner = (self.messages.iter()).position(|known| known.delivery_id == Some(id));
        let known = &mut self.messages[number];
        require!(
            Promise::AtLeastOnce,
            owner == known.delivery_id.map(|_| number),
            "{number} is delivered as {id}, which is the id of {owner:?}: {known:?}"
        );
        if known.delivery_id.replace(id).is_some() && known.sent.home == Home::Route {
            self.tally.count("repeats to the peer");
        }
    }

    fn check_queue_rules(&mut self, number: usize, backouts: u32) {
        let known = &mut self.messages[number];
        let is_limited = known.sent.home == Home::Queue;
        assert!(backouts <= known.backouts, "{backouts} backouts: {known:?}");
        known.backouts = backouts;
        // A consumer that has begun a unit of work may finish it.
        if !matches!(known.sent.key, Key::Part { .. }) {
            let is_in_time = known.sent.expires_at.is_none_or(|time| time > self.now);
            let is_exhausted = is_limited && backouts > self.rules.redelivery_limit;
            assert!(
                is_in_time && !is_exhausted,
                "{number} is past its end: {known:?}"
            );
        }
    }
}
