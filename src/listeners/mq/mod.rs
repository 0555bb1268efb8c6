//! The server end of IBM MQ's client channels. `docs/mq-protocol.md` describes the wire.
//!
//! A socket carries one channel, and a channel any number of conversations, each of which is a
//! broker session. Only `socket.rs` does I/O.

mod channel;
mod connect;
mod conversation;
mod cursor;
mod deliver;
mod descriptor_checks;
mod failure;
mod inquire;
mod logical_order;
mod mqget;
mod negotiate;
mod open;
mod output;
mod parting;
mod push;
mod put;
mod quiesce;
mod receive;
mod request;
mod socket;
mod spi;
mod subscribe;
mod xa;

#[cfg_attr(not(fuzzing), cfg(test), cfg(in_repository))]
#[path = "../../../fuzz/targets/mq_connection.rs"]
pub(crate) mod fuzz;

use std::sync::Arc;

use bytes::BytesMut;
use futures_util::future::BoxFuture;
use tokio::net::TcpListener;
use tracing::{Instrument, info_span};

use crate::engine::Engine;
use crate::security::{Gate, Remote, Stream};

/// Receiver channels share the listener's port. They take over a connection that names one of them.
pub trait Receivers: Send + Sync {
    fn has(&self, channel: &str) -> bool;
    fn serve<'a>(&'a self, partner: Partner, gate: &'a Gate) -> BoxFuture<'a, ()>;
}

/// A connection to which nothing has been said yet.
pub struct Partner {
    pub channel: String,
    pub stream: Box<dyn Stream>,
    /// All that has been read from it.
    pub input: BytesMut,
    pub remote: Arc<Remote>,
}

/// What every connection shares.
struct Server {
    engine: Engine,
    receivers: Arc<dyn Receivers>,
    gate: Gate,
    neighbours: parting::Neighbours,
}

pub async fn serve(
    listener: TcpListener,
    engine: Engine,
    receivers: Arc<dyn Receivers>,
    gate: Gate,
) {
    let server = Arc::new(Server {
        engine,
        receivers,
        gate,
        neighbours: Default::default(),
    });
    // It stays open during a stop, to say why it takes nobody.
    let open = std::future::pending();
    super::accept(listener, &server.engine, open, |stream, client, surplus| {
        socket::serve(stream, client.ip(), surplus, Arc::clone(&server))
            .instrument(info_span!("mq", %client))
    })
    .await;
}
