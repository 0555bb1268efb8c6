//! Joins lines into statements: comments, continuations, `;` and `END`.

use std::ops::Range;

use super::{Problem, SyntaxError};

pub(super) const LINE_LENGTH_MAX: usize = 2048;
pub(super) const COMMAND_LENGTH_MAX: usize = 32_768;
const END_WORDS: [&str; 3] = ["END", "EXIT", "QUIT"];

/// One command's text, and where each piece of it stood in the script.
#[derive(Default)]
pub(super) struct Statement {
    pub text: String,
    pieces: Vec<Piece>,
}

struct Piece {
    in_statement: usize,
    in_script: usize,
}

impl Statement {
    fn push(&mut self, text: &str, in_script: usize) {
        if !text.is_empty() {
            self.pieces.push(Piece {
                in_statement: self.text.len(),
                in_script,
            });
            self.text.push_str(text);
        }
    }

    /// The script's range for a range of `text`.
    pub fn locate(&self, range: Range<usize>) -> Range<usize> {
        let start = self.script_offset(range.start);
        if range.is_empty() {
            return start..start;
        }
        start..self.script_offset(range.end - 1) + 1
    }

    fn script_offset(&self, offset: usize) -> usize {
        let after = self
            .pieces
            .partition_point(|piece| piece.in_statement <= offset);
        self.pieces
            .get(after.saturating_sub(1))
            .map_or(0, |piece| piece.in_script + (offset - piece.in_statement))
    }
}

struct Continuation {
    sign_offset: usize,
    skips_indent: bool,
}

#[derive(Default)]
struct Splitter {
    done: Vec<Result<Statement, SyntaxError>>,
    current: Statement,
    flaw: Option<SyntaxError>,
    quoted: bool,
    continuation: Option<Continuation>,
    ended: bool,
}

pub(super) fn split(script: &str, count_max: usize) -> Vec<Result<Statement, SyntaxError>> {
    let mut splitter = Splitter::default();
    let mut offset = 0;
    for line in script.split_inclusive('\n') {
        splitter.line(line.trim_end(), offset);
        offset += line.len();
        if splitter.done.len() >= count_max {
            splitter.done.truncate(count_max);
            return splitter.done;
        }
    }
    if let Some(Continuation { sign_offset, .. }) = splitter.continuation {
        splitter.done.push(Err(SyntaxError {
            problem: Problem::UnfinishedCommand,
            span: sign_offset..sign_offset + 1,
        }));
    }
    splitter.done
}

impl Splitter {
    fn line(&mut self, line: &str, line_offset: usize) {
        if self.ended || line.is_empty() || line.starts_with('*') {
            return;
        }
        let line_end = line_offset + line.len();
        if line.chars().count() > LINE_LENGTH_MAX {
            self.flaw.get_or_insert(SyntaxError {
                problem: Problem::LineTooLong,
                span: line_offset..line_end,
            });
        }
        let mut rest = match self.continuation.take() {
            Some(continuation) if continuation.skips_indent => line.trim_start(),
            _ => line,
        };
        while let Some((last_piece, after)) = self.split_at_terminator(rest) {
            let last_piece = last_piece.trim_end();
            let last_piece = last_piece.strip_suffix('+').unwrap_or(last_piece);
            self.current.push(last_piece, line_end - rest.len());
            self.finish();
            if self.ended {
                return;
            }
            rest = after;
        }
        let continued = rest.strip_suffix(['+', '-']);
        self.current
            .push(continued.unwrap_or(rest), line_end - rest.len());
        if continued.is_some() {
            self.continuation = Some(Continuation {
                sign_offset: line_end - 1,
                skips_indent: rest.ends_with('+'),
            });
        } else {
            self.finish();
        }
    }

    /// Splits at the first `;` outside quotes, and notes whether a quote is left open.
    fn split_at_terminator<'a>(&mut self, text: &'a str) -> Option<(&'a str, &'a str)> {
        text.split_once(|character| {
            self.quoted ^= character == '\'';
            character == ';' && !self.quoted
        })
    }

    fn finish(&mut self) {
        self.quoted = false;
        let statement = std::mem::take(&mut self.current);
        let text = statement.text.trim();
        if let Some(flaw) = self.flaw.take() {
            self.done.push(Err(flaw));
        } else if text.len() > COMMAND_LENGTH_MAX {
            self.done.push(Err(SyntaxError {
                problem: Problem::CommandTooLong,
                span: statement.locate(0..0),
            }));
        } else if END_WORDS.iter().any(|word| text.eq_ignore_ascii_case(word)) {
            self.ended = true;
        } else if !text.is_empty() {
            self.done.push(Ok(statement));
        }
    }
}
