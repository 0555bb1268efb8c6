//! The routes and JSON of the HTTP API, shared by the listener and the commands.
//!
//! Every name here is public for good. Requests refuse unknown fields, so that a misspelt one is
//! noticed; answers may gain fields and words, so their readers must not.

use serde::{Deserialize, Serialize};

pub const STATUS: &str = "/api/v1/status";
pub const PUT: &str = "/api/v1/put";
pub const GET: &str = "/api/v1/get";
pub const SETTLE: &str = "/api/v1/settle";
pub const BROWSE: &str = "/api/v1/browse";

pub const WAIT_MS_MAX: u64 = 60_000;
pub const BROWSE_COUNT_MAX: usize = 1000;

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub name: String,
    pub version: String,
    pub ready: bool,
    pub awaited_receipts: usize,
    pub queues: Vec<Queue>,
    pub routes: Vec<Route>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Route {
    pub peer: String,
    pub direction: String,
    pub queue: Option<String>,
    pub state: String,
    pub forwarded: u64,
    pub last_error: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Queue {
    pub name: String,
    pub depth: u32,
    pub max_depth: u32,
    pub input_handles: u32,
    pub output_handles: u32,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Put {
    pub queue: String,
    pub text: Option<String>,
    /// In Base64.
    pub bytes: Option<String>,
    #[serde(default)]
    pub properties: Vec<Item>,
    pub correlation_id: Option<String>,
    pub reply_to: Option<String>,
    #[serde(default)]
    pub reports: Vec<AskedReport>,
    pub priority: Option<u8>,
    pub persistent: Option<bool>,
    pub expiry_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AskedReport {
    Coa,
    Cod,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PutAnswer {
    pub message_id: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Get {
    pub queue: String,
    pub message_id: Option<String>,
    pub correlation_id: Option<String>,
    #[serde(default)]
    pub wait_ms: u64,
    /// The message is not consumed until it is settled.
    #[serde(default)]
    pub hold: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct GetAnswer {
    pub message: Option<Message>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold_id: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settle {
    pub hold_id: String,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Consumed,
    Released,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SettleAnswer {}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Browse {
    pub queue: String,
    pub message_id: Option<String>,
    pub correlation_id: Option<String>,
    pub count: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BrowseAnswer {
    pub messages: Vec<Message>,
    /// Where to go on from. There is none once a page is empty.
    pub cursor: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    pub message_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<String>,
    pub priority: i32,
    pub persistent: bool,
    pub backout_count: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub put_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<Report>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_letter: Option<DeadLetter>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jms_type: Option<String>,
    pub properties: Vec<Item>,
    pub body_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// In Base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<String>,
    /// Of a map or stream.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<Vec<Item>>,
    /// Why the message is given as bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversion_error: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub feedback: i32,
    pub feedback_name: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DeadLetter {
    pub reason: i32,
    pub reason_name: Option<String>,
    /// Where it was bound.
    pub queue: String,
    pub manager: String,
}

/// A property, map entry or stream item. The value is text, since JSON's numbers cannot hold
/// every `long` or `double`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(rename = "type", default = "string_type")]
    pub type_name: String,
    pub value: String,
}

fn string_type() -> String {
    "string".to_owned()
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Error {
    pub error: String,
    pub reason: i32,
    pub reason_name: Option<String>,
}
