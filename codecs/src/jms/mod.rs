//! What JMS defines, whichever protocol carries it.

mod selector;
mod value;
mod xid;

pub use selector::{Selector, SelectorError};
pub use value::Value;
pub use xid::Xid;

pub const GROUP_ID: &str = "JMSXGroupID";
pub const GROUP_SEQUENCE: &str = "JMSXGroupSeq";
pub const UNIT_OF_ORDER: &str = "JMS_BEA_UnitOfOrder";
pub const UNIT_OF_WORK: &str = "JMS_BEA_UnitOfWork";
