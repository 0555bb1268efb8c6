//! One socket's protocol state: its handshake, its heartbeats and its conversations.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use mqgate_codecs::mq::{
    Address, Call, Control, Direction, Flow, InitialData, Reassembler, Segment, SocketAction,
    SocketActionKind, Status, StatusCode, UserId,
};
use tokio::time::Instant;
use tracing::trace;

use super::Server;
use super::connect::{Admission, Verdict};
use super::conversation::Conversation;
use super::failure::Fault;
use super::negotiate::{self, Terms};
use super::output::Framing;
use super::quiesce::Phase;
use crate::broker::{Event, SessionId};
use crate::engine::Mailbox;
use crate::listeners::NoSeat;
use crate::security::Remote;

/// It exists as soon as the terms are agreed.
const FIRST_CONVERSATION: u32 = 1;
/// A client that accepts the server's terms needs two.
const ROUNDS_MAX: u8 = 4;
/// Room in a call for the structures and strings beside the message.
const CALL_OVERHEAD: usize = 64 * 1024;
/// Input is left unread while this many bytes of puts wait for the disk.
const BACKLOG_MAX: usize = 8 * 1024 * 1024;

pub(super) struct Channel {
    pub server: Arc<Server>,
    mailbox: Mailbox,
    /// `None` until they are agreed.
    terms: Option<Terms>,
    rounds: u8,
    pub remote: Arc<Remote>,
    surplus: Option<NoSeat>,
    identity: UserId,
    /// No input is handled until this is decided, so a socket tries one password at a time.
    pub admission: Option<Admission>,
    reassembler: Reassembler,
    pub conversations: BTreeMap<u32, Conversation>,
    has_connected: bool,
    /// The client has said goodbye.
    pub is_closed: bool,
    pub output: BytesMut,
}

impl Channel {
    pub fn new(
        server: Arc<Server>,
        remote: Arc<Remote>,
        surplus: Option<NoSeat>,
        mailbox: Mailbox,
    ) -> Self {
        Self {
            server,
            mailbox,
            terms: None,
            rounds: 0,
            remote,
            surplus,
            identity: UserId::default(),
            admission: None,
            reassembler: Reassembler::default(),
            conversations: BTreeMap::new(),
            has_connected: false,
            is_closed: false,
            output: BytesMut::new(),
        }
    }

    /// Whether the handshake is over: an MQCONN has succeeded.
    pub fn has_connected(&self) -> bool {
        self.has_connected
    }

    /// Whether closing the socket now would break a connection that is in use.
    pub fn is_in_use(&self) -> bool {
        self.conversations.values().any(Conversation::is_connected)
    }

    /// `None` if there are none.
    pub fn heartbeat(&self) -> Option<Duration> {
        self.terms
            .as_ref()
            .filter(|terms| !terms.heartbeat.is_zero())
            .map(|terms| terms.heartbeat)
    }

    /// Without sharing, a client listens only while it waits for a reply.
    pub fn is_shared(&self) -> bool {
        self.terms.as_ref().is_some_and(|terms| terms.sharing > 0)
    }

    pub fn is_ahead_of_disk(&self) -> bool {
        self.conversations
            .values()
            .map(|conversation| conversation.output.backlog())
            .sum::<usize>()
            > BACKLOG_MAX
    }

    pub fn is_cut_due(&self) -> bool {
        (self.conversations.values()).any(|conversation| conversation.output.is_cut_due())
    }

    /// The length that the calls which have begun to arrive will have.
    pub fn unfinished_length(&self) -> usize {
        let longest = self.terms.as_ref().map_or(0, |it| it.message_length_max);
        self.reassembler.unfinished_length(longest + CALL_OVERHEAD)
    }

