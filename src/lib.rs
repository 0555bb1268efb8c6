//! A JMS/MQ compatibility gateway. `docs/architecture.md` describes its parts.
//!
//! Only the command line is public, since what is public can never change.

mod admin;
mod bridges;
mod broker;
pub mod cli;
mod config;
mod decode;
mod dense_map;
mod engine;
mod gateway;
mod listeners;
mod message;
mod record;
mod security;
mod store;
mod testkit;
