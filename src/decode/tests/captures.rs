use std::borrow::Cow;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use mqgate_codecs::Chars;
use mqgate_codecs::mq::{Call, Control, Credentials, Direction, Flow, Secret, SegmentType, UserId};
use mqgate_codecs::openwire::reply::{self, Exception, Recipient};
use mqgate_codecs::openwire::{Body, Destination, DestinationKind, Member, Message, MessageId};
use pcap_file::DataLink;

use super::rig::{Decoded, Wire, call, segments_at};

const OPEN_AND_PUT: [&str; 4] = ["MQOPEN", "MQOPEN_REPLY", "MQPUT", "MQPUT_REPLY"];

#[test]
fn every_link_in_either_container_and_either_ip_gives_the_same_calls() {
    for (is_ipv6, kind) in [(false, [8, 0]), (true, [0x86, 0xDD])] {
        let wire = Wire {
            is_ipv6,
            ..Wire::default()
        }
        .exchange(&["one"], 1400);
        let framed = |before: usize, tags: &[u8], after: usize| {
            [&vec![0; before][..], tags, &kind, &vec![0; after]].concat()
        };
        for (link, prefix) in [
            (DataLink::ETHERNET, framed(12, &[], 0)),
            (DataLink::ETHERNET, framed(12, &[0x81, 0, 0, 7], 0)),
            (
                DataLink::ETHERNET,
                framed(12, &[0x88, 0xA8, 0, 7, 0x81, 0, 0, 8], 0),
            ),
            (DataLink::LINUX_SLL, framed(14, &[], 0)),
            (DataLink::LINUX_SLL, framed(14, &[0x81, 0, 0, 7], 0)),
            (DataLink::LINUX_SLL2, framed(0, &[], 18)),
            (DataLink::NULL, vec![2, 0, 0, 0]),
            (DataLink::LOOP, vec![0, 0, 0, 2]),
            (DataLink::RAW, vec![]),
        ] {
            for file in [
                wire.pcap_on(link, &prefix, usize::MAX),
                wire.pcapng_on(link, &prefix),
            ] {
                let decoded = Decoded::of(&file);
                assert_eq!(decoded.kinds(), OPEN_AND_PUT, "{link:?} {prefix:?}");
                assert_eq!(decoded.remarks(), [""; 0]);
                let origin = decoded.events[3].origin.as_ref().unwrap();
                assert_eq!((origin.server.port(), origin.is_from_client), (1414, false));
                assert_eq!(
                    (origin.place.packet, origin.place.time),
                    (4, Duration::from_secs(1))
                );
            }
        }
    }
    let radio = Wire::default()
        .exchange(&[], 1400)
        .pcap_on(DataLink::IEEE802_11, &[], 99);
    assert!(Decoded::of(&radio).damage[0].contains("IEEE802_11 are not supported"));
}

#[test]
fn a_long_put_is_one_call_however_its_packets_are_cut_repeated_and_swapped() {
    let long = "0123456789".repeat(300);
    for packet_length in [1, 7, 100, 1400] {
        let mut wire = Wire::default();
        wire.packet(true, &[], true);
        wire = wire.exchange(&[&long], packet_length);
        let middle = wire.packets.len() / 2;
        wire.packets.swap(middle, middle + 1);
        wire.packets = wire
            .packets
            .iter()
            .flat_map(|it| [it.clone(), it.clone()])
            .collect();
        let decoded = Decoded::of(&wire.pcap());
        assert_eq!(decoded.kinds(), OPEN_AND_PUT);
        assert_eq!(decoded.remarks(), [""; 0]);
        assert_eq!(decoded.all("text"), [long.as_str()]);
        assert_eq!(decoded.all("object_name"), ["ORDERS"; 4]);
    }
}

