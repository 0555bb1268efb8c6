//! Putting a message on a queue.

use mqgate_codecs::mq::{Id, MessageType, Reason};

use super::queue::QueueId;
use super::records::{Head, Summary};
use super::work::Work;
use super::{Broker, HandleId, Progress, Refusal, Scope};
use crate::message::{Address, Message, Report};
use crate::store::Space;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accepted {
    /// The message's own, or the one made for it.
    pub message_id: Id,
    pub progress: Progress,
}

impl Broker {
    /// The message's COA is part of the same work, unless the queue leads to a peer.
    pub fn put(
        &mut self,
        handle: HandleId,
        mut message: Message,
        scope: Scope,
    ) -> Result<Accepted, Refusal> {
        let (handle, queue) = self.handle_and_queue(handle)?;
        if !handle.access.output {
            return Err(Refusal::NotOpenForOutput);
        }
        let (session, queue_id, has_arrived) =
            (handle.session, handle.queue, queue.route.is_none());
        self.check_put(&message)?;
        queue.check_room(message.length())?;

        let reply_to = &mut message.envelope.reply_to;
        if reply_to.manager.is_empty() {
            reply_to.manager.clone_from(&self.manager.name);
        }
        if message.envelope.message_id.is_none() {
            message.envelope.message_id = self.new_id();
        }
        let message_id = message.envelope.message_id;
        let progress = self.perform(session, scope, |broker, work| {
            let arrival = has_arrived
                .then(|| broker.make_report(&message, Report::Arrival))
                .flatten();
            broker.enqueue(work, queue_id, message);
            broker.send_report(work, arrival);
            Ok(())
        })?;
        // Puts that need no sync could otherwise fill memory faster than the disk takes them.
        let is_too_far_ahead =
            progress == Progress::Done && self.ledger.unwritten() > self.bodies.limits.unwritten;
        Ok(Accepted {
            message_id,
            progress: if is_too_far_ahead {
                self.flush(session)
            } else {
                progress
            },
        })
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
        let name = mqgate_codecs::Chars::<12>::new(&self.manager.name);
        Id::new(
            &[
                b"AMQ ".as_slice(),
                &name.0,
                &self.ledger.next_id().0.to_be_bytes(),
            ]
            .concat(),
        )
    }

    fn check_put(&self, message: &Message) -> Result<(), Refusal> {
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
        let (length, length_max) = (message.length(), self.manager.message_length_max);
        if length > length_max as usize {
            return Err(Refusal::TooLongForManager { length, length_max });
        }
        self.check_space(message)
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
        let id = self.resolve(address)?;
        self.queues
            .get(&id)
            .map_or(Ok(()), |queue| queue.check_room(message.length()))?;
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
        let (place, slot) = queue.reserve(id, &summary, message.envelope.persistent);
        work.puts.push((queue_id, place, slot));
        self.bodies.insert(&mut self.ledger, id, message, || {
            Head::Message {
                queue: &queue.name,
                summary,
            }
            .encode()
        });
    }
}
