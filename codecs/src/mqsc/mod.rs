//! The syntax of MQSC, IBM MQ's command language.
//!
//! A script becomes generic commands; which verbs, objects and parameters exist is the caller's
//! business. Every span is a byte range of the original text, even inside a continued command.
//! No error repeats a value, since a value may be a password.

mod grammar;
mod statements;
#[cfg(test)]
mod tests;

use std::ops::Range;

/// Reads a script up to its end or `END`. A bad command does not hide the later ones.
pub fn parse(script: &str) -> Vec<Result<Command, SyntaxError>> {
    parse_first(script, usize::MAX).collect()
}

/// For a script from the network. A command is many times larger than its text, so each is made
/// only when it is asked for.
pub fn parse_first(
    script: &str,
    count: usize,
) -> impl ExactSizeIterator<Item = Result<Command, SyntaxError>> + use<> {
    let statements = statements::split(script, count).into_iter();
    statements.map(|statement| grammar::command(&statement?))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub verb: Keyword,
    /// The object type, whose value is the object's name: `QLOCAL(A)`, or a bare `QMGR`.
    pub object: Parameter,
    pub parameters: Vec<Parameter>,
}

impl Command {
    /// One that is not from a script, and so has empty spans.
    pub fn new(verb: &str, object: Parameter, parameters: Vec<Parameter>) -> Self {
        let verb = Parameter::new(verb, None).keyword;
        Self {
            verb,
            object,
            parameters,
        }
    }

    pub fn parameter(&self, keyword: &str) -> Option<&Parameter> {
        self.parameters
            .iter()
            .find(|parameter| parameter.keyword.text == keyword)
    }
}

/// In upper case, with a synonym replaced by the full word.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keyword {
    pub text: String,
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub keyword: Keyword,
    /// What the parentheses hold, unquoted or folded to upper case. Empty for a flag.
    pub values: Vec<String>,
    /// From the keyword to the closing parenthesis.
    pub span: Range<usize>,
}

impl Parameter {
    pub fn new(keyword: &str, value: Option<&str>) -> Self {
        Self {
            keyword: Keyword {
                text: keyword.to_owned(),
                span: 0..0,
            },
            values: value.map(str::to_owned).into_iter().collect(),
            span: 0..0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct SyntaxError {
    pub problem: Problem,
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("a line has at most {} characters", statements::LINE_LENGTH_MAX)]
    LineTooLong,
    #[error("a command has at most {} bytes", statements::COMMAND_LENGTH_MAX)]
    CommandTooLong,
    #[error("the script ends inside a continued command")]
    UnfinishedCommand,
    #[error("a comment must be a line of its own, with * in column 1")]
    MisplacedComment,
    #[error("expected a keyword")]
    ExpectedKeyword,
    #[error("expected a verb such as DEFINE; to continue a command, end the line before with +")]
    ExpectedVerb,
    #[error("expected an object type, such as QLOCAL, after the verb")]
    ExpectedObject,
    #[error("expected a blank, a comma or )")]
    ExpectedSeparator,
    #[error("this quote is never closed")]
    UnclosedQuote,
    #[error("this parenthesis is never closed")]
    UnclosedParenthesis,
    #[error("the parentheses are empty; write ' ' for a blank value")]
    EmptyValue,
    #[error("{0} is given twice")]
    Repeated(String),
}
