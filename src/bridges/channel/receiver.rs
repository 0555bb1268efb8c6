//! The end of a channel that puts what a partner sends. A batch is one transaction.

use std::convert::Infallible;

use bytes::BytesMut;
use mqgate_codecs::mq::{Control, Flow, Joiner, StatusCode};
use tokio::time::timeout;
use tracing::{Instrument, debug, info, info_span, warn};

use super::Channels;
use super::control::ControlError;
use super::fault::Fault;
use super::monitor::{Monitor, Phase};
use super::socket::{HANDSHAKE_TIME, Received, Socket};
use super::terms::{self, ROUNDS_MAX, Terms};
use crate::broker::definitions::MessageChannel;
use crate::broker::{
    Access, Broker, ChannelKey, Checkpoint, ObjectKind, Progress, Refusal, Rights, Scope, SessionId,
};
use crate::engine::Client;
use crate::message::{Address, Message, id_to_text};
use crate::security::{Gate, Remote, Stream};

/// The code of a status that reports no error.
const SUCCESS: StatusCode = StatusCode(0);

impl Channels {
    /// Serves a connection whose first segment, in `input`, names a receiver.
    pub async fn receive(
        &self,
        name: &str,
        stream: Box<dyn Stream>,
        input: BytesMut,
        remote: &Remote,
        gate: &Gate,
    ) {
        let mut socket = Socket::new(stream, input);
        let served = async {
            // Without a fault it was replaced or stopped, and has no right to speak any more.
            let Some(fault) = self
                .admit_and_run(name, &mut socket, remote, gate)
                .await
                .unwrap_or_else(Some)
            else {
                return;
            };
            match &fault {
                Fault::Closed => debug!("{fault}"),
                _ => warn!("connection closed: {fault}"),
            }
            if let Fault::Objection(code, _) = fault {
                socket.send_status(Control::ERROR | Control::CLOSE, code, Checkpoint::default());
                socket.close().await;
            }
        };
        served
            .instrument(info_span!("receiver", channel = name))
            .await;
    }

    async fn admit_and_run(
        &self,
        name: &str,
        socket: &mut Socket,
        remote: &Remote,
        gate: &Gate,
    ) -> Result<Option<Fault>, Fault> {
        let definitions = self.definitions();
        let definition = definitions.get(name).ok_or_else(|| {
            Fault::Objection(StatusCode::NO_SUCH_CHANNEL, "it is not defined".into())
        })?;
        if !self.engine.with(|broker| broker.has_bridges()) {
            return Err(Fault::Objection(
                StatusCode::CHANNEL_UNAVAILABLE,
                ControlError::Standby.to_string(),
            ));
        }
        let client = Client::new(&self.engine);
        terms::check_tls(&definition.common, remote.tls.as_ref())?;
        let admit = |partner: &str| {
            let user =
                gate.admit_partner(remote, name, definition.common.user.as_deref(), partner)?;
            client.with(|broker, session| {
                user.map_or(Ok(()), |user| {
                    broker.set_user(session, &user);
                    broker
                        .authorize(session, ObjectKind::Manager, "", Rights::CONNECT)
                        .map_err(|refusal| refusal.to_string())
                })
            })
        };
        let negotiation = timeout(
            HANDSHAKE_TIME,
            self.negotiate(name, definition, socket, admit),
        );
        let terms = negotiation
            .await
            .map_err(|_| Fault::Silent(HANDSHAKE_TIME))??;
        if self.definitions().get(name) != Some(definition) {
            return Err(Fault::Unusable("a reload has changed it".into()));
        }
        socket.keep_alive(&terms, false);

        let key = ChannelKey {
            channel: name.to_owned(),
            partner: terms.partner.clone(),
        };
        let monitor = self.monitor(&key);
        let mut receiver = Receiver {
            definition,
            monitor: &monitor,
            socket,
            terms,
            key,
            client,
        };
        Ok(monitor.run(receiver.run(remote)).await.map(|Err(fault)| {
            monitor.enter(Phase::Inactive);
            if !matches!(fault, Fault::Closed) {
                monitor.note_error(fault.to_string());
            }
            fault
        }))
    }

