//! One client's state, and the way from its frames to the broker.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use foldhash::HashMap;
use mqgate_codecs::jms::Xid;
use mqgate_codecs::openwire::reply::{self, Exception};
use mqgate_codecs::openwire::{
    AckKind, ClientCache, Command, Destination, Header, LENGTH_SIZE, Member, Removal, Request,
    ServerCache, TransactionId, VERSION_MIN, WireFormat,
};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tracing::warn;

use super::Server;
use super::consumers::{Consumer, LAST_SEEN_UNKNOWN};
use super::destinations::Watch;
use super::directory::{Inbox, Notice};
use super::failure::{Failure, Fault};
use super::login::{Admission, Client};
use super::output::Output;
use super::quiesce::Phase;
use super::replay::Replay;
use super::send::Producers;
use super::sessions::Sessions;
use super::transactions::Transaction;
use crate::broker::{Broker, CallOn, Event, FaultCall, HandleId};
use crate::engine::{self, Mailbox};
use crate::listeners::NoSeat;
use crate::naps::Rhythm;
use crate::security::Remote;

/// ActiveMQ's own default. A client may ask for less.
pub(super) const INACTIVITY_MAX: Duration = Duration::from_secs(30);
/// Of a stranger's frame, and of all that a message's frame holds beside the message.
const SMALL_FRAME_MAX: usize = 256 * 1024;
/// So that a connection's dispatches are numbered above those of any that it replaces.
const DISPATCHES_PER_MILLISECOND: i64 = 1 << 20;
/// A consumer with less could work off all that it has during a nap.
const STREAMING_PREFETCH_MIN: usize = 100;

pub(super) enum Answer {
    Done,
    Integer(i32),
    Text(String),
    Branches(Vec<Xid>),
    /// It has been given, or will be.
    Later,
}

pub(super) struct Connection {
    pub server: Arc<Server>,
    pub remote: Arc<Remote>,
    pub surplus: Option<NoSeat>,
    pub phase: Phase,
    /// Until when a stop waits for the next acknowledgement.
    pub acks_due: Option<Instant>,
    pub inbox: Inbox,
    pub notices: mpsc::UnboundedReceiver<Notice>,
    pub output: Output,
    client_cache: ClientCache,
    /// Only for frames that go out at once, since a held answer is overtaken.
    pub server_cache: ServerCache,
    /// As agreed. `None` until the client's first frame.
    pub inactivity: Option<Duration>,
    /// With Nagle's algorithm, the client holds a write back until TCP has confirmed the one before.
    pub gathers_writes: bool,
    pub rhythm: Rhythm,
    pub admission: Option<Admission>,
    pub client: Client,
    pub sessions: Sessions,
    pub producers: Producers,
    pub consumers: BTreeMap<Member, Consumer>,
    pub consumers_by_handle: HashMap<HandleId, Member>,
    /// Those that may be ready for more messages.
    pub hungry: BTreeSet<Member>,
    pub timers: BTreeSet<(Instant, Member)>,
    pub watches: BTreeMap<Member, Watch>,
    /// The connection's own, each queue with the handle that keeps it.
    pub temporaries: HashMap<Destination, Option<HandleId>>,
    pub transactions: HashMap<TransactionId, Transaction>,
    /// The number before that of its first dispatch.
    dispatch_base: i64,
    pub last_dispatch: i64,
    /// A close that waits until the connection's messages have found room.
    closing: Option<(Header, i64)>,
    /// What remains of a frame that is too long to be read.
    unwanted: usize,
    /// Of the frame that has begun to arrive.
    pub unfinished_length: usize,
    pub is_closed: bool,
}

impl Connection {
    pub fn new(
        server: Arc<Server>,
        remote: Arc<Remote>,
        surplus: Option<NoSeat>,
        mailbox: Mailbox,
    ) -> Self {
        let (inbox, notices) = mpsc::unbounded_channel();
        let now = engine::now().0.cast_signed();
        let dispatch_base = now.saturating_mul(DISPATCHES_PER_MILLISECOND);
        Self {
            sessions: Sessions::new(&server.engine, mailbox),
            server,
            remote,
            surplus,
            phase: Phase::Serving,
            acks_due: None,
            inbox,
            notices,
            output: Output::default(),
            client_cache: ClientCache::default(),
            server_cache: ServerCache::default(),
            inactivity: None,
            gathers_writes: false,
            rhythm: Rhythm::default(),
            admission: None,
            client: Client::default(),
            producers: Producers::default(),
            consumers: BTreeMap::new(),
            consumers_by_handle: HashMap::default(),
            hungry: BTreeSet::new(),
            timers: BTreeSet::new(),
            watches: BTreeMap::new(),
            temporaries: HashMap::default(),
            transactions: HashMap::default(),
            dispatch_base,
            last_dispatch: dispatch_base,
            closing: None,
            unwanted: 0,
            unfinished_length: 0,
            is_closed: false,
        }
    }

