//! What journal entries mean and how they depend on each other, for tools that work on a store with
//! no broker running.

use bytes::Bytes;
use mqgate_codecs::Chars;
use mqgate_codecs::jms::Selector;
use mqgate_codecs::mq::{ApplicationType, Id, Reason};

use super::ledger::ID_BLOCK;
use super::records::{Head, Summary};
use crate::message::{Address, DeadLetter, Message, Timestamp};
use crate::store::{Entry, EntryId};

/// In place of a queue's name. Only the configuration knows which is the dead-letter queue.
pub(super) const SET_ASIDE: &str = "";

type Undecodable = Box<dyn std::error::Error>;

#[derive(Clone, Debug)]
pub struct Description {
    /// In an operator's words.
    pub kind: &'static str,
    /// Of the queue, topic, channel or whatever else it concerns.
    pub name: String,
    pub message_id: Option<Id>,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Message,
    IdLimit(u64),
    /// It means nothing without this message, and a later one for the message replaces it.
    BackoutCount(EntryId),
    /// A later one of its kind and name replaces it. The store opens only with these messages.
    State {
        holds: Vec<EntryId>,
    },
    /// Likewise, but it is no longer a whole transaction without one of its puts.
    Branch {
        puts: Vec<EntryId>,
        gets: Vec<EntryId>,
    },
    Other,
}

/// Checks the body too, if it is given.
pub fn describe(head: &[u8], body: Option<&[u8]>) -> Result<Description, Undecodable> {
    let (head, []) = postcard::take_from_bytes::<Head>(head)? else {
        return Err("its head is longer than its fields".into());
    };
    if let (Head::Message { .. } | Head::AwaitedReceipt { .. }, Some(body)) = (&head, body) {
        Message::from_stored(body)?;
    }
    let message_id = match &head {
        Head::Message { summary, .. } => Some(summary.message_id),
        Head::AwaitedReceipt { message_id, .. } => Some(*message_id),
        _ => None,
    };
    let state = Role::State { holds: Vec::new() };
    let (kind, name, role) = match head {
        Head::Message {
            queue: SET_ASIDE, ..
        } => ("message", "(dead letters)".into(), Role::Message),
        Head::Message { queue, .. } => ("message", queue.into(), Role::Message),
        Head::IdLimit(limit) => ("id limit", String::new(), Role::IdLimit(limit)),
        Head::BackoutCount { queue, message, .. } => (
            "backout count",
            queue.into(),
            Role::BackoutCount(EntryId(message)),
        ),
        Head::AwaitedReceipt { peer, .. } => ("awaited receipt", peer.into(), Role::Other),
        Head::DynamicQueue { name, .. } => ("dynamic queue", name.into(), state),
        Head::Inhibited { name, .. } => ("put and get setting", name.into(), state),
        Head::Subscription(record) => {
            Selector::unless_blank(&record.selector)?;
            let role = if record.name.is_some() {
                state
            } else {
                Role::Other
            };
            ("subscription", record.name.unwrap_or(record.queue), role)
        }
        Head::Retained(stored) => {
            let topic = Message::from_stored(stored)?.topic().map(str::to_owned);
            ("retained publication", topic.unwrap_or_default(), state)
        }
        Head::Prepared(record) => {
            for stored in &record.retained {
                Message::from_stored(stored)?;
            }
            let ids = |list: &[(String, u64)]| list.iter().map(|(_, id)| EntryId(*id)).collect();
            let (puts, gets) = (ids(&record.puts), ids(&record.gets));
            (
                "XA branch",
                format!("{:?}", record.xid),
                Role::Branch { puts, gets },
            )
        }
        Head::Channel(key, record) => {
            let in_doubt = record.in_doubt.into_iter().flat_map(|batch| batch.stored);
            let holds = in_doubt.map(EntryId).collect();
            let name = format!("{} {}", key.channel, key.partner);
            (
                "channel state",
                name.trim_end().into(),
                Role::State { holds },
            )
        }
        Head::Object(record) => (
            "definition",
            format!("{:?} {}", record.family, record.name),
            state,
        ),
        Head::BegunUnit { queue, name } => ("begun unit of work", format!("{queue} {name}"), state),
        Head::HistoryPage { .. } | Head::RecentHistory(_) => {
            ("history", String::new(), Role::Other)
        }
        Head::Mark(_) => ("mark against repeats", String::new(), Role::Other),
        Head::Conversation(_) => ("reply address", String::new(), Role::Other),
        _ => ("record", String::new(), Role::Other),
    };
    Ok(Description {
        kind,
        name,
        message_id,
        role,
    })
}

/// The head of a branch or a channel's state, without the messages that it can no longer hold.
pub fn holding_only(head: &[u8], is_kept: impl Fn(EntryId) -> bool) -> Result<Bytes, Undecodable> {
    let mut head = Head::decode(head)?;
    match &mut head {
        Head::Prepared(record) => record.gets.retain(|(_, id)| is_kept(EntryId(*id))),
        Head::Channel(_, record) => {
            if let Some(batch) = &mut record.in_doubt {
                batch.stored.retain(|id| is_kept(EntryId(*id)));
            }
        }
        _ => {}
    }
    Ok(head.encode())
}

/// Makes a message a dead letter, from which a replay puts it where it was.
pub fn set_aside(entry: Entry, now: Timestamp) -> Result<Entry, Undecodable> {
    let Head::Message { queue, .. } = Head::decode(&entry.head)? else {
        return Err("it is no message".into());
    };
    let mut message = Message::from_stored(&entry.body)?;
    let envelope = &mut message.envelope;
    envelope.deliver_at = None;
    if envelope.dead_letter.is_none() {
        let remote = envelope.destination.take();
        envelope.dead_letter = Some(Box::new(DeadLetter {
            reason: Reason::OBJECT_DAMAGED,
            destination: remote.map_or_else(|| Address::local(queue), |remote| *remote),
            origin: now.origin(
                ApplicationType::QUEUE_MANAGER,
                Chars::new("mqgate store salvage"),
            ),
        }));
    }
    Ok(message_entry(entry.id, SET_ASIDE, &message, now))
}

pub fn message_entry(id: EntryId, queue: &str, message: &Message, now: Timestamp) -> Entry {
    let summary = Summary::of(message, false, message.units(None), now);
    let (head, body) = (
        Head::Message { queue, summary }.encode(),
        message.to_stored(),
    );
    Entry { id, head, body }
}

/// The limit for a store whose own may be lost. It leaves room for ids that were lost with it.
pub fn id_limit_after(EntryId(highest): EntryId) -> Entry {
    Entry {
        id: EntryId(highest.saturating_add(ID_BLOCK - 1)),
        head: Head::IdLimit(highest.saturating_add(ID_BLOCK)).encode(),
        body: Bytes::new(),
    }
}
