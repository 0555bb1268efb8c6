//! Values as descriptors write them.

use std::time::Duration;

use crate::config::diagnostics::quoted;
use crate::config::values::{COUNT, DURATION_MAX, choice};

pub(super) fn number(text: &str, least: i64, most: i64) -> Result<i64, String> {
    let number = text
        .parse()
        .ok()
        .filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| {
        let range = match most {
            i64::MAX => format!("of at least {least}"),
            _ => format!("from {least} to {most}"),
        };
        format!("{} is not a whole number {range}", quoted(text))
    })
}

/// -1 is "not set".
fn optional(text: &str, most: i64) -> Result<Option<u64>, String> {
    Ok(number(text, -1, most)?.try_into().ok())
}

/// Descriptors say "no limit" with Java's largest numbers.
pub(super) fn count(text: &str) -> Result<Option<u32>, String> {
    Ok(optional(text, i64::MAX)?.map(|count| count.min((*COUNT.end()).into()) as u32))
}

pub(super) fn milliseconds(text: &str) -> Result<Option<Duration>, String> {
    Ok(optional(text, i64::MAX)?.map(|time| Duration::from_millis(time).min(DURATION_MAX)))
}

pub(super) fn seconds(text: &str) -> Result<Option<Duration>, String> {
    Ok(optional(text, i64::MAX)?.map(|time| Duration::from_secs(time).min(DURATION_MAX)))
}

pub(super) fn time_to_deliver(text: &str) -> Result<Option<Duration>, String> {
    milliseconds(text).map_err(|message| format!("{message}; schedules are not supported"))
}

pub(super) fn priority(text: &str) -> Result<Option<u8>, String> {
    Ok(optional(text, 9)?.map(|priority| priority as u8))
}

pub(super) fn boolean(text: &str) -> Result<bool, String> {
    choice(
        text,
        &[("true", true), ("false", false), ("1", true), ("0", false)],
    )
}
