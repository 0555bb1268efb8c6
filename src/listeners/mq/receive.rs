//! The flows of a get, in both of its forms: MQGET, and the request-and-push of shared conversations.
//!
//! A message is consumed only as it is sent. One that the broker finds for a get that has been
//! called off meanwhile goes back untouched.

use std::time::Duration;

use mqgate_codecs::length_field;
use mqgate_codecs::mq::{
    self, Address, AsyncMessage, Call, Control, Descriptor, Flow, GetFlags, MessageFlags,
    MessageToken, Name, Notification, NotificationCode, PieceHeader, PushStart, PushSummary,
    Reason, RequestFlags, RequestMessages, Segment, Selection,
};
use tracing::warn;

use super::conversation::{Answer, Conversation};
use super::cursor::{self, UNDER_CURSOR};
use super::deliver::Rendered;
use super::failure::{Failure, require};
use super::open::{Kind, OpenObject};
use crate::broker::{Broker, Delivery, HandleId, Refusal, Scope, SessionId, Settlement};

/// The request id of pushed messages and of notifications that answer nothing.
const PUSH_REQUEST: u32 = 1;
const CONNECTION_STARTED: i32 = 2;
const QUEUE_HAS_LISTENER: i32 = 0x10;
/// What a client counts for a message beside its data.
const DESCRIPTOR_LENGTH: usize = 364;
const READ_AHEAD_MAX: usize = 1024 * 1024;

/// One handle's side of receiving.
#[derive(Default)]
pub(super) struct Receiver {
    pub selection: Selection,
    /// Of the last message pushed.
    index: u32,
    global_index: u32,
    /// The index of the last message that was pushed in the open transaction.
    pub uncommitted: Option<u32>,
    /// What the client is waiting for.
    want: Option<Want>,
    asking: Asking,
    /// How many bytes the client will buffer, and how many it has not yet said it consumed.
    read_ahead: usize,
    buffered: usize,
    read_ahead_flags: GetFlags,
    /// The client's buffer was empty at its last request, and nothing has been pushed since.
    is_drained: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Asking {
    #[default]
    No,
    Yes,
    /// For a want that has gone, so the answer will be given back.
    InVain,
}

struct Want {
    flags: GetFlags,
    waits: bool,
    buffer: usize,
    form: Form,
}

enum Form {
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

impl Receiver {
    pub fn is_waiting(&self) -> bool {
        self.want.is_some()
    }
}

impl Conversation {
    pub fn get(
        &mut self,
        broker: &mut Broker,
        address: Address,
        handle: i32,
        get: &mq::Get,
    ) -> Result<Answer, Failure> {
        let (descriptor, options) = (&get.descriptor, &get.options);
        let waits = options.flags.contains(GetFlags::WAIT) && options.wait != 0;
        let buffer = usize::try_from(get.length).map_err(|_| {
            Failure::new(Reason::BUFFER_LENGTH_ERROR, "the buffer length is negative")
        })?;
        require(
            !waits || options.wait >= -1,
            Reason::WAIT_INTERVAL_ERROR,
            "the wait interval is negative",
        )?;
        self.call_off(broker, handle);
        let receiver = &mut self.object(handle)?.receiver;
        receiver.selection = Selection {
            index: 0,
            descriptor_version: descriptor.version.0 as u16,
            ccsid: descriptor.coding.ccsid,
            encoding: descriptor.coding.encoding,
            sequence: descriptor.grouping.sequence,
            offset: descriptor.grouping.offset,
            matching: options.matching,
            message_id: descriptor.message_id,
            correlation_id: descriptor.correlation_id,
            group_id: descriptor.grouping.group_id,
            token: options.token,
        };
        receiver.want = Some(Want {
            flags: options.flags,
            waits,
            buffer,
            form: Form::Call(address, Box::new(get.clone())),
        });
        self.deadline = u64::try_from(options.wait)
            .ok()
            .filter(|_| waits)
            .map(|wait| broker.now() + Duration::from_millis(wait));
        self.ask(broker, handle);
        Ok(Answer::Unanswered)
    }

