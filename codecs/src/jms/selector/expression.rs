//! A parsed selector. A chain of operators is a list, so only nesting makes the tree deep.

use super::number::Operator;
use super::pattern::Pattern;
use crate::jms::Value;

#[derive(Debug, PartialEq)]
pub(super) enum Expression {
    Literal(Value),
    Name(String),
    Plus(Box<Self>),
    Minus(Box<Self>),
    /// Applied from left to right.
    Arithmetic(Box<Self>, Vec<(Operator, Self)>),
    Compare(Box<Self>, Comparison, Box<Self>),
    Between {
        value: Box<Self>,
        bounds: Box<[Self; 2]>,
        is_negated: bool,
    },
    In(String, Vec<String>),
    Like(String, Pattern),
    IsNull(String),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// Only numbers have an order.
    pub fn needs_order(self) -> bool {
        !matches!(self, Self::Equal | Self::NotEqual)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Condition,
    Number,
    String,
    Bytes,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Condition => "a condition",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Bytes => "a byte string",
        }
    }
}

impl Expression {
    /// `None` if it depends on the message.
    pub fn kind(&self) -> Option<Kind> {
        Some(match self {
            Self::Name(_) => return None,
            Self::Literal(Value::String(_)) => Kind::String,
            Self::Literal(Value::Bytes(_)) => Kind::Bytes,
            Self::Literal(Value::Boolean(_))
            | Self::Compare(..)
            | Self::Between { .. }
            | Self::In(..)
            | Self::Like(..)
            | Self::IsNull(_)
            | Self::Not(_)
            | Self::All(_)
            | Self::Any(_) => Kind::Condition,
            Self::Literal(_) | Self::Plus(_) | Self::Minus(_) | Self::Arithmetic(..) => {
                Kind::Number
            }
        })
    }
}
