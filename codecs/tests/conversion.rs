//! Conversion on get, and the MQMDE. Headers are built here from their documented offsets.
#![cfg(test)]

mod support;

use bytes::Bytes;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::mq::*;
use mqgate_codecs::{ByteOrder, Version};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use support::check;

/// A CCSID and an encoding.
#[derive(Clone, Copy, Debug)]
struct Platform(i32, i32);

const JAVA: Platform = Platform(1208, 273);
const WINDOWS: Platform = Platform(1252, 546);
const MAINFRAME: Platform = Platform(500, 785);
const UTF_16: Platform = Platform(1200, 546);

const FOLDER: &str = "<usr><a>é</a></usr>";
const HEADERS: [&str; 7] = [
    "MQHRF2", "MQHRF", "MQHMDE", "MQDEAD", "MQXMIT", "MQCICS", "MQIMS",
];

impl Platform {
    fn coding(self, format: &str) -> Coding {
        Coding {
            encoding: Encoding(self.1),
            ccsid: Ccsid(self.0),
            format: Format::new(format),
        }
    }

    fn text(self, text: &str) -> Vec<u8> {
        let order = Encoding(self.1).order();
        Ccsid(self.0).encode(text, order).unwrap().into()
    }

    fn integers(self, numbers: &[i32]) -> Vec<u8> {
        let bytes = |number: &i32| match Encoding(self.1).order() {
            ByteOrder::Big => number.to_be_bytes(),
            ByteOrder::Little => number.to_le_bytes(),
        };
        numbers.iter().flat_map(bytes).collect()
    }

    fn header(self, format: &str, next: Coding) -> Vec<u8> {
        let text = |text: &str, length: usize| self.text(&format!("{text:length$}"));
        let integers = |numbers: &[i32]| self.integers(numbers);
        let binary = |length: u8| (0..length).map(|byte| 0x41 + byte).collect::<Vec<_>>();
        let coded = |numbers: &[i32]| [integers(numbers), text(&next.format.text(), 8)].concat();
        let (named, reserved) = (coded(&[next.encoding.0, next.ccsid.0]), coded(&[0, 0]));
        let start = |eyecatcher, version, length, next| {
            [
                text(eyecatcher, 4),
                integers(&[version, length]),
                next,
                integers(&[1]),
            ]
            .concat()
        };
        let names = [text("ORDERS", 48), text("QM!", 48)].concat();
        let origin = [
            integers(&[7]),
            text("till", 28),
            text("2026010203040506", 16),
        ]
        .concat();
        match format {
            "MQHRF2" => vec![
                start("RFH", 2, 60, named),
                integers(&[1208, 20]),
                FOLDER.into(),
            ],
            "MQHRF" => vec![start("RFH", 1, 40, named), text("App [x]", 8)],
            "MQHMDE" => vec![
                start("MDE", 2, 72, named),
                binary(24),
                integers(&[2, 3, 8, 5]),
            ],
            "MQDEAD" => vec![text("DLH", 4), integers(&[1, 2053]), names, named, origin],
            "MQXMIT" => vec![
                [text("XQH", 4), integers(&[1]), names.clone()].concat(),
                [text("MD", 4), integers(&[1, 2, 8, 600, 3]), named].concat(),
                [integers(&[4, 1]), binary(48), integers(&[2]), names].concat(),
                [
                    text("app", 12),
                    binary(32),
                    text("data", 32),
                    origin,
                    text("orig", 4),
                ]
                .concat(),
            ],
            "MQCICS" => vec![
                [
                    start("CIH", 2, 180, reserved),
                    integers(&[9; 11]),
                    binary(8),
                ]
                .concat(),
                [self.text(&"CICS".repeat(20)), integers(&[1, 2, 3, 4])].concat(),
            ],
            "MQIMS" => vec![
                [start("IIH", 1, 84, reserved), self.text(&"TERM".repeat(8))].concat(),
                [binary(16), text("C0F", 4)].concat(),
            ],
            _ => panic!("no such header: {format}"),
        }
        .concat()
    }

    /// Headers, then a string.
    fn message(self, headers: &[&str]) -> (Coding, Vec<u8>) {
        let body = (self.coding("MQSTR"), self.text("Grüße [1]!"));
        headers
            .iter()
            .rfold(body, |rest, format| self.wrap(format, rest))
    }

    fn wrap(self, format: &str, (next, data): (Coding, Vec<u8>)) -> (Coding, Vec<u8>) {
        (
            self.coding(format),
            [self.header(format, next), data].concat(),
        )
    }

    fn get(self, (coding, data): (Coding, Vec<u8>)) -> ((Coding, Vec<u8>), Option<i32>) {
        let got = convert(coding, data.into(), Ccsid(self.0), Encoding(self.1));
        (
            (got.coding, got.data.into()),
            got.warning.map(|reason| reason.0),
        )
    }
}

