//! A route from a local queue to a peer.
//!
//! It takes a window of messages, publishes them, and settles each by the peer's answer. A message
//! without an answer returns to its place on the queue, which is the only retransmit buffer. An
//! outage or a refusal is never counted against a message; only the peer's objection to it is.

use std::pin::pin;
use std::time::Duration;

use mqgate_codecs::mq::Reason;
use tokio::time::{Instant, sleep, timeout};
use tracing::warn;

use super::invitations::Inboxes;
use super::link::{Backoff, Fault, Link, PATIENCE};
use super::mapping::{Parcel, Unfit};
use super::segments::take_joined;
use super::status::Monitor;
use super::{Remote, askers};
use crate::broker::{Access, Delivery, Get, GetMode, Place, Question, Settlement, replies_queue};
use crate::config::{Filter, Order, OutboundRoute, Poison, Unmatched, Unroutable};
use crate::engine::{Client, Engine};
use crate::message::{DeliveryId, id_to_text};

pub const WINDOW: usize = 256;
const WINDOW_BYTES: usize = 1024 * 1024;
/// How often the peer may object to a message that is sent alone.
const OBJECTIONS_MAX: u32 = 3;
/// Past this many messages that hold their keys, the next holds the whole route.
const KEPT_MAX: usize = 256;
/// The watchdog allows for a line as slow as this.
const BYTES_PER_SECOND_MIN: usize = 8 * 1024;
const TICK: Duration = Duration::from_secs(1);

/// A connection that sends to one target.
pub trait Publisher: Sized + Send + 'static {
    type Target: Clone + PartialEq + Send + Sync + 'static;
    type Packet: Send;

    fn connect(
        remote: &Remote,
        route: &OutboundRoute<Self::Target>,
    ) -> impl Future<Output = Result<Self, Fault>> + Send;

    /// The routing key or topic, which may name properties.
    fn address(target: &Self::Target) -> &str;

    /// For answers, each of which names its own queue or topic.
    fn reply_target() -> Self::Target;

    /// False if only the body is sent.
    fn has_headers(_target: &Self::Target) -> bool {
        true
    }

    /// Refuses whatever would break the connection.
    fn encode(&self, address: String, parcel: Parcel) -> Result<Self::Packet, Unfit>;

    /// Sends in order, and fills in each packet's answer once it is certain.
    fn publish(
        &mut self,
        packets: Vec<Self::Packet>,
        answers: &mut [Option<Answer>],
    ) -> impl Future<Output = Result<(), Fault>> + Send;

    /// Completes when an idle connection fails.
    fn failure(&mut self) -> impl Future<Output = Fault> + Send;

    /// Tells whether the peer has said that it reads nothing for now.
    fn blocked_probe(&self) -> Box<dyn Fn() -> bool + Send> {
        Box::new(|| false)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Accepted,
    /// The peer has no queue or subscriber for it.
    Unroutable,
    /// The peer does not take it now.
    Refused(String),
}

pub struct Outbound<P: Publisher> {
    engine: Engine,
    remote: Remote,
    route: OutboundRoute<P::Target>,
    inboxes: Inboxes,
    /// How many messages must get through one at a time before the window opens. This finds the
    /// one that the peer objects to, and keeps later ones from overtaking one that is held.
    singles: usize,
    suspect: Option<Suspect>,
    /// With `poison = "hold"`: the messages that are passed over, and why.
    kept: Vec<(Place, String)>,
}

struct Suspect {
    id: DeliveryId,
    objections: u32,
    cause: String,
}

/// Why a window has not been passed on whole.
type Hold = Option<String>;

impl<P: Publisher> Link for Outbound<P> {
    type Connection = P;

    async fn connect(&mut self) -> Result<P, Fault> {
        P::connect(&self.remote, &self.route).await
    }

    async fn run(&mut self, mut publisher: P, monitor: &Monitor) -> Result<(), Fault> {
        // Dropping the client releases whatever is unanswered.
        let mut client = Client::new(&self.engine);
        let handle = client.open(&self.route.queue, Access::INPUT)?;
        let mut backoff = Backoff::default();
        let mut hold = None;
        self.singles = self.singles.max(1);
        loop {
            let is_single = self.singles > 0 || self.route.order == Order::Strict;
            let get = Get {
                // A held message may have expired, which ends the hold.
                wait: hold.is_none(),
                count_max: if is_single { 1 } else { WINDOW },
                bytes_max: WINDOW_BYTES,
                passes_over: self.kept.iter().map(|(place, _)| *place).collect(),
                joins_segments: true,
                ..Get::one(GetMode::Take)
            };
            // Only a look shows that a kept message has been removed.
            let patience = (!self.kept.is_empty()).then_some(TICK);
            let window = tokio::select! {
                biased;
                fault = publisher.failure() => return Err(fault),
                window = take_joined(&mut client, handle, get, patience) => window?,
            };
            let Some(work) = self.engine.begin_work() else {
                drop(client);
                return std::future::pending().await;
            };
            hold = self
                .forward(&window, &mut client, &mut publisher, monitor)
                .await?;
            client.commit().await?;
            drop(work);
            if let Some(cause) = &hold {
                monitor.holding(cause);
                self.singles = self.singles.max(1);
                sleep(backoff.next_delay()).await;
                continue;
            }
            backoff = Backoff::default();
            let is_queued = |place| client.with(|broker, _| broker.is_queued(handle, place));
            self.kept.retain(|(place, _)| is_queued(*place));
            match &self.kept[..] {
                [] => monitor.running(),
                [(_, cause), ..] => monitor.holding(&format!("{cause} ({} held)", self.kept.len())),
            }
        }
    }
}

