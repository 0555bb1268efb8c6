//! Moves one connection's bytes, and keeps its timers.

use std::future::{poll_fn, ready};
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::future::OptionFuture;
use mqgate_codecs::openwire::reply;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::{debug, warn};

use super::Server;
use super::connection::{Connection, INACTIVITY_MAX};
use super::failure::Fault;
use super::quiesce::Phase;
use crate::broker::Event;
use crate::engine::{Events, Underway};
use crate::listeners::{
    FAREWELL_TIME, HANDSHAKE_TIME, NoSeat, Transport, TransportFault, Turn, Writer, bring_forward,
    make_room,
};
use crate::security::Remote;

/// A client opens its socket when the connection is created, and logs in when that is first used.
const LOGIN_TIME: Duration = Duration::from_secs(10 * 60);
const CHECK_INTERVAL_MIN: Duration = Duration::from_millis(10);
const LINGER_TIME: Duration = Duration::from_secs(5);
const READ_SIZE: usize = 32 * 1024;

pub(super) async fn serve(
    stream: TcpStream,
    address: IpAddr,
    surplus: Option<NoSeat>,
    server: Arc<Server>,
) {
    let opened = Instant::now();
    let outcome = match Transport::choose(stream, address, &server.gate, opened).await {
        Ok((Transport::Plain(mut stream), remote)) => {
            converse(stream.split(), server, remote, surplus, opened).await
        }
        Ok((Transport::Tls(stream), remote)) => {
            converse(tokio::io::split(stream), server, remote, surplus, opened).await
        }
        Err(fault) => Err(fault.into()),
    };
    match outcome {
        Ok(()) => debug!("connection ended"),
        Err(fault) => warn!("connection closed: {fault}"),
    }
}

pub(super) async fn converse(
    (mut reader, writer): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
    server: Arc<Server>,
    remote: Arc<Remote>,
    surplus: Option<NoSeat>,
    opened: Instant,
) -> Result<(), Fault> {
    let Some(work) = server.engine.begin_work() else {
        return Ok(());
    };
    let mut writer = Writer::new(writer, &remote);
    let (mailbox, events) = mpsc::unbounded_channel();
    let mut connection = Connection::new(server, remote, surplus, mailbox);
    let outcome = run(
        &mut reader,
        &mut writer,
        &mut connection,
        events,
        &work,
        opened,
    )
    .await;
    let last_words = connection.output.take_last_words();
    let is_orderly = connection.is_closed && last_words.is_empty();
    drop(connection);
    if is_orderly {
        drop(work);
        // A client that has not yet closed its own end takes the gateway's close for a failure.
        _ = timeout(
            LINGER_TIME,
            tokio::io::copy(&mut reader, &mut tokio::io::sink()),
        )
        .await;
    }
    writer.finish(last_words).await;
    outcome
}

async fn run(
    reader: &mut (impl AsyncRead + Unpin),
    writer: &mut Writer<impl AsyncWrite + Unpin>,
    connection: &mut Connection,
    mut events: Events,
    work: &Underway,
    opened: Instant,
) -> Result<(), Fault> {
    let mut input = BytesMut::new();
    let mut liveness = Liveness::new(opened);
    let timer = sleep_until(opened + HANDSHAKE_TIME);
    let stop = work.stop_is_asked();
    tokio::pin!(timer, stop);
    let mut turn = Turn::default();
    let mut owes_receipt = false;
    while !connection.is_closed && !connection.output.is_cut_due() {
        let has_finished = connection.has_finished();
        if has_finished && !connection.output.awaits_journal() {
            return part(reader, writer, connection, input).await;
        }
        bring_forward(timer.as_mut(), liveness.next_check(connection));
        let unfinished = connection.unfinished_length;
        let awaits_turn = !turn.may_read(&connection.server.engine, unfinished, &mut input);
        let is_busy = connection.is_busy() || awaits_turn || has_finished;
        let is_client_slow = connection.output.is_ahead_of_client();
        let has_output =
            writer.has_work(&connection.output.ready) && !connection.output.sabotage.is_silent();
        make_room(&mut input, READ_SIZE);
        tokio::select! {
            biased;
            () = &mut stop, if connection.phase == Phase::Serving => connection.begin_to_finish(),
            // First, so that a client hears of a temporary destination before a message names it.
            Some(notice) = connection.notices.recv() => {
                connection.step(|connection, broker| connection.handle_notice(broker, notice))?;
            }
            Some((_, first)) = events.recv() => {
                // An acknowledgement's sync has woken this task ahead of the producer that shared it
                // and waits for its answer.
                if matches!(first, Event::Done) && !connection.output.holds_answer() && !events.is_empty() {
                    give_way().await;
                }
                connection.step(|connection, broker| {
                    connection.catch_up(broker)?;
                    connection.handle_event(broker, first);
                    while let Ok((_, event)) = events.try_recv() {
                        connection.handle_event(broker, event);
                    }
                    Ok::<_, Fault>(())
                })?;
            }
            Some((header, verdict)) = OptionFuture::from(connection.admission.as_mut()) => {
                liveness.last_heard = Instant::now();
                connection.step(|connection, broker| connection.finish_login(broker, header, verdict));
                connection.handle_input(&mut input)?;
            }
            written = writer.send(&mut connection.output.ready), if has_output => {
                written?;
                owes_receipt = false;
                liveness.last_sent = Instant::now();
                if is_client_slow {
                    liveness.last_heard = liveness.last_sent;
                }
                if !connection.hungry.is_empty() && connection.output.has_room() {
                    connection.step(|_, _| ());
                }
            }
            () = &mut timer => {
                if is_busy {
                    liveness.last_heard = Instant::now();
                }
                connection.step(Connection::handle_deadline);
                liveness.check(connection)?;
                timer.as_mut().reset(liveness.next_check(connection));
            }
            () = Turn::pause(), if awaits_turn => {}
            read = reader.read_buf(&mut input), if !is_busy && !is_client_slow => {
                // Clients often close TLS without notice. Frames have lengths, so a cut shows anyway.
                let is_cut = read.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::UnexpectedEof);
                if is_cut || read? == 0 {
                    return if connection.is_logged_in() { Err(Fault::Broken) } else { Ok(()) };
                }
                let follows_write = liveness.last_sent > liveness.last_heard;
                liveness.last_heard = Instant::now();
                owes_receipt = connection.gathers_writes;
                connection.handle_input(&mut input)?;
                connection.rhythm.end_read(follows_write, liveness.last_heard.into_std());
            }
            // TCP confirms with the next bytes that go back, or else after 40 ms. A frame, unlike
            // TCP_QUICKACK, also makes a proxy confirm.
            () = ready(()), if owes_receipt && connection.output.ready.is_empty() => {
                // Consumers get what has come, while the client gathers more.
                yield_now().await;
                reply::keep_alive(connection.output.notice());
            }
        }
    }
    Ok(())
}

