//! What `mqgate record` makes of a conversation.

use super::{Notes, Side, Watch, scenario};
use crate::fuzz::reach;

pub fn record<'a>(mut turns: impl Iterator<Item = (Side, &'a [u8])>) {
    let (mut watch, mut notes) = (Watch::default(), Notes::default());
    _ = turns.try_for_each(|(side, bytes)| watch.see(side, bytes, &mut notes));
    if scenario(notes).is_some() {
        reach("recording");
    }
}
