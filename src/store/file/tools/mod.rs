//! What `mqgate store` does with the journal's files. Nothing here changes a store that exists.

mod backup;
mod new_store;
mod read_only;
mod scan;
mod survey;

pub use self::backup::back_up;
#[cfg(test)]
pub(super) use self::backup::copy;
pub use self::new_store::NewStore;
pub use self::scan::Damage;
pub use self::survey::{Fate, Reading, Remnant, Survey};
