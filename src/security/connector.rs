//! The client's end of TLS, for sender channels and peers.

use std::sync::Arc;
use std::{fmt, io};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::tls::{provider, roots};
use super::{CipherSpec, Identity, Secured};

#[derive(Clone)]
pub struct Connector {
    roots: Arc<RootCertStore>,
    identity: Option<Arc<Identity>>,
}

impl Connector {
    /// `authorities` is in PEM form, from the file that `setting` names. The identity is shown to
    /// a server that asks for one.
    pub fn new(
        authorities: &str,
        setting: &str,
        identity: Option<&Identity>,
    ) -> Result<Self, String> {
        let connector = Self {
            roots: roots(authorities, setting)?,
            identity: identity
                .map(|Identity(chain, key)| Arc::new(Identity(chain.clone(), key.clone_key()))),
        };
        match connector.config(CipherSpec::Any) {
            Ok(_) => Ok(connector),
            Err(cause) => Err(format!("the certificate and key cannot be used: {cause}")),
        }
    }

    pub fn has_identity(&self) -> bool {
        self.identity.is_some()
    }

    /// Offers only what `spec` allows. The partner's certificate must be for `host`.
    pub async fn connect(
        &self,
        stream: TcpStream,
        host: &str,
        spec: CipherSpec,
    ) -> io::Result<(TlsStream<TcpStream>, Secured)> {
        let config = self.config(spec).map_err(io::Error::other)?;
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let stream = TlsConnector::from(Arc::new(config))
            .connect(name, stream)
            .await?;
        let secured = Secured::of(stream.get_ref().1)?;
        Ok((stream, secured))
    }

    fn config(&self, spec: CipherSpec) -> Result<ClientConfig, rustls::Error> {
        let mut provider = provider();
        provider
            .cipher_suites
            .retain(|suite| spec.allows(suite.version().version, suite.suite()));
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(Arc::clone(&self.roots));
        match self.identity.as_deref() {
            Some(Identity(chain, key)) => {
                builder.with_client_auth_cert(chain.clone(), key.clone_key())
            }
            None => Ok(builder.with_no_client_auth()),
        }
    }
}

impl PartialEq for Connector {
    fn eq(&self, other: &Self) -> bool {
        self.roots.roots == other.roots.roots && self.identity == other.identity
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Connector").finish_non_exhaustive()
    }
}
