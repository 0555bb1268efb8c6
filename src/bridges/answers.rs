//! A peer's receipts and replies. Each can settle or answer only what was sent to that peer.

use std::sync::Arc;

use mqgate_codecs::mq::{Feedback, MessageType, Reason};
use tracing::warn;

use super::intake::{Failure, Hold, Intake};
use super::mapping::{Parcel, Unfit, header, ids};
use crate::broker::{
    ASKER_PREFIX, Access, Broker, Progress, Question, Quote, Receipt, Refusal, SessionId,
};
use crate::message::{Address, DeliveryId, parse_id};

/// The question that a parcel answers.
struct Quoted {
    question: Question,
    /// It was named by its delivery id, which no other has.
    is_certain: bool,
}

impl Intake<'_> {
    pub fn receipt(&mut self, parcel: &Parcel) {
        let id = parcel
            .correlation_id
            .as_deref()
            .filter(|_| !parcel.is_report());
        if !id.is_some_and(|id| self.settle(id, parcel.delivery_id(), Broker::receipt)) {
            warn!(
                peer = &**self.peer,
                correlation_id = ?parcel.correlation_id,
                "a receipt is ignored: its correlation id is not a message id"
            );
        }
    }

    /// For a message whose correlation id this is. It may be a reply, or only about the same matter,
    /// so it removes nothing that the peer has not confirmed. Any delivery id in it may be its own.
    pub fn presume_delivered(&mut self, id: &str) {
        self.settle(id, None, Broker::presume_receipt);
    }

    /// False if the text is no message's id.
    fn settle(
        &mut self,
        id: &str,
        delivery_id: Option<DeliveryId>,
        take: fn(&mut Broker, SessionId, Receipt) -> Progress,
    ) -> bool {
        let key = ids::stand_in(id);
        let quote = delivery_id.map_or(Quote::Id(&key), |id| Quote::Delivery(id.number));
        let foreign = self.question(quote, |it| it.message_key == key);
        let (message_id, question) = match (parse_id(id), foreign) {
            (_, Some(question)) => (question.message_id, Some(question)),
            (Some(id), None) => (id, None),
            (None, None) => return false,
        };
        let receipt = Receipt {
            peer: Arc::clone(self.peer),
            message_id,
            delivery_id,
        };
        _ = self
            .client
            .change(|broker, it| Ok(take(broker, it, receipt)));
        if let Some(question) = question.filter(|it| !it.is_request) {
            self.client
                .with(|broker, _| broker.note_answered(self.peer, question.delivery));
        }
        true
    }

    /// It goes to the reply queue of the message that it answers, and nowhere else.
    pub fn reply(&mut self, parcel: &Parcel) -> Result<(), Hold> {
        let mut parcel = parcel.clone();
        let quoted = self.quoted(&mut parcel);
        let feedback = parcel.number(header::FEEDBACK).map(Feedback);
        // Applications go by the feedback alone, whatever the message's type.
        let is_proof = matches!(feedback, Some(Feedback::COA | Feedback::COD));
        let Some(Quoted {
            question,
            is_certain,
        }) = quoted.filter(|_| !is_proof)
        else {
            let unfit = match is_proof {
                true => Unfit::new(Reason::FEEDBACK_ERROR, "a peer cannot write a COA or COD"),
                false => Unfit::new(
                    Reason::UNKNOWN_OBJECT_NAME,
                    "a reply quotes no message that awaits one",
                ),
            };
            let nowhere = Address::local(&format!("{ASKER_PREFIX}UNKNOWN"));
            return self.set_reply_aside(&parcel, nowhere, &unfit);
        };
        match self.put_reply(&question, &parcel) {
            Ok(()) => {}
            Err(Failure::Wait(cause)) => return Err(cause),
            Err(Failure::Never(unfit)) => {
                self.set_reply_aside(&parcel, question.reply_to.clone(), &unfit)?
            }
        }
        let commit = |broker: &mut Broker, session| broker.commit(session);
        self.client.change(commit).map_err(|it| it.to_string())?;
        if !parcel.is_report() {
            self.count_as_receipt(&question, is_certain);
        }
        if !parcel.is_report() || feedback == Some(Feedback::EXPIRATION) {
            self.client
                .with(|broker, _| broker.note_answered(self.peer, question.delivery));
        }
        Ok(())
    }

    /// Also undoes what the parcel has only by echoing its request.
    fn quoted(&self, parcel: &mut Parcel) -> Option<Quoted> {
        let store = self.client.with(|broker, _| broker.store().0);
        let exactly = |id: Option<DeliveryId>| {
            let number = id.filter(|id| id.store == store)?.number;
            self.question(Quote::Delivery(number), |_| true)
        };
        let request = parcel
            .text(header::REQUEST_ID)
            .and_then(|id| id.parse().ok());
        let exact = match request {
            Some(_) => Some(exactly(request)?),
            None => exactly(parcel.delivery_id()).inspect(|_| parcel.drop_own_headers()),
        };
        let key = parcel.correlation_id.as_deref().map(ids::stand_in);
        let is_certain = exact.is_some();
        let question = exact.or_else(|| {
            let quote = Quote::Id(key.as_deref()?);
            // A request's correlation id is often the message id of an earlier datagram.
            let request = self.question(quote, |it| it.is_request && !parcel.is_report());
            request.or_else(|| self.question(quote, |_| true))
        })?;
        if question.correlation_id.is_some() && key == question.correlation_key {
            parcel.correlate(question.correlation_id.as_deref());
        }
        Some(Quoted {
            question,
            is_certain,
        })
    }

    fn question(&self, quote: Quote<'_>, fits: impl Fn(&Question) -> bool) -> Option<Question> {
        self.client
            .with(|broker, _| broker.question(self.peer, quote, fits).cloned())
    }

    fn put_reply(&mut self, question: &Question, parcel: &Parcel) -> Result<(), Failure> {
        let mut message = parcel.unpack_reply(question.is_plain_mq, self.client.now())?;
        if parcel.origin().is_none() && parcel.header(header::MESSAGE_TYPE).is_none() {
            message.envelope.kind = MessageType::REPLY;
        }
        let open = |broker: &mut Broker, session| {
            broker.check_reply_path(&question.reply_to, &question.user)?;
            let handle = broker.open(session, &question.reply_to, Access::OUTPUT)?;
            Ok::<_, Refusal>((handle, broker.is_temporary_queue(handle)))
        };
        let (handle, is_temporary) = self.client.with(open)?;
        message.envelope.persistent &= !is_temporary;
        let outcome = self.put("", handle, parcel, message);
        self.client.with(|broker, _| broker.close(handle));
        match outcome {
            // One requester's queue must not hold up the replies for all others.
            Err(refusal @ (Refusal::QueueFull { .. } | Refusal::PutInhibited(_))) => {
                Err(Unfit::new(refusal.reason(), refusal).into())
            }
            outcome => Ok(outcome.map(drop)?),
        }
    }

    fn count_as_receipt(&mut self, question: &Question, is_certain: bool) {
        let settle = |broker: &mut Broker, session| {
            let (store, number) = (broker.store().0, question.delivery);
            let receipt = Receipt {
                peer: Arc::clone(self.peer),
                message_id: question.message_id,
                delivery_id: Some(DeliveryId { store, number }),
            };
            Ok(match is_certain {
                true => broker.receipt(session, receipt),
                false => broker.presume_receipt(session, receipt),
            })
        };
        _ = self.client.change(settle);
    }

    /// Without a dead-letter queue, one stray reply would hold up all others for good.
    fn set_reply_aside(&mut self, parcel: &Parcel, to: Address, unfit: &Unfit) -> Result<(), Hold> {
        let drops = |broker: &mut Broker, _| broker.manager().dead_letter_queue.is_none();
        self.set_aside(parcel, to, unfit, self.client.with(drops))
    }
}
