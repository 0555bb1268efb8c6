//! Which units are blocked or incomplete, and why.

use super::Broker;
use super::lanes::{Audience, Lane, LaneKey};
use super::queue::Queue;
use crate::message::Timestamp;

const MISSING_SHOWN_MAX: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnitStatus {
    pub queue: String,
    /// Empty for the queue's default unit of order.
    pub name: String,
    pub is_work: bool,
    pub messages: u32,
    pub obstacle: Obstacle,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// A consumer has this many of its messages, and has not settled them.
    Unsettled(u32),
    /// Its next message's transaction is open or prepared.
    Uncommitted,
    Delayed(Timestamp),
    /// Consumers wait, and none accepts its next message.
    Unselected,
    Incomplete {
        /// The first few.
        missing: Vec<u32>,
        end: Option<u32>,
    },
}

impl Obstacle {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Unsettled(_) => "unsettled",
            Self::Uncommitted => "uncommitted",
            Self::Delayed(_) => "delayed",
            Self::Unselected => "unselected",
            Self::Incomplete { .. } => "incomplete",
        }
    }
}

impl Broker {
    /// By queue, in no order within one. A unit that only lacks a consumer is not among them.
    pub fn stalled_units(&self) -> impl Iterator<Item = UnitStatus> {
        let mut queues = Vec::from_iter(self.queues.values().filter(|queue| !queue.is_deleted));
        queues.sort_by_key(|queue| &queue.name);
        queues.into_iter().flat_map(move |queue| {
            self.stalled_on(queue)
                .map(|(name, lane, obstacle)| UnitStatus {
                    obstacle,
                    queue: queue.name.clone(),
                    name: name.clone(),
                    is_work: lane.assembly.is_some(),
                    messages: lane.count,
                })
        })
    }

    /// Why each of one queue's stalled units is so.
    pub fn obstacles(&self, queue: &str) -> impl Iterator<Item = Obstacle> {
        let queue = self.named_queue(queue).into_iter();
        queue.flat_map(|(_, queue)| self.stalled_on(queue).map(|(.., obstacle)| obstacle))
    }

    fn stalled_on<'a>(
        &'a self,
        queue: &'a Queue,
    ) -> impl Iterator<Item = (&'a String, &'a Lane, Obstacle)> {
        queue.lanes.stallable().filter_map(move |(id, lane)| {
            // First, since the key lies elsewhere in memory and most lanes need no look at it.
            let obstacle = self.obstacle(queue, id, lane)?;
            match &*lane.key {
                LaneKey::Order(name) | LaneKey::Work(name) => Some((name, lane, obstacle)),
                LaneKey::PassingWork(_) | LaneKey::Group(_) => None,
            }
        })
    }

    fn obstacle(&self, queue: &Queue, id: u32, lane: &Lane) -> Option<Obstacle> {
        if let Some(unit) = lane.assembly.as_ref().filter(|unit| !unit.is_whole()) {
            return Some(Obstacle::Incomplete {
                missing: unit.missing().take(MISSING_SHOWN_MAX).collect(),
                end: unit.end(),
            });
        }
        match lane.offer {
            _ if lane.out > 0 => (lane.count > lane.out).then_some(Obstacle::Unsettled(lane.out)),
            Some((Audience::Only(_), _)) => None,
            Some(_) => (!queue.waiting.is_empty()).then_some(Obstacle::Unselected),
            None => {
                let (hidden, _) = queue
                    .lanes
                    .line(id)
                    .find(|(_, is_available)| !is_available)?;
                let time = self.delays.time_of(hidden.id);
                Some(time.map_or(Obstacle::Uncommitted, Obstacle::Delayed))
            }
        }
    }
}
