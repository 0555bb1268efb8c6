//! Other people's traffic between IBM's client and IBM's server, and their messages. The files may
//! not be copied, so these tests are left out, with a message, where they are absent.
#![cfg(test)]

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::PathBuf;

use bytes::BytesMut;
use etherparse::{SlicedPacket, TransportSlice};
use mqgate_codecs::mq::{
    Call, Chain, Coding, Direction, Flow, Format, Rfh2, Segment, SpiOpen, Verb, VerbTable,
};
use pcap_file::DataLink;
use pcap_file::pcap::PcapReader;

const FAP_LEVEL: u8 = 17;

fn outside_file(name: &str) -> Option<PathBuf> {
    let shared = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../shared");
    if !shared.is_dir() {
        eprintln!("left out: {name} is not on this machine");
    }
    shared.is_dir().then(|| shared.join(name))
}

/// The captures hold most packets twice, and one of them lacks a few.
fn segments(capture: PathBuf) -> Vec<Segment> {
    let mut reader = PcapReader::new(File::open(capture).unwrap()).unwrap();
    let link_length = match reader.header().datalink {
        DataLink::ETHERNET => 14,
        DataLink::LINUX_SLL => 16,
        DataLink::LINUX_SLL2 => 20,
        _ => 0,
    };
    let mut streams: HashMap<(u16, u16), (u32, BytesMut)> = HashMap::new();
    let mut segments = Vec::new();
    while let Some(packet) = reader.next_raw_packet() {
        let packet = packet.unwrap();
        let Ok(SlicedPacket {
            transport: Some(TransportSlice::Tcp(tcp)),
            ..
        }) = SlicedPacket::from_ip(&packet.data[link_length..])
        else {
            continue;
        };
        if tcp.payload().is_empty() {
            continue;
        }
        let sequence = tcp.sequence_number();
        let (next, buffer) = streams
            .entry((tcp.source_port(), tcp.destination_port()))
            .or_insert((sequence, BytesMut::new()));
        if (sequence.wrapping_sub(*next) as i32) < 0 {
            continue;
        }
        *next = sequence.wrapping_add(tcp.payload().len() as u32);
        buffer.extend_from_slice(tcp.payload());
        while let Some(segment) = Segment::split_from(buffer, 32_748).unwrap() {
            segments.push(segment);
        }
    }
    assert!(streams.values().all(|(_, rest)| rest.is_empty()));
    segments
}

#[test]
fn every_captured_segment_parses_and_encodes_to_the_same_bytes() {
    for (name, puts_expected) in [
        ("jms-9.3.5-connect-send.pcap", 8),
        ("jms-9.3.5-connect-send-long.pcap", 16),
        ("java-9.3.5-pcf-get-rebuilt.pcap", 2),
    ] {
        let Some(capture) = outside_file(&format!("captures/{name}")) else {
            return;
        };
        let segments = segments(capture);
        let mut puts = 0;
        for segment in &segments {
            let flow = Flow::parse(segment, FAP_LEVEL)
                .unwrap_or_else(|error| panic!("{name}: {error} in {segment:?}"));
            let (kind, body) = flow.encode(segment.order, FAP_LEVEL);
            assert_eq!(kind, segment.kind);
            match &flow {
                Flow::Other(..) | Flow::Call(_, _, Call::Other(..)) => {
                    panic!("{name}: unknown {segment:?}")
                }
                // A scrambled password is longer than its length says.
                Flow::Credentials(_) => assert!(segment.body.starts_with(&body)),
                // The padding after the queue's name is arbitrary.
                Flow::AsyncMessage(_) => assert_eq!(body.len(), segment.body.len()),
                _ => assert!(
                    segment.body.starts_with(&body) && segment.body.len() - body.len() < 4,
                    "{name}: {flow:?}\n{body:?}\n{:?}",
                    segment.body
                ),
            }
            match flow {
                Flow::Call(Direction::Request, _, Call::Put(put)) => {
                    puts += 1;
                    for header in Chain::parse(put.descriptor.coding, put.data)
                        .unwrap()
                        .headers
                    {
                        let folders = Rfh2::parse(&header).unwrap().folders;
                        let names: Vec<_> = folders
                            .iter()
                            .map(|folder| folder.parse().unwrap().name)
                            .collect();
                        assert_eq!(names, ["mcd", "jms", "usr"]);
                    }
                }
                Flow::Call(_, _, Call::Spi(spi)) if spi.start.verb == Verb::OPEN => {
                    assert!(
                        !spi.content::<SpiOpen>(segment.order)
                            .unwrap()
                            .object
                            .descriptor
                            .name
                            .name()
                            .is_empty()
                    );
                }
                Flow::Call(Direction::Reply, _, Call::Spi(spi)) => {
                    assert_eq!(
                        spi.content::<VerbTable>(segment.order).unwrap().0[11].verb,
                        Verb::OPEN
                    );
                }
                _ => {}
            }
        }
        assert_eq!(puts, puts_expected, "{name}");
        if name.contains("rebuilt") {
            assert_eq!(segments.len(), 683);
        }
    }
}

#[test]
fn sample_messages_split_into_their_folders_and_text() {
    for (name, headers) in [("single_rfh2.dat", 1), ("multiple_rfh2.dat", 2)] {
        let Some(path) = outside_file(&format!("samples/messages/{name}")) else {
            return;
        };
        let data = bytes::Bytes::from(fs::read(path).unwrap());
        let chain = Chain::parse(Coding::utf8(Format::RFH2), data.clone()).unwrap();
        assert_eq!(
            (
                chain.headers.len(),
                chain.body.len(),
                chain.body_coding.format
            ),
            (headers, 49, Format::STRING)
        );
        let folders = Rfh2::parse(chain.headers.last().unwrap()).unwrap().folders;
        let names: Vec<_> = folders
            .iter()
            .map(|folder| folder.parse().unwrap().name)
            .collect();
        assert_eq!(names, ["psc", "testFolder", "mcd"]);
        assert_eq!(chain.join().1, data);
    }
}
