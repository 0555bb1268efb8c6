//! MQ's message headers, bodies and PCF, and every conversion of a message from any protocol.

use std::borrow::Cow;
use std::sync::LazyLock;

use bytes::{Bytes, BytesMut};
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::jms::{self, Selector, Value};
use mqgate_codecs::mq::{self, Chain, Coding, Descriptor, Encoding, Format, Reason, Rfh2, pcf};
use mqgate_codecs::openwire::{self, Destination, DestinationKind, reply};
use mqgate_codecs::{ByteOrder, Version, Wire};

use super::{NOW, Target, reach, tagged};
use crate::listeners::openwire::fuzz::seeds::scripts;
use crate::message::*;

pub const TARGET: Target = Target {
    name: "messages",
    seeds,
    body,
    landmarks: &[
        "RFH2",
        "PCF",
        "map",
        "dead letter",
        "transmission",
        "OpenWire",
    ],
};

const FROM_OPENWIRE: u8 = 0xFF;
const CCSIDS: [i32; 6] = [1208, 819, 500, 1200, 1047, 1252];

static SELECTOR: LazyLock<Selector> = LazyLock::new(|| {
    let source = "a > 1 OR JMSType = 'x' OR JMSCorrelationID LIKE 'ID:%z' OR JMSTimestamp = 1 \
        OR JMSMessageID = 'x' OR JMSXGroupSeq = 77 OR JMSExpiration = 1 OR usr.b = 1";
    Selector::parse(source).unwrap()
});

fn body(input: &[u8]) {
    match input {
        [FROM_OPENWIRE, frame @ ..] => from_openwire(frame),
        [target, rest @ ..] => {
            if let Ok((data, descriptor)) = Descriptor::parse(rest, ByteOrder::Big) {
                from_mq(descriptor, Bytes::copy_from_slice(data), (*target).into());
            }
        }
        [] => {}
    }
}

fn from_mq(mut descriptor: Descriptor, mut data: Bytes, target: usize) {
    let (coding, order) = (descriptor.coding, descriptor.coding.encoding.order());
    if let Ok(chain) = Chain::parse(coding, data.clone()) {
        for header in chain.headers.iter().filter(|it| it.is(Format::RFH2)) {
            for folder in Rfh2::parse_sound_part(header).0.folders {
                reach("RFH2");
                _ = (folder.name(), folder.parse());
            }
        }
        let (coding, joined) = chain.join();
        assert_eq!(Chain::parse(coding, joined).unwrap().body, chain.body);
    }
    if let Ok(parsed) = pcf::Pcf::parse(data.clone(), order) {
        reach("PCF");
        let written = parsed.to_bytes(coding.ccsid, order);
        let again = pcf::Pcf::parse(written, order).unwrap();
        assert_eq!(again.parameters.len(), parsed.parameters.len());
    }
    let encoding = [Encoding::BIG_ENDIAN, Encoding::LITTLE_ENDIAN][target % 2];
    let ccsid = Ccsid(CCSIDS[target / 2 % CCSIDS.len()]);
    mq::convert(coding, data.clone(), ccsid, encoding);
    if let Ok((_, message)) = Message::from_transmission(data.clone(), order, NOW) {
        reach("transmission");
        convert(&message);
    }
    mq::absorb_extension(&mut descriptor, &mut data);
    convert(&Message::from_mq(&descriptor, data, NOW));
}

fn from_openwire(frame: &[u8]) {
    let Ok(openwire::Command::Send(sent, _)) =
        openwire::Request::parse(frame, true, &mut Default::default()).map(|it| it.command)
    else {
        return;
    };
    let Ok(message) =
        Message::from_openwire(&sent, &mut Sender::new("app", "client", "ID:h-1:2"), NOW)
    else {
        return;
    };
    reach("OpenWire");
    convert(&message);
    // With IBM's properties a sender says what the bytes are, rightly or not.
    if let Ok(content) = message.to_jms()
        && !content
            .properties
            .iter()
            .any(|(name, _)| name.starts_with("JMS_IBM"))
    {
        let (descriptor, data) = to_mq(&message, Properties::All);
        let read = Message::from_mq(&descriptor, data, NOW).to_jms();
        read.expect("what the gateway writes for MQ, it can read");
    }
}

