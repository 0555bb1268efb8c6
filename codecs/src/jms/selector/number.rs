//! Java's numbers: how they are written, promoted, compared and combined.

use std::cmp::Ordering;

use crate::jms::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// Two numbers, promoted to the wider of their types.
enum Pair {
    Int(i32, i32),
    Long(i64, i64),
    Float(f32, f32),
    Double(f64, f64),
}

impl Pair {
    fn promote(left: &Value, right: &Value) -> Option<Self> {
        let either = |is: fn(&Value) -> bool| is(left) || is(right);
        Some(if either(|value| matches!(value, Value::Double(_))) {
            Self::Double(double(left)?, double(right)?)
        } else if either(|value| matches!(value, Value::Float(_))) {
            Self::Float(float(left)?, float(right)?)
        } else if either(|value| matches!(value, Value::Long(_))) {
            Self::Long(long(left)?, long(right)?)
        } else {
            Self::Int(long(left)?.try_into().ok()?, long(right)?.try_into().ok()?)
        })
    }
}

/// A string is never a number here, whatever it spells.
fn long(value: &Value) -> Option<i64> {
    value.as_str().is_none().then(|| value.to_i64())?
}

fn float(value: &Value) -> Option<f32> {
    match value {
        Value::Float(number) => Some(*number),
        _ => long(value).map(|number| number as f32),
    }
}

fn double(value: &Value) -> Option<f64> {
    match value {
        Value::Double(number) => Some(*number),
        Value::Float(number) => Some((*number).into()),
        _ => long(value).map(|number| number as f64),
    }
}

/// `None` unless both are numbers; `Some(None)` if either is NaN.
pub(super) fn order(left: &Value, right: &Value) -> Option<Option<Ordering>> {
    Some(match Pair::promote(left, right)? {
        Pair::Int(left, right) => left.partial_cmp(&right),
        Pair::Long(left, right) => left.partial_cmp(&right),
        Pair::Float(left, right) => left.partial_cmp(&right),
        Pair::Double(left, right) => left.partial_cmp(&right),
    })
}

/// `None` unless both are numbers, and for a division by zero. Whole numbers wrap.
pub(super) fn apply(left: &Value, operator: Operator, right: &Value) -> Option<Value> {
    use std::num::Wrapping;
    use std::ops::{Add, Div, Mul, Sub};

    fn combine<T>(left: T, operator: Operator, right: T) -> Option<T>
    where
        T: Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T>,
        T: Default + PartialEq,
    {
        match operator {
            Operator::Add => Some(left + right),
            Operator::Subtract => Some(left - right),
            Operator::Multiply => Some(left * right),
            Operator::Divide => (right != T::default()).then(|| left / right),
        }
    }

    Some(match Pair::promote(left, right)? {
        Pair::Int(a, b) => Value::Int(combine(Wrapping(a), operator, Wrapping(b))?.0),
        Pair::Long(a, b) => Value::Long(combine(Wrapping(a), operator, Wrapping(b))?.0),
        Pair::Float(a, b) => Value::Float(combine(a, operator, b)?),
        Pair::Double(a, b) => Value::Double(combine(a, operator, b)?),
    })
}

/// Reads a Java literal, or `None` if it is malformed or out of range. A whole number too big for
/// an `int` is a `long` even without its `L`. The sign is part of the literal because the least
/// `long` has no positive counterpart.
pub(super) fn parse(literal: &str, is_negative: bool) -> Option<Value> {
    let literal = literal.to_ascii_lowercase();
    let (radix, digits) = match literal.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, literal.as_str()),
    };
    let digits = without_separators(digits, radix)?;
    let magnitude = if radix == 10 && digits.contains(['.', 'e', 'f', 'd']) {
        approximate(&digits)?
    } else {
        let unsuffixed = digits.strip_suffix('l');
        let is_long = unsuffixed.is_some();
        let digits = unsuffixed.unwrap_or(&digits);
        let is_octal = radix == 10 && digits.starts_with('0');
        let radix = if is_octal { 8 } else { radix };
        let bits = u64::from_str_radix(digits, radix).ok()?;
        if radix == 10 {
            let number = i128::from(bits) * if is_negative { -1 } else { 1 };
            return match i32::try_from(number) {
                Ok(number) if !is_long => Some(Value::Int(number)),
                _ => number.try_into().ok().map(Value::Long),
            };
        }
        // The other bases spell a bit pattern, sign included.
        match u32::try_from(bits) {
            Ok(bits) if !is_long => Value::Int(bits.cast_signed()),
            _ => Value::Long(bits.cast_signed()),
        }
    };
    let sign = Value::Int(if is_negative { -1 } else { 1 });
    apply(&magnitude, Operator::Multiply, &sign)
}

/// Underscores may stand between digits only.
fn without_separators(digits: &str, radix: u32) -> Option<String> {
    let may_adjoin = |character: char| character == '_' || character.is_digit(radix);
    let is_between_digits = |(offset, _): (usize, &str)| {
        digits[..offset].ends_with(may_adjoin) && digits[offset + 1..].starts_with(may_adjoin)
    };
    let mut separators = digits.match_indices('_');
    separators
        .all(is_between_digits)
        .then(|| digits.replace('_', ""))
}

fn approximate(digits: &str) -> Option<Value> {
    let value = match digits.strip_suffix('f') {
        Some(digits) => Value::Float(digits.parse().ok()?),
        None => Value::Double(digits.strip_suffix('d').unwrap_or(digits).parse().ok()?),
    };
    double(&value)?.is_finite().then_some(value)
}
