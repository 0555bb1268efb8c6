//! What JMS defines, whichever protocol carries it.

mod selector;
mod value;
mod xid;

pub use selector::{Selector, SelectorError};
pub use value::Value;
pub use xid::Xid;

/// Of a body that is decoded, on any protocol: a value takes far more room in memory than on a wire.
pub const ITEMS_MAX: usize = 1 << 18;
/// Likewise, of one message.
pub const PROPERTIES_MAX: usize = 1 << 16;

pub const GROUP_ID: &str = "JMSXGroupID";
pub const GROUP_SEQUENCE: &str = "JMSXGroupSeq";
pub const UNIT_OF_ORDER: &str = "JMS_BEA_UnitOfOrder";
pub const UNIT_OF_WORK: &str = "JMS_BEA_UnitOfWork";
pub const UNIT_OF_WORK_SEQUENCE: &str = "JMS_BEA_UnitOfWorkSequenceNumber";
pub const IS_UNIT_OF_WORK_END: &str = "JMS_BEA_IsUnitOfWorkEnd";
pub const REDELIVERY_LIMIT: &str = "JMS_BEA_RedeliveryLimit";
