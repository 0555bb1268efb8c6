//! The object descriptor, MQOD, and the options for opening and closing an object.

use bytes::{Bytes, BytesMut};

use super::Name;
use crate::ccsid::Ccsid;
use crate::wire::{ByteOrder, Chars, Octets, Reader, Version, Wire, code, flags, layout};
use crate::{DecodeError, Problem};

code! {
    ObjectType(i32) { QUEUE = 1, NAMELIST = 2, PROCESS = 3, QUEUE_MANAGER = 5, TOPIC = 8 }
}

flags! {
    OpenOptions(u32) {
        INPUT_AS_Q_DEF = 0x1,
        INPUT_SHARED = 0x2,
        INPUT_EXCLUSIVE = 0x4,
        BROWSE = 0x8,
        OUTPUT = 0x10,
        INQUIRE = 0x20,
        SET = 0x40,
        SAVE_ALL_CONTEXT = 0x80,
        PASS_IDENTITY_CONTEXT = 0x100,
        PASS_ALL_CONTEXT = 0x200,
        SET_IDENTITY_CONTEXT = 0x400,
        SET_ALL_CONTEXT = 0x800,
        ALTERNATE_USER_AUTHORITY = 0x1000,
        FAIL_IF_QUIESCING = 0x2000,
        BIND_ON_OPEN = 0x4000,
        BIND_NOT_FIXED = 0x8000,
        RESOLVE_NAMES = 0x1_0000,
        CO_OP = 0x2_0000,
        RESOLVE_LOCAL_Q = 0x4_0000,
        NO_READ_AHEAD = 0x8_0000,
        READ_AHEAD = 0x10_0000,
        NO_MULTICAST = 0x20_0000,
        BIND_ON_GROUP = 0x40_0000,
    }
}

flags! {
    CloseOptions(u32) { DELETE = 0x1, DELETE_PURGE = 0x2, KEEP_SUB = 0x4, REMOVE_SUB = 0x8, QUIESCE = 0x20 }
}

layout! {
    /// Points at a string behind the structure that holds it.
    VariableString("MQCHARV") {
        pointer: u32,
        /// From the start of that structure.
        offset: i32,
        buffer_size: i32,
        length: i32,
        ccsid: Ccsid,
    }
}

layout! {
    ObjectDescriptor("MQOD", b"OD  ") {
        version: Version<4>,
        kind: ObjectType = ObjectType::QUEUE,
        name: Name,
        manager: Name,
        dynamic_name: Name,
        alternate_user: Chars<12>,
        /// Above zero for a distribution list.
        record_count: i32 [version.0 >= 2],
        known_count: i32 [version.0 >= 2],
        unknown_count: i32 [version.0 >= 2],
        invalid_count: i32 [version.0 >= 2],
        record_places: Octets<16> [version.0 >= 2],
        alternate_security_id: Octets<40> [version.0 >= 3],
        resolved_name: Name [version.0 >= 3],
        resolved_manager: Name [version.0 >= 3],
        object_string: VariableString [version.0 >= 4],
        selection_string: VariableString [version.0 >= 4],
        resolved_string: VariableString [version.0 >= 4],
        resolved_kind: ObjectType [version.0 >= 4],
    }
}

/// The bytes that a structure's [`VariableString`]s point into.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Strings {
    /// The length of the structure, which is the offset of the first byte here.
    start: usize,
    bytes: Bytes,
}

impl Strings {
    /// Reads them from right behind their structure, which was `start` bytes long.
    pub(super) fn read(
        reader: &mut Reader,
        start: usize,
        strings: &[VariableString],
    ) -> Result<Self, DecodeError> {
        let ends = strings.iter().filter(|string| string.length > 0);
        let end = ends
            .map(|string| i64::from(string.offset) + i64::from(string.length))
            .max();
        let length = end.map_or(0, |end| end - i64::from(crate::length_field(start)));
        let bytes = reader.take("strings", length)?;
        reader.skip_padding();
        Ok(Self::new(start, bytes))
    }

