//! Builds an expression from tokens, and checks the types that do not depend on a message.
//!
//! Each rule calls the one that binds more tightly: `OR`, `AND`, `NOT`, a comparison, `+` and `-`,
//! `*` and `/`, a sign.

use super::expression::{Comparison, Expression, Kind};
use super::number::{self, Operator};
use super::pattern::Pattern;
use super::token::{self, Token};
use super::{Selector, SelectorError};
use crate::jms::Value;

type Outcome<T = Expression> = Result<T, SelectorError>;
type Rule<'a> = fn(&mut Parser<'a>) -> Outcome;

pub(super) fn parse(source: &str) -> Outcome {
    let mut tokens = token::split(source)?;
    if tokens.is_empty() {
        return Ok(Expression::Literal(Value::Boolean(true)));
    }
    tokens.reverse();
    let mut parser = Parser {
        unread: tokens,
        length: source.len(),
        nesting: 0,
    };
    let start = parser.offset();
    let condition = parser.disjunction()?;
    if *parser.peek() != Token::End {
        return Err(parser.expected("an operator or the end"));
    }
    checked(condition, Kind::Condition, start)
}

fn checked(expression: Expression, wanted: Kind, offset: usize) -> Outcome {
    match expression.kind() {
        Some(found) if found != wanted => {
            let problem = format!("expected {}, not {}", wanted.name(), found.name());
            Err(SelectorError::at(offset, problem))
        }
        _ => Ok(expression),
    }
}

fn negated_if(is_negated: bool, condition: Expression) -> Expression {
    if is_negated {
        Expression::Not(condition.into())
    } else {
        condition
    }
}

