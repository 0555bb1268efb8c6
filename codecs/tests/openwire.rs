//! OpenWire against bytes that ActiveMQ's client 5.19.1 has written, and against itself.

use std::borrow::Cow;

use bytes::BytesMut;
use mqgate_codecs::DecodeError;
use mqgate_codecs::jms::Value;
use mqgate_codecs::openwire::reply::{self, Recipient};
use mqgate_codecs::openwire::{
    AckKind, Body, BodyKind, ClientCache, Command, Destination, DestinationKind, Header,
    LENGTH_SIZE, Member, MessageId, NAME_LENGTH_MAX, Request, ServerCache, TransactionId,
    primitive, text,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const SEND: &str = "\
    000000e31c0000000901017b01000849443a682d313a320000000000000004000000000000000301640100015101\
    6f0000000000000006017801000849443a682d313a3200016e00017b01000849443a682d313a3200000000000000\
    04000000000000000300000000000000050000000000000000000100016700000002010001630100000000000000\
    0804016501000154000000000000000701000174010000000e0000000a6869c080eda0bdedb880010000000c0000\
    000100016b0500000005000000000000000000000000000000000000000000000000000000000000000000000000\
    00";
const DISPATCH: &str = "\
    000000fb150000000000017a01000849443a682d313a320000000000000003000000000000000501640100015101\
    1c0000000000017b01000849443a682d313a32000000000000000400000000000000030164010001510000016e00\
    017b01000849443a682d313a32000000000000000400000000000000030000000000000005000000000000000000\
    01000167000000020100016301000000000000000804016501000154000000000000000701000174010000000e00\
    00000a6869c080eda0bdedb880010000000c0000000100016b050000000500000000000001000000000000000000\
    00000000000000000000000000000000000000000000000001";
const ACK: &str = "\
    0000007d16000000000001640100015100017a01000849443a682d313a3200000000000000030000000000000005\
    0100016e00017b01000849443a682d313a3200000000000000040000000000000003000000000000000500000000\
    0000000000000001010100136a6176612e6c616e672e5468726f7761626c65010003776879";
const CONSUMER: &str = "\
    00000048050000000000017a01000849443a682d313a320000000000000003000000000000000500016501000154\
    0000006400000000000100036b3d35000100017301000000000000000000";
const CONNECTION: &str = "\
    00000027030000000000017801000849443a682d313a320100026964010001700100017500000001010000";

const CONSUMER_ID: Member = Member {
    session: 3,
    value: 5,
};
const LIMIT: usize = 1000;

fn frame(digits: &str) -> Vec<u8> {
    hex::decode(digits)
        .unwrap_or_default()
        .split_off(LENGTH_SIZE)
}

fn parse(frame: &[u8]) -> Result<Request<'_>, DecodeError> {
    Request::parse(frame, true, &mut ClientCache::default())
}

#[test]
fn a_message_is_read_and_then_dispatched_as_activemq_writes_both() {
    let frame = frame(SEND);
    let Request { header, command } = parse(&frame).unwrap();
    assert_eq!(
        header,
        Header {
            id: 9,
            wants_response: true
        }
    );
    let Command::Send(message, Some(TransactionId::Local(6))) = command else {
        panic!("{command:?}");
    };
    assert_eq!(message.id.to_text(), "ID:h-1:2:3:4:5");
    let reply_to = Destination::new(DestinationKind::Topic, "T");
    assert_eq!(message.reply_to, Some(Cow::Owned(reply_to)));
    assert_eq!(
        primitive::find(&message.properties, "k"),
        Some(Value::Int(5))
    );
    assert_eq!(message.body.to_kept(), Body::of_text("hi\0😀"));

    let mut out = BytesMut::new();
    let to = Recipient {
        cache: &mut ServerCache::default(),
        connection: "ID:h-1:2",
        consumer: CONSUMER_ID,
    };
    reply::dispatch(&mut out, to, &message, 1);
    assert_eq!(hex::encode(out), DISPATCH);
}

