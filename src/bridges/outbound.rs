//! A route from a local queue to a peer.
//!
//! It takes a window of messages, publishes them, and settles each by the peer's answer. A message
//! without an answer returns to its place on the queue, which is the only retransmit buffer. An
//! outage or a refusal is never counted against a message; only the peer's objection to it is.
//!
//! During a backlog, it settles the window before and prepares the next while the peer works. That
//! one is sent only once the peer has accepted all of this one.

use std::time::Duration;

use mqgate_codecs::mq::Reason;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::invitations::Inboxes;
use super::link::{Backoff, Fault, Link};
use super::mapping::{Parcel, Unfit};
use super::publisher::{Answer, Publisher, publish_watched};
use super::segments::take_joined;
use super::status::Monitor;
use super::{Remote, askers};
use crate::broker::{
    Access, Delivery, Get, GetMode, HandleId, Place, Question, Settlement, replies_queue,
};
use crate::config::{Filter, Order, OutboundRoute, Poison, Unmatched, Unroutable};
use crate::engine::{Client, Engine};
use crate::message::{DeliveryId, Timestamp, id_to_text};

const WINDOW: usize = 256;
const WINDOW_BYTES: usize = 1024 * 1024;
/// A window that has waited for longer is taken anew, since its queue may have changed.
const FRESH: Duration = Duration::from_secs(1);
/// Between so many conversions, the peer's answers are read and further packets sent.
const CONVERTED_AT_ONCE: usize = 8;
/// How often the peer may object to a message that is sent alone.
const OBJECTIONS_MAX: u32 = 3;
/// Past this many messages that hold their keys, the next holds the whole route.
const KEPT_MAX: usize = 256;
const TICK: Duration = Duration::from_secs(1);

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
    /// Whether the last large window was accepted whole and soon. Otherwise one that is prepared
    /// early would probably be wasted.
    is_brisk: bool,
}

struct Suspect {
    id: DeliveryId,
    objections: u32,
    cause: String,
}

/// Why a window has not been passed on whole.
type Hold = Option<String>;

/// Messages that are taken and ready to be sent.
struct Window<Packet> {
    deliveries: Vec<Delivery>,
    packets: Vec<Packet>,
    hold: Hold,
}

enum Converted<Packet> {
    Ready(Packet, Option<Question>),
    Unmatched(Settlement),
    Unfit(Unfit),
}

