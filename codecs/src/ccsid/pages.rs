//! The single-byte code pages. Most are written as their differences from another page.

use std::sync::LazyLock;

use super::Ccsid;

/// The control characters of every EBCDIC page, from 0x00 to 0x3F.
const EBCDIC_CONTROLS: &[u8; 64] = b"\
    \x00\x01\x02\x03\x9C\x09\x86\x7F\x97\x8D\x8E\x0B\x0C\x0D\x0E\x0F\
    \x10\x11\x12\x13\x9D\x85\x08\x87\x18\x19\x92\x8F\x1C\x1D\x1E\x1F\
    \x80\x81\x82\x83\x84\x0A\x17\x1B\x88\x89\x8A\x8B\x8C\x05\x06\x07\
    \x90\x91\x16\x93\x94\x95\x96\x04\x98\x99\x9A\x9B\x14\x15\x9E\x1A";

/// From 0x40.
const PAGE_37: &str = concat!(
    " \u{A0}âäàáãåçñ¢.<(+|&éêëèíîïìß!$*);¬",
    "-/ÂÄÀÁÃÅÇÑ¦,%_>?øÉÊËÈÍÎÏÌ`:#@'=\"",
    "Øabcdefghi«»ðýþ±°jklmnopqrªºæ¸Æ¤",
    "µ~stuvwxyz¡¿ÐÝÞ®^£¥·©§¶¼½¾[]¯¨´×",
    "{ABCDEFGHI\u{AD}ôöòóõ}JKLMNOPQR¹ûüùúÿ",
    "\\÷STUVWXYZ²ÔÖÒÓÕ0123456789³ÛÜÙÚ\u{9F}",
);

