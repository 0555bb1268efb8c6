//! One MQ connection: it routes each call, and answers it with a reason code.

use std::collections::BTreeMap;
use std::time::Duration;

use mqgate_codecs::jms::Xid;
use mqgate_codecs::mq::{
    Address, ApiHeader, Call, CompletionCode, ConnectStart, Control, Credentials, Direction, Flow,
    Id, PutStatus, Reason, Segment,
};
use mqgate_codecs::{AlwaysBig, Chars};
use tokio::time::Instant;
use tracing::warn;

use super::failure::{Failure, Fault};
use super::negotiate::Terms;
use super::open::{NO_HANDLE, OpenObject, POLICY_QUEUE};
use super::output::Output;
use super::quiesce::Phase;
use crate::broker::{Broker, CallOn, Delivery, Event, FaultCall, SessionId, Settlement};

pub(super) struct Conversation {
    pub id: u32,
    pub session: SessionId,
    pub terms: Terms,
    pub output: Output,
    /// Set by MQCONN.
    pub application: Option<Application>,
    /// For the next MQCONN.
    pub credentials: Option<Credentials>,
    pub objects: BTreeMap<i32, OpenObject>,
    /// Counts the messages pushed to the client.
    pub global_index: u32,
    /// Whether the client has started its listeners.
    pub is_started: bool,
    /// The handle whose listener is busy with a message. A commit covers the whole conversation, so
    /// no other listener is sent one until this one asks again.
    pub busy_listener: Option<i32>,
    /// Its message, if that is in a unit and no commit will say when the listener is done with it.
    pub in_hand: Option<Delivery>,
    /// What became of the asynchronous puts since the last MQSTAT.
    pub put_status: PutStatus,
    /// The open transaction is not what the application believes: an unanswered put was refused, or
    /// a message never reached it.
    pub is_spoiled: bool,
    /// Where a scan for prepared XA branches has come to.
    pub last_recovered: Option<Xid>,
    /// The XA branches that it has started, the latest first. A stop waits for their ends.
    pub branches: Vec<Xid>,
    pub phase: Phase,
    /// When a waiting MQGET ends, or a postponed refusal is due.
    pub deadline: Option<Instant>,
}

pub(super) struct Application {
    pub user: Chars<12>,
    pub start: ConnectStart,
    pub connection_id: Id,
}

/// How a call that has not failed is answered.
pub(super) enum Answer {
    Done,
    Warning(Reason),
    /// With the handle of an object that it opened or closed.
    Handle(i32),
    /// Later, or never.
    Unanswered,
}

impl Conversation {
    pub fn new(id: u32, session: SessionId, terms: &Terms) -> Self {
        Self {
            id,
            session,
            terms: terms.clone(),
            output: Output::new(terms.framing),
            application: None,
            credentials: None,
            objects: BTreeMap::new(),
            global_index: 0,
            is_started: false,
            busy_listener: None,
            in_hand: None,
            put_status: PutStatus::default(),
            is_spoiled: false,
            last_recovered: None,
            branches: Vec::new(),
            phase: Phase::Serving,
            deadline: None,
        }
    }

    pub fn is_connected(&self) -> bool {
        self.application.is_some()
    }

    pub fn owes_reply(&self) -> bool {
        self.output.is_holding()
            || self
                .objects
                .values()
                .any(|object| object.receiver.is_waiting())
    }

    pub fn handle_event(&mut self, broker: &mut Broker, event: Event) {
        match event {
            Event::Done => self.output.release(),
            Event::Got(handle, answer) => self.handle_answer(broker, handle, answer),
        }
    }

    pub fn handle_flow(
        &mut self,
        broker: &mut Broker,
        segment: &Segment,
        flow: Flow,
    ) -> Result<(), Fault> {
        match flow {
            Flow::Credentials(credentials) => {
                self.receive_credentials(segment.address, credentials)
            }
            Flow::Call(Direction::Request, header, mut call) => {
                let outcome = self.call(broker, segment.address, &header, &mut call);
                // The field held the size of the client's buffer, and now holds that of the message.
                if let Call::Get(get) = &mut call {
                    get.length = 0;
                }
                self.answer(segment.address, header.handle, call, outcome);
            }
            Flow::Xa(Direction::Request, call) => self.xa(broker, segment.address, call),
            Flow::RequestMessages(request) => self.request_messages(broker, segment, &request),
            Flow::Notification(notification) => {
                self.handle_notification(broker, segment, notification)
            }
            _ => return Err(Fault::Unexpected(segment.kind)),
        }
        Ok(())
    }

