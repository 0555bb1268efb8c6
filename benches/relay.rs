//! The ceiling for `benches/compare`: a minimal server for ActiveMQ's client, with mqgate's codec.
//!
//! Its one thread parses each frame, keeps queues in memory, and syncs once a round before it answers
//! or delivers anything persistent. It records no acknowledgement, and has no recovery, checksums,
//! limits, rights, selectors, rollback or redelivery, so it is no broker.

#[expect(dead_code, reason = "the relay has only one kind of client")]
#[path = "../src/naps.rs"]
mod naps;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::error::Error;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use mqgate_codecs::openwire::reply::{self, Recipient};
use mqgate_codecs::openwire::{
    AckKind, ClientCache, Command, Destination, LENGTH_SIZE, Member, Message, MessageId,
    ProducerId, Removal, Request, ServerCache, TransactionStep, WireFormat,
};
use rustix::event::{PollFd, PollFlags, poll};

const LOG_SIZE: usize = 32 << 20;
const READ_SIZE: usize = 256 << 10;

type Outcome<T> = Result<T, Box<dyn Error>>;

struct Consumer {
    id: Member,
    queue: usize,
    room: i32,
}

struct Connection {
    socket: TcpStream,
    id: String,
    is_greeted: bool,
    gathers_writes: bool,
    client_cache: ClientCache,
    server_cache: ServerCache,
    is_closed: bool,
    owes_receipt: bool,
    rhythm: naps::Rhythm,
    was_written_to: bool,
    input: Vec<u8>,
    filled: usize,
    output: BytesMut,
    consumers: Vec<Consumer>,
    uncommitted: Vec<(usize, Message<'static>)>,
}

/// A ring in a file that has been written once, so that a sync changes no metadata.
struct Log {
    file: File,
    end: usize,
    unwritten: Vec<u8>,
    must_sync: bool,
}

struct Relay {
    log: Log,
    queues: Vec<(Destination, VecDeque<Message<'static>>)>,
    /// The connection whose consumers are served first.
    turn: usize,
}

fn main() -> Outcome<()> {
    let address = std::env::args().nth(1).ok_or("usage: relay HOST:PORT")?;
    let mut relay = Relay {
        log: Log::create()?,
        queues: Vec::new(),
        turn: 0,
    };
    let listener = TcpListener::bind(address)?;
    let mut connections: Vec<Connection> = Vec::new();
    loop {
        let mut sockets: Vec<_> = connections.iter().map(Connection::interest).collect();
        sockets.push(PollFd::new(&listener, PollFlags::IN));
        naps::nap_if_worthwhile();
        poll(&mut sockets, None)?;
        naps::note_waking();
        let is_ready: Vec<_> = sockets.iter().map(|it| !it.revents().is_empty()).collect();
        for (connection, _) in connections.iter_mut().zip(&is_ready).filter(|(_, it)| **it) {
            connection.is_closed = relay.read(connection).is_err();
        }
        if is_ready.last() == Some(&true) {
            connections.push(Connection::new(listener.accept()?.0)?);
        }
        relay.log.sync()?;
        // Answers go first, since their producers wait for them.
        connections.retain_mut(|it| !it.is_closed && it.write().is_ok());
        relay.dispatch(&mut connections);
        connections.retain_mut(|it| it.write().and_then(|()| it.give_receipt()).is_ok());
    }
}

impl Relay {
    fn read(&mut self, connection: &mut Connection) -> Outcome<()> {
        match (connection.socket).read(&mut connection.input[connection.filled..]) {
            Ok(0) => return Err("closed".into()),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
            read => connection.filled += read?,
        }
        connection.owes_receipt = connection.gathers_writes;
        let mut input = std::mem::take(&mut connection.input);
        let mut rest = &input[..connection.filled];
        while let Some((length, after)) = rest.split_first_chunk::<LENGTH_SIZE>()
            && let Some((frame, after)) = after.split_at_checked(u32::from_be_bytes(*length) as _)
        {
            if std::mem::replace(&mut connection.is_greeted, true) {
                self.perform(connection, frame)?;
            } else {
                connection.greet(&WireFormat::parse(frame)?);
            }
            rest = after;
        }
        let unfinished = connection.filled - rest.len()..connection.filled;
        connection.filled = unfinished.len();
        input.copy_within(unfinished, 0);
        connection.input = input;
        let follows_write = std::mem::take(&mut connection.was_written_to);
        connection.rhythm.end_read(follows_write, Instant::now());
        Ok(())
    }

