//! Puts a running gateway together from its configuration, and takes it apart again.

mod reload;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tracing::info;

use self::reload::Reloadable;
pub use self::reload::Reloads;
use crate::admin;
use crate::bridges;
use crate::bridges::channel::Channels;
use crate::broker::definitions::Definitions;
use crate::broker::{Limits, Recovery, Refusal, StoreFailure};
use crate::config::{Config, Listen};
use crate::engine::{Client, Clock, Engine};
use crate::listeners;
use crate::listeners::mq::{Partner, Receivers};
use crate::listeners::openwire;
use crate::security::Gate;
use crate::store::file::{FileJournal, OpenError, Options};
use crate::store::{Completion, Journal};
use crate::testkit::Testkit;

type Completions = mpsc::UnboundedReceiver<Vec<Completion>>;

#[derive(Debug, thiserror::Error)]
pub enum GatewayError {
    #[error(transparent)]
    Open(#[from] OpenError),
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

/// Serves until `stop` completes or the store fails. Open transactions are then rolled back, and
/// the journal is closed cleanly. It must run on a current-thread runtime.
/// `ready` is told the addresses once they are all served.
pub async fn serve(
    config: &Config,
    reloads: Option<Reloads>,
    ready: impl FnOnce(Listen),
    stop: impl Future<Output = ()>,
) -> Result<(), GatewayError> {
    let store = (Options::default(), std::convert::identity);
    let ready = |running: Running| ready(running.listen);
    serve_on(config, reloads, Clock::default(), store, ready, stop).await
}

/// Like [`serve`], for a test that moves the clock or comes between the gateway and its journal.
pub async fn serve_on<J: Journal>(
    config: &Config,
    reloads: Option<Reloads>,
    clock: Clock,
    (options, wrap): (Options, impl FnOnce(FileJournal) -> J),
    ready: impl FnOnce(Running),
    stop: impl Future<Output = ()>,
) -> Result<(), GatewayError> {
    let (engine, journal, mut completions) = recover(config, clock, options)?;
    let mut journal = wrap(journal);

    let mut tasks = JoinSet::new();
    let serving = async {
        let mut parts = Reloadable::new(config, &engine);
        ready(start(config, &engine, &mut parts, &mut tasks).await?);
        if let Some(reloads) = reloads {
            parts.follow(reloads, &mut tasks).await;
        }
        Ok(())
    };
    let outcome = tokio::select! {
        failure = engine.run(&mut journal, &mut completions) => Err(failure.into()),
        Err(error) = serving => Err(error),
        () = stop => Ok(()),
    };
    tasks.shutdown().await;
    engine.with(|broker| broker.save_history());
    engine.submit(&mut journal);
    drop(journal);
    info!("stopped");
    outcome
}

/// Messages are placed by their queues' definitions as they are read. So a journal whose run-time
/// definitions turn out to change those of the files is read a second time.
fn recover(
    config: &Config,
    clock: Clock,
    options: Options,
) -> Result<(Engine, FileJournal, Completions), GatewayError> {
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
    let of_files = reload::definitions_of_files(config);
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

async fn start(
    config: &Config,
    engine: &Engine,
    parts: &mut Reloadable,
    tasks: &mut JoinSet<()>,
) -> Result<Running, GatewayError> {
    Client::new(engine).flush().await?;
    let mut opened = config.listen;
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
    if let Some((listener, address)) = bind("http", &mut opened.http)
        .await?
        .zip(config.listen.http)
    {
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
    info!(name = config.definitions.manager.name, data_dir = ?config.data_dir, messages, "ready");
    Ok(Running {
        listen: opened,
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
