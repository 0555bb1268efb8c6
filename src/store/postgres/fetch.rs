//! Work that may take long, on a connection of its own so that commits go on.

use std::rc::Rc;

use bytes::Bytes;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_postgres::Row;
use tracing::debug;

use super::connection::{Connection, bytes, number, signed, step};
use super::error::Error;
use super::member::RETRY_PAUSE;
use super::{Outlet, Settings};
use crate::store::cluster::{ClusterCompletion, Fetch, Fetched, Life, Shelf, Survey};
use crate::store::{Completion, EntryId};

const SHELVES_MAX: usize = 4096;

const HOMES: &str = "select shelf, life from homes
    where life = any($1) and not is_offered and (life <> $2 or shelf = 1)";
const HEADS: &str = "select shelf, id, head from entries where shelf = any($1)";
const SURVEY: &str = "select shelf, id, head from entries
    where shelf = any(array(select life from lives))
        and head <> '' and position(substr(head, 1, 1) in $1) > 0";
// It needs no fence: a life that has ended can never add what it had staged.
const DISCARD: &str = "with discarded as (
        delete from entries
        where id = any(array(select id from entries where shelf = any(array(
            select -life from lives where life = any($1) and keeper <> life)) limit 256))
        returning id)
    select from discarded limit 1";

pub enum Job {
    Fetch(Fetch),
    Survey(Survey),
    /// Every exchange walks over the inbox's dead rows, and autovacuum comes only once a minute.
    Vacuum,
}

struct Lane {
    settings: Rc<Settings>,
    life: Life,
    outlet: Outlet,
    connection: Option<Connection>,
}

/// Does the jobs in order. Whether the database has been away for too long is the member's to say.
pub fn start_lane(settings: &Rc<Settings>, life: Life, outlet: &Outlet) -> UnboundedSender<Job> {
    let (sender, mut jobs) = unbounded_channel();
    let mut lane = Lane {
        settings: Rc::clone(settings),
        life,
        outlet: outlet.clone(),
        connection: None,
    };
    tokio::task::spawn_local(async move {
        while let Some(job) = jobs.recv().await {
            if let Err(error) = lane.work(job).await {
                return lane.outlet.fail(&error);
            }
        }
    });
    sender
}

impl Lane {
    async fn work(&mut self, job: Job) -> Result<(), Error> {
        match job {
            Job::Fetch(asked) => self.fetch(asked).await,
            Job::Survey(survey) => self.survey(survey).await,
            Job::Vacuum => {
                let sql = "vacuum (skip_locked, index_cleanup on) inbox, homes";
                if let Err(error) = self
                    .once(async |connection| connection.script(sql).await)
                    .await
                {
                    debug!(%error, "the inbox was not vacuumed");
                }
                Ok(())
            }
        }
    }

    async fn survey(&mut self, survey: Survey) -> Result<(), Error> {
        let read = async |connection: &mut Connection| {
            let mut heads = Vec::new();
            let each = |row| head(&row).map(|head| heads.push(head));
            connection
                .stream(step!(SURVEY, &survey.kinds), each)
                .await?;
            Ok(heads)
        };
        let surveyed = ClusterCompletion::Surveyed(survey.number, self.persist(read).await?);
        self.outlet.send(vec![Completion::Cluster(surveyed)]);
        Ok(())
    }

    async fn fetch(&mut self, asked: Fetch) -> Result<(), Error> {
        let own = self.life;
        let fetched = self.persist(async |connection| fetch(connection, &asked, own).await);
        let fetched = ClusterCompletion::Fetched(Box::new(fetched.await?));
        self.outlet.send(vec![Completion::Cluster(fetched)]);

        let lives = signed(asked.lives.iter().filter(|it| **it != own).map(|it| it.0));
        let discard =
            async |connection: &mut Connection| connection.write(step!(DISCARD, &lives)).await;
        while !lives.is_empty() && !self.persist(&discard).await?.is_empty() {}
        Ok(())
    }

    async fn persist<T>(
        &mut self,
        work: impl AsyncFn(&mut Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        loop {
            match self.once(&work).await {
                Err(error) if error.is_temporary() => debug!(%error, "a fetch is tried again"),
                outcome => return outcome,
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn once<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                let mut new =
                    Connection::open(&self.settings.database, self.settings.lease).await?;
                new.belong_to(self.life).await?;
                new
            }
        };
        let outcome = work(&mut connection).await?;
        self.connection = Some(connection);
        Ok(outcome)
    }
}

/// Nobody changes these shelves meanwhile, except those of the member's own life, which are left out.
async fn fetch(connection: &mut Connection, asked: &Fetch, own: Life) -> Result<Fetched, Error> {
    let lives = asked.lives.iter().filter(|life| **life != own);
    let mut shelves = Vec::from_iter(lives.map(|life| Shelf::from(*life)));
    shelves.extend(&asked.offers);
    let (mut homes, mut entries) = (Vec::new(), Vec::new());
    if !asked.lives.is_empty() {
        let lives = signed(asked.lives.iter().map(|life| life.0));
        let each = |row| {
            let shelf = Shelf(number(&row, 0)?);
            homes.push(shelf);
            shelves.extend((number(&row, 1)? != own.0).then_some(shelf));
            Ok(())
        };
        (connection.stream(step!(HOMES, lives, own.0.cast_signed()), each)).await?;
    }
    for shelves in shelves.chunks(SHELVES_MAX) {
        let each = |row| head(&row).map(|head| entries.push(head));
        (connection.stream(step!(HEADS, signed(shelves.iter().map(|it| it.0))), each)).await?;
    }
    Ok(Fetched {
        asked: asked.clone(),
        homes,
        entries,
    })
}

fn head(row: &Row) -> Result<(Shelf, EntryId, Bytes), Error> {
    Ok((
        Shelf(number(row, 0)?),
        EntryId(number(row, 1)?),
        bytes(row, 2)?,
    ))
}
