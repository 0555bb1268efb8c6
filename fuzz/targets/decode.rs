//! `mqgate decode` on captures, hex dumps and single messages, and what `mqgate record` notes.

use std::time::Duration;

use etherparse::PacketBuilder;
use mqgate_codecs::mq::{Direction, SegmentType};
use pcap_file::DataLink;
use pcap_file::pcap::{PcapPacket, PcapWriter};
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketBlock;
use pcap_file::pcapng::blocks::interface_description::InterfaceDescriptionBlock;

use super::{Event, Place, Sink, decode, json, text};
use crate::fuzz::{Target, join, messages, pieces, reach, tagged};
use crate::listeners::{mq::fuzz as mq, openwire::fuzz as openwire};

pub const TARGET: Target = Target {
    name: "decode",
    seeds,
    body,
    landmarks: &["MQ", "OpenWire", "single", "recording"],
};

// A file is one piece. A conversation has many, and each begins with these bits.
const FROM_SERVER: u8 = 1;
const AS_OPENWIRE: u8 = 2;
const UNFRAMED: u8 = 4;
const LOST: u8 = 8;

struct Printer;

impl Sink for Printer {
    fn event(&mut self, event: Event) {
        reach(match &event.origin {
            Some(origin) if origin.protocol.eq_ignore_ascii_case("mq") => "MQ",
            Some(origin) if origin.protocol.eq_ignore_ascii_case("openwire") => "OpenWire",
            Some(_) => "other",
            None => "single",
        });
        let mut out = String::new();
        text::write(&mut out, &event);
        assert!(!out.contains('\x1B'), "input reaches the terminal: {out:?}");
        json::write(&mut out, event).unwrap();
    }

    fn warning(&mut self, _: String) {}

    fn damage(&mut self, _: String) {}

    fn wants_more(&mut self, _: Place) -> bool {
        true
    }
}

fn body(input: &[u8]) {
    let pieces = pieces(input);
    if pieces.len() == 1 {
        _ = decode::decode(input, &mut Printer);
        return;
    }
    let turns = turns(&pieces);
    decode::decode(&pcap(&packets(&turns))[..], &mut Printer).unwrap();
    let sides = turns
        .iter()
        .map(|(tag, bytes)| (usize::from(tag & FROM_SERVER), &bytes[..]));
    crate::record::fuzz::record(sides);
}

fn turns(pieces: &[&[u8]]) -> Vec<(u8, Vec<u8>)> {
    let framed = |(&tag, content): (&u8, &[u8])| match tag {
        _ if tag & UNFRAMED != 0 => (tag, content.to_vec()),
        _ if tag & AS_OPENWIRE != 0 => (tag, openwire::frame(content)),
        _ => (tag, mq::frame(content)),
    };
    pieces
        .iter()
        .filter_map(|it| it.split_first())
        .map(framed)
        .collect()
}

fn packets(turns: &[(u8, Vec<u8>)]) -> Vec<Vec<u8>> {
    let (mut packets, mut sent) = (Vec::new(), [u32::MAX - 500, 7]);
    for (tag, bytes) in turns {
        let (from, ports) = (usize::from(tag & FROM_SERVER), [40_000, 1414]);
        let builder = PacketBuilder::ethernet2([1; 6], [2; 6])
            .ipv4([127, 0, 0, 1], [127, 0, 0, 1], 64)
            .tcp(ports[from], ports[1 - from], sent[from], 1000)
            .ack(sent[1 - from]);
        let mut packet = Vec::new();
        if tag & LOST == 0 && builder.write(&mut packet, bytes).is_ok() {
            packets.push(packet);
        }
        sent[from] = sent[from].wrapping_add(bytes.len() as u32);
    }
    packets
}

fn pcap(packets: &[Vec<u8>]) -> Vec<u8> {
    let mut writer = PcapWriter::new(Vec::new()).unwrap();
    for packet in packets {
        let packet = PcapPacket::new(Duration::ZERO, packet.len() as u32, &packet[..]).unwrap();
        writer.write_packet(&packet).unwrap();
    }
    writer.into_inner()
}

fn pcapng(packets: &[Vec<u8>]) -> Vec<u8> {
    let mut writer = PcapNgWriter::new(Vec::new()).unwrap();
    let interface = InterfaceDescriptionBlock::new(DataLink::ETHERNET, 0);
    writer.write_pcapng_block(interface).unwrap();
    for packet in packets {
        let mut block = EnhancedPacketBlock::default();
        (block.original_len, block.data) = (packet.len() as u32, packet.into());
        writer.write_pcapng_block(block).unwrap();
    }
    writer.into_inner()
}

/// Each call is answered by itself, as if it had succeeded.
fn mq_conversation(script: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let (mut turns, mut handle) = (Vec::new(), 0);
    let calls = script.iter().map(|step| step[1..].to_vec());
    for mut flow in mq::seeds::login(0)
        .into_iter()
        .chain(calls)
        .filter(|it| it.len() > 3)
    {
        turns.push(tagged(0, &flow));
        if flow[0] == SegmentType::MQOPEN.0 {
            handle += 2;
            flow[18] = handle;
        }
        let reply = SegmentType(flow[0] + SegmentType::REPLY_OFFSET);
        if reply.request().1 == Direction::Reply {
            flow[0] = reply.0;
        }
        turns.push(tagged(FROM_SERVER, flow));
    }
    turns
}

fn openwire_conversation(script: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let login = openwire::seeds::login(0);
    let mut turns = vec![tagged(AS_OPENWIRE, &login[0])];
    turns.push(tagged(AS_OPENWIRE | FROM_SERVER, &login[0]));
    turns.push(tagged(AS_OPENWIRE, &login[1]));
    turns.extend(script.iter().map(|step| tagged(AS_OPENWIRE, &step[1..])));
    turns
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = messages::files();
    let line =
        |(row, bytes): (usize, &[u8])| format!("{:08x}: {}  |..|\n", row * 16, hex::encode(bytes));
    let dump: String = seeds[0].chunks(16).enumerate().map(line).collect();
    seeds.extend([dump.into_bytes(), hex::encode(&seeds[0]).into_bytes()]);
    let mq = Vec::from_iter(
        mq::seeds::scripts()
            .iter()
            .take(14)
            .map(|it| mq_conversation(it)),
    );
    let openwire = Vec::from_iter(
        openwire::seeds::scripts()
            .iter()
            .map(|it| openwire_conversation(it)),
    );
    for conversation in [&mq[0][..10], &openwire[0][..]] {
        let packets = packets(&turns(&pieces(&join(conversation))));
        seeds.extend([pcap(&packets), pcapng(&packets)]);
    }
    seeds.extend(mq.iter().chain(&openwire).map(join));
    // ActiveMQ's own terms, which the gateway declines.
    let options = ["TightEncodingEnabled", "CacheEnabled", "StackTraceEnabled"];
    let options = options.map(|name| (name.to_owned(), mqgate_codecs::jms::Value::Boolean(true)));
    let options = mqgate_codecs::openwire::primitive::write_map(&options);
    let greeting = [
        b"\x01ActiveMQ\0\0\0\x0C\x01",
        &openwire::frame(&options)[..],
    ]
    .concat();
    let tight = b"\x03\x02\xFF\x01\0\0\0\x01\0\0\x78\0\x01c";
    let turns = [(0, &greeting[..]), (FROM_SERVER, &greeting), (0, tight)];
    seeds.push(join(
        turns.map(|(side, frame)| tagged(AS_OPENWIRE | side, frame)),
    ));
    seeds
}
