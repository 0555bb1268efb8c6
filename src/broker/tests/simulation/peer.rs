//! A peer at the far end of an outbound and an inbound route, and the bridges to it.

use std::collections::VecDeque;

use mqgate_codecs::mq::Reason;

use super::messages::message;
use super::model::{Change, Fate, Holder, Home, Item, Key, Sent, State, Taker};
use super::promise::{Promise, require};
use super::world::World;
use crate::broker::tests::receipts::receipt_for;
use crate::broker::tests::rig::{OUT, PEER, Q, User};
use crate::broker::*;

/// How many of its latest messages the peer may send again.
const REPEATABLE: usize = 3;
/// One that a crash has lost is marked again, after later ones.
const MARK_WINDOW: u32 = 2 * REPEATABLE as u32;

/// It outlasts the gateway's crashes.
#[derive(Default)]
pub struct Peer {
    /// For the messages that have reached it and ask for a COD.
    receipts: Vec<(usize, Receipt)>,
    /// For each message that it has sent, the model's number for the last try that was no repeat.
    sent: Vec<usize>,
}

pub struct Bridges {
    outbound: User,
    inbound: User,
    is_getting: bool,
    unconfirmed: VecDeque<(usize, Delivery)>,
}

impl World {
    pub fn connect_bridges(&mut self) {
        let [outbound, inbound] =
            [(OUT, Access::INPUT), (Q, Access::OUTPUT)].map(|(queue, access)| {
                let session = self.broker.connect();
                let handle = self.open(session, queue, access);
                User { session, handle }
            });
        self.bridges = Some(Bridges {
            outbound,
            inbound,
            is_getting: false,
            unconfirmed: VecDeque::new(),
        });
    }

    fn bridges(&mut self) -> &mut Bridges {
        self.bridges.as_mut().unwrap()
    }

    pub fn run_peer(&mut self) {
        match self.random.u8(..100) {
            0..25 => self.forward(),
            25..50 => self.answer(Settlement::Confirmed),
            50..55 => self.answer(Settlement::Released),
            55..59 => self.answer(Settlement::Undeliverable(Reason::NO_SUBS_MATCHED)),
            59..63 => self.lose_connection(),
            63..82 => self.send_receipt(),
            _ => self.send_inbound(),
        }
    }

    /// For the end: the peer takes what the bridge has, and the bridge asks again.
    pub fn confirm_all(&mut self) {
        while !self.bridges().unconfirmed.is_empty() {
            self.answer(Settlement::Confirmed);
        }
        self.forward();
    }

    fn forward(&mut self) {
        let get = Get {
            wait: true,
            count_max: self.random.usize(1..5),
            ..Get::one(GetMode::Take)
        };
        if !std::mem::replace(&mut self.bridges().is_getting, true) {
            let handle = self.bridges().outbound.handle;
            self.broker.get(handle, get).unwrap();
        }
    }

    pub fn bridge_got(&mut self, deliveries: Vec<(Item, Delivery)>) {
        assert!(
            std::mem::take(&mut self.bridges().is_getting),
            "an answer to no get"
        );
        let taker = Taker {
            holder: Holder {
                session: self.bridges().outbound.session,
                branch: None,
            },
            takes_singly: true,
        };
        for (item, delivery) in deliveries {
            self.model.delivered(item, &delivery, taker);
            if self.random.bool() {
                self.reach_peer(item.number(), &delivery);
            }
            self.bridges()
                .unconfirmed
                .push_back((item.number(), delivery));
        }
    }

    fn reach_peer(&mut self, number: usize, delivery: &Delivery) {
        let receipt = Receipt {
            delivery_id: self.random.bool().then_some(delivery.id),
            ..receipt_for(delivery.message.envelope.message_id)
        };
        if self.model.messages[number].sent.asks_cod {
            self.peer.receipts.push((number, receipt));
        }
    }

    /// To the oldest message that has had no answer.
    fn answer(&mut self, mut settlement: Settlement) {
        let Some((number, delivery)) = self.bridges().unconfirmed.pop_front() else {
            return;
        };
        let (item, session) = (Item::Message(number), self.bridges().outbound.session);
        let fate = match settlement {
            Settlement::Confirmed => {
                self.model.tally.count("confirms");
                self.reach_peer(number, &delivery);
                Some(Fate::Confirmed)
            }
            // Its dead letter would expire too, which the model does not follow.
            Settlement::Undeliverable(reason) if delivery.message.envelope.expires_at.is_none() => {
                self.model.tally.count("refusals that dead-letter");
                Some(Fate::SetAside(reason))
            }
            _ => {
                self.model.tally.count("refusals that hold");
                self.model.give_back(item, false);
                settlement = Settlement::Released;
                None
            }
        };
        let progress = self.broker.settle(session, &delivery, settlement).unwrap();
        // With nothing to sync, a receipt must have come first, and its answer is the one that counts.
        let is_overtaken = progress == Progress::Done && self.model.is_stored(item);
        let removal = fate
            .filter(|_| !is_overtaken)
            .map(|fate| Change::Remove(item, fate));
        self.model.asked(session, Vec::from_iter(removal), progress);
    }

    pub fn lose_connection(&mut self) {
        let lost = self.bridges.take().unwrap();
        self.disconnect(lost.outbound.session);
        self.disconnect(lost.inbound.session);
        for (number, _) in lost.unconfirmed {
            self.model
                .tally
                .count("messages unconfirmed at a lost connection");
            self.model.give_back(Item::Message(number), false);
        }
        self.connect_bridges();
    }

    /// On a session of its own, since its answer may overtake others.
    fn send_receipt(&mut self) {
        let recent = self.peer.receipts.iter().rev().take(3);
        let Some((number, receipt)) = self.random.choice(recent) else {
            return;
        };
        let session = self.broker.connect();
        let progress = self.broker.receipt(session, receipt.clone());
        (self.model).asked(session, vec![Change::Receipt(*number)], progress);
    }

    fn send_inbound(&mut self) {
        let count = self.peer.sent.len();
        let position = self.random.usize(count.saturating_sub(REPEATABLE)..=count);
        let earlier = self.peer.sent.get(position).copied();
        let first = earlier.filter(|number| self.model.messages[*number].state != State::Undone);
        let sent = Sent {
            home: Home::Queue,
            key: Key::Order(position as u8 % 3),
            persistent: true,
            asks_coa: false,
            asks_cod: false,
            expires_at: None,
        };
        let number = first.unwrap_or(self.model.messages.len());
        let mark = Mark::new(PEER, position as u64, MARK_WINDOW);
        let User { session, handle } = self.bridges().inbound;
        let accepted = (self.broker).put_once(handle, message(number, sent), Scope::Alone, mark);
        let Accepted {
            is_repeat,
            progress,
            ..
        } = accepted.unwrap();
        require!(
            Promise::AtLeastOnce,
            is_repeat == first.is_some(),
            "inbound message {position}, first stored as {first:?}, has is_repeat = {is_repeat}"
        );
        let change = if is_repeat {
            self.model.tally.count("inbound repeats dropped");
            Change::Repeat(number)
        } else {
            self.peer.sent.resize(count.max(position + 1), number);
            self.peer.sent[position] = number;
            self.model.put(sent)
        };
        self.model.asked(session, vec![change], progress);
    }
}
