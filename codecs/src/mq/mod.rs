//! IBM MQ: the channel protocol that clients speak, and the headers inside messages.

mod attribute;
mod call;
mod convert;
mod descriptor;
mod extension;
mod flow;
mod handshake;
mod header_fields;
mod headers;
pub mod markup;
mod object;
mod options;
pub mod pcf;
mod reason;
mod receive;
mod rfh2;
mod segment;
mod spi;
mod status;
mod subscribe;
mod transfer;
mod xa;

pub use attribute::*;
pub use call::*;
pub use convert::*;
pub use descriptor::*;
pub use extension::*;
pub use flow::*;
pub use handshake::*;
pub use headers::*;
pub use object::*;
pub use options::*;
pub use reason::*;
pub use receive::*;
pub use rfh2::*;
pub use segment::*;
pub use spi::*;
pub use status::*;
pub use subscribe::*;
pub use transfer::*;
pub use xa::*;

/// Of a message type, feedback, sequence number or offset.
pub const NUMBER_MAX: i32 = 999_999_999;
/// Leaves room for a call's fixed structures, which cannot be cut.
pub const SEGMENT_LENGTH_MIN: u32 = 1024;
/// Of the name of a queue, a topic object or a queue manager.
pub const NAME_LENGTH_MAX: usize = 48;
/// Of a topic string, a subscription's name, and its user data.
pub const LONG_STRING_LENGTH_MAX: usize = 10_240;
