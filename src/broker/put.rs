//! Putting a message on a queue.

use std::sync::Arc;

use mqgate_codecs::mq::{Id, MessageFlags, MessageType, Reason};

use super::definitions::DeliveryRules;
use super::queue::{Queue, QueueId};
use super::records::{Head, Summary};
use super::reports::Addressed;
use super::resolve::Resolved;
use super::work::Work;
use super::{BadPart, Broker, HandleId, Mark, Progress, Publish, Refusal, Scope, SessionId};
use crate::message::{Address, Message, Report, Timestamp, Units};
use crate::store::Space;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accepted {
    /// The message's own, or the one made for it.
    pub message_id: Id,
    pub progress: Progress,
    /// It was dropped, as the repeat of an earlier one.
    pub is_repeat: bool,
}

/// A queue that can take a message.
pub(super) struct Room {
    pub queue: QueueId,
    /// Where the message is bound, if the queue is a transmission queue.
    destination: Option<Address>,
    /// As [`read_part`] gave it.
    part: Option<Units>,
}

impl Broker {
    /// The message's COA is part of the same work. To a topic, this publishes.
    pub fn put(
        &mut self,
        id: HandleId,
        message: impl Into<Arc<Message>>,
        scope: Scope,
    ) -> Result<Accepted, Refusal> {
        self.put_marked(id, message.into(), scope, None)
    }

    pub(super) fn put_marked(
        &mut self,
        id: HandleId,
        mut message: Arc<Message>,
        scope: Scope,
        mark: Option<Mark>,
    ) -> Result<Accepted, Refusal> {
        if self.topic_of(id).is_some() {
            let options = Publish {
                mark,
                ..Publish::default()
            };
            return Ok(self
                .publish(id, Arc::unwrap_or_clone(message), options, scope)?
                .0);
        }
        let session = self.check_put(id, &message)?;
        let (handle, queue) = self.handle_and_queue(id)?;
        let Some(queue_id) = handle.target.queue() else {
            return Err(Refusal::WrongKindOfObject);
        };
        queue.check_addressed(handle.destination.is_some() || message.has_transmission_header())?;
        let destination = handle.destination.clone();
        let length_max = queue
            .definition
            .message_length_max
            .min(self.manager.message_length_max);
        let cuts = message.cuts(length_max as usize);
        let length = if cuts.is_empty() {
            message.length()
        } else {
            length_max as usize
        };
        self.check_length(length)?;
        queue.check_room(cuts.len() as u32 + 1, length, message.envelope.persistent)?;
        let mut part = check_part(queue, &message, !cuts.is_empty())?;
        self.check_spread(queue, &message, !cuts.is_empty())?;
        self.check_space_on(queue, session, &message, part.is_some())?;

        let message_id = self.complete(Arc::make_mut(&mut message));
        self.count_put(session);
        let progress = self.perform(session, scope, |broker, work| {
            work.mark(mark);
            let mut put = |segment: Arc<Message>| {
                broker.trace_put(work, session, queue_id, &segment);
                let arrival = broker.make_report(&segment, Report::Arrival, Some(session));
                let position = work.puts.len();
                let room = Room {
                    queue: queue_id,
                    destination: destination.clone(),
                    part: part.take(),
                };
                broker.arrive(work, room, segment, arrival);
                broker.note_commander(session, work, position);
            };
            if cuts.is_empty() {
                put(message);
            } else {
                let segments = Arc::unwrap_or_clone(message).split(&cuts);
                segments.into_iter().map(Arc::new).for_each(put);
            }
            Ok(())
        })?;
        Ok(self.accept(session, message_id, progress))
    }

    /// Fills in what the sender may leave out, and gives the message's id.
    pub(super) fn complete(&mut self, message: &mut Message) -> Id {
        let envelope = &mut message.envelope;
        self.resolve_reply_address(&mut envelope.reply_to);
        if envelope.message_id.is_none() {
            envelope.message_id = self.new_id();
            self.unused_id = Some(envelope.message_id);
        }
        envelope.message_id
    }

    /// Puts that need no sync could otherwise fill memory faster than the disk takes them.
    pub(super) fn accept(
        &mut self,
        session: SessionId,
        message_id: Id,
        progress: Progress,
    ) -> Accepted {
        let is_too_far_ahead =
            progress == Progress::Done && self.ledger.unwritten() > self.bodies.limits.unwritten;
        Accepted {
            message_id,
            is_repeat: false,
            progress: if is_too_far_ahead {
                self.flush(session)
            } else {
                progress
            },
        }
    }

