//! What went wrong in binary input, and where.

use nom::error::{ErrorKind, ParseError};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{structure}.{field} at offset {offset}: {problem}")]
pub struct DecodeError {
    pub structure: &'static str,
    /// A path, where structures nest.
    pub field: String,
    /// In bytes from the start of the structure.
    pub offset: usize,
    pub problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("the input ends here")]
    Truncated,
    #[error("expected \"{}\", found \"{}\"", .expected.escape_ascii(), .found.escape_ascii())]
    Eyecatcher { expected: [u8; 4], found: [u8; 4] },
    #[error("{found} is not between {min} and {max}")]
    OutOfRange { found: i64, min: i64, max: i64 },
    #[error("{0}")]
    Invalid(String),
}

impl Problem {
    pub(crate) fn at(
        self,
        structure: &'static str,
        field: &'static str,
        offset: usize,
    ) -> DecodeError {
        DecodeError {
            structure,
            field: field.to_owned(),
            offset,
            problem: self,
        }
    }

    /// For a leaf value, which does not know where it stands.
    pub(crate) fn unplaced(self) -> DecodeError {
        self.at("", "", 0)
    }

    /// Accepts a length or count from `min` to `max`.
    pub(crate) fn check_length(
        found: impl Into<i64>,
        min: usize,
        max: usize,
    ) -> Result<usize, Self> {
        let found = found.into();
        let wide = |bound| i64::try_from(bound).unwrap_or(i64::MAX);
        usize::try_from(found)
            .ok()
            .filter(|length| (min..=max).contains(length))
            .ok_or(Self::OutOfRange {
                found,
                min: wide(min),
                max: wide(max),
            })
    }
}

impl DecodeError {
    /// Moves the place out into the structure that has this one as a field.
    pub(crate) fn within(
        self,
        structure: &'static str,
        field: &'static str,
        offset: usize,
    ) -> Self {
        let field = [field, &self.field].join(if self.field.is_empty() { "" } else { "." });
        Self {
            structure,
            field,
            offset: offset + self.offset,
            problem: self.problem,
        }
    }

    /// Names the place, unless an inner structure already has.
    pub(crate) fn or_at(self, structure: &'static str, field: &'static str, offset: usize) -> Self {
        if self.structure.is_empty() {
            self.problem.at(structure, field, offset)
        } else {
            self
        }
    }
}

/// nom's own binary parsers fail only by running out of input.
impl ParseError<&[u8]> for DecodeError {
    fn from_error_kind(_: &[u8], _: ErrorKind) -> Self {
        Problem::Truncated.unplaced()
    }

    fn append(_: &[u8], _: ErrorKind, other: Self) -> Self {
        other
    }
}

impl From<nom::Err<DecodeError>> for DecodeError {
    fn from(error: nom::Err<DecodeError>) -> Self {
        match error {
            nom::Err::Error(error) | nom::Err::Failure(error) => error,
            nom::Err::Incomplete(_) => Problem::Truncated.unplaced(),
        }
    }
}
