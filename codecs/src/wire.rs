//! Binary layouts. One field list yields a structure, its parser, its encoder and its description,
//! and only the leaf types here know about byte order.

use std::fmt;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use nom::number::Endianness;
use serde::{Deserialize, Serialize};

use crate::{DecodeError, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Big,
    Little,
}

pub type Parsed<'a, T> = nom::IResult<&'a [u8], T, DecodeError>;

pub trait Wire: Sized {
    fn parse(input: &[u8], order: ByteOrder) -> Parsed<'_, Self>;
    fn write(&self, out: &mut BytesMut, order: ByteOrder);
}

macro_rules! integers {
    ($($integer:ident),+) => {$(
        impl Wire for $integer {
            fn parse(input: &[u8], order: ByteOrder) -> Parsed<'_, Self> {
                nom::number::complete::$integer(match order {
                    ByteOrder::Big => Endianness::Big,
                    ByteOrder::Little => Endianness::Little,
                })(input)
            }

            fn write(&self, out: &mut BytesMut, order: ByteOrder) {
                out.put_slice(&match order {
                    ByteOrder::Big => self.to_be_bytes(),
                    ByteOrder::Little => self.to_le_bytes(),
                });
            }
        }
    )+};
}
integers!(u16, u32, u64, i32);

impl Wire for u8 {
    fn parse(input: &[u8], _: ByteOrder) -> Parsed<'_, Self> {
        nom::number::complete::u8(input)
    }

    fn write(&self, out: &mut BytesMut, _: ByteOrder) {
        out.put_u8(*self);
    }
}

impl<const N: usize> Wire for [u8; N] {
    fn parse(input: &[u8], _: ByteOrder) -> Parsed<'_, Self> {
        match input.split_first_chunk() {
            Some((bytes, rest)) => Ok((rest, *bytes)),
            None => Err(nom::Err::Error(Problem::Truncated.unplaced())),
        }
    }

    fn write(&self, out: &mut BytesMut, _: ByteOrder) {
        out.put_slice(self);
    }
}

/// A field that is big-endian whatever the order around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AlwaysBig<T>(pub T);

impl<T: Wire> Wire for AlwaysBig<T> {
    fn parse(input: &[u8], _: ByteOrder) -> Parsed<'_, Self> {
        T::parse(input, ByteOrder::Big).map(|(rest, value)| (rest, Self(value)))
    }

    fn write(&self, out: &mut BytesMut, _: ByteOrder) {
        self.0.write(out, ByteOrder::Big);
    }
}

/// A structure's version. A later one than `MAX` has an unknown length, so it is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version<const MAX: usize>(pub i32);

impl<const MAX: usize> Default for Version<MAX> {
    fn default() -> Self {
        Self(1)
    }
}

impl<const MAX: usize> Wire for Version<MAX> {
    fn parse(input: &[u8], order: ByteOrder) -> Parsed<'_, Self> {
        let (rest, version) = i32::parse(input, order)?;
        Problem::check_length(version, 1, MAX)
            .map_err(|problem| nom::Err::Error(problem.unplaced()))?;
        Ok((rest, Self(version)))
    }

    fn write(&self, out: &mut BytesMut, order: ByteOrder) {
        self.0.write(out, order);
    }
}

/// A blank-padded character field in ISO 8859-1.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Chars<const N: usize>(pub [u8; N]);

impl<const N: usize> Chars<N> {
    pub const BLANK: Self = Self([b' '; N]);

    /// Cuts the text to fit. A character outside ISO 8859-1 becomes `?`.
    pub fn new(text: &str) -> Self {
        let mut field = Self::BLANK;
        for (byte, character) in field.0.iter_mut().zip(text.chars()) {
            *byte = u8::try_from(character).unwrap_or(b'?');
        }
        field
    }

    /// Everything but the padding, so that `new` gives the same bytes back.
    pub fn text(&self) -> String {
        Self::unpadded(&self.0)
    }

    /// As a name, which a NUL also ends.
    pub fn name(&self) -> String {
        let mut parts = without_padding(&self.0, b' ').split(|byte| *byte == 0);
        Self::unpadded(parts.next().unwrap_or_default())
    }

    fn unpadded(bytes: &[u8]) -> String {
        let bytes = without_padding(bytes, b' ');
        bytes.iter().copied().map(char::from).collect()
    }
}

impl<const N: usize> Default for Chars<N> {
    fn default() -> Self {
        Self::BLANK
    }
}

impl<const N: usize> fmt::Debug for Chars<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

/// A field of bytes that are never converted. All zeros means "none".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Octets<const N: usize>(pub [u8; N]);

impl<const N: usize> Octets<N> {
    pub const NONE: Self = Self([0; N]);

    /// Cuts or zero-pads to fit.
    pub fn new(bytes: &[u8]) -> Self {
        let mut field = Self::NONE;
        field
            .0
            .iter_mut()
            .zip(bytes)
            .for_each(|(to, from)| *to = *from);
        field
    }

