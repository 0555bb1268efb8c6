//! Patterns of IP addresses. Host names are refused: who is let in must not depend on DNS.

use std::net::IpAddr;
use std::str::FromStr;

/// The least and greatest value of each part: 4 for IPv4, 8 for IPv6, and none for any address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddressPattern(Vec<(u16, u16)>);

impl AddressPattern {
    pub fn matches(&self, address: IpAddr) -> bool {
        let parts = match address.to_canonical() {
            IpAddr::V4(address) => address.octets().map(u16::from).to_vec(),
            IpAddr::V6(address) => address.segments().to_vec(),
        };
        let within = |((least, most), part): (&(u16, u16), &u16)| (least..=most).contains(&part);
        self.0.is_empty() || (self.0.len() == parts.len() && self.0.iter().zip(&parts).all(within))
    }

    /// Less for the narrower pattern, compared from the left.
    pub(super) fn generality(&self) -> (bool, Vec<u16>) {
        (
            self.0.is_empty(),
            self.0.iter().map(|(least, most)| most - least).collect(),
        )
    }
}

impl FromStr for AddressPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = match text.trim() {
            "*" => Some(Vec::new()),
            text if text.contains(':') => parse(text, ':', 8, 16, u16::MAX),
            text => parse(text, '.', 4, 10, u8::MAX.into()),
        };
        parts.map(Self).ok_or_else(|| {
            "expected an IP address or a pattern such as 192.0.2.* or 192.0.2.1-24; host names are not looked up".to_owned()
        })
    }
}

fn parse(
    text: &str,
    separator: char,
    count: usize,
    radix: u32,
    most: u16,
) -> Option<Vec<(u16, u16)>> {
    let number = |text| {
        u16::from_str_radix(text, radix)
            .ok()
            .filter(|number| *number <= most)
    };
    let part = |text| match str::split_once(text, '-') {
        _ if text == "*" => Some((0, most)),
        Some((low, high)) => number(low)
            .zip(number(high))
            .filter(|(low, high)| low <= high),
        None => number(text).map(|only| (only, only)),
    };
    let parts = |text| match text {
        "" => Some(Vec::new()),
        text => text.split(separator).map(part).collect::<Option<Vec<_>>>(),
    };
    let (mut head, filler, tail) = match text.split_once("::") {
        // Both `::` and a final `*` stand for any number of parts.
        Some(_) if text.ends_with('*') => return None,
        Some((head, tail)) => (parts(head)?, Some((0, 0)), parts(tail)?),
        None => (
            parts(text)?,
            text.ends_with('*').then_some((0, most)),
            Vec::new(),
        ),
    };
    let missing = count.checked_sub(head.len() + tail.len())?;
    for _ in 0..missing {
        head.push(filler?);
    }
    head.extend(tail);
    // Clients at IPv4-mapped addresses are matched as IPv4, so such a pattern would never apply.
    let is_mapped = head.starts_with(&[(0, 0), (0, 0), (0, 0), (0, 0), (0, 0), (most, most)]);
    (!is_mapped).then_some(head)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_by_part() {
        for (pattern, inside, outside) in [
            ("192.0.2.7", "::ffff:192.0.2.7", "192.0.2.70"),
            ("192.0.*", "192.0.2.7", "192.1.2.7"),
            ("192.*.2.1-24", "192.0.2.24", "192.0.2.25"),
            ("2001:DB8:*", "2001:db8::1", "2001:db9::1"),
            ("2001:db8::1-f", "2001:db8::a", "2001:db8::1:a"),
            ("::1", "::1", "127.0.0.1"),
        ] {
            let pattern: AddressPattern = pattern.parse().unwrap();
            assert!(pattern.matches(inside.parse().unwrap()), "{inside}");
            assert!(!pattern.matches(outside.parse().unwrap()), "{outside}");
        }
    }

    #[test]
    fn what_could_silently_match_nothing_is_refused() {
        for text in [
            "",
            "localhost",
            "*.example.com",
            "192.0.2",
            "192.0.2.256",
            "192.0.2.9-1",
            "192.0.2.1*",
            "192.0.2.0/24",
            "1.2.3.4.5",
            "2001::*",
            "::ffff:c000:207",
        ] {
            assert!(text.parse::<AddressPattern>().is_err(), "{text}");
        }
    }
}