#[test]
fn any_chain_converts_to_what_the_getters_platform_would_have_written() {
    let platforms = || select(&[JAVA, WINDOWS, MAINFRAME, Platform(1141, 546)][..]);
    let cases = (vec(select(&HEADERS[..]), 0..5), platforms(), platforms());
    check(600, cases, |(headers, from, to)| {
        assert_eq!(to.get(from.message(&headers)), (to.message(&headers), None));
    });
}

#[test]
fn a_string_converts_to_and_from_utf16_and_behind_a_header_that_is_already_right() {
    for (from, to) in [
        (MAINFRAME, UTF_16),
        (UTF_16, JAVA),
        (UTF_16, Platform(1200, 273)),
    ] {
        assert_eq!(to.get(from.message(&[])), (to.message(&[]), None));
    }
    let mixed = JAVA.wrap("MQHRF2", MAINFRAME.message(&[]));
    assert_eq!(JAVA.get(mixed), (JAVA.message(&["MQHRF2"]), None));
}

#[test]
fn data_that_needs_no_conversion_or_cannot_have_it_is_returned_as_it_was() {
    let unknown = Platform(65_000, 273);
    let data = |from: Platform, format, bytes: &[u8]| (from.coding(format), bytes.to_vec());
    for (message, to, warning) in [
        (data(JAVA, "", b"\xFF"), JAVA, None),
        (data(unknown, "MQSTR", b"a"), unknown, None),
        (data(MAINFRAME, "", b""), JAVA, None),
        (data(JAVA, "", b"a"), Platform(1208, 546), Some(2110)),
        (data(JAVA, "ORDER", b"a"), WINDOWS, Some(2110)),
        (data(JAVA, "MQHRF2", b"RFH cut short"), WINDOWS, Some(2110)),
        (data(JAVA, "MQIMSVS", b"\0\x03\0\0"), WINDOWS, Some(2110)),
        (data(unknown, "MQSTR", b"a"), JAVA, Some(2111)),
        (data(JAVA, "MQSTR", b"\xFF"), unknown, Some(2115)),
        (JAVA.message(&["MQHRF2"]), UTF_16, Some(2115)),
        (data(JAVA, "MQSTR", "5 €".as_bytes()), MAINFRAME, Some(2119)),
        (data(JAVA, "MQSTR", b"\xFF"), WINDOWS, Some(2119)),
    ] {
        assert_eq!(to.get(message.clone()), (message, warning));
    }
}

#[test]
fn a_partly_converted_chain_describes_each_part_as_it_is() {
    let body = (MAINFRAME.coding(""), vec![1, 2, 3]);
    // A CICS header has no way to name another coding than its own, so it stays with its data.
    for rest in [body.clone(), MAINFRAME.wrap("MQCICS", body)] {
        let expected = WINDOWS.wrap("MQHRF2", rest.clone());
        let mut message = MAINFRAME.wrap("MQHRF2", rest);
        assert_eq!(WINDOWS.get(message.clone()), (expected.clone(), Some(2110)));
        message.1[16..20].copy_from_slice(&MAINFRAME.integers(&[Ccsid::INHERIT.0]));
        assert_eq!(WINDOWS.get(message), (expected, Some(2110)));
    }
}

#[test]
fn a_field_grows_into_its_padding_and_no_further() {
    let with_application = |platform: Platform, name: &str| {
        let (coding, mut data) = platform.message(&["MQDEAD"]);
        let name = platform.text(name);
        data[128..128 + name.len()].copy_from_slice(&name);
        (coding, data)
    };
    let (fits, too_long) = ("é".repeat(14), "é".repeat(15));
    let converted = JAVA.get(with_application(WINDOWS, &fits));
    assert_eq!(converted, (with_application(JAVA, &fits), None));
    let message = with_application(WINDOWS, &too_long);
    assert_eq!(JAVA.get(message.clone()), (message, Some(2190)));
}

#[test]
fn lengths_follow_text_that_grows() {
    let (coding, mut data) = WINDOWS.message(&["MQHRF"]);
    data[32..40].copy_from_slice(&WINDOWS.text("App éééé"));
    let ((coding, data), warning) = JAVA.get((coding, data));
    let chain = Chain::parse(coding, data.into()).unwrap();
    assert_eq!(chain.headers[0].bytes[32..], JAVA.text("App éééé"));
    assert_eq!((chain.body.into(), warning), (JAVA.message(&[]).1, None));

    let segments = (
        WINDOWS.coding("MQIMSVS"),
        b"\x05\0\x01\x02\xE9\x04\0\0\0".to_vec(),
    );
    let expected = (
        JAVA.coding("MQIMSVS"),
        b"\0\x06\x01\x02\xC3\xA9\0\x04\0\0".to_vec(),
    );
    assert_eq!(JAVA.get(segments), (expected, None));
}

