//! A JMS/MQ compatibility gateway.

pub mod broker;
pub mod cli;
pub mod config;
pub mod store;
