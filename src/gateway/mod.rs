//! Puts a running gateway together from its configuration, and takes it apart again.

mod apart;
mod reload;
pub mod relocation;
mod store;

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tracing::{error, info, warn};

use self::reload::Reloadable;
pub use self::reload::Reloads;
use self::store::Store;
use crate::admin;
use crate::bridges;
use crate::bridges::channel::Channels;
use crate::broker::{Refusal, StoreFailure};
use crate::config::{Config, Listen};
use crate::engine::{Clock, Engine};
use crate::errands::Errands;
use crate::listeners;
use crate::listeners::mq::{Partner, Receivers};
use crate::listeners::openwire;
use crate::security::Gate;
use crate::store::Journal;
use crate::store::file::{FileJournal, OpenError, Options};
use crate::store::postgres::JoinError;
use crate::testkit::Testkit;

const REJOIN_PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
pub enum GatewayError {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error("cannot join the cluster: {0}")]
    Join(#[from] JoinError),
    #[error("the store has failed: {0}")]
    Store(#[from] StoreFailure),
    #[error("cannot listen for {protocol} on {address}: {cause}")]
    Listen {
        protocol: &'static str,
        address: SocketAddr,
        cause: io::Error,
    },
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// A gateway that serves all of its addresses.
pub struct Running {
    pub listen: Listen,
    pub engine: Engine,
    pub routes: bridges::Status,
    /// Only in dev mode.
    pub testkit: Option<Arc<Testkit>>,
}

/// Serves until `stop` completes or the store fails. Work under way may then finish, until the
/// `stop_timeout` or until the future that `stop` gave completes. What is still open is rolled back,
/// and the journal is closed cleanly. It must run on a current-thread runtime.
/// `ready` is told the addresses once they are all served.
pub async fn serve(
    config: &Config,
    reloads: Option<Reloads>,
    errands: Errands,
    ready: impl FnOnce(Listen),
    stop: impl Future<Output = impl Future<Output = ()>>,
) -> Result<(), GatewayError> {
    let options = Options {
        errands,
        ..Options::default()
    };
    let store = (options, std::convert::identity);
    let ready = |running: Running| ready(running.listen);
    run(config, reloads, Clock::default(), store, ready, stop).await
}

/// Like [`serve`], for a test that moves the clock or comes between the gateway and its journal.
/// Its stop waits for nothing.
pub async fn serve_on<J: Journal + 'static>(
    config: &Config,
    reloads: Option<Reloads>,
    clock: Clock,
    files: (Options, impl Fn(FileJournal) -> J),
    ready: impl FnOnce(Running),
    stop: impl Future<Output = ()>,
) -> Result<(), GatewayError> {
    let stop = stop.map(std::future::ready);
    run(config, reloads, clock, files, ready, stop).await
}

async fn run<J: Journal + 'static>(
    config: &Config,
    mut reloads: Option<Reloads>,
    clock: Clock,
    files: (Options, impl Fn(FileJournal) -> J),
    ready: impl FnOnce(Running),
    stop: impl Future<Output = impl Future<Output = ()>>,
) -> Result<(), GatewayError> {
    let (mut config, mut opened) = (config.clone(), config.listen);
    let http = bind("http", &mut opened.http).await?.map(Arc::new);
    let (mut ready, mut stop) = (Some(ready), pin!(stop));
    let disk_budget = &files.0.budget;
    disk_budget.set(config.definitions.manager.budgets.disk);
    // A member that has lost its lease drops all that it knew, and joins again.
    let outcome = loop {
        let mut store = tokio::select! {
            store = unready(&http, &config, Store::open(&config, &clock, &files)) => store?,
            _ = &mut stop => break Ok(()),
        };
        let (engine, mut tasks) = (store.engine.clone(), JoinSet::new());
        let mut parts = Reloadable::new(&config, &engine, disk_budget);
        let stop_timeout = parts.stop_timeout.clone();
        let stopping = async {
            let hurry = (&mut stop).await;
            finish_work(&engine, *stop_timeout.get(), hurry).await;
        };
        let serving = async {
            unready(&http, &config, parts.settle()).await?;
            let running = start(
                &config,
                (&mut opened, &http),
                &engine,
                &mut parts,
                &mut tasks,
            )
            .await?;
            if let Some(ready) = ready.take() {
                ready(running);
            }
            parts.follow(reloads.as_mut(), &mut tasks).await;
            Ok(())
        };
        let ended = on_its_own_wakes(async {
            tokio::select! {
                Err(error) = serving => Err(error),
                () = stopping => Ok(()),
            }
        });
        let outcome = tokio::select! {
            failure = engine.run(&mut *store.journal, &mut store.completions) => Err(failure.into()),
            Some(outcome) = ended => outcome,
        };
        tasks.shutdown().await;
        config = parts.into_config();
        unready(&http, &config, store.close()).await;
        match outcome {
            Err(GatewayError::Store(cause)) if config.cluster.is_some() && !cause.is_lasting() => {
                error!(%cause, "has left the cluster, and closed all connections");
                if engine.is_stopping() {
                    break Ok(());
                }
                unready(&http, &config, tokio::time::sleep(REJOIN_PAUSE)).await;
            }
            outcome => break outcome,
        }
    };
    info!("stopped");
    outcome
}

