//! Conversion of message data to the CCSID and encoding that a getter asks for.
//!
//! The chain is converted from the front, and stops at the first part that cannot be. Whatever
//! happens, every coding field describes the data as it is, and no character is replaced.

use bytes::{BufMut, Bytes, BytesMut};

use super::header_fields::{self, Field};
use super::pcf::Pcf;
use super::{Chain, Coding, Encoding, Format, Header, HeaderStart, Reason, Rfh2Start};
use crate::DecodeError;
use crate::ccsid::{Ccsid, TextError};
use crate::wire::{ByteOrder, Reader, Wire, length_field, pad};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Converted {
    /// For the descriptor.
    pub coding: Coding,
    pub data: Bytes,
    /// Why some of the data is as it was.
    pub warning: Option<Reason>,
}

/// `ccsid` must be a real one: the caller resolves [`Ccsid::QUEUE_MANAGER`].
pub fn convert(coding: Coding, data: Bytes, ccsid: Ccsid, encoding: Encoding) -> Converted {
    // A malformed header counts as a body in a format that cannot be converted.
    let (original, _) = Chain::parse_sound_part(coding, data.clone());
    let step = |from: Coding| Step {
        from,
        to: Coding {
            encoding,
            ccsid,
            format: from.format,
        },
    };
    let mut chain = original.clone();
    let outcome = (|| {
        for header in &mut chain.headers {
            step(header.coding).apply(&mut header.coding, &mut header.bytes, Step::header)?;
        }
        step(chain.body_coding).apply(&mut chain.body_coding, &mut chain.body, Step::body)
    })();
    if outcome.is_err() {
        restore_headers_coded_as_their_data(&mut chain, &original);
    }
    // Comparing the codings is enough, and spares a large body a copy.
    let (coding, data) = if codings(&chain).eq(codings(&original)) {
        (coding, data)
    } else {
        chain.join()
    };
    Converted {
        coding,
        data,
        warning: outcome.err().map(|failure| failure.0),
    }
}

fn codings(chain: &Chain) -> impl Iterator<Item = Coding> {
    let headers = chain.headers.iter().map(|header| header.coding);
    headers.chain([chain.body_coding])
}

/// A CICS or IMS header cannot say that its data is coded otherwise than itself.
fn restore_headers_coded_as_their_data(chain: &mut Chain, original: &Chain) {
    let mut next = chain.body_coding;
    for (header, original) in chain.headers.iter_mut().zip(&original.headers).rev() {
        if header.shares_coding_with_data() && !is_alike(header.coding, next) {
            *header = Header::clone(original);
        }
        next = header.coding;
    }
}

fn is_alike(one: Coding, other: Coding) -> bool {
    (one.ccsid, one.encoding) == (other.ccsid, other.encoding)
}

struct Failure(Reason);

impl From<DecodeError> for Failure {
    fn from(_: DecodeError) -> Self {
        Self(Reason::FORMAT_ERROR)
    }
}

type Outcome<T = ()> = Result<T, Failure>;

/// The conversion of one header, or of the body.
struct Step {
    from: Coding,
    to: Coding,
}

impl Step {
    fn apply(
        &self,
        coding: &mut Coding,
        bytes: &mut Bytes,
        convert: fn(&Self, &Bytes) -> Outcome<Bytes>,
    ) -> Outcome {
        if !bytes.is_empty() && !is_alike(self.from, self.to) {
            (*bytes, *coding) = (convert(self, bytes)?, self.to);
        }
        Ok(())
    }

    fn orders(&self) -> (ByteOrder, ByteOrder) {
        (self.from.encoding.order(), self.to.encoding.order())
    }

    fn text(&self, bytes: &[u8]) -> Outcome<Vec<u8>> {
        let (from, to) = (self.from.ccsid, self.to.ccsid);
        let (from_order, to_order) = self.orders();
        let converted = from.transcode(bytes, from_order, to, to_order);
        converted.map_err(|error| {
            Failure(match error {
                TextError::Unsupported(ccsid) if ccsid == from => Reason::SOURCE_CCSID_ERROR,
                TextError::Unsupported(_) => Reason::TARGET_CCSID_ERROR,
                TextError::Malformed { .. } | TextError::Unmappable { .. } => Reason::NOT_CONVERTED,
            })
        })
    }

    fn blank(&self) -> u8 {
        self.to.ccsid.byte_from_latin_1(b' ')
    }

    /// Writes numbers of `width` bytes each in the new byte order.
    fn numbers(&self, bytes: &[u8], width: usize, out: &mut BytesMut) {
        let (from, to) = self.orders();
        if from == to {
            out.put_slice(bytes);
        } else {
            out.extend(bytes.chunks(width).flat_map(|number| number.iter().rev()));
        }
    }

