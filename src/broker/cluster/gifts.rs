//! Messages that go to a member where they are wanted more.

use foldhash::HashMap;
use tracing::debug;

use super::Cluster;
use super::placement::{next_turn, pick_by_key};
use super::presence::{Fellow, Wanted};
use crate::broker::Broker;
use crate::broker::queue::{Place, Queue, QueueId, Viewer};
use crate::store::EntryId;
use crate::store::cluster::{Gift, Life, Shelf};

/// Messages with no order to keep move this many at a time.
const LOOSE_MAX: usize = 512;
/// Of shelves in one exchange, which has to stay short.
const PARTINGS_MAX: usize = 1024;
/// Of the messages that answer one waiting get.
const WANTED_MAX: usize = 16;

type Messages = Vec<(QueueId, Place)>;

impl Cluster {
    /// The members that have more interest in the queue than this one, and as much as any.
    fn takers(&self, queue: &Queue) -> Vec<&Fellow> {
        let present = || self.others().filter(|member| !member.is_late);
        let greatest = present().map(|member| member.interest(queue)).max();
        let greatest = greatest.filter(|interest| *interest > self.own_interest(queue));
        (present().filter(|member| Some(member.interest(queue)) == greatest)).collect()
    }
}

impl Broker {
    fn held_queues<'a>(
        &'a self,
        cluster: &'a Cluster,
    ) -> impl Iterator<Item = (QueueId, &'a Queue)> {
        let all = self.queues.iter().map(|(id, queue)| (*id, queue));
        all.filter(|(id, queue)| {
            queue.is_cluster_wide() && (queue.depth > 0 || cluster.homes.is_home_of(*id))
        })
    }

    /// Whether another member may want something that is here.
    pub(super) fn may_part(&self) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| {
            (self.held_queues(cluster)).any(|(_, queue)| cluster.is_sought(queue))
        })
    }

    /// Takes out of the broker what the next exchange releases and gives away.
    pub(super) fn partings(&mut self) -> (Vec<Shelf>, Vec<Gift>) {
        self.note_stranded();
        let mut gifts = self.give_wanted();
        let Some(cluster) = &self.cluster else {
            return Default::default();
        };
        let deserted: HashMap<_, _> = (self.held_queues(cluster))
            .map(|(id, queue)| (id, (queue, cluster.takers(queue))))
            .filter(|(_, (_, takers))| !takers.is_empty())
            .collect();
        let (mut releases, mut shelves) = (Vec::new(), Vec::new());
        let homes = cluster.homes.iter().take_while(|_| !deserted.is_empty());
        for (shelf, home) in homes {
            let Some((id, (queue, takers))) = home.queue.and_then(|it| deserted.get_key_value(&it))
            else {
                continue;
            };
            if releases.len() + shelves.len() == PARTINGS_MAX {
                break;
            } else if home.messages.is_empty() && !queue.is_undivided() {
                releases.push(*shelf);
            } else if cluster.is_due(*id, queue, self)
                && home
                    .messages
                    .iter()
                    .all(|message| self.is_at_rest(*message))
            {
                shelves.extend(pick_by_key(takers, shelf.0).map(|to| (*shelf, to)));
            }
        }
        let loose: Vec<_> = (deserted.iter())
            .filter(|(id, (queue, _))| cluster.is_due(**id, queue, self))
            .map(|(id, (queue, takers))| {
                let takers = Vec::from_iter(takers.iter().map(|member| member.life));
                (*id, takers, cluster.loose(*id, queue))
            })
            .filter(|(.., messages)| !messages.is_empty())
            .collect();

        let has_more = !loose.is_empty() || releases.len() + shelves.len() == PARTINGS_MAX;
        for (shelf, to) in shelves {
            let home = self.cluster.as_mut().and_then(|it| it.homes.remove(shelf));
            let messages = home.into_iter().flat_map(|home| home.messages);
            let entries = messages.flat_map(|it| self.part_with(it)).collect();
            gifts.push(Gift { to, shelf, entries });
        }
        for (id, takers, messages) in loose {
            let turn = self
                .cluster
                .as_mut()
                .map(|it| it.turns.entry(Some(id)).or_default());
            let to = turn.and_then(|turn| takers.get(next_turn(turn, takers.len())));
            gifts.extend(to.map(|to| self.give_singly(*to, messages)));
        }
        if let Some(cluster) = &mut self.cluster {
            releases.iter().for_each(|it| _ = cluster.homes.remove(*it));
            releases.extend(cluster.homes.take_idle(self.now));
        }
        if has_more {
            self.review_soon();
        }
        (releases, gifts)
    }

    fn note_stranded(&mut self) {
        let Some(cluster) = &mut self.cluster else {
            return;
        };
        let is_stranded = |queue: &Queue| queue.depth > 0 && queue.input_handles == 0;
        (cluster.stranded).retain(|id, _| self.queues.get(id).is_some_and(is_stranded));
        (cluster.turns).retain(|id, _| id.is_none_or(|id| self.queues.contains_key(&id)));
        for (id, _) in self.queues.iter().filter(|(_, queue)| is_stranded(queue)) {
            cluster.stranded.entry(*id).or_insert(self.now);
        }
    }

    /// Nobody is working on it. Waiting out a delay is no work.
    fn is_at_rest(&self, (queue, place): (QueueId, Place)) -> bool {
        let is_taken = |queue: &Queue| queue.taken(place).is_some();
        !self.queues.get(&queue).is_some_and(is_taken) || self.delays.is_running(place.id)
    }

    /// The messages that gets on other members wait for by their ids, such as replies.
    fn give_wanted(&mut self) -> Vec<Gift> {
        let Some(cluster) = &self.cluster else {
            return Vec::new();
        };
        let mut wishes: Vec<(Life, QueueId, Vec<Wanted>)> = Vec::new();
        // What a peer may have must stay where its receipt comes.
        let may_give = |queue: &Queue| queue.depth > 0 && !queue.leads_elsewhere();
        for (id, queue) in self.held_queues(cluster).filter(|(_, it)| may_give(it)) {
            let own = self.wanted_on(cluster, id, queue);
            for member in cluster.others().filter(|member| !member.is_late) {
                let wanted = member.attitude(queue).into_iter().flat_map(|it| &it.wanted);
                // What both want and neither takes would go back and forth.
                let wanted = wanted.filter(|one| own.binary_search(one).is_err());
                wishes.push((member.life, id, wanted.copied().collect()));
            }
        }
        let mut gifts = Vec::new();
        for (to, id, wanted) in wishes {
            let queue = self.queues.get_mut(&id);
            let mut places = queue.map_or_else(Vec::new, |queue| queue.find_wanted(&wanted));
            places.sort();
            places.dedup();
            if !places.is_empty() {
                gifts.push(self.give_singly(to, places.into_iter().map(|it| (id, it)).collect()));
            }
        }
        gifts
    }

    /// On a shelf that is made for them.
    fn give_singly(&mut self, to: Life, messages: Messages) -> Gift {
        debug!(count = messages.len(), ?to, "messages are forwarded");
        let mut entries = Vec::from_iter(messages.iter().map(|(_, place)| place.id));
        entries.extend(messages.into_iter().flat_map(|it| self.part_with(it)));
        let shelf = Shelf(self.ledger.next_id().0);
        Gift { to, shelf, entries }
    }

    /// Forgets a message that stays in the journal. Gives the other entries that are about it.
    fn part_with(&mut self, (id, place): (QueueId, Place)) -> Vec<EntryId> {
        let mut entries = Vec::new();
        if let Some(queue) = self.queues.get_mut(&id) {
            queue.take(place);
            let seat = queue.taken(place).and_then(|slot| slot.seat);
            entries.extend(seat.and_then(|seat| queue.lanes.retire_part(seat, place)));
        }
        entries.extend(self.backouts.remove(&place.id).and_then(|(_, entry)| entry));
        self.bodies.forget(&mut self.ledger, place.id);
        self.remove_taken(id, place);
        entries
    }
}

