//! What each route is doing, for the HTTP API and for the log.
//!
//! The status follows every change. The log names each trouble once, and its end only when the
//! route has stayed well, so retries cannot flood it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use tracing::{error, info, warn};

use crate::current::Current;

/// A route that has run for this long has recovered.
const STEADY: Duration = Duration::from_secs(2);
/// Different troubles that are logged before the route recovers.
const LOGGED_MAX: usize = 8;

/// A live view of every route.
#[derive(Clone, Default)]
pub struct Status(Current<Vec<Monitor>>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RouteStatus {
    pub peer: String,
    /// The local queue. Receipts have none.
    pub queue: Option<String>,
    pub direction: Direction,
    pub state: State,
    /// Stays after the route has recovered.
    pub last_error: Option<String>,
    /// Since the gateway started, or a reload changed the route.
    pub forwarded: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Outbound,
    Inbound,
    /// The connection on which a peer's receipts come.
    Receipts,
    /// And that for its replies.
    Replies,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Connecting,
    Running,
    /// Connected, but the next message cannot be passed on yet.
    Holding,
    /// Retries will not help.
    Stuck,
    /// Another member of the cluster runs it.
    Standby,
}

impl Direction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Outbound => "outbound",
            Self::Inbound => "inbound",
            Self::Receipts => "receipts",
            Self::Replies => "replies",
        }
    }
}

impl State {
    pub const ALL: [Self; 5] = [
        Self::Connecting,
        Self::Running,
        Self::Holding,
        Self::Stuck,
        Self::Standby,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Connecting => "connecting",
            Self::Running => "running",
            Self::Holding => "holding",
            Self::Stuck => "stuck",
            Self::Standby => "standby",
        }
    }
}

impl Status {
    /// By peer; then outbound routes, inbound routes and receipts, in the order of the file.
    pub fn routes(&self) -> Vec<RouteStatus> {
        let snapshot = |monitor: &Monitor| monitor.0.lock().status.clone();
        self.0.get().iter().map(snapshot).collect()
    }

    pub(super) fn list(&self, monitors: impl Iterator<Item = Monitor>) {
        self.0.set(monitors.collect());
    }
}

impl Monitor {
    pub fn new(peer: &str, direction: Direction, queue: Option<&str>) -> Self {
        Self(Arc::new(Mutex::new(Record {
            status: RouteStatus {
                peer: peer.to_owned(),
                queue: queue.map(str::to_owned),
                direction,
                state: State::Connecting,
                last_error: None,
                forwarded: 0,
            },
            troubled_at: Instant::now(),
            logged: Vec::new(),
        })))
    }
}

/// One route's entry in the status.
#[derive(Clone)]
pub(super) struct Monitor(Arc<Mutex<Record>>);

struct Record {
    status: RouteStatus,
    troubled_at: Instant,
    /// The troubles since the route was last well.
    logged: Vec<String>,
}

macro_rules! log {
    ($level:ident, $status:expr, $($rest:tt)+) => {{
        let RouteStatus { peer, queue, direction, .. } = &$status;
        $level!(peer, queue, ?direction, $($rest)+)
    }};
}

impl Monitor {
    pub fn stand_by(&self, does: bool) {
        self.0.lock().status.state = if does {
            State::Standby
        } else {
            State::Connecting
        };
    }

    pub fn running(&self) {
        let status = &mut self.0.lock().status;
        if status.state == State::Connecting && status.last_error.is_none() {
            log!(info, status, "a route is running");
        }
        status.state = State::Running;
    }

    pub fn ended(&self) {
        log!(info, self.0.lock().status, "a route is changed or removed");
    }

    pub fn forwarded(&self, count: usize) {
        self.0.lock().status.forwarded += count as u64;
    }

    pub fn forwarded_so_far(&self) -> u64 {
        self.0.lock().status.forwarded
    }

    pub fn holding(&self, cause: &str) {
        if let Some(status) = self.trouble(State::Holding, cause) {
            log!(warn, status, ?cause, "a route is holding its messages");
        }
    }

    pub fn disconnected(&self, cause: &str) {
        if let Some(status) = self.trouble(State::Connecting, cause) {
            log!(warn, status, ?cause, "a route is down, and keeps trying");
        }
    }

    /// For a trouble that retries will not end.
    pub fn stuck(&self, cause: &str) {
        if let Some(status) = self.trouble(State::Stuck, cause) {
            log!(error, status, ?cause, "a route is stuck");
        }
    }

    /// To be called now and then. True if the route has been running for a while.
    pub fn check_recovery(&self) -> bool {
        let record = &mut *self.0.lock();
        let is_well =
            record.status.state == State::Running && record.troubled_at.elapsed() >= STEADY;
        if is_well && !record.logged.is_empty() {
            record.logged.clear();
            log!(info, record.status, "a route is running again");
        }
        is_well
    }

    /// Gives the status if the trouble is news.
    fn trouble(&self, state: State, cause: &str) -> Option<RouteStatus> {
        let record = &mut *self.0.lock();
        record.status.state = state;
        record.status.last_error = Some(cause.to_owned());
        record.troubled_at = Instant::now();
        if record.logged.len() >= LOGGED_MAX || record.logged.iter().any(|known| known == cause) {
            return None;
        }
        record.logged.push(cause.to_owned());
        Some(record.status.clone())
    }
}