#[test]
fn commands_are_read_as_activemq_writes_them() {
    let frames = [CONNECTION, CONSUMER, ACK].map(frame);
    let commands = frames.each_ref().map(|frame| parse(frame).unwrap().command);
    let [
        Command::Connection(login),
        Command::Consumer(consumer),
        Command::Ack(ack),
    ] = &commands
    else {
        panic!("{commands:?}");
    };
    assert_eq!(
        [&login.client_id, &login.user, &login.password],
        ["id", "u", "p"]
    );
    assert!(login.is_fault_tolerant && !login.is_reconnect);
    assert!(!format!("{login:?}").contains("\"p\""));
    assert_eq!(
        (consumer.id, consumer.prefetch, &*consumer.selector),
        (CONSUMER_ID, 100, "k=5")
    );
    assert_eq!(
        (consumer.subscription.as_deref(), consumer.no_local),
        (Some("s"), true)
    );
    assert_eq!(
        (ack.consumer, ack.kind, ack.count, &*ack.cause),
        (CONSUMER_ID, AckKind::Poison, 1, "why")
    );
}

#[test]
fn a_message_that_carries_a_structure_is_not_sendable() {
    // The flag follows the value of the only property.
    let frame = frame(&SEND.replace("6b050000000500", "6b050000000501"));
    assert!(matches!(
        parse(&frame).unwrap().command,
        Command::Unsendable(..)
    ));
}

#[test]
fn nested_values_become_json_up_to_a_depth() {
    let map = hex::decode("0000000100016d0b000000010001220c0000000205000000010900010a").unwrap();
    assert_eq!(
        primitive::find(&map, "m"),
        Some(r#"{"\"":[1,"\u000a"]}"#.into())
    );
    let deep = hex::decode(format!("0000000100016d{}00", "0c00000001".repeat(10_000))).unwrap();
    for is_wanted in [false, true] {
        let error = primitive::read_map(&deep, |_| is_wanted).unwrap_err();
        assert!(error.to_string().contains("nests deeper"), "{error}");
    }
}

#[test]
fn a_compressed_body_is_cut_at_its_declared_length_and_bounded() {
    let stream = |length| miniz_oxide::deflate::compress_to_vec_zlib(&vec![7; length], 6);
    let inflated = |kind, content: Vec<u8>| {
        Body {
            is_compressed: true,
            ..Body::new(kind, content)
        }
        .inflated(LIMIT)
    };
    let declared = |length: i32, stream: Vec<u8>| [&length.to_be_bytes(), &stream[..]].concat();
    assert_eq!(
        inflated(BodyKind::Bytes, declared(3, stream(1028))).unwrap(),
        [7; 3][..]
    );
    assert_eq!(
        inflated(BodyKind::Object, stream(LIMIT)).unwrap().len(),
        LIMIT
    );
    assert!(inflated(BodyKind::Object, stream(LIMIT + 1)).is_err());
    assert!(inflated(BodyKind::Bytes, declared(i32::MAX, stream(3))).is_err());
    assert!(inflated(BodyKind::Bytes, declared(4, stream(3))).is_err());
}

fn value() -> impl Strategy<Value = Value> {
    prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Boolean),
        any::<i8>().prop_map(Value::Byte),
        any::<i16>().prop_map(Value::Short),
        any::<i32>().prop_map(Value::Int),
        any::<i64>().prop_map(Value::Long),
        (-1e9f32..1e9).prop_map(Value::Float),
        (-1e99..1e99).prop_map(Value::Double),
        proptest::char::range('\0', '\u{D7FF}').prop_map(Value::Char),
        string().prop_map(Value::String),
        Just(Value::String("😀".repeat(20_000))),
        any::<Vec<u8>>().prop_map(Value::Bytes),
    ]
}

