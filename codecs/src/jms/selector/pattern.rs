//! The patterns of `LIKE`.

use crate::wildcard::{self, Part};

#[derive(Debug, PartialEq)]
pub(super) struct Pattern(Vec<Part<char>>);

impl Pattern {
    /// `None` if the text ends with the escape character, which then escapes nothing.
    pub fn parse(text: &str, escape: Option<char>) -> Option<Self> {
        let (mut parts, mut characters) = (Vec::new(), text.chars());
        while let Some(character) = characters.next() {
            parts.push(match character {
                _ if Some(character) == escape => Part::Literal(characters.next()?),
                '%' => Part::Any,
                '_' => Part::One,
                _ => Part::Literal(character),
            });
        }
        Some(Self(parts))
    }

    pub fn matches(&self, text: &str) -> bool {
        wildcard::matches(self.0.iter().copied(), text.chars())
    }
}
