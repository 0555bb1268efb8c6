//! The end of a channel that drains a transmission queue. It connects, and goes on trying.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use mqgate_codecs::mq::{Control, Flow, Piece, Reason, Sequence, StatusCode};
use tokio::time::sleep;
use tracing::{debug, error, info, warn};

use super::Channels;
use super::fault::Fault;
use super::monitor::{Monitor, Phase};
use super::socket::{Received, Socket};
use super::terms::Terms;
use crate::broker::definitions::MessageChannel;
use crate::broker::{
    Access, Broker, ChannelKey, Checkpoint, Delivery, Get, GetMode, HandleId, Input, Settlement,
};
use crate::engine::Client;
use crate::message::{Content, Message, MqView, Properties, Timestamp, id_to_text};

/// Before the first retry, which follows at once what may have been a mere cut.
const DELAY_MIN: Duration = Duration::from_millis(50);
/// A batch is in memory twice: as messages and as segments.
const BATCH_BYTES_MAX: usize = 16 * 1024 * 1024;

pub(super) struct Sender {
    pub channels: Arc<Channels>,
    pub key: ChannelKey,
    pub definition: MessageChannel,
    monitor: Arc<Monitor>,
}

struct Connection {
    socket: Socket,
    terms: Terms,
    client: Client,
}

impl Sender {
    pub fn new(channels: Arc<Channels>, name: &str, definition: MessageChannel) -> Self {
        let key = ChannelKey::of(name);
        Self {
            monitor: channels.monitor(&key),
            channels,
            key,
            definition,
        }
    }

    /// Each command of an operator's interrupts the channel, which then starts from its new state.
    pub async fn supervise(self) {
        self.channels.engine.until(Broker::has_bridges).await;
        loop {
            let instance = async {
                if !self
                    .channels
                    .engine
                    .with(|broker| broker.channel_state(&self.key).is_stopped)
                {
                    self.keep_trying().await;
                    error!("the channel has used up its retries, and waits for START CHANNEL");
                }
                self.monitor.enter(Phase::Stopped);
                std::future::pending::<()>().await;
            };
            self.monitor.run(instance).await;
        }
    }

    async fn keep_trying(&self) {
        let (short, long) = (self.definition.short_retries, self.definition.long_retries);
        let mut retries = 0;
        self.monitor.enter(Phase::Binding);
        loop {
            let Err(fault) = self.run(&mut retries).await;
            self.monitor.enter(Phase::Retrying);
            if self.monitor.note_error(fault.to_string()) {
                warn!("the channel is down: {fault}");
            }
            let delay = match retries {
                _ if retries >= short.count + long.count => return,
                0 => DELAY_MIN,
                _ if retries < short.count => short.interval,
                _ => long.interval,
            };
            retries += 1;
            sleep(delay.max(DELAY_MIN)).await;
        }
    }

    /// Clears `retries` whenever the channel shows that it works.
    async fn run(&self, retries: &mut u32) -> Result<Infallible, Fault> {
        let mut client = Client::new(&self.channels.engine);
        let queue = self.open_queue(&mut client)?;
        let (socket, terms, address) = self.connect().await?;
        let mut connection = Connection {
            socket,
            terms,
            client,
        };
        self.resynchronize(&mut connection).await?;
        self.monitor
            .start_running(&connection.terms.partner, address.clone());
        debug!(partner = connection.terms.partner, address, "connected");

        let (mut count_max, mut is_announced) = (connection.terms.batch_size, false);
        loop {
            let mut taken = connection
                .client
                .get(queue, self.get(count_max, false), None)
                .await?;
            if taken.is_empty() {
                self.note_success(retries, &mut is_announced);
                taken = connection.idle(queue, self.get(count_max, true)).await?;
            }
            let Some(_work) = self.channels.engine.begin_work() else {
                drop(connection);
                return std::future::pending().await;
            };
            let _batch = self.monitor.batch.lock().await;
            let batch = self.render(&mut connection, taken)?;
            count_max = match self.transfer(&mut connection, batch).await? {
                Some(acceptable) => acceptable,
                None => {
                    self.note_success(retries, &mut is_announced);
                    connection.terms.batch_size
                }
            };
        }
    }

    /// A connection alone proves little: the partner may refuse the first batch every time.
    fn note_success(&self, retries: &mut u32, is_announced: &mut bool) {
        *retries = 0;
        if !std::mem::replace(is_announced, true) {
            info!("the channel is running");
        }
        self.monitor.activity.lock().last_error = None;
    }

    /// Nothing else may take from the queue, or messages would overtake each other.
    fn open_queue(&self, client: &mut Client) -> Result<HandleId, Fault> {
        let name = self
            .definition
            .queue
            .as_deref()
            .ok_or_else(|| Fault::Unusable("it has no XMITQ".into()))?;
        let queue = client.open(
            name,
            Access {
                input: Some(Input::Exclusive),
                ..Access::default()
            },
        )?;
        client.with(|broker, _| {
            let (name, definition) = broker.queue_of(queue)?;
            let is_rival = |key: &&ChannelKey| {
                **key != self.key
                    && broker
                        .in_doubt(key)
                        .is_some_and(|(batch, _)| batch.queue == name)
            };
            match broker.channel_keys().find(is_rival) {
                _ if !definition.is_transmission => Err(Fault::Unusable(format!(
                    "queue {name:?} lacks USAGE(XMITQ)"
                ))),
                Some(ChannelKey { channel, .. }) => Err(Fault::Unusable(format!(
                    "channel {channel:?} has a batch from queue {name:?} in doubt"
                ))),
                None => Ok(queue),
            }
        })
    }