#[test]
fn whichever_packets_are_missing_there_is_no_damage_and_later_calls_are_read() {
    let long = "TSHM and TSH are only text here. ".repeat(100);
    let whole = Wire::default().exchange(&[&long, "last"], 300).packets;
    let last_put = whole.len() - 4;
    for lost in 1..last_put {
        for (lost, expected) in [(0..lost, None), (lost..lost + 1, Some("are missing"))] {
            let mut packets = whole.clone();
            packets.drain(lost.clone());
            let decoded = Decoded::of(
                &Wire {
                    packets,
                    ..Wire::default()
                }
                .pcap(),
            );
            assert_eq!(decoded.damage, [""; 0], "{lost:?}");
            assert_eq!(decoded.all("text").last().unwrap(), "last");
            // The loss of a side's first packet looks like a later start.
            let expected = expected.filter(|_| lost.start > 1);
            assert!(
                expected.is_none_or(|it| decoded.warnings[0].contains(it)),
                "{lost:?}"
            );
        }
    }
}

#[test]
fn a_short_snapshot_length_is_a_warning() {
    let wire = Wire::default().exchange(&[&"x".repeat(300), "short"], 1400);
    let decoded = Decoded::of(&wire.pcap_on(DataLink::RAW, &[], 600));
    assert_eq!(decoded.all("text"), ["short"]);
    assert!(
        decoded.warnings[0].ends_with("248 bytes are missing from the capture"),
        "{:?}",
        decoded.warnings
    );
    assert_eq!(decoded.damage, [""; 0]);
}

#[test]
fn damage_is_placed_in_the_file_and_what_follows_is_read() {
    let wire = Wire::default().exchange(&["one", "two"], 1400);
    for mut file in [wire.pcap(), wire.pcapng_on(DataLink::RAW, &[])] {
        let find = |file: &[u8], bytes| file.windows(4).position(|it| it == bytes).unwrap();
        let descriptor = find(&file, b"MD  ");
        let segment = descriptor - 16 - 36;
        let place = format!("packet 3, offset {segment}: ");
        let cut = Decoded::of(&file[..descriptor]);
        assert_eq!(cut.kinds(), OPEN_AND_PUT[..2]);
        assert!(cut.damage[0].contains("the file ends inside"));
        for (offset, expected) in [(descriptor, "MQMD.eyecatcher"), (segment, "TSH.eyecatcher")] {
            file[offset] = b'?';
            let decoded = Decoded::of(&file);
            let [damage] = &decoded.damage[..] else {
                panic!("{:?}", decoded.damage)
            };
            assert!(
                damage.starts_with(&place) && damage.contains(expected),
                "{damage}"
            );
            assert_eq!(decoded.all("text"), ["two"]);
        }
    }
}

#[test]
fn a_reused_port_is_a_new_connection_and_a_crowd_of_them_is_all_read() {
    let mut wire = Wire::default();
    let commit = call(Direction::Request, 0, Call::Commit);
    for port in [1, 1].into_iter().chain(2..17_000) {
        (wire.client_port, wire.next[1]) = (port, wire.next[1] + 1000);
        wire.packet(true, &commit, true);
    }
    let decoded = Decoded::of(&wire.pcap());
    assert_eq!(decoded.remarks(), [""; 0]);
    assert_eq!(
        decoded
            .events
            .last()
            .unwrap()
            .origin
            .as_ref()
            .unwrap()
            .connection,
        17_000
    );
}

#[test]
fn tls_is_named_and_other_traffic_is_passed_over() {
    for (bytes, kinds) in [
        (&b"\x16\x03\x01\x00\x04\x01\x00\x00\x00"[..], &["TLS"][..]),
        (b"\x17\x03\x03\x00\x02ab", &["TLS"]),
        (b"GET /TSH HTTP/1.1\r\n\r\n", &[]),
    ] {
        let mut wire = Wire::default();
        (0..3).for_each(|_| wire.send(true, bytes, 1400));
        let decoded = Decoded::of(&wire.pcap());
        assert_eq!(decoded.kinds(), kinds);
        assert_eq!(decoded.warnings.len(), 1 - kinds.len());
    }
}

