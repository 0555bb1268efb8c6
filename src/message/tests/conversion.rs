use std::time::Duration;

use fastrand::Rng;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::jms::{
    GROUP_ID, GROUP_SEQUENCE, IS_UNIT_OF_WORK_END, UNIT_OF_ORDER, UNIT_OF_WORK,
    UNIT_OF_WORK_SEQUENCE, Value,
};
use mqgate_codecs::mq::DeadLetterHeader;

use super::*;

const JMS_TEXT: &str = "<mcd><Msd>jms_text</Msd></mcd>";

#[test]
fn mq_data_leaves_on_mq_as_it_arrived_even_if_it_is_malformed() {
    let broken_header = from_mq(&[], Coding::utf8(Format::RFH2), b"RFH not really");
    let broken_folder = mq_text(&["<usr><a></usr>"], "x");
    for message in [&broken_header, &broken_folder] {
        assert_eq!(message.to_jms().unwrap_err().reason(), Reason::RFH_ERROR);
        assert_eq!(message.units(None), Units::default());
    }
    for message in [broken_header, broken_folder, mq_text(&[JMS_TEXT], "x")] {
        let stored = Message::from_stored(&message.to_stored()).unwrap();
        assert_eq!(through_mq(&stored, Properties::All), message);
    }
}

#[test]
fn folders_become_headers_and_typed_properties() {
    let folders = [
        "<mcd><Msd>jms_text</Msd><Type>order</Type></mcd>",
        "<jms><Dst>queue:///Q</Dst><Tms>17</Tms><Cid>mine</Cid><Gid>g</Gid><Seq>2</Seq></jms>",
        "<usr><s>a &lt; b</s><n dt='i4'>-7</n><yes dt='boolean'>1</yes><BEA_UnitOfOrder>u</BEA_UnitOfOrder></usr>",
    ];
    let message = mq_text(&folders, "hello");
    let properties = [
        (GROUP_ID, "g".into()),
        (GROUP_SEQUENCE, Value::Int(2)),
        ("s", "a < b".into()),
        ("n", Value::Int(-7)),
        ("yes", Value::Boolean(true)),
        (UNIT_OF_ORDER, "u".into()),
    ];
    let expected = JmsContent {
        message_id: Some(id_to_text(&Id::new(b"original"))),
        correlation_id: Some("mine".into()),
        jms_type: Some("order".into()),
        timestamp: Some(Timestamp(17)),
        properties: properties
            .map(|(name, value)| (name.to_owned(), value))
            .into(),
        ..JmsContent::new(text_body("hello"))
    };
    assert_eq!(message.to_jms().unwrap(), expected);
    assert_eq!(message.units(None).order.as_deref(), Some("u"));
}

#[test]
fn without_an_rfh2_the_format_says_whether_the_body_is_text() {
    let body = |format| {
        from_mq(&[], Coding::utf8(format), b"x")
            .to_jms()
            .unwrap()
            .body
    };
    assert_eq!(body(Format::STRING), text_body("x"));
    assert_eq!(body(Format::NONE), Body::Bytes("x".into()));
}

#[test]
fn text_is_decoded_in_its_own_character_set() {
    let decode = |ccsid, bytes: &[u8]| {
        let coding = Coding {
            ccsid: Ccsid(ccsid),
            ..Coding::utf8(Format::STRING)
        };
        let content = from_mq(&[JMS_TEXT], coding, bytes).to_jms().unwrap();
        content
            .text(bytes)
            .map(String::from)
            .map_err(|error| error.reason())
    };
    assert_eq!(decode(819, b"\xe9"), Ok("é".into()));
    assert_eq!(decode(1200, b"\0H\0i"), Ok("Hi".into()));
    assert_eq!(decode(1208, b"\xe9"), Err(Reason::NOT_CONVERTED));
    assert_eq!(decode(60_000, b"x"), Err(Reason::SOURCE_CCSID_ERROR));
}

