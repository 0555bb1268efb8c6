//! The gateway's own headers. Their names are public and can never change.

pub const DELIVERY_ID: &str = "mq_delivery_id";
pub const CHECKSUM: &str = "mq_checksum";
pub const HOPS: &str = "mq_hops";

pub const MESSAGE_ID: &str = "mq_message_id";
pub const CORRELATION_ID: &str = "mq_correlation_id";
pub const JMS_TYPE: &str = "mq_jms_type";
pub const PERSISTENT: &str = "mq_persistent";
pub const PRIORITY: &str = "mq_priority";
pub const TIMESTAMP: &str = "mq_timestamp";
pub const EXPIRES_AT: &str = "mq_expires_at";
pub const TOPIC: &str = "mq_topic";

pub const RECEIPT_TO: &str = "mq_receipt_to";
pub const REPORT_TO: &str = "mq_report_to";
pub const REQUEST_ID: &str = "mq_request_id";

pub const BODY: &str = "mq_body";
pub const BODY_TYPES: &str = "mq_body_types";
pub const PLAIN: &str = "mq_plain";
pub const CCSID: &str = "mq_ccsid";
pub const ENCODING: &str = "mq_encoding";
pub const FORMAT: &str = "mq_format";

pub const MESSAGE_TYPE: &str = "mq_message_type";
pub const FEEDBACK: &str = "mq_feedback";
pub const REPORT: &str = "mq_report";
pub const REPLY_QUEUE: &str = "mq_reply_queue";
pub const REPLY_MANAGER: &str = "mq_reply_manager";
pub const USER: &str = "mq_user";
pub const ACCOUNTING_TOKEN: &str = "mq_accounting_token";
pub const IDENTITY_DATA: &str = "mq_identity_data";
pub const APPLICATION_TYPE: &str = "mq_application_type";
pub const APPLICATION_NAME: &str = "mq_application_name";
pub const PUT_TIME: &str = "mq_put_time";
pub const ORIGIN_DATA: &str = "mq_origin_data";
pub const GROUP_ID: &str = "mq_group_id";
pub const SEQUENCE: &str = "mq_sequence";
pub const OFFSET: &str = "mq_offset";
pub const FLAGS: &str = "mq_flags";
pub const ORIGINAL_LENGTH: &str = "mq_original_length";
