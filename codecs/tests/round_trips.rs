//! Seeded property tests: what is parsed encodes to the same bytes, however the input is cut, and
//! no input makes a parser panic.
#![cfg(test)]

mod support;

use std::fmt::Debug;

use bytes::{Bytes, BytesMut};
use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::markup::Element;
use mqgate_codecs::mq::*;
use mqgate_codecs::{ByteOrder, DecodeError, Problem, Version, Wire, length_field};
use proptest::collection::vec;
use proptest::prelude::*;
use support::check;

const FAP_LEVEL: u8 = 12;
/// Where `flows` has its MQPUT.
const PUT: usize = 10;

fn orders() -> impl Strategy<Value = ByteOrder> {
    prop_oneof![Just(ByteOrder::Big), Just(ByteOrder::Little)]
}

fn encoded(value: &impl Wire, order: ByteOrder) -> BytesMut {
    let mut out = BytesMut::new();
    value.write(&mut out, order);
    out
}

/// Keeps the first `kept` bytes of the example, which hold its eyecatcher and version, and makes
/// the rest random.
fn check_layout<T: Wire + Debug>(example: T, kept: usize, length: usize) {
    check(
        8,
        (orders(), vec(any::<u8>(), length)),
        |(order, mut bytes)| {
            let start = encoded(&example, order);
            assert_eq!(start.len(), length, "{example:?}");
            bytes[..kept].copy_from_slice(&start[..kept]);
            let (rest, parsed) = T::parse(&bytes, order).unwrap();
            assert!(rest.is_empty());
            assert_eq!(encoded(&parsed, order), bytes);
            for cut in 0..length {
                let error = DecodeError::from(T::parse(&bytes[..cut], order).unwrap_err());
                assert_eq!(error.problem, Problem::Truncated);
                assert!(
                    !error.structure.is_empty() && !error.field.is_empty() && error.offset <= cut,
                    "{error}"
                );
            }
        },
    );
}

macro_rules! check_versions {
    ($($layout:ident: $lengths:expr),+ $(,)?) => {$(
        for (version, length) in (1..).zip($lengths) {
            check_layout($layout { version: Version(version), ..Default::default() }, 8, length);
        }
    )+};
}

#[test]
fn every_layout_has_its_known_length_and_round_trips_in_both_byte_orders() {
    check_versions! {
        Descriptor: [324, 364],
        ObjectDescriptor: [168, 200, 336, 400],
        PutOptions: [128, 152, 176],
        GetOptions: [72, 80, 100, 112],
        OpenExtras: [28, 84],
        SpiOpenOptions: [32, 88, 88],
        DeadLetterHeader: [172],
        PutStatus: [224, 272],
        SubscriptionDescriptor: [312],
        SpiSubscribeOptions: [196],
        RetainedOptions: [16],
    }
    for (fap_level, length) in [(3, 44), (4, 102), (7, 128), (9, 160), (12, 208), (17, 240)] {
        check_layout(
            InitialData {
                fap_level,
                ..Default::default()
            },
            5,
            length,
        );
    }
    check_layout(DescriptorExtension::default(), 8, 72);
    check_layout(Rfh2Start::default(), 8, 36);
    check_layout(UserId::default(), 4, 132);
    check_layout(CredentialLengths::default(), 4, 24);
    check_layout(Status::default(), 4, 8);
    check_layout(SocketAction::default(), 0, 20);
    check_layout(ConnectStart::default(), 0, 120);
    check_layout(ConnectOptions::default(), 4, 36);
    check_layout(ApiHeader::default(), 0, 16);
    check_layout(SpiNotify::default(), 0, 32);
    check_layout(VerbSupport::default(), 0, 20);
    check_layout(Notification::default(), 0, 16);
    check_layout(PieceHeader::default(), 0, 24);
    check_layout(PushSummary::default(), 0, 30);
    check_layout(RequestMessages::default(), 36, 40);
    let selection = Selection {
        matching: MatchOptions::all(),
        ..Default::default()
    };
    check_layout(
        RequestMessages {
            flags: RequestFlags::NEW_SELECTION,
            selection,
            ..Default::default()
        },
        64,
        152,
    );
}

