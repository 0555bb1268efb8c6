//! One life's work: a transaction for each batch, and finding out what became of one that failed.

use std::mem::take;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{debug, warn};

use super::batch::{Batch, Batcher};
use super::connection::{Connection, NUDGE, Step, bytes, number, patience_for, step};
use super::error::{Error, Kind};
use super::fetch::{Job, start_lane};
use super::writes::{self, Terms};
use super::{Outlet, Settings, exchange, join};
use crate::store::cluster::{ClusterCompletion, Exchanged, Joined, Life};
use crate::store::{Completion, EntryId, Request, StoreId};

pub const RETRY_PAUSE: Duration = Duration::from_millis(100);
const RENEWALS_PER_LEASE: u32 = 6;
/// The inbox is vacuumed after this many arrivals and offers.
const VACUUM_AFTER: usize = 4096;

/// It waits for the lock of a transaction that is still open. It writes, so that its own commit
/// proves that the earlier one has also reached any synchronous standby.
const LOOK_UP: &str = "update lives set lease_until = clock_timestamp() + lease
    where life = $1 and keeper = life and not has_left and (select store from cluster) = $2
    returning batch";
const LEAVE: &str = "update lives set has_left = true, lease_until = clock_timestamp()
    where life = $1 and keeper = life and (select store from cluster) = $2";

pub struct Member {
    settings: Rc<Settings>,
    store: StoreId,
    life: Life,
    outlet: Outlet,
    connection: Option<Connection>,
    is_reachable: bool,
    /// The number of the last batch that is known to have committed, and when that became known.
    committed: u64,
    committed_at: Instant,
    /// Since when it has reached the database without a gap, as the others may have.
    steady_since: Instant,
    tidied_at: Instant,
    unvacuumed: usize,
    /// For inherited lives, and for offers, which are not to wait behind them.
    slow_lane: UnboundedSender<Job>,
    quick_lane: UnboundedSender<Job>,
}

impl Member {
    pub async fn join(settings: Settings, outlet: Outlet) -> Result<(Self, Joined), Error> {
        let (connection, joined) = join::join(&settings).await?;
        let (settings, now) = (Rc::new(settings), Instant::now());
        let mut member = Self {
            slow_lane: start_lane(&settings, joined.life, &outlet),
            quick_lane: start_lane(&settings, joined.life, &outlet),
            settings,
            store: joined.store,
            life: joined.life,
            outlet,
            connection: None,
            is_reachable: true,
            committed: 0,
            committed_at: now,
            steady_since: now,
            tidied_at: now,
            unvacuumed: 0,
        };
        member.connection = Some(member.adopt(connection).await?);
        Ok((member, joined))
    }

    /// Until the requests end, or it fails.
    pub async fn serve(mut self, mut submitted: UnboundedReceiver<Vec<Request>>) {
        let mut batcher = Batcher::default();
        while !self.outlet.has_failed() {
            match timeout_at(self.renewal_time(), submitted.recv()).await {
                Ok(None) => break,
                Ok(Some(requests)) => requests.into_iter().for_each(|it| batcher.push(it)),
                Err(_) => {}
            }
            for _ in 0..submitted.len() {
                (submitted.try_recv().into_iter().flatten()).for_each(|it| batcher.push(it));
            }
            let mut batch = batcher.finish();
            let surveys = take(&mut batch.surveys);
            if let Err(error) = self.carry_out(batch).await {
                self.outlet.fail(&error);
            }
            (surveys.into_iter()).for_each(|it| _ = self.slow_lane.send(Job::Survey(it)));
        }
        if let Err(error) = self.leave().await {
            debug!(%error, "the lease is left to lapse");
        }
    }

    fn renewal_time(&self) -> Instant {
        self.committed_at + self.settings.lease / RENEWALS_PER_LEASE
    }

    async fn carry_out(&mut self, mut batch: Batch) -> Result<(), Error> {
        for fetch in take(&mut batch.fetches) {
            let lane = match fetch.lives.is_empty() {
                true => &self.quick_lane,
                false => &self.slow_lane,
            };
            _ = lane.send(Job::Fetch(fetch));
        }
        // An entry may be missing because another member has taken over, which the fence reveals.
        let (found, mut completions): (Vec<_>, Vec<_>) =
            (self.read(take(&mut batch.reads)).await?)
                .partition(|read| matches!(read, Completion::Read(_, Some(_))));
        self.outlet.send(found);
        let is_due = Instant::now() >= self.renewal_time();
        if !(batch.needs_transaction() || is_due || !completions.is_empty()) {
            return Ok(());
        }

        let exchanged = self.commit(&batch).await?;
        completions.extend(batch.commits.into_iter().map(Completion::Synced));
        if let Some(exchanged) = exchanged {
            self.unvacuumed += exchanged.arrivals.len() + exchanged.offers.len();
            let exchanged = ClusterCompletion::Exchanged(Box::new(exchanged));
            completions.push(Completion::Cluster(exchanged));
        }
        self.outlet.send(completions);
        if self.unvacuumed >= VACUUM_AFTER {
            self.unvacuumed = 0;
            _ = self.slow_lane.send(Job::Vacuum);
        }
        Ok(())
    }