impl<Packet> Window<Packet> {
    fn is_alive_at(&self, now: Timestamp) -> bool {
        let ends = self.deliveries.iter();
        let mut ends = ends.filter_map(|delivery| delivery.message.envelope.expires_at);
        ends.all(|end| end > now)
    }
}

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
            // A held message may have expired, which ends the hold.
            let get = self.next_get(hold.is_none());
            // Only a look shows that a kept message has been removed.
            let patience = (!self.kept.is_empty()).then_some(TICK);
            let taken = tokio::select! {
                biased;
                fault = publisher.failure() => return Err(fault),
                taken = take_joined(&mut client, handle, get, patience) => taken?,
            };
            let Some(work) = self.engine.begin_work() else {
                drop(client);
                return std::future::pending().await;
            };
            hold = self
                .forward(taken, (&mut client, handle), &mut publisher, monitor)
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
            is_brisk: false,
        }
    }

    fn serves_askers(&self) -> bool {
        self.route.queue == replies_queue(&self.remote.peer)
    }

    fn is_single(&self) -> bool {
        self.singles > 0 || self.route.order == Order::Strict
    }

    fn is_calm(&self) -> bool {
        self.is_brisk && !self.is_single() && self.kept.is_empty()
    }

    fn next_get(&self, wait: bool) -> Get {
        Get {
            wait,
            count_max: if self.is_single() { 1 } else { WINDOW },
            bytes_max: WINDOW_BYTES,
            passes_over: self.kept.iter().map(|(place, _)| *place).collect(),
            joins_segments: true,
            ..Get::one(GetMode::Take)
        }
    }

    /// Goes on for as long as there is a backlog and all is well. Unless it fails, every message
    /// that it has taken is settled or released.
    async fn forward(
        &mut self,
        taken: Vec<Delivery>,
        (client, handle): (&mut Client, HandleId),
        publisher: &mut P,
        monitor: &Monitor,
    ) -> Result<Hold, Fault> {
        let terms = publisher.terms();
        let mut window = self.prepare(taken, client, terms).await?;
        let mut accepted = Vec::new();
        loop {
            let (sent, mut hold) = (window.deliveries, window.hold);
            let (start, bytes) = (Instant::now(), length_of(&sent));
            // Without a backlog, a window that is taken early would be a small one.
            let is_large = sent.len() >= WINDOW / 2 || bytes >= WINDOW_BYTES / 2;
            let meanwhile = async {
                for delivery in accepted {
                    let refusal = self.settle(client, &delivery, Answer::Accepted, monitor);
                    hold = hold.take().or(refusal);
                }
                // Two very long messages at once would double the route's memory.
                if !is_large || bytes > 2 * WINDOW_BYTES || hold.is_some() || !self.is_calm() {
                    return Ok(None);
                }
                let taken = self.take_backlog(client, handle).await?;
                self.prepare(taken, client, terms).await.map(Some)
            };
            let publishing = publish_watched(publisher, window.packets, bytes, monitor);
            let ((answers, outcome), mut next) = tokio::join!(biased; publishing, meanwhile);

            let is_accepted =
                outcome.is_ok() && answers.iter().all(|it| *it == Some(Answer::Accepted));
            if is_large {
                self.is_brisk = is_accepted && start.elapsed() < FRESH / 2;
            }
            let goes_on = is_accepted && start.elapsed() < FRESH && !self.engine.is_stopping();
            let is_due = |next: &mut Window<_>| goes_on && next.is_alive_at(self.engine.now());
            if let Some(next) = next.as_mut().ok().and_then(|next| next.take_if(is_due)) {
                (accepted, window) = (sent, next);
                continue;
            }
            let refusal = self.settle_all(client, (&sent, answers), &outcome, monitor);
            for unsent in outcome.and(next)?.iter().flat_map(|next| &next.deliveries) {
                client.settle(unsent, Settlement::Released)?;
            }
            return Ok(hold.or(refusal));
        }
    }

    /// What has no answer stays taken.
    fn settle_all(
        &mut self,
        client: &mut Client,
        (sent, answers): (&[Delivery], Vec<Option<Answer>>),
        outcome: &Result<(), Fault>,
        monitor: &Monitor,
    ) -> Hold {
        let (mut hold, mut unanswered) = (None, Vec::new());
        for (delivery, answer) in sent.iter().zip(answers) {
            match answer {
                Some(answer) => hold = hold.or(self.settle(client, delivery, answer, monitor)),
                None => unanswered.push(delivery.id),
            }
        }
        if let Err(Fault::Objection(cause)) = outcome {
            self.note_objection(&unanswered, cause);
        }
        hold
    }

    /// One get ends where the messages in memory do, and a short window costs a whole round trip.
    async fn take_backlog(
        &self,
        client: &mut Client,
        handle: HandleId,
    ) -> Result<Vec<Delivery>, Fault> {
        // In a cluster, a get that does not wait at all would first ask the other members.
        let (mut taken, mut get) = (Vec::new(), self.next_get(true));
        while get.count_max > 0 && get.bytes_max > 0 {
            let more = take_joined(client, handle, get.clone(), Some(Duration::ZERO)).await?;
            if more.is_empty() {
                break;
            }
            get.count_max = get.count_max.saturating_sub(more.len());
            get.bytes_max = get.bytes_max.saturating_sub(length_of(&more));
            taken.extend(more);
        }
        Ok(taken)
    }

    /// What is not to be sent is settled or released.
    async fn prepare(
        &mut self,
        taken: Vec<Delivery>,
        client: &mut Client,
        terms: P::Terms,
    ) -> Result<Window<P::Packet>, Fault> {
        let mut window = Window {
            deliveries: Vec::with_capacity(taken.len()),
            packets: Vec::with_capacity(taken.len()),
            hold: self.inboxes.deaf_to(&taken).await,
        };
        // All first, since the changes that follow share a sync only if nothing comes between them.
        let mut converted = Vec::with_capacity(taken.len());
        let sendable = taken.iter().take_while(|_| window.hold.is_none());
        for (index, delivery) in sendable.enumerate() {
            if index > 0 && index % CONVERTED_AT_ONCE == 0 {
                yield_now().await;
            }
            converted.push(self.convert(delivery, terms));
        }
        let mut converted = converted.into_iter();
        for delivery in taken {
            // Nothing may overtake a message that could not be set aside.
            match converted.next().filter(|_| window.hold.is_none()) {
                None => client.settle(&delivery, Settlement::Released)?,
                Some(Converted::Unmatched(how)) => window.hold = self.end(client, &delivery, how),
                Some(Converted::Unfit(why)) => {
                    window.hold = self.set_aside(client, &delivery, &why)
                }
                Some(Converted::Ready(packet, question)) => {
                    if let Some(question) = question {
                        let (peer, life) = (&self.remote.peer, self.route.receipt_timeout);
                        client.change(|broker, it| Ok(broker.ask(it, peer, question, life)))?;
                    }
                    window.deliveries.push(delivery);
                    window.packets.push(packet);
                }
            }
        }
        // An answer must find its question, even after a crash.
        client.synced().await?;
        Ok(window)
    }

    fn convert(&self, delivery: &Delivery, terms: P::Terms) -> Converted<P::Packet> {
        match unmatched(&self.route.filter, delivery) {
            Some(settlement) => Converted::Unmatched(settlement),
            None => (self.encode(delivery, terms)).unwrap_or_else(Converted::Unfit),
        }
    }

    fn encode(&self, delivery: &Delivery, terms: P::Terms) -> Result<Converted<P::Packet>, Unfit> {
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
        Ok(Converted::Ready(
            P::encode(terms, address, parcel)?,
            question,
        ))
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

fn length_of(deliveries: &[Delivery]) -> usize {
    deliveries.iter().map(|it| it.message.length()).sum()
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
