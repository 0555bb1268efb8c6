//! Who is waiting for an answer across a peer.
//!
//! A peer never names a local queue: its reply can only quote a [`Question`] that was sent to it.
//! Nor does an application name an address on a peer: it is given a name that stands for an
//! [`Asker`]. Both are in the journal and in memory, for a bounded time and in a bounded space.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::HashMap;
use mqgate_codecs::mq::Id;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::records::Head;
use super::work::Work;
use super::{Broker, Progress, Refusal, SessionId};
use crate::message::{Address, Timestamp};
use crate::store::{CommitId, EntryId};

/// Begins the name of every asker.
pub const ASKER_PREFIX: &str = "MQGATE.REPLY.";
const ASKER_LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// For further answers, and repeats, after the first.
const AFTERLIFE: Duration = Duration::from_secs(10 * 60);
/// What a conversation takes in memory beside its texts.
const OVERHEAD: usize = 400;
/// Of the questions that share an id, how many are considered.
const CANDIDATES_MAX: usize = 64;

/// The queue on which answers for a peer's askers wait.
pub fn replies_queue(peer: &str) -> String {
    format!("MQGATE.REPLIES.{peer}")
}

/// A message that was sent to a peer and may be answered. Stored by position.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    /// The number in its delivery id.
    pub delivery: u64,
    pub message_id: Id,
    /// The ids as the peer has them.
    pub message_key: String,
    pub correlation_key: Option<String>,
    /// Set if the key only stands for it.
    pub correlation_id: Option<String>,
    pub reply_to: Address,
    /// With whose rights an answer is put.
    pub user: String,
    pub is_request: bool,
    pub is_plain_mq: bool,
}

/// The sender of a message that came from a peer. Stored by position.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Asker {
    /// The reply queue that the message names here. It cannot be guessed.
    pub name: String,
    /// What the message's id is here.
    pub local_id: Id,
    pub reply_to: Option<String>,
    pub report_to: Option<String>,
    pub receipt_to: Option<String>,
    pub message_id: Option<String>,
    pub correlation_data: Option<Vec<u8>>,
    /// The delivery id that it had at another gateway.
    pub origin: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Party {
    Local(Question),
    Remote(Asker),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Conversation {
    peer: String,
    party: Party,
    deadline: Timestamp,
    is_answered: bool,
}

/// What an answer says of its question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quote<'a> {
    Delivery(u64),
    /// A message id, or a request's correlation id.
    Id(&'a str),
}

impl Conversation {
    pub fn is_of_asker(&self) -> bool {
        matches!(self.party, Party::Remote(_))
    }
    fn quotes(&self) -> Vec<Quote<'_>> {
        match &self.party {
            Party::Local(question) => {
                let ids = [&question.message_key].into_iter();
                // Many datagrams may share a correlation id, and would hide a request that has it.
                let echoed = question
                    .correlation_key
                    .iter()
                    .filter(|_| question.is_request);
                let ids = ids.chain(echoed).map(|id| Quote::Id(id));
                ids.chain([Quote::Delivery(question.delivery)]).collect()
            }
            Party::Remote(asker) => vec![Quote::Id(&asker.name)],
        }
    }

    /// An asker's name is its own among all peers.
    fn scope(&self) -> Option<&str> {
        matches!(self.party, Party::Local(_)).then_some(&self.peer)
    }

    /// Each peer and direction has its own space, so that none can crowd out another.
    fn book(&self) -> (String, bool) {
        (self.peer.clone(), matches!(self.party, Party::Remote(_)))
    }

    fn cost(&self) -> usize {
        let size = postcard::ser_flavors::Size::default();
        OVERHEAD + postcard::serialize_with_flavor(self, size).unwrap_or(0)
    }
}

