//! Mistakes and warnings, each with its file, line and an excerpt.
//!
//! Passwords are cut out as a diagnostic is made, so no way of printing one can show them.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::source::{Place, Placed, Source};

const HIDDEN: &str = "***";
const SECRET_WORDS: [&str; 5] = ["pass", "pwd", "secret", "token", "sslcryp"];
const QUOTED_LENGTH_MAX: usize = 80;
/// A warning that a file earns more often than this is given once, with its lines.
const REPEATS_MAX: usize = 3;
const LINES_NAMED_MAX: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// Absent for a flag, which the message then names.
    pub excerpt: Option<Excerpt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub file: String,
    pub line: usize,
    text: String,
    span: Range<usize>,
}

/// All that is wrong with a configuration: at least one error, and any warnings.
#[derive(Debug)]
pub struct Mistakes(pub Vec<Diagnostic>);

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let snippet = self.excerpt.as_ref().map(|excerpt| {
            Snippet::source(&excerpt.text)
                .path(&excerpt.file)
                .line_start(excerpt.line)
                .annotation(AnnotationKind::Primary.span(excerpt.span.clone()))
        });
        let group = Group::with_title(level.primary_title(&self.message)).elements(snippet);
        out.write_str(&Renderer::plain().render(&[group]))
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for diagnostic in &self.0 {
            writeln!(out, "{diagnostic}\n")?;
        }
        match self.0.iter().filter(|found| found.is_error()).count() {
            1 => write!(out, "the configuration has 1 mistake"),
            count => write!(out, "the configuration has {count} mistakes"),
        }
    }
}

impl std::error::Error for Mistakes {}

impl Diagnostic {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// For the log.
    pub fn one_line(&self) -> String {
        let message = self.message.replace('\n', " ");
        match &self.excerpt {
            Some(Excerpt { file, line, .. }) => {
                format!("{}:{line}: {message}", file.escape_debug())
            }
            None => message,
        }
    }
}

/// Collects diagnostics, so that one run shows every mistake.
#[derive(Default)]
pub(super) struct Report {
    found: Vec<Diagnostic>,
    error_count: usize,
    pub empty_files: Vec<PathBuf>,
}

impl Report {
    pub fn error(&mut self, place: &Place, message: impl Into<String>) {
        self.error_count += 1;
        self.add(Severity::Error, place, message.into());
    }

    /// For a key whose meaning is unknown, so that its value may be a secret.
    pub fn error_at_key(&mut self, key: &Place, message: impl Into<String>) {
        self.error(key, message);
        if let Some(Excerpt { text, span, .. }) =
            self.found.last_mut().and_then(|it| it.excerpt.as_mut())
            && let Some(quote) = text.get(span.end..).and_then(|rest| rest.find(['"', '\'']))
        {
            text.replace_range(span.end + quote.., HIDDEN);
        }
    }

    pub fn error_count(&self) -> usize {
        self.error_count
    }

    pub fn warn(&mut self, place: &Place, message: impl Into<String>) {
        self.add(Severity::Warning, place, message.into());
    }

    pub fn single(place: &Place, message: String) -> Diagnostic {
        Self::diagnostic(Severity::Error, place, message)
    }

    /// Also names a character on the line that the excerpt would not give away.
    pub fn syntax_error(&mut self, source: &Rc<Source>, span: Range<usize>, message: &str) {
        let (_, line) = source
            .line(source.line_number(span.start))
            .unwrap_or_default();
        let disguised = line.chars().find_map(|character| match character {
            '\t' | ' ' => None,
            '‘' | '’' | '“' | '”' => Some("a typographic quote"),
            '\u{200b}'..='\u{200f}' | '\u{feff}' => Some("an invisible character"),
            _ if character.is_control() => Some("a control character"),
            _ if character.is_whitespace() => Some("a no-break or other special space"),
            _ => None,
        });
        let note = disguised.map(|what| format!("; this line holds {what}"));
        self.error(
            &source.place(span),
            format!("{message}{}", note.unwrap_or_default()),
        );
    }

    /// The value, or nothing once its error is reported.
    pub fn accept<T>(&mut self, place: &Place, result: Result<T, String>) -> Option<Placed<T>> {
        let value = result.map_err(|message| self.error(place, message)).ok()?;
        Some(place.holding(value))
    }

    fn add(&mut self, severity: Severity, place: &Place, message: String) {
        self.found.push(Self::diagnostic(severity, place, message));
    }

    fn diagnostic(severity: Severity, place: &Place, message: String) -> Diagnostic {
        let (message, excerpt) = match place {
            Place::File(source, span) => (message, excerpt(source, span)),
            Place::Flag(flag) => (format!("{flag}: {message}"), None),
        };
        Diagnostic {
            severity,
            message,
            excerpt,
        }
    }

    /// Takes over the errors that are not in `source`, whose lines may be a part of their file.
    pub fn adopt_errors_outside(&mut self, source: &Source, other: Self) {
        let is_inside = |at: &Excerpt| {
            at.file == source.name
                && (source.line(at.line)).is_some_and(|(_, text)| !text.is_empty())
        };
        let errors = other.found.into_iter().filter(Diagnostic::is_error);
        (self.found).extend(errors.filter(|error| !error.excerpt.as_ref().is_some_and(is_inside)));
    }

