//! What JMS defines, whichever protocol carries it.

mod selector;
mod value;

pub use selector::{Selector, SelectorError};
pub use value::Value;

pub const GROUP_ID: &str = "JMSXGroupID";
pub const GROUP_SEQUENCE: &str = "JMSXGroupSeq";
pub const UNIT_OF_ORDER: &str = "JMS_BEA_UnitOfOrder";
pub const UNIT_OF_WORK: &str = "JMS_BEA_UnitOfWork";
