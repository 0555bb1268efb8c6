//! Puts a running gateway together from its configuration, and takes it apart again.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tracing::info;

use crate::admin;
use crate::bridges;
use crate::bridges::channel::Channels;
use crate::broker::{Limits, Recovery, Refusal, StoreFailure};
use crate::config::{Config, Listen};
use crate::engine::{self, Client, Engine};
use crate::listeners;
use crate::listeners::mq::{Partner, Receivers};
use crate::listeners::openwire;
use crate::security::Gate;
use crate::store::file::{FileJournal, OpenError, Options};
use crate::testkit::Testkit;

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

/// Serves until `stop` completes or the store fails. Open transactions are then rolled back, and
/// the journal is closed cleanly. It must run on a current-thread runtime.
/// `ready` is told the addresses once they are all served.
pub async fn serve(
    config: &Config,
    ready: impl FnOnce(Listen),
    stop: impl Future<Output = ()>,
) -> Result<(), GatewayError> {
    let (completed, mut completions) = mpsc::unbounded_channel();
    let routes = bridges::routes(&config.peers);
    let mut recovery = Recovery::new(&config.definitions, &routes, Limits::default());
    let mut journal = FileJournal::open(
        &config.data_dir,
        Options::default(),
        |id, head| recovery.restore(id, head),
        move |batch| _ = completed.send(batch),
    )?;
    let engine = Engine::new(recovery.finish(journal.store_id(), engine::now())?);

    let mut tasks = JoinSet::new();
    let outcome = tokio::select! {
        failure = engine.run(&mut journal, &mut completions) => Err(failure.into()),
        Err(error) = start(config, &engine, &mut tasks).map_ok(ready) => Err(error),
        () = stop => Ok(()),
    };
    tasks.shutdown().await;
    engine.with(|broker| broker.save_history());
    engine.submit(&mut journal);
    drop(journal);
    info!("stopped");
    outcome
}

async fn start(
    config: &Config,
    engine: &Engine,
    tasks: &mut JoinSet<()>,
) -> Result<Listen, GatewayError> {
    Client::new(engine).flush().await?;
    let mut opened = config.listen;
    let _testkit = (config.dev).then(|| Testkit::start(&config.testing, engine, tasks));
    let routes = bridges::spawn(&config.peers, engine, tasks);
    let channels = Channels::new(
        engine,
        config.definitions.message_channels.clone(),
        &config.security,
    );
    let gate = |address: SocketAddr| {
        Gate::new(
            &config.security,
            &config.definitions.authority,
            address.ip(),
        )
    };
    if let Some((listener, address)) = bind("mq", &mut opened.mq).await?.zip(config.listen.mq) {
        tasks.spawn(listeners::mq::serve(
            listener,
            engine.clone(),
            config.definitions.channels.clone(),
            Arc::clone(&channels) as _,
            gate(address),
        ));
    }
    if let Some((listener, address)) = bind("openwire", &mut opened.openwire)
        .await?
        .zip(config.listen.openwire)
    {
        let settings = openwire::Settings {
            channel: config.definitions.channels.get(openwire::CHANNEL).cloned(),
            creates_queues: config.creates_queues,
        };
        tasks.spawn(openwire::serve(
            listener,
            engine.clone(),
            settings,
            gate(address),
        ));
    }
    if let Some(listener) = bind("http", &mut opened.http).await? {
        tasks.spawn(admin::serve(
            listener,
            engine.clone(),
            routes,
            Arc::clone(&channels),
            config.definitions.channels.clone(),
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
    Ok(opened)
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