    /// One step of the engine, however many calls are made in it.
    pub fn step<T>(&mut self, calls: impl FnOnce(&mut Self, &mut Broker) -> T) -> T {
        let engine = self.server.engine.clone();
        self.sessions.restock(&engine);
        engine.with(|broker| {
            let result = calls(self, broker);
            self.feed_consumers(broker);
            result
        })
    }

    /// Whether the gateway itself is the reason for reading nothing.
    pub fn is_busy(&self) -> bool {
        self.admission.is_some()
            || self.output.sabotage.is_silent()
            || self.output.is_ahead_of_disk()
            || self.producers.is_clogged()
    }

    /// The numbers of its own dispatches. Any other is from before a failover.
    pub fn own_dispatches(&self) -> RangeInclusive<i64> {
        self.dispatch_base + 1..=self.last_dispatch
    }

    /// Takes all whole frames from `input`.
    pub fn handle_input(&mut self, input: &mut BytesMut) -> Result<(), Fault> {
        loop {
            let is_exhausted = self.step(|this, broker| {
                while this.sessions.is_stocked() {
                    if this.admission.is_some()
                        || this.is_closed
                        || this.output.sabotage.is_cut
                        || !this.take_frame(broker, input)?
                    {
                        return Ok::<_, Fault>(true);
                    }
                }
                Ok(false)
            })?;
            if is_exhausted {
                return Ok(());
            }
        }
    }

    /// False if more input is needed.
    fn take_frame(&mut self, broker: &mut Broker, input: &mut BytesMut) -> Result<bool, Fault> {
        let skipped = self.unwanted.min(input.len());
        input.advance(skipped);
        self.unwanted -= skipped;
        self.unfinished_length = 0;
        let Some((claimed, rest)) = input.split_first_chunk() else {
            return Ok(false);
        };
        let claimed = i32::from_be_bytes(*claimed);
        let length = usize::try_from(claimed).ok();
        let length = length.filter(|length| *length <= SMALL_FRAME_MAX || self.is_logged_in());
        let length = length.ok_or(Fault::Length(claimed))?;
        let is_whole = length <= broker.manager().message_length_max as usize + SMALL_FRAME_MAX;
        let wanted = if is_whole { length } else { SMALL_FRAME_MAX };
        let Some(frame) = rest.get(..wanted) else {
            self.unfinished_length = wanted;
            return Ok(false);
        };
        self.unwanted = LENGTH_SIZE + length;
        if self.inactivity.is_none() {
            self.negotiate(broker, WireFormat::parse(frame)?)?;
        } else {
            // A request is large, so it stays where it is.
            let parsed = Request::parse(frame, is_whole, &mut self.client_cache);
            let &Request {
                header,
                ref command,
            } = parsed.as_ref().map_err(Clone::clone)?;
            if self.comes_too_late(header, command) {
                return Ok(true);
            }
            if let Some(replay) = &mut self.client.replay {
                replay.note(header, command);
            }
            self.note_rhythm(header, command);
            self.output.begin_command();
            let outcome = self.perform(broker, header, command, length);
            self.answer(header, outcome);
        }
        Ok(true)
    }

    fn note_rhythm(&mut self, header: Header, command: &Command) {
        let mut waits = header.wants_response;
        match command {
            Command::Send(..) => self.rhythm.note_send(),
            Command::Pull { .. } => waits = true,
            Command::Ack(ack) => {
                if ack.kind != AckKind::Delivered {
                    self.rhythm.note_acknowledged(ack.count);
                }
                let consumer = self.consumers.get(&ack.consumer);
                waits |= consumer.is_some_and(|it| it.prefetch < STREAMING_PREFETCH_MIN);
            }
            _ => {}
        }
        if waits {
            self.rhythm.note_wait();
        }
    }

