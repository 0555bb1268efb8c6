//! The grammar of one joined statement.

use std::collections::HashSet;
use std::ops::Range;

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take_while1};
use nom::character::complete::char;
use nom::combinator::value;
use nom::multi::fold_many0;
use nom::sequence::delimited;
use nom::{IResult, Offset, Parser};

use super::statements::Statement;
use super::{Command, Keyword, Parameter, Problem, SyntaxError};

type Synonyms = &'static [(&'static str, &'static str)];

const VERBS: Synonyms = &[
    ("DEF", "DEFINE"),
    ("ALT", "ALTER"),
    ("DIS", "DISPLAY"),
    ("STA", "START"),
    ("REF", "REFRESH"),
];
const OBJECTS: Synonyms = &[
    ("QL", "QLOCAL"),
    ("QR", "QREMOTE"),
    ("QA", "QALIAS"),
    ("QM", "QMODEL"),
    ("Q", "QUEUE"),
    ("CHL", "CHANNEL"),
    ("NL", "NAMELIST"),
    ("PRO", "PROCESS"),
    ("LSTR", "LISTENER"),
    ("QS", "QSTATUS"),
    ("CHS", "CHSTATUS"),
];
const PARAMETERS: Synonyms = &[("TARGQ", "TARGET")];

pub(super) fn command(statement: &Statement) -> Result<Command, SyntaxError> {
    let mut reader = Reader {
        statement,
        rest: skip_separators(&statement.text),
    };
    let verb = reader.parameter(VERBS)?;
    let wrong_verb = |problem| SyntaxError {
        problem,
        span: verb.keyword.span.clone(),
    };
    if !verb.values.is_empty() {
        return Err(wrong_verb(Problem::ExpectedVerb));
    }
    if reader.rest.is_empty() {
        return Err(wrong_verb(Problem::ExpectedObject));
    }
    let object = reader.parameter(OBJECTS)?;
    let mut parameters = Vec::new();
    let mut seen = HashSet::new();
    while !reader.rest.is_empty() {
        let parameter = reader.parameter(PARAMETERS)?;
        let keyword = parameter.keyword.text.as_str();
        // A flag and its negation are one parameter.
        let name = match keyword.strip_prefix("NO") {
            Some(flag) if parameter.values.is_empty() => flag,
            _ => keyword,
        };
        if !seen.insert(name.to_owned()) {
            return Err(SyntaxError {
                problem: Problem::Repeated(name.to_owned()),
                span: parameter.span,
            });
        }
        parameters.push(parameter);
    }
    Ok(Command {
        verb: verb.keyword,
        object,
        parameters,
    })
}

struct Reader<'a> {
    statement: &'a Statement,
    rest: &'a str,
}

impl<'a> Reader<'a> {
    /// A keyword, its values if it has any, and the separators that follow.
    fn parameter(&mut self, synonyms: Synonyms) -> Result<Parameter, SyntaxError> {
        let start = self.rest;
        let (after_word, word) = word(start).map_err(|_| {
            if ["*", "#", "//", "/*", "--"]
                .iter()
                .any(|mark| start.starts_with(mark))
            {
                self.error_at(start, Problem::MisplacedComment)
            } else {
                self.error_at(start, Problem::ExpectedKeyword)
            }
        })?;
        let word = word.to_ascii_uppercase();
        let synonym = synonyms.iter().find(|(short, _)| *short == word);
        let keyword = Keyword {
            text: synonym.map_or(word, |(_, full)| (*full).to_owned()),
            span: self.span(start, after_word),
        };
        let (end, values) = match skip_separators(after_word) {
            open if open.starts_with('(') => self.values(open)?,
            _ => (after_word, Vec::new()),
        };
        self.rest = skip_separators(end);
        Ok(Parameter {
            keyword,
            values,
            span: self.span(start, end),
        })
    }

    fn values(&self, open: &'a str) -> Result<(&'a str, Vec<String>), SyntaxError> {
        let mut values = Vec::new();
        let mut rest = open.strip_prefix('(').unwrap_or(open);
        loop {
            rest = skip_separators(rest);
            if let Some(end) = rest.strip_prefix(')') {
                if values.is_empty() {
                    return Err(self.error_at(open, Problem::EmptyValue));
                }
                return Ok((end, values));
            }
            let (after, value) = if rest.starts_with('\'') {
                quoted(rest).map_err(|_| self.error_at(rest, Problem::UnclosedQuote))?
            } else {
                unquoted(rest)
            };
            if after.is_empty() {
                return Err(self.error_at(open, Problem::UnclosedParenthesis));
            }
            if !after.starts_with(|next| next == ')' || is_separator(next)) {
                return Err(self.error_at(after, Problem::ExpectedSeparator));
            }
            values.push(value);
            rest = after;
        }
    }

    fn span(&self, from: &str, to: &str) -> Range<usize> {
        let text = self.statement.text.as_str();
        self.statement.locate(text.offset(from)..text.offset(to))
    }

    /// An error at the first character of `input`.
    fn error_at(&self, input: &str, problem: Problem) -> SyntaxError {
        let mut characters = input.chars();
        characters.next();
        SyntaxError {
            problem,
            span: self.span(input, characters.as_str()),
        }
    }
}

fn is_separator(character: char) -> bool {
    character == ',' || character.is_whitespace()
}

fn skip_separators(input: &str) -> &str {
    input.trim_start_matches(is_separator)
}

fn word(input: &str) -> IResult<&str, &str> {
    take_while1(|character: char| character.is_ascii_alphanumeric()).parse(input)
}

fn quoted(input: &str) -> IResult<&str, String> {
    let piece = alt((is_not("'"), value("'", tag("''"))));
    let text = fold_many0(piece, String::new, |text, piece| text + piece);
    delimited(char('\''), text, char('\'')).parse(input)
}

/// A value may hold parentheses of its own, as in `CONNAME(HOST(1414))`. They are counted, not
/// recursed into, so no depth can exhaust the stack.
fn unquoted(input: &str) -> (&str, String) {
    let mut depth = 0_usize;
    let end = input.find(|character| {
        match (character, depth) {
            ('(', _) => depth += 1,
            (')', 1..) => depth -= 1,
            (_, 0) => return matches!(character, ')' | '\'') || is_separator(character),
            _ => {}
        }
        false
    });
    let (value, rest) = input.split_at(end.unwrap_or(input.len()));
    (rest, value.to_ascii_uppercase())
}
