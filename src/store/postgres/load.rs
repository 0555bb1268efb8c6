//! Takes a single gateway's store into a new database, as a life that has left.
//!
//! One transaction reserves the database for a ticket, and keeps members out. A second loads all
//! entries, and lets them in. Both block.

use std::time::Duration;

use super::batch::size;
use super::connection::{BEGIN, COMMIT, Connection, number, step};
use super::error::{Error, Kind};
use super::{Settings, block_on, join, schema, writes};
use crate::store::cluster::{Placement, Shelf, Ticket};
use crate::store::{Entry, StoreId};

/// For each answer. The last waits for all that was written to reach any standby.
const PATIENCE: Duration = Duration::from_secs(600);
/// No more is in memory at once, unless one entry is larger.
const PORTION_BYTES: usize = 4 << 20;

// The lock waits for a load that is still open. The write proves that it has reached any standby.
const STATE: &str = "update cluster set version = version
    returning store, ticket, awaits_move, exists (select from lives)";
const RESERVE: &str = "update cluster set store = $1, ticket = $2, awaits_move = true";
const CLAIM: &str =
    "update cluster set awaits_move = false where ticket = $1 and awaits_move returning store";
const LIFE: &str = "insert into lives
        (life, member, stripe, keeper, lease, lease_until, has_left, id_limit)
    select own, '', 0, own, '0', now(), true, $1
    from nextval(pg_get_serial_sequence('lives', 'life')) as own
    returning life";
const HOMES: &str =
    "insert into homes (shelf, life) select unnest($1::bigint[]), $2 on conflict do nothing";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reservation {
    /// The directory must keep the ticket before anything is loaded.
    Open(Ticket),
    Loaded,
    /// The directory's ticket is not this database's.
    Elsewhere,
}

/// `held` is the ticket that the directory has from an earlier attempt.
pub fn reserve(
    settings: &Settings,
    store: StoreId,
    held: Option<Ticket>,
) -> Result<Reservation, Error> {
    block_on(async {
        let mut connection = connect(settings).await?;
        schema::begin(&mut connection, settings).await?;
        let state = connection.row(step!(STATE)).await?;
        let is_same_store = StoreId(number(&state, 0)?) == store;
        let ticket = (state.try_get::<_, Option<i64>>(1)?).map(|it| Ticket(it.cast_unsigned()));
        let (awaits_move, has_lives): (bool, bool) = (state.try_get(2)?, state.try_get(3)?);
        let refused = |why| {
            Err(Error::new(
                Kind::Lasting,
                format!("{} {why}", settings.database),
            ))
        };
        let reservation = match held {
            Some(_) if held != ticket => return Ok(Reservation::Elsewhere),
            Some(ticket) if awaits_move => Reservation::Open(ticket),
            Some(_) => Reservation::Loaded,
            None if has_lives && is_same_store => {
                return refused("already has this store, from another copy of the directory");
            }
            None if has_lives => {
                return refused(
                    "has been used by a cluster, and a store can move only into a new one: \
                     name an empty database, and start no member until the move has ended",
                );
            }
            None if awaits_move && !is_same_store => {
                return refused(
                    "awaits another data directory: finish that move, or name an empty database",
                );
            }
            // A new ticket, so that of two copies of a directory only one can go on.
            None => {
                let ticket = schema::random()?;
                let reserve = step!(RESERVE, store.0.cast_signed(), ticket.cast_signed());
                connection.rows(reserve).await?;
                Reservation::Open(Ticket(ticket))
            }
        };
        connection.script(COMMIT).await?;
        Ok(reservation)
    })
}

/// All or nothing. After an error, [`reserve`] tells which. No id from `id_limit` up has been used.
pub fn load<E: From<Error>>(
    settings: &Settings,
    ticket: Ticket,
    id_limit: u64,
    entries: impl Iterator<Item = Result<(Placement, Entry), E>>,
) -> Result<(), E> {
    block_on(async {
        let (mut connection, life) = begin(settings, ticket, id_limit).await?;
        let (mut portion, mut bytes) = (Vec::new(), 0);
        for placed in entries {
            let placed = placed?;
            bytes += size(&placed.1);
            portion.push(placed);
            if bytes >= PORTION_BYTES {
                write(&mut connection, life, &portion).await?;
                (portion, bytes) = (Vec::new(), 0);
            }
        }
        write(&mut connection, life, &portion).await?;
        Ok(connection.script(COMMIT).await?)
    })
}

async fn connect(settings: &Settings) -> Result<Connection, Error> {
    let mut connection = Connection::open(&settings.database, join::PATIENCE).await?;
    connection.wait_up_to(PATIENCE);
    // So that a repeat does not wait for ever behind an attempt whose machine has died.
    let limit = "set idle_in_transaction_session_timeout = '1min'";
    connection.script(limit).await?;
    Ok(connection)
}

async fn begin(
    settings: &Settings,
    ticket: Ticket,
    id_limit: u64,
) -> Result<(Connection, i64), Error> {
    let mut connection = connect(settings).await?;
    connection.script(BEGIN).await?;
    let claimed = connection.rows(step!(CLAIM, ticket.0.cast_signed()));
    if claimed.await?.is_empty() {
        let cause = "the database is no longer reserved for this directory";
        return Err(Error::new(Kind::Lasting, cause));
    }
    let life = connection.row(step!(LIFE, id_limit.cast_signed())).await?;
    let life = life.try_get(0)?;
    let bridges = vec![Shelf::BRIDGES.0.cast_signed()];
    connection.rows(step!(HOMES, bridges, life)).await?;
    Ok((connection, life))
}

async fn write(
    connection: &mut Connection,
    life: i64,
    portion: &[(Placement, Entry)],
) -> Result<(), Error> {
    let (mut shared, mut shelved) = (Vec::new(), Vec::new());
    for (placement, entry) in portion {
        match placement {
            Placement::Shared => shared.push(entry),
            Placement::Shelf(shelf) => shelved.push((shelf.0.cast_signed(), entry)),
            Placement::Life => shelved.push((life, entry)),
        }
    }
    let mut homes = Vec::from_iter(shelved.iter().map(|it| it.0).filter(|it| *it != life));
    homes.sort_unstable();
    homes.dedup();
    let mut steps = writes::insert(&shelved);
    steps.extend(writes::insert_shared(&shared, life));
    steps.push(step!(HOMES, homes, life));
    connection.run(&steps).await.map(drop)
}
