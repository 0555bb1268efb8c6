//! What members tell each other of their queues. It is always a little old, so it only guides
//! where messages go: no promise rests on it.

use std::collections::BTreeMap;

use bytes::Bytes;
use mqgate_codecs::mq::Id;
use serde::{Deserialize, Serialize};
use tracing::info;

use super::Cluster;
use crate::broker::definitions::SYSTEM_COMMAND_QUEUE;
use crate::broker::queue::{Queue, QueueId};
use crate::broker::{Broker, Matching};
use crate::store::cluster::{Life, Member, Version};

/// Stored by position. A later version may add fields at the end, which this one passes over.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Presence {
    pub has_bridges: bool,
    /// Those of which there is something to say.
    pub queues: BTreeMap<String, Attitude>,
    pub depths: BTreeMap<String, u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Attitude {
    pub interest: Interest,
    /// It has messages or a home that a member with more interest would be given.
    pub yields: bool,
    pub wanted: Vec<Wanted>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Interest {
    #[default]
    None,
    Browses,
    Consumes,
}

/// What a waiting get asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Wanted {
    Message(Id),
    Correlation(Id),
}

impl Wanted {
    pub fn of(matching: &Matching) -> Option<Self> {
        (matching.message_id.map(Self::Message)).or(matching.correlation_id.map(Self::Correlation))
    }

    pub fn matching(self) -> Matching {
        let mut matching = Matching::default();
        match self {
            Self::Message(id) => matching.message_id = Some(id),
            Self::Correlation(id) => matching.correlation_id = Some(id),
        }
        matching
    }
}

pub(super) struct Fellow {
    pub name: String,
    pub life: Life,
    pub seen: Version,
    pub is_late: bool,
    pub presence: Presence,
    encoded: Bytes,
}

impl Fellow {
    pub fn attitude(&self, queue: &Queue) -> Option<&Attitude> {
        self.presence.queues.get(&queue.name)
    }

