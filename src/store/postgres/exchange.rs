//! What an exchange learns. It is read after the commit, so it can be read again.

use tokio_postgres::Row;

use super::connection::{Step, bytes, number, only, signed, step};
use super::error::Error;
use crate::store::cluster::{Change, Exchange, Exchanged, Life, Member, Shelf, Version};
use crate::store::{Entry, EntryId};

/// A longer body is left for a read.
pub const ARRIVING_BODY_MAX: i32 = 16 << 10;

const ARRIVALS: &str =
    "select shelf, id, head, case when octet_length(body) <= $3 then body else '' end
    from entries where id >= $1 and id < $1 + $2 order by id";
const MEMBERS: &str = r#"select member, life, seen, presence, lease_until < now() + lease * 2 / 3
    from lives where keeper = life and not has_left order by member collate "C""#;
// One snapshot for both. The row of the version comes first.
const CHANGES: &str = "select version, 0::bigint as id, ''::bytea, false, 0 as part from cluster
    union all select version, id, head, has_ended, 1 from shared where version > $1 and by_life <> $2
    order by part, version, id";
const HOLDINGS: &str = "select
    array(select shelf from homes where is_offered and life = any($1) order by shelf + 0),
    array(select life from lives where keeper = $2 and life <> all($1) order by life)";

pub const QUESTIONS: usize = 4;

pub fn questions(asked: &Exchange, life: Life) -> [Step<'static>; QUESTIONS] {
    let (own, first) = (life.0.cast_signed(), asked.first_id.0.cast_signed());
    [
        step!(
            ARRIVALS,
            first,
            asked.count_max.cast_signed(),
            ARRIVING_BODY_MAX
        ),
        step!(MEMBERS),
        step!(CHANGES, asked.seen.0.cast_signed(), own),
        step!(HOLDINGS, signed(asked.lives.iter().map(|it| it.0)), own),
    ]
}

/// From the answers to [`questions`].
pub fn exchanged(mut answers: impl Iterator<Item = Vec<Row>>) -> Result<Exchanged, Error> {
    let [arrivals, members, mut version, holdings] =
        std::array::from_fn(|_| answers.next().unwrap_or_default());
    let changes = version.split_off(version.len().min(1));
    let holdings = only(holdings)?;
    let list = |column| {
        let numbers = holdings.try_get::<_, Vec<i64>>(column);
        numbers.map(|numbers| numbers.into_iter().map(i64::cast_unsigned))
    };
    Ok(Exchanged {
        arrivals: arrivals.iter().map(arrival).collect::<Result<_, _>>()?,
        members: members.iter().map(member).collect::<Result<_, _>>()?,
        changes: changes.iter().map(change).collect::<Result<_, _>>()?,
        version: Version(number(&only(version)?, 0)?),
        offers: list(0)?.map(Shelf).collect(),
        inherited: list(1)?.map(Life).collect(),
    })
}

fn arrival(row: &Row) -> Result<(Shelf, Entry), Error> {
    let entry = Entry {
        id: EntryId(number(row, 1)?),
        head: bytes(row, 2)?,
        body: bytes(row, 3)?,
    };
    Ok((Shelf(number(row, 0)?), entry))
}

fn member(row: &Row) -> Result<Member, Error> {
    Ok(Member {
        name: row.try_get(0)?,
        life: Life(number(row, 1)?),
        seen: Version(number(row, 2)?),
        presence: bytes(row, 3)?,
        is_late: row.try_get(4)?,
    })
}

fn change(row: &Row) -> Result<Change, Error> {
    Ok(Change {
        id: EntryId(number(row, 1)?),
        head: bytes(row, 2)?,
        has_ended: row.try_get(3)?,
    })
}
