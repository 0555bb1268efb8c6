//! Gets, in both of their forms: MQGET, and the request-and-push of shared conversations.
//!
//! A message is consumed only as it is sent. One that the broker finds for a get that has been
//! called off meanwhile goes back untouched.

use std::time::Duration;

use bytes::Bytes;
use mqgate_codecs::length_field;
use mqgate_codecs::mq::{
    self, Address, AsyncMessage, Call, Control, Descriptor, Flow, GetFlags, Id, MatchOptions,
    MessageToken, Name, Notification, NotificationCode, PieceHeader, PushStart, PushSummary,
    Reason, RequestFlags, RequestMessages, Segment, Selection,
};
use tracing::warn;

use super::conversation::{Answer, Conversation};
use super::failure::{Failure, require};
use crate::broker::definitions::PropertyControl;
use crate::broker::{
    Broker, Delivery, Get, GetMode, HandleId, Matching, Place, Refusal, Scope, Settlement,
};
use crate::message::{MqView, Properties};

/// The request id of pushed messages and of notifications that answer nothing.
const PUSH_REQUEST: u32 = 1;
const CONNECTION_STARTED: i32 = 2;
const BROWSE: GetFlags = GetFlags::BROWSE_FIRST.union(GetFlags::BROWSE_NEXT);
const UNSUPPORTED: GetFlags = GetFlags::MSG_UNDER_CURSOR
    .union(GetFlags::BROWSE_MSG_UNDER_CURSOR)
    .union(GetFlags::LOCK)
    .union(GetFlags::UNLOCK)
    .union(GetFlags::LOGICAL_ORDER)
    .union(GetFlags::COMPLETE_MSG)
    .union(GetFlags::ALL_MSGS_AVAILABLE)
    .union(GetFlags::ALL_SEGMENTS_AVAILABLE)
    .union(GetFlags::UNMARKED_BROWSE_MSG);

/// One handle's side of receiving.
#[derive(Default)]
pub(super) struct Receiver {
    selection: Selection,
    cursor: Option<Place>,
    /// Of the last message pushed.
    index: u32,
    global_index: u32,
    /// What the client is waiting for.
    want: Option<Want>,
    asking: Asking,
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
    form: Form,
}

enum Form {
    Call(Address, Box<mq::Get>),
    /// With the address of a poll, which is owed an answer whether or not there is a message.
    Push(Option<Address>),
    Listener,
}

impl Receiver {
    fn call_off(&mut self, broker: &mut Broker, queue: HandleId) {
        if self.asking == Asking::Yes {
            self.asking = Asking::InVain;
            broker.stop_waiting(queue);
        }
    }

    /// Asks the broker for what the client wants, unless it is being asked already.
    fn ask(
        &mut self,
        broker: &mut Broker,
        queue: HandleId,
        listeners_are_free: bool,
    ) -> Result<(), Failure> {
        let Some(want) = self.want.as_ref().filter(|_| self.asking == Asking::No) else {
            return Ok(());
        };
        if matches!(want.form, Form::Listener) && !listeners_are_free {
            return Ok(());
        }
        check_flags(want.flags)?;
        let mode = match want.flags & BROWSE {
            GetFlags::BROWSE_FIRST => GetMode::Browse { after: None },
            GetFlags::BROWSE_NEXT => GetMode::Browse { after: self.cursor },
            _ => GetMode::Take,
        };
        broker.get(
            queue,
            Get {
                matching: matching(&self.selection)?,
                wait: want.waits,
                ..Get::one(mode)
            },
        )?;
        self.asking = Asking::Yes;
        Ok(())
    }
}

