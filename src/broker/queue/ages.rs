//! How long a queue's messages have waited, without a look at any of them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::Duration;

use crate::message::Timestamp;

/// Since 1970. It fits in a slot, where milliseconds would not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::broker) struct Second(u32);

impl From<Timestamp> for Second {
    fn from(time: Timestamp) -> Self {
        Self((time.0 / 1000).try_into().unwrap_or(u32::MAX))
    }
}

/// How many messages have been due since each second.
#[derive(Default)]
pub(in crate::broker) struct Ages(BTreeMap<Second, u32>);

impl Ages {
    pub fn add(&mut self, since: Second) {
        *self.0.entry(since).or_default() += 1;
    }

    pub fn remove(&mut self, since: Second) {
        match self.0.entry(since) {
            Entry::Occupied(mut count) if *count.get() > 1 => *count.get_mut() -= 1,
            Entry::Occupied(last) => _ = last.remove(),
            Entry::Vacant(_) => {}
        }
    }

    /// `None` if no message is due yet.
    pub fn greatest(&self, now: Timestamp) -> Option<Duration> {
        let (Second(since), _) = self.0.first_key_value()?;
        let seconds = Second::from(now).0.checked_sub(*since)?;
        Some(Duration::from_secs(seconds.into()))
    }
}
