//! Reads the files again at SIGHUP, and gives a running gateway all that they say or none of it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;
use tracing::{error, info, warn};

use super::apart::apart;
use crate::bridges::channel::Channels;
use crate::bridges::{self, Links};
use crate::broker::definitions::{Definitions, SYSTEM_COMMAND_QUEUE};
use crate::broker::{Broker, Family, Object, Refusal};
use crate::config::live::Baseline;
use crate::config::{self, Config, Diagnostic, Flags, Mistakes};
use crate::current::Current;
use crate::engine::{Client, Engine};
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

    async fn read(&self) -> Result<Config, Vec<String>> {
        let flags = self.flags.clone();
        let loaded = apart(move || config::load(&flags)).await;
        let loaded = loaded.map_err(|cause| vec![format!("the files were not read: {cause}")])?;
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
    /// As last read, with what only a start can change as it was then.
    current: Config,
    gates: Vec<Gate>,
    pub links: Links,
    pub channels: Arc<Channels>,
    pub baseline: Current<Baseline>,
    pub openwire: Current<openwire::Settings>,
    pub stop_timeout: Current<Duration>,
    disk_budget: Current<Option<u64>>,
}

impl Reloadable {
    pub fn new(config: &Config, engine: &Engine, disk_budget: &Current<Option<u64>>) -> Self {
        let channels = config.definitions.message_channels.clone();
        Self {
            engine: engine.clone(),
            current: config.clone(),
            gates: Vec::new(),
            links: Links::new(engine),
            channels: Channels::new(engine, channels, &config.security),
            baseline: Current::new(config.baseline.clone()),
            openwire: Current::new(openwire_settings(config)),
            stop_timeout: Current::new(config.stop_timeout),
            disk_budget: disk_budget.clone(),
        }
    }

    /// For a listener on this address.
    pub fn gate(&mut self, address: SocketAddr) -> Gate {
        let Config {
            security,
            definitions,
            ..
        } = &self.current;
        let gate = Gate::new(security, &definitions.authority, address.ip());
        self.gates.push(gate.clone());
        gate
    }

    /// What a member that joins again is to start with.
    pub fn into_config(self) -> Config {
        self.current
    }

    /// Returns when clients can be served.
    pub async fn settle(&mut self) -> Result<(), Refusal> {
        loop {
            (self.engine)
                .until(|it| it.has_settled() || it.wants_redefinition())
                .await;
            if !self.follow_members() {
                return Client::new(&self.engine).flush().await;
            }
        }
    }

    /// Applies what other members have defined at run time. False if there is nothing.
    fn follow_members(&self) -> bool {
        self.engine.with(|broker| {
            let is_wanted = broker.wants_redefinition();
            if is_wanted {
                for obstacle in redefine(broker, &self.current).err().into_iter().flatten() {
                    error!("another member's definition is not applied here: {obstacle}");
                }
                broker.note_redefined();
            }
            is_wanted
        })
    }

    /// The tasks of new routes and senders join `tasks`.
    pub async fn follow(&mut self, mut reloads: Option<&mut Reloads>, tasks: &mut JoinSet<()>) {
        loop {
            let hangup = async {
                let reloads = reloads.as_deref_mut()?;
                reloads.hangups.recv().await?;
                Some(reloads.read().await)
            };
            let members = async {
                loop {
                    self.engine.until(Broker::wants_redefinition).await;
                    self.follow_members();
                }
            };
            let config = tokio::select! {
                Some(config) = hangup => config,
                never = members => never,
            };
            // Those that earlier reloads have ended.
            while tasks.try_join_next().is_some() {}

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
        let unapplied = fixed_changes(&self.current, &config);
        let name = &self.current.definitions.manager.name;
        config.definitions.manager.name.clone_from(name);
        self.check(&config)?;
        let definitions = self.engine.with(|broker| redefine(broker, &config))?;

        self.links.set(&config.peers, tasks);
        (self.channels).reload(&definitions.message_channels, &config.security);
        self.channels.spawn_senders(tasks);
        for gate in &self.gates {
            gate.reload(&config.security, &definitions.authority);
        }
        self.openwire.set(openwire_settings(&config));
        self.stop_timeout.set(config.stop_timeout);
        self.disk_budget.set(definitions.manager.budgets.disk);
        super::log_security(&config);
        self.baseline.set(config.baseline.clone());
        self.current = Config {
            data_dir: self.current.data_dir.clone(),
            listen: self.current.listen,
            testing: self.current.testing.clone(),
            cluster: self.current.cluster.clone(),
            ..config
        };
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
            .filter(|path| !self.current.empty_files.contains(path));
        let mut mistakes = Vec::from_iter(emptied.map(|path| {
            format!("{path:?} is empty, as a pipe or a file that is being saved would be; if that is meant, put a comment in it")
        }));
        if config.dev != self.current.dev {
            mistakes.push("dev can change only at a start".to_owned());
        }
        if mistakes.is_empty() {
            Ok(())
        } else {
            Err(mistakes)
        }
    }
}

/// Gives the definitions of the files, with those made at run time.
fn redefine(broker: &mut Broker, config: &Config) -> Result<Definitions, Vec<String>> {
    let mut definitions = definitions_of_files(config);
    (config.baseline).restore(&mut definitions, &broker.object_records());
    broker.redefine(&definitions, &bridges::routes(&config.peers))?;
    Ok(definitions)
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
