//! The rules for single values, written once for MQSC, TOML and flags.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::diagnostics::quoted;
use crate::message::MESSAGE_LENGTH_MAX;

pub(super) const COUNT: RangeInclusive<u32> = 0..=999_999_999;
pub(super) const MESSAGE_LENGTH: RangeInclusive<u32> = 0..=MESSAGE_LENGTH_MAX;
pub(super) const DURATION_MAX: Duration = Duration::from_secs(3650 * 24 * 60 * 60);

/// The name of a queue or a queue manager.
pub(crate) fn object_name(text: &str) -> Result<String, String> {
    name(text, 48, "./_%")
}

pub(super) fn channel_name(text: &str) -> Result<String, String> {
    name(text, 20, "./_%")
}

pub(super) fn peer_name(text: &str) -> Result<String, String> {
    name(text, 48, "_-")
}

pub(super) fn member_name(text: &str) -> Result<String, String> {
    name(text, 63, "._-")
}

/// The name of a queue or topic, which may be generic.
pub(super) fn profile(text: &str) -> Result<String, String> {
    name(text, 48, "./_%*?")
}

pub(super) fn channel_profile(text: &str) -> Result<String, String> {
    name(text, 20, "./_%*")
}

/// Also of a group.
pub(super) fn user_name(text: &str) -> Result<String, String> {
    if (1..=1024).contains(&text.len()) && text.trim() == text && !text.contains(char::is_control) {
        return Ok(text.to_owned());
    }
    Err(format!(
        "{} is not a valid name for a user or group",
        quoted(text)
    ))
}

pub(super) fn path(directory: &Path, text: &str) -> Result<PathBuf, String> {
    if text.is_empty() || text.contains(char::is_control) {
        return Err("a path cannot be empty or hold control characters; \
            put one with backslashes in 'single quotes'"
            .to_owned());
    }
    // A fuzzer must not read whichever file it happens to name.
    Ok(directory.join(if cfg!(fuzzing) { "absent" } else { text }))
}

fn name(text: &str, length_max: usize, punctuation: &str) -> Result<String, String> {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || punctuation.contains(letter);
    if (1..=length_max).contains(&text.len()) && text.chars().all(allowed) {
        return Ok(text.to_owned());
    }
    Err(format!(
        "{} is not a valid name: use 1 to {length_max} characters from A-Z a-z 0-9 {punctuation}",
        quoted(text)
    ))
}

pub(super) fn number(text: &str, range: RangeInclusive<u32>) -> Result<u32, String> {
    let number = text.trim().parse().ok();
    number
        .filter(|number| range.contains(number))
        .ok_or_else(|| {
            let (least, most) = range.into_inner();
            format!(
                "{} is not a whole number from {least} to {most}",
                quoted(text)
            )
        })
}

/// Bytes, with or without a unit. As in IBM MQ's limits, KB and MB are powers of 1024.
pub(super) fn size(text: &str, range: RangeInclusive<u32>) -> Result<u32, String> {
    let (least, most) = range.into_inner();
    large_size(text, least.into()..=most.into()).map(|bytes| bytes as u32)
}

pub(super) fn large_size(text: &str, range: RangeInclusive<u64>) -> Result<u64, String> {
    let digits = text.trim().trim_end_matches(char::is_alphabetic);
    let unit = text.trim().strip_prefix(digits).unwrap_or_default();
    let scale = match unit.to_ascii_lowercase().as_str() {
        "" | "b" | "byte" | "bytes" => Some(1_u64),
        "k" | "kb" | "ki" | "kib" => Some(1 << 10),
        "m" | "mb" | "mi" | "mib" => Some(1 << 20),
        "g" | "gb" | "gi" | "gib" => Some(1 << 30),
        "t" | "tb" | "ti" | "tib" => Some(1 << 40),
        _ => None,
    };
    let bytes = scale.and_then(|scale| match digits.trim().split_once('.') {
        None => digits.trim().parse::<u64>().ok()?.checked_mul(scale),
        // In much of the world, 1.024 is a thousand and twenty-four.
        Some((_, fraction)) if scale == 1 || fraction.len() > 2 => None,
        Some((whole, fraction)) => {
            let hundredths = format!("{whole}{fraction:0<2}").parse::<u64>().ok()?;
            Some(hundredths.checked_mul(scale)? / 100)
        }
    });
    let Some(bytes) = bytes else {
        let text = quoted(text);
        return Err(format!("{text} is not a size such as 4194304 or \"4 MiB\""));
    };
    range.contains(&bytes).then_some(bytes).ok_or_else(|| {
        let [least, most] = [range.start(), range.end()].map(|bytes| with_unit(*bytes));
        format!("{} is not from {least} to {most}", quoted(text))
    })
}