#[derive(Default)]
pub(super) struct Conversations {
    all: HashMap<EntryId, Box<Conversation>>,
    /// By the digest of a quote: those that are unanswered first, and the oldest first.
    index: BTreeSet<(u64, bool, EntryId)>,
    books: BTreeMap<(String, bool), Book>,
    /// No question is recorded in a later commit.
    last_commit: CommitId,
}

#[derive(Default)]
struct Book {
    deadlines: BTreeSet<(Timestamp, EntryId)>,
    bytes: usize,
    crowded_out: u64,
}

impl Conversations {
    fn digest(&self, scope: Option<&str>, quote: Quote<'_>) -> u64 {
        self.all.hasher().hash_one((scope, quote))
    }

    fn keys(&self, entry: EntryId, one: &Conversation) -> Vec<(u64, bool, EntryId)> {
        let key = |quote| (self.digest(one.scope(), quote), one.is_answered, entry);
        one.quotes().into_iter().map(key).collect()
    }

    pub fn insert(&mut self, entry: EntryId, one: Box<Conversation>) {
        self.index.extend(self.keys(entry, &one));
        let book = self.books.entry(one.book()).or_default();
        book.deadlines.insert((one.deadline, entry));
        book.bytes += one.cost();
        self.all.insert(entry, one);
    }

    pub fn remove(&mut self, entry: EntryId) -> Option<Box<Conversation>> {
        let one = self.all.remove(&entry)?;
        for key in self.keys(entry, &one) {
            self.index.remove(&key);
        }
        let book = self.books.get_mut(&one.book())?;
        book.deadlines.remove(&(one.deadline, entry));
        book.bytes -= one.cost();
        Some(one)
    }

    fn find<'a>(
        &'a self,
        scope: Option<&str>,
        quote: Quote<'_>,
    ) -> impl Iterator<Item = (EntryId, &'a Conversation)> {
        let digest = self.digest(scope, quote);
        let range = (digest, false, EntryId(0))..=(digest, true, EntryId(u64::MAX));
        self.index
            .range(range)
            .filter_map(|(.., entry)| Some((*entry, &**self.all.get(entry)?)))
            .filter(move |(_, one)| one.scope() == scope && one.quotes().contains(&quote))
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        let firsts = self
            .books
            .values()
            .filter_map(|book| book.deadlines.first());
        firsts.map(|(deadline, _)| *deadline).min()
    }
}

impl Broker {
    /// The message must not be sent until this is done, since its answer can outrun a restart.
    pub fn ask(
        &mut self,
        session: SessionId,
        peer: &str,
        question: Question,
        life: Duration,
    ) -> Progress {
        let quote = Quote::Delivery(question.delivery);
        let earlier = self.conversations.find(Some(peer), quote).next();
        let earlier = earlier.map(|(entry, one)| (entry, one.deadline));
        // A route that holds tries again and again.
        if earlier.is_none_or(|(_, deadline)| deadline < self.now + life / 2) {
            let one = self.conversation(peer, Party::Local(question), life);
            self.replace_conversation(earlier.map(|(entry, _)| entry), one);
            self.conversations.last_commit = self.ledger.last_commit();
        }
        match self.ledger.is_synced(self.conversations.last_commit) {
            true => Progress::Done,
            false => self.await_sync(Work::default(), Some(session)),
        }
    }

    /// Of several that fit: the oldest unanswered one whose reply queue is still there.
    pub fn question(
        &self,
        peer: &str,
        quote: Quote<'_>,
        fits: impl Fn(&Question) -> bool,
    ) -> Option<&Question> {
        let found = self.conversations.find(Some(peer), quote);
        let questions = found.filter_map(|(_, one)| match &one.party {
            Party::Local(question) => Some((one.is_answered, question)),
            Party::Remote(_) => None,
        });
        let rank = |(is_answered, question): &(bool, &Question)| {
            (*is_answered, self.resolve(&question.reply_to).is_err())
        };
        let candidates = questions.take(CANDIDATES_MAX).filter(|(_, it)| fits(it));
        Some(candidates.min_by_key(rank)?.1)
    }