#[test]
fn an_error_names_the_structure_the_field_and_the_offset() {
    let error = |bytes: &[u8]| {
        DecodeError::from(Descriptor::parse(bytes, ByteOrder::Big).unwrap_err()).to_string()
    };
    let mut bytes = encoded(&Descriptor::default(), ByteOrder::Big);
    assert_eq!(
        error(&bytes[..80]),
        "MQMD.correlation_id at offset 72: the input ends here"
    );
    assert_eq!(
        error(&bytes[..310]),
        "MQMD.origin.date at offset 304: the input ends here"
    );
    bytes[7] = 3;
    assert_eq!(
        error(&bytes),
        "MQMD.version at offset 4: 3 is not between 1 and 2"
    );
    assert_eq!(
        error(b"OD  "),
        r#"MQMD.eyecatcher at offset 0: expected "MD  ", found "OD  ""#
    );
}

fn flows(data: &[u8]) -> Vec<Flow> {
    let data = Bytes::copy_from_slice(data);
    let length = length_field(data.len());
    let put = Put {
        length,
        data: data.clone(),
        ..Default::default()
    };
    let block = Block {
        version: 1,
        content: data.clone(),
    };
    let attributes = Attributes {
        selectors: vec![3, 2016],
        integer_count: 1,
        character_count: length,
        integers: vec![7],
        characters: data.clone(),
    };
    let mut subscribe = Subscribe::default();
    subscribe
        .subscription
        .set_strings(["a/b", "name", "", "n > 1", "a/b"]);
    let calls = [
        Call::Connect(Connect {
            options: Some(Default::default()),
            tags: data.clone(),
            ..Default::default()
        }),
        Call::Open(Open {
            extras: Some(Default::default()),
            ..Default::default()
        }),
        Call::Put(put.clone()),
        Call::Put1(Object::default(), put),
        Call::Get(Get::default()),
        Call::Set(Some(attributes)),
        Call::Spi(Spi {
            start: SpiStart::default(),
            letter: b'Q',
            in_out: block.clone(),
            one_way: block,
        }),
        Call::Close(Some(CloseOptions::DELETE)),
        Call::Status(StatusCall::default()),
        Call::Subscribe(subscribe),
        Call::RequestRetained(RetainedRequest::default()),
        Call::Commit,
        Call::Backout,
        Call::Disconnect,
    ];
    let short = data.slice(..data.len().min(9));
    let start = PushStart {
        queue_name: short.clone(),
        ..Default::default()
    };
    let header = PieceHeader {
        length: length_field(short.len()),
        ..Default::default()
    };
    let mut flows = vec![
        Flow::Credentials(Credentials {
            authentication_type: 1,
            user: short.clone(),
            password: Secret(short.clone()),
        }),
        Flow::AsyncMessage(AsyncMessage {
            header,
            start: Some(start),
            data: short,
        }),
        Flow::Heartbeat,
        Flow::Resync(Sequence {
            length: 8,
            number: 7,
        }),
        Flow::Reset(Sequence {
            length: 8,
            number: 9,
        }),
        Flow::Message(
            Piece::cut(7, &Bytes::from_static(b"message"), 1024)
                .next()
                .unwrap()
                .1,
        ),
        Flow::Status(None),
    ];
    let xid = mqgate_codecs::jms::Xid {
        format: 7,
        global: data.iter().copied().take(64).collect(),
        branch: vec![1],
    };
    flows.push(Flow::Xa(
        Direction::Request,
        XaCall {
            kind: SegmentType::XA_PREPARE,
            header: XaHeader::default(),
            body: XaBody::Branch(xid),
        },
    ));
    flows.extend(calls.map(|call| Flow::Call(Direction::Request, ApiHeader::default(), call)));
    flows
}

