//! `mqgate serve`: runs the gateway until it is told to stop, or for as long as a command runs.

use std::ffi::OsString;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use futures_util::FutureExt;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

use super::child::Signals;
use super::{Exit, Outcome, load_config, log, output};
use crate::config::{Config, Flags, Listen};
use crate::errands::Errands;
use crate::gateway::{self, Reloads};
use crate::naps;

const DEV_CHANNEL: &str = "DEV.APP.SVRCONN";

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    flags: Flags,

    /// How the log is written [default: text]
    #[arg(
        long,
        env = "MQGATE_LOG_FORMAT",
        value_name = "FORMAT",
        ignore_case = true
    )]
    log_format: Option<log::Format>,

    /// Serve with throw-away data while this command runs, and exit with its status
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub(super) fn run(
    Arguments {
        mut flags,
        log_format,
        command,
    }: Arguments,
) -> Outcome {
    flags.prefers_free_ports = !command.is_empty();
    // Waking another core costs more than the work on a message, so one thread does nearly all.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .on_thread_park(naps::nap_if_worthwhile)
        .on_thread_unpark(naps::note_waking)
        .enable_all()
        .build()?;
    let errands = Errands::default();
    errands.block_on(&runtime, async {
        // Before all else, since SIGHUP ends a process that does not watch for it.
        let reloads = command
            .is_empty()
            .then(|| Reloads::watch(&flags))
            .transpose()?;
        log::start(log_format)?;
        let mut config = load_config(&flags)?;
        let Some((program, arguments)) = command.split_first() else {
            return serve_until_stopped(config, reloads, errands.clone()).await;
        };
        // From here on a signal cannot end the process before the directory is removed.
        let signals = Signals::watch()?;
        // A trial run must not take a real cluster's messages.
        config.cluster = None;
        let mut throw_away = None;
        if flags.data_dir.is_none() {
            let directory = tempfile::Builder::new().prefix("mqgate-").tempdir();
            let directory = directory.map_err(|cause| format!("no room for the data: {cause}"))?;
            config.data_dir = throw_away.insert(directory).path().to_owned();
        }
        let mut command = std::process::Command::new(program);
        command.args(arguments);
        serve_during(command, signals, config, errands.clone()).await
    })?
}

/// Completes at SIGTERM or SIGINT.
pub(super) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(stop_signals()?.map(drop))
}

/// Completes at the first SIGTERM or SIGINT, with what completes at the second.
fn stop_signals() -> io::Result<impl Future<Output = impl Future<Output = ()>>> {
    async fn next([mut terminate, mut interrupt]: [Signal; 2]) -> [Signal; 2] {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        [terminate, interrupt]
    }
    let signals = [
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    ];
    Ok(next(signals).map(|signals| next(signals).map(drop)))
}

/// The usual 1,024 are for programs that use `select`, and would undercut the connection budget.
fn allow_all_descriptors() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    _ = setrlimit(Resource::Nofile, limit);
}

async fn serve_until_stopped(
    config: Config,
    reloads: Option<Reloads>,
    errands: Errands,
) -> Outcome {
    let report = |opened| {
        if opened != config.listen {
            let variables = variables(&config, opened).into_iter();
            let lines = variables.map(|(name, value)| format!("{name}='{value}'\n"));
            _ = output::print(&lines.collect::<String>());
        }
    };
    allow_all_descriptors();
    Ok(gateway::serve(&config, reloads, errands, report, stop_signals()?).await?)
}

async fn serve_during(
    mut command: std::process::Command,
    mut signals: Signals,
    config: Config,
    errands: Errands,
) -> Outcome {
    let (ready, opened) = oneshot::channel();
    let (mut child, mut status) = (None, Ok(0));
    let run = async {
        status = tokio::select! {
            biased;
            signal = signals.next() => Ok(Signals::status_of(signal)),
            Ok(opened) = opened => match command.envs(variables(&config, opened)).spawn() {
                Ok(started) => signals.pass_on_until_end(child.insert(started)).await,
                Err(cause) => Ok(super::child::refusal(&command, &cause)),
            },
        };
    };
    // The command has ended, so no client is left to wait for.
    let run = run.map(std::future::ready);
    let served = gateway::serve(&config, None, errands, |opened| _ = ready.send(opened), run).await;
    if let (Err(_), Some(child)) = (&served, &mut child) {
        signals.end(child).await?;
    }
    served?;
    match status? {
        0 => Ok(()),
        status => Err(Exit(status).into()),
    }
}

/// What tells a program where the gateway is.
fn variables(config: &Config, opened: Listen) -> Vec<(&'static str, String)> {
    let mut variables = vec![("MQGATE_NAME", config.definitions.manager.name.clone())];
    if let Some(address) = opened.mq.map(reachable) {
        let (host, port) = (address.ip(), address.port());
        variables.push(("MQGATE_MQ_HOST", host.to_string()));
        variables.push(("MQGATE_MQ_PORT", port.to_string()));
        if config.definitions.channels.contains_key(DEV_CHANNEL) {
            variables.push(("MQSERVER", format!("{DEV_CHANNEL}/TCP/{host}({port})")));
        }
    }
    if let Some(address) = opened.openwire.map(reachable) {
        variables.push(("MQGATE_OPENWIRE_URL", format!("tcp://{address}")));
    }
    if let Some(address) = opened.http.map(reachable) {
        variables.push(("MQGATE_URL", format!("http://{address}")));
    }
    variables
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}
