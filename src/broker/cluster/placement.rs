//! Which member a new message goes to.
//!
//! A message that has an order to keep always goes through the inbox, even to this member. Only the
//! inbox knows which of two puts came first when they were made on different members.

use mqgate_codecs::mq::MessageFlags;
use ring::digest::{Context, SHA256};

use super::Cluster;
use super::presence::{Fellow, Interest};
use crate::broker::Broker;
use crate::broker::Refusal;
use crate::broker::definitions::{Balance, QueueDefinition};
use crate::broker::queue::{Queue, QueueId};
use crate::broker::records::Summary;
use crate::broker::subscription_index::SubscriptionId;
use crate::message::Message;
use crate::store::EntryId;
use crate::store::cluster::{Destination, Life, Shelf};

/// Sets the shelves of units apart from those that have a life's or an entry's number.
const HASHED: u64 = 1 << 62;

/// `None` for a message that may lie anywhere.
pub(super) fn shelf_of(
    queue: &str,
    definition: &QueueDefinition,
    leads_elsewhere: bool,
    summary: &Summary,
) -> Option<Shelf> {
    let rules = &definition.rules;
    let grouping = summary.grouping.map(|(grouping, _)| grouping);
    let group = grouping.as_ref().filter(|it| !it.group_id.is_none());
    let (kind, key) = match (&summary.units.order, &summary.units.work, group) {
        _ if leads_elsewhere => return Some(Shelf::BRIDGES),
        _ if rules.distribution.is_none() || rules.default_unit_of_order => (b'q', &[][..]),
        // Only the first segment of a message has its properties.
        (.., Some(it)) if it.flags.contains(MessageFlags::SEGMENT) => (b'g', &it.group_id.0[..]),
        (Some(unit), ..) => (b'o', unit.as_bytes()),
        (_, Some(part), _) => (b'w', part.unit.as_bytes()),
        (.., Some(it)) => (b'g', &it.group_id.0[..]),
        _ => return None,
    };
    let hash = stable_hash(&[queue.as_bytes(), &[0, kind], key]);
    Some(Shelf(HASHED | (hash % HASHED)))
}

/// The same in every version, since members compare what it gives.
pub(super) fn stable_hash(parts: &[&[u8]]) -> u64 {
    let mut context = Context::new(&SHA256);
    parts.iter().for_each(|part| context.update(part));
    let first = context.finish().as_ref().first_chunk().copied();
    u64::from_be_bytes(first.unwrap_or_default())
}

/// Every member picks the same for one key, and few keys move when the candidates change.
pub(super) fn pick_by_key(candidates: &[&Fellow], key: u64) -> Option<Life> {
    let weight = |member: &&&Fellow| {
        let name = crc32fast::hash(member.name.as_bytes());
        fastrand::Rng::with_seed(key ^ (u64::from(name) << 16)).u64(..)
    };
    Some(candidates.iter().max_by_key(weight)?.life)
}

impl Cluster {
    fn pick(
        &mut self,
        (id, queue): (QueueId, &Queue),
        entry: EntryId,
        shelf: Option<Shelf>,
    ) -> Life {
        let distribution = (queue.definition.rules.distribution).filter(|_| !queue.is_undivided());
        let own = self.own_interest(queue);
        let interest = |member: &Fellow| match member.life == self.life {
            true => own,
            false => member.interest(queue),
        };
        let mut candidates: Vec<_> = (self.members.iter())
            .filter(|member| !member.is_late || member.life == self.life)
            .collect();
        if distribution.is_none_or(|it| it.prefers_consumers) {
            let greatest = candidates.iter().map(|member| interest(member)).max();
            candidates.retain(|member| Some(interest(member)) == greatest);
        }
        let is_candidate = candidates.iter().any(|member| member.life == self.life);
        let count = candidates.len().max(1);
        let position = match (distribution, shelf) {
            (None, _) if is_candidate && own == Interest::None => return self.life,
            (_, Some(shelf)) => return pick_by_key(&candidates, shelf.0).unwrap_or(self.life),
            (Some(it), _) if it.prefers_local && is_candidate => return self.life,
            (Some(it), _) if it.balance == Balance::Random => {
                fastrand::Rng::with_seed(entry.0).usize(..count)
            }
            _ => next_turn(self.turns.entry(Some(id)).or_default(), count),
        };
        candidates.get(position).map_or(self.life, |it| it.life)
    }
}

pub(super) fn next_turn(turn: &mut usize, count: usize) -> usize {
    *turn = turn.wrapping_add(1);
    *turn % count.max(1)
}

impl Broker {
    /// Segments follow their group, so on a distributed queue they would leave their unit behind.
    pub(in crate::broker) fn check_spread(
        &self,
        queue: &Queue,
        message: &Message,
        is_cut: bool,
    ) -> Result<(), Refusal> {
        let rules = &queue.definition.rules;
        let is_spread =
            self.cluster.is_some() && !queue.is_undivided() && !rules.default_unit_of_order;
        let is_segmented =
            is_cut || (message.envelope.grouping.flags).contains(MessageFlags::SEGMENT);
        if is_spread && is_segmented && message.units(rules.order_by.as_deref()).order.is_some() {
            return Err(Refusal::SegmentedUnit(queue.name.clone()));
        }
        Ok(())
    }

    /// `None` if the message is to be queued here at once.
    pub(in crate::broker) fn destination_for(
        &mut self,
        id: QueueId,
        entry: EntryId,
        summary: &Summary,
    ) -> Option<Destination> {
        let (cluster, queue) = (self.cluster.as_mut()?, self.queues.get_mut(&id)?);
        let (life, shelf) = match queue.owning_life {
            Some(life) => (life, None),
            None if !queue.is_cluster_wide() => return None,
            None => {
                let (name, leads_elsewhere) = (&queue.name, queue.leads_elsewhere());
                let shelf = shelf_of(name, &queue.definition, leads_elsewhere, summary);
                (cluster.pick((id, queue), entry, shelf), shelf)
            }
        };
        if life == cluster.life && shelf.is_none() {
            return None;
        }
        queue.depth_elsewhere = queue.depth_elsewhere.saturating_add(1);
        cluster.homes.has_counted = true;
        Some(Destination::Inbox { life, shelf })
    }

    /// On a partitioned topic, keeps the non-durable subscribers of only one member.
    pub(in crate::broker) fn partition(
        &mut self,
        topic: &str,
        message: &Message,
        subscribers: &mut Vec<SubscriptionId>,
    ) {
        let Some(cluster) = &mut self.cluster else {
            return;
        };
        let is_partitioned =
            (self.topics).inherited(topic, |it| Some(it.rules.as_ref()?.is_partitioned));
        if is_partitioned != Some(true) {
            return;
        }
        let life_of = |id: &SubscriptionId| cluster.mirror.life_of_listener(*id);
        let candidates: Vec<_> = (cluster.members.iter())
            .filter(|member| {
                subscribers
                    .iter()
                    .any(|id| life_of(id) == Some(member.life))
            })
            .collect();
        let chosen = match message.units(None).order {
            Some(unit) => pick_by_key(&candidates, stable_hash(&[unit.as_bytes()])),
            None => {
                let position = next_turn(cluster.turns.entry(None).or_default(), candidates.len());
                candidates.get(position).map(|member| member.life)
            }
        };
        subscribers.retain(|id| life_of(id).is_none() || life_of(id) == chosen);
    }
}
