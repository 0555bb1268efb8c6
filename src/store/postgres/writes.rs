//! The statements of one batch's transaction. Their order is the order of the locks.

use super::batch::{Batch, size};
use super::connection::{BEGIN, COMMIT, Step, signed, step};
use crate::store::cluster::{Destination, Exchange, Life, Shelf};
use crate::store::{Entry, EntryId};

/// Each statement has to end within the session's timeout, so it has at most this many rows.
const ROWS_MAX: usize = 4096;
/// And this many bytes, unless one entry is larger.
const BYTES_MAX: usize = 1 << 20;
/// A transaction of more statements may take so long that it renews the lease at its end too.
const STEPS_SHORT: usize = 16;

const INSERT: &str = "insert into entries (id, shelf, head, body)
    select * from unnest($1::bigint[], $2::bigint[], $3::bytea[], $4::bytea[])";
const MOVE: &str = "select move_entries($1, $2)";
const REMOVE: &str = "delete from entries where id = any($1)";
// The sum keeps the planner off the index of shelves.
const ABANDON: &str = "delete from entries where id = any($1) and shelf + $2 = 0";
const SEND: &str = "insert into inbox (entry, life, shelf)
    select entry, addressee(life, $4), shelf
    from unnest($1::bigint[], $2::bigint[], $3::bigint[]) as sent (entry, life, shelf)";
const TELL: &str = "update lives
    set presence = coalesce($2, presence), seen = $3, id_limit = greatest(id_limit, $4) where life = $1";
const RELEASE: &str = "with released as (
        delete from homes where shelf = any($1) and shelf <> 1 and life = any($2) returning shelf)
    update entries set shelf = $3 where shelf = any(array(select shelf from released))";
const OFFER: &str = "insert into homes (shelf, life, is_offered)
    select shelf, addressee(life, $4), true from unnest($1::bigint[], $2::bigint[]) as gift (shelf, life)
    on conflict (shelf) do update set life = excluded.life, is_offered = true where homes.life = any($3)";
const ACCEPT: &str =
    "update homes set life = $3, is_offered = false where shelf = any($1) and life = any($2)";
const COUNT_VERSION: &str = "update cluster set version = version + 1";
const SHARE: &str = "insert into shared (id, head, version, by_life)
    select id, head, (select version from cluster), $3
    from unnest($1::bigint[], $2::bytea[]) as added (id, head)";
const SHARE_SPILLED: &str =
    "with spilled as (delete from entries where id = any($1) returning id, head)
    insert into shared (id, head, version, by_life)
    select id, head, (select version from cluster), $2 from spilled";
const UNSHARE: &str = "update shared
    set has_ended = true, version = (select version from cluster), by_life = $2
    where id = any($1) and not has_ended";
const RENEW: &str = "update lives set lease_until = clock_timestamp() + lease where life = $1";

/// What the member adds to a batch.
#[derive(Clone, Copy)]
pub struct Terms {
    pub life: Life,
    pub number: u64,
    pub takes_lapsed: bool,
    pub tidies: bool,
}

pub fn transaction(batch: &Batch, terms: Terms) -> Vec<Step<'_>> {
    let own = terms.life.0.cast_signed();
    let fence = step!("select fence($1, $2)", own, terms.number.cast_signed());
    let mut steps = vec![step!(BEGIN), fence];
    for_ids(&mut steps, ABANDON, &batch.abandoned, own);
    steps.extend((batch.removed.chunks(ROWS_MAX)).map(|ids| step!(REMOVE, numbers(ids))));
    add(&mut steps, batch, own);
    send(&mut steps, batch, own);
    if let Some(asked) = &batch.exchange {
        exchange(&mut steps, asked, terms);
    }
    share(&mut steps, batch, own);
    let is_large = |entry: &Entry| size(entry) > BYTES_MAX;
    let mut entries = (batch.added.values().flat_map(|it| &it.entry)).chain(&batch.spilled);
    if steps.len() > STEPS_SHORT || entries.any(is_large) {
        steps.push(step!(RENEW, own));
    }
    steps.push(step!(COMMIT));
    steps
}

/// Whether the other members are to hear of it at once.
pub fn is_news(batch: &Batch) -> bool {
    let mut destinations = batch.added.values().filter_map(|added| added.destination);
    destinations.any(|(_, destination)| destination != Destination::Parked)
        || !batch.unshared.is_empty()
        || (batch.exchange.as_ref()).is_some_and(|it| it.is_news || !it.gifts.is_empty())
}

fn add<'a>(steps: &mut Vec<Step<'a>>, batch: &'a Batch, own: i64) {
    let nowhere = Shelf::NOWHERE.0.cast_signed();
    let mut new = Vec::from_iter(batch.spilled.iter().map(|entry| (-own, entry)));
    let (mut kept, mut sent) = (Vec::new(), Vec::new());
    for (id, added) in &batch.added {
        match (&added.entry, added.destination) {
            (_, Some((_, Destination::Shared))) => {}
            (Some(entry), None) => new.push((own, entry)),
            (Some(entry), Some(_)) => new.push((nowhere, entry)),
            (None, None) => kept.push(*id),
            (None, Some(_)) => sent.push(*id),
        }
    }
    steps.extend(insert(&new));
    for_ids(steps, MOVE, &kept, own);
    for_ids(steps, MOVE, &sent, nowhere);
}

