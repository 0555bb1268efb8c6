//! Ids in the forms that every peer can hold.

use mqgate_codecs::mq::Id;
use ring::digest::{SHA256, digest};

use crate::message::id_to_text;

/// An AMQP short string.
pub fn is_short(text: &str) -> bool {
    text.len() <= u8::MAX.into() && !text.contains('\0')
}

/// What a consumer sees as the id, and may echo.
pub fn stand_in(id: &str) -> String {
    if is_short(id) {
        id.to_owned()
    } else {
        format!("SHA256:{}", hex::encode(digest(&SHA256, id.as_bytes())))
    }
}

/// Binary data is written as JMS writes an id.
pub fn from_data(data: &[u8]) -> String {
    match str::from_utf8(data) {
        Ok(text) if !text.contains('\0') => text.to_owned(),
        _ if data.len() <= Id::NONE.0.len() => id_to_text(&Id::new(data)),
        _ => format!("ID:{}", hex::encode(data)),
    }
}