    pub fn into_mistakes(mut self) -> Mistakes {
        self.found.sort_by_cached_key(|diagnostic| {
            let excerpt = diagnostic.excerpt.as_ref();
            excerpt.map(|excerpt| (excerpt.file.clone(), excerpt.line))
        });
        // What several objects inherit is checked for each.
        self.found.dedup();
        Mistakes(fold_repeats(self.found))
    }

    /// The warnings, if there is nothing worse.
    pub fn finish(self) -> Result<Vec<Diagnostic>, Mistakes> {
        let all = self.into_mistakes();
        if all.0.iter().any(Diagnostic::is_error) {
            return Err(all);
        }
        Ok(all.0)
    }
}

fn fold_repeats(all: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let key = |found: &Diagnostic| {
        let excerpt = found.excerpt.as_ref().filter(|_| !found.is_error())?;
        Some(((excerpt.file.clone(), found.message.clone()), excerpt.line))
    };
    let mut repeats = BTreeMap::<_, Vec<_>>::new();
    for (key, line) in all.iter().filter_map(key) {
        repeats.entry(key).or_default().push(line);
    }
    repeats.retain(|_, lines| lines.len() > REPEATS_MAX);
    let fold = |mut found: Diagnostic| {
        if let Some(lines) = key(&found).and_then(|(key, _)| repeats.get_mut(&key)) {
            let lines = std::mem::take(lines);
            let (_, others) = lines.split_first()?;
            let named = others.iter().take(LINES_NAMED_MAX).map(usize::to_string);
            found.message += &format!("; also on lines {}", Vec::from_iter(named).join(", "));
            if others.len() > LINES_NAMED_MAX {
                found.message += &format!(" and {} more", others.len() - LINES_NAMED_MAX);
            }
        }
        Some(found)
    };
    all.into_iter().filter_map(fold).collect()
}

/// Only the span's first line is shown: its neighbours may hold passwords.
fn excerpt(source: &Source, span: &Range<usize>) -> Option<Excerpt> {
    let line = source.line_number(span.start);
    let (line_start, text) = source.line(line)?;
    let continues_secret = source.line(line - 1).is_some_and(|(_, previous)| {
        let is_open = previous.matches('\'').count() % 2 == 1
            || previous.matches("\"\"\"").count() == 1
            || previous.matches('(').count() > previous.matches(')').count();
        is_open && named_secret_start(previous).is_some()
    });
    let secret = if continues_secret {
        Some(0..text.len())
    } else {
        secret_range(text)
    };
    let shown_offset = |offset: usize| {
        let offset = offset.saturating_sub(line_start).min(text.len());
        match &secret {
            Some(secret) if offset > secret.start => {
                secret.start + HIDDEN.len() + offset.saturating_sub(secret.end)
            }
            _ => offset,
        }
    };
    Some(Excerpt {
        file: source.name.clone(),
        line,
        span: shown_offset(span.start)..shown_offset(span.end),
        text: hide(text, secret),
    })
}

fn hide(text: &str, secret: Option<Range<usize>>) -> String {
    let mut text = text.to_owned();
    if let Some(secret) = secret {
        text.replace_range(secret, HIDDEN);
    }
    text
}

/// What may be a password. The line may be malformed, so this errs towards hiding too much.
fn secret_range(line: &str) -> Option<Range<usize>> {
    let login = line.split_once(':').and_then(|(_, after)| {
        let authority = after.strip_prefix("//");
        let start = line.len() - authority.unwrap_or(after).len();
        match line.rfind('@') {
            Some(at) if at >= start => Some(start..at),
            _ => line.contains("://").then_some(start..line.len()),
        }
    });
    match named_secret_start(line) {
        Some(start) => Some(login.map_or(start, |login| login.start.min(start))..line.len()),
        None => login,
    }
}

/// The start of the value in `password = …`, `PASSWORD(…)` or `<password>…`.
fn named_secret_start(line: &str) -> Option<usize> {
    let mut offset = 0;
    line.split_inclusive(['=', '(', '>']).find_map(|piece| {
        offset += piece.len();
        let name = piece
            .strip_suffix(['=', '(', '>'])?
            .split_whitespace()
            .last()?;
        let name = name.to_ascii_lowercase();
        let is_secret = SECRET_WORDS.iter().any(|word| name.contains(word));
        is_secret.then_some(offset)
    })
}

pub(crate) fn without_password(text: &str) -> String {
    hide(text, secret_range(text))
}

/// A user's text for a message: escaped, shortened and without a password.
pub(crate) fn quoted(text: &str) -> String {
    let text = without_password(text);
    let shown: String = text.chars().take(QUOTED_LENGTH_MAX).collect();
    let ellipsis = if shown.len() < text.len() { "…" } else { "" };
    format!("{shown:?}{ellipsis}")
}

/// A question that names the nearest known word, or nothing if none is near.
pub(crate) fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let word: String = word.chars().take(QUOTED_LENGTH_MAX).collect();
    let word = word.to_lowercase();
    let likeness = |known: &str| strsim::jaro_winkler(&word, &known.to_lowercase());
    known
        .into_iter()
        .map(|known| (likeness(known), known))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, known)| format!("; did you mean {known}?"))
        .unwrap_or_default()
}

pub(super) fn unsupported(what: &str) -> String {
    format!("{what} is not supported by this version")
}