    /// Before the batch's transaction, so that a read finds what a later request removes.
    async fn read(
        &mut self,
        mut reads: Vec<(EntryId, Option<Bytes>)>,
    ) -> Result<impl Iterator<Item = Completion> + use<>, Error> {
        let mut stored = Vec::from_iter(reads.iter_mut().filter(|(_, body)| body.is_none()));
        // One statement each, since nothing is known of their sizes.
        let select =
            |id: EntryId| step!("select body from entries where id = $1", id.0.cast_signed());
        let steps: Vec<Step> = stored.iter().map(|(id, _)| select(*id)).collect();
        let mut failures = 0;
        let answers = loop {
            match self.run(&steps).await {
                Ok(answers) => break answers,
                Err(error) => _ = self.recover(error, &mut failures).await?,
            }
        };
        for ((_, body), rows) in stored.iter_mut().zip(answers) {
            *body = rows.first().map(|row| bytes(row, 0)).transpose()?;
        }
        Ok((reads.into_iter()).map(|(id, body)| Completion::Read(id, body)))
    }

    async fn commit(&mut self, batch: &Batch) -> Result<Option<Exchanged>, Error> {
        let (lease, number) = (self.settings.lease, self.committed + 1);
        let tidies = batch.exchange.is_some() && self.tidied_at.elapsed() >= lease / 3;
        let (mut has_committed, mut failures) = (false, 0);
        let answers = loop {
            if self.committed_at.elapsed() > lease / 2 {
                self.steady_since = Instant::now();
            }
            let terms = Terms {
                life: self.life,
                number,
                takes_lapsed: self.steady_since.elapsed() >= lease / 2,
                tidies,
            };
            let mut steps = match has_committed {
                true => Vec::new(),
                false => writes::transaction(batch, terms),
            };
            steps.extend(writes::is_news(batch).then(|| step!(NUDGE, self.life.0.cast_signed())));
            steps.extend(tidies.then(|| step!(join::END_STALLED_SESSIONS)));
            let unasked = steps.len();
            steps.extend((batch.exchange.iter()).flat_map(|it| exchange::questions(it, self.life)));
            match self.run(&steps).await {
                Ok(answers) => break answers.into_iter().skip(unasked),
                // An attempt that was thought lost may commit later still. The number lets only one.
                Err(error) => has_committed = self.recover(error, &mut failures).await? == number,
            }
            if has_committed {
                self.committed = number;
            }
        };
        (self.committed, self.committed_at) = (number, Instant::now());
        if tidies {
            self.tidied_at = self.committed_at;
        }
        (batch
            .exchange
            .is_some()
            .then(|| exchange::exchanged(answers)))
        .transpose()
    }

    async fn run(&mut self, steps: &[Step<'_>]) -> Result<Vec<Vec<tokio_postgres::Row>>, Error> {
        self.connection().await?.run(steps).await
    }

    /// Gives the number of the last batch that has committed, once the database is usable again.
    async fn recover(&mut self, mut error: Error, failures: &mut u32) -> Result<u64, Error> {
        loop {
            if error.kind != Kind::Refused {
                self.connection = None;
            }
            if error.kind == Kind::Lasting {
                return Err(error);
            } else if error.kind == Kind::Lost && self.is_reachable {
                warn!(%error, "the connection to the database is lost");
                self.set_reachable(false);
            }
            debug!(%error, "the database is tried again");
            // The first failure may only be of this process having been paused.
            if *failures > 0 {
                let lease = self.settings.lease;
                if self.committed_at.elapsed() > lease {
                    let cause =
                        format!("nothing could be written for a lease of {lease:?}: {error}");
                    return Err(Error::new(Kind::Lasting, cause));
                }
                sleep(RETRY_PAUSE).await;
            }
            *failures += 1;
            match self.look_up().await {
                Ok(batch) => return self.check(batch),
                Err(again) => error = again,
            }
        }
    }

    async fn look_up(&mut self) -> Result<Option<u64>, Error> {
        let step = step!(
            LOOK_UP,
            self.life.0.cast_signed(),
            self.store.0.cast_signed()
        );
        let rows = self.connection().await?.write(step).await?;
        rows.first().map(|row| number(row, 0)).transpose()
    }

    fn check(&mut self, batch: Option<u64>) -> Result<u64, Error> {
        let cause = match batch {
            Some(batch) if batch >= self.committed => {
                self.set_reachable(true);
                return Ok(batch);
            }
            Some(batch) => format!(
                "the database has lost the last {} transactions that it confirmed to this member, \
                 as after a failover without synchronous replication",
                self.committed - batch
            ),
            None => "its lease has ended, and another member has taken over".to_owned(),
        };
        Err(Error::new(Kind::Lasting, cause))
    }

    fn set_reachable(&mut self, is_reachable: bool) {
        if std::mem::replace(&mut self.is_reachable, is_reachable) != is_reachable {
            self.steady_since = Instant::now();
            let news = ClusterCompletion::Reachable(is_reachable);
            self.outlet.send(vec![Completion::Cluster(news)]);
        }
    }

    async fn connection(&mut self) -> Result<&mut Connection, Error> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                let Settings {
                    database, lease, ..
                } = &*self.settings;
                let mut connection = Connection::open(database, patience_for(*lease)).await?;
                connection.limit_to(*lease).await?;
                self.adopt(connection).await?
            }
        };
        Ok(self.connection.insert(connection))
    }

    async fn adopt(&self, mut connection: Connection) -> Result<Connection, Error> {
        let (own, outlet) = (self.life.0.to_string(), self.outlet.clone());
        let listener = move |sender: &str| {
            if sender != own {
                outlet.send(vec![Completion::Cluster(ClusterCompletion::Nudged)]);
            }
        };
        connection.belong_to(self.life).await?;
        connection.listen(listener).await?;
        Ok(connection)
    }

    async fn leave(&mut self) -> Result<(), Error> {
        if self.is_reachable {
            let (own, store) = (self.life.0.cast_signed(), self.store.0.cast_signed());
            let connection = self.connection().await?;
            connection.write(step!(LEAVE, own, store)).await?;
            connection.rows(step!(NUDGE, own)).await?;
        }
        Ok(())
    }
}
