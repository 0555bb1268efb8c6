//! The beginning of a life.

use std::time::{Duration, Instant, SystemTime};

use tracing::info;

use super::connection::{Connection, NUDGE, bytes, number, only, step};
use super::error::{Error, Kind};
use super::{Settings, schema};
use crate::store::cluster::{Joined, Life, STRIPES, Version};
use crate::store::{EntryId, StoreId};

pub const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(100);

/// The server's timeouts miss a session that stalls in the middle of a request or of an answer.
pub const END_STALLED_SESSIONS: &str = "
    select count(pg_terminate_backend(pid)) from pg_stat_activity a
    where datname = current_database() and usename = session_user and pid <> pg_backend_pid()
        and application_name like 'mqgate life %'
        and (select keeper <> life
                or (lease_until < now() and a.xact_start is not null and a.state_change < now() - lease)
            from lives where 'mqgate life ' || life = a.application_name)";

pub async fn join(settings: &Settings) -> Result<(Connection, Joined), Error> {
    let mut connection = Connection::open(&settings.database, PATIENCE).await?;
    schema::prepare(&mut connection, settings).await?;
    connection.limit_to(settings.lease).await?;
    let life = begin_life(&mut connection, settings).await?;

    let own = life.0.cast_signed();
    let numbers = "select stripe, id_limit, version, store from lives, cluster where life = $1";
    let steps = [
        step!(NUDGE, own),
        step!("begin isolation level repeatable read"),
        step!(numbers, own),
        step!("select id, head from shared where not has_ended order by id"),
        step!("commit"),
    ];
    let mut answers = connection.run(&steps).await?.into_iter().skip(2);
    let numbers = only(answers.next().unwrap_or_default())?;
    let shared = answers.next().unwrap_or_default();
    let shared = (shared.iter()).map(|row| Ok((EntryId(number(row, 0)?), bytes(row, 1)?)));
    let joined = Joined {
        store: StoreId(number(&numbers, 3)?),
        life,
        stripe: number(&numbers, 0)?,
        id_limit: number(&numbers, 1)?,
        shared: shared.collect::<Result<_, Error>>()?,
        version: Version(number(&numbers, 2)?),
    };
    Ok((connection, joined))
}

async fn begin_life(connection: &mut Connection, settings: &Settings) -> Result<Life, Error> {
    let Settings { member, lease, .. } = settings;
    let (mut first_end, mut deadline) = (None, Instant::now() + *lease * 2);
    loop {
        let begin = "select begin_life($1, make_interval(secs => $2), $3)";
        let begin = step!(begin, member, lease.as_secs_f64(), STRIPES.cast_signed());
        if let Some(life) = only(connection.write(begin).await?)?.try_get::<_, Option<i64>>(0)? {
            return Ok(Life(life.cast_unsigned()));
        }
        let earlier = "select lease_until, now() from lives where keeper = life and member = $1";
        if let Some(earlier) = connection.rows(step!(earlier, member)).await?.pop() {
            let (end, now): (SystemTime, _) = (earlier.try_get(0)?, earlier.try_get(1)?);
            let first_end = *first_end.get_or_insert_with(|| {
                info!(member, "waits for the lease of its earlier run to end");
                deadline += end.duration_since(now).unwrap_or_default();
                end
            });
            // One that was killed may have had a last renewal on its way.
            if end > first_end + *lease / 2 {
                let cause = format!(
                    "member {member} is running already: stop it, or give this one another name"
                );
                return Err(Error::new(Kind::Lasting, cause));
            }
        }
        if Instant::now() > deadline {
            let cause = format!("an earlier run of member {member} still has a transaction open");
            return Err(Error::new(Kind::Refused, cause));
        }
        connection.rows(step!(END_STALLED_SESSIONS)).await?;
        tokio::time::sleep(POLL).await;
    }
}
