//! How a cluster spreads a queue's or a topic's messages. A single gateway makes no use of it.

use std::time::Duration;

use super::table::{Entry, Table};
use crate::broker::definitions::{Balance, Distribution, TopicDefinition};
use crate::config::catalog::{Catalog, TOPIC_TEMPLATE};
use crate::config::diagnostics::{Report, quoted};
use crate::config::values;

const DETAILS: [&str; 4] = [
    "balance",
    "forward_delay",
    "prefer_local",
    "prefer_consumers",
];
const BALANCES: [(&str, Balance); 2] = [
    ("round-robin", Balance::RoundRobin),
    ("random", Balance::Random),
];

/// What the table leaves out stays as a descriptor has set it.
pub(super) fn read_for_queue(
    table: &mut Table<'_>,
    distribution: &mut Option<Distribution>,
    report: &mut Report,
) {
    let mut is_distributed = distribution.is_some();
    table.update_switch("distributed", &mut is_distributed, report);
    *distribution = is_distributed.then(|| distribution.unwrap_or_default());
    let Some(distribution) = distribution else {
        for key in DETAILS {
            table.refuse(
                key,
                report,
                format!("{key} goes only with distributed = true"),
            );
        }
        return;
    };
    if let Some(balance) = table.read("balance", report, |text| values::choice(text, &BALANCES)) {
        distribution.balance = balance.value;
    }
    if let Some(delay) = table.read("forward_delay", report, forward_delay) {
        distribution.forward_delay = delay.value;
    }
    table.update_switch("prefer_local", &mut distribution.prefers_local, report);
    table.update_switch(
        "prefer_consumers",
        &mut distribution.prefers_consumers,
        report,
    );
}

fn forward_delay(text: &str) -> Result<Option<Duration>, String> {
    if text.trim().eq_ignore_ascii_case("never") {
        return Ok(None);
    } else if humantime::parse_duration(text.trim()).is_ok_and(|delay| delay.is_zero()) {
        return Ok(Some(Duration::ZERO));
    }
    let delay = values::duration(text).map_err(|flaw| format!("{flaw}; or write \"never\""));
    delay.map(Some)
}

/// A new topic has its name as its string.
pub(super) fn define_topic(entry: &Entry<'_>, catalog: &mut Catalog, report: &mut Report) {
    let topics = &mut catalog.definitions.topics;
    let name = values::object_name(entry.key).and_then(|name| {
        match topics.iter().find(|(_, topic)| topic.string == name) {
            Some((other, _)) if !topics.contains_key(&name) => Err(format!(
                "this is the string of the topic {}: use that name",
                quoted(other)
            )),
            _ => Ok(name),
        }
    });
    let (Some(name), Some(mut table)) =
        (report.accept(&entry.key_place, name), entry.table(report))
    else {
        return;
    };
    let new = TopicDefinition {
        string: name.value.clone(),
        ..topics.get(TOPIC_TEMPLATE).cloned().unwrap_or_default()
    };
    let topic = topics.entry(name.value).or_insert(new);
    if table.has("partitioned") {
        topic.rules.get_or_insert_default().is_partitioned = table.switch("partitioned", report);
    }
    table.entry("partitioned");
    for inner in table.entries().filter(|inner| !table.knows(inner.key)) {
        match inner.as_table() {
            Some(_) => report.error(&inner.key_place, "a name with dots needs quotes"),
            None => table.check_known(&inner, report),
        }
    }
}
