//! Reversible escapes for names and values that a peer cannot hold. Text that needs none is never
//! changed, in either direction.

use std::fmt::Write;

use percent_encoding::percent_decode_str;

const GATEWAY_PREFIX: &str = "mq_";
/// Marks an application's property whose name had to be escaped.
const ESCAPED_PREFIX: &str = "mq_app_";
/// RabbitMQ routes by these.
const RESERVED: [&str; 2] = ["CC", "BCC"];

/// The header that carries a property.
pub fn name(property: &str) -> String {
    let stands = !property.is_empty()
        && !property.starts_with(GATEWAY_PREFIX)
        && !RESERVED.contains(&property)
        && is_plain(property);
    if stands {
        property.to_owned()
    } else {
        format!("{ESCAPED_PREFIX}{}", encode(property))
    }
}

/// The reverse of [`name`]. `None` for the gateway's own headers.
pub fn property_name(header: &str) -> Option<String> {
    match header.strip_prefix(ESCAPED_PREFIX) {
        Some(escaped) => Some(decode(escaped).unwrap_or_else(|| header.to_owned())),
        None => (!header.starts_with(GATEWAY_PREFIX)).then(|| header.to_owned()),
    }
}

pub fn is_plain(text: &str) -> bool {
    !text.chars().any(is_forbidden)
}

pub fn encode(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        if character == '%' || is_forbidden(character) {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                _ = write!(out, "%{byte:02X}");
            }
        } else {
            out.push(character);
        }
    }
    out
}

pub fn decode(text: &str) -> Option<String> {
    Some(percent_decode_str(text).decode_utf8().ok()?.into_owned())
}

/// An MQTT broker may drop the connection for a control character or a Unicode non-character.
fn is_forbidden(character: char) -> bool {
    let code = u32::from(character);
    character.is_control() || (0xFDD0..=0xFDEF).contains(&code) || code & 0xFFFE == 0xFFFE
}
