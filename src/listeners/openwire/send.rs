//! Producers and their messages. A message for a full queue is parked and its answer withheld,
//! which slows its producer and nobody else.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use mqgate_codecs::openwire::reply::{self, Exception};
use mqgate_codecs::openwire::{
    self as wire, Destination, Header, Member, ProducerId, TransactionId,
};
use tokio::time::Instant;
use tracing::{error, info};

use super::connection::{Answer, Connection};
use super::failure::{Failure, check_count};
use crate::broker::{Broker, CallOn, FaultCall, Mark, Refusal, Scope, SessionId};
use crate::message::{Content, Message, queue_address};

const PRODUCERS_MAX: usize = 100_000;
/// Past it, the socket is not read. Only a producer that waits for nothing gets that far.
const PARKED_BYTES_MAX: usize = 8 * 1024 * 1024;
const RETRY_INTERVAL: Duration = Duration::from_millis(20);
const LOG_INTERVAL: Duration = Duration::from_secs(60);
/// How many of a producer's latest messages are known again if it repeats them. As ActiveMQ's.
const REPEAT_WINDOW: u32 = 2048;

type Line = VecDeque<(Send, Arc<Message>)>;

#[derive(Default)]
pub(super) struct Producers {
    /// Those that wait for a `ProducerAck` once they have sent so much.
    windowed: BTreeSet<Member>,
    /// For each session, so that a consumer's reply does not wait behind a mere producer.
    parked: HashMap<(i64, Destination), Line>,
    parked_bytes: usize,
    /// Set while any message is parked.
    pub next_attempt: Option<Instant>,
    has_sent: bool,
    last_logged: Option<Instant>,
}

impl Producers {
    pub fn remove(&mut self, id: Member) {
        self.windowed.remove(&id);
    }

    pub fn remove_session(&mut self, number: i64) {
        self.windowed.retain(|id| id.session != number);
    }

    fn log_wait(&mut self, cause: &Refusal) {
        if self
            .last_logged
            .is_none_or(|time| time.elapsed() > LOG_INTERVAL)
        {
            self.last_logged = Some(Instant::now());
            info!("a producer waits: {cause}");
        }
    }

    pub fn is_clogged(&self) -> bool {
        self.parked_bytes > PARKED_BYTES_MAX
    }
}

/// What a message needs to be put and answered.
#[derive(Clone, Copy)]
struct Send {
    header: Header,
    producer: Member,
    mark: Option<Mark>,
    size: usize,
}

impl Send {
    fn of(header: Header, message: &wire::Message) -> Self {
        Self {
            header,
            producer: message.id.producer.member,
            mark: None,
            size: message.window_size(),
        }
    }

    /// A producer's window does not count the headers, which can be long.
    fn weight(&self, message: &Message) -> usize {
        self.size.max(message.size())
    }
}

fn is_full(refusal: &Refusal) -> bool {
    matches!(
        refusal,
        Refusal::QueueFull { .. } | Refusal::DiskFull | Refusal::MemoryFull
    )
}

impl Connection {
    pub fn add_producer(
        &mut self,
        broker: &mut Broker,
        id: Member,
        destination: Option<&Destination>,
        window: usize,
    ) -> Result<(), Failure> {
        // A temporary destination may be back later, when its owner has failed over too.
        if let Some(destination) = destination.filter(|destination| !destination.is_temporary()) {
            let session = self
                .sessions
                .find_or_start(broker, id.session, &self.client.user)?;
            self.open_for_sending(broker, session, destination)?;
        }
        if window > 0 {
            check_count(self.producers.windowed.len(), PRODUCERS_MAX, "producers")?;
            // What it had sent to a connection that has failed would fill its window for good.
            if self.producers.windowed.insert(id) && self.client.may_be_repeating() {
                self.widen_window(id, window);
            }
        }
        Ok(())
    }

    pub fn send(
        &mut self,
        broker: &mut Broker,
        header: Header,
        message: &wire::Message,
        transaction: Option<&TransactionId>,
    ) {
        let mut send = Send::of(header, message);
        let outcome = match transaction {
            Some(id) => self
                .send_in(broker, send, message, id)
                .inspect_err(|failure| self.refuse_in(id, header, failure)),
            None => {
                let id = &message.id;
                let number = id.sequence.cast_unsigned();
                send.mark = self.client.mark(&id.producer, number, REPEAT_WINDOW);
                self.send_alone(broker, send, message)
            }
        };
        self.finish_send(send, outcome);
    }

    pub fn refuse_send(
        &mut self,
        header: Header,
        message: &wire::Message,
        transaction: Option<&TransactionId>,
        flaw: &str,
        size: usize,
    ) {
        let failure = Failure::new(Exception::MessageFormat, flaw);
        if let Some(id) = transaction {
            self.refuse_in(id, header, &failure);
        }
        let send = Send::of(header, message);
        self.finish_send(
            Send {
                size: send.size + size,
                ..send
            },
            Err(failure),
        );
    }

    /// A sender that hears of the refusal at once can decide for itself what it means. After a
    /// failover the client repeats its open transactions, and nobody hears those answers.
    fn refuse_in(&mut self, id: &TransactionId, header: Header, failure: &Failure) {
        if !header.wants_response || self.client.may_be_repeating() {
            self.spoil(id, &failure.text);
        }
    }

    fn convert(
        &mut self,
        broker: &mut Broker,
        message: &wire::Message,
    ) -> Result<Arc<Message>, Failure> {
        let sender = (self.client.sender).limited_to(broker.manager().message_length_max as usize);
        let converted = Message::from_openwire(message, sender, broker.now())
            .map_err(|flaw| Failure::new(Exception::MessageFormat, flaw))?;
        let is_first = !std::mem::replace(&mut self.producers.has_sent, true);
        if (is_first || message.reply_to.is_some())
            && let Content::OpenWire(content) = &converted.content
        {
            broker.remember_id(&converted.envelope.message_id, &content.message_id);
        }
        Ok(converted)
    }

