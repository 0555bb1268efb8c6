//! Opens the journal, on files or in a cluster's database, and builds the engine from it.

use std::time::Duration;

use tokio::sync::mpsc;
use tracing::{info, warn};

use super::GatewayError;
use super::apart::apart;
use super::reload::definitions_of_files;
use crate::bridges;
use crate::broker::cluster::object_records;
use crate::broker::definitions::Definitions;
use crate::broker::{Limits, Recovery, StoreFailure};
use crate::config::Config;
use crate::engine::{Clock, Engine};
use crate::store::file::{FileJournal, OpenError, Options};
use crate::store::postgres::{PostgresJournal, Settings};
use crate::store::{Completion, Journal};

const JOIN_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Store {
    pub engine: Engine,
    pub journal: Box<dyn Journal>,
    pub completions: mpsc::UnboundedReceiver<Vec<Completion>>,
}

impl Store {
    /// Tries for as long as a cluster's database is out of reach.
    pub async fn open<J: Journal + 'static>(
        config: &Config,
        clock: &Clock,
        (options, wrap): &(Options, impl Fn(FileJournal) -> J),
    ) -> Result<Self, GatewayError> {
        let Some(settings) = &config.cluster else {
            let (config, clock, options) = (config.clone(), clock.clone(), options.clone());
            let (engine, journal, completions) = apart(move || recover(&config, clock, options))
                .await
                .map_err(unopened)??;
            let journal = Box::new(wrap(journal));
            return Ok(Self {
                engine,
                journal,
                completions,
            });
        };
        if crate::store::file::tools::is_left_behind(&config.data_dir) {
            warn!(data_dir = ?config.data_dir, "a member does not serve the store here: see `mqgate store move`");
        }
        let mut logged = String::new();
        loop {
            let (config, settings, clock) = (config.clone(), settings.clone(), clock.clone());
            match apart(move || join(&config, &settings, clock))
                .await
                .map_err(unopened)?
            {
                Err(GatewayError::Join(cause)) if cause.is_temporary() => {
                    if std::mem::replace(&mut logged, cause.to_string()) != logged {
                        warn!(%cause, "cannot join the cluster yet, and keeps trying");
                    }
                }
                outcome => return outcome,
            }
            tokio::time::sleep(JOIN_PAUSE).await;
        }
    }

    /// Open transactions must have been rolled back.
    pub async fn close(mut self) {
        self.engine.with(|broker| broker.save_history());
        self.engine.submit(&mut *self.journal);
        _ = apart(move || drop(self.journal)).await;
    }
}

fn unopened(cause: std::io::Error) -> StoreFailure {
    StoreFailure::Journal(cause.to_string())
}

/// Messages are placed by their queues' definitions as they are read. So a journal whose run-time
/// definitions turn out to change those of the files is read a second time.
fn recover(
    config: &Config,
    clock: Clock,
    options: Options,
) -> Result<
    (
        Engine,
        FileJournal,
        mpsc::UnboundedReceiver<Vec<Completion>>,
    ),
    GatewayError,
> {
    let routes = bridges::routes(&config.peers);
    let read = |definitions: &Definitions| {
        let (completed, completions) = mpsc::unbounded_channel();
        let mut recovery = Recovery::new(definitions, &routes, Limits::default());
        let journal = FileJournal::open(
            &config.data_dir,
            options.clone(),
            |id, head| recovery.restore(id, head),
            move |batch| _ = completed.send(batch),
        )?;
        Ok::<_, OpenError>((recovery, journal, completions))
    };
    let of_files = definitions_of_files(config);
    let (mut all, mut found) = (of_files.clone(), read(&of_files)?);
    config.baseline.restore(&mut all, &found.0.objects());
    if all != of_files {
        drop(found);
        found = read(&all)?;
    }
    let (recovery, journal, completions) = found;
    let broker = recovery.finish(journal.store_id(), clock.now())?;
    Ok((Engine::new(broker, clock), journal, completions))
}

fn join(config: &Config, settings: &Settings, clock: Clock) -> Result<Store, GatewayError> {
    let (completed, completions) = mpsc::unbounded_channel();
    let (journal, joined) =
        PostgresJournal::join(settings, move |batch| _ = completed.send(batch))?;
    info!(member = ?settings.member, database = %settings.database, life = joined.life.0, "has joined the cluster");
    let mut definitions = definitions_of_files(config);
    (config.baseline).restore(&mut definitions, &object_records(&joined));
    let recovery = Recovery::new(
        &definitions,
        &bridges::routes(&config.peers),
        Limits::default(),
    );
    let engine = Engine::new(recovery.join(joined, clock.now())?, clock);
    // The broker's first requests are made with its first effects.
    engine.with(|_| {});
    let journal = Box::new(journal);
    Ok(Store {
        engine,
        journal,
        completions,
    })
}
