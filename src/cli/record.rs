//! `mqgate record`: writes what clients and a queue manager exchange as a scenario.

use std::fs::OpenOptions;
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use tokio::net::TcpListener;
use tracing::info;

use super::serve::stop_signal;
use super::{Outcome, log};
use crate::config::listen_address;
use crate::record;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The scenario to write, at SIGINT or SIGTERM. It must not exist
    file: PathBuf,

    /// The queue manager
    #[arg(long, value_name = "HOST:PORT", value_parser = host_and_port)]
    to: String,

    /// The loopback address that clients connect to in its place
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:1415", value_parser = loopback)]
    listen: SocketAddr,
}

fn host_and_port(text: &str) -> Result<String, &'static str> {
    match text
        .rsplit_once(':')
        .map(|(host, port)| (host, port.parse::<u16>()))
    {
        Some((host, Ok(1..))) if !host.is_empty() => Ok(text.to_owned()),
        _ => Err("write a host and a port, as in mq.example.com:1414"),
    }
}

/// The queue manager's rules would take any client of the relay for this machine.
fn loopback(text: &str) -> Result<SocketAddr, String> {
    let address = listen_address(text)?;
    match address.ip().to_canonical().is_loopback() {
        true => Ok(address),
        false => Err("it is not on loopback; record on the client's machine".to_owned()),
    }
}

pub(super) fn run(Arguments { file, to, listen }: &Arguments) -> Outcome {
    log::start(None)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let stop = stop_signal()?;
        let listener = TcpListener::bind(listen).await;
        let listener = listener.map_err(|cause| format!("cannot listen on {listen}: {cause}"))?;
        let address = listener.local_addr()?;
        let unresolved = |cause| format!("cannot find {to:?}: {cause}");
        if tokio::net::lookup_host(to)
            .await
            .map_err(unresolved)?
            .any(|it| it == address)
        {
            return Err(format!("{to} is the recorder's own address").into());
        }
        let unwritable = |cause| format!("cannot write {file:?}: {cause}");
        // Messages may be confidential.
        let created = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(file);
        let mut out = created.map_err(unwritable)?;
        info!(%address, to, "recording; end with Ctrl-C");
        let Some(scenario) = record::scenario(record::relay(listener, to, stop).await) else {
            std::fs::remove_file(file).map_err(unwritable)?;
            return Err(
                "nothing is written, since no client reached the queue manager in plain MQ".into(),
            );
        };
        out.write_all(scenario.text.as_bytes())
            .map_err(unwritable)?;
        info!(
            ?file,
            puts = scenario.puts,
            replies = scenario.replies,
            "written"
        );
        Ok(())
    })
}