/// Puts each entry on its shelf.
pub fn insert<'a>(entries: &[(i64, &'a Entry)]) -> Vec<Step<'a>> {
    let insert = |rows: &[(i64, &'a Entry)]| {
        let entries = || rows.iter().map(|(_, entry)| *entry);
        step!(
            INSERT,
            signed(entries().map(|entry| entry.id.0)),
            Vec::from_iter(rows.iter().map(|(shelf, _)| *shelf)),
            Vec::from_iter(entries().map(|entry| &entry.head[..])),
            Vec::from_iter(entries().map(|entry| &entry.body[..])),
        )
    };
    portions(entries, |(_, entry)| entry).map(insert).collect()
}

fn send(steps: &mut Vec<Step<'_>>, batch: &Batch, own: i64) {
    let sent = (batch.added.iter()).filter_map(|(id, added)| match added.destination? {
        (place, Destination::Inbox { life, shelf }) => Some((place, *id, life, shelf)),
        _ => None,
    });
    let mut sent = Vec::from_iter(sent);
    sent.sort_unstable();
    for rows in sent.chunks(ROWS_MAX) {
        steps.push(step!(
            SEND,
            signed(rows.iter().map(|(_, id, ..)| id.0)),
            signed(rows.iter().map(|(.., life, _)| life.0)),
            Vec::from_iter((rows.iter()).map(|(.., shelf)| shelf.map(|it| it.0.cast_signed()))),
            own,
        ));
    }
}

fn exchange<'a>(steps: &mut Vec<Step<'a>>, asked: &'a Exchange, terms: Terms) {
    let own = terms.life.0.cast_signed();
    let mine = || signed(asked.lives.iter().map(|life| life.0));
    let (seen, id_limit) = (asked.seen.0.cast_signed(), asked.id_limit.cast_signed());
    steps.push(step!(TELL, own, asked.presence.as_deref(), seen, id_limit));
    for (sql, shelves) in [(ACCEPT, &asked.accepted), (RELEASE, &asked.releases)] {
        for shelves in shelves.chunks(ROWS_MAX) {
            steps.push(step!(
                sql,
                signed(shelves.iter().map(|it| it.0)),
                mine(),
                own
            ));
        }
    }
    for gift in &asked.gifts {
        for_ids(steps, MOVE, &gift.entries, gift.shelf.0.cast_signed());
    }
    for gifts in asked.gifts.chunks(ROWS_MAX) {
        let shelves = signed(gifts.iter().map(|gift| gift.shelf.0));
        let takers = signed(gifts.iter().map(|gift| gift.to.0));
        steps.push(step!(OFFER, shelves, takers, mine(), own));
    }
    steps.push(step!(
        "select exchange($1, $2, $3, $4, $5)",
        own,
        mine(),
        terms.takes_lapsed,
        asked.first_id.0.cast_signed(),
        asked.count_max.cast_signed(),
    ));
    if terms.tidies {
        steps.push(step!("select tidy($1, $2)", own, mine()));
    }
}

/// The counter stays locked until the commit, which is why versions are in the order of commits.
fn share<'a>(steps: &mut Vec<Step<'a>>, batch: &'a Batch, own: i64) {
    let (mut new, mut spilled) = (Vec::new(), Vec::new());
    for (id, added) in &batch.added {
        match (&added.entry, added.destination) {
            (Some(entry), Some((_, Destination::Shared))) => new.push(entry),
            (None, Some((_, Destination::Shared))) => spilled.push(*id),
            _ => {}
        }
    }
    if !(new.is_empty() && spilled.is_empty() && batch.unshared.is_empty()) {
        steps.push(step!(COUNT_VERSION));
    }
    steps.extend(insert_shared(&new, own));
    for_ids(steps, SHARE_SPILLED, &spilled, own);
    for_ids(steps, UNSHARE, &batch.unshared, own);
}

pub fn insert_shared<'a>(entries: &[&'a Entry], own: i64) -> Vec<Step<'a>> {
    let insert = |rows: &[&'a Entry]| {
        let heads = Vec::from_iter(rows.iter().map(|entry| &entry.head[..]));
        step!(SHARE, signed(rows.iter().map(|it| it.id.0)), heads, own)
    };
    portions(entries, |entry| entry).map(insert).collect()
}

fn for_ids(steps: &mut Vec<Step<'_>>, sql: &'static str, ids: &[EntryId], other: i64) {
    steps.extend((ids.chunks(ROWS_MAX)).map(|ids| step!(sql, numbers(ids), other)));
}

fn numbers(ids: &[EntryId]) -> Vec<i64> {
    signed(ids.iter().map(|id| id.0))
}

/// Runs of rows that each fit in a statement.
fn portions<T>(mut rows: &[T], entry_of: fn(&T) -> &Entry) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut total = 0;
        let fitting = rows.iter().take(ROWS_MAX).take_while(|row| {
            total += size(entry_of(row));
            total <= BYTES_MAX
        });
        let (portion, rest) = rows.split_at_checked(fitting.count().max(1))?;
        rows = rest;
        Some(portion)
    })
}