fn segment(flow: &Flow, order: ByteOrder, address: Address) -> Segment {
    let (kind, body) = flow.encode(order, FAP_LEVEL);
    Segment {
        unit_of_work: Default::default(),
        address,
        order,
        kind,
        control: Control::WHOLE,
        body,
    }
}

fn read_all<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<Flow>, DecodeError> {
    let (mut input, mut reassembler, mut flows) =
        (BytesMut::new(), Reassembler::default(), Vec::new());
    for chunk in chunks {
        input.extend_from_slice(chunk);
        while let Some(segment) = Segment::split_from(&mut input, 512)? {
            if let Some(whole) = reassembler.push(segment, 4096)? {
                flows.push(Flow::parse(&whole, FAP_LEVEL)?);
            }
        }
    }
    Ok(flows)
}

#[test]
fn flows_survive_segmentation_and_a_cut_at_every_byte() {
    let addresses = prop_oneof![
        Just(Address::Channel),
        any::<(u32, u32)>().prop_map(|(id, request)| Address::Conversation { id, request })
    ];
    check(
        8,
        (orders(), addresses, vec(any::<u8>(), 0..900)),
        |(order, address, data)| {
            for flow in flows(&data) {
                let mut stream = BytesMut::new();
                segment(&flow, order, address).write(&mut stream, 512);
                let expected = Ok(vec![flow]);
                assert_eq!(read_all(stream.chunks(1)), expected);
                for cut in 0..stream.len() {
                    assert_eq!(read_all([&stream[..cut], &stream[cut..]]), expected);
                }
            }
        },
    );
}

#[test]
fn calls_of_two_conversations_may_interleave() {
    let put = |byte| flows(&[byte; 1500]).swap_remove(PUT);
    let streams = [1, 3].map(|id| {
        let mut stream = BytesMut::new();
        segment(
            &put(id as u8),
            ByteOrder::Little,
            Address::Conversation { id, request: 0 },
        )
        .write(&mut stream, 512);
        stream
    });
    let mixed = streams[0]
        .chunks(512)
        .zip(streams[1].chunks(512))
        .flat_map(<[_; 2]>::from);
    assert_eq!(read_all(mixed).unwrap(), [put(1), put(3)]);
}

#[test]
fn a_length_over_the_limit_is_refused_before_its_bytes_come() {
    let error = read_all([b"TSH \xFF\xFF\xFF\xFF".as_slice()]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "TSH.length at offset 4: 4294967295 is not between 28 and 512"
    );
    let mut stream = BytesMut::new();
    segment(&flows(&[0; 5000])[PUT], ByteOrder::Big, Address::Channel).write(&mut stream, 512);
    assert_eq!(
        read_all([&stream[..]]).unwrap_err().structure,
        "segmented call"
    );
}

#[test]
fn damaged_flows_and_headers_give_errors_and_never_panic() {
    let errors = std::cell::Cell::new(0);
    let folders = vec![Folder("<usr><a dt='i4'>1</a><b>&amp;é</b></usr>".into())];
    let chain = Chain {
        headers: vec![Rfh2 { folders }.to_header()],
        body_coding: Coding::utf8(Format::STRING),
        body: "text".into(),
    };
    let edits = vec(
        (
            any::<prop::sample::Index>(),
            prop_oneof![Just(0xFF), Just(0x7F), any::<u8>()],
        ),
        1..6,
    );
    check(500, (orders(), edits), |(order, edits)| {
        let damaged = |bytes: &[u8]| {
            let mut bytes = bytes.to_vec();
            edits
                .iter()
                .for_each(|(index, byte)| *index.get_mut(&mut bytes) = *byte);
            bytes
        };
        for flow in flows(b"data") {
            let mut stream = BytesMut::new();
            segment(&flow, order, Address::Channel).write(&mut stream, 512);
            errors.set(errors.get() + usize::from(read_all([&damaged(&stream)[..]]).is_err()));
        }
        let (coding, data) = chain.join();
        for header in Chain::parse(coding, damaged(&data).into())
            .iter()
            .flat_map(|chain| &chain.headers)
        {
            for folder in Rfh2::parse(header).unwrap_or_default().folders {
                errors.set(errors.get() + usize::from(folder.parse().is_err()));
            }
        }
    });
    assert!(errors.get() > 1000, "{errors:?}");
}

