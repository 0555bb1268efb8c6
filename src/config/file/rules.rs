//! A queue's settings for order, redelivery and expiry.

use super::table::Table;
use crate::broker::definitions::{Definitions, DeliveryRules, ExpirationPolicy};
use crate::config::diagnostics::{Report, quoted};
use crate::config::source::Placed;
use crate::config::values;

/// Gives the error queue that the table names. It can be checked only when all are defined.
pub(super) fn read(
    table: &mut Table<'_>,
    rules: &mut DeliveryRules,
    report: &mut Report,
) -> Option<Placed<String>> {
    table.update_switch("unit_of_work", &mut rules.unit_of_work, report);
    if let Some(property) = table.read("order_by", report, property_name) {
        rules.order_by = Some(property.value);
    }
    for (key, time) in [
        (
            "incomplete_work_expiration",
            &mut rules.incomplete_work_expiry,
        ),
        ("redelivery_delay", &mut rules.redelivery_delay),
        ("time_to_deliver", &mut rules.time_to_deliver),
    ] {
        *time = table
            .read(key, report, values::duration)
            .map(|time| time.value)
            .or(*time);
    }
    if !rules.unit_of_work {
        let message = "incomplete_work_expiration goes only with unit_of_work = true";
        table.refuse("incomplete_work_expiration", report, message);
    }
    let count = |text: &str| values::number(text, values::COUNT);
    if let Some(limit) = table.read("redelivery_limit", report, count) {
        rules.redelivery_limit = Some(limit.value);
    }
    let policies = [
        ("discard", ExpirationPolicy::Discard),
        ("log", ExpirationPolicy::Log),
        ("redirect", ExpirationPolicy::Redirect),
    ];
    if let Some(policy) = table.read("expiration_policy", report, |text| {
        values::choice(text, &policies)
    }) {
        rules.expiration_policy = policy.value;
    }
    let error_queue = table.read("error_queue", report, values::object_name)?;
    rules.error_queue = Some(error_queue.value.clone());
    Some(error_queue)
}

pub(super) fn check_error_queue(
    queue: &str,
    name: &Placed<String>,
    definitions: &Definitions,
    report: &mut Report,
) {
    let fault = match definitions.queues.get(&name.value) {
        _ if name.value == queue => "is the queue itself",
        Some(found) if found.rules.unit_of_work => {
            "has unit_of_work = true, and would hide the parts of an incomplete unit"
        }
        None if !definitions.aliases.contains_key(&name.value) => "is not defined",
        _ => return,
    };
    report.error(
        &name.place,
        format!("error queue {} {fault}", quoted(&name.value)),
    );
}

fn property_name(text: &str) -> Result<String, String> {
    let name = text.trim();
    if name.is_empty() || name.contains(char::is_control) {
        return Err(format!("{} is not the name of a property", quoted(text)));
    }
    Ok(name.to_owned())
}
