//! Serves what a handle wants, whether it came by MQGET or by a request on a shared conversation.
//!
//! A message is consumed only as it is sent. One that the broker finds for a get that has been
//! called off meanwhile goes back untouched.

use std::time::Duration;

use mqgate_codecs::mq::{
    self, Address, Call, GetFlags, MessageToken, NotificationCode, Reason, Selection,
};
use tokio::time::Instant;
use tracing::warn;

use super::conversation::{Answer, Conversation};
use super::cursor::{self, UNDER_CURSOR};
use super::deliver::Rendered;
use super::failure::Failure;
use super::mqget::get_reply;
use super::open::{Kind, OpenObject};
use crate::broker::{
    Broker, CallOn, Delivery, FaultCall, HandleId, Refusal, Scope, SessionId, Settlement,
};

/// A client misses a refusal that comes before it has begun to wait, and then waits in vain.
const REFUSAL_DELAY: Duration = Duration::from_millis(100);

/// One handle's side of receiving.
#[derive(Default)]
pub(super) struct Receiver {
    pub selection: Selection,
    /// Of the last message pushed.
    pub index: u32,
    pub global_index: u32,
    /// The index of the last message that was pushed in the open transaction.
    pub uncommitted: Option<u32>,
    /// What the client is waiting for.
    pub want: Option<Want>,
    asking: Asking,
    /// Why the want was refused, until the deadline at which that is said or it is tried again.
    refusal: Option<Reason>,
    /// How many bytes the client will buffer, and how many it has not yet said it consumed.
    pub read_ahead: usize,
    pub buffered: usize,
    pub read_ahead_flags: GetFlags,
    /// The client's buffer was empty at its last request, and nothing has been pushed since.
    pub is_drained: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Asking {
    #[default]
    No,
    Yes,
    /// For a want that has gone, so the answer will be given back.
    InVain,
}

pub(super) struct Want {
    pub flags: GetFlags,
    pub waits: bool,
    pub buffer: usize,
    pub form: Form,
}

pub(super) enum Form {
    Call(Address, Box<mq::Get>),
    /// With the address of a poll, which is owed an answer whether or not there is a message.
    Push(Option<Address>),
    Listener,
    /// For the client's buffer, if the next message needs no transaction.
    ReadAhead,
}

enum Begun {
    Asked,
    /// The handle has the message already.
    Locked(Delivery),
    Unlocked(Answer),
}

impl OpenObject {
    fn begin_get(
        &mut self,
        broker: &mut Broker,
        session: SessionId,
        want: &Want,
    ) -> Result<Begun, Failure> {
        let (queue, flags) = (self.handle()?, want.flags);
        let get = self
            .cursor
            .plan(flags, &self.receiver.selection, want.waits)?;
        if flags.contains(GetFlags::UNLOCK) {
            let was_locked = self.cursor.unlock(broker, session);
            return Ok(Begun::Unlocked(if was_locked {
                Answer::Done
            } else {
                Answer::Warning(Reason::NO_MSG_LOCKED)
            }));
        }
        broker.may_get(queue, get.mode)?;
        if let Some(locked) =
            self.cursor.locked.as_ref().filter(|locked| {
                flags.intersects(UNDER_CURSOR) || cursor::takes_by_name(&get, locked)
            })
        {
            return Ok(Begun::Locked(locked.clone()));
        } else if flags.intersects(cursor::BROWSES) {
            self.cursor.unlock(broker, session);
        }
        broker.get(queue, get)?;
        Ok(Begun::Asked)
    }
}

/// A message in the client's buffer counts as consumed, which would let its unit go on too soon.
fn can_read_ahead(delivery: &Delivery) -> bool {
    !delivery.message.envelope.persistent && delivery.unit.is_none()
}

impl Receiver {
    pub fn is_waiting(&self) -> bool {
        self.want.is_some()
    }
}

impl Conversation {
    pub fn handle_deadline(&mut self, broker: &mut Broker) {
        if self
            .deadline
            .take_if(|deadline| *deadline <= Instant::now())
            .is_none()
        {
            return;
        }
        for handle in self.handles_wanting(|_| true) {
            let Some(object) = self.objects.get_mut(&handle) else {
                continue;
            };
            match (
                object.kind,
                &mut object.receiver.want,
                object.receiver.refusal.take(),
            ) {
                (
                    Kind::Queue(queue),
                    Some(
                        want @ Want {
                            form: Form::Call(..),
                            ..
                        },
                    ),
                    _,
                ) => {
                    want.waits = false;
                    broker.stop_waiting(queue);
                }
                (
                    _,
                    Some(Want {
                        form: Form::Listener,
                        ..
                    }),
                    Some(_),
                ) => self.ask(broker, handle),
                (_, want, Some(reason)) => {
                    *want = None;
                    self.notify(
                        self.push_address(),
                        handle,
                        NotificationCode::STREAMING_FAILURE,
                        reason.0,
                    );
                }
                _ => {}
            }
        }
    }