impl<P: Publisher> Outbound<P> {
    pub fn new(
        engine: &Engine,
        remote: &Remote,
        route: &OutboundRoute<P::Target>,
        inboxes: Inboxes,
    ) -> Self {
        Self {
            engine: engine.clone(),
            remote: remote.clone(),
            route: route.clone(),
            inboxes,
            singles: 0,
            suspect: None,
            kept: Vec::new(),
        }
    }

    fn serves_askers(&self) -> bool {
        self.route.queue == replies_queue(&self.remote.peer)
    }

    /// Unless it fails, every message of the window is settled or released.
    async fn forward(
        &mut self,
        window: &[Delivery],
        client: &mut Client,
        publisher: &mut P,
        monitor: &Monitor,
    ) -> Result<Hold, Fault> {
        if let Some(cause) = self.inboxes.deaf_to(window).await {
            for delivery in window {
                client.settle(delivery, Settlement::Released)?;
            }
            return Ok(Some(cause));
        }
        let mut hold = None;
        let (mut sent, mut packets) = (Vec::new(), Vec::new());
        for delivery in window {
            // Nothing may overtake a message that could not be set aside.
            if hold.is_some() {
                client.settle(delivery, Settlement::Released)?;
                continue;
            } else if let Some(settlement) = unmatched(&self.route.filter, delivery) {
                hold = self.end(client, delivery, settlement);
                continue;
            }
            match self.encode(delivery, publisher) {
                Ok((packet, question)) => {
                    if let Some(question) = question {
                        let (peer, life) = (&self.remote.peer, self.route.receipt_timeout);
                        client.change(|broker, it| Ok(broker.ask(it, peer, question, life)))?;
                    }
                    sent.push(delivery);
                    packets.push(packet);
                }
                Err(unfit) => hold = self.set_aside(client, delivery, &unfit),
            }
        }

        // An answer must find its question, even after a crash.
        client.synced().await?;

        let mut answers = vec![None; sent.len()];
        let bytes = sent.iter().map(|sent| sent.message.length()).sum();
        let is_blocked = publisher.blocked_probe();
        let publishing = publisher.publish(packets, &mut answers);
        let outcome = watch_over(publishing, bytes, is_blocked, monitor).await;

        let mut unanswered = Vec::new();
        for (delivery, answer) in sent.into_iter().zip(answers) {
            match answer {
                Some(answer) => hold = hold.or(self.settle(client, delivery, answer, monitor)),
                None => unanswered.push(delivery.id),
            }
        }
        if let Err(Fault::Objection(cause)) = &outcome {
            self.note_objection(&unanswered, cause);
        }
        outcome.map(|()| hold)
    }

    fn encode(
        &self,
        delivery: &Delivery,
        publisher: &P,
    ) -> Result<(P::Packet, Option<Question>), Unfit> {
        if let Some(suspect) = &self.suspect
            && suspect.id == delivery.id
            && suspect.objections >= OBJECTIONS_MAX
        {
            let cause = format!("the peer will not take it: {}", suspect.cause);
            return Err(Unfit::new(Reason::PUBLICATION_FAILURE, cause));
        }
        let (message, receipt_to) = (&delivery.message, self.inboxes.receipt_to());
        let mut parcel = Parcel::pack(
            message,
            delivery.id,
            self.route.body,
            receipt_to,
            self.engine.now(),
        )?;
        let address = match self.serves_askers() {
            true => askers::readdress(
                &askers::find(&self.engine, &self.remote.peer, message)?,
                message,
                &mut parcel,
            )?,
            false => parcel.address(P::address(&self.route.target))?,
        };
        let question = self.inboxes.invite(message, &mut parcel);
        Ok((publisher.encode(address, parcel)?, question))
    }