    fn negotiate(&mut self, broker: &Broker, offer: WireFormat) -> Result<(), Fault> {
        reply::wire_format(self.output.notice(), INACTIVITY_MAX, offer.has_cache);
        if offer.version < VERSION_MIN {
            return Err(Fault::Version(offer.version));
        }
        self.inactivity = Some(offer.inactivity.min(INACTIVITY_MAX));
        self.gathers_writes = offer.gathers_writes;
        self.client_cache = ClientCache::new(offer.has_cache);
        self.server_cache = ServerCache::new(offer.has_cache);
        // A transaction manager joins the work of connections with the same id in one branch, which
        // cannot span members.
        let number = match broker.is_in_cluster() {
            true => fastrand::u64(..),
            false => broker.store().0,
        };
        let id = format!("ID:mqgate-{number:016x}");
        reply::broker_info(
            self.output.notice(),
            &self.server_cache,
            &id,
            &broker.manager().name,
        );
        Ok(())
    }

    fn perform(
        &mut self,
        broker: &mut Broker,
        header: Header,
        command: &Command,
        length: usize,
    ) -> Result<Answer, Failure> {
        match *command {
            Command::Connection(ref info) => {
                (self.output).meet_fault(broker, FaultCall::Connect, CallOn::Manager)?;
                return self.begin_login(broker, header, info.clone());
            }
            Command::KeepAlive if header.wants_response => {
                reply::keep_alive(self.output.answer());
                return Ok(Answer::Later);
            }
            Command::Shutdown => self.is_closed = true,
            Command::KeepAlive | Command::Formality => {}
            Command::Remove(Removal::Connection, last_seen) => {
                self.closing = Some((header, last_seen));
                self.close_if_sent(broker);
                return Ok(Answer::Later);
            }
            _ if !self.is_logged_in() => {
                return Err(Failure::new(
                    Exception::Security,
                    "the client has not logged in",
                ));
            }
            Command::Send(ref message, ref transaction) => {
                self.send(broker, header, message, transaction.as_ref());
                return Ok(Answer::Later);
            }
            Command::Unsendable(ref message, ref transaction, flaw) => {
                self.refuse_send(header, message, transaction.as_ref(), flaw, length);
                return Ok(Answer::Later);
            }
            Command::Control(ref question) => return self.look_up(broker, question),
            Command::Ack(ref ack) if header.wants_response => self.acknowledge(broker, ack),
            Command::Ack(ref ack) => broker.unawaited(|broker| self.acknowledge(broker, ack)),
            Command::Pull { consumer, timeout } => self.pull(broker, consumer, timeout),
            Command::Transaction(step, ref id) => {
                return self.transact(broker, header, step, id.clone());
            }
            Command::Recover => return Ok(self.recover(broker)),
            Command::Producer {
                id,
                ref destination,
                window,
            } => self.add_producer(broker, id, destination.as_ref(), window)?,
            Command::Consumer(ref info) => {
                self.add_consumer(broker, info.clone())
                    .inspect_err(|failure| {
                        // Nobody hears the answer to a repeat, and the consumer would just get nothing.
                        if self.client.may_be_repeating() && header.wants_response {
                            reply::connection_error(
                                self.output.notice(),
                                failure.exception,
                                &failure.text,
                            );
                        }
                    })?
            }
            Command::Prefetch { consumer, size } => self.set_prefetch(consumer, size),
            Command::Unsubscribe { ref name } => self.unsubscribe(broker, name)?,
            Command::Destination {
                ref destination,
                is_added: true,
            } => self.add_destination(broker, destination.clone())?,
            Command::Destination {
                ref destination, ..
            } => self.remove_destination(broker, destination)?,
            Command::Remove(Removal::Producer(id), _) => self.producers.remove(id),
            Command::Remove(Removal::Consumer(id), last_seen) => {
                self.remove_consumer(broker, id, last_seen)
            }
            Command::Remove(Removal::Session(number), last_seen) => {
                self.remove_session(broker, number, last_seen)
            }
            Command::Unknown(code) => {
                return Err(Failure::new(
                    Exception::General,
                    format!("command {code} is not supported"),
                ));
            }
        }
        Ok(Answer::Done)
    }

