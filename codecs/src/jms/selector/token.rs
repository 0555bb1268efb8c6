//! Splits a selector into words, literals and operators.

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, tag_no_case, take_till, take_while};
use nom::character::complete::{char, one_of, satisfy};
use nom::combinator::{opt, recognize, value};
use nom::multi::{fold_many0, many0_count};
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

use super::SelectorError;
use super::expression::Comparison;
use super::number::Operator;
use crate::jms::Value;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// A keyword in capitals, a parenthesis or a comma.
    Mark(&'static str),
    /// Read by the grammar, which knows its sign.
    Number(&'a str),
    Literal(Value),
    Operator(Operator),
    Comparison(Comparison),
    End,
}

const KEYWORDS: [&str; 9] = [
    "AND", "BETWEEN", "ESCAPE", "IN", "IS", "LIKE", "NOT", "NULL", "OR",
];

type Lexed<'a, T> = IResult<&'a str, T, ()>;

/// Each token with its offset.
pub(super) fn split(source: &str) -> Result<Vec<(usize, Token<'_>)>, SelectorError> {
    let mut tokens = Vec::new();
    let mut rest = source.trim_start();
    while let Some(first) = rest.chars().next() {
        let offset = source.len() - rest.len();
        let is_bytes = rest.starts_with("0x\"") || rest.starts_with("0X\"");
        let (lexed, problem) = match first {
            '\'' => (string(rest), "this string has no closing quote"),
            _ if is_bytes => (
                bytes(rest),
                "a byte string is pairs of hex digits in quotes",
            ),
            '"' => (Err(nom::Err::Error(())), "a string takes single quotes"),
            '!' => (Err(nom::Err::Error(())), "inequality is written <>"),
            _ => (
                alt((number, word, symbol)).parse(rest),
                "this character has no meaning here",
            ),
        };
        let (after, token) = lexed.map_err(|_| SelectorError::at(offset, problem))?;
        tokens.push((offset, token));
        rest = after.trim_start();
    }
    Ok(tokens)
}

fn string(input: &str) -> Lexed<'_, Token<'_>> {
    let piece = alt((is_not("'"), value("'", tag("''"))));
    let text = fold_many0(piece, String::new, |text, piece| text + piece);
    delimited(char('\''), text, char('\''))
        .map(|text| Token::Literal(Value::String(text)))
        .parse(input)
}

fn bytes(input: &str) -> Lexed<'_, Token<'_>> {
    delimited(tag_no_case("0x\""), take_till(|c| c == '"'), char('"'))
        .map_opt(|digits: &str| hex::decode(digits).ok())
        .map(|bytes| Token::Literal(Value::Bytes(bytes)))
        .parse(input)
}

/// Takes any letters that follow too, so that `1st` is one bad number and not two tokens.
fn number(input: &str) -> Lexed<'_, Token<'_>> {
    // In hex, `e` is a digit and a sign after it is an operator.
    let hex = recognize((tag_no_case("0x"), take_while(continues_name)));
    let signed_exponent = recognize((one_of("eE"), one_of("+-")));
    let tail = many0_count(alt((signed_exponent, recognize(satisfy(continues_name)))));
    let first_digit = preceded(opt(char('.')), satisfy(|c| c.is_ascii_digit()));
    alt((hex, recognize((first_digit, tail))))
        .map(Token::Number)
        .parse(input)
}

fn word(input: &str) -> Lexed<'_, Token<'_>> {
    let (rest, word) =
        recognize((satisfy(starts_name), take_while(continues_name))).parse(input)?;
    let is = |keyword: &str| keyword.eq_ignore_ascii_case(word);
    let token = match KEYWORDS.into_iter().find(|keyword| is(keyword)) {
        Some(keyword) => Token::Mark(keyword),
        None if is("TRUE") || is("FALSE") => Token::Literal(Value::Boolean(is("TRUE"))),
        None => Token::Name(word),
    };
    Ok((rest, token))
}

/// Java lets a name hold currency signs.
fn starts_name(character: char) -> bool {
    character.is_alphabetic() || matches!(character, '_' | '$' | '¢'..='¥' | '₠'..='₿')
}

fn continues_name(character: char) -> bool {
    let is_accent = matches!(character, '\u{300}'..='\u{36F}');
    starts_name(character) || character.is_numeric() || character == '.' || is_accent
}

fn symbol(input: &str) -> Lexed<'_, Token<'_>> {
    let comparison = alt((
        value(Comparison::NotEqual, tag("<>")),
        value(Comparison::LessOrEqual, tag("<=")),
        value(Comparison::GreaterOrEqual, tag(">=")),
        value(Comparison::Less, char('<')),
        value(Comparison::Greater, char('>')),
        value(Comparison::Equal, char('=')),
    ));
    let operator = alt((
        value(Operator::Add, char('+')),
        value(Operator::Subtract, char('-')),
        value(Operator::Multiply, char('*')),
        value(Operator::Divide, char('/')),
    ));
    let mark = |mark| value(Token::Mark(mark), tag(mark));
    alt((
        comparison.map(Token::Comparison),
        operator.map(Token::Operator),
        mark("("),
        mark(")"),
        mark(","),
    ))
    .parse(input)
}
