//! The server's end of TLS, and what a handshake establishes about a client.

use std::fmt;
use std::io;
use std::str::FromStr;
use std::sync::Arc;

use mqgate_codecs::mq::StatusCode;
use p12_keystore::{KeyStore, Pkcs12ImportPolicy};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{CipherSuite, CommonState, ProtocolVersion, RootCertStore, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::NamePattern;
use super::name::Name;
use crate::broker::definitions::ChannelDefinition;

const HANDSHAKE_RECORD: u8 = 0x16;

/// A connection, with or without TLS.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// Waits for the client's first byte, and leaves it unread.
pub async fn starts_tls(stream: &TcpStream) -> io::Result<bool> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    Ok(first == [HANDSHAKE_RECORD])
}

/// The gateway's certificate chain and key.
#[derive(PartialEq)]
pub struct Identity(
    pub(super) Vec<CertificateDer<'static>>,
    pub(super) PrivateKeyDer<'static>,
);

impl Identity {
    pub fn from_pem(chain: &str, key: &str) -> Result<Self, String> {
        // The parser's errors may quote the file.
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| "the key file holds no unencrypted private key in PEM form")?;
        Ok(Self(certificates(chain, "the certificate file")?, key))
    }

    pub fn from_pkcs12(file: &[u8], password: &str) -> Result<Self, String> {
        let store =
            KeyStore::from_pkcs12(file, password, Pkcs12ImportPolicy::Strict).map_err(|cause| {
                format!("this is not a PKCS#12 file, or its password is wrong: {cause}")
            })?;
        let keys = store
            .entries()
            .filter(|(_, entry)| matches!(entry, p12_keystore::KeyStoreEntry::PrivateKeyChain(_)));
        let (1, Some((_, entry))) = (keys.count(), store.private_key_chain()) else {
            return Err(
                "the PKCS#12 file must hold exactly one key with its certificate".to_owned(),
            );
        };
        let chain = entry
            .certs()
            .iter()
            .map(|certificate| certificate.as_der().to_vec().into());
        Ok(Self(
            chain.collect(),
            PrivateKeyDer::Pkcs8(entry.key().as_der().to_vec().into()),
        ))
    }
}

pub fn certificates(pem: &str, what: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    all.ok()
        .filter(|all| !all.is_empty())
        .ok_or_else(|| format!("{what} holds no certificate in PEM form"))
}

/// The setting of a channel that a connection falls short of, if there is one.
pub fn unmet_tls_setting(
    channel: &ChannelDefinition,
    tls: Option<&Secured>,
) -> Option<(StatusCode, String)> {
    match (&channel.cipher_spec, tls) {
        (None, None) => {}
        (None, Some(_)) => return Some((StatusCode::CIPHER_SPEC, "no SSLCIPH".to_owned())),
        (Some(spec), Some(tls)) if spec.parse().is_ok_and(|spec| tls.meets(spec)) => {
            if channel.needs_certificate && !tls.has_certificate() {
                return Some((
                    StatusCode::CLIENT_CERTIFICATE,
                    "SSLCAUTH(REQUIRED)".to_owned(),
                ));
            }
        }
        (Some(spec), _) => return Some((StatusCode::CIPHER_SPEC, format!("SSLCIPH({spec})"))),
    }
    let pattern = channel.peer_name.as_ref()?;
    let is_met = tls.is_some_and(|tls| {
        pattern
            .parse()
            .is_ok_and(|pattern| tls.has_subject(&pattern))
    });
    (!is_met).then(|| (StatusCode::PEER_NAME, format!("SSLPEER({pattern:?})")))
}

pub fn provider() -> CryptoProvider {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, which docs/security.md says"
    )]
    rustls::crypto::ring::default_provider()
}

/// `setting` names the file.
pub(super) fn roots(pem: &str, setting: &str) -> Result<Arc<RootCertStore>, String> {
    let mut roots = RootCertStore::empty();
    for authority in certificates(pem, setting)? {
        roots
            .add(authority)
            .map_err(|cause| format!("{setting}: {cause}"))?;
    }
    Ok(roots.into())
}

#[derive(Clone)]
pub struct Tls {
    acceptor: TlsAcceptor,
    verifies_clients: bool,
}

