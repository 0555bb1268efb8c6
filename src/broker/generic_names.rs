//! Names with wildcards, as in authority records and channel rules.

use mqgate_codecs::wildcard::{self, Part};

/// `**` stands for any number of qualifiers; `*` and `?` stay within one.
pub(super) fn covers(profile: &str, name: &str) -> bool {
    let parts = profile.split('.').map(|qualifier| match qualifier {
        "**" => Part::Any,
        _ => Part::Literal(qualifier),
    });
    wildcard::matches_by(parts, name.split('.'), matches_generic)
}

/// `*` stands for any run of characters, and `?` for one.
pub fn matches_generic(pattern: &str, name: &str) -> bool {
    let parts = pattern.chars().map(|character| match character {
        '*' => Part::Any,
        '?' => Part::One,
        _ => Part::Literal(character),
    });
    wildcard::matches(parts, name.chars())
}

/// From the most specific.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Token {
    Literal,
    AnyCharacter,
    EndOfQualifier,
    AnyRun,
    End,
    AnyQualifiers,
}

/// Of two generic names that match the same name, the more specific has the lesser key.
pub fn generality(profile: &str) -> impl Ord + use<> {
    let mut tokens = Vec::new();
    for qualifier in profile.split('.') {
        if qualifier == "**" {
            tokens.push(Token::AnyQualifiers);
            continue;
        }
        tokens.extend(qualifier.chars().map(|character| match character {
            '?' => Token::AnyCharacter,
            '*' => Token::AnyRun,
            _ => Token::Literal,
        }));
        tokens.push(Token::EndOfQualifier);
    }
    tokens.push(Token::End);
    tokens
}
