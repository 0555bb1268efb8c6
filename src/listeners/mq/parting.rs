//! When a stopping gateway closes a client's socket.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::channel::Channel;
use super::conversation::Conversation;
use super::quiesce::Phase;

const CHECK_INTERVAL: Duration = Duration::from_millis(10);
/// A client that was heard this lately is busy, and should meet a reason code before a closed socket.
const BUSY_TIME: Duration = Duration::from_millis(200);
const LINGER_MAX: Duration = Duration::from_secs(1);

/// The sockets from one address part together: a JMS connection may use several, and at the loss of
/// any it gives up the calls that are under way on the others.
#[derive(Default)]
pub(super) struct Neighbours(Mutex<HashMap<IpAddr, Claims>>);

/// A socket holds a clone of each that is true of it.
#[derive(Default)]
struct Claims {
    in_transaction: Arc<()>,
    /// It is still read, or is owed an answer.
    active: Arc<()>,
}

pub(super) struct Parting {
    in_transaction: Option<Arc<()>>,
    active: Option<Arc<()>>,
    /// When a transaction from the client's address was last seen, or else when the stop began.
    calm_since: Instant,
    was_quiet: bool,
    pub next_check: Instant,
    pub reads: bool,
}

impl Parting {
    pub fn begin(channel: &mut Channel) -> Self {
        for conversation in channel.conversations.values_mut() {
            (channel.server.engine).with(|broker| conversation.quiesce(broker));
        }
        let now = Instant::now();
        let mut parting = Self {
            in_transaction: None,
            active: None,
            calm_since: now,
            was_quiet: false,
            next_check: now,
            reads: true,
        };
        // It only makes its claims, since the other sockets may not have made theirs.
        parting.check(channel, now);
        parting.reads = true;
        parting
    }

    /// True once the socket can be closed.
    pub fn check(&mut self, channel: &Channel, last_heard: Instant) -> bool {
        let (now, server) = (Instant::now(), &channel.server);
        self.next_check = now + CHECK_INTERVAL;
        let conversations = || channel.conversations.values();
        let mut neighbours = server.neighbours.0.lock();
        let claims = neighbours.entry(channel.remote.address).or_default();

        let is_open = (server.engine).with(|it| conversations().any(|c| c.is_in_transaction(it)));
        self.in_transaction = is_open.then(|| Arc::clone(&claims.in_transaction));
        let has_transactions = Arc::strong_count(&claims.in_transaction) > 1;
        if has_transactions {
            self.calm_since = now;
        }
        let lingers = now < (last_heard + BUSY_TIME).min(self.calm_since + LINGER_MAX)
            && channel.is_in_use()
            && !conversations().any(Conversation::reconnects);
        let has_read = std::mem::replace(&mut self.reads, has_transactions || lingers);

        let is_active =
            has_read || self.reads || conversations().any(Conversation::has_answer_coming);
        self.active = is_active.then(|| Arc::clone(&claims.active));
        let is_quiet = Arc::strong_count(&claims.active) == 1;
        // One interval more lets the last answers arrive before the first close.
        std::mem::replace(&mut self.was_quiet, is_quiet) && is_quiet
    }
}

impl Channel {
    pub fn suspend(&mut self) {
        (self.conversations.values_mut()).for_each(|it| it.phase = Phase::Suspended);
    }
}
