//! What `mqgate store` does with the journal's files. Nothing here changes a journal that exists.

mod backup;
mod departure;
mod new_store;
mod read_only;
mod scan;
mod survey;

pub use self::backup::back_up;
#[cfg(test)]
pub(super) use self::backup::copy;
pub use self::departure::{Departure, is_left_behind};
pub use self::new_store::NewStore;
pub use self::scan::Damage;
pub use self::survey::{Fate, Reading, Remnant, Survey};
pub use super::moved::Moved;
