//! Character sets, named by IBM's coded character set identifiers. Conversion is exact: a byte or
//! character with no mapping is an error, never a question mark.

use std::borrow::Cow;

use crate::wire::{ByteOrder, code};

code! {
    Ccsid(i32) {
        INHERIT = -2,
        QUEUE_MANAGER = 0,
        ASCII = 367,
        LATIN_1 = 819,
        UTF_16 = 1200,
        UTF_8 = 1208,
        UCS_2 = 13488,
        UCS_2_EURO = 17584,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TextError {
    #[error("CCSID {} is not supported", .0.0)]
    Unsupported(Ccsid),
    #[error("byte {offset} is not valid in CCSID {}", .ccsid.0)]
    Malformed { ccsid: Ccsid, offset: usize },
    #[error("CCSID {} has no character {character:?}", .ccsid.0)]
    Unmappable { ccsid: Ccsid, character: char },
}

impl Ccsid {
    /// `order` matters to UTF-16 only.
    pub fn decode(self, bytes: &[u8], order: ByteOrder) -> Result<Cow<'_, str>, TextError> {
        let malformed = |offset| TextError::Malformed {
            ccsid: self,
            offset,
        };
        match self {
            Self::UTF_8 => str::from_utf8(bytes)
                .map(Cow::Borrowed)
                .map_err(|error| malformed(error.valid_up_to())),
            Self::LATIN_1 => Ok(bytes.iter().copied().map(char::from).collect()),
            Self::ASCII => match bytes.iter().position(|byte| !byte.is_ascii()) {
                Some(offset) => Err(malformed(offset)),
                None => Self::UTF_8.decode(bytes, order),
            },
            Self::UTF_16 | Self::UCS_2 | Self::UCS_2_EURO => decode_utf16(bytes, order)
                .map(Cow::Owned)
                .map_err(malformed),
            _ => Err(TextError::Unsupported(self)),
        }
    }

    pub fn encode(self, text: &str, order: ByteOrder) -> Result<Cow<'_, [u8]>, TextError> {
        let single_bytes = |last: u8| {
            text.chars()
                .map(|character| {
                    u8::try_from(character)
                        .ok()
                        .filter(|byte| *byte <= last)
                        .ok_or(TextError::Unmappable {
                            ccsid: self,
                            character,
                        })
                })
                .collect()
        };
        match self {
            Self::UTF_8 => Ok(Cow::Borrowed(text.as_bytes())),
            Self::LATIN_1 => single_bytes(0xFF),
            Self::ASCII => single_bytes(0x7F),
            Self::UTF_16 | Self::UCS_2 | Self::UCS_2_EURO => Ok(text
                .encode_utf16()
                .flat_map(|unit| match order {
                    ByteOrder::Big => unit.to_be_bytes(),
                    ByteOrder::Little => unit.to_le_bytes(),
                })
                .collect()),
            _ => Err(TextError::Unsupported(self)),
        }
    }
}

/// Fails with the offset of the first bad unit.
fn decode_utf16(bytes: &[u8], order: ByteOrder) -> Result<String, usize> {
    let (pairs, odd) = bytes.as_chunks();
    let units = pairs.iter().map(|pair| match order {
        ByteOrder::Big => u16::from_be_bytes(*pair),
        ByteOrder::Little => u16::from_le_bytes(*pair),
    });
    let mut text = String::with_capacity(pairs.len());
    let mut offset = 0;
    for character in char::decode_utf16(units) {
        let character = character.map_err(|_| offset)?;
        offset += 2 * character.len_utf16();
        text.push(character);
    }
    if odd.is_empty() {
        Ok(text)
    } else {
        Err(offset)
    }
}
