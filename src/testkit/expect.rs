//! Compares what arrived with what a step expects, and keeps the values that steps capture.

use std::collections::BTreeMap;

use super::steps::{Given, Operand, Role, Step, Term};
use super::words::{Mistake, spell_field};
use crate::config::fields::Field;

/// Of one field in a failure's text, in characters.
const SHOWN_MAX: usize = 300;

#[derive(Default)]
pub(super) struct Captures(BTreeMap<String, String>);

impl Captures {
    pub fn insert(&mut self, name: &str, text: String) {
        self.0.insert(name.to_owned(), text);
    }

    pub fn text(&self, operand: &Operand) -> String {
        match operand {
            Operand::Text(text) => text.clone(),
            Operand::Captured(name) => self.0.get(name).cloned().unwrap_or_default(),
        }
    }

    fn field(&self, term: &Term, given: &Given) -> Result<Field, Mistake> {
        match given {
            Given::Field(field) => Ok(field.clone()),
            Given::Captured(name) => {
                let text = self.0.get(name).map_or("", String::as_str);
                Field::parse(&term.key, text, None).map_err(|cause| (term.span.clone(), cause))
            }
        }
    }

    /// Those that a put sets.
    pub fn fields(&self, step: &Step) -> Result<Vec<Field>, Mistake> {
        let field = |term: &Term| match &term.role {
            Role::Is(given) => Some(self.field(term, given)),
            _ => None,
        };
        step.terms.iter().filter_map(field).collect()
    }

    pub fn check(&mut self, step: &Step, found: &[Field]) -> Result<(), Mistake> {
        for term in &step.terms {
            let (given, is_wanted) = match &term.role {
                Role::Is(given) => (given, true),
                Role::IsNot(given) => (given, false),
                Role::Capture(_) => continue,
            };
            let expected = self.field(term, given)?;
            let actual = with_key(found, &expected.spelling().0);
            let alike = (found.iter()).find(|field| !is_wanted && reads_alike(&expected, field));
            if found.is_empty() {
                return Err((term.span.clone(), "no message came".to_owned()));
            } else if alike.is_some()
                || found.iter().any(|field| expected.is_met_by(field)) != is_wanted
            {
                let actual = alike.or(actual).map_or("no such field".to_owned(), shown);
                let (but, expected) = (
                    if is_wanted { "" } else { "anything but " },
                    shown(&expected),
                );
                return Err((
                    term.span.clone(),
                    format!("expected {but}{expected}, and found {actual}"),
                ));
            }
        }
        self.capture(step, found)
    }

    pub fn capture(&mut self, step: &Step, found: &[Field]) -> Result<(), Mistake> {
        for term in &step.terms {
            if let Role::Capture(name) = &term.role {
                let missing = || {
                    (
                        term.span.clone(),
                        "the message has no such field".to_owned(),
                    )
                };
                self.insert(
                    name,
                    with_key(found, &term.key).ok_or_else(missing)?.spelling().1,
                );
            }
        }
        Ok(())
    }
}

/// Another type or format must not be enough to meet a `!=`.
fn reads_alike(expected: &Field, found: &Field) -> bool {
    match (expected, found) {
        (Field::Text(text), Field::Bytes(bytes)) => text.as_bytes() == &bytes[..],
        (Field::Property(one, _), Field::Property(other, _)) => {
            one == other && expected.spelling().1 == found.spelling().1
        }
        _ => false,
    }
}

/// A property is found whatever its type.
fn with_key<'a>(fields: &'a [Field], key: &str) -> Option<&'a Field> {
    let untyped = |key: &str| {
        key.rsplit_once(':')
            .map_or(key, |(name, _)| name)
            .to_owned()
    };
    fields
        .iter()
        .find(|field| untyped(&field.spelling().0) == untyped(key))
}

fn shown(field: &Field) -> String {
    let text = spell_field(field);
    match text.char_indices().nth(SHOWN_MAX) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// In the words of a step, without what says nothing.
pub(super) fn describe(fields: &[Field]) -> String {
    let has_text = fields.iter().any(|field| matches!(field, Field::Text(_)));
    let is_telling = |field: &&Field| match field {
        Field::Bytes(_) => !has_text,
        Field::Sequence(1) | Field::Offset(0) | Field::OriginalLength(-1) | Field::Expiry(None) => {
            false
        }
        Field::Text(_) | Field::Property(..) => true,
        _ => !matches!(&*field.spelling().1, "" | "none"),
    };
    let words: Vec<_> = fields.iter().filter(is_telling).map(shown).collect();
    words.join(" ")
}
