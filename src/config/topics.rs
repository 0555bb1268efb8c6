//! MQTT's rules for topic names and filters.

use super::diagnostics::quoted;

const SHARED_PREFIX: &str = "$share/";

pub(super) fn topic(text: &str) -> Result<String, String> {
    check_string(text)?;
    if text.contains(['+', '#']) || text.starts_with(SHARED_PREFIX) {
        let text = quoted(text);
        return Err(format!(
            "{text} is a filter: a topic to publish on has no +, # or $share/"
        ));
    }
    Ok(text.to_owned())
}

pub(super) fn filter(text: &str) -> Result<String, String> {
    check_string(text)?;
    let invalid = |reason| Err(format!("{} is not a topic filter: {reason}", quoted(text)));
    let Some(filter) = unshared(text) else {
        return invalid("write a shared subscription as $share/GROUP/FILTER");
    };
    let mut levels = filter.split('/').peekable();
    while let Some(level) = levels.next() {
        if level.len() > 1 && level.contains(['+', '#']) {
            return invalid("+ and # must each fill a whole level");
        }
        if level == "#" && levels.peek().is_some() {
            return invalid("# must be the last level");
        }
    }
    Ok(text.to_owned())
}

fn check_string(text: &str) -> Result<(), String> {
    if text.is_empty() || text.len() > usize::from(u16::MAX) || text.contains(char::is_control) {
        return Err("an MQTT topic has 1 to 65535 bytes and no control characters".into());
    }
    Ok(())
}

/// The filter without its `$share/GROUP/`; nothing if that prefix is malformed.
fn unshared(text: &str) -> Option<&str> {
    let Some(shared) = text.strip_prefix(SHARED_PREFIX) else {
        return Some(text);
    };
    let (group, filter) = shared.split_once('/')?;
    (!group.is_empty() && !group.contains(['+', '#']) && !filter.is_empty()).then_some(filter)
}

/// Whether some topic matches both valid filters. A topic is a filter that matches itself.
pub(super) fn overlap(left: &str, right: &str) -> bool {
    let [left, right] = [left, right].map(|text| unshared(text).unwrap_or(text));
    // A leading wildcard does not match a topic that begins with $.
    if left.starts_with('$') != right.starts_with('$') {
        return false;
    }
    let (mut left, mut right) = (left.split('/'), right.split('/'));
    loop {
        match (left.next(), right.next()) {
            (Some("#"), _) | (_, Some("#")) | (None, None) => return true,
            (Some(one), Some(other)) if one == other || one == "+" || other == "+" => {}
            _ => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_overlap_when_one_topic_can_match_both() {
        for (left, right, expected) in [
            ("a/+", "+/b", true),
            ("a/#", "a", true),
            ("$share/g/a/+", "a/b", true),
            ("a/+", "a", false),
            ("a/+", "a/b/c", false),
            ("a/b", "a/c", false),
            ("#", "$SYS/load", false),
        ] {
            assert_eq!(overlap(left, right), expected, "{left} {right}");
            assert_eq!(overlap(right, left), expected, "{right} {left}");
        }
    }

    #[test]
    fn wildcards_must_fill_a_level() {
        for text in ["#", "+/+", "/a//#", "$share/g/#"] {
            assert_eq!(filter(text).as_deref(), Ok(text));
        }
        for text in ["", "a#", "a/#/b", "a+/b", "$share/g", "$share/+/a", "a\0"] {
            assert!(filter(text).is_err(), "{text}");
        }
    }
}
