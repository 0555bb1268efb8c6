//! A JMS/MQ compatibility gateway.

pub mod broker;
pub mod config;
pub mod store;