    pub fn is_none(&self) -> bool {
        *self == Self::NONE
    }

    pub fn some(self) -> Option<Self> {
        (!self.is_none()).then_some(self)
    }
}

impl<const N: usize> Default for Octets<N> {
    fn default() -> Self {
        Self::NONE
    }
}

impl<const N: usize> fmt::Debug for Octets<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// Both kinds of field are stored as a byte string without their padding.
macro_rules! fixed_fields {
    ($($field:ident padded with $padding:literal),+) => {$(
        impl<const N: usize> Wire for $field<N> {
            fn parse(input: &[u8], order: ByteOrder) -> Parsed<'_, Self> {
                Wire::parse(input, order).map(|(rest, bytes)| (rest, Self(bytes)))
            }

            fn write(&self, out: &mut BytesMut, order: ByteOrder) {
                self.0.write(out, order);
            }
        }

        impl<const N: usize> Serialize for $field<N> {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_bytes(without_padding(&self.0, $padding))
            }
        }

        impl<'de, const N: usize> Deserialize<'de> for $field<N> {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let stored = <&[u8]>::deserialize(deserializer)?;
                let mut bytes = [$padding; N];
                bytes
                    .get_mut(..stored.len())
                    .ok_or_else(|| serde::de::Error::invalid_length(stored.len(), &"a fixed field"))?
                    .copy_from_slice(stored);
                Ok(Self(bytes))
            }
        }
    )+};
}
fixed_fields!(Chars padded with b' ', Octets padded with 0);

/// Most fields are mostly padding, so it goes a word at a time.
#[inline]
fn without_padding(mut field: &[u8], padding: u8) -> &[u8] {
    while let Some(rest) = field.strip_suffix(&[padding; 8]) {
        field = rest;
    }
    while let Some(rest) = field.strip_suffix(&[padding]) {
        field = rest;
    }
    field
}

pub(crate) fn parse_eyecatcher<'a>(input: &'a [u8], expected: &[u8; 4]) -> Parsed<'a, ()> {
    let (rest, found) = <[u8; 4]>::parse(input, ByteOrder::Big)?;
    if found == *expected {
        Ok((rest, ()))
    } else {
        Err(nom::Err::Error(
            Problem::Eyecatcher {
                expected: *expected,
                found,
            }
            .unplaced(),
        ))
    }
}

/// Declares a fixed layout. A field may have a `[condition]` on earlier fields, without which it
/// is absent from the wire, and an `= initial value`.
macro_rules! layout {
    (
        $(#[$meta:meta])*
        $name:ident($label:literal $(, $eyecatcher:literal)?) {
            $($(#[$field_meta:meta])* $field:ident: $type:ty $([$present:expr])? $(= $initial:expr)?),+ $(,)?
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type),+
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::wire::layout!(@either $($initial,)? Default::default())),+ }
            }
        }

        impl $crate::describe::Describe for $name {
            fn describe(&self) -> $crate::describe::Item {
                use $crate::describe::{Describe, Item, Record};
                let (Self { $($field),+ }, usual) = (*self, Self::default());
                let mut record = Record::default();
                $(if $crate::wire::layout!(@either $($present,)? true) && !Record::is_filler(stringify!($field)) {
                    record.add_rated(stringify!($field), Describe::describe(&$field), $field == usual.$field);
                })+
                Item::Record(record)
            }
        }

        impl $crate::wire::Wire for $name {
            fn parse(start: &[u8], order: $crate::wire::ByteOrder) -> $crate::wire::Parsed<'_, Self> {
                let input = start;
                $(let (input, ()) = $crate::wire::parse_eyecatcher(input, $eyecatcher)
                    .map_err(|error| error.map(|error| error.or_at($label, "eyecatcher", 0)))?;)?
                $(let (input, $field): (_, $type) = if $crate::wire::layout!(@either $($present,)? true) {
                    let offset = start.len() - input.len();
                    $crate::wire::Wire::parse(input, order)
                        .map_err(|error| error.map(|error| error.within($label, stringify!($field), offset)))?
                } else {
                    (input, $crate::wire::layout!(@either $($initial,)? Default::default()))
                };)+
                Ok((input, Self { $($field),+ }))
            }

            fn write(&self, out: &mut bytes::BytesMut, order: $crate::wire::ByteOrder) {
                let Self { $($field),+ } = *self;
                $(out.extend_from_slice($eyecatcher);)?
                $(if $crate::wire::layout!(@either $($present,)? true) {
                    $crate::wire::Wire::write(&$field, out, order);
                })+
            }
        }
    };
    (@either $first:expr $(, $second:expr)?) => { $first };
}
pub(crate) use layout;