#[test]
fn properties_are_stripped_as_the_getter_asks() {
    let own = "<app content='properties'><a>1</a></app>";
    let other = "<data><a>1</a></data>";
    for (folders, wanted, kept) in [
        (
            &[JMS_TEXT, own][..],
            Properties::Compatible,
            &[JMS_TEXT, own][..],
        ),
        (&[own], Properties::Compatible, &[]),
        (&[JMS_TEXT, own], Properties::None, &[]),
        (&[JMS_TEXT, other], Properties::None, &[other]),
    ] {
        assert_eq!(
            through_mq(&mq_text(folders, "x"), wanted),
            mq_text(kept, "x"),
            "{folders:?}"
        );
    }
    let from_jms = Message::from_jms(Envelope::default(), JmsContent::new(text_body("x")));
    assert_eq!(
        through_mq(&from_jms, Properties::None).content,
        mq_text(&[], "x").content
    );
}

#[test]
fn a_dead_letter_has_its_header_in_front_of_the_unchanged_data() {
    let original = mq_text(&[JMS_TEXT], "x");
    let mut letter = original.clone();
    letter.envelope.dead_letter = Some(Box::new(DeadLetter {
        reason: Reason::Q_FULL,
        destination: Address {
            queue: "Q".into(),
            manager: "QM1".into(),
        },
        origin: Origin::default(),
    }));
    let (descriptor, data) = letter.to_mq(view(Properties::All));
    let chain = Chain::parse(descriptor.coding, data.clone()).unwrap();
    let header: DeadLetterHeader = chain.headers[0].read().unwrap();
    assert_eq!(descriptor.coding.format, Format::DEAD_LETTER);
    assert_eq!(
        (header.reason, header.queue.name(), header.manager.name()),
        (Reason::Q_FULL, "Q".into(), "QM1".into())
    );
    let rest = data.slice(DeadLetterHeader::LENGTH..);
    assert_eq!(
        Content::Mq {
            coding: header.next,
            data: rest
        },
        original.content
    );
    assert!(through_mq(&letter, Properties::All).is_in_transit());
}

#[test]
fn expiry_counts_down_in_tenths_and_never_shows_zero() {
    let descriptor = Descriptor {
        expiry: 50,
        ..Descriptor::default()
    };
    let message = Message::from_mq(&descriptor, Bytes::new(), NOON);
    for (milliseconds, tenths) in [(0, 50), (1050, 40), (9000, 1)] {
        let now = NOON + Duration::from_millis(milliseconds);
        assert_eq!(
            message
                .to_mq(MqView {
                    now,
                    ..view(Properties::All)
                })
                .0
                .expiry,
            tenths
        );
    }
    assert_eq!(mq_text(&[], "").to_mq(view(Properties::All)).0.expiry, -1);
}

#[test]
fn units_are_read_alike_on_either_protocol() {
    let mut content = JmsContent::new(Body::Empty);
    let part = |sequence, is_end| {
        Some(Part {
            unit: "w".into(),
            sequence,
            is_end,
        })
    };
    for (name, value, order, work) in [
        ("other", "x".into(), None, None),
        (GROUP_ID, "g".into(), Some("g"), None),
        (UNIT_OF_WORK, "w".into(), None, part(0, false)),
        (UNIT_OF_WORK_SEQUENCE, Value::Int(2), None, part(2, false)),
        (
            IS_UNIT_OF_WORK_END,
            Value::Boolean(true),
            None,
            part(2, true),
        ),
        (UNIT_OF_ORDER, "k".into(), Some("k"), part(2, true)),
    ] {
        content.properties.push((name.into(), value));
        let message = Message::from_jms(Envelope::default(), content.clone());
        let expected = Units {
            order: order.map(str::to_owned),
            work,
            redelivery_limit: None,
        };
        assert_eq!(message.units(Some(GROUP_ID)), expected);
        assert_eq!(
            through_mq(&message, Properties::All).units(Some(GROUP_ID)),
            expected
        );
    }
}

fn random_text(random: &mut Rng) -> String {
    let pieces = [
        "a", " ", "<", "</usr>", "&", "&amp;", "\"", "'", "\0", "\r\n", "é", "😀", ".", "ID:",
    ];
    (0..random.usize(..5))
        .map(|_| random.choice(pieces).unwrap())
        .collect()
}

