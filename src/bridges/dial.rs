//! Reaches one of a peer's hosts, over TCP or TLS.

use std::time::Duration;

use tokio::net::TcpStream;

use super::link::{Fault, within};
use crate::config::{Endpoint, Host};
use crate::security::{CipherSpec, Stream};

/// For each host, up to the end of the login.
pub const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

/// Tries the hosts in order until `log_in` succeeds on one.
pub async fn dial<T, Login: Future<Output = Result<T, Fault>>>(
    endpoint: &Endpoint,
    log_in: impl Fn(Box<dyn Stream>) -> Login,
) -> Result<T, Fault> {
    let mut causes = Vec::new();
    for host in &endpoint.hosts {
        let attempt = async { log_in(open(endpoint, host).await?).await };
        match within(CONNECT_PATIENCE, attempt).await {
            Ok(connection) => return Ok(connection),
            Err(fault) => causes.push(format!("{host}: {fault}")),
        }
    }
    Err(Fault::Link(causes.join("; ")))
}

async fn open(endpoint: &Endpoint, host: &Host) -> Result<Box<dyn Stream>, Fault> {
    let plain = TcpStream::connect((&*host.name, host.port)).await?;
    plain.set_nodelay(true)?;
    let Some(connector) = &endpoint.tls else {
        return Ok(Box::new(plain));
    };
    match connector.connect(plain, &host.name, CipherSpec::Any).await {
        Ok((stream, _)) => Ok(Box::new(stream)),
        Err(cause) => Err(Fault::Link(format!("the TLS handshake failed: {cause}"))),
    }
}