    pub fn handle_answer(
        &mut self,
        broker: &mut Broker,
        queue: HandleId,
        answer: Result<Vec<Delivery>, Refusal>,
    ) {
        // Closing a handle has given its deliveries back.
        let Some((&handle, object)) = self
            .objects
            .iter_mut()
            .find(|(_, object)| object.kind == Kind::Queue(queue))
        else {
            return;
        };
        let was_wanted = std::mem::take(&mut object.receiver.asking) == Asking::Yes;
        let Some(want) = object.receiver.want.take_if(|_| was_wanted) else {
            for delivery in answer.iter().flatten() {
                _ = broker.settle(self.session, delivery, Settlement::Released);
            }
            return self.ask(broker, handle);
        };
        let failure = match answer.as_deref() {
            Ok([delivery, ..])
                if matches!(want.form, Form::ReadAhead) && !can_read_ahead(delivery) =>
            {
                _ = broker.settle(self.session, delivery, Settlement::Released);
                // The client asks for it when the application is ready, so no commit can come first.
                let code = NotificationCode::TRANSACTION_PAUSED;
                return self.notify(self.push_address(), handle, code, 0);
            }
            Ok([delivery, ..]) => {
                match self.meet_fault(broker, FaultCall::Get, CallOn::Handle(queue)) {
                    Ok(()) => return self.fulfil(broker, handle, want, delivery),
                    Err(failure) => {
                        _ = broker.settle(self.session, delivery, Settlement::Released);
                        failure
                    }
                }
            }
            Ok([]) if want.flags.intersects(UNDER_CURSOR) => {
                Failure::new(Reason::NO_MSG_UNDER_CURSOR, "the message has gone")
            }
            Ok([]) => {
                let failure = Failure::new(Reason::NO_MSG_AVAILABLE, "there is no message");
                self.refuse(handle, want, failure);
                // A client that reads ahead does not ask again until something has come.
                return self.read_ahead(broker, handle);
            }
            Err(refusal) => refusal.clone().into(),
        };
        self.refuse(handle, want, failure);
    }

    /// Asks the broker for what the client wants, unless it is being asked already.
    pub fn ask(&mut self, broker: &mut Broker, handle: i32) {
        self.objects
            .entry(handle)
            .and_modify(|object| object.receiver.refusal = None);
        let has_option = (self.objects.get(&handle))
            .and_then(|object| object.receiver.want.as_ref())
            .is_some_and(|want| want.flags.contains(GetFlags::FAIL_IF_QUIESCING));
        let allowed = self.check_new_work(broker, has_option);
        if allowed.is_err() && self.reconnects() {
            return;
        }
        // During a stop a listener just gets no more.
        let listeners_are_free = self.is_started && self.busy_listener.is_none() && allowed.is_ok();
        let Some(object) = self
            .objects
            .get_mut(&handle)
            .filter(|object| object.receiver.asking == Asking::No)
        else {
            return;
        };
        let Some(want) = object
            .receiver
            .want
            .take_if(|want| listeners_are_free || !matches!(want.form, Form::Listener))
        else {
            return;
        };
        let allowed = allowed.and_then(|()| match want.flags.contains(GetFlags::SYNCPOINT) {
            true => Ok(broker.check_transaction(self.session)?),
            false => Ok(()),
        });
        match allowed.and_then(|()| object.begin_get(broker, self.session, &want)) {
            Ok(Begun::Asked) => {
                (object.receiver.want, object.receiver.asking) = (Some(want), Asking::Yes)
            }
            Ok(Begun::Locked(delivery)) => self.fulfil(broker, handle, want, &delivery),
            Ok(Begun::Unlocked(answer)) => self.answer_without_message(handle, want, Ok(answer)),
            Err(failure) => self.refuse(handle, want, failure),
        }
    }