    fn call(
        &mut self,
        broker: &mut Broker,
        address: Address,
        header: &ApiHeader,
        call: &mut Call,
    ) -> Result<Answer, Failure> {
        if !self.is_connected() {
            return Err(Failure::new(
                Reason::HCONN_ERROR,
                "there has been no MQCONN",
            ));
        }
        match call {
            Call::Open(open) => self.open_call(broker, open),
            Call::Close(options) => {
                // In this request the field holds the index of the last message received.
                self.take_back_unseen(broker, header.handle, header.completion.0 as u32);
                self.close(broker, header.handle, options.unwrap_or_default())
            }
            Call::Put(put) => self.put(broker, header.handle, put, Duration::ZERO),
            Call::Put1(object, put) => self.put1(broker, object, put),
            Call::Get(get) => self.get(broker, address, header.handle, get),
            Call::Inquire(attributes) => self.inquire(broker, header.handle, attributes),
            Call::Set(attributes) => self.set(
                broker,
                header.handle,
                &attributes.take().unwrap_or_default(),
            ),
            Call::Spi(spi) => self.spi(broker, header.handle, spi),
            Call::Subscribe(call) => {
                let queue;
                (call.handle, queue) =
                    self.subscribe(broker, header.handle, &mut call.subscription, false)?;
                Ok(Answer::Handle(queue))
            }
            Call::RequestRetained(request) => self.request_retained(broker, header.handle, request),
            Call::Status(status) => {
                self.report_status(status);
                Ok(Answer::Done)
            }
            Call::Commit => {
                let transaction = CallOn::Transaction(self.session);
                if let Err(failure) = self.meet_fault(broker, FaultCall::Commit, transaction) {
                    return self.finish_transaction(broker, false).and(Err(failure));
                }
                self.commit(broker)
            }
            Call::Backout => self.finish_transaction(broker, false),
            Call::Disconnect => {
                self.end_turn(broker);
                self.disconnect(broker)
            }
            Call::Connect(_) | Call::Other(..) => Err(Failure::unsupported("the call")),
        }
    }

    pub fn meet_fault(
        &mut self,
        broker: &mut Broker,
        call: FaultCall,
        on: CallOn<'_>,
    ) -> Result<(), Failure> {
        Ok(self.output.sabotage.meet(broker, call, on)?)
    }

    pub fn answer(
        &mut self,
        address: Address,
        handle: i32,
        mut call: Call,
        outcome: Result<Answer, Failure>,
    ) {
        let (completion, reason, handle) = match outcome {
            Ok(Answer::Unanswered) => return,
            Ok(Answer::Done) => (CompletionCode::OK, Reason::NONE, handle),
            Ok(Answer::Handle(handle)) => (CompletionCode::OK, Reason::NONE, handle),
            Ok(Answer::Warning(reason)) => (CompletionCode::WARNING, reason, handle),
            Err(failure) => {
                self.log_failure(&call, &failure);
                (CompletionCode::FAILED, failure.reason, handle)
            }
        };
        call.clear_inputs();
        let header = ApiHeader {
            length: AlwaysBig(0),
            completion,
            reason,
            handle,
        };
        self.output.send(
            address,
            Control::WHOLE,
            &Flow::Call(Direction::Reply, header, call),
        );
    }

    fn log_failure(&self, call: &Call, failure: &Failure) {
        let Failure { reason, cause } = failure;
        let user = self
            .application
            .as_ref()
            .map(|application| application.user.name())
            .unwrap_or_default();
        let is_routine = *reason == Reason::NO_MSG_AVAILABLE || cause.contains(POLICY_QUEUE);
        if !is_routine && !cause.is_empty() {
            warn!(channel = self.terms.channel, ?user, call = ?call.kind(), ?reason, "refused: {cause}");
        }
    }

    /// A message that crosses the close of its handle never reaches the application, so it must not
    /// be committed. Beside other work it cannot be taken back, and spoils the transaction.
    fn take_back_unseen(&mut self, broker: &mut Broker, handle: i32, seen: u32) {
        let Some(receiver) = self.objects.get(&handle).map(|object| &object.receiver) else {
            return;
        };
        let is_unseen = |pushed: u32| (seen.wrapping_sub(pushed) as i32) < 0;
        let is_in_hand = self.busy_listener == Some(handle) && is_unseen(receiver.index);
        if let Some(delivery) = self.in_hand.take_if(|_| is_in_hand) {
            _ = broker.settle(self.session, &delivery, Settlement::Released);
        }
        if receiver.uncommitted.is_some_and(is_unseen) {
            let is_alone = !self.is_spoiled && broker.uncommitted_calls(self.session) == 1;
            self.is_spoiled = !is_alone || self.finish_transaction(broker, false).is_err();
        }
    }

    /// As in MQ, an orderly end commits.
    fn disconnect(&mut self, broker: &mut Broker) -> Result<Answer, Failure> {
        std::mem::take(&mut self.objects)
            .into_values()
            .for_each(|object| object.close(broker));
        self.application = None;
        broker.leave_connection(self.session);
        broker.xa_coordinate(self.session, false);
        self.deadline = None;
        self.commit(broker).map(|_| Answer::Handle(NO_HANDLE))
    }

    fn commit(&mut self, broker: &mut Broker) -> Result<Answer, Failure> {
        if !self.is_spoiled {
            return self.finish_transaction(broker, true);
        }
        self.finish_transaction(broker, false)?;
        Err(Failure::new(
            Reason::BACKED_OUT,
            "an asynchronous put of the transaction was refused, or a message crossed a close",
        ))
    }

    fn finish_transaction(
        &mut self,
        broker: &mut Broker,
        commits: bool,
    ) -> Result<Answer, Failure> {
        let progress = if commits {
            broker.commit(self.session)
        } else {
            broker.rollback(self.session)
        }?;
        self.is_spoiled = false;
        self.settle_positions(commits);
        self.output.wait_for(progress, 0);
        Ok(Answer::Done)
    }

    /// Handles keep or lose their progress in logical order with the transaction.
    pub fn settle_positions(&mut self, is_committed: bool) {
        for object in self.objects.values_mut() {
            object.receiver.uncommitted = None;
            object.puts.settle(is_committed);
            object.cursor.taken.settle(is_committed);
        }
    }
}
