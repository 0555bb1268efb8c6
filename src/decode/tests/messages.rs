use bytes::{Bytes, BytesMut};
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::mq::pcf::{Parameter, ParameterId, Pcf, Text, Value};
use mqgate_codecs::mq::{
    Chain, Coding, DeadLetterHeader, Descriptor, Encoding, Folder, Format, Header, Name, Reason,
    ReportOptions, Rfh2, TransmissionHeader,
};
use mqgate_codecs::{ByteOrder, Wire};

use super::rig::Decoded;

const FOLDERS: [&str; 2] = ["<mcd></mcd>", "<usr><n>1</n></usr>"];

/// An MQXQH, an MQDLH, an MQRFH2 and a text.
fn chained() -> (Coding, Bytes) {
    let dead = DeadLetterHeader {
        reason: Reason::Q_FULL,
        ..DeadLetterHeader::default()
    };
    let folders = FOLDERS.map(|text| Folder(text.to_owned())).to_vec();
    let headers = vec![
        Header::of(Format::TRANSMISSION, &TransmissionHeader::default()),
        Header::of(Format::DEAD_LETTER, &dead),
        Rfh2 { folders }.to_header(),
    ];
    let (body_coding, body) = (Coding::utf8(Format::STRING), Bytes::from("héllo"));
    Chain {
        headers,
        body_coding,
        body,
    }
    .join()
}

fn described(coding: Coding, order: ByteOrder) -> BytesMut {
    let descriptor = Descriptor {
        coding,
        report: ReportOptions::COA | ReportOptions::from_bits_retain(0x8000_0000),
        reply_queue: Name::new("REPLIES"),
        ..Descriptor::default()
    };
    let mut out = BytesMut::new();
    descriptor.write(&mut out, order);
    out
}

#[test]
fn a_message_may_begin_at_any_structure_as_bytes_or_hex() {
    let (coding, data) = chained();
    let whole = [&described(coding, ByteOrder::Little)[..], &data].concat();
    for (start, kind) in [(0, "MQMD"), (324, "MQXQH"), (752, "MQDLH"), (924, "MQRFH2")] {
        for file in [
            whole[start..].to_vec(),
            hex::encode(&whole[start..]).into_bytes(),
        ] {
            let decoded = Decoded::of(&file);
            assert_eq!((decoded.kinds(), decoded.remarks()), (vec![kind], vec![]));
            assert_eq!(decoded.all("folders"), FOLDERS);
            assert_eq!(decoded.all("text"), ["héllo"]);
        }
    }
    let decoded = Decoded::of(&whole);
    assert_eq!(decoded.all("report")[0], "COA|0x80000000");
    assert_eq!(decoded.all("reason"), ["Q_FULL"]);
}

#[test]
fn a_descriptor_may_be_in_ebcdic() {
    let coding = Coding {
        encoding: Encoding::BIG_ENDIAN,
        ccsid: Ccsid(500),
        format: Format::STRING,
    };
    let mut file = described(coding, ByteOrder::Big);
    for text in [0..4, 32..40, 100..196] {
        let characters = str::from_utf8(&file[text.clone()]).unwrap().to_owned();
        file[text].copy_from_slice(&Ccsid(500).encode(&characters, ByteOrder::Big).unwrap());
    }
    file.extend(b"\xC1\xC2");
    let decoded = Decoded::of(&file);
    assert_eq!(
        [decoded.all("reply_queue"), decoded.all("text")],
        [["REPLIES"], ["AB"]]
    );
}

#[test]
fn a_message_cut_inside_its_headers_gives_what_came_before_and_the_offset() {
    let (_, data) = chained();
    let decoded = Decoded::of(&data[..660]);
    assert_eq!(decoded.all("type"), ["MQXQH", "MQDLH", "MQRFH2"]);
    assert_eq!(decoded.all("folders"), FOLDERS[..1]);
    assert!(decoded.damage[0].starts_with("offset 608: MQRFH2.length"));
    let header_ends = [428, 600, 676];
    for length in 0..676 {
        let is_sound = Decoded::of(&data[..length]).damage.is_empty();
        assert_eq!(is_sound, header_ends.contains(&length), "{length}");
    }
}

#[test]
fn passwords_in_pcf_are_masked() {
    let texts = [
        (2016, "Q"),
        (3518, "swordfish"),
        (3014, "ALTER CHANNEL(C) password('swordfish')"),
    ];
    let parameters = texts.map(|(id, text)| Parameter {
        id: ParameterId(id),
        value: Value::Text(Text {
            ccsid: Ccsid::UTF_8,
            bytes: Bytes::from(text),
        }),
    });
    let pcf = Pcf {
        parameters: parameters.to_vec(),
        ..Pcf::default()
    };
    let decoded = Decoded::of(&pcf.to_bytes(Ccsid::UTF_8, ByteOrder::Big));
    assert_eq!(
        decoded.all("value"),
        ["Q", "********", "ALTER CHANNEL(C) password(********"]
    );
}
