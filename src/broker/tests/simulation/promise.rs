//! The promises that the model checks, by their numbers in the README.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    Durable = 1,
    TrueReports,
    Order,
    AtLeastOnce,
    NothingVanishes,
}

/// What a run unwinds with when a promise is broken.
#[derive(Debug)]
pub struct Broken {
    pub promise: Promise,
    evidence: String,
}

impl Promise {
    pub fn broken(self, evidence: String) -> ! {
        std::panic::resume_unwind(Box::new(Broken {
            promise: self,
            evidence,
        }))
    }
}

impl fmt::Display for Broken {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { promise, evidence } = self;
        let number = *promise as u8;
        write!(out, "promise {number} ({promise:?}) is broken: {evidence}")
    }
}

/// Like `assert!`, with the promise first.
macro_rules! require {
    ($promise:expr, $holds:expr, $($evidence:tt)+) => {
        if !$holds {
            $promise.broken(format!($($evidence)+))
        }
    };
}
pub(super) use require;
