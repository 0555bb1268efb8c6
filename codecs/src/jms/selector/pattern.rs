//! The patterns of `LIKE`, matched without backtracking.
//!
//! The pieces between `%`s have fixed lengths, so the earliest place for each is always the best.

#[derive(Debug, PartialEq)]
pub(super) struct Pattern {
    first: Piece,
    /// Each follows a `%`.
    others: Vec<Piece>,
}

/// Runs of literal text, with one `_` between each and the next.
#[derive(Debug, Default, PartialEq)]
struct Piece {
    first: String,
    others: Vec<String>,
}

impl Pattern {
    /// `None` if the text ends with the escape character, which then escapes nothing.
    pub fn parse(text: &str, escape: Option<char>) -> Option<Self> {
        let (mut first, mut others) = (Piece::default(), Vec::new());
        let mut characters = text.chars();
        while let Some(character) = characters.next() {
            let piece = others.last_mut().unwrap_or(&mut first);
            match character {
                _ if Some(character) == escape => piece.push(characters.next()?),
                '%' => others.push(Piece::default()),
                '_' => piece.others.push(String::new()),
                _ => piece.push(character),
            }
        }
        Some(Self { first, others })
    }

    pub fn matches(&self, text: &str) -> bool {
        let Some(rest) = self.first.strip(text) else {
            return false;
        };
        let Some((last, middle)) = self.others.split_last() else {
            return rest.is_empty();
        };
        let rest = middle.iter().try_fold(rest, |rest, piece| piece.skip(rest));
        rest.is_some_and(|rest| last.ends(rest))
    }
}

impl Piece {
    fn push(&mut self, character: char) {
        let run = self.others.last_mut().unwrap_or(&mut self.first);
        run.push(character);
    }

    /// What follows this piece, if the text begins with it.
    fn strip<'a>(&self, text: &'a str) -> Option<&'a str> {
        let rest = text.strip_prefix(&self.first)?;
        self.others
            .iter()
            .try_fold(rest, |rest, run| skip_character(rest)?.strip_prefix(run))
    }

    /// What follows the first occurrence of this piece.
    fn skip<'a>(&self, mut text: &'a str) -> Option<&'a str> {
        loop {
            text = text.get(text.find(&self.first)?..)?;
            if let Some(rest) = self.strip(text) {
                return Some(rest);
            }
            text = skip_character(text)?;
        }
    }

    fn ends(&self, text: &str) -> bool {
        let runs = self.others.iter().map(|run| 1 + run.chars().count());
        let length = self.first.chars().count() + runs.sum::<usize>();
        let start = text.char_indices().rev().take(length).last();
        let tail = start.and_then(|(offset, _)| text.get(offset..));
        self.strip(tail.unwrap_or_default()).is_some()
    }
}

fn skip_character(text: &str) -> Option<&str> {
    text.strip_prefix(|_| true)
}