    /// Makes sure that both ends mean the same by "the last batch".
    async fn resynchronize(
        &self,
        Connection {
            socket,
            terms,
            client,
        }: &mut Connection,
    ) -> Result<(), Fault> {
        client.flush().await?;
        let (state, in_doubt) = client.with(|broker, _| {
            (
                broker.channel_state(&self.key),
                broker
                    .in_doubt(&self.key)
                    .map(|(batch, count)| (batch.end, count)),
            )
        });
        let (agreed, ask) = (state.agreed, Control::WHOLE | Control::CONFIRM);
        let sequence = |number| Sequence {
            number,
            ..Sequence::default()
        };
        if state.is_reset {
            socket.send(ask, 0, &Flow::Reset(sequence(agreed.sequence + 1)));
            checkpoint_of(socket.next().await?)?;
            client.change(|broker, session| {
                broker.commit_channel(session, &self.key, |state| state.is_reset = false)
            })?;
            return Ok(client.synced().await?);
        }
        let last = in_doubt.map_or(agreed, |(end, _)| end);
        socket.send(ask, last.batch, &Flow::Resync(sequence(last.sequence)));
        let theirs = checkpoint_of(socket.next().await?)?;
        let Some(has_arrived) = verdict(agreed, in_doubt.map(|(end, _)| end), theirs) else {
            let remedy = if in_doubt.is_some() {
                "RESOLVE CHANNEL and RESET CHANNEL"
            } else {
                "RESET CHANNEL"
            };
            return Err(Fault::Unusable(format!(
                "sequence mismatch: the last confirmed message here is number {} of batch {:016x}, and at partner {:?} number {} of batch {:016x}. \
                 One end has lost its store or has an old copy of it. Nothing is sent until {remedy}",
                agreed.sequence, agreed.batch, terms.partner, theirs.sequence, theirs.batch
            )));
        };
        if let Some((_, messages)) = in_doubt {
            info!(messages, has_arrived, "a batch in doubt is resolved");
            self.resolve(client, has_arrived, messages).await?;
        }
        Ok(())
    }

    async fn resolve(
        &self,
        client: &mut Client,
        has_arrived: bool,
        messages: usize,
    ) -> Result<(), Fault> {
        client
            .change(|broker, session| Ok(broker.resolve_batch(session, &self.key, has_arrived)))?;
        if has_arrived {
            // This shares the next batch's sync. If it is lost, the partner is asked again.
            self.monitor.count_batch(messages);
            Ok(())
        } else {
            // Until then the messages are not back in their places.
            Ok(client.synced().await?)
        }
    }

    fn get(&self, count_max: usize, wait: bool) -> Get {
        let bytes_max = match self.definition.batch_kilobytes as usize * 1024 {
            0 => BATCH_BYTES_MAX,
            limit => limit.min(BATCH_BYTES_MAX),
        };
        Get {
            wait,
            count_max,
            bytes_max,
            ..Get::one(GetMode::Take)
        }
    }

    /// Dead-letters what cannot be sent. A message that cannot be dead-lettered ends the batch.
    fn render(
        &self,
        Connection { client, terms, .. }: &mut Connection,
        taken: Vec<Delivery>,
    ) -> Result<Vec<(Delivery, Bytes)>, Fault> {
        let (mut batch, mut taken) = (Vec::new(), taken.into_iter());
        while let Some(delivery) = taken.next() {
            let reason = match transmission_of(&delivery.message, client.now()) {
                None => Reason::XQH_ERROR,
                Some(data) if data.len() > terms.message_length_max => {
                    Reason::MSG_TOO_BIG_FOR_CHANNEL
                }
                Some(data) => {
                    batch.push((delivery, data));
                    continue;
                }
            };
            let cause = match self
                .definition
                .uses_dead_letter_queue
                .then(|| client.settle(&delivery, Settlement::Undeliverable(reason)))
            {
                Some(Ok(())) => continue,
                Some(Err(refusal)) => refusal.to_string(),
                None => "the channel has USEDLQ(NO)".to_owned(),
            };
            if batch.is_empty() {
                let id = id_to_text(&delivery.message.envelope.message_id);
                return Err(Fault::Unusable(format!(
                    "message {id} can be neither sent, for {reason:?}, nor dead-lettered: {cause}"
                )));
            }
            for unsent in [delivery].into_iter().chain(taken.by_ref()) {
                client.settle(&unsent, Settlement::Released)?;
            }
        }
        Ok(batch)
    }

