//! The message descriptor, MQMD, and the fields that say how data is coded.

use serde::{Deserialize, Serialize};

use crate::ccsid::Ccsid;
use crate::wire::{ByteOrder, Chars, Octets, Version, code, flags, layout};

/// A message, correlation or group id.
pub type Id = Octets<24>;
pub type Name = Chars<48>;
pub type Format = Chars<8>;

impl Format {
    pub const NONE: Self = Self::BLANK;
    pub const STRING: Self = Self(*b"MQSTR   ");
    pub const RFH: Self = Self(*b"MQHRF   ");
    pub const RFH2: Self = Self(*b"MQHRF2  ");
    pub const EXTENSION: Self = Self(*b"MQHMDE  ");
    pub const DEAD_LETTER: Self = Self(*b"MQDEAD  ");
    pub const TRANSMISSION: Self = Self(*b"MQXMIT  ");
    pub const CICS: Self = Self(*b"MQCICS  ");
    pub const IMS: Self = Self(*b"MQIMS   ");
    pub const IMS_SEGMENTS: Self = Self(*b"MQIMSVS ");

    /// With blanks in place of the NULs that C programs pad with.
    pub fn normalised(self) -> Self {
        Self(self.0.map(|byte| if byte == 0 { b' ' } else { byte }))
    }
}

code! {
    /// How numbers are represented.
    Encoding(i32) { BIG_ENDIAN = 273, LITTLE_ENDIAN = 546 }
}

impl Encoding {
    pub fn order(self) -> ByteOrder {
        if self.0 & 0xF == 2 {
            ByteOrder::Little
        } else {
            ByteOrder::Big
        }
    }
}

layout! {
    /// Describes whatever comes next: a header or the application's data.
    #[derive(Serialize, Deserialize)]
    Coding("coding") {
        encoding: Encoding = Encoding::BIG_ENDIAN,
        ccsid: Ccsid,
        format: Format,
    }
}

impl Coding {
    /// Big-endian and UTF-8, as JMS clients write.
    pub fn utf8(format: Format) -> Self {
        Self {
            encoding: Encoding::BIG_ENDIAN,
            ccsid: Ccsid::UTF_8,
            format,
        }
    }
}

code! {
    MessageType(i32) { REQUEST = 1, REPLY = 2, REPORT = 4, DATAGRAM = 8 }
}

code! {
    /// Says what a report reports. An exception report has a reason code here.
    Feedback(i32) { NONE = 0, EXPIRATION = 258, COA = 259, COD = 260, PAN = 275, NAN = 276 }
}

flags! {
    /// Each kind of report has three levels, and each level includes the bits of the one before.
    ReportOptions(u32) {
        PAN = 0x1,
        NAN = 0x2,
        ACTIVITY = 0x4,
        PASS_CORREL_ID = 0x40,
        PASS_MSG_ID = 0x80,
        COA = 0x100,
        COA_WITH_DATA = 0x300,
        COA_WITH_FULL_DATA = 0x700,
        COD = 0x800,
        COD_WITH_DATA = 0x1800,
        COD_WITH_FULL_DATA = 0x3800,
        PASS_DISCARD_AND_EXPIRY = 0x4000,
        EXPIRATION = 0x20_0000,
        EXPIRATION_WITH_DATA = 0x60_0000,
        EXPIRATION_WITH_FULL_DATA = 0xE0_0000,
        EXCEPTION = 0x100_0000,
        EXCEPTION_WITH_DATA = 0x300_0000,
        EXCEPTION_WITH_FULL_DATA = 0x700_0000,
        DISCARD_MSG = 0x800_0000,
    }
}

flags! {
    MessageFlags(u32) {
        SEGMENTATION_ALLOWED = 0x1,
        SEGMENT = 0x2,
        LAST_SEGMENT = 0x4,
        IN_GROUP = 0x8,
        LAST_IN_GROUP = 0x10,
    }
}

code! {
    Persistence(i32) { NOT_PERSISTENT = 0, PERSISTENT = 1, AS_QUEUE_DEFINES = 2 }
}

impl From<bool> for Persistence {
    fn from(persistent: bool) -> Self {
        if persistent {
            Self::PERSISTENT
        } else {
            Self::NOT_PERSISTENT
        }
    }
}

code! {
    ApplicationType(i32) { NO_CONTEXT = 0, UNIX = 6, QUEUE_MANAGER = 7, JAVA = 28 }
}

layout! {
    /// Who a message is from.
    #[derive(Serialize, Deserialize)]
    Identity("identity context") {
        user: Chars<12>,
        accounting_token: Octets<32>,
        data: Chars<32>,
    }
}

layout! {
    /// Which program put a message, and when, in UTC.
    #[derive(Serialize, Deserialize)]
    Origin("origin context") {
        application_type: ApplicationType,
        application_name: Chars<28>,
        /// `YYYYMMDD`
        date: Chars<8>,
        /// `HHMMSS` and hundredths.
        time: Chars<8>,
    }
}

layout! {
    /// A message's place in its group, and a segment's in its message.
    #[derive(Serialize, Deserialize)]
    Grouping("grouping") {
        group_id: Id,
        sequence: i32 = 1,
        offset: i32,
        flags: MessageFlags,
        original_length: i32 = -1,
    }
}

pub const EXPIRY_UNLIMITED: i32 = -1;
pub const PRIORITY_AS_QUEUE_DEFINES: i32 = -1;

layout! {
    Descriptor("MQMD", b"MD  ") {
        version: Version<2>,
        report: ReportOptions,
        message_type: MessageType = MessageType::DATAGRAM,
        /// In tenths of a second.
        expiry: i32 = EXPIRY_UNLIMITED,
        feedback: Feedback,
        coding: Coding,
        priority: i32 = PRIORITY_AS_QUEUE_DEFINES,
        persistence: Persistence = Persistence::AS_QUEUE_DEFINES,
        message_id: Id,
        correlation_id: Id,
        backout_count: i32,
        reply_queue: Name,
        reply_manager: Name,
        identity: Identity,
        origin: Origin,
        origin_data: Chars<4>,
        grouping: Grouping [version.0 >= 2],
    }
}
