//! The cluster's side of the journal interface, in memory, with its rules as assertions.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use crate::store::cluster::*;
use crate::store::{Completion, Entry, EntryId, Request, StoreId};

struct Row {
    name: String,
    keeper: Life,
    stripe: u64,
    seen: Version,
    id_limit: u64,
    presence: Bytes,
    has_lapsed: bool,
}

#[derive(Default)]
pub struct Database {
    lives: BTreeMap<Life, Row>,
    staged: BTreeMap<EntryId, Entry>,
    pub entries: BTreeMap<EntryId, (Shelf, Entry)>,
    /// With whether each is only offered.
    pub homes: BTreeMap<Shelf, (Life, bool)>,
    pub inbox: Vec<(Life, Option<Shelf>, EntryId)>,
    pub shared: BTreeMap<EntryId, (Version, Life, Change)>,
    version: Version,
    used: BTreeSet<EntryId>,
}

impl Database {
    pub fn join(&mut self, name: &str) -> Joined {
        let life = Life(self.lives.len() as u64 + 2);
        for old in Vec::from_iter(
            self.living()
                .filter(|(_, it)| it.name == name)
                .map(|it| it.0),
        ) {
            self.inherit(old, life);
        }
        let stripe = (0..).find(|it| self.living().all(|(_, row)| row.stripe != *it));
        let id_limit = self.lives.values().map(|row| row.id_limit).max();
        let row = Row {
            name: name.to_owned(),
            keeper: life,
            stripe: stripe.unwrap(),
            seen: self.version,
            id_limit: 0,
            presence: Bytes::new(),
            has_lapsed: false,
        };
        self.lives.insert(life, row);
        self.homes.entry(Shelf::BRIDGES).or_insert((life, false));
        let live = self.shared.values().filter(|(.., it)| !it.has_ended);
        Joined {
            store: StoreId(7),
            life,
            stripe: stripe.unwrap(),
            id_limit: id_limit.unwrap_or(0),
            shared: live.map(|(.., it)| (it.id, it.head.clone())).collect(),
            version: self.version,
        }
    }

    pub fn lapse(&mut self, life: Life) {
        self.lives.get_mut(&life).unwrap().has_lapsed = true;
    }

    pub fn is_living(&self, life: Life) -> bool {
        self.keeps(life, life)
    }

    fn living(&self) -> impl Iterator<Item = (Life, &Row)> {
        let all = self.lives.iter().map(|(life, row)| (*life, row));
        all.filter(|(life, row)| row.keeper == *life)
    }

    fn inherit(&mut self, dead: Life, heir: Life) {
        let kept = self.lives.values_mut().filter(|row| row.keeper == dead);
        kept.for_each(|row| row.keeper = heir);
    }

    fn keeps(&self, keeper: Life, life: Life) -> bool {
        self.lives[&life].keeper == keeper
    }

    fn assert_own(&self, life: Life, id: EntryId) {
        let (shelf, _) = self.entries.get(&id).expect("the entry is not live");
        let home = self.homes.get(shelf).map_or(Life(shelf.0), |home| home.0);
        assert!(
            *shelf == Shelf::NOWHERE || self.keeps(life, home),
            "{id:?} is another's"
        );
    }

