//! The routes and JSON of the HTTP API, shared by the listener and the commands.
//!
//! Every name here is public for good. Requests refuse unknown fields, so that a misspelt one is
//! noticed; answers may gain fields and words, so their readers must not.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub const STATUS: &str = "/api/v1/status";
pub const OPENAPI: &str = "/api/v1/openapi.yaml";
pub const PUT: &str = "/api/v1/put";
pub const GET: &str = "/api/v1/get";
pub const SETTLE: &str = "/api/v1/settle";
pub const BROWSE: &str = "/api/v1/browse";
pub const INSPECT: &str = "/api/v1/inspect";
pub const TRACE: &str = "/api/v1/trace";
pub const UNCONFIRMED: &str = "/api/v1/unconfirmed";
pub const DEAD_LETTERS: &str = "/api/v1/dlq/list";
pub const REPLAY: &str = "/api/v1/dlq/replay";
pub const MQSC: &str = "/api/v1/mqsc";
pub const RESET: &str = "/api/v1/reset";
pub const FAULTS: &str = "/api/v1/faults";
pub const STUBS: &str = "/api/v1/stubs";
pub const CLOCK: &str = "/api/v1/clock";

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
    #[serde(default)]
    pub channels: Vec<Channel>,
    /// The first of `stalled_units`.
    #[serde(default)]
    pub units: Vec<Unit>,
    #[serde(default)]
    pub stalled_units: usize,
    /// The first of `connected_clients`.
    #[serde(default)]
    pub clients: Vec<Client>,
    #[serde(default)]
    pub connected_clients: usize,
    pub dead_letter_queue: Option<String>,
    /// Of the user who asks.
    pub role: Option<String>,
    /// Empty without a cluster. All else is about this member alone.
    #[serde(default)]
    pub members: Vec<Member>,
}

/// A living member of a cluster.
#[derive(Debug, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub this_one: bool,
    pub late: bool,
    pub bridges: bool,
    /// Of the queues that have messages there.
    pub depths: BTreeMap<String, u32>,
    /// The queues that have consumers there.
    pub consumed: Vec<String>,
}

/// The connections of one application, from one address and as one user.
#[derive(Debug, Serialize, Deserialize)]
pub struct Client {
    pub protocol: String,
    pub address: String,
    pub user: String,
    pub application: String,
    pub connections: usize,
    pub puts: u64,
    pub gets: u64,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
}

/// A unit of order or of work that is blocked or incomplete.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unit {
    pub queue: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub messages: u32,
    pub state: String,
    pub text: String,
}

/// A sender, or a receiver and one of its partners.
#[derive(Debug, Serialize, Deserialize)]
pub struct Channel {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub partner: Option<String>,
    /// A sender's transmission queue.
    pub queue: Option<String>,
    pub state: String,
    pub messages: u64,
    pub in_doubt: usize,
    pub last_error: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mqsc {
    pub script: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MqscAnswer {
    pub results: Vec<MqscResult>,
}

/// Of one command.
#[derive(Debug, Serialize, Deserialize)]
pub struct MqscResult {
    pub line: usize,
    pub ok: bool,
    /// Of a failure.
    pub reason: Option<i32>,
    pub message: Option<String>,
    pub objects: Vec<Attributes>,
}

/// By MQSC keyword.
pub type Attributes = BTreeMap<String, serde_json::Value>;
/// These say which object it is, and are always given.
pub const LEADING_ATTRIBUTES: [&str; 8] = [
    "QMNAME", "QUEUE", "TOPIC", "TYPE", "CHANNEL", "CHLTYPE", "RQMNAME", "STATUS",
];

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
    pub arrived: u64,
    pub removed: u64,
    pub oldest_age_seconds: Option<u64>,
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

#[derive(Debug, Serialize)]
pub struct InspectAnswer {
    pub messages: Vec<Inspected>,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Inspected {
    /// With no `bytes`, and only the start of a long `text`.
    pub message: Message,
    pub headers: Vec<Header>,
    /// Why a header cannot be read.
    pub damage: Option<String>,
    /// These three are of the body.
    pub length: usize,
    pub ccsid: i32,
    /// In Base64.
    pub start: String,
}

#[derive(Debug, Serialize)]
pub struct Header {
    pub name: String,
    pub fields: Vec<Field>,
}

#[derive(Debug, Serialize)]
pub struct Field {
    pub name: String,
    pub value: String,
    /// It has its default.
    pub usual: bool,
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

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trace {
    pub id: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TraceAnswer {
    pub events: Vec<TraceEvent>,
    /// How many earlier events did not fit.
    pub omitted: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TraceEvent {
    pub at: String,
    pub message_id: String,
    pub correlation_id: Option<String>,
    /// Set if the event is about a report.
    pub report: Option<String>,
    pub event: String,
    pub queue: String,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct UnconfirmedAnswer {
    pub messages: Vec<Unconfirmed>,
    /// How many later messages did not fit.
    pub omitted: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Unconfirmed {
    pub message_id: String,
    pub put_at: String,
    pub queue: String,
    pub missing: Vec<String>,
    pub last: TraceEvent,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeadLetters {
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DeadLettersAnswer {
    pub letters: Vec<ExplainedLetter>,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ExplainedLetter {
    pub message_id: String,
    pub correlation_id: Option<String>,
    pub report: Option<String>,
    /// None for a message that an application put there with no header.
    pub dead_letter: Option<DeadLetter>,
    pub set_aside_at: Option<String>,
    pub set_aside_by: Option<String>,
    pub cause: String,
    pub remedy: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    pub reason: Option<i32>,
    pub queue: Option<String>,
    pub id: Option<String>,
    #[serde(default)]
    pub all: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ReplayAnswer {
    pub replayed: usize,
    /// Messages on the dead-letter queue that name no destination.
    pub without_header: usize,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reset {}

#[derive(Debug, Serialize, Deserialize)]
pub struct ResetAnswer {
    pub removed: usize,
    /// Messages that a transaction or a consumer holds.
    pub remaining: usize,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clock {
    pub advance_ms: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClockAnswer {
    pub now: String,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    pub error: String,
    pub reason: i32,
    pub reason_name: Option<String>,
}
