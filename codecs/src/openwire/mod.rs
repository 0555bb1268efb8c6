//! ActiveMQ's OpenWire, versions 10 to 12, as a server speaks it: loosely encoded, with or
//! without the cache, and without stack traces.
//!
//! Class names and nested commands from a client are skipped and never kept, since old clients
//! instantiate whatever class a peer names.

mod body;
mod cache;
mod command;
mod data;
mod fields;
mod ids;
mod message;
mod name;
pub mod observe;
pub mod primitive;
pub mod reply;
pub mod text;

pub use body::{Body, BodyKind};
pub use cache::{ClientCache, ServerCache};
pub use command::{
    Ack, AckKind, Command, ConnectionInfo, ConsumerInfo, Header, Removal, Request, TransactionStep,
    WireFormat,
};
pub use data::Data;
pub use ids::{
    AckedId, Destination, DestinationKind, Member, MessageId, ProducerId, TransactionId,
    split_number,
};
pub use message::Message;

/// The oldest in which a message can show an id from another protocol.
pub const VERSION_MIN: i32 = 10;
pub const VERSION: i32 = 12;
/// In bytes, of the names and ids that a client chooses. They are kept, logged and repeated, and the
/// cache does not keep all of a longer one.
pub const NAME_LENGTH_MAX: usize = 1024;
/// Each frame starts with the length of its rest.
pub const LENGTH_SIZE: usize = size_of::<i32>();

/// The numbers of the structures on the wire.
mod code {
    pub const WIRE_FORMAT: u8 = 1;
    pub const BROKER_INFO: u8 = 2;
    pub const CONNECTION_INFO: u8 = 3;
    pub const SESSION_INFO: u8 = 4;
    pub const CONSUMER_INFO: u8 = 5;
    pub const PRODUCER_INFO: u8 = 6;
    pub const TRANSACTION_INFO: u8 = 7;
    pub const DESTINATION_INFO: u8 = 8;
    pub const REMOVE_SUBSCRIPTION: u8 = 9;
    pub const KEEP_ALIVE: u8 = 10;
    pub const SHUTDOWN: u8 = 11;
    pub const REMOVE: u8 = 12;
    pub const CONTROL: u8 = 14;
    pub const FLUSH: u8 = 15;
    pub const CONNECTION_ERROR: u8 = 16;
    pub const CONSUMER_CONTROL: u8 = 17;
    pub const CONNECTION_CONTROL: u8 = 18;
    pub const PRODUCER_ACK: u8 = 19;
    pub const PULL: u8 = 20;
    pub const DISPATCH: u8 = 21;
    pub const ACK: u8 = 22;
    pub const RESPONSE: u8 = 30;
    pub const EXCEPTION_RESPONSE: u8 = 31;
    pub const DATA_RESPONSE: u8 = 32;
    pub const ARRAY_RESPONSE: u8 = 33;
    pub const INTEGER_RESPONSE: u8 = 34;
    pub const MESSAGE_ID: u8 = 110;
    pub const LOCAL_TRANSACTION_ID: u8 = 111;
    pub const XA_TRANSACTION_ID: u8 = 112;
    pub const CONNECTION_ID: u8 = 120;
    pub const SESSION_ID: u8 = 121;
    pub const CONSUMER_ID: u8 = 122;
    pub const PRODUCER_ID: u8 = 123;
    pub const BROKER_ID: u8 = 124;
}