    fn perform(&mut self, connection: &mut Connection, frame: &[u8]) -> Outcome<()> {
        let Request { header, command } =
            Request::parse(frame, true, &mut connection.client_cache)?;
        match command {
            Command::Connection(info) => connection.id = info.id,
            Command::Consumer(info) => {
                let (id, queue) = (info.id, self.queue(&info.destination));
                if !info.is_browser {
                    let room = info.prefetch;
                    connection.consumers.push(Consumer { id, queue, room });
                } else if self.queues[queue].1.is_empty() {
                    let to = Recipient {
                        cache: &mut connection.server_cache,
                        connection: &connection.id,
                        consumer: id,
                    };
                    reply::empty_dispatch(&mut connection.output, to, &info.destination);
                }
            }
            Command::Remove(Removal::Consumer(id), _) => {
                connection.consumers.retain(|it| it.id != id)
            }
            Command::Send(message, transaction) => {
                connection.rhythm.note_send();
                if message.persistent {
                    self.log.unwritten.extend_from_slice(frame);
                    self.log.must_sync |= transaction.is_none();
                }
                let queue = self.queue(&message.destination);
                match transaction {
                    Some(_) => connection.uncommitted.push((queue, owned(message))),
                    None => self.queues[queue].1.push_back(owned(message)),
                }
            }
            Command::Transaction(TransactionStep::CommitOnePhase, _) => {
                self.log.must_sync = true;
                for (queue, message) in connection.uncommitted.drain(..) {
                    self.queues[queue].1.push_back(message);
                }
            }
            Command::Ack(ack) if ack.kind == AckKind::Standard => {
                connection.rhythm.note_acknowledged(ack.count);
                let own = connection.consumers.iter_mut();
                own.filter(|it| it.id == ack.consumer)
                    .for_each(|it| it.room += ack.count);
            }
            _ => {}
        }
        if header.wants_response {
            connection.rhythm.note_wait();
            reply::response(&mut connection.output, header.id);
        }
        Ok(())
    }

    fn queue(&mut self, destination: &Destination) -> usize {
        let known = self.queues.iter().position(|(it, _)| it == destination);
        known.unwrap_or_else(|| {
            self.queues.push((destination.clone(), VecDeque::new()));
            self.queues.len() - 1
        })
    }

    /// One consumer gets all that it has room for, since that takes the fewest writes.
    fn dispatch(&mut self, connections: &mut [Connection]) {
        let (count, first) = (connections.len(), self.turn);
        for index in (0..count).map(|offset| (first + offset) % count) {
            let connection = &mut connections[index];
            for consumer in &mut connection.consumers {
                while consumer.room > 0
                    && let Some(message) = self.queues[consumer.queue].1.pop_front()
                {
                    let to = Recipient {
                        cache: &mut connection.server_cache,
                        connection: &connection.id,
                        consumer: consumer.id,
                    };
                    reply::dispatch(&mut connection.output, to, &message, 0);
                    (consumer.room, self.turn) = (consumer.room - 1, index + 1);
                }
            }
        }
    }
}

impl Connection {
    fn new(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket,
            id: String::new(),
            is_greeted: false,
            gathers_writes: false,
            client_cache: ClientCache::default(),
            server_cache: ServerCache::default(),
            is_closed: false,
            owes_receipt: false,
            rhythm: naps::Rhythm::default(),
            was_written_to: false,
            input: vec![0; READ_SIZE],
            filled: 0,
            output: BytesMut::new(),
            consumers: Vec::new(),
            uncommitted: Vec::new(),
        })
    }

    fn greet(&mut self, offer: &WireFormat) {
        self.gathers_writes = offer.gathers_writes;
        self.client_cache = ClientCache::new(offer.has_cache);
        self.server_cache = ServerCache::new(offer.has_cache);
        reply::wire_format(&mut self.output, Duration::ZERO, offer.has_cache);
        reply::broker_info(&mut self.output, &self.server_cache, "ID:relay", "relay");
    }

    fn interest(&self) -> PollFd<'_> {
        let mut flags = PollFlags::IN;
        flags.set(PollFlags::OUT, !self.output.is_empty());
        PollFd::new(&self.socket, flags)
    }

    fn write(&mut self) -> io::Result<()> {
        if !self.output.is_empty() {
            (self.owes_receipt, self.was_written_to) = (false, true);
            match self.socket.write(&self.output) {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
                written => self.output.advance(written?),
            }
        }
        Ok(())
    }

    /// As mqgate does for a client that uses Nagle's algorithm.
    fn give_receipt(&mut self) -> io::Result<()> {
        if !self.owes_receipt {
            return Ok(());
        }
        reply::keep_alive(&mut self.output);
        self.write()
    }
}

impl Log {
    fn create() -> io::Result<Self> {
        let mut file = File::create("relay.log")?;
        for _ in 0..LOG_SIZE / 4096 {
            file.write_all(&[0; 4096])?;
        }
        file.sync_all()?;
        Ok(Self {
            file,
            end: 0,
            unwritten: Vec::new(),
            must_sync: false,
        })
    }

    fn sync(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.must_sync) {
            // A commit of acknowledgements alone has something to say too.
            self.unwritten.push(1);
            if self.end + self.unwritten.len() > LOG_SIZE {
                self.end = 0;
            }
            self.file.write_all_at(&self.unwritten, self.end as u64)?;
            self.end += self.unwritten.len();
            self.unwritten.clear();
            self.file.sync_data()?;
        }
        Ok(())
    }
}

/// With only the fields that the benchmark's loads use.
fn owned(message: Message) -> Message<'static> {
    let id = MessageId {
        text: None,
        producer: ProducerId {
            connection: message.id.producer.connection.into_owned().into(),
            member: message.id.producer.member,
        },
        sequence: message.id.sequence,
        broker_sequence: 0,
    };
    Message {
        correlation_id: message.correlation_id.map(|it| it.into_owned().into()),
        reply_to: message.reply_to.map(|it| Cow::Owned(it.into_owned())),
        persistent: message.persistent,
        body: message.body.to_kept().into(),
        ..Message::new(id, Cow::Owned(message.destination.into_owned()))
    }
}
