//! What a journal does beside [`super::Request`]'s four when several gateways share it.
//!
//! The broker decides everything, and the journal only carries it out. Such a journal makes one
//! transaction of all that is submitted together, and of whatever else waits.

use bytes::Bytes;

use super::{Entry, EntryId, StoreId};

/// One run of a member, from its joining until its lease ends. From 2 up, and never reused.
///
/// Each life has a keeper: itself while it lives, and then the living member that has inherited
/// it. All that lies with a life, or is sent to it, is its keeper's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Life(pub u64);

/// Where an entry lies. A commit puts it on the shelf of its life, which has the life's number.
///
/// Any other shelf holds messages that must stay together, and has at most one life as its home.
/// So they all change hands by one write, however many they are. Below 2^63.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shelf(pub u64);

impl Shelf {
    /// For what is on its way, or parked. It has no home.
    pub const NOWHERE: Self = Self(0);
    /// For all that leaves the cluster. The first life is its home, and it is never given up.
    pub const BRIDGES: Self = Self(1);
}

impl From<Life> for Shelf {
    fn from(life: Life) -> Self {
        Self(life.0)
    }
}

/// How many members can live at once, since each needs ids of its own.
pub const STRIPES: u64 = 64;

/// What a member learns as it joins. It inherits its own earlier lives then, and those that left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Joined {
    pub store: StoreId,
    pub life: Life,
    /// Below [`STRIPES`]. No other living member has it.
    pub stripe: u64,
    /// The highest that any life has had.
    pub id_limit: u64,
    /// Read after the life is visible to the others.
    pub shared: Vec<(EntryId, Bytes)>,
    pub version: Version,
}

/// Counts the transactions that have changed the shared entries, in the order of their commits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClusterRequest {
    /// The next commit adds this entry, which is staged or parked. It goes there in place of the
    /// life's shelf.
    Direct(EntryId, Destination),
    /// Ends a shared entry, whoever added it. It may have ended already.
    Unshare(EntryId),
    /// One at a time. Within a transaction, it comes after the commits. Answered by
    /// [`ClusterCompletion::Exchanged`], after those commits' `Synced`.
    Exchange(Box<Exchange>),
    /// Answered by [`ClusterCompletion::Fetched`], and holds up no other request.
    Fetch(Fetch),
    /// Like a fetch, it holds up nothing. It sees the commits before it.
    Survey(Survey),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// To the end of the inbox. With a shelf it is for that shelf's home, which `life` becomes if
    /// there is none.
    Inbox { life: Life, shelf: Option<Shelf> },
    /// Durable, but nobody's, until it is directed again or removed.
    Parked,
    /// Every member is told of its head. It has no body.
    Shared,
}

/// Its parts take effect in the order of the fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exchange {
    /// For the other members to read. `None` if it is as before.
    pub presence: Option<Bytes>,
    /// Whether they are to hear of this exchange at once. Sends, gifts and changes to the shared
    /// entries are announced in any case.
    pub is_news: bool,
    /// The broker has applied the shared entries up to here.
    pub seen: Version,
    pub id_limit: u64,
    /// The broker's own, and those that it has fetched. They are "mine" below.
    pub lives: Vec<Life>,
    /// Offers to my lives that the broker has fetched. My life becomes their home.
    pub accepted: Vec<Shelf>,
    /// These end as my homes. Anything that is left on them goes to my life's shelf.
    pub releases: Vec<Shelf>,
    pub gifts: Vec<Gift>,
    /// First my life becomes the home of each shelf that has none and that an inbox entry for me
    /// names. Then the oldest of the inbox entries for me, without a shelf, and of those for my
    /// accepted homes go to their shelves, with these ids in ascending order.
    pub first_id: EntryId,
    pub count_max: u64,
}

/// Offers a shelf to another life. Until that accepts it, its inbox entries wait.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gift {
    pub to: Life,
    /// One of my homes, or a new shelf.
    pub shelf: Shelf,
    /// Entries of mine that are put on it first.
    pub entries: Vec<EntryId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fetch {
    /// Their shelves, and those of their accepted homes. What they had only staged is discarded.
    /// Of the broker's own life, which began empty, it learns only whether that has the bridges.
    pub lives: Vec<Life>,
    pub offers: Vec<Shelf>,
}

/// Asks for the entries on all lives' own shelves whose heads begin with one of these bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Survey {
    pub number: u64,
    pub kinds: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClusterCompletion {
    /// The survey's number, and the heads as they were at one moment.
    Surveyed(u64, Vec<(Shelf, EntryId, Bytes)>),
    Exchanged(Box<Exchanged>),
    Fetched(Box<Fetched>),
    /// Another member has news.
    Nudged,
    /// The database is out of reach, or within reach again. Requests wait in the meantime.
    Reachable(bool),
}

/// Read after the exchange has committed, in the order of the fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exchanged {
    /// In the order of their ids. A long body is left out, as empty.
    pub arrivals: Vec<(Shelf, Entry)>,
    /// Those that live, this one too, in the order of their names.
    pub members: Vec<Member>,
    /// What others have done to the shared entries after `seen`, in order.
    pub changes: Vec<Change>,
    /// Up to which `changes` is complete.
    pub version: Version,
    /// The shelves that are offered to my lives.
    pub offers: Vec<Shelf>,
    /// Lives that I keep, beside `Exchange::lives`.
    pub inherited: Vec<Life>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub name: String,
    pub life: Life,
    pub seen: Version,
    /// Empty until its first exchange.
    pub presence: Bytes,
    /// It has not renewed its lease on time, and may be dead.
    pub is_late: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub id: EntryId,
    pub head: Bytes,
    pub has_ended: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fetched {
    pub asked: Fetch,
    /// Of `asked.lives`.
    pub homes: Vec<Shelf>,
    /// With their heads, in any order.
    pub entries: Vec<(Shelf, EntryId, Bytes)>,
}

/// Where a cluster keeps an entry that comes from a single gateway's store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Shared,
    /// On a shelf whose home is the life that the store becomes.
    Shelf(Shelf),
    /// On that life's own shelf.
    Life,
}

/// Made at random for one move, and kept by both the data directory and the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(pub u64);
