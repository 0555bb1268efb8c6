//! The connected clients, for the status.

use std::collections::BTreeSet;

use super::api;
use crate::broker::Broker;

const CLIENTS_SHOWN_MAX: usize = 1000;
const QUEUES_SHOWN_MAX: usize = 100;

/// The first of them, and the number of all.
pub(super) fn connected(broker: &Broker) -> (Vec<api::Client>, usize) {
    let names = |queues: BTreeSet<&str>| {
        Vec::from_iter(queues.into_iter().take(QUEUES_SHOWN_MAX).map(str::to_owned))
    };
    let all = broker.applications();
    let count = all.len();
    let shown = all.into_iter().take(CLIENTS_SHOWN_MAX);
    let shown = shown.map(|(application, status)| api::Client {
        protocol: application.protocol.to_owned(),
        address: application.address.to_canonical().to_string(),
        user: application.user.clone(),
        application: application.name.clone(),
        connections: status.connections,
        puts: status.puts,
        gets: status.gets,
        reads: names(status.reads),
        writes: names(status.writes),
    });
    (shown.collect(), count)
}
