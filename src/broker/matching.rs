//! Which messages a get will accept, and how far a search for one has come.

use foldhash::HashSet;
use mqgate_codecs::mq::{Grouping, Id, MessageFlags};

use super::queue::Place;
use crate::message::{Envelope, PRIORITY_MAX};
use crate::store::EntryId;

/// A group may vanish unseen, so a scan forgets them all at this number.
const ENDLESS_MAX: usize = 1024;

/// A group's id, and the feedback that tells its reports from its messages.
pub(super) type GroupKey = (Id, u16);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Matching {
    pub message_id: Option<Id>,
    pub correlation_id: Option<Id>,
    pub group_id: Option<Id>,
    pub sequence: Option<i32>,
    pub offset: Option<i32>,
    /// The number in its delivery id.
    pub delivery: Option<u64>,
    pub whole: Whole,
}

/// How much must be on the queue for a part of it to be seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Whole {
    #[default]
    Part,
    /// All segments of the message.
    Message,
    /// All messages of the group.
    Group,
}

impl Whole {
    /// Whether such a member is one of those without which nothing in its group is whole.
    pub(super) fn may_end_with(self, flags: MessageFlags) -> bool {
        match self {
            Self::Part => true,
            Self::Message => {
                !flags.contains(MessageFlags::SEGMENT) || flags.contains(MessageFlags::LAST_SEGMENT)
            }
            Self::Group => {
                flags.contains(MessageFlags::LAST_IN_GROUP)
                    || !flags.contains(MessageFlags::IN_GROUP)
            }
        }
    }
}

impl Matching {
    /// What can be told without reading the message.
    pub(super) fn accepts_grouping(&self, grouping: &Grouping) -> bool {
        self.group_id.is_none_or(|id| id == grouping.group_id)
            && self
                .sequence
                .is_none_or(|sequence| sequence == grouping.sequence)
            && self.offset.is_none_or(|offset| offset == grouping.offset)
    }

    /// Whether it accepts any message that is in no group.
    pub(super) fn is_open(&self) -> bool {
        let ids = [&self.message_id, &self.correlation_id, &self.group_id];
        ids.into_iter().all(Option::is_none)
            && self.delivery.is_none()
            && self.accepts_grouping(&Grouping::default())
    }

    pub(super) fn accepts(&self, envelope: &Envelope) -> bool {
        self.message_id.is_none_or(|id| id == envelope.message_id)
            && self
                .correlation_id
                .is_none_or(|id| id == envelope.correlation_id)
    }
}

/// For each priority, the last message of an unbroken run that one handle has turned down. A
/// selective getter would otherwise read the same backlog again for every message that comes.
pub(super) struct Scan {
    pub matching: Matching,
    passed: [EntryId; PRIORITY_MAX as usize + 1],
    /// Groups whose end has not come. Judging one anew at each arrival would be quadratic.
    endless: HashSet<GroupKey>,
}

impl Scan {
    pub fn new(matching: Matching) -> Self {
        Self {
            matching,
            passed: [EntryId(0); PRIORITY_MAX as usize + 1],
            endless: HashSet::default(),
        }
    }

    pub fn is_endless(&self, group: &GroupKey) -> bool {
        self.endless.contains(group)
    }

    pub fn note_endless(&mut self, group: GroupKey) {
        if self.endless.len() == ENDLESS_MAX {
            self.endless.clear();
        }
        self.endless.insert(group);
    }

    /// Whether this member's arrival could make anything whole.
    pub fn may_be_completed_by(&self, group: &GroupKey, flags: MessageFlags) -> bool {
        self.matching.whole.may_end_with(flags) || !self.is_endless(group)
    }

    /// Where to go on from, if this place has been passed.
    pub fn skip(&self, place: Place) -> Option<Place> {
        let id = *self.passed.get(usize::from(place.rank))?;
        (place.id <= id).then_some(Place { id, ..place })
    }

    pub fn pass(&mut self, place: Place) {
        self.passed
            .get_mut(usize::from(place.rank))
            .into_iter()
            .for_each(|id| *id = place.id);
    }

    /// A message has become available, perhaps among those passed.
    pub fn reopen(&mut self, place: Place, may_complete: bool) {
        if may_complete && self.matching.whole != Whole::Part {
            *self = Self::new(self.matching.clone());
        } else if let Some(id) = self.passed.get_mut(usize::from(place.rank)) {
            id.0 = id.0.min(place.id.0.saturating_sub(1));
        }
    }
}

/// A visible message of one group.
pub(super) struct Member {
    pub place: Place,
    pub grouping: Grouping,
    pub length: u32,
}

/// The segments of message `sequence`, in order, if they are all there. `members` must be sorted by
/// sequence number and offset.
pub(super) fn segments_of(members: &[Member], sequence: i32) -> Option<Vec<&Member>> {
    let mut segments = Vec::new();
    let mut offset = 0_i64;
    let first = members.partition_point(|member| member.grouping.sequence < sequence);
    for member in members
        .iter()
        .skip(first)
        .take_while(|member| member.grouping.sequence == sequence)
    {
        let Grouping {
            flags,
            original_length,
            ..
        } = member.grouping;
        if i64::from(member.grouping.offset) == offset {
            segments.push(member);
            if Whole::Message.may_end_with(flags) {
                return Some(segments);
            }
            // A report is shorter than the segment that it stands for.
            offset += i64::from(original_length).max(member.length.into());
        }
    }
    None
}

pub(super) fn is_whole_group(members: &[Member]) -> bool {
    let is_last = |member: &&Member| Whole::Group.may_end_with(member.grouping.flags);
    members.iter().find(is_last).is_some_and(|last| {
        (1..=last.grouping.sequence).all(|sequence| segments_of(members, sequence).is_some())
    })
}

/// The members that a get for `whole` cannot have. It names none if two have the same numbers,
/// since the verdict then depends on which of them is asked about.
pub(super) fn unfinished_members(members: &[Member], whole: Whole) -> Vec<Place> {
    let numbers = |member: &Member| (member.grouping.sequence, member.grouping.offset);
    if !members.is_sorted_by(|one, next| numbers(one) < numbers(next)) {
        return Vec::new();
    }
    let group_fails = whole == Whole::Group && !is_whole_group(members);
    let message_fails = |parts: &[Member]| {
        parts
            .first()
            .is_some_and(|first| segments_of(parts, first.grouping.sequence).is_none())
    };
    members
        .chunk_by(|one, next| one.grouping.sequence == next.grouping.sequence)
        .filter(|parts| group_fails || message_fails(parts))
        .flatten()
        .map(|member| member.place)
        .collect()
}
