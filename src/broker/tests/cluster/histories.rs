//! Random clients, schedules, deaths and pauses, checked against what the clients were told.

use std::time::Duration;

use fastrand::Rng;

use super::actors::{Actor, Role, World};
use super::checker::*;
use super::rig::*;
use crate::broker::definitions::Distribution;
use crate::broker::tests::rig::*;
use crate::broker::*;

/// Longer than any history.
const INCOMPLETE_EXPIRY: Duration = Duration::from_secs(3600);

fn cluster(rng: &mut Rng) -> Cluster {
    let distribution = Distribution {
        prefers_consumers: rng.bool(),
        prefers_local: rng.bool(),
        forward_delay: Some(SECOND * rng.u32(..2)),
        ..Distribution::default()
    };
    Cluster::with(distribution, |setup| {
        setup.limits.cache *= rng.usize(..2);
        for name in [UNITS, GROUPS, ASKED, REPLIES] {
            (setup.definitions.queues).insert(name.into(), Default::default());
            setup.queue(name).rules.distribution = rng.bool().then_some(distribution);
        }
        for name in [SPREAD, Q, UNITS, ASKED] {
            setup.queue(name).rules.redelivery_delay = rng.bool().then_some(SECOND * 2);
        }
        let rules = &mut setup.queue(UNITS).rules;
        (rules.unit_of_work, rules.incomplete_work_expiry) = (true, Some(INCOMPLETE_EXPIRY));
    })
}

/// For two of the queues, so that those are busy.
fn actors(rng: &mut Rng) -> Vec<Actor> {
    let queues = [(); 2].map(|()| STREAMS[rng.usize(..STREAMS.len())].0);
    let mut actors = vec![Actor::new(Role::Recovery, 0)];
    for (stream, (queue, kind)) in STREAMS.into_iter().enumerate() {
        let roles: &[Role] = match (queue, kind) {
            _ if !queues.contains(&queue) => &[],
            (OUT, Kind::Loose) => &[Role::Producer, Role::Receipts],
            (OUT, _) => &[Role::Producer, Role::Route],
            (GROUPS, _) => &[Role::Producer, Role::Consumer, Role::Consumer],
            _ => &[Role::Producer, Role::Consumer],
        };
        actors.extend(roles.iter().map(|role| Actor::new(*role, stream)));
    }
    actors
}

fn storm(world: &mut World, actors: &mut [Actor]) {
    let mut paused = None;
    for _ in 0..4000 {
        let (cluster, member) = (&mut world.cluster, world.rng.usize(A..=C));
        let life = cluster.nodes[member].as_ref().map(|node| node.life);
        match (world.rng.u32(..1000), life) {
            (..2, Some(life)) => {
                cluster.nodes[member] = None;
                cluster.database.lapse(life);
            }
            (2..4, Some(life)) => {
                cluster.database.lapse(life);
                paused = Some(member);
            }
            // It only falls behind.
            (4..8, _) => paused = Some(member),
            (8..20, _) => paused = None,
            (..40, None) => cluster.start(member),
            (40..70, _) => cluster.advance(SECOND / 2),
            (70..600, _) if paused == Some(member) => {}
            (70..220, _) => _ = cluster.write(member),
            (220..600, _) if world.rng.u8(..) < 200 && cluster.delay_fetch(member) => {}
            (220..600, _) => _ = cluster.hear(member),
            _ => actors[world.rng.usize(..actors.len())].act(world),
        }
    }
}

/// Until nothing has happened for longer than any delay.
fn calm(world: &mut World, actors: &mut [Actor]) {
    world.is_calm = true;
    let progress = |it: &World| (it.checker.committed.len(), it.receipts.len());
    let mut quiet = 0;
    while quiet < 20 {
        let (before, cluster) = (progress(world), &mut world.cluster);
        (A..=C).for_each(|it| _ = cluster.nodes[it].is_none().then(|| cluster.start(it)));
        for _ in 0..4 {
            actors.iter_mut().for_each(|actor| actor.act(world));
            world.cluster.finish();
        }
        world.cluster.advance(SECOND / 2);
        quiet = if progress(world) == before {
            quiet + 1
        } else {
            0
        };
    }
}

fn take_reports(cluster: &mut Cluster) -> Vec<Delivery> {
    let (reader, mut reports) = (cluster.consumer(A, REPLIES), Vec::new());
    cluster.advance(SECOND * 2);
    cluster.finish();
    loop {
        let get = Get {
            count_max: usize::MAX,
            ..Get::one(GetMode::Take)
        };
        let more = cluster.get(reader, get).unwrap();
        if more.is_empty() {
            break;
        }
        for report in &more {
            cluster.settle(reader, report, Settlement::Consumed(Scope::Transaction));
        }
        _ = cluster
            .step(A, |broker| broker.commit(reader.session))
            .unwrap();
        reports.extend(more);
    }
    cluster.leave(reader);
    reports
}

fn run(seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let (cluster, mut actors) = (cluster(&mut rng), actors(&mut rng));
    let mut world = World::new(cluster, rng);
    let request = world.subscription.clone();
    let subscribe = |broker: &mut Broker, it| broker.subscribe(it, &request).unwrap().subscription;
    let subscriber = world.cluster.connect(A, subscribe);
    world.cluster.leave(subscriber);

    storm(&mut world, &mut actors);
    calm(&mut world, &mut actors);

    let World {
        mut cluster,
        checker,
        ..
    } = world;
    for client in actors.iter().flat_map(|it| it.client) {
        cluster.leave(client);
    }
    cluster.advance(INCOMPLETE_EXPIRY);
    cluster.finish();
    checker.check_reports(&take_reports(&mut cluster));
    let subscriber = cluster.connect(B, subscribe);
    _ = cluster.step(B, |broker| broker.unsubscribe(subscriber.handle).unwrap());
    cluster.leave(subscriber);
    cluster.assert_no_leak();
    checker.committed.len()
}

/// `MQGATE_SEEDS` is a count, or a range such as `100..200`.
#[test]
fn nothing_is_lost_committed_twice_or_passed() {
    let wanted = std::env::var("MQGATE_SEEDS").unwrap_or("30".into());
    let (first, end) = wanted.split_once("..").unwrap_or(("0", &wanted));
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let counts = seeds.inspect(|seed| println!("seed {seed}")).map(run);
    let counts = Vec::from_iter(counts);
    let committed: usize = counts.iter().sum();
    assert!(
        counts.len() < 10 || committed > 20 * counts.len(),
        "{committed}"
    );
}
