//! What a channel has to send, and the rule that keeps an answer behind its sync.

use std::collections::VecDeque;

use bytes::BytesMut;
use mqgate_codecs::ByteOrder;
use mqgate_codecs::mq::{Address, Call, Control, Flow, Reason, Segment};
use tracing::trace;

use super::negotiate::FAP_LEVEL;
use crate::broker::Progress;
use crate::listeners::sabotage::Sabotage;

#[derive(Clone, Copy, Debug)]
pub(super) struct Framing {
    pub order: ByteOrder,
    pub fap_level: u8,
    pub segment_length_max: usize,
}

impl Framing {
    /// Until the client has agreed to anything.
    pub const INITIAL: Self = Self {
        order: ByteOrder::Big,
        fap_level: FAP_LEVEL,
        segment_length_max: 32 * 1024,
    };

    pub fn write(self, out: &mut BytesMut, address: Address, control: Control, flow: &Flow) {
        let (kind, body) = flow.encode(self.order, self.fap_level);
        // A refusal repeats its request, which may be a mislabelled login.
        let is_refusal = matches!(flow, Flow::Call(_, header, call)
            if header.reason == Reason::HCONN_ERROR || matches!(call, Call::Other(..)));
        let flow = (!is_refusal).then(|| tracing::field::debug(flow));
        trace!(?address, ?control, ?kind, flow, "sent");
        Segment {
            unit_of_work: Default::default(),
            address,
            order: self.order,
            kind,
            control,
            body,
        }
        .write(out, self.segment_length_max);
    }
}

/// One conversation's output. Whatever follows a call that awaits the journal waits with it, so no
/// answer is early and none overtakes another. Other conversations and heartbeats go on.
pub(super) struct Output {
    pub framing: Framing,
    pub sabotage: Sabotage,
    ready: BytesMut,
    /// For each pending call: the bytes of its message, and the output that follows it.
    held: VecDeque<(usize, BytesMut)>,
    /// The sum of the former, with a charge for each call.
    backlog: usize,
}

const CALL_CHARGE: usize = 1024;

impl Output {
    pub fn new(framing: Framing) -> Self {
        Self {
            framing,
            sabotage: Sabotage::default(),
            ready: BytesMut::new(),
            held: VecDeque::new(),
            backlog: 0,
        }
    }

    pub fn send(&mut self, address: Address, control: Control, flow: &Flow) {
        let out = self
            .held
            .back_mut()
            .map_or(&mut self.ready, |(_, held)| held);
        self.framing.write(out, address, control, flow);
    }

    pub fn wait_for(&mut self, progress: Progress, message_length: usize) {
        if progress == Progress::Pending {
            self.backlog += message_length + CALL_CHARGE;
            self.held
                .push_back((message_length + CALL_CHARGE, BytesMut::new()));
        }
    }

    /// The oldest pending call is done.
    pub fn release(&mut self) {
        if let Some((charge, output)) = self.held.pop_front() {
            self.backlog -= charge;
            append(&mut self.ready, output);
        }
    }

    /// How far a client that does not wait for answers has run ahead of the disk, in bytes.
    pub fn backlog(&self) -> usize {
        let first = self.held.front().map_or(0, |(charge, _)| *charge);
        let answers = self
            .held
            .back()
            .filter(|_| self.held.len() > 1)
            .map_or(0, |(_, output)| output.len());
        self.backlog - first + answers + self.ready.len()
    }

    pub fn awaits_journal(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn is_holding(&self) -> bool {
        !self.ready.is_empty() || self.held.iter().any(|(_, output)| !output.is_empty())
    }

    pub fn is_cut_due(&self) -> bool {
        self.sabotage.is_cut && self.held.is_empty()
    }

    pub fn drain_into(&mut self, out: &mut BytesMut) {
        if !self.sabotage.is_silent() {
            append(out, std::mem::take(&mut self.ready));
        }
    }
}

/// Moves a buffer where it can, since it may hold a whole large message.
fn append(to: &mut BytesMut, from: BytesMut) {
    if to.is_empty() && !from.is_empty() {
        *to = from;
    } else {
        to.extend_from_slice(&from);
    }
}