/// Lets the tasks run that are awake. tokio's `yield_now` would also ask the kernel for more.
async fn give_way() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Sends and acknowledgements that wait for no answer may be on their way, so the gateway closes its
/// half first and reads on until the client has closed too.
async fn part(
    reader: &mut (impl AsyncRead + Unpin),
    writer: &mut Writer<impl AsyncWrite + Unpin>,
    connection: &mut Connection,
    mut input: BytesMut,
) -> Result<(), Fault> {
    connection.phase = Phase::Parting;
    writer.finish(connection.output.take_last_words()).await;
    while connection.is_logged_in() {
        make_room(&mut input, READ_SIZE);
        match timeout(FAREWELL_TIME, reader.read_buf(&mut input)).await {
            Ok(Ok(1..)) => connection.handle_input(&mut input)?,
            _ => break,
        }
    }
    connection.output.ready.clear();
    Ok(())
}

struct Liveness {
    /// When the socket was opened, or last seen with a login.
    anonymous_since: Instant,
    last_heard: Instant,
    last_sent: Instant,
}

impl Liveness {
    fn new(opened: Instant) -> Self {
        Self {
            anonymous_since: opened,
            last_heard: opened,
            last_sent: opened,
        }
    }

    /// Often enough for the client's own check. Without one, it serves the limit on the login.
    fn keep_alive_due(&self, inactivity: Duration) -> Instant {
        let period = if inactivity.is_zero() {
            INACTIVITY_MAX
        } else {
            inactivity
        };
        self.last_sent + (period / 3).max(CHECK_INTERVAL_MIN)
    }

    fn next_check(&self, connection: &Connection) -> Instant {
        let Some(inactivity) = connection.inactivity else {
            return self.anonymous_since + HANDSHAKE_TIME;
        };
        let mut next = self.keep_alive_due(inactivity);
        if !inactivity.is_zero() {
            next = next.min(self.last_heard + 2 * inactivity);
        }
        connection.next_deadline().map_or(next, |own| own.min(next))
    }

    fn check(&mut self, connection: &mut Connection) -> Result<(), Fault> {
        let now = Instant::now();
        let inactivity = connection.inactivity.ok_or(TransportFault::Stalled)?;
        if connection.is_logged_in() {
            self.anonymous_since = now;
        } else if now >= self.anonymous_since + LOGIN_TIME {
            return Err(Fault::NoLogin(LOGIN_TIME));
        }
        // ActiveMQ looks once a period, and so allows up to two.
        if !inactivity.is_zero() && now >= self.last_heard + 2 * inactivity {
            return Err(Fault::Silent(2 * inactivity));
        }
        if now >= self.keep_alive_due(inactivity) {
            self.last_sent = now;
            if connection.output.ready.is_empty() {
                reply::keep_alive(connection.output.notice());
            }
        }
        Ok(())
    }
}