fn random_value(random: &mut Rng) -> Value {
    let float = |value: f64| {
        if value.is_nan() {
            f64::NEG_INFINITY
        } else {
            value
        }
    };
    match random.u8(..11) {
        0 => Value::Null,
        1 => Value::Boolean(random.bool()),
        2 => Value::Byte(random.i8(..)),
        3 => Value::Short(random.i16(..)),
        4 => Value::Int(random.i32(..)),
        5 => Value::Long(random.i64(..)),
        6 => Value::Float(float(f32::from_bits(random.u32(..)).into()) as f32),
        7 => Value::Double(float(f64::from_bits(random.u64(..)))),
        8 => Value::Char(random_text(random).chars().next().unwrap_or('x')),
        9 => Value::Bytes(random_text(random).into()),
        _ => Value::String(random_text(random)),
    }
}

pub(super) fn random_message(random: &mut Rng) -> Message {
    let pairs = |random: &mut Rng| {
        let numbers = 0..random.usize(..4);
        Vec::from_iter(numbers.map(|number| {
            (
                format!("{}{number}", random_text(random)),
                random_value(random),
            )
        }))
    };
    let data = Bytes::from(random_text(random).repeat(random.usize(..40)));
    let body = match random.u8(..6) {
        0 => Body::Empty,
        1 => Body::Text(data),
        2 => Body::Bytes(data),
        3 => Body::Object(data),
        4 => Body::Map(pairs(random)),
        _ => Body::Stream(pairs(random).into_iter().map(|(_, value)| value).collect()),
    };
    let id = |random: &mut Rng| match random.u8(..3) {
        0 => None,
        1 => Some(id_to_text(&Id::new(&random.u64(1..).to_be_bytes()))),
        _ => Some(random_text(random).repeat(random.usize(1..9))),
    };
    let content = JmsContent {
        message_id: id(random),
        correlation_id: id(random),
        jms_type: random.bool().then(|| random_text(random)),
        timestamp: random.bool().then_some(NOON),
        properties: pairs(random),
        ..JmsContent::new(body)
    };
    let envelope = Envelope {
        message_id: Id::new(b"made"),
        persistent: random.bool(),
        ..Envelope::default()
    };
    Message::from_jms(envelope, content)
}

#[test]
fn any_jms_message_comes_back_from_mq_and_from_the_store_as_it_was() {
    let mut random = Rng::with_seed(1);
    for _ in 0..2000 {
        let message = random_message(&mut random);
        let returned = through_mq(&message, Properties::All);
        assert_eq!(returned.envelope, message.envelope);
        assert_eq!(returned.to_jms(), message.to_jms());
        assert_eq!(Message::from_stored(&message.to_stored()).unwrap(), message);
    }
}

#[test]
fn damaged_data_converts_or_is_refused_and_still_leaves_on_mq() {
    let mut random = Rng::with_seed(2);
    let mut refused = 0;
    for _ in 0..2000 {
        let (descriptor, data) = random_message(&mut random).to_mq(view(Properties::All));
        let mut data = data.to_vec();
        let position = random.usize(..data.len());
        data[position] = random.u8(..);
        data.truncate(random.usize(position..2 * data.len()));
        let mut message = Message::from_mq(&descriptor, data.clone().into(), NOON);
        message.envelope.reports = ReportOptions::COA_WITH_DATA;
        refused += usize::from(message.to_jms().is_err());
        assert!(message.reduced_for(Report::Arrival).is_some());
        assert!(message.to_mq(view(Properties::None)).1.len() <= data.len() + 4);
        assert_eq!(message.to_mq(view(Properties::All)).1, data);
    }
    assert!((1..2000).contains(&refused), "{refused}");
}

#[test]
fn empty_values_have_a_length_and_a_size() {
    let content = JmsContent::new(Body::Stream(vec!["".into(); 1000]));
    let message = Message::from_jms(Envelope::default(), content);
    assert_eq!(message.length(), 1000);
    assert!(message.size() >= 1000 * size_of::<Value>());
}