impl Tls {
    /// With `client_authorities`, in PEM form, clients are asked for a certificate. Whether they
    /// must have one is decided later, when the channel is known.
    pub fn new(
        Identity(chain, key): Identity,
        client_authorities: Option<&str>,
    ) -> Result<Self, String> {
        let provider = Arc::new(provider());
        let verifier = match client_authorities {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(pem) => WebPkiClientVerifier::builder_with_provider(
                roots(pem, "client_ca")?,
                Arc::clone(&provider),
            )
            .allow_unauthenticated()
            .build()
            .map_err(|cause| format!("client_ca: {cause}"))?,
        };
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder
                    .with_client_cert_verifier(verifier)
                    .with_single_cert(chain, key)
            })
            .map_err(|cause| format!("the certificate and key cannot be used: {cause}"))?;
        Ok(Self {
            acceptor: Arc::new(config).into(),
            verifies_clients: client_authorities.is_some(),
        })
    }

    pub fn verifies_clients(&self) -> bool {
        self.verifies_clients
    }

    /// The stream buffers what is written to it, until it is flushed.
    pub async fn accept(&self, stream: TcpStream) -> io::Result<(TlsStream<TcpStream>, Secured)> {
        let stream = self.acceptor.accept(stream).await?;
        let secured = Secured::of(stream.get_ref().1)?;
        Ok((stream, secured))
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Tls").finish_non_exhaustive()
    }
}

/// The far end's, verified.
pub(super) struct Certificate {
    pub subject: Name,
    pub issuer: Name,
}

/// What a handshake has established.
pub struct Secured {
    version: ProtocolVersion,
    suite: CipherSuite,
    pub(super) certificate: Option<Certificate>,
}

impl Secured {
    pub(super) fn of(session: &CommonState) -> io::Result<Self> {
        let suite = session
            .negotiated_cipher_suite()
            .ok_or(io::ErrorKind::InvalidData)?;
        let certificate = match session.peer_certificates().and_then(<[_]>::first) {
            Some(encoded) => {
                let (_, parsed) =
                    x509_parser::parse_x509_certificate(encoded).map_err(io::Error::other)?;
                Some(Certificate {
                    subject: parsed.subject().into(),
                    issuer: parsed.issuer().into(),
                })
            }
            None => None,
        };
        Ok(Self {
            version: suite.version().version,
            suite: suite.suite(),
            certificate,
        })
    }

    pub fn meets(&self, spec: CipherSpec) -> bool {
        spec.allows(self.version, self.suite)
    }

    pub fn has_certificate(&self) -> bool {
        self.certificate.is_some()
    }

    pub fn has_subject(&self, pattern: &NamePattern) -> bool {
        self.certificate
            .as_ref()
            .is_some_and(|certificate| pattern.matches(&certificate.subject))
    }
}

impl fmt::Display for Secured {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?} and ", self.suite)?;
        match &self.certificate {
            Some(certificate) => write!(out, "a certificate for {}", certificate.subject),
            None => out.write_str("no certificate"),
        }
    }
}

/// A value of `SSLCIPH`.
#[derive(Clone, Copy, Debug)]
pub enum CipherSpec {
    Any,
    Version(ProtocolVersion),
    Suite(CipherSuite),
}

impl CipherSpec {
    pub(super) fn allows(self, version: ProtocolVersion, suite: CipherSuite) -> bool {
        match self {
            Self::Any => true,
            Self::Version(wanted) => wanted == version,
            Self::Suite(wanted) => wanted == suite,
        }
    }
}

impl FromStr for CipherSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        use CipherSuite::*;
        Ok(Self::Suite(match text.to_ascii_uppercase().as_str() {
            "ANY" | "ANY_TLS12_OR_HIGHER" => return Ok(Self::Any),
            "ANY_TLS12" => return Ok(Self::Version(ProtocolVersion::TLSv1_2)),
            "ANY_TLS13" | "ANY_TLS13_OR_HIGHER" => return Ok(Self::Version(ProtocolVersion::TLSv1_3)),
            "TLS_AES_128_GCM_SHA256" => TLS13_AES_128_GCM_SHA256,
            "TLS_AES_256_GCM_SHA384" => TLS13_AES_256_GCM_SHA384,
            "TLS_CHACHA20_POLY1305_SHA256" => TLS13_CHACHA20_POLY1305_SHA256,
            "ECDHE_RSA_AES_128_GCM_SHA256" => TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
            "ECDHE_RSA_AES_256_GCM_SHA384" => TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
            "ECDHE_ECDSA_AES_128_GCM_SHA256" => TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
            "ECDHE_ECDSA_AES_256_GCM_SHA384" => TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
            _ => return Err("this cipher spec is not offered: use ANY_TLS12_OR_HIGHER, or name one of TLS 1.3 or one with ECDHE and GCM".to_owned()),
        }))
    }
}