    pub fn fulfil(&mut self, broker: &mut Broker, handle: i32, want: Want, delivery: &Delivery) {
        let rendered = match self.deliver(broker, handle, &want, delivery) {
            Ok(rendered) => rendered,
            Err(failure) => return self.refuse(handle, want, failure),
        };
        let token = cursor::token(delivery);
        let may_stream = can_read_ahead(delivery) && rendered.warning.is_none();
        let is_truncated = rendered.warning == Some(Reason::TRUNCATED_MSG_FAILED);
        let streams = self
            .objects
            .get(&handle)
            .is_some_and(|object| object.receiver.read_ahead > 0);
        match want.form {
            Form::Call(address, get) => {
                self.deadline = None;
                let answer = rendered.warning.map_or(Answer::Done, Answer::Warning);
                self.answer(
                    address,
                    handle,
                    Call::Get(get_reply(&get, token, rendered)),
                    Ok(answer),
                );
            }
            Form::Push(poll) => {
                self.push(handle, token, rendered);
                self.end_poll(handle, poll);
            }
            // It leaves nothing to commit, and a client that reads ahead need not ask again.
            Form::Listener if may_stream && streams => self.push(handle, token, rendered),
            Form::Listener => {
                self.push(handle, token, rendered);
                self.busy_listener = Some(handle);
                self.call_off_listeners(broker);
            }
            Form::ReadAhead => self.push(handle, token, rendered),
        }
        let is_uncommitted = !is_truncated
            && cursor::scope(want.flags, delivery.message.envelope.persistent)
                == Scope::Transaction;
        if let Some(object) = self.objects.get_mut(&handle).filter(|_| is_uncommitted) {
            object.receiver.uncommitted = Some(object.receiver.index);
        }
        if may_stream {
            self.read_ahead(broker, handle);
        }
    }

    /// A listener on an inhibited queue is not refused: it goes on when gets are allowed again.
    pub fn refuse(&mut self, handle: i32, want: Want, failure: Failure) {
        let is_postponed = match want.form {
            Form::Push(None) => failure.reason != Reason::NO_MSG_AVAILABLE,
            Form::Listener => failure.reason == Reason::GET_INHIBITED,
            _ => false,
        };
        let Some(object) = self.objects.get_mut(&handle).filter(|_| is_postponed) else {
            return self.answer_without_message(handle, want, Err(failure));
        };
        if !matches!(want.form, Form::Listener) {
            warn!(channel = self.terms.channel, reason = ?failure.reason, "a get is refused: {}", failure.cause);
        }
        (object.receiver.want, object.receiver.refusal) = (Some(want), Some(failure.reason));
        self.deadline.get_or_insert(Instant::now() + REFUSAL_DELAY);
    }

    pub fn answer_without_message(
        &mut self,
        handle: i32,
        want: Want,
        outcome: Result<Answer, Failure>,
    ) {
        let poll = match want.form {
            Form::Call(address, get) => {
                self.deadline = None;
                return self.answer(
                    address,
                    handle,
                    Call::Get(mq::Get { length: 0, ..*get }),
                    outcome,
                );
            }
            Form::Push(poll) => poll,
            Form::Listener => None,
            Form::ReadAhead => return,
        };

        match outcome {
            Err(Failure {
                reason: Reason::NO_MSG_AVAILABLE,
                ..
            }) => {}
            Err(Failure { reason, cause }) => {
                warn!(
                    channel = self.terms.channel,
                    ?reason,
                    "a get is refused: {cause}"
                );
                self.notify(
                    self.push_address(),
                    handle,
                    NotificationCode::STREAMING_FAILURE,
                    reason.0,
                );
            }
            // Only a message can tell the client that a get has succeeded.
            Ok(answer) => {
                let warning = if let Answer::Warning(reason) = answer {
                    Some(reason)
                } else {
                    None
                };
                self.push(
                    handle,
                    MessageToken::NONE,
                    Rendered {
                        warning,
                        ..Rendered::default()
                    },
                );
            }
        }
        self.end_poll(handle, poll);
    }

    /// Stops asking the broker. The client's want stands.
    pub fn call_off(&mut self, broker: &mut Broker, handle: i32) {
        if let Some(object) = self
            .objects
            .get_mut(&handle)
            .filter(|object| object.receiver.asking == Asking::Yes)
            && let Kind::Queue(queue) = object.kind
        {
            object.receiver.asking = Asking::InVain;
            broker.stop_waiting(queue);
        }
    }

    pub fn abandon(&mut self, broker: &mut Broker, handle: i32) {
        self.call_off(broker, handle);
        self.objects
            .entry(handle)
            .and_modify(|object| object.receiver.want = None);
    }

    pub fn handles_wanting(&self, is_form: impl Fn(&Form) -> bool) -> Vec<i32> {
        let wanting = self.objects.iter().filter(|(_, object)| {
            object
                .receiver
                .want
                .as_ref()
                .is_some_and(|want| is_form(&want.form))
        });
        wanting.map(|(handle, _)| *handle).collect()
    }
}
