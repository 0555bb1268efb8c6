//! Reads the files again at SIGHUP, and gives a running gateway all that they say or none of it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tracing::{error, info, warn};

use crate::bridges::channel::Channels;
use crate::bridges::{self, Links};
use crate::broker::definitions::{Definitions, SYSTEM_COMMAND_QUEUE};
use crate::broker::{Family, Object};
use crate::config::live::Baseline;
use crate::config::{self, Config, Diagnostic, Flags, Mistakes};
use crate::current::Current;
use crate::engine::Engine;
use crate::listeners::openwire;
use crate::security::Gate;

/// When to reload, and from where.
pub struct Reloads {
    hangups: Signal,
    flags: Flags,
}

impl Reloads {
    /// From here on SIGHUP ends nothing. One that comes before the gateway is ready waits.
    pub fn watch(flags: &Flags) -> io::Result<Self> {
        Ok(Self {
            hangups: signal(SignalKind::hangup())?,
            flags: flags.clone(),
        })
    }

    /// On a thread of its own, so that a slow disk holds up neither clients nor a stop.
    async fn read(&self) -> Result<Config, Vec<String>> {
        let (flags, (done, loaded)) = (self.flags.clone(), oneshot::channel());
        let thread =
            std::thread::Builder::new().spawn(move || done.send(config::load(&flags)).is_ok());
        thread.map_err(|cause| vec![format!("no thread can read the files: {cause}")])?;
        let loaded = loaded
            .await
            .map_err(|_| vec!["the files were not read".to_owned()])?;
        let (config, warnings) = loaded.map_err(|Mistakes(all)| {
            let errors = all.iter().filter(|found| found.is_error());
            errors.map(Diagnostic::one_line).collect::<Vec<_>>()
        })?;
        for warning in warnings {
            warn!("{}", warning.one_line());
        }
        Ok(config)
    }
}

/// The parts of a running gateway that follow its files.
pub(super) struct Reloadable {
    engine: Engine,
    /// As at the start, but for which files are empty.
    started: Config,
    gates: Vec<Gate>,
    pub links: Links,
    pub channels: Arc<Channels>,
    pub baseline: Current<Baseline>,
    pub openwire: Current<openwire::Settings>,
}

impl Reloadable {
    pub fn new(config: &Config, engine: &Engine) -> Self {
        let channels = config.definitions.message_channels.clone();
        Self {
            engine: engine.clone(),
            started: config.clone(),
            gates: Vec::new(),
            links: Links::new(engine),
            channels: Channels::new(engine, channels, &config.security),
            baseline: Current::new(config.baseline.clone()),
            openwire: Current::new(openwire_settings(config)),
        }
    }

    /// For a listener on this address.
    pub fn gate(&mut self, address: SocketAddr) -> Gate {
        let Config {
            security,
            definitions,
            ..
        } = &self.started;
        let gate = Gate::new(security, &definitions.authority, address.ip());
        self.gates.push(gate.clone());
        gate
    }

    /// The tasks of new routes and senders join `tasks`.
    pub async fn follow(&mut self, mut reloads: Reloads, tasks: &mut JoinSet<()>) {
        while reloads.hangups.recv().await.is_some() {
            // Those that earlier reloads have ended.
            while tasks.try_join_next().is_some() {}
            let config = reloads.read().await;
            match config.and_then(|config| self.apply(config, tasks)) {
                Ok(()) => info!("reloaded"),
                Err(mistakes) => {
                    mistakes.iter().for_each(|mistake| error!("{mistake}"));
                    error!(
                        mistakes = mistakes.len(),
                        "not reloaded: the running configuration stays"
                    );
                }
            }
        }
    }

    /// It awaits nothing, so no client or route sees half of the change.
    fn apply(&mut self, mut config: Config, tasks: &mut JoinSet<()>) -> Result<(), Vec<String>> {
        let unapplied = fixed_changes(&self.started, &config);
        let name = &self.started.definitions.manager.name;
        config.definitions.manager.name.clone_from(name);
        self.check(&config)?;
        let mut definitions = definitions_of_files(&config);
        self.engine.with(|broker| {
            (config.baseline).restore(&mut definitions, &broker.object_records());
            broker.redefine(&definitions, &bridges::routes(&config.peers))
        })?;

        self.links.set(&config.peers, tasks);
        (self.channels).reload(&definitions.message_channels, &config.security);
        self.channels.spawn_senders(tasks);
        for gate in &self.gates {
            gate.reload(&config.security, &definitions.authority);
        }
        self.openwire.set(openwire_settings(&config));
        super::log_security(&config);
        self.baseline.set(config.baseline);
        self.started.empty_files = config.empty_files;
        if !unapplied.is_empty() {
            warn!(
                "these keep their values until the next start: {}",
                unapplied.join(", ")
            );
        }
        Ok(())
    }

    /// Refuses what would be valid at a start, and would leave a running gateway too open.
    fn check(&self, config: &Config) -> Result<(), Vec<String>> {
        let emptied = config
            .empty_files
            .iter()
            .filter(|path| !self.started.empty_files.contains(path));
        let mut mistakes = Vec::from_iter(emptied.map(|path| {
            format!("{path:?} is empty, as a pipe or a file that is being saved would be; if that is meant, put a comment in it")
        }));
        if config.dev != self.started.dev {
            mistakes.push("dev can change only at a start".to_owned());
        }
        if mistakes.is_empty() {
            Ok(())
        } else {
            Err(mistakes)
        }
    }
}

/// The settings that differ and that only a start can apply.
fn fixed_changes(old: &Config, new: &Config) -> Vec<&'static str> {
    let changes = [
        (
            "name",
            old.definitions.manager.name != new.definitions.manager.name,
        ),
        ("data_dir", old.data_dir != new.data_dir),
        ("cluster", old.cluster != new.cluster),
        ("listen", old.listen != new.listen),
        ("faults", old.testing.faults != new.testing.faults),
        ("stubs", old.testing.stubs != new.testing.stubs),
    ];
    let changed = changes.into_iter().filter(|(_, differs)| *differs);
    changed.map(|(key, _)| key).collect()
}

/// With what every running gateway has.
pub(super) fn definitions_of_files(config: &Config) -> Definitions {
    let mut definitions = config.definitions.clone();
    if (definitions.object(Family::Queue, SYSTEM_COMMAND_QUEUE)).is_none() {
        definitions.insert(SYSTEM_COMMAND_QUEUE, Object::Queue(Default::default()));
    }
    definitions
}

fn openwire_settings(config: &Config) -> openwire::Settings {
    openwire::Settings {
        creates_queues: config.creates_queues,
        jndi: config.jndi.clone(),
    }
}
