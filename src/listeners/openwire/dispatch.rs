//! Keeps consumers supplied: a get for each that has room, and a dispatch for each message.

use std::borrow::Cow;
use std::time::Duration;

use mqgate_codecs::mq::Id;
use mqgate_codecs::openwire::reply::{self, Recipient};
use mqgate_codecs::openwire::{self as wire, Destination, DestinationKind, Member};
use tokio::time::Instant;
use tracing::warn;

use super::connection::Connection;
use super::consumers::Consumer;
use super::failure::Failure;
use super::window::wire_id;
use crate::broker::{
    Broker, CallOn, Delivery, FaultCall, Get, GetMode, HandleId, Place, Refusal, Settlement, Unit,
};
use crate::message::{ConversionError, OpenWireView};

/// Of one get's answer.
const BATCH_BYTES_MAX: usize = 256 * 1024;
/// Before a consumer tries again after a refusal.
const PAUSE: Duration = Duration::from_secs(1);
/// A pull that would wait longer waits for ever.
const TIMEOUT_MAX: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Browse {
    After(Option<Place>),
    Ended,
}

/// A `receive` that waits for its answer.
#[derive(Clone, Copy)]
pub(super) struct Pull {
    deadline: Option<Instant>,
}

impl Consumer {
    fn is_pull_due(&self) -> bool {
        self.pull
            .and_then(|pull| pull.deadline)
            .is_some_and(|time| time <= Instant::now())
    }

    pub fn convert<'a>(
        &'a self,
        broker: &'a Broker,
        spell: &'a dyn Fn(&Id) -> Option<String>,
        delivery: &'a Delivery,
        dispatch: i64,
    ) -> Result<wire::Message<'a>, ConversionError> {
        let destination = match delivery.message.topic() {
            // The subscription's may have wildcards.
            Some(topic)
                if self.destination.kind == DestinationKind::Topic
                    && topic != self.destination.name =>
            {
                Cow::Owned(Destination::new(DestinationKind::Topic, topic))
            }
            _ => Cow::Borrowed(&self.destination),
        };
        delivery.message.to_openwire(OpenWireView {
            id: wire_id(delivery.id, dispatch),
            takes_senders_id: !self.window.may_fail_over(),
            destination,
            manager: &broker.manager().name,
            spell,
            // These have nowhere else to go.
            takes_raw: self.browse.is_some() || delivery.message.envelope.dead_letter.is_some(),
        })
    }

    fn next_get(&self) -> Option<Get> {
        let mode = match self.browse {
            Some(Browse::Ended) => return None,
            Some(Browse::After(after)) => GetMode::Browse { after },
            None => GetMode::Take,
        };
        let count_max = match self.prefetch {
            0 => self.window.room(usize::MAX).min(self.pull.is_some().into()),
            size => self.window.room(size),
        };
        (count_max > 0 && !self.is_getting && !self.is_paused).then(|| Get {
            wait: self.browse.is_none() && !self.is_pull_due(),
            joins_segments: true,
            // With one message of a unit at a time, its batch would never fill.
            prefetches: self.prefetch > 0 && !self.batches_acks,
            run: self.pace.run(),
            affinity: self.affinity,
            whole_units: self.packs_units,
            count_max,
            bytes_max: BATCH_BYTES_MAX,
            ..Get::one(mode)
        })
    }
}

impl Connection {
    /// A client that does not read its socket takes no more from its queues.
    pub fn feed_consumers(&mut self, broker: &mut Broker) {
        while self.output.has_room()
            && self.takes_messages()
            && let Some(id) = self.hungry.pop_first()
        {
            let Some(consumer) = self.consumers.get_mut(&id) else {
                continue;
            };
            match consumer
                .next_get()
                .map(|get| broker.get(consumer.queue, get))
            {
                Some(Ok(())) => consumer.is_getting = true,
                Some(Err(refusal)) => self.handle_refusal(id, refusal),
                None if !consumer.is_getting => self.end_due_pull(id),
                None => {}
            }
        }
    }

    pub fn pull(&mut self, broker: &mut Broker, id: Member, timeout: i64) {
        let Some(consumer) = self
            .consumers
            .get_mut(&id)
            .filter(|consumer| consumer.prefetch == 0)
        else {
            return;
        };
        let patience = Duration::from_millis(timeout.try_into().unwrap_or(0));
        let deadline = (timeout != 0 && patience < TIMEOUT_MAX).then(|| Instant::now() + patience);
        consumer.pull = Some(Pull { deadline });
        consumer.is_paused = false;
        if timeout < 0 {
            broker.stop_waiting(consumer.queue);
        }
        self.set_timer(id, deadline.filter(|_| timeout > 0));
        self.hungry.insert(id);
    }

    pub fn set_timer(&mut self, id: Member, time: Option<Instant>) {
        if let Some(consumer) = self.consumers.get_mut(&id) {
            if let Some(old) = std::mem::replace(&mut consumer.timer, time) {
                self.timers.remove(&(old, id));
            }
            self.timers.extend(time.map(|time| (time, id)));
        }
    }

    pub fn wake_consumers(&mut self, broker: &mut Broker) {
        let now = Instant::now();
        while let Some(&(time, id)) = self.timers.first()
            && time <= now
        {
            self.timers.pop_first();
            let Some(consumer) = self.consumers.get_mut(&id) else {
                continue;
            };
            consumer.is_paused = false;
            let deadline = consumer.pull.and_then(|pull| pull.deadline);
            if deadline.is_some_and(|time| time <= now) {
                broker.stop_waiting(consumer.queue);
            }
            self.set_timer(id, deadline.filter(|time| *time > now));
            self.hungry.insert(id);
        }
    }