    /// If the partner would take only the first messages of the batch, gives their number.
    async fn transfer(
        &self,
        Connection {
            socket,
            terms,
            client,
        }: &mut Connection,
        batch: Vec<(Delivery, Bytes)>,
    ) -> Result<Option<usize>, Fault> {
        if batch.is_empty() {
            return Ok(None);
        }
        let (deliveries, messages): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let mut sequence = client.with(|broker, _| broker.channel_state(&self.key).agreed.sequence);
        let last = messages
            .iter()
            .fold(sequence, |sequence, _| terms.after(sequence));
        let mut end = Checkpoint::default();
        client.change(|broker, session| {
            let (prepared, progress) =
                broker.prepare_batch(session, &self.key, &deliveries, last)?;
            end = prepared;
            Ok(progress)
        })?;
        client.synced().await?;

        for (index, message) in messages.iter().enumerate() {
            sequence = terms.after(sequence);
            for (mut control, piece) in Piece::cut(sequence, message, terms.segment_length_max) {
                control.set(
                    Control::CONFIRM,
                    control.contains(Control::LAST) && index + 1 == messages.len(),
                );
                socket.send(control, end.batch, &Flow::Message(piece));
            }
        }
        let answer = socket.next().await?;
        let is_error = answer.segment.control.contains(Control::ERROR);
        match answer.flow {
            Flow::Status(Some(status)) if is_error && status.code == StatusCode::CANNOT_STORE => {
                self.resolve(client, false, messages.len()).await?;
                let acceptable = usize::try_from(status.value)
                    .ok()
                    .filter(|count| !terms.is_foreign && (1..messages.len()).contains(count));
                acceptable.map(Some).ok_or(Fault::Refused(status.code))
            }
            Flow::Status(_)
                if !is_error
                    && (answer.batch() == end.batch
                        || terms.is_foreign
                            && !answer.segment.control.contains(Control::CLOSE)) =>
            {
                self.resolve(client, true, messages.len())
                    .await
                    .map(|()| None)
            }
            _ => Err(answer.into_fault()),
        }
    }
}

impl Connection {
    /// Waits for messages, and meanwhile notices the loss of the partner.
    async fn idle(&mut self, queue: HandleId, get: Get) -> Result<Vec<Delivery>, Fault> {
        let got = pin!(self.client.get(queue, get, None));
        tokio::select! {
            biased;
            received = self.socket.next() => Err(received?.into_fault()),
            taken = got => Ok(taken?),
        }
    }
}

fn checkpoint_of(answer: Received) -> Result<Checkpoint, Fault> {
    match answer.flow {
        Flow::Status(status)
            if !answer
                .segment
                .control
                .intersects(Control::ERROR | Control::CLOSE) =>
        {
            Ok(Checkpoint {
                sequence: status.unwrap_or_default().value.cast_unsigned(),
                batch: answer.batch(),
            })
        }
        _ => Err(answer.into_fault()),
    }
}

/// Whether the partner has the batch in doubt. `None` if the two ends have different pasts. A
/// receiver that an operator has reset knows a number but no batch.
fn verdict(agreed: Checkpoint, in_doubt: Option<Checkpoint>, theirs: Checkpoint) -> Option<bool> {
    let is_agreed = theirs == agreed || theirs == Checkpoint { batch: 0, ..agreed };
    if in_doubt == Some(theirs) {
        Some(true)
    } else {
        is_agreed.then_some(false)
    }
}

/// The message behind its transmission header. One that an application wrote may be malformed, or
/// in another byte order than the channel's.
fn transmission_of(message: &Message, now: Timestamp) -> Option<Bytes> {
    let view = |queue| MqView {
        now,
        queue,
        backout_count: 0,
        properties: Properties::All,
    };
    match (&message.envelope.destination, &message.content) {
        (Some(destination), _) => Some(message.to_mq(view(&destination.queue)).1),
        (None, Content::Mq { coding, data }) if message.has_transmission_header() => {
            let (destination, mut inner) =
                Message::from_transmission(data.clone(), coding.encoding.order(), now).ok()?;
            inner.envelope.destination = Some(Box::new(destination));
            Some(inner.to_mq(view("")).1)
        }
        (None, _) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_in_doubt_is_settled_only_by_a_partner_with_the_same_past() {
        let at = |sequence, batch| Checkpoint { sequence, batch };
        for (in_doubt, theirs, expected) in [
            (Some(at(60, 8)), at(60, 8), Some(true)),
            (Some(at(60, 8)), at(10, 7), Some(false)),
            (Some(at(60, 8)), at(10, 0), Some(false)),
            (Some(at(60, 8)), at(60, 0), None),
            (Some(at(60, 8)), at(60, 9), None),
            // A batch as long as SEQWRAP ends at the number that it began after.
            (Some(at(10, 8)), at(10, 8), Some(true)),
            (Some(at(10, 8)), at(10, 7), Some(false)),
            (None, at(10, 7), Some(false)),
            (None, at(10, 6), None),
            (None, at(0, 0), None),
        ] {
            assert_eq!(
                verdict(at(10, 7), in_doubt, theirs),
                expected,
                "{in_doubt:?} {theirs:?}"
            );
        }
    }
}
