//! Three-valued evaluation. `None` is SQL's unknown, which is also the value of a missing property.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::expression::{Comparison, Expression};
use super::number::{self, Operator};
use crate::jms::Value;

type Lookup<'a> = &'a dyn Fn(&str) -> Option<Value>;

pub(super) fn truth(condition: &Expression, lookup: Lookup) -> Option<bool> {
    match *value(condition, lookup)? {
        Value::Boolean(truth) => Some(truth),
        _ => None,
    }
}

fn value<'a>(expression: &'a Expression, lookup: Lookup) -> Option<Cow<'a, Value>> {
    let named = |name: &str| lookup(name).filter(|value| *value != Value::Null);
    let times = |operand, sign| {
        number::apply(
            &*value(operand, lookup)?,
            Operator::Multiply,
            &Value::Int(sign),
        )
    };
    let truths = |parts: &'a [Expression]| parts.iter().map(move |part| truth(part, lookup));
    let truth = match expression {
        Expression::Literal(literal) => return Some(Cow::Borrowed(literal)),
        Expression::Name(name) => return named(name).map(Cow::Owned),
        Expression::Plus(operand) => return times(operand, 1).map(Cow::Owned),
        Expression::Minus(operand) => return times(operand, -1).map(Cow::Owned),
        Expression::Arithmetic(first, steps) => {
            let first = value(first, lookup)?;
            return steps.iter().try_fold(first, |left, (operator, right)| {
                number::apply(&left, *operator, &*value(right, lookup)?).map(Cow::Owned)
            });
        }
        Expression::Compare(left, comparison, right) => {
            compare(&*value(left, lookup)?, *comparison, &*value(right, lookup)?)
        }
        Expression::Between {
            value: subject,
            bounds,
            is_negated,
        } => between(&*value(subject, lookup)?, bounds, *is_negated, lookup)?,
        Expression::In(name, strings) => {
            let is_listed = |text: &str| strings.iter().any(|string| string == text);
            named(name)?.as_str().is_some_and(is_listed)
        }
        Expression::Like(name, pattern) => {
            let subject = named(name)?;
            subject.as_str().is_some_and(|text| pattern.matches(text))
        }
        Expression::IsNull(name) => named(name).is_none(),
        Expression::Not(condition) => !truth(condition, lookup)?,
        Expression::All(parts) => decided_by(false, truths(parts))?,
        Expression::Any(parts) => decided_by(true, truths(parts))?,
    };
    Some(Cow::Owned(Value::Boolean(truth)))
}

/// One false decides an `AND` and one true an `OR`, whatever else is unknown.
fn decided_by(decisive: bool, truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut outcome = Some(!decisive);
    for truth in truths {
        if truth == Some(decisive) {
            return truth;
        }
        outcome = outcome.and(truth);
    }
    outcome
}

/// JMS defines the negated form by its own two comparisons, which differs from `NOT` for a string.
fn between(
    subject: &Value,
    bounds: &[Expression; 2],
    is_negated: bool,
    lookup: Lookup,
) -> Option<bool> {
    let comparisons = if is_negated {
        [Comparison::Less, Comparison::Greater]
    } else {
        [Comparison::GreaterOrEqual, Comparison::LessOrEqual]
    };
    let truths = comparisons
        .into_iter()
        .zip(bounds)
        .map(|(comparison, bound)| Some(compare(subject, comparison, &*value(bound, lookup)?)));
    decided_by(is_negated, truths)
}

/// Every comparison of unlike types is false, `<>` included.
fn compare(left: &Value, comparison: Comparison, right: &Value) -> bool {
    let order = match number::order(left, right) {
        Some(order) => order,
        None if comparison.needs_order() || left.type_name() != right.type_name() => return false,
        None => (left == right).then_some(Ordering::Equal),
    };
    order.map_or(
        comparison == Comparison::NotEqual,
        |order| match comparison {
            Comparison::Equal => order.is_eq(),
            Comparison::NotEqual => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        },
    )
}
