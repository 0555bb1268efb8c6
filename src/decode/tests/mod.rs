//! Captures made here, so that each oddity of a network can be had on its own.

mod captures;
mod messages;
pub mod rig;
