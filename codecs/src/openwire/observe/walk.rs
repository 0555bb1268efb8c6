//! Reads one frame by the table of layouts.

use bytes::Bytes;

use super::super::fields::{Reader, Result};
use super::super::{Body, BodyKind, code, text};
use super::layouts::{self, Kind};
use super::{Cache, Command, MAGIC, Terms};
use crate::describe::{Describe, Item, MASK, Record};
use crate::jms::Value;

const DEPTH_MAX: usize = 32;
/// What a frame's structures may grow to: one bit can stand for a field, and two bytes for a name.
const BUDGET: usize = 32 << 20;
const FIELD_COST: usize = 128;
/// Of all the bodies in a frame together.
const INFLATED_LENGTH_MAX: usize = 100 << 20;
/// Types from here on name things, and are shown as one text.
const FIRST_NAME_CODE: u8 = 100;

pub(super) struct Walk<'a> {
    reader: Reader<'a>,
    terms: Terms,
    cache: &'a mut Cache,
    /// The tight encoding gathers a frame's booleans in front of its other fields.
    bits: &'a [u8],
    bits_used: usize,
    depth: usize,
    budget: usize,
    inflatable: usize,
}

impl<'a> Walk<'a> {
    pub fn frame(frame: &'a [u8], terms: Terms, cache: &'a mut Cache) -> Command {
        let layout = frame.first().and_then(|code| layouts::of(*code));
        let name = layout.map_or("Unknown", |(name, _)| name);
        let mut walk = Self {
            reader: Reader::new(name, frame),
            terms,
            cache,
            bits: &[],
            bits_used: 0,
            depth: 0,
            budget: BUDGET,
            inflatable: INFLATED_LENGTH_MAX,
        };
        let mut fields = Record::default();
        let outcome = walk.whole(&mut fields);
        Command {
            name,
            fields,
            outcome,
        }
    }

    fn whole(&mut self, record: &mut Record) -> Result<()> {
        let code = self.reader.u8("type")?;
        if self.terms.is_tight && code != 0 {
            self.read_bits()?;
        }
        self.structure(code, record)?;
        match self.reader.is_empty() {
            true => Ok(()),
            false => Err(self
                .reader
                .invalid("length", "the frame goes on after its last field")),
        }
    }

    fn read_bits(&mut self) -> Result<()> {
        let length = match self.reader.u8("bits")? {
            0xC0 => self.reader.u8("bits")?.into(),
            0x80 => self.reader.u16("bits")?,
            short => short.into(),
        };
        (self.bits, self.bits_used) = (self.reader.take("bits", length.into())?, 0);
        Ok(())
    }

    fn bool(&mut self, field: &'static str) -> Result<bool> {
        if !self.terms.is_tight {
            return self.reader.bool(field);
        }
        let byte = self.bits.get(self.bits_used / 8);
        let byte = byte.ok_or_else(|| self.reader.invalid(field, "the frame's bits end here"))?;
        self.bits_used += 1;
        Ok(byte >> ((self.bits_used - 1) % 8) & 1 == 1)
    }

    fn spend(&mut self, field: &'static str, cost: usize) -> Result<()> {
        let rest = self.budget.checked_sub(cost);
        self.budget =
            rest.ok_or_else(|| self.reader.invalid(field, "there is too much to show"))?;
        Ok(())
    }