impl Cluster {
    pub(super) fn is_sought(&self, queue: &Queue) -> bool {
        let wants = |member: &Fellow| {
            member
                .attitude(queue)
                .is_some_and(|it| !it.wanted.is_empty())
        };
        self.others().any(wants) || !self.takers(queue).is_empty()
    }

    /// The next messages to move that are on no shelf of their own.
    fn loose(&self, id: QueueId, queue: &Queue) -> Messages {
        let loose = || (queue.available()).filter(|(place, _)| !self.homes.is_shelved(place.id));
        // They were put under other definitions, and can keep their order only all together.
        let has_order =
            queue.is_undivided() || loose().take(LOOSE_MAX).any(|(_, it)| it.is_keyed());
        let count = match has_order {
            true if queue.depth as usize > queue.available_count() => 0,
            true => usize::MAX,
            false => LOOSE_MAX,
        };
        loose().take(count).map(|(place, _)| (id, place)).collect()
    }
}

impl Queue {
    /// A message of a unit or group never leaves the others.
    fn find_wanted(&mut self, wanted: &[Wanted]) -> Vec<Place> {
        let mut found = Vec::new();
        for matching in wanted.iter().map(|wanted| wanted.matching()) {
            let mut after = None;
            for _ in 0..WANTED_MAX {
                after = self.next(after, &matching, Viewer::Browser);
                let Some(place) = after else { break };
                let is_free = self.slot(place).is_some_and(|slot| !slot.is_keyed());
                found.extend(is_free.then_some(place));
            }
        }
        found
    }
}
