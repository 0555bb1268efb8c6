//! Moves a message channel's segments, and keeps its heartbeats.

use std::io::ErrorKind;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::future::OptionFuture;
use mqgate_codecs::mq::{Address, Control, Flow, InitialData, Segment, Status, StatusCode};
use mqgate_codecs::{ByteOrder, Octets};
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::fault::Fault;
use super::terms::{FAP_LEVEL, SEGMENT_LENGTH_MAX, Terms};
use crate::broker::Checkpoint;
use crate::security::Stream;

pub(super) const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// The shortest heartbeat interval that a channel can have.
const PULSE: Duration = Duration::from_secs(1);
/// Other tasks must get their turn.
const PAUSE_MIN: Duration = Duration::from_millis(10);
const READ_SIZE: usize = 64 * 1024;

pub(super) struct Socket {
    reader: ReadHalf<Box<dyn Stream>>,
    writer: WriteHalf<Box<dyn Stream>>,
    input: BytesMut,
    output: BytesMut,
    needs_flush: bool,
    /// For how long the partner may be silent while it is waited for.
    patience: Option<Duration>,
    /// Only a sender asks whether its partner is alive.
    heartbeat: Option<Duration>,
}

pub(super) struct Received {
    pub segment: Segment,
    pub flow: Flow,
}

impl Received {
    pub fn batch(&self) -> u64 {
        u64::from_be_bytes(self.segment.unit_of_work.0)
    }

    /// The fault that it states, or else that of coming out of turn.
    pub fn into_fault(self) -> Fault {
        let control = self.segment.control;
        match self.flow {
            Flow::Status(Some(status)) if control.contains(Control::ERROR) => {
                Fault::Refused(status.code)
            }
            Flow::Status(_) if control.intersects(Control::CLOSE | Control::REQUEST_CLOSE) => {
                Fault::Closed
            }
            _ => Fault::Unexpected(self.segment.kind),
        }
    }
}

impl Socket {
    /// `input` is what has been read from the stream already.
    pub fn new(stream: Box<dyn Stream>, input: BytesMut) -> Self {
        let (reader, writer) = tokio::io::split(stream);
        Self {
            reader,
            writer,
            input,
            output: BytesMut::new(),
            needs_flush: false,
            patience: Some(HANDSHAKE_TIME),
            heartbeat: None,
        }
    }

    pub fn keep_alive(&mut self, terms: &Terms, asks: bool) {
        (self.patience, self.heartbeat) = (terms.patience(), terms.heartbeat.filter(|_| asks));
    }

    /// It leaves during a later wait.
    pub fn send(&mut self, control: Control, batch: u64, flow: &Flow) {
        let order = ByteOrder::Big;
        let (kind, body) = flow.encode(order, FAP_LEVEL);
        let unit_of_work = Octets(batch.to_be_bytes());
        Segment {
            address: Address::Channel,
            order,
            kind,
            control,
            unit_of_work,
            body,
        }
        .write(&mut self.output, SEGMENT_LENGTH_MAX);
        self.needs_flush = true;
    }

    pub fn send_status(&mut self, control: Control, code: StatusCode, at: Checkpoint) {
        let status = Status {
            length: 12,
            code,
            value: at.sequence.cast_signed(),
        };
        self.send(
            Control::WHOLE | control,
            at.batch,
            &Flow::Status(Some(status)),
        );
    }

    /// The next flow other than a heartbeat. Nothing is lost if this is cancelled.
    pub async fn next(&mut self) -> Result<Received, Fault> {
        let mut last_heard = Instant::now();
        let mut last_asked = last_heard;
        loop {
            while let Some(segment) = Segment::split_from(&mut self.input, SEGMENT_LENGTH_MAX)? {
                match Flow::parse(&segment, FAP_LEVEL)? {
                    Flow::Heartbeat if segment.control.contains(Control::CONFIRM) => {
                        self.beat(Control::empty())
                    }
                    Flow::Heartbeat => {}
                    flow => return Ok(Received { segment, flow }),
                }
            }
            self.input.reserve(READ_SIZE);
            let give_up = self
                .patience
                .map(|patience| sleep_until(last_heard + patience));
            let ask = self
                .heartbeat
                .map(|interval| sleep_until(last_asked + interval));
            tokio::select! {
                biased;
                written = write_some(&mut self.writer, &mut self.output), if self.needs_flush => {
                    self.needs_flush = !written?;
                    // A partner that is taking a long batch is alive.
                    if !self.output.is_empty() {
                        last_heard = Instant::now();
                    }
                }
                read = self.reader.read_buf(&mut self.input) => match read {
                    Ok(0) => return Err(Fault::Closed),
                    Ok(_) => last_heard = Instant::now(),
                    Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => return Err(Fault::Closed),
                    Err(cause) => return Err(cause.into()),
                },
                Some(()) = OptionFuture::from(give_up) => return Err(Fault::Silent(self.patience.unwrap_or_default())),
                Some(()) = OptionFuture::from(ask) => {
                    last_asked = Instant::now();
                    self.beat(Control::CONFIRM);
                }
            }
        }
    }

    pub async fn next_terms(&mut self) -> Result<(InitialData, Control), Fault> {
        let received = self.next().await?;
        match received.flow {
            Flow::InitialData(terms) => Ok((terms, received.segment.control)),
            _ => Err(received.into_fault()),
        }
    }

    /// Waits without reading, and shows the partner meanwhile that this end is alive.
    pub async fn pause(&mut self, time: Duration) -> Result<(), Fault> {
        let mut time = time.max(PAUSE_MIN);
        while !time.is_zero() {
            self.beat(Control::empty());
            self.flush().await?;
            sleep(time.min(PULSE)).await;
            time = time.saturating_sub(PULSE);
        }
        Ok(())
    }

    /// For short output.
    pub async fn flush(&mut self) -> Result<(), Fault> {
        while self.needs_flush {
            let written = timeout(
                HANDSHAKE_TIME,
                write_some(&mut self.writer, &mut self.output),
            );
            self.needs_flush = !written.await.map_err(|_| Fault::Silent(HANDSHAKE_TIME))??;
        }
        Ok(())
    }

    /// Gives the partner a moment to read the last words: closing on unread input would reset the
    /// connection, and lose them.
    pub async fn close(mut self) {
        let farewell = async {
            self.writer.write_all_buf(&mut self.output).await?;
            self.writer.shutdown().await?;
            tokio::io::copy(&mut self.reader, &mut tokio::io::sink()).await
        };
        _ = timeout(PULSE, farewell).await;
    }

    /// Other output says as much, and heartbeats must not pile up behind it.
    fn beat(&mut self, control: Control) {
        if self.output.is_empty() {
            self.send(Control::WHOLE | control, 0, &Flow::Heartbeat);
        }
    }
}

/// Makes one step, and tells whether all has left.
async fn write_some(
    writer: &mut WriteHalf<Box<dyn Stream>>,
    output: &mut BytesMut,
) -> std::io::Result<bool> {
    if output.is_empty() {
        writer.flush().await.map(|()| true)
    } else {
        writer.write_buf(output).await.map(|_| false)
    }
}
