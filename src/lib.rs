//! A JMS/MQ compatibility gateway. `docs/architecture.md` describes its parts.
//!
//! Only the command line and [`Gateway`], for tests, are public, since what is public can never change.

mod admin;
mod bridges;
mod broker;
pub mod cli;
mod config;
mod current;
mod decode;
mod dense_map;
mod engine;
mod gateway;
mod listeners;
mod message;
mod record;
mod salvage;
mod security;
mod store;
mod testkit;

pub use testkit::{Error, Gateway};

/// Runs the example on that page.
#[cfg(doctest)]
#[doc = include_str!("../docs/testing.md")]
struct TestingPage;
