//! What a route says of its local end: the queue or topic, its selector, and the body.

use std::sync::Arc;

use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::jms::Selector;
use mqgate_codecs::mq::LONG_STRING_LENGTH_MAX;

use super::table::Table;
use crate::broker::definitions::Definitions;
use crate::broker::{TopicFilter, Wildcards};
use crate::config::catalog::defined;
use crate::config::diagnostics::Report;
use crate::config::{Body, Filter, InboundRoute, Local, Unmatched, values};

pub(super) const KEYS: [&str; 4] = ["body", "ccsid", "selector", "unmatched"];
const BODIES: &[(&str, Body)] = &[
    ("auto", Body::Auto),
    ("text", Body::Text),
    ("bytes", Body::Bytes),
    ("mqstr", Body::Mqstr(Ccsid::UTF_8)),
];
const UNMATCHED: &[(&str, Unmatched)] = &[
    ("dead-letter", Unmatched::DeadLetter),
    ("drop", Unmatched::Drop),
];

pub(super) struct LocalEnd {
    pub local: Option<Local>,
    pub body: Body,
    pub filter: Filter,
}

impl LocalEnd {
    pub fn route_from<Source>(self, source: Option<Source>) -> Option<InboundRoute<Source>> {
        Some(InboundRoute {
            source: source?,
            local: self.local?,
            body: self.body,
            filter: self.filter,
        })
    }
}

pub(super) fn read(
    route: &mut Table<'_>,
    mut end: Table<'_>,
    is_outbound: bool,
    definitions: &Definitions,
    report: &mut Report,
) -> LocalEnd {
    let is_topic = end.has("topic");
    let local = if is_topic {
        end.refuse(
            "queue",
            report,
            "a route's local end is a queue or a topic, not both",
        );
        end.read("topic", report, |text| topic(text, is_outbound))
    } else {
        end.entry("topic");
        end.require("queue", report, |name| {
            defined("queue", name, &definitions.queues).map(|_| Local::Queue(name.to_owned()))
        })
    };
    end.finish(report);
    LocalEnd {
        local: local.map(|local| local.value),
        body: body(route, is_outbound, report),
        filter: filter(route, is_topic && is_outbound, definitions, report),
    }
}

fn topic(text: &str, is_filter: bool) -> Result<Local, String> {
    let (text, wildcards) = (text.to_owned(), Wildcards::Levels);
    let topic = TopicFilter { text, wildcards };
    if !(1..=LONG_STRING_LENGTH_MAX).contains(&topic.text.len()) {
        Err(format!(
            "a topic string has 1 to {LONG_STRING_LENGTH_MAX} bytes"
        ))
    } else if !is_filter && !topic.is_literal() {
        Err("a topic to publish on has no + or # level".to_owned())
    } else {
        Ok(Local::Topic(topic.text))
    }
}

fn body(route: &mut Table<'_>, is_outbound: bool, report: &mut Report) -> Body {
    let body = route.read("body", report, |text| match values::choice(text, BODIES)? {
        Body::Mqstr(_) if is_outbound => {
            Err("mqstr applies only to a route from a peer".to_owned())
        }
        body => Ok(body),
    });
    let body = body.map(|body| body.value).unwrap_or_default();
    let coded = route.read("ccsid", report, |text| match text.parse().map(Ccsid) {
        _ if !matches!(body, Body::Mqstr(_)) => Err("ccsid needs body = \"mqstr\"".to_owned()),
        Ok(ccsid) if ccsid.is_supported() => Ok(Body::Mqstr(ccsid)),
        _ => Err("this is not the number of a supported character set, such as 37".to_owned()),
    });
    coded.map_or(body, |body| body.value)
}

fn filter(
    route: &mut Table<'_>,
    is_subscription: bool,
    definitions: &Definitions,
    report: &mut Report,
) -> Filter {
    let leaves_messages = route.has("selector") && !is_subscription;
    let unmatched = route.read("unmatched", report, |text| match leaves_messages {
        true => values::choice(text, UNMATCHED),
        false => {
            Err("unmatched needs a selector, on a route that starts at no local topic".to_owned())
        }
    });
    let unmatched = unmatched.map(|choice| choice.value).unwrap_or_default();
    let has_no_place = leaves_messages
        && unmatched == Unmatched::DeadLetter
        && definitions.manager.dead_letter_queue.is_none();
    let selector = route.read("selector", report, |text| match has_no_place {
        true => Err(
            "there is no dead-letter queue for what this does not match: \
            set DEADQ, or unmatched = \"drop\""
                .to_owned(),
        ),
        false => Selector::parse(text).map_err(|cause| cause.to_string()),
    });
    Filter {
        selector: selector.map(|selector| Arc::new(selector.value)),
        unmatched,
    }
}

/// Where a route's publications wait. The name lasts while the route's ends stay the same.
pub(super) fn topic_queue(topic: &str, peer: &str, target: &[&str]) -> String {
    let route = [&[topic, peer], target].concat().join("\0");
    format!("MQGATE.TOPIC.{:08X}", crc32fast::hash(route.as_bytes()))
}
