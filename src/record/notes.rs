//! What the clients have used, put and got.

use std::collections::{BTreeSet, HashMap};

use bytes::Bytes;
use mqgate_codecs::mq::{
    Call, CompletionCode, Descriptor, Direction, Flow, ObjectType, Put, PutFlags, SegmentType,
};
use tracing::warn;

use crate::config::object_name;
use crate::decode::tracker::{Seen, Target};

/// A scenario is for people to read. It is also as many as a queue holds by default.
const MESSAGES_MAX: usize = 5000;
const BYTES_MAX: usize = 64 << 20;
const NAMES_MAX: usize = 5000;
/// A shorter password would be found in all kinds of text.
const SOUGHT_PASSWORD_LENGTH: std::ops::RangeInclusive<usize> = 6..=1024;

#[derive(Default)]
pub struct Notes {
    pub(super) manager: Option<String>,
    pub(super) objects: BTreeSet<Object>,
    pub(super) dynamic_queues: BTreeSet<String>,
    pub(super) transfers: Vec<Transfer>,
    /// Only to be masked, should an application repeat one in a message.
    pub(super) passwords: BTreeSet<Vec<u8>>,
    pub(super) left_out: BTreeSet<String>,
    bytes: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Object {
    Channel(String),
    Model(String),
    Queue(String),
    Manager(String),
}

pub(super) struct Transfer {
    pub is_put: bool,
    pub is_undone: bool,
    pub queue: String,
    pub descriptor: Descriptor,
    pub data: Bytes,
}

/// What is open in each conversation of a socket.
#[derive(Default)]
pub(super) struct Socket {
    unanswered: HashMap<u32, Put>,
    /// Indexes of transfers.
    uncommitted: HashMap<u32, Vec<usize>>,
}

impl Socket {
    pub fn held(&self) -> usize {
        let lengths = self
            .unanswered
            .values()
            .map(|put| size_of::<Put>() + put.data.len());
        lengths.sum()
    }
}

impl Notes {
    pub(super) fn leave_out(&mut self, what: String) {
        if self.left_out.len() < NAMES_MAX && !self.left_out.contains(&what) {
            warn!("not recorded: {what}");
            self.left_out.insert(what);
        }
    }

    pub(super) fn note(&mut self, socket: &mut Socket, is_from_server: bool, seen: &Seen) {
        let (Ok(flow), Ok(put)) = (&seen.flow, seen.put()) else {
            return self.leave_out("a call that could not be read".to_owned());
        };
        let conversation = seen.conversation();
        match (flow, put) {
            (Flow::InitialData(terms), _) if is_from_server => {
                self.manager = object_name(&terms.manager.name())
                    .ok()
                    .or(self.manager.take());
                self.define(Object::Channel, &terms.channel.name());
            }
            (Flow::UserId(user), _) => self.note_password(user.password.0.name().as_bytes()),
            (Flow::Credentials(login), _) => self.note_password(&login.password.0),
            (Flow::Call(Direction::Request, ..), Some(put)) => {
                if put.options.flags.contains(PutFlags::ASYNC_RESPONSE) {
                    self.note_put(socket, seen, put);
                } else {
                    socket.unanswered.insert(conversation, put);
                }
            }
            (Flow::Call(Direction::Reply, header, _), _)
                if header.completion == CompletionCode::FAILED =>
            {
                socket.unanswered.remove(&conversation);
                if seen.segment.kind.request().0 == SegmentType::MQCMIT {
                    self.undo(socket, conversation);
                }
            }
            (Flow::Call(Direction::Reply, ..), Some(answer)) => {
                if let Some(mut put) = socket.unanswered.remove(&conversation) {
                    put.descriptor.message_id = answer.descriptor.message_id;
                    put.descriptor.correlation_id = answer.descriptor.correlation_id;
                    self.note_put(socket, seen, put);
                }
            }
            (Flow::Call(Direction::Reply, _, call), None) => match call {
                Call::Commit | Call::Disconnect => _ = socket.uncommitted.remove(&conversation),
                Call::Backout => self.undo(socket, conversation),
                Call::Get(get) => self.note_got(seen, &get.descriptor, &get.data, get.length),
                _ => {
                    _ = seen
                        .target
                        .as_deref()
                        .map(|target| self.note_target(target))
                }
            },
            (Flow::Xa(Direction::Reply, call), _) => match call.kind {
                SegmentType::XA_COMMIT => _ = socket.uncommitted.remove(&conversation),
                SegmentType::XA_ROLLBACK => self.undo(socket, conversation),
                _ => {}
            },
            (Flow::AsyncMessage(message), _) => {
                // An empty one with a reason only ends a wait.
                if let Some(start) = &message.start
                    && (start.summary.reason.0 == 0 || !message.data.is_empty())
                {
                    self.note_got(
                        seen,
                        &start.descriptor,
                        &message.data,
                        start.summary.message_length,
                    );
                }
            }
            _ => {}
        }
    }