fn to_mq(message: &Message, properties: Properties) -> (Descriptor, Bytes) {
    message.to_mq(MqView {
        now: NOW,
        queue: "Q",
        backout_count: 1,
        properties,
    })
}

/// Does all that the gateway may do with a message that it has accepted.
pub fn convert(message: &Message) {
    let stored = message.to_stored();
    assert_eq!(Message::from_stored(&stored).unwrap().to_stored(), stored);
    if matches!(
        message.to_jms(),
        Ok(JmsContent {
            body: Body::Map(_),
            ..
        })
    ) {
        reach("map");
    }
    if let Some((_, original)) = message.as_dead_letter() {
        reach("dead letter");
        to_mq(&original, Properties::All);
    }
    for properties in [Properties::All, Properties::None, Properties::Compatible] {
        to_mq(message, properties);
    }
    _ = (message.matches(&SELECTOR, 0), message.units(Some("a")));
    let reporter = Reporter {
        manager: "QM1",
        now: NOW,
    };
    for report in [Report::Delivery, Report::Exception(Reason::Q_FULL)] {
        if let Some(report) = message.report(report, reporter) {
            to_mq(&report, Properties::All);
        }
    }
    // The gap before an offset is filled with zeros, and it is the broker that bounds that.
    if message.is_plain_mq()
        && message.envelope.grouping.offset < 1 << 16
        && let [first, others @ ..] = &*message.clone().split(&message.cuts(512))
    {
        first.joined_with(others.iter().cloned().map(Box::new));
    }
    let view = OpenWireView {
        takes_senders_id: true,
        id: Default::default(),
        destination: Cow::Owned(Destination::new(DestinationKind::Queue, "Q")),
        manager: "QM1",
        spell: &|_| None,
        takes_raw: true,
    };
    if let Ok(converted) = message.to_openwire(view) {
        let to = reply::Recipient {
            cache: &mut Default::default(),
            connection: "ID:c",
            consumer: Default::default(),
        };
        reply::dispatch(&mut BytesMut::new(), to, &converted, 0);
        if !converted.properties.is_empty() && !matches!(message.content, Content::OpenWire(_)) {
            openwire::primitive::read_map(&converted.properties, |_| true).unwrap();
        }
    }
    crate::bridges::fuzz::send(message);
}

/// One of each type.
pub fn values() -> Vec<(String, Value)> {
    let values = [
        Value::Int(1),
        Value::String("é<&\u{1F600}".into()),
        Value::Boolean(true),
        Value::Byte(-1),
        Value::Short(2),
        Value::Long(1 << 40),
        Value::Float(1.5),
        Value::Double(1e100),
        Value::Char('c'),
        Value::Bytes(vec![0, 255]),
        Value::Null,
    ];
    ('a'..).map(String::from).zip(values).collect()
}

pub fn samples() -> Vec<Message> {
    let bodies = [
        Body::Text("text é".into()),
        Body::Bytes("bytes".into()),
        Body::Map(values()),
        Body::Stream(values().into_iter().map(|(_, value)| value).collect()),
    ];
    let message = |body| {
        let mut content = JmsContent::new(body);
        content.properties = values()[..8].to_vec();
        content.properties.extend([
            (jms::UNIT_OF_WORK.into(), "w".into()),
            (jms::UNIT_OF_WORK_SEQUENCE.into(), Value::Int(1)),
            (jms::IS_UNIT_OF_WORK_END.into(), Value::Boolean(true)),
        ]);
        (content.correlation_id, content.jms_type) = (Some("c".into()), Some("type".into()));
        let envelope = Envelope {
            reply_to: Address::local("D"),
            reports: mq::ReportOptions::COD_WITH_DATA | mq::ReportOptions::EXCEPTION_WITH_FULL_DATA,
            ..Envelope::default()
        };
        Message::from_jms(envelope, content)
    };
    bodies.map(message).into()
}

