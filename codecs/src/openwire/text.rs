//! Java's modified UTF-8, in which U+0000 is two bytes and a character above U+FFFF is two
//! surrogates of three bytes each.

use std::borrow::Cow;

const NUL: [u8; 2] = [0xC0, 0x80];

/// Reads standard UTF-8 too. What is neither, such as half of a surrogate pair, becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let (mut standard, mut rest) = (Vec::with_capacity(bytes.len()), bytes);
    while let Some(&first) = rest.first() {
        let (character, length) = match *rest {
            [0xC0, 0x80, ..] => ('\0', NUL.len()),
            [0xED, a @ 0xA0..=0xAF, b, 0xED, c @ 0xB0..=0xBF, d, ..] => {
                let half = |high: u8, low: u8| u32::from(high & 0xF) << 6 | u32::from(low & 0x3F);
                let joined = char::from_u32(0x1_0000 + (half(a, b) << 10 | half(c, d)));
                (joined.unwrap_or(char::REPLACEMENT_CHARACTER), 6)
            }
            [0xED, 0xA0..=0xBF, _, ..] => (char::REPLACEMENT_CHARACTER, 3),
            _ => {
                standard.push(first);
                rest = &rest[1..];
                continue;
            }
        };
        standard.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&standard).into_owned().into()
}

pub fn encode(text: &str) -> Cow<'_, [u8]> {
    let bytes = text.as_bytes();
    // One pass without an early exit, which the compiler vectorises.
    let differs = |so_far, byte: &u8| so_far | !matches!(byte, 1..0xF0);
    if !bytes.iter().fold(false, differs) {
        return bytes.into();
    }
    let mut out = Vec::with_capacity(text.len() + 8);
    for character in text.chars() {
        match character {
            '\0' => out.extend(NUL),
            ..='\u{FFFF}' => out.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            _ => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    let six_bits = |shift: u16| 0x80 | (*unit >> shift & 0x3F) as u8;
                    out.extend([0xED, six_bits(6), six_bits(0)]);
                }
            }
        }
    }
    out.into()
}