#[test]
fn no_flow_shows_a_password_at_either_level() {
    let user = UserId {
        password: Secret(Chars::new("swordfish")),
        ..UserId::default()
    };
    let login = Credentials {
        authentication_type: 1,
        user: Bytes::from("app"),
        password: Secret(Bytes::from("swordfish")),
    };
    let exit = Flow::Other(SegmentType::SECURITY, Bytes::from("swordfish"));
    let flows = [Flow::UserId(user), Flow::Credentials(login), exit];
    for level in [12, 17] {
        let bytes = flows
            .iter()
            .flat_map(|flow| segments_at(level, flow, Control::WHOLE));
        let decoded = Decoded::of(&Vec::from_iter(bytes));
        assert_eq!(decoded.all("user"), ["", "app"]);
        assert_eq!(decoded.all("password"), ["********"; 2]);
        let shown = format!(
            "{:?}",
            Vec::from_iter(decoded.events.iter().map(|it| &it.fields))
        );
        assert!(!shown.contains("fish") && !shown.contains(&hex::encode("fish")));
    }
}

fn openwire() -> Wire {
    let queue = Destination::new(DestinationKind::Queue, "ORDERS");
    let mut message = Message::new(MessageId::default(), Cow::Borrowed(&queue));
    let (mut wire, mut out) = (Wire::default(), BytesMut::new());
    reply::wire_format(&mut out, Duration::ZERO, false);
    wire.send(true, &out, 300);
    wire.send(false, &out.split(), 300);
    for text in ["long ".repeat(200), "short".to_owned()] {
        message.body = Body::of_text(&text).into();
        let to = Recipient {
            cache: &mut Default::default(),
            connection: "ID:c",
            consumer: Member::default(),
        };
        reply::dispatch(&mut out, to, &message, 0);
    }
    wire.send(false, &out.split(), 300);
    reply::exception_response(&mut out, 7, Exception::Security, "no");
    wire.send(false, &out, 300);
    wire
}

#[test]
fn openwire_is_picked_up_again_after_a_loss_or_a_late_start() {
    for (lost, texts, warnings) in [(0..0, 2, 0), (3..4, 1, 1), (0..4, 0, 1)] {
        let mut wire = openwire();
        wire.packets.drain(lost.clone());
        let decoded = Decoded::of(&wire.pcap());
        assert_eq!(decoded.damage, [""; 0]);
        assert_eq!(
            (decoded.all("text").len(), decoded.warnings.len()),
            (texts, warnings),
            "{lost:?}"
        );
        assert_eq!(
            decoded.all("destination"),
            vec!["queue://ORDERS"; 2 * texts]
        );
        assert_eq!(decoded.all("class"), ["java.lang.SecurityException"]);
    }
}

#[test]
fn no_change_to_a_capture_causes_a_panic() {
    let mq = Wire::default().exchange(&[&"x".repeat(1200)], 300);
    let files = [
        mq.pcap(),
        mq.pcapng_on(DataLink::RAW, &[]),
        openwire().pcap(),
    ];
    let (mut random, mut noticed) = (fastrand::Rng::with_seed(1414), 0);
    for mut file in files.iter().cycle().take(900).cloned() {
        for _ in 0..random.usize(1..30) {
            let offset = random.usize(4..file.len());
            file[offset] = [0, 0xFF, random.u8(..)][random.usize(..3)];
        }
        noticed += usize::from(!Decoded::of(&file).remarks().is_empty());
    }
    assert!(noticed > 450, "{noticed}");
}

/// For the figures in docs/performance.md.
#[test]
#[ignore = "writes 180 MB"]
fn write_captures_to_measure() {
    let text = "x".repeat(1024);
    for connections in [50, 500] {
        let mut all = Wire::default();
        for client_port in 40_000..40_000 + connections {
            let wire = Wire {
                client_port,
                ..Wire::default()
            };
            all.packets
                .extend(wire.exchange(&[text.as_str(); 140], 1400).packets);
        }
        std::fs::write(format!("target/{connections}.pcap"), all.pcap()).unwrap();
    }
}
