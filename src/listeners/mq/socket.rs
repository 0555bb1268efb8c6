//! Moves one channel's bytes, and keeps its timers.

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::{debug, warn};

use super::Server;
use super::channel::Channel;
use super::failure::Fault;
use crate::engine;

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// A client has as long again as the heartbeat interval to answer one, within these bounds.
const ANSWER_TIME_MIN: Duration = Duration::from_secs(5);
const ANSWER_TIME_MAX: Duration = Duration::from_secs(60);
/// For last words, such as why a channel is refused.
const FAREWELL_TIME: Duration = Duration::from_secs(1);
const READ_SIZE: usize = 16 * 1024;
/// Input is left unread while the client leaves this much output unread.
const OUTPUT_MAX: usize = 1024 * 1024;
/// Stands for "no timer", and is far from overflowing an instant.
const A_DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) async fn serve(mut stream: TcpStream, server: Arc<Server>) {
    let (mailbox, events) = mpsc::unbounded_channel();
    let mut channel = Channel::new(server, mailbox);
    match run(&mut stream, &mut channel, events).await {
        Ok(()) => debug!("connection ended"),
        Err(fault) => warn!("connection closed: {fault}"),
    }
    let mut last_words = std::mem::take(&mut channel.output);
    drop(channel);
    _ = timeout(FAREWELL_TIME, stream.write_all_buf(&mut last_words)).await;
}

async fn run(
    stream: &mut TcpStream,
    channel: &mut Channel,
    mut events: engine::Events,
) -> Result<(), Fault> {
    stream.set_nodelay(true)?;
    let (mut reader, mut writer) = stream.split();
    let mut input = BytesMut::new();
    let mut liveness = Liveness::new();
    let timer = sleep_until(liveness.next_check(channel));
    tokio::pin!(timer);

    while !channel.is_closed {
        // Traffic only postpones a check, so the timer is mostly left to ring early.
        let next_check = liveness.next_check(channel);
        if next_check < timer.deadline() {
            timer.as_mut().reset(next_check);
        }
        let is_client_slow = channel.output.len() > OUTPUT_MAX;
        let is_disk_slow = channel.is_ahead_of_disk();
        input.reserve(READ_SIZE);
        tokio::select! {
            biased;
            Some((session, event)) = events.recv() => channel.handle_event(session, event),
            written = writer.write_buf(&mut channel.output), if !channel.output.is_empty() => {
                written?;
                liveness.last_sent = Instant::now();
                if is_client_slow {
                    liveness.last_heard = liveness.last_sent;
                }
            }
            () = &mut timer => {
                if is_disk_slow {
                    liveness.last_heard = Instant::now();
                }
                liveness.check(channel)?;
                timer.as_mut().reset(liveness.next_check(channel));
            }
            read = reader.read_buf(&mut input), if !is_client_slow && !is_disk_slow => {
                if read? == 0 {
                    return if channel.is_in_use() || !input.is_empty() { Err(Fault::Broken) } else { Ok(()) };
                }
                liveness.last_heard = Instant::now();
                channel.handle_input(&mut input)?;
            }
        }
    }
    Ok(())
}

struct Liveness {
    opened: Instant,
    last_heard: Instant,
    last_sent: Instant,
    last_heartbeat: Instant,
}

impl Liveness {
    fn new() -> Self {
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

    fn patience(interval: Duration) -> Duration {
        interval + interval.clamp(ANSWER_TIME_MIN, ANSWER_TIME_MAX)
    }

    fn next_check(&self, channel: &Channel) -> Instant {
        if !channel.has_connected() {
            return self.opened + HANDSHAKE_TIME;
        }
        let own = match channel.heartbeat() {
            Some(interval) => self
                .heartbeat_due(interval)
                .min(self.last_heard + Self::patience(interval)),
            None => Instant::now() + A_DAY,
        };
        let get = channel
            .next_deadline()
            .map(|deadline| Instant::now() + engine::now().until(deadline).min(A_DAY));
        get.map_or(own, |get| get.min(own))
    }

    fn check(&mut self, channel: &mut Channel) -> Result<(), Fault> {
        let now = Instant::now();
        if !channel.has_connected() {
            return Err(Fault::HandshakeStalled(HANDSHAKE_TIME));
        }
        channel.handle_deadline();
        let Some(interval) = channel.heartbeat() else {
            return Ok(());
        };
        if now >= self.last_heard + Self::patience(interval) {
            return Err(Fault::Silent(Self::patience(interval)));
        }
        if now >= self.heartbeat_due(interval) {
            self.last_heartbeat = now;
            channel.send_heartbeat();
        }
        Ok(())
    }
}
