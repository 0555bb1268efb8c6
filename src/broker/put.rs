//! Putting a message on a queue.

use mqgate_codecs::mq::{Id, MessageType, Reason};

use super::queue::QueueId;
use super::records::{Head, Summary};
use super::reports::Addressed;
use super::work::Work;
use super::{Broker, HandleId, Progress, Publish, Refusal, Scope, SessionId};
use crate::message::{Address, Message, Report};
use crate::store::Space;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accepted {
    /// The message's own, or the one made for it.
    pub message_id: Id,
    pub progress: Progress,
}

impl Broker {
    /// The message's COA is part of the same work. To a topic, this publishes.
    pub fn put(
        &mut self,
        id: HandleId,
        mut message: Message,
        scope: Scope,
    ) -> Result<Accepted, Refusal> {
        if self.topic_of(id).is_some() {
            return Ok(self.publish(id, message, Publish::default(), scope)?.0);
        }
        let session = self.check_put(id, &message)?;
        let (handle, queue) = self.handle_and_queue(id)?;
        let queue_id = handle.target.queue().ok_or(Refusal::WrongKindOfObject)?;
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

        let message_id = self.complete(&mut message);
        let progress = self.perform(session, scope, |broker, work| {
            for segment in message.split(&cuts) {
                let arrival = broker.make_report(&segment, Report::Arrival);
                broker.arrive(work, queue_id, segment, arrival);
            }
            Ok(())
        })?;
        Ok(self.accept(session, message_id, progress))
    }

    /// Fills in what the sender may leave out, and gives the message's id.
    pub(super) fn complete(&mut self, message: &mut Message) -> Id {
        let envelope = &mut message.envelope;
        if envelope.reply_to.manager.is_empty() {
            envelope.reply_to.manager.clone_from(&self.manager.name);
        }
        if envelope.message_id.is_none() {
            envelope.message_id = self.new_id();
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
        queue: QueueId,
        message: Message,
        arrival: Option<Addressed>,
    ) {
        let is_final = self
            .queues
            .get(&queue)
            .is_some_and(|queue| queue.route.is_none());
        self.enqueue(work, queue, message);
        self.send_report(work, arrival.filter(|_| is_final));
    }

    /// Dead-letters a message that the handle's queue will never take.
    pub fn put_dead_letter(
        &mut self,
        handle: HandleId,
        message: &Message,
        reason: Reason,
        scope: Scope,
    ) -> Result<Progress, Refusal> {
        let (handle, queue) = self.handle_and_queue(handle)?;
        let destination = Address::local(&queue.name);
        self.check_space(message)?;
        self.perform(handle.session, scope, |broker, work| {
            broker.give_up(work, message, destination, reason)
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
        let handle = self.handles.get(&id).ok_or(Refusal::UnknownHandle)?;
        if !handle.access.output {
            return Err(Refusal::NotOpenForOutput);
        }
        self.check_alias(
            handle.alias.as_deref(),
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
        self.check_space(message).map(|()| handle.session)
    }

    pub(super) fn check_length(&self, length: usize) -> Result<(), Refusal> {
        let length_max = self.manager.message_length_max;
        if length > length_max as usize {
            Err(Refusal::TooLongForManager { length, length_max })
        } else {
            Ok(())
        }
    }

    fn check_space(&self, message: &Message) -> Result<(), Refusal> {
        let needs_disk = message.envelope.persistent || self.bodies.would_overflow(message);
        if needs_disk && self.space == Space::Full {
            Err(Refusal::DiskFull)
        } else {
            Ok(())
        }
    }

    /// Finds the queue at an address, if it has room for the message.
    pub(super) fn find_room(
        &self,
        address: &Address,
        message: &Message,
    ) -> Result<QueueId, Refusal> {
        let id = self.resolve_queue(address)?;
        self.queues.get(&id).map_or(Ok(()), |queue| {
            queue.check_room(1, message.length(), message.envelope.persistent)
        })?;
        Ok(id)
    }

    /// The queue must have room.
    pub(super) fn enqueue(&mut self, work: &mut Work, queue_id: QueueId, mut message: Message) {
        if message.envelope.message_id.is_none() {
            message.envelope.message_id = self.new_id();
        }
        let Some(queue) = self.queues.get_mut(&queue_id) else {
            return;
        };
        let id = self.ledger.next_id();
        let summary = Summary::of(&message);
        let is_stored = message.envelope.persistent && !queue.is_volatile();
        let (place, slot) = queue.reserve(id, &summary, is_stored);
        self.delays.note(id, summary.deliver_at, self.now);
        work.puts.push((queue_id, place, slot));
        let head = is_stored.then(|| {
            Head::Message {
                queue: &queue.name,
                summary,
            }
            .encode()
        });
        self.bodies.insert(&mut self.ledger, id, message, head);
    }
}