    pub fn handle_deadline(&mut self, broker: &mut Broker) {
        if self
            .deadline
            .take_if(|deadline| *deadline <= broker.now())
            .is_some()
        {
            for object in self.objects.values_mut() {
                if let (
                    Kind::Queue(queue),
                    Some(
                        want @ Want {
                            form: Form::Call(..),
                            ..
                        },
                    ),
                ) = (object.kind, &mut object.receiver.want)
                {
                    want.waits = false;
                    broker.stop_waiting(queue);
                }
            }
        }
    }

    pub fn request_messages(
        &mut self,
        broker: &mut Broker,
        segment: &Segment,
        request: &RequestMessages,
    ) {
        let poll = segment
            .control
            .contains(Control::CONFIRM)
            .then_some(segment.address);
        let is_listener = !request.flags.contains(RequestFlags::SYNCHRONOUS) && poll.is_none();
        let form = if is_listener {
            Form::Listener
        } else {
            Form::Push(poll)
        };
        // The client adds the second of these to the first.
        let mut flags = request.options;
        flags.set(
            GetFlags::BROWSE_NEXT,
            flags & (GetFlags::BROWSE_FIRST | GetFlags::BROWSE_NEXT) == GetFlags::BROWSE_NEXT,
        );
        let buffer = usize::try_from(request.message_length_max).unwrap_or(usize::MAX);
        let want = Want {
            flags,
            waits: poll.is_none(),
            buffer,
            form,
        };
        self.call_off(broker, request.handle);
        let receiver = match self.object(request.handle) {
            Ok(object) => &mut object.receiver,
            Err(failure) => return self.refuse(request.handle, want, failure),
        };
        if request.flags.contains(RequestFlags::NEW_SELECTION) {
            receiver.selection = request.selection;
        }
        let streams =
            request.bytes_wanted > 1 && !request.options.intersects(cursor::NO_READ_AHEAD);
        let bytes = |count: i32| usize::try_from(count).unwrap_or(0);
        receiver.read_ahead = if streams {
            bytes(request.bytes_wanted).min(READ_AHEAD_MAX)
        } else {
            0
        };
        receiver.buffered = receiver
            .buffered
            .saturating_sub(bytes(request.bytes_received));
        // A request that crosses a message is answered by that message. A second might never be read,
        // or be committed with the first before its listener has seen it.
        let has_crossed =
            receiver.index > 0 && (request.seen.wrapping_sub(receiver.global_index) as i32) < 0;
        if poll.is_some() && !has_crossed {
            receiver.buffered = 0;
        }
        let only_tops_up =
            poll.is_none() && (request.flags - RequestFlags::NEW_SELECTION).is_empty();
        receiver.read_ahead_flags = flags;
        receiver.is_drained = !only_tops_up && receiver.buffered == 0;
        if (has_crossed && (poll.is_some() || is_listener))
            || (streams && (only_tops_up || receiver.buffered > 0))
        {
            receiver.want = None;
            self.end_poll(request.handle, poll);
            return self.read_ahead(broker, request.handle);
        }
        receiver.want = Some(want);
        self.free_listeners(broker, request.handle);
        self.ask(broker, request.handle);
    }

    pub fn handle_notification(
        &mut self,
        broker: &mut Broker,
        segment: &Segment,
        notification: Notification,
    ) {
        match notification.code {
            NotificationCode::CONNECTION_STATE => {
                self.is_started = notification.value == CONNECTION_STARTED;
                // The client lets a busy listener finish before it changes the state again.
                self.busy_listener = None;
                self.call_off_listeners(broker);
                self.ask_listeners(broker, 0);
            }
            NotificationCode::QUEUE_STATE if notification.value & QUEUE_HAS_LISTENER == 0 => {
                self.abandon(broker, notification.handle);
                self.free_listeners(broker, notification.handle);
                self.read_ahead(broker, notification.handle);
            }
            NotificationCode::QUEUE_STATE => self.listen_ahead(broker, notification.handle),
            _ => {}
        }
        if segment.control.contains(Control::CONFIRM) {
            // Each request's reply has the next code.
            let code = NotificationCode(notification.code.0.wrapping_add(1));
            self.notify(
                segment.address,
                notification.handle,
                code,
                notification.value,
            );
        }
    }