    /// The last answer is left unsent, so the partner hears it only after the old instance is gone.
    async fn negotiate(
        &self,
        name: &str,
        definition: &MessageChannel,
        socket: &mut Socket,
        admit: impl Fn(&str) -> Result<(), String>,
    ) -> Result<Terms, Fault> {
        let mut first_claim = None;
        for _ in 0..ROUNDS_MAX {
            let (theirs, _) = socket.next_terms().await?;
            let (mut own, is_stopped) = self.engine.with(|broker| {
                let mut own = terms::offer(name, definition, &broker.manager().name);
                own.batch_size = own.batch_size.min(
                    broker
                        .manager()
                        .uncommitted_max
                        .try_into()
                        .unwrap_or(u16::MAX),
                );
                (own, broker.channel_state(&ChannelKey::of(name)).is_stopped)
            });
            let terms = terms::agree(&mut own, &theirs, self.policy.get().allow_foreign_partners)?;
            let partner = &terms.partner;
            if *first_claim.get_or_insert(theirs.manager) != theirs.manager {
                break;
            }
            admit(partner).map_err(|cause| {
                Fault::Objection(
                    StatusCode::SECURITY_FAILURE,
                    format!("partner {partner:?} is not authorized (2035): {cause}"),
                )
            })?;
            if is_stopped {
                return Err(Fault::Objection(
                    StatusCode::CHANNEL_UNAVAILABLE,
                    "the channel is stopped".into(),
                ));
            }
            let has_changes = !own.changed1.is_empty() || !own.refused2.is_empty();
            socket.send(
                if has_changes {
                    Control::ERROR
                } else {
                    Control::empty()
                },
                0,
                &Flow::InitialData(own),
            );
            if !has_changes {
                return Ok(terms);
            }
        }
        Err(Fault::Objection(
            StatusCode::NEGOTIATION_FAILED,
            "the partner does not settle on its terms".into(),
        ))
    }
}

struct Receiver<'a> {
    definition: &'a MessageChannel,
    monitor: &'a Monitor,
    socket: &'a mut Socket,
    terms: Terms,
    key: ChannelKey,
    client: Client,
}

#[derive(Default)]
struct Batch {
    end: Checkpoint,
    /// Messages that have come, and of those, the ones put and the ones dead-lettered.
    count: usize,
    delivered: usize,
    given_up: usize,
    /// The rest is read and dropped.
    is_refused: bool,
}

