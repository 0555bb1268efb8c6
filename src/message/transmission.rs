//! A message on its way to another queue manager, as MQ has it: behind a transmission header.

use bytes::{Buf, Bytes, BytesMut};
use mqgate_codecs::mq::{
    CHANNEL_CCSID, Coding, Descriptor, Encoding, Format, Grouping, Name, ReportOptions,
    TransmissionHeader, absorb_extension, prefix_extension,
};
use mqgate_codecs::{ByteOrder, DecodeError, Version, Wire};

use super::{Address, Content, Message, Timestamp};

/// The options for reports of arrival and delivery, which are not due on the way.
const FINAL_REPORTS: ReportOptions = ReportOptions::from_bits_retain(0x0003_FF00);

/// Gives the descriptor and data that a getter of the transmission queue sees.
pub(super) fn wrap(
    destination: &Address,
    mut inner: Descriptor,
    mut data: Bytes,
) -> (Descriptor, Bytes) {
    let coding = Coding {
        encoding: Encoding::BIG_ENDIAN,
        ccsid: CHANNEL_CCSID,
        format: Format::TRANSMISSION,
    };
    let outer = Descriptor {
        report: inner.report - FINAL_REPORTS,
        coding,
        correlation_id: inner.message_id,
        grouping: Grouping::default(),
        ..inner
    };
    inner.backout_count = 0;
    prefix_extension(&mut inner, &mut data);
    let header = TransmissionHeader {
        version: Version(1),
        queue: Name::new(&destination.queue),
        manager: Name::new(&destination.manager),
        descriptor: inner,
    };
    let mut out = BytesMut::with_capacity(TransmissionHeader::LENGTH + data.len());
    header.write(&mut out, coding.encoding.order());
    out.extend_from_slice(&data);
    (outer, out.freeze())
}

impl Message {
    /// Whether an application has written the header itself.
    pub fn has_transmission_header(&self) -> bool {
        matches!(&self.content, Content::Mq { coding, data } if coding.format.normalised() == Format::TRANSMISSION && !data.is_empty())
    }

    /// Takes the header off, and gives the address that it held.
    pub fn from_transmission(
        mut data: Bytes,
        order: ByteOrder,
        now: Timestamp,
    ) -> Result<(Address, Self), DecodeError> {
        let (rest, mut header) = TransmissionHeader::parse(&data, order)?;
        data.advance(data.len() - rest.len());
        absorb_extension(&mut header.descriptor, &mut data);
        let address = Address {
            queue: header.queue.name(),
            manager: header.manager.name(),
        };
        Ok((address, Self::from_mq(&header.descriptor, data, now)))
    }
}