/// Declares a number with named values. Unknown values survive, and show as numbers.
macro_rules! code {
    ($(#[$meta:meta])* $name:ident($integer:ty) { $($constant:ident = $value:expr),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub struct $name(pub $integer);

        impl $name {
            $(pub const $constant: Self = Self($value);)*

            pub fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$constant => Some(stringify!($constant)),)*
                    _ => None,
                }
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.name() {
                    Some(name) => write!(f, "{name} ({})", self.0),
                    None => self.0.fmt(f),
                }
            }
        }

        impl $crate::describe::Describe for $name {
            fn describe(&self) -> $crate::describe::Item {
                $crate::describe::Item::Code(self.0.into(), self.name())
            }
        }

        $crate::wire::transparent!($name, $integer, |value: &$name| value.0, $name);
    };
}
pub(crate) use code;

/// Declares a set of bits. Unknown bits survive.
macro_rules! flags {
    ($(#[$meta:meta])* $name:ident($integer:ty) { $($constant:ident = $value:expr),+ $(,)? }) => {
        bitflags::bitflags! {
            $(#[$meta])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
            #[serde(transparent)]
            pub struct $name: $integer {
                $(const $constant = $value;)+
            }
        }

        impl $crate::describe::Describe for $name {
            fn describe(&self) -> $crate::describe::Item {
                $crate::describe::Item::flags(self)
            }
        }

        $crate::wire::transparent!($name, $integer, $name::bits, $name::from_bits_retain);
    };
}
pub(crate) use flags;

macro_rules! transparent {
    ($name:ident, $inner:ty, $unwrap:expr, $wrap:expr) => {
        impl $crate::wire::Wire for $name {
            fn parse(
                input: &[u8],
                order: $crate::wire::ByteOrder,
            ) -> $crate::wire::Parsed<'_, Self> {
                <$inner as $crate::wire::Wire>::parse(input, order)
                    .map(|(rest, inner)| (rest, $wrap(inner)))
            }

            fn write(&self, out: &mut bytes::BytesMut, order: $crate::wire::ByteOrder) {
                $crate::wire::Wire::write(&$unwrap(self), out, order);
            }
        }
    };
}
pub(crate) use transparent;

/// Walks a body whose parts have variable lengths, handing out slices without copying them.
pub(crate) struct Reader {
    structure: &'static str,
    length: usize,
    rest: Bytes,
    pub order: ByteOrder,
}

impl Reader {
    pub fn new(structure: &'static str, bytes: Bytes, order: ByteOrder) -> Self {
        Self {
            structure,
            length: bytes.len(),
            rest: bytes,
            order,
        }
    }

    pub fn offset(&self) -> usize {
        self.length - self.rest.len()
    }

    pub fn error(&self, field: &'static str, problem: Problem) -> DecodeError {
        problem.at(self.structure, field, self.offset())
    }

    pub fn read<T: Wire>(&mut self, field: &'static str) -> Result<T, DecodeError> {
        let (rest, value) = T::parse(&self.rest, self.order).map_err(|error| {
            DecodeError::from(error).or_at(self.structure, field, self.offset())
        })?;
        let used = self.rest.len() - rest.len();
        self.rest.advance(used);
        Ok(value)
    }

    /// Reads a part that older peers leave off the end.
    pub fn read_if_any<T: Wire>(&mut self, field: &'static str) -> Result<Option<T>, DecodeError> {
        (!self.rest.is_empty())
            .then(|| self.read(field))
            .transpose()
    }

    /// Reads `count` integers, allocating no more than the input can fill.
    pub fn integers(&mut self, field: &'static str, count: i32) -> Result<Vec<i32>, DecodeError> {
        let count = Problem::check_length(count, 0, self.rest.len() / 4)
            .map_err(|p| self.error(field, p))?;
        (0..count).map(|_| self.read(field)).collect()
    }

    pub fn take(
        &mut self,
        field: &'static str,
        length: impl Into<i64>,
    ) -> Result<Bytes, DecodeError> {
        let length =
            Problem::check_length(length, 0, self.rest.len()).map_err(|p| self.error(field, p))?;
        Ok(self.rest.split_to(length))
    }

    /// Moves on to a multiple of four, if the input goes that far.
    pub fn skip_padding(&mut self) {
        let padding = self.offset().next_multiple_of(4) - self.offset();
        self.rest.advance(padding.min(self.rest.len()));
    }

    pub fn peek(&self) -> &[u8] {
        &self.rest
    }

    pub fn take_rest(&mut self) -> Bytes {
        std::mem::take(&mut self.rest)
    }
}

/// A length as the wire holds it. Every limit is far below the point where this saturates.
pub fn length_field(length: usize) -> i32 {
    i32::try_from(length).unwrap_or(i32::MAX)
}

/// Pads what has been written since `start` to a multiple of four.
pub(crate) fn pad(out: &mut BytesMut, start: usize, with: u8) {
    out.resize(start + (out.len() - start).next_multiple_of(4), with);
}
