//! Moves one channel's bytes, and keeps its timers.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::future::OptionFuture;
use mqgate_codecs::mq::{Flow, Segment};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tracing::{debug, warn};

use super::channel::Channel;
use super::failure::Fault;
use super::output::Framing;
use super::parting::Parting;
use super::{Partner, Server};
use crate::broker::definitions::silence_max;
use crate::engine::{Engine, Events, Underway};
use crate::listeners::{
    FAREWELL_TIME, HANDSHAKE_TIME, NoSeat, Transport, TransportFault, Turn, Writer, bring_forward,
    make_room,
};
use crate::naps;
use crate::security::{Remote, Stream};

const READ_SIZE: usize = 16 * 1024;
/// Input is left unread while the client leaves this much output unread.
const OUTPUT_MAX: usize = 1024 * 1024;
/// Stands for "no timer", and is far from overflowing an instant.
const A_DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) async fn serve(
    stream: TcpStream,
    address: IpAddr,
    surplus: Option<NoSeat>,
    server: Arc<Server>,
) {
    if let Err(fault) = choose_transport(stream, address, surplus, server).await {
        warn!("connection closed: {fault}");
    }
}

/// Plain and TLS clients share the port, and one time limit covers both handshakes.
async fn choose_transport(
    stream: TcpStream,
    address: IpAddr,
    surplus: Option<NoSeat>,
    server: Arc<Server>,
) -> Result<(), Fault> {
    let liveness = Liveness::new();
    let limit = liveness.opened + HANDSHAKE_TIME;
    match Transport::choose(stream, address, &server.gate, liveness.opened).await? {
        (Transport::Tls(stream), remote) => {
            if let Some((stream, input)) =
                offer_to_receivers(stream, &server, &remote, surplus, limit).await?
            {
                converse(
                    tokio::io::split(stream),
                    input,
                    server,
                    remote,
                    surplus,
                    liveness,
                )
                .await;
            }
        }
        (Transport::Plain(stream), remote) => {
            if let Some((mut stream, input)) =
                offer_to_receivers(stream, &server, &remote, surplus, limit).await?
            {
                converse(stream.split(), input, server, remote, surplus, liveness).await;
            }
        }
    }
    Ok(())
}

/// Reads the first segment. Unless that names a receiver, gives the stream back with what was read,
/// and leaves it to the client's channel to find what is wrong with that.
pub(super) async fn offer_to_receivers<S: Stream + 'static>(
    mut stream: S,
    server: &Server,
    remote: &Arc<Remote>,
    surplus: Option<NoSeat>,
    limit: Instant,
) -> Result<Option<(S, BytesMut)>, Fault> {
    let (mut input, framing) = (BytesMut::with_capacity(READ_SIZE), Framing::INITIAL);
    let first = loop {
        if let Some(first) = Segment::split_from(&mut input.clone(), framing.segment_length_max)? {
            break first;
        }
        match timeout_at(limit, stream.read_buf(&mut input))
            .await
            .map_err(|_| TransportFault::Stalled)?
        {
            Ok(1..) => {}
            Err(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => return Err(cause.into()),
            _ => return Ok(Some((stream, input))),
        }
    };
    match Flow::parse(&first, framing.fap_level) {
        _ if surplus.is_some() || server.engine.is_stopping() => Ok(Some((stream, input))),
        Ok(Flow::InitialData(terms)) if server.receivers.has(&terms.channel.name()) => {
            let partner = Partner {
                channel: terms.channel.name(),
                stream: Box::new(stream),
                input,
                remote: Arc::clone(remote),
            };
            server.receivers.serve(partner, &server.gate).await;
            Ok(None)
        }
        _ => Ok(Some((stream, input))),
    }
}

pub(super) async fn converse(
    (mut reader, writer): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
    input: BytesMut,
    server: Arc<Server>,
    remote: Arc<Remote>,
    surplus: Option<NoSeat>,
    liveness: Liveness,
) {
    let mut writer = Writer::new(writer, &remote);
    let (mailbox, events) = mpsc::unbounded_channel();
    let (engine, work) = (server.engine.clone(), server.engine.begin_work());
    let mut channel = Channel::new(server, remote, surplus, mailbox);
    match run(
        &mut reader,
        &mut writer,
        input,
        &mut channel,
        (&engine, events),
        work.as_ref(),
        liveness,
    )
    .await
    {
        Ok(()) => debug!("connection ended"),
        Err(fault) => warn!("connection closed: {fault}"),
    }
    let last_words = std::mem::take(&mut channel.output);
    drop(channel);
    writer.finish(last_words).await;
}

async fn run(
    reader: &mut (impl AsyncRead + Unpin),
    writer: &mut Writer<impl AsyncWrite + Unpin>,
    mut input: BytesMut,
    channel: &mut Channel,
    (engine, mut events): (&Engine, Events),
    work: Option<&Underway>,
    mut liveness: Liveness,
) -> Result<(), Fault> {
    channel.handle_input(&mut input)?;
    let timer = sleep_until(liveness.next_check(channel));
    let stop = OptionFuture::from(work.map(Underway::stop_is_asked));
    tokio::pin!(timer, stop);
    let (mut turn, mut parting) = (Turn::default(), None::<Parting>);

    while !channel.is_closed && !channel.is_cut_due() {
        bring_forward(timer.as_mut(), liveness.next_check(channel));
        let is_client_slow = channel.output.len() > OUTPUT_MAX;
        let is_disk_slow = channel.is_ahead_of_disk();
        let is_admitting = channel.admission.is_some();
        let has_output = writer.has_work(&channel.output);
        let awaits_turn = !turn.may_read(engine, channel.unfinished_length(), &mut input);
        let is_held = is_disk_slow
            || is_admitting
            || awaits_turn
            || parting.as_ref().is_some_and(|it| !it.reads);
        let parting_check = parting.as_ref().map(|it| sleep_until(it.next_check));
        make_room(&mut input, READ_SIZE);
        tokio::select! {
            biased;
            Some(()) = &mut stop, if parting.is_none() => parting = Some(Parting::begin(channel)),
            Some(()) = OptionFuture::from(parting_check) => {
                let is_over = |it: &mut Parting| it.check(channel, liveness.last_heard);
                if parting.as_mut().is_some_and(is_over) && !has_output {
                    return part(reader, writer, input, channel).await;
                }
            }
            Some((session, event)) = events.recv() => channel.handle_event(session, event),
            Some(verdict) = OptionFuture::from(channel.admission.as_mut()) => {
                liveness.last_heard = Instant::now();
                channel.handle_verdict(verdict);
                channel.handle_input(&mut input)?;
            }
            written = writer.send(&mut channel.output), if has_output => {
                written?;
                liveness.last_sent = Instant::now();
                if is_client_slow {
                    liveness.last_heard = liveness.last_sent;
                }
            }
            () = &mut timer => {
                if is_held || !channel.is_shared() {
                    liveness.last_heard = Instant::now();
                }
                liveness.check(channel)?;
                timer.as_mut().reset(liveness.next_check(channel));
            }
            () = Turn::pause(), if awaits_turn => {}
            read = reader.read_buf(&mut input), if !is_client_slow && !is_held => {
                // Clients often close TLS without notice. Segments have lengths, so a cut shows anyway.
                let is_cut = read.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::UnexpectedEof);
                if is_cut || read? == 0 {
                    return if channel.is_in_use() || !input.is_empty() { Err(Fault::Broken) } else { Ok(()) };
                }
                liveness.last_heard = Instant::now();
                naps::ban_for_a_while();
                channel.handle_input(&mut input)?;
            }
        }
    }
    Ok(())
}