/// In the largest unit that divides it.
fn with_unit(bytes: u64) -> String {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    let unit = (units.into_iter()).find(|(bits, _)| bytes > 0 && bytes.trailing_zeros() >= *bits);
    let (bits, name) = unit.unwrap_or((0, "bytes"));
    format!("{} {name}", bytes >> bits)
}

pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let shown = quoted(text);
    if text
        .split(|letter: char| !letter.is_alphabetic())
        .any(|unit| unit == "M")
    {
        return Err(format!(
            "{shown} could mean minutes or months: write min or months"
        ));
    }
    let words: Vec<_> = (text.split_whitespace().filter(|word| *word != "and"))
        .map(|word| {
            word.strip_suffix(',')
                .filter(|word| word.ends_with(char::is_alphabetic))
                .unwrap_or(word)
        })
        .collect();
    match humantime::parse_duration(&words.join(" ").to_lowercase()) {
        Ok(duration) if !duration.is_zero() && duration <= DURATION_MAX => Ok(duration),
        Ok(_) => Err(format!("{shown} must be above zero and at most 3650 days")),
        Err(_) => Err(format!(
            "{shown} is not a duration with a unit, such as \"30s\" or \"7 days\""
        )),
    }
}

/// Host names are not looked up: whether a listener is on loopback must not depend on DNS.
pub(crate) fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let address = match text.trim().split_once(':') {
        Some((host, port)) if host.eq_ignore_ascii_case("localhost") => port
            .parse()
            .ok()
            .map(|port| (Ipv4Addr::LOCALHOST, port).into()),
        _ => text.trim().parse().ok(),
    };
    address.ok_or_else(|| {
        let text = quoted(text);
        format!("{text} is not an IP address and port, such as 127.0.0.1:1414 or localhost:1414")
    })
}

pub(super) fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let word = text.trim().replace('_', "-");
    let chosen = choices
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(&word));
    chosen.map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        format!("{} is not one of {}", quoted(text), names.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for text in [
            "4194304",
            "4 MiB",
            "4MB",
            "4m",
            " 4096 KiB ",
            "4.0 MiB",
            "4\u{a0}Mi",
        ] {
            assert_eq!(size(text, MESSAGE_LENGTH), Ok(4_194_304), "{text}");
        }
        assert_eq!(size("1.5 KiB", MESSAGE_LENGTH), Ok(1536));
        let refusal = size("1g", MESSAGE_LENGTH).unwrap_err();
        assert_eq!(refusal, "\"1g\" is not from 0 bytes to 100 MiB");
        for text in [
            "",
            "MiB",
            "-1",
            "1.024 KiB",
            "1,024",
            "1.5",
            "101 MiB",
            "4 parsecs",
        ] {
            assert!(size(text, MESSAGE_LENGTH).is_err(), "{text}");
        }
    }

    #[test]
    fn a_duration_needs_an_unambiguous_unit() {
        for text in [
            "7d",
            "7 days",
            "7 Days",
            "1 week",
            "6d 24h",
            "6 days, 23 hrs and 60 mins",
            "6.5d 12h",
        ] {
            assert_eq!(duration(text), Ok(Duration::from_secs(604_800)), "{text}");
        }
        for text in ["7", "1,5h", "1, 5h", "5M", "0s", "-1d", "9999 years"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