    /// Ends every blocked receive with `reason`, as when its consumer is closed by another thread.
    pub fn interrupt_gets(&mut self, broker: &mut Broker, reason: Reason) {
        for handle in self.handles_wanting(|form| matches!(form, Form::Push(None))) {
            self.abandon(broker, handle);
            self.notify(
                self.push_address(),
                handle,
                NotificationCode::STREAMING_FAILURE,
                reason.0,
            );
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
                if matches!(want.form, Form::ReadAhead) && delivery.message.envelope.persistent =>
            {
                _ = broker.settle(self.session, delivery, Settlement::Released);
                // The client asks for it when the application is ready, so no commit can come first.
                let code = NotificationCode::TRANSACTION_PAUSED;
                return self.notify(self.push_address(), handle, code, 0);
            }
            Ok([delivery, ..]) => return self.fulfil(broker, handle, want, delivery),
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
    fn ask(&mut self, broker: &mut Broker, handle: i32) {
        let listeners_are_free = self.is_started && self.busy_listener.is_none();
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
        match object.begin_get(broker, self.session, &want) {
            Ok(Begun::Asked) => {
                (object.receiver.want, object.receiver.asking) = (Some(want), Asking::Yes)
            }
            Ok(Begun::Locked(delivery)) => self.fulfil(broker, handle, want, &delivery),
            Ok(Begun::Unlocked(answer)) => self.answer_without_message(handle, want, Ok(answer)),
            Err(failure) => self.refuse(handle, want, failure),
        }
    }

    fn fulfil(&mut self, broker: &mut Broker, handle: i32, want: Want, delivery: &Delivery) {
        let rendered = match self.deliver(broker, handle, want.flags, want.buffer, delivery) {
            Ok(rendered) => rendered,
            Err(failure) => return self.refuse(handle, want, failure),
        };
        let token = cursor::token(delivery);
        let may_stream = !delivery.message.envelope.persistent && rendered.warning.is_none();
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

    fn read_ahead(&mut self, broker: &mut Broker, handle: i32) {
        let receiver = self
            .objects
            .get_mut(&handle)
            .map(|object| &mut object.receiver);
        if let Some(receiver) = receiver.filter(|receiver| receiver.buffered < receiver.read_ahead)
        {
            receiver.want = Some(Want {
                flags: receiver.read_ahead_flags,
                waits: true,
                buffer: usize::MAX,
                form: Form::ReadAhead,
            });
            self.ask(broker, handle);
        }
    }

    /// A listener that takes over from a receive that read ahead sends no request of its own.
    fn listen_ahead(&mut self, broker: &mut Broker, handle: i32) {
        if let Some(object) = self.objects.get_mut(&handle)
            && object.receiver.read_ahead > 0
            && object.receiver.is_drained
        {
            object.receiver.want = Some(Want {
                flags: object.receiver.read_ahead_flags,
                waits: true,
                buffer: usize::MAX,
                form: Form::Listener,
            });
            self.call_off(broker, handle);
            self.ask(broker, handle);
        }
    }

    fn push(&mut self, handle: i32, token: MessageToken, rendered: Rendered) {
        let Some(receiver) = self
            .objects
            .get_mut(&handle)
            .map(|object| &mut object.receiver)
        else {
            return;
        };
        self.global_index = self.global_index.wrapping_add(1);
        receiver.is_drained = false;
        receiver.buffered = receiver
            .buffered
            .saturating_add(DESCRIPTOR_LENGTH + rendered.data.len());
        (receiver.index, receiver.global_index) =
            (receiver.index.wrapping_add(1), self.global_index);
        let (index, selection_index) = (receiver.index, receiver.selection.index);
        let header = PieceHeader {
            handle,
            index,
            global_index: self.global_index,
            selection_index,
            ..PieceHeader::default()
        };
        let summary = PushSummary {
            reason: rendered.warning.unwrap_or_default(),
            sent_length: length_field(rendered.data.len()),
            message_length: length_field(rendered.length),
            token,
            status: PushSummary::status_of(rendered.descriptor.grouping.flags),
        };
        // Its version says whether the data has been given an extension; its layout is always the second.
        let descriptor = Descriptor {
            version: mqgate_codecs::Version(2),
            ..rendered.descriptor
        };
        let start = PushStart {
            summary,
            queue_name: rendered.queue.into(),
            descriptor,
        };
        for (piece, is_last) in AsyncMessage::pieces(
            header,
            start,
            rendered.data,
            self.terms.framing.segment_length_max,
        ) {
            let mut control = Control::empty();
            control.set(Control::FIRST, piece.start.is_some());
            control.set(Control::LAST, is_last);
            self.output
                .send(self.push_address(), control, &Flow::AsyncMessage(piece));
        }
    }

    fn refuse(&mut self, handle: i32, want: Want, failure: Failure) {
        self.answer_without_message(handle, want, Err(failure));
    }

    fn answer_without_message(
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

    /// If the handle's listener was busy, it is the others' turn.
    pub fn free_listeners(&mut self, broker: &mut Broker, handle: i32) {
        if self.busy_listener.take_if(|busy| *busy == handle).is_some() {
            self.ask_listeners(broker, handle);
        }
    }

    /// Begins after the handle that was served last, so that listeners take turns.
    fn ask_listeners(&mut self, broker: &mut Broker, last: i32) {
        let mut handles = self.handles_wanting(|form| matches!(form, Form::Listener));
        handles.sort_by_key(|handle| *handle <= last);
        handles
            .into_iter()
            .for_each(|handle| self.ask(broker, handle));
    }

    fn call_off_listeners(&mut self, broker: &mut Broker) {
        for handle in self.handles_wanting(|form| matches!(form, Form::Listener)) {
            self.call_off(broker, handle);
        }
    }

    /// Stops asking the broker. The client's want stands.
    fn call_off(&mut self, broker: &mut Broker, handle: i32) {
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

    fn abandon(&mut self, broker: &mut Broker, handle: i32) {
        self.call_off(broker, handle);
        self.objects
            .entry(handle)
            .and_modify(|object| object.receiver.want = None);
    }

    fn handles_wanting(&self, is_form: impl Fn(&Form) -> bool) -> Vec<i32> {
        let wanting = self.objects.iter().filter(|(_, object)| {
            object
                .receiver
                .want
                .as_ref()
                .is_some_and(|want| is_form(&want.form))
        });
        wanting.map(|(handle, _)| *handle).collect()
    }

    fn end_poll(&mut self, handle: i32, poll: Option<Address>) {
        if let Some(address) = poll {
            self.notify(address, handle, NotificationCode::CHECK_MESSAGE, 0);
        }
    }

    fn notify(&mut self, address: Address, handle: i32, code: NotificationCode, value: i32) {
        let notification = Notification {
            handle,
            code,
            value,
            ..Notification::default()
        };
        self.output
            .send(address, Control::WHOLE, &Flow::Notification(notification));
    }

    fn push_address(&self) -> Address {
        Address::Conversation {
            id: self.id,
            request: PUSH_REQUEST,
        }
    }
}

fn get_reply(request: &mq::Get, token: MessageToken, rendered: Rendered) -> mq::Get {
    let flags = rendered.descriptor.grouping.flags;
    let status = |choices: &[(MessageFlags, u8)]| {
        choices
            .iter()
            .find(|(flag, _)| flags.contains(*flag))
            .map_or(b' ', |(_, letter)| *letter)
    };
    let options = mq::GetOptions {
        resolved_name: Name::new(&rendered.queue),
        group_status: status(&[
            (MessageFlags::LAST_IN_GROUP, b'L'),
            (MessageFlags::IN_GROUP, b'G'),
        ]),
        segment_status: status(&[
            (MessageFlags::LAST_SEGMENT, b'L'),
            (MessageFlags::SEGMENT, b'S'),
        ]),
        segmentation: status(&[(MessageFlags::SEGMENTATION_ALLOWED, b'A')]),
        token,
        returned_length: length_field(rendered.data.len()),
        ..request.options
    };
    let descriptor = Descriptor {
        version: request.descriptor.version,
        ..rendered.descriptor
    };
    mq::Get {
        descriptor,
        options,
        length: length_field(rendered.length),
        data: rendered.data,
    }
}
