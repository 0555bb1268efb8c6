//! The operator's commands and the HTTP API, against the real binary.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod administration;
mod cluster;
mod decode;
mod drain;
mod gateway;
mod http;
mod init;
mod logins;
mod map;
mod messages;
mod monitoring;
mod mqtt_peer;
mod packages;
#[allow(dead_code)]
#[path = "../../src/store/postgres/tests/server.rs"]
mod postgres;
mod probes;
mod reload;
mod rest;
mod roles;
mod routes;
mod serving;
mod stand_in;
mod stopping;
mod store;
mod store_move;
mod testing;
mod trace;
