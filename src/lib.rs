//! A JMS/MQ compatibility gateway.

mod admin;
pub mod bridges;
pub mod broker;
pub mod cli;
pub mod config;
pub mod engine;
mod gateway;
mod listeners;
pub mod message;
pub mod security;
pub mod store;
