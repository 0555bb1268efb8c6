//! Each request of a cluster, while nothing goes wrong.

use super::*;
use crate::store::CommitId;
use crate::store::postgres::batch::STAGED_MAX;
use crate::store::postgres::exchange::ARRIVING_BODY_MAX;

const UNIT: Shelf = Shelf(1 << 62);

fn two() -> (Cluster, Node, Node) {
    let cluster = Cluster::create();
    let (a, b) = (cluster.join("a"), cluster.join("b"));
    (cluster, a, b)
}

#[test]
fn sends_arrive_in_the_order_of_their_directions_with_new_ids() {
    let (_, mut a, mut b) = two();
    let (to_b, own) = (inbox(b.life(), None), Shelf::from(b.life()));
    a.send(&[(3, to_b), (1, to_b), (2, to_b)]);
    let long = entry(4, ARRIVING_BODY_MAX as usize + 1);
    a.commit(vec![
        Request::Stage(long.clone()),
        direct(4, to_b),
        commit(2, [4], []),
    ]);
    assert_eq!(a.collect(), []);

    let first = b.exchange_with(|it| it.count_max = 2);
    assert_eq!(arrived(&first), [(own, 3), (own, 1)]);
    let ids = Vec::from_iter(first.arrivals.iter().map(|(_, entry)| entry.id.0));
    assert_eq!(ids, [b.next_id, b.next_id + 1]);
    assert_eq!(first.arrivals[0].1.body, noise(3, 10));
    let second = b.exchange();
    assert_eq!(arrived(&second), [(own, 2), (own, 4)]);
    assert!(second.arrivals[1].1.body.is_empty());
    assert_eq!(b.read(second.arrivals[1].1.id), Some(long.body));
    assert_eq!((b.collect(), a.read(id(3))), (vec![], None));
}

#[test]
fn a_shelf_has_one_home_until_that_releases_it() {
    let (cluster, mut a, mut b) = two();
    let (for_a, for_b) = (inbox(a.life(), UNIT), inbox(b.life(), UNIT));
    a.send(&[(1, for_a), (2, for_b), (3, inbox(b.life(), Shelf::BRIDGES))]);
    assert_eq!(b.collect(), [(UNIT, 1), (UNIT, 2)]);
    a.send(&[(4, for_a)]);
    assert_eq!(a.collect(), [(Shelf::BRIDGES, 3)]);
    a.exchange_with(|it| it.releases = vec![UNIT, Shelf::BRIDGES]);
    assert_eq!(cluster.sql("select life from homes order by shelf"), "2\n3");

    assert_eq!(b.exchange_with(|it| it.releases = vec![UNIT]).arrivals, []);
    assert_eq!(a.collect(), [(UNIT, 4)]);
    let left = Shelf::from(b.life());
    drop(b);
    assert_eq!(found(&a.inherit()), [(left, 1), (left, 2)]);
}

#[test]
fn a_gift_waits_with_its_inbox_until_it_is_accepted() {
    let (_, mut a, mut b) = two();
    let (to, for_a, new) = (b.life(), inbox(a.life(), UNIT), Shelf(77));
    a.send(&[(1, for_a)]);
    assert_eq!(a.collect(), [(UNIT, 1)]);
    a.send(&[(2, for_a)]);
    // A commit and the gift of what it adds share a transaction.
    let mut requests = put(3, 10);
    let gifts =
        [(UNIT, vec![]), (new, vec![id(3)])].map(|(shelf, entries)| Gift { to, shelf, entries });
    requests.insert(0, a.exchange_request(|it| it.gifts = gifts.into()));
    a.commit(requests);
    assert_eq!(a.exchanged().arrivals, []);
    assert_eq!(a.exchange_with(|it| it.accepted = vec![UNIT]).arrivals, []);
    assert_eq!((a.collect(), a.exchange().offers), (vec![], vec![]));

    let offered = b.exchange();
    assert_eq!(
        (offered.offers, offered.arrivals),
        (vec![new, UNIT], vec![])
    );
    assert_eq!(found(&b.fetch(&[], &[new, UNIT])), [(UNIT, 1), (new, 3)]);
    assert_eq!(b.collect(), []);
    let accepted = b.exchange_with(|it| it.accepted = vec![new, UNIT]);
    assert_eq!((accepted.offers, accepted.arrivals.len()), (vec![], 1));
}