/// Asynchronous puts may be on their way, so the gateway closes its half first and reads on until the
/// client has closed too. Without sharing, a client notices that only at its next call.
async fn part(
    reader: &mut (impl AsyncRead + Unpin),
    writer: &mut Writer<impl AsyncWrite + Unpin>,
    mut input: BytesMut,
    channel: &mut Channel,
) -> Result<(), Fault> {
    channel.suspend();
    writer.finish(BytesMut::new()).await;
    let patience = FAREWELL_TIME / if channel.is_shared() { 1 } else { 10 };
    while channel.is_in_use() {
        make_room(&mut input, READ_SIZE);
        match timeout(patience, reader.read_buf(&mut input)).await {
            Ok(Ok(1..)) => channel.handle_input(&mut input)?,
            _ => break,
        }
    }
    Ok(())
}

pub(super) struct Liveness {
    opened: Instant,
    last_heard: Instant,
    last_sent: Instant,
    last_heartbeat: Instant,
}

impl Liveness {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            opened: now,
            last_heard: now,
            last_sent: now,
            last_heartbeat: now,
        }
    }

    /// Either end gives up on a silent peer, so a heartbeat is due when either direction is idle.
    fn heartbeat_due(&self, interval: Duration) -> Instant {
        self.last_heard.min(self.last_sent).max(self.last_heartbeat) + interval
    }

    fn next_check(&self, channel: &Channel) -> Instant {
        if !channel.has_connected() {
            return self.opened + HANDSHAKE_TIME;
        }
        let own = match channel.heartbeat() {
            Some(interval) => self
                .heartbeat_due(interval)
                .min(self.last_heard + silence_max(interval)),
            None => Instant::now() + A_DAY,
        };
        channel.next_deadline().map_or(own, |get| get.min(own))
    }

    fn check(&mut self, channel: &mut Channel) -> Result<(), Fault> {
        let now = Instant::now();
        if !channel.has_connected() {
            return Err(TransportFault::Stalled.into());
        }
        channel.handle_deadline();
        let Some(interval) = channel.heartbeat() else {
            return Ok(());
        };
        if now >= self.last_heard + silence_max(interval) {
            return Err(Fault::Silent(silence_max(interval)));
        }
        if now >= self.heartbeat_due(interval) {
            self.last_heartbeat = now;
            channel.send_heartbeat();
        }
        Ok(())
    }
}