    fn note_password(&mut self, password: &[u8]) {
        if SOUGHT_PASSWORD_LENGTH.contains(&password.len()) && self.passwords.len() < NAMES_MAX {
            self.passwords.insert(password.to_vec());
        }
    }

    fn define(&mut self, kind: fn(String) -> Object, name: &str) {
        if self.objects.len() < NAMES_MAX && !name.starts_with("SYSTEM.") {
            self.objects.extend(object_name(name).map(kind));
        }
    }

    fn note_target(&mut self, target: &Target) {
        if target.kind != ObjectType::QUEUE {
            return;
        }
        if self.manager.as_ref() != Some(&target.manager) {
            self.define(Object::Manager, &target.manager);
        }
        match &target.model {
            None => self.define(Object::Queue, &target.name),
            Some(_) if self.dynamic_queues.len() == NAMES_MAX => {}
            Some(model) => {
                self.define(Object::Model, model);
                self.dynamic_queues.insert(target.name.clone());
            }
        }
    }

    fn note_put(&mut self, socket: &mut Socket, seen: &Seen, put: Put) {
        let index = self.transfers.len();
        if self.note_transfer(true, seen, &put.descriptor, &put.data)
            && put.options.flags.contains(PutFlags::SYNCPOINT)
        {
            socket
                .uncommitted
                .entry(seen.conversation())
                .or_default()
                .push(index);
        }
    }

    fn note_got(&mut self, seen: &Seen, descriptor: &Descriptor, data: &Bytes, length: i32) {
        // A client whose buffer was too short asks again.
        if usize::try_from(length) == Ok(data.len()) {
            self.note_transfer(false, seen, descriptor, data);
        }
    }

    /// Whether it is kept.
    fn note_transfer(
        &mut self,
        is_put: bool,
        seen: &Seen,
        descriptor: &Descriptor,
        data: &Bytes,
    ) -> bool {
        let omission = match seen.target.as_deref() {
            Some(target) if target.kind != ObjectType::QUEUE => "messages on topics",
            // A command can carry a password, and the gateway answers commands itself.
            _ if descriptor.coding.format.is_pcf() => "PCF messages",
            Some(target) if target.name.starts_with("SYSTEM.") => "messages on SYSTEM queues",
            _ if self.transfers.len() == MESSAGES_MAX || self.bytes + data.len() > BYTES_MAX => {
                "messages past the first 5,000, or past 64 MiB"
            }
            Some(target) if object_name(&target.name).is_ok() => {
                self.note_target(target);
                self.bytes += data.len();
                self.transfers.push(Transfer {
                    is_put,
                    is_undone: false,
                    queue: target.name.clone(),
                    descriptor: *descriptor,
                    data: Bytes::copy_from_slice(data),
                });
                return true;
            }
            _ => "messages whose queue is not known",
        };
        self.leave_out(omission.to_owned());
        false
    }

    fn undo(&mut self, socket: &mut Socket, conversation: u32) {
        for index in socket.uncommitted.remove(&conversation).unwrap_or_default() {
            self.transfers[index].is_undone = true;
        }
    }
}