impl Receiver<'_> {
    async fn run(&mut self, remote: &Remote) -> Result<Infallible, Fault> {
        // The instance before this one may have left a commit on its way to the disk.
        self.client.flush().await?;
        self.monitor
            .start_running(&self.terms.partner, remote.address.to_string());
        info!(partner = self.terms.partner, "the channel is running");
        loop {
            let received = self.socket.next().await?;
            let _work = self.client.engine().begin_work().ok_or_else(|| {
                Fault::Objection(StatusCode::MANAGER_ENDING, Refusal::Stopping.to_string())
            })?;
            let _batch = self.monitor.batch.lock().await;
            match received.flow {
                Flow::Resync(_) => {
                    self.socket
                        .send_status(Control::empty(), SUCCESS, self.agreed())
                }
                Flow::Reset(next) => {
                    warn!(
                        partner = self.terms.partner,
                        next = next.number,
                        "the partner resets the sequence number"
                    );
                    self.commit(
                        Checkpoint {
                            sequence: next.number.saturating_sub(1),
                            batch: 0,
                        },
                        Control::empty(),
                    )
                    .await?;
                }
                _ => self.take_batch(received).await?,
            }
            self.socket.flush().await?;
        }
    }

    fn agreed(&self) -> Checkpoint {
        self.client
            .with(|broker, _| broker.channel_state(&self.key).agreed)
    }

    async fn commit(&mut self, end: Checkpoint, control: Control) -> Result<(), Fault> {
        self.client.change(|broker, session| {
            broker.commit_channel(session, &self.key, |state| state.agreed = end)
        })?;
        self.client.synced().await?;
        self.socket.send_status(control, SUCCESS, end);
        Ok(())
    }

    async fn take_batch(&mut self, mut received: Received) -> Result<(), Fault> {
        let mut batch = Batch {
            end: self.agreed(),
            ..Batch::default()
        };
        let mut joiner = Joiner::default();
        loop {
            let control = received.segment.control;
            match &received.flow {
                Flow::Message(piece) => {
                    if let Some(data) =
                        joiner.push(control, piece, self.terms.message_length_max)?
                    {
                        self.check_sequence(&batch, piece.header.sequence)?;
                        batch.end = Checkpoint {
                            sequence: piece.header.sequence,
                            batch: received.batch(),
                        };
                        batch.count += 1;
                        let (address, message) = Message::from_transmission(
                            data,
                            received.segment.order,
                            self.client.now(),
                        )?;
                        self.deliver(&mut batch, address, message).await?;
                    }
                }
                Flow::Status(_)
                    if control.contains(Control::CONFIRM) && !control.contains(Control::ERROR) => {}
                _ => return Err(received.into_fault()),
            }
            if control.contains(Control::CONFIRM) && joiner.is_between_messages() {
                return self.end_batch(batch).await;
            }
            received = self.socket.next().await?;
        }
    }

    fn check_sequence(&self, batch: &Batch, found: u32) -> Result<(), Fault> {
        let expected = self.terms.after(batch.end.sequence);
        let cause = if found != expected {
            format!(
                "sequence mismatch: message {found} came, and {expected} is expected. Nothing is delivered until RESET CHANNEL"
            )
        } else if batch.count >= self.terms.batch_size {
            format!(
                "a batch is longer than the {} messages agreed",
                self.terms.batch_size
            )
        } else {
            return Ok(());
        };
        Err(Fault::Objection(StatusCode::SEQUENCE_ERROR, cause))
    }

    /// A refusal says how many messages could be taken, and the sender then sends just those.
    async fn end_batch(&mut self, batch: Batch) -> Result<(), Fault> {
        if batch.is_refused {
            let acceptable = Checkpoint {
                sequence: (batch.delivered + batch.given_up) as u32,
                ..batch.end
            };
            self.socket
                .send_status(Control::ERROR, StatusCode::CANNOT_STORE, acceptable);
            return Ok(());
        }
        let control = if batch.given_up > 0 {
            Control::DEAD_LETTERED
        } else {
            Control::empty()
        };
        self.commit(batch.end, control).await?;
        self.monitor.count_batch(batch.count);
        Ok(())
    }

    async fn deliver(
        &mut self,
        batch: &mut Batch,
        address: Address,
        message: Message,
    ) -> Result<(), Fault> {
        if batch.is_refused {
            return Ok(());
        }
        let mut retries = self.definition.message_retries;
        let refusal = loop {
            match self
                .client
                .change(|broker, session| put(broker, session, &address, message.clone()))
            {
                Ok(()) => {
                    batch.delivered += 1;
                    self.client.synced().await?;
                    return Ok(());
                }
                Err(refusal) if !refusal.is_temporary() => break refusal,
                // Nobody can get the batch's own messages, which may be what fills the queue.
                Err(_) if batch.delivered > 0 && !self.terms.is_foreign => {
                    return self.refuse(batch);
                }
                Err(refusal) if retries.count == 0 => break refusal,
                Err(_) => retries.count -= 1,
            }
            self.socket.pause(retries.interval).await?;
        };
        let id = id_to_text(&message.envelope.message_id);
        let give_up = |broker: &mut Broker, session| {
            broker.give_up_on(
                session,
                &message,
                address.clone(),
                refusal.reason(),
                Scope::Transaction,
            )
        };
        let second = match self
            .definition
            .uses_dead_letter_queue
            .then(|| self.client.change(give_up))
        {
            Some(Ok(())) => {
                warn!(id, "a message cannot be delivered: {refusal}");
                batch.given_up += 1;
                return Ok(());
            }
            Some(Err(second)) => second.to_string(),
            None => "the channel has USEDLQ(NO)".to_owned(),
        };
        let error = format!(
            "message {id} stays with the sender, since it cannot be delivered: {refusal}; nor dead-lettered: {second}"
        );
        if self.monitor.note_error(error.clone()) {
            warn!("{error}");
        }
        self.refuse(batch)
    }

    fn refuse(&mut self, batch: &mut Batch) -> Result<(), Fault> {
        batch.is_refused = true;
        Ok(self.client.change(Broker::rollback)?)
    }
}

/// The message keeps the context that it was sent with, which takes the right SETALL.
fn put(
    broker: &mut Broker,
    session: SessionId,
    address: &Address,
    message: Message,
) -> Result<Progress, Refusal> {
    let guarded = broker.check_address(address)?;
    broker.authorize(
        session,
        ObjectKind::Queue,
        &guarded.queue,
        Rights::PUT | Rights::SETALL,
    )?;
    if let Some(topic) = &guarded.topic {
        broker.authorize(session, ObjectKind::Topic, topic, Rights::PUB)?;
    }
    let handle = broker.open(session, address, Access::OUTPUT)?;
    let accepted = broker.put(handle, message, Scope::Transaction);
    broker.close(handle);
    Ok(accepted?.progress)
}