    /// With its peer.
    pub fn asker(&self, name: &str) -> Option<(&str, &Asker)> {
        let (_, one) = self.conversations.find(None, Quote::Id(name)).next()?;
        match &one.party {
            Party::Remote(asker) => Some((&one.peer, asker)),
            Party::Local(_) => None,
        }
    }

    /// Makes the asker's name an address. It is kept if `put`, which must leave its work
    /// uncommitted, says that it has stored the message.
    pub fn with_asker(
        &mut self,
        peer: &str,
        asker: Asker,
        put: impl FnOnce(&mut Self) -> Result<bool, Refusal>,
    ) -> Result<bool, Refusal> {
        let trial = self.ledger.next_id();
        let one = self.conversation(peer, Party::Remote(asker), ASKER_LIFE);
        self.conversations.insert(trial, one);
        let outcome = put(self);
        if let (Some(one), Ok(true)) = (self.conversations.remove(trial), &outcome) {
            self.replace_conversation(None, one);
        }
        outcome
    }

    /// Call it after the answer's commit, so that a crash cannot keep this alone.
    pub fn note_answered(&mut self, peer: &str, delivery: u64) {
        self.shorten(Some(peer), Quote::Delivery(delivery));
    }

    pub fn note_asker_answered(&mut self, name: &str) {
        self.shorten(None, Quote::Id(name));
    }

    fn shorten(&mut self, scope: Option<&str>, quote: Quote<'_>) {
        let found = self.conversations.find(scope, quote).next();
        if let Some((entry, one)) = found.filter(|(_, one)| !one.is_answered) {
            let mut one = Box::new(one.clone());
            (one.deadline, one.is_answered) = (self.now + AFTERLIFE, true);
            self.replace_conversation(Some(entry), one);
        }
    }

    fn conversation(&self, peer: &str, party: Party, life: Duration) -> Box<Conversation> {
        Box::new(Conversation {
            peer: peer.to_owned(),
            party,
            deadline: self.now + life,
            is_answered: false,
        })
    }

    fn replace_conversation(&mut self, old: Option<EntryId>, new: Box<Conversation>) {
        let entry = self.ledger.stage_head(&Head::Conversation(new.clone()));
        old.and_then(|old| self.conversations.remove(old));
        self.conversations.insert(entry, new);
        self.commit_with_history(vec![entry], old.into_iter().collect());
    }

    pub(super) fn end_overdue_conversations(&mut self) {
        let (now, bytes_max) = (self.now, self.bodies.limits.conversations);
        let mut ended = Vec::new();
        while let Some((is_crowded, entry)) = self.conversations.books.values().find_map(|book| {
            let (deadline, entry) = *book.deadlines.first()?;
            (deadline <= now || book.bytes > bytes_max).then_some((book.bytes > bytes_max, entry))
        }) && let Some(mut one) = self.conversations.remove(entry)
        {
            // An answer that waits for the peer still needs its address.
            if !is_crowded && one.scope().is_none() && self.has_replies_for(&one.peer) {
                one.deadline = now + AFTERLIFE;
                self.conversations.insert(entry, one);
                continue;
            }
            ended.push(entry);
            if let Some(book) = self.conversations.books.get_mut(&one.book())
                && is_crowded
                && !one.is_answered
            {
                book.crowded_out += 1;
                if book.crowded_out.is_power_of_two() {
                    warn!(
                        peer = one.peer,
                        so_far = book.crowded_out,
                        "too many messages are unanswered: an answer to the oldest would be dead-lettered"
                    );
                }
            }
        }
        if !ended.is_empty() {
            self.commit_with_history(Vec::new(), ended);
        }
    }

    fn has_replies_for(&self, peer: &str) -> bool {
        let id = self.queue_ids.get(&replies_queue(peer));
        id.and_then(|id| self.queues.get(id))
            .is_some_and(|queue| queue.depth > 0)
    }
}
