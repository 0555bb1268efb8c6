//! A unit of work as the WebLogic adapter has it: one dispatch, which is settled as one.

use mqgate_codecs::mq::Id;
use mqgate_codecs::openwire::reply::{self, Recipient};
use mqgate_codecs::openwire::{self as wire, BodyKind, Member};
use tracing::warn;

use super::connection::Connection;
use super::failure::Failure;
use super::window::Entry;
use crate::broker::{Broker, Delivery, Scope, SessionId, Settlement};

/// The headers and properties of the end part, around no body.
fn cover<'a>(parts: &[wire::Message<'a>]) -> Option<wire::Message<'a>> {
    let expirations = parts.iter().map(|part| part.expiration);
    Some(wire::Message {
        body: wire::Body {
            kind: BodyKind::Object,
            ..wire::Body::default()
        },
        reply_to: None,
        expiration: expirations.filter(|time| *time != 0).min().unwrap_or(0),
        ..parts.last()?.clone()
    })
}

impl Connection {
    /// If one part cannot be converted, all are dead-lettered.
    pub fn dispatch_unit(
        &mut self,
        broker: &mut Broker,
        id: Member,
        mut deliveries: Vec<Delivery>,
    ) {
        let Some(consumer) = self.consumers.get_mut(&id) else {
            return;
        };
        self.last_dispatch += 1;
        let spell = |id: &Id| broker.spell_id(id);
        let parts = deliveries
            .iter()
            .map(|part| consumer.convert(broker, &spell, part, self.last_dispatch));
        let parts: Vec<_> = match parts.collect() {
            Ok(parts) => parts,
            Err(flaw) => {
                warn!("a unit of work cannot be converted: {flaw}");
                let session = consumer.session;
                for part in &deliveries {
                    if !self.settle(
                        broker,
                        session,
                        part,
                        Settlement::Undeliverable(flaw.reason()),
                    ) {
                        self.pause(id);
                    }
                }
                return;
            }
        };
        if let Some(cover) = cover(&parts) {
            let to = Recipient {
                cache: &mut self.server_cache,
                connection: &self.client.id,
                consumer: id,
            };
            let count = deliveries.iter().map(|part| part.backout_count).max();
            let count = count.unwrap_or(0).try_into().unwrap_or(i32::MAX);
            reply::packed_dispatch(&mut self.output.ready, to, &cover, &parts, count);
        }
        deliveries.iter_mut().for_each(Delivery::lighten);
        if let Some(end) = deliveries.pop() {
            consumer.window.insert(self.last_dispatch, end, deliveries);
            consumer.pull = None;
        }
    }

    /// Settles all that one dispatch held.
    pub fn settle_entry(
        &mut self,
        broker: &mut Broker,
        session: SessionId,
        entry: &Entry,
        settlement: Settlement,
    ) {
        if entry.has_several() && settlement == Settlement::Consumed(Scope::Alone) {
            match self.consume_together(broker, session, entry) {
                Ok(()) => return,
                Err(failure) => warn!("a unit of work is consumed part by part: {}", failure.text),
            }
        }
        for delivery in entry.deliveries() {
            self.settle(broker, session, delivery, settlement);
        }
    }

    /// In one transaction, so that a crash cannot leave some parts to come again as a shorter list.
    fn consume_together(
        &mut self,
        broker: &mut Broker,
        holder: SessionId,
        entry: &Entry,
    ) -> Result<(), Failure> {
        let payer = self.sessions.borrow(broker, &self.client.user)?;
        let consumed = entry
            .deliveries()
            .try_for_each(|part| broker.consume_on_loan(holder, part, payer));
        let ended = match consumed {
            Ok(()) => broker.commit(payer),
            Err(_) => broker.rollback(payer),
        };
        self.sessions.give_back(broker, payer);
        self.output.wait_for(ended?, 0);
        Ok(consumed?)
    }
}