#[test]
fn utf16_folders_take_the_new_byte_order() {
    let (coding, mut data) = WINDOWS.message(&["MQHRF2"]);
    data[32..36].copy_from_slice(&WINDOWS.integers(&[1200]));
    data[40..60].copy_from_slice(&UTF_16.text("<a>é€!</a>"));
    let ((coding, data), _) = MAINFRAME.get((coding, data));
    let chain = Chain::parse(coding, data.into()).unwrap();
    assert_eq!(chain.headers[0].coding, MAINFRAME.coding("MQHRF2"));
    let folders = Rfh2::parse(&chain.headers[0]).unwrap().folders;
    assert_eq!(folders, [Folder("<a>é€!</a>".into())]);
}

#[test]
fn headers_in_ebcdic_are_read_and_relinked() {
    let (coding, data) = MAINFRAME.message(&["MQDEAD", "MQHRF2"]);
    assert_eq!(data[..4], [0xC4, 0xD3, 0xC8, 0x40]);
    let mut chain = Chain::parse(coding, data.clone().into()).unwrap();
    assert_eq!(chain.join(), (coding, data.into()));
    let dead_letter: DeadLetterHeader = chain.headers[0].read().unwrap();
    assert_eq!(
        [dead_letter.queue.name(), dead_letter.manager.name()],
        ["ORDERS", "QM!"]
    );
    let rfh2 = Rfh2::parse(&chain.headers.remove(1)).unwrap();
    assert_eq!(rfh2.folders, [Folder(FOLDER.into())]);
    assert_eq!(chain.join().1, MAINFRAME.message(&["MQDEAD"]).1);
}

#[test]
fn a_damaged_chain_is_converted_or_warned_of_and_a_second_try_changes_nothing() {
    let damage = vec((any::<Index>(), any::<u8>()), 0..4);
    let cases = (vec(select(&HEADERS[..]), 1..4), damage, any::<Index>());
    check(3000, cases, |(headers, damage, cut)| {
        let (coding, mut data) = MAINFRAME.message(&headers);
        for (place, byte) in damage {
            *place.get_mut(&mut data) = byte;
        }
        data.truncate(1 + cut.index(2 * data.len()));
        let (got, warning) = WINDOWS.get((coding, data));
        assert!(warning.is_some() || got.0.ccsid == Ccsid(WINDOWS.0));
        assert_eq!(WINDOWS.get(got.clone()), (got, warning));
    });
}

fn put((coding, data): (Coding, Vec<u8>)) -> (Descriptor, Bytes) {
    let descriptor = Descriptor {
        coding,
        ..Descriptor::default()
    };
    (descriptor, data.into())
}

#[test]
fn an_extension_moves_into_the_descriptor_and_back() {
    let (mut descriptor, mut data) = put(WINDOWS.message(&["MQHMDE", "MQHRF2"]));
    absorb_extension(&mut descriptor, &mut data);
    let rest = WINDOWS.message(&["MQHRF2"]);
    assert_eq!((descriptor.coding, data.to_vec()), rest);
    let grouping = Grouping {
        group_id: Id::new(b"ABCDEFGHIJKLMNOPQRSTUVWX"),
        sequence: 2,
        offset: 3,
        flags: MessageFlags::IN_GROUP,
        original_length: 5,
    };
    assert_eq!(
        (descriptor.version, descriptor.grouping),
        (Version(2), grouping)
    );

    prefix_extension(&mut descriptor, &mut data);
    let mut expected = JAVA.wrap("MQHMDE", rest);
    // The descriptor has no field for the extension's flags.
    expected.1[28..32].fill(0);
    assert_eq!((descriptor, data), put(expected));
}

#[test]
fn an_extension_that_cannot_be_honoured_stays_data() {
    let mut grouped = put(JAVA.message(&["MQHMDE"]));
    (grouped.0.version, grouped.0.grouping.sequence) = (Version(2), 9);
    let mut cut_short = put(JAVA.message(&["MQHMDE"]));
    cut_short.1.truncate(71);
    for original in [grouped, cut_short, put(MAINFRAME.message(&["MQHMDE"]))] {
        let (mut descriptor, mut data) = original.clone();
        absorb_extension(&mut descriptor, &mut data);
        assert_eq!((descriptor, data), original);
    }
}

#[test]
fn an_ungrouped_message_gets_no_extension() {
    let (mut descriptor, mut data) = put(JAVA.message(&[]));
    descriptor.version = Version(2);
    prefix_extension(&mut descriptor, &mut data);
    assert_eq!((descriptor, data), put(JAVA.message(&[])));
}
