//! The frames of a pcap or pcapng file.

use std::error::Error;
use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use pcap_file::pcap::{PcapReader, PcapTsResolution};
use pcap_file::pcapng::blocks::{ENHANCED_PACKET_BLOCK, PACKET_BLOCK, SIMPLE_PACKET_BLOCK};
use pcap_file::pcapng::{Block, PcapNgReader, RawBlock};
use pcap_file::{DataLink, Endianness};

use super::Place;

const FILE_HEADER_LENGTH: usize = 24;
const RECORD_HEADER_LENGTH: usize = 16;
/// Some tools leave it out of a packet's length on the wire.
const LINK_HEADER_MAX: u32 = 64;
/// From the start of a pcapng block to its packet.
const BLOCK_HEADER_LENGTH: usize = 28;
const SIMPLE_BLOCK_HEADER_LENGTH: usize = 12;

#[derive(Clone, Copy)]
pub(super) enum Container {
    Pcap,
    PcapNg,
}

impl Container {
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0xA1, 0xB2, 0xC3, 0xD4]
            | [0xD4, 0xC3, 0xB2, 0xA1]
            | [0xA1, 0xB2, 0x3C, 0x4D]
            | [0x4D, 0x3C, 0xB2, 0xA1] => Some(Self::Pcap),
            [0x0A, 0x0D, 0x0D, 0x0A] => Some(Self::PcapNg),
            _ => None,
        }
    }
}

pub(super) struct Frame<'a> {
    pub place: Place,
    pub link: DataLink,
    pub data: &'a [u8],
    /// On the wire, before the capture cut it short.
    pub length: u32,
}

type Fault = (Place, String);

/// Goes on for as long as `accept` says so.
pub(super) fn read(
    container: Container,
    input: impl Read,
    accept: impl FnMut(&Frame) -> bool,
) -> Result<(), Fault> {
    match container {
        Container::Pcap => read_pcap(input, accept),
        Container::PcapNg => read_pcapng(input, accept),
    }
}

fn read_pcap(input: impl Read, mut accept: impl FnMut(&Frame) -> bool) -> Result<(), Fault> {
    let mut reader = PcapReader::new(input).map_err(|cause| fault(Place::at(0), &cause))?;
    let header = reader.header();
    let nanoseconds_per_tick = match header.ts_resolution {
        PcapTsResolution::MicroSecond => 1000,
        PcapTsResolution::NanoSecond => 1,
    };
    let mut place = Place::at(0).ahead(FILE_HEADER_LENGTH);
    // The checked form would refuse a packet above the file's snapshot length, which tools write.
    while let Some(packet) = reader.next_raw_packet() {
        place.packet += 1;
        let packet = packet.map_err(|cause| fault(place, &cause))?;
        if packet.incl_len > packet.orig_len.saturating_add(LINK_HEADER_MAX) || packet.orig_len == 0
        {
            let (kept, sent) = (packet.incl_len, packet.orig_len);
            return Err((
                place,
                format!("the record holds {kept} bytes of a packet of {sent}"),
            ));
        }
        place.time = Duration::from_secs(packet.ts_sec.into())
            + Duration::from_nanos(u64::from(packet.ts_frac) * nanoseconds_per_tick);
        place = place.ahead(RECORD_HEADER_LENGTH);
        let frame = Frame {
            place,
            link: header.datalink,
            data: &packet.data,
            length: packet.orig_len,
        };
        if !accept(&frame) {
            break;
        }
        place = place.ahead(packet.data.len());
    }
    Ok(())
}

fn read_pcapng(input: impl Read, mut accept: impl FnMut(&Frame) -> bool) -> Result<(), Fault> {
    let mut place = Place::at(0);
    let mut reader = PcapNgReader::new(input).map_err(|cause| fault(place, &cause))?;
    loop {
        place.offset = reader.bytes_parsed();
        let Some(block) = reader.next_raw_block() else {
            return Ok(());
        };
        let here = Place::at(place.offset);
        let (mut block, state) = block.map_err(|cause| fault(here, &cause))?;
        match block.type_ {
            ENHANCED_PACKET_BLOCK => mend_length(&mut block, state.endianness()),
            PACKET_BLOCK | SIMPLE_PACKET_BLOCK => {}
            _ => continue,
        }
        let block = block
            .try_into_block(state)
            .map_err(|cause| fault(here, &cause))?;
        let mut header_length = BLOCK_HEADER_LENGTH;
        let (interface, time, length, data) = match block {
            Block::EnhancedPacket(it) => (it.interface_id, it.timestamp, it.original_len, it.data),
            Block::Packet(it) => (
                it.interface_id.into(),
                it.timestamp,
                it.original_len,
                it.data,
            ),
            Block::SimplePacket(it) => {
                header_length = SIMPLE_BLOCK_HEADER_LENGTH;
                (0, place.time, it.original_len, it.data)
            }
            _ => continue,
        };
        (place.packet, place.time) = (place.packet + 1, time);
        let interface = state.interfaces().get(interface as usize);
        let interface =
            interface.ok_or_else(|| (place, "its interface is undefined".to_owned()))?;
        let frame = Frame {
            place: place.ahead(header_length),
            link: interface.linktype,
            data: &data,
            length,
        };
        if !accept(&frame) {
            return Ok(());
        }
    }
}

/// The library refuses a packet that is longer than its length on the wire says.
fn mend_length(block: &mut RawBlock, order: Endianness) {
    const KEPT: usize = 12;
    const SENT: usize = 16;
    let length_at = |offset| {
        let bytes = *block.body.get(offset..)?.first_chunk()?;
        Some(match order {
            Endianness::Big => u32::from_be_bytes(bytes),
            Endianness::Little => u32::from_le_bytes(bytes),
        })
    };
    if length_at(KEPT)
        .zip(length_at(SENT))
        .is_some_and(|(kept, sent)| kept > sent)
    {
        block.body.to_mut().copy_within(KEPT..SENT, SENT);
    }
}

fn fault(place: Place, error: &(dyn Error + 'static)) -> Fault {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    let root = causes.last().unwrap_or(error);
    match root.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(ErrorKind::UnexpectedEof) => {
            let text = "the file ends inside this record, or the record's length is wrong";
            (place, text.to_owned())
        }
        _ => (place, root.to_string()),
    }
}
