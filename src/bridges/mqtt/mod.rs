//! MQTT 5 and 3.1.1 peers, at QoS 1 both ways.

mod connection;
pub(super) mod envelope;
mod probe;
pub(super) mod properties;
mod receiver;
mod sender;
pub(super) mod version;

use connection::{Connection, Session};

pub use probe::probe;
pub use properties::fields;
pub use receiver::Receiver;
pub use sender::Sender;
