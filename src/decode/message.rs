//! The headers and body of an MQ message.

use std::fmt;

use bytes::{Buf, Bytes};
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::describe::{Describe, Item, Record};
use mqgate_codecs::mq::pcf::Pcf;
use mqgate_codecs::mq::{
    Chain, Coding, DeadLetterHeader, Descriptor, DescriptorExtension, Encoding, Format, Header,
    HeaderStart, Rfh2, TransmissionHeader,
};
use mqgate_codecs::{ByteOrder, DecodeError, Wire};

use super::pcf;

/// Structures hold only characters that all EBCDIC pages share.
const EBCDIC: Ccsid = Ccsid(500);
pub(super) const DESCRIPTOR: &str = "MQMD";

pub(super) struct Fault {
    /// Where the faulty structure starts.
    start: usize,
    error: DecodeError,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DecodeError {
            structure,
            field,
            offset,
            problem,
        } = &self.error;
        write!(
            out,
            "offset {}: {structure}.{field}: {problem}",
            self.start + offset
        )
    }
}

/// For data without a descriptor: the name of its first structure, and how that is coded.
pub(super) fn coding_of(data: &[u8]) -> Option<(&'static str, Coding)> {
    let coding = |order, ccsid, format| Coding {
        encoding: match order {
            ByteOrder::Big => Encoding::BIG_ENDIAN,
            ByteOrder::Little => Encoding::LITTLE_ENDIAN,
        },
        ccsid,
        format,
    };
    if let Some(order) = Pcf::order_of(data) {
        return Some(("PCF", coding(order, Ccsid::UTF_8, Format::PCF)));
    }
    let (eyecatcher, rest) = data.split_first_chunk::<4>()?;
    let (order, version) = match rest {
        [version @ 1..=u8::MAX, ..] => (ByteOrder::Little, *version),
        _ => (ByteOrder::Big, rest.get(3).copied().unwrap_or(0)),
    };
    [Ccsid::UTF_8, EBCDIC].into_iter().find_map(|ccsid| {
        let (name, format) = match &eyecatcher.map(|byte| ccsid.byte_to_latin_1(byte)) {
            b"MD  " => (DESCRIPTOR, Format::NONE),
            b"RFH " if version == 1 => ("MQRFH", Format::RFH),
            b"RFH " => ("MQRFH2", Format::RFH2),
            b"DLH " => ("MQDLH", Format::DEAD_LETTER),
            b"XQH " => ("MQXQH", Format::TRANSMISSION),
            b"MDE " => ("MQMDE", Format::EXTENSION),
            _ => return None,
        };
        Some((name, coding(order, ccsid, format)))
    })
}

/// A descriptor that is coded as `coding` says, and the data behind it.
pub(super) fn describe_with_descriptor(
    record: &mut Record,
    coding: Coding,
    mut data: Bytes,
) -> Result<(), Fault> {
    let order = coding.encoding.order();
    let bytes = Descriptor::in_latin_1(&data, coding.ccsid);
    let (rest, descriptor) = Descriptor::parse(&bytes, order).map_err(|error| Fault {
        start: 0,
        error: error.into(),
    })?;
    record.add("descriptor", descriptor.describe());
    let length = bytes.len() - rest.len();
    data.advance(length);
    let mut next = descriptor.coding;
    if next.ccsid.0 <= 0 {
        next.ccsid = coding.ccsid;
    }
    describe(record, next, data).map_err(|Fault { start, error }| Fault {
        start: length + start,
        error,
    })
}

/// Adds all that can be read, and gives the first fault.
pub(super) fn describe(record: &mut Record, coding: Coding, data: Bytes) -> Result<(), Fault> {
    record.add("length", data.len().describe());
    let (chain, split) = Chain::parse_sound_part(coding, data);
    let (mut start, mut outcome, mut headers) = (0, Ok(()), Vec::new());
    for header in &chain.headers {
        let (name, fields, read) = describe_header(header);
        headers.push(typed(name, fields));
        outcome = outcome.and(read.map_err(|error| Fault { start, error }));
        start += header.bytes.len();
    }
    let (coding, bytes) = (chain.body_coding, chain.body);
    let mut body = Record::default();
    let read = match split {
        Ok(()) => describe_body(&mut body, coding, &bytes),
        Err(error) => {
            let (name, fields, _) = describe_header(&Header { coding, bytes });
            headers.push(typed(name, fields));
            Err(error)
        }
    };
    let is_bare = headers.is_empty();
    record.add_rated("headers", Item::List(headers), is_bare);
    record.merge(Item::Record(body));
    outcome.and(read.map_err(|error| Fault { start, error }))
}

fn typed(name: String, fields: Item) -> Item {
    let mut record = Record::default();
    record.add("type", Item::Text(name)).merge(fields);
    Item::Record(record)
}

/// Its name, all of its fields that can be read, and the first fault.
pub fn describe_header(header: &Header) -> (String, Item, Result<(), DecodeError>) {
    fn fixed<T: Wire + Describe>(header: &Header) -> Result<Item, DecodeError> {
        header.read::<T>().map(|fields| fields.describe())
    }
    let (name, fields) = match header.coding.format.normalised() {
        Format::DEAD_LETTER => ("MQDLH".into(), fixed::<DeadLetterHeader>(header)),
        Format::TRANSMISSION => ("MQXQH".into(), fixed::<TransmissionHeader>(header)),
        Format::EXTENSION => ("MQMDE".into(), fixed::<DescriptorExtension>(header)),
        Format::RFH2 => ("MQRFH2".into(), fixed::<HeaderStart>(header)),
        // The rest of a CICS or IMS header holds a password.
        other => (other.name(), fixed::<HeaderStart>(header)),
    };
    let mut record = Record::default();
    let mut outcome = fields.map(|fields| _ = record.merge(fields).remove("eyecatcher"));
    if header.is(Format::RFH2) {
        let (rfh2, read) = Rfh2::parse_sound_part(header);
        let folders = rfh2.folders.into_iter().map(|folder| Item::Text(folder.0));
        record.add("folders", Item::List(folders.collect()));
        outcome = outcome.and(read);
    }
    (name, Item::Record(record), outcome)
}

fn describe_body(record: &mut Record, coding: Coding, body: &Bytes) -> Result<(), DecodeError> {
    if coding.format.is_pcf() && !body.is_empty() {
        return pcf::describe(record, coding, body);
    }
    let ccsid = if coding.ccsid.0 > 0 {
        coding.ccsid
    } else {
        Ccsid::UTF_8
    };
    let is_text = coding.format.normalised() == Format::STRING;
    match is_text.then(|| ccsid.decode(body, coding.encoding.order())) {
        Some(Ok(text)) => record.add("text", Item::text(text)),
        _ => record.add_rated("hex", Item::hex(body), body.is_empty()),
    };
    Ok(())
}
