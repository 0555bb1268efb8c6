//! Turns flags, variables, the TOML file and MQSC scripts into one checked [`Config`].

mod endpoint;
mod model;

pub use endpoint::{Endpoint, Login, Protocol, Secret};
pub use model::*;
