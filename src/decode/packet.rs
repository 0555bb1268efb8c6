//! The TCP segment in a frame.

use std::net::{IpAddr, SocketAddr};

use etherparse::{EtherType, LaxNetSlice, LaxSlicedPacket, TcpSlice, TransportSlice};
use pcap_file::DataLink;

use super::Place;
use super::capture::Frame;

pub(super) struct Packet<'a> {
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub tcp: TcpSlice<'a>,
    /// Of the payload.
    pub place: Place,
    /// Bytes at the payload's end that the capture did not keep.
    pub cut: u32,
}

pub(super) struct UnknownLink;

impl<'a> Packet<'a> {
    /// Nothing for other protocols, and for fragments of IP packets.
    pub fn of(frame: &Frame<'a>) -> Result<Option<Self>, UnknownLink> {
        let data = frame.data;
        let ip_at = |start| LaxSlicedPacket::from_ip(data.get(start..)?).ok();
        let cooked = |type_offset, start| {
            let kind = u16::from_be_bytes(*data.get(type_offset..)?.first_chunk()?);
            Some(LaxSlicedPacket::from_ether_type(
                EtherType(kind),
                data.get(start..)?,
            ))
        };
        let sliced = match frame.link {
            DataLink::ETHERNET => LaxSlicedPacket::from_ethernet(data).ok(),
            DataLink::LINUX_SLL => cooked(14, 16),
            DataLink::LINUX_SLL2 => cooked(0, 20),
            // The address family's number differs between systems, and IP states its own version.
            DataLink::NULL | DataLink::LOOP => ip_at(4),
            DataLink::RAW | DataLink::IPV4 | DataLink::IPV6 => ip_at(0),
            _ => return Err(UnknownLink),
        };
        Ok(sliced.and_then(|sliced| Self::within(sliced, frame)))
    }

    fn within(sliced: LaxSlicedPacket<'a>, frame: &Frame<'a>) -> Option<Self> {
        let is_cut = sliced.ip_payload()?.incomplete;
        let (source, destination): (IpAddr, IpAddr) = match sliced.net? {
            LaxNetSlice::Ipv4(ip) => (
                ip.header().source().into(),
                ip.header().destination().into(),
            ),
            LaxNetSlice::Ipv6(ip) => (
                ip.header().source().into(),
                ip.header().destination().into(),
            ),
            LaxNetSlice::Arp(_) => return None,
        };
        let TransportSlice::Tcp(tcp) = sliced.transport? else {
            return None;
        };
        let headers_length = tcp.payload().as_ptr().addr() - frame.data.as_ptr().addr();
        let cut = frame.length.saturating_sub(frame.data.len() as u32);
        Some(Self {
            source: (source, tcp.source_port()).into(),
            destination: (destination, tcp.destination_port()).into(),
            place: frame.place.ahead(headers_length),
            cut: if is_cut { cut } else { 0 },
            tcp,
        })
    }
}
