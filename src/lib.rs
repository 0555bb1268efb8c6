//! A JMS/MQ compatibility gateway. `docs/architecture.md` describes its parts.
//!
//! Only the command line and [`Gateway`], for tests, are public, since what is public can never change.

mod accept;
mod admin;
mod bounded;
mod bridges;
mod broker;
#[cfg(not(fuzzing))]
pub mod cli;
mod config;
mod current;
mod decode;
mod dense_map;
mod engine;
mod errands;
mod gateway;
mod json;
mod listeners;
mod message;
mod naps;
mod record;
mod salvage;
mod security;
mod store;
mod testkit;

#[cfg_attr(not(fuzzing), cfg(test), cfg(in_repository))]
#[path = "../fuzz/targets/mod.rs"]
pub mod fuzz;
// Private, so that a fuzz build compiles only what the targets reach.
#[cfg(fuzzing)]
mod cli;

#[cfg(not(fuzzing))]
pub use testkit::{Error, Gateway};

/// Runs the example on that page.
#[cfg(doctest)]
#[doc = include_str!("../docs/testing.md")]
struct TestingPage;
