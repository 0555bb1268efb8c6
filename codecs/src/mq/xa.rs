//! The XA calls, which have a header of their own in place of the API header.

use bytes::{Bytes, BytesMut};

use super::{Direction, SegmentType};
use crate::jms::Xid;
use crate::wire::{AlwaysBig, ByteOrder, Reader, Wire, code, flags, layout, length_field, pad};
use crate::{DecodeError, Problem};

code! {
    XaCode(i32) {
        ROLLED_BACK = 100,
        READ_ONLY = 3,
        OK = 0,
        MANAGER_ERROR = -3,
        UNKNOWN_BRANCH = -4,
        INVALID_ARGUMENTS = -5,
        PROTOCOL_ERROR = -6,
        MANAGER_FAILED = -7,
        DUPLICATE_BRANCH = -8,
        OUTSIDE_WORK = -9,
    }
}

flags! {
    XaFlags(u32) {
        JOIN = 0x20_0000,
        END_SCAN = 0x80_0000,
        START_SCAN = 0x100_0000,
        SUSPEND = 0x200_0000,
        SUCCESS = 0x400_0000,
        RESUME = 0x800_0000,
        FAIL = 0x2000_0000,
        ONE_PHASE = 0x4000_0000,
    }
}

layout! {
    XaHeader("XA header") {
        length: AlwaysBig<i32>,
        /// In the reply to RECOVER, the number of branches.
        code: XaCode,
        flags: XaFlags,
        resource_manager: i32,
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct XaCall {
    /// The type of its request.
    pub kind: SegmentType,
    pub header: XaHeader,
    pub body: XaBody,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum XaBody {
    /// The name of the queue manager, in OPEN and CLOSE. Most replies have nothing here.
    Other(Bytes),
    Branch(Xid),
    /// The most branches that RECOVER may return.
    Count(i32),
    Branches(Vec<Xid>),
}

impl XaCall {
    pub(super) fn read(
        reader: &mut Reader,
        kind: SegmentType,
        direction: Direction,
    ) -> Result<Self, DecodeError> {
        let header = reader.read("header")?;
        let body = match (kind, direction) {
            (SegmentType::XA_RECOVER, Direction::Request) => XaBody::Count(reader.read("count")?),
            (SegmentType::XA_RECOVER, Direction::Reply) => {
                let count: u32 = reader.read("count")?;
                XaBody::Branches(
                    (0..count)
                        .map(|_| read_xid(reader))
                        .collect::<Result<_, _>>()?,
                )
            }
            (SegmentType::XA_OPEN | SegmentType::XA_CLOSE | SegmentType::XA_COMPLETE, _)
            | (_, Direction::Reply) => XaBody::Other(reader.take_rest()),
            _ => XaBody::Branch(read_xid(reader)?),
        };
        Ok(Self { kind, header, body })
    }

    pub(super) fn write(&self, out: &mut BytesMut, order: ByteOrder) {
        self.header.write(out, order);
        match &self.body {
            XaBody::Other(bytes) => out.extend_from_slice(bytes),
            XaBody::Branch(xid) => write_xid(xid, out, order),
            XaBody::Count(count) => count.write(out, order),
            XaBody::Branches(xids) => {
                length_field(xids.len()).write(out, order);
                xids.iter().for_each(|xid| write_xid(xid, out, order));
            }
        }
    }
}

layout! {
    XidStart("XID") { format: i32, global_length: u8, branch_length: u8 }
}

fn read_xid(reader: &mut Reader) -> Result<Xid, DecodeError> {
    let start: XidStart = reader.read("xid")?;
    let mut part = |field, length: u8| {
        Problem::check_length(length, 0, Xid::PART_LENGTH_MAX)
            .map_err(|problem| reader.error(field, problem))?;
        reader.take(field, length).map(Vec::from)
    };
    let xid = Xid {
        format: start.format,
        global: part("global", start.global_length)?,
        branch: part("branch", start.branch_length)?,
    };
    reader.skip_padding();
    Ok(xid)
}

fn write_xid(xid: &Xid, out: &mut BytesMut, order: ByteOrder) {
    let start = out.len();
    let length = |part: &[u8]| u8::try_from(part.len()).unwrap_or(u8::MAX);
    XidStart {
        format: xid.format,
        global_length: length(&xid.global),
        branch_length: length(&xid.branch),
    }
    .write(out, order);
    out.extend_from_slice(&xid.global);
    out.extend_from_slice(&xid.branch);
    pad(out, start, 0);
}
