//! PCF: messages of a real queue manager, every kind of parameter, and damage.
#![cfg(test)]

mod support;

use std::path::PathBuf;

use bytes::Bytes;
use mqgate_codecs::ByteOrder::{Big, Little};
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::mq::pcf::{Command, Operator, Parameter, ParameterId, Pcf, Text, Value};
use mqgate_codecs::mq::{Coding, Encoding, Format, convert};
use proptest::prelude::any;

fn text(bytes: &'static [u8]) -> Text {
    Text {
        ccsid: Ccsid(0),
        bytes: bytes.into(),
    }
}

fn message(values: Vec<Value>) -> Pcf {
    let parameter = |value| Parameter {
        id: ParameterId::ALL,
        value,
    };
    Pcf {
        parameters: values.into_iter().map(parameter).collect(),
        ..Pcf::default()
    }
}

fn every_kind() -> Pcf {
    let members = message(vec![Value::Long(-5_000_000_000), Value::Text(text(b"odd"))]);
    message(vec![
        Value::Integer(-1),
        Value::Integers(vec![1, 2]),
        Value::Group(members.parameters),
        Value::Longs(vec![i64::MIN, 7]),
        Value::Texts(vec![text(b"abc"), text(b"de ")]),
        Value::Bytes(Bytes::from_static(b"\xff")),
        Value::IntegerFilter(Operator::LESS, 3),
        Value::TextFilter(Operator::LIKE, text(b"a*")),
        Value::BytesFilter(Operator::EQUAL, Bytes::from_static(b"\0\0")),
    ])
}

fn flattened(parameters: &[Parameter]) -> Vec<&Parameter> {
    let with_members = parameters
        .iter()
        .flat_map(|parameter| match &parameter.value {
            Value::Group(members) => [vec![parameter], flattened(members)].concat(),
            _ => vec![parameter],
        });
    with_members.collect()
}

#[test]
fn a_queue_managers_messages_are_read_whole_and_by_name_in_both_orders() {
    let shared = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../shared");
    if !shared.is_dir() {
        return eprintln!("left out: the sample messages are not on this machine");
    }
    let like = Value::TextFilter(Operator::LIKE, text(b"test*"));
    for (file, command, count, value) in [
        (
            "pcf_with_cfif.dat",
            Command::COMMAND_EVENT,
            2,
            Value::IntegerFilter(Operator::GREATER, 0),
        ),
        ("pcf_with_cfsf.dat", Command::COMMAND_EVENT, 2, like),
        (
            "statistics_q.dat",
            Command::STATISTICS_Q,
            23,
            Value::Integer(911),
        ),
    ] {
        let bytes = Bytes::from(std::fs::read(shared.join("samples/messages").join(file)).unwrap());
        assert_eq!(Pcf::order_of(&bytes), Some(Little));
        let pcf = Pcf::parse(bytes.clone(), Little).unwrap();
        assert_eq!((pcf.header.command, pcf.parameters.len()), (command, count));
        let all = flattened(&pcf.parameters);
        assert!(
            all.iter().any(|parameter| parameter.value == value),
            "{file}"
        );
        assert!(
            all.iter().all(|parameter| parameter.id.label().is_some()),
            "{file}"
        );
        let swapped = pcf.to_bytes(Ccsid::LATIN_1, Big);
        assert_eq!(
            (Pcf::order_of(&swapped), swapped.len()),
            (Some(Big), bytes.len())
        );
        assert_eq!(Pcf::parse(swapped, Big), Ok(pcf));
    }
}

#[test]
fn every_kind_of_parameter_survives_a_round_trip() {
    for order in [Big, Little] {
        let bytes = every_kind().to_bytes(Ccsid::UTF_8, order);
        assert_eq!(Pcf::parse(bytes, order), Ok(every_kind()));
    }
}

#[test]
fn a_message_that_is_cut_gives_what_came_before_the_cut() {
    let bytes = every_kind().to_bytes(Ccsid::UTF_8, Big);
    assert!((0..bytes.len()).all(|end| Pcf::parse(bytes.slice(..end), Big).is_err()));
    let (pcf, fault) = Pcf::parse_sound_part(bytes.slice(..66), Big).unwrap();
    assert_eq!(pcf.parameters, every_kind().parameters[..1]);
    assert_eq!(fault.unwrap().offset, 64);
}

#[test]
fn no_wrong_number_makes_much_of_little_input() {
    let sound = every_kind().to_bytes(Ccsid::UTF_8, Big);
    let numbers = proptest::prop_oneof![any::<i32>(), -2..40];
    support::check(2000, (0..sound.len() / 4, numbers), |(word, number)| {
        let mut bytes = sound.to_vec();
        bytes[4 * word..][..4].copy_from_slice(&number.to_be_bytes());
        if let Ok((pcf, _)) = Pcf::parse_sound_part(bytes.into(), Big) {
            assert!(pcf.to_bytes(Ccsid::UTF_8, Big).len() <= sound.len());
        }
    });
}

#[test]
fn groups_nest_only_so_deep() {
    let nested = (0..17).fold(message(vec![]), |inner, _| {
        message(vec![Value::Group(inner.parameters)])
    });
    let error = Pcf::parse(nested.to_bytes(Ccsid::UTF_8, Big), Big).unwrap_err();
    assert!(error.to_string().contains("nested too deeply"));
}

#[test]
fn a_get_converts_numbers_and_texts() {
    let of = |name| message(vec![Value::Integer(7), Value::Text(text(name))]);
    let data = of(b"Q1").to_bytes(Ccsid::UTF_8, Big);
    let converted = convert(
        Coding::utf8(Format::ADMIN),
        data,
        Ccsid(37),
        Encoding::LITTLE_ENDIAN,
    );
    assert_eq!(converted.warning, None);
    assert_eq!(Pcf::parse(converted.data, Little), Ok(of(b"\xd8\xf1")));
}