struct Parser<'a> {
    /// The next token is the last.
    unread: Vec<(usize, Token<'a>)>,
    length: usize,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &Token<'a> {
        self.unread.last().map_or(&Token::End, |(_, token)| token)
    }

    fn offset(&self) -> usize {
        let next = self.unread.last();
        next.map_or(self.length, |(offset, _)| *offset)
    }

    fn next(&mut self) -> Token<'a> {
        self.unread.pop().map_or(Token::End, |(_, token)| token)
    }

    fn accept(&mut self, mark: &'static str) -> bool {
        let is_mark = |(_, token): &mut (usize, Token)| *token == Token::Mark(mark);
        self.unread.pop_if(is_mark).is_some()
    }

    fn accept_operator(&mut self, operators: [Operator; 2]) -> Option<Operator> {
        let is_next = |operator: &Operator| *self.peek() == Token::Operator(*operator);
        let operator = operators.into_iter().find(is_next)?;
        self.next();
        Some(operator)
    }

    fn require(&mut self, mark: &'static str) -> Outcome<()> {
        let is_there = self.accept(mark);
        is_there.then_some(()).ok_or_else(|| self.expected(mark))
    }

    fn expected(&self, what: &str) -> SelectorError {
        SelectorError::at(self.offset(), format!("expected {what}"))
    }

    fn operand(&mut self, kind: Kind, rule: Rule<'a>) -> Outcome {
        let start = self.offset();
        checked(rule(self)?, kind, start)
    }

    /// Every rule that can reach itself does so through here.
    fn nested(&mut self, rule: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        if self.nesting == Selector::NESTING_MAX {
            let problem = format!("nested more than {} deep", Selector::NESTING_MAX);
            return Err(SelectorError::at(self.offset(), problem));
        }
        self.nesting += 1;
        let expression = rule(self);
        self.nesting -= 1;
        expression
    }

    fn disjunction(&mut self) -> Outcome {
        self.conditions("OR", Self::conjunction, Expression::Any)
    }

    fn conjunction(&mut self) -> Outcome {
        self.conditions("AND", Self::negation, Expression::All)
    }

    fn conditions(
        &mut self,
        keyword: &'static str,
        rule: Rule<'a>,
        join: fn(Vec<Expression>) -> Expression,
    ) -> Outcome {
        let start = self.offset();
        let first = rule(self)?;
        if *self.peek() != Token::Mark(keyword) {
            return Ok(first);
        }
        let mut parts = vec![checked(first, Kind::Condition, start)?];
        while self.accept(keyword) {
            parts.push(self.operand(Kind::Condition, rule)?);
        }
        Ok(join(parts))
    }

    fn negation(&mut self) -> Outcome {
        if self.accept("NOT") {
            let condition = self.nested(|parser| parser.operand(Kind::Condition, Self::negation));
            return condition.map(|condition| Expression::Not(condition.into()));
        }
        let start = self.offset();
        let subject = self.sum()?;
        self.predicate(subject, start)
    }

    /// Whatever is said about `subject`, if anything is.
    fn predicate(&mut self, subject: Expression, start: usize) -> Outcome {
        if let Token::Comparison(comparison) = *self.peek() {
            self.next();
            return self.comparison(subject, start, comparison);
        }
        let name = |subject, keyword| match subject {
            Expression::Name(name) => Ok(name),
            _ => Err(SelectorError::at(
                start,
                format!("{keyword} applies to a header or property name"),
            )),
        };
        if self.accept("IS") {
            let is_negated = self.accept("NOT");
            self.require("NULL")?;
            let is_null = Expression::IsNull(name(subject, "IS NULL")?);
            return Ok(negated_if(is_negated, is_null));
        }
        let is_negated = self.accept("NOT");
        let condition = if self.accept("BETWEEN") {
            return self.between(checked(subject, Kind::Number, start)?, is_negated);
        } else if self.accept("IN") {
            Expression::In(name(subject, "IN")?, self.strings()?)
        } else if self.accept("LIKE") {
            Expression::Like(name(subject, "LIKE")?, self.pattern()?)
        } else if is_negated {
            return Err(self.expected("BETWEEN, IN or LIKE"));
        } else {
            subject
        };
        Ok(negated_if(is_negated, condition))
    }

    fn comparison(&mut self, left: Expression, start: usize, comparison: Comparison) -> Outcome {
        let (left, kind) = if comparison.needs_order() {
            (checked(left, Kind::Number, start)?, Some(Kind::Number))
        } else {
            let kind = left.kind();
            (left, kind)
        };
        let right = match kind {
            Some(kind) => self.operand(kind, Self::sum)?,
            None => self.sum()?,
        };
        Ok(Expression::Compare(left.into(), comparison, right.into()))
    }

    fn between(&mut self, value: Expression, is_negated: bool) -> Outcome {
        let low = self.operand(Kind::Number, Self::sum)?;
        self.require("AND")?;
        let high = self.operand(Kind::Number, Self::sum)?;
        Ok(Expression::Between {
            value: value.into(),
            bounds: [low, high].into(),
            is_negated,
        })
    }

    fn string(&mut self) -> Outcome<String> {
        let offset = self.offset();
        match self.next() {
            Token::Literal(Value::String(text)) => Ok(text),
            _ => Err(SelectorError::at(offset, "expected a string")),
        }
    }

    fn strings(&mut self) -> Outcome<Vec<String>> {
        self.require("(")?;
        let mut strings = vec![self.string()?];
        while self.accept(",") {
            strings.push(self.string()?);
        }
        self.require(")")?;
        Ok(strings)
    }

    fn pattern(&mut self) -> Outcome<Pattern> {
        let start = self.offset();
        let text = self.string()?;
        let mut escape = None;
        if self.accept("ESCAPE") {
            let not_one = self.expected("a string of one character");
            escape = Some(self.string()?.parse().map_err(|_| not_one)?);
        }
        Pattern::parse(&text, escape)
            .ok_or_else(|| SelectorError::at(start, "the pattern ends with its escape character"))
    }

    fn sum(&mut self) -> Outcome {
        self.arithmetic([Operator::Add, Operator::Subtract], Self::product)
    }

    fn product(&mut self) -> Outcome {
        self.arithmetic([Operator::Multiply, Operator::Divide], Self::signed)
    }

    fn arithmetic(&mut self, operators: [Operator; 2], rule: Rule<'a>) -> Outcome {
        let start = self.offset();
        let first = rule(self)?;
        let mut steps = Vec::new();
        while let Some(operator) = self.accept_operator(operators) {
            steps.push((operator, self.operand(Kind::Number, rule)?));
        }
        if steps.is_empty() {
            return Ok(first);
        }
        checked(first, Kind::Number, start).map(|first| Expression::Arithmetic(first.into(), steps))
    }

    fn signed(&mut self) -> Outcome {
        let sign = match self.accept_operator([Operator::Add, Operator::Subtract]) {
            None if self.accept("(") => {
                let inner = self.nested(Self::disjunction)?;
                return self.require(")").map(|()| inner);
            }
            None => return self.atom(false),
            Some(Operator::Add) => Expression::Plus,
            Some(_) if matches!(self.peek(), Token::Number(_)) => return self.atom(true),
            Some(_) => Expression::Minus,
        };
        self.nested(|parser| parser.operand(Kind::Number, Self::signed))
            .map(|number| sign(number.into()))
    }

    fn atom(&mut self, is_negative: bool) -> Outcome {
        let offset = self.offset();
        let problem = match self.next() {
            Token::Name(name) => return Ok(Expression::Name(name.to_owned())),
            Token::Literal(value) => return Ok(Expression::Literal(value)),
            Token::Number(literal) => match number::parse(literal, is_negative) {
                Some(number) => return Ok(Expression::Literal(number)),
                None => "this number is malformed or out of range",
            },
            Token::Mark("NULL") => "NULL is not a value: use IS NULL or IS NOT NULL",
            _ => "expected a name or a value",
        };
        Err(SelectorError::at(offset, problem))
    }
}
