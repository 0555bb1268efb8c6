//! The options of a put, MQPMO, and of a get, MQGMO.

use super::Name;
use crate::wire::{Octets, Version, flags, layout};

flags! {
    PutFlags(u32) {
        SYNCPOINT = 0x2,
        NO_SYNCPOINT = 0x4,
        DEFAULT_CONTEXT = 0x20,
        NEW_MSG_ID = 0x40,
        NEW_CORREL_ID = 0x80,
        PASS_IDENTITY_CONTEXT = 0x100,
        PASS_ALL_CONTEXT = 0x200,
        SET_IDENTITY_CONTEXT = 0x400,
        SET_ALL_CONTEXT = 0x800,
        ALTERNATE_USER_AUTHORITY = 0x1000,
        FAIL_IF_QUIESCING = 0x2000,
        NO_CONTEXT = 0x4000,
        LOGICAL_ORDER = 0x8000,
        ASYNC_RESPONSE = 0x1_0000,
        SYNC_RESPONSE = 0x2_0000,
        RESOLVE_LOCAL_Q = 0x4_0000,
        WARN_IF_NO_SUBS_MATCHED = 0x8_0000,
        RETAIN = 0x20_0000,
        MD_FOR_OUTPUT_ONLY = 0x80_0000,
        SCOPE_QMGR = 0x400_0000,
        SUPPRESS_REPLYTO = 0x800_0000,
        NOT_OWN_SUBS = 0x1000_0000,
    }
}

layout! {
    PutOptions("MQPMO", b"PMO ") {
        version: Version<3>,
        flags: PutFlags,
        timeout: i32 = -1,
        /// The input handle whose context is passed on.
        context: i32,
        known_count: i32,
        unknown_count: i32,
        invalid_count: i32,
        resolved_name: Name,
        resolved_manager: Name,
        record_count: i32 [version.0 >= 2],
        record_fields: u32 [version.0 >= 2],
        record_places: Octets<16> [version.0 >= 2],
        message_handles: Octets<16> [version.0 >= 3],
        action: i32 [version.0 >= 3],
        publication_level: i32 [version.0 >= 3] = 9,
    }
}

flags! {
    GetFlags(u32) {
        WAIT = 0x1,
        SYNCPOINT = 0x2,
        NO_SYNCPOINT = 0x4,
        SET_SIGNAL = 0x8,
        BROWSE_FIRST = 0x10,
        BROWSE_NEXT = 0x20,
        ACCEPT_TRUNCATED_MSG = 0x40,
        MARK_SKIP_BACKOUT = 0x80,
        MSG_UNDER_CURSOR = 0x100,
        LOCK = 0x200,
        UNLOCK = 0x400,
        BROWSE_MSG_UNDER_CURSOR = 0x800,
        SYNCPOINT_IF_PERSISTENT = 0x1000,
        FAIL_IF_QUIESCING = 0x2000,
        CONVERT = 0x4000,
        LOGICAL_ORDER = 0x8000,
        COMPLETE_MSG = 0x1_0000,
        ALL_MSGS_AVAILABLE = 0x2_0000,
        ALL_SEGMENTS_AVAILABLE = 0x4_0000,
        MARK_BROWSE_HANDLE = 0x10_0000,
        MARK_BROWSE_CO_OP = 0x20_0000,
        UNMARK_BROWSE_CO_OP = 0x40_0000,
        UNMARK_BROWSE_HANDLE = 0x80_0000,
        UNMARKED_BROWSE_MSG = 0x100_0000,
        PROPERTIES_FORCE_MQRFH2 = 0x200_0000,
        NO_PROPERTIES = 0x400_0000,
        PROPERTIES_IN_HANDLE = 0x800_0000,
        PROPERTIES_COMPATIBILITY = 0x1000_0000,
    }
}

flags! {
    MatchOptions(u32) {
        MSG_ID = 0x1,
        CORREL_ID = 0x2,
        GROUP_ID = 0x4,
        MSG_SEQ_NUMBER = 0x8,
        OFFSET = 0x10,
        MSG_TOKEN = 0x20,
    }
}

/// Names one stored message.
pub type MessageToken = Octets<16>;

layout! {
    GetOptions("MQGMO", b"GMO ") {
        version: Version<4>,
        flags: GetFlags,
        /// In milliseconds; -1 is for ever.
        wait: i32,
        signals: Octets<8>,
        resolved_name: Name,
        matching: MatchOptions [version.0 >= 2] = MatchOptions::MSG_ID | MatchOptions::CORREL_ID,
        group_status: u8 [version.0 >= 2] = b' ',
        segment_status: u8 [version.0 >= 2] = b' ',
        segmentation: u8 [version.0 >= 2] = b' ',
        reserved1: u8 [version.0 >= 2] = b' ',
        token: MessageToken [version.0 >= 3],
        returned_length: i32 [version.0 >= 3] = -1,
        reserved2: i32 [version.0 >= 4],
        message_handle: Octets<8> [version.0 >= 4],
    }
}
