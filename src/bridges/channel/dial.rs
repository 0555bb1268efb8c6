//! How a sender reaches its partner: TCP, TLS, and the exchange of terms.

use bytes::BytesMut;
use mqgate_codecs::mq::{Changed1, Control, Flow};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::fault::Fault;
use super::sender::Sender;
use super::socket::{HANDSHAKE_TIME, Socket};
use super::terms::{self, ROUNDS_MAX, Terms};
use crate::security::Stream;

impl Sender {
    /// Also gives the address that answered.
    pub async fn connect(&self) -> Result<(Socket, Terms, String), Fault> {
        let mut failure = Fault::Unusable("it has no CONNAME".into());
        for (host, port) in &self.definition.addresses {
            let address = format!("{host}({port})");
            let attempt = async {
                let mut socket = Socket::new(self.dial(host, *port).await?, BytesMut::new());
                self.negotiate(&mut socket)
                    .await
                    .map(|terms| (socket, terms))
            };
            match timeout(HANDSHAKE_TIME, attempt)
                .await
                .unwrap_or(Err(Fault::Silent(HANDSHAKE_TIME)))
            {
                Ok((socket, terms)) => return Ok((socket, terms, address)),
                Err(fault) => failure = Fault::Unusable(format!("{address}: {fault}")),
            }
        }
        Err(failure)
    }

    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Stream>, Fault> {
        let common = &self.definition.common;
        let policy = self.channels.policy.get();
        let tls = match (&common.cipher_spec, &policy.connector) {
            (None, _) => None,
            (Some(spec), Some(connector)) => {
                Some((spec.parse().map_err(Fault::Unusable)?, connector))
            }
            (Some(_), None) => {
                return Err(Fault::Unusable("SSLCIPH needs partner_ca in [tls]".into()));
            }
        };
        let plain = TcpStream::connect((host, port)).await?;
        plain.set_nodelay(true)?;
        let (stream, secured): (Box<dyn Stream>, _) = match tls {
            None => (Box::new(plain), None),
            Some((spec, connector)) => {
                let connected = connector.connect(plain, host, spec).await;
                let (stream, secured) = connected.map_err(|cause| {
                    Fault::Unusable(format!("the TLS handshake failed: {cause}"))
                })?;
                (Box::new(stream), Some(secured))
            }
        };
        terms::check_tls(common, secured.as_ref()).map(|()| stream)
    }

    async fn negotiate(&self, socket: &mut Socket) -> Result<Terms, Fault> {
        let mut own = self.channels.engine.with(|broker| {
            terms::offer(&self.key.channel, &self.definition, &broker.manager().name)
        });
        for _ in 0..ROUNDS_MAX {
            socket.send(
                Control::WHOLE | Control::CONFIRM,
                0,
                &Flow::InitialData(own),
            );
            let (theirs, control) = socket.next_terms().await?;
            let terms = terms::agree(
                &mut own,
                &theirs,
                self.channels.policy.get().allow_foreign_partners,
            )?;
            if !control.contains(Control::ERROR) {
                socket.keep_alive(&terms, true);
                return Ok(terms);
            }
            own.changed1 = Changed1::empty();
        }
        Err(Fault::Unusable(
            "the partner does not settle on its terms".into(),
        ))
    }
}
