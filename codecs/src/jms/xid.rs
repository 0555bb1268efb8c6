//! The name of one branch of a distributed transaction.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Xid {
    pub format: i32,
    pub global: Vec<u8>,
    pub branch: Vec<u8>,
}

impl Xid {
    /// X/Open's limit on each of the two parts.
    pub const PART_LENGTH_MAX: usize = 64;
}

impl fmt::Debug for Xid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{}:{}",
            self.format,
            hex::encode(&self.global),
            hex::encode(&self.branch)
        )
    }
}