fn check_flags(flags: GetFlags) -> Result<(), Failure> {
    if flags.intersects(UNSUPPORTED) {
        return Err(Failure::unsupported(format!(
            "get option {:?}",
            flags & UNSUPPORTED
        )));
    }
    let transactional = GetFlags::SYNCPOINT | GetFlags::SYNCPOINT_IF_PERSISTENT;
    let at_most_one = |group: GetFlags| (flags & group).bits().count_ones() <= 1;
    let is_consistent =
        at_most_one(transactional | GetFlags::NO_SYNCPOINT) && at_most_one(transactional | BROWSE);
    require(
        is_consistent,
        Reason::OPTIONS_ERROR,
        "the get options contradict each other",
    )
}

/// An id of all zeros matches anything.
fn matching(selection: &Selection) -> Result<Matching, Failure> {
    let wanted = |option, id: Id| id.some().filter(|_| selection.matching.contains(option));
    let others = selection.matching
        - MatchOptions::MSG_ID
        - MatchOptions::CORREL_ID
        - MatchOptions::GROUP_ID;
    if !others.is_empty() || wanted(MatchOptions::GROUP_ID, selection.group_id).is_some() {
        return Err(Failure::unsupported(format!(
            "matching by {:?}",
            selection.matching
        )));
    }
    Ok(Matching {
        message_id: wanted(MatchOptions::MSG_ID, selection.message_id),
        correlation_id: wanted(MatchOptions::CORREL_ID, selection.correlation_id),
    })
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
        require(
            get.length >= 0,
            Reason::BUFFER_LENGTH_ERROR,
            "the buffer length is negative",
        )?;
        require(
            !waits || options.wait >= -1,
            Reason::WAIT_INTERVAL_ERROR,
            "the wait interval is negative",
        )?;
        let object = self.object(handle)?;
        let queue = object.queue()?;
        object.receiver.call_off(broker, queue);
        object.receiver.selection = Selection {
            matching: options.matching,
            message_id: descriptor.message_id,
            correlation_id: descriptor.correlation_id,
            group_id: descriptor.grouping.group_id,
            ..Selection::default()
        };
        object.receiver.want = Some(Want {
            flags: options.flags,
            waits,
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
                    Some(queue),
                    Some(
                        want @ Want {
                            form: Form::Call(..),
                            ..
                        },
                    ),
                ) = (object.queue, &mut object.receiver.want)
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
        let form = if request.flags.contains(RequestFlags::LISTENER) && poll.is_none() {
            Form::Listener
        } else {
            Form::Push(poll)
        };
        let want = Want {
            flags: request.options,
            waits: poll.is_none(),
            form,
        };
        let (queue, receiver) = match self
            .object(request.handle)
            .and_then(|object| Ok((object.queue()?, &mut object.receiver)))
        {
            Ok(found) => found,
            Err(failure) => return self.refuse(request.handle, want, failure),
        };
        if request.flags.contains(RequestFlags::NEW_SELECTION) {
            receiver.selection = request.selection;
        }
        receiver.call_off(broker, queue);
        // A poll that crosses a message is answered by that message. A second would never be read.
        let has_crossed = poll.is_some()
            && receiver.index > 0
            && (request.seen.wrapping_sub(receiver.global_index) as i32) < 0;
        if has_crossed {
            receiver.want = None;
            return self.end_poll(request.handle, poll);
        }
        receiver.want = Some(want);
        if self
            .busy_listener
            .take_if(|busy| *busy == request.handle)
            .is_some()
        {
            self.ask_listeners(broker, request.handle);
        }
        self.ask(broker, request.handle);
    }

    pub fn handle_notification(
        &mut self,
        broker: &mut Broker,
        segment: &Segment,
        notification: Notification,
    ) {
        if notification.code == NotificationCode::CONNECTION_STATE {
            self.is_started = notification.value == CONNECTION_STARTED;
            // The client lets a busy listener finish before it changes the state again.
            self.busy_listener = None;
            self.call_off_listeners(broker);
            self.ask_listeners(broker, 0);
        }
        if segment.control.contains(Control::CONFIRM) {
            // Each request's reply has the next code.
            let reply = Notification {
                code: NotificationCode(notification.code.0.wrapping_add(1)),
                ..notification
            };
            self.output
                .send(segment.address, Control::WHOLE, &Flow::Notification(reply));
        }
    }

    /// Ends every blocked receive with `reason`, as when its consumer is closed by another thread.
    pub fn interrupt_gets(&mut self, broker: &mut Broker, reason: Reason) {
        for handle in self.handles_wanting(|form| matches!(form, Form::Push(None))) {
            self.call_off(broker, handle);
            self.objects
                .entry(handle)
                .and_modify(|object| object.receiver.want = None);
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
            .find(|(_, object)| object.queue == Some(queue))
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
        let outcome = match answer.as_deref() {
            Ok([delivery, ..]) => self.deliver(broker, handle, &want, delivery),
            Ok([]) => Err(Failure::new(
                Reason::NO_MSG_AVAILABLE,
                "there is no message",
            )),
            Err(refusal) => Err(refusal.clone().into()),
        };
        if let Err(failure) = outcome {
            self.refuse(handle, want, failure);
        }
    }

    fn deliver(
        &mut self,
        broker: &mut Broker,
        handle: i32,
        want: &Want,
        delivery: &Delivery,
    ) -> Result<(), Failure> {
        let (name, definition) = broker.queue_of(self.object(handle)?.queue()?)?;
        let properties = properties(want.flags, definition.property_control);
        let view = MqView {
            now: broker.now(),
            queue: name,
            backout_count: delivery.backout_count,
            properties,
        };
        let (descriptor, data) = delivery.message.to_mq(view);
        let name = name.to_owned();

        let buffer = match &want.form {
            Form::Call(_, get) => usize::try_from(get.length).unwrap_or(0),
            Form::Push(_) | Form::Listener => usize::MAX,
        };
        let truncation = match want.flags.contains(GetFlags::ACCEPT_TRUNCATED_MSG) {
            _ if data.len() <= buffer => None,
            true => Some(Reason::TRUNCATED_MSG_ACCEPTED),
            false => Some(Reason::TRUNCATED_MSG_FAILED),
        };
        let is_too_long = data.len().min(buffer) > self.terms.message_length_max;
        if is_too_long || truncation == Some(Reason::TRUNCATED_MSG_FAILED) {
            _ = broker.settle(self.session, delivery, Settlement::Released);
            require(
                !is_too_long,
                Reason::DATA_LENGTH_ERROR,
                "the message is too long for the channel",
            )?;
        } else if want.flags.intersects(BROWSE) {
            self.object(handle)?.receiver.cursor = Some(delivery.place);
        } else {
            let in_transaction = want.flags.contains(GetFlags::SYNCPOINT)
                || (want.flags.contains(GetFlags::SYNCPOINT_IF_PERSISTENT)
                    && delivery.message.envelope.persistent);
            let scope = if in_transaction {
                Scope::Transaction
            } else {
                Scope::Alone
            };
            self.output.wait_for(
                broker.settle(self.session, delivery, Settlement::Consumed(scope))?,
                0,
            );
        }

        let token = MessageToken::new(
            &[
                delivery.id.store.to_be_bytes(),
                delivery.id.number.to_be_bytes(),
            ]
            .concat(),
        );
        match &want.form {
            Form::Call(address, get) => {
                let (length, data) = (
                    length_field(data.len()),
                    data.slice(..data.len().min(buffer)),
                );
                let options = mq::GetOptions {
                    resolved_name: Name::new(&name),
                    token,
                    returned_length: length_field(data.len()),
                    ..get.options
                };
                let reply = mq::Get {
                    descriptor: Descriptor {
                        version: get.descriptor.version,
                        ..descriptor
                    },
                    options,
                    length,
                    data,
                };
                self.deadline = None;
                self.answer(
                    *address,
                    handle,
                    Call::Get(reply),
                    Ok(truncation.map_or(Answer::Done, Answer::Warning)),
                );
            }
            Form::Push(poll) => {
                self.push(handle, name, token, descriptor, data)?;
                self.end_poll(handle, *poll);
            }
            Form::Listener => {
                self.push(handle, name, token, descriptor, data)?;
                self.busy_listener = Some(handle);
                self.call_off_listeners(broker);
            }
        }
        Ok(())
    }

    fn push(
        &mut self,
        handle: i32,
        queue_name: String,
        token: MessageToken,
        descriptor: Descriptor,
        data: Bytes,
    ) -> Result<(), Failure> {
        self.global_index = self.global_index.wrapping_add(1);
        let global_index = self.global_index;
        let receiver = &mut self.object(handle)?.receiver;
        (receiver.index, receiver.global_index) = (receiver.index.wrapping_add(1), global_index);
        let (index, selection_index) = (receiver.index, receiver.selection.index);
        let header = PieceHeader {
            handle,
            index,
            global_index,
            selection_index,
            ..PieceHeader::default()
        };
        let length = length_field(data.len());
        let summary = PushSummary {
            total_length: length,
            actual_length: length,
            token,
            ..PushSummary::default()
        };
        let start = PushStart {
            summary,
            queue_name: queue_name.into(),
            descriptor,
        };
        for (piece, is_last) in
            AsyncMessage::pieces(header, start, data, self.terms.framing.segment_length_max)
        {
            let mut control = Control::empty();
            control.set(Control::FIRST, piece.start.is_some());
            control.set(Control::LAST, is_last);
            self.output
                .send(self.push_address(), control, &Flow::AsyncMessage(piece));
        }
        Ok(())
    }

    /// Tells the client that its get has ended without a message.
    fn refuse(&mut self, handle: i32, want: Want, failure: Failure) {
        let poll = match want.form {
            Form::Call(address, get) => {
                self.deadline = None;
                return self.answer(
                    address,
                    handle,
                    Call::Get(mq::Get { length: 0, ..*get }),
                    Err(failure),
                );
            }
            Form::Push(poll) => poll,
            Form::Listener => None,
        };
        if failure.reason != Reason::NO_MSG_AVAILABLE {
            warn!(channel = self.terms.channel, reason = ?failure.reason, "a get is refused: {}", failure.cause);
            self.notify(
                self.push_address(),
                handle,
                NotificationCode::STREAMING_FAILURE,
                failure.reason.0,
            );
        }
        self.end_poll(handle, poll);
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

    fn ask(&mut self, broker: &mut Broker, handle: i32) {
        let listeners_are_free = self.is_started && self.busy_listener.is_none();
        let Some(object) = self.objects.get_mut(&handle) else {
            return;
        };
        if let Err(failure) = object
            .queue()
            .and_then(|queue| object.receiver.ask(broker, queue, listeners_are_free))
            && let Some(want) = object.receiver.want.take()
        {
            self.refuse(handle, want, failure);
        }
    }

    fn call_off(&mut self, broker: &mut Broker, handle: i32) {
        if let Some(object) = self.objects.get_mut(&handle)
            && let Some(queue) = object.queue
        {
            object.receiver.call_off(broker, queue);
        }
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

fn properties(flags: GetFlags, control: PropertyControl) -> Properties {
    match control {
        _ if flags.contains(GetFlags::NO_PROPERTIES) => Properties::None,
        _ if flags
            .intersects(GetFlags::PROPERTIES_FORCE_MQRFH2 | GetFlags::PROPERTIES_IN_HANDLE) =>
        {
            Properties::All
        }
        _ if flags.contains(GetFlags::PROPERTIES_COMPATIBILITY) => Properties::Compatible,
        PropertyControl::Compatible => Properties::Compatible,
        PropertyControl::None => Properties::None,
        PropertyControl::All | PropertyControl::Force => Properties::All,
    }
}
