//! The kinds of field that every structure is made of.

use std::borrow::Cow;

use bytes::{BufMut, BytesMut};

use super::{LENGTH_SIZE, text};
use crate::{DecodeError, Problem, length_field};

pub(super) type Result<T> = std::result::Result<T, DecodeError>;

/// Checks each length against the rest of its input, and allocates nothing by one.
pub(super) struct Reader<'a> {
    pub structure: &'static str,
    rest: &'a [u8],
    length: usize,
}

macro_rules! numbers {
    ($($kind:ident),*) => {$(
        #[inline]
        pub fn $kind(&mut self, field: &'static str) -> Result<$kind> {
            let (bytes, rest) = (self.rest.split_first_chunk())
                .ok_or_else(|| self.error(field, Problem::Truncated))?;
            self.rest = rest;
            Ok($kind::from_be_bytes(*bytes))
        }
    )*};
}

impl<'a> Reader<'a> {
    pub fn new(structure: &'static str, bytes: &'a [u8]) -> Self {
        Self {
            structure,
            rest: bytes,
            length: bytes.len(),
        }
    }

    numbers!(u8, i8, u16, i16, i32, i64, f32, f64);

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn offset(&self) -> usize {
        self.length - self.rest.len()
    }

    #[cold]
    pub fn error(&self, field: &'static str, problem: Problem) -> DecodeError {
        problem.at(self.structure, field, self.offset())
    }

    #[cold]
    pub fn invalid(&self, field: &'static str, problem: impl Into<String>) -> DecodeError {
        self.error(field, Problem::Invalid(problem.into()))
    }

    #[inline]
    pub fn bool(&mut self, field: &'static str) -> Result<bool> {
        Ok(self.u8(field)? != 0)
    }

    #[inline]
    pub fn take(&mut self, field: &'static str, length: usize) -> Result<&'a [u8]> {
        let (taken, rest) = (self.rest.split_at_checked(length))
            .ok_or_else(|| self.error(field, Problem::Truncated))?;
        self.rest = rest;
        Ok(taken)
    }

    /// Passes the next bytes only if `read` makes something of them.
    #[inline]
    pub fn take_if<const N: usize, T>(
        &mut self,
        read: impl FnOnce(&[u8; N]) -> Option<T>,
    ) -> Option<T> {
        let (bytes, rest) = self.rest.split_first_chunk()?;
        read(bytes).inspect(|_| self.rest = rest)
    }

    /// Bytes behind a 16-bit length.
    #[inline]
    pub fn short_run(&mut self, field: &'static str) -> Result<&'a [u8]> {
        let length = self.u16(field)?;
        self.take(field, length.into())
    }

    /// Bytes behind a 32-bit length.
    #[inline]
    pub fn long_run(&mut self, field: &'static str) -> Result<&'a [u8]> {
        let length = self.i32(field)?;
        let length = Problem::check_length(length, 0, self.rest.len())
            .map_err(|problem| self.error(field, problem))?;
        self.take(field, length)
    }

    #[inline]
    pub fn optional<T>(
        &mut self,
        field: &'static str,
        read: impl FnOnce(&mut Self, &'static str) -> Result<T>,
    ) -> Result<Option<T>> {
        self.bool(field)?.then(|| read(self, field)).transpose()
    }

    #[cold]
    pub fn missing(&self, field: &'static str) -> DecodeError {
        self.invalid(field, "it is missing")
    }

    #[inline]
    pub fn bytes(&mut self, field: &'static str) -> Result<Option<&'a [u8]>> {
        self.optional(field, Self::long_run)
    }

    #[inline]
    pub fn text(&mut self, field: &'static str) -> Result<Option<Cow<'a, str>>> {
        Ok(self.optional(field, Self::short_run)?.map(text::decode))
    }

    /// A null one is empty.
    pub fn string(&mut self, field: &'static str) -> Result<String> {
        Ok(self.text(field)?.unwrap_or_default().into_owned())
    }

    #[inline]
    pub fn skip_text(&mut self, field: &'static str) -> Result<()> {
        self.optional(field, Self::short_run).map(drop)
    }

    /// The number that starts a nested structure.
    #[inline]
    pub fn expect(&mut self, field: &'static str, code: u8) -> Result<()> {
        match self.u8(field)? {
            found if found == code => Ok(()),
            found => Err(self.unexpected(field, found)),
        }
    }

    #[cold]
    pub fn unexpected(&self, field: &'static str, code: u8) -> DecodeError {
        self.invalid(
            field,
            format!("a structure of type {code} cannot stand here"),
        )
    }
}

pub(super) trait Put: BufMut {
    fn put_bool(&mut self, value: bool) {
        self.put_u8(value.into());
    }

    /// Starts a nested structure that is present.
    fn put_code(&mut self, code: u8) {
        self.put_slice(&[1, code]);
    }

    /// Null fields, or false ones, or the bytes of zeros.
    fn put_blanks(&mut self, count: usize) {
        self.put_bytes(0, count);
    }

    /// Text that is too long for its length is cut between characters.
    fn put_short_text(&mut self, value: &str) {
        let bytes = text::encode(value);
        let mut length = bytes.len().min(u16::MAX.into());
        while bytes.get(length).is_some_and(|byte| byte & 0xC0 == 0x80) {
            length -= 1;
        }
        self.put_u16(length as u16);
        self.put_slice(&bytes[..length]);
    }

    fn put_long_run(&mut self, bytes: &[u8]) {
        self.put_i32(length_field(bytes.len()));
        self.put_slice(bytes);
    }

    fn put_text(&mut self, value: Option<&str>) {
        self.put_optional(value, Self::put_short_text);
    }

    fn put_data(&mut self, value: Option<&[u8]>) {
        self.put_optional(value, Self::put_long_run);
    }

    fn put_optional<T>(&mut self, value: Option<T>, put: impl FnOnce(&mut Self, T)) {
        self.put_bool(value.is_some());
        if let Some(value) = value {
            put(self, value);
        }
    }
}

impl<T: BufMut> Put for T {}

/// Of a command that asks for no answer.
pub(super) const BLANK_HEADER: usize = size_of::<i32>() + 1;

pub(super) fn frame(out: &mut BytesMut, code: u8, fields: impl FnOnce(&mut BytesMut)) {
    let start = out.len();
    out.put_blanks(LENGTH_SIZE);
    out.put_u8(code);
    fields(out);
    let length = length_field(out.len() - start - LENGTH_SIZE);
    out[start..start + LENGTH_SIZE].copy_from_slice(&length.to_be_bytes());
}
