//! The server end of ActiveMQ's OpenWire. `docs/openwire.md` says what its clients can expect.
//!
//! A socket carries one JMS connection, and each of that connection's sessions is a broker
//! session. Only `socket.rs` does I/O.

mod acknowledge;
mod adapter;
mod branches;
mod connection;
mod consumers;
mod destinations;
mod directory;
mod dispatch;
mod failure;
mod leftovers;
mod login;
mod output;
mod pace;
mod quiesce;
mod replay;
mod send;
mod sessions;
mod socket;
mod transactions;
mod whole_units;
mod window;

#[cfg_attr(not(fuzzing), cfg(test), cfg(in_repository))]
#[path = "../../../fuzz/targets/openwire_connection.rs"]
pub(crate) mod fuzz;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::TcpListener;
use tracing::{Instrument, info_span};

use crate::broker::Broker;
use crate::current::Current;
use crate::engine::Engine;
use crate::security::Gate;

/// The name by which channel rules know these clients. A channel of this name need not exist.
/// If one does, its user and its demands on TLS apply.
pub const CHANNEL: &str = "OPENWIRE";

pub struct Settings {
    pub creates_queues: bool,
    pub jndi: crate::config::Directory,
}

/// What every connection shares.
struct Server {
    engine: Engine,
    settings: Current<Settings>,
    gate: Gate,
    directory: Mutex<directory::Directory>,
}

pub async fn serve(listener: TcpListener, engine: Engine, settings: Current<Settings>, gate: Gate) {
    let server = Arc::new(Server {
        engine,
        settings,
        gate,
        directory: Mutex::default(),
    });
    let following = async {
        loop {
            server.engine.until(Broker::has_announcements).await;
            (server.engine).with(|broker| server.directory.lock().catch_up(broker));
        }
    };
    // At a stop, only a closed port makes `failover:` try its next address.
    let open = async {
        if let Some(work) = server.engine.begin_work() {
            work.stop_is_asked().await;
        }
    };
    let accepting = super::accept(listener, &server.engine, open, |stream, client, surplus| {
        socket::serve(stream, client.ip(), surplus, Arc::clone(&server))
            .instrument(info_span!("openwire", %client))
    });
    tokio::select! {
        () = accepting => {}
        () = following => {}
    }
}