fn string() -> impl Strategy<Value = String> {
    prop::collection::vec(any::<char>(), 0..8).prop_map(String::from_iter)
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn bodies_come_back_as_they_were(entries in prop::collection::vec((string(), value()), 0..6), words in string()) {
        let content = |body: Body| body.inflated(0).unwrap_or_default();
        let items = Vec::from_iter(entries.iter().map(|(_, value)| value.clone()));
        prop_assert_eq!(Body::read_stream(&content(Body::of_stream(&items)))?, items);
        prop_assert_eq!(Body::read_map(&content(Body::of_map(&entries)))?, entries);
        prop_assert_eq!(Body::read_text(&content(Body::of_text(&words)))?, words.as_bytes());
        prop_assert!(text::encode(&words).iter().all(|byte| (1..0xF0).contains(byte)));
    }

    #[test]
    fn an_id_that_adopts_its_text_is_spelt_as_before(text in "ID:[a:é]{0,2}(:[-+]?[019]{0,2}){2,4}") {
        let mut id = MessageId { text: Some(text.as_str().into()), ..MessageId::default() };
        id.adopt_text();
        prop_assert_eq!(&id.to_text(), &text);
    }
}

#[test]
fn a_damaged_frame_is_read_or_refused_with_its_place() {
    for original in [SEND, CONNECTION, CONSUMER, ACK].map(frame) {
        for index in 0..original.len() {
            for byte in [0, 1, 0x7F, 0x80, 0xED, 0xFF] {
                let mut damaged = original.clone();
                damaged[index] = byte;
                for input in [&damaged[..], &damaged[..index]] {
                    let error = parse(input).err();
                    assert!(
                        error.is_none_or(
                            |error| error.offset <= input.len() && !error.field.is_empty()
                        )
                    );
                }
            }
        }
    }
}

#[test]
fn bytes_behind_a_map_do_not_come_between_it_and_added_entries() {
    let entries = ["a", "b"].map(|name| (name.to_owned(), Value::Int(1)));
    let padded = [primitive::write_map(&entries[..1]), vec![0, 0, 22]].concat();
    let extended = primitive::extend_map(&padded, &entries[1..]);
    assert_eq!(primitive::read_map(&extended, |_| true).unwrap(), entries);
}

/// A `ConnectionInfo` whose id is in the slot or is put there.
fn login(slot: u16, id: Option<&str>) -> Vec<u8> {
    let name = id.map(|id| {
        [
            &[1, 120, 1],
            &(id.len() as u16).to_be_bytes()[..],
            id.as_bytes(),
        ]
        .concat()
    });
    let start = [3, 0, 0, 0, 0, 0, id.is_some().into()];
    [
        &start,
        &slot.to_be_bytes()[..],
        &name.unwrap_or_default(),
        &[0; 9],
    ]
    .concat()
}

#[test]
fn the_cache_has_only_its_slots_and_keeps_a_long_name_just_too_long() {
    let cache = &mut ClientCache::new(true);
    let long = "é".repeat(30_000);
    let mut length = |slot, id| match Request::parse(&login(slot, id), true, cache)?.command {
        Command::Connection(info) => Ok::<_, DecodeError>(info.id.len()),
        other => panic!("{other:?}"),
    };
    for slot in [255, 256, u16::MAX] {
        assert_eq!(length(slot, Some(&long)), Ok(long.len()));
    }
    assert_eq!(length(255, None), Ok(NAME_LENGTH_MAX + 2));
    for slot in [0, 256, u16::MAX] {
        let error = length(slot, None).unwrap_err().to_string();
        assert!(error.contains(&format!("slot {slot} is empty")), "{error}");
    }
}

#[test]
fn a_transactions_id_cannot_hold_another() {
    let nested = "0100 00 016f 0000000000000001"
        .repeat(100_000)
        .replace(' ', "");
    let frame = hex::decode(format!("0c0000000000{nested}")).unwrap();
    let error = Request::parse(&frame, true, &mut ClientCache::new(true)).unwrap_err();
    assert!(error.to_string().contains("type 111"), "{error}");
}

#[test]
fn a_second_dispatch_names_its_slots() {
    let frame = frame(SEND);
    let Command::Send(message, _) = parse(&frame).unwrap().command else {
        panic!();
    };
    let cache = &mut ServerCache::new(true);
    let names = [(); 2].map(|()| {
        let (connection, consumer) = ("ID:other", CONSUMER_ID);
        let mut out = BytesMut::new();
        reply::dispatch(
            &mut out,
            Recipient {
                cache,
                connection,
                consumer,
            },
            &message,
            0,
        );
        out.windows(3).filter(|it| it == b"ID:").count()
    });
    assert_eq!(names, [2, 0]);
}
