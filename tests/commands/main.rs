//! The operator's commands and the HTTP API, against the real binary.

#![allow(clippy::unwrap_used, clippy::panic)]

mod gateway;
mod http;
mod messages;
mod serving;
mod stand_in;
mod trace;