#[test]
fn a_parked_entry_is_nobodys_until_another_life_sends_or_removes_it() {
    let (cluster, mut a, mut b) = two();
    a.send(&[(1, Destination::Parked), (2, Destination::Parked)]);
    drop(a);
    assert_eq!(found(&b.inherit()), []);
    let (to_b, own) = (inbox(b.life(), None), b.life().into());
    b.commit(vec![direct(1, to_b), commit(1, [], [2])]);
    assert_eq!(b.collect(), [(own, 1)]);
    assert_eq!(cluster.sql("select count(*) from entries"), "1");
}

#[test]
fn changes_to_shared_entries_reach_the_others_in_order_and_newcomers_see_the_sum() {
    let (cluster, mut a, mut b) = two();
    let unshare = |number| Request::Cluster(ClusterRequest::Unshare(id(number)));
    let changes = |node: &mut Node, seen| {
        let exchanged = node.exchange_with(|it| it.seen = Version(seen));
        let changes = (exchanged.changes.iter()).map(|it| (number_in(&it.head), it.has_ended));
        (Vec::from_iter(changes), exchanged.version.0)
    };
    a.send(&[(5, Destination::Shared), (6, Destination::Shared)]);
    a.send(&[(1, Destination::Shared)]);
    assert_eq!(changes(&mut a, 0), (vec![], 2));
    assert_eq!(
        changes(&mut b, 0),
        (vec![(5, false), (6, false), (1, false)], 2)
    );
    b.commit(vec![unshare(5), unshare(99), commit(1, [], [])]);
    a.commit(vec![unshare(5), commit(2, [], [])]);
    assert_eq!(changes(&mut a, 2), (vec![(5, true)], 4));
    assert_eq!(changes(&mut b, 2), (vec![], 4));

    let joined = cluster.join("c").joined;
    let heads = [1, 6].map(|number| (id(number), entry(number, 0).head));
    assert_eq!((joined.shared, joined.version), (heads.into(), Version(4)));
}

#[test]
fn members_read_each_others_presence_and_are_nudged_by_news_but_not_their_own() {
    let cluster = Cluster::create();
    let (mut b, mut a) = (cluster.join("b"), cluster.join("a"));
    let await_nudges = |node: &mut Node, count| {
        await_that(|| !node.exchange().members.is_empty() && node.nudges >= count);
        assert_eq!(node.nudges, count);
    };
    await_nudges(&mut b, 1);
    a.exchange_with(|it| (it.presence, it.seen) = (Some("here".into()), Version(7)));
    a.commit(put(1, 10));
    a.exchange_with(|it| (it.is_news, it.seen) = (true, Version(8)));
    await_nudges(&mut b, 2);
    a.send(&[(2, inbox(b.life(), None))]);
    await_nudges(&mut b, 3);

    cluster.sql("update lives set lease_until = now() + lease / 2");
    let member = |name: &str, node: &Node, seen, presence: &'static str, is_late| Member {
        name: name.to_owned(),
        life: node.life(),
        seen: Version(seen),
        presence: presence.into(),
        is_late,
    };
    let expected = [
        member("a", &a, 8, "here", true),
        member("b", &b, 0, "", false),
    ];
    assert_eq!(b.exchange().members, expected);
    await_nudges(&mut a, 0);
}

#[test]
fn an_heir_gets_shelves_homes_offers_and_inbox_and_drops_what_was_only_staged() {
    let (cluster, mut a, mut b) = two();
    let (dead, mut c) = (a.life(), cluster.join("c"));
    assert_eq!(a.fetch(&[dead], &[]).homes, [Shelf::BRIDGES]);
    a.commit(put(1, 10));
    a.send(&[(2, inbox(dead, UNIT))]);
    assert_eq!(a.collect(), [(UNIT, 2)]);
    assert_eq!(found(&a.fetch(&[dead], &[])), []);
    a.commit(vec![
        Request::Stage(entry(3, STAGED_MAX)),
        commit(2, [], []),
    ]);
    assert_eq!(
        cluster.sql("select count(*) from entries where shelf < 0"),
        "1"
    );
    b.commit(put(4, 10));
    let gift = Gift {
        to: dead,
        shelf: Shelf(77),
        entries: vec![id(4)],
    };
    b.exchange_with(|it| it.gifts = vec![gift]);
    b.send(&[(5, inbox(dead, None)), (6, inbox(b.life(), UNIT))]);
    drop(a);
    // It dies in its turn, before it has fetched anything.
    assert_eq!(b.exchange().inherited, [dead]);
    assert_eq!(c.exchange().inherited, []);
    drop(b);

    let mut fetched = c.inherit();
    fetched.homes.sort();
    assert_eq!(fetched.asked.lives, [dead, Life(3)]);
    assert_eq!(fetched.homes, [Shelf::BRIDGES, UNIT]);
    assert_eq!(found(&fetched), [(dead.into(), 1), (UNIT, 2)]);
    let next = c.exchange();
    assert_eq!(arrived(&next), [(c.life().into(), 5), (UNIT, 6)]);
    assert_eq!((next.offers, next.inherited), (vec![Shelf(77)], vec![]));
    cluster.await_sql("select count(*) from entries where shelf < 0", "0");
}

