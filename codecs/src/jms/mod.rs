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
pub const UNIT_OF_WORK_SEQUENCE: &str = "JMS_BEA_UnitOfWorkSequenceNumber";
pub const IS_UNIT_OF_WORK_END: &str = "JMS_BEA_IsUnitOfWorkEnd";
pub const REDELIVERY_LIMIT: &str = "JMS_BEA_RedeliveryLimit";
