//! The messages that a consumer has been sent and has not settled, in the order of their dispatch.

use mqgate_codecs::openwire::{AckedId, Member, MessageId, ProducerId};

use crate::broker::Delivery;
use crate::dense_map::DenseMap;
use crate::message::DeliveryId;

/// For a consumer that reads on and never acknowledges.
const WEIGHT_MAX: usize = 128 * 1024 * 1024;
const ENTRY_WEIGHT: usize = 1024;
/// A client's filter for repeats takes time by the distance between sequence numbers.
const SEQUENCE_BITS: u32 = 16;

/// A client that may fail over drops what it takes for repeats. So it knows a message by its
/// delivery id, which is the same after a restart and differs for each copy.
pub(super) fn wire_id(id: DeliveryId, dispatch: i64) -> MessageId<'static> {
    let member = Member {
        session: id.store.cast_signed(),
        value: (id.number >> SEQUENCE_BITS).cast_signed(),
    };
    MessageId {
        text: None,
        producer: ProducerId {
            connection: "ID:mqgate".into(),
            member,
        },
        sequence: (id.number % (1 << SEQUENCE_BITS)).cast_signed(),
        broker_sequence: dispatch,
    }
}

fn delivery_id(id: AckedId) -> DeliveryId {
    let Member { session, value } = id.producer;
    DeliveryId {
        store: session.cast_unsigned(),
        number: value.cast_unsigned() << SEQUENCE_BITS | id.sequence.cast_unsigned(),
    }
}

pub(super) struct Entry {
    delivery: Delivery,
    /// The other parts, if the dispatch is a whole unit of work.
    earlier: Vec<Delivery>,
    /// The application has had it, so it takes no room in the client's buffer.
    pub is_seen: bool,
    pub is_in_transaction: bool,
    /// The client may have had it before a failover, and then delivers that copy, ahead of new ones.
    pub is_kept: bool,
    weight: usize,
}

#[derive(Default)]
pub(super) struct Window {
    entries: DenseMap<i64, Entry>,
    /// Only for a client that may fail over. Any other names the dispatch that it means.
    dispatches: Option<DenseMap<DeliveryId, i64>>,
    unseen: usize,
    seen_through: i64,
    weight: usize,
}

impl Entry {
    pub fn deliveries(&self) -> impl Iterator<Item = &Delivery> {
        self.earlier.iter().chain([&self.delivery])
    }

    pub fn has_several(&self) -> bool {
        !self.earlier.is_empty()
    }
}

impl Window {
    pub fn new(may_fail_over: bool) -> Self {
        Self {
            dispatches: may_fail_over.then(DenseMap::default),
            ..Self::default()
        }
    }

    pub fn may_fail_over(&self) -> bool {
        self.dispatches.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// How many more messages a buffer of this size can take.
    pub fn room(&self, size: usize) -> usize {
        if self.weight < WEIGHT_MAX {
            size.saturating_sub(self.unseen)
        } else {
            0
        }
    }

    pub fn insert(&mut self, dispatch: i64, delivery: Delivery, earlier: Vec<Delivery>) {
        let all = earlier.iter().chain([&delivery]);
        let entry = Entry {
            weight: all.map(|it| ENTRY_WEIGHT + it.message.length()).sum(),
            delivery,
            earlier,
            is_seen: false,
            is_in_transaction: false,
            is_kept: false,
        };
        self.weight += entry.weight;
        self.unseen += 1;
        if let Some(dispatches) = &mut self.dispatches {
            dispatches.insert(entry.delivery.id, dispatch);
        }
        self.entries.insert(dispatch, entry);
    }

    pub fn get_mut(&mut self, dispatch: i64) -> Option<&mut Entry> {
        self.entries.get_mut(&dispatch)
    }

    pub fn remove(&mut self, dispatch: i64) -> Option<Entry> {
        let entry = self.entries.remove(&dispatch)?;
        self.weight -= entry.weight;
        self.unseen -= usize::from(!entry.is_seen);
        if let Some(dispatches) = &mut self.dispatches
            && dispatches.get(&entry.delivery.id) == Some(&dispatch)
        {
            dispatches.remove(&entry.delivery.id);
        }
        Some(entry)
    }

    pub fn remove_through(&mut self, last: i64) {
        while let Some(first) = self.entries.first_key()
            && first <= last
        {
            self.remove(first);
        }
    }

    pub fn see(&mut self, dispatch: i64) -> Option<&mut Entry> {
        let entry = self.entries.get_mut(&dispatch)?;
        self.unseen -= usize::from(!std::mem::replace(&mut entry.is_seen, true));
        Some(entry)
    }

    pub fn see_through(&mut self, last: i64) {
        let unseen = Vec::from_iter(self.between(Some(self.seen_through), last));
        unseen
            .into_iter()
            .for_each(|dispatch| _ = self.see(dispatch));
        self.seen_through = self.seen_through.max(last);
    }

    /// The dispatch that an id means. After a failover, it may name an earlier one of its message.
    pub fn find(&self, id: Option<AckedId>) -> Option<i64> {
        match &self.dispatches {
            Some(dispatches) => dispatches.get(&delivery_id(id?)).copied(),
            None => Some(id?.broker_sequence).filter(|it| self.entries.contains_key(it)),
        }
    }

    /// From the oldest, if there is no first.
    pub fn between(&self, first: Option<i64>, last: i64) -> impl Iterator<Item = i64> {
        let first = first.unwrap_or(i64::MIN).min(last);
        self.entries
            .range(first..=last)
            .map(|(dispatch, _)| *dispatch)
    }

    /// All that the client has kept, and any others up to `last`.
    pub fn kept_and_through(&self, last: Option<i64>) -> impl Iterator<Item = i64> {
        let entries = self.entries.iter();
        entries
            .filter(move |(dispatch, entry)| entry.is_kept || Some(**dispatch) <= last)
            .map(|(dispatch, _)| *dispatch)
    }

    pub fn into_entries(self) -> impl Iterator<Item = (i64, Entry)> {
        self.entries.into_entries()
    }
}