fn values() -> impl Strategy<Value = Value> {
    prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Boolean),
        any::<i8>().prop_map(Value::Byte),
        any::<i16>().prop_map(Value::Short),
        any::<i32>().prop_map(Value::Int),
        any::<i64>().prop_map(Value::Long),
        (any::<f32>() | prop::num::f32::INFINITE).prop_map(Value::Float),
        (any::<f64>() | prop::num::f64::INFINITE).prop_map(Value::Double),
        any::<char>().prop_map(Value::Char),
        "[ <>&;#x0'\"\r\n\t\0é😀a]*".prop_map(Value::String),
        vec(any::<u8>(), 0..9).prop_map(Value::Bytes),
    ]
}

#[test]
fn typed_properties_round_trip_through_an_rfh2_behind_a_dead_letter_header() {
    check(
        300,
        vec(("[a-zé][a-z0-9_.]{0,6}", values()), 1..8),
        |properties| {
            let usr = Element::group(
                "usr",
                properties
                    .iter()
                    .map(|(name, value)| Element::leaf(name, value.clone()))
                    .collect(),
            );
            let rfh2 = Rfh2 {
                folders: vec![Folder::from(&usr)],
            }
            .to_header();
            let dead_letter = DeadLetterHeader {
                reason: Reason::Q_FULL,
                ..Default::default()
            };
            let headers = vec![Header::of(Format::DEAD_LETTER, &dead_letter), rfh2];
            let (coding, data) = Chain {
                headers,
                body_coding: Coding::utf8(Format::STRING),
                body: "text".into(),
            }
            .join();

            let chain = Chain::parse(coding, data).unwrap();
            assert_eq!(
                chain.headers[0]
                    .read::<DeadLetterHeader>()
                    .unwrap()
                    .next
                    .format,
                Format::RFH2
            );
            assert_eq!(chain.headers[1].bytes.len() % 4, 0);
            assert_eq!(
                Rfh2::parse(&chain.headers[1]).unwrap().folders[0]
                    .parse()
                    .unwrap(),
                usr
            );
            assert_eq!(
                (chain.body_coding.format, &chain.body[..]),
                (Format::STRING, &b"text"[..])
            );
        },
    );
}

#[test]
fn folders_are_read_as_other_programs_write_them() {
    let text = "<usr> <a dt=\"int\" >7</a>\n<b xsi:nil='true'/><c></c><d> A&apos;&#65;& </d><g><e dt='boolean'>1</e></g></usr>\0junk";
    let usr = Element::parse("folder", text).unwrap();
    let values = ["a", "b", "c", "d"].map(|name| usr.child_value(name).unwrap().clone());
    assert_eq!(
        values,
        [Value::Long(7), Value::Null, "".into(), " A'A& ".into()]
    );
    assert_eq!(
        usr.children()[4].child_value("e"),
        Some(&Value::Boolean(true))
    );

    let error = |text: &str| Element::parse("folder", text).unwrap_err().to_string();
    assert_eq!(
        error("<u><a dt='i1'>300</a></u>"),
        r#"folder.markup at offset 3: the value of "a" does not fit its type"#
    );
    assert_eq!(
        error("<u><a>1</b></u>"),
        r#"folder.markup at offset 7: expected the end of "a""#
    );
    assert!(error(&"<a>".repeat(100_000)).ends_with("elements nest more than 32 deep"));
}
