//! The words of a step.

use std::ops::Range;

use crate::config::fields::Field;

/// In quotes if it would not be read back as one word. TOML reads the same escapes.
pub(super) fn spell(text: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_.,:/%+-".contains(letter);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_owned()
    } else {
        quote(text)
    }
}

pub(super) fn quote(text: &str) -> String {
    let mut out = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => out.extend(['\\', letter]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}' | '\u{feff}') => {
                out.push_str(&format!("\\u{:04x}", u32::from(letter)));
            }
            _ => out.push(letter),
        }
    }
    out + "\""
}

pub(super) fn spell_field(field: &Field) -> String {
    let (key, text) = field.spelling();
    format!("{}={}", spell(&key), spell(&text))
}

/// What is wrong, and where in the file.
pub(super) type Mistake = (Range<usize>, String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Atom {
    pub text: String,
    pub is_quoted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Is,
    IsNot,
    Capture,
}

/// `head`, `head=value`, `head!=value` or `head->name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Word {
    pub span: Range<usize>,
    pub head: Atom,
    pub tail: Option<(Operator, Atom)>,
}

const OPERATORS: [(&str, Operator); 3] = [
    ("=", Operator::Is),
    ("!=", Operator::IsNot),
    ("->", Operator::Capture),
];

/// Each step's words. A mistake spoils only its own line.
pub(super) fn split(text: &str) -> Vec<Result<Vec<Word>, Mistake>> {
    let (mut reader, mut lines) = (Reader { text, offset: 0 }, Vec::new());
    while !reader.rest().is_empty() {
        let line = reader.line();
        let rest = reader.rest();
        reader.offset += rest.find('\n').map_or(rest.len(), |end| end + 1);
        if line != Ok(Vec::new()) {
            lines.push(line);
        }
    }
    lines
}

struct Reader<'a> {
    text: &'a str,
    offset: usize,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        self.text.get(self.offset..).unwrap_or_default()
    }

    fn skip_blanks(&mut self) {
        let is_blank = |letter: char| letter != '\n' && letter.is_whitespace();
        loop {
            let rest = self.rest().trim_start_matches(is_blank);
            let continued = rest
                .strip_prefix('\\')
                .and_then(|after| after.trim_start_matches(is_blank).strip_prefix('\n'));
            self.offset = self.text.len() - continued.unwrap_or(rest).len();
            if continued.is_none() {
                return;
            }
        }
    }

    fn line(&mut self) -> Result<Vec<Word>, Mistake> {
        let mut words = Vec::new();
        loop {
            self.skip_blanks();
            if self.rest().is_empty() || self.rest().starts_with(['\n', '#']) {
                return Ok(words);
            }
            let (start, head) = (self.offset, self.atom()?);
            let (mut end, mut tail) = (self.offset, None);
            self.skip_blanks();
            if let Some((sign, operator)) = self.operator() {
                self.offset += sign.len();
                self.skip_blanks();
                tail = Some((operator, self.atom()?));
                end = self.offset;
            }
            words.push(Word {
                span: start..end,
                head,
                tail,
            });
        }
    }

    fn operator(&self) -> Option<(&'static str, Operator)> {
        OPERATORS
            .into_iter()
            .find(|(sign, _)| self.rest().starts_with(sign))
    }

    fn mistake<T>(&self, start: usize, message: &str) -> Result<T, Mistake> {
        Err((start..self.offset.max(start), message.to_owned()))
    }

    fn atom(&mut self) -> Result<Atom, Mistake> {
        let start = self.offset;
        if self.rest().starts_with(['‘', '’', '“', '”', '„']) {
            return self.mistake(start, "this is a typographic quote: write \" or '");
        } else if let Some(mark) = self
            .rest()
            .chars()
            .next()
            .filter(|mark| matches!(mark, '"' | '\''))
        {
            self.offset += 1;
            return Ok(Atom {
                text: self.quoted(start, mark)?,
                is_quoted: true,
            });
        }
        while let Some(letter) = self.rest().chars().next()
            && !letter.is_whitespace()
            && letter != '"'
            && self.operator().is_none()
        {
            self.offset += letter.len_utf8();
        }
        match self.text.get(start..self.offset) {
            None | Some("") => self.mistake(
                start,
                "a word is missing here; a value that is empty or holds = needs quotes",
            ),
            Some(text) => Ok(Atom {
                text: text.to_owned(),
                is_quoted: false,
            }),
        }
    }

    fn next(&mut self) -> Option<char> {
        let letter = self
            .rest()
            .chars()
            .next()
            .filter(|letter| *letter != '\n')?;
        self.offset += letter.len_utf8();
        Some(letter)
    }

    fn quoted(&mut self, start: usize, mark: char) -> Result<String, Mistake> {
        let mut text = String::new();
        loop {
            let position = self.offset;
            match self.next() {
                None => return self.mistake(start, "the quote is not closed on its line"),
                Some(letter) if letter == mark => return Ok(text),
                Some('\\') if mark == '"' => match self.escape() {
                    Some(letter) => text.push(letter),
                    None => {
                        return self
                            .mistake(position, r#"the escapes are \n \r \t \" \\ and \uXXXX"#);
                    }
                },
                Some(letter) => text.push(letter),
            }
        }
    }

    fn escape(&mut self) -> Option<char> {
        Some(match self.next()? {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            letter @ ('"' | '\\') => letter,
            'u' => {
                let digit = |code: u32, _| Some(code * 16 + self.next()?.to_digit(16)?);
                char::from_u32((0..4).try_fold(0, digit)?)?
            }
            _ => return None,
        })
    }
}
