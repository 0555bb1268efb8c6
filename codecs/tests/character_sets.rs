//! Every byte of every code page, checked against the `iconv` program.
#![cfg(test)]

use std::io::Write;
use std::process::{Command, Stdio};

use mqgate_codecs::ByteOrder::{Big, Little};
use mqgate_codecs::ccsid::{Ccsid, TextError};

const NEW_LINE: u8 = 0x15;

/// What has no mapping is left out.
fn iconv(from: &str, to: &str, input: &[u8]) -> Vec<u8> {
    let mut child = Command::new("iconv")
        .args(["-c", "-f", from, "-t", to])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("these tests need the iconv program");
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap().stdout;
    assert!(!output.is_empty(), "iconv cannot convert {from} to {to}");
    output
}

/// Each byte is followed by a zero, so that one without a character keeps its place.
fn table(name: &str) -> Vec<Option<char>> {
    let input: Vec<u8> = (1..=255).flat_map(|byte| [byte, 0]).collect();
    let text = String::from_utf8(iconv(name, "UTF-8", &input)).unwrap();
    let characters = text.split_terminator('\0').map(|text| text.parse().ok());
    [Some('\0')].into_iter().chain(characters).collect()
}

fn pages() -> Vec<(Ccsid, String)> {
    let named = [
        (367, "ASCII"),
        (819, "ISO-8859-1"),
        (923, "ISO-8859-15"),
        (1252, "CP1252"),
        (5348, "CP1252"),
    ];
    let numbered = [
        437, 850, 37, 273, 277, 278, 280, 284, 285, 297, 500, 871, 1047,
    ];
    let numbered = numbered.into_iter().chain(1140..=1149);
    numbered
        .map(|number| (Ccsid(number), format!("IBM{number:03}")))
        .chain(named.map(|(number, name)| (Ccsid(number), name.to_owned())))
        .collect()
}

/// At these bytes glibc disagrees with Java, and with its own table for the page's euro twin.
fn disputed(ccsid: Ccsid) -> Option<(&'static str, &'static [usize])> {
    match ccsid.0 {
        278 => Some(("IBM1143", &[0x71, 0xE0])),
        285 => Some(("IBM1146", &[0xA1])),
        871 => Some(("IBM1149", &[0x4A, 0xC0])),
        _ => None,
    }
}

#[test]
fn every_byte_of_every_page_maps_both_ways_as_in_iconv() {
    for (ccsid, name) in pages() {
        let mut expected = table(&name);
        assert_eq!(expected.len(), 256, "{name}");
        if let Some((twin, bytes)) = disputed(ccsid) {
            let twin = table(twin);
            bytes.iter().for_each(|byte| expected[*byte] = twin[*byte]);
        }
        for (byte, character) in (0..=255).zip(expected) {
            let decoded = ccsid.decode(&[byte], Big).map(String::from);
            let Some(text) = character.map(String::from) else {
                assert_eq!(decoded, Err(TextError::Malformed { ccsid, offset: 0 }));
                continue;
            };
            assert_eq!(*ccsid.encode(&text, Big).unwrap(), [byte], "{name}");
            let is_new_line = ccsid.is_ebcdic() && byte == NEW_LINE;
            let text = if is_new_line { "\n" } else { &text };
            assert_eq!(decoded.unwrap(), text, "{name}, byte {byte:#x}");
        }
    }
}

#[test]
fn unicode_is_written_and_read_as_in_iconv() {
    let text = "aé€😀\n";
    for (order, name) in [(Big, "UTF-16BE"), (Little, "UTF-16LE")] {
        let bytes = iconv("UTF-8", name, text.as_bytes());
        assert_eq!(Ccsid::UTF_16.encode(text, order).unwrap(), bytes);
        assert_eq!(Ccsid::UTF_16.decode(&bytes, order).unwrap(), text);
    }
}

#[test]
fn a_character_that_a_page_lacks_is_an_error() {
    for (number, character) in [
        (37, '€'),
        (1140, '¤'),
        (1252, '\u{81}'),
        (850, 'π'),
        (367, 'é'),
    ] {
        let ccsid = Ccsid(number);
        let encoded = ccsid.encode(&character.to_string(), Big).map(Vec::from);
        assert_eq!(encoded, Err(TextError::Unmappable { ccsid, character }));
    }
}

#[test]
fn a_new_line_becomes_a_line_feed_only_outside_ebcdic() {
    let to = |target| Ccsid(37).transcode(&[NEW_LINE, 0x25], Big, Ccsid(target), Big);
    assert_eq!(to(819).unwrap(), b"\n\n");
    assert_eq!(to(500).unwrap(), [NEW_LINE, 0x25]);
}