#[test]
fn spilled_entries_can_be_sent_and_shared_and_short_lived_ones_are_never_written() {
    let (cluster, mut a, mut b) = two();
    let staged = [entry(1, 0), entry(2, 10), entry(3, STAGED_MAX)].map(Request::Stage);
    a.commit(staged.into_iter().chain([commit(1, [], [])]).collect());
    assert_eq!(cluster.sql("select count(*) from entries"), "3");
    let (share, send) = (
        direct(1, Destination::Shared),
        direct(2, inbox(b.life(), None)),
    );
    a.commit(vec![
        share,
        send,
        Request::Abandon(id(3)),
        commit(2, [1, 2], []),
    ]);
    let exchanged = b.exchange();
    assert_eq!(arrived(&exchanged), [(b.life().into(), 2)]);
    assert_eq!(exchanged.changes[0].id, id(1));

    cluster.sql("alter table entries add check (false) not valid");
    a.journal
        .submit([put(4, 10), vec![commit(5, [], [4])]].concat());
    assert_eq!(
        [a.next(), a.next()],
        [4, 5].map(|it| Completion::Synced(CommitId(it)))
    );
    assert_eq!(cluster.sql("select count(*) from entries"), "1");
}

#[test]
fn members_that_send_and_claim_at_once_keep_each_unit_whole_and_in_order() {
    const EACH: u64 = 300;
    let cluster = Cluster::create();
    let nodes = ["a", "b", "c"].map(|name| cluster.join(name));
    let all_sent = std::sync::Barrier::new(nodes.len());
    let work = |(mut node, first): (Node, u64)| {
        let mut arrivals = Vec::new();
        for start in (first..first + EACH).step_by(10) {
            let place = |number: u64| {
                inbox(
                    node.life(),
                    Shelf(100 + number % EACH / 30 * 5 + number % 5),
                )
            };
            let sends = Vec::from_iter((start..start + 10).map(|number| (number, place(number))));
            node.send(&sends);
            arrivals.extend(node.collect());
        }
        all_sent.wait();
        arrivals.extend(node.collect());
        arrivals
    };
    let arrivals = std::thread::scope(|scope| {
        let threads = nodes.into_iter().zip([0, EACH, 2 * EACH]);
        let threads = Vec::from_iter(threads.map(|one| scope.spawn(|| work(one))));
        Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
    });
    assert_eq!(arrivals.concat().len() as u64, 3 * EACH);
    let (mut homes, mut latest) = (BTreeMap::new(), BTreeMap::new());
    for (home, arrivals) in arrivals.iter().enumerate() {
        for (shelf, number) in arrivals {
            assert_eq!(*homes.entry(shelf).or_insert(home), home);
            assert!(latest.insert((shelf, number / EACH), number) < Some(number));
        }
    }
}

#[test]
fn old_empty_lives_and_ended_shared_entries_that_all_have_seen_are_forgotten() {
    let (cluster, a, mut b) = two();
    let (mut c, empty) = (cluster.join("c"), b.life());
    let mut heir = cluster.join_for("d", SHORT, SERVER.port);
    b.exchange_with(|it| it.id_limit = 5000);
    c.commit(put(1, 10));
    c.send(&[
        (2, Destination::Shared),
        (3, Destination::Shared),
        (4, Destination::Shared),
    ]);
    for number in [2, 3] {
        c.ask(ClusterRequest::Unshare(id(number)));
        c.exchange();
    }
    drop((a, b, c));
    heir.inherit();
    cluster.sql("update lives set lease_until = now() - interval '3 hours' where keeper <> life");
    await_that(|| {
        heir.exchange_with(|it| it.seen = Version(2));
        cluster.sql("select string_agg(member, '' order by life) from lives") == "acd"
    });
    assert_eq!(cluster.sql("select version from shared order by 1"), "1\n3");
    assert_eq!(cluster.join("e").joined.id_limit, 5000);

    // As a parked send may be, long after it was made.
    heir.lives.retain(|life| *life != empty);
    heir.send(&[(5, inbox(empty, None))]);
    assert_eq!(heir.collect(), [(heir.life().into(), 5)]);
}

