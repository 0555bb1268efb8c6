//! The one name of a stored message. Applications reuse message ids; this is never reused.

use std::fmt;
use std::str::FromStr;

/// Unique across gateways. Written as two runs of 16 hex digits, joined by a hyphen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeliveryId {
    pub store: u64,
    pub number: u64,
}

impl fmt::Display for DeliveryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{:016x}", self.store, self.number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a delivery id is two hexadecimal numbers joined by a hyphen")]
pub struct NotADeliveryId;

impl FromStr for DeliveryId {
    type Err = NotADeliveryId;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (store, number) = text.split_once('-').ok_or(NotADeliveryId)?;
        let parse = |digits| u64::from_str_radix(digits, 16).map_err(|_| NotADeliveryId);
        Ok(Self {
            store: parse(store)?,
            number: parse(number)?,
        })
    }
}
