//! The operator's commands and the HTTP API, against the real binary.

#![allow(clippy::unwrap_used, clippy::panic)]

mod administration;
mod decode;
mod gateway;
mod http;
mod init;
mod logins;
mod map;
mod messages;
mod monitoring;
mod mqtt_peer;
mod packages;
mod reload;
mod rest;
mod roles;
mod routes;
mod serving;
mod stand_in;
mod store;
mod testing;
mod trace;