    /// One transaction. Gives the completions, and whether the others are to be nudged.
    pub fn run(&mut self, life: Life, requests: Vec<Request>) -> (Vec<Completion>, bool) {
        if !self.is_living(life) {
            return (vec![Completion::Failed("fenced".into())], false);
        }
        self.lives.get_mut(&life).unwrap().has_lapsed = false;
        let (mut done, mut directed, mut later) = (Vec::new(), BTreeMap::new(), Vec::new());
        let (version, mut is_news) = (Version(self.version.0 + 1), false);
        for request in requests {
            match request {
                Request::Stage(entry) => {
                    assert!(self.used.insert(entry.id), "{:?} is used twice", entry.id);
                    self.staged.insert(entry.id, entry);
                }
                Request::Abandon(id) => _ = self.staged.remove(&id).expect("not staged"),
                Request::Read(id) => {
                    let entry = self
                        .entries
                        .get(&id)
                        .map(|it| &it.1)
                        .or(self.staged.get(&id));
                    done.push(Completion::Read(id, entry.map(|it| it.body.clone())));
                }
                Request::Commit(commit) => {
                    for id in commit.add {
                        is_news |= directed.contains_key(&id);
                        self.add(life, id, directed.remove(&id), version);
                    }
                    for id in commit.remove {
                        self.assert_own(life, id);
                        self.entries.remove(&id);
                    }
                    done.push(Completion::Synced(commit.id));
                }
                Request::Cluster(ClusterRequest::Direct(id, to)) => _ = directed.insert(id, to),
                Request::Cluster(ClusterRequest::Unshare(id)) => {
                    let row = self.shared.get_mut(&id).expect("not shared");
                    if !row.2.has_ended {
                        (row.0, row.1, row.2.has_ended) = (version, life, true);
                        (self.version, is_news) = (version, true);
                    }
                }
                Request::Cluster(request) => later.push(request),
            }
        }
        assert_eq!(directed, BTreeMap::new());
        let mut exchange = None;
        later.sort_by_key(|request| !matches!(request, ClusterRequest::Exchange(_)));
        for request in later {
            match request {
                ClusterRequest::Exchange(one) => {
                    is_news |= one.is_news || !one.gifts.is_empty();
                    let arrivals = self.exchange(life, &one);
                    assert!(exchange.replace((one, arrivals)).is_none());
                }
                ClusterRequest::Fetch(asked) => done.push(self.fetch(asked)),
                ClusterRequest::Survey(Survey { number, kinds }) => {
                    let found = self
                        .entries
                        .values()
                        .filter(|(_, it)| kinds.contains(&it.head[0]));
                    let heads = found
                        .map(|(shelf, it)| (*shelf, it.id, it.head.clone()))
                        .collect();
                    done.push(Completion::Cluster(ClusterCompletion::Surveyed(
                        number, heads,
                    )));
                }
                other => panic!("{other:?}"),
            }
        }
        done.extend(exchange.map(|(one, arrivals)| self.answer(life, &one, arrivals)));
        (done, is_news)
    }

    fn add(&mut self, life: Life, id: EntryId, to: Option<Destination>, version: Version) {
        let parked = self.entries.remove(&id).map(|(_, entry)| entry);
        let entry = self.staged.remove(&id).or(parked).expect("not staged");
        let shelf = match to {
            None => life.into(),
            Some(Destination::Parked) => Shelf::NOWHERE,
            Some(Destination::Inbox { life, shelf }) => {
                self.inbox.push((life, shelf, id));
                Shelf::NOWHERE
            }
            Some(Destination::Shared) => {
                let (head, has_ended) = (entry.head, false);
                let change = Change {
                    id,
                    head,
                    has_ended,
                };
                self.version = version;
                self.shared.insert(id, (version, life, change));
                return;
            }
        };
        self.entries.insert(id, (shelf, entry));
    }