    /// Reaching a queue that only leads elsewhere is no arrival.
    pub(super) fn arrive(
        &mut self,
        work: &mut Work,
        room: Room,
        message: Arc<Message>,
        arrival: Option<Box<Addressed>>,
    ) {
        let is_final = |queue: &Queue| !queue.leads_elsewhere();
        let arrival = arrival.filter(|_| self.queues.get(&room.queue).is_some_and(is_final));
        self.enqueue(work, room, message);
        if let Some(report) = arrival {
            self.send_report(work, *report);
        }
    }

    /// Dead-letters a message that cannot reach `destination`, or discards it if it asks for that,
    /// and sends its exception report.
    pub fn give_up_on(
        &mut self,
        session: SessionId,
        message: &Message,
        destination: Address,
        reason: Reason,
        scope: Scope,
    ) -> Result<Progress, Refusal> {
        // A dead letter would take the memory that the message was refused.
        if reason == Refusal::MemoryFull.reason() {
            self.check_memory(Some(session))?;
        }
        self.check_space(Some(session), message)?;
        self.perform(session, scope, |broker, work| {
            broker.give_up(work, message, destination, reason, Some(session))
        })
    }

    /// As [`Self::give_up_on`], for a message that would otherwise be lost, since its sender takes
    /// it for sent. So it may use the consumers' reserve.
    pub fn rescue(
        &mut self,
        session: SessionId,
        message: &Message,
        destination: Address,
    ) -> Result<Progress, Refusal> {
        if self.space == Space::Full {
            self.check_space(None, message)?;
        }
        self.perform(session, Scope::Alone, |broker, work| {
            broker.give_up(work, message, destination, Reason::Q_FULL, Some(session))
        })
    }

    /// A message or correlation id that no other has: `AMQ `, the manager's name and a number.
    pub fn new_id(&mut self) -> Id {
        self.new_id_block(1)
    }

    /// The first of `size` ids, a power of two, that end in consecutive numbers.
    pub fn new_id_block(&mut self, size: u64) -> Id {
        let name = mqgate_codecs::Chars::<12>::new(&self.manager.name);
        Id::new(
            &[
                b"AMQ ".as_slice(),
                &name.0,
                &self.ledger.next_block(size).0.to_be_bytes(),
            ]
            .concat(),
        )
    }

    /// What holds for queues and topics alike. Gives the handle's session.
    pub(super) fn check_put(&self, id: HandleId, message: &Message) -> Result<SessionId, Refusal> {
        let handle = self.current_handle(id)?;
        if !handle.access.output {
            return Err(Refusal::NotOpenForOutput);
        }
        self.check_aliases(
            &handle.aliases,
            |alias| alias.put_enabled,
            Refusal::PutInhibited,
        )?;
        let envelope = &message.envelope;
        let reports = [
            Report::Arrival,
            Report::Delivery,
            Report::Expiration,
            Report::Exception(Reason::NONE),
        ];
        let expects_answer = envelope.kind == MessageType::REQUEST
            || reports.iter().any(|report| message.asks_for(*report));
        if expects_answer && envelope.reply_to.queue.is_empty() {
            return Err(Refusal::MissingReplyQueue);
        }
        self.check_memory(Some(handle.session))?;
        self.check_space(Some(handle.session), message)?;
        Ok(handle.session)
    }

    pub(super) fn check_length(&self, length: usize) -> Result<(), Refusal> {
        let length_max = self.manager.message_length_max;
        if length > length_max as usize {
            Err(Refusal::TooLongForManager { length, length_max })
        } else {
            Ok(())
        }
    }

    pub(super) fn check_space(
        &self,
        sender: Option<SessionId>,
        message: &Message,
    ) -> Result<(), Refusal> {
        let needs_disk = message.envelope.persistent || self.bodies.would_overflow(message);
        if needs_disk && self.is_disk_full_for(sender) {
            Err(Refusal::DiskFull)
        } else {
            Ok(())
        }
    }

    /// A queue's rules can have a message stored that is not persistent.
    pub(super) fn check_space_on(
        &self,
        queue: &Queue,
        sender: SessionId,
        message: &Message,
        is_part: bool,
    ) -> Result<(), Refusal> {
        if self.is_disk_full_for(Some(sender)) && self.is_stored_on(queue, message, is_part) {
            Err(Refusal::DiskFull)
        } else {
            Ok(())
        }
    }

    /// Whether the journal keeps the message. A crash must not take some parts of a unit and leave
    /// others, and only what the journal has can move to another member.
    fn is_stored_on(&self, queue: &Queue, message: &Message, is_part: bool) -> bool {
        let persistent = (queue.definition.rules.persistent).unwrap_or(message.envelope.persistent);
        !queue.is_volatile() && (persistent || is_part || self.is_in_cluster())
    }

