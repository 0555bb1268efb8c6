//! What a message says about the units that it belongs to.

use mqgate_codecs::jms::{
    IS_UNIT_OF_WORK_END, REDELIVERY_LIMIT, UNIT_OF_ORDER, UNIT_OF_WORK, UNIT_OF_WORK_SEQUENCE,
    Value,
};
use mqgate_codecs::mq::{Grouping, Id, MessageFlags, MessageType};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::selection::Subject;
use super::{Content, Message};

/// Names stay in memory for as long as their messages wait.
const NAME_LENGTH_MAX: usize = 256;

/// Stored by position.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Units {
    pub order: Option<String>,
    pub work: Option<Part>,
    pub redelivery_limit: Option<u32>,
}

/// Of a unit of work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub unit: String,
    /// From 1. Zero if the message has no such number.
    /// Below `u32::MAX`, for which a queue's index has no room.
    pub sequence: u32,
    pub is_end: bool,
}

impl Part {
    /// The part as a member of an MQ group.
    pub fn grouping(&self) -> Grouping {
        let name = self.unit.as_bytes();
        let mut flags = MessageFlags::IN_GROUP;
        flags.set(MessageFlags::LAST_IN_GROUP, self.is_end);
        Grouping {
            // Long names often differ only at their ends.
            group_id: if name.len() <= Id::NONE.0.len() {
                Id::new(name)
            } else {
                Id::new(digest(&SHA256, name).as_ref())
            },
            sequence: self.sequence.try_into().unwrap_or(i32::MAX),
            flags,
            ..Grouping::default()
        }
    }
}

/// A longer name is known by its beginning and its hash.
fn unit_name(text: String) -> Option<String> {
    if text.len() <= NAME_LENGTH_MAX {
        return Some(text).filter(|text| !text.is_empty());
    }
    let beginning: String = text.chars().take(32).collect();
    let hash = hex::encode(digest(&SHA256, text.as_bytes()));
    Some(format!("{beginning}...{hash}"))
}

impl Message {
    /// `order_by` names the property that stands in for a unit of order. Reports and dead letters
    /// belong to no unit, though they may hold the properties of a message that did.
    pub fn units(&self, order_by: Option<&str>) -> Units {
        let envelope = &self.envelope;
        let has_no_properties =
            matches!(&self.content, Content::OpenWire(it) if it.properties.is_empty());
        if (has_no_properties && order_by.is_none())
            || envelope.kind == MessageType::REPORT
            || (self.is_in_transit() && envelope.destination.is_none())
        {
            return Units::default();
        }
        let subject = Subject::of(self, 0);
        let text = |name| unit_name(subject.value(name)?.to_text());
        let number = |name| u32::try_from(subject.value(name)?.to_i64()?).ok();
        let work = text(UNIT_OF_WORK).map(|unit| Part {
            unit,
            sequence: number(UNIT_OF_WORK_SEQUENCE)
                .filter(|it| *it < u32::MAX)
                .unwrap_or(0),
            is_end: match subject.value(IS_UNIT_OF_WORK_END) {
                Some(Value::Boolean(is_end)) => is_end,
                Some(Value::String(word)) => word.eq_ignore_ascii_case("true"),
                _ => false,
            },
        });
        Units {
            order: text(UNIT_OF_ORDER).or_else(|| text(order_by.filter(|_| work.is_none())?)),
            work,
            redelivery_limit: number(REDELIVERY_LIMIT),
        }
    }

    /// What a selector means by the name.
    pub fn value(&self, name: &str) -> Option<Value> {
        Subject::of(self, 0).value(name)
    }
}
