//! Builds traffic and captures, and collects what is decoded.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use etherparse::PacketBuilder;
use mqgate_codecs::ByteOrder;
use mqgate_codecs::describe::{Item, Record};
use mqgate_codecs::mq::{
    Address, ApiHeader, Call, Coding, Control, Direction, Flow, Format, Name, Open, Put, Segment,
};
use pcap_file::DataLink;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketBlock;
use pcap_file::pcapng::blocks::interface_description::InterfaceDescriptionBlock;

use crate::decode::{Event, Place, Sink, decode};

#[derive(Default)]
pub struct Decoded {
    pub events: Vec<Event>,
    pub warnings: Vec<String>,
    pub damage: Vec<String>,
}

impl Sink for Decoded {
    fn event(&mut self, event: Event) {
        self.events.push(event);
    }

    fn warning(&mut self, text: String) {
        self.warnings.push(text);
    }

    fn damage(&mut self, text: String) {
        self.damage.push(text);
    }

    fn wants_more(&mut self, _: Place) -> bool {
        true
    }
}

impl Decoded {
    pub fn of(file: &[u8]) -> Self {
        let mut decoded = Self::default();
        decode(file, &mut decoded).unwrap();
        decoded
    }

    pub fn kinds(&self) -> Vec<&str> {
        self.events.iter().map(|event| &*event.kind).collect()
    }

    pub fn remarks(&self) -> Vec<&String> {
        self.warnings.iter().chain(&self.damage).collect()
    }

    /// Every value of a field of that name, at any depth.
    pub fn all(&self, name: &str) -> Vec<String> {
        fn search(item: &Item, is_wanted: bool, name: &str, found: &mut Vec<String>) {
            match item {
                Item::Record(Record(fields)) => (fields.iter())
                    .for_each(|field| search(&field.item, field.name == name, name, found)),
                Item::List(items) => {
                    (items.iter()).for_each(|it| search(it, is_wanted, name, found))
                }
                Item::Text(text) if is_wanted => found.push(text.clone()),
                Item::Code(_, Some(text)) if is_wanted => found.push((*text).to_owned()),
                Item::Flags(names) if is_wanted => found.push(names.join("|")),
                _ => {}
            }
        }
        let mut found = Vec::new();
        for event in &self.events {
            search(&Item::Record(event.fields.clone()), false, name, &mut found);
        }
        found
    }
}

pub fn segments_at(fap_level: u8, flow: &Flow, control: Control) -> Vec<u8> {
    let order = ByteOrder::Little;
    let (kind, body) = flow.encode(order, fap_level);
    let segment = Segment {
        address: Address::Conversation { id: 1, request: 0 },
        order,
        kind,
        control,
        unit_of_work: Default::default(),
        body,
    };
    let mut out = BytesMut::new();
    segment.write(&mut out, 1000);
    out.to_vec()
}

pub fn call(direction: Direction, handle: i32, call: Call) -> Vec<u8> {
    let header = ApiHeader {
        handle,
        ..ApiHeader::default()
    };
    segments_at(12, &Flow::Call(direction, header, call), Control::WHOLE)
}

pub fn open(queue: &str) -> Call {
    let mut open = Open::default();
    open.object.descriptor.name = Name::new(queue);
    Call::Open(open)
}

pub fn put(text: &str) -> Put {
    let mut put = Put {
        length: text.len() as i32,
        data: Bytes::copy_from_slice(text.as_bytes()),
        ..Put::default()
    };
    put.descriptor.coding = Coding::utf8(Format::STRING);
    put
}

/// The IP packets of one connection.
#[derive(Default)]
pub struct Wire {
    pub packets: Vec<Vec<u8>>,
    pub is_ipv6: bool,
    pub client_port: u16,
    /// The next sequence number of the server and of the client.
    pub next: [u32; 2],
}

impl Wire {
    pub fn send(&mut self, from_client: bool, bytes: &[u8], packet_length: usize) {
        for payload in bytes.chunks(packet_length) {
            self.packet(from_client, payload, false);
        }
    }

    pub fn packet(&mut self, from_client: bool, payload: &[u8], is_syn: bool) {
        let (own, other) = (usize::from(from_client), usize::from(!from_client));
        let (hosts, ports) = ([1, 2], [1414, self.client_port]);
        let ip = match self.is_ipv6 {
            true => PacketBuilder::ipv6([hosts[own]; 16], [hosts[other]; 16], 64),
            false => PacketBuilder::ipv4([hosts[own]; 4], [hosts[other]; 4], 64),
        };
        let tcp = ip.tcp(ports[own], ports[other], self.next[own], 65_535);
        let tcp = if is_syn {
            tcp.syn()
        } else {
            tcp.ack(self.next[other])
        };
        let mut packet = Vec::new();
        tcp.write(&mut packet, payload).unwrap();
        self.packets.push(packet);
        self.next[own] += payload.len() as u32 + u32::from(is_syn);
    }

    /// Opens ORDERS, and puts each text on it.
    pub fn exchange(mut self, texts: &[&str], packet_length: usize) -> Self {
        let puts = texts.iter().map(|text| Call::Put(put(text)));
        for mut request in [open("ORDERS")].into_iter().chain(puts) {
            self.send(
                true,
                &call(Direction::Request, 2, request.clone()),
                packet_length,
            );
            request.clear_inputs();
            self.send(false, &call(Direction::Reply, 2, request), packet_length);
        }
        self
    }

    pub fn pcap(&self) -> Vec<u8> {
        self.pcap_on(DataLink::RAW, &[], usize::MAX)
    }

    /// Each packet is behind `prefix`, and is kept up to `snapshot` bytes.
    pub fn pcap_on(&self, link: DataLink, prefix: &[u8], snapshot: usize) -> Vec<u8> {
        let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|it| it.to_be_bytes()));
        let mut file = words(&[0xA1B2_C3D4, 0x2_0004, 0, 0, 65_535, link.into()]);
        for packet in &self.packets {
            let frame = [prefix, packet].concat();
            let kept = frame.len().min(snapshot);
            file.extend(words(&[1, 0, kept as u32, frame.len() as u32]));
            file.extend(&frame[..kept]);
        }
        file
    }

    pub fn pcapng_on(&self, link: DataLink, prefix: &[u8]) -> Vec<u8> {
        let mut writer = PcapNgWriter::new(Vec::new()).unwrap();
        for linktype in [DataLink::IEEE802_11, link] {
            let interface = InterfaceDescriptionBlock::new(linktype, 0);
            writer.write_pcapng_block(interface).unwrap();
        }
        for packet in &self.packets {
            let data = [prefix, packet].concat();
            let mut block = EnhancedPacketBlock::default();
            (block.interface_id, block.timestamp) = (1, Duration::from_secs(1));
            (block.original_len, block.data) = (data.len() as u32, data.into());
            writer.write_pcapng_block(block).unwrap();
        }
        writer.into_inner()
    }
}