    fn deeper<T>(
        &mut self,
        field: &'static str,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.depth == DEPTH_MAX {
            return Err(self
                .reader
                .invalid(field, "structures are nested too deeply"));
        }
        self.depth += 1;
        let read = read(self);
        self.depth -= 1;
        read
    }

    fn structure(&mut self, code: u8, record: &mut Record) -> Result<()> {
        let (_, runs) = layouts::of(code).ok_or_else(|| self.reader.unexpected("type", code))?;
        let mut content = None;
        for &(name, kind) in runs.iter().copied().flatten() {
            self.spend(name, FIELD_COST)?;
            if let Kind::Content = kind {
                content = self.bytes(name)?;
            } else if let Some(item) = self.field(name, kind)? {
                let is_usual = matches!(item, Item::Boolean(false) | Item::Number(0));
                record.add_rated(name, item, is_usual);
            }
        }
        let Some(content) = content else {
            return Ok(());
        };
        let body = Body {
            kind: BodyKind::of_code(code).unwrap_or_default(),
            content: Some(Bytes::copy_from_slice(content)),
            is_compressed: find(record, "compressed") == Some(&Item::Boolean(true)),
        };
        let content = body.inflated(self.inflatable)?;
        self.inflatable = self.inflatable.saturating_sub(content.len());
        let (name, item) = match body.kind {
            BodyKind::Text => (
                "text",
                Item::text(String::from_utf8_lossy(&Body::read_text(&content)?)),
            ),
            BodyKind::Map => ("items", self.entries("items", &content)?),
            BodyKind::Stream => {
                let items = Body::read_stream(&content)?;
                self.spend("items", items.len() * FIELD_COST)?;
                (
                    "items",
                    Item::List(items.iter().map(|it| Item::typed(None, it)).collect()),
                )
            }
            _ => ("hex", Item::hex(&content)),
        };
        record.add(name, item);
        Ok(())
    }

    fn entries(&mut self, field: &'static str, map: &[u8]) -> Result<Item> {
        let entries = Body::read_map(map)?;
        self.spend(field, entries.len() * FIELD_COST)?;
        let typed = |(name, value): &(String, Value)| Item::typed(Some(name), value);
        Ok(Item::List(entries.iter().map(typed).collect()))
    }

    /// Nothing for a null.
    fn field(&mut self, name: &'static str, kind: Kind) -> Result<Option<Item>> {
        Ok(match kind {
            Kind::Bool => Some(Item::Boolean(self.bool(name)?)),
            Kind::Byte => Some(Item::Number(self.reader.i8(name)?.into())),
            Kind::Choice(names) => {
                let number = self.reader.u8(name)?;
                Some(Item::Code(
                    number.into(),
                    names.get(usize::from(number)).copied(),
                ))
            }
            Kind::Int => Some(self.reader.i32(name)?.describe()),
            Kind::Long => Some(Item::Number(self.long(name)?)),
            Kind::Text => self.text(name)?.map(Item::Text),
            Kind::Secret => self.text(name)?.map(|_| Item::text(MASK)),
            Kind::Bytes | Kind::Content => self.bytes(name)?.map(Item::hex),
            Kind::Map => match self.bytes(name)? {
                Some(map) => Some(self.entries(name, map)?),
                None => None,
            },
            Kind::Magic => self.reader.take(name, MAGIC.len()).map(|_| None)?,
            Kind::Cached if self.terms.has_cache => self.cached(name)?,
            Kind::Nested | Kind::Cached => self.nested(name)?,
            Kind::Array if self.bool(name)? => {
                let items = (0..self.reader.i16(name)?).map(|_| self.nested(name));
                Some(Item::List(
                    items.filter_map(Result::transpose).collect::<Result<_>>()?,
                ))
            }
            Kind::Throwable if self.bool(name)? => Some(self.deeper(name, Self::throwable)?),
            Kind::Array | Kind::Throwable => None,
        })
    }

    fn long(&mut self, name: &'static str) -> Result<i64> {
        if !self.terms.is_tight {
            return self.reader.i64(name);
        }
        Ok(match (self.bool(name)?, self.bool(name)?) {
            (true, true) => self.reader.i64(name)?,
            (true, false) => self.reader.i32(name)?.cast_unsigned().into(),
            (false, true) => self.reader.u16(name)?.into(),
            (false, false) => 0,
        })
    }

    fn text(&mut self, name: &'static str) -> Result<Option<String>> {
        if !self.bool(name)? {
            return Ok(None);
        }
        if self.terms.is_tight {
            // Whether it is all ASCII, which reads the same either way.
            self.bool(name)?;
        }
        Ok(Some(
            text::decode(self.reader.short_run(name)?).into_owned(),
        ))
    }

    fn bytes(&mut self, name: &'static str) -> Result<Option<&'a [u8]>> {
        self.bool(name)?
            .then(|| self.reader.long_run(name))
            .transpose()
    }

    fn nested(&mut self, name: &'static str) -> Result<Option<Item>> {
        if !self.bool(name)? {
            return Ok(None);
        }
        let code = self.reader.u8(name)?;
        let (label, _) = layouts::of(code).ok_or_else(|| self.reader.unexpected(name, code))?;
        if self.terms.is_tight && layouts::MESSAGES.contains(&code) && self.bool(name)? {
            return Err(self
                .reader
                .invalid(name, "a message in a frame of its own is not read"));
        }
        let mut record = Record::default();
        record.add("type", Item::text(label));
        self.deeper(name, |walk| walk.structure(code, &mut record))?;
        Ok(Some(match code {
            FIRST_NAME_CODE.. => Item::Text(as_name(code, &record)),
            _ => Item::Record(record),
        }))
    }

    fn cached(&mut self, name: &'static str) -> Result<Option<Item>> {
        let (is_new, slot) = (self.bool(name)?, self.reader.i16(name)?);
        if is_new {
            let item = self.nested(name)?;
            // A null is cached too, and is kept here as an empty text.
            self.cache
                .fill(slot, &item.as_ref().map(plain).unwrap_or_default());
            return Ok(item);
        }
        let known = self.cache.slots.get(&slot).cloned();
        let text = known.unwrap_or_else(|| format!("(cache slot {slot})"));
        self.spend(name, text.len())?;
        Ok((!text.is_empty()).then_some(Item::Text(text)))
    }

    fn throwable(&mut self) -> Result<Item> {
        let mut record = Record::default();
        for name in ["class", "message"] {
            record.add(name, Item::Text(self.text(name)?.unwrap_or_default()));
        }
        if self.terms.has_stack_traces {
            let mut stack = Vec::new();
            for _ in 0..self.reader.i16("stack")? {
                self.spend("stack", FIELD_COST)?;
                let mut part = || self.text("stack").map(Option::unwrap_or_default);
                let (class, method, file) = (part()?, part()?, part()?);
                let line = self.reader.i32("stack")?;
                stack.push(Item::Text(format!("{class}.{method}({file}:{line})")));
            }
            record.add_rated("stack", Item::List(stack), true);
            if let Some(cause) = self.field("cause", Kind::Throwable)? {
                record.add("cause", cause);
            }
        }
        Ok(Item::Record(record))
    }
}

fn find<'a>(record: &'a Record, name: &str) -> Option<&'a Item> {
    let field = record.0.iter().find(|field| field.name == name);
    field.map(|field| &field.item)
}

fn plain(item: &Item) -> String {
    match item {
        Item::Text(text) => text.clone(),
        Item::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

/// An id or a destination, as ActiveMQ's own logs write it.
fn as_name(code: u8, record: &Record) -> String {
    let joined = |names: &[&str], separator| {
        let parts = names
            .iter()
            .filter_map(|name| find(record, name))
            .map(plain);
        Vec::from_iter(parts).join(separator)
    };
    match code {
        code::MESSAGE_ID => match joined(&["text"], "").as_str() {
            "" => joined(&["producer_id", "sequence"], ":"),
            text => format!("ID:{}", text.strip_prefix("ID:").unwrap_or(text)),
        },
        code::LOCAL_TRANSACTION_ID => format!("TX:{}", joined(&["connection_id", "value"], ":")),
        code::XA_TRANSACTION_ID => format!("XID:{}", joined(&["format", "global", "branch"], ":")),
        code::CONNECTION_ID.. => joined(&["name", "session", "value"], ":"),
        _ => joined(&["type", "name"], "://"),
    }
}