    pub fn answer(&mut self, header: Header, outcome: Result<Answer, Failure>) {
        match outcome {
            Err(Failure { exception, text }) => {
                warn!(user = ?self.client.user, "refused: {text}");
                if header.wants_response {
                    reply::exception_response(self.output.answer(), header.id, exception, &text);
                } else {
                    reply::connection_error(self.output.answer(), exception, &text);
                }
            }
            Ok(Answer::Later) => {}
            Ok(_) if !header.wants_response => {}
            Ok(Answer::Done) => reply::response(self.output.answer(), header.id),
            Ok(Answer::Text(text)) => reply::text_response(self.output.answer(), header.id, &text),
            Ok(Answer::Integer(result)) => {
                reply::integer_response(self.output.answer(), header.id, result)
            }
            Ok(Answer::Branches(branches)) => {
                reply::branches_response(self.output.answer(), header.id, &branches)
            }
        }
    }

    pub fn handle_event(&mut self, broker: &mut Broker, event: Event) {
        match event {
            Event::Done => self.output.release(),
            Event::Got(handle, answer) => self.deliver(broker, handle, answer),
        }
    }

    /// A message from another member can come in one step with the temporary destination that it
    /// names.
    pub fn catch_up(&mut self, broker: &mut Broker) -> Result<(), Fault> {
        if broker.has_announcements() {
            self.server.directory.lock().catch_up(broker);
        }
        while let Ok(notice) = self.notices.try_recv() {
            self.handle_notice(broker, notice)?;
        }
        Ok(())
    }

    pub fn handle_notice(&mut self, broker: &mut Broker, notice: Notice) -> Result<(), Fault> {
        match notice {
            Notice::Temporary {
                destination,
                is_added,
            } => self.advise(&destination, is_added),
            Notice::Branch { xid, is_committed } => {
                self.conclude(broker, &TransactionId::Xa(xid), is_committed)
            }
            Notice::Replaced => return Err(Fault::Replaced),
            Notice::Confused(confusion) => {
                // On the answer to its rollback, the client would redeliver in spite of the close.
                self.output.ready.clear();
                return Err(Fault::Confused(confusion));
            }
        }
        if self.output.is_hopeless() {
            Err(Fault::Deaf)
        } else {
            Ok(())
        }
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        let consumer = self.timers.first().map(|(time, _)| *time);
        consumer
            .into_iter()
            .chain(self.producers.next_attempt)
            .chain(self.acks_due)
            .chain(self.client.replay.as_ref().and_then(Replay::deadline))
            .chain(self.output.sabotage.silent_until)
            .min()
    }

    pub fn handle_deadline(&mut self, broker: &mut Broker) {
        self.output.sabotage.handle_deadline();
        self.acks_due.take_if(|due| *due <= Instant::now());
        self.tell_withheld();
        self.wake_consumers(broker);
        self.retry_parked(broker);
        self.close_if_sent(broker);
    }

    fn remove_session(&mut self, broker: &mut Broker, number: i64, last_seen: i64) {
        let member = |value| Member {
            session: number,
            value,
        };
        let members = member(i64::MIN)..=member(i64::MAX);
        let own: Vec<_> = self.consumers.range(members).map(|(id, _)| *id).collect();
        own.into_iter()
            .for_each(|id| self.remove_consumer(broker, id, last_seen));
        self.producers.remove_session(number);
        if let Some(session) = self.sessions.find(number) {
            self.leave_transaction(broker, session);
        }
        self.sessions.end(broker, number);
    }

    /// When the answer comes, all that the connection has sent or acknowledged is durable.
    fn close_if_sent(&mut self, broker: &mut Broker) {
        if let Some((header, last_seen)) = self
            .closing
            .take_if(|_| self.producers.next_attempt.is_none())
        {
            self.log_out(broker, last_seen);
            self.output.wait_for_all();
            self.answer(header, Ok(Answer::Done));
        }
    }

    /// The socket may carry another connection afterwards.
    fn log_out(&mut self, broker: &mut Broker, last_seen: i64) {
        self.abandon_parked(broker);
        for number in self.sessions.numbers() {
            self.remove_session(broker, number, last_seen);
        }
        self.abandon_transactions(broker);
        self.watches.clear();
        self.sessions.close_handles(broker, self.sessions.control);
        let own: Vec<_> = self.temporaries.keys().cloned().collect();
        own.iter()
            .for_each(|destination| self.delete_temporary(broker, destination));
        if self.is_logged_in() {
            let client = std::mem::take(&mut self.client);
            self.server
                .directory
                .lock()
                .leave(&client.id, &client.client_id);
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let engine = self.server.engine.clone();
        engine.with(|broker| self.log_out(broker, LAST_SEEN_UNKNOWN));
        self.sessions.disconnect_all(&engine);
    }
}
