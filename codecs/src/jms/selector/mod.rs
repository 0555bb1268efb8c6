//! Message selectors: the JMS 2.0 grammar, with MQ's dotted names and byte strings.
//!
//! Whatever can be known to be wrong is refused by [`Selector::parse`]. Evaluation cannot fail,
//! and neither step recurses deeper than the bound on nesting. What a name means belongs to the
//! caller.

mod evaluate;
mod expression;
mod grammar;
mod number;
mod pattern;
mod token;

use std::sync::Arc;

use super::Value;
use expression::{Comparison, Expression};

#[derive(Clone, Debug, PartialEq)]
pub struct Selector {
    source: Arc<str>,
    condition: Arc<Expression>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at byte {offset} of the selector: {problem}")]
pub struct SelectorError {
    pub offset: usize,
    pub problem: String,
}

impl SelectorError {
    fn at(offset: usize, problem: impl Into<String>) -> Self {
        Self {
            offset,
            problem: problem.into(),
        }
    }
}

impl Selector {
    /// In bytes. It bounds the work that a selector causes for each message.
    pub const LENGTH_MAX: usize = 32 * 1024;
    /// Parentheses, `NOT`s and signs around any one value.
    pub const NESTING_MAX: usize = 64;

    /// A blank selector matches every message.
    pub fn parse(source: &str) -> Result<Self, SelectorError> {
        if source.len() > Self::LENGTH_MAX {
            let problem = format!("a selector may have {} bytes at most", Self::LENGTH_MAX);
            return Err(SelectorError::at(Self::LENGTH_MAX, problem));
        }
        Ok(Self {
            condition: Arc::new(grammar::parse(source)?),
            source: source.into(),
        })
    }

    /// For a consumer, whose gets are quicker without one.
    pub fn unless_blank(source: &str) -> Result<Option<Arc<Self>>, SelectorError> {
        let parsed = (!source.trim().is_empty()).then(|| Self::parse(source).map(Arc::new));
        parsed.transpose()
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether the condition is true, as opposed to false or unknown. `lookup` gives the value of
    /// a header or property, and is asked only for those that the outcome needs.
    pub fn matches(&self, lookup: impl Fn(&str) -> Option<Value>) -> bool {
        evaluate::truth(&self.condition, &lookup) == Some(true)
    }

    /// The string that `header` must equal in every message that matches, if the selector says so
    /// in one of the conditions that it joins with `AND`.
    pub fn required_id(&self, header: &str) -> Option<&str> {
        required_text(&self.condition, header)
    }
}

fn required_text<'a>(condition: &'a Expression, header: &str) -> Option<&'a str> {
    use Expression::{All, Compare, Literal, Name};
    match condition {
        All(parts) => parts.iter().find_map(|part| required_text(part, header)),
        Compare(left, Comparison::Equal, right) => match (&**left, &**right) {
            (Name(name), Literal(value)) | (Literal(value), Name(name)) if name == header => {
                value.as_str()
            }
            _ => None,
        },
        _ => None,
    }
}
