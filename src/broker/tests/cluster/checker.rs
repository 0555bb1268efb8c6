//! What the clients of a random history were told, and the promises that it must keep.

use std::collections::{BTreeMap, BTreeSet};

use mqgate_codecs::mq::Feedback;

use super::rig::SPREAD;
use crate::broker::Delivery;
use crate::broker::tests::rig::*;
use crate::message::{DeliveryId, Message};

pub const UNITS: &str = "UNITS";
pub const GROUPS: &str = "GROUPS";
pub const ASKED: &str = "ASKED";
/// With one durable subscription.
pub const TOPIC: &str = "news";
/// Of a unit of work, and of a group.
pub const PARTS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Loose,
    Expiring,
    Ordered,
    Work,
    Group,
    /// Its consumer gets by correlation id.
    Reply,
}

pub const STREAMS: [(&str, Kind); 15] = [
    (SPREAD, Kind::Ordered),
    (SPREAD, Kind::Ordered),
    (SPREAD, Kind::Loose),
    (SPREAD, Kind::Expiring),
    (Q, Kind::Ordered),
    (Q, Kind::Ordered),
    (Q, Kind::Expiring),
    (UNITS, Kind::Work),
    (UNITS, Kind::Work),
    (GROUPS, Kind::Group),
    (ASKED, Kind::Reply),
    (ASKED, Kind::Reply),
    (TOPIC, Kind::Ordered),
    (OUT, Kind::Ordered),
    (OUT, Kind::Loose),
];

/// A stream, and a number in it.
pub type Item = (usize, u32);

pub fn item_of(message: &Message) -> Item {
    let text = text_of(message);
    let (stream, number) = text.split_once(' ').unwrap();
    (stream.parse().unwrap(), number.parse().unwrap())
}

fn unit_of((stream, number): Item) -> impl Iterator<Item = Item> {
    (0..PARTS).map(move |part| (stream, number - number % PARTS + part))
}

#[derive(Default)]
pub struct Checker {
    /// Their puts have been asked to commit, and may have been interrupted.
    pub sent: BTreeSet<Item>,
    pub acknowledged: BTreeSet<Item>,
    delivered: BTreeMap<Item, DeliveryId>,
    /// Likewise for their gets.
    pub settled: BTreeSet<Item>,
    pub committed: BTreeSet<Item>,
}

impl Checker {
    /// `is_current` is false for what a member says after it has been replaced.
    pub fn deliver(&mut self, delivery: &Delivery, in_hand: &[Item], is_current: bool) -> Item {
        let item = item_of(&delivery.message);
        let (queue, kind) = STREAMS[item.0];
        assert!(self.sent.contains(&item), "{item:?} was rolled back");
        let earlier_id = self.delivered.insert(item, delivery.id);
        assert!(
            earlier_id.is_none_or(|id| id == delivery.id),
            "{item:?} has two ids"
        );
        if !is_current {
            return item;
        }
        assert!(!self.committed.contains(&item), "{item:?} is back");
        let is_marked = earlier_id.is_none() || delivery.backout_count > 0 || queue == OUT;
        assert!(is_marked, "{item:?} is not marked");
        let before = match kind {
            Kind::Ordered => self
                .acknowledged
                .range((item.0, 0)..item)
                .copied()
                .collect(),
            Kind::Work => {
                assert!(
                    unit_of(item).all(|it| self.sent.contains(&it)),
                    "{item:?} is early"
                );
                unit_of(item).filter(|it| *it < item).collect()
            }
            _ => Vec::new(),
        };
        let open = (before.iter()).find(|it| !self.settled.contains(it) && !in_hand.contains(it));
        assert!(open.is_none(), "{item:?} passes {open:?}");
        item
    }

    pub fn commit(&mut self, item: Item) {
        let is_new = self.committed.insert(item);
        // A peer tells repeats by their ids.
        assert!(
            is_new || STREAMS[item.0].0 == OUT,
            "{item:?} is committed twice"
        );
    }

    /// Every message asks for all reports, so they also tell what became of interrupted commits.
    pub fn check_reports(&self, reports: &[Delivery]) {
        let mut fates = BTreeMap::from_iter(self.acknowledged.iter().map(|it| (*it, Vec::new())));
        for Delivery { message, .. } in reports {
            let fate = fates.entry(item_of(message)).or_default();
            fate.push(message.envelope.feedback);
        }
        for (item, mut fate) in fates {
            let arrival = fate.iter().position(|it| *it == Feedback::COA);
            fate.remove(arrival.unwrap_or_else(|| panic!("{item:?} has no COA: {fate:?}")));
            let is_right = match (&fate[..], STREAMS[item.0].1) {
                ([Feedback::COD], _) => self.settled.contains(&item),
                _ if self.committed.contains(&item) => false,
                ([Feedback::EXPIRATION], Kind::Expiring) => true,
                ([_], Kind::Work) => !unit_of(item).all(|it| self.acknowledged.contains(&it)),
                _ => false,
            };
            assert!(
                is_right && self.sent.contains(&item),
                "{item:?} ends with {fate:?}"
            );
        }
    }
}
