//! Real messages for the model's numbers, and back.

use std::collections::BTreeSet;

use mqgate_codecs::jms::Xid;
use mqgate_codecs::mq::{MessageType, ReportOptions};

use super::model::{Item, Key, Sent, Survivors};
use super::promise::{Promise, require};
use crate::broker::records::Head;
use crate::broker::tests::rig::{Build, DEAD, OUT, Q, REPLIES, text, text_of};
use crate::message::Message;
use crate::store::Entry;

/// Some span several sectors, and several frames.
fn body(number: usize) -> String {
    let length = if number % 11 == 3 { 300 } else { number % 17 };
    format!("{number} ").repeat(1 + length)
}

pub fn message(number: usize, sent: Sent) -> Message {
    let mut reports = ReportOptions::EXPIRATION_WITH_DATA | ReportOptions::EXCEPTION_WITH_DATA;
    reports.set(ReportOptions::COA_WITH_DATA, sent.asks_coa);
    reports.set(ReportOptions::COD_WITH_DATA, sent.asks_cod);
    let message = text(&body(number))
        .asking(reports)
        .priority(number as i32 % 3)
        .with(|it| (it.persistent, it.expires_at) = (sent.persistent, sent.expires_at));
    match sent.key {
        Key::None => message,
        Key::Order(name) => message.keyed(&name.to_string()),
        Key::Part { unit, sequence, of } => {
            message.part_of(&unit.to_string(), sequence as i32, sequence == of)
        }
    }
}

/// The copies of a publication have its number and those that follow it.
pub fn item(message: &Message, queue: &str, subscriptions: &[String]) -> Item {
    let (text, envelope) = (text_of(message), &message.envelope);
    let number = text.split(' ').next().unwrap().parse().unwrap();
    if envelope.kind == MessageType::REPORT {
        require!(
            Promise::TrueReports,
            queue == REPLIES,
            "a report of {number} is on {queue}"
        );
        return Item::Report(number, envelope.feedback.0);
    }
    require!(
        Promise::Durable,
        text == body(number),
        "{number} has become {text:?}"
    );
    match (queue, &envelope.dead_letter) {
        (DEAD, Some(letter)) => Item::DeadLetter(number, letter.reason.0),
        (Q | OUT, None) => Item::Message(number),
        _ => Item::Message(number + subscriptions.iter().position(|it| it == queue).unwrap()),
    }
}

/// The messages in the journal. Only this shows those that a queue hides.
pub fn survivors(entries: &[Entry], branches: &[Xid], subscriptions: &[String]) -> Survivors {
    let heads = Vec::from_iter(entries.iter().map(|it| Head::decode(&it.head).unwrap()));
    let mut in_doubt = BTreeSet::new();
    for head in &heads {
        if let Head::Prepared(record) = head {
            in_doubt.extend(record.puts.iter().map(|(_, entry)| *entry));
        }
    }
    let items = entries
        .iter()
        .zip(&heads)
        .filter_map(|(entry, head)| match head {
            Head::Message { queue, .. } if !in_doubt.contains(&entry.id.0) => Some(item(
                &Message::from_stored(&entry.body).unwrap(),
                queue,
                subscriptions,
            )),
            _ => None,
        });
    Survivors {
        items: items.collect(),
        branches: branches.iter().map(|xid| xid.format as u32).collect(),
    }
}

pub fn xid(branch: u32) -> Xid {
    Xid {
        format: branch as i32,
        ..crate::broker::tests::xa::xid()
    }
}