    fn body(&self, bytes: &Bytes) -> Outcome<Bytes> {
        match self.from.format.normalised() {
            Format::STRING => self.text(bytes).map(Bytes::from),
            Format::IMS_SEGMENTS => self.ims_segments(bytes),
            format if format.is_pcf() => self.pcf(bytes),
            _ => Err(Failure(Reason::FORMAT_ERROR)),
        }
    }

    fn pcf(&self, bytes: &Bytes) -> Outcome<Bytes> {
        let (from_order, to_order) = self.orders();
        let mut pcf = Pcf::parse(bytes.clone(), from_order)?;
        for text in pcf.parameters.iter_mut().flat_map(|one| one.texts_mut()) {
            let ccsid = text.ccsid_in(self.from.ccsid);
            let from = Coding { ccsid, ..self.from };
            text.bytes = Self { from, to: self.to }.text(&text.bytes)?.into();
            if text.ccsid.0 > 0 {
                text.ccsid = self.to.ccsid;
            }
        }
        Ok(pcf.to_bytes(self.to.ccsid, to_order))
    }

    /// Each segment is a length, which counts itself, two bytes of flags, and text.
    fn ims_segments(&self, bytes: &Bytes) -> Outcome<Bytes> {
        const PREFIX_LENGTH: i32 = 4;
        let (from_order, to_order) = self.orders();
        let mut reader = Reader::new("MQIMSVS", bytes.clone(), from_order);
        let mut out = BytesMut::with_capacity(bytes.len());
        while let Some(length) = reader.read_if_any::<u16>("length")? {
            let flags: [u8; 2] = reader.read("flags")?;
            let text = self.text(&reader.take("text", i32::from(length) - PREFIX_LENGTH)?)?;
            u16::try_from(length_field(text.len()) + PREFIX_LENGTH)
                .map_err(|_| Failure(Reason::CONVERTED_STRING_TOO_BIG))?
                .write(&mut out, to_order);
            out.put_slice(&flags);
            out.put_slice(&text);
        }
        Ok(out.freeze())
    }

    fn header(&self, bytes: &Bytes) -> Outcome<Bytes> {
        let (fields, tail) =
            header_fields::split(self.from.format, bytes).ok_or(Failure(Reason::FORMAT_ERROR))?;
        // A header's fields have room for one byte a character.
        if self.from.ccsid.is_utf16() {
            return Err(Failure(Reason::SOURCE_CCSID_ERROR));
        } else if self.to.ccsid.is_utf16() {
            return Err(Failure(Reason::TARGET_CCSID_ERROR));
        }
        let mut out = BytesMut::with_capacity(bytes.len());
        for (field, bytes) in fields {
            match field {
                Field::Integers(_) => self.numbers(bytes, 4, &mut out),
                Field::Text(_) => self.text_field(bytes, &mut out)?,
                Field::Binary(_) => out.put_slice(bytes),
            }
        }
        match self.from.format.normalised() {
            Format::RFH2 => self.folders(bytes, &mut out)?,
            Format::RFH => self.name_value_string(tail, &mut out)?,
            _ if tail.is_empty() => {}
            _ => return Err(Failure(Reason::FORMAT_ERROR)),
        }
        Ok(out.freeze())
    }

    /// In UTF-8 a field may need more bytes, which only its padding can give.
    fn text_field(&self, bytes: &[u8], out: &mut BytesMut) -> Outcome {
        let mut text = self.text(bytes)?;
        let mut excess = text.iter().skip(bytes.len());
        if !excess.all(|byte| *byte == self.blank() || *byte == 0) {
            return Err(Failure(Reason::CONVERTED_STRING_TOO_BIG));
        }
        text.resize(bytes.len(), self.blank());
        out.put_slice(&text);
        Ok(())
    }

    /// Folders keep their character set, but UTF-16 follows the byte order of its header.
    fn folders(&self, header: &Bytes, out: &mut BytesMut) -> Outcome {
        let (from_order, to_order) = self.orders();
        let readable = Header {
            coding: self.from,
            bytes: header.clone(),
        };
        let mut reader = Reader::new("MQRFH2", readable.in_latin_1(), from_order);
        let start: Rfh2Start = reader.read("start")?;
        let unit = if start.folder_ccsid.is_utf16() { 2 } else { 1 };
        while let Some(length) = reader.read_if_any::<i32>("folder_length")? {
            length.write(out, to_order);
            self.numbers(&reader.take("folder", length)?, unit, out);
        }
        Ok(())
    }

    /// The string may change its length, and the header with it.
    fn name_value_string(&self, string: &[u8], out: &mut BytesMut) -> Outcome {
        out.put_slice(&self.text(string)?);
        pad(out, 0, self.blank());
        let order = self.to.encoding.order();
        let (_, mut start) = HeaderStart::parse(out, order).map_err(DecodeError::from)?;
        start.length = length_field(out.len());
        let string = out.split_off(HeaderStart::LENGTH);
        out.clear();
        start.write(out, order);
        out.put_slice(&string);
        Ok(())
    }
}
