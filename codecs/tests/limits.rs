//! Input that is small, and would be large once it is read.
#![cfg(test)]

use bytes::Bytes;
use miniz_oxide::deflate::compress_to_vec_zlib;
use mqgate_codecs::ByteOrder::Big;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::jms::{ITEMS_MAX, PROPERTIES_MAX};
use mqgate_codecs::mq::markup::Element;
use mqgate_codecs::mq::pcf::Pcf;
use mqgate_codecs::mq::{Folder, Rfh2};
use mqgate_codecs::openwire::observe::Observer;
use mqgate_codecs::openwire::{Body, BodyKind};

#[track_caller]
fn assert_refused<T>(outcome: Result<T, impl ToString>, words: &str) {
    let error = outcome.map(drop).map_err(|error| error.to_string());
    assert!(
        error.as_ref().is_err_and(|it| it.contains(words)),
        "{error:?}"
    );
}

fn zeros(length: usize) -> Vec<u8> {
    compress_to_vec_zlib(&vec![0; length], 1)
}

#[test]
fn a_compressed_body_is_measured_up_to_a_limit() {
    let measure = |kind, content: &[u8]| {
        let mut body = Body::new(kind, content.to_vec());
        assert_eq!(body.inflated_length(0), Some(0));
        body.is_compressed = true;
        body.inflated_length(100_000)
    };
    for length in [0, 1, 8192, 32_769, 100_000] {
        assert_eq!(measure(BodyKind::Text, &zeros(length)), Some(length));
    }
    assert_eq!(measure(BodyKind::Text, &zeros(100_001)), None);
    let long = zeros(400_000);
    assert_eq!(measure(BodyKind::Map, &long[..long.len() / 2]), None);
    assert_eq!(measure(BodyKind::Map, b"not zlib"), Some(0));
    for (declared, expected) in [(7, Some(7)), (100_001, None), (-1_i32, Some(0))] {
        assert_eq!(measure(BodyKind::Bytes, &declared.to_be_bytes()), expected);
    }
}

#[test]
fn a_stream_has_only_so_many_values() {
    assert_eq!(
        Body::read_stream(&[0].repeat(ITEMS_MAX)).unwrap().len(),
        ITEMS_MAX
    );
    assert_refused(Body::read_stream(&[0].repeat(ITEMS_MAX + 1)), "values");
    let markup = |count| Element::parse("body", &format!("<s>{}</s>", "<e/>".repeat(count)));
    assert_eq!(markup(ITEMS_MAX).unwrap().children().len(), ITEMS_MAX);
    assert_refused(markup(ITEMS_MAX + 1), "elements");
}

#[test]
fn the_folders_of_a_message_share_one_allowance() {
    let half = Folder(format!("<usr>{}</usr>", "<a/>".repeat(PROPERTIES_MAX / 2)));
    let allowance = Folder::allowance();
    assert!(half.parse_within(&allowance).is_ok() && half.parse_within(&allowance).is_ok());
    assert_refused(half.parse_within(&allowance), "over 65536 elements");
    let attributes = Folder(format!("<usr{}/>", " a=''".repeat(PROPERTIES_MAX + 3)));
    assert_refused(attributes.parse(), "over 65536 elements");
}

#[test]
fn only_the_name_of_a_group_is_bounded() {
    let folder = |length, content| {
        let name = "n".repeat(length);
        Folder(format!("<usr><{name}>{content}</{name}></usr>")).parse()
    };
    assert!(folder(5000, "value").is_ok() && folder(509, "<a/>").is_ok());
    assert_refused(folder(510, "<a/>"), "over 512 bytes");
}

#[test]
fn a_header_has_only_so_many_folders() {
    let parse = |count| {
        let folders = vec![Folder(String::new()); count];
        Rfh2::parse(&Rfh2 { folders }.to_header())
    };
    assert!(parse(1024).is_ok());
    assert_refused(parse(1025), "over 1024 folders");
}

#[test]
fn the_empty_texts_of_a_pcf_list_are_counted() {
    let parse = |count: usize| {
        let mut bytes = Pcf::default().to_bytes(Ccsid::UTF_8, Big).to_vec();
        bytes.truncate(bytes.len() - 4);
        // One parameter: its type, length, id and CCSID, the count and length of its texts, and padding.
        let fields = [1, 6, 24 + count, 0, 0, count, 0];
        bytes.extend(fields.iter().flat_map(|it| (*it as u32).to_be_bytes()));
        bytes.resize(bytes.len() + count, 0);
        Pcf::parse(Bytes::from(bytes), Big)
    };
    assert!(parse(1000).is_ok());
    assert_refused(parse(ITEMS_MAX), "values");
}

#[test]
fn the_messages_in_an_observed_frame_share_one_budget() {
    let content = zeros(100_000);
    // A compressed stream, between its blank fields.
    let message = [
        &[1, 27][..],
        &[0; 37],
        &[1],
        &(content.len() as u32).to_be_bytes(),
        &content,
        &[0, 0, 0, 1],
        &[0; 34],
    ]
    .concat();
    let read = |count: u8| {
        let array_response = [33, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, count];
        let frame = [&array_response[..], &message.repeat(count.into())].concat();
        Observer::default().read(0, &frame).outcome
    };
    assert_eq!(read(1), Ok(()));
    assert!(read(3).is_err());
}
