//! The broker core.

pub mod definitions;
