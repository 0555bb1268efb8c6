//! The way back to a sender on a peer, for replies, reports and receipts.

use std::time::Duration;

use mqgate_codecs::mq::{Feedback, Id, MessageType, Reason, ReportOptions};
use tracing::warn;

use super::invitations::DISTANT_REPORTS;
use super::mapping::{Parcel, Unfit, header, ids};
use crate::broker::{ASKER_PREFIX, Asker, Delivery, Settlement};
use crate::engine::Engine;
use crate::message::{Address, Message};

/// It doubles each time, so an answer is tried for 17 minutes.
const REFUSAL_DELAY: Duration = Duration::from_secs(1);
const REFUSALS_MAX: u32 = 10;

/// The random part of an asker's name, which must fit MQ's 48 characters.
pub type Secret = [u8; 16];

/// If the sender can be answered, gives the message a reply queue that leads to it.
pub fn admit(
    parcel: &Parcel,
    message: &mut Message,
    secret: Secret,
    new_id: impl FnOnce() -> Id,
) -> Option<Asker> {
    let address = |text: Option<&str>| text.filter(|it| !it.is_empty()).map(str::to_owned);
    let reply_to = address(parcel.reply_to.as_deref());
    let report_to = address(parcel.text(header::REPORT_TO));
    let receipt_to = address(parcel.text(header::RECEIPT_TO));
    let (envelope, origin) = (&mut message.envelope, parcel.origin());
    if origin.is_some() {
        // That gateway writes the COA itself, and the COD when it has a receipt.
        envelope.reports -= ReportOptions::COA_WITH_FULL_DATA;
        if receipt_to.is_none() {
            envelope.reports -= ReportOptions::COD_WITH_FULL_DATA;
        }
        if reply_to.is_none() && report_to.is_none() {
            envelope.reports -= DISTANT_REPORTS;
        }
    } else if reply_to.is_some() && parcel.header(header::MESSAGE_TYPE).is_none() {
        envelope.kind = MessageType::REQUEST;
    }
    if envelope.kind == MessageType::REQUEST && reply_to.is_none() {
        envelope.kind = MessageType::DATAGRAM;
    }
    if reply_to.is_none() && report_to.is_none() && receipt_to.is_none() {
        return None;
    }
    let name = format!("{ASKER_PREFIX}{}", hex::encode_upper(secret));
    envelope.reply_to = Address::local(&name);
    envelope.message_id = envelope.message_id.some().unwrap_or_else(new_id);
    let data = parcel.correlation_data.as_deref();
    let data = data.or(parcel.correlation_id.as_deref().map(str::as_bytes));
    Some(Asker {
        name,
        local_id: envelope.message_id,
        reply_to,
        report_to,
        receipt_to,
        message_id: parcel.text(header::MESSAGE_ID).map(str::to_owned),
        correlation_data: data.filter(|_| origin.is_none()).map(<[u8]>::to_vec),
        origin: origin.map(|id| id.to_string()),
    })
}

/// Makes the parcel of an answer into what the asker expects, and gives its address.
pub fn readdress(asker: &Asker, answer: &Message, parcel: &mut Parcel) -> Result<String, Unfit> {
    let envelope = &answer.envelope;
    let is_report = envelope.kind == MessageType::REPORT;
    if let Some(address) = &asker.receipt_to
        && is_report
        && envelope.feedback == Feedback::COD
    {
        *parcel = receipt(asker, parcel);
        return Ok(address.clone());
    }
    let knows_message_id = asker.message_id.is_some() && is_report;
    match (&asker.correlation_data, &asker.message_id) {
        // An MQ application answers with the message id, or with 24 bytes of the correlation id.
        (Some(data), _) if !knows_message_id => {
            parcel.correlate(Some(&ids::from_data(data)));
            parcel.correlation_data = Some(data.clone().into());
        }
        (_, Some(id)) if envelope.correlation_id == asker.local_id => parcel.correlate(Some(id)),
        _ => {}
    }
    parcel.add_text(header::REQUEST_ID, asker.origin.as_deref());
    let (reply_to, report_to) = (asker.reply_to.clone(), asker.report_to.clone());
    let address = if is_report {
        report_to.or(reply_to)
    } else {
        reply_to.or(report_to)
    };
    address.ok_or_else(|| Unfit::new(Reason::MISSING_REPLY_TO_Q, "its asker wants only a receipt"))
}

fn receipt(asker: &Asker, report: &Parcel) -> Parcel {
    let mut receipt = Parcel::default();
    receipt.correlate(asker.message_id.as_deref());
    let id = asker.origin.as_deref();
    receipt.add_text(header::DELIVERY_ID, id.or(report.text(header::DELIVERY_ID)));
    receipt
}

pub fn find(engine: &Engine, peer: &str, answer: &Message) -> Result<Asker, Unfit> {
    let found = engine.with(|broker| {
        let (known, asker) = broker.asker(&answer.envelope.destination.as_ref()?.queue)?;
        (known == peer).then(|| asker.clone())
    });
    found.ok_or_else(|| {
        Unfit::new(
            Reason::UNKNOWN_OBJECT_NAME,
            "its asker is not known any more",
        )
    })
}

/// An asker that can expect little more is soon forgotten.
pub fn note_sent(engine: &Engine, answer: &Message) {
    let envelope = &answer.envelope;
    let name = envelope.destination.as_ref().map_or("", |it| &it.queue);
    let is_last_word = |asker: &Asker| match (envelope.kind, envelope.feedback) {
        (MessageType::REPORT, Feedback::COD) => asker.reply_to.is_none(),
        (MessageType::REPORT, feedback) => feedback == Feedback::EXPIRATION,
        _ => true,
    };
    engine.with(|broker| {
        if broker
            .asker(name)
            .is_some_and(|(_, asker)| is_last_word(asker))
        {
            broker.note_asker_answered(name);
        }
    });
}

/// An asker chooses its own address, so a refusal there must not hold up the answers for others.
pub fn after_refusal(delivery: &Delivery, cause: &str) -> Settlement {
    if delivery.backout_count < REFUSALS_MAX {
        let delay = Some(REFUSAL_DELAY * (1 << delivery.backout_count));
        return Settlement::Returned { delay };
    }
    warn!(delivery = %delivery.id, ?cause, "an answer cannot be sent");
    Settlement::Undeliverable(Reason::PUBLICATION_FAILURE)
}
