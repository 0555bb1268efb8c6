//! Makes the schema, brings it up to date, and refuses one that is not this cluster's.

use super::Settings;
use super::connection::{BEGIN, COMMIT, Connection, number, step};
use super::error::{Error, Kind};

/// Each takes the schema to the version that is its position, from 1. A released one never changes.
pub const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];

/// The number spells mqgate. It is held to the end of the transaction.
pub const LOCK: &str = "select pg_advisory_xact_lock(120333833172069)";

pub async fn prepare(connection: &mut Connection, settings: &Settings) -> Result<(), Error> {
    begin(connection, settings).await?;
    let awaits = (connection.row(step!("select awaits_move from cluster"))).await?;
    if awaits.try_get(0)? {
        let cause = "a data directory is being moved into the database: \
            if `mqgate store move` was interrupted, run it again";
        return Err(Error::new(Kind::Refused, cause));
    }
    connection.script(COMMIT).await
}

/// Leaves a transaction open that has the lock, in a schema that is this cluster's.
pub async fn begin(connection: &mut Connection, settings: &Settings) -> Result<(), Error> {
    let idle = settings.lease.as_millis() / 2;
    let limit = format!("set local idle_in_transaction_session_timeout = {idle}");
    connection
        .script(&format!("{BEGIN}; {limit}; {LOCK}"))
        .await?;
    migrate(connection, MIGRATIONS).await?;

    let found =
        "insert into cluster (store, name) select $1, $2 where not exists (select from cluster)";
    (connection.rows(step!(found, random()?.cast_signed(), &settings.name))).await?;
    let cluster = connection.row(step!("select name from cluster")).await?;
    let name: &str = cluster.try_get(0)?;
    if name != settings.name {
        let (database, own) = (&settings.database, &settings.name);
        let cause = format!(
            "{database} belongs to the queue manager {name:?}, and this one is {own:?}: \
             all members need the same name, and each cluster its own database"
        );
        return Err(Error::new(Kind::Lasting, cause));
    }
    Ok(())
}

pub fn random() -> Result<u64, Error> {
    getrandom::u64().map_err(|cause| Error::new(Kind::Lasting, cause.to_string()))
}

/// Within a transaction that has the lock.
pub async fn migrate(connection: &mut Connection, migrations: &[&str]) -> Result<(), Error> {
    // Asking first lets a user without the right to create them use those that exist.
    let present = "select exists (select from pg_namespace where nspname = 'mqgate'),
        exists (select from pg_tables where schemaname = 'mqgate' and tablename = 'migrations')";
    let present = connection.row(step!(present)).await?;
    if !present.try_get(0)? {
        connection.script("create schema mqgate").await?;
    }
    if !present.try_get(1)? {
        let table = "create table mqgate.migrations (
            version bigint primary key, applied_at timestamptz not null default now())";
        connection.script(table).await?;
    }
    let latest = "select coalesce(max(version), 0) from mqgate.migrations";
    let found = number(&connection.row(step!(latest)).await?, 0)?;
    let known = migrations.len() as u64;
    if found > known {
        let cause = format!(
            "the schema mqgate has version {found}, and this mqgate knows only {known}: use a later one"
        );
        return Err(Error::new(Kind::Lasting, cause));
    }
    for (version, migration) in (1_i64..).zip(migrations).skip(found as usize) {
        connection.script(migration).await?;
        let record = "insert into migrations (version) values ($1)";
        connection.rows(step!(record, version)).await?;
    }
    Ok(())
}
