//! Random clients, schedules, deaths and pauses, checked against what the clients were told.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::rig::*;
use crate::broker::definitions::Distribution;
use crate::broker::tests::rig::*;
use crate::broker::*;

/// A queue, and a unit of order on it.
const STREAMS: [(&str, Option<&str>); 6] = [
    (SPREAD, Some("k")),
    (SPREAD, Some("l")),
    (SPREAD, Some("m")),
    (SPREAD, None),
    (Q, Some("k")),
    (Q, Some("l")),
];

/// A stream, and a number in it.
type Item = (usize, u32);

enum State {
    Idle,
    Putting(Item),
    Getting,
    Holding(Item),
    Committing(Item),
}

struct Actor {
    /// For a consumer, any stream of its queue.
    stream: usize,
    is_producer: bool,
    client: Option<Client>,
    state: State,
}

#[derive(Default)]
struct History {
    next: [u32; STREAMS.len()],
    acknowledged: BTreeSet<Item>,
    delivered: BTreeSet<Item>,
    committed: BTreeSet<Item>,
    /// Their commits have been asked for, and may have been interrupted.
    unknown: BTreeSet<Item>,
}

impl History {
    /// `is_current` is false for what a member says after it has been replaced.
    fn deliver(&mut self, delivery: &Delivery, is_current: bool) -> Item {
        let text = text_of(&delivery.message);
        let (stream, number) = text.split_once(' ').unwrap();
        let item = (stream.parse().unwrap(), number.parse().unwrap());
        let is_repeat = !self.delivered.insert(item);
        if is_current {
            assert!(!self.committed.contains(&item), "{item:?} is back");
            assert!(
                !is_repeat || delivery.backout_count > 0,
                "{item:?} is not marked"
            );
            let mut earlier = self.acknowledged.range((item.0, 0)..item);
            let open =
                earlier.find(|it| !self.committed.contains(it) && !self.unknown.contains(it));
            assert!(
                STREAMS[item.0].1.is_none() || open.is_none(),
                "{item:?} passes {open:?}"
            );
        }
        item
    }

    fn commit(&mut self, item: Item) {
        assert!(self.committed.insert(item), "{item:?} is committed twice");
    }
}

fn act(
    cluster: &mut Cluster,
    history: &mut History,
    actor: &mut Actor,
    rng: &mut Rng,
    produces: bool,
) {
    let is_alive = |it: &Client| {
        cluster.nodes[it.member]
            .as_ref()
            .is_some_and(|node| node.life == it.life)
    };
    let Some(client) = actor.client.filter(is_alive) else {
        let (member, queue) = (rng.usize(A..=C), STREAMS[actor.stream].0);
        let access = if actor.is_producer {
            Access::OUTPUT
        } else {
            Access::INPUT
        };
        let is_up = cluster.nodes[member]
            .as_ref()
            .is_some_and(|it| it.broker.has_settled());
        (actor.client, actor.state) = (
            is_up.then(|| cluster.open(member, queue, access)),
            State::Idle,
        );
        return;
    };
    let Client {
        member,
        session,
        handle,
        ..
    } = client;
    let may_leave = !matches!(actor.state, State::Putting(_) | State::Committing(_));
    if produces && may_leave && rng.u8(..) < 24 {
        actor.client = None;

        return cluster.step(member, |broker| broker.disconnect(session));
    }
    match actor.state {
        State::Idle if actor.is_producer && !produces => {}
        State::Idle if actor.is_producer => {
            let number = &mut history.next[actor.stream];
            *number += 1;
            let message = text(&format!("{} {number}", actor.stream));
            let key = STREAMS[actor.stream].1;
            cluster.put(
                client,
                key.into_iter().fold(message, Build::keyed),
                Scope::Alone,
            );
            actor.state = State::Putting((actor.stream, *number));
        }
        State::Idle => {
            cluster
                .step(member, |broker| broker.get(handle, waiting_get()))
                .unwrap();
            actor.state = State::Getting;
        }
        State::Holding(item) => {
            history.unknown.insert(item);
            _ = cluster
                .step(member, |broker| broker.commit(session))
                .unwrap();
            actor.state = State::Committing(item);
        }
        _ => match (cluster.event(client), &actor.state) {
            (None, _) => {}
            (Some(Event::Got(_, answer)), _) => {
                let delivery = &answer.unwrap()[0];
                let is_current = cluster.database.is_living(client.life);
                actor.state = State::Holding(history.deliver(delivery, is_current));
                cluster.settle(client, delivery, Settlement::Consumed(Scope::Transaction));
            }
            (Some(Event::Done), State::Putting(item)) => {
                history.acknowledged.insert(*item);
                actor.state = State::Idle;
            }
            (Some(Event::Done), State::Committing(item)) => {
                history.commit(*item);
                actor.state = State::Idle;
            }
            (event, _) => panic!("{event:?} answers nothing"),
        },
    }
}