    /// On a route that is not ordered by key, the message holds everything.
    fn keep(&mut self, client: &mut Client, delivery: &Delivery, unfit: &Unfit) -> Hold {
        let id = id_to_text(&delivery.message.envelope.message_id);
        let cause = format!("message {id} cannot be sent: {}", unfit.cause);
        _ = client.settle(delivery, Settlement::Released);
        if self.route.order != Order::Key || self.kept.len() >= KEPT_MAX {
            return Some(cause);
        }
        warn!(queue = self.route.queue, ?cause, "a message holds its key");
        self.kept.push((delivery.place, cause));
        None
    }

    fn set_aside(&mut self, client: &mut Client, delivery: &Delivery, unfit: &Unfit) -> Hold {
        if self.route.poison == Poison::Hold {
            return self.keep(client, delivery, unfit);
        }
        let (queue, cause) = (&self.route.queue, &unfit.cause);
        let hold = self.end(client, delivery, Settlement::Undeliverable(unfit.reason));
        if hold.is_none() {
            warn!(queue, delivery = %delivery.id, ?cause, "a message cannot be sent");
        }
        hold.map(|hold| format!("{cause}; {hold}"))
    }

    fn settle(
        &mut self,
        client: &mut Client,
        delivery: &Delivery,
        answer: Answer,
        monitor: &Monitor,
    ) -> Hold {
        let reason = Reason::NO_SUBS_MATCHED;
        let (settlement, hold) = match (answer, self.route.unroutable) {
            (Answer::Accepted, _) => {
                monitor.forwarded(1);
                self.singles = self.singles.saturating_sub(1);
                if self.serves_askers() {
                    askers::note_sent(&self.engine, &delivery.message);
                }
                (Settlement::Confirmed, None)
            }
            (Answer::Refused(cause), _) if self.serves_askers() => {
                (askers::after_refusal(delivery, &cause), None)
            }
            (Answer::Refused(cause), _) => (Settlement::Released, Some(cause)),
            (Answer::Unroutable, Unroutable::Hold) => (
                Settlement::Released,
                Some("the peer has no queue or subscriber for the message".into()),
            ),
            (Answer::Unroutable, Unroutable::DeadLetter) => {
                (Settlement::Undeliverable(reason), None)
            }
            (Answer::Unroutable, Unroutable::Drop) => (Settlement::Dropped(reason), None),
        };
        self.end(client, delivery, settlement).or(hold)
    }

    /// The broker refuses only a dead letter that it has no room for, and then releases the message.
    fn end(&self, client: &mut Client, delivery: &Delivery, mut settlement: Settlement) -> Hold {
        // Without a dead-letter queue, one answer would hold up all others for good.
        if let Settlement::Undeliverable(reason) = settlement
            && self.serves_askers()
            && client.with(|broker, _| broker.manager().dead_letter_queue.is_none())
        {
            settlement = Settlement::Dropped(reason);
        }
        let refusal = client.settle(delivery, settlement).err()?;
        Some(format!("a message cannot be dead-lettered: {refusal}"))
    }

    fn note_objection(&mut self, unanswered: &[DeliveryId], cause: &str) {
        self.singles = self.singles.max(unanswered.len());
        if let [id] = *unanswered {
            let earlier = self.suspect.take().filter(|suspect| suspect.id == id);
            self.suspect = Some(Suspect {
                id,
                objections: earlier.map_or(0, |suspect| suspect.objections) + 1,
                cause: cause.to_owned(),
            });
        }
    }
}

/// The route is its queue's only reader, so what it leaves there would never be seen.
fn unmatched(filter: &Filter, delivery: &Delivery) -> Option<Settlement> {
    let selector = filter.selector.as_ref()?;
    let is_unmatched = !delivery.message.matches(selector, delivery.backout_count);
    is_unmatched.then_some(match filter.unmatched {
        Unmatched::DeadLetter => Settlement::Undeliverable(Reason::MSG_NOT_MATCHED),
        Unmatched::Drop => Settlement::Dropped(Reason::MSG_NOT_MATCHED),
    })
}

/// Gives up on a silent peer, but not on one that has asked for a pause: each new connection would
/// only hand it another copy.
async fn watch_over(
    publishing: impl Future<Output = Result<(), Fault>>,
    bytes: usize,
    is_blocked: impl Fn() -> bool,
    monitor: &Monitor,
) -> Result<(), Fault> {
    let patience = PATIENCE + Duration::from_secs((bytes / BYTES_PER_SECOND_MIN) as u64);
    let mut publishing = pin!(publishing);
    let mut since = Instant::now();
    loop {
        match timeout(TICK, &mut publishing).await {
            Ok(outcome) => return outcome,
            Err(_) if is_blocked() => {
                monitor.holding("the peer is short of memory or disk, and blocks publishers");
                since = Instant::now();
            }
            Err(_) if since.elapsed() > patience => return Err(Fault::stalled()),
            Err(_) => {}
        }
    }
}
