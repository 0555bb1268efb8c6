//! What the client of a shared conversation asks for: single messages, listeners and read-ahead.

use mqgate_codecs::mq::{
    Control, GetFlags, MessageToken, Notification, NotificationCode, Reason, RequestFlags,
    RequestMessages, Segment,
};

use super::conversation::Conversation;
use super::cursor;
use super::deliver::Rendered;
use super::receive::{Form, Want};
use crate::broker::{Broker, Scope, Settlement};

const CONNECTION_STARTED: i32 = 2;
const QUEUE_HAS_LISTENER: i32 = 0x10;
const READ_AHEAD_MAX: usize = 1024 * 1024;

impl Conversation {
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
        // A reconnecting client repeats its request. The one that ends a listener's turn counts the
        // bytes of its message.
        if is_listener
            && self.busy_listener == Some(request.handle)
            && request.bytes_received == 0
            && request.bytes_wanted <= 1
            && !request.flags.contains(RequestFlags::NEW_SELECTION)
        {
            return;
        }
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
                self.end_turn(broker);
                self.call_off_listeners(broker);
                // It asks anew at each start, unless it reads ahead. Serving the old request as well
                // would give a listener two messages for one commit.
                for object in self
                    .objects
                    .values_mut()
                    .filter(|object| !self.is_started && object.receiver.read_ahead == 0)
                {
                    object
                        .receiver
                        .want
                        .take_if(|want| matches!(want.form, Form::Listener));
                }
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
            // A thread that has asked but not yet begun to wait misses a notification, and never an
            // empty message. With read-ahead no thread may be there, and a message would linger.
            if self
                .objects
                .get(&handle)
                .is_some_and(|object| object.receiver.read_ahead == 0)
            {
                self.push(
                    handle,
                    MessageToken::NONE,
                    Rendered {
                        warning: Some(reason),
                        ..Rendered::default()
                    },
                );
            } else {
                self.notify(
                    self.push_address(),
                    handle,
                    NotificationCode::STREAMING_FAILURE,
                    reason.0,
                );
            }
        }
    }

    pub fn read_ahead(&mut self, broker: &mut Broker, handle: i32) {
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
    pub fn listen_ahead(&mut self, broker: &mut Broker, handle: i32) {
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

    /// If the handle's listener was busy, it is the others' turn.
    pub fn free_listeners(&mut self, broker: &mut Broker, handle: i32) {
        if self.busy_listener == Some(handle) {
            self.end_turn(broker);
            self.ask_listeners(broker, handle);
        }
    }

    pub fn end_turn(&mut self, broker: &mut Broker) {
        self.busy_listener = None;
        if let Some(delivery) = self.in_hand.take()
            && let Ok(progress) =
                broker.settle(self.session, &delivery, Settlement::Consumed(Scope::Alone))
        {
            self.output.wait_for(progress, 0);
        }
    }

    /// Begins after the handle that was served last, so that listeners take turns.
    pub fn ask_listeners(&mut self, broker: &mut Broker, last: i32) {
        let mut handles = self.handles_wanting(|form| matches!(form, Form::Listener));
        handles.sort_by_key(|handle| *handle <= last);
        handles
            .into_iter()
            .for_each(|handle| self.ask(broker, handle));
    }

    pub fn call_off_listeners(&mut self, broker: &mut Broker) {
        for handle in self.handles_wanting(|form| matches!(form, Form::Listener)) {
            self.call_off(broker, handle);
        }
    }
}