/// A CCSID, its twin that has `€` in place of `¤`, and how it differs from 37.
#[rustfmt::skip]
const EBCDIC: [(i32, Option<i32>, &str); 11] = [
    (37, Some(1140), ""),
    (273, Some(1141), r"43{ 4AÄ 4F! 59~ 5AÜ 5F^ 63[ 6Aö 7C§ A1ß B0¢ B5@ BA¬ BB| C0ä CC¦ D0ü DC}
        E0Ö EC\ FC]"),
    (277, Some(1142), "47} 4A# 4F! 5A¤ 5BÅ 5F^ 67$ 6Aø 70¦ 7BÆ 7CØ 80@ 9C{ 9E[ 9F] A1ü B0¢ BA¬
        BB| C0æ D0å DC~"),
    (278, Some(1143), r"43{ 47} 4A§ 4F! 51` 5A¤ 5BÅ 5F^ 63# 67$ 6Aö 71\ 79é 7BÄ 7CÖ 9F] A1ü B0¢
        B5[ BA¬ BB| C0ä CC¦ D0å DC~ E0É EC@"),
    (280, Some(1144), r"44{ 48\ 4A° 4F! 51] 54} 58~ 5Aé 5F^ 6Aò 79ù 7B£ 7C§ 90[ A1ì B0¢ B1# B5@
        BA¬ BB| C0à CD¦ D0è DD` E0ç"),
    (284, Some(1145), "49¦ 4A[ 5A] 69# 6Añ 7BÑ A1¨ B0¢ BA^ BB! BD~"),
    (285, Some(1146), "4A$ 5B£ A1¯ B0¢ B1[ BA^ BC~"),
    (297, Some(1147), r"44@ 48\ 4A° 4F! 51{ 54} 5A§ 5F^ 6Aù 79µ 7B£ 7Cà 90[ A0` A1¨ B0¢ B1# B5]
        BA¬ BB| BD~ C0é D0è DD¦ E0ç"),
    (500, Some(1148), "4A[ 4F! 5A] 5F^ B0¢ BA¬ BB|"),
    (871, Some(1149), r"4AÞ 4F! 5AÆ 5FÖ 79ð 7CÐ 8C` 8E{ 9C} 9E] A1ö AC@ AE[ B0¢ BA¬ BB| BE\ C0þ
        CC~ D0æ E0´ EC^"),
    (1047, None, "5F^ AD[ B0¬ BAÝ BB¨ BD]"),
];

/// From 0x80.
const PAGE_437: &str = concat!(
    "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒ",
    "áíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐",
    "└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀",
    "αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{A0}",
);

/// From 0x80.
const PAGE_850: &str = concat!(
    "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒ",
    "áíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐",
    "└┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀",
    "ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u{AD}±‗¾¶§÷¸°¨·¹³²■\u{A0}",
);

/// How it differs from ISO 8859-1.
const PAGE_923: &str = "A4€ A6Š A8š B4Ž B8ž BCŒ BDœ BEŸ";

/// All that it has from 0x80 to 0x9F. The rest is as in ISO 8859-1.
const PAGE_1252: &str = "80€ 82‚ 83ƒ 84„ 85… 86† 87‡ 88ˆ 89‰ 8AŠ 8B‹ 8CŒ 8EŽ
    91‘ 92’ 93“ 94” 95• 96– 97— 98˜ 99™ 9Aš 9B› 9Cœ 9Ež 9FŸ";

type Characters = [Option<char>; 256];

pub(super) struct Page {
    ccsid: Ccsid,
    pub is_ebcdic: bool,
    characters: Characters,
    /// The reverse of `characters`, for the first 256 code points and then for the rest.
    low_bytes: [Option<u8>; 256],
    high_bytes: Vec<(char, u8)>,
}

static PAGES: LazyLock<Vec<Page>> = LazyLock::new(all_pages);

impl Ccsid {
    /// Every EBCDIC page that is supported.
    pub fn ebcdic() -> impl Iterator<Item = Self> {
        let pages = PAGES.iter().filter(|page| page.is_ebcdic);
        pages.map(|page| page.ccsid)
    }
}

impl Page {
    pub fn of(ccsid: Ccsid) -> Option<&'static Self> {
        PAGES.iter().find(|page| page.ccsid == ccsid)
    }

    fn new(ccsid: i32, characters: Characters) -> Self {
        let mut page = Self {
            ccsid: Ccsid(ccsid),
            is_ebcdic: characters[0x40] == Some(' '),
            characters,
            low_bytes: [None; 256],
            high_bytes: Vec::new(),
        };
        let mapped = (0..=u8::MAX).zip(characters);
        for (byte, character) in mapped.filter_map(|(byte, character)| Some((byte, character?))) {
            match page.low_bytes.get_mut(character as usize) {
                Some(entry) => *entry = Some(byte),
                None => page.high_bytes.push((character, byte)),
            }
        }
        page
    }

    pub fn character(&self, byte: u8) -> Option<char> {
        self.characters[usize::from(byte)]
    }

    pub fn byte(&self, character: char) -> Option<u8> {
        self.low_bytes.get(character as usize).map_or_else(
            || {
                let entry = self.high_bytes.iter().find(|(high, _)| *high == character);
                entry.map(|(_, byte)| *byte)
            },
            |byte| *byte,
        )
    }
}

fn all_pages() -> Vec<Page> {
    let latin_1: Characters = std::array::from_fn(|byte| char::from_u32(byte as u32));
    let without = |bytes: std::ops::Range<usize>| {
        let mut characters = latin_1;
        characters[bytes].fill(None);
        characters
    };
    let upper_half = |text: &str| listed(('\0'..='\x7F').chain(text.chars()));
    let windows = changed(without(0x80..0xA0), PAGE_1252);
    let mut pages = vec![
        Page::new(Ccsid::LATIN_1.0, latin_1),
        Page::new(Ccsid::ASCII.0, without(0x80..0x100)),
        Page::new(437, upper_half(PAGE_437)),
        Page::new(850, upper_half(PAGE_850)),
        Page::new(923, changed(latin_1, PAGE_923)),
        Page::new(1252, windows),
        Page::new(5348, windows),
    ];
    let controls = EBCDIC_CONTROLS.iter().copied().map(char::from);
    let page_37 = listed(controls.chain(PAGE_37.chars()));
    for (ccsid, twin, differences) in EBCDIC {
        let characters = changed(page_37, differences);
        let with_euro = characters.map(|entry| {
            if entry == Some('¤') {
                Some('€')
            } else {
                entry
            }
        });
        pages.push(Page::new(ccsid, characters));
        pages.extend(twin.map(|twin| Page::new(twin, with_euro)));
    }
    pages
}

fn listed(mut characters: impl Iterator<Item = char>) -> Characters {
    std::array::from_fn(|_| characters.next())
}

/// Each difference is a byte in hex, then its character.
fn changed(mut characters: Characters, differences: &str) -> Characters {
    for difference in differences.split_ascii_whitespace() {
        if let Some((byte, character)) = difference.split_at_checked(2)
            && let Ok(byte) = u8::from_str_radix(byte, 16)
        {
            characters[usize::from(byte)] = character.parse().ok();
        }
    }
    characters
}