pub fn mq_samples() -> Vec<(Descriptor, Bytes)> {
    let mut samples = Vec::from_iter(samples().iter().map(|it| to_mq(it, Properties::All)));
    let (text, data) = samples[0].clone();
    let mut behind = |format, header: &dyn Fn(&mut BytesMut)| {
        let (mut descriptor, mut out) = (text, BytesMut::new());
        descriptor.coding = Coding::utf8(format);
        header(&mut out);
        out.extend_from_slice(&data);
        samples.push((descriptor, out.freeze()));
    };
    behind(Format::DEAD_LETTER, &|out| {
        let header = mq::DeadLetterHeader {
            next: text.coding,
            ..Default::default()
        };
        header.write(out, ByteOrder::Big);
    });
    behind(Format::TRANSMISSION, &|out| {
        let mut header = mq::TransmissionHeader::default();
        (header.queue, header.descriptor.coding) = (mq::Name::new("Q"), text.coding);
        header.write(out, ByteOrder::Big);
    });
    let (mut grouped, mut extended) = (text, data);
    (grouped.version, grouped.grouping.flags) = (Version(2), mq::MessageFlags::IN_GROUP);
    mq::prefix_extension(&mut grouped, &mut extended);
    samples.push((grouped, extended));
    samples
}

/// Formats that no client of the seeds puts.
fn rare_samples() -> Vec<(Descriptor, Bytes)> {
    let text = || pcf::Text {
        ccsid: Ccsid::UTF_8,
        bytes: "text".into(),
    };
    let parameter = |value| pcf::Parameter {
        id: pcf::ParameterId(2016),
        value,
    };
    let values = [
        pcf::Value::Integers(vec![1, 2]),
        pcf::Value::Longs(vec![3]),
        pcf::Value::Texts(vec![text(), text()]),
        pcf::Value::Bytes("b".into()),
        pcf::Value::TextFilter(pcf::Operator(2), text()),
        pcf::Value::Group(vec![parameter(pcf::Value::Text(text()))]),
    ];
    let command = pcf::Pcf {
        parameters: values.map(parameter).into(),
        ..Default::default()
    };
    let header = |eyecatcher: &[u8], length: u8| {
        let start = [0, 0, 0, 1, 0, 0, 0, length, 0, 0, 1, 17, 0, 0, 4, 184];
        let mut header = [eyecatcher, &start, &Format::STRING.0].concat();
        header.resize(usize::from(length) + 4, b' ');
        Bytes::from(header)
    };
    let samples = [
        (
            Format::ADMIN,
            command.to_bytes(Ccsid::UTF_8, ByteOrder::Big),
        ),
        (Format::RFH, header(b"RFH ", 40)),
        (Format::CICS, header(b"CIH ", 164)),
        (Format::IMS, header(b"IIH ", 84)),
        (Format::IMS_SEGMENTS, b"\0\x08\0\0text"[..].into()),
        (Format::STRING, "text é".into()),
    ];
    let described = |(format, data)| {
        let descriptor = Descriptor {
            coding: Coding::utf8(format),
            ..Descriptor::default()
        };
        (descriptor, data)
    };
    samples.map(described).into()
}

/// Each is a descriptor and its data.
pub fn files() -> Vec<Vec<u8>> {
    let file = |(descriptor, data): (Descriptor, Bytes)| {
        let mut out = BytesMut::new();
        descriptor.write(&mut out, ByteOrder::Big);
        [&out[..], &data].concat()
    };
    mq_samples()
        .into_iter()
        .chain(rare_samples())
        .map(file)
        .collect()
}

fn seeds() -> Vec<Vec<u8>> {
    let sends = scripts().concat().into_iter();
    let sends = sends.filter(|step| matches!(step[..], [_, 23..=28, ..]));
    (files()
        .into_iter()
        .zip(0..)
        .map(|(file, target)| tagged(target, file)))
    .chain(sends.map(|step| tagged(FROM_OPENWIRE, &step[1..])))
    .collect()
}
