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
mod reason;
mod receive;
mod rfh2;
mod segment;
mod spi;
mod status;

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
