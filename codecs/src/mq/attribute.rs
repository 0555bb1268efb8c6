//! The numbers by which MQINQ and MQSET name attributes, under IBM's names without the prefix.

use crate::wire::code;

/// What the gateway tells clients of itself.
pub const COMMAND_LEVEL: i32 = 943;
pub const PLATFORM_UNIX: i32 = 3;

code! {
    /// Up to 2000 they select integers, and above that character fields.
    AttributeSelector(i32) {
        CODED_CHAR_SET_ID = 2,
        CURRENT_Q_DEPTH = 3,
        DEF_INPUT_OPEN_OPTION = 4,
        DEF_PERSISTENCE = 5,
        DEF_PRIORITY = 6,
        DEFINITION_TYPE = 7,
        HARDEN_GET_BACKOUT = 8,
        INHIBIT_GET = 9,
        INHIBIT_PUT = 10,
        MAX_HANDLES = 11,
        USAGE = 12,
        MAX_MSG_LENGTH = 13,
        MAX_PRIORITY = 14,
        MAX_Q_DEPTH = 15,
        MSG_DELIVERY_SEQUENCE = 16,
        OPEN_INPUT_COUNT = 17,
        OPEN_OUTPUT_COUNT = 18,
        Q_TYPE = 20,
        BACKOUT_THRESHOLD = 22,
        SHAREABILITY = 23,
        TRIGGER_CONTROL = 24,
        SYNCPOINT = 30,
        COMMAND_LEVEL = 31,
        PLATFORM = 32,
        MAX_UNCOMMITTED_MSGS = 33,
        DIST_LISTS = 34,
        DEF_PUT_RESPONSE_TYPE = 184,
        PUBSUB_MODE = 187,
        DEF_READ_AHEAD = 188,
        PROPERTY_CONTROL = 190,
        ADVANCED_CAPABILITY = 273,
        BASE_Q_NAME = 2002,
        COMMAND_INPUT_Q_NAME = 2003,
        DEAD_LETTER_Q_NAME = 2006,
        Q_DESC = 2013,
        Q_MGR_DESC = 2014,
        Q_MGR_NAME = 2015,
        Q_NAME = 2016,
        REMOTE_Q_MGR_NAME = 2017,
        REMOTE_Q_NAME = 2018,
        BACKOUT_REQ_Q_NAME = 2019,
        XMIT_Q_NAME = 2024,
        DEF_XMIT_Q_NAME = 2025,
        Q_MGR_IDENTIFIER = 2032,
        REPOSITORY_NAME = 2040,
    }
}