    pub fn interest(&self, queue: &Queue) -> Interest {
        match queue.leads_elsewhere() {
            true if self.presence.has_bridges => Interest::Consumes,
            true => Interest::None,
            false => self
                .attitude(queue)
                .map_or(Interest::None, |it| it.interest),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberStatus {
    pub name: String,
    pub is_this_one: bool,
    /// It has not renewed its lease on time.
    pub is_late: bool,
    pub has_bridges: bool,
    /// Of the queues that have messages there.
    pub depths: BTreeMap<String, u32>,
    /// The queues that have consumers there.
    pub consumed: Vec<String>,
}

impl Queue {
    /// Whether a cluster has it as a whole. Any other queue belongs to one member.
    pub(in crate::broker) fn is_cluster_wide(&self) -> bool {
        !self.is_volatile() && !self.is_deleted && self.name != SYSTEM_COMMAND_QUEUE
    }

    /// Whether it lies on one member at a time.
    pub(super) fn is_undivided(&self) -> bool {
        self.definition.rules.distribution.is_none() || self.leads_elsewhere()
    }
}

impl Cluster {
    pub(super) fn own_interest(&self, queue: &Queue) -> Interest {
        match queue.leads_elsewhere() {
            true if self.has_bridges => Interest::Consumes,
            true => Interest::None,
            false if queue.input_handles > 0 => Interest::Consumes,
            false if queue.browse_handles > 0 && queue.is_undivided() => Interest::Browses,
            false => Interest::None,
        }
    }

    pub(super) fn is_due(&self, id: QueueId, queue: &Queue, broker: &Broker) -> bool {
        let delay = (queue.definition.rules.distribution).and_then(|it| it.forward_delay);
        let since = self.stranded.get(&id);
        queue.is_undivided()
            || (since.zip(delay)).is_some_and(|(at, wait)| *at + wait <= broker.now)
    }
}

impl Broker {
    /// In the order of their names. Empty if this is no cluster.
    pub fn members(&self) -> Vec<MemberStatus> {
        let Some(cluster) = &self.cluster else {
            return Vec::new();
        };
        let own = self.presence(cluster);
        let status = |member: &Fellow| {
            let is_this_one = member.life == cluster.life;
            let presence = if is_this_one { &own } else { &member.presence };
            let consumed = (presence.queues.iter())
                .filter(|(_, attitude)| attitude.interest == Interest::Consumes);
            MemberStatus {
                name: member.name.clone(),
                is_this_one,
                is_late: member.is_late,
                has_bridges: presence.has_bridges,
                depths: presence.depths.clone(),
                consumed: consumed.map(|(name, _)| name.clone()).collect(),
            }
        };
        cluster.members.iter().map(status).collect()
    }

    fn presence(&self, cluster: &Cluster) -> Presence {
        let mut presence = Presence {
            has_bridges: cluster.has_bridges,
            ..Presence::default()
        };
        for (id, queue) in self.queues.iter().filter(|(_, it)| !it.is_deleted) {
            if queue.depth > 0 {
                presence.depths.insert(queue.name.clone(), queue.depth);
            }
            if !queue.is_cluster_wide() {
                continue;
            }
            let interest = cluster.own_interest(queue);
            let holds = queue.available_count() > 0 || cluster.homes.is_home_of(*id);
            let attitude = Attitude {
                interest,
                yields: holds && interest < Interest::Consumes && cluster.is_due(*id, queue, self),
                wanted: self.wanted_on(cluster, *id, queue),
            };
            if attitude != Attitude::default() {
                presence.queues.insert(queue.name.clone(), attitude);
            }
        }
        presence
    }

    pub(super) fn wanted_on(&self, cluster: &Cluster, id: QueueId, queue: &Queue) -> Vec<Wanted> {
        let getters = (queue.waiting.iter().copied()).chain(cluster.deliveries.lingering_on(id));
        let mut wanted: Vec<_> = getters
            .filter_map(|handle| Wanted::of(&self.handles.get(&handle)?.get.as_ref()?.get.matching))
            .collect();
        wanted.sort();
        wanted
    }

    /// The presence if it has changed, and whether more than its depths has.
    pub(super) fn tell(&mut self) -> Option<(Bytes, bool)> {
        let presence = self.presence(self.cluster.as_ref()?);
        let told = &mut self.cluster.as_mut()?.told;
        let is_news = (told.as_ref()).is_none_or(|told| {
            (told.has_bridges, &told.queues) != (presence.has_bridges, &presence.queues)
        });
        if told.as_ref() == Some(&presence) {
            return None;
        }
        let encoded = postcard::to_stdvec(told.insert(presence)).ok()?;
        Some((encoded.into(), is_news))
    }

    pub(super) fn learn_members(&mut self, members: Vec<Member>) {
        let Some(cluster) = &mut self.cluster else {
            return;
        };
        let (mut known, mut has_changed) = (std::mem::take(&mut cluster.members), false);
        for member in members {
            let is_other = member.life != cluster.life;
            let position = known.iter().position(|one| one.life == member.life);
            let presence = match position.map(|position| known.swap_remove(position)) {
                Some(old) if old.encoded == member.presence || !is_other => old.presence,
                old => {
                    if old.is_none() && is_other {
                        info!(member = ?member.name, "a member is present");
                    }
                    let new: Presence = postcard::from_bytes(&member.presence).unwrap_or_default();
                    let is_news = old.is_none_or(|old| old.presence.queues != new.queues);
                    (cluster.wants_review, has_changed) = (cluster.wants_review || is_news, true);
                    new
                }
            };
            cluster.members.push(Fellow {
                name: member.name,
                life: member.life,
                seen: member.seen,
                is_late: member.is_late,
                presence,
                encoded: member.presence,
            });
        }
        for gone in &known {
            info!(member = ?gone.name, "a member has gone");
        }
        if has_changed || !known.is_empty() || cluster.homes.take_has_counted() {
            for queue in self.queues.values_mut() {
                let depths =
                    (cluster.others()).filter_map(|it| it.presence.depths.get(&queue.name));
                let depth = depths.fold(0_u32, |sum, depth| sum.saturating_add(*depth));
                queue.depth_elsewhere = if queue.name == SYSTEM_COMMAND_QUEUE {
                    0
                } else {
                    depth
                };
            }
        }
        if cluster.wants_review && self.may_part() {
            self.review_soon();
        }
    }
}
