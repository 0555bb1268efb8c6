//! What a connection has to send, and the rule that keeps an answer behind its sync.

use std::collections::VecDeque;

use bytes::BytesMut;

use crate::broker::{Broker, CallOn, FaultCall, Progress, Refusal};
use crate::listeners::sabotage::Sabotage;

/// While this much is unsent, consumers get no more.
const READY_MAX: usize = 1024 * 1024;
/// How far a client that waits for no answer may run ahead of the disk, in bytes.
const BACKLOG_MAX: usize = 8 * 1024 * 1024;
const CALL_CHARGE: usize = 512;
/// Of frames other than deliveries, that are added while the client is behind.
const UNREAD_MAX: usize = 4096;
const UNREAD_FATAL: usize = 16 * UNREAD_MAX;

/// Only the answer to a command that awaits the journal waits with it. Calls end in the order in
/// which they were made, whichever of the connection's sessions made them.
#[derive(Default)]
pub(super) struct Output {
    pub ready: BytesMut,
    /// For each pending call: its charge, and the answers that follow it.
    held: VecDeque<(usize, BytesMut)>,
    backlog: usize,
    /// Whether the command in hand has made a pending call.
    is_waiting: bool,
    unread: usize,
    pub sabotage: Sabotage,
    /// How much of `ready` came before the call that a fault has cut.
    before_cut: usize,
}

impl Output {
    pub fn begin_command(&mut self) {
        self.is_waiting = false;
    }

    pub fn wait_for(&mut self, progress: Progress, message_length: usize) {
        if progress == Progress::Pending {
            let charge = message_length + CALL_CHARGE;
            self.backlog += charge;
            self.held.push_back((charge, BytesMut::new()));
            self.is_waiting = true;
        }
    }

    pub fn wait_for_all(&mut self) {
        self.is_waiting = true;
    }

    /// Where the answer to the command in hand goes.
    pub fn answer(&mut self) -> &mut BytesMut {
        self.count_unread();
        let held = self.held.back_mut().filter(|_| self.is_waiting);
        held.map_or(&mut self.ready, |(_, answers)| answers)
    }

    /// Where a frame goes that the client has not asked for.
    pub fn notice(&mut self) -> &mut BytesMut {
        self.count_unread();
        &mut self.ready
    }

    fn count_unread(&mut self) {
        self.unread = if self.has_room() { 0 } else { self.unread + 1 };
    }

    /// The oldest pending call is done.
    pub fn release(&mut self) {
        if let Some((charge, answers)) = self.held.pop_front() {
            self.backlog -= charge;
            self.ready.extend_from_slice(&answers);
        }
    }

    pub fn meet_fault(
        &mut self,
        broker: &mut Broker,
        call: FaultCall,
        on: CallOn<'_>,
    ) -> Result<(), Refusal> {
        self.sabotage_with(|sabotage| sabotage.meet(broker, call, on))
    }

    pub fn sabotage_with<T>(&mut self, meet: impl FnOnce(&mut Sabotage) -> T) -> T {
        if !self.sabotage.is_cut {
            self.before_cut = self.ready.len();
        }
        meet(&mut self.sabotage)
    }

    /// Whether the client waits for the oldest pending call.
    pub fn holds_answer(&self) -> bool {
        (self.held.front()).is_some_and(|(_, answers)| !answers.is_empty())
    }

    pub fn awaits_journal(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn is_cut_due(&self) -> bool {
        self.sabotage.is_cut && self.held.is_empty()
    }

    pub fn take_last_words(&mut self) -> BytesMut {
        if self.sabotage.is_cut {
            self.ready.truncate(self.before_cut);
        }
        std::mem::take(&mut self.ready)
    }

    pub fn has_room(&self) -> bool {
        self.ready.len() < READY_MAX
    }

    pub fn is_ahead_of_disk(&self) -> bool {
        self.backlog > BACKLOG_MAX
    }

    pub fn is_ahead_of_client(&self) -> bool {
        !self.has_room() && self.unread > UNREAD_MAX
    }

    pub fn is_hopeless(&self) -> bool {
        !self.has_room() && self.unread > UNREAD_FATAL
    }
}