/// Polls `work` only when it has been woken itself, and not for each sync that wakes the engine.
async fn on_its_own_wakes<T>(work: impl Future<Output = T>) -> Option<T> {
    FuturesUnordered::from_iter([work]).next().await
}

async fn finish_work(engine: &Engine, timeout: Duration, hurry: impl Future<Output = ()>) {
    info!(?timeout, "stopping: work under way may finish");
    tokio::select! {
        biased;
        () = hurry => info!("stopping at once"),
        () = engine.quiesce() => {}
        () = tokio::time::sleep(timeout) => warn!(
            "stop_timeout has passed: open transactions are rolled back, and unconfirmed messages stay queued"
        ),
    }
}

/// Answers the probes until the work is done.
async fn unready<T>(
    http: &Option<Arc<TcpListener>>,
    config: &Config,
    work: impl Future<Output = T>,
) -> T {
    let Some((listener, address)) = http.clone().zip(config.listen.http) else {
        return work.await;
    };
    let gate = Gate::new(
        &config.security,
        &config.definitions.authority,
        address.ip(),
    );
    tokio::select! {
        biased;
        outcome = work => outcome,
        never = admin::serve_unready(listener, gate) => match never {},
    }
}

async fn start(
    config: &Config,
    (opened, http): (&mut Listen, &Option<Arc<TcpListener>>),
    engine: &Engine,
    parts: &mut Reloadable,
    tasks: &mut JoinSet<()>,
) -> Result<Running, GatewayError> {
    let testkit = (config.dev).then(|| Testkit::start(&config.testing, engine, tasks));
    parts.links.set(&config.peers, tasks);
    let (routes, channels) = (parts.links.status(), Arc::clone(&parts.channels));
    if let Some((listener, address)) = bind("mq", &mut opened.mq).await?.zip(config.listen.mq) {
        tasks.spawn(listeners::mq::serve(
            listener,
            engine.clone(),
            Arc::clone(&channels) as _,
            parts.gate(address),
        ));
    }
    if let Some((listener, address)) = bind("openwire", &mut opened.openwire)
        .await?
        .zip(config.listen.openwire)
    {
        tasks.spawn(openwire::serve(
            listener,
            engine.clone(),
            parts.openwire.clone(),
            parts.gate(address),
        ));
    }
    let commands = Arc::new(admin::Commands {
        engine: engine.clone(),
        routes: routes.clone(),
        channels: Arc::clone(&channels),
        baseline: parts.baseline.clone(),
    });
    tasks.spawn(admin::pcf::serve(Arc::clone(&commands)));
    if let Some((listener, address)) = http.clone().zip(config.listen.http) {
        tasks.spawn(admin::serve(
            listener,
            commands,
            parts.gate(address),
            testkit.clone(),
        ));
    }
    channels.spawn_senders(tasks);
    log_security(config);
    let messages: u64 = engine.with(|broker| {
        broker
            .queue_statuses()
            .iter()
            .map(|queue| u64::from(queue.depth))
            .sum()
    });
    info!(
        name = config.definitions.manager.name,
        data_dir = config.cluster.is_none().then(|| debug(&config.data_dir)),
        messages,
        "ready"
    );
    Ok(Running {
        listen: *opened,
        engine: engine.clone(),
        routes,
        testkit,
    })
}

impl Receivers for Channels {
    fn has(&self, channel: &str) -> bool {
        self.is_receiver(channel)
    }

    fn serve<'a>(&'a self, partner: Partner, gate: &'a Gate) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            self.receive(
                &partner.channel,
                partner.stream,
                partner.input,
                &partner.remote,
                gate,
            )
            .await
        })
    }
}

fn log_security(config: &Config) {
    let policy = &config.security;
    let rights = if config.definitions.authority.is_enforced() {
        "enforced"
    } else {
        "not enforced, since no authority record is defined"
    };
    info!(
        passwords = policy.passwords.len(),
        tls = policy.tls.is_some(),
        "rights are {rights}"
    );
}

/// Replaces port 0 with the one that the system has picked.
async fn bind(
    protocol: &'static str,
    wanted: &mut Option<SocketAddr>,
) -> Result<Option<TcpListener>, GatewayError> {
    let Some(address) = *wanted else {
        return Ok(None);
    };
    let failed = |cause| GatewayError::Listen {
        protocol,
        address,
        cause,
    };
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    let address = wanted.insert(listener.local_addr().map_err(failed)?);
    info!(protocol, %address, "listening");
    Ok(Some(listener))
}
