//! Parsers and encoders for the formats that mqgate speaks. No I/O and no broker types.

pub mod ccsid;
pub mod describe;
mod error;
pub mod jms;
pub mod mq;
pub mod mqsc;
pub mod openwire;
pub mod wildcard;
mod wire;

pub use error::{DecodeError, Problem};
pub use wire::{AlwaysBig, ByteOrder, Chars, Octets, Version, Wire, length_field};
