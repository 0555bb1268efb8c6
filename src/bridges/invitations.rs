//! Tells a message's consumer on a peer where its receipt, replies and reports go.

use std::time::Duration;

use mqgate_codecs::mq::{MessageType, ReportOptions};
use tokio::sync::watch;
use tokio::time::timeout;

use super::mapping::{Parcel, header, ids};
use super::publisher::Publisher;
use crate::broker::{Delivery, Question};
use crate::config::{Cod, OutboundRoute};
use crate::message::{Message, Report, parse_id};

/// Those that only the far side can make.
pub const DISTANT_REPORTS: ReportOptions = ReportOptions::EXCEPTION_WITH_FULL_DATA
    .union(ReportOptions::EXPIRATION_WITH_FULL_DATA)
    .union(ReportOptions::PAN)
    .union(ReportOptions::NAN);
const LISTENING_PATIENCE: Duration = Duration::from_secs(1);

/// One of the gateway's own addresses on a peer.
#[derive(Clone)]
pub struct Inbox {
    pub name: String,
    pub is_listening: watch::Receiver<bool>,
}

/// A route has none that it cannot tell consumers of.
#[derive(Clone, Default)]
pub struct Inboxes {
    pub receipts: Option<Inbox>,
    pub replies: Option<Inbox>,
}

impl Inboxes {
    pub fn for_route<P: Publisher>(&self, route: &OutboundRoute<P::Target>) -> Self {
        Self {
            receipts: self.receipts.clone().filter(|_| route.cod == Cod::Receipt),
            replies: self
                .replies
                .clone()
                .filter(|_| P::has_headers(&route.target)),
        }
    }

    /// What is sent before the gateway listens for it could be lost. Says what cannot be heard.
    pub async fn deaf_to(&mut self, window: &[Delivery]) -> Option<String> {
        let any = |test: fn(&Message) -> bool| window.iter().any(|one| test(&one.message));
        for (what, inbox, is_needed) in [
            ("receipts", &mut self.receipts, any(invites_receipt)),
            ("replies", &mut self.replies, any(invites_answer)),
        ] {
            if let Some(inbox) = inbox.as_mut().filter(|_| is_needed) {
                let listening = inbox.is_listening.wait_for(|is_listening| *is_listening);
                if !matches!(timeout(LISTENING_PATIENCE, listening).await, Ok(Ok(_))) {
                    return Some(format!("{what} cannot be received yet"));
                }
            }
        }
        None
    }

    pub fn receipt_to(&self) -> Option<&str> {
        self.receipts.as_ref().map(|inbox| &*inbox.name)
    }

    /// Gives what the broker must remember in order to know the answers.
    pub fn invite(&self, message: &Message, parcel: &mut Parcel) -> Option<Question> {
        let envelope = &message.envelope;
        let message_key = ids::stand_in(parcel.text(header::MESSAGE_ID)?);
        let inbox = self.replies.as_ref().filter(|_| invites_answer(message));
        // A receipt quotes the id as its sender knew it, which need not be the one here.
        let has_foreign_id = parse_id(&message_key) != Some(envelope.message_id);
        if inbox.is_none() && !(has_foreign_id && parcel.header(header::RECEIPT_TO).is_some()) {
            return None;
        }
        let question = Question {
            delivery: parcel.delivery_id()?.number,
            message_id: envelope.message_id,
            message_key,
            correlation_key: parcel.correlation_id.clone(),
            correlation_id: parcel.text(header::CORRELATION_ID).map(str::to_owned),
            reply_to: envelope.reply_to.clone(),
            user: envelope.identity.user.name(),
            is_request: envelope.kind == MessageType::REQUEST,
            is_plain_mq: message.is_plain_mq(),
        };
        let address = inbox.map(|inbox| inbox.name.clone());
        if !question.is_request {
            parcel.add_text(header::REPORT_TO, address.as_deref());
        } else if address.is_some() {
            parcel.reply_to = address;
            // Responders on these protocols echo the correlation id, and MQ expects the message id.
            if parcel.correlation_id.is_none() {
                parcel.correlation_id = Some(question.message_key.clone());
                parcel.add(header::CORRELATION_ID, Some("".into()));
            }
        }
        Some(question)
    }
}

fn invites_receipt(message: &Message) -> bool {
    message.asks_for(Report::Delivery)
}

fn invites_answer(message: &Message) -> bool {
    let envelope = &message.envelope;
    let expects =
        envelope.kind == MessageType::REQUEST || envelope.reports.intersects(DISTANT_REPORTS);
    expects && !envelope.reply_to.queue.is_empty()
}
