//! The small languages: selectors, MQSC, markup, character sets, patterns and ids.

use mqgate_codecs::ByteOrder;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::jms::{Selector, Value};
use mqgate_codecs::mq::markup::Element;
use mqgate_codecs::mqsc;
use mqgate_codecs::openwire::{Destination, DestinationKind};

use super::connections::ADDRESS;
use super::{Target, messages, reach, tagged};
use crate::broker::{TopicFilter, Wildcards};
use crate::message::{self, DeliveryId, long_id};
use crate::security::{AddressPattern, CipherSpec, NamePattern, Password};

pub const TARGET: Target = Target {
    name: "texts",
    seeds,
    body,
    landmarks: &["selector", "MQSC", "markup", "character set"],
};

const SELECTOR: u8 = 0;
const MQSC: u8 = 1;
const MARKUP: u8 = 2;
const CHARACTERS: u8 = 3;
const WORDS: u8 = 4;

fn body(input: &[u8]) {
    let Some((tag, bytes)) = input.split_first() else {
        return;
    };
    let text = &*String::from_utf8_lossy(bytes);
    match *tag {
        SELECTOR => selector(text),
        MQSC if mqsc::parse(text).iter().any(Result::is_ok) => reach("MQSC"),
        MARKUP => markup(text),
        CHARACTERS => characters(bytes),
        WORDS => words(text),
        _ => {}
    }
}

fn selector(text: &str) {
    let values = messages::values();
    let lookup = |name: &str| Some(values.iter().find(|it| it.0 == name)?.1.clone());
    let Ok(selector) = Selector::parse(text) else {
        return;
    };
    reach("selector");
    _ = selector.required_id("JMSCorrelationID");
    let is_match = selector.matches(lookup);
    if let Ok(opposite) = Selector::parse(&format!("NOT ({text})")) {
        assert!(!(is_match && opposite.matches(lookup)));
    }
}

fn markup(text: &str) {
    if let Ok(element) = Element::parse("folder", text) {
        reach("markup");
        let written = element.to_text();
        assert_eq!(
            Element::parse("folder", &written).unwrap().to_text(),
            written
        );
    }
}

fn characters(input: &[u8]) {
    let [high, low, order, bytes @ ..] = input else {
        return;
    };
    let ccsid = Ccsid(u16::from_be_bytes([*high, *low]).into());
    let order = [ByteOrder::Big, ByteOrder::Little][usize::from(order % 2)];
    if let Ok(text) = ccsid.decode(bytes, order) {
        reach("character set");
        _ = ccsid.encode(&text, order).unwrap();
    }
    _ = Ccsid::UTF_8.transcode(bytes, order, ccsid, order);
    _ = crate::config::read_text(bytes);
}

fn words(text: &str) {
    let (first, second) = text.split_once('\n').unwrap_or((text, text));
    for wildcards in [
        Wildcards::Levels,
        Wildcards::Characters,
        Wildcards::Segments,
    ] {
        let text = first.to_owned();
        let filter = TopicFilter { text, wildcards };
        _ = (filter.is_literal(), filter.covers(second));
    }
    if let Ok(pattern) = first.parse::<AddressPattern>() {
        pattern.matches(second.parse().unwrap_or(ADDRESS));
    }
    _ = (first.parse::<NamePattern>(), first.parse::<CipherSpec>());
    _ = (
        Password::hashed(first),
        crate::admin::is_loopback_name(first),
    );
    if let Ok(id) = first.parse::<DeliveryId>() {
        assert_eq!(id.to_string().parse().ok(), Some(id));
    }
    if let Some(value) = Value::from_text(first, second) {
        let again = Value::from_text(value.type_name(), &value.to_text());
        assert_eq!(again.map(|it| it.to_text()), Some(value.to_text()));
    }
    let id = message::id_from_text(first);
    assert_eq!(message::parse_id(&message::id_to_text(&id)), Some(id));
    if let Some(id) = message::parse_id(first) {
        long_id::unfold(&id, |_| long_id::stem_of(first));
    }
    let destination = Destination::new(DestinationKind::Queue, first);
    _ = (
        message::queue_address(&destination),
        message::topic_string(&destination),
    );
    crate::config::fuzz::values(first, second);
}

fn seeds() -> Vec<Vec<u8>> {
    let texts = [
        (
            SELECTOR,
            "a BETWEEN -1 AND 2.5e3 AND (b LIKE '_!%%' ESCAPE '!' OR b NOT IN ('x', 'it''s'))",
        ),
        (
            SELECTOR,
            "NOT c OR d * e / (f - 0x1FL) + g <> h AND k IS NOT NULL AND j = 0x\"00ff\"",
        ),
        (SELECTOR, "JMSCorrelationID = 'ID:01' AND usr.x >= 017"),
        (MQSC, include_str!("../../deploy/objects.mqsc")),
        (
            MQSC,
            "* note\nDEF QL('a''b') +\n  DESCR('x-\n y'); DIS Q(*) WHERE(CURDEPTH GT 0)\nEND",
        ),
        (
            MARKUP,
            "<usr><a dt='i4'>1</a><b xsi:nil='true'/><c>&lt;&#xE9;</c><d dt=\"bin.hex\">00</d></usr>",
        ),
        (
            MARKUP,
            "<map><elt name=\"a\" dt='r8'>1.0E3</elt><elt name='b' dt='char'>c</elt></map>",
        ),
        (CHARACTERS, "\x04\x17\0text é"),
        (CHARACTERS, "\x01\x11\0text é"),
        (CHARACTERS, "\x34\x2F\x01t\0e\0"),
        (WORDS, "a/+/#\na/b/c"),
        (WORDS, "10.1-5.*\n10.2.0.1"),
        (WORDS, "fe80:*:1-f\nfe80::1"),
        (WORDS, "CN=a*, OU=\"b, c\"; O=d\\,e"),
        (WORDS, "r4\n1.5E-3"),
        (WORDS, "ID:host-40001-1798200000000-1:1:1:1:7"),
        (WORDS, "queue://QM/Q?persistence=1"),
        (WORDS, "amqps://user:p%2F@host:5671/v"),
        (
            WORDS,
            "$argon2id$v=19$m=19456,t=2,p=1$c2FsdHNhbHQ$AAAAAAAAAAAAAAAAAAAAAA",
        ),
        (WORDS, "a.{b}.{{c}}\n10 MiB"),
    ];
    texts.map(|(tag, text)| tagged(tag, text)).into()
}