    /// When a get runs out of time, or a delay ends.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.conversations
            .values()
            .flat_map(|one| [one.deadline, one.output.sabotage.silent_until])
            .flatten()
            .min()
    }

    pub fn handle_deadline(&mut self) {
        for conversation in self.conversations.values_mut() {
            conversation.output.sabotage.handle_deadline();
            self.server
                .engine
                .with(|broker| conversation.handle_deadline(broker));
            conversation.output.drain_into(&mut self.output);
        }
    }

    pub fn send_heartbeat(&mut self) {
        let is_shared = self.is_shared();
        if is_shared || self.conversations.values().any(Conversation::owes_reply) {
            let address = if is_shared {
                Address::Socket
            } else {
                Address::Channel
            };
            self.send(address, Control::WHOLE | Control::CONFIRM, &Flow::Heartbeat);
        }
    }

    pub fn handle_event(&mut self, session: SessionId, event: Event) {
        if let Some(conversation) = self
            .conversations
            .values_mut()
            .find(|one| one.session == session)
        {
            self.server
                .engine
                .with(|broker| conversation.handle_event(broker, event));
            conversation.output.drain_into(&mut self.output);
        }
    }

    pub fn handle_verdict(&mut self, verdict: Verdict) {
        self.admission = None;
        if let Some(conversation) = self.conversations.get_mut(&verdict.conversation) {
            self.server
                .engine
                .with(|broker| conversation.finish_connect(broker, verdict));
            conversation.output.drain_into(&mut self.output);
            self.has_connected |= conversation.is_connected();
        }
    }

    /// Consumes every whole segment, up to an MQCONN that has to wait.
    pub fn handle_input(&mut self, input: &mut BytesMut) -> Result<(), Fault> {
        while !self.is_closed
            && self.admission.is_none()
            && let Some(segment) = Segment::split_from(input, self.framing().segment_length_max)?
        {
            let message_length_max = self
                .terms
                .as_ref()
                .filter(|_| self.has_connected)
                .map_or(0, |terms| terms.message_length_max);
            if let Some(segment) = self
                .reassembler
                .push(segment, message_length_max + CALL_OVERHEAD)?
            {
                self.handle_segment(&segment)?;
            }
        }
        Ok(())
    }

    fn framing(&self) -> Framing {
        self.terms
            .as_ref()
            .map_or(Framing::INITIAL, |terms| terms.framing)
    }

    fn send(&mut self, address: Address, control: Control, flow: &Flow) {
        self.framing()
            .write(&mut self.output, address, control, flow);
    }

    fn handle_segment(&mut self, segment: &Segment) -> Result<(), Fault> {
        let flow = Flow::parse(segment, self.framing().fap_level)?;
        // What is not understood, or comes before a login, may hold a password in any field.
        let is_safe = match &flow {
            Flow::Credentials(_) | Flow::Other(..) | Flow::Call(_, _, Call::Other(..)) => false,
            Flow::InitialData(_) => self.terms.is_none(),
            _ => self.has_connected,
        };
        let flow_shown = is_safe.then(|| tracing::field::debug(&flow));
        trace!(address = ?segment.address, control = ?segment.control, kind = ?segment.kind, flow = flow_shown, "received");
        self.is_closed = segment.control.contains(Control::CLOSE);
        match flow {
            Flow::InitialData(proposal) if self.terms.is_none() => {
                self.negotiate(segment, &proposal)?
            }
            Flow::Status(_) => {}
            _ if self.terms.is_none() => return Err(Fault::Unexpected(segment.kind)),
            Flow::UserId(identity) => self.identity = identity,
            Flow::Heartbeat if segment.control.contains(Control::CONFIRM) => {
                self.send(segment.address, Control::WHOLE, &Flow::Heartbeat);
            }
            Flow::Heartbeat => {}
            Flow::SocketAction(action) => self.handle_socket_action(action)?,
            flow => {
                let id = match segment.address {
                    Address::Conversation { id, .. } => id,
                    Address::Channel | Address::Socket => FIRST_CONVERSATION,
                };
                let conversation = self
                    .conversations
                    .get_mut(&id)
                    .ok_or(Fault::UnknownConversation(id))?;
                if conversation.output.sabotage.is_cut || conversation.ignores(&flow) {
                    return Ok(());
                } else if let Flow::Call(Direction::Request, header, Call::Connect(connect)) = flow
                {
                    let client = (&self.remote, &self.identity);
                    self.admission = conversation.begin_connect(
                        &self.server,
                        client,
                        (segment.address, header),
                        connect,
                    );
                } else {
                    self.server
                        .engine
                        .with(|broker| conversation.handle_flow(broker, segment, flow))?;
                }
                conversation.output.drain_into(&mut self.output);
            }
        }
        Ok(())
    }

    fn negotiate(&mut self, segment: &Segment, proposal: &InitialData) -> Result<(), Fault> {
        self.rounds += 1;
        if self.rounds > ROUNDS_MAX {
            return Err(Fault::Negotiation("it does not accept the server's"));
        }
        let framing = Framing {
            order: segment.order,
            ..Framing::INITIAL
        };
        let answer = match self.surplus {
            _ if self.server.engine.is_stopping() => {
                Err((StatusCode::MANAGER_ENDING, Fault::Stopping))
            }
            Some(cause) => Err((StatusCode::CHANNEL_UNAVAILABLE, cause.into())),
            None => negotiate::answer(proposal, framing, &self.server, self.remote.tls.as_ref()),
        };
        let answer = answer.map_err(|(code, fault)| {
            let refusal = Flow::Status(Some(Status {
                code,
                ..Status::default()
            }));
            framing.write(
                &mut self.output,
                segment.address,
                Control::ERROR | Control::CLOSE,
                &refusal,
            );
            fault
        })?;
        let control = if answer.has_changes {
            Control::ERROR
        } else {
            Control::empty()
        };
        framing.write(
            &mut self.output,
            segment.address,
            control,
            &Flow::InitialData(answer.data),
        );
        if !answer.has_changes {
            self.terms = Some(answer.terms);
            self.start_conversation(FIRST_CONVERSATION)?;
        }
        Ok(())
    }

    fn handle_socket_action(&mut self, action: SocketAction) -> Result<(), Fault> {
        match action.kind {
            SocketActionKind::START => {
                self.start_conversation(action.conversation)?;
                let address = Address::Conversation {
                    id: action.conversation,
                    request: 0,
                };
                let started = SocketAction {
                    kind: SocketActionKind::STARTED,
                    ..action
                };
                self.send(address, Control::empty(), &Flow::SocketAction(started));
            }
            SocketActionKind::END => self.end_conversation(action.conversation),
            other => {
                tracing::warn!(kind = ?other, "a socket action is not supported, and is ignored")
            }
        }
        Ok(())
    }

    fn start_conversation(&mut self, id: u32) -> Result<(), Fault> {
        self.end_conversation(id);
        let Some(terms) = &self.terms else {
            return Ok(());
        };
        // A client may start a conversation just before it ends the one that this replaces.
        if self.conversations.len() >= 2 * terms.sharing.max(1) as usize {
            return Err(Fault::TooManyConversations(terms.sharing));
        }
        let session = self.server.engine.connect(self.mailbox.clone());
        let mut conversation = Conversation::new(id, session, terms);
        if self.server.engine.is_stopping() {
            conversation.phase = Phase::Quiescing;
        }
        self.conversations.insert(id, conversation);
        Ok(())
    }

    fn end_conversation(&mut self, id: u32) {
        if let Some(conversation) = self.conversations.remove(&id) {
            self.server.engine.disconnect(conversation.session);
        }
    }
}

/// However the socket ends, its open transactions are rolled back.
impl Drop for Channel {
    fn drop(&mut self) {
        self.conversations
            .values()
            .for_each(|conversation| self.server.engine.disconnect(conversation.session));
    }
}