    fn exchange(&mut self, life: Life, exchange: &Exchange) -> Vec<(Shelf, Entry)> {
        let row = self.lives.get_mut(&life).unwrap();
        (row.seen, row.id_limit) = (exchange.seen, exchange.id_limit);
        row.presence = exchange.presence.clone().unwrap_or(row.presence.clone());
        let is_mine = |life: &Life| exchange.lives.contains(life);
        for shelf in &exchange.accepted {
            let (offered_to, is_offered) = self.homes.insert(*shelf, (life, false)).unwrap();
            assert!(is_offered && is_mine(&offered_to));
        }
        for shelf in &exchange.releases {
            let is_given = |id| exchange.gifts.iter().any(|gift| gift.entries.contains(id));
            for (id, (on, _)) in self.entries.iter_mut().filter(|(_, it)| it.0 == *shelf) {
                assert!(is_given(id), "{shelf:?} is in use");
                *on = life.into();
            }
            assert!(is_mine(&self.homes.remove(shelf).expect("no home").0));
        }
        for gift in &exchange.gifts {
            for id in &gift.entries {
                self.assert_own(life, *id);
                self.entries.get_mut(id).unwrap().0 = gift.shelf;
            }
            let old = self.homes.insert(gift.shelf, (gift.to, true));
            assert!(old.is_none_or(|(home, _)| is_mine(&home)));
        }
        for (_, shelf, _) in self.inbox.iter().filter(|(to, ..)| is_mine(to)) {
            shelf.inspect(|shelf| _ = self.homes.entry(*shelf).or_insert((life, false)));
        }
        let is_for_me = |(to, shelf, _): &mut (Life, Option<Shelf>, EntryId)| match shelf {
            Some(shelf) => self
                .homes
                .get(shelf)
                .is_some_and(|it| is_mine(&it.0) && !it.1),
            None => is_mine(to),
        };
        let taken = self
            .inbox
            .extract_if(.., is_for_me)
            .take(exchange.count_max as usize);
        let mut arrivals = Vec::new();
        for ((_, shelf, old), id) in taken.zip((exchange.first_id.0..).map(EntryId)) {
            assert!(self.used.insert(id), "{id:?} is used twice");
            let (shelf, entry) = (
                shelf.unwrap_or(life.into()),
                self.entries.remove(&old).unwrap().1,
            );
            self.entries.insert(id, (shelf, Entry { id, ..entry }));
            arrivals.push(self.entries[&id].clone());
        }
        for dead in Vec::from_iter(self.living().filter(|it| it.1.has_lapsed).map(|it| it.0)) {
            self.inherit(dead, life);
        }
        arrivals
    }

    fn answer(&self, life: Life, exchange: &Exchange, arrivals: Vec<(Shelf, Entry)>) -> Completion {
        let mut members = Vec::from_iter(self.living().map(|(life, row)| Member {
            name: row.name.clone(),
            life,
            seen: row.seen,
            presence: row.presence.clone(),
            is_late: row.has_lapsed,
        }));
        members.sort_by_key(|member| member.name.clone());
        let changes = self
            .shared
            .values()
            .filter(|it| it.0 > exchange.seen && it.1 != life);
        let offers = self
            .homes
            .iter()
            .filter(|(_, it)| it.1 && exchange.lives.contains(&it.0));
        let kept = self.lives.keys().filter(|it| self.keeps(life, **it));
        Completion::Cluster(ClusterCompletion::Exchanged(Box::new(Exchanged {
            arrivals,
            members,
            changes: changes.map(|it| it.2.clone()).collect(),
            version: self.version,
            offers: offers.map(|(shelf, _)| *shelf).collect(),
            inherited: kept
                .filter(|it| !exchange.lives.contains(it))
                .copied()
                .collect(),
        })))
    }

    fn fetch(&self, asked: Fetch) -> Completion {
        let homes = self
            .homes
            .iter()
            .filter(|(_, it)| !it.1 && asked.lives.contains(&it.0));
        let homes = Vec::from_iter(homes.map(|(shelf, _)| *shelf));
        let is_asked = |shelf: &Shelf| {
            homes.contains(shelf)
                || asked.offers.contains(shelf)
                || asked.lives.contains(&Life(shelf.0))
        };
        let entries = self
            .entries
            .values()
            .rev()
            .filter(|(shelf, _)| is_asked(shelf));
        let entries = entries
            .map(|(shelf, it)| (*shelf, it.id, it.head.clone()))
            .collect();
        Completion::Cluster(ClusterCompletion::Fetched(Box::new(Fetched {
            asked,
            homes,
            entries,
        })))
    }
}
