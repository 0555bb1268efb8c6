//! Tests of the file journal, and what they share.

mod backups;
mod crashes;
mod damage;
mod rig;
mod running;
mod salvages;
pub(super) mod sim;
mod space;
mod stepped;
mod traffic;

use std::collections::BTreeMap;

use bytes::Bytes;

pub use self::sim::Sim;
pub use self::stepped::Stepped;
use crate::store::tests::{Contents, commit, contents, entry, id, noise, put};
use crate::store::{Commit, CommitId, Entry, EntryId, Request};