    pub(super) fn new(start: usize, bytes: Bytes) -> Self {
        Self {
            start: if bytes.is_empty() { 0 } else { start },
            bytes,
        }
    }

    /// Lays texts out in UTF-8 behind a structure of `start` bytes, and points at them.
    pub(super) fn pack<'a>(
        start: usize,
        texts: impl Iterator<Item = (&'a mut VariableString, &'a str)>,
    ) -> Self {
        let mut bytes = BytesMut::new();
        for (string, text) in texts {
            let offset = if text.is_empty() {
                0
            } else {
                crate::length_field(start + bytes.len())
            };
            *string = VariableString {
                offset,
                length: crate::length_field(text.len()),
                ccsid: Ccsid::UTF_8,
                ..*string
            };
            bytes.extend_from_slice(text.as_bytes());
            crate::wire::pad(&mut bytes, 0, 0);
        }
        Self::new(start, bytes.freeze())
    }

    pub(super) fn write(&self, out: &mut BytesMut) {
        let start = out.len();
        out.extend_from_slice(&self.bytes);
        crate::wire::pad(out, start, 0);
    }

    pub fn text(
        &self,
        field: &'static str,
        string: VariableString,
        order: ByteOrder,
    ) -> Result<String, DecodeError> {
        if string.length <= 0 {
            return Ok(String::new());
        }
        let end = self.start + self.bytes.len();
        let invalid = |problem: Problem| problem.at("MQCHARV", field, 4);
        let offset = Problem::check_length(string.offset, self.start, end).map_err(invalid)?;
        let length = Problem::check_length(string.length, 0, end - offset).map_err(invalid)?;
        let bytes = self.bytes.slice(offset - self.start..).split_to(length);
        let ccsid = if string.ccsid.0 > 0 {
            string.ccsid
        } else {
            super::CHANNEL_CCSID
        };
        let text = ccsid
            .decode(&bytes, order)
            .map_err(|error| invalid(Problem::Invalid(error.to_string())))?;
        Ok(text.into_owned())
    }
}

/// An MQOD with its strings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Object {
    pub descriptor: ObjectDescriptor,
    pub strings: Strings,
}

impl Object {
    /// For a request to open a queue.
    pub fn with_selector(selector: &str) -> Self {
        let mut descriptor = ObjectDescriptor {
            version: Version(4),
            ..ObjectDescriptor::default()
        };
        let mut fixed = BytesMut::new();
        descriptor.write(&mut fixed, ByteOrder::Big);
        let texts = std::iter::once((&mut descriptor.selection_string, selector));
        let strings = Strings::pack(fixed.len(), texts);
        Self {
            descriptor,
            strings,
        }
    }

    pub(super) fn read(reader: &mut Reader) -> Result<Self, DecodeError> {
        let before = reader.offset();
        let descriptor: ObjectDescriptor = reader.read("object")?;
        let pointers = [
            descriptor.object_string,
            descriptor.selection_string,
            descriptor.resolved_string,
        ];
        let strings = Strings::read(reader, reader.offset() - before, &pointers)?;
        Ok(Self {
            descriptor,
            strings,
        })
    }

    pub(super) fn write(&self, out: &mut BytesMut, order: ByteOrder) {
        self.descriptor.write(out, order);
        self.strings.write(out);
    }
}

layout! {
    /// What a reply to an open tells the client about the queue. -1 is "does not apply".
    QueueDefaults("queue defaults") {
        persistence: i32 = -1,
        put_response: i32 = -1,
        read_ahead: i32 = -1,
        property_control: i32 = -1,
    }
}

layout! {
    /// Where a reply has the queue's message-security policy.
    PolicyPlace("policy place") {
        error_queue: Name,
        offset: i32,
        /// In a request, the size of the client's buffer.
        length: i32,
    }
}

layout! {
    OpenExtras("FOPA", b"FOPA") {
        version: Version<2>,
        length: i32 = 28,
        defaults: QueueDefaults,
        policy: PolicyPlace [version.0 >= 2],
    }
}
