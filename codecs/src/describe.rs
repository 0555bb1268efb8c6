//! Structures as named fields, for people to read. Each layout describes itself.

use crate::jms::Value;
use crate::mq::Secret;
use crate::wire::{AlwaysBig, Chars, Octets, Version};

/// Stands for a password, and says nothing of its length.
pub const MASK: &str = "********";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    Boolean(bool),
    Number(i64),
    Text(String),
    /// A number, and its name if it has one.
    Code(i64, Option<&'static str>),
    /// Names, and last any other bits in hex.
    Flags(Vec<String>),
    List(Vec<Item>),
    Record(Record),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record(pub Vec<Field>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: &'static str,
    pub item: Item,
    /// It has its default, so a short account can leave it out.
    pub is_usual: bool,
}

pub trait Describe {
    fn describe(&self) -> Item;
}

impl Record {
    pub fn add(&mut self, name: &'static str, item: Item) -> &mut Self {
        self.add_rated(name, item, false)
    }

    pub fn add_rated(&mut self, name: &'static str, item: Item, is_usual: bool) -> &mut Self {
        self.0.push(Field {
            name,
            item,
            is_usual,
        });
        self
    }

    /// Takes in the fields of a record as its own.
    pub fn merge(&mut self, other: Item) -> &mut Self {
        if let Item::Record(other) = other {
            self.0.extend(other.0);
        }
        self
    }

    pub fn of(item: Item) -> Self {
        let mut record = Self::default();
        record.merge(item);
        record
    }

    pub fn remove(&mut self, name: &str) -> &mut Self {
        self.0.retain(|field| field.name != name);
        self
    }

    /// Fields that only fill space may hold what was left in the sender's buffer.
    pub(crate) fn is_filler(name: &str) -> bool {
        let stem = name.trim_end_matches(|last: char| last.is_ascii_digit());
        matches!(stem, "reserved" | "unknown")
    }
}

impl Item {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn hex(bytes: &[u8]) -> Self {
        Self::Text(hex::encode(bytes))
    }

    /// A property, map entry or stream item. The value is text, so that any number stays exact.
    pub fn typed(name: Option<&str>, value: &Value) -> Self {
        let mut record = Record::default();
        if let Some(name) = name {
            record.add("name", Self::text(name));
        }
        let is_string = matches!(value, Value::String(_));
        record.add_rated("type", Self::text(value.type_name()), is_string);
        record.add("value", Self::Text(value.to_text()));
        Self::Record(record)
    }

    pub(crate) fn flags<F: bitflags::Flags<Bits: std::fmt::LowerHex>>(flags: &F) -> Self {
        let mut known = flags.iter_names();
        let mut names = Vec::from_iter(known.by_ref().map(|(name, _)| name.to_owned()));
        if !known.remaining().is_empty() {
            names.push(format!("{:#x}", known.remaining().bits()));
        }
        Self::Flags(names)
    }
}

macro_rules! numbers {
    ($($number:ty),+) => {$(
        impl Describe for $number {
            fn describe(&self) -> Item {
                Item::Number(i64::try_from(i128::from(*self)).unwrap_or(i64::MAX))
            }
        }
    )+};
}
numbers!(u8, u16, u32, u64, i32, i64);

impl Describe for usize {
    fn describe(&self) -> Item {
        (*self as u64).describe()
    }
}

impl<T: Describe> Describe for Vec<T> {
    fn describe(&self) -> Item {
        Item::List(self.iter().map(T::describe).collect())
    }
}

impl<const N: usize> Describe for [u8; N] {
    fn describe(&self) -> Item {
        Item::hex(self)
    }
}

impl<const N: usize> Describe for Octets<N> {
    fn describe(&self) -> Item {
        Item::hex(&self.0)
    }
}

impl<const N: usize> Describe for Chars<N> {
    fn describe(&self) -> Item {
        Item::Text(self.name())
    }
}

impl<const MAX: usize> Describe for Version<MAX> {
    fn describe(&self) -> Item {
        self.0.describe()
    }
}

impl<T: Describe> Describe for AlwaysBig<T> {
    fn describe(&self) -> Item {
        self.0.describe()
    }
}

impl<T> Describe for Secret<T> {
    fn describe(&self) -> Item {
        Item::text(MASK)
    }
}
