//! Character sets, named by IBM's coded character set identifiers. Conversion is exact: a byte or
//! character with no mapping is an error, never a question mark.

mod pages;

use std::borrow::Cow;

use crate::wire::{ByteOrder, code};
use pages::Page;

/// What the tables make of EBCDIC's new line, 0x15.
const NEXT_LINE: char = '\u{85}';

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
    pub fn is_ebcdic(self) -> bool {
        self.ebcdic_page().is_some()
    }

    pub fn is_utf16(self) -> bool {
        matches!(self, Self::UTF_16 | Self::UCS_2 | Self::UCS_2_EURO)
    }

    pub fn is_supported(self) -> bool {
        self == Self::UTF_8 || self.is_utf16() || Page::of(self).is_some()
    }

    /// `order` matters to UTF-16 only. EBCDIC's new line becomes a line feed, since that is what
    /// ends a line everywhere else.
    pub fn decode(self, bytes: &[u8], order: ByteOrder) -> Result<Cow<'_, str>, TextError> {
        let text = self.decode_exactly(bytes, order)?;
        Ok(if self.is_ebcdic() && text.contains(NEXT_LINE) {
            Cow::Owned(text.replace(NEXT_LINE, "\n"))
        } else {
            text
        })
    }

    fn decode_exactly(self, bytes: &[u8], order: ByteOrder) -> Result<Cow<'_, str>, TextError> {
        let text = if self == Self::UTF_8 {
            str::from_utf8(bytes)
                .map(Cow::Borrowed)
                .map_err(|error| error.valid_up_to())
        } else if self.is_utf16() {
            decode_utf16(bytes, order).map(Cow::Owned)
        } else {
            let page = self.page()?;
            let character = |(offset, byte): (usize, &u8)| page.character(*byte).ok_or(offset);
            bytes.iter().enumerate().map(character).collect()
        };
        text.map_err(|offset| TextError::Malformed {
            ccsid: self,
            offset,
        })
    }

    pub fn encode(self, text: &str, order: ByteOrder) -> Result<Cow<'_, [u8]>, TextError> {
        if self == Self::UTF_8 {
            return Ok(Cow::Borrowed(text.as_bytes()));
        }
        if self.is_utf16() {
            let bytes = |unit: u16| match order {
                ByteOrder::Big => unit.to_be_bytes(),
                ByteOrder::Little => unit.to_le_bytes(),
            };
            return Ok(text.encode_utf16().flat_map(bytes).collect());
        }
        let page = self.page()?;
        let byte = |character| {
            page.byte(character).ok_or(TextError::Unmappable {
                ccsid: self,
                character,
            })
        };
        text.chars().map(byte).collect()
    }

    /// Text that needs no change is not checked. Between EBCDIC pages a new line stays one.
    pub fn transcode(
        self,
        bytes: &[u8],
        order: ByteOrder,
        target: Self,
        target_order: ByteOrder,
    ) -> Result<Vec<u8>, TextError> {
        if self == target && (order == target_order || !self.is_utf16()) {
            return Ok(bytes.to_vec());
        }
        if let Some(ccsid) = [self, target]
            .into_iter()
            .find(|ccsid| !ccsid.is_supported())
        {
            return Err(TextError::Unsupported(ccsid));
        }
        let text = if target.is_ebcdic() {
            self.decode_exactly(bytes, order)?
        } else {
            self.decode(bytes, order)?
        };
        target.encode(&text, target_order).map(Cow::into_owned)
    }

    /// For the character fields of a header, which are held in ISO 8859-1. EBCDIC maps to that one
    /// to one, if `¤` stands for `€`; any other character set is left as it is.
    pub fn byte_to_latin_1(self, byte: u8) -> u8 {
        let character = self.ebcdic_page().and_then(|page| page.character(byte));
        character.map_or(byte, |character| character.try_into().unwrap_or(b'\xA4'))
    }

    /// The reverse of [`Self::byte_to_latin_1`].
    pub(crate) fn byte_from_latin_1(self, byte: u8) -> u8 {
        self.ebcdic_page()
            .and_then(|page| page.byte(byte.into()).or_else(|| page.byte('€')))
            .unwrap_or(byte)
    }

    fn ebcdic_page(self) -> Option<&'static Page> {
        // The usual case is spared the search.
        let page = (self != Self::UTF_8).then(|| Page::of(self))?;
        page.filter(|page| page.is_ebcdic)
    }

    fn page(self) -> Result<&'static Page, TextError> {
        Page::of(self).ok_or(TextError::Unsupported(self))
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