#[test]
fn no_statement_scans_the_entries_when_statistics_say_that_there_are_none() {
    const IDLE: u64 = 5000;
    let (cluster, mut a, b) = two();
    let round = |a: &mut Node, first: u64| {
        let (to, unit) = (b.life(), Shelf(100 + first));
        a.commit(put(first, 10));
        a.send(&[(first + 1, inbox(a.life(), unit))]);
        let arrival = a.exchange().arrivals.remove(0).1.id;
        a.read(arrival).unwrap();
        let gift = Gift {
            to,
            shelf: Shelf(200 + first),
            entries: vec![id(first)],
        };
        a.exchange_with(|it| (it.releases, it.gifts) = (vec![unit], vec![gift]));
        a.fetch(&[], &[Shelf(200 + first)]);
        a.commit(vec![Request::Abandon(id(99)), commit(2, [], [first])]);
    };
    cluster.sql("vacuum analyze");
    round(&mut a, 1);
    let own = a.life().0;
    cluster.sql(&format!(
        "insert into entries select n, {own}, '', '' from generate_series(1, {IDLE}) n"
    ));
    round(&mut a, 11);
    drop((a, b));
    // A session reports its figures as it ends.
    let sessions = "select count(*) from pg_stat_activity where datname = current_database() and usename = 'mqgate'";
    cluster.await_sql(sessions, "0");
    let read = "select seq_tup_read + (select sum(idx_tup_read) from pg_stat_user_indexes where relname = 'entries')
        from pg_stat_user_tables where relname = 'entries'";
    assert!((1..IDLE / 10).contains(&cluster.sql(read).parse().unwrap()));
}

#[test]
fn a_member_vacuums_a_busy_inbox() {
    let (cluster, mut a, _b) = two();
    let to_a = inbox(a.life(), None);
    a.send(&Vec::from_iter((0..5 * BLOCK).map(|number| (number, to_a))));
    let numbers = (0..5).flat_map(|_| a.collect()).map(|(_, number)| number);
    assert!(numbers.eq(0..5 * BLOCK));
    cluster.await_sql(
        "select vacuum_count from pg_stat_user_tables where relname = 'inbox'",
        "1",
    );
}

#[test]
fn a_survey_has_the_chosen_kinds_on_the_shelves_of_all_lives_and_follows_its_commits() {
    let (cluster, mut a, mut b) = two();
    let mut gone = cluster.join("gone");
    let headed = |number, head: &'static str| {
        let head = head.into();
        let entry = crate::store::Entry {
            head,
            ..entry(number, 10)
        };
        vec![Request::Stage(entry), commit(number, [number], [])]
    };
    gone.commit(headed(1, "h of one that has left"));
    let left = Shelf::from(gone.life());
    drop(gone);
    b.commit(headed(2, "\0 of another"));
    b.commit(headed(3, "x is another kind"));
    b.commit(headed(4, ""));
    b.send(&[(5, Destination::Parked), (6, inbox(b.life(), UNIT))]);
    assert_eq!(b.collect(), [(UNIT, 6)]);

    let mut requests = headed(7, "h just committed");
    let (number, kinds) = (9, b"h\0".to_vec());
    requests.push(Request::Cluster(ClusterRequest::Survey(Survey {
        number,
        kinds,
    })));
    a.journal.submit(requests);
    assert_eq!(a.next(), Completion::Synced(CommitId(7)));
    let Completion::Cluster(ClusterCompletion::Surveyed(9, mut heads)) = a.next() else {
        panic!("not the answer to the survey");
    };
    heads.sort_by_key(|(_, id, _)| *id);
    let expected = [
        (left, id(1), "h of one that has left".into()),
        (b.life().into(), id(2), "\0 of another".into()),
        (a.life().into(), id(7), "h just committed".into()),
    ];
    assert_eq!(heads, expected);
}

#[test]
fn the_longest_message_is_written_sent_and_read() {
    let (_, mut a, mut b) = two();
    let mut long = entry(1, 0);
    long.body = noise(1, 1 << 10).repeat(100 << 10).into();
    let sent = direct(1, inbox(b.life(), None));
    a.commit(vec![Request::Stage(long.clone()), sent, commit(1, [1], [])]);
    let arrival = b.exchange().arrivals.remove(0).1;
    assert!(b.read(arrival.id) == Some(long.body));
}