    /// For the messages that the broker itself sends.
    pub(super) fn find_room(&self, address: &Address, message: &Message) -> Result<Room, Refusal> {
        let Resolved {
            target,
            aliases,
            destination,
        } = self.resolve(address)?;
        self.check_aliases(&aliases, |alias| alias.put_enabled, Refusal::PutInhibited)?;
        let (id, queue) = target
            .queue()
            .and_then(|id| Some((id, self.queues.get(&id)?)))
            .ok_or(Refusal::WrongKindOfObject)?;
        queue.check_addressed(destination.is_some())?;
        queue.check_room(1, message.length(), message.envelope.persistent)?;
        Ok(Room {
            queue: id,
            destination,
            part: check_part(queue, message, false)?,
        })
    }

    pub(super) fn enqueue(&mut self, work: &mut Work, room: Room, mut shared: Arc<Message>) {
        let message = Arc::make_mut(&mut shared);
        if message.envelope.message_id.is_none() {
            message.envelope.message_id = self.new_id();
        }
        message.envelope.destination = room.destination.map(Box::new);
        let queue_id = room.queue;
        let Some(queue) = self.queues.get(&queue_id) else {
            return;
        };
        let rules = &queue.definition.rules;
        override_headers(message, rules, self.now);
        let id = self.ledger.next_id();
        // A part may have become a dead letter since, which belongs to no unit.
        let units = (room.part.filter(|_| !message.is_in_transit()))
            .unwrap_or_else(|| message.units(rules.order_by.as_deref()));
        let is_part = rules.unit_of_work && units.work.is_some();
        let is_stored = self.is_stored_on(queue, message, is_part);
        let own_id = (self.unused_id).take_if(|id| *id == message.envelope.message_id);
        let summary = Summary::of(message, own_id.is_some(), units, self.now);
        let destination = self.destination_for(queue_id, id, &summary);
        let Some(queue) = self.queues.get_mut(&queue_id) else {
            return;
        };
        if let Some(destination) = destination {
            let head = match (queue.name.as_str(), queue.is_volatile()) {
                (queue, true) => Head::Transient { queue, summary },
                (queue, false) => Head::Message { queue, summary },
            };
            self.ledger.stage_message(id, &head, message);
            self.ledger.direct(id, destination);
            work.sends.push(id);
            return self.trace_placed(work, (queue_id, id), message);
        }
        let (place, slot) = queue.reserve(id, &summary, is_stored);
        self.delays.note(id, summary.deliver_at, self.now);
        work.puts.push((queue_id, place, slot));
        if is_stored {
            let queue = &queue.name;
            (self.ledger).stage_message(id, &Head::Message { queue, summary }, message);
        }
        self.trace_placed(work, (queue_id, id), message);
        self.bodies.insert(id, shared, is_stored);
    }
}

fn override_headers(message: &mut Message, rules: &DeliveryRules, now: Timestamp) {
    let envelope = &mut message.envelope;
    if let Some(delay) = rules.time_to_deliver {
        envelope.deliver_at = (!delay.is_zero()).then(|| now + delay);
    }
    if let Some(life) = rules.time_to_live {
        envelope.expires_at = (!life.is_zero()).then(|| now + life);
    }
    envelope.priority = rules.priority.map_or(envelope.priority, i32::from);
    envelope.persistent = rules.persistent.unwrap_or(envelope.persistent);
}

/// The message's units, if it is in a unit of work that the queue puts together.
pub(super) fn read_part(queue: &Queue, message: &Message) -> Option<Units> {
    let units = (queue.definition.rules.unit_of_work).then(|| message.units(None));
    units.filter(|units| units.work.is_some())
}

/// As [`read_part`], if the part fits its unit.
fn check_part(queue: &Queue, message: &Message, is_cut: bool) -> Result<Option<Units>, Refusal> {
    let found = read_part(queue, message);
    let Some(Units {
        work: Some(part),
        order,
        ..
    }) = &found
    else {
        return Ok(None);
    };
    let verdict = if order.is_some() {
        Err(BadPart::AlsoOrdered)
    } else if is_cut || (message.envelope.grouping.flags).contains(MessageFlags::SEGMENT) {
        Err(BadPart::Segmented)
    } else {
        queue.lanes.check_part(part, message.length())
    };
    verdict.map_err(|fault| Refusal::BadPart(part.unit.clone(), fault))?;
    Ok(found)
}
