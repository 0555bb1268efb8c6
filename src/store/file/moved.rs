//! The file that marks a data directory as handed to a cluster.

use super::disk::{Dir, SyncScope};
use super::error::{Error, Result};
use crate::store::cluster::Ticket;

const NAME: &str = "moved";
const UNFINISHED_NAME: &str = "moved.tmp";
const LEN_MAX: u64 = 4096;

/// A line for each field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Moved {
    pub ticket: Ticket,
    /// For people. Only the ticket says which database it is, since hosts change.
    pub database: String,
}

pub(super) fn read(dir: &Dir) -> Result<Option<Moved>> {
    let file = match dir.open(NAME) {
        Err(Error::Missing { .. }) => return Ok(None),
        file => file?,
    };
    let mut bytes = Vec::new();
    file.read(0, file.size()?.min(LEN_MAX) as u32, &mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let (ticket, database) = text.split_once('\n').unwrap_or_default();
    Ok(Some(Moved {
        // One that cannot be read still marks the directory, and fits no database.
        ticket: Ticket(u64::from_str_radix(ticket, 16).unwrap_or_default()),
        database: database.trim_end().to_owned(),
    }))
}

pub(super) fn write(dir: &Dir, Moved { ticket, database }: &Moved) -> Result<()> {
    let file = dir.create(UNFINISHED_NAME)?;
    file.write(0, format!("{:016x}\n{database}\n", ticket.0).as_bytes())?;
    file.sync(SyncScope::All)?;
    dir.rename(UNFINISHED_NAME, NAME)?;
    dir.sync_names()
}

pub(super) fn refuse(dir: &Dir) -> Result<()> {
    read(dir)?.map_or(Ok(()), |Moved { database, .. }| {
        let dir = dir.path.clone();
        Err(Error::Moved { dir, database })
    })
}