fn run(seed: u64) -> usize {
    let (mut rng, mut history) = (Rng::with_seed(seed), History::default());
    let distribution = Distribution {
        prefers_consumers: rng.bool(),
        forward_delay: Some(SECOND * rng.u32(..2)),
        ..Distribution::default()
    };
    let mut cluster = Cluster::with(distribution, |it| it.limits.cache *= rng.usize(..2));
    let actor = |is_producer| {
        move |stream| Actor {
            stream,
            is_producer,
            client: None,
            state: State::Idle,
        }
    };
    let producers = (0..STREAMS.len()).map(actor(true));
    let mut actors = Vec::from_iter(producers.chain([0, 0, 4, 4].map(actor(false))));
    let mut paused = None;
    for _ in 0..4000 {
        let member = rng.usize(A..=C);
        let life = cluster.nodes[member].as_ref().map(|node| node.life);
        match (rng.u32(..1000), life) {
            (..2, Some(life)) => {
                cluster.nodes[member] = None;
                cluster.database.lapse(life);
            }
            (2..4, Some(life)) => {
                cluster.database.lapse(life);
                paused = Some(member);
            }
            (4..14, _) => paused = None,
            (..40, None) => cluster.start(member),
            (40..70, _) => cluster.advance(SECOND / 2),
            (70..600, _) if paused == Some(member) => {}
            (70..220, _) => _ = cluster.write(member),
            (220..600, _) => _ = cluster.hear(member),
            _ => {
                let chosen = rng.usize(..actors.len());
                act(
                    &mut cluster,
                    &mut history,
                    &mut actors[chosen],
                    &mut rng,
                    true,
                );
            }
        }
    }

    let mut quiet = 0;
    while quiet < 20 {
        (A..=C).for_each(|it| _ = cluster.nodes[it].is_none().then(|| cluster.start(it)));
        let before = history.committed.len();
        (actors.iter_mut()).for_each(|it| act(&mut cluster, &mut history, it, &mut rng, false));
        cluster.pass(SECOND / 4);
        quiet = if history.committed.len() == before {
            quiet + 1
        } else {
            0
        };
    }
    let lost = Vec::from_iter(history.acknowledged.difference(&history.unknown));
    assert!(
        lost.is_empty(),
        "{lost:?} are lost, and {:?} are queued",
        [SPREAD, Q].map(|it| cluster.depths(it))
    );
    actors
        .iter()
        .flat_map(|it| it.client)
        .for_each(|it| cluster.leave(it));
    cluster.assert_no_leak();
    history.committed.len()
}

#[test]
fn nothing_is_lost_committed_twice_or_passed() {
    let seeds = std::env::var("MQGATE_SEEDS").map_or(30, |count| count.parse().unwrap());
    let committed: usize = (0..seeds)
        .inspect(|seed| println!("seed {seed}"))
        .map(run)
        .sum();
    assert!(committed as u64 > 20 * seeds, "{committed}");
}