    fn send_in(
        &mut self,
        broker: &mut Broker,
        send: Send,
        message: &wire::Message,
        id: &TransactionId,
    ) -> Result<Answer, Failure> {
        if let Some(session) = self.session_for(broker, id, send.producer.session)? {
            let handle = self.open_for_sending(broker, session, &message.destination)?;
            (self.output).meet_fault(broker, FaultCall::Put, CallOn::Handle(handle))?;
            let message = self.convert(broker, message)?;
            let accepted = broker.put(handle, message, Scope::Transaction)?;
            self.output.wait_for(accepted.progress, send.size);
        }
        Ok(Answer::Done)
    }

    fn send_alone(
        &mut self,
        broker: &mut Broker,
        send: Send,
        message: &wire::Message,
    ) -> Result<Answer, Failure> {
        let destination = &*message.destination;
        let session =
            (self.sessions).find_or_start(broker, send.producer.session, &self.client.user)?;
        // Here, since a parked message is put again and again.
        if broker.fault_count() > 0 {
            let handle = self.open_for_sending(broker, session, destination)?;
            (self.output).meet_fault(broker, FaultCall::Put, CallOn::Handle(handle))?;
        }
        let line = || (send.producer.session, destination.clone());
        if self.producers.parked.is_empty() || !self.producers.parked.contains_key(&line()) {
            let converted = self.convert(broker, message)?;
            match self.put(broker, session, destination, send, converted)? {
                None => return Ok(Answer::Done),
                Some(full) => self.producers.log_wait(&full),
            }
        }
        let converted = self.convert(broker, message)?;
        let producers = &mut self.producers;
        producers.parked_bytes += send.weight(&converted);
        producers
            .parked
            .entry(line())
            .or_default()
            .push_back((send, converted));
        producers
            .next_attempt
            .get_or_insert_with(|| Instant::now() + RETRY_INTERVAL);
        Ok(Answer::Later)
    }

    /// Gives the refusal if there is no room for now.
    fn put(
        &mut self,
        broker: &mut Broker,
        session: SessionId,
        destination: &Destination,
        send: Send,
        message: Arc<Message>,
    ) -> Result<Option<Refusal>, Failure> {
        let handle = self.open_for_sending(broker, session, destination)?;
        let accepted = match send.mark {
            Some(mark) => broker.put_once(handle, message, Scope::Alone, mark),
            None => broker.put(handle, message, Scope::Alone),
        };
        match accepted {
            Ok(accepted) => self.output.wait_for(accepted.progress, send.size),
            // The adapter has a timeout of its own for that.
            Err(refusal) if is_full(&refusal) && !self.client.is_adapter() => {
                return Ok(Some(refusal));
            }
            Err(refusal) => return Err(refusal.into()),
        }
        Ok(None)
    }

    fn finish_send(&mut self, send: Send, outcome: Result<Answer, Failure>) {
        let is_parked = matches!(outcome, Ok(Answer::Later));
        if !is_parked
            && !send.header.wants_response
            && self.producers.windowed.contains(&send.producer)
        {
            self.widen_window(send.producer, send.size);
        }
        self.answer(send.header, outcome);
    }

    fn widen_window(&mut self, member: Member, size: usize) {
        let connection = self.client.id.as_str().into();
        let producer = ProducerId { connection, member };
        reply::producer_ack(self.output.answer(), &producer, size);
    }

    pub fn retry_parked(&mut self, broker: &mut Broker) {
        let now = Instant::now();
        if self.producers.next_attempt.is_none_or(|time| time > now) {
            return;
        }
        let mut parked = std::mem::take(&mut self.producers.parked);
        parked.retain(|(_, destination), line| {
            while let Some((send, message)) = line.front() {
                let session = self
                    .sessions
                    .find(send.producer.session)
                    .unwrap_or(self.sessions.control);
                self.output.begin_command();
                let outcome = match self.put(broker, session, destination, *send, message.clone()) {
                    Ok(Some(_)) => return true,
                    done => done.map(|_| Answer::Done),
                };
                self.producers.parked_bytes -= send.weight(message);
                self.finish_send(*send, outcome);
                line.pop_front();
            }
            false
        });
        self.producers.next_attempt = (!parked.is_empty()).then_some(now + RETRY_INTERVAL);
        self.producers.parked = parked;
    }

    /// A sender that waited for no answer believes its message sent, so that one is dead-lettered.
    pub fn abandon_parked(&mut self, broker: &mut Broker) {
        for ((_, destination), line) in std::mem::take(&mut self.producers).parked {
            for (_, message) in line.iter().filter(|(send, _)| !send.header.wants_response) {
                let (session, address) = (self.sessions.control, queue_address(&destination));
                match broker.rescue(session, message, address) {
                    Ok(progress) => self.output.wait_for(progress, 0),
                    Err(refusal) => {
                        error!(destination = ?destination.name, "a message that found no room is lost: {refusal}")
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;

    use super::*;
    use crate::message::{Sender, Timestamp};

    #[test]
    fn a_parked_message_weighs_its_headers_too() {
        let queue = Destination::new(wire::DestinationKind::Queue, "Q");
        let mut sent = wire::Message::new(Default::default(), Cow::Owned(queue));
        sent.correlation_id = Some("c".repeat(60_000).into());
        let message = Message::from_openwire(&sent, &mut Sender::default(), Timestamp(0)).unwrap();
        assert!(Send::of(Header::default(), &sent).weight(&message) > 60_000);
    }
}
