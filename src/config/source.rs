//! Reads a configuration file of any kind, as editors really save it, and names places in it.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::bounded::read_bounded;

const FILE_LENGTH_MAX: u64 = 64 * 1024 * 1024;

/// A decoded file whose lines all end in `\n`. It may hold passwords, so it has no `Debug`.
pub(super) struct Source {
    pub name: String,
    pub text: String,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn read(path: &Path) -> io::Result<Rc<Self>> {
        let text = read_text(File::open(path)?)?;
        Ok(Self::new(path.display().to_string(), text))
    }

    pub fn new(name: String, text: String) -> Rc<Self> {
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset + 1);
        let line_starts = std::iter::once(0).chain(line_ends).collect();
        Rc::new(Self {
            name,
            text,
            line_starts,
        })
    }

    pub fn place(self: &Rc<Self>, span: Range<usize>) -> Place {
        Place::File(Rc::clone(self), span)
    }

    /// Lines are numbered from 1.
    pub fn line_number(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    /// A line's offset and text.
    pub fn line(&self, number: usize) -> Option<(usize, &str)> {
        let start = *self.line_starts.get(number.checked_sub(1)?)?;
        Some((start, self.text.get(start..)?.split('\n').next()?))
    }
}

/// With `\n` at the end of each line.
pub fn read_text(file: impl Read) -> io::Result<String> {
    decode(&read_bounded(file, FILE_LENGTH_MAX)?).ok_or_else(|| {
        io::Error::other("it holds a NUL, or is not text in UTF-8, UTF-16 or Windows-1252")
    })
}

pub(super) fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    read_bounded(File::open(path)?, FILE_LENGTH_MAX)
}

fn decode(bytes: &[u8]) -> Option<String> {
    let (encoding, mark_length) = Encoding::for_bom(bytes).unwrap_or_else(|| match bytes {
        [1..=255, 0, ..] => (UTF_16LE, 0),
        [0, 1..=255, ..] => (UTF_16BE, 0),
        _ if str::from_utf8(bytes).is_ok() => (UTF_8, 0),
        _ => (WINDOWS_1252, 0),
    });
    let text =
        encoding.decode_without_bom_handling_and_without_replacement(bytes.get(mark_length..)?)?;
    // DOS tools end a file with Ctrl-Z, and joining files leaves byte order marks at line starts.
    let text = text
        .trim_start_matches('\u{feff}')
        .trim_end_matches('\u{1a}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace("\n\u{feff}", "\n");
    (!text.contains('\0')).then_some(text)
}

/// Where a setting came from.
#[derive(Clone)]
pub(super) enum Place {
    File(Rc<Source>, Range<usize>),
    /// A flag, or the variable that stands for it.
    Flag(&'static str),
}

#[derive(Clone)]
pub(super) struct Placed<T> {
    pub value: T,
    pub place: Place,
}

impl Place {
    pub fn holding<T>(&self, value: T) -> Placed<T> {
        Placed {
            value,
            place: self.clone(),
        }
    }
}
