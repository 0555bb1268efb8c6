//! The marshalling cache. Each side names an id or a destination once, and then only its slot.

use bytes::{BufMut, BytesMut};

use super::fields::{Put, Reader, Result};
use super::name::{Name, Pick};
use super::{Destination, Member, ProducerId};

/// For each direction.
pub(super) const SLOTS: usize = 256;
/// A client fills its slots in turn, and begins each frame with so many vacant.
const VACANT: usize = 100;

/// What a client has put in its slots. The default is for one that uses no cache.
#[derive(Default)]
pub struct ClientCache {
    is_on: bool,
    slots: Vec<Option<Name>>,
    /// The last that the frame has filled.
    last_filled: Option<usize>,
}

impl ClientCache {
    pub fn new(is_on: bool) -> Self {
        Self {
            is_on,
            ..Self::default()
        }
    }

    /// A client may fill slots unseen: in a part of a frame that is not read, or in a frame that it
    /// fails to write. What those held before must not stand in, or a message would go astray.
    pub(super) fn begin_frame(&mut self) {
        if let Some(last) = self.last_filled.take() {
            for slot in (1..=VACANT).map(|offset| (last + offset) % SLOTS) {
                self.slots.get_mut(slot).map(Option::take);
            }
        }
    }

    #[inline]
    pub(super) fn optional<T>(
        &mut self,
        reader: &mut Reader,
        field: &'static str,
        pick: Pick<T>,
    ) -> Result<Option<T>> {
        match self.take_known(reader) {
            Some(name) => name.pick(reader, field, pick),
            None => self.field(reader, field, Name::read, pick),
        }
    }

    #[inline]
    pub(super) fn required<T>(
        &mut self,
        reader: &mut Reader,
        field: &'static str,
        pick: Pick<T>,
    ) -> Result<T> {
        self.optional(reader, field, pick)?
            .ok_or_else(|| reader.missing(field))
    }

    /// A field that is of no use may still fill a slot that a later one names.
    #[inline]
    pub(super) fn skip(&mut self, reader: &mut Reader, field: &'static str) -> Result<()> {
        self.optional(reader, field, |_| Some(())).map(drop)
    }

    /// Reads the next field if it names a filled slot, as nearly all do.
    #[inline]
    fn take_known(&self, reader: &mut Reader) -> Option<&Name> {
        reader.take_if(|&[is_new, high, low]| {
            let slot = self.slots.get(usize::from(u16::from_be_bytes([high, low])));
            slot?.as_ref().filter(|_| is_new == 0)
        })
    }

    #[inline(never)]
    pub(super) fn field<T>(
        &mut self,
        reader: &mut Reader,
        field: &'static str,
        read: fn(&mut Reader, &'static str, &mut Self) -> Result<Name>,
        pick: Pick<T>,
    ) -> Result<Option<T>> {
        if !self.is_on {
            return read(reader, field, self)?.pick(reader, field, pick);
        }
        let (is_new, slot) = (reader.bool(field)?, usize::from(reader.u16(field)?));
        if !is_new {
            return match self.slots.get(slot) {
                Some(Some(name)) => name.pick(reader, field, pick),
                _ => Err(reader.invalid(field, format!("cache slot {slot} is empty"))),
            };
        }
        // A client whose cache is full names no slot.
        if slot < SLOTS {
            self.last_filled = Some(slot);
        }
        let name = read(reader, field, self)?;
        let picked = name.pick(reader, field, pick);
        self.fill(slot, name);
        picked
    }

    fn fill(&mut self, slot: usize, mut name: Name) {
        if slot < SLOTS {
            name.shorten();
            let count = self.slots.len().max(slot + 1);
            self.slots.resize_with(count, || None);
            self.slots[slot] = Some(name);
        }
    }
}

/// What the server has put in its slots: the last name of each kind. Frames must be sent in the
/// order in which they were written with it. The default is for a client that uses no cache.
#[derive(Default)]
pub struct ServerCache {
    is_on: bool,
    has_null: bool,
    consumer: Option<(String, Member)>,
    producer: Option<(String, Member)>,
    destination: Option<Destination>,
}

#[derive(Clone, Copy)]
enum Slot {
    Null,
    Consumer,
    Producer,
    Destination,
    /// Never named again.
    Scratch,
}

impl ServerCache {
    pub fn new(is_on: bool) -> Self {
        Self {
            is_on,
            ..Self::default()
        }
    }

    fn put(&self, out: &mut BytesMut, slot: Slot, is_new: bool, name: impl FnOnce(&mut BytesMut)) {
        if self.is_on {
            out.put_slice(&[is_new.into(), 0, slot as u8]);
        }
        if is_new || !self.is_on {
            name(out);
        }
    }

    pub(super) fn put_rare(&self, out: &mut BytesMut, name: impl FnOnce(&mut BytesMut)) {
        self.put(out, Slot::Scratch, true, name);
    }

    pub(super) fn put_null(&mut self, out: &mut BytesMut) {
        let is_new = !std::mem::replace(&mut self.has_null, true);
        self.put(out, Slot::Null, is_new, |out| out.put_blanks(1));
    }

    pub(super) fn put_consumer(&mut self, out: &mut BytesMut, connection: &str, id: Member) {
        let is_new = replace_member(&mut self.consumer, connection, id);
        self.put(out, Slot::Consumer, is_new, |out| {
            id.put_consumer(out, connection)
        });
    }

    pub(super) fn put_producer(&mut self, out: &mut BytesMut, id: &ProducerId) {
        let is_new = replace_member(&mut self.producer, &id.connection, id.member);
        self.put(out, Slot::Producer, is_new, |out| id.put(out));
    }

    pub(super) fn put_destination(&mut self, out: &mut BytesMut, destination: &Destination) {
        let is_new = self.destination.as_ref() != Some(destination);
        if is_new {
            self.destination = Some(destination.clone());
        }
        self.put(out, Slot::Destination, is_new, |out| {
            Destination::put(out, Some(destination))
        });
    }
}

/// False if it was there already.
fn replace_member(last: &mut Option<(String, Member)>, connection: &str, member: Member) -> bool {
    match last {
        Some((known, own)) if known == connection => std::mem::replace(own, member) != member,
        _ => {
            let (known, own) = last.get_or_insert_default();
            connection.clone_into(known);
            *own = member;
            true
        }
    }
}
