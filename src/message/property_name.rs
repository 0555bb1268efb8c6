//! Property names as an MQ client sees them.
//!
//! In an RFH2 a name is a tag, and IBM's client takes only Java identifiers that do not begin with
//! `JMS`. So `JMS_BEA_x` is `BEA_x` there, and any other character that cannot stand is `_xHHHH_`.

use std::borrow::Cow;

const FULL_PREFIX: &str = "JMS_BEA_";
const MQ_PREFIX: &str = "BEA_";
const EMPTY: &str = "_x_";

pub(super) fn to_mq(name: &str) -> String {
    if name.is_empty() {
        return EMPTY.to_owned();
    }
    let (prefix, rest) = match name.strip_prefix(FULL_PREFIX) {
        Some(rest) => (MQ_PREFIX, rest),
        None => ("", name),
    };
    let mut out = String::with_capacity(name.len());
    out.push_str(prefix);
    let is_reserved = name.starts_with("JMS") || name.starts_with(MQ_PREFIX) || name == EMPTY;
    for (offset, character) in rest.char_indices() {
        let is_first = out.is_empty();
        let stands = match character {
            _ if is_first && is_reserved => false,
            '_' => !looks_like_escape(&rest[offset..]),
            '0'..='9' | '.' => !is_first,
            _ => character == '$' || (character.is_alphabetic() && character <= '\u{FFFF}'),
        };
        if stands {
            out.push(character);
        } else {
            out.push_str(&format!("_x{:04X}_", u32::from(character)));
        }
    }
    out
}

pub(super) fn from_mq(name: &str) -> Cow<'_, str> {
    if name == EMPTY {
        return "".into();
    }
    if !name.starts_with(MQ_PREFIX) && !name.contains("_x") {
        return name.into();
    }
    let (mut out, mut rest) = match name.strip_prefix(MQ_PREFIX) {
        Some(rest) => (FULL_PREFIX.to_owned(), rest),
        None => (String::new(), name),
    };
    while let Some((character, after)) = split_escape(rest).or_else(|| split_character(rest)) {
        out.push(character);
        rest = after;
    }
    out.into()
}

/// The closing `_` is not required, since the escape of the next character could supply it.
fn looks_like_escape(text: &str) -> bool {
    let digits = text.strip_prefix("_x").and_then(|rest| rest.get(..4));
    digits.is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

fn split_escape(text: &str) -> Option<(char, &str)> {
    let (digits, rest) = text
        .strip_prefix("_x")
        .filter(|_| looks_like_escape(text))?
        .split_once('_')?;
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest))
}

fn split_character(text: &str) -> Option<(char, &str)> {
    let mut characters = text.chars();
    Some((characters.next()?, characters.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_an_mq_client_cannot_hold_are_escaped() {
        for (name, in_mq) in [
            ("region", "region"),
            ("größe_1", "größe_1"),
            ("JMS_BEA_UnitOfOrder", "BEA_UnitOfOrder"),
            ("BEA_mine", "_x0042_EA_mine"),
            ("JMSXUserID", "_x004A_MSXUserID"),
            ("x-trace id", "x_x002D_trace_x0020_id"),
            ("</usr>", "_x003C__x002F_usr_x003E_"),
            ("1st", "_x0031_st"),
        ] {
            assert_eq!(to_mq(name), in_mq);
            assert_eq!(from_mq(in_mq), name);
        }
    }

    #[test]
    fn every_name_comes_back_as_it_was() {
        let pieces = [
            "_", "x", "_x", "0041", "0", "-", "JMS", "_BEA_", "BEA_", "é", "😀", "<", ".",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let name: String = (0..random.usize(..6))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            assert_eq!(from_mq(&to_mq(&name)), name, "by way of {}", to_mq(&name));
        }
    }
}