    pub fn pause(&mut self, id: Member) {
        if let Some(consumer) = self.consumers.get_mut(&id) {
            consumer.is_paused = true;
            let (end, deadline) = (
                Instant::now() + PAUSE,
                consumer.pull.and_then(|pull| pull.deadline),
            );
            self.set_timer(id, Some(deadline.map_or(end, |time| time.min(end))));
        }
    }

    fn handle_refusal(&mut self, id: Member, refusal: Refusal) {
        self.end_due_pull(id);
        self.pause(id);
        let Some(consumer) = self
            .consumers
            .get_mut(&id)
            .filter(|consumer| !consumer.is_refused)
        else {
            return;
        };
        consumer.is_refused = true;
        warn!(destination = ?consumer.destination.name, "a consumer gets nothing: {refusal}");
        // Gets may be enabled again, and a temporary queue is deleted only by its own client.
        if !matches!(refusal, Refusal::GetInhibited(_)) && !consumer.destination.is_temporary() {
            let Failure { exception, text } = refusal.into();
            reply::connection_error(self.output.notice(), exception, &text);
        }
    }

    fn end_due_pull(&mut self, id: Member) {
        if self.consumers.get(&id).is_some_and(Consumer::is_pull_due) {
            self.dispatch_nothing(id);
        }
    }

    fn dispatch_nothing(&mut self, id: Member) {
        if let Some(consumer) = self.consumers.get_mut(&id) {
            consumer.pull = None;
            let to = Recipient {
                cache: &mut self.server_cache,
                connection: &self.client.id,
                consumer: id,
            };
            reply::empty_dispatch(self.output.notice(), to, &consumer.destination);
        }
    }

    /// The answer to a get. If its consumer has closed since, the broker has taken the messages back.
    pub fn deliver(
        &mut self,
        broker: &mut Broker,
        handle: HandleId,
        answer: Result<Vec<Delivery>, Refusal>,
    ) {
        let is_stopping = !self.takes_messages();
        let Some((id, consumer)) = (self.consumers_by_handle.get(&handle))
            .and_then(|id| Some((*id, self.consumers.get_mut(id)?)))
        else {
            return;
        };
        consumer.is_getting = false;
        let deliveries = match answer {
            Ok(deliveries) => deliveries,
            Err(refusal) => return self.handle_refusal(id, refusal),
        };
        if is_stopping {
            for unseen in &deliveries {
                _ = broker.settle(consumer.session, unseen, Settlement::Released);
            }
            return;
        }
        consumer.is_refused = false;
        consumer
            .pace
            .note_dispatch(deliveries.len(), Instant::now());
        let (session, packs_units) = (consumer.session, consumer.packs_units);
        self.hungry.insert(id);
        match (&mut consumer.browse, deliveries.last()) {
            (Some(browse), Some(last)) => *browse = Browse::After(Some(last.place)),
            (Some(browse), None) => {
                *browse = Browse::Ended;
                self.dispatch_nothing(id);
            }
            (None, None) => self.end_due_pull(id),
            (None, Some(_)) => {}
        }
        let mut parts = Vec::new();
        let mut deliveries = deliveries.into_iter();
        while let Some(delivery) = deliveries.next() {
            if let Err(refusal) =
                (self.output).meet_fault(broker, FaultCall::Get, CallOn::Handle(handle))
            {
                for unseen in parts.into_iter().chain([delivery]).chain(deliveries) {
                    _ = broker.settle(session, &unseen, Settlement::Released);
                }
                if let Some(Consumer {
                    browse: Some(browse),
                    ..
                }) = self.consumers.get_mut(&id)
                {
                    *browse = Browse::Ended;
                    self.dispatch_nothing(id);
                }
                return self.handle_refusal(id, refusal);
            }
            if packs_units && let Some(Unit::Work { is_last }) = delivery.unit {
                parts.push(delivery);
                if is_last {
                    self.dispatch_unit(broker, id, std::mem::take(&mut parts));
                }
            } else if let Err((delivery, flaw)) = self.dispatch(broker, id, delivery) {
                warn!(id = %delivery.id, "a message cannot be converted: {flaw}");
                if !self.settle(
                    broker,
                    session,
                    &delivery,
                    Settlement::Undeliverable(flaw.reason()),
                ) {
                    self.pause(id);
                }
            }
        }
    }

    fn dispatch(
        &mut self,
        broker: &Broker,
        id: Member,
        mut delivery: Delivery,
    ) -> Result<(), (Box<Delivery>, ConversionError)> {
        let Some(consumer) = self.consumers.get_mut(&id) else {
            return Ok(());
        };
        self.last_dispatch += 1;
        let spell = |id: &Id| broker.spell_id(id);
        match consumer.convert(broker, &spell, &delivery, self.last_dispatch) {
            Ok(message) => {
                let to = Recipient {
                    cache: &mut self.server_cache,
                    connection: &self.client.id,
                    consumer: id,
                };
                let redeliveries = delivery.backout_count.try_into().unwrap_or(i32::MAX);
                reply::dispatch(&mut self.output.ready, to, &message, redeliveries);
            }
            Err(flaw) => return Err((Box::new(delivery), flaw)),
        }
        delivery.lighten();
        consumer
            .window
            .insert(self.last_dispatch, delivery, Vec::new());
        consumer.pull = None;
        Ok(())
    }
}
