//! `mqgate serve`: runs the gateway until it is told to stop.

use std::io::{self, IsTerminal};

use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use super::{Outcome, load_config};
use crate::config::Flags;
use crate::gateway;

const LOG_VARIABLE: &str = "MQGATE_LOG";
/// The bridges report their libraries' errors themselves, with the peer's name.
const LOG_DEFAULT: &str = "mqgate=info";

pub fn run(flags: &Flags) -> Outcome {
    let config = load_config(flags)?;
    let directives = std::env::var(LOG_VARIABLE).unwrap_or_else(|_| LOG_DEFAULT.to_owned());
    let filter = EnvFilter::try_new(&directives)
        .map_err(|cause| format!("{LOG_VARIABLE}={directives:?}: {cause}"))?;
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false)
        .init();

    // Waking another core costs more than the work on a message, so one thread does all but the disk.
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            let (mut terminate, mut interrupt) = (
                signal(SignalKind::terminate())?,
                signal(SignalKind::interrupt())?,
            );
            let stop = async {
                tokio::select! {
                    _ = terminate.recv() => {}
                    _ = interrupt.recv() => {}
                }
            };
            Ok(gateway::serve(config, stop).await?)
        })
}
